"""Run a task with several heads: each head's own stages first, then the record-level stages."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from goldspec.pipeline.executor import REASON_DTYPE, ExecutionResult, StageExecutor
from goldspec.pipeline.task import Task
from goldspec.table.row_table import IS_KEPT, Progress, RowTable

_HEAD_COLUMNS = ("gold", "reason", "case")


def execute_task(task: Task, tables: Mapping[str, RowTable], progress: Progress) -> ExecutionResult:
    """Keep or drop every row of `tables`, which has the row table of each head.

    With several heads, the result's table has `gold.<name>`, `reason.<name>` and `case.<name>` for each
    head, and its `gold` is a hash of the whole record.
    """
    executor = StageExecutor(task, next(iter(tables.values())), progress)
    if not task.is_multihead:
        return executor.execute(task.plan)
    splits = executor.execute([entry for entry in task.plan if entry[0].scope == "hashed"]).rows.table[
        "split"
    ]
    head_results = {}
    for name, head_task in task.head_tasks.items():
        rows = replace(tables[name], table=tables[name].table.with_columns(splits))
        plan = [entry for entry in head_task.plan if not entry[0].is_record_level]
        head_results[name] = StageExecutor(head_task, rows, progress).execute(plan)
    records = _combine_heads(head_results, task.policy.required_heads)
    result = replace(executor, rows=records).execute(
        [entry for entry in task.plan if entry[0].scope != "hashed"]
    )
    # A head's row is also dropped if a required head has no gold, or if a record-level stage drops it.
    record_reason = pl.when(records.table["reason"].is_null()).then(result.rows.table["reason"])
    reason = pl.coalesce("reason", record_reason.otherwise(pl.lit("required", REASON_DTYPE)))
    heads = {
        name: ExecutionResult(
            replace(rows, table=rows.table.with_columns(reason)), cases, result.detected_rows, {}
        )
        for name, (rows, cases, *_) in head_results.items()
    }
    return result._replace(heads=heads)


def _combine_heads(results: Mapping[str, ExecutionResult], required_names: list[str]) -> RowTable:
    """Merge the heads' tables, and drop each row where a required head, or every head, has no gold."""
    rows = next(iter(results.values())).rows
    table = rows.table.with_columns(
        result.rows.table[column].alias(f"{column}.{name}")
        for name, result in results.items()
        for column in _HEAD_COLUMNS
    )
    reasons = {name: pl.col(f"reason.{name}") for name in results}
    has_no_gold = pl.all_horizontal(reason.is_not_null() for reason in reasons.values())
    reason = (
        pl.when(has_no_gold).then("reason").otherwise(pl.coalesce(*map(reasons.get, required_names), None))
    )
    record_hash = pl.struct(f"gold.{name}" for name in results).hash()
    table = table.with_columns(reason.cast(REASON_DTYPE).alias("reason"))
    return replace(rows, table=table.with_columns(gold=pl.when(IS_KEPT).then(record_hash)))
