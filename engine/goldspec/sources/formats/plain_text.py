"""Readers of plain text: one row per line, one column per file, or one row per file."""

import codecs
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import polars as pl

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.parallel import map_parallel
from goldspec.sources.formats import text
from goldspec.sources.formats.table import (
    BATCH_BYTES,
    DIRECTORY,
    FILE,
    ColumnSelection,
    DataError,
    Table,
    add_row_numbers,
    find_column_indexes,
    get_file_columns,
    iter_batched,
    reject_rows,
)
from goldspec.text.patterns import anchor_pattern, get_pattern_columns


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read one row per non-blank line, split by `read_options.pattern` if it is set."""
    location, pattern = str(path), read_options.pattern
    header = get_pattern_columns(pattern) if pattern else ["text"]
    names = _resolve_column_names(columns, header, location)

    def parse_lines(lines: pl.DataFrame) -> pl.DataFrame:
        lines = lines.filter(pl.col("cell").str.contains(r"\S"))
        if not pattern:
            return lines.select("row", **dict.fromkeys(names, "cell"))
        groups = lines["cell"].str.extract_groups(anchor_pattern(pattern)).struct.unnest()
        reject_rows(
            location, lines.filter(groups.to_series().is_null()), '"pattern" does not match all of {}.'
        )
        return lines.select("row", **{role: groups[name].fill_null("") for role, name in names.items()})

    return Table(location, header, map_parallel(parse_lines, iter_lines(path, read_options.encoding)))


def serialize_without_rows(
    path: Path, read_options: ReadOptions, columns: ColumnSelection, excluded_rows: Container[int]
) -> Iterator[bytes]:
    lines = chain.from_iterable(
        block.splitlines(True) for block in text.iter_blocks(path, read_options.encoding)
    )
    kept = (line for row_number, line in enumerate(lines, 1) if row_number not in excluded_rows)
    return codecs.iterencode(
        (b"".join(chunk).decode() for chunk in iter_batched(kept, 10_000)), read_options.encoding
    )


def read_parallel(files: Mapping[str, Path], read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read each of `files` as a column. A blank line is a blank cell."""
    location = " and ".join(map(str, files.values()))
    names = _resolve_column_names(columns, list(files), location)

    def iter_batches() -> Iterator[pl.DataFrame]:
        line_iterators = {column: iter_lines(file, read_options.encoding) for column, file in files.items()}
        pending, offset = dict.fromkeys(files, pl.Series(dtype=pl.String)), 0
        while True:
            for column, cells in pending.items():
                if cells.is_empty() and (next_lines := next(line_iterators[column], None)) is not None:
                    pending[column] = next_lines["cell"]
            if not (row_count := min(map(len, pending.values()))):
                break
            row_numbers = pl.int_range(offset + 1, offset + row_count + 1, dtype=pl.UInt32, eager=True)
            yield pl.DataFrame(
                {"row": row_numbers} | {role: pending[name][:row_count] for role, name in names.items()}
            )
            pending = {column: cells[row_count:] for column, cells in pending.items()}
            offset += row_count
        if any(map(len, pending.values())):
            lengths = (
                offset + len(pending[column]) + sum(map(len, line_iterators[column])) for column in files
            )
            counts = " and ".join(f"{length:,}" for length in lengths)
            raise DataError(location, f"the files have {counts} lines. Each must have one line per row.")

    return Table(location, list(files), iter_batches())


def read_texts(
    files: Sequence[Path], location: str, read_options: ReadOptions, columns: ColumnSelection
) -> Table:
    """Read each of `files` as one row."""
    header = ["text", FILE, DIRECTORY]
    names = _resolve_column_names(columns, header, location)

    def iter_batches() -> Iterator[pl.DataFrame]:
        rows, size = [], 0
        for number, file in enumerate(files, 1):
            content = _read_text(file, read_options.encoding)
            rows.append({"text": content, **get_file_columns(file)})
            size += len(content)
            if size > BATCH_BYTES or number == len(files):
                yield add_row_numbers(pl.DataFrame(rows), number - len(rows) + 1).select("row", **names)
                rows, size = [], 0

    return Table(location, header, iter_batches())


def _read_text(file: Path, encoding: str) -> str:
    content = bytearray()
    for chunk in text.iter_chunks(file, encoding):
        content += chunk
        if len(content) > limits.ROW_BYTES:
            raise DataError(file, f"the text {text.TOO_LONG}.")
    return content.decode()


def _resolve_column_names(columns: ColumnSelection, header: Sequence[str], location: str) -> dict[str, str]:
    return {role: header[index] for role, index in find_column_indexes(columns, header, location).items()}


def iter_lines(path: Path, encoding: str) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` and `cell` for every line, including blank ones."""
    row_number = 1
    for block in text.iter_blocks(path, encoding):
        block = text.normalize_newlines(block)
        cells = pl.Series("cell", [block.removesuffix(b"\n")]).cast(pl.String).str.split("\n").explode()
        yield add_row_numbers(cells.to_frame(), row_number)
        row_number += len(cells)
