"""Gold XML: `<positive>` and `<negative>` sentences, with their spans as elements."""

from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

import polars as pl

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.sources.columns.spans import RAW_SPAN
from goldspec.sources.formats import text
from goldspec.sources.formats.table import (
    LABELS,
    ColumnSelection,
    DataError,
    Table,
    add_row_numbers,
    iter_batched,
)

_LABELS = ("positive", "negative")
_SCHEMA = pl.Schema(
    {"id": pl.String(), "state.0": pl.String(), LABELS: pl.String(), "spans": pl.List(RAW_SPAN)}
)


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read the format's fixed columns. Raise if `columns` requests any other."""
    if unknown_columns := [column for role, column in columns.items() if role not in _SCHEMA]:
        raise DataError(
            path, f"gold XML has no column {unknown_columns[0]!r}, only id, text, label and spans."
        )
    return Table(str(path), ["id", "text", "label", "spans"], _iter_batches(path, read_options))


def _iter_batches(path: Path, read_options: ReadOptions) -> Iterator[pl.DataFrame]:
    parser, row_number = _SentenceParser(path), 1
    for chunks in iter_batched(text.iter_chunks(path, read_options.encoding), 64):
        if records := parser.parse_block(b"".join(chunks)):
            frame = pl.DataFrame(records, schema=_SCHEMA, orient="row")
            yield add_row_numbers(frame if parser.has_ids else frame.drop("id"), row_number)
            row_number += len(records)
    parser.parse_block(b"", is_final=True)


class _SentenceParser:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_ids = False
        self.records: list[tuple[object, ...]] = []
        self.element_stack: list[tuple[dict[str, str], int]] = []
        self.text = ""
        self.spans: list[dict[str, str | int]] = []
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._handle_start
        self.parser.EndElementHandler = self._handle_end
        self.parser.CharacterDataHandler = self._handle_characters
        self.parser.EntityDeclHandler = self.parser.SkippedEntityHandler = self._reject_entity

    def parse_block(self, block: bytes, is_final: bool = False) -> list[tuple[object, ...]]:
        try:
            self.parser.Parse(block, is_final)
        except expat.ExpatError as error:
            raise DataError(self.path, f"truncated or invalid XML: {error}.") from error
        records, self.records = self.records, []
        return records

    def _build_error(self, cause: str) -> DataError:
        return DataError(f"{self.path}, line {self.parser.CurrentLineNumber}", cause)

    def _reject_entity(self, *_: object) -> None:
        raise self._build_error("XML entities are not supported. Replace them with their text.")

    def _handle_start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.element_stack) == 1 and tag.lower() not in _LABELS:
            raise self._build_error(f"<{tag}> is neither <positive> nor <negative>.")
        if len(self.element_stack) > limits.XML_DEPTH:
            raise self._build_error(f"elements are nested more than {limits.XML_DEPTH} deep.")
        self.element_stack.append((attributes, len(self.text)))

    def _handle_characters(self, characters: str) -> None:
        if len(self.element_stack) > 1:
            self.text += characters
        elif characters.strip():
            raise self._build_error("there is text outside any <positive> or <negative>.")
        if len(self.text) > limits.ROW_BYTES:
            raise self._build_error(f"a text {text.TOO_LONG}.")

    def _handle_end(self, tag: str) -> None:
        attributes, start = self.element_stack.pop()
        if len(self.element_stack) > 1:
            self.spans.append({"text": self.text[start:], "start": start + 1, "type": tag})
        elif self.element_stack:
            row_id = attributes.get("index", attributes.get("id"))
            self.has_ids |= row_id is not None
            self.records.append((row_id, self.text, tag.lower(), self.spans))
            self.text, self.spans = "", []
