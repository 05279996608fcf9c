"""The row table, which the reader produces, the stages annotate and the outputs consume."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import cast

import polars as pl

from goldspec.parallel import Result, map_parallel
from goldspec.table.hashes import get_texts_for_dtype
from goldspec.table.spill_store import BatchHandle, SpillStore

Progress = Callable[[str, int], None]
"""A callback that takes the name of the current phase and the number of newly processed rows."""

State = dict[str, str | dict[str, str]]

IS_KEPT = pl.col("reason").is_null()
VOTES_SCHEMA = pl.Schema({"case": pl.UInt32, "label": pl.String, "votes": pl.Int64})
_ID_SUFFIXES_SCHEMA = pl.Schema({"row_index": pl.UInt32, "suffix": pl.String})


def ignore_progress(phase: str, row_count: int) -> None:
    pass


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of one file, from `start_index`. `handle` retrieves their stored columns."""

    location: str
    id_prefix: str
    start_index: int
    height: int
    handle: BatchHandle


@dataclass(frozen=True)
class RowTable:
    """All upstream rows: narrow columns in memory, and wide columns in a spill store.

    A case is a distinct label cell. Rows share cases, so a label stage runs once per case, not per row.

    Attributes:
        table: The narrow columns: `row_index` (upstream order), `source`, `split`, `case` (an index into
            `cases`), `has_label`, `is_blank` and `text_hash` (of the normalized state; valid within one
            process), and any `is_filtered`, `group_hash`, `confidence` and columns from the head. The stages
            add `gold` and `reason`, which is null for a kept row.
        votes: `case`, `label` and `votes` for each label of each case, and `rater` if raters are known.
        cases: One row per case, with its `upstream` labels and their `votes` as lists.
        state_dtype: The type of `state`: the source's string fields, then any struct fields from the head.
        spill_store: The stored columns of each of `batches`: `row` (the row number in the file), `state`,
            `upstream_id` or `generated_id`, and any `group`, `meta` and columns from the head.
        id_suffixes: The `row_index` and `suffix` of each row whose generated id is a duplicate.
    """

    table: pl.DataFrame
    votes: pl.DataFrame
    cases: pl.DataFrame
    state_dtype: pl.Struct
    meta_fields: tuple[str, ...]
    batches: tuple[RowBatch, ...]
    spill_store: SpillStore
    id_suffixes: pl.DataFrame = field(default_factory=_ID_SUFFIXES_SCHEMA.to_frame)

    @property
    def splits(self) -> list[str]:
        return list(cast(pl.Enum, self.table.schema["split"]).categories)

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the state's string fields."""
        return tuple(name for name, dtype in self.state_dtype if dtype == pl.String)

    @property
    def state(self) -> list[pl.Expr]:
        """An expression for each of `fields`."""
        return self.texts[: len(self.fields)]

    @property
    def texts(self) -> list[pl.Expr]:
        """A string expression for each state field, including those that the head adds."""
        return get_texts_for_dtype(self.state_dtype)

    def map_batches(
        self, function: Callable[[pl.DataFrame], Result], table: pl.DataFrame
    ) -> Iterator[Result]:
        """Apply `function` in parallel to each batch of `table`, a subset of the rows in upstream order.

        `function` receives the columns of `table`, the stored columns, `id` and `location`.
        """
        starts = table["row_index"].search_sorted(pl.Series([batch.start_index for batch in self.batches]))
        ranges = zip(self.batches, starts, [*starts[1:], table.height], strict=True)
        return map_parallel(
            lambda arguments: function(self._add_stored_columns(*arguments)),
            ((batch, table[start:end]) for batch, start, end in ranges if start < end),
        )

    def select(self, table: pl.DataFrame, *columns: str | pl.Expr, **named_columns: pl.Expr) -> pl.DataFrame:
        """Select from the columns that `map_batches` provides. `table` must not be empty."""
        return pl.concat(self.map_batches(lambda rows: rows.select(*columns, **named_columns), table))

    def get_rows(self, row_indexes: pl.Series) -> pl.DataFrame:
        return self.table[self.table["row_index"].search_sorted(row_indexes)]

    def add_per_row_cases(self, columns: pl.DataFrame) -> "RowTable":
        """Copy the case of each `row_index` in `columns` to a new case index, and add the other columns."""
        offsets = self.table["row_index"].search_sorted(columns["row_index"])
        old_cases = self.table["case"].gather(offsets)
        new_cases = pl.int_range(len(offsets), dtype=pl.UInt32, eager=True) + self.cases.height
        votes = gather_votes(self.votes, old_cases).with_columns(pl.col("case") + self.cases.height)
        cases = self.cases[old_cases].hstack(columns.drop("row_index"))
        return replace(
            self,
            table=self.table.with_columns(self.table["case"].clone().scatter(offsets, new_cases)),
            votes=pl.concat([self.votes, votes], how="diagonal"),
            cases=pl.concat([self.cases, cases], how="diagonal"),
        )

    def get_location(self, row_index: int) -> str:
        """Return the file name and row number of `row_index`, for a message."""
        location, row_number = self.select(pl.DataFrame({"row_index": [row_index]}), "location", "row").row(0)
        return f"{location}, row {row_number}"

    def _add_stored_columns(self, batch: RowBatch, rows: pl.DataFrame) -> pl.DataFrame:
        stored = self.spill_store.get(batch.handle)
        if rows.height < batch.height:
            stored = stored[rows["row_index"] - batch.start_index]
        if "upstream_id" in stored.columns:
            upstream_id = row_id = pl.col("upstream_id")
        else:
            upstream_id, row_id = pl.lit(None, pl.String), pl.col("generated_id") + self._get_id_suffix(batch)
        if stored.schema["state"] != self.state_dtype:
            # A non-strict cast fills the struct fields that this batch lacks with nulls.
            stored = stored.cast({"state": self.state_dtype}, strict=False)
        return rows.hstack(stored).with_columns(
            id=batch.id_prefix + row_id if batch.id_prefix else row_id,
            upstream_id=upstream_id,
            location=pl.lit(batch.location),
        )

    def _get_id_suffix(self, batch: RowBatch) -> pl.Expr:
        row_index = pl.col("row_index")
        suffixes = self.id_suffixes.filter(
            row_index.is_between(batch.start_index, batch.start_index + batch.height)
        )
        return row_index.replace_strict(*suffixes, default="", return_dtype=pl.String)


