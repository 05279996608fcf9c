"""The stages for rows with the same text: `conflicts`, `duplicates` and `leaks`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import polars as pl

from goldspec.stages.stage import Stage, Step
from goldspec.text.names import SPLIT_ALIASES

Action = Literal["keep", "drop"]

_SPLIT = pl.col("split").cast(pl.String).str.to_lowercase().replace(SPLIT_ALIASES)
_IS_TRAIN = _SPLIT.str.contains(r"(^|\P{L})train(ing)?($|\P{L})")
_IS_VALIDATION, _IS_TEST = _SPLIT == "validation", _SPLIT == "test"


def _create_stage(
    key: str,
    reason: str,
    subject: str,
    reason_description: str,
    drops: pl.Expr,
    select_related: Callable[[pl.DataFrame], pl.Expr],
    detects: pl.Expr | None = None,
    default: Action = "keep",
) -> Stage[Action]:
    """Return a stage that counts rows matching `detects` (default: `drops`), and can drop `drops`."""
    keep_step = Step(
        f"Count as {key}, but keep, {subject}.",
        detects=drops if detects is None else detects,
        select_related=lambda row: _is_equal(row, "text_hash") & select_related(row),
    )
    drop_step = replace(keep_step, description=f"Drop {subject} (`{reason}`).", drops={reason: drops})
    return Stage(
        key=key,
        description=f"Whether to `keep` or `drop` {subject}. They are counted either way.",
        config_type=Action,
        scope="repeats",
        build_step=lambda action, *_: keep_step if action == "keep" else drop_step,
        reasons={reason: reason_description},
        default=default,
    )


def _is_equal(row: pl.DataFrame, column: str) -> pl.Expr:
    return pl.col(column) == pl.lit(row[column]).first()


def _is_in_multiple_splits(is_counted_split: pl.Expr) -> pl.Expr:
    return pl.col("split").filter(is_counted_split).n_unique().over("text_hash") > 1


CONFLICTS = _create_stage(
    key="conflicts",
    reason="conflict",
    subject="all rows of a split that share a text and differ in gold",
    reason_description="Another row of its split has the same text and a different gold.",
    drops=pl.col("gold").n_unique().over("split", "text_hash") > 1,
    select_related=lambda row: _is_equal(row, "split") & ~_is_equal(row, "gold"),
)

DUPLICATES = _create_stage(
    key="duplicates",
    reason="duplicate",
    subject="rows that repeat the text and gold of an earlier row of their split",
    reason_description="An earlier row of its split has the same text and gold.",
    drops=pl.col("row_index") > pl.col("row_index").min().over("split", "text_hash", "gold"),
    select_related=lambda row: _is_equal(row, "split") & _is_equal(row, "gold"),
)

IS_DROPPED_AS_LEAK = (_IS_TRAIN & (~_IS_TRAIN).any().over("text_hash")) | (
    _IS_VALIDATION & _IS_TEST.any().over("text_hash")
)
# Where neither of two splits takes precedence, the rows of both are counted.
IS_COUNTED_AS_LEAK = (
    pl.when(_IS_TRAIN)
    .then(pl.col("split").n_unique().over("text_hash") > 1)
    .when(_IS_TEST)
    .then(_is_in_multiple_splits(~_IS_TRAIN & ~_IS_VALIDATION))
    .otherwise(_is_in_multiple_splits(~_IS_TRAIN))
)

LEAKS = _create_stage(
    key="leaks",
    reason="leak",
    subject="train rows whose text is in a held-out split, and validation rows whose text is in test",
    reason_description="The same text occurs in a held-out split.",
    drops=IS_DROPPED_AS_LEAK,
    select_related=lambda row: ~_is_equal(row, "split"),
    detects=IS_COUNTED_AS_LEAK,
    default="drop",
)
