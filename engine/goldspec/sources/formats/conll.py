"""The reader of CoNLL files: one token per line, and a blank line after each sentence."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import polars as pl

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.sources.formats.plain_text import iter_lines
from goldspec.sources.formats.table import ColumnSelection, DataError, Table, find_column_indexes, reject_rows
from goldspec.sources.formats.text import TOO_LONG

LAST_COLUMN = -1
_COMMENT = r"^# [^\t=]+ =( |$)"
_CELL = pl.col("cell")


def read_table(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read one row per sentence, numbered by its first line. Each column is a list with an item per token.

    The first column is named `tokens` and the last `tags`. The others are named by their index.
    """
    blocks = _iter_token_blocks(path, read_options.encoding)
    if (first_block := next(blocks, None)) is None:
        raise DataError(path, "the file has no tokens.")
    width = len(first_block["fields"][0])
    header = ["tokens", *map(str, range(1, width - 1)), "tags"][:width]
    columns = {role: width - 1 if column == LAST_COLUMN else column for role, column in columns.items()}
    indexes = find_column_indexes(columns, header, str(path))
    first_line = first_block["row"][0]

    def group_sentences(tokens: pl.DataFrame) -> pl.DataFrame:
        field_count = pl.col("fields").list.len()
        reject_rows(
            str(path),
            tokens.filter(field_count != width),
            lambda row: f"this line has {len(row['fields'])} fields, but line {first_line} has {width}.",
        )
        return _aggregate_fields(tokens, indexes)

    return Table(str(path), header, map(group_sentences, chain([first_block], blocks)))


def _aggregate_fields(tokens: pl.DataFrame, indexes: Mapping[str, int]) -> pl.DataFrame:
    fields = {role: pl.col("fields").list.get(index) for role, index in indexes.items()}
    sentences = tokens.select("sentence", "row", **fields).group_by("sentence", maintain_order=True)
    return sentences.agg(pl.first("row"), *indexes).drop("sentence")


def _iter_token_blocks(path: Path, encoding: str) -> Iterator[pl.DataFrame]:
    """Yield frames of complete sentences, with each token's `row`, `sentence` and `fields`."""
    pending = pl.DataFrame()
    for lines in iter_lines(path, encoding):
        lines = lines.with_columns(_CELL.str.strip_chars(" \t")).filter(~_CELL.str.contains(_COMMENT))
        lines = pl.concat([pending, lines]) if pending.height else lines
        is_break = (lines["cell"] == "") | lines["cell"].str.starts_with("-DOCSTART-")
        end = breaks[-1] + 1 if len(breaks := is_break.arg_true()) else 0
        pending = lines[end:]
        if pending["cell"].str.len_bytes().sum() > limits.ROW_BYTES:
            raise DataError(path, f"a sentence {TOO_LONG}. End each with a blank line.", pending["row"][0])
        if (
            tokens := lines.with_columns(sentence=is_break.cum_sum()).filter(~is_break)
        ).height > pending.height:
            yield _split_fields(tokens[: tokens.height - pending.height])
    if pending.height:
        yield _split_fields(pending.with_columns(sentence=0))


def _split_fields(tokens: pl.DataFrame) -> pl.DataFrame:
    """Split each line at its tabs, or at its spaces if it has no tab."""
    has_tab = _CELL.str.contains("\t", literal=True)
    tokens = tokens.with_columns(
        pl.when(has_tab).then(_CELL).otherwise(_CELL.str.replace_all(" ", "\t", literal=True))
    )
    if tokens["cell"].str.contains_any(["\t\t", " \t", "\t "]).any():
        tokens = tokens.with_columns(_CELL.str.replace_all(r" *\t[ \t]*", "\t"))
    return tokens.select("row", "sentence", fields=_CELL.str.split("\t"))
