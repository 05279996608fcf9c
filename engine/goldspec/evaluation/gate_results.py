"""The record of each check in a gate's result. docs/gate.md defines the keys."""

from typing import TypedDict

from goldspec.evaluation.changed_rows import (
    AnswerChange,
    RowExample,
    count_changes,
    describe_rows,
    find_changed_ids,
    find_incorrect_ids,
)
from goldspec.evaluation.gate import CheckRows, Failure, GateCriteria, Verdict
from goldspec.evaluation.results import Result, convert_nan_to_none
from goldspec.evaluation.scored_rows import ScoredRows

_MAX_CHANGE_COUNT = 5


class RunScore(TypedDict):
    """One run on one head. `unanswered` is the number of rows that `answered` excluded."""

    name: str
    value: float | None
    statuses: dict[str, int]
    unanswered: int
    signature: str


class Check(TypedDict):
    """One head of one policy. Without a reference, `examples` and `changes` are of the incorrect rows."""

    policy: str
    head: str
    passed: bool
    failures: list[Failure]
    metric: str
    n: int
    margin: float | None
    min_score: float | None
    run: RunScore
    reference: RunScore | None
    difference: float | None
    interval: list[float] | None
    p_value: float | None
    smallest_loss: float | None
    decided_rows: int | None
    regressed: list[str]
    improved: list[str]
    changes: list[AnswerChange]
    examples: list[RowExample]
    improved_examples: list[RowExample]


def build_check(
    rows: CheckRows, results: list[Result], verdict: Verdict, criteria: GateCriteria, example_count: int
) -> Check:
    """Describe the `verdict` on `rows`. `results` has the policy's result in the run, then the reference."""
    (run, reference), test, head_name = rows, verdict.test, rows.run.build.head.name
    results = [result["heads"][head_name] if "heads" in result else result for result in results]
    regressed, improved = find_changed_ids(run, reference) if reference else ([], [])
    listed_ids = regressed if reference else find_incorrect_ids(run)
    return Check(
        policy=run.build.name,
        head=head_name,
        passed=not verdict.failures,
        failures=verdict.failures,
        metric=run.primary_metric.key,
        n=results[0]["n"],
        margin=criteria.margin,
        min_score=criteria.min_score,
        run=_summarize_run(run, results[0]),
        reference=_summarize_run(reference, results[1]) if reference else None,
        difference=test.difference if test else None,
        interval=test.interval if test else None,
        p_value=test.p_value if test else None,
        smallest_loss=test.smallest_loss if test else None,
        decided_rows=verdict.decided_rows,
        regressed=regressed,
        improved=improved,
        changes=count_changes(listed_ids, run, _MAX_CHANGE_COUNT),
        examples=describe_rows(listed_ids[:example_count], run, reference),
        improved_examples=describe_rows(improved[:example_count], run, reference),
    )


def _summarize_run(scored: ScoredRows, result: Result) -> RunScore:
    return RunScore(
        name=result["predictions"],
        value=convert_nan_to_none(scored.primary_estimate.value),
        statuses=result["statuses"],
        unanswered=result["unanswered"],
        signature=result["signature"],
    )
