"""Run a task's steps over the row table. A step marks rows with a gold or a drop reason, and removes none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from goldspec.errors import GoldspecError
from goldspec.pipeline.task import Task
from goldspec.stages import REASONS, Plan
from goldspec.stages.stage import Scope, Stage, Step
from goldspec.table.hashes import compute_seeded_hash
from goldspec.table.row_table import IS_KEPT, Progress, RowTable, is_repeated
from goldspec.table.text_normalization import normalize_texts

REASON_DTYPE = pl.Enum(list(REASONS))
_NO_REASON = pl.lit(None, REASON_DTYPE)


class ExecutionResult(NamedTuple):
    """The final `rows` and `cases`, and the `row_index` and `split` of the rows that each stage detected."""

    rows: RowTable
    cases: pl.DataFrame
    detected_rows: dict[str, pl.DataFrame]
    # The per-head results of a multi-head task.
    heads: Mapping[str, "ExecutionResult"]


def _apply_step(frame: pl.DataFrame, step: Step) -> pl.DataFrame:
    is_active, reason = IS_KEPT, pl.col("reason")
    if step.overrides is not None:
        is_active, reason = IS_KEPT | step.overrides, pl.when(~step.overrides).then(reason)
    new_reasons = [
        pl.when(condition).then(pl.lit(name, REASON_DTYPE)) for name, condition in step.drops.items()
    ]
    assignments = {
        name: pl.when(is_active).then(value.cast(frame.schema[name])).otherwise(name)
        if name in frame.columns
        else pl.when(is_active).then(value)
        for name, value in step.assignments.items()
    }
    return frame.with_columns(pl.coalesce(reason, *new_reasons), **assignments)


def trace_cases(cases: pl.DataFrame, plan: Plan) -> Iterator[tuple[Stage[Any], pl.DataFrame]]:
    """Yield each stage of `plan` that runs on cases, with `cases` after that stage."""
    cases = cases.with_columns(labels="upstream", reason=_NO_REASON)
    for stage, step in plan:
        if stage.scope == "cases":
            yield stage, (cases := _apply_step(cases, step))


@dataclass(frozen=True)
class StageExecutor:
    """Runs plans on one table, and caches the detection of repeated texts."""

    task: Task
    rows: RowTable
    progress: Progress

    def execute(self, plan: Plan) -> ExecutionResult:
        """Run `plan` on the rows that have no drop reason yet."""
        rows = replace(
            self.rows, table=self.rows.table.with_columns(reason=pl.coalesce(pl.col("^reason$"), _NO_REASON))
        )
        cases, detected_rows = rows.cases, dict[str, pl.DataFrame]()
        for scope, group in groupby(plan, lambda entry: entry[0].scope):
            steps = list(group)
            for _, step in steps:
                rows = step.add_columns(rows) if step.add_columns else rows
            if scope == "rows":
                table = reduce(_apply_step, (step for _, step in steps), rows.table)
            elif scope == "cases":
                *_, (_, cases) = trace_cases(rows.cases, steps)
                table = self._broadcast_cases(rows.table, cases, steps)
            else:
                view = self._select_view(rows.table.with_row_index("table_index"), scope, steps)
                table = _apply_to_view(rows.table, view, steps, detected_rows)
            rows = replace(rows, table=table)
        return ExecutionResult(rows, cases, detected_rows, {})

    def count_alternatives(self) -> Iterator[tuple[str, dict[str, int]]]:
        """Yield each alternative setting, with the rows of each split that it would keep before sampling."""
        task = self.task
        executor = replace(self, rows=replace(self.rows, table=self.rows.table.drop("reason")))
        for varied_stage, varied_step in task.plan:
            for setting, config in varied_step.alternatives.items():
                alternative = varied_stage.build_step(config, task.policy, task.head)
                plan = [(stage, alternative if stage is varied_stage else step) for stage, step in task.plan]
                table = executor.execute(_reduce_to_filters(plan)).rows.table
                kept_counts = dict(table.group_by("split").agg(IS_KEPT.sum()).iter_rows())
                yield setting, {split: kept_counts[split] for split in self.rows.splits}

    def _broadcast_cases(self, table: pl.DataFrame, cases: pl.DataFrame, steps: Plan) -> pl.DataFrame:
        """Copy each case's gold and reason to its rows, and raise for steps with `format_error`."""
        gold = cases.select(self.task.head.cast_gold(pl.when(IS_KEPT).then("gold"))).to_series()
        table = table.with_columns(
            gold=pl.when(IS_KEPT).then(gold.gather(table["case"])),
            reason=pl.coalesce("reason", cases["reason"].gather(table["case"])),
        )
        for _, step in steps:
            if (
                step.format_error
                and (invalid := table.filter(pl.col("reason").is_in(list(step.drops)))).height
            ):
                row_index, case = invalid.select("row_index", "case").row(0)
                golds = cases[case].select(pl.concat_list("gold")).item().to_list()
                count = f" It is the first of {invalid.height:,} such rows." if invalid.height > 1 else ""
                raise GoldspecError(f"{self.rows.get_location(row_index)}: {step.format_error(golds)}{count}")
        return table

    def _select_view(self, table: pl.DataFrame, scope: Scope, steps: Plan) -> pl.DataFrame:
        if scope == "texts":
            return table
        if scope == "repeats":
            return table.filter(self._is_repeated)
        splits = [split for _, step in steps for split in step.splits if split in self.rows.splits]
        view = table.filter(IS_KEPT, pl.col("split").is_in(splits))
        if scope == "hashed":
            key = normalize_texts(self.rows.texts)
            key = pl.coalesce("group", key) if "group_hash" in table.columns else key
            return view.with_columns(text_fraction=self._hash_rows(view, key) / 2.0**64)
        id_or_text = pl.coalesce("upstream_id", pl.concat_str(self.rows.texts, separator="\n"))
        return view.with_columns(rank=self._hash_rows(view, id_or_text))

    @cached_property
    def _is_repeated(self) -> pl.Series:
        return is_repeated(self.rows.table["text_hash"])

    def _hash_rows(self, view: pl.DataFrame, key: pl.Expr) -> pl.Series:
        hashes = [pl.Series(dtype=pl.UInt64)]
        seeded_hash = compute_seeded_hash(self.task.policy.config.seed, key)
        for batch in self.rows.map_batches(lambda batch: batch.select(seeded_hash), view.select("row_index")):
            hashes.append(batch.to_series())
            self.progress("Ranking", batch.height)
        return pl.concat(hashes)


def _reduce_to_filters(plan: Plan) -> Plan:
    """Return the unseeded steps that affect drops, without recomputing columns that cases already have."""
    return [
        (
            stage,
            replace(
                step, format_error=None, add_columns=None if stage.scope == "cases" else step.add_columns
            ),
        )
        for stage, step in plan
        if not stage.is_seeded and (step.drops or step.assignments)
    ]


def _apply_to_view(
    table: pl.DataFrame, view: pl.DataFrame, steps: Plan, detected_rows: dict[str, pl.DataFrame]
) -> pl.DataFrame:
    """Run `steps` on a subset of `table`, and copy the results back by `table_index`."""
    for stage, step in steps:
        view = view.filter(IS_KEPT)
        if step.detects is not None:
            detected_rows[stage.key] = view.filter(step.detects).select("row_index", "split")
        view = _apply_step(view, step)
        for name in [*step.assignments, *(["reason"] if step.drops else [])]:
            table = table.with_columns(table[name].clone().scatter(view["table_index"], view[name]))
    return table
