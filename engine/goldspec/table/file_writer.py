"""Write a table for the user as CSV, JSONL, Parquet or xlsx, without letting text become a formula."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from goldspec.errors import GoldspecError, quote_value
from goldspec.text.output_files import check_output_path, replace_file

if TYPE_CHECKING:
    from xlsxwriter import Workbook

MAX_SHEET_ROW_COUNT = 2**20 - 1
MAX_CELL_LENGTH = 2**15 - 1
# "@" stops the spreadsheet from converting input to a formula, date or number.
TEXT_FORMAT = {"num_format": "@", "text_wrap": True, "valign": "top"}

_SUFFIXES = (".csv", ".jsonl", ".parquet", ".xlsx")
_DEFAULT_COLUMN_WIDTH = 14
# Matching leading apostrophes too makes the escape reversible.
_FORMULA_PREFIX = r"^'*(?:\s*[=+\-@]|[\t\r])"
_NEGATIVE_NUMBER = r"^-[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?$"


def check_table_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise GoldspecError(
            f"{path}: the file name must end in {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}."
        )
    check_output_path(path)


def write_table(path: Path, table: pl.DataFrame, column_widths: Mapping[str, int]) -> None:
    """Replace `path` with `table`, in the format of its suffix. `column_widths` applies to xlsx."""
    buffer = io.BytesIO()
    match path.suffix.lower():
        case ".csv":
            table.with_columns(_escape_formulas(pl.col(pl.String))).write_csv(buffer)
        case ".jsonl":
            table.write_ndjson(buffer)
        case ".parquet":
            table.write_parquet(buffer)
        case _:
            check_sheet_limits(path, table, "Write .csv, .jsonl or .parquet instead.")
            with open_workbook(buffer) as workbook:
                add_sheet(workbook, "Rows", table, column_widths)
    replace_file(path, buffer.getvalue())


def _escape_formulas(text: pl.Expr) -> pl.Expr:
    """Prefix an apostrophe to each `text` that a spreadsheet would evaluate. CSV quotes do not prevent it."""
    is_formula = text.str.contains(_FORMULA_PREFIX) & ~text.str.contains(_NEGATIVE_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()


def measure_cell(text: pl.Expr) -> pl.Expr:
    """Return the length of `text` in UTF-16 code units, which `MAX_CELL_LENGTH` limits."""
    return text.str.len_chars() + text.str.count_matches(r"[\x{10000}-\x{10FFFF}]")


def check_sheet_limits(path: Path, table: pl.DataFrame, remedy: str) -> None:
    """Reject a `table` that xlsx would truncate. Its column `id` locates the error."""
    if table.height > MAX_SHEET_ROW_COUNT:
        raise GoldspecError(
            f"{path}: a sheet is limited to {MAX_SHEET_ROW_COUNT:,} rows, not {table.height:,}. {remedy}"
        )
    for name in table.select(pl.col(pl.String)).columns:
        if ids := table.filter(measure_cell(pl.col(name)) > MAX_CELL_LENGTH)["id"].to_list():
            raise GoldspecError(
                f"{path}: a cell is limited to {MAX_CELL_LENGTH:,} characters, but the {name} of "
                f"id {quote_value(ids[0])} is longer. {remedy}"
            )


def open_workbook(buffer: io.BytesIO) -> "Workbook":
    from xlsxwriter import Workbook

    return Workbook(buffer, {"in_memory": True})


def add_sheet(workbook: "Workbook", name: str, table: pl.DataFrame, column_widths: Mapping[str, int]) -> Any:
    """Add and return a worksheet of `table`, with a frozen header and filters. Nulls are blank cells."""
    sheet, text_format = workbook.add_worksheet(name), workbook.add_format(TEXT_FORMAT)
    header_format, value_format = map(workbook.add_format, ({"bold": True, "bottom": 1}, {"valign": "top"}))
    for column_index, column in enumerate(table):
        width = column_widths.get(column.name, _DEFAULT_COLUMN_WIDTH)
        sheet.set_column(column_index, column_index, width, text_format)
        sheet.write_string(0, column_index, column.name, header_format)
        for row_index, cell in enumerate(column, 1):
            if isinstance(cell, str):
                write_text(sheet, row_index, column_index, cell, text_format)
            elif cell is not None:
                sheet.write(row_index, column_index, cell, value_format)
    sheet.autofilter(0, 0, table.height, table.width - 1)
    sheet.freeze_panes(1, 0)
    return sheet


def write_text(sheet: Any, row_index: int, column_index: int, text: str, cell_format: object) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would emit this string as rich-text XML. It escapes fragments, and requires three.
        sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:], cell_format)
    else:
        sheet.write_string(row_index, column_index, text, cell_format)
