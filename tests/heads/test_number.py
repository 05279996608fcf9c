"""The number head, and `gold_pattern`."""

import json
import re

import pytest

import goldspec
from helpers import WITH_ID, build_policy, get_error_message, get_row_outcomes, read_json_lines
from loopback import make_completion, serve_endpoint


def write_policy(project, golds, head=(), **keys):
    rows = [
        {"id": f"q{index}", "text": f"question {index}", "label": gold} for index, gold in enumerate(golds)
    ]
    head = {"type": "number", **dict(head)}
    return project.write_policy(project.write("test.jsonl", rows), {"columns": WITH_ID}, head=head, **keys)


def score_answers(policy, answers):
    build_policy(policy)
    return goldspec.score(policy, {f"q{index}": answer for index, answer in enumerate(answers)})


@pytest.mark.parametrize(
    ("decimal", "numbers"),
    [
        (
            ".",
            {"1,200": 1200, "$18": 18, "14.00": 14, "-$1,234.5": -1234.5, "−2": -2, "1e3": 1000, ".5": 0.5},
        ),
        (",", {"3,5": 3.5, "1.200": 1200, "1 234,5 €": 1234.5, "0,125": 0.125, "1,200": 1.2}),
    ],
)
def test_cells_parse_as_numbers(project, decimal, numbers):
    policy = write_policy(project, list(numbers), {"decimal": decimal})
    assert score_answers(policy, numbers)["accuracy"] == 1
    fixtures = read_json_lines(project.directory / "generated/p/test.jsonl")
    assert [fixture["expected"]["label"] for fixture in fixtures] == list(numbers.values())


@pytest.mark.parametrize(
    ("decimal", "cell"),
    [(".", cell) for cell in ["3,5", "0,125", "1,2000", "five", "inf", "5%", "1e60", "9007199254740993"]]
    + [(",", "3.5"), (",", "0.125")],
)
def test_invalid_cell_is_an_error_or_a_drop(project, decimal, cell):
    message = get_error_message(build_policy, write_policy(project, ["1", cell], {"decimal": decimal}))
    assert f'test.jsonl, row 2: the label "{cell}" is not a number' in message
    policy = write_policy(project, ["1", cell, "N/A"], {"decimal": decimal}, unknown="drop")
    assert build_policy(policy)["splits"]["test"]["dropped"] == {"unparsed": 1, "unlabeled": 1}


@pytest.mark.parametrize(
    ("head", "accuracy"),
    [
        ({}, 0),
        ({"tolerance": 0.1}, 0.5),
        ({"relative_tolerance": 0.05}, 0.5),
        ({"relative_tolerance": 0.1}, 1),
    ],
)
def test_tolerance_is_inclusive(project, head, accuracy):
    assert score_answers(write_policy(project, [1, 100], head), [1.1, 105])["accuracy"] == accuracy


def test_unusable_answer_scores_as_farther_end_of_gold_range(project):
    result = score_answers(write_policy(project, [0, 3, 9, 10]), ["**0**", "no idea", "3,5", "\\boxed{10}"])
    assert (result["accuracy"], result["mae"], result["statuses"]["invalid"]) == (0.5, 4, 2)


def test_equal_errors_have_no_interval(project):
    result = score_answers(write_policy(project, [1, 2]), [4, 5])
    assert (result["mae"], result["mae_interval"]) == (3, None)


@pytest.mark.parametrize(("head", "question"), [({}, "What is the answer?"), ({"question": "Sum?"}, "Sum?")])
def test_default_question_suits_number_head(project, head, question):
    policy = write_policy(project, [1], head)
    build_policy(policy)
    assert goldspec.schema(policy)["properties"]["label"]["description"] == question
    assert question in goldspec.docs(policy).read_text("utf-8")


def test_constant_answers_have_no_correlation(project):
    result = score_answers(write_policy(project, [1, 2, 4]), [0.1] * 3)
    assert [result[key] for key in ("pearson", "spearman", "kendall", "kendall_interval")] == [None] * 4


def test_json_number_keeps_decimal_point_under_decimal_comma(project):
    policy = write_policy(project, ["3,125"], {"decimal": ","})
    build_policy(policy)
    with serve_endpoint(lambda prompt: make_completion('{"label": 3.125}')) as server:
        summary = goldspec.run(policy, "m", server.url)
    assert goldspec.score(policy, summary["path"])["accuracy"] == 1


def test_point_that_may_be_decimal_mark_is_rejected_under_decimal_comma(project):
    policy = write_policy(project, ["3,125", "2,5"], {"decimal": ","})
    assert '"3.125" groups thousands' in get_error_message(score_answers, policy, [3.125, 2.5])


