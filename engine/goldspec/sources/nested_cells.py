"""Operations on a column of nested values, whether they are typed or serialized."""

import json
from contextlib import suppress
from typing import Any

import polars as pl

from goldspec.config.field_types import Column
from goldspec.errors import quote_value
from goldspec.sources.formats.json_paths import format_value
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError, find_key_path, get_nested_value
from goldspec.sources.formats.text import LONE_SURROGATE
from goldspec.text.literals import parse_list, parse_literal

Cells = pl.Series | list[Any]
"""A typed column, or the Python values of a parsed one, which may mix types."""


def flatten_lists(
    cells: Cells, row_numbers: pl.Series, column: Column, location: str
) -> tuple[pl.Series, Cells]:
    """Return the length of each list in `cells`, and all the elements. An empty list contributes one null."""
    if isinstance(cells, pl.Series) and isinstance(cells.dtype, pl.List):
        return cells.list.len().fill_null(0), cells.explode(empty_as_null=True, keep_nulls=True)
    lists = list(map(_parse_cell, to_text(cells) if isinstance(cells, pl.Series) else cells))
    for index, items in enumerate(lists):
        if not isinstance(items, list):
            cause = f"explode needs a list in {quote_value(column)}, not {quote_value(cells[index])}."
            raise DataError(location, cause, row_numbers[index])
    lengths = pl.Series(list(map(len, lists)), dtype=pl.UInt32)
    return lengths, [item for items in lists for item in items or [None]]


def _parse_cell(cell: object) -> Any:
    if not isinstance(cell, str):
        return [] if cell is None else cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # Try `parse_list` first, since a Python literal would join NumPy's ['a' 'b'] into one string.
    items = parse_list(cell.strip())
    return parse_literal(cell.strip()) if items is None else items


def select_path(cells: Cells, path: str, location: str) -> tuple[Cells, bool]:
    """Return the value at the dotted `path` in each of `cells`, and whether any of them has that path."""
    if not path:
        return cells, True
    if isinstance(cells, pl.Series):
        from goldspec.sources.formats.arrow import build_skeleton, select_nested

        keys = find_key_path(path, build_skeleton(cells.clear().to_arrow().type), location)
        return (select_nested(cells, keys), True) if keys else ([None] * len(cells), False)
    values, is_found = [], False
    for cell in cells:
        keys = (path,) if isinstance(cell, dict) and path in cell else find_key_path(path, cell, location)
        values.append(get_nested_value(keys, cell) if keys else None)
        is_found = is_found or bool(keys)
    return values, is_found


def list_keys(cells: Cells) -> list[str]:
    """Return the keys of the first object in `cells`."""
    return next((list(map(str, cell)) for cell in cells if isinstance(cell, dict)), [])


def gather_cells(cells: Cells, indexes: pl.Series) -> Cells:
    return cells.gather(indexes) if isinstance(cells, pl.Series) else [cells[index] for index in indexes]


def to_series(cells: Cells, role: str, location: str) -> pl.Series:
    """Return `cells` as a column. Parsed values become the text that a JSON file would give for `role`."""
    if isinstance(cells, pl.Series):
        return cells
    try:
        return pl.Series(
            [cell if isinstance(cell, str) else format_value(role, cell) for cell in cells], dtype=pl.String
        )
    except UnicodeError as error:
        raise DataError(location, f"a string {LONE_SURROGATE}.") from error
