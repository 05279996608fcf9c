"""Serialization of data frames as JSON Lines."""

import io
from contextlib import suppress
from json import dumps
from typing import Any

import polars as pl

# JSON allows these unescaped, but many readers treat them as line separators.
_LINE_SEPARATOR_ESCAPES = {"\x85": "\\u0085", "\u2028": "\\u2028", "\u2029": "\\u2029"}
_SPARSE_COLUMNS = ("expected", "excluded", "accepted")


class _ChunkCollector(io.BytesIO):
    """A sink that collects writes in a list, which avoids the reallocations of a growing buffer."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self.chunks.append(chunk)
        return len(chunk)


def to_json_lines(records: pl.DataFrame) -> bytes:
    """Serialize `records`, omitting the nulls in `_SPARSE_COLUMNS` and in any struct nested in `state`."""
    records, sink = _drop_empty_sparse_columns(records), _ChunkCollector()
    if _find_null_keys(records):
        _encode_sparse_rows(records).to_frame().write_csv(sink, include_header=False, quote_style="never")
    else:
        records.write_ndjson(sink)
    lines = b"".join(sink.chunks)
    if any(map(_has_line_separator, records)):
        for separator, escape in _LINE_SEPARATOR_ESCAPES.items():
            lines = lines.replace(separator.encode(), escape.encode())
    state = records.schema.get("state")
    if isinstance(state, pl.Struct) and pl.Struct in state.to_schema().values():
        text = remove_null_fields(pl.lit(pl.Series([lines])).cast(pl.String))
        lines = pl.select(text.cast(pl.Binary)).item()
    return lines


def _drop_empty_sparse_columns(records: pl.DataFrame) -> pl.DataFrame:
    return records.drop(name for name in _SPARSE_COLUMNS if name in records and not records[name].count())


def _find_null_keys(records: pl.DataFrame) -> set[str]:
    """Return the names of the sparse columns, and of their fields, that have nulls."""
    columns = [column for column in records if column.name in _SPARSE_COLUMNS]
    fields = [field for column in columns if column.dtype == pl.Struct for field in column.struct.unnest()]
    return {values.name for values in (*columns, *fields) if values.has_nulls()}


def _encode_sparse_rows(records: pl.DataFrame) -> pl.Series:
    """Return each row's JSON. Rows without `excluded` are encoded separately, to skip the null removal."""
    if "excluded" not in records or not records["excluded"].has_nulls():
        return _encode_without_nulls(records)
    masks = [records["excluded"].is_null(), records["excluded"].is_not_null()]
    lines = pl.concat(
        _encode_without_nulls(_drop_empty_sparse_columns(records.filter(mask))) for mask in masks
    )
    return lines.gather(pl.concat(mask.arg_true() for mask in masks).arg_sort())


def _encode_without_nulls(records: pl.DataFrame) -> pl.Series:
    keys = _find_null_keys(records)
    escaped = pl.DataFrame(
        [column if column.name in _SPARSE_COLUMNS else _escape_null_keys(column, keys) for column in records]
    )
    lines = escaped.to_struct().struct.json_encode()
    if keys:
        entry = "(?:" + "|".join(pl.escape_regex(dumps(key, ensure_ascii=False)) for key in keys) + "):null"
        lines = lines.str.replace_all(f",{entry}|{entry},", "")
    if escaped.schema != records.schema:
        lines = lines.str.replace_all('\\u0000":', '":', literal=True)
    return lines


def _escape_null_keys(column: pl.Series, keys: set[str]) -> pl.Series:
    """Append NUL to the names in `column` that are among `keys`, so that their nulls are not removed."""
    if isinstance(column.dtype, pl.Struct) and keys:
        column = column.struct.rename_fields([name + "\0" * (name in keys) for name in column.struct.fields])
    return column.alias(column.name + "\0" * (column.name in keys))


def remove_null_fields(json: pl.Expr) -> pl.Expr:
    """Remove the null fields named A to Z from `json`. A string cannot match: its quotes are escaped."""
    return json.str.replace_all(r',"[A-Z]":null', "").str.replace_all(r'\{"A":null,?', "{")


def to_text_lines(lines: pl.Series) -> bytes:
    """Encode `lines` as UTF-8, each with a trailing newline."""
    return bytes(pl.concat([lines, pl.Series([""])]).str.join("\n").cast(pl.Binary).item())


def _has_line_separator(cells: pl.Series) -> bool:
    """Search the values and field names of `cells`, which is much faster than searching their JSON."""
    if isinstance(cells.dtype, pl.Struct):
        return any(map(_has_line_separator, [*cells.struct.unnest(), pl.Series(cells.struct.fields)]))
    if isinstance(cells.dtype, pl.List):
        return _has_line_separator(cells.explode(empty_as_null=False))
    if isinstance(cells.dtype, pl.Enum):
        return _has_line_separator(cells.dtype.categories)
    if cells.dtype != pl.String:
        return False
    text = pl.col("text")
    non_ascii = text.filter(text.str.len_bytes() > text.str.len_chars())
    has_separator = non_ascii.str.contains("|".join(_LINE_SEPARATOR_ESCAPES)).any()
    return bool(cells.to_frame("text").select(has_separator).item())


def parse_json_lines(lines: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """Parse the keys in `schema`. PyArrow is about ten times as fast as Polars on lists of objects."""
    if any(isinstance(dtype, pl.List) and dtype.inner == pl.Struct for dtype in schema.values()):
        import pyarrow as pa
        from pyarrow import json as arrow_json

        def convert_type(dtype: pa.DataType) -> pa.DataType:
            if pa.types.is_struct(dtype):
                return pa.struct([(field.name, convert_type(field.type)) for field in dtype])
            return pa.list_(convert_type(dtype.value_type)) if pa.types.is_large_list(dtype) else dtype

        fields = pl.DataFrame(schema=schema).to_arrow(compat_level=pl.CompatLevel.oldest()).schema
        arrow_schema = pa.schema([(field.name, convert_type(field.type)) for field in fields])
        options = arrow_json.ParseOptions(explicit_schema=arrow_schema, unexpected_field_behavior="ignore")
        with suppress(pa.ArrowInvalid):  # a line is longer than PyArrow's blocks
            return pl.DataFrame(arrow_json.read_json(pa.BufferReader(lines), parse_options=options))
    return pl.read_ndjson(lines, schema=schema)
