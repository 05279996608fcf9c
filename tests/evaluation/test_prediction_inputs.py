"""`--by-position`, `--format conll`, `--answer-pattern`, and JSON objects of predictions."""

import json
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldspec
from goldspec.prompts.answer_pattern import NO_MATCH, extract_last_match
from helpers import WITH_ID, get_error_message, read_json_lines

CONLL = "Ada B-PER\nleft O\n\nRome B-LOC\n"
CONLL_SOURCE = {"columns": {"tokens": 0, "labels": -1}}


def build_policy(project, golds=("a", "b", "b"), upstream=(), **keys):
    rows = [{"id": f"r{index}", "text": f"text {index}", "label": gold} for index, gold in enumerate(golds)]
    policy = project.write_policy(
        project.write("d.jsonl", rows), {"columns": WITH_ID, **dict(upstream)}, **keys
    )
    goldspec.convert(policy).write()
    return policy


def build_entities_policy(project, file=None):
    policy = project.write_policy(
        file or project.write("d.conll", CONLL), CONLL_SOURCE, head={"type": "entities"}
    )
    goldspec.convert(policy).write()
    return policy


def get_nonzero_statuses(result):
    return {status: count for status, count in result["statuses"].items() if count}


def test_by_position_joins_table_and_list_in_row_order(project):
    policy, file = build_policy(project), project.write("p.csv", "prediction\na\nb\na\n")
    assert "by_position=True" in get_error_message(goldspec.score, policy, file)
    assert project.run("score", policy, file, "--by-position", "--json").json["accuracy"] == 2 / 3
    assert project.run("compare", policy, "--run", file, "--by-position").status == 0
    assert goldspec.score(policy, ["a", "b", "b"], by_position=True)["accuracy"] == 1


def test_by_position_keeps_joining_by_existing_ids(project):
    assert (
        goldspec.score(build_policy(project), {"r2": "b", "r1": "b", "r0": "a"}, by_position=True)["accuracy"]
        == 1
    )


@pytest.mark.parametrize(
    ("golds", "content", "message"),
    [
        ("abb", "prediction\na\nb\n", "there are 2 predictions and 3 fixtures"),
        ("ab", "prediction\na\nb\na\n", "there are 3 predictions and 2 fixtures"),
        (["a", "", "b"], "prediction\na\nb\n", "test dropped 1 of 3"),
        ("ab", "text,prediction\ntext 1,b\ntext 0,a\n", "of another fixture"),
    ],
)
def test_by_position_rejects_misaligned_rows(project, golds, content, message):
    policy, file = build_policy(project, golds), project.write("p.csv", content)
    assert message in get_error_message(goldspec.score, policy, file, by_position=True)


def test_conll_predictions_join_by_text_or_position(project):
    policy = build_entities_policy(project)
    assert (
        goldspec.score(policy, project.write("p.conll", "Rome B-LOC\n\nAda B-PER\nleft O"))["micro_f1"] == 1
    )
    file = project.write("p.txt", "ADA\tB-PER\r\nleft\tO\r\n\r\nRome\tO\r\n\r\n")
    result = project.run("score", policy, file, "--format", "conll", "--by-position", "--json").json
    assert (result["precision"], result["recall"]) == (1, 0.5)
    assert result["differing_tokens"] == 1
    tags_file = project.write("tags.conll", "B-PER\nO\n\nB-LOC\n")
    assert goldspec.score(policy, tags_file, by_position=True)["micro_f1"] == 1
    assert "by_position=True" in get_error_message(goldspec.score, policy, tags_file)


def test_conll_sentence_of_other_length_is_rejected_with_line(project):
    file = project.write("p.conll", CONLL + "now O\n")
    message = get_error_message(goldspec.score, build_entities_policy(project), file, by_position=True)
    assert message.startswith("p.conll, row 4:")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "conll"}, "does not read tags"),
        ({"format": "conl"}, 'Did you mean "conll"?'),
        ({"answer_pattern": "A: .+"}, "capture group"),
        ({"answer_pattern": ""}, "capture group"),
        ({"answer_pattern": "(a)" + "b" * 998}, "at most 1,000 characters"),
        ({"answer_pattern": "(?<=A)(.+)"}, "not a supported regular expression"),
    ],
)
def test_invalid_option_is_rejected(project, options, message):
    assert message in get_error_message(
        goldspec.score, build_policy(project), project.write("p.txt", CONLL), **options
    )


