"""The coverage and false-positive rate of `compute_average`, in seeded simulations. `-s` prints them."""

import numpy as np
import polars as pl
import pytest

from goldspec.metrics.average import Stratum, compute_average
from goldspec.metrics.classification import compute_accuracy, compute_macro_f1
from goldspec.metrics.estimates import ProportionEstimate
from goldspec.metrics.numeric import NUMERIC_METRICS

# 23 groups, two of which hold three subtasks.
WEIGHTS = np.array([1 / 3] * 6 + [1] * 21) / 23
SPREAD = np.linspace(0.3, 0.95, 27)
ONE_SMALL = np.array([300] * 26 + [4])
# Each subtask's row count and accuracy.
POPULATIONS = {
    "250 rows each": (np.full(27, 250), SPREAD),
    "1 to 9 rows each": (np.arange(27) % 9 + 1, SPREAD),
    "1 row each": (np.full(27, 1), SPREAD),
    "near-perfect, 10 rows each": (np.full(27, 10), np.full(27, 0.98)),
    "near-perfect, but one of 4 rows": (ONE_SMALL, np.array([0.998] * 26 + [0.75])),
    "near-perfect, but three of 5 rows": (np.array([300] * 24 + [5] * 3), np.array([0.99] * 24 + [0.8] * 3)),
}


def estimate_average(is_correct, sizes, clusters=None):
    clusters = np.arange(len(is_correct)) if clusters is None else clusters
    subtasks = (np.split(values, sizes.cumsum()[:-1]) for values in (is_correct * 1.0, clusters))
    return compute_average(
        [
            Stratum(ProportionEstimate(outcomes, np.ones(len(outcomes))), ids, weight)
            for outcomes, ids, weight in zip(*subtasks, WEIGHTS, strict=True)
        ]
    )


def simulate(draw_outcomes, sizes, expected, clusters=None, trial_count=600):
    """Return the coverage of `expected`, and the rejection rate of two runs whose averages are equal."""
    covered_count = rejected_count = 0
    for _ in range(trial_count):
        first, second = (estimate_average(outcomes, sizes, clusters) for outcomes in draw_outcomes())
        low, high = first.compute_interval()
        covered_count += low <= expected <= high
        rejected_count += second.compute_paired_difference(first).p_value < 0.05
    print(f"coverage {covered_count / trial_count:.1%}, false positives {rejected_count / trial_count:.1%}")
    return covered_count / trial_count, rejected_count / trial_count


# 5%, plus two standard errors of 600 trials.
MAX_REJECTION_RATE = 0.068


@pytest.mark.slow
@pytest.mark.parametrize("name", POPULATIONS)
def test_average_coverage_and_false_positives(name):
    (sizes, accuracies), random = POPULATIONS[name], np.random.default_rng(0)
    probabilities = np.repeat(accuracies, sizes)
    coverage, rejection_rate = simulate(
        lambda: random.random((2, sizes.sum())) < probabilities, sizes, WEIGHTS @ accuracies
    )
    assert coverage >= 0.9
    assert rejection_rate <= MAX_REJECTION_RATE


@pytest.mark.slow
def test_average_respects_clusters_that_span_subtasks():
    sizes, random = np.full(27, 60), np.random.default_rng(0)

    def draw_outcomes():
        return np.tile(random.random((2, 60)), 27) < np.repeat(SPREAD, sizes)

    coverage, rejection_rate = simulate(draw_outcomes, sizes, WEIGHTS @ SPREAD, np.tile(np.arange(60), 27))
    assert coverage >= 0.9
    assert rejection_rate <= MAX_REJECTION_RATE


@pytest.mark.slow
def test_paired_test_holds_level_when_a_small_subtask_offsets_the_others():
    random, first = np.random.default_rng(0), np.array([0.99] * 26 + [0.78])
    second = np.array([0.98] * 26 + [1.0])
    assert WEIGHTS @ first == pytest.approx(WEIGHTS @ second)
    probabilities = np.repeat([first, second], ONE_SMALL, axis=1)
    _, rejection_rate = simulate(
        lambda: random.random(ONE_SMALL.sum()) < probabilities, ONE_SMALL, WEIGHTS @ first
    )
    assert rejection_rate <= MAX_REJECTION_RATE


def draw_labels(random, row_count):
    expected = random.integers(0, 3, row_count)
    prediction = np.where(random.random(row_count) < 0.7, expected, random.integers(0, 3, row_count))
    return {"expected": expected, "prediction": prediction}


def draw_numbers(random, row_count):
    expected = random.normal(size=row_count)
    return {"expected": expected, "imputed": expected + random.normal(size=row_count)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compute", "draw_rows", "expected"),
    [
        (compute_macro_f1, draw_labels, 0.8),
        (NUMERIC_METRICS["mae"], draw_numbers, (2 / np.pi) ** 0.5),
        (NUMERIC_METRICS["rmse"], draw_numbers, 1),
        (NUMERIC_METRICS["pearson"], draw_numbers, 0.5**0.5),
        (NUMERIC_METRICS["spearman"], draw_numbers, 6 / np.pi * np.arcsin(0.5**0.5 / 2)),
        (NUMERIC_METRICS["kendall"], draw_numbers, 0.5),
    ],
)
def test_average_of_nonlinear_metric_covers_on_small_subtasks(compute, draw_rows, expected):
    random, covered_count, trial_count = np.random.default_rng(0), 0, 100
    clusters = np.arange(27 * 12).reshape(27, 12)
    for _ in range(trial_count):
        strata = [
            Stratum(compute(pl.DataFrame({"cluster": ids, **draw_rows(random, 12)})), ids, weight)
            for ids, weight in zip(clusters, WEIGHTS, strict=True)
        ]
        low, high = compute_average(strata).compute_interval()
        covered_count += low <= expected <= high
    print(f"coverage {covered_count / trial_count:.1%}")
    assert covered_count / trial_count >= 0.9


def test_average_of_copied_subtasks_has_the_interval_of_one():
    rows = pl.DataFrame({"cluster": range(100), "is_correct": [True] * 80 + [False] * 20})
    average = compute_average([Stratum(compute_accuracy(rows), np.arange(100), 0.1)] * 10)
    assert average.compute_interval() == pytest.approx([0.711, 0.867], abs=0.002)
