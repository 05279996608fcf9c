"""Parse upstream's label cells and a model's answers as encoded entities."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from goldspec.errors import quote_value
from goldspec.heads.entity_spans import (
    TAG_PATTERN,
    build_entity_frame,
    decode_tags,
    encode_entities,
    is_exact_span,
    locate_mentions,
    parse_mentions,
)
from goldspec.sources.columns.label_resolver import InvalidLabelCellError, LabelResolver
from goldspec.sources.columns.tokens import join_tokens, parse_lists
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError, reject_rows
from goldspec.sources.targets import TargetContext
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

_INVALID_TAG = "the tag {} is not O, or B-, I-, E- or S- followed by a type."
_IS_TAG = pl.element().str.contains(TAG_PATTERN).fill_null(False)


def parse_gold_entities(batch: pl.DataFrame, context: TargetContext) -> tuple[pl.Series, pl.Series]:
    """Return each row's encoded gold, which is blank if it has none, and whether its cell is invalid."""
    cells, texts = context.get_label_cells(batch), to_text(batch["state.0"])
    is_blank = cells.is_null() if cells.dtype.is_nested() else to_text(cells).str.strip_chars() == ""
    if "tokens" in batch.columns:
        entities, is_invalid = _parse_tag_cells(cells, texts, is_blank, batch, context)
    else:
        entities, is_invalid = _parse_span_cells(cells, texts, is_blank, batch, context)
    return encode_entities(entities, batch.height).set(is_blank | is_invalid, ""), is_invalid


def _parse_tag_cells(
    cells: pl.Series, texts: pl.Series, is_blank: pl.Series, batch: pl.DataFrame, context: TargetContext
) -> tuple[pl.DataFrame, pl.Series]:
    items = parse_lists(cells)
    is_invalid = items.is_null() & ~is_blank
    if is_invalid.any():
        context.reject_unparsed(batch["row"], to_text(cells), is_invalid, "the tags {} are not a list.")
    distinct_items = items.explode(empty_as_null=False, keep_nulls=False).fill_null("").unique()
    tags_by_item = {item: _resolve_tag(item, context.resolver) for item in distinct_items}
    tags = items.list.eval(pl.element().fill_null("").replace(tags_by_item))
    bad_tags = tags.list.filter(~_IS_TAG).list.first()
    cause = f'{_INVALID_TAG} If the tags are indexes, list every tag under "names", from index 0.'
    context.reject_unparsed(batch["row"], bad_tags, bad_tags.is_not_null(), cause)
    tag_counts, token_counts = tags.list.len(), batch["tokens"].list.len().fill_null(0)
    is_misaligned = (tag_counts != token_counts).fill_null(False)
    if is_misaligned.any():
        index = is_misaligned.arg_true()[0]
        cause = f"the row has {token_counts[index]} tokens, but {tag_counts[index]} tags."
        context.reject_unparsed(batch["row"], texts, is_misaligned, cause)
    is_invalid |= bad_tags.is_not_null() | is_misaligned
    return decode_tags(pl.select(pl.when(~is_invalid).then(tags)).to_series(), texts), is_invalid


def _resolve_tag(item: str, resolver: LabelResolver) -> str:
    """Return the tag that `item` names or indexes, or else `item`."""
    with suppress(InvalidLabelCellError):
        return resolver.resolve_item(item).label or item
    return item


def _parse_span_cells(
    cells: pl.Series, texts: pl.Series, is_blank: pl.Series, batch: pl.DataFrame, context: TargetContext
) -> tuple[pl.DataFrame, pl.Series]:
    cells, mentions_by_index = to_text(cells).str.strip_chars(), {}
    for index, (cell, text) in enumerate(zip(cells, texts, strict=True)):
        mentions = parse_mentions(cell)
        if mentions is not None and all(is_exact_span(mention, text) for mention in mentions):
            mentions_by_index[index] = list(dict.fromkeys(locate_mentions(mentions, text, False)))
    is_invalid = ~is_blank & ~pl.int_range(batch.height, eager=True).is_in(list(mentions_by_index))
    if is_invalid.any():
        index = is_invalid.arg_true()[0]
        context.reject_unparsed(
            batch["row"], cells, is_invalid, _describe_span_error(cells[index], texts[index])
        )
    return build_entity_frame(mentions_by_index), is_invalid