def test_page_shows_histogram(project):
    policy = write_policy(project, [3, 4, 17, 41])
    build_policy(policy)
    page = goldspec.docs(policy).read_text("utf-8")
    assert "| 0 to under 5 | 2 |\n| 15 to under 20 | 1 |\n| 40 to under 45 | 1 |" in page


def test_corrections_explain_and_diff_use_parsed_numbers(project):
    policy = write_policy(project, ["1,200", "7"])
    project.write("fixes.csv", "id,gold,decision\nq0,1200.0,$13.50\n")
    corrected = write_policy(project, ["1,200", "7"], name="corrected", corrections="fixes.csv")
    assert get_row_outcomes(corrected) == [13.5, 7]
    assert goldspec.diff(policy, corrected)["splits"]["test"]["relabelled"] == 1
    assert "13.5" in project.run("explain", corrected, "q0").out


def test_reports_compare_every_metric(project):
    policy = write_policy(project, [1, 2, 3])
    build_policy(policy)
    first, second = (
        project.write(
            f"{name}.jsonl", [{"id": f"q{index}", "label": answer} for index, answer in enumerate(answers)]
        )
        for name, answers in {"first": [2, 3, 4], "second": [1, 2, 3]}.items()
    )
    output = project.run("score", policy, first, second, "--errors", "3", "--html", "report.html").out
    assert re.search(r"Mean absolute error +-1.000", output)
    assert "Kendall" in (project.directory / "report.html").read_text("utf-8")
    assert "100.0%" in project.run("compare", policy, "--run", first, "--run", second).out


def test_gold_pattern_applies_to_label_head(project):
    cells = ["Verdict: yes.", "I think... Verdict: no.", "Unsure", ""]
    head = {"type": "choice", "gold_pattern": r"Verdict: (\w+)"}
    message = get_error_message(build_policy, write_policy(project, cells, head))
    assert 'row 3: the label "Unsure" does not match gold_pattern' in message
    outcomes = get_row_outcomes(write_policy(project, cells, head, unknown="drop"))
    assert outcomes == ["yes", "no", "!unparsed", "!unlabeled"]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("a", "one capture group, not 0"),
        ("(a)(b)", "not 2"),
        ("(a", "unclosed group"),
        ("(?<=a)(b)", "look-around"),
    ],
)
def test_invalid_gold_pattern_is_rejected(project, pattern, cause):
    assert cause in get_error_message(build_policy, write_policy(project, ["1"], {"gold_pattern": pattern}))


def test_sfres_correlations_equal_published_results(project, real):
    path, names = f"{real}/sfres/results.json", ["naturalness", "informativeness", "overall"]
    heads = {name: {"type": "number", "labels": f"scores.{name}"} for name in names}
    upstream = {"columns": {"state": ["source", "system_output"]}}
    policy = project.write_policy(path, upstream, heads=heads)
    assert project.run("build", policy).status == 0
    output = project.run(
        "score",
        policy,
        path,
        "--head",
        "naturalness",
        "--column",
        "predict_scores.naturalness",
        "--by-position",
        "--json",
    )
    result = json.loads(output.out or pytest.fail(output.err))
    assert [round(result[key], 6) for key in ("pearson", "spearman", "kendall")] == [
        0.367252,
        0.333399,
        0.247094,
    ]


@pytest.mark.parametrize(
    ("system", "correct_count"),
    [("6b_finetuning", 286), ("6b_verification", 515), ("175b_finetuning", 458), ("175b_verification", 742)],
)
def test_gsm8k_rows_agree_with_published_results(project, real, system, correct_count):
    head = {"type": "number", "gold_pattern": "#### (.+)"}
    columns = {"columns": {"state": "question", "labels": "answer"}}
    policy = project.write_policy(f"{real}/gsm8k/test.jsonl", columns, head=head)
    assert project.run("build", policy).status == 0
    path = real / "gsm8k/example_model_solutions.jsonl"
    flags = ["--column", f"{system}.solution", "--answer-pattern", "A: (.+)", "--errors", "1319", "--json"]
    output = project.run("score", policy, str(path), *flags)
    result = json.loads(output.out or pytest.fail(output.err))
    assert (result["n"], round(result["accuracy"] * 1319)) == (1319, correct_count)
    incorrect_questions = [row["question"] for row in read_json_lines(path) if not row[system]["is_correct"]]
    assert [row["text"] for row in result["wrong_labels"]] == incorrect_questions
