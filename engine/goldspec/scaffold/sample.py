"""Read a sample of one table, detecting its delimiter, its header and its lists of questions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.errors import GoldspecError, format_list
from goldspec.scaffold.init_options import AmbiguousInputError, InitOptions, Keys, format_flags
from goldspec.scaffold.profile import CONVENTIONS, Field, flatten_field, format_path_segment
from goldspec.sources.columns.class_labels import get_class_label_names
from goldspec.sources.formats import header
from goldspec.sources.formats.json_paths import KEY
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import ColumnSelection, ColumnTypeError, FileParseError, Table
from goldspec.sources.resolvers.file_sets import ParallelFiles
from goldspec.sources.resolvers.parts import Part, read_part
from goldspec.text.literals import parse_list, parse_literal

_SAMPLE_ROW_COUNT = 1500


class EmptyTableError(GoldspecError):
    """A file has no data rows."""


class Sample(NamedTuple):
    """The top-level columns in `frame`, their profiled `fields`, and the source `keys` that read them."""

    table: Table
    frame: pl.DataFrame
    fields: list[Field]
    keys: Keys
    has_header: bool


def read_sample(part: Part, read_options: ReadOptions, options: InitOptions) -> Sample:
    table = read_part(part, replace(read_options, has_header=False), {})
    explicit_columns = [str(column) for column in (*options.state, *options.labels, options.id)]
    has_header = list(table.header[:1]) != ["0"]
    keys: Keys = {}
    if table.sample_rows:
        delimiter = table.delimiter if len(table.header) > 1 else None
        has_other_delimiter = re.search("[,;|]", "".join(table.sample_rows[0]))
        if delimiter and delimiter != "\t" and has_other_delimiter and not read_options.delimiter:
            _reject_ambiguous_delimiter(part, read_options, table.location)
        row = _find_header_row(table, explicit_columns)
        has_header = bool(row)
        keys = {"delimiter": delimiter} if delimiter and not row else {}
        read_options = replace(read_options, delimiter=delimiter, header=tuple(row), has_header=has_header)
        table = read_part(part, read_options, {})
    names = [name.strip() for name in table.header]
    indexes = [index for index, name in enumerate(names) if has_header or name != KEY]
    frame = _read_rows(part, read_options, {str(index): index for index in indexes})
    unique_names = [name if has_header and names.count(name) == 1 else "" for name in names]
    columns = {index: unique_names[index] for index in indexes if str(index) in frame.columns}
    frame = frame.select(map(str, columns))
    header_rows = frame.head(len(list(takewhile(_is_header_continuation, frame[:-1].iter_rows()))))
    values = [_parse_cells(frame[str(index)][header_rows.height :]) for index in columns]
    record_keys = [name or index for index, name in columns.items()]
    records = [dict(zip(record_keys, row, strict=True)) for row in zip(*values, strict=True)]
    while list_paths := _find_question_lists(records[0]):
        keys["explode"] = [*keys.get("explode", []), *map(".".join, list_paths)]
        records = [child for record in records for child in _explode(record, list_paths)]
        del records[2 * _SAMPLE_ROW_COUNT :]
        if not records:
            raise EmptyTableError(f"{table.location}: the lists of questions are empty.")
    is_dotted = table.leading_rows is None and not isinstance(part.content, ParallelFiles)
    fields: list[Field] = []
    for index, name in columns.items():
        matches = [[] if record[name or index] is None else [record[name or index]] for record in records]
        class_names = get_class_label_names(table.features, [name]) or ()
        header_cells = [cell.strip() for cell in header_rows[str(index)] if cell]
        field = Field(name or index, (name,) if name else (), matches, index, class_names, header_cells)
        fields += flatten_field(field, "$" + format_path_segment(name), is_dotted) if name else [field]
    for path in explicit_columns if "explode" not in keys else ():
        if path[:2] in ("$.", "$[") and all(field.column != path for field in fields):
            # A JSONPath returns all of its matches only in a label role.
            cells = _parse_cells(_read_rows(part, read_options, {"labels.0": path})["labels.0"])
            fields.append(Field(path, (path,), [[cell] for cell in cells]))
    frame = frame.select(pl.col(str(index)).alias(name) for index, name in columns.items() if name)
    return Sample(table, frame, [field for field in fields if field.counts], keys, has_header)


def _reject_ambiguous_delimiter(part: Part, read_options: ReadOptions, location: str) -> None:
    """Raise if several delimiters that also occur in prose each produce a constant field count."""
    suggestions = []
    for delimiter in ",;|":
        table = read_part(part, replace(read_options, delimiter=delimiter, has_header=False), {})
        proportion, width = header.get_modal_width(table.sample_rows)
        if proportion == 1 and width > 1:
            suggestions.append(format_flags("--delimiter", [delimiter]))
    if len(suggestions) > 1:
        raise AmbiguousInputError(location, "the delimiter is ambiguous", suggestions)


def _find_header_row(table: Table, explicit_columns: Sequence[str]) -> header.Row:
    """Return the first full row if it does not fit the profile of the rows below, or else no names."""
    grid = table.sample_rows
    if len(grid[0]) > header.get_modal_width(grid)[1] and all(grid[0]) and header.are_all_short(grid[0]):
        return grid[0]
    row_index = header.find_first_full_row(grid)
    row, rows_below = grid[row_index], grid[row_index + 1 :]
    is_named = any(name in row for name in explicit_columns if not name.isdecimal())
    if is_named or not rows_below or list(row) == list(map(str, range(len(row)))):
        return row
    may_be_names = all(len(cell.split()) < 13 and not header.NUMBERS.fullmatch(cell) for cell in row)
    detections = []
    for index, cell in enumerate(row):
        values = header.get_column_keys(rows_below, index)
        if not values or not cell.strip():
            continue
        is_repetitive = len(set(values)) * 2 <= len(values)
        if all(map(header.NUMBERS.fullmatch, values)) and re.search(r"[^\W\d]", cell) and may_be_names:
            return row
        if header.has_label_cell(row, index, rows_below, ()):
            detections.append(header.detect_header_with_label(row, index, rows_below))
        elif is_repetitive and may_be_names and len(set(values)) * 10 < len(values):
            detections.append(True if header.are_all_short(row) else None)
    keys = [Field(cell, (cell,), [[]]) for cell in row]
    known = [key for key in keys if key.is_named("id", "label", "answer") or key.has_word("input", "task")]
    if True in detections or (may_be_names and len(known) > bool(detections) and header.are_all_short(row)):
        return row
    if False in detections or not may_be_names:
        return ()
    if not detections and not any(cell.strip().endswith((".", "!")) for cell in row):
        return row
    raise GoldspecError(
        f"{table.location}, row {row_index + 1}: {format_list(row, 5)} could be a header or data. "
        'For a header, pass one of its names to --labels. For data, add a header with "text" and "label".'
    )


def _is_header_continuation(row: Sequence[object]) -> bool:
    """Return whether `row` has only column types, such as `string`, or flags, such as `class`."""
    cells = (str(cell).strip() for cell in row if cell is not None)
    return all(re.fullmatch(CONVENTIONS["header_cell"], cell) for cell in cells if cell)


def _read_rows(part: Part, read_options: ReadOptions, columns: ColumnSelection) -> pl.DataFrame:
    """Sample the first batch: leading rows, to detect votes, and evenly spaced rows, for sorted data."""
    table = read_part(part, read_options, columns)
    try:
        batch = next((batch for batch in table.batches if batch.height), None)
    except ColumnTypeError as error:
        return _read_rows(part, read_options, {role: columns[role] for role in columns if role != error.role})
    except FileParseError:
        # The ragged parser is slow, so it is only a fallback.
        if read_options.ragged or not read_options.delimiter:
            raise
        return _read_rows(part, replace(read_options, ragged=True), columns)
    if batch is None or not columns:
        raise EmptyTableError(f"{table.location}: the file has no rows.")
    tail = batch[_SAMPLE_ROW_COUNT:]
    return pl.concat([batch[:_SAMPLE_ROW_COUNT], tail.gather_every(tail.height // _SAMPLE_ROW_COUNT + 1)])


def _parse_cells(column: pl.Series) -> list[Any]:
    """Parse `column` as lists or objects only if every cell is one, since text may start with a bracket."""
    cells = to_text(column).str.strip_chars().to_list()
    if all(cell.startswith(("[", "{")) for cell in cells if cell):
        parsed = {cell: parse_literal(cell) or parse_list(cell) for cell in set(cells) if cell}
        if all(isinstance(value, list | dict) for value in parsed.values()):
            return list(map(parsed.get, cells))
    return [cell or None for cell in cells]


def _find_question_lists(record: dict[Any, Any], path: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """Return the paths of the outermost list that contains questions, and of the lists parallel to it."""
    for key, value in record.items():
        if key == "questions" and value and isinstance(value, list):
            lengths = {name: len(other) for name, other in record.items() if isinstance(other, list)}
            is_parallel = not isinstance(value[0], dict) or "answers" in lengths
            names = [name for name in lengths if lengths[name] == len(value)] if is_parallel else [key]
            return [(*path, name) for name in names]
        if isinstance(value, dict) and (paths := _find_question_lists(value, (*path, str(key)))):
            return paths
        is_objects = isinstance(key, str) and value and isinstance(value, list) and isinstance(value[0], dict)
        has_questions = is_objects and (_has_question(value[0]) or _find_question_lists(value[0]))
        if has_questions and not _has_question(record):
            return [(*path, key)]
    return []


def _has_question(record: dict[Any, Any]) -> bool:
    return any(re.fullmatch(CONVENTIONS["names"]["question"], str(key).lower()) for key in record)


def _explode(record: Any, paths: Sequence[tuple[str, ...]]) -> list[dict[Any, Any]]:
    """Return a copy of `record` per element of the sibling lists at `paths`."""
    if not isinstance(record, dict):
        return []
    keys = [path[0] for path in paths]
    if len(paths[0]) > 1:
        return [
            record | {keys[0]: child} for child in _explode(record.get(keys[0]), [path[1:] for path in paths])
        ]
    lists = (record.get(key) or [] for key in keys)
    return [record | dict(zip(keys, elements, strict=True)) for elements in zip(*lists, strict=False)]
