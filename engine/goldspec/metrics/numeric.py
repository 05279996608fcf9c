"""Errors and correlations between the `expected` and `imputed` numbers of scored rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from goldspec.metrics.classification import sum_by_cluster
from goldspec.metrics.estimates import (
    ALPHA,
    ClusterSums,
    JackknifeEstimate,
    compute_effective_size,
    estimate_from_sums,
)
from goldspec.metrics.results import FloatArray

_ERROR, _ONE = pl.col("imputed") - pl.col("expected"), pl.lit(1)
_CORRELATION_RANGE = (-1, 1)


@dataclass(frozen=True)
class TransformedEstimate(JackknifeEstimate):
    """An error or a correlation, with a t interval on the log scale or on Fisher's z scale."""

    def compute_interval(self) -> list[float]:
        from scipy.special import stdtrit

        squares = np.square(self.jackknife - self.jackknife.mean())
        is_correlation, variance = self.value_range == _CORRELATION_RANGE, float(squares.sum())
        if is_correlation and (1 - abs(self.value) < 1e-9 or not variance):
            return super().compute_interval()
        if not variance:
            return []  # an unbounded error has no interval without an estimate of its spread
        # Satterthwaite's degrees of freedom fall when a few clusters dominate the variance.
        degrees = min(self.effective_size - 1, 2 * variance**2 / float(np.square(squares).sum()))
        margin = float(stdtrit(max(degrees, 1), 1 - ALPHA / 2)) * math.sqrt(variance)
        if is_correlation:
            centre, margin = math.atanh(self.value), margin / (1 - self.value**2)
            return [math.tanh(centre - margin), math.tanh(centre + margin)]
        return [self.value * math.exp(-margin / self.value), self.value * math.exp(margin / self.value)]


def compute_mean_proportion(rows: pl.DataFrame, score: pl.Expr) -> JackknifeEstimate:
    """Estimate the mean of `score`, which is from 0 to 1."""
    sums, sizes = sum_by_cluster(rows, score, _ONE)
    return estimate_from_sums(np.divide, [sums, sizes], compute_effective_size(sizes), cluster_sizes=sizes)


def _estimate_from_totals(
    rows: pl.DataFrame,
    formula: Callable[..., FloatArray],
    terms: list[pl.Expr],
    value_range: tuple[float, float],
) -> TransformedEstimate:
    """Estimate `formula` of the row count and the totals of `terms`."""
    sums = sum_by_cluster(rows, _ONE, *terms)
    estimate = estimate_from_sums(formula, sums, compute_effective_size(sums[0]), cluster_sizes=sums[0])
    return TransformedEstimate(
        float(np.clip(estimate.value, *value_range)),
        estimate.jackknife,
        estimate.effective_size,
        value_range=value_range,
        inputs=ClusterSums(formula, sums),
    )


def _compute_mae(rows: pl.DataFrame) -> TransformedEstimate:
    return _estimate_from_totals(rows, lambda count, total: total / count, [_ERROR.abs()], (0, math.inf))


def _compute_rmse(rows: pl.DataFrame) -> TransformedEstimate:
    return _estimate_from_totals(
        rows, lambda count, total: np.sqrt(total / count), [_ERROR**2], (0, math.inf)
    )


def _compute_pearson(rows: pl.DataFrame) -> TransformedEstimate:
    def compute_correlation(count: FloatArray, *totals: FloatArray) -> FloatArray:
        x, y, xx, yy, xy = totals
        return np.asarray((count * xy - x * y) / np.sqrt((count * xx - x * x) * (count * yy - y * y)))

    # Subtracting a value of the column avoids cancellation, and makes a constant column exactly 0.
    x, y = (pl.col(name) - pl.col(name).quantile(0.5, "lower") for name in ("expected", "imputed"))
    return _estimate_from_totals(rows, compute_correlation, [x, y, x * x, y * y, x * y], _CORRELATION_RANGE)


def _compute_spearman(rows: pl.DataFrame) -> TransformedEstimate:
    x, y = (rows[name].rank("dense").to_numpy() for name in ("expected", "imputed"))
    u, v = (_sum_signed(ranks, np.ones(len(ranks))) for ranks in (x, y))
    # Omitting a row also shifts the rank of every other row.
    products = u * v - _sum_signed(x, v) - _sum_signed(y, u)
    x_squares, y_squares = u * u - 2 * _sum_signed(x, u), v * v - 2 * _sum_signed(y, v)
    estimate = _estimate_rank_correlation(rows, products, x_squares, y_squares, order=3)
    # The bias is 3 (tau - rho) / (n + 1), and Kendall's tau is usually at least two thirds of rho.
    return replace(estimate, bias=-estimate.value / max(estimate.effective_size, 1))


def _compute_kendall(rows: pl.DataFrame) -> TransformedEstimate:
    """Estimate tau-b. Each pair of rows is counted at the highest bit in which its gold ranks differ."""
    x, y = (rows[name].rank("dense").cast(pl.Int64) - 1 for name in ("expected", "imputed"))

    def sum_signs(shift: int) -> FloatArray:
        """Sum the signs of `y` minus every other `y` whose `x` is equal above the lowest `shift` bits."""
        prefix = x // 2**shift
        return np.asarray(2 * ((prefix * len(y) + y).rank() - prefix.rank()))

    concordances, within_half = np.zeros(len(x)), sum_signs(0)
    for shift in range((x.n_unique() - 1).bit_length()):
        within_both = sum_signs(shift + 1)
        concordances += (2 * (x.to_numpy() >> shift & 1) - 1) * (within_both - within_half)
        within_half = within_both
    x_untied, y_untied = (len(x) - np.bincount(ranks)[ranks] for ranks in (x.to_numpy(), y.to_numpy()))
    return _estimate_rank_correlation(rows, 2 * concordances, 2.0 * x_untied, 2.0 * y_untied, order=2)


def _sum_signed(ranks: np.ndarray, weights: FloatArray) -> FloatArray:
    """Return, for each row, the `weights` of the rows with lower `ranks` minus those with higher ones."""
    totals = np.bincount(ranks, weights)
    return np.asarray((2 * totals.cumsum() - totals - totals.sum())[ranks])


def _estimate_rank_correlation(
    rows: pl.DataFrame, products: FloatArray, x_squares: FloatArray, y_squares: FloatArray, order: int
) -> TransformedEstimate:
    """Estimate a correlation of three V-statistics of this `order`, by the infinitesimal jackknife.

    Each array is one statistic's derivative by each row's weight, and sums to `order` times the statistic.
    """
    arrays = (products, x_squares, y_squares)
    sizes, *sums = sum_by_cluster(rows, _ONE, *(pl.lit(pl.Series(array)) for array in arrays))
    product, x_square, y_square = (terms.sum() / order for terms in sums)
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = np.sqrt(x_square * y_square)
        value = np.clip(product / scale, *_CORRELATION_RANGE)
        influences = sums[0] / scale - value / 2 * (sums[1] / x_square + sums[2] / y_square)
        jackknife = np.nan_to_num(-influences / (1 - sizes / sizes.sum()), posinf=0, neginf=0)
    effective_size = compute_effective_size(sizes)
    return TransformedEstimate(float(value), jackknife, effective_size, value_range=_CORRELATION_RANGE)


NUMERIC_METRICS = {
    "mae": _compute_mae,
    "rmse": _compute_rmse,
    "pearson": _compute_pearson,
    "spearman": _compute_spearman,
    "kendall": _compute_kendall,
}
