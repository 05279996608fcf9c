"""Duplicate ids: generated ones get a suffix, and upstream ones are an error unless the rows are votes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from goldspec.errors import quote_value
from goldspec.sources.columns.cases import factorize_cells
from goldspec.sources.formats.table import DataError
from goldspec.table.row_table import RowTable, build_cases, is_repeated, sum_votes

_ROW_INDEX = pl.col("row_index")
_FIRST_INDEX = _ROW_INDEX.first().over("split", "id").alias("first_index")
_IS_DUPLICATE = pl.col("first_index") != _ROW_INDEX


class DuplicateIdError(DataError):
    """Two rows of a split have the same id."""


def resolve_duplicate_ids(
    tables: Mapping[str, RowTable], are_votes: bool, head_columns: Sequence[str]
) -> dict[str, RowTable]:
    """Make the ids unique within each split, identically in all `tables`, and drop the `id_hash` column.

    Args:
        tables: The row table of each head.
        are_votes: Whether rows with one upstream id are votes on one item, to be merged.
        head_columns: The columns that the heads stored. Rows that have any cannot be merged.
    """
    rows = next(iter(tables.values()))
    collisions = rows.table.filter(is_repeated(rows.table["id_hash"]))
    tables = {name: replace(value, table=value.table.drop("id_hash")) for name, value in tables.items()}
    if collisions.is_empty():
        return tables
    collisions = rows.select(
        collisions, *collisions.columns, "id", is_generated=pl.col("upstream_id").is_null()
    )
    if (generated := collisions.with_columns(_FIRST_INDEX).filter("is_generated")).height:
        suffixes = _assign_suffixes(list(tables.values()), generated, head_columns)
        tables = {name: replace(value, id_suffixes=suffixes) for name, value in tables.items()}
    # A filtered row, such as a cancelled annotation, is neither a vote nor a duplicate.
    collisions = collisions.filter(~pl.any_horizontal("is_generated", "^is_filtered$")).with_columns(
        _FIRST_INDEX
    )
    if collisions.is_empty():
        return tables
    if not are_votes or head_columns:
        scope = " on every head" if len(tables) > 1 else ""
        remedy = f"Ids must be unique within a split. For votes without spans, set mode: majority{scope}."
        _reject_duplicates(rows, collisions.filter(_IS_DUPLICATE), remedy)
        return tables
    for noun, column in (("texts", "text_hash"), ("groups", "group_hash")):
        if column in collisions.columns:
            conflicts = collisions.filter(pl.col(column) != pl.col(column).first().over("first_index"))
            _reject_duplicates(rows, conflicts, f"Their {noun} differ, so they are not votes on one item.")
    return {
        name: _merge_votes(
            value, value.get_rows(collisions["row_index"]).with_columns(collisions["first_index"])
        )
        for name, value in tables.items()
    }


def _assign_suffixes(
    tables: Sequence[RowTable], duplicates: pl.DataFrame, head_columns: Sequence[str]
) -> pl.DataFrame:
    """Number `duplicates` in the order of their content, so that reordering the source changes no id."""
    labels, confidences = list[pl.Series](), dict[str, pl.Series]()
    for rows in tables:
        columns = rows.get_rows(duplicates["row_index"])
        cases = rows.cases.select(pl.col("upstream").list.eval(pl.element().str.to_lowercase()), "votes")
        labels += cases[columns["case"]].get_columns()
        confidences |= columns.select(cs.float()).to_dict()
    batches = tables[0].map_batches(
        lambda batch: batch.select("row_index", "^meta$", *head_columns, "^group$"),
        duplicates.select("row_index"),
    )
    stored = pl.concat(batches, how="diagonal_relaxed")
    # The order of these keys determines the ids in stored builds.
    sort_keys = [
        *labels,
        *stored.select("^meta$"),
        *confidences.values(),
        *stored.select(*head_columns, "^group$"),
    ]
    return (
        duplicates.select("row_index", "first_index")
        .sort(*(pl.lit(key.alias(str(index))) for index, key in enumerate(sort_keys)), "row_index")
        .select("row_index", number=pl.int_range(1, pl.len() + 1).over("first_index"))
        .filter(pl.col("number") > 1)
        .select("row_index", suffix=pl.format("-{}", "number"))
    )


def _reject_duplicates(rows: RowTable, duplicates: pl.DataFrame, remedy: str) -> None:
    if duplicates.height:
        row_index, first_index, row_id = duplicates.select("row_index", "first_index", "id").row(0)
        cause = f"the id {quote_value(row_id)} is also at {rows.get_location(first_index)}. {remedy}"
        raise DuplicateIdError(rows.get_location(row_index), cause)


def _merge_votes(rows: RowTable, collisions: pl.DataFrame) -> RowTable:
    """Keep each item's first row, with all its votes, the OR of its flags and its minimum confidence."""
    collisions = collisions.with_columns(item=pl.col("first_index").rank("dense") - 1)
    votes = collisions.select("item", "case").join(rows.votes, on="case", maintain_order="left_right")
    votes = votes.drop("case").rename({"item": "case"})
    aggregates = [_ROW_INDEX.first(), cs.boolean().any()]
    if "confidence" in collisions.columns:
        aggregates.append(pl.when(~pl.col("confidence").has_nulls()).then(pl.col("confidence").min()))
    items = collisions.group_by("item").agg(aggregates).sort("item").drop("item")
    tallies = build_cases(votes, items.height)
    item_cases = first_items = pl.int_range(items.height, dtype=pl.UInt32, eager=True)
    if "rater" not in votes.columns:
        # Items with the same tally share a case.
        item_cases, distinct = factorize_cells(tallies.to_struct(), first_items)
        first_items = distinct["row"]
    items = items.with_columns(case=item_cases + rows.cases.height)
    table = rows.table.filter(~_ROW_INDEX.is_in(collisions.filter(_IS_DUPLICATE)["row_index"].implode()))
    table = table.update(items, on="row_index", include_nulls=True, maintain_order="left")
    votes = votes.filter(pl.col("case").is_in(first_items.implode()))
    votes = votes.with_columns(case=items["case"].gather(votes["case"]))
    votes = pl.concat([rows.votes, sum_votes(votes).select(rows.votes.columns)])
    return replace(rows, table=table, votes=votes, cases=pl.concat([rows.cases, tallies[first_items]]))
