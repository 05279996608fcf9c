"""Errors and correlations against SciPy, and the coverage of their intervals."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from goldspec.metrics.numeric import NUMERIC_METRICS, compute_mean_proportion

REFERENCES = {
    "mae": lambda x, y: np.abs(x - y).mean(),
    "rmse": lambda x, y: np.sqrt(np.square(x - y).mean()),
    "pearson": lambda x, y: stats.pearsonr(x, y).statistic,
    "spearman": lambda x, y: stats.spearmanr(x, y).statistic,
    "kendall": lambda x, y: stats.kendalltau(x, y).statistic,
}


def create_rows(expected, imputed, clusters=None):
    clusters = np.arange(len(expected)) if clusters is None else clusters
    return pl.DataFrame({"expected": expected, "imputed": imputed, "cluster": clusters})


@pytest.mark.parametrize("key", REFERENCES)
def test_metric_equals_scipy_on_random_rows_with_ties(key):
    generator = np.random.default_rng(0)
    for decimals in [0, 1, 6] * 5:
        x = generator.normal(1000, 2, generator.integers(10, 200)).round(decimals)
        y = (x * generator.normal() + generator.normal(size=len(x))).round(decimals)
        assert NUMERIC_METRICS[key](create_rows(x, y)).value == pytest.approx(REFERENCES[key](x, y))


@pytest.mark.parametrize("key", ["spearman", "kendall"])
def test_influences_approximate_leave_one_out_changes(key):
    x, noise = np.random.default_rng(0).normal(size=(2, 300)).round(1)
    estimate = NUMERIC_METRICS[key](create_rows(x, x + noise))
    changes = [REFERENCES[key](*np.delete([x, x + noise], index, 1)) - estimate.value for index in range(300)]
    assert np.sort(estimate.jackknife) == pytest.approx(np.sort(changes), abs=3e-4)


def sample_rows(generator, cluster_count, max_size, sample_noise):
    """Return the golds, two equally good runs' answers, and the clusters, whose rows are correlated."""
    clusters = np.repeat(np.arange(cluster_count), generator.integers(1, max_size + 1, cluster_count))
    gold, *noises = (
        sample(size=cluster_count)[clusters] + 0.5 * sample(size=len(clusters))
        for sample in (generator.normal, sample_noise, sample_noise)
    )
    return gold.round(), *(gold + noise for noise in noises), clusters


@pytest.mark.slow
@pytest.mark.parametrize("key", REFERENCES)
@pytest.mark.parametrize(("cluster_count", "max_size", "noise"), [(50, 1, "normal"), (40, 12, "laplace")])
def test_intervals_cover_and_paired_tests_hold_their_level(key, cluster_count, max_size, noise):
    generator, trial_count = np.random.default_rng(1), 300
    truth = REFERENCES[key](*sample_rows(generator, 100_000, max_size, getattr(generator, noise))[:2])
    covered_count = rejected_count = 0
    for _ in range(trial_count):
        gold, *runs, clusters = sample_rows(generator, cluster_count, max_size, getattr(generator, noise))
        first, second = (NUMERIC_METRICS[key](create_rows(gold, answers, clusters)) for answers in runs)
        low, high = first.compute_interval()
        covered_count += low <= truth <= high
        rejected_count += second.compute_paired_difference(first).p_value < 0.05
    print(key, noise, covered_count / trial_count, rejected_count / trial_count)
    assert covered_count >= 0.9 * trial_count
    assert rejected_count <= 0.08 * trial_count


@pytest.mark.slow
def test_mean_proportion_interval_covers_clustered_scores():
    generator, covered_count = np.random.default_rng(2), 0
    for _ in range(300):
        clusters = np.repeat(np.arange(30), generator.integers(1, 12, 30))
        rows = pl.DataFrame({"cluster": clusters, "score": generator.beta(0.4, 0.1, 30)[clusters]})
        low, high = compute_mean_proportion(rows, pl.col("score")).compute_interval()
        covered_count += low <= 0.8 <= high
    assert covered_count >= 270
