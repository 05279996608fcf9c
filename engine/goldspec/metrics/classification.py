"""Classification metrics of scored rows.

The expected and predicted values are label indexes, or lists of them. An unusable prediction is null.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldspec.metrics.estimates import (
    ClusterSums,
    JackknifeEstimate,
    ProportionEstimate,
    compute_effective_size,
    estimate_from_sums,
)
from goldspec.metrics.results import FloatArray

IntArray = NDArray[np.int64]


# F1 is concave in the true positives, so its estimate from n clusters is biased down by at most this / n.
_MAX_F1_BIAS = 0.2


class LabelCounts(NamedTuple):
    """Sparse counts by cluster and label. `counts` has the rows: true positives, support, predicted."""

    clusters: IntArray
    labels: IntArray
    counts: FloatArray

    @property
    def totals(self) -> FloatArray:
        """`counts`, summed by label."""
        return np.array([sum_by_group(self.labels, count) for count in self.counts])

    def compute_gains(self, first: Self) -> FloatArray:
        """Return each cluster's contribution to the difference in macro-F1 from `first`.

        Macro-F1 is linearized at the mean totals of both runs, so swapping the runs' answers in one cluster
        negates that cluster's gain and changes no other.
        """
        clusters, labels, counts = (np.concatenate(pair, axis=-1) for pair in zip(self, first, strict=True))
        true_positives, support, predicted = (sum_by_group(labels, count) / 2 for count in counts)
        denominators = np.maximum(support + predicted, 1)
        scores = 2 * (counts[0] - (true_positives / denominators)[labels] * counts[2]) / denominators[labels]
        scores[len(self.clusters) :] *= -1
        return sum_by_group(clusters, scores) / int(np.count_nonzero(support))


def compute_accuracy(rows: pl.DataFrame) -> ProportionEstimate:
    """Estimate the proportion of `rows` that are correct."""
    return ProportionEstimate(*sum_by_cluster(rows, pl.col("is_correct"), pl.lit(1)))


def sum_by_cluster(rows: pl.DataFrame, *values: pl.Expr) -> list[FloatArray]:
    """Sum each of `values` over the `rows` of each cluster. A null counts as 0."""
    clusters = index_clusters(rows)
    columns = rows.select("cluster", *(value.alias(str(index)) for index, value in enumerate(values)))
    return [sum_by_group(clusters, column.fill_null(0).to_numpy()) for column in columns.drop("cluster")]


def compute_precision_recall_f1(rows: pl.DataFrame, label: int | None = None) -> list[JackknifeEstimate]:
    """Estimate the precision, recall and F1 of `label`, or their micro averages if it is None."""
    clusters, labels, counts = count_labels(rows)
    sizes = np.bincount(index_clusters(rows)).astype(float)
    true_positives, support, predicted = (
        sum_by_group(clusters, count if label is None else count * (labels == label), len(sizes))
        for count in counts
    )
    return estimate_rates_from_counts(true_positives, support, predicted, sizes)


def estimate_rates_from_counts(
    true_positives: FloatArray, support: FloatArray, predicted: FloatArray, sizes: FloatArray
) -> list[JackknifeEstimate]:
    """Estimate precision, recall and F1 from each cluster's counts. `sizes` are the clusters' row counts."""
    ratios = [
        (true_positives, predicted),
        (true_positives, support),
        (2 * true_positives, support + predicted),
    ]
    # A ratio's effective sample size is its denominator divided by the design effect.
    efficiency = compute_effective_size(sizes) / float(sizes.sum())
    return [
        estimate_from_sums(np.divide, ratio, float(ratio[1].sum()) * efficiency, cluster_sizes=sizes)
        for ratio in ratios
    ]


def count_by_label(rows: pl.DataFrame, label_count: int) -> list[list[int]]:
    """Return [true positives, support, predicted] for each label index below `label_count`."""
    _, labels, counts = count_labels(rows.with_columns(cluster=0))  # the totals need no clusters
    totals = [np.bincount(labels, count, label_count)[:label_count] for count in counts]
    return [*np.array(totals, int).T.tolist()]


def compute_macro_f1(rows: pl.DataFrame, labels: Sequence[int] = ()) -> JackknifeEstimate:
    """Estimate the mean F1 of the `labels` (default: all) that have support in `rows`."""
    label_counts, sizes = count_labels(rows, labels), rows["cluster"].unique_counts()
    estimate = _estimate_macro_average(_compute_f1, label_counts, len(sizes))
    if math.isnan(estimate.value):
        return estimate
    return replace(
        estimate,
        downward_bias=_estimate_downward_bias(label_counts, estimate.value),
        inputs=label_counts if sizes.min() != sizes.max() else None,
    )


def compute_macro_recall(rows: pl.DataFrame, labels: Sequence[int] = ()) -> JackknifeEstimate:
    """Estimate the mean recall of the `labels` (default: all) that have support in `rows`."""
    label_counts, sizes = count_labels(rows, labels), rows["cluster"].unique_counts()
    estimate = _estimate_macro_average(_compute_recall, label_counts, len(sizes))
    if math.isnan(estimate.value) or sizes.min() == sizes.max():
        return estimate
    recalls = _compute_recall(label_counts.counts[0], label_counts.totals[1][label_counts.labels])
    return replace(
        estimate, inputs=ClusterSums(np.positive, [sum_by_group(label_counts.clusters, recalls, len(sizes))])
    )


def _estimate_macro_average(
    formula: Callable[..., FloatArray], label_counts: LabelCounts, cluster_count: int
) -> JackknifeEstimate:
    """Estimate the mean over labels of `formula`, which takes true positives, support and predicted."""
    clusters, labels, counts = label_counts
    totals, cluster_support = label_counts.totals, counts[1]
    if not cluster_support.any():
        return JackknifeEstimate(math.nan, np.zeros(cluster_count), cluster_count)
    support, scores = totals[1], formula(*totals)
    value = float(scores[support > 0].mean())
    # Omitting a cluster changes only the scores of its labels, and removes a label that has no other support.
    changes = formula(*(totals[:, labels] - counts)) - scores[labels]
    is_singleton = (cluster_support > 0) & (cluster_support == support[labels])
    remaining_counts = np.count_nonzero(support) - sum_by_group(clusters, is_singleton, cluster_count)
    score_sums = scores.sum() + sum_by_group(clusters, changes, cluster_count)
    cluster_weights = sum_by_group(clusters, cluster_support / np.maximum(support[labels], 1))
    return JackknifeEstimate(
        value,
        jackknife=score_sums / np.maximum(remaining_counts, 1) - value,
        effective_size=compute_effective_size(cluster_weights),
        upward_bias=value * _estimate_unseen_proportion(totals, int(is_singleton.sum())),
    )


def build_label_matrix(column: pl.Series, label_count: int) -> NDArray[np.bool_]:
    """Return the indicator matrix, rows by `label_count`, of the label indexes in `column`."""
    matrix = np.zeros((len(column), label_count), bool)
    matrix[_explode_labels(column.cast(pl.List(pl.Int64) if column.dtype.is_nested() else pl.Int64))] = True
    return matrix


def _compute_f1(true_positives: FloatArray, support: FloatArray, predicted: FloatArray) -> FloatArray:
    return 2 * true_positives / np.maximum(support + predicted, 1)


def _compute_recall(true_positives: FloatArray, support: FloatArray, *_: FloatArray) -> FloatArray:
    return true_positives / np.maximum(support, 1)


def index_clusters(rows: pl.DataFrame) -> IntArray:
    """Number the clusters from 0, independently of row order."""
    return np.unique(rows["cluster"].to_numpy(), return_inverse=True)[1]


def sum_by_group(groups: IntArray, values: NDArray[Any], min_length: int = 0) -> FloatArray:
    return np.bincount(groups, values, min_length).astype(float)


def count_labels(rows: pl.DataFrame, labels: Sequence[int] = ()) -> LabelCounts:
    """Count the `labels` (default: all) in each cluster of `rows`."""
    clusters = index_clusters(rows)
    expected_rows, expected = _explode_labels(rows["expected"])
    predicted_rows, predicted = _explode_labels(rows["prediction"])
    stride = int(max(expected.max(initial=0), predicted.max(initial=0))) + 1
    is_match = np.isin(
        expected_rows * stride + expected, predicted_rows * stride + predicted, assume_unique=True
    )
    pairs = [clusters[expected_rows] * stride + expected, clusters[predicted_rows] * stride + predicted]
    keys, key_indexes = np.unique(np.concatenate(pairs), return_inverse=True)
    expected_keys, predicted_keys = np.split(key_indexes, [len(expected)])
    counts = [
        np.bincount(indexes, minlength=len(keys))
        for indexes in (expected_keys[is_match], expected_keys, predicted_keys)
    ]
    selection = np.isin(keys % stride, labels) if labels else slice(None)
    return LabelCounts(*np.divmod(keys[selection], stride), np.array(counts, dtype=float)[:, selection])


def _explode_labels(column: pl.Series) -> tuple[IntArray, IntArray]:
    """Return the row index and the label index of every label in `column`."""
    if column.dtype != pl.List:
        return np.flatnonzero(column.is_not_null().to_numpy()), column.drop_nulls().to_numpy().astype(
            np.int64
        )
    frame = column.to_frame("label").with_row_index("row").explode("label", empty_as_null=False)
    row_indexes, labels = frame.drop_nulls().cast(pl.Int64)
    return row_indexes.to_numpy(), labels.to_numpy()


def _estimate_unseen_proportion(totals: FloatArray, singleton_count: int) -> float:
    """Estimate the proportion of the population's labels that the sample lacks, whose F1 may be 0.

    The candidates are predicted labels without support. As in the Good-Turing estimate, their number is
    capped by `singleton_count`, the number of labels that occur in only one cluster.
    """
    _, support, predicted = totals
    unseen_count = min(int(np.count_nonzero(predicted[support == 0])), singleton_count)
    return unseen_count / (unseen_count + int(np.count_nonzero(support)))


def _estimate_downward_bias(label_counts: LabelCounts, macro_f1: float) -> float:
    """Bound the negative bias of `macro_f1` that labels with few clusters cause."""
    true_positives, support, predicted = label_counts.totals
    _, labels, counts = label_counts
    has_support = support > 0
    unions = (support + predicted - true_positives)[has_support]
    effective_sizes = unions**2 / sum_by_group(labels, (counts[1] + counts[2] - counts[0]) ** 2)[has_support]
    # The Jaccard index has no such bias, and by Jensen's inequality its mean bounds macro-F1 from above.
    jaccard = float(np.mean(true_positives[has_support] / unions))
    max_bias = max(2 * jaccard / (1 + jaccard) - macro_f1, 0)
    return min(_MAX_F1_BIAS * float(np.mean(1 / effective_sizes)), max_bias)
