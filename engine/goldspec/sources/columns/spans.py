"""Parse typed spans, and check them against the row's text."""

from collections.abc import Sequence

import polars as pl

from goldspec.errors import format_list
from goldspec.sources.columns.numbers import parse_numbers
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

RAW_SPAN = pl.Struct({"text": pl.String, "start": pl.Int64, "type": pl.String})
"""A span as stored in a file, where `start` is 1-based."""

_JSON_LIST = r'^\[((".*"|[-0-9.e, ]|null)*)\]$'
_SPAN_LINE = r"(?s)^(?<text>.*):\s*(?<start>[0-9]{1,9})\s*:(?<type>[^:]+)$"


def read_spans(batch: pl.DataFrame, types: Sequence[str], location: str) -> pl.DataFrame:
    """Return each row's `spans` (`type`, `start`, `end`, `text`), `bad_span` and any `span_confidence`."""
    batch = batch.with_row_index()  # exploded rows share their `row` number
    spans = _resolve_types(_parse_raw_spans(batch, location), types, location)
    state, text, start = pl.col("state"), pl.col("text"), pl.col("start")
    length = text.str.len_chars().cast(pl.Int64)
    # A 0-based start is accepted if the text does not match at the 1-based one.
    offset = pl.coalesce(
        pl.when((candidate >= 0) & (length > 0) & (state.str.slice(candidate, length) == text)).then(
            candidate
        )
        for candidate in (start - 1, start)
    )
    spans_by_row = (
        spans.join(batch.select("index", state=to_text(batch["state.0"])), on="index")
        .select("index", "type", "text", start=offset, end=offset + length)
        .sort("index", "start", "end", "type")
        .group_by("index")
        .agg(
            spans=pl.struct("type", "start", "end", "text").unique(maintain_order=True),
            bad_span=start.has_nulls(),
            span_count=pl.len(),
        )
    )
    rows = batch.select("index").join(spans_by_row, on="index", how="left", maintain_order="left")
    rows = rows.with_columns(
        pl.col("spans").fill_null([]), pl.col("bad_span").fill_null(False), pl.col("span_count").fill_null(0)
    )
    if "span_confidence" in batch.columns:
        rows = rows.with_columns(span_confidence=_get_min_confidences(batch, rows["span_count"], location))
    return rows.drop("index", "span_count")


def _explode_cells(batch: pl.DataFrame, role: str) -> pl.DataFrame:
    """Return an `index`, `row` and `cell` for each list item or non-blank line in the column `role`."""
    text = pl.lit(to_text(batch[role]))
    json_items = pl.when(text.str.contains(_JSON_LIST)).then(text).str.json_decode(pl.List(pl.String))
    items = batch.select("index", "row", cell=pl.coalesce(json_items, text.str.extract_all(r"[^\r\n]+")))
    items = items.explode("cell", empty_as_null=False, keep_nulls=False)
    return items.filter(pl.col("cell").str.strip_chars() != "")


def _parse_raw_spans(batch: pl.DataFrame, location: str) -> pl.DataFrame:
    if batch["spans"].dtype == pl.List(RAW_SPAN):
        return (
            batch.select("index", "row", "spans")
            .explode("spans", empty_as_null=False, keep_nulls=False)
            .unnest("spans")
        )
    spans = _explode_cells(batch, "spans").with_columns(
        pl.col("cell").str.extract_groups(_SPAN_LINE).struct.unnest()
    )
    reject_rows(
        location, spans.filter(pl.col("start").is_null()), "the span {} is not written as text:start:Type."
    )
    return spans.select("index", "row", "text", pl.col("start").cast(pl.Int64), "type")


def _resolve_types(spans: pl.DataFrame, types: Sequence[str], location: str) -> pl.DataFrame:
    types_by_key = index_by_key(types)
    canonical_types = {name: types_by_key.get(normalize_name(name)) for name in spans["type"].unique()}
    spans = spans.with_columns(
        cell="type", type=pl.col("type").replace_strict(canonical_types, default=None, return_dtype=pl.String)
    )
    cause = f"the span type {{}} is not in head.attributes, which lists {format_list(types)}."
    reject_rows(location, spans.filter(pl.col("type").is_null()), cause)
    return spans


def _get_min_confidences(batch: pl.DataFrame, span_counts: pl.Series, location: str) -> pl.Series:
    """Return each row's minimum span confidence: null if a span lacks one, infinity if there are no spans."""
    cells = _explode_cells(batch, "span_confidence")
    values = cells.select("index", value=parse_numbers(cells["cell"], cells["row"], location))
    by_row = values.group_by("index").agg(minimum=pl.min("value"), value_count=pl.count("value"))
    rows = batch.select("index", "row", span_count=span_counts).join(
        by_row, on="index", how="left", maintain_order="left"
    )
    span_count, value_count = pl.col("span_count"), pl.col("value_count")
    reject_rows(
        location,
        rows.filter(span_count > 0, value_count > span_count),
        lambda row: (
            f"columns.span_confidence has more confidences than spans: "
            f"{row['value_count']} for {row['span_count']}."
        ),
    )
    minimum = pl.when(span_count == 0).then(float("inf")).when(value_count == span_count).then("minimum")
    return rows.select(minimum).to_series()
