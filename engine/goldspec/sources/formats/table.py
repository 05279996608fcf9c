"""The table that every format reader returns, and column lookup."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import getitem
from pathlib import Path
from typing import Any

import polars as pl

from goldspec.config.document import KeyPath
from goldspec.config.field_types import Column
from goldspec.errors import GoldspecError, find_closest_name, format_list, quote_value
from goldspec.limits import MIB
from goldspec.parallel import Item
from goldspec.text.normalization import normalize_name

BATCH_ROWS = 1 << 18
BATCH_BYTES = 12 * MIB

ColumnSelection = Mapping[str, Column]
"""The columns to read, keyed by role: `id`, `state.0`, `labels.0` and so on."""

LABELS = "labels.0"
FILE, DIRECTORY = "$file", "$folder"


@dataclass(frozen=True)
class Table:
    """A lazily read table. Each batch has a column for each requested role, and `row`, the row number.

    Attributes:
        features: The column types as `datasets` describes them, if the data has them.
        leading_rows: The title and header rows of a delimited file or a sheet.
        sample_rows: The first rows of a delimited file or a sheet.
        other_sheets: The names of the sheets that were not read.
    """

    location: str
    header: Sequence[str]
    batches: Iterator[pl.DataFrame]
    features: Mapping[str, object] = field(default_factory=dict)
    leading_rows: Sequence[Sequence[str]] | None = None
    sample_rows: Sequence[Sequence[str]] = ()
    delimiter: str | None = None
    other_sheets: Sequence[str] = ()

    def get_column_name(self, column: Column) -> str:
        return column if isinstance(column, str) else self.header[column].strip()


class DataError(GoldspecError):
    """Invalid content in the file or frame at `location`, on the row `row_number` if that is known."""

    def __init__(self, location: object, cause: str, row_number: int | None = None) -> None:
        self.location, self.cause, self.row_number = str(location), cause, row_number
        super().__init__(f"{location}{'' if row_number is None else f', row {row_number}'}: {cause}")


class FileParseError(DataError):
    """A parse error. `key` is the source key that could resolve it, which `init` offers as an option."""

    def __init__(self, location: object, cause: str, row_number: int | None = None, key: str | None = None):
        super().__init__(location, cause, row_number)
        self.key = key


class MissingColumnError(FileParseError):
    """The requested `column` is not among the names in `header`."""

    def __init__(self, location: str, column: Column, header: Iterable[str], advice: str = "") -> None:
        self.column = column
        self.header = names = [name for name in header if name.strip()]
        closest_name = find_closest_name(column, names) if isinstance(column, str) else None
        suggestion = f" Did you mean {quote_value(closest_name)}?" if closest_name else ""
        missing = quote_value(column) if isinstance(column, str) else f"{column}, counting from 0"
        super().__init__(
            location,
            f"there is no column {missing}.{suggestion} Columns: {format_list(names) or 'none'}.{advice}",
        )


class ColumnTypeError(DataError):
    """The `column` that is read for `role` has a type that cannot be converted to text."""

    def __init__(self, location: str, role: str, column: str, cause: str) -> None:
        super().__init__(location, f"the column {quote_value(column)} cannot be read as text: {cause}.")
        self.role, self.column = role, column


def get_file_columns(file: Path) -> dict[str, str]:
    """Return the `$file` and `$folder` values of `file`, whose name need not be valid UTF-8."""
    path = os.fsencode(os.path.abspath(file)).decode(errors="replace")  # noqa: PTH100, which would follow links
    directory, name = path.split(os.sep)[-2:]  # noqa: PTH206, which is slow for many files
    return {FILE: name, DIRECTORY: directory}


def find_column_index(column: Column, header: Sequence[str], location: str) -> int | None:
    """Return the index of `column` in `header`. An exact match takes precedence over a normalized one."""
    if isinstance(column, int):
        return column if 0 <= column < len(header) else None
    key = normalize_name(column)
    matches = [index for index, name in enumerate(header) if name == column]
    matches = matches or [index for index, name in enumerate(header) if normalize_name(name) == key]
    if len(matches) > 1:
        raise FileParseError(
            location, f"{len(matches)} columns are named {quote_value(column)}. Rename all but one."
        )
    return matches[0] if matches else None


def find_column_indexes(columns: ColumnSelection, header: Sequence[str], location: str) -> dict[str, int]:
    """Return the index in `header` of each role's column, or raise `MissingColumnError`."""
    indexes = {}
    for role, column in columns.items():
        if (index := find_column_index(column, header, location)) is None:
            raise MissingColumnError(location, column, header)
        indexes[role] = index
    return indexes


def find_key_path(column: Column, value: Any, location: str) -> KeyPath | None:
    """Return the key path of `column` in `value`. A literal key takes precedence over a dotted path."""
    if isinstance(value, list):
        prefix, _, rest = str(column).partition(".")
        if not (prefix.isdecimal() and int(prefix[:9]) < len(value)):
            return None
        step: str | int = int(prefix[:9])
    elif isinstance(value, dict):
        keys = list(value)
        if (index := find_column_index(column, keys, location)) is not None:
            return (keys[index],)
        prefix, _, rest = str(column).partition(".")
        if not rest or (index := find_column_index(prefix, keys, location)) is None:
            return None
        step = keys[index]
    else:
        return None
    inner = find_key_path(rest, value[step], location) if rest else ()
    return None if inner is None else (step, *inner)


def get_nested_value(keys: KeyPath, value: Any) -> Any:
    return reduce(getitem, keys, value)


def list_leaf_names(value: Mapping[str, object]) -> Iterator[str]:
    """Yield the keys of `value`, and the dotted paths of its children's keys."""
    for key, inner in value.items():
        yield key
        if isinstance(inner, dict):
            yield from (f"{key}.{name}" for name in inner)


def iter_batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def add_row_numbers(frame: pl.DataFrame, first_row_number: int) -> pl.DataFrame:
    return frame.with_row_index("row", first_row_number)


def reject_rows(
    location: str | None,
    rows: pl.DataFrame,
    cause: str | Callable[[dict[str, Any]], str],
    show_count: bool = False,
) -> None:
    """Raise `DataError` for the first of `rows`, if there is one.

    Args:
        location: The file that holds the rows, or None to use the `location` column.
        rows: The invalid rows. The `row` column, if present, is the row number.
        cause: A message in which `{}` stands for the `cell` column, or a function of the row.
        show_count: Whether the message also states how many rows are invalid.
    """
    if rows.is_empty():
        return
    first = rows.row(0, named=True)
    if callable(cause):
        cause = cause(first)
    elif "cell" in first:
        cause = cause.replace("{}", quote_value(first["cell"]), 1)
    if show_count and rows.height > 1:
        cause += f" {rows.height:,} rows have this error."
    raise DataError(first["location"] if location is None else location, cause, first.get("row"))