@given(
    st.sampled_from([r"(\d+)", r"A: (.*)", r"(?m)^(\w+)$", r"\B(\d)", r"(A)(:)?", r"(1)|2"]),
    st.lists(st.text("A: 12\n$é", max_size=12), min_size=1),
)
def test_extract_last_match_agrees_with_re(pattern, replies):
    matches = [list(re.finditer(pattern, reply)) for reply in replies]
    expected = [
        (reply_matches[-1][1] or "").strip() if reply_matches else NO_MATCH for reply_matches in matches
    ]
    actual = pl.DataFrame({"reply": replies}).select(extract_last_match(pl.col("reply"), pattern))
    assert actual.to_series().to_list() == expected


def test_answer_pattern_takes_last_match_and_is_recorded(project):
    policy = build_policy(project, "abbb")
    file = project.write(
        "p.json", json.dumps({"r0": "A: b\nNo, wait.\nA: **a**", "r1": "b", "r2": "", "r3": "A: "})
    )
    result = project.run("score", policy, file, "--answer-pattern", "A:(.*)", "--json").json
    assert (result["accuracy"], get_nonzero_statuses(result)) == (0.25, {"ok": 1, "invalid": 2, "missing": 1})
    assert result["out_of_enum_answers"] == {"(empty)": 1, "(no match)": 1}
    assert result["answer_pattern"] == "A:(.*)"
    assert " pattern=" in result["signature"]
    comparison = goldspec.compare(policy, [file], answer_pattern="A:(.*)")
    assert comparison["results"]["p"]["p"]["signature"] == result["signature"]


def test_unmatched_reply_is_not_an_empty_text_answer(project):
    policy = build_policy(project, ["", "", "", "x"], {"unlabeled": ""}, head={"type": "text"})
    result = goldspec.score(
        policy, {"r0": "A:", "r1": "No idea", "r2": "", "r3": "A: x"}, answer_pattern="A:(.*)"
    )
    assert (result["exact_match"], get_nonzero_statuses(result)) == (
        0.5,
        {"ok": 2, "invalid": 1, "missing": 1},
    )


def test_answer_pattern_rescores_stored_run(project):
    policy = build_policy(project)
    path = goldspec.run(policy, lambda state: "I think so.\nA: b", name="mine")["path"]
    assert [
        goldspec.score(policy, path, answer_pattern=pattern)["accuracy"] for pattern in (None, "A: (.+)")
    ] == [0, 2 / 3]


@pytest.mark.parametrize(
    ("content", "accuracy"),
    [
        ('{"r0": "a", "r1": "b", "r2": null}', 2 / 3),
        ('\ufeff{\n "r2": {"label": "b"},\n "r0": {"label": "b"}\n}\n', 1 / 3),
        ('{"id": "r0", "label": "a"}', 1 / 3),
        ('{"id": "r0", "label": "a"}\n{"id": "r1", "label": "b"}\n', 2 / 3),
    ],
)
def test_json_file_is_read_as_mapping_or_as_rows(project, content, accuracy):
    assert goldspec.score(build_policy(project), project.write("p.json", content))["accuracy"] == accuracy


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"r0": "a", "r0": "b"}', 'duplicate key "r0"'),
        ('{"r0": "a", "r9": "b"}', 'p.json, row 2: the id "r9"'),
        ('{"r0": "\\ud83d"}', "unpaired surrogate"),
        ('{"r0": "a", "r1"', "invalid JSON"),
    ],
)
def test_invalid_json_mapping_is_rejected(project, content, message):
    assert message in get_error_message(
        goldspec.score, build_policy(project), project.write("p.json", content)
    )


@pytest.mark.parametrize(
    ("system", "expected"), [("uh_ritual", 41.86), ("spinningbytes", 40.78), ("arcada", 39.98)]
)
def test_wnut17_conll_predictions_reproduce_published_f1(project, real, system, expected):
    policy = build_entities_policy(project, str(real / "wnut17/test.conll"))
    result = goldspec.score(policy, real / f"wnut17/predictions/{system}.conll", by_position=True)
    assert round(100 * result["micro_f1"], 2) == expected


def test_gsm8k_answer_pattern_agrees_with_published_outcomes(project, real):
    source = {"columns": {"state": "question", "labels": "answer"}}
    head = {"type": "number", "gold_pattern": "#### (.+)"}
    policy = project.write_policy(str(real / "gsm8k/test.jsonl"), source, head=head)
    conversion = goldspec.convert(policy)
    conversion.write()
    ids, file = (
        [row["id"] for row in conversion.fixtures("test")],
        real / "gsm8k/example_model_solutions.jsonl",
    )
    counts = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}
    for model, count in counts.items():
        result = goldspec.score(
            policy, file, column=f"{model}.solution", answer_pattern="A: (.+)", errors=1319
        )
        outcomes = zip(ids, read_json_lines(file), strict=True)
        assert {row["id"] for row in result["wrong_labels"]} == {
            row_id for row_id, row in outcomes if not row[model]["is_correct"]
        }
        assert round(result["accuracy"] * 1319) == count
