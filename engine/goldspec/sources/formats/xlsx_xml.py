"""Checks on the XML of an xlsx file, for what calamine does not report."""

import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from goldspec import limits

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ />]")


class SheetSummary(NamedTuple):
    """The extent of a sheet's filled cells, measured from A1."""

    row_count: int
    last_column: str
    filled_count: int
    has_formulas: bool

    @property
    def is_too_sparse(self) -> bool:
        """Whether loading could exhaust memory, since calamine allocates the bounding rectangle."""
        return self.row_count * _parse_column_number(self.last_column) > limits.get_max_sheet_cells(
            self.filled_count
        )


class CellPosition(NamedTuple):
    """A cell's zero-based position."""

    row_index: int
    column_index: int


def summarize_sheet(archive: zipfile.ZipFile, sheet_name: str) -> SheetSummary:
    """Scan the sheet's XML in chunks, without loading its cells."""
    columns, row_count, filled_count, has_formulas = {b"A"}, 0, 0, False
    for member in _find_sheet_members(archive, sheet_name):
        with archive.open(member) as stream:
            partial_tag = b""
            while chunk := stream.read(limits.MIB):
                tags, bracket, tail = (partial_tag[-1000:] + chunk).rpartition(b"<")
                partial_tag = bracket + tail
                cells = _FILLED_CELL.findall(tags)
                columns.update(letters for letters, _ in cells)
                row_count = max([row_count, *(int(row) for _, row in cells)])
                filled_count += len(cells)
                has_formulas = has_formulas or bool(_FORMULA_TAG.search(tags))
    last_column = max((letters.decode() for letters in columns), key=_parse_column_number)
    return SheetSummary(row_count, last_column, filled_count, has_formulas)


def find_uncalculated_formulas(archive: zipfile.ZipFile, sheet_name: str) -> list[CellPosition]:
    """Return the formula cells that have no cached result, in row order.

    XlsxWriter stores 0 as a placeholder and sets `fullCalcOnLoad`. In such a workbook, a column whose
    formulas all have the result 0 counts as uncalculated.
    """
    has_placeholders = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in _iter_elements(archive, "workbook.xml")
    )
    missing, zeros, calculated_columns = [], [], set()
    for position, result in _iter_formula_results(archive, sheet_name):
        if result is None:
            missing.append(position)
        elif result == "0" and has_placeholders:
            zeros.append(position)
        else:
            calculated_columns.add(position.column_index)
    return sorted(missing + [cell for cell in zeros if cell.column_index not in calculated_columns])


def _iter_formula_results(
    archive: zipfile.ZipFile, sheet_name: str
) -> Iterator[tuple[CellPosition, str | None]]:
    """Yield each formula cell with its cached result. A row or cell without `r` follows the previous one."""
    row_number = 0
    for member in _find_sheet_members(archive, sheet_name):
        with archive.open(member) as stream:
            for _, row in ElementTree.iterparse(stream):
                if not row.tag.endswith("}row"):
                    continue
                row_number, column_number = int(row.get("r", row_number + 1)), 0
                namespace = row.tag.removesuffix("row")
                for cell in row:
                    letters = cell.get("r", "").rstrip("0123456789")
                    column_number = _parse_column_number(letters) or column_number + 1
                    if cell.find(namespace + "f") is not None and cell.find(namespace + "is") is None:
                        result = cell.findtext(namespace + "v")
                        # Only a string result can be empty.
                        is_cached = result or cell.get("t") == "str"
                        yield CellPosition(row_number - 1, column_number - 1), result if is_cached else None
                row.clear()


def _iter_elements(archive: zipfile.ZipFile, member_suffix: str) -> Iterator[ElementTree.Element]:
    for member in archive.namelist():
        if member.lower().endswith(member_suffix):
            yield from ElementTree.fromstring(archive.read(member)).iter()


def _find_sheet_members(archive: zipfile.ZipFile, sheet_name: str) -> list[str]:
    """Resolve a sheet's name to its archive member through the workbook's relationships."""
    sheets = (sheet for sheet in _iter_elements(archive, "workbook.xml") if sheet.get("name") == sheet_name)
    ids = {value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    links = (link for link in _iter_elements(archive, "workbook.xml.rels") if link.get("Id") in ids)
    targets = tuple(link.get("Target", "").lstrip("./").lower() for link in links)
    return [member for member in archive.namelist() if member.lower().endswith(targets)]


def _parse_column_number(letters: str) -> int:
    """Convert column letters to a number: A is 1, and AA is 27."""
    return sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
