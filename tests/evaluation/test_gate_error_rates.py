"""Seeded simulations of the gate's error rates, through `decide_checks`."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import goldspec
from goldspec.evaluation.gate import CheckRows, GateCriteria, decide_checks
from goldspec.workflows.scoring import open_builds, score_runs

pytestmark = pytest.mark.slow

TRIAL_COUNT = 400
GROUP_SIZES = {
    "plain": [1] * 400,
    "small": [1] * 30,
    "grouped": [1, 2, 4, 8, 25] * 12,
    "few_groups": [2, 5, 20] * 4,
}


def score_correct_run(project, group_sizes, head_type="choice", metric=None):
    """Return the scored rows of a run that is always correct, and each row's group index."""
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    labels = ["a", "b"] if head_type == "choice" else [1, 2, 3]
    rows = [
        {"id": f"r{index}", "text": f"t{index}", "label": labels[index % len(labels)], "group": f"g{group}"}
        for index, group in enumerate(groups)
    ]
    upstream = {"columns": {"id": "id", "state": "text", "labels": "label", "group": "group"}}
    policy = project.write_policy(project.write("test.jsonl", rows), upstream, head={"type": head_type})
    [(build, options)] = open_builds(goldspec.convert(policy), "generated", {"metric": metric})
    return score_runs({"run": {row["id"]: row["label"] for row in rows}}, build, options)["run"], groups


def add_errors(scored, is_wrong):
    """Swap the prediction between the encoded values 0 and 1 where `is_wrong`. The value 2 becomes 1."""
    expected = pl.col("expected")
    prediction = pl.when(pl.Series(is_wrong)).then((expected != 1).cast(pl.Int8)).otherwise(expected)
    frame = scored.frame.with_columns(prediction=prediction.cast(scored.frame["prediction"].dtype))
    return replace(scored, frame=scored.build.head.score_rows(frame))


def sample_check(generator, scored, groups, loss, discordance):
    """Sample two runs whose expected accuracies differ by `loss`. The rows of a group change together."""
    draws = generator.random(groups[-1] + 1)[groups]
    regression_rate = (discordance + loss) / 2
    is_regressed, is_improved = draws < regression_rate, (draws >= regression_rate) & (draws < discordance)
    is_always_wrong = (draws >= discordance) & (generator.random(len(groups)) < 0.2)
    return CheckRows(
        add_errors(scored, is_regressed | is_always_wrong), add_errors(scored, is_improved | is_always_wrong)
    )


def simulate_pass_rate(scored, groups, loss, discordance, margin=None, head_count=1):
    generator, pass_count = np.random.default_rng(0), 0
    for _ in range(TRIAL_COUNT):
        checks = [sample_check(generator, scored, groups, loss, discordance) for _ in range(head_count)]
        pass_count += not any(verdict.failures for verdict in decide_checks(checks, GateCriteria(margin)))
    return pass_count / TRIAL_COUNT


@pytest.mark.parametrize(
    ("layout", "head_count", "metric"),
    [
        ("plain", 1, None),
        ("grouped", 1, None),
        ("few_groups", 1, None),
        ("plain", 5, None),
        ("grouped", 1, "macro_f1"),
    ],
)
def test_equal_model_fails_at_most_5_percent(project, layout, head_count, metric):
    scored, groups = score_correct_run(project, GROUP_SIZES[layout], metric=metric)
    assert simulate_pass_rate(scored, groups, 0, 0.4, head_count=head_count) >= 0.95


@pytest.mark.parametrize("head_type", ["choice", "score"])
@pytest.mark.parametrize(
    ("layout", "margin", "discordance"),
    [
        ("plain", 0.015, 0.015),
        ("plain", 0.02, 0.2),
        ("small", 0.1, 0.1),
        ("grouped", 0.05, 0.05),
        ("grouped", 0.15, 0.15),
        ("few_groups", 0.3, 0.4),
    ],
)
def test_loss_equal_to_margin_passes_at_most_5_percent(project, head_type, layout, margin, discordance):
    scored, groups = score_correct_run(project, GROUP_SIZES[layout], head_type)
    assert simulate_pass_rate(scored, groups, margin, discordance, margin) <= 0.05


def test_gate_has_power(project):
    scored, groups = score_correct_run(project, GROUP_SIZES["plain"])
    assert simulate_pass_rate(scored, groups, 0.1, 0.2) <= 0.05
    assert simulate_pass_rate(scored, groups, 0, 0.05, margin=0.05) >= 0.9


def test_equal_model_passes_margin_on_grouped_rows(project):
    scored, groups = score_correct_run(project, [1, 2, 4, 8] * 60)
    assert simulate_pass_rate(scored, groups, 0, 0.05, margin=0.08) >= 0.9
