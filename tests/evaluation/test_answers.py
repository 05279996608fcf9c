"""Parsing of predictions in the forms that providers and chat models produce."""

import json

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, log_loss

import goldspec
from helpers import WITH_ID, get_error_message, read_json_lines


def build_policy(project, cells, texts=None, **keys):
    texts = texts or [f"text {index}" for index in range(len(cells))]
    rows = [{"id": f"r{index}", "text": texts[index], "label": cell} for index, cell in enumerate(cells)]
    policy = project.write_policy(project.write("test.jsonl", rows), {"columns": WITH_ID}, **keys)
    goldspec.convert(policy).write()
    return policy


@pytest.mark.parametrize(
    ("answer", "is_correct", "is_wrapped"),
    [
        ("joy", 1, 0),
        ("**Joy**.", 1, 1),
        ('"joy."', 1, 1),
        ("ｊｏｙ。", 1, 1),
        ("```\njoy\n```", 1, 1),
        ('```json\n{"label": "joy"}\n```', 1, 1),
        ('<think>Not "U.S." at all.</think>\n\n{"label": "joy."}', 1, 1),
        ("The answer is joy.", 0, 0),
        ("**joy** or **U.S.**", 0, 0),
        ("<think>joy</think>", 0, 0),
        ("<think>joy", 0, 0),
    ],
)
def test_unwrap_removes_only_markup_around_whole_answer(project, answer, is_correct, is_wrapped):
    result = goldspec.score(build_policy(project, ["joy", "U.S."]), {"r0": answer, "r1": "U.S."})
    assert (result["accuracy"], result["unwrapped"], result["missing"]) == (
        (1 + is_correct) / 2,
        is_wrapped,
        0,
    )


def test_score_reads_provider_batch_results(project):
    def make_batch_line(row_id, content):
        body = {"choices": [{"message": {"content": json.dumps({"label": content})}}]}
        return {"id": f"batch-{row_id}", "custom_id": row_id, "response": content and {"body": body}}

    file = project.write(
        "batch.jsonl", [make_batch_line("r2", None), make_batch_line("r1", "b"), make_batch_line("r0", "b")]
    )
    options = "--id-column custom_id --column $.response.body.choices[0].message.content --json"
    result = project.run("score", build_policy(project, "aba"), file, *options.split()).json
    assert (result["accuracy"], result["missing"]) == (1 / 3, 1)


def test_answers_to_dropped_rows_are_excluded_and_counted(project):
    policy, answers = (
        build_policy(project, "abab", sample={"test": 3}),
        {f"r{index}": "ab"[index % 2] for index in range(4)},
    )
    result = goldspec.score(policy, answers)
    assert (result["n"], result["left_out"], result["accuracy"]) == (3, 1, 1)
    assert "not among this split's fixtures" in get_error_message(
        goldspec.score, policy, answers | {"r9": "a"}
    )


def test_predictions_without_ids_join_by_state(project):
    def score_pairs(*pairs):
        return goldspec.score("p.yaml", [{"text": text, "prediction": answer} for text, answer in pairs])

    build_policy(project, ["a", "b", "a", "a", "a,b"], ["Hi", "hi", "Bye  now", "Bye  now", "Dropped"])
    result = score_pairs(("bye now", "a"), ("hi", "b"), ("Hi", "a"), ("Dropped", "a"))
    assert (result["accuracy"], result["left_out"]) == (1, 1)
    assert score_pairs(("Bye  now", "b"), ("hi", "b"), ("Hi", "a"), ("Bye  now", "a"))["accuracy"] == 0.75
    assert "no fixture has this text" in get_error_message(score_pairs, ("Hi", "a"), ("Bye!", "a"))
    build_policy(project, "ab", ["Hi", "Hi"])
    assert "Add an id column" in get_error_message(score_pairs, ("Hi", "a"), ("Hi", "b"))


def test_map_answers_applies_policy_map(project):
    policy = build_policy(project, "abcc", map={"x": ["a", "b"], "a": "c"})
    answers = {"r0": "b", "r1": "x", "r2": "c", "r3": "a"}
    assert goldspec.score(policy, answers)["accuracy"] == 0.5
    result = goldspec.score(policy, answers, map_answers=True)
    assert (result["accuracy"], result["mapped"]) == (1, 2)
    assert result["signature"].endswith(" answers=mapped")


