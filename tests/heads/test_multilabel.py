import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import validate
from sklearn import metrics

import goldspec
from helpers import generate_id, get_error_message, get_row_outcomes, read_json_lines

SET = {"type": "set"}
ABC = {"enum": ["c", "b", "a"], "head": SET}


def build_and_score(project, golds, *answers, **options):
    goldspec.convert(project.write_labels(golds, **ABC)).write()
    by_id = ({generate_id(f"text {index}"): answer for index, answer in enumerate(run)} for run in answers)
    return goldspec.score("p.yaml", *by_id, **options)


@pytest.mark.parametrize(
    ("keys", "table"),
    [
        (ABC, {"a,c": ["c", "a"], "b,b": ["b"], "[]": [], "{}": [], "": "!unlabeled", ",": "!unlabeled"}),
        ({"prune": ["c"]}, {"a,c": ["a"], "c": [], "b": ["b"]}),
        ({"prune": "*", "enum": ["b", "a"]}, {"a,c,b": ["b", "a"], "d": []}),
        ({"map": {"x": ["a", "b"]}}, {"a,b": ["x"], "b,c": ["c", "x"]}),
        ({"neutral": {"label": "n", "colabel": "remove"}}, {"a,n": ["a"], "n": ["n"]}),
        ({"enum": ["a", "b"], "unknown": "drop"}, {"a,z": "!not_in_enum", "a": ["a"]}),
        ({"enum": ["a", "b"], "upstream": {"unlabeled": []}}, {"": [], "a": ["a"]}),
    ],
)
def test_label_cells_resolve_to_sets(project, keys, table):
    policy = project.write_labels(list(table), **{"head": SET} | keys)
    assert get_row_outcomes(policy) == list(table.values())
    conversion = goldspec.convert(policy)
    conversion.write()
    for fixture in conversion.fixtures("test"):
        validate(fixture["expected"], goldspec.schema(policy))


def test_zero_flags_are_empty_set_and_blanks_are_unlabeled(project):
    project.write("d.csv", "text,a,b\nw,1,1\nx,0,0\ny,,\nz,-1,-1\n")
    upstream = {"columns": {"state": "text", "labels": ["a", "b"]}}
    assert get_row_outcomes(project.write_policy("d.csv", upstream, head=SET)) == [
        ["a", "b"],
        [],
        "!unlabeled",
        "!unlabeled",
    ]
    assert get_row_outcomes(project.write_policy("d.csv", upstream | {"unlabeled": "none"})) == [
        "!ambiguous",
        *["none"] * 3,
    ]
    frame = pl.DataFrame({"text": list("xyz"), "label": [["a", "b"], [], None]})
    assert get_row_outcomes(project.write_policy(None, head=SET), data=frame) == [
        ["a", "b"],
        [],
        "!unlabeled",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"head": SET, "mode": "strict"}, "Write mode: all"),
        ({"mode": "all"}, "needs head.type: set"),
        ({"head": SET, "cap": {"test": 1}}, "cap does not apply"),
        ({"head": SET, "exports": ["lm-eval"]}, "cannot express head type"),
        ({"head": SET, "exports": ["typevet"]}, "cannot express head type"),
        ({"upstream": {"unlabeled": []}}, "except for a set"),
        ({"prune": "*"}, "needs a written enum"),
        ({"prune": "*", "enum": ["a", "bb"]}, 'Did you mean "b"?'),
        ({"head": SET, "enum": ["a", "c"]}, 'row 1: the label "b" is not in the enum'),
    ],
)
def test_invalid_set_policy_is_rejected(project, keys, message):
    assert message in project.run("build", project.write_labels(["a,b", "c"], **keys)).err
    assert project.read_files() == {}


SUBSET = st.sets(st.sampled_from("abc")).map(sorted)


@given(
    st.lists(st.tuples(SUBSET, SUBSET | st.sampled_from([None, ["a", "unknown"]])), min_size=1, max_size=25)
)
def test_set_metrics_match_sklearn(project, rows):
    golds, answers = zip(*rows, strict=True)
    result = build_and_score(project, golds, answers)
    is_usable = [labels is not None and "unknown" not in labels for labels in answers]
    gold = np.array([[label in labels for label in "abc"] for labels in golds])
    predicted = np.array([[label in (labels or ()) for label in "abc"] for labels in answers])
    # An unusable answer gets no true positive.
    predicted &= ~gold | np.array(is_usable)[:, None]
    # It costs at least one error: a false positive on the most frequent label, the first in the enum if tied.
    most_frequent = 2 - gold.sum(axis=0)[::-1].argmax()
    predicted[~np.array(is_usable) & ~(gold | predicted).any(axis=1), most_frequent] = True
    assert result["accuracy"] == pytest.approx(np.mean((gold == predicted).all(axis=1) & is_usable))
    micro = metrics.f1_score(gold, predicted, average="micro", zero_division=np.nan)
    assert result["micro_f1"] == (None if np.isnan(micro) else pytest.approx(micro))
    if (with_gold := np.flatnonzero(gold.any(axis=0))).size:
        assert result["macro_f1"] == pytest.approx(
            metrics.f1_score(gold, predicted, labels=with_gold, average="macro")
        )
        for key in ("micro_f1", "macro_f1"):
            assert result[f"{key}_interval"][0] <= result[key] <= result[f"{key}_interval"][1]


