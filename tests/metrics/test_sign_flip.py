"""Paired tests on clustered rows. Run this file as a script for the rates in docs/statistics.md."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from goldspec.metrics import classification as metrics
from goldspec.metrics.ordinal import compute_mae
from goldspec.metrics.sign_flip import compute_sign_flip_p_value

LABEL_COUNT = 4
SIZE_DISTRIBUTIONS = {
    "1 to 5": lambda random, count: random.integers(1, 6, count),
    "geometric": lambda random, count: random.geometric(0.3, count),
    "Zipf": lambda random, count: np.minimum(random.zipf(2, count), 100),
    "one of 50": lambda random, count: np.where(np.arange(count) == 0, 50, 1),
    "a tenth of 20": lambda random, count: np.where(np.arange(count) % 10 == 0, 20, 1),
}


METRICS = {
    "accuracy": metrics.compute_accuracy,
    "macro_f1": metrics.compute_macro_f1,
    "micro_f1": lambda rows: metrics.compute_precision_recall_f1(rows)[2],
    "mae": lambda rows: compute_mae(LABEL_COUNT - 1, rows),
}


def build_rows(gold, is_correct, sizes):
    """Repeat each cluster's gold and answer. A wrong answer is the adjacent label."""
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    predicted = np.where(is_correct, gold, gold ^ 1)
    columns = {"expected": gold, "prediction": predicted, "is_correct": is_correct}
    return pl.DataFrame({name: values[clusters] for name, values in columns.items()} | {"cluster": clusters})


def compute_difference(metric, gains):
    """Compare two runs that differ by `gains` rows in some clusters, and are correct on 100 other rows."""
    gains = np.array([*gains, *[0] * 100])
    gold, sizes = np.arange(len(gains)) % LABEL_COUNT, np.maximum(np.abs(gains), 1)
    first, second = (METRICS[metric](build_rows(gold, mask, sizes)) for mask in (gains <= 0, gains >= 0))
    return second.compute_paired_difference(first)


def is_zero_excluded(difference):
    return difference.interval[0] > 0 or difference.interval[1] < 0


def simulate_rates(distribution, cluster_count, gain, sample_count):
    """Return each metric's rejection rate and coverage, for accuracies of 0.6 and 0.6 + `gain`."""
    random, outcomes = np.random.default_rng(0), []
    for _ in range(sample_count):
        sizes = SIZE_DISTRIBUTIONS[distribution](random, cluster_count)
        gold = random.integers(LABEL_COUNT, size=cluster_count)
        first, second = (build_rows(gold, random.random(cluster_count) < p, sizes) for p in (0.6, 0.6 + gain))
        for metric, estimate in METRICS.items():
            difference = estimate(second).compute_paired_difference(estimate(first))
            assert is_zero_excluded(difference) == (difference.p_value < 0.05)
            low, high = difference.interval
            assert low <= difference.value <= high
            outcomes.append([difference.p_value < 0.05, low <= (-gain if metric == "mae" else gain) <= high])
    return np.reshape(outcomes, (sample_count, len(METRICS), 2)).mean(axis=0).T


@pytest.mark.parametrize("seed", range(20))
def test_p_value_matches_enumeration(seed):
    random = np.random.default_rng(seed)
    gains = random.integers(1, 30, 10) * random.choice([-1, 1], 10) + 0.0
    gains *= np.sign(gains.sum())
    sums = np.array([*itertools.product([-1, 1], repeat=10)]) @ gains
    assert compute_sign_flip_p_value(gains) == pytest.approx(min(1, 2 * np.mean(sums >= gains.sum())))


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (6, 0), (15, 5), (5200, 5000)])
@pytest.mark.parametrize("magnitude", [1, 7, 0.013])
def test_equal_magnitudes_give_mcnemar_p_value(wins, losses, magnitude):
    gains = np.repeat([1.0, -1.0], [wins, losses]) * magnitude
    assert compute_sign_flip_p_value(gains) == pytest.approx(binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("repeat_count", [20, 2000])
@pytest.mark.parametrize("sign", [1, -1])
def test_large_cluster_of_same_sign_keeps_evidence(metric, repeat_count, sign):
    difference = compute_difference(metric, [sign] * 20 + [sign * repeat_count])
    assert is_zero_excluded(difference)
    # The macro-F1 gains of single rows vary by label, and rounding them to steps raises the p-value.
    tolerance = 2e-4 if (metric, repeat_count) == ("macro_f1", 2000) else 1e-10
    assert difference.p_value == pytest.approx(9.5367e-7, abs=tolerance)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("gains", [[500], [500, 1, 1], [-20, *[1] * 21], [500, *[1, -1] * 10]])
def test_large_cluster_alone_is_not_significant(metric, gains):
    difference = compute_difference(metric, gains)
    assert difference.p_value > 0.05
    assert not is_zero_excluded(difference)


@pytest.mark.slow
def test_clustered_rejection_rate():
    rates = np.array([simulate_rates(distribution, 60, 0, 150)[0] for distribution in SIZE_DISTRIBUTIONS])
    # 5% plus two standard errors for each metric's 750 samples, and plus three for each of the 20 cells.
    assert rates.mean(axis=0).max() <= 0.066
    assert rates.max() <= 0.104


@pytest.mark.slow
@pytest.mark.parametrize("distribution", SIZE_DISTRIBUTIONS)
def test_clustered_interval_coverage(distribution):
    _, coverages = simulate_rates(distribution, 60, 0.25, 60)
    assert coverages.min() >= 0.9


if __name__ == "__main__":
    print("Cluster sizes: false positives; coverage; power, each for", ", ".join(METRICS))
    for distribution in SIZE_DISTRIBUTIONS:
        rejection_rates, _ = simulate_rates(distribution, 100, 0, 400)
        powers, coverages = simulate_rates(distribution, 100, 0.2, 150)
        columns = (
            " ".join(f"{rate:.1%}" for rate in rates) for rates in (rejection_rates, coverages, powers)
        )
        print(f"{distribution}:", "; ".join(columns), flush=True)
