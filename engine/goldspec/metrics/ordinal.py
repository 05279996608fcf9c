"""Metrics of scored rows whose values are level indexes, from 0 to `max_level`."""

import numpy as np
import polars as pl

from goldspec.metrics.classification import sum_by_cluster
from goldspec.metrics.estimates import (
    JackknifeEstimate,
    ProportionEstimate,
    compute_effective_size,
    estimate_from_sums,
)
from goldspec.metrics.results import FloatArray

_EXPECTED, _ONE = pl.col("expected"), pl.lit(1)


def compute_mae(max_level: int, rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate the mean absolute error of `rows`, in levels."""
    errors, sizes = sum_by_cluster(rows, get_absolute_error(max_level), _ONE)
    # An absolute error is the sum of `max_level` binary errors, one per boundary between levels.
    effective_size = max_level * compute_effective_size(sizes)
    return estimate_from_sums(np.divide, [errors, sizes], effective_size, (0, max_level), cluster_sizes=sizes)


def compute_within_one(max_level: int, rows: pl.DataFrame) -> ProportionEstimate:
    """Estimate the proportion of `rows` whose error is at most one level."""
    return ProportionEstimate(*sum_by_cluster(rows, is_within_one(max_level), _ONE))


def is_within_one(max_level: int) -> pl.Expr:
    return get_absolute_error(max_level) <= 1


def compute_quadratic_kappa(max_level: int, rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate Cohen's kappa of `rows`, with quadratic weights."""
    prediction = _fill_null_prediction(max_level)
    sums = sum_by_cluster(
        rows, _ONE, _EXPECTED, prediction, _EXPECTED**2 + prediction**2, _EXPECTED * prediction
    )
    effective_size = max_level * compute_effective_size(sums[0])
    return estimate_from_sums(_compute_kappa, sums, effective_size, (-1, 1), cluster_sizes=sums[0])


def get_absolute_error(max_level: int) -> pl.Expr:
    return (_fill_null_prediction(max_level) - _EXPECTED).abs()


def _compute_kappa(
    count: FloatArray, expected: FloatArray, predicted: FloatArray, squares: FloatArray, products: FloatArray
) -> FloatArray:
    """Return 1 minus the ratio of the squared error to that of independent predictions, from totals."""
    return 1 - (squares - 2 * products) * count / (squares * count - 2 * expected * predicted)


def _fill_null_prediction(max_level: int) -> pl.Expr:
    """Replace an unusable prediction by the level that is farthest from the expected one."""
    return pl.col("prediction").fill_null(pl.when(max_level > 2 * _EXPECTED).then(max_level).otherwise(0))
