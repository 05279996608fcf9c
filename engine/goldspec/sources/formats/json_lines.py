"""Conversion of JSON Lines, a JSON array, or the `rows` of a document to one line of JSON per row."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.errors import GoldspecError, format_list, get_first_line, quote_value
from goldspec.sources.formats import text
from goldspec.sources.formats.json_paths import KEY, WHOLE_ROW, compile_path, find_matches
from goldspec.sources.formats.table import (
    BATCH_ROWS,
    ColumnSelection,
    DataError,
    FileParseError,
    add_row_numbers,
    iter_batched,
)

_SAMPLE_ROWS = 1000
_ITEM_SEPARATOR = re.compile(r"\s*,?\s*(\]\s*\Z)?")


class Block(NamedTuple):
    """One or more rows: `lines` has the columns `row` and `line`, and `data` is the same as JSON Lines."""

    lines: pl.DataFrame
    data: bytes

    @staticmethod
    def from_lines(lines: pl.DataFrame) -> "Block":
        return Block(lines, lines["line"].str.join("\n").cast(pl.Binary).item())


def read_first_rows(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> list[dict[str, Any]]:
    """Parse the first rows of `path`. Raise if it is empty, or is a document that needs the `rows` key."""
    try:
        block = next(iter_blocks(path, read_options), None)
        lines = block.lines.head(_SAMPLE_ROWS).rows() if block else []
        rows = [parse_object(line, row_number, path) for row_number, line in lines]
    except GoldspecError:
        _reject_single_document(path, read_options)
        raise
    if not rows:
        raise DataError(path, "the file has no rows.")
    # One line may be a whole document, with an array for each split or column.
    is_by_name = columns and not any("$" in str(column) or "." in str(column) for column in columns.values())
    if is_by_name and len(rows) == 1 and all(isinstance(value, list | dict) for value in rows[0].values()):
        _reject_single_document(path, read_options)
    return rows


def _reject_single_document(path: Path, read_options: ReadOptions) -> None:
    document = None
    if not read_options.rows and not is_array(path, read_options.encoding):
        with suppress(ValueError, RecursionError):
            document = json.loads(text.read_text(path, read_options.encoding))
    if isinstance(document, dict):
        raise FileParseError(
            path,
            f'the file is one JSON object, with the keys {format_list(document, 8)}. Set "rows" to the '
            "JSONPath of the rows, such as rows: $.data, or rows: $ if each key identifies a row.",
            key="rows",
        )


def is_array(path: Path, encoding: str) -> bool:
    return text.read_prefix(path, encoding).lstrip().startswith("[")


def iter_blocks(path: Path, read_options: ReadOptions) -> Iterator[Block]:
    if read_options.rows:
        return _group_into_blocks(_iter_document_rows(path, read_options))
    if is_array(path, read_options.encoding):
        return _group_into_blocks(_iter_array_rows(path, read_options))
    return _iter_line_blocks(path, read_options.encoding)


def _group_into_blocks(lines: Iterable[str]) -> Iterator[Block]:
    row_number = 1
    for chunk in iter_batched(lines, BATCH_ROWS // 4):
        yield Block.from_lines(add_row_numbers(pl.DataFrame({"line": chunk}), row_number))
        row_number += len(chunk)


def _iter_line_blocks(path: Path, encoding: str) -> Iterator[Block]:
    row_number = 1
    for data in text.iter_blocks(path, encoding):
        data = text.normalize_newlines(data)
        lines = add_row_numbers(pl.read_lines(data), row_number)
        row_number += lines.height
        if lines["line"].str.starts_with("{").all():
            yield Block(lines, data)
        elif (non_blank := lines.filter(pl.col("line").str.strip_chars() != "")).height:
            yield Block.from_lines(non_blank)


def _iter_array_rows(path: Path, read_options: ReadOptions) -> Iterator[str]:
    """Yield each array item as one line. An object keeps its source text, with spaces for line breaks."""
    array = text.read_text(path, read_options.encoding)
    decode, offset = json.JSONDecoder(parse_constant=_parse_constant).raw_decode, array.index("[") + 1
    if re.match(r"\s*\[[^\r\n]*\][ \t]*[\r\n]\s*\[", array[: text.BLOCK_BYTES]):
        # Each line is a separate array.
        array, offset = array + "]", 0
    try:
        while (separator := _ITEM_SEPARATOR.match(array, offset)) and not separator[1]:
            item, offset = decode(array, separator.end())
            item_text = array[separator.end() : offset].replace("\r", " ").replace("\n", " ")
            yield item_text if isinstance(item, dict) else json.dumps(_convert_to_object(item, read_options))
    except (ValueError, RecursionError) as error:
        raise DataError(path, f"truncated or invalid JSON array: {get_first_line(error)}.") from error


def _iter_document_rows(path: Path, read_options: ReadOptions) -> Iterator[str]:
    """Yield the rows at `read_options.rows`. A singular query selects their container."""
    document = load_document(path, read_options.encoding)
    for json_path in read_options.rows:
        if not (entries := find_matches(json_path, document, str(path))):
            keys = (
                f" The document has the keys {format_list(document, 8)}."
                if isinstance(document, dict)
                else ""
            )
            raise FileParseError(path, f"{quote_value(json_path)} matches nothing.{keys}", key="rows")
        if compile_path(json_path).singular_query():
            [(_, rows)] = entries
            if not isinstance(rows, list | dict):
                cause = f"{quote_value(json_path)} is {quote_value(rows)}, not an array or an object of rows."
                raise FileParseError(path, cause, key="rows")
            entries = list(rows.items() if isinstance(rows, dict) else enumerate(rows))
        yield from (json.dumps(_convert_to_object(row, read_options) | {KEY: key}) for key, row in entries)


def load_document(path: Path, encoding: str) -> Any:
    def build_unique_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(item := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise DataError(path, f"an object has the duplicate key {quote_value(key)}.")
        return item

    source = text.read_text(path, encoding)
    try:
        return json.loads(source, parse_constant=_parse_constant, object_pairs_hook=build_unique_object)
    except (ValueError, RecursionError) as error:
        cause = f'"rows" requires a single valid JSON document: {get_first_line(error)}.'
        raise FileParseError(path, cause, key="rows") from error


def _convert_to_object(row: object, read_options: ReadOptions) -> dict[str, object]:
    """Key an array's items by `read_options.header`, or else by index. A scalar is column 0."""
    if isinstance(row, dict):
        return row
    items = row if isinstance(row, list) else [row]
    names = chain(read_options.header, map(str, count(len(read_options.header))))
    return dict(zip(names, items, strict=False)) | {WHOLE_ROW: row}


def _parse_constant(name: str) -> str | None:
    """Read NaN, which Python writes for a missing number, as null."""
    return None if name == "NaN" else name


def parse_object(line: str, row_number: int, path: Path) -> dict[str, Any]:
    try:
        item = json.loads(line, parse_constant=_parse_constant)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", get_first_line(error)).removesuffix(" at")
        remedy = "The file must contain one object per line, or one array of objects."
        raise DataError(path, f"invalid JSON object: {cause}. {remedy}", row_number) from error
    if not isinstance(item, dict):
        raise DataError(path, "a row must be a JSON object, like the first row.", row_number)
    return item
