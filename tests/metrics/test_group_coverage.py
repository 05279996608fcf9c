"""Intervals on rows that `columns.group` clusters, through the public API."""

import numpy as np
import polars as pl
import pytest

import goldspec
from helpers import WITH_ID


def build_groups(project, sizes):
    """Build a policy with groups of `sizes` rows, and return each row's group index."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = [
        {"id": f"r{index}", "text": f"question {index}", "label": "ab"[index % 2], "passage": f"p{group}"}
        for index, group in enumerate(groups)
    ]
    policy = project.write_policy(
        project.write("test.jsonl", rows), {"columns": WITH_ID | {"group": "passage"}}
    )
    goldspec.convert(policy).write()
    return groups


def score_answers(is_correct):
    indexes = np.arange(len(is_correct))
    labels = np.where((indexes % 2 == 0) == is_correct, "a", "b")
    return goldspec.score("p.yaml", pl.DataFrame({"id": [f"r{index}" for index in indexes], "label": labels}))


def test_fully_correlated_groups_count_once(project):
    result = score_answers(build_groups(project, [25] * 20) < 14)
    assert result["accuracy"] == 0.7
    assert result["accuracy_interval"] == pytest.approx([0.481, 0.855], abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[25] * 20, [1, 2, 5, 40] * 10], ids=["equal", "unequal"])
@pytest.mark.parametrize("is_fully_correlated", [True, False])
def test_grouped_interval_coverage(project, sizes, is_fully_correlated):
    groups, random, is_covered = build_groups(project, sizes), np.random.default_rng(0), []
    for _ in range(100):
        # Both distributions of a group's accuracy have a mean of 0.7.
        accuracies = (
            random.random(len(sizes)) < 0.7 if is_fully_correlated else random.beta(0.7, 0.3, len(sizes))
        )
        result = score_answers(random.random(len(groups)) < accuracies[groups])
        # The errors are symmetric between the two labels, so the population's macro-F1 is 0.7 too.
        intervals = result["accuracy_interval"], result["macro_f1_interval"]
        is_covered.append([low <= 0.7 <= high for low, high in intervals])
    assert np.mean(is_covered, axis=0).min() >= 0.9