def sum_votes(votes: pl.DataFrame) -> pl.DataFrame:
    """Sum the rows of `votes` that have the same case, label and, if present, rater."""
    return votes.group_by(pl.exclude("votes"), maintain_order=True).agg(pl.sum("votes"))


def gather_votes(votes: pl.DataFrame, old_cases: pl.Series) -> pl.DataFrame:
    """Return the votes of new cases, where case `i` is a copy of case `old_cases[i]` of `votes`."""
    cases = old_cases.to_frame("old_case").with_row_index("case")
    return cases.join(votes, left_on="old_case", right_on="case", maintain_order="left_right").drop(
        "old_case"
    )


def build_cases(votes: pl.DataFrame, case_count: int) -> pl.DataFrame:
    """Return `RowTable.cases` for `votes`. A case without votes has empty lists."""
    summed_votes = sum_votes(votes.select("case", "label", "votes")).lazy()
    lists = summed_votes.group_by("case").agg(upstream="label", votes="votes")
    return (
        pl.LazyFrame({"case": pl.arange(0, case_count, dtype=pl.UInt32, eager=True)})
        .join(lists, on="case", how="left", maintain_order="left")
        .select(pl.col("upstream", "votes").fill_null([]))
        .collect(engine="in-memory")
    )


def is_repeated(hashes: pl.Series) -> pl.Series:
    """Return whether each of `hashes` occurs more than once. Sorting uses less memory than a hash table."""
    ordered = hashes.drop_nulls().sort()
    return hashes.is_in(ordered[1:].filter(ordered[1:] == ordered[:-1]).implode())


def drop_null_options(state: State) -> State:
    """Remove the null and empty entries from the struct fields of `state`."""
    return {
        name: value if isinstance(value, str) else {key: text for key, text in value.items() if text}
        for name, value in state.items()
    }
