"""Batch-wise serialization of fixtures and dropped rows, and the digest of each split."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import DROPPED_FILENAME
from goldspec.config.policy import Policy
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.heads.base import Head
from goldspec.pipeline.task import Task
from goldspec.table.hashes import hash_rows
from goldspec.table.row_table import IS_KEPT, Progress, RowTable
from goldspec.text.file_names import get_split_file_name

Chunk = tuple[str, bytes]
"""A file name, and bytes to append to that file."""

RowHashes = Counter[tuple[str, str]]
"""The sum of the kept rows' hashes, by head and split."""


@dataclass(frozen=True)
class ConvertedRows:
    """Every upstream row, with the `gold` and the drop `reason` that the stages of `task` assigned.

    If the policy has `heads`, `rows` is the record table, and `head_rows` has each head's own table.
    """

    task: Task
    rows: RowTable
    head_rows: Mapping[str, RowTable] = field(default_factory=dict)

    @cached_property
    def heads(self) -> dict[str, "ConvertedRows"]:
        """The one-head conversion of each head."""
        tasks = self.task.head_tasks
        return {
            name: ConvertedRows(tasks[name], self.head_rows[name]) if self.head_rows else self
            for name in tasks
        }

    @property
    def splits(self) -> list[str]:
        return self.rows.splits

    @property
    def head(self) -> Head:
        return self.task.head

    @property
    def policy(self) -> Policy:
        return self.task.policy

    def iter_chunks(self, progress: Progress, row_hashes: RowHashes) -> Iterator[Chunk]:
        """Yield `<split>.jsonl` and `dropped.jsonl`, and add the rows' hashes to `row_hashes`."""

        def render_batch(batch: pl.DataFrame) -> tuple[int, list[Chunk], dict[tuple[str, str], int]]:
            splits = _partition_kept_rows(batch)
            chunks = [
                (get_split_file_name(split), to_json_lines(self.to_fixtures(kept)))
                for split, kept in splits.items()
            ]
            chunks.append((DROPPED_FILENAME, to_json_lines(self.to_dropped_records(batch.filter(~IS_KEPT)))))
            return batch.height, chunks, self._hash_splits(splits)

        yield from ((get_split_file_name(split), b"") for split in self.splits)
        for row_count, chunks, batch_hashes in self.rows.map_batches(render_batch, self.rows.table):
            yield from chunks
            row_hashes.update(batch_hashes)
            progress("Writing", row_count)

    def compute_digests(self, row_hashes: RowHashes | None = None) -> dict[str, str]:
        """Return each split's digest of its ids, states, golds and groups, and the heads' identities.

        Pass the `row_hashes` from `iter_chunks` to avoid another pass over the rows.
        """
        if row_hashes is None:
            row_hashes = Counter()
            for batch_hashes in self.rows.map_batches(
                lambda batch: self._hash_splits(_partition_kept_rows(batch)), self.rows.table
            ):
                row_hashes.update(batch_hashes)
        if self.head_rows:
            digests = {name: self.heads[name].compute_digests(row_hashes) for name in sorted(self.heads)}
            contents: dict[str, object] = {
                split: {name: digests[name][split] for name in digests} for split in self.splits
            }
        else:
            identity = [self.head.identity, sorted(self.rows.fields)]
            contents = {split: [*identity, row_hashes[self.head.name, split]] for split in self.splits}
        return {split: compute_digest(content)[:SHORT_DIGEST_LENGTH] for split, content in contents.items()}

    def select_head(self, batch: pl.DataFrame, name: str) -> pl.DataFrame:
        """Return `batch` with the `gold`, `reason` and `case` of the head `name`."""
        if not self.head_rows:
            return batch
        return batch.with_columns(
            batch[f"{column}.{name}"].alias(column) for column in ("gold", "reason", "case")
        )

    def render_batches(self, render: Callable[[str, pl.DataFrame], list[Chunk]]) -> Iterator[Chunk]:
        """Yield the chunks of `render(split, kept_rows)` for each split of each batch, in order."""

        def render_batch(batch: pl.DataFrame) -> list[Chunk]:
            return [
                chunk for split, kept in _partition_kept_rows(batch).items() for chunk in render(split, kept)
            ]

        for chunks in self.rows.map_batches(render_batch, self.rows.table):
            yield from chunks

    def to_fixtures(self, kept: pl.DataFrame) -> pl.DataFrame:
        """Return the fixtures of `kept`. A head without a gold is null in `expected`."""
        heads, columns = self.task.heads, []
        if self.head_rows:
            fields: list[pl.Series] = []
            for name, head in heads.items():
                values = (pl.when(IS_KEPT).then(value) for value in head.expected_fields)
                fields += self.select_head(kept, name).select(values).get_columns()
            reasons = [kept[f"reason.{name}"].alias(name) for name in heads]
            is_incomplete = pl.any_horizontal(reason.is_not_null() for reason in reasons)
            columns += [
                pl.struct(fields).alias("expected"),
                pl.when(is_incomplete).then(pl.struct(reasons)).alias("excluded"),
            ]
        else:
            columns.append(pl.struct(self.head.expected_fields).alias("expected"))
        if "group_hash" in kept.columns:
            columns.append(
                pl.col("group") if "group" in kept.columns else pl.lit(None, pl.String).alias("group")
            )
        columns += self._get_keyed_columns(kept)
        head_columns = (
            column
            for name, head in heads.items()
            for column in self.select_head(kept, name).select(head.fixture_columns)
        )
        return kept.select("id", "state", *columns, *self.get_meta_columns(kept), *head_columns)

    def _get_keyed_columns(self, kept: pl.DataFrame) -> list[pl.Expr]:
        """Return a struct for each key in the heads' `fixture_fields`, with a field per head."""
        fields = defaultdict[str, list[pl.Series]](list)
        for name, head in self.task.heads.items():
            for key, value in head.fixture_fields.items():
                values = self.select_head(kept, name).select(pl.when(IS_KEPT).then(value).alias(name))
                fields[key].append(values.to_series())
        return [
            pl.when(pl.any_horizontal(field.is_not_null() for field in columns))
            .then(pl.struct(columns))
            .alias(key)
            for key, columns in fields.items()
        ]

    def get_meta_columns(self, kept: pl.DataFrame) -> list[pl.Expr]:
        """Return the fixtures' `meta` column in a list, which is empty if they have none."""
        fields = [
            kept[name] if name == "source" else self._get_upstream_labels(kept).alias(name)
            for name in self.policy.generated_meta_fields
        ]
        if "meta" in kept.columns:
            fields += kept["meta"].struct.unnest().get_columns()
        return [pl.struct(fields).alias("meta")] if fields else []

    def to_dropped_records(self, dropped: pl.DataFrame) -> pl.DataFrame:
        return dropped.select("id", "split", "reason", labels=self._get_upstream_labels(dropped))

    def _get_upstream_labels(self, batch: pl.DataFrame) -> pl.Series:
        if not self.head_rows:
            return self.rows.cases["upstream"].gather(batch["case"])
        tables = self.head_rows.items()
        return pl.DataFrame(
            {name: rows.cases["upstream"].gather(batch[f"case.{name}"]) for name, rows in tables}
        ).to_struct()

    def _hash_splits(self, splits: Mapping[str, pl.DataFrame]) -> dict[tuple[str, str], int]:
        texts = dict(zip(self.rows.state_dtype.to_schema(), self.rows.texts, strict=True))
        hashes = {}
        for name, head in self.task.heads.items():
            values = [
                pl.col("id"),
                *(texts[key] for key in sorted(texts)),
                head.gold_text,
                *(pl.struct(column).struct.json_encode() for column in head.fixture_columns),
            ]
            if "group_hash" in self.rows.table.columns:
                # A source without groups stores no `group` column.
                values.append(pl.coalesce(pl.col("^group$"), pl.lit("")))
            columns = [value.alias(str(index)) for index, value in enumerate(values)]
            for split, kept in splits.items():
                rows = self.select_head(kept, name).lazy().filter(IS_KEPT).select(columns)
                hashes[name, split] = hash_rows(rows.collect(engine="in-memory"))
        return hashes


def _partition_kept_rows(batch: pl.DataFrame) -> dict[str, pl.DataFrame]:
    splits = {split: batch.filter(IS_KEPT, split=split) for split in batch["split"].unique().sort()}
    return {split: kept for split, kept in splits.items() if kept.height}
