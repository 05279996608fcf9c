"""Answer parsing, statuses, and what an unusable answer costs."""

import json
import re

import pytest

import goldspec
from helpers import WITH_ID, get_error_message

OPTIONS = ["2 units", "3 units", "4 units", "Paris."]


def build_cells(project, cells, upstream=(), **keys):
    rows = [{"id": f"r{index}", "text": f"text {index}", "label": cell} for index, cell in enumerate(cells)]
    policy = project.write_policy(
        project.write("d.jsonl", rows), {"columns": WITH_ID, **dict(upstream)}, **keys
    )
    goldspec.convert(policy).write()
    return policy


def build_options(project, golds, options=OPTIONS):
    rows = [
        {"id": f"r{index}", "text": f"q{index}", "options": options, "label": gold}
        for index, gold in enumerate(golds)
    ]
    policy = project.write_policy(
        project.write("d.jsonl", rows), {"columns": WITH_ID | {"options": "options"}}
    )
    goldspec.convert(policy).write()
    return policy


def index_by_id(answers):
    return {f"r{index}": answer for index, answer in enumerate(answers)}


@pytest.mark.parametrize(
    ("cells", "head_type", "answer", "expected_status"),
    [
        (["bug", "bug_report"], "choice", "bug", "truncated"),
        (["bug", "bug_report"], "choice", '"bug"', "ok"),
        (["bug", "bug_report"], "choice", "bug_report", "ok"),
        (["1", "10"], "score", "1", "truncated"),
        (["1", "2"], "score", "1", "ok"),
        (["yes", "no"], "noul", "true", "ok"),
        (["yes", "no"], "noul", "0", "truncated"),
        (["a,b", "b"], "set", "a, b", "truncated"),
        (["a,b", "b"], "set", '["a", "b"]', "ok"),
    ],
)
def test_reply_at_token_limit_counts_unless_it_is_a_prefix(
    project, cells, head_type, answer, expected_status
):
    policy = build_cells(project, cells, head={"type": head_type})
    path = project.directory / goldspec.run(policy, lambda state: answer, name="f")["path"]
    path.write_text(path.read_text().replace('"finish_reason": "stop"', '"finish_reason": "length"'))
    assert goldspec.score(policy, path)["statuses"][expected_status] == 2


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("(A)", "A"),
        ("B)", "B"),
        ("C. 4 units", "C"),
        ("(c) 4 units.", "C"),
        ("ANSWER: D", "D"),
        ("**Answer:** (D)", "D"),
        ("\\boxed{B}", "B"),
        ("$\\boxed{\\text{B}}$", "B"),
        ("3 units", "B"),
        ("paris", "D"),
        ("[THINK]Not A.[/THINK]B", "B"),
        ("C. 3 units", None),
        ("A good guess is B", None),
        ("I think so.\nANSWER: D", None),
        ("(A) or (B)", None),
    ],
)
def test_option_answer_forms(project, answer, gold):
    result = goldspec.score(build_options(project, [gold or "C"]), {"r0": answer})
    assert (result["accuracy"], result["statuses"]["invalid"]) == ((1, 0) if gold else (0, 1))


def test_numeric_option_texts_are_not_bare_indexes(project):
    policy = build_options(project, "AB", ["30", "40", "50"])
    assert goldspec.score(policy, index_by_id(["30", "45"]))["accuracy"] == 0.5
    assert "bare indexes" in get_error_message(goldspec.score, policy, index_by_id(["0", "1"]))


@pytest.mark.parametrize(
    ("cells", "head", "answers"),
    [
        (["true", "false"], {"type": "noul"}, ["Yes", "No."]),
        (["spam", "ham"], {"type": "noul", "positive": "spam"}, ["yes", "**No**"]),
        (["bug,billing,login", "bug,login"], {"type": "set"}, ["bug, billing, and login", "bug and login"]),
        (["q and a,bug", "q and a"], {"type": "set"}, ["bug, q and a", "q and a"]),
        (["Answer: no", "joy"], {}, ["Answer: no", "Answer: joy"]),
    ],
)
def test_answer_forms(project, cells, head, answers):
    assert goldspec.score(build_cells(project, cells, head=head), index_by_id(answers))["accuracy"] == 1


