"""A run is bound to the function, endpoint, served model and requests that produced it."""

import itertools
import json
import re
from pathlib import Path

import pytest

import goldspec
from helpers import COLUMNS, WITH_ID, get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint

LOG = "runs/m/p.jsonl"


def build_rows(project, columns=WITH_ID, edited_index=None, **keys):
    rows = [
        {
            "id": index,
            "text": f"row {index}" + "!" * (index == edited_index),
            "other": "x",
            "label": "ab"[index % 2],
        }
        for index in range(40)
    ]
    goldspec.convert(
        project.write_policy(project.write("d.jsonl", rows), {"columns": columns}, **keys)
    ).write()


def make_correct_reply(prompt, model="m"):
    return make_completion(
        json.dumps({"label": "ab"[int(re.search(r"row (\d+)", prompt)[1]) % 2]}), model=model
    )


def get_prompt_digest(path):
    return re.findall(r"prompt=(\w+)", goldspec.score("p.yaml", path)["signature"])


def test_redefined_function_is_called_again_and_earlier_file_is_kept(project):
    build_rows(project)
    for answer in ("a", "none", "none"):
        summary = goldspec.run("p.yaml", lambda state, answer=answer: answer, name="f")
    assert (summary["asked"], goldspec.score("p.yaml", "runs/f")["accuracy"]) == (40, 0)
    assert sorted(project.read_files("runs/f")) == ["p.1.jsonl", "p.2.jsonl", "p.jsonl"]
    assert goldspec.score("p.yaml", "runs/f/p.1.jsonl")["accuracy"] == 0.5


def test_function_answers_are_reused_with_resume(project):
    build_rows(project)
    goldspec.run("p.yaml", lambda state: "a", name="f")
    assert goldspec.run("p.yaml", lambda state: "none", name="f", resume=True)["asked"] == 0


def test_resume_rejects_another_endpoint(project):
    build_rows(project)
    with serve_endpoint(make_correct_reply) as first, serve_endpoint(make_correct_reply) as second:
        goldspec.run("p.yaml", "m", first.url)
        message = get_error_message(goldspec.run, "p.yaml", "m", second.url)
        assert f'endpoint mismatch: stored "{first.url}", current "{second.url}"' in message
        assert "endpoint mismatch" in get_error_message(goldspec.run, "p.yaml", "m", first.url + "/other")
        assert goldspec.run("p.yaml", "m", first.url + "/")["asked"] == 0
    assert second.requests == []


def test_stored_endpoint_has_no_credentials(project):
    build_rows(project)
    with serve_endpoint(make_correct_reply) as server:
        goldspec.run("p.yaml", "m", server.url.replace("//", "//user:secret@") + "?api-version=1&key=secret")
    assert read_json_lines(LOG)[0]["goldspec"]["endpoint"] == server.url + "?api-version=1"
    assert b"secret" not in Path(LOG).read_bytes()


def test_change_of_served_model_is_rejected_during_run_and_on_resume(project):
    build_rows(project)
    counter = itertools.count()
    with serve_endpoint(
        lambda prompt: make_correct_reply(prompt, "old" if next(counter) < 10 else "new")
    ) as server:
        for _ in range(2):
            message = get_error_message(goldspec.run, "p.yaml", "m", server.url)
            assert 'served model mismatch: stored "old", current "new"' in message
            assert [line["raw_reply"]["model"] for line in read_json_lines(LOG)] == ["old"] * 10


@pytest.mark.parametrize("id_columns", [{"id": "id"}, {}])
@pytest.mark.parametrize(
    "state", [{"q": "text", "context": "other"}, {"r": "other", "q": "text"}, {"q": "other", "r": "text"}]
)
def test_resume_rejects_renamed_or_swapped_state_fields(project, id_columns, state):
    build_rows(project, COLUMNS | id_columns | {"state": {"q": "text", "r": "other"}})
    with serve_endpoint(make_correct_reply) as server:
        goldspec.run("p.yaml", "m", server.url)
        build_rows(project, COLUMNS | id_columns | {"state": state})
        assert "mismatch: stored" in get_error_message(goldspec.run, "p.yaml", "m", server.url)
    assert len(server.requests) == len(read_json_lines(LOG)) == 40


