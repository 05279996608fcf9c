"""Read resolved sources, in one pass, into a row table for each head."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import polars as pl

from goldspec.config.policy import Policy
from goldspec.errors import format_list, quote_value
from goldspec.parallel import map_parallel
from goldspec.sources.batches import (
    RECORD_COLUMNS,
    ParsedBatch,
    add_head_to_errors,
    get_id_prefix,
    parse_batch,
)
from goldspec.sources.columns.ambiguity_checks import LabelEvidence, check_ambiguity
from goldspec.sources.columns.ids import resolve_duplicate_ids
from goldspec.sources.columns.roles import SourceTable
from goldspec.sources.columns.splits import iter_split_batches, list_required_splits
from goldspec.sources.columns.where import MatchedFilterValues, check_where_values
from goldspec.sources.formats.table import DataError
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.row_table import Progress, RowBatch, RowTable, build_cases, sum_votes
from goldspec.table.spill_store import SpillStore
from goldspec.text.names import sort_splits


class UnlabelledSplitError(DataError):
    """None of the `row_count` rows of the upstream split `split` has a label, unlike `labelled_splits`."""

    def __init__(self, location: str, split: str, row_count: int, labelled_splits: Sequence[str]) -> None:
        self.split, self.labelled_splits = split, labelled_splits
        cause = f"0 labelled rows of {row_count:,}. Check columns.labels and where, or exclude"
        super().__init__(
            location,
            f'split {quote_value(split)} has {cause if row_count else "0 rows. Exclude"} it in "splits".',
        )


@dataclass(frozen=True)
class Reader:
    """Reads the files of `policy`. `contexts` has, by head name, that head's context for each file.

    `list_splits` validates the splits that were read, and returns all splits in output order.
    """

    policy: Policy
    contexts: Mapping[str, Sequence[TargetContext]]
    list_splits: Callable[[Collection[str]], Sequence[str]]
    progress: Progress
    spill_store: SpillStore = field(default_factory=SpillStore)

    @property
    def _tables(self) -> list[SourceTable]:
        """The first head's tables. The heads' tables differ only in their label columns."""
        return [context.source_table for context in next(iter(self.contexts.values()))]

    def read_rows(self) -> dict[str, RowTable]:
        """Return each head's row table. The tables share their batches and the record's columns."""
        _check_state_fields(self._tables)
        batches = self._read_batches()
        self._check_sources(batches)
        records, row_batches = self._concatenate_records(batches)
        if records["is_blank"].all():
            cause = f"{format_list(self._tables[0].fields)} is blank in every row. Check columns.state."
            raise DataError(self._tables[0].table.location, cause)
        # A relaxed concatenation widens the heads' struct fields to those of the widest batch.
        stored = pl.concat([batch.stored_schema.to_frame() for batch in batches], how="diagonal_relaxed")
        meta_fields = tuple(dict.fromkeys(name for table in self._tables for name in table.meta_fields))
        tables = {}
        for name, (context, *_) in self.contexts.items():
            targets = _concatenate_targets([batch.targets.pop(name) for batch in batches])
            with add_head_to_errors(name, len(self.contexts)):
                targets = context.head.finalize_targets(targets, context)
            votes = sum_votes(targets.votes)
            tables[name] = RowTable(
                records.hstack(targets.columns),
                votes,
                build_cases(votes, _count_cases(targets)),
                cast(pl.Struct, stored.schema["state"]),
                meta_fields,
                row_batches,
                self.spill_store,
            )
        has_raters = any(source.columns.rater is not None for source in self.policy.sources)
        are_votes = has_raters or all(contexts[0].cell_type == "votes" for contexts in self.contexts.values())
        return resolve_duplicate_ids(tables, are_votes, stored.drop(RECORD_COLUMNS, strict=False).columns)

    def _iter_frames(self) -> Iterator[tuple[pl.DataFrame, dict[str, TargetContext]]]:
        """Yield the rows of one split at a time, with each head's context for that split."""
        for index, table in enumerate(self._tables):
            for split, upstream_split, frame in iter_split_batches(table):
                contexts = {name: head_contexts[index] for name, head_contexts in self.contexts.items()}
                for name, context in contexts.items():
                    split_table = replace(context.source_table, split=split, upstream_split=upstream_split)
                    contexts[name] = replace(context, source_table=split_table)
                yield frame, contexts

    def _read_batches(self) -> list[ParsedBatch]:
        frames, batches = self._iter_frames(), []
        for batch in map_parallel(lambda item: parse_batch(*item, self.policy, self.spill_store), frames):
            batches.append(batch)
            self.progress("Reading", batch.columns.height)
        source_names = [source.name for source in self.policy.sources]
        splits = sort_splits(batch.source_table.split for batch in batches)

        def get_sort_key(batch: ParsedBatch) -> tuple[int, int, int]:
            table = batch.source_table
            upstream_splits = table.source.splits.get(table.split, [table.upstream_split])
            source_index = source_names.index(table.source.name)
            return source_index, splits.index(table.split), upstream_splits.index(table.upstream_split)

        # Sort by split, as for one file per split, so that row order is independent of batch boundaries.
        return sorted(batches, key=get_sort_key)

    def _check_sources(self, batches: Sequence[ParsedBatch]) -> None:
        """Run the checks that apply to a whole source or split."""
        row_counts, labelled_splits = Counter[tuple[str, str]](), set[tuple[str, str]]()
        evidence = defaultdict[tuple[str, str], LabelEvidence](LabelEvidence)
        matched_values = defaultdict[str, MatchedFilterValues](set)
        for batch in batches:
            source, split = batch.source_table.source.name, batch.source_table.upstream_split
            matched_values[source] |= batch.matched_values
            row_counts[source, split] += batch.columns.height
            for name, targets in batch.targets.items():
                evidence[name, source] = evidence[name, source].merge(targets.evidence)
                if targets.columns["has_label"].any():
                    labelled_splits.add((source, split))
        check_where_values(self.policy, matched_values)
        for table in self._tables:
            source = table.source.name
            counts = {split: count for (name, split), count in row_counts.items() if name == source}
            labelled = [split for split in counts if (source, split) in labelled_splits]
            for split in list_required_splits(self.policy, table, counts):
                if split not in labelled:
                    raise UnlabelledSplitError(table.table.location, split, counts.get(split, 0), labelled)
        for name, contexts in self.contexts.items():
            tables = {context.source_table.source.name: context.source_table for context in contexts}
            with add_head_to_errors(name, len(self.contexts)):
                for source, table in tables.items():
                    check_ambiguity(evidence[name, source], table)

    def _concatenate_records(
        self, batches: Sequence[ParsedBatch]
    ) -> tuple[pl.DataFrame, tuple[RowBatch, ...]]:
        """Concatenate the record columns of `batches`, adding `row_index`, `source` and `split`."""
        source_dtype = pl.Enum([source.name for source in self.policy.sources])
        split_dtype = pl.Enum(self.list_splits({batch.source_table.split for batch in batches}))
        frames, row_batches, row_count = [], [], 0
        for batch in batches:
            table, height = batch.source_table, batch.columns.height
            id_prefix = get_id_prefix(self.policy, table)
            row_batches.append(RowBatch(table.table.location, id_prefix, row_count, height, batch.handle))
            source, split = pl.lit(table.source.name, source_dtype), pl.lit(table.split, split_dtype)
            frames.append(
                batch.columns.with_columns(source=source, split=split).with_row_index("row_index", row_count)
            )
            row_count += height
        return pl.concat(frames, how="diagonal"), tuple(row_batches)


def _concatenate_targets(batches: Sequence[Targets]) -> Targets:
    """Concatenate one head's targets, numbering their cases consecutively."""
    columns, votes, case_count = [], [], 0
    for targets in batches:
        case = pl.col("case") + case_count
        columns.append(targets.columns.with_columns(case))
        votes.append(targets.votes.with_columns(case))
        case_count += _count_cases(targets)
    return Targets(pl.concat(columns, how="diagonal"), pl.concat(votes, how="diagonal"))


def _count_cases(targets: Targets) -> int:
    return cast(int, targets.columns["case"].max()) + 1


def _check_state_fields(tables: Sequence[SourceTable]) -> None:
    for table in tables:
        if table.fields != tables[0].fields or len(set(table.fields)) < len(table.fields):
            raise DataError(
                table.table.location,
                f"the state fields are {format_list(table.fields)}, but all files must have the same "
                "distinct field names. Set them with columns.state: {field: column}.",
            )
