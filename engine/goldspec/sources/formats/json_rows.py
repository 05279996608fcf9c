"""Extraction of columns from JSON rows."""

import codecs
import json
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import polars as pl

from goldspec.config.document import KeyPath
from goldspec.config.file_options import ReadOptions
from goldspec.errors import get_first_line, quote_value
from goldspec.sources.formats import text
from goldspec.sources.formats.json_lines import Block, is_array, iter_blocks, parse_object, read_first_rows
from goldspec.sources.formats.json_paths import WHOLE_ROW
from goldspec.sources.formats.scalars import format_id, format_scalar
from goldspec.sources.formats.table import (
    ColumnSelection,
    DataError,
    MissingColumnError,
    Table,
    find_key_path,
    get_nested_value,
    list_leaf_names,
    reject_rows,
)

_FLOAT = r"^-?[0-9]+(\.0|(\.[0-9]+)?e[-+]?[0-9]+)$"

KeyPaths = dict[str, KeyPath]
"""The key path, as written in the file, of each role whose column has been seen."""


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read `columns`. The first rows determine the header, but a column may first appear on any row."""
    sample_rows = read_first_rows(path, read_options, columns)
    header = list(dict.fromkeys(key for row in sample_rows for key in row if key != WHOLE_ROW))
    for column in columns.values():
        if isinstance(column, int) and not 0 <= column < len(header):
            raise MissingColumnError(str(path), column, header)
    named_columns = {
        role: header[column] if isinstance(column, int) else column for role, column in columns.items()
    }
    leaf_names = (name for row in sample_rows for name in list_leaf_names(row))
    return Table(str(path), header, _iter_batches(path, read_options, named_columns, leaf_names))


def serialize_without_rows(
    path: Path, read_options: ReadOptions, columns: ColumnSelection, excluded_rows: Container[int]
) -> Iterator[bytes]:
    encoding = read_options.encoding
    if any(WHOLE_ROW in row for row in read_first_rows(path, read_options, columns)):
        raise DataError(path, "only rows that are JSON objects can be written back.")
    kept = (
        [line for row_number, line in block.lines.iter_rows() if row_number not in excluded_rows]
        for block in iter_blocks(path, read_options)
    )
    if is_array(path, encoding):
        return codecs.iterencode(["[\n", ",\n".join(chain.from_iterable(kept)), "\n]\n"], encoding)
    return codecs.iterencode(("".join(f"{line}\n" for line in lines) for lines in kept), encoding)


def _iter_batches(
    path: Path, read_options: ReadOptions, columns: dict[str, str], leaf_names: Iterable[str]
) -> Iterator[pl.DataFrame]:
    key_paths: KeyPaths = {}
    whole_rows = {role: pl.col("line") for role, column in columns.items() if column == WHOLE_ROW}
    columns = {role: column for role, column in columns.items() if role not in whole_rows}
    for block in iter_blocks(path, read_options):
        _record_key_paths(key_paths, columns, block.lines.head(1), path)
        cells = _extract_columns(block, columns, key_paths, path)
        known_count = len(key_paths)
        recheck_conditions = [
            cells[role].is_null() & _build_column_prefilter(columns[role], key_paths.get(role, ()))
            for role in columns
            if cells[role].has_nulls()
        ]
        # If the file spells a key differently from the policy, a row may contain both spellings.
        recheck_conditions += [
            pl.col("line").str.contains(f'"{step}"', literal=True)
            for role, keys in key_paths.items()
            for step in columns[role].split(".")
            if step not in ".".join(map(str, keys)).split(".")
        ]
        _record_key_paths(
            key_paths, columns, block.lines.filter(pl.any_horizontal(False, *recheck_conditions)), path
        )
        if len(key_paths) > known_count:
            cells = _extract_columns(block, columns, key_paths, path)
        _reject_lone_surrogates(cells, block, path)
        yield cells.hstack(block.lines.select(**whole_rows))
    for role in columns:
        if role not in key_paths:
            raise MissingColumnError(str(path), columns[role], list(dict.fromkeys(leaf_names)))


def _build_column_prefilter(column: str, known_path: KeyPath) -> pl.Expr:
    """Return a prefilter for the lines that may spell `column` differently from `known_path`."""
    line, key = pl.col("line"), pl.escape_regex(column.split(".")[0].strip())
    if len(known_path) == 1:
        line = line.str.replace(f'"{pl.escape_regex(str(known_path[0]))}": ?null', "")
    return line.str.contains(f"(?i){key}" if column.isascii() and "/" not in column else "")


def _record_key_paths(key_paths: KeyPaths, columns: dict[str, str], lines: pl.DataFrame, path: Path) -> None:
    """Add each column's key path in `lines` to `key_paths`. Raise if a column has two."""
    for row_number, line in lines.iter_rows():
        item, location = parse_object(line, row_number, path), f"{path}, row {row_number}"
        for role, column in columns.items():
            if (keys := find_key_path(column, item, location)) and key_paths.setdefault(role, keys) != keys:
                current, earlier = (
                    " > ".join(map(quote_value, key_path)) for key_path in (keys, key_paths[role])
                )
                raise DataError(
                    location,
                    f"this row has the key {current}, and an earlier row has {earlier}. "
                    "Use one spelling, or if they are two columns, rename one.",
                )


