"""Threshold-free metrics of scored boolean rows, from each row's `probability` of true."""

import math

import numpy as np
import polars as pl

from goldspec.metrics.classification import IntArray, sum_by_cluster, sum_by_group
from goldspec.metrics.estimates import JackknifeEstimate, compute_effective_size, estimate_from_sums
from goldspec.metrics.results import FloatArray

_UNDEFINED = JackknifeEstimate(math.nan, np.zeros(1), 1)


def compute_auroc(rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate the probability that a true row outranks a false one. A tie counts as one half."""
    if "probability" not in rows or rows["expected"].n_unique() < 2:
        return _UNDEFINED
    ranks, positives, negatives = _count_by_rank(rows)
    positive_count, negative_count = positives.sum(), negatives.sum()
    # DeLong's placements: the proportion of the other class that a row is ordered correctly with.
    positive_placements = 1 - (negatives.cumsum() - negatives / 2) / negative_count
    negative_placements = (positives.cumsum() - positives / 2) / positive_count
    value = positives @ positive_placements / positive_count
    influences = np.where(
        rows["expected"].to_numpy(),
        (positive_placements[ranks] - value) / positive_count,
        (negative_placements[ranks] - value) / negative_count,
    )
    # With this sample size, a proportion of 0.5 has the null variance of the Mann-Whitney statistic.
    return _build_estimate(rows, value, influences, 3 * positive_count * negative_count / rows.height)


def compute_average_precision(rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate the mean, over true rows, of the precision at the row's probability as the threshold."""
    if "probability" not in rows or not rows["expected"].sum():
        return _UNDEFINED
    ranks, positives, negatives = _count_by_rank(rows)
    selected_counts, is_positive = (positives + negatives).cumsum(), rows["expected"].to_numpy()
    precisions, weights = positives.cumsum() / selected_counts, positives / positives.sum()
    value = weights @ precisions
    # A row also changes the precision at every threshold that selects it.
    gains, losses = (
        (weights * factor / selected_counts)[::-1].cumsum()[::-1][ranks] for factor in (1, precisions)
    )
    influences = is_positive * ((precisions[ranks] - value) / positives.sum() + gains) - losses
    return _build_estimate(rows, value, influences, positives.sum())


def compute_brier(error: pl.Expr, rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate the Brier score, summed over both labels, from the `error` of each row's probability."""
    if "probability" not in rows:
        return _UNDEFINED
    sums = sum_by_cluster(rows, 2 * error**2, pl.lit(1))
    return estimate_from_sums(np.divide, sums, compute_effective_size(sums[1]), (0, 2), cluster_sizes=sums[1])


def _count_by_rank(rows: pl.DataFrame) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each row's dense rank, highest probability first, and each rank's true and false row counts.

    A row without a probability ranks worst: first if false, or last if true. True rows of different ids
    do not tie there, because a tie would raise their precision.
    """
    worst = pl.when(expected=0).then(2).otherwise(-pl.col("id").rank("dense").cast(pl.Float64))
    scores = (
        pl.col("probability").fill_null(worst) if rows["probability"].has_nulls() else pl.col("probability")
    )
    ranks = rows.select(scores.rank("dense", descending=True).cast(pl.Int64) - 1).to_series().to_numpy()
    is_positive = rows["expected"].to_numpy()
    return ranks, sum_by_group(ranks, is_positive), sum_by_group(ranks, 1 - is_positive)


def _build_estimate(
    rows: pl.DataFrame, value: float, influences: FloatArray, sample_size: float
) -> JackknifeEstimate:
    """Apply the infinitesimal jackknife to `influences`. `sample_size` assumes independent rows."""
    sizes, sums = sum_by_cluster(rows, pl.lit(1), pl.lit(pl.Series(influences)))
    jackknife = -sums * rows.height / np.maximum(rows.height - sizes, 1)
    effective_size = float(sample_size) * compute_effective_size(sizes) / rows.height
    return JackknifeEstimate(float(np.clip(value, 0, 1)), jackknife, max(effective_size, 1))
