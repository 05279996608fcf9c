"""The reader and writer of xlsx sheets."""

import datetime
import io
import zipfile
import zlib
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import polars as pl
import python_calamine as calamine
from python_calamine import CalamineError, CellError

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.errors import format_list, format_suggestion, get_first_line, quote_value
from goldspec.sources.formats.header import (
    SAMPLE_ROW_COUNT,
    Grid,
    Header,
    find_header,
    has_same_columns,
    select_data_rows,
)
from goldspec.sources.formats.scalars import format_id, format_scalar
from goldspec.sources.formats.table import (
    BATCH_ROWS,
    ColumnSelection,
    DataError,
    FileParseError,
    Table,
    add_row_numbers,
    find_column_indexes,
)
from goldspec.sources.formats.xlsx_xml import CellPosition, find_uncalculated_formulas, summarize_sheet
from goldspec.text.normalization import normalize_name

_EXACT_INTEGER_LIMIT = 10**15  # a spreadsheet stores 15 significant digits
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ElementTree.ParseError)
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


class _Sheet(NamedTuple):
    name: str
    other_names: list[str]
    rows: list[list[Any]]
    uncalculated_cells: list[CellPosition]


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read `columns` from the sheet that `read_options` selects, by default the first visible one."""
    sheet = _load_sheet(path, read_options)
    try:
        header = find_header(_format_rows(sheet.rows[:SAMPLE_ROW_COUNT]), columns, read_options, str(path))
    except FileParseError as error:
        if sheet.other_names:
            error.key = "sheet"
            others = format_list(sheet.other_names)
            hint = f'The sheet read was {quote_value(sheet.name)}; "sheet" can select {others}.'
            error.cause, error.args = f"{error.cause} {hint}", (f"{error} {hint}",)
        raise
    if len(header.names) != len(sheet.rows[0]):
        raise DataError(
            path, f'the sheet has {len(sheet.rows[0])} columns, but "header" has {len(header.names)}.'
        )
    indexes = find_column_indexes(columns, header.names, str(path))
    if read_options.sheet is None and sheet.other_names and indexes:
        _reject_ambiguous_sheet(path, sheet.name, header, indexes)
    batches = _iter_batches(sheet, header, indexes, str(path))
    return Table(
        str(path),
        header.names,
        batches,
        leading_rows=header.leading_rows,
        sample_rows=header.sample_rows,
        other_sheets=sheet.other_names,
    )


def serialize_without_rows(
    path: Path, read_options: ReadOptions, columns: ColumnSelection, excluded_rows: Container[int]
) -> Iterator[bytes]:
    """Write the sheet's values except `excluded_rows`. Text never becomes a formula, link or number."""
    import xlsxwriter

    source = _load_sheet(path, read_options)
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet = workbook.add_worksheet(source.name)
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell) if cell[2] else 0)
        sheet.add_write_handler(
            CellError, lambda sheet, row, column, cell, *_: sheet.write_string(row, column, cell.value)
        )
        for cell_type, pattern in _TIME_FORMATS.items():
            style = workbook.add_format({"num_format": pattern})
            sheet.add_write_handler(
                cell_type,
                lambda sheet, row, column, cell, *_, style=style: sheet.write_datetime(
                    row, column, cell, style
                ),
            )
        kept_rows = (row for number, row in enumerate(source.rows, 1) if number not in excluded_rows)
        for row_index, row in enumerate(kept_rows):
            sheet.write_row(row_index, 0, row)
    yield buffer.getvalue()


def _iter_batches(
    sheet: _Sheet, header: Header, indexes: Mapping[str, int], location: str
) -> Iterator[pl.DataFrame]:
    for cell in sheet.uncalculated_cells:
        if cell.row_index >= header.data_start and cell.column_index in indexes.values():
            from xlsxwriter.utility import xl_rowcol_to_cell

            raise DataError(
                location,
                f"the formula in cell {xl_rowcol_to_cell(*cell)} has "
                "no cached value. Recalculate and save the workbook in Excel or LibreOffice.",
                cell.row_index + 1,
            )
    for start in range(header.data_start, len(sheet.rows), BATCH_ROWS):
        columns = list(zip(*sheet.rows[start : start + BATCH_ROWS], strict=True))
        for cells in (columns[index] for index in indexes.values()):
            if CellError in (cell_types := list(map(type, cells))):
                offset = cell_types.index(CellError)
                raise DataError(
                    location, f"a cell contains the error {cells[offset].value}.", start + offset + 1
                )
        frame = pl.DataFrame(
            {str(index): list(map(_format_cell, cells)) for index, cells in enumerate(columns)}
        )
        if "id" in indexes:
            ids = [_format_id(cell) for cell in columns[indexes["id"]]]
            frame = frame.with_columns(pl.Series(str(indexes["id"]), ids))
        yield select_data_rows(add_row_numbers(frame, start + 1), header, indexes, location)