@pytest.mark.parametrize("answers", [[0, 1], ["0.0", "1.0"], [1, 1]])
def test_noul_rejects_indexes_that_contradict_probabilities(project, answers):
    head = {"type": "noul", "positive": "spam"}
    policy = build_cells(project, [0, 1], {"names": ["spam", "ham"]}, head=head)
    assert "bare indexes" in get_error_message(goldspec.score, policy, index_by_id(answers))
    assert goldspec.score(policy, index_by_id([1, 0.2]))["accuracy"] == 1
    policy = build_cells(project, [0, 1], {"names": ["ham", "spam"]}, head=head)
    assert goldspec.score(policy, index_by_id([0, 1]))["accuracy"] == 1


@pytest.mark.parametrize("answer", ["(refused)", "no idea", None])
def test_unusable_answer_to_empty_set_costs_one_error(project, answer):
    policy = build_cells(project, [["a"]] * 10 + [[]] * 30, head={"type": "set"}, enum=["a", "b"])
    runs = {
        "unusable": index_by_id([["a"]] * 10 + [answer] * 30),
        "one error": index_by_id([["a"]] * 11 + [[]] * 29),
    }
    comparison = goldspec.compare(policy, runs)
    result = comparison["results"]["p"]["unusable"]
    assert (result["micro_f1"], result["macro_f1"], result["accuracy"]) == (0.4, 0.4, 0.25)
    assert comparison["rankings"]["p"]["order"] == ["one error", "unusable"]


@pytest.mark.parametrize(
    ("golds", "answer", "value"), [("AAAA", ["A"], 1), ("ABBC", ["B"], 0.5), ("ABCD", [], 0.25)]
)
def test_trivial_baseline_is_better_of_chance_and_constant(project, golds, answer, value):
    trivial = goldspec.score(build_options(project, golds), {"r0": "A"})["trivial"]
    assert (trivial["answer"], trivial["value"]) == (answer, value)
    assert f"scores **{value:.1%}**" in goldspec.docs("p.yaml").read_text("utf-8")


@pytest.mark.parametrize("options", [["3", "4", "5", "4"], ["A) 3", "B) 4", "C) 5", "D)4 "]])
def test_option_equal_to_gold_is_correct_and_counted(project, options):
    policy = build_options(project, "BBA", options)
    assert goldspec.score(policy, index_by_id("DCD"))["accuracy"] == 1 / 3
    assert goldspec.convert(policy).manifest["splits"]["test"]["duplicate_options"] == 2


@pytest.mark.parametrize("cell", ["NaN", "nan", "NA", ""])
def test_missing_confidence_in_csv_skips_one_row(project, cell):
    table = project.write("a.csv", f"id,label,confidence\nr0,a,0.75\nr1,b,{cell}\n")
    calibration = goldspec.score(build_cells(project, "ab"), table)["calibration"]
    assert (calibration["n"], calibration["ece"]) == (1, 0.25)


def test_probabilities_with_different_extra_key_on_each_row(project):
    rows = [
        {"id": f"r{index}", "label": "a", "probabilities": {"a": 0.5, "b": 0.25, f"x: {index}": 0.25}}
        for index in range(20_000)
    ]
    calibration = goldspec.score(build_cells(project, "a" * 20_000, enum=["a", "b"]), rows)["calibration"]
    assert (calibration["n"], calibration["ece"], calibration["brier"]) == (20_000, 0.5, 0.375)


@pytest.mark.parametrize(("flags", "text_count"), [(["--errors", 0], 0), (["--errors", 2], 2), ([], 25)])
def test_html_quotes_as_many_rows_as_errors_allows(project, flags, text_count):
    table = project.write("a.json", json.dumps([{"id": "r0", "label": "z"}]))
    project.run("score", build_cells(project, "ab" * 20), table, "--html", "r.html", *flags)
    assert len(re.findall(r"text \d+", (project.directory / "r.html").read_text("utf-8"))) == text_count


def test_slices_count_statuses(project):
    policy = build_cells(project, "aab", {"columns": WITH_ID | {"meta": "text"}})
    slices = goldspec.score(policy, {"r0": "a", "r1": "z"}, by="text")["by"]["text"].values()
    assert [max(scores["statuses"], key=scores["statuses"].get) for scores in slices] == [
        "ok",
        "invalid",
        "missing",
    ]
