"""Select a prompt's few-shot examples from the train fixtures."""

from collections.abc import Sequence
from typing import cast

import polars as pl

from goldspec.config.prompt import Prompt
from goldspec.errors import GoldspecError, format_suggestion, quote_value
from goldspec.prompts.visible_meta import HIDDEN_META_HINT
from goldspec.table.hashes import compute_seeded_hash, get_texts_for_dtype
from goldspec.table.text_normalization import normalize_texts

EXAMPLE_KEY = "example_key"


def get_example_key(prompt: Prompt) -> pl.Expr:
    """Return the key of each fixture's examples: its value of `shots_by`, or else the empty string."""
    field = prompt.config.shots and prompt.config.shots_by
    return (pl.col("meta").struct[field].fill_null("") if field else pl.lit("")).alias(EXAMPLE_KEY)


def select_examples(
    prompt: Prompt,
    train: pl.DataFrame,
    scored: pl.DataFrame,
    head_names: Sequence[str],
    meta_fields: Sequence[str],
    seed: int,
) -> pl.DataFrame:
    """Return the examples in order, with `example_key`. None shares a text or a group with `scored`.

    Args:
        train: The fixtures to select from.
        scored: The `state` of the scored fixtures, with any `group` and `meta`.
        head_names: The heads for which an example must have a gold.
        meta_fields: The fields that `shots_by` may name.
    """
    config = prompt.config
    if config.shots_by and config.shots_by not in meta_fields:
        raise GoldspecError(
            f"{prompt.locate_key('shots_by')}: {quote_value(config.shots_by)} is not an available meta field."
            f"{format_suggestion(config.shots_by, meta_fields)}{HIDDEN_META_HINT}"
        )
    train, scored = (_add_text_hash(rows).with_columns(get_example_key(prompt)) for rows in (train, scored))
    lacks_gold = pl.any_horizontal(pl.col("expected").struct[name].is_null() for name in head_names)
    causes = [pl.when(lacks_gold).then(pl.lit("lacks a head's gold"))]
    for column, noun in (("text_hash", "text"), ("group", "group")):
        if column in train and column in scored:
            is_shared = pl.col(column).is_in(scored[column].drop_nulls().implode())
            causes.append(pl.when(is_shared).then(pl.lit(f"shares its {noun} with a scored row")))
    train = train.with_columns(exclusion_cause=pl.coalesce(causes))
    if config.shot_ids:
        return _select_by_id(prompt, train)
    keys = scored[EXAMPLE_KEY].unique().sort()
    examples = (
        train.filter(pl.col("exclusion_cause").is_null(), pl.col(EXAMPLE_KEY).is_in(keys.implode()))
        .sort(compute_seeded_hash(seed, pl.col("id")))
        .unique([EXAMPLE_KEY, "text_hash"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over(EXAMPLE_KEY) < config.shots)
    )
    counts = dict(examples[EXAMPLE_KEY].value_counts().iter_rows())
    for key in keys:
        if (count := counts.get(key, 0)) < config.shots:
            scope = f" with meta.{config.shots_by} {quote_value(key)}" if config.shots_by else ""
            raise GoldspecError(
                f"{config.shots:,} shots are requested, but train has only {count:,} texts{scope} that have "
                "every gold, and share no text or group with a scored row. Lower prompt.shots or --shots."
            )
    return examples


def _select_by_id(prompt: Prompt, train: pl.DataFrame) -> pl.DataFrame:
    ids = pl.DataFrame({"id": prompt.config.shot_ids})
    examples = ids.join(train, on="id", how="left", maintain_order="left")
    for row_id, key, cause in examples.select("id", EXAMPLE_KEY, "exclusion_cause").iter_rows():
        if key is None or cause:
            raise GoldspecError(
                f"{prompt.locate_key('shot_ids')}: {quote_value(row_id)} "
                f"{cause or 'is not a fixture of train'}. Select another id."
            )
    return examples


def _add_text_hash(fixtures: pl.DataFrame) -> pl.DataFrame:
    if "text_hash" in fixtures:
        return fixtures
    texts = get_texts_for_dtype(cast(pl.Struct, fixtures["state"].dtype))
    return fixtures.with_columns(text_hash=normalize_texts(texts).hash())
