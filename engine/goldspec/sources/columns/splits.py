"""Assign rows to splits by `columns.split`, while the table is read."""

import string
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from itertools import chain

import polars as pl

from goldspec import limits
from goldspec.config.policy import Policy
from goldspec.errors import GoldspecError, quote_value
from goldspec.sources.columns.roles import SourceTable
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError, reject_rows
from goldspec.sources.resolvers.split_names import SPLITS_BY_NAME
from goldspec.text.names import get_split_name_error


def iter_split_batches(table: SourceTable) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Yield (output split, upstream split, rows) for non-empty batches of `table`, one split at a time."""
    batches = (batch for batch in table.table.batches if batch.height)
    if table.source.columns.split is None:
        yield from ((table.split, table.upstream_split, batch) for batch in batches)
        return
    output_splits = {name: split for split, names in table.source.splits.items() for name in names}
    for batch in batches:
        batch = batch.with_columns(split=_parse_split_cells(batch, table, output_splits))
        for (name,), rows in batch.drop_nulls("split").partition_by("split", as_dict=True).items():
            yield output_splits.get(name, name), name, rows


def list_required_splits(policy: Policy, table: SourceTable, read_splits: Collection[str]) -> list[str]:
    """Return the upstream splits of `table` that need labels. `read_splits` are those with any rows."""
    source = table.source
    if source.columns.split is None:
        return [table.upstream_split]
    if not (read_splits or source.splits):
        raise DataError(table.table.location, "the table has no rows.")
    for split in chain(*source.splits.values()):
        if split not in read_splits:
            raise GoldspecError(
                f"{policy.get_location(*source.key_path, 'splits')}: no row has the split "
                f"{quote_value(split)} in column {quote_value(source.columns.split)}."
            )
    return list(read_splits)


def _parse_split_cells(
    batch: pl.DataFrame, table: SourceTable, output_splits: Mapping[str, str]
) -> pl.Series:
    """Return the upstream split of each row, or null if `splits` excludes it."""
    cells, location = to_text(batch["split"]).str.strip_chars(), table.table.location
    rows = batch.select("row", cell=cells)
    reject_rows(location, rows.filter(cell=""), "the split is blank. Fill it in, or remove the row.")
    # As with file names, a name that the policy lists takes precedence over the standard aliases.
    splits_by_name = SPLITS_BY_NAME | {name.lower(): name for name in output_splits}
    class_names = {str(index): name for index, name in enumerate(table.split_names or ())}
    splits: dict[str, str] = {}
    for cell in cells.unique(maintain_order=True):
        name = unicodedata.normalize("NFC", class_names.get(cell, cell))
        # A mistyped name would otherwise create a new split, or be skipped silently.
        key = unicodedata.normalize("NFKC", name).lower().strip(string.punctuation + " ")
        if name.lower() not in splits_by_name and key in splits_by_name:
            message = f"unknown split {quote_value(cell)}. Did you mean {quote_value(key)}?"
            raise DataError(location, message, rows.filter(cell=cell)["row"][0])
        name = splits_by_name.get(name.lower(), name)
        if output_splits and name not in output_splits:
            continue
        cause = None if output_splits else get_split_name_error(name)
        if len(splits) >= limits.SPLIT_COUNT:
            cause = f"the column has more than {limits.SPLIT_COUNT} distinct values"
        if cause:
            message = f'invalid split {quote_value(cell)}: {cause}. Check columns.split, or set "splits".'
            raise DataError(location, message, rows.filter(cell=cell)["row"][0])
        splits[cell] = name
    return cells.replace_strict(splits, default=None, return_dtype=pl.String)
