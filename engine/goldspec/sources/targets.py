"""The protocol that a head implements to parse its label columns for the reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import polars as pl

from goldspec.config.policy import Policy
from goldspec.sources.columns.ambiguity_checks import LabelEvidence
from goldspec.sources.columns.label_resolver import LabelResolver
from goldspec.sources.columns.roles import SourceTable
from goldspec.sources.formats.table import reject_rows

CellType = Literal["text", "labels", "set", "votes", "number"]


@dataclass(frozen=True)
class TargetContext:
    """A `head`, its one-head `policy` and one file. `cell_type` is how the mode interprets a cell."""

    head: "TargetParser"
    policy: Policy
    source_table: SourceTable
    resolver: LabelResolver
    cell_type: CellType

    @property
    def location(self) -> str:
        return self.source_table.table.location

    def reject_unparsed(
        self, row_numbers: pl.Series, cells: pl.Series, is_invalid: pl.Series, cause: str
    ) -> None:
        """Raise for the first invalid cell, unless the policy drops it. `{}` in `cause` is the cell."""
        if self.policy.get("unknown") != "drop":
            invalid = pl.DataFrame({"row": row_numbers, "cell": cells}).filter(is_invalid)
            reject_rows(self.location, invalid, f'{cause} Correct it, or set "unknown: drop".')

    def get_label_columns(self, batch: pl.DataFrame) -> list[pl.Series]:
        """Return the head's label columns in `batch`, under their upstream names."""
        return [batch[role].alias(name) for role, name in self.source_table.label_roles.items()]

    def get_label_cells(self, batch: pl.DataFrame) -> pl.Series:
        """Return the head's label column in `batch`, or a struct of its columns if there are several."""
        columns = self.get_label_columns(batch)
        if len(columns) == 1:
            return columns[0]
        return pl.DataFrame({column.name: column for column in columns}).to_struct()


@dataclass(frozen=True)
class Targets:
    """One head's parsed labels for some rows.

    Attributes:
        columns: Narrow columns for the row table: `case` (from 0), `has_label`, and any of the head's own.
            `is_unparsed` marks the invalid rows that "unknown: drop" will drop.
        votes: `case`, `label` and `votes` for each label of each case.
        evidence: Observations for the ambiguity checks, which run once per source.
        state_fields: Struct columns to append to `state`. A batch may omit trailing struct fields.
        stored_columns: Wide columns for the spill store, by name.
    """

    columns: pl.DataFrame
    votes: pl.DataFrame
    evidence: LabelEvidence = field(default_factory=LabelEvidence)
    state_fields: Sequence[pl.Series] = ()
    stored_columns: Mapping[str, pl.Series] = field(default_factory=dict)


class TargetParser(Protocol):
    @property
    def gold_pattern(self) -> str | None: ...

    def parse_targets(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        """Parse `batch`, which has `row` and a column per role. Batches are parsed concurrently."""

    def finalize_targets(self, targets: Targets, context: TargetContext) -> Targets:
        """Check or adjust the `columns` and `votes` of all batches. `context` is the first file's."""
