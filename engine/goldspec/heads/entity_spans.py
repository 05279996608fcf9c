"""Convert tags, span lists and quoted texts to entities.

An entity frame has one row per mention: the `index` of its row, then `text`, `type`, `start` and `end`.
Offsets count code points from 0, and `end` is exclusive.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from goldspec.sources.columns.tokens import INNER_SPACE
from goldspec.text.literals import parse_literal

TAG_PATTERN = r"^(?:O|[BIES]-\S.*)$"
ENTITY = pl.Struct({"text": pl.String, "type": pl.String, "start": pl.Int64, "end": pl.Int64})

_FRAME_SCHEMA = pl.Schema({"index": pl.UInt32, **ENTITY.to_schema()})
_OFFSET = re.compile(r"([0-9]{1,9})(\.0)?")
# Thai, Lao and the CJK scripts do not delimit words, so a mention may start at any of their characters.
# The pattern is compiled on first use, since that takes 9 ms.
_INSIDE_WORD = r"(?<=[^\W\u0e00-\u0eff\u2e80-\U0003ffff])[^\W\u0e00-\u0eff\u2e80-\U0003ffff]"


class Mention(NamedTuple):
    """A parsed entity mention, with a `text`, offsets, or both."""

    text: str | None
    type: str
    start: int | None
    end: int | None


def decode_tags(tags: pl.Series, texts: pl.Series) -> pl.DataFrame:
    """Return the entities of valid `tags`, which have one tag per space-separated token of `texts`.

    As in conlleval, `I-` or `E-` starts an entity unless it continues an open one of the same type.
    """
    tag, index = pl.col("tag"), pl.col("index")
    rows = pl.DataFrame({"tag": tags, "text": texts}).with_row_index()
    rows = rows.filter(tag.list.eval(pl.element() != "O").list.any())
    lengths = pl.col("text").str.split(" ").list.eval(pl.element().str.len_chars().cast(pl.Int64))
    tokens = rows.select("index", "tag", length=lengths).explode("tag", "length", empty_as_null=False)
    next_start = (pl.col("length") + 1).cum_sum()
    tokens = tokens.with_columns(start=next_start - pl.col("length") - 1)
    row_start = pl.when(index.ne_missing(index.shift())).then("start").forward_fill()
    tokens = tokens.with_columns(pl.col("start") - row_start).filter(tag != "O")
    tokens = tokens.with_columns(
        prefix=tag.str.head(1), type=tag.str.slice(2), end=pl.col("start") + pl.col("length")
    )
    is_continuation = pl.all_horizontal(
        pl.col("prefix").is_in(["I", "E"]),
        pl.col("prefix").shift().is_in(["B", "I"]),
        index == index.shift(),
        pl.col("type") == pl.col("type").shift(),
        pl.col("start") == pl.col("end").shift() + 1,
    ).fill_null(False)
    tokens = tokens.with_columns(is_continuation=is_continuation)
    ends = tokens.filter(~pl.col("is_continuation").shift(-1, fill_value=False))["end"]
    entities = tokens.filter(~pl.col("is_continuation")).with_columns(ends)
    text = texts.gather(entities["index"]).str.slice(entities["start"], entities["end"] - entities["start"])
    return entities.with_columns(text=text).select(_FRAME_SCHEMA.names())


def parse_mentions(cell: str) -> list[Mention] | None:
    """Parse a list of `[start, end, type]` or of objects. Return None if `cell` is anything else."""
    items = parse_literal(cell) if cell.startswith("[") else None
    if not isinstance(items, list):
        return None
    try:
        return [_parse_mention(span) for item in items for span in _unwrap_region(item)]
    except ValueError:
        return None


def _unwrap_region(item: object) -> list[object]:
    """Return one span per label of a Label Studio result, which may have none. Any other `item` is a span."""
    match item:
        case {"from_name": _, "type": "labels", "value": {"labels": [*labels]} as span}:
            return [{**span, "label": label} for label in labels]
        case {"from_name": _, "type": "choices" | "rating" | "taxonomy" | "textarea"} | {"from_id": _}:
            return []
    return [item]


def _parse_mention(item: object) -> Mention:
    if isinstance(item, list | tuple):
        item = dict(zip(("start", "end", "type"), item, strict=True))
    if not isinstance(item, dict):
        raise ValueError(item)
    text, entity_type = item.get("text"), item.get("type", item.get("label"))
    start, end = (_parse_offset(item.get(key, item.get(f"{key}_offset"))) for key in ("start", "end"))
    if not (isinstance(entity_type, str) and entity_type.strip() and isinstance(text, str | None)):
        raise ValueError(item)
    if start is not None and end is None and text:
        end = start + len(text)
    if (start is None) != (end is None) or (start is None and not (text and text.strip())):
        raise ValueError(item)
    f"{text}{entity_type}".encode()  # a lone surrogate raises a ValueError
    return Mention(text, entity_type.strip(), start, end)


def _parse_offset(value: object) -> int | None:
    """Parse a number or a numeric string, since a typed list column stores `[0, 5, "PER"]` as strings."""
    if value is None:
        return None
    if match := _OFFSET.fullmatch(str(value)):
        return int(match[1])
    raise ValueError(value)


def is_exact_span(mention: Mention, text: str) -> bool:
    """Return whether `mention` is a non-empty range of `text` that equals `mention.text`, if set."""
    if mention.start is None or mention.end is None or not mention.start < mention.end <= len(text):
        return False
    return mention.text in (None, text[mention.start : mention.end])


def locate_mentions(mentions: Sequence[Mention], text: str, is_tokenized: bool) -> list[Mention]:
    """Give each of `mentions` without offsets the leftmost unused occurrence in `text`, if there is one.

    An occurrence that overlaps another mention is used only if no other remains.
    """
    used_spans = {(start, end) for _, _, start, end in mentions if start is not None and end is not None}
    located = []
    for mention in mentions:
        if mention.start is not None:
            located.append(mention._replace(text=text[mention.start : mention.end]))
            continue
        spans = [
            span
            for span in _find_occurrences(mention.text or "", text, is_tokenized)
            if span not in used_spans
        ]
        disjoint_spans = (
            span for span in spans if all(end <= span[0] or span[1] <= start for start, end in used_spans)
        )
        if span := next(disjoint_spans, spans[0] if spans else None):
            used_spans.add(span)
            mention = Mention(text[span[0] : span[1]], mention.type, *span)
        located.append(mention)
    return located


def _find_occurrences(quote: str, text: str, is_tokenized: bool) -> Iterator[tuple[int, int]]:
    quote, plain_text = quote.replace(INNER_SPACE, " ").strip(), text.replace(INNER_SPACE, " ")
    start = -1
    while (start := plain_text.find(quote, start + 1)) >= 0:
        end = start + len(quote)
        if is_tokenized:
            is_whole = text[start - 1 : start] in ("", " ") and text[end : end + 1] in ("", " ")
        else:
            is_whole = not any(re.compile(_INSIDE_WORD).match(text, offset) for offset in (start, end))
        if is_whole:
            yield start, end


def build_entity_frame(mentions_by_index: dict[int, list[Mention]]) -> pl.DataFrame:
    rows = [(index, *mention) for index, mentions in mentions_by_index.items() for mention in mentions]
    return pl.DataFrame(rows, _FRAME_SCHEMA, orient="row")


def encode_entities(entities: pl.DataFrame, row_count: int) -> pl.Series:
    """Return a JSON list for each row index below `row_count`, with its `entities` in text order."""
    ordered = entities.sort("index", "start", "end", "type", nulls_last=True)
    items = ordered.select("index", item=pl.struct(*ENTITY.to_schema()).struct.json_encode())
    lists = items.group_by("index", maintain_order=True).agg("item")
    empty_lists = pl.repeat("[]", row_count, eager=True)
    return empty_lists.scatter(lists["index"], "[" + lists["item"].list.join(",") + "]")


def decode_entities(cells: pl.Series) -> pl.DataFrame:
    """Invert `encode_entities`. A null cell has no entities."""
    rows = cells.to_frame("entity").with_row_index().filter(pl.col("entity") != "[]")
    rows = rows.with_columns(pl.col("entity").str.json_decode(pl.List(ENTITY)))
    return rows.explode("entity", empty_as_null=False).unnest("entity")