def _describe_span_error(cell: str, text: str) -> str:
    mentions = parse_mentions(cell)
    if not mentions or any(mention.start is None for mention in mentions):
        return (
            "the label {} is not a list of [start, end, type] or of {start, end, label}. "
            "For tags, set columns.tokens."
        )
    quote, _, start, end = next(mention for mention in mentions if not is_exact_span(mention, text))
    expected = "a range in the text" if quote is None else f"the position of {quote_value(quote)} in the text"
    return (
        f"the span from {start} to {end} is not {expected}, which has {len(text):,} characters. "
        "Offsets count from 0, and the end is exclusive."
    )


def parse_predicted_entities(
    rows: pl.DataFrame, types: Sequence[str], is_tokenized: bool, location: str
) -> pl.DataFrame:
    """Add `prediction` and `is_usable` for each `answer`, and `differing_tokens` if there are `tokens`."""
    answers = rows["answer"]
    tags = parse_lists(answers)
    _reject_tag_indexes(answers, location)
    is_usable = tags.list.eval(_IS_TAG).list.all().fill_null(False) & (tags.list.len() > 0)
    mentions = {
        index: parsed
        for index, answer in answers.to_frame().with_row_index().filter(~is_usable).iter_rows()
        if (parsed := parse_mentions(answer)) is not None
    }
    if "text" not in rows:
        # While a run is in progress, only the form of a reply is checked.
        return rows.with_columns(prediction=None, is_usable=is_usable.scatter(list(mentions), True))
    texts = rows["state"].struct[0]
    token_counts = texts.str.count_matches(" ", literal=True) + 1
    if "tokens" in rows:
        # Ignore the `tokens` in replies from `run`, so that invalid model output cannot abort scoring.
        tokens = parse_lists(rows["tokens"].set(rows["finish_reason"] != "", None))
        _check_sentences(rows, tokens, tags, token_counts, location)
        rows = rows.with_columns(differing_tokens=_count_differing_tokens(tokens, texts))
    is_usable &= (tags.list.len() == token_counts).fill_null(False)
    located = {
        index: locate_mentions(parsed, texts[index], is_tokenized) for index, parsed in mentions.items()
    }
    tagged = decode_tags(pl.select(pl.when(is_usable).then(tags)).to_series(), texts)
    entities = pl.concat([tagged, build_entity_frame(located)])
    types_by_key = index_by_key(types)
    spellings = {
        name: types_by_key.get(normalize_name(name), name) for name in {*entities["type"].unique()} - {*types}
    }
    predictions = encode_entities(entities.with_columns(pl.col("type").replace(spellings)), rows.height)
    is_usable = is_usable.scatter(list(mentions), True)
    return rows.with_columns(prediction=predictions.set(~is_usable, None), is_usable=is_usable)


def _reject_tag_indexes(answers: pl.Series, location: str) -> None:
    if 2 * answers.str.contains(r"^\[\s*[0-9][0-9,\s]*\]$").sum() > (answers != "").sum():
        cause = "the answers are tag indexes, whose order may not be upstream's. Replace them with tags."
        raise DataError(location, cause)


def _check_sentences(
    rows: pl.DataFrame, tokens: pl.Series, tags: pl.Series, token_counts: pl.Series, location: str
) -> None:
    """Reject a predicted sentence with an invalid tag, or a token count that differs from its fixture's."""
    sentences = rows.select(
        "row",
        "id",
        expected=token_counts,
        actual=tokens.list.len(),
        cell=tags.list.filter(~_IS_TAG).list.first(),
    ).drop_nulls("actual")
    reject_rows(
        location,
        sentences.filter(pl.col("actual") != pl.col("expected")),
        lambda row: (
            f"the sentence has {row['actual']} tokens, "
            f"but the fixture {quote_value(row['id'])} has {row['expected']}."
        ),
        show_count=True,
    )
    reject_rows(location, sentences.drop_nulls("cell"), _INVALID_TAG, show_count=True)


def _count_differing_tokens(tokens: pl.Series, texts: pl.Series) -> pl.Series:
    is_different = pl.col("expected") != pl.col("actual")
    pairs = (
        pl.DataFrame({"expected": texts, "actual": join_tokens(tokens)}).with_row_index().filter(is_different)
    )
    pairs = pairs.with_columns(pl.col("expected", "actual").str.split(" "))
    indexes = pairs.explode("expected", "actual", empty_as_null=False).filter(is_different)["index"]
    return pl.zeros(len(texts), pl.UInt32, eager=True).scatter(*indexes.value_counts())
