"""Cohen's kappa and the Matthews correlation of scored rows that each have one of `label_count` labels."""

from collections.abc import Callable

import numpy as np
import polars as pl

from goldspec.metrics.classification import index_clusters, sum_by_group
from goldspec.metrics.estimates import JackknifeEstimate, compute_effective_size
from goldspec.metrics.results import FloatArray


def compute_kappa(label_count: int, rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate Cohen's unweighted kappa."""
    return _estimate(lambda count, products, *_: count**2 - products, label_count, rows)


def compute_mcc(label_count: int, rows: pl.DataFrame) -> JackknifeEstimate:
    """Estimate the Matthews correlation. It is 0 for a constant prediction, and NaN for a constant gold."""

    def compute_scale(count: FloatArray, _: FloatArray, *squares: FloatArray) -> FloatArray:
        gold_squares, prediction_squares = squares
        return np.asarray(np.sqrt((count**2 - gold_squares) * np.maximum(count**2 - prediction_squares, 1)))

    return _estimate(compute_scale, label_count, rows)


def _estimate(
    compute_scale: Callable[..., FloatArray], label_count: int, rows: pl.DataFrame
) -> JackknifeEstimate:
    """Estimate the covariance of gold and prediction, divided by `compute_scale`.

    Its arguments are the row count, and three sums over labels: of support times predicted, of squared
    support, and of squared predicted.
    """
    expected, prediction = rows["expected"].to_numpy(), rows["prediction"].fill_null(-1).to_numpy()
    # The incorrect label that maximizes chance agreement is the most frequent other gold.
    first, second = np.argsort(-np.bincount(expected, minlength=label_count), kind="stable")[:2]
    imputed = np.where(prediction >= 0, prediction, np.where(expected == first, second, first))
    # Concentrating the predictions on one label would raise the correlation, unless no other is possible.
    is_answered = (prediction >= 0) | (label_count == 2)
    # A sparse table, with a key for each pair of cluster and label that occurs.
    row_keys = index_clusters(rows) * label_count + np.array([expected, imputed])
    keys, indexes = np.unique(row_keys.ravel(), return_inverse=True)
    (clusters, labels), (gold_keys, predicted_keys) = np.divmod(keys, label_count), np.split(indexes, 2)
    correct, support, predicted, answered = (
        np.bincount(subset, minlength=len(keys)).astype(float)
        for subset in (gold_keys[expected == imputed], gold_keys, predicted_keys, predicted_keys[is_answered])
    )

    def sum_counts(counts: FloatArray) -> FloatArray:
        """Return the total of `counts`, followed by the total without each cluster."""
        return np.asarray(counts.sum() - np.append(0, sum_by_group(clusters, counts)))

    def sum_products(x: FloatArray, y: FloatArray) -> FloatArray:
        """Return the dot product of the label totals of `x` and `y`, then without each cluster."""
        x_totals, y_totals = sum_by_group(labels, x), sum_by_group(labels, y)
        changes = sum_by_group(clusters, x * y_totals[labels] + y * x_totals[labels] - x * y)
        return np.asarray(x_totals @ y_totals - np.append(0, changes))

    count = sum_counts(support)
    products, squares = sum_products(support, predicted), sum_products(support, support)
    scale = compute_scale(count, products, squares, sum_products(answered, answered))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.clip((sum_counts(correct) * count - products) / scale, -1, 1)
    # Rows are informative in proportion to the probability that two golds differ: 1/2 for balanced pairs.
    effective_size = 2 * (1 - squares[0] / count[0] ** 2) * compute_effective_size(count[0] - count[1:])
    jackknife = np.nan_to_num(values[1:] - values[0])
    return JackknifeEstimate(float(values[0]), jackknife, max(float(effective_size), 1), value_range=(-1, 1))
