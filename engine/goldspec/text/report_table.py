"""The table type shared by terminal output and HTML reports."""

from collections.abc import Sequence
from typing import NamedTuple


class ReportTable(NamedTuple):
    """A titled table. The first `text_column_count` columns are text, and the rest are numeric."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_column_count: int = 1
