"""Match predicted entities to gold ones, and compute precision, recall and F1 from the matches."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import polars as pl

from goldspec.heads.entity_spans import decode_entities
from goldspec.heads.metric import Estimate, Metric
from goldspec.metrics.results import LabelScores, compute_rates

OTHER_TYPES = "(other)"
_MATCH_KEYS = ("index", "type", "start", "end")
_COUNT_COLUMNS = ("true_positives", "support", "predicted")


def add_match_counts(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each of `_COUNT_COLUMNS`, the types that it counts as `<column>_types`, and `is_correct`.

    A repeated prediction matches once. An unusable answer to a row without entities counts as one false
    positive, so that it is still penalized.
    """
    expected, predicted = decode_entities(rows["expected"]), decode_entities(rows["prediction"])
    matched = expected.join(predicted, on=_MATCH_KEYS, how="semi")
    indexes = pl.int_range(rows.height, dtype=pl.UInt32, eager=True).to_frame("index")
    for name, entities in zip(_COUNT_COLUMNS, (matched, expected, predicted), strict=True):
        lists = entities.group_by("index").agg("type")
        types = indexes.join(lists, on="index", how="left", maintain_order="left")["type"]
        rows = rows.with_columns(types.alias(f"{name}_types"), types.list.len().fill_null(0).alias(name))
    true_positives, support, predicted_count = map(pl.col, _COUNT_COLUMNS)
    rows = rows.with_columns(predicted_count + (~pl.col("is_usable") & (support == 0)))
    return rows.with_columns(is_correct=(true_positives == support) & (true_positives == predicted_count))


def score_types(rows: pl.DataFrame, types: Sequence[str]) -> dict[str, LabelScores]:
    """Return the scores of each of `types`, and of all other predicted types together if there are any."""
    counts = [Counter[str]() for _ in _COUNT_COLUMNS]
    for column, counter in zip(_COUNT_COLUMNS, counts, strict=True):
        names = rows[f"{column}_types"].explode(empty_as_null=False, keep_nulls=False)
        for name, count in names.value_counts().iter_rows():
            counter[name if name in types else OTHER_TYPES] += count
    scores = {}
    for name in [*types, *({OTHER_TYPES} & counts[-1].keys())]:
        true_positives, support, predicted = (counter[name] for counter in counts)
        rates = compute_rates(true_positives, predicted - true_positives, support - true_positives)
        scores[name] = LabelScores(**rates, support=support, predicted=predicted)
    return scores


def _estimate_rate(index: int, rows: pl.DataFrame) -> Estimate:
    from goldspec.metrics.classification import estimate_rates_from_counts, sum_by_cluster

    true_positives, support, predicted, sizes = sum_by_cluster(rows, *map(pl.col, _COUNT_COLUMNS), pl.lit(1))
    return estimate_rates_from_counts(true_positives, support, predicted, sizes)[index]


_FALSE_POSITIVES = pl.col("predicted") - pl.col("true_positives")
_FALSE_NEGATIVES = pl.col("support") - pl.col("true_positives")
ENTITY_METRICS = (
    Metric(
        "micro_f1",
        "Micro-F1",
        partial(_estimate_rate, 2),
        lambda _: "exact offsets and type",
        row_error=_FALSE_POSITIVES + _FALSE_NEGATIVES,
    ),
    Metric("precision", "Precision", partial(_estimate_rate, 0), row_error=_FALSE_POSITIVES),
    Metric("recall", "Recall", partial(_estimate_rate, 1), row_error=_FALSE_NEGATIVES),
)
