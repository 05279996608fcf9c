"""Predictions are scored only against the fixtures that they were made for."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldspec
from goldspec.evaluation import prediction_table
from helpers import COLUMNS, WITH_ID, generate_id, get_error_message, read_json_lines

ROWS = [(f"text {index}", "abc"[index * index % 7 % 3]) for index in range(20)]
BASELINE = "generated/p/baseline/predictions.jsonl"


def build_fixtures(project, rows, has_row_number_ids=False, train=(), name="p", **keys):
    """Build and return the test fixtures. With `has_row_number_ids`, each id is the row index."""
    files = {
        split: project.write(
            f"{name}-{split}.jsonl",
            [{"id": index, "text": text, "label": label} for index, (text, label) in enumerate(split_rows)],
        )
        for split, split_rows in {"train": train, "test": rows}.items()
        if split_rows
    }
    policy = project.write_policy(
        files, {"columns": WITH_ID if has_row_number_ids else COLUMNS}, name, **keys
    )
    conversion = goldspec.convert(policy)
    conversion.write(accept_renumbering=True)
    return conversion.fixtures("test")


def make_predictions(fixtures, *columns):
    rows = [{"id": row["id"], "state": row["state"], **row["state"], **row["expected"]} for row in fixtures]
    return [{key: row[key] for key in ("id", "label", *columns)} for row in rows]


def test_score_is_invariant_to_row_order(project):
    predictions = make_predictions(build_fixtures(project, ROWS))
    build_fixtures(project, sorted(ROWS, key=lambda row: row[1]))
    assert goldspec.score("p.yaml", predictions)["accuracy"] == 1


@pytest.mark.parametrize("column", ["text", "state"])
def test_predictions_with_reassigned_ids_are_rejected(project, column):
    predictions = make_predictions(build_fixtures(project, ROWS, has_row_number_ids=True), column)
    assert goldspec.score("p.yaml", predictions)["accuracy"] == 1
    build_fixtures(project, ROWS[::-1], has_row_number_ids=True)
    assert "so the ids have changed" in get_error_message(goldspec.score, "p.yaml", predictions)
    build_fixtures(project, [("another", "a"), *ROWS[1:]], has_row_number_ids=True)
    assert "is not its fixture's" in get_error_message(goldspec.score, "p.yaml", predictions)
    build_fixtures(
        project, [(f"other {text}", label) for text, label in ROWS], has_row_number_ids=True, train=ROWS
    )
    assert "is not its fixture's" in get_error_message(goldspec.score, "p.yaml", predictions)


def test_text_column_may_be_truncated_but_not_unrelated(project):
    predictions = make_predictions(
        build_fixtures(project, [("short", "a"), ("a long text", "b")], has_row_number_ids=True)
    )
    truncated, unrelated = (
        [row | {"text": text} for row, text in zip(predictions, texts, strict=True)]
        for texts in (["Short", "A LONG te..."], ["first row of other data", "second row of other data"])
    )
    assert goldspec.score("p.yaml", truncated)["accuracy"] == 1
    assert "is not its fixture's" in get_error_message(goldspec.score, "p.yaml", unrelated)


TABLE = st.lists(st.tuples(st.sampled_from([*"uvwxyz", "X"]), st.sampled_from("ab")), min_size=1, max_size=8)


@given(TABLE, TABLE, st.randoms(use_true_random=False), st.booleans())
def test_score_after_data_edits_is_correct_or_rejected(project, rows, new_rows, random, has_row_number_ids):
    model = {text: random.choice("ab") for text in [*"uvwxyz", "X"]}
    fixtures = build_fixtures(project, rows, has_row_number_ids, enum=["a", "b"])
    texts_by_id = {row["id"]: row["state"]["text"] for row in fixtures}
    predictions = [
        {"id": row_id, "label": model[text], **({"text": text} if has_row_number_ids else {})}
        for row_id, text in texts_by_id.items()
    ]
    edited = [row for row in rows if random.random() < 0.9] + new_rows[: random.randrange(3)] or rows
    fixtures = build_fixtures(
        project, random.sample(edited, len(edited)), has_row_number_ids, enum=["a", "b"]
    )
    try:
        result = goldspec.score("p.yaml", predictions)
    except goldspec.GoldspecError:
        assert has_row_number_ids or texts_by_id.keys() - {row["id"] for row in fixtures}
        return
    answered = [row for row in fixtures if row["id"] in texts_by_id]
    assert all(texts_by_id[row["id"]].lower() == row["state"]["text"].lower() for row in answered)
    correct_count = sum(model[texts_by_id[row["id"]]] == row["expected"]["label"] for row in answered)
    assert (result["accuracy"], result["missing"]) == (
        correct_count / len(fixtures),
        len(fixtures) - len(answered),
    )


TRAIN = [(f"{word} {index}", label) for index in range(9) for word, label in (("good", "a"), ("bad", "b"))]
TEST = [("good day", "a"), ("bad day", "b"), ("good night", "a")]


def test_baseline_predictions_are_checked_by_state_hash(project):
    build_fixtures(project, TEST, train=TRAIN)
    goldspec.baseline("p.yaml")
    build_fixtures(project, [("bad start", "b"), *TEST], train=TRAIN)
    assert [goldspec.score("p.yaml", BASELINE)[key] for key in ("accuracy", "missing")] == [0.75, 1]
    build_fixtures(project, TEST, has_row_number_ids=True, train=TRAIN)
    goldspec.baseline("p.yaml")
    build_fixtures(project, [("bad start", "b"), *TEST], has_row_number_ids=True, train=TRAIN)
    assert "had a different text in this run" in get_error_message(goldspec.score, "p.yaml", BASELINE)


def test_run_scores_under_any_policy_with_same_head(project):
    head = {"type": "noul", "positive": "a"}
    build_fixtures(project, TEST, train=TRAIN, head=head)
    original = goldspec.baseline("p.yaml")
    build_fixtures(
        project, TEST, name="q", map={"other": "b"}, head=head | {"name": "good", "question": "Good?"}
    )
    result = goldspec.score("q.yaml", BASELINE)
    assert (result["accuracy"], result["signature"].split()[-1]) == (1, original["signature"].split()[-1])
    build_fixtures(project, TEST, name="q", head=head | {"positive": "b"})
    assert 'head.positive is "a" in this run' in get_error_message(goldspec.score, "q.yaml", BASELINE)
    build_fixtures(project, TEST, name="q")
    assert "answered a noul head" in get_error_message(goldspec.score, "q.yaml", BASELINE)


def write_lm_eval_log(project, likelihoods):
    directory = project.directory / "generated/p/exports/lm-eval"
    run = json.loads((directory / "task.json").read_bytes())["run"]
    samples = [
        {"doc": doc | {"goldspec": run}, "filtered_resps": [[likelihood, "False"] for likelihood in row]}
        for doc, row in zip(read_json_lines(directory / "test.jsonl"), likelihoods, strict=True)
    ]
    return project.write("samples.jsonl", samples)


def test_harness_log_is_decoded_with_recorded_labels(project):
    build_fixtures(project, TEST, enum=["a", "b"], exports=["lm-eval"])
    log = write_lm_eval_log(project, [["-1", "-2"], ["-2", "-1"], ["-1", "-2"]])
    build_fixtures(project, TEST, enum=["c", "b", "a"])
    assert goldspec.score("p.yaml", log)["accuracy"] == 1


def test_nan_likelihoods_are_missing_answers(project):
    build_fixtures(project, TEST, exports=["lm-eval"])
    result = goldspec.score(
        "p.yaml", write_lm_eval_log(project, [["nan", "nan"], ["-inf", "-1"], [float("nan")] * 2])
    )
    assert (result["accuracy"], result["missing"]) == (1 / 3, 2)


@pytest.mark.parametrize("other", ["response", "pred_prob"])
@pytest.mark.parametrize(
    ("cell", "keys"),
    [("a", {}), ("a", {"map": {"x": "a"}}), ("['b', 'a']", {"mode": "hierarchical"})],
    ids=["the gold", "upstream's label", "upstream's list"],
)
def test_gold_in_answer_column_requires_column_option(project, other, cell, keys):
    cells = [*[cell] * 19, "b"]
    fixtures = build_fixtures(
        project, [(f"text {index}", label) for index, label in enumerate(cells)], **keys
    )
    rows = [{"id": row["id"], "label": cell, other: "b"} for row in fixtures]
    file = project.write("a.jsonl", rows)
    assert "--column" in project.run("score", "p.yaml", file).err
    assert project.run("score", "p.yaml", file, "--column", other, "--json").json["accuracy"] == 0.05


def test_build_from_other_data_is_rejected(project):
    for directory, labels in (("a", "ab"), ("b", "ba")):
        project.write(f"{directory}/d.csv", "text,label\nx,{}\ny,{}\n".format(*labels))
        goldspec.convert(project.write_policy("d.csv", name=f"{directory}/p")).write(accept_renumbering=True)
    predictions = {generate_id("x"): "a", generate_id("y"): "b"}
    assert "built from other data" in get_error_message(goldspec.score, "a/p.yaml", predictions)
    assert goldspec.score("b/p.yaml", predictions) == goldspec.score("generated/p", predictions)


def test_float_ids_match_integer_ids(project):
    build_fixtures(project, TEST, has_row_number_ids=True)
    assert goldspec.score("p.yaml", project.write("a.csv", "id,label\n0.0,a\n1.0,b\n2,a\n"))["accuracy"] == 1


def test_unused_columns_are_not_read(project, monkeypatch):
    predictions, read_part, reads = (
        make_predictions(build_fixtures(project, TEST)),
        prediction_table.read_part,
        [],
    )
    monkeypatch.setattr(
        prediction_table, "read_part", lambda *arguments: reads.append(arguments) or read_part(*arguments)
    )
    for width in (1, 300):
        reads.clear()
        wide = [row | {f"column {index}": "c" for index in range(width)} for row in predictions]
        assert goldspec.score("p.yaml", wide, column="label")["accuracy"] == 1
        assert sum(len(selection) for *_, selection in reads) <= 5


def test_upstream_text_column_is_checked_against_fixtures(project):
    for rows in ("1,x,a\n2,y,b\n", "1,y,b\n2,x,a\n"):
        file = project.write("d.csv", f"id,review,label\n{rows}")
        goldspec.convert(project.write_policy(file, {"columns": WITH_ID | {"state": "review"}})).write(
            accept_renumbering=True
        )
    file = project.write("a.csv", "id,review,prediction\n1,x,a\n2,y,b\n")
    assert "so the ids have changed" in get_error_message(goldspec.score, "generated/p", file)


def test_predictions_for_other_options_are_rejected(project):
    def build_predictions(options):
        file = project.write("d.jsonl", [{"id": 1, "text": "q", "options": options, "label": "A"}])
        conversion = goldspec.convert(
            project.write_policy(file, {"columns": WITH_ID | {"options": "options"}})
        )
        conversion.write(accept_renumbering=True)
        return make_predictions(conversion.fixtures("test"), "state")

    predictions = build_predictions(["é", "y"])
    assert goldspec.score("p.yaml", predictions)["accuracy"] == 1
    build_predictions(["y", "é"])
    assert "is not its fixture's" in get_error_message(goldspec.score, "p.yaml", predictions)


def test_upstream_indexes_are_not_boolean_answers(project):
    upstream, head = {"names": {0: "fraud", 1: "legit"}}, {"type": "noul", "positive": "fraud"}
    goldspec.convert(project.write_labels([0, 1], upstream, head=head)).write(accept_renumbering=True)
    rows = [{"id": generate_id(f"text {index}"), "label": index, "response": "fraud"} for index in range(2)]
    assert "column=" in get_error_message(goldspec.score, "p.yaml", rows)


def test_state_hash_ignores_field_order(project):
    def get_id_and_digest(state):
        file = project.write("d.csv", "p,h,label\nx,y,a\nz,w,b\n")
        conversion = goldspec.convert(
            project.write_policy(file, {"columns": {"state": state, "labels": "label"}})
        )
        return conversion.fixtures("test")[0]["id"], conversion.manifest["splits"]["test"]["digest"]

    assert (
        get_id_and_digest({"one": "p", "two": "h"})
        == get_id_and_digest({"two": "h", "one": "p"})
        != get_id_and_digest({"one": "h", "two": "p"})
    )
