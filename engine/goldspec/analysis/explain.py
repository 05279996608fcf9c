"""`explain`: the effect of each stage on one row."""

from collections.abc import Iterator, Mapping
from typing import Any, NotRequired, TypedDict, cast

import polars as pl

from goldspec.errors import GoldspecError, quote_value
from goldspec.pipeline.executor import trace_cases
from goldspec.pipeline.task import Task
from goldspec.sources.resolvers.parts import Data
from goldspec.stages import REASONS, Plan
from goldspec.table.row_table import Progress, RowTable, State, drop_null_options, ignore_progress
from goldspec.text.names import format_gold
from goldspec.text.normalization import normalize_name
from goldspec.workflows.conversion import Conversion, convert
from goldspec.workflows.loader import PolicyLike

_MAX_RELATED_ROWS = 10

Gold = str | list[str] | dict[str, str | list[str]]
"""One head's gold, or with several heads a mapping of those that have one."""


class RelatedRow(TypedDict):
    kind: str
    id: str
    split: str
    state: State
    gold: Gold
    reason: str | None


class HeadExplanation(TypedDict):
    labels: list[str]
    votes: list[int]
    stages: list[dict[str, str]]
    gold: Gold | None
    reason: str | None


class RowExplanation(HeadExplanation):
    """With `heads`, `labels` and `votes` are empty, and `stages` has only the record-level stages."""

    id: str
    split: str
    state: State
    place: str
    heads: NotRequired[dict[str, HeadExplanation]]
    same_text: list[RelatedRow]


def explain(
    policy: PolicyLike, row_id: str, data: Data = None, progress: Progress = ignore_progress
) -> list[RowExplanation]:
    """Return an explanation of each row that has `row_id`. Ids are unique only within a split.

    Args:
        policy: The policy to apply.
        row_id: A fixture id or an upstream id.
        data: A local copy of the upstream data, as for `convert`.
        progress: The progress callback.
    """
    conversion = convert(policy, data, progress)
    rows = conversion.converted.rows
    has_id = (pl.col("id") == row_id) | (pl.col("upstream_id") == row_id)
    batches = rows.map_batches(lambda batch: batch.filter(has_id), rows.table)
    matches = [row for batch in batches for row in batch.to_dicts()]
    if not matches:
        example_id = rows.select(rows.table.head(1), "id").item()
        raise GoldspecError(
            f"{conversion.policy.name} has no row with the id {quote_value(row_id)}. "
            f"Example id: {quote_value(example_id)}."
        )
    return [_explain_row(conversion, row) for row in matches]


def _explain_row(conversion: Conversion, row: Mapping[str, Any]) -> RowExplanation:
    converted = conversion.converted
    summary = {
        "id": row["id"],
        "split": row["split"],
        "state": drop_null_options(row["state"]),
        "place": f"{row['location']}, row {row['row']}",
        **_explain_stages(conversion, row, converted.rows, conversion.plan, "dropped"),
        "same_text": _find_related_rows(conversion, row["row_index"]) if row["gold"] is not None else [],
    }
    explanation = cast(RowExplanation, summary)
    if not converted.task.is_multihead:
        return explanation
    heads = {}
    for name, head_rows in converted.heads.items():
        head_row = {**row, **{column: row[f"{column}.{name}"] for column in ("gold", "reason", "case")}}
        plan = [(stage, step) for stage, step in head_rows.task.plan if not stage.is_record_level]
        heads[name] = _explain_stages(conversion, head_row, head_rows.rows, plan, "excluded")
    if row["gold"] is None:
        cause = "A required head has no" if _get_gold(converted.task, row) else "No head has a"
        explanation["stages"] = [{"stage": "heads", "did": f"dropped it as {row['reason']}. {cause} gold."}]
    gold = None if row["reason"] else _get_gold(converted.task, row)
    return explanation | {"labels": [], "votes": [], "gold": gold, "heads": heads}


def _get_gold(task: Task, row: Mapping[str, Any]) -> Gold:
    if not task.is_multihead:
        return cast(Gold, row["gold"])
    return {name: row[f"gold.{name}"] for name in task.heads if not row[f"reason.{name}"]}


def _explain_stages(
    conversion: Conversion, row: Mapping[str, Any], rows: RowTable, plan: Plan, drop_verb: str
) -> HeadExplanation:
    case = rows.cases[row["case"]]
    actions = _iter_actions(row, case, plan, conversion.detected_rows, drop_verb)
    return {
        "labels": case["upstream"][0].to_list(),
        "votes": case["votes"][0].to_list(),
        "stages": [{"stage": key, "did": action} for key, action in actions],
        "gold": None if row["reason"] else row["gold"],
        "reason": row["reason"],
    }


def _iter_actions(
    row: Mapping[str, Any],
    case: pl.DataFrame,
    plan: Plan,
    detected_rows: Mapping[str, pl.DataFrame],
    drop_verb: str,
) -> Iterator[tuple[str, str]]:
    """Yield each stage's key and its effect on `row`, up to the stage that dropped it."""
    traces = {stage.key: cases for stage, cases in trace_cases(case, plan)}
    labels, gold, reason = case["upstream"][0].to_list(), None, None
    for stage, step in plan:
        trace = traces[stage.key].row(0, named=True) if stage.key in traces else {}
        explanation = None if step.explanation is None else traces[stage.key].select(step.explanation).item()
        if row["reason"] in step.drops:
            if explanation and step.overrides is not None:
                yield stage.key, explanation
            yield stage.key, f"{drop_verb} it as {row['reason']}. {REASONS[row['reason']]}"
            return
        new_gold = format_gold(trace["gold"]) if trace.get("gold") is not None else gold
        detected = detected_rows.get(stage.key)
        if trace.get("reason"):
            if not reason:
                yield stage.key, f"would have {drop_verb} it as {trace['reason']}"
        elif explanation:
            yield stage.key, explanation
        elif trace.get("labels", labels) != labels:
            yield stage.key, f"remaining labels: {', '.join(trace['labels'])}"
        elif new_gold and normalize_name(new_gold) != normalize_name(gold or ""):
            yield stage.key, f"changed {gold} to {new_gold}" if gold else f"selected {new_gold}"
        elif detected is not None and row["row_index"] in detected["row_index"]:
            yield stage.key, "detected, not dropped"
        elif "split" in step.assignments:
            yield stage.key, f"assigned to {row['split']}"
        elif step.description:
            yield stage.key, "passed"
        labels, gold, reason = trace.get("labels", labels), new_gold, trace.get("reason")


def _find_related_rows(conversion: Conversion, row_index: int) -> list[RelatedRow]:
    """Return up to `_MAX_RELATED_ROWS` rows per drop reason that have a gold and match `row_index`."""
    rows = conversion.converted.rows
    row = rows.get_rows(pl.Series([row_index]))
    kind = pl.coalesce(
        pl.when(step.select_related(row)).then(pl.lit(next(iter(stage.reasons))))
        for stage, step in conversion.plan
        if step.select_related
    )
    related = (
        rows.table.with_columns(kind=kind)
        .drop_nulls(["kind", "gold"])
        .filter(pl.col("row_index") != row_index)
        .filter(pl.int_range(pl.len()).over("kind") < _MAX_RELATED_ROWS)
    )
    return [
        {
            "kind": record["kind"],
            "id": record["id"],
            "split": record["split"],
            "state": drop_null_options(record["state"]),
            "gold": _get_gold(conversion.converted.task, record),
            "reason": record["reason"],
        }
        for records in rows.map_batches(pl.DataFrame.to_dicts, related)
        for record in records
    ]