def test_answered_option_keeps_rows_answered_by_every_run(project):
    policy = build_policy(project, "abab")
    assert "--answered" in project.run("score", policy, project.write("a.csv", "id,label\nr0,a\n")).out
    result = goldspec.score(policy, {"r0": "a", "r1": "z", "r2": "a"}, {"r0": "b", "r1": "b"}, answered=True)
    assert (result["n"], result["accuracy"], result["compared"][0]["accuracy"]) == (2, 0.5, 0.5)
    assert " n=2 " in result["signature"]
    assert result["signature"].endswith(" partial=2/4")


def test_calibration_matches_scikit_learn(project):
    random = np.random.RandomState(0)
    golds, probabilities = random.choice(list("abc"), 200), random.dirichlet([1, 1, 1], 200)
    rows = [
        {
            "id": f"r{index}",
            "label": "abc"[distribution.argmax()],
            "probabilities": dict(zip("abc", distribution, strict=True)),
        }
        for index, distribution in enumerate(probabilities)
    ]
    calibration = goldspec.score(build_policy(project, golds.tolist()), rows)["calibration"]
    is_correct, max_probabilities = golds == [row["label"] for row in rows], probabilities.max(axis=1)
    accuracies, confidences = calibration_curve(is_correct, max_probabilities, n_bins=10)
    sizes = np.histogram(max_probabilities, 10, (0, 1))[0]
    assert calibration["ece"] == pytest.approx(
        np.average(abs(accuracies - confidences), weights=sizes[sizes > 0])
    )
    assert calibration["brier"] == pytest.approx(brier_score_loss(golds, probabilities))
    assert calibration["log_loss"] == pytest.approx(log_loss(golds, probabilities))
    assert calibration["thresholds"][-1] == {
        "confidence": max_probabilities.min(),
        "answered": 1,
        "accuracy": is_correct.mean(),
    }


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("confidence", "87", 'row 2: the confidence "87" is not a number from 0 to 1'),
        ("probabilities", '"[0.9, 0.1]"', "name no labels"),
        ("probabilities", "\"{'a': 0.9, 'b': 0.9}\"", "add up to more than 1"),
        ("probabilities", "\"{'x': 0.9}\"", "name no label of the enum"),
        ("probabilities", "\"{'a': null}\"", "do not include the answer's label"),
    ],
)
def test_invalid_confidences_report_calibration_error(project, column, cell, cause):
    file = project.write("a.csv", f"id,label,{column}\nr0,a,{cell}\n")
    assert cause in project.run("score", build_policy(project, "ab"), file).out
    assert goldspec.score("p.yaml", file)["calibration"] is None


@pytest.mark.parametrize("policy", ["extends: demo", "extends: demo\nhead: {type: set}\nmode: all"])
def test_html_plots_baseline_probabilities(project, policy):
    goldspec.convert(project.write("p.yaml", policy)).write()
    assert goldspec.baseline("p.yaml")["calibration"]["brier"] > 0
    file = "generated/p/baseline/predictions.jsonl"
    assert len(read_json_lines(file)[0]["probabilities"]) == 24
    project.run("score", "p.yaml", file, "--html", "r.html")
    assert (project.directory / "r.html").read_text("utf-8").count("<svg") == 2


def test_losses_require_complete_distribution(project):
    rows = [
        {"id": "r0", "label": "a", "probabilities": {"a": 0.9}},
        {"id": "r1", "label": "b", "probabilities": {"a": 0.1}},
    ]
    calibration = goldspec.score(build_policy(project, "ab"), rows)["calibration"]
    assert (calibration["ece"], calibration["brier"]) == pytest.approx((0.1, 0.02))
    assert "log_loss" not in goldspec.score(build_policy(project, "abc"), rows[:1])["calibration"]


def test_map_answers_maps_run_with_upstream_labels_that_overlap_enum(project):
    build_policy(project, "12345", head={"type": "score"})
    path = goldspec.run("p.yaml", lambda state: int(state["text"][-1]) + 1, name="f")["path"]
    policy = build_policy(
        project, "12345", head={"type": "score"}, map={"1": ["1", "2"], "2": "3", "3": ["4", "5"]}
    )
    assert goldspec.score(policy, path, map_answers=True)["mae"] == 0