def _format_cell(cell: object) -> str:
    return cell if isinstance(cell, str) else format_scalar(cell)


def _format_id(cell: object) -> str:
    return format_id(cell, _EXACT_INTEGER_LIMIT) if isinstance(cell, float) else _format_cell(cell)


def _format_rows(rows: list[list[Any]]) -> Grid:
    return [list(map(_format_cell, row)) for row in rows]


@contextmanager
def _open_workbook(path: Path) -> Iterator[tuple[calamine.CalamineWorkbook, zipfile.ZipFile]]:
    """Open the file both as a workbook and as a zip archive, within the size limit."""
    max_bytes = min(limits.SHEET_BYTES, limits.get_max_unpacked_bytes(path.stat().st_size))
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise DataError(
                    path, f"uncompressed size exceeds {max_bytes // limits.MIB:,} MiB. Save it as CSV."
                )
            file.seek(0)
            with calamine.CalamineWorkbook.from_filelike(file) as workbook:
                yield workbook, archive
    except (CalamineError, *_CORRUPTION_ERRORS) as error:
        raise DataError(path, f"truncated or invalid xlsx file: {get_first_line(error)}.") from error


def _load_sheet(path: Path, read_options: ReadOptions) -> _Sheet:
    with _open_workbook(path) as (workbook, archive):
        name = _resolve_sheet_name(path, workbook.sheets_metadata, read_options)
        summary = summarize_sheet(archive, name)
        if summary.is_too_sparse:
            raise DataError(
                path,
                f"the sheet {quote_value(name)} spans {summary.row_count:,} rows and reaches column "
                f"{summary.last_column}, with {summary.filled_count:,} cells filled. "
                "Delete any stray cells, or save it as CSV.",
            )
        other_names = [other for other in workbook.sheet_names if other != name]
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        uncalculated_cells = find_uncalculated_formulas(archive, name) if summary.has_formulas else []
    # A vertically merged cell applies to every row that it spans.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return _Sheet(name, other_names, rows, uncalculated_cells)


def _reject_ambiguous_sheet(path: Path, name: str, header: Header, indexes: Mapping[str, int]) -> None:
    """Raise if a visible sheet other than `name` has data under the same columns."""
    matching_names = [name]
    with _open_workbook(path) as (workbook, archive):
        for other in _list_visible_worksheets(workbook.sheets_metadata):
            if other != name and not summarize_sheet(archive, other).is_too_sparse:
                sheet = workbook.get_sheet_by_name(other, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False, nrows=SAMPLE_ROW_COUNT)
                if has_same_columns(_format_rows(rows), header, indexes):
                    matching_names.append(other)
    if len(matching_names) > 1:
        raise FileParseError(
            path,
            f"the sheets {format_list(matching_names)} have the same columns, and only one can be read. "
            'Set "sheet" in the policy, or save the rows to read in a workbook with one sheet.',
            key="sheet",
        )


def _list_visible_worksheets(sheets: list[calamine.SheetMetadata]) -> list[str]:
    return [
        sheet.name
        for sheet in sheets
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]


def _resolve_sheet_name(path: Path, sheets: list[calamine.SheetMetadata], read_options: ReadOptions) -> str:
    names, visible_names = [sheet.name for sheet in sheets], _list_visible_worksheets(sheets)
    if (requested := read_options.sheet) is None:
        matches = visible_names[:1]
    else:
        matches = [name for name in names if normalize_name(name) == normalize_name(str(requested))]
    if isinstance(requested, int):
        # A number may be a sheet's name, or its index with or without the hidden sheets.
        matches += names[requested : requested + 1] + visible_names[requested : requested + 1]
    if len(set(matches)) > 1:
        cause = f"sheet {requested} could be any of {format_list(dict.fromkeys(matches))}"
        raise FileParseError(path, f'{cause}. Set "sheet" to a quoted name.', key="sheet")
    if not matches:
        missing = "visible sheet" if requested is None else f"sheet {quote_value(requested)}"
        raise DataError(path, f"there is no {missing}.{format_suggestion(requested, names)}")
    return matches[0]
