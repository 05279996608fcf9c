"""Measure how often the repeats of a row give the same answer."""

import polars as pl

from goldspec.evaluation.scored_rows import ScoredRows


def measure_agreement(scored: ScoredRows) -> float | None:
    """Return the proportion of pairs of one row's answered repeats that agree on every head.

    Unusable answers agree if their texts are equal. The result is None if no row has two answers.
    """
    is_usable = pl.col("is_usable")
    value = pl.struct(pl.when(is_usable).then("prediction"), pl.when(~is_usable).then("answer"))
    answers = pl.concat(
        rows.frame.filter(pl.col("status") != "missing").select(
            "id", "repeat", value=value.struct.json_encode()
        )
        for rows in scored.heads.values() or [scored]
    )
    records = answers.group_by("id", "repeat").agg(pl.col("value").str.join())
    pair_count = _count_pairs(records, "id")
    return _count_pairs(records, "id", "value") / pair_count if pair_count else None


def _count_pairs(records: pl.DataFrame, *keys: str) -> int:
    sizes = records.group_by(keys).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1)).sum()) // 2
