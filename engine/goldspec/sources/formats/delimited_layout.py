"""Detection of a delimited file's delimiter and header."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.errors import format_list
from goldspec.sources.formats import get_extension, text
from goldspec.sources.formats.header import (
    SAMPLE_ROW_COUNT,
    Grid,
    Header,
    find_header,
    find_named_row,
    get_modal_width,
    is_filled,
)
from goldspec.sources.formats.table import (
    ColumnSelection,
    DataError,
    find_column_indexes,
)

_DELIMITERS = (",", "\t", ";", "|")
_NO_DELIMITER = "\x1f"  # for a single-column file, whose texts may contain any of _DELIMITERS
_FREE_TEXT_ROLES = ("state.", "options.", "text", "note")


class Layout(NamedTuple):
    """How to split a file's rows into fields.

    Attributes:
        padded: Whether a space follows every delimiter in the header. If so, such spaces are stripped.
        indexes: The index of the column that is read for each role.
    """

    delimiter: str
    header: Header
    padded: bool
    indexes: Mapping[str, int]

    @property
    def last_index(self) -> int:
        """The index of the last column that is named or read."""
        named_indexes = (index for index, name in enumerate(self.header.names) if name.strip())
        return max([*self.indexes.values(), *named_indexes], default=0)

    @property
    def is_text_last(self) -> bool:
        """Whether the last column is the only free text, so that extra fields can only be part of it."""
        text_indexes = {index for role, index in self.indexes.items() if role.startswith(_FREE_TEXT_ROLES)}
        return text_indexes == {self.last_index}


def parse_records(
    lines: Iterable[str], delimiter: str, read_options: ReadOptions, **dialect: Any
) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))
    if read_options.quoting is False:
        dialect["quoting"] = csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, **dialect)


def detect_layout(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Layout:
    sample = next(text.iter_blocks(path, read_options.encoding, limits.MIB // 4), b"").decode()
    delimiters = (
        [read_options.delimiter]
        if read_options.delimiter
        else [candidate for candidate in _DELIMITERS if candidate in sample] or [","]
    )
    grids = {
        delimiter: list(
            islice(parse_records(io.StringIO(sample, newline=""), delimiter, read_options), SAMPLE_ROW_COUNT)
        )
        for delimiter in delimiters
    }
    delimiter = _detect_delimiter_by_header(grids, read_options, columns) or _detect_delimiter_by_width(
        grids, read_options, columns, path
    )
    header = find_header(grids[delimiter], columns, read_options, str(path))
    indexes = find_column_indexes(columns, header.names, str(path))
    if len(header.names) == 1 and not read_options.delimiter:
        leading_rows = [[delimiter.join(row)] for row in header.leading_rows]
        return Layout(
            _NO_DELIMITER, header._replace(leading_rows=leading_rows), padded=False, indexes=indexes
        )
    later_names = [name for name in header.names[1:] if name]
    padded = bool(later_names) and all(name.startswith(" ") for name in later_names)
    return Layout(delimiter, header, padded, indexes)


def _detect_delimiter_by_header(
    grids: Mapping[str, Grid], read_options: ReadOptions, columns: ColumnSelection
) -> str | None:
    """Return the delimiter under which a row contains every column name."""
    header_indexes = {
        candidate: index
        for candidate in grids
        if (index := find_named_row(grids[candidate], columns, read_options)) is not None
    }
    return min(
        header_indexes,
        key=lambda candidate: (header_indexes[candidate], -len(grids[candidate][header_indexes[candidate]])),
        default=None,
    )


def _detect_delimiter_by_width(
    grids: Mapping[str, Grid], read_options: ReadOptions, columns: ColumnSelection, path: Path
) -> str:
    """Return the delimiter with the most consistent field count, preferring the length of any `header`."""

    def score_rows(rows: Grid) -> tuple[bool, float]:
        if read_options.ragged:
            filled = list(filter(is_filled, rows))
            proportion = sum(len(row) > 1 for row in filled) / max(len(filled), 1)
            return proportion > 0, proportion
        proportion, width = get_modal_width(rows)
        name_count = len(read_options.header)
        if not name_count:
            return width > 1, proportion
        rest_is_empty = not any(is_filled(row[name_count:]) for row in rows)
        return width == name_count or (width > name_count and rest_is_empty), proportion

    scores = {delimiter: score_rows(rows) for delimiter, rows in grids.items()}
    candidates = [
        delimiter for delimiter, (is_wide, proportion) in scores.items() if is_wide and proportion > 0.5
    ]
    if "\t" in candidates and get_extension(path) == ".tsv":
        return "\t"
    column_is_missing = not read_options.header and any(
        isinstance(column, str) for column in columns.values()
    )
    # Only `init` requests no columns, and it records the chosen delimiter in the policy.
    if len(candidates) > 1 and len(read_options.header) != 1 and not column_is_missing and columns:
        raise DataError(path, f'ambiguous delimiter: any of {format_list(candidates)}. Set "delimiter".')
    return max(scores, key=lambda delimiter: (scores[delimiter], delimiter == "\t"))
