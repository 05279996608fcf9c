"""Columns that are JSONPaths (RFC 9535), in any format that can hold nested values or their JSON."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl

from goldspec import limits
from goldspec.config.field_types import Column
from goldspec.errors import GoldspecError, format_list, get_first_line, quote_value
from goldspec.sources.formats.scalars import format_id, format_scalar, to_text
from goldspec.sources.formats.table import ColumnSelection, DataError, MissingColumnError, Table
from goldspec.sources.formats.text import LONE_SURROGATE
from goldspec.text.literals import parse_literal

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery

WHOLE_ROW, KEY = "$", "$key"
"""Virtual columns of a JSON file: a row's source text, and its key in the enclosing object or array."""

# These roles collect their matches into a list. Any other role accepts a single match.
_LIST_ROLES = (
    "labels",
    "tokens",
    "options",
    "option_keys",
    "spans",
    "span_confidence",
    "answer",
    "alternative",
)
_STRING_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")


def is_path(column: Column) -> bool:
    return isinstance(column, str) and column.startswith(("$.", "$["))


@lru_cache(64)
def compile_path(path: str) -> "JSONPathQuery":
    """Compile `path`, rejecting expressions whose cost could grow much faster than the data."""
    import jsonpath_rfc9535

    without_strings = _STRING_LITERAL.sub("", path[: limits.PATH_CHARACTERS])
    if len(path) > limits.PATH_CHARACTERS or without_strings.count("..") > limits.PATH_DESCENTS:
        limit = f'{limits.PATH_CHARACTERS:,} characters, and ".." {limits.PATH_DESCENTS} times'
        raise GoldspecError(f"the JSONPath {quote_value(path)} exceeds the limit of {limit}.")
    if (
        re.search(r"\b(match|search)\(|.\$", without_strings, re.DOTALL)
        or len(re.findall(r"\[[^?\]]*,", without_strings)) > 1
    ):
        cause = "match(), search(), a second $, or more than one list of selectors"
        raise GoldspecError(
            f"the JSONPath {quote_value(path)} has {cause}, whose cost is unbounded. Remove it."
        )
    try:
        return jsonpath_rfc9535.compile(path)
    except (jsonpath_rfc9535.JSONPathError, RecursionError) as error:
        raise GoldspecError(f"{quote_value(path)} is not a JSONPath: {get_first_line(error)}.") from error


def find_matches(path: str, value: Any, location: str) -> list[tuple[Any, Any]]:
    """Return each match of `path` in `value` as (last key or index, matched value)."""
    from jsonpath_rfc9535 import JSONPathError

    try:
        return [
            (node.location[-1] if node.location else None, node.value)
            for node in compile_path(path).finditer(value)
        ]
    except (JSONPathError, RecursionError) as error:
        raise DataError(location, f"the data is nested too deeply for {quote_value(path)}.") from error


def read_with_json_paths(read: Callable[[ColumnSelection], Table], columns: ColumnSelection) -> Table:
    """Call `read`, and evaluate those of `columns` that are JSONPaths."""
    paths = {role: str(column) for role, column in columns.items() if is_path(column)}
    if not paths:
        return read(columns)
    plain_columns = {role: column for role, column in columns.items() if role not in paths}
    # Header detection needs column names, so use each path's first key as one.
    root_keys = {re.split(r"[.\[\]]", path[2:])[0].strip("'\"") for path in paths.values()}
    try:
        table = read(plain_columns | {WHOLE_ROW: WHOLE_ROW})
    except MissingColumnError as error:
        if error.column != WHOLE_ROW:
            raise
        root_columns = [
            name
            for name in error.header
            if name in root_keys or any(f"{name!r}" in path.replace('"', "'") for path in paths.values())
        ]
        table = read(plain_columns | {f"${name}": name for name in root_columns or root_keys})
    return replace(table, batches=evaluate_paths(table, paths))


def evaluate_paths(table: Table, paths: dict[str, str]) -> Iterator[pl.DataFrame]:
    """Yield each batch with the matches of `paths`, by role, in place of its `$` and `$<name>` columns."""
    unmatched = dict(paths)
    for batch in table.batches:
        json_columns = batch.select(pl.col(r"^\$.*$"))
        cells: dict[str, list[str | None]] = {role: [] for role in paths}
        for row_number, *texts in zip(batch["row"], *map(to_text, json_columns), strict=True):
            location = f"{table.location}, row {row_number}"
            value = _parse_row(dict(zip(json_columns.columns, texts, strict=True)), location)
            for role, path in paths.items():
                if values := [match for _, match in find_matches(path, value, location)]:
                    unmatched.pop(role, None)
                cells[role].append(_format_matches(role, path, values, location))
        try:
            yield batch.drop(json_columns.columns).with_columns(
                pl.Series(role, column, pl.String) for role, column in cells.items()
            )
        except UnicodeError as error:
            raise DataError(table.location, f"a string {LONE_SURROGATE}.") from error
    for path in unmatched.values():
        raise MissingColumnError(
            table.location, path, table.header, " The JSONPath matches nothing in any row."
        )


def _parse_row(texts: dict[str, str], location: str) -> object:
    if WHOLE_ROW not in texts:
        return {
            name[1:]: parse_literal(text) or text if text.startswith(("[", "{")) else text
            for name, text in texts.items()
        }
    row = parse_literal(texts[WHOLE_ROW])
    if row is None:
        raise DataError(location, "truncated or invalid JSON value.")
    if not isinstance(row, dict):
        return row
    row.pop(KEY, None)
    return row.get(WHOLE_ROW, row)


def _format_matches(role: str, path: str, values: list[Any], location: str) -> str | None:
    values = [match for match in values if match is not None and match == match]
    role_name = role.rpartition(":")[2].partition(".")[0]  # a role may be `<head>:answer` or `labels.0`
    if role_name in _LIST_ROLES and (len(values) > 1 or (values and path.endswith("*]"))):
        values = [[item for match in values for item in (match if isinstance(match, list) else [match])]]
    if len(values) > 1:
        raise DataError(
            location,
            f"{quote_value(path)} has {len(values)} matches, {format_list(values, 2)}. Expected one.",
        )
    return format_value(role, values[0]) if values else None


def format_value(role: str, value: object) -> str | None:
    """Format a parsed `value` as a cell of the column for `role`. A list or an object becomes JSON."""
    if value is None or value != value:
        return None
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
    return (format_id if role == "id" else format_scalar)(value)
