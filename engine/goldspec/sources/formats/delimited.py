"""CSV, TSV and other delimited text."""

import codecs
import csv
import io
import re
from collections.abc import Container, Iterator
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.csv

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.errors import format_list
from goldspec.sources.formats import text
from goldspec.sources.formats.delimited_layout import Layout, detect_layout, parse_records
from goldspec.sources.formats.header import (
    is_filled,
    select_data_rows,
)
from goldspec.sources.formats.table import (
    ColumnSelection,
    FileParseError,
    Table,
    add_row_numbers,
    iter_batched,
    reject_rows,
)

_UNCLOSED_QUOTE = re.compile(rb'"[^"]*(?:""[^"]*)*\Z')


class QuotingError(FileParseError):
    def __init__(self, path: Path, cause: str, row_number: int | None = None) -> None:
        remedy = 'If the file does not quote its fields, set "quoting: false".'
        super().__init__(path, f"{cause}. {remedy}", row_number, "quoting")


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read `columns` from a delimited file, detecting its delimiter and header."""
    layout = detect_layout(path, read_options, columns)
    if read_options.ragged:
        named_columns = layout.header.names[: layout.last_index + 1]
        layout = layout._replace(header=layout.header._replace(names=named_columns))
    header = layout.header

    def iter_batches() -> Iterator[pl.DataFrame]:
        for frame in _iter_frames(path, read_options, layout):
            # Empty trailing columns would otherwise hide a text that an unquoted delimiter has split.
            for unnamed in map(str, range(layout.last_index + 1, len(header.names))):
                filled = frame.select("row", cell=unnamed).filter(pl.col("cell").str.strip_chars() != "")
                cause = "{} is in a column with no name. Name the column, or quote the text."
                reject_rows(str(path), filled, cause + _suggest_ragged(layout, len(header.names)))
            yield select_data_rows(frame, header, layout.indexes, str(path))

    return Table(
        str(path),
        header.names,
        iter_batches(),
        leading_rows=header.leading_rows,
        sample_rows=header.sample_rows,
        delimiter=layout.delimiter,
    )


def _suggest_ragged(layout: Layout, field_count: int) -> str:
    """Return advice to set `ragged`, if that would read a row of `field_count` fields correctly."""
    if field_count > layout.last_index + 1:
        return (
            ' To join extra fields into the last column, set "ragged: true".' if layout.is_text_last else ""
        )
    has_read_columns = field_count > max(layout.indexes.values(), default=0)
    return ' To pad short rows, set "ragged: true".' if has_read_columns or layout.is_text_last else ""


def serialize_without_rows(
    path: Path, read_options: ReadOptions, columns: ColumnSelection, excluded_rows: Container[int]
) -> Iterator[bytes]:
    """Yield the file's original lines, omitting the row numbers in `excluded_rows`."""
    layout = detect_layout(path, read_options, columns)
    records = _iter_raw_records(path, read_options, layout.delimiter, skipinitialspace=layout.padded)
    kept = (lines for row_number, (lines, _) in enumerate(records, 1) if row_number not in excluded_rows)
    return codecs.iterencode(map("".join, iter_batched(kept, 10_000)), read_options.encoding)


def _iter_raw_records(
    path: Path, read_options: ReadOptions, delimiter: str, **dialect: bool
) -> Iterator[tuple[str, list[str]]]:
    """Yield each record's original text and its parsed fields."""
    record_lines: list[str] = []

    def iter_lines() -> Iterator[str]:
        for block in text.iter_blocks(path, read_options.encoding):
            for line in map(bytes.decode, block.splitlines(keepends=True)):
                record_lines.append(line)
                yield line

    for cells in parse_records(iter_lines(), delimiter, read_options, **dialect):
        yield "".join(record_lines), cells
        record_lines.clear()


def _strip_padding(path: Path, read_options: ReadOptions, delimiter: str) -> Iterator[bytes]:
    """Remove the spaces after each delimiter, since PyArrow ignores a quote that follows one."""

    def iter_stripped_rows() -> Iterator[list[str]]:
        for lines, cells in _iter_raw_records(
            path, read_options, delimiter, skipinitialspace=True, strict=True
        ):
            # The first cell follows no delimiter, so its leading spaces are not padding.
            indent = lines[: len(lines) - len(lines.lstrip(" "))]
            yield [indent + cells[0], *cells[1:]] if indent else cells

    quote = None if read_options.quoting is False else '"'
    try:
        for rows in iter_batched(iter_stripped_rows(), 10_000):
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=delimiter, quotechar=quote).writerows(rows)
            yield buffer.getvalue().encode()
    except csv.Error as error:
        raise QuotingError(path, f"invalid quoting: {error}") from error


def _iter_frames(path: Path, read_options: ReadOptions, layout: Layout) -> Iterator[pl.DataFrame]:
    """Yield the rows below the header, including blank ones, with every cell as a string."""
    blocks = (
        _strip_padding(path, read_options, layout.delimiter)
        if layout.padded
        else text.iter_blocks(path, read_options.encoding)
    )
    first_lines = iter(next(blocks).splitlines(keepends=True))
    header_records = islice(
        parse_records(map(bytes.decode, first_lines), layout.delimiter, read_options),
        layout.header.data_start,
    )
    row_number, remainder = 1 + len(list(header_records)), b""
    for block in chain([b"".join(first_lines)], blocks):
        valid_rows, remainder, has_invalid_quote = _split_valid_rows(
            remainder + block, layout.delimiter, read_options
        )
        frame, row_number = (_parse_ragged_rows if read_options.ragged else _parse_rows)(
            valid_rows, row_number, path, read_options, layout
        )
        if has_invalid_quote:
            raise QuotingError(path, "text follows a closing quote", row_number)
        if len(remainder) > limits.ROW_BYTES:
            raise QuotingError(path, f"a quoted field {text.TOO_LONG}", row_number)
        if layout.delimiter == "\t" and read_options.quoting is None and b'"' in valid_rows:
            _reject_merged_rows(frame, str(path))
        yield frame
    if remainder:
        raise QuotingError(path, "a quote is never closed; the file may be truncated", row_number)


