"""Find the rows on which a run is worse or better than a reference."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypedDict

import polars as pl

from goldspec.evaluation.scored_rows import ScoredRows
from goldspec.text.names import format_gold

# Means over repeats differ by rounding errors if the same answers come in another order.
_RELATIVE_TOLERANCE = 1e-12


class Answer(TypedDict):
    """An answer, and the number of repeats that gave it. `value` is the raw reply unless `status` is ok."""

    value: str
    status: str
    is_correct: bool
    count: int


class RowExample(TypedDict):
    """One row. `errors` has its error in the reference, if there is one, and then in the run."""

    id: str
    text: str
    expected: str
    reference: list[Answer]
    run: list[Answer]
    errors: list[float]


class AnswerChange(TypedDict):
    """The number of `rows` that got the answer `run`. `expected` is None unless the labels are fixed."""

    expected: str | None
    run: Answer
    rows: int


def find_changed_ids(run: ScoredRows, reference: ScoredRows) -> tuple[list[str], list[str]]:
    """Return the ids of the regressed rows and of the improved rows, each with the largest change first.

    A row's error is defined by the primary metric, and averaged over its repeats.
    """
    errors = _compute_row_errors(run).join(
        _compute_row_errors(reference), on="id", suffix="_reference", maintain_order="left"
    )
    change = pl.col("error") - pl.col("error_reference")
    errors = errors.filter(change.abs() > _RELATIVE_TOLERANCE * pl.col("error"))
    errors = errors.sort(change.abs(), descending=True, maintain_order=True)
    return errors.filter(change > 0)["id"].to_list(), errors.filter(change < 0)["id"].to_list()


def find_incorrect_ids(run: ScoredRows) -> list[str]:
    """Return the ids of the rows that have an error, the largest first."""
    errors = _compute_row_errors(run).filter(pl.col("error") > 0)
    return errors.sort("error", descending=True, maintain_order=True)["id"].to_list()


def describe_rows(ids: Sequence[str], run: ScoredRows, reference: ScoredRows | None) -> list[RowExample]:
    """Return the gold and the answers of each of `ids`, in that order."""
    rows, reference_rows = _group_answers(run, ids), _group_answers(reference, ids) if reference else {}
    return [
        RowExample(
            id=row_id,
            text=rows[row_id]["text"],
            expected=format_gold(rows[row_id]["expected"]),
            reference=_count_answers(reference_rows[row_id]["answers"]) if reference else [],
            run=_count_answers(rows[row_id]["answers"]),
            errors=[group[row_id]["error"] for group in (reference_rows, rows) if group],
        )
        for row_id in ids
    ]


def count_changes(ids: Sequence[str], run: ScoredRows, max_count: int) -> list[AnswerChange]:
    """Return the `max_count` most frequent wrong answers on the rows `ids`, if several rows have them."""
    frame = run.frame.filter(pl.col("id").is_in(ids), ~pl.col("is_correct"))
    answers = _select_answers(run, frame)
    if not run.build.head.has_fixed_labels:
        answers = answers.with_columns(expected=None)
    counts = answers.group_by("expected", "answers", maintain_order=True).agg(rows=pl.col("id").n_unique())
    counts = counts.filter(pl.col("rows") > 1).sort("rows", descending=True, maintain_order=True)
    return [
        AnswerChange(
            expected=None if expected is None else format_gold(expected),
            run=_count_answers([answer])[0],
            rows=row_count,
        )
        for expected, answer, row_count in counts.head(max_count).iter_rows()
    ]


def _compute_row_errors(scored: ScoredRows) -> pl.DataFrame:
    metric = scored.primary_metric
    error = metric.row_error if metric.row_score is None else 1 - metric.row_score
    errors = scored.frame.select("id", error=error.cast(pl.Float64))
    return errors.group_by("id", maintain_order=True).mean()


def _select_answers(scored: ScoredRows, frame: pl.DataFrame) -> pl.DataFrame:
    """Decode the golds and predictions of `frame`, a subset of the rows of `scored`."""
    to_labels = scored.build.head.to_labels
    prediction = to_labels(pl.when("is_usable").then("prediction")).alias("prediction")
    reply = pl.when(~pl.col("is_usable")).then("answer").alias("reply")
    return frame.select(
        "id",
        "text",
        expected=to_labels(pl.col("expected")),
        answers=pl.struct(prediction, reply, "status", "is_correct"),
    )


def _group_answers(scored: ScoredRows, ids: Sequence[str]) -> dict[str, dict[str, Any]]:
    answers = _select_answers(scored, scored.frame.filter(pl.col("id").is_in(ids)))
    rows = answers.group_by("id").agg(pl.first("text", "expected"), "answers")
    rows = rows.join(_compute_row_errors(scored), on="id")
    return rows.rows_by_key("id", named=True, unique=True)


def _count_answers(answers: Sequence[dict[str, Any]]) -> list[Answer]:
    counts = Counter[tuple[str, str, bool]]()
    for answer in answers:
        value = format_gold(answer["prediction"]) if answer["status"] == "ok" else answer["reply"]
        counts[value, answer["status"], answer["is_correct"]] += 1
    return [
        Answer(value=value, status=status, is_correct=is_correct, count=count)
        for (value, status, is_correct), count in counts.most_common()
    ]
