"""Apply `where` to each vote, if its column holds a list that is parallel to the row's votes."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from goldspec.errors import GoldspecError
from goldspec.sources.formats.scalars import format_scalar
from goldspec.sources.formats.table import Table
from goldspec.text.literals import parse_list
from goldspec.text.normalization import normalize_name


def filter_votes(table: Table, where_values: Sequence[Sequence[str]]) -> Table:
    """Remove the votes that `where` excludes. `where_values` has the accepted values per column."""
    accepted = {
        f"where.{index}": set(map(normalize_name, values))
        for index, values in enumerate(where_values)
        if not any(value.startswith("[") for value in values)
    }
    if not accepted:
        return table
    return replace(table, batches=(_filter_batch(batch, accepted, table.location) for batch in table.batches))


def _filter_batch(batch: pl.DataFrame, accepted: dict[str, set[str]], location: str) -> pl.DataFrame:
    """Filter every label column that holds lists, since each head may read a different column."""
    filtered: dict[str, pl.Series] = {}
    for label_role in batch.select(r"^labels\.\d+$").columns:
        filtered |= _filter_column(batch, label_role, accepted, location)
    return batch.with_columns(**filtered)


def _filter_column(
    batch: pl.DataFrame, label_role: str, accepted: dict[str, set[str]], location: str
) -> dict[str, pl.Series]:
    """Return the filtered `label_role`, and each `where` list reduced to its first accepted value."""
    if not _has_lists(batch[label_role]):
        return {}
    roles = [role for role in accepted if role in batch.columns and _has_lists(batch[role])]
    if not roles:
        return {}
    rows = batch.select("row", label_role, *roles).to_dicts()
    for row in rows:
        votes = _parse_list(row[label_role])
        indexes = list(range(len(votes)))
        for role in roles:
            values = [format_scalar(value) if value is not None else "" for value in _parse_list(row[role])]
            if votes and len(values) != len(votes):
                raise GoldspecError(
                    f"{location}, row {row['row']}: the label cell's vote count is {len(votes)}, but the "
                    f'list in a "where" column has length {len(values)}. It needs one value per vote.'
                )
            indexes = [index for index in indexes if normalize_name(values[index]) in accepted[role]]
            row[role] = _find_accepted(values, accepted[role])
        kept = [votes[index] for index in indexes]
        row[label_role] = (
            kept if batch[label_role].dtype.is_nested() else json.dumps(kept, ensure_ascii=False)
        )
    dtypes = {label_role: batch[label_role].dtype} | dict.fromkeys(roles, pl.String())
    return {role: pl.Series(role, [row[role] for row in rows], dtypes[role]) for role in dtypes}


def _find_accepted(values: Sequence[str], accepted: Collection[str]) -> str:
    return next((value for value in values if normalize_name(value) in accepted), "")


def _has_lists(cells: pl.Series) -> bool:
    """Return whether every non-empty cell is a list, typed or serialized."""
    if cells.dtype != pl.String:
        return isinstance(cells.dtype, pl.List)
    filled = cells.filter(cells != "")
    return not filled.is_empty() and (filled.str.starts_with("[") & filled.str.ends_with("]")).all()


def _parse_list(cell: list[object] | str | None) -> Sequence[object]:
    if not isinstance(cell, str):
        return cell or []
    try:
        return list(json.loads(cell))
    except (ValueError, RecursionError):
        return parse_list(cell) or []
