"""`score.average`, `--average-by` and `compare --average`."""

from statistics import mean

import numpy as np
import pytest
from sklearn.metrics import f1_score

import goldspec
from helpers import WITH_ID, build_policy, get_error_message


def write_benchmark(project, subjects, name="p", golds="ab", **keys):
    """Build a policy with a row per item of `subjects`, whose golds cycle through `golds`."""
    rows = [
        {"id": str(index), "text": f"{name} {index}", "label": golds[index % len(golds)], "subject": subject}
        for index, subject in enumerate(subjects)
    ]
    upstream = {"columns": {**WITH_ID, "meta": "subject"}}
    policy = project.write_policy({"test": project.write(f"{name}-rows.jsonl", rows)}, upstream, name, **keys)
    build_policy(policy)
    return policy


def make_answers(outcomes):
    """Return answers to the golds a, b, a, ... that are correct where `outcomes` is true."""
    return [
        {"id": str(index), "label": "ab"[(index + (not is_correct)) % 2]}
        for index, is_correct in enumerate(outcomes)
    ]


SUBJECTS = ["law"] * 160 + ["art"] * 40
# 75% on law and 100% on art, against 100% and 25%: the pooled accuracy and the average rank them oppositely.
BALANCED, SKEWED = make_answers([0] * 40 + [1] * 160), make_answers([1] * 170 + [0] * 30)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_nested_average_equals_direct_computation(project, metric):
    groups = {"deduction": ["d3", "d5", "d7"], "tracking": ["t3", "t5", "t7"]}
    terms = [*groups.values(), *([f"task {index}"] for index in range(21))]
    random = np.random.default_rng(0)
    subjects = np.repeat([value for term in terms for value in term], random.integers(4, 30, 27))
    answers = make_answers(random.random(len(subjects)) < 0.7)
    policy = write_benchmark(
        project, subjects.tolist(), score={"average": {"by": "subject", "groups": groups}}
    )
    golds, labels = np.resize(["a", "b"], len(subjects)), np.array([answer["label"] for answer in answers])
    kind = {"accuracy": "micro", "macro_f1": "macro"}[metric]
    scores = {
        value: f1_score(golds[subjects == value], labels[subjects == value], average=kind)
        for value in subjects.tolist()[::2]
    }
    result = goldspec.score(policy, answers, metric=metric)
    assert result["value"] == pytest.approx(mean(mean(scores[value] for value in term) for term in terms))
    assert result["interval"][0] < result["value"] < result["interval"][1]
    assert result[metric] == pytest.approx(f1_score(golds, labels, average=kind))
    assert {value: term["value"] for value, term in result["average"]["values"].items()} == pytest.approx(
        scores
    )
    assert result["average"]["groups"]["tracking"]["value"] == pytest.approx(
        mean(map(scores.get, groups["tracking"]))
    )


def test_average_by_ranks_and_tests_the_average(project):
    policy = write_benchmark(project, SUBJECTS)
    runs = {"skewed": SKEWED, "balanced": BALANCED}
    assert goldspec.compare(policy, runs)["rankings"]["p"]["order"] == ["skewed", "balanced"]
    comparison = goldspec.compare(policy, runs, average_by="subject")
    (pair,) = comparison["rankings"]["p"]["pairs"]
    assert (pair["better"], pair["difference"]) == ("balanced", pytest.approx(0.25))
    assert pair["p_value"] < 0.001
    assert comparison["results"]["p"]["skewed"]["signature"].endswith(" average=subject")


def test_gate_tests_the_average(project):
    policy = write_benchmark(project, SUBJECTS)
    assert goldspec.gate(policy, run=SKEWED, reference=BALANCED)["passed"]
    (check,) = goldspec.gate(policy, run=SKEWED, reference=BALANCED, average_by="subject")["checks"]
    assert (check["passed"], check["difference"]) == (False, pytest.approx(-0.25))


def test_average_pairs_runs_with_different_repeat_counts(project):
    policy = write_benchmark(project, SUBJECTS)
    goldspec.run(
        policy, lambda state: SKEWED[int(state["text"].split()[1])]["label"], name="twice", repeats=2
    )
    once, twice = (
        goldspec.score(policy, BALANCED, run, average_by="subject")["compared"][0]
        for run in (SKEWED, "runs/twice/p.jsonl")
    )
    assert twice["average"]["values"]["art"]["n"] == 40
    assert twice["difference"]["average_interval"] == pytest.approx(once["difference"]["average_interval"])


def test_signature_records_the_groups_and_average_by_keeps_them(project):
    subjects, average = ["x", "x", "y", "z"], {"by": "subject", "groups": {"g": ["x", "y"]}}
    policy, answers = (
        write_benchmark(project, subjects, score={"average": average}),
        make_answers([1, 0, 0, 1]),
    )
    result = goldspec.score(policy, answers, average_by="subject")
    assert result["value"] == 0.625
    assert " average=subject:" in result["signature"]
    assert goldspec.score(policy, answers)["signature"] == result["signature"]


