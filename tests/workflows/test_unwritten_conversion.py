"""`run`, `score` and `compare` on a conversion that was never written."""

import polars as pl
import pytest

import goldspec
from goldspec.table import spill_store
from helpers import WITH_ID, get_error_message
from loopback import make_completion, serve_endpoint

COLUMNS = {
    "id": ["a", "b", "c", "d", "e"],
    "text": ["good day", "bad day", "good night", "bad night", "no label"],
    "label": ["up", "down", "up", "down", None],
    "kind": ["day", "day", "night", "night", "day"],
}
ANSWERS = {"a": "up", "b": "up", "c": "up", "d": "down", "e": "up"}


def convert_frame(name="mood", progress=lambda *_: None, **keys):
    keys = keys or {"upstream": {"columns": WITH_ID}, "head": {}}
    return goldspec.convert(goldspec.load(keys, name), pl.DataFrame(COLUMNS), progress)


def predict_up(state):
    return "up"


@pytest.mark.parametrize("memory_limit", [2**20, 0], ids=["in_memory", "spilled"])
def test_score_equals_written_build_and_writes_nothing(project, monkeypatch, memory_limit):
    monkeypatch.setattr(spill_store, "_IN_MEMORY", memory_limit)
    conversion = convert_frame()
    result = goldspec.score(conversion, ANSWERS, errors=5)
    assert result["accuracy"] == 3 / 4
    assert list(project.directory.iterdir()) == []
    assert result == goldspec.score(conversion.write(), ANSWERS, errors=5)
    assert result == goldspec.score(conversion.policy, ANSWERS, errors=5)


def test_multihead_score_equals_written_build(project):
    heads = {"mood": {"labels": "label"}, "time": {"labels": "kind"}}
    conversion = convert_frame(upstream={"columns": {"id": "id", "state": "text"}}, heads=heads)
    rows = [{"id": row_id, "mood": answer, "time": "day"} for row_id, answer in ANSWERS.items()]
    results = [goldspec.score(conversion, rows, head=head) for head in (None, "time")]
    assert results[1]["accuracy"] == 3 / 5
    conversion.write()
    assert results == [goldspec.score(conversion.policy, rows, head=head) for head in (None, "time")]


def test_compare_accepts_conversion_or_list(project):
    runs = {"model": ANSWERS, "constant": dict.fromkeys(ANSWERS, "up")}
    comparison = goldspec.compare((convert_frame(name) for name in "pq"), runs)
    assert goldspec.compare(convert_frame("p"), runs)["results"]["p"] == comparison["results"]["p"]
    assert comparison == goldspec.compare([convert_frame(name).write() for name in "pq"], runs)


def test_run_resumes_and_scores_after_write(project):
    conversion = convert_frame()
    summary = goldspec.run(conversion, predict_up)
    result = goldspec.score(conversion, summary["path"])
    assert (summary["asked"], result["accuracy"]) == (4, 1 / 2)
    assert not (project.directory / "generated").exists()
    conversion.write()
    assert goldspec.run(conversion.policy, predict_up, resume=True)["asked"] == 0
    assert goldspec.score(conversion.policy, summary["path"]) == result


@pytest.mark.slow
def test_endpoint_run_with_shots_resumes_after_write(project):
    conversion = goldspec.convert("demo")
    with serve_endpoint(lambda prompt: make_completion("neutral")) as server:
        summary = goldspec.run(conversion, "m", server.url, shots=2)
        result = goldspec.score(conversion, summary["path"])
        conversion.write()
        goldspec.run("demo", "m", server.url, shots=2)
    assert len(server.requests) == summary["rows"] == 35
    assert goldspec.score("demo", summary["path"]) == result


def test_conversion_ignores_other_build_in_out(project):
    goldspec.convert(convert_frame().policy, pl.DataFrame(COLUMNS).head(2)).write()
    assert goldspec.score(convert_frame(), ANSWERS)["accuracy"] == 3 / 4


def test_repeated_scoring_renders_files_once(project):
    activities = []
    conversion = convert_frame(progress=lambda activity, _: activities.append(activity))
    for _ in range(3):
        goldspec.score(conversion, ANSWERS)
    assert activities.count("Writing") == 1


def test_predict_requires_written_build(project):
    assert "Call write()" in get_error_message(goldspec.predict, convert_frame(), "text")
