"""`run --stop-early`: stop requesting once the sequential test has decided the gate."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.run_record import EarlyStopRecord
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import GoldspecError, raise_if_errors
from goldspec.evaluation.early_stopping import (
    collect_gains,
    compute_reference_digest,
    get_check_alpha,
    get_row_score,
    read_request_order,
)
from goldspec.evaluation.gate import GateCriteria, pair_heads, validate_reference
from goldspec.evaluation.scored_rows import ScoredRows
from goldspec.inference.dispatch import Outcome, RequestFailure
from goldspec.inference.requests import ModelRequest
from goldspec.workflows.scoring import open_builds, score_runs
from goldspec.workflows.staleness import BuildLike, OutputDirectory, open_current_build

Verdict = Literal["passed", "failed", "skipped"]
"""`skipped` means that a check of another policy has failed."""

_MIN_BATCH_SIZE = 10
_BATCH_PROPORTION = 0.1


@dataclass
class EarlyStopper:
    """Scores one policy's prediction log as `gate` does, at intervals that grow with the log.

    Attributes:
        order: The `id` and `cluster` of the fixtures, in request order.
        failed_policies: The policies with a failed check, shared by the stoppers of one command.
        is_stopped: Whether to send no more requests.
    """

    reference: ScoredRows
    options: ScoreOptions
    record: EarlyStopRecord
    order: pl.DataFrame
    failed_policies: set[str]
    is_stopped: bool = False
    _next_answer_count: float = 1
    _failed_ids: set[str] = field(default_factory=set)

    def record_outcome(self, request: ModelRequest, outcome: Outcome) -> None:
        if isinstance(outcome, RequestFailure):
            self._failed_ids.add(request.id)

    def update(self, path: Path, answer_count: int, repeats: int) -> None:
        """Update `is_stopped` if the log at `path`, which has `answer_count` answers, has a new batch."""
        if self.is_stopped or answer_count < self._next_answer_count:
            return
        self._next_answer_count = answer_count + max(_MIN_BATCH_SIZE, _BATCH_PROPORTION * answer_count)
        # No verdict passes a failed request. If one is forecast, only a rerun that fills the gap is useful.
        self.is_stopped = self._find_verdict(path, repeats, self._failed_ids) is not None

    def finish(self, path: Path, repeats: int) -> Verdict | None:
        """Return the verdict on the log at `path`, and share a failure with the other stoppers."""
        verdict = self._find_verdict(path, repeats, ())
        if verdict == "failed":
            self.failed_policies.add(self.reference.build.name)
        return verdict

    def _find_verdict(self, path: Path, repeats: int, skipped_ids: Collection[str]) -> Verdict | None:
        [run] = score_runs({"run": path}, self.reference.build, self.options).values()
        checks = pair_heads(run, self.reference)
        # `gate` needs an answer for every head, and the log has no line yet with a raised `repeats`.
        if run.repeat_count < repeats or any((rows.frame["status"] == "missing").all() for rows, _ in checks):
            return None
        if self.failed_policies:
            return "skipped"
        margin, alpha = self.record.margin, get_check_alpha(self.record)
        decisions = [
            collect_gains(rows, reference, self.order, skipped_ids).decide(margin, alpha)
            for rows, reference in checks
            if reference
        ]
        if any(decision and not decision.passed for decision in decisions):
            return "failed"
        return "passed" if all(decisions) else None


def create_stoppers(
    policies: Sequence[BuildLike],
    stop_early: bool,
    reference: object,
    margin: float | None,
    split: str | None,
    out: OutputDirectory,
) -> dict[str, EarlyStopper]:
    """Validate the arguments of one command, and return a stopper by policy name if `stop_early`."""
    if not stop_early:
        if reference is not None or margin is not None:
            raise GoldspecError("--reference and --margin apply only with --stop-early.")
        return {}
    if reference is None:
        raise GoldspecError("--stop-early needs a complete run to compare with. Pass --reference.")
    criteria = GateCriteria(margin)
    criteria.validate(has_reference=True)
    builds = [
        (build, replace(options, split=build.resolve_split(split), answered=False))
        for build, options in open_builds(policies, out, {})
    ]
    references = [_score_reference(reference, build, options, criteria) for build, options in builds]
    check_count = sum(len(pair_heads(scored)) for scored in references)
    stoppers, failed_policies = {}, set[str]()
    for policy, (_, options), scored in zip(policies, builds, references, strict=True):
        heads = {rows.build.head.name: rows for rows, _ in pair_heads(scored)}
        record = EarlyStopRecord(
            reference={name: compute_reference_digest(rows) for name, rows in heads.items()},
            margin=margin,
            checks={name: rows.primary_metric.key for name, rows in heads.items()},
            check_count=check_count,
            seed=open_current_build(policy, out)[0].config.seed,
        )
        order = read_request_order(scored, record.seed)
        stoppers[scored.build.name] = EarlyStopper(scored, options, record, order, failed_policies)
    return stoppers


def _score_reference(
    reference: object, build: Build, options: ScoreOptions, criteria: GateCriteria
) -> ScoredRows:
    """Return the scored `reference`, which must be complete, and have metrics that suit the test."""
    [scored] = score_runs({"reference": reference}, build, options).values()
    for rows, _ in pair_heads(scored):
        get_row_score(rows)
        validate_reference(rows)
        raise_if_errors(criteria.iter_range_errors(rows))
    if missing_count := scored.full_frame.filter(status="missing")["id"].n_unique():
        raise GoldspecError(
            f"{scored.location}: the reference lacks answers to {missing_count:,} rows of {scored.split}. "
            "Complete that run first."
        )
    return scored
