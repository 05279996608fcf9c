"""The stage for rows whose text is similar to that of a row in another split."""

from dataclasses import replace
from functools import partial

import polars as pl
from pydantic import Field

from goldspec.config.field_types import ConfigModel
from goldspec.config.policy import Policy
from goldspec.heads.base import Head
from goldspec.stages.repeats import IS_COUNTED_AS_LEAK, IS_DROPPED_AS_LEAK, Action
from goldspec.stages.stage import Stage, Step
from goldspec.table.row_table import IS_KEPT, RowTable
from goldspec.table.text_normalization import normalize_texts

DEFAULT_SIMILARITY = 0.8


class NearLeaksConfig(ConfigModel):
    rule: Action = Field(description="Whether to `keep` or `drop` them.")
    similarity: float = Field(
        DEFAULT_SIMILARITY, ge=0.5, le=1, description="The minimum similarity, from 0.5. Default: 0.8."
    )


def _build_step(config: NearLeaksConfig, policy: Policy, head: Head) -> Step:
    subject = (
        f"train rows whose text has a similarity of at least {config.similarity:g} to a held-out row's, "
        "and validation rows that have it to a test row's"
    )
    definition = "Similarity is the Jaccard index of character 5-grams, ignoring punctuation."
    keep_step = Step(
        f"Count as near leaks, but keep, {subject}. {definition}",
        detects=pl.col("similar_row").is_not_null(),
        select_related=lambda row: pl.col("row_index") == pl.lit(row["similar_row"]).first(),
        add_columns=partial(add_similar_rows, config.similarity),
    )
    if config.rule == "keep":
        return keep_step
    description = f"Drop {subject} (`near_leak`). {definition}"
    return replace(keep_step, description=description, drops={"near_leak": pl.col("is_near_leak")})


def add_similar_rows(min_similarity: float, rows: RowTable) -> RowTable:
    """Add to each kept row the index of a `similar_row` in another split, and whether it `is_near_leak`."""
    from goldspec.table.minhash import NO_MATCH, find_similar, strip_punctuation

    table = rows.table.with_columns(similar_row=pl.lit(None, pl.UInt32), is_near_leak=False)
    if (kept := table.filter(IS_KEPT).select("row_index", "split")).is_empty():
        return replace(rows, table=table)
    texts = rows.select(kept, "row_index", "split", words=strip_punctuation(normalize_texts(rows.texts)))
    for split in rows.splits:
        queries = texts.filter(split=split)
        for is_dropped in (True, False):
            splits = [other for other in rows.splits if _classify_leak(split, other) == (True, is_dropped)]
            candidates = texts.filter(pl.col("split").is_in(splits))
            indexes = find_similar(queries["words"], candidates["words"], min_similarity)
            has_match = indexes != NO_MATCH
            matches = queries.filter(has_match).select(
                "row_index",
                similar_row=candidates["row_index"].gather(indexes[has_match]),
                is_near_leak=is_dropped,
            )
            table = table.update(matches, on="row_index", maintain_order="left")
            queries = queries.filter(~has_match)
    return replace(rows, table=table)


def _classify_leak(split: str, other_split: str) -> tuple[bool, ...]:
    """Return whether `leaks` would count, and would drop, a row of `split` that is also in `other_split`."""
    pair = pl.DataFrame({"split": [split, other_split], "text_hash": 0})
    return pair.select(is_counted=IS_COUNTED_AS_LEAK, is_dropped=IS_DROPPED_AS_LEAK).row(0)


NEAR_LEAKS = Stage[NearLeaksConfig](
    key="near_leaks",
    description="As `leaks`, for similar texts: `keep`, `drop` or `{rule, similarity}`. Off by default.",
    config_type=Action | NearLeaksConfig,
    scope="texts",
    build_step=_build_step,
    reasons={"near_leak": "A similar text occurs in a held-out split."},
    normalize=lambda config: (
        NearLeaksConfig.model_construct(rule=config) if isinstance(config, str) else config
    ),
)
