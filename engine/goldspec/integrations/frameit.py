"""Gold XML for FrameIt, with one file per frame."""

import re
from collections.abc import Iterator

import polars as pl

from goldspec.artifacts.fixtures import Chunk
from goldspec.artifacts.json_lines import to_text_lines
from goldspec.config.policy import Policy
from goldspec.errors import GoldspecError, quote_value
from goldspec.heads.attributes import POSITIONS
from goldspec.heads.boolean import BooleanHead
from goldspec.heads.categorical import CategoricalHead
from goldspec.heads.choice import ChoiceHead
from goldspec.heads.multilabel import MultiLabelHead
from goldspec.heads.ordinal import OrdinalHead
from goldspec.integrations.exporter import ExportContext, Exporter
from goldspec.sources.formats.table import reject_rows
from goldspec.text.file_names import encode_match, escape_reserved_name

_INVALID_XML_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
# XML parsers normalize an unescaped CR, and any newline or tab in an attribute.
_TEXT_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_ATTRIBUTE_ESCAPES = _TEXT_ESCAPES | {"\n": "&#10;", "\t": "&#9;", '"': "&quot;"}
_REMEDY = "Edit the row, or remove frameit from exports."


def _render_files(context: ExportContext) -> Iterator[Chunk]:
    converted = context.converted
    if len(converted.rows.fields) > 1:
        location = converted.policy.get_location("exports")
        raise GoldspecError(f"{location}: frameit supports one state field, and the state has several.")
    file_names = _get_file_names(context.head)
    paths = [
        f"{escape_reserved_name(split)}/{file}" for split in context.splits for file in file_names.values()
    ]

    def render_batch(split: str, rows: pl.DataFrame) -> list[Chunk]:
        sentences = _render_sentences(rows.with_columns(text=converted.rows.state[0]))
        return [
            (f"{escape_reserved_name(split)}/{file}", to_text_lines(_render_elements(sentences, label)))
            for label, file in file_names.items()
        ]

    yield from ((path, b'<?xml version="1.0" encoding="UTF-8"?>\n<gold>\n') for path in paths)
    yield from converted.render_batches(render_batch)
    yield from ((path, b"</gold>\n") for path in paths)


def _get_file_names(head: CategoricalHead) -> dict[str, str]:
    """Map each positive label to a unique file name that contains no path separator."""
    positives = head.labels[-1:] if isinstance(head, BooleanHead) else head.labels
    return {
        label: escape_reserved_name(re.sub(r"[^\w-]", encode_match, label) + ".xml") for label in positives
    }


def _render_elements(sentences: pl.DataFrame, positive: str) -> pl.Series:
    is_positive = pl.concat_list("gold").list.contains(positive)
    tag = pl.when(is_positive).then(pl.lit("positive")).otherwise(pl.lit("negative"))
    return sentences.select(pl.format(' <{} index="{}">{}</{}>', tag, "id", "xml", tag)).to_series()


def _render_sentences(rows: pl.DataFrame) -> pl.DataFrame:
    """Render each text as XML, with its spans as elements."""
    text, start, end = pl.col("text"), pl.col("start"), pl.col("end")
    has_invalid_character = pl.concat_str("id", "text").str.contains(_INVALID_XML_CHARACTER)
    reject_rows(None, rows.filter(has_invalid_character), f"XML cannot hold its control character. {_REMEDY}")
    prefix, offset = pl.lit(""), pl.lit(0)
    if "spans" in rows.columns:
        spans = (
            rows.select("row_index", "location", "row", "text", POSITIONS)
            .explode("spans", empty_as_null=False)
            .unnest("spans")
        )
        spans = spans.with_columns(offset=end.shift(fill_value=0).over("row_index"))
        reject_rows(
            None, spans.filter(start < pl.col("offset")), f"XML cannot hold its overlapping spans. {_REMEDY}"
        )
        preceding_text = _escape_text(text.str.slice("offset", start - pl.col("offset")))
        span_text = _escape_text(text.str.slice(start, end - start))
        segments = spans.with_columns(
            prefix=pl.format("{}<{}>{}</{}>", preceding_text, "type", span_text, "type")
        )
        prefixes = segments.group_by("row_index").agg(pl.col("prefix").str.join(), offset=end.last())
        rows = rows.join(prefixes, on="row_index", how="left", maintain_order="left")
        prefix, offset = pl.col("prefix").fill_null(""), pl.col("offset").fill_null(0)
    return rows.select(
        "gold",
        pl.col("id").str.replace_many(_ATTRIBUTE_ESCAPES),
        xml=prefix + _escape_text(text.str.slice(offset)),
    )


def _escape_text(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(_TEXT_ESCAPES)


def _check_limits(policy: Policy, head: CategoricalHead) -> Iterator[str]:
    for label, file in _get_file_names(head).items():
        if len(file.encode()) > 255:
            yield f"the label {quote_value(label)} is too long for a file name"
    for span_type in head.attributes.types:
        if not _is_valid_tag(span_type):
            yield f"the attribute {quote_value(span_type)} cannot be the name of an XML element"


def _is_valid_tag(name: str) -> bool:
    from xml.etree import ElementTree

    try:
        return ElementTree.fromstring(f"<{name}/>").tag == name
    except ElementTree.ParseError:
        return False


EXPORTER = Exporter(
    "Gold XML: one file per split and positive label.",
    _render_files,
    (ChoiceHead, BooleanHead, OrdinalHead, MultiLabelHead),
    included_prose="nothing",
    supports_attributes=True,
    check_limits=_check_limits,
)
