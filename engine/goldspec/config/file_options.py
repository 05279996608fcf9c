"""The keys that configure file parsing."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from goldspec.config.field_types import NON_EMPTY, Column, ConfigModel, Name, Text

FileFormat = Literal["csv", "json", "jsonl", "xlsx", "parquet", "arrow", "xml", "conll", "lines", "text"]


@dataclass(frozen=True)
class ReadOptions:
    """The options that a format's reader takes.

    Attributes:
        header: The column names of a table without a header row.
        rows: The JSONPaths of the rows, if the file is one JSON document.
        explode: The list columns whose elements are the rows.
        labels: The policy's normalized label names, used to detect a header row.
    """

    header: tuple[str, ...] = ()
    format: str | None = None
    pattern: str | None = None
    ragged: bool = False
    rows: tuple[str, ...] = ()
    explode: tuple[Column, ...] = ()
    has_header: bool | None = None
    delimiter: str | None = None
    quoting: bool | None = None
    encoding: str = "utf-8"
    sheet: Column | None = None
    labels: frozenset[str] = frozenset()


def _validate_delimiter(delimiter: str) -> str:
    if not re.fullmatch(r"[\t !#-~]", delimiter):
        raise ValueError('must be one ASCII character; write a tab as "\\t"')
    return delimiter


class FileOptions(ConfigModel):
    """The parsing keys shared by a source, the corpus and a corrections file."""

    format: FileFormat | None = Field(
        None,
        description="Overrides the file extension. `lines` is one row per line, and `text` one per file.",
    )
    pattern: Text | None = Field(
        None, description="For `lines`: a regular expression whose named groups are the columns."
    )
    ragged: bool = Field(
        False,
        description="Pads short rows. If the text is the last named column, joins extra fields into it.",
    )
    header: Annotated[list[Name], NON_EMPTY] | bool | None = Field(
        None,
        description="Column names, for a table without a header row. "
        "With numbered columns: whether the table has one.",
    )
    delimiter: Annotated[str, AfterValidator(_validate_delimiter)] | None = Field(
        None, description="The field separator. Default: whichever of comma, tab, semicolon and bar fits."
    )
    quoting: bool | None = Field(None, description="Whether double quotes enclose fields. Default: true.")
    encoding: Text = Field(
        "utf-8", description="The text encoding, such as cp1252 or utf-16. Default: UTF-8."
    )
    sheet: Column | None = Field(
        None,
        description="The sheet of an xlsx file, by name or by index from 0. Default: the first visible, "
        "unless another has the same columns.",
    )

    def to_read_options(self) -> ReadOptions:
        return ReadOptions(
            header=tuple(self.header) if isinstance(self.header, list) else (),
            has_header=self.header if isinstance(self.header, bool) else None,
            format=self.format,
            pattern=self.pattern,
            ragged=self.ragged,
            delimiter=self.delimiter,
            quoting=self.quoting,
            encoding=self.encoding,
            sheet=self.sheet,
        )