def _split_valid_rows(block: bytes, delimiter: str, read_options: ReadOptions) -> tuple[bytes, bytes, bool]:
    """Return the validly quoted rows of `block`, the remainder, and whether that has an invalid quote.

    PyArrow accepts an invalid quote, and would silently alter a text or merge rows.
    """
    if read_options.quoting is False or b'"' not in block:
        return block, b"", False
    field_character = rf"[^{re.escape(delimiter)}\r\n]"
    valid_prefix = re.compile(
        rf'[^"]*(?:(?:(?<={field_character})"|"[^"]*(?:""[^"]*)*"(?!{field_character}))[^"]*)*'.encode()
    )
    end, has_invalid_quote = len(block), False
    while (match := valid_prefix.match(block, 0, end)) and (stop := match.end()) < end:
        has_invalid_quote = has_invalid_quote or not _UNCLOSED_QUOTE.match(block, stop, end)
        end = max(block.rfind(b"\n", 0, stop), block.rfind(b"\r", 0, stop)) + 1
    return block[:end], block[end:], has_invalid_quote


def _parse_rows(
    block: bytes, first_row_number: int, path: Path, read_options: ReadOptions, layout: Layout
) -> tuple[pl.DataFrame, int]:
    """Return the rows of `block`, numbered from `first_row_number`, and the next row number."""
    names = [str(index) for index in range(len(layout.header.names))]
    invalid_rows: list[Any] = []

    def record_invalid_row(row: Any) -> str:
        invalid_rows.append(row)
        return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

    # The leading newline stops PyArrow from stripping a text's first character as a byte order mark.
    data = b"\n" + block
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=read_options.quoting is not False and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=record_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        reference = "the header has" if layout.header.data_start or read_options.header else "other rows have"
        row_number = first_row_number + invalid_rows[-1].number - 2
        field_count = invalid_rows[-1].actual_columns
        raise FileParseError(
            path,
            f"{reference} {len(names)} fields and this row has {field_count}. "
            f"A text with {format_list(layout.delimiter)} or a line break needs quotes."
            + _suggest_ragged(layout, field_count),
            row_number,
            "ragged",
        ) from error
    next_row_number = first_row_number + table.num_rows + len(invalid_rows) - 1
    numbers = pl.arange(first_row_number - 1, next_row_number, dtype=pl.UInt32, eager=True)
    if invalid_rows:
        numbers = numbers.filter(~numbers.is_in([first_row_number + row.number - 2 for row in invalid_rows]))
    return pl.DataFrame(table).with_columns(row=numbers)[1:], next_row_number


def _parse_ragged_rows(
    block: bytes, first_row_number: int, path: Path, read_options: ReadOptions, layout: Layout
) -> tuple[pl.DataFrame, int]:
    """Like `_parse_rows`, for rows with varying field counts, which PyArrow cannot read."""
    last_index, separator = len(layout.header.names) - 1, layout.delimiter + (" " if layout.padded else "")

    # `init` uses column indexes as roles, since it has not yet identified the text column.
    can_join = layout.is_text_last or str(last_index) in layout.indexes

    def fit_width(cells: list[str], row_number: int) -> list[str]:
        while len(cells) > last_index + 1 and not cells[-1]:
            cells.pop()
        if not can_join and is_filled(cells[last_index + 1 :]):
            raise FileParseError(
                path,
                f"expected {last_index + 1} fields, found {len(cells)}. "
                '"ragged" joins extra fields only when the last column is the only text column. '
                f"Quote each text that contains {format_list(layout.delimiter)}.",
                row_number,
            )
        return [*cells[:last_index], *repeat("", last_index - len(cells)), separator.join(cells[last_index:])]

    records = parse_records(io.StringIO(block.decode(), newline=""), layout.delimiter, read_options)
    schema = {str(index): pl.String for index in range(last_index + 1)}
    frame = pl.DataFrame(list(map(fit_width, records, count(first_row_number))), schema, orient="row")
    return add_row_numbers(frame, first_row_number), first_row_number + frame.height


def _reject_merged_rows(frame: pl.DataFrame, location: str) -> None:
    """Raise if quotes in an unquoted TSV file may have merged several rows into one field."""
    tab_count = frame.width - 2
    for index in range(tab_count + 1):
        cell = pl.col(str(index))
        lines = ("\t" * index + cell + "\t" * (tab_count - index)).str.extract_all(r"[^\r\n]+")
        are_complete_rows = lines.list.eval(
            pl.element().str.count_matches("\t", literal=True) == tab_count
        ).list.all()
        candidates = frame.filter(frame[str(index)].str.contains("\t", literal=True))
        if (
            candidates.height
            and (rows := candidates.filter(are_complete_rows, lines.list.len() > 1)["row"]).len()
        ):
            raise FileParseError(
                location,
                "a quoted field spans lines that are each a complete row. "
                'Set "quoting: false" if they are rows, or "quoting: true" if they are one text.',
                rows[0],
                "quoting",
            )
