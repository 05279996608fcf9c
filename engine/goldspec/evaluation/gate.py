"""Decide whether a run passes a regression gate. Each check is one head of one policy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from goldspec.errors import GoldspecError, raise_if_errors
from goldspec.evaluation.early_stopping import (
    check_same_rule,
    collect_gains,
    get_check_alpha,
    read_request_order,
)
from goldspec.evaluation.scored_rows import ScoredRows
from goldspec.metrics.estimates import ALPHA, adjust_p_values_holm, compute_detectable_difference
from goldspec.metrics.noninferiority import compute_loss_allowance

Failure = Literal["missing_rows", "undefined_metric", "min_score", "significant_loss", "margin", "undecided"]

# A mean of floats can differ from an equal `min_score` by a rounding error.
_ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True)
class GateCriteria:
    """The thresholds of a gate, in the unit of each check's primary metric."""

    margin: float | None = None
    min_score: float | None = None

    def validate(self, has_reference: bool) -> None:
        """Raise the errors that do not depend on a metric."""
        for flag, value in (("--margin", self.margin), ("--min-score", self.min_score)):
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if value is not None and not (is_number and math.isfinite(value)):
                raise GoldspecError(f"{flag} must be a finite number, not {value!r}.")
        if self.margin is not None and self.margin < 0:
            raise GoldspecError(f"--margin is the size of a loss, so it cannot be negative: {self.margin}.")
        if self.margin is not None and not has_reference:
            raise GoldspecError("--margin requires --reference, the run that the loss is measured from.")
        if self.min_score is None and not has_reference:
            raise GoldspecError("gate has nothing to check. Pass --reference, --min-score, or both.")

    def iter_range_errors(self, scored: ScoredRows) -> Iterator[str]:
        """Yield an error for each threshold that is outside the range of the primary metric of `scored`."""
        metric = scored.primary_metric
        low, high = scored.primary_estimate.value_range
        cause = f"is out of range: {metric.key} of head {scored.build.head.name} is from {low} to {high}."
        remedy = " Write 2% as 0.02." if metric.is_proportion else ""
        if self.margin is not None and self.margin >= high - low:
            yield f"{scored.build.name}: --margin {self.margin:g} {cause}{remedy}"
        if self.min_score is not None and not low <= self.min_score <= high:
            yield f"{scored.build.name}: --min-score {self.min_score:g} {cause}{remedy}"


class CheckRows(NamedTuple):
    """One head's scored rows in the run and in the reference, paired by `score_predictions`."""

    run: ScoredRows
    reference: ScoredRows | None


class PairedTest(NamedTuple):
    """The run's primary metric minus the reference's, and the decision on it.

    Attributes:
        p_value: Two-sided, and corrected over the gate's checks.
        smallest_loss: The smallest loss that the test can detect on these rows.
    """

    difference: float
    interval: list[float]
    p_value: float | None
    smallest_loss: float | None
    passed: bool


class Verdict(NamedTuple):
    """The outcome of a check. `test` is None without a reference, or if the metric is undefined.

    `decided_rows` is the number of rows after which a sequential test decided.
    """

    failures: list[Failure]
    test: PairedTest | None
    decided_rows: int | None = None


def pair_heads(run: ScoredRows, reference: ScoredRows | None = None) -> list[CheckRows]:
    """Return the checks of one policy."""
    checks = [CheckRows(rows, reference and reference.heads[name]) for name, rows in run.heads.items()]
    return checks or [CheckRows(run, reference)]


def decide_checks(checks: Sequence[CheckRows], criteria: GateCriteria) -> list[Verdict]:
    """Return the verdict on each of `checks`. The gate passes if none has a failure."""
    raise_if_errors(error for check in checks for error in criteria.iter_range_errors(check.run))
    for _, reference in checks:
        if reference:
            validate_reference(reference)
    tests = run_paired_tests(checks, criteria.margin)
    return [
        _decide_stopped_check(check, criteria, len(checks))
        if _has_stopped_early(check)
        else Verdict(list(_iter_failures(check, test, criteria)), test)
        for check, test in zip(checks, tests, strict=True)
    ]


def validate_reference(reference: ScoredRows) -> None:
    """Reject a reference that has no usable answer to one head, since every run would pass against it."""
    if reference.full_frame.filter(status="ok").is_empty():
        raise GoldspecError(
            f"{reference.location}: the reference has no usable answer for head {reference.build.head.name}, "
            "so no loss can be found. Run `goldspec score` on it to see its replies, or omit --reference."
        )