def test_prompt_digest_covers_labels_and_schema_and_is_absent_for_function(project):
    with serve_endpoint(make_correct_reply) as server:
        build_rows(project, enum=list("abcd"))
        paths = [goldspec.run("p.yaml", "m", server.url, name="four")["path"]]
        build_rows(project, enum=list("ab"))
        paths.append(goldspec.run("p.yaml", "m", server.url, name="two")["path"])
        paths.append(goldspec.run("p.yaml", "m", server.url, name="plain", schema=False)["path"])
        paths.append(goldspec.run("p.yaml", "other", server.url)["path"])
    four, two, plain, other_model = (get_prompt_digest(path)[0] for path in paths)
    assert len({four, two, plain}) == 3
    assert two == other_model
    assert get_prompt_digest(goldspec.run("p.yaml", lambda state: "a", name="f")["path"]) == []
    assert get_prompt_digest({"0": "a"}) == [goldspec.convert("p.yaml").manifest["prompt"]]


@pytest.mark.parametrize("columns", [WITH_ID, COLUMNS], ids=["upstream ids", "generated ids"])
def test_edited_text_costs_one_request(project, columns):
    build_rows(project, columns)
    with serve_endpoint(make_correct_reply) as server:
        goldspec.run("p.yaml", "m", server.url)
        build_rows(project, columns, edited_index=7)
        assert goldspec.run("p.yaml", "m", server.url)["asked"] == 1
    assert "row 7!" in server.requests[-1]["messages"][-1]["content"]
    assert goldspec.score("p.yaml", "runs/m")["accuracy"] == 1
    assert (len(read_json_lines(LOG)), len(read_json_lines("runs/m/p.superseded.jsonl"))) == (40, 1)


def test_answers_to_unsampled_rows_are_kept(project):
    build_rows(project)
    with serve_endpoint(make_correct_reply) as server:
        goldspec.run("p.yaml", "m", server.url)
        for keys in ({"sample": {"test": 5}}, {}):
            build_rows(project, **keys)
            assert goldspec.run("p.yaml", "m", server.url)["asked"] == 0


def test_run_is_scored_on_recorded_split(project):
    rows = {split: [(f"{split} 1", "a"), (f"{split} 2", "b")] for split in ("validation", "test")}
    goldspec.convert(project.write_splits(rows=rows)).write()
    paths = [goldspec.run("p.yaml", lambda state: "a", name=split, split=split)["path"] for split in rows]
    assert [goldspec.score("p.yaml", path)["split"] for path in paths] == ["validation", "test"]
    assert "different splits" in get_error_message(goldspec.compare, "p.yaml", paths)


def test_head_named_status_does_not_collide_with_status_key(project):
    build_rows(project, head={"name": "status"})
    for _ in range(2):
        summary = goldspec.run("p.yaml", lambda state: "a", name="f", resume=True)
    assert (summary["statuses"]["ok"], goldspec.score("p.yaml", summary["path"])["accuracy"]) == (40, 0.5)


def test_run_with_deleted_row_advises_rerun(project):
    build_rows(project, COLUMNS)
    path = goldspec.run("p.yaml", lambda state: "a", name="f")["path"]
    build_rows(project, COLUMNS, edited_index=3)
    assert "Run it again" in get_error_message(goldspec.score, "p.yaml", path)


def test_digit_reply_to_boolean_prompt_is_truth_value(project):
    head = {"type": "noul", "positive": "spam"}
    goldspec.convert(project.write_labels([0, 0, 0, 1], {"names": ["spam", "ham"]}, head=head)).write()
    with serve_endpoint(lambda prompt: make_completion("1")) as server:
        goldspec.run("p.yaml", "m", base_url=server.url)
    assert goldspec.score("p.yaml", LOG)["accuracy"] == 0.75
    path = goldspec.run("p.yaml", lambda state: 1, name="f")["path"]
    assert "true and false" in get_error_message(goldspec.score, "p.yaml", path)


def test_empty_reply_does_not_count_as_ignored_schema(project):
    build_rows(project)
    with serve_endpoint(lambda prompt: make_completion("")) as server:
        assert goldspec.run("p.yaml", "m", base_url=server.url)["schema_ignored"] == 0