def test_answers_parse_like_label_cells(project):
    answers = ["['A' 'b']", "b, a", {"label": ["a", "b"]}, np.array(["b", "a"]), "[a", ""]
    result = build_and_score(project, ["a,b"] * 6, answers, errors=1)
    assert [result[key] for key in ("accuracy", "out_of_enum", "missing")] == [4 / 6, 1, 1]
    assert result["wrong_labels"][0]["gold"] == ["b", "a"]
    assert "bare indexes" in get_error_message(build_and_score, project, ["a,b"], [[0, 1]])


def test_set_page_explain_diff_and_reports(project):
    rows = {"test": [("x", "a,b"), ("x", "b,a"), ("x", "a"), ("y", "[]"), ("z", "a,c")]}
    policy = project.write_splits(
        rows=rows, head=SET, prune=["c"], exports=["huggingface", "inspect", "frameit"]
    )
    page = (goldspec.convert(policy).write() / "reference.md").read_text("utf-8")
    for line in (
        "Always answering `a`, `b` scores **75.0%** (Micro-F1).",
        "| `b`, `a` | gold `a`, `b` |",
        "| `c` | gold the empty set |",
        "| Multi-label F1 on upstream's raw labels | No |",
        "| Conflicts | 3 |\n| Duplicates | 1 |",
    ):
        assert line in page
    assert "changed [a, c] to [a]" in project.run("explain", policy, generate_id("z")).out
    assert [match["kind"] for match in goldspec.explain(policy, generate_id("x") + "-2")[0]["same_text"]] == [
        "duplicate",
        "conflict",
    ]
    split_diff = goldspec.diff(policy, project.write_splits(rows=rows, head=SET, name="q"))["splits"]["test"]
    assert split_diff["relabellings"] == [{"from": "[a]", "to": "[a, c]", "rows": 1}]
    gold = project.write(
        "a.jsonl", [{"id": row["id"], **row["expected"]} for row in read_json_lines("generated/p/test.jsonl")]
    )
    out = project.run("score", policy, gold, gold, "--html", "r.html").out
    assert "Micro-F1" in out
    assert "Confusion" not in out + (project.directory / "r.html").read_text()
    assert [row["target"] for row in read_json_lines("generated/p/exports/inspect/test.jsonl")[2:4]] == [
        ["A"],
        [],
    ]


def test_baseline_learns_multiple_labels(project):
    cues = {"": [], "rain": ["a"], "wind": ["b"], "rain and wind": ["a", "b"]}
    days = {"train": range(30), "test": range(30, 35)}
    rows = {
        split: [(f"day {index} {cue}", labels) for index in days[split] for cue, labels in cues.items()]
        for split in days
    }
    goldspec.convert(project.write_splits(rows=rows, head=SET)).write()
    assert goldspec.baseline("p.yaml")["accuracy"] == 1
    assert goldspec.predict("p.yaml", "day 1 rain and wind")["predictions"][0]["label"] == ["a", "b"]
    assert "[a, b]" in project.run("predict", "p.yaml", "day 1 rain and wind", "day 2").out


@pytest.mark.parametrize("answer", ["None", "none.", "ANSWER: None"])
def test_none_is_empty_set(project, answer):
    result = build_and_score(project, ["[]", "a"], [answer, "a"])
    assert (result["micro_f1"], result["statuses"]["ok"]) == (1, 2)


def test_label_named_none_is_not_empty_set(project):
    goldspec.convert(project.write_labels(["none", "[]", "a"], head=SET)).write()
    answers = {generate_id(f"text {index}"): "None" for index in range(2)}
    assert goldspec.score("p.yaml", answers)["accuracy"] == 1 / 3


@pytest.mark.parametrize(
    ("answer", "accuracy"), [("a; b", 1), ("- a\n- b", 1), ("a; b; z", 0), ("Not these:\n- a\n- b", 0)]
)
def test_semicolons_and_list_markers_separate_labels(project, answer, accuracy):
    assert build_and_score(project, ["a,b"], [answer])["accuracy"] == accuracy


def test_json_path_column_collects_set_answer(project):
    policy = project.write_labels(["a,b", "b"], head={"type": "set"})
    goldspec.convert(policy).write()
    answers = {"text 0": [{"name": "a"}, {"name": "b"}], "text 1": [{"name": "b"}]}
    path = project.write("run.jsonl", [{"text": text, "tags": tags} for text, tags in answers.items()])
    assert goldspec.score(policy, path, column="$.tags[*].name")["accuracy"] == 1
