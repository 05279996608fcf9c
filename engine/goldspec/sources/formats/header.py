"""Header detection in the first rows of a delimited file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.errors import format_list
from goldspec.sources.formats.table import (
    LABELS,
    ColumnSelection,
    FileParseError,
    MissingColumnError,
    find_column_index,
    reject_rows,
)
from goldspec.text.normalization import normalize_name

SAMPLE_ROW_COUNT = 1000
Row = Sequence[str]
Grid = Sequence[Row]

TEXT_NAMES = (
    *("text", "sentence", "comment", "comment_text", "content", "message", "utterance", "review", "tweet"),
    "body",
)
LABEL_NAMES = (
    *("label_names", "label_name", "label_text", "labels", "label", "gold", "category", "class", "intent"),
    *("emotion", "sentiment", "topic", "tags", "tag", "target"),
)
_COMMON_COLUMN_NAMES = {*TEXT_NAMES, *LABEL_NAMES, "id", "index"}
_TEXT_NAME_WORDS = {
    *TEXT_NAMES,
    *("email", "mail", "sms", "post", "ticket", "user", "customer", "input", "raw", "full", "original"),
}
NUMBERS = re.compile(r"[-\d.,;|\[\] ]*\d[-\d.,;|\[\] ]*")
_MAX_NAME_WORDS = 3
_WORDS = re.compile(r"[A-Za-z_]\w*([ -][A-Za-z]\w*)*", re.ASCII)
_COLUMN_NAME = re.compile(r"([^\W\d][\w .:-]*)?")
_MIN_ROWS_FOR_OUTLIER = 5


class Header(NamedTuple):
    """The column `names`, the title and header rows, and the sample of rows that was searched."""

    names: Sequence[str]
    leading_rows: Grid
    sample_rows: Grid

    @property
    def data_start(self) -> int:
        return len(self.leading_rows)


def is_filled(row: Sequence[str]) -> bool:
    return any(cell.strip() for cell in row)


def get_modal_width(grid: Grid) -> tuple[float, int]:
    """Return the proportion of non-blank rows with the most common field count, and that count."""
    widths = Counter(len(row) for row in grid if is_filled(row))
    width, row_count = widths.most_common(1)[0] if widths else (0, 0)
    return row_count / max(widths.total(), 1), width


def find_named_row(grid: Grid, columns: ColumnSelection, read_options: ReadOptions) -> int | None:
    """Return the index of the first row that contains every column name."""
    names = [column for column in columns.values() if isinstance(column, str)] or read_options.header
    keys = set(map(normalize_name, names))
    matching_indexes = (
        index
        for index, row in enumerate(grid)
        if len(row) >= len(keys) and keys <= set(map(normalize_name, row))
    )
    return next(matching_indexes, None) if keys else None


def find_header(grid: Grid, columns: ColumnSelection, read_options: ReadOptions, location: str) -> Header:
    """Locate the header in `grid`, or raise `FileParseError` if it is missing or ambiguous."""
    if not any(map(is_filled, grid)):
        raise FileParseError(location, "the file has no rows.")
    if (
        read_options.has_header is not False
        and (index := find_named_row(grid, columns, read_options)) is not None
    ):
        _reject_data_above_header(grid, index, columns, read_options, location)
        names, data_start = grid[index], index + 1
    elif read_options.header:
        _reject_mismatched_header(grid, columns, read_options, location)
        names, data_start = read_options.header, 0
    else:
        names, data_start = _find_unnamed_header(grid, columns, read_options, location)
    return Header(_fit_names_to_rows(names, grid[data_start:]), grid[:data_start], grid)


def _fit_names_to_rows(names: Sequence[str], rows: Grid) -> Sequence[str]:
    """Pad or trim `names` when only the header, or only the data, has empty trailing columns."""
    proportion, width = get_modal_width(rows)
    can_resize = (
        proportion == 1
        and not is_filled(names[width:])
        and not any(is_filled(row[len(names) :]) for row in rows)
    )
    return [*names, *repeat("", width)][:width] if can_resize else names


def _find_unnamed_header(
    grid: Grid, columns: ColumnSelection, read_options: ReadOptions, location: str
) -> tuple[Sequence[str], int]:
    """Return the names and the index of the first data row, when no row contains the column names."""
    index = next(index for index, row in enumerate(grid) if is_filled(row))
    has_header = (
        _detect_header_row(grid[index:], columns, read_options)
        if read_options.has_header is None
        else read_options.has_header
    )
    names = list(map(str, range(get_modal_width(grid)[1]))) if has_header is False else grid[index]
    for column in columns.values():
        if find_column_index(column, names, location) is None:
            advice = ' If the file has no header row, name its columns with "header".'
            may_have_titles = isinstance(column, str) and has_header is not False
            raise MissingColumnError(
                location, column, grid[find_first_full_row(grid)] if may_have_titles else names, advice
            )
    if has_header is None:
        raise FileParseError(
            location,
            f"{format_list(names, 5)} could be a header or data. "
            'Set "header: true" or "header: false", or select the columns by name.',
            index + 1,
        )
    return names, index + 1 if has_header else 0


def _detect_header_row(grid: Grid, columns: ColumnSelection, read_options: ReadOptions) -> bool | None:
    """Return whether the first row is a header, based on its label cell, or None if ambiguous.

    A row of 0, 1, 2 is ambiguous, since pandas writes such a header.
    """
    first_row, label_index = grid[0], columns.get(LABELS)
    is_range = list(first_row) == list(map(str, range(len(first_row))))
    is_by_index = all(isinstance(column, int) and column < len(first_row) for column in columns.values())
    if is_range or not is_by_index or not isinstance(label_index, int):
        return None
    if has_label_cell(first_row, label_index, grid[1:], read_options.labels):
        return detect_header_with_label(first_row, label_index, grid[1:])
    return True if normalize_name(first_row[label_index]) in LABEL_NAMES else None


def detect_header_with_label(row: Row, label_index: int, rows_below: Grid) -> bool | None:
    """Decide whether `row` is a header although its label cell is a label, as in `message,spam`.

    Return True if it has a common name for a text column above multi-word texts, None if it could be either,
    and False if it is data.
    """
    if not are_all_short(row):
        return False
    has_outlier = False
    for index, cell in enumerate(row):
        if index == label_index or not _WORDS.fullmatch(cell.strip()):
            continue
        word_counts = [len(text.split()) for text in get_column_keys(rows_below, index)]
        if _is_text_column_name(cell):
            if sum(count > 1 for count in word_counts) * 2 > len(word_counts):
                return True
            has_outlier = True
        max_name_words = 1 if len(cell.split()) == 1 else _MAX_NAME_WORDS
        has_outlier |= len(word_counts) >= _MIN_ROWS_FOR_OUTLIER and min(word_counts) > max_name_words
    return None if has_outlier or has_known_column_names(row) else False


def _is_text_column_name(cell: str) -> bool:
    """Return whether `cell` is a common name for a text column, or a compound such as `Email body`."""
    words = set(re.split("[ _-]+", normalize_name(cell)))
    return words <= _TEXT_NAME_WORDS and not words.isdisjoint(TEXT_NAMES)


def find_first_full_row(grid: Grid) -> int:
    """Return the index of the most likely header, assuming that title rows have fewer non-blank cells."""
    filled_counts = [sum(bool(cell.strip()) for cell in row[1:]) + is_filled(row) for row in grid]
    common_count = Counter(filter(None, filled_counts)).most_common(1)[0][0]
    width = get_modal_width(grid)[1]
    return next(
        (
            index
            for index, row in enumerate(grid)
            if len(row) == width and filled_counts[index] >= common_count
        ),
        0,
    )


def _reject_mismatched_header(
    grid: Grid, columns: ColumnSelection, read_options: ReadOptions, location: str
) -> None:
    """Raise if `read_options.header` is set but the first row is a header that lacks a named column."""
    first, *rows_below = filter(is_filled, grid)
    pairs = zip(first, read_options.header, strict=False)
    has_similar_names = (
        sum(normalize_name(cell) == normalize_name(name) for cell, name in pairs) * 2
        >= len(read_options.header)
        > 1
    )
    label_index = (
        find_column_index(columns[LABELS], read_options.header, location) if LABELS in columns else None
    )
    is_header = label_index is not None and (
        detect_header_with_label(first, label_index, rows_below)
        if has_label_cell(first, label_index, rows_below, read_options.labels)
        else has_known_column_names(first)
    )
    if has_similar_names or is_header:
        advice = ' The first row looks like a header. If not, select columns by index, with "header: false".'
        for column in columns.values():
            if isinstance(column, str) and find_column_index(column, first, location) is None:
                raise MissingColumnError(location, column, first, advice)


def _reject_data_above_header(
    grid: Grid, header_index: int, columns: ColumnSelection, read_options: ReadOptions, location: str
) -> None:
    """Raise if a row before `header_index`, which would be skipped as a title, is data."""
    label_index = (
        find_column_index(columns[LABELS], grid[header_index], location)
        if LABELS in columns and header_index
        else None
    )
    label_cells = (
        row[label_index]
        for row in grid[header_index + 1 :]
        if label_index is not None and label_index < len(row)
    )
    labels = set(map(normalize_name, label_cells)) - {""} | read_options.labels
    for number, row in enumerate(grid[:header_index], 1):
        filled_count = sum(bool(cell.strip()) for cell in row)
        has_label = (
            label_index is not None
            and len(row) == len(grid[header_index])
            and normalize_name(row[label_index]) in labels
        )
        if (has_label and filled_count > 1) or 0 < len(read_options.header) <= filled_count:
            raise FileParseError(
                location,
                f"this row is data, but the header is on row {header_index + 1}. "
                'Remove one of them. If both are data, select the columns by index, with "header: false".',
                number,
            )


def select_data_rows(
    frame: pl.DataFrame, header: Header, indexes: Mapping[str, int], location: str
) -> pl.DataFrame:
    """Select the columns at `indexes` by role, drop blank rows, and reject a repeated header.

    `frame` has `row`, and a text column named after each column index.
    """
    all_indexes = range(len(header.names))
    # Concatenated files may have been given new ids, so a repeated header can differ in its id.
    non_id_indexes = [index for index in all_indexes if index != indexes.get("id")]
    compared = _get_content_indexes(indexes) or (non_id_indexes if len(non_id_indexes) > 1 else all_indexes)
    # Only a row with a short cell can be blank or a header, and a length is cheap to compute.
    max_bytes = len(f"\ufeff{header.names[compared[0]]}".encode())
    candidates = frame.filter(pl.col(str(compared[0])).str.strip_chars().str.len_bytes() <= max_bytes)
    if candidates.height:
        is_blank = pl.all_horizontal(pl.col(list(map(str, all_indexes))).str.strip_chars() == "")
        is_header = pl.all_horizontal(
            pl.col(str(index)).str.strip_prefix("\ufeff").str.strip_chars().str.to_lowercase()
            == header.names[index].strip().lower()
            for index in compared
        )
        if header.data_start and len(compared) > 1:
            repeats = candidates.filter(is_header, ~is_blank)
            reject_rows(location, repeats, "this row repeats the header. Remove it.")
        if (blank_rows := candidates.filter(is_blank)["row"]).len():
            frame = frame.filter(~pl.col("row").is_in(blank_rows.implode()))
    return frame.select("row", **{role: str(index) for role, index in indexes.items()})


def has_same_columns(grid: Grid, header: Header, indexes: Mapping[str, int]) -> bool:
    """Return whether `grid`, the first rows of another sheet, has data in the columns at `indexes`."""
    rows = list(filter(is_filled, grid))
    if not header.data_start:
        # Without column names, compare the widths and the labels.
        index = indexes.get(LABELS)
        has_same_width = bool(rows) and len(rows[0]) == len(header.names)
        return has_same_width and (
            index is None
            or not set(get_column_keys(rows, index)).isdisjoint(get_column_keys(header.sample_rows, index))
        )
    # One shared name, such as `id`, is not evidence of the same table.
    compared = _get_content_indexes(indexes) or (
        indexes.values() if len(indexes) > 1 else range(len(header.names))
    )
    names = {normalize_name(header.names[index]) for index in compared} - {""}
    return any(names <= set(map(normalize_name, row)) for row in rows[:-1])


def _get_content_indexes(indexes: Mapping[str, int]) -> list[int]:
    """Return the indexes of the state and label columns, or none unless `indexes` has both roles."""
    state = [index for role, index in indexes.items() if role.startswith("state.")]
    labels = [index for role, index in indexes.items() if role.startswith("labels.")]
    return state + labels if state and labels else []


def get_column_keys(rows: Grid, index: int) -> list[str]:
    return [normalize_name(row[index]) for row in rows if index < len(row) and row[index].strip()]


def has_label_cell(row: Row, index: int, rows_below: Grid, known_labels: Collection[str]) -> bool:
    """Return whether `row[index]` is numeric, or has only labels from `known_labels` or `rows_below`."""
    cell = normalize_name(row[index]) if index < len(row) else ""
    # Exclude repeats of the header, possibly with another id, so that a column name is not taken as a label.
    keys = list(map(normalize_name, row))
    rows_below = [other for other in rows_below if not _is_repeat(other, keys)]
    labels = {*get_column_keys(rows_below, index), *known_labels}
    return (
        cell in labels
        or bool(NUMBERS.fullmatch(cell))
        or set(map(normalize_name, re.split("[,;|]", cell))) <= labels
    )


def _is_repeat(row: Row, header_keys: Sequence[str]) -> bool:
    """Return whether `header_keys` are plausible column names and `row` equals them, ignoring numbers."""
    pairs = [pair for pair in zip(row, header_keys, strict=False) if not NUMBERS.fullmatch(pair[0])]
    is_equal = len(pairs) > 1 and all(normalize_name(cell) == key for cell, key in pairs)
    return is_equal and are_all_short(header_keys) and all(map(_COLUMN_NAME.fullmatch, header_keys))


def has_known_column_names(row: Row) -> bool:
    """Return whether a cell is a common column name, and every cell is short enough to be a name."""
    return any(normalize_name(cell) in _COMMON_COLUMN_NAMES for cell in row) and are_all_short(row)


def are_all_short(cells: Row) -> bool:
    return all(
        len(cell.split()) <= _MAX_NAME_WORDS and not cell.strip().endswith((".", "!")) for cell in cells
    )
