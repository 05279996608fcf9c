"""The review spreadsheet, which becomes a corrections file once its decisions are entered."""

import io
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from goldspec.errors import GoldspecError, translate_os_errors
from goldspec.table import file_writer

_COLUMN_WIDTHS = {
    "id": 24,
    "split": 10,
    "text": 70,
    "gold": 22,
    "suggested": 22,
    "why": 44,
    "decision": 22,
    "note": 36,
}
_TRUNCATION_MARKER = " [truncated]"


def check_sheet_path(path: Path) -> None:
    if path.suffix.lower() != ".xlsx":
        raise GoldspecError(f"{path}: the file name must end in .xlsx.")
    if path.exists():
        raise GoldspecError(f"{path}: already exists, and may contain decisions. Pass another path to --to.")


def write_sheet(path: Path, rows: pl.DataFrame, decisions: Sequence[str], is_strict: bool) -> None:
    """Write `rows` as text cells, with a drop-down of `decisions`. `is_strict` rejects any other value."""
    text, max_length = pl.col("text"), file_writer.MAX_CELL_LENGTH
    # The text is only context for the decision. A character is at most two UTF-16 code units.
    shortened = text.str.head((max_length - len(_TRUNCATION_MARKER)) // 2) + _TRUNCATION_MARKER
    rows = rows.with_columns(
        text=pl.when(file_writer.measure_cell(text) > max_length).then(shortened).otherwise(text)
    )
    table = rows.select(name if name in rows else pl.lit(None).alias(name) for name in _COLUMN_WIDTHS)
    file_writer.check_sheet_limits(path, table, "Lower --top.")
    buffer = io.BytesIO()
    with file_writer.open_workbook(buffer) as workbook:
        sheet = file_writer.add_sheet(workbook, "Review", table, _COLUMN_WIDTHS)
        # An inline validation list cannot contain commas and is limited to 255 characters.
        decisions_sheet = workbook.add_worksheet("Decisions")
        text_format = workbook.add_format(file_writer.TEXT_FORMAT)
        for row_index, decision in enumerate(decisions):
            file_writer.write_text(decisions_sheet, row_index, 0, decision, text_format)
        decisions_sheet.hide()
        source, column_index = f"=Decisions!$A$1:$A${len(decisions)}", list(_COLUMN_WIDTHS).index("decision")
        validation = {"validate": "list", "source": source, "show_error": is_strict}
        sheet.data_validation(1, column_index, max(rows.height, 1), column_index, validation)
    with translate_os_errors(path, "written"), path.open("xb") as file:
        file.write(buffer.getvalue())
