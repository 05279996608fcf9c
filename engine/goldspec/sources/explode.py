"""The row transform `explode`: one row per element of a source's list columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from goldspec.config.field_types import Column
from goldspec.errors import quote_value
from goldspec.sources import nested_cells
from goldspec.sources.formats.json_paths import evaluate_paths, is_path
from goldspec.sources.formats.scalars import check_exact_ids, to_text
from goldspec.sources.formats.table import ColumnSelection, DataError, MissingColumnError, Table, reject_rows
from goldspec.sources.nested_cells import Cells
from goldspec.table.hashes import hash_states
from goldspec.text.normalization import normalize_name

_PARENTS_PER_BATCH = 4096  # small, since each element repeats its parent's texts
_JSON_PATH_KEY = re.compile(r"""\.([^.\[]+)|\[\s*(?:'([^']*)'|"([^"]*)")\s*\]""")


class _ElementColumn(NamedTuple):
    """A column at `path` within the elements of the exploded column `parent`."""

    parent: Column
    path: str


def read_exploded(
    read: Callable[[ColumnSelection], Table], columns: ColumnSelection, exploded: Sequence[Column]
) -> Table:
    """Call `read`, and return one row per element of the `exploded` columns.

    Each row keeps its parent's row number, and has a `group` even if `columns` does not request one.
    """
    if not exploded:
        return read(columns)
    element_columns = {
        role: element for role, column in columns.items() if (element := _find_element(column, exploded))
    }
    nested_lists = {
        column: element
        for column in exploded
        if (element := _find_element(column, [other for other in exploded if other != column]))
    }
    parent_columns = {role: column for role, column in columns.items() if role not in element_columns}
    list_columns = {f"explode.{column}": column for column in exploded if column not in nested_lists}
    table = read({**parent_columns, **list_columns})
    list_names = {normalize_name(table.get_column_name(column)) for column in list_columns.values()}
    for name in map(table.get_column_name, parent_columns.values()):
        if normalize_name(name) in list_names - {""}:
            cause = f"{quote_value(name)} is selected by both name and index. Use only one form."
            raise DataError(table.location, cause)

    levels = defaultdict[int, dict[Column, _ElementColumn | None]](dict)
    for column in exploded:
        levels[_get_depth(column, nested_lists)][column] = nested_lists.get(column)
    batches = _iter_batches(table, [levels[depth] for depth in sorted(levels)], columns, element_columns)
    paths = {
        role: f"$['{element.parent}']{element.path}"
        for role, element in element_columns.items()
        if is_path(columns[role])
    }
    batches = evaluate_paths(replace(table, batches=batches), paths) if paths else batches
    if "id" in element_columns:
        batches = check_exact_ids(replace(table, batches=batches)).batches
    has_parent_id = "id" in parent_columns
    return replace(table, batches=(_add_id_and_group(batch, has_parent_id) for batch in batches))


def _find_element(column: Column, exploded: Sequence[Column]) -> _ElementColumn | None:
    """Return the innermost of `exploded` that contains `column`, with the rest of its path."""
    text, prefixes = str(column), {}
    if is_path(column):
        keys, offset = [], 1
        while match := _JSON_PATH_KEY.match(text, offset):
            keys.append(match[match.lastindex or 0])
            offset = match.end()
            prefixes[".".join(keys)] = text[offset:]
    else:
        keys = text.split(".")
        prefixes = {".".join(keys[:end]): ".".join(keys[end:]) for end in range(1, len(keys) + 1)}
    parents = {normalize_name(str(parent)): parent for parent in exploded}
    for prefix, path in reversed(prefixes.items()):
        if normalize_name(prefix) in parents:
            return _ElementColumn(parents[normalize_name(prefix)], path)
    return None


def _get_depth(column: Column, nested_lists: dict[Column, _ElementColumn]) -> int:
    return 1 + _get_depth(nested_lists[column].parent, nested_lists) if column in nested_lists else 0


def _iter_batches(
    table: Table,
    levels: Sequence[dict[Column, _ElementColumn | None]],
    columns: ColumnSelection,
    element_columns: dict[str, _ElementColumn],
) -> Iterator[pl.DataFrame]:
    """Yield the exploded rows. For a JSONPath, add its input as `$<parent>` for `evaluate_paths`."""
    required = [element for level in levels for element in level.values() if element]
    required += [element for role, element in element_columns.items() if not is_path(columns[role])]
    missing: dict[_ElementColumn, list[str]] = {element: [] for element in required}
    elements: dict[Column, Cells] = {}

    def select_cells(element: _ElementColumn) -> Cells:
        cells, is_found = nested_cells.select_path(elements[element.parent], element.path, table.location)
        if is_found:
            missing.pop(element, None)
        elif element in missing:
            keys = nested_cells.list_keys(elements[element.parent])
            missing[element] = [f"{element.parent}.{key}" for key in keys] or missing[element]
        return cells

    for parents in (chunk for batch in table.batches for chunk in batch.iter_slices(_PARENTS_PER_BATCH)):
        frame = parents.with_columns(id_suffix=pl.lit(""), is_empty=False)
        elements.clear()
        for level in levels:
            lists = {
                column: select_cells(element) if element else frame[f"explode.{column}"]
                for column, element in level.items()
            }
            frame = _explode_level(frame.drop(r"^explode\..*$"), lists, elements, table.location)
        cells = {}
        for role, element in element_columns.items():
            if is_path(columns[role]):
                name, values = f"${element.parent}", elements[element.parent]
            else:
                name, values = role, select_cells(element)
            cells[name] = nested_cells.to_series(values, name, table.location)
        yield frame.with_columns(**cells)
    for element, names in missing.items():
        raise MissingColumnError(table.location, f"{element.parent}.{element.path}", names)


def _explode_level(
    frame: pl.DataFrame, lists: dict[Column, Cells], elements: dict[Column, Cells], location: str
) -> pl.DataFrame:
    """Repeat each row of `frame` once per element of `lists`, and update `elements` to match.

    An empty list yields one row, marked `is_empty`, so that its parent is counted.
    """
    flattened = {
        column: nested_cells.flatten_lists(cells, frame["row"], column, location)
        for column, cells in lists.items()
    }
    (first_column, (lengths, _)), *others = flattened.items()
    for column, (other_lengths, _) in others:
        counts = frame.select("row", expected=lengths, actual=other_lengths)
        reject_rows(
            location,
            counts.filter(lengths != other_lengths),
            lambda row, column=column: (  # type: ignore[misc]
                f"{quote_value(first_column)} has {row['expected']} elements, but {quote_value(column)} has "
                f"{row['actual']}. The columns in explode must have equal lengths."
            ),
        )
    indexes = pl.select(element=pl.int_ranges(lengths.clip(1))).with_row_index("parent").explode("element")
    parents = indexes["parent"]
    elements.update({column: nested_cells.gather_cells(cells, parents) for column, cells in elements.items()})
    elements.update({column: cells for column, (_, cells) in flattened.items()})
    return frame[parents].with_columns(
        id_suffix=pl.col("id_suffix") + ":" + indexes["element"].cast(pl.String),
        is_empty=pl.col("is_empty") | (lengths.gather(parents) == 0),
    )


def _add_id_and_group(batch: pl.DataFrame, has_parent_id: bool) -> pl.DataFrame:
    """Derive each row's id and default group from its parent, and blank the rows of empty lists."""
    is_empty, suffix = pl.col("is_empty"), pl.col("id_suffix")
    if has_parent_id:
        parent_key = to_text(batch["id"]).str.strip_chars()
    else:
        # Unlike a row number, a hash of the parent's states is stable under reordering and across files.
        states = pl.DataFrame(map(to_text, batch.select(r"^state\..*$"))).to_struct()
        joined = batch.select("row", hash=hash_states(states)).select(pl.col("hash").str.join().over("row"))
        parent_key = hash_states(joined.to_struct())
    batch = batch.with_columns(
        pl.when(~is_empty).then(pl.col(r"^(state|options|.*labels)\..*$")).name.keep(),
        parent_key=parent_key,
    )
    parent = pl.col("parent_key")
    if has_parent_id:
        batch = batch.with_columns(id=pl.when(parent != "").then(parent + suffix))
    elif "id" in batch.columns:
        batch = batch.with_columns(id=pl.when(is_empty).then(parent + suffix).otherwise(to_text(batch["id"])))
    group = (
        pl.when(is_empty).then(parent).otherwise(to_text(batch["group"]))
        if "group" in batch.columns
        else parent
    )
    return batch.with_columns(group=group).drop("parent_key", "id_suffix", "is_empty")
