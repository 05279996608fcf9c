"""Predictions that are not tables: CoNLL files, and JSON objects of `{id: answer}`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.evaluation.answer_fields import AnswerField
from goldspec.sources.formats import get_extension, text
from goldspec.sources.formats.conll import LAST_COLUMN
from goldspec.sources.formats.json_lines import load_document
from goldspec.sources.formats.table import DataError, FileParseError
from goldspec.sources.resolvers.parts import Part, read_part
from goldspec.text.normalization import normalize_name


def has_format(part: Part, read_options: ReadOptions, name: str) -> bool:
    """Return whether `part` is a file in the format `name`, by `read_options` or by its extension."""
    return isinstance(part.content, Path) and name == (read_options.format or get_extension(part.content)[1:])


def read_conll_answers(
    part: Part, read_options: ReadOptions, fields: Sequence[AnswerField], state_field: str | None
) -> pl.DataFrame:
    """Return each sentence's tags as the answer, with its tokens, and its text as `state_field` if set."""
    if len(fields) > 1 or "tokens" not in fields[0].extra_keys:
        remedy = "Select it with --head." if len(fields) > 1 else "This head does not read tags."
        raise DataError(part.name, f"a CoNLL file holds the tags of one head. {remedy}")
    answer, tokens = f"{fields[0].key}:answer", f"{fields[0].key}:tokens"
    table = read_part(part, read_options, {answer: LAST_COLUMN, tokens: 0})
    sentences = pl.concat(table.batches)
    if len(table.header) == 1:
        return sentences.drop(tokens)
    if state_field is None:
        return sentences
    return sentences.with_columns(pl.col(tokens).list.join(" ").alias(f"column.{state_field}"))


def read_answer_mapping(
    part: Part, read_options: ReadOptions, column_names: Collection[str]
) -> dict[str, Any] | None:
    """Return the content of `part` if it is one JSON object whose keys are ids, not `column_names`."""
    if not has_format(part, read_options, "json"):
        return None
    if not text.read_prefix(part.content, read_options.encoding).lstrip().startswith("{"):
        return None
    try:
        document: dict[str, Any] = load_document(part.content, read_options.encoding)
    except FileParseError:  # It may be JSON Lines, whose reader reports any error.
        return None
    keys = set(map(normalize_name, column_names))
    return document if document and keys.isdisjoint(map(str.casefold, document)) else None