def test_average_applies_per_head(project):
    rows = [
        {
            "id": str(index),
            "text": f"t{index}",
            "x": "ab"[index % 2],
            "y": "ab"[index % 2],
            "subject": subject,
        }
        for index, subject in enumerate("ssst")
    ]
    policy = project.write_policy(
        project.write("test.jsonl", rows),
        {"columns": {"id": "id", "state": "text", "meta": "subject"}},
        heads={name: {"labels": name} for name in "xy"},
        score={"heads": {"y": {"average": {"by": "subject"}}}},
    )
    build_policy(policy)
    result = goldspec.score(
        policy, [{"id": row["id"], "x": label, "y": label} for row, label in zip(rows, "abaa", strict=True)]
    )
    assert [scores["value"] for scores in (result, *result["heads"].values())] == [0.75, 0.75, 0.5]


@pytest.mark.parametrize(
    ("subjects", "average", "expected"),
    [
        (["x", None, "y", " "], {}, 'blank on 2 of 4 rows, such as "1"'),
        ([["x"], ["x", "y"], ["y"], ["y"]], {}, "it holds lists"),
        ("xxyy", {"by": "subjects"}, 'Did you mean "subject"?'),
        ("xxyy", {"groups": {"g": ["x", "z"]}}, 'average.groups.g lists "z"'),
        ("xxyy", {"groups": {"g": ["x"], "h": ["x", "y"]}}, 'lists "x" 2 times'),
    ],
)
def test_ambiguous_average_is_rejected(project, subjects, average, expected):
    def score_benchmark():
        policy = write_benchmark(project, subjects, score={"average": {"by": "subject", **average}})
        goldspec.score(policy, make_answers([1] * 4))

    assert expected in get_error_message(score_benchmark)


def test_average_of_undefined_metric_is_rejected(project):
    policy = write_benchmark(project, "xxxy", head={"type": "noul", "positive": "a"})
    answers = {str(index): index == 0 for index in range(4)}
    message = get_error_message(goldspec.score, policy, answers, metric="recall", average_by="subject")
    assert 'cannot average recall by subject: it is undefined for "y"' in message


def test_score_prints_average_terms_and_difference(project):
    policy = write_benchmark(project, SUBJECTS, score={"average": {"by": "subject", "groups": {"g": "art"}}})
    output = project.run(
        "score", policy, project.write("a.jsonl", SKEWED), project.write("b.jsonl", BALANCED)
    ).out
    words = " ".join(output.split())
    assert "Accuracy, mean by subject unweighted 62.5%" in words
    assert "g / art 40 25.0%" in words
    assert "Accuracy, mean by subject +25.0" in words


def test_compare_average_ranks_by_the_mean_in_every_format(project):
    policies = [write_benchmark(project, ["s"] * count, name) for name, count in (("law", 160), ("art", 40))]
    for run, counts in {"skewed": (160, 10), "balanced": (120, 40)}.items():
        for name, correct_count, count in zip(("law", "art"), counts, (160, 40), strict=True):
            project.write(
                f"{run}/{name}.jsonl", make_answers(index < correct_count for index in range(count))
            )
    command = ["compare", *policies, "--run", "skewed", "--run", "balanced", "--average"]
    comparison = project.run(*command, "--json", "--html", "page.html").json
    assert {run: score["value"] for run, score in comparison["average"].items()} == {
        "skewed": 0.625,
        "balanced": 0.875,
    }
    assert comparison["average_ranking"]["order"] == ["balanced", "skewed"]
    assert "Average: Mean of 2 policies" in (project.directory / "page.html").read_text()
    for output in (project.run(*command).out, project.run(*command, "--markdown").out):
        assert output.index("87.5% (") < output.index("62.5% (")
        assert "Average: balanced is best, and significantly better" in output


def test_compare_average_nests_the_average_of_a_policy(project):
    policies = [
        write_benchmark(project, SUBJECTS, score={"average": {"by": "subject"}}),
        write_benchmark(project, SUBJECTS, "q"),
    ]
    average = goldspec.compare(policies, {"run": SKEWED}, average=True)["average"]["run"]
    assert average["value"] == pytest.approx((0.625 + 0.85) / 2)
    assert average["interval"][0] < average["value"] < average["interval"][1]


@pytest.mark.parametrize(
    ("first_keys", "second_keys"),
    [
        ({}, {"head": {"type": "number"}, "score": {"metric": "mae"}}),
        ({}, {"head": {"type": "number"}, "score": {"metric": "pearson"}}),
        ({"head": {"type": "number"}, "score": {"metric": "mae"}},) * 2,
    ],
)
def test_compare_average_rejects_different_scales(project, first_keys, second_keys):
    policies = [
        write_benchmark(project, "ssss", name, "12", **keys)
        for name, keys in (("p", first_keys), ("q", second_keys))
    ]
    message = get_error_message(
        goldspec.compare, policies, {"run": dict(zip("0123", "1211", strict=True))}, average=True
    )
    assert "one direction and scale" in message


def test_compare_average_rejects_shared_rows(project):
    policies = [write_benchmark(project, SUBJECTS), project.write("q.yaml", "extends: p.yaml\n")]
    build_policy("q.yaml")
    assert "p and q share 200 rows" in get_error_message(
        goldspec.compare, policies, {"run": SKEWED}, average=True
    )
