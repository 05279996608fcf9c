"""Parse one batch of rows: the record's columns once, and the targets of each head."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, cast

import polars as pl

from goldspec import limits
from goldspec.config.policy import Policy
from goldspec.errors import get_first_line, quote_value
from goldspec.sources.columns.gold_pattern import extract_golds
from goldspec.sources.columns.labels import add_raters, mask_label_cells
from goldspec.sources.columns.numbers import parse_numbers
from goldspec.sources.columns.roles import SourceTable
from goldspec.sources.columns.tokens import add_token_text
from goldspec.sources.columns.where import MatchedFilterValues, apply_where
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError, reject_rows
from goldspec.sources.formats.text import TOO_LONG
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.hashes import get_texts_for_dtype, hash_states
from goldspec.table.spill_store import BatchHandle, SpillStore
from goldspec.table.text_normalization import normalize_texts

RECORD_COLUMNS = ("row", "state", "upstream_id", "generated_id", "group", "meta")
"""The stored columns that do not come from a head."""


class ParsedBatch(NamedTuple):
    """A parsed batch. `columns` stay in memory, and `handle` retrieves the columns in the spill store."""

    source_table: SourceTable
    columns: pl.DataFrame
    targets: dict[str, Targets]
    matched_values: MatchedFilterValues
    stored_schema: pl.Schema
    handle: BatchHandle


@contextmanager
def add_head_to_errors(name: str, head_count: int) -> Iterator[None]:
    """Prefix the cause of a `DataError` with the head `name`, if there are several heads."""
    try:
        yield
    except DataError as error:
        if head_count == 1:
            raise
        raise type(error)(
            error.location, f"head {quote_value(name)}: {error.cause}", error.row_number
        ) from error


def get_id_prefix(policy: Policy, table: SourceTable) -> str:
    return f"{table.source.name}:" if len(policy.sources) > 1 else ""


def parse_batch(
    frame: pl.DataFrame, contexts: Mapping[str, TargetContext], policy: Policy, spill_store: SpillStore
) -> ParsedBatch:
    """Parse `frame` with each head's context for its file, and put its wide columns in `spill_store`."""
    table = next(iter(contexts.values())).source_table
    try:
        is_filtered, matched_values = apply_where(frame, table.source)
        if "tokens" in frame.columns:
            frame = add_token_text(frame, is_filtered, table.table.location)
        targets = {}
        for name, context in contexts.items():
            with add_head_to_errors(name, len(contexts)):
                targets[name] = _parse_targets(frame, context, is_filtered)
        columns, stored = _parse_record(frame, table, policy, list(targets.values()), is_filtered)
    except pl.exceptions.PolarsError as error:
        cause = f"a column cannot be read as text: {get_first_line(error)}."
        raise DataError(table.table.location, cause) from error
    # Drop the references to the wide columns, so that spilling them frees their memory.
    targets = {name: replace(value, state_fields=(), stored_columns={}) for name, value in targets.items()}
    return ParsedBatch(table, columns, targets, matched_values, stored.schema, spill_store.put(stored))


def _parse_targets(frame: pl.DataFrame, context: TargetContext, is_filtered: pl.Series) -> Targets:
    frame = mask_label_cells(frame, context, is_filtered)
    is_unmatched: pl.Series | bool = False
    if pattern := context.head.gold_pattern:
        frame, is_unmatched = extract_golds(frame, context, pattern)
    targets = context.head.parse_targets(frame, context)
    if context.policy.get("unknown") == "drop":
        is_unparsed = pl.any_horizontal(pl.col("^is_unparsed$"), pl.lit(is_unmatched))
        targets = replace(targets, columns=targets.columns.with_columns(is_unparsed=is_unparsed))
    return add_raters(targets, frame, context.location) if "rater" in frame.columns else targets


def _parse_record(
    frame: pl.DataFrame,
    table: SourceTable,
    policy: Policy,
    targets: Sequence[Targets],
    is_filtered: pl.Series,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the record's narrow columns, and the stored columns of the record and of `targets`."""
    location = table.table.location

    def read_keys(role: str) -> pl.Series:
        keys = to_text(frame[role]).str.strip_chars()
        reject_rows(location, frame.select("row").filter(keys == "", ~is_filtered), f"the {role} is blank.")
        return keys

    head_fields = [field for head_targets in targets for field in head_targets.state_fields]
    state = _read_text_fields(frame, "state", table.fields, location).hstack(head_fields).to_struct("state")
    texts = get_texts_for_dtype(cast(pl.Struct, state.dtype))
    text = state.to_frame().select(normalize_texts(texts)).to_series()
    # A blank state normalizes to only the separators between its fields.
    columns = {"text_hash": text.hash(), "is_blank": text.str.len_bytes() < len(texts)}
    stored = {"row": frame["row"], "state": state}
    for head_targets in targets:
        stored |= head_targets.stored_columns
    if any(source.where for source in policy.sources):
        columns["is_filtered"] = is_filtered
    if "id" in frame.columns:
        stored["upstream_id"] = ids = read_keys("id")
    else:
        stored["generated_id"] = ids = f"{table.upstream_split}-" + hash_states(state)
    columns["id_hash"] = ids.hash(seed=hash((table.source.name, table.split)) % 2**63)
    if "group" in frame.columns:
        stored["group"] = get_id_prefix(policy, table) + read_keys("group")
        columns["group_hash"] = stored["group"].hash()
    elif any(source.has_groups for source in policy.sources):
        stored["group"] = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    if table.meta_fields:
        stored["meta"] = _read_text_fields(frame, "meta", table.meta_fields, location).to_struct()
    if "confidence" in frame.columns:
        columns["confidence"] = parse_numbers(frame["confidence"], frame["row"], location)
    return pl.DataFrame(columns), pl.DataFrame(stored)


def _read_text_fields(batch: pl.DataFrame, role: str, names: Sequence[str], location: str) -> pl.DataFrame:
    texts = pl.DataFrame({name: to_text(batch[f"{role}.{index}"]) for index, name in enumerate(names)})
    for text in texts:
        is_too_long = text.str.len_bytes() > limits.ROW_BYTES
        reject_rows(location, batch.select("row").filter(is_too_long), f"a text {TOO_LONG}.")
    return texts