def _extract_columns(block: Block, columns: dict[str, str], key_paths: KeyPaths, path: Path) -> pl.DataFrame:
    block, values = _parse_block(block, list({str(keys[0]) for keys in key_paths.values()}) or [""], path)
    lines = block.lines["line"]

    def extract_matches(mask: pl.Series, steps: KeyPath) -> pl.Series:
        return lines.set(~mask.fill_null(False), None).str.json_path_match(format_json_path(steps))

    def extract_column(role: str) -> pl.Series:
        if not (steps := key_paths.get(role)):
            return pl.Series(dtype=pl.String).extend_constant(None, len(lines))
        value = values[str(steps[0])]
        if len(steps) > 1:
            value = lines.str.json_path_match(format_json_path(steps))
        if role.startswith("labels"):
            return value
        if len(steps) > 1:
            return _format_floats(value, value.str.contains(_FLOAT), block, role, steps, path)
        if role == "id" and (is_long := value.str.contains("^-?[0-9]{16,}$")).any():
            value = _format_floats(
                value, extract_matches(is_long, steps).str.contains(_FLOAT), block, role, steps, path
            )
        # A list or object must be formatted as it is from Parquet, without added spaces.
        is_nested = value.str.starts_with("[") | value.str.starts_with("{")
        return extract_matches(is_nested, steps).fill_null(value) if is_nested.any() else value

    return block.lines.select("row", **{role: extract_column(role) for role in columns})


def _format_floats(
    cells: pl.Series, is_float: pl.Series, block: Block, role: str, steps: KeyPath, path: Path
) -> pl.Series:
    """Parse the `is_float` rows again, since a JSONPath match does not keep the value's type."""
    indexes, format_value = is_float.arg_true(), format_id if role == "id" else format_scalar
    items = (parse_object(line, row, path) for row, line in block.lines[indexes].iter_rows())
    texts = [format_value(get_nested_value(steps, item)) for item in items]
    return cells.clone().scatter(indexes, texts) if texts else cells


def _reject_lone_surrogates(cells: pl.DataFrame, block: Block, path: Path) -> None:
    """Raise for an unpaired surrogate, which Polars reads as a NUL."""
    for column in cells.drop("row"):
        if (has_nul := column.str.contains("\0", literal=True)).any():
            invalid_lines = block.lines.filter(has_nul, ~pl.col("line").str.contains("\\u0000", literal=True))
            reject_rows(str(path), invalid_lines, f"a text {text.LONE_SURROGATE}.")


def _parse_block(block: Block, keys: list[str], path: Path) -> tuple[Block, pl.DataFrame]:
    """Return `block` as strict JSON, and the values of `keys` as strings, since a column may mix types."""
    schema = dict.fromkeys(keys, pl.String)
    with suppress(pl.exceptions.PolarsError):
        return block, pl.read_ndjson(block.data, schema=schema)
    strict_lines = [json.dumps(parse_object(line, row, path)) for row, line in block.lines.iter_rows()]
    block = Block.from_lines(block.lines.with_columns(line=pl.Series(strict_lines)))
    try:
        return block, pl.read_ndjson(block.data, schema=schema)
    except pl.exceptions.PolarsError as error:
        rows = " to ".join(map(str, block.lines["row"][[0, -1]]))
        raise DataError(
            f"{path}, rows {rows}", f"a value cannot be read: {get_first_line(error)}."
        ) from error


def format_json_path(steps: Iterable[str | int]) -> str:
    def escape_key(key: str) -> str:
        return key.replace("\\", "\\\\").replace("'", "\\'")

    return "$" + "".join(
        f"[{step}]" if isinstance(step, int) else f"['{escape_key(step)}']" for step in steps
    )