def _has_stopped_early(check: CheckRows) -> bool:
    """Return whether the run lacks rows by its own rule, and any reference is complete."""
    run, reference = check
    if reference and reference.full_frame.filter(status="missing").height:
        return False
    return bool(run.run.stop_early) and run.unfiltered_frame is not None


def _decide_stopped_check(check: CheckRows, criteria: GateCriteria, check_count: int) -> Verdict:
    """Recompute the sequential test of a run that stopped early. The fixed test is invalid on its rows."""
    (run, reference), record = check, check.run.run.stop_early
    check_same_rule(run, reference, criteria.margin, criteria.min_score, check_count)
    assert record and reference
    gains, alpha = (
        collect_gains(run, reference, read_request_order(run, record.seed)),
        get_check_alpha(record),
    )
    decision = gains.decide(record.margin, alpha)
    difference = run.primary_estimate.value - reference.primary_estimate.value
    interval = sorted(-_get_loss_sign(run) * bound for bound in gains.compute_interval(alpha))
    test = PairedTest(difference, interval, None, None, bool(decision and decision.passed))
    if decision is None:
        return Verdict(["undecided"], test)
    loss: Failure = "significant_loss" if record.margin is None else "margin"
    return Verdict([] if decision.passed else [loss], test, decision.row_count)


def run_paired_tests(checks: Sequence[CheckRows], margin: float | None) -> list[PairedTest | None]:
    """Apply the fixed-sample test to each of `checks` that has a reference and a defined metric."""
    differences = {
        index: run.primary_estimate.compute_paired_difference(reference.primary_estimate)  # type: ignore[arg-type]
        for index, (run, reference) in enumerate(checks)
        if reference and _is_defined(run) and _is_defined(reference)
    }
    p_values = adjust_p_values_holm([difference.p_value for difference in differences.values()])
    # With a margin, every check must rule out the loss, so the 5% bound holds without a correction.
    test_count = len(differences) if margin is None else 1
    tests: list[PairedTest | None] = [None] * len(checks)
    for (index, (value, interval, _)), p_value in zip(differences.items(), p_values, strict=True):
        sign = _get_loss_sign(checks[index].run)
        smallest_loss = compute_detectable_difference(
            checks[index].run.primary_estimate, interval, test_count
        )
        if margin is None:
            passed = p_value >= ALPHA or sign * value <= 0
        else:
            interval = _widen_for_margin(checks[index], value, interval)
            passed = all(sign * bound < margin for bound in interval)
        tests[index] = PairedTest(value, interval, p_value, smallest_loss, passed)
    return tests


def _widen_for_margin(check: CheckRows, difference: float, interval: list[float]) -> list[float]:
    """Extend `interval` on the side of a loss, to allow for regressions that the rows did not sample."""
    run, reference = check
    assert reference
    cluster_sizes = run.frame["cluster"].unique_counts().to_numpy().astype(float)
    allowance = compute_loss_allowance(run.primary_estimate, reference.primary_estimate, cluster_sizes)
    (low, high), sign = run.primary_estimate.value_range, _get_loss_sign(run)
    bound = sign * min(sign * difference + allowance, high - low)
    return [min(interval[0], bound), max(interval[1], bound)]


def has_missing_rows(scored: ScoredRows) -> bool:
    """Return whether a fixture lacks an answer, including the fixtures that `answered` excluded."""
    fixture_count = scored.build.manifest["splits"][scored.split]["kept"]
    return bool(scored.frame.filter(status="missing").height or scored.frame["id"].n_unique() < fixture_count)


def _iter_failures(check: CheckRows, test: PairedTest | None, criteria: GateCriteria) -> Iterator[Failure]:
    runs = [scored for scored in check if scored]
    if any(map(has_missing_rows, runs)):
        yield "missing_rows"
    if not all(map(_is_defined, runs)):
        yield "undefined_metric"
    if criteria.min_score is not None:
        loss = _get_loss_sign(check.run) * (check.run.primary_estimate.value - criteria.min_score)
        if loss > _ROUNDING_TOLERANCE * abs(criteria.min_score):
            yield "min_score"
    if test and not test.passed:
        yield "significant_loss" if criteria.margin is None else "margin"


def _is_defined(scored: ScoredRows) -> bool:
    return math.isfinite(scored.primary_estimate.value)


def _get_loss_sign(scored: ScoredRows) -> int:
    """Return the factor that converts a difference in the primary metric to a loss."""
    return 1 if scored.primary_metric.lower_is_better else -1
