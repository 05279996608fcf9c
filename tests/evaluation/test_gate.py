"""The verdicts, exit statuses and changed rows of `gate`."""

import json
from unittest.mock import patch

import pytest

import goldspec
from helpers import ROOT, WITH_ID, get_error_message

ROW_COUNT = 100


def convert(project, golds, name="p", **keys):
    rows = [{"id": f"r{index}", "text": f"text {index}", "label": gold} for index, gold in enumerate(golds)]
    file = project.write(f"{name}-data.jsonl", rows)
    return goldspec.convert(project.write_policy(file, {"columns": WITH_ID}, name, **keys))


def index_by_id(answers):
    return {f"r{index}": answer for index, answer in enumerate(answers)}


def make_answers(wrong_indexes=(), row_count=ROW_COUNT):
    return index_by_id("ab"[(index + (index in wrong_indexes)) % 2] for index in range(row_count))


def write_answers(project, name, answers):
    return project.write(name, [{"id": key, "prediction": value} for key, value in answers.items()])


@pytest.fixture
def conversion(project):
    return convert(project, "ab" * (ROW_COUNT // 2))


@pytest.fixture
def run_gate(project, conversion):
    conversion.write()
    write_answers(project, "good.jsonl", make_answers())
    write_answers(project, "bad.jsonl", make_answers(range(20)))
    return lambda arguments: project.run("gate", "p.yaml", *arguments.split())


@pytest.mark.parametrize(
    ("run_errors", "reference_errors", "criteria", "expected"),
    [
        (0, 0, {}, []),
        (5, 0, {}, []),  # McNemar's exact p-value is 2 / 2**5
        (6, 0, {}, ["significant_loss"]),
        (0, 20, {}, []),
        (6, 0, {"margin": 0.2}, []),
        (1, 0, {"margin": 0.02}, ["margin"]),
        (0, 0, {"margin": 0.05}, []),
        (0, 0, {"margin": 0}, ["margin"]),
        (0, 20, {"margin": 0}, []),
        (10, None, {"min_score": 0.9}, []),
        (11, None, {"min_score": 0.9}, ["min_score"]),
        (100, None, {"min_score": 0}, []),
        (11, 11, {"min_score": 0.9}, ["min_score"]),
        (20, 0, {"min_score": 0.9}, ["min_score", "significant_loss"]),
    ],
)
def test_gate_failures(conversion, run_errors, reference_errors, criteria, expected):
    reference = None if reference_errors is None else make_answers(range(reference_errors))
    result = goldspec.gate(conversion, make_answers(range(run_errors)), reference, **criteria)
    assert result["checks"][0]["failures"] == expected
    assert bool(result) is result["passed"] is (not expected)


@pytest.mark.parametrize("answered", [False, True])
@pytest.mark.parametrize(("run_count", "reference_count"), [(99, 100), (100, 99), (99, 99), (99, None)])
def test_missing_rows_fail(conversion, answered, run_count, reference_count):
    reference = reference_count and make_answers(row_count=reference_count)
    result = goldspec.gate(
        conversion, make_answers(row_count=run_count), reference, min_score=0, answered=answered
    )
    assert result["checks"][0]["failures"] == ["missing_rows"]
    assert "Answers are missing" in str(result)


def test_p_values_are_corrected_over_policies(project, conversion):
    other = convert(project, "ab" * (ROW_COUNT // 2), name="q")
    result = goldspec.gate([conversion, other], make_answers(range(6)), make_answers())
    assert [(check["policy"], check["p_value"]) for check in result["checks"]] == [
        ("p", pytest.approx(4 / 2**6)),
        ("q", pytest.approx(4 / 2**6)),
    ]
    assert result


def test_gate_checks_heads_separately(project):
    rows = [
        {
            "id": f"r{index}",
            "text": f"t{index}",
            "x": "ab"[index % 2],
            "y": "ab"[index % 2] if index else None,
        }
        for index in range(20)
    ]
    heads = {name: {"labels": name, "question": "?"} for name in "xy"}
    upstream = {"columns": {"id": "id", "state": "text"}}
    conversion = goldspec.convert(project.write_policy(project.write("d.jsonl", rows), upstream, heads=heads))
    reference = [{"id": row["id"], "x": row["x"], "y": row["x"]} for row in rows]
    run = [row | {"y": "a"} for row in reference]
    result = goldspec.gate(conversion, run, reference)
    assert [(check["head"], check["n"], check["failures"]) for check in result["checks"]] == [
        ("x", 20, []),
        ("y", 19, ["significant_loss"]),
    ]
    assert str(result).startswith("FAIL p/y")
    assert goldspec.gate(conversion, run, reference, head="x")
    assert not goldspec.gate(conversion, run, reference, head="y")


def test_lower_is_better_metric_fails_on_increase(project):
    golds = [1, 2, 3, 4] * 10
    conversion = convert(project, golds, head={"type": "score"})
    near, far = index_by_id([2, 3, 4, 3] * 10), index_by_id([2, 4, 1, 1] * 10)
    [check] = goldspec.gate(conversion, far, near)["checks"]
    assert (check["metric"], check["difference"], check["failures"]) == ("mae", 1, ["significant_loss"])
    assert (check["regressed"][:2], len(check["regressed"]), check["improved"]) == (["r3", "r7"], 30, [])
    assert goldspec.gate(conversion, near, far, margin=0, min_score=1)
    assert goldspec.gate(conversion, far, near, margin=2)
    assert not goldspec.gate(conversion, far, near, margin=1)
    assert not goldspec.gate(conversion, far, min_score=1.5)


def test_margin_allows_for_unobserved_loss_of_large_group(project):
    rows = [
        {"id": f"r{index}", "text": f"t{index}", "label": "ab"[index % 2], "group": f"g{max(index, 49)}"}
        for index in range(150)
    ]
    upstream = {"columns": WITH_ID | {"group": "group"}}
    conversion = goldspec.convert(project.write_policy(project.write("d.jsonl", rows), upstream))
    result = goldspec.gate(conversion, make_answers([149], 150), make_answers([], 150), margin=0.3)
    # Kish's effective size is 150**2 / (50**2 + 100), or 8.65 clusters.
    assert result["checks"][0]["interval"][0] == pytest.approx(-3.77 / 8.65 - 1 / 150, abs=0.002)
    assert not result


def test_undefined_metric_fails(project):
    conversion = convert(project, [1, 2, 3], head={"type": "number"})
    constant, exact = index_by_id([2, 2, 2]), index_by_id([1, 2, 3])
    for runs in ([constant], [constant, exact], [exact, constant]):
        result = goldspec.gate(conversion, *runs, min_score=-1, metric="pearson")
        assert result["checks"][0]["failures"] == ["undefined_metric"]
        assert "undefined" in str(result)
        json.dumps(dict(result), allow_nan=False)


@pytest.mark.parametrize(
    ("head", "metric", "gold", "better", "worse", "expected_errors"),
    [
        ("text", "token_f1", "a1 b c d", "a1 b c x", "a1 x y z", [0.25, 0.75]),
        ("number", "mae", 10, 11, 7, [1, 3]),
        ("set", "micro_f1", ["a", "b", "c"], ["a", "b"], ["a"], [1, 2]),
        ("set", "micro_f1", ["a", "b", "c"], ["a", "b"], "unknown", [1, 3]),
        ("noul", "accuracy", True, True, False, [0, 1]),
    ],
)
def test_changed_rows_follow_graded_metric(project, head, metric, gold, better, worse, expected_errors):
    conversion = convert(project, [gold, gold, gold, False if head == "noul" else gold], head={"type": head})
    encode = json.dumps if head == "set" else str
    run = index_by_id(map(encode, [worse, better, worse, better]))
    reference = index_by_id(map(encode, [better, worse, worse, better]))
    result = goldspec.gate(conversion, run, reference, metric=metric)
    [check] = result["checks"]
    assert (check["regressed"], check["improved"]) == (["r0"], ["r1"])
    assert check["examples"][0]["errors"] == expected_errors
    assert "r0" in str(result)


def test_entity_row_regresses_if_it_has_more_errors(project):
    rows = [{"id": "r0", "tokens": ["Ada", "met", "Bob"], "tags": ["B-PER", "O", "B-PER"]}]
    upstream = {"columns": {"id": "id", "tokens": "tokens", "labels": "tags"}}
    policy = project.write_policy(project.write("d.jsonl", rows), upstream, head={"type": "entities"})
    run, reference = ({"r0": json.dumps([{"text": text, "type": "PER"}])} for text in ("Eve", "Ada"))
    result = goldspec.gate(goldspec.convert(policy), run, reference)
    assert result["checks"][0]["examples"][0]["errors"] == [1, 3]
    assert "Eve (PER, not found)" in str(result)
    assert "Ada" not in result.to_markdown()


def test_repeats_are_averaged_per_row(project):
    conversion = convert(project, "aab")

    def run_model(name, answers_by_text, repeats):
        answers = {text: iter(values) for text, values in answers_by_text.items()}

        def get_answer(prompt, *_):
            return next(next(values for text, values in answers.items() if text in str(prompt)))

        return goldspec.run(conversion, get_answer, to=name, repeats=repeats)["path"]

    reference = run_model("old", {"text 0": "aa", "text 1": "ab", "text 2": "ab"}, 2)
    run = run_model("new", {"text 0": "abaa", "text 1": "baba", "text 2": "bbba"}, 4)
    result = goldspec.gate(conversion, run, reference)
    [check] = result["checks"]
    assert (check["n"], check["regressed"], check["improved"]) == (3, ["r0"], ["r2"])
    assert "a x2       a x3, b x1  0 to 0.25" in str(result)


def test_gate_command_exits_with_verdict(run_gate):
    assert run_gate("--run good.jsonl --reference bad.jsonl").status == 0
    output = run_gate("--run bad.jsonl --reference good.jsonl --json --errors 1")
    [check] = output.json["checks"]
    assert (output.status, output.json["passed"], check["difference"]) == (1, False, -0.2)
    assert (check["regressed"], check["improved"]) == ([f"r{index}" for index in range(20)], [])
    assert check["interval"][0] < -0.2 < check["interval"][1] < 0
    assert [example["id"] for example in check["examples"]] == ["r0"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "nothing to check"),
        ("--margin 0.02 --min-score 0.5", "--margin requires --reference"),
        ("--reference good.jsonl --margin -0.02", "negative"),
        ("--reference good.jsonl --margin nan", "finite"),
        ("--reference good.jsonl --margin inf", "finite"),
        ("--reference good.jsonl --margin 2", "--margin 2 is out of range"),
        ("--reference good.jsonl --margin 1", "--margin 1 is out of range"),
        ("--reference good.jsonl --margin 2%", "--margin"),
        ("--min-score 90", "--min-score 90 is out of range"),
        ("--min-score -0.1", "out of range"),
        ("--min-score nan", "finite"),
        ("--reference absent.jsonl", "absent.jsonl"),
        ("--reference= --min-score 0", "--reference has an empty path"),
        ("--min-score 0 --run good.jsonl", "one --run"),
        ("--min-score 0 --head absent", "absent"),
        ("--min-score 0 --json --markdown", "mutually exclusive"),
        ("--min-score 0 absent.yaml", "absent.yaml"),
    ],
)
def test_invalid_input_exits_2(run_gate, arguments, expected):
    output = run_gate(f"--run bad.jsonl {arguments}")
    assert (output.status, output.out) == (2, "")
    assert expected in output.err
    assert "Traceback" not in output.err


@pytest.mark.parametrize("error", [ZeroDivisionError, BaseException])
def test_unexpected_exception_exits_2(run_gate, error):
    with patch("goldspec.workflows.gate.decide_checks", side_effect=error):
        output = run_gate("--run bad.jsonl --min-score 0")
    assert output.status == 2
    assert "no verdict" in output.err


def test_python_errors_name_keywords(conversion):
    assert "min_score=" in get_error_message(goldspec.gate, conversion, make_answers(), min_score="0.9")
    assert "at least one policy" in get_error_message(goldspec.gate, [], make_answers(), min_score=0)


def test_nq_open_gate_rejects_dpr(project, real):
    paths = {name: f"{real}/nq_open/{name}.jsonl" for name in ("DPR", "R2D2")}
    columns = {"columns": {"state": "question", "labels": "answer"}}
    policy = project.write_policy(paths["DPR"], columns, head={"type": "text", "normalize": "squad"})
    [check] = goldspec.gate(goldspec.convert(policy), *paths.values(), column="prediction")["checks"]
    assert check["failures"] == ["significant_loss"]
    assert check["difference"] == pytest.approx(0.4091 - 0.5235, abs=1e-4)
    assert len(check["improved"]) - len(check["regressed"]) == round(check["difference"] * 3610)


def test_documented_pytest_example_passes(project):
    namespace = {}
    exec((ROOT / "docs/gate.md").read_text("utf-8").split("```python\n")[1].split("```")[0], namespace)
    namespace["test_model_meets_minimum"]()


def test_reference_with_path_of_run_is_rejected(run_gate, conversion):
    message = get_error_message(goldspec.gate, conversion, "bad.jsonl", "./bad.jsonl")
    assert "are both bad.jsonl" in message


def test_reference_without_usable_answer_is_rejected(conversion):
    invalid = index_by_id(["unparsed"] * ROW_COUNT)
    expected = "the reference has no usable answer for head label"
    assert expected in get_error_message(goldspec.gate, conversion, invalid, invalid, margin=0.05)
    assert expected in get_error_message(
        goldspec.run, conversion, lambda state: "a", name="m", stop_early=True, reference=invalid
    )


def test_smallest_loss_is_not_below_exact_test_minimum(conversion):
    """McNemar's exact test needs 6 differing rows, as in `test_gate_failures`."""
    answers = make_answers()
    assert goldspec.gate(conversion, answers, answers)["checks"][0]["smallest_loss"] == 0.06
    assert goldspec.compare(conversion, [answers, answers])["rankings"]["p"]["smallest_difference"] == 0.06


def test_nonexistent_run_directory_is_reported_as_not_found(conversion):
    assert "No such file" in get_error_message(goldspec.gate, conversion, make_answers(), "runs/typo")
