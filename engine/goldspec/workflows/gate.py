"""Gate a run against a reference run, or against a minimum score."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from goldspec.errors import GoldspecError
from goldspec.evaluation.gate import CheckRows, GateCriteria, decide_checks, pair_heads
from goldspec.evaluation.gate_results import build_check
from goldspec.evaluation.results import Result
from goldspec.evaluation.summary import build_result
from goldspec.reporting.gate_report import (
    ReportedCheck,
    render_gate_markdown,
    render_gate_text,
    summarize_gate,
)
from goldspec.workflows.scoring import assign_run_names, open_builds, score_runs
from goldspec.workflows.staleness import BuildLike, OutputDirectory


class GateResult(Mapping[str, Any]):
    """A mapping of `passed` and `checks`. It is true only if the gate passed, and `str` returns its report.

    It is not a `dict`, because `json.dumps` can write a false `dict` as `{}`.
    """

    def __init__(self, checks: Sequence[ReportedCheck]) -> None:
        records = [reported.check for reported in checks]
        self._checks = checks
        self._values = {"passed": all(check["passed"] for check in records), "checks": records}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __bool__(self) -> bool:
        return bool(self["passed"])

    def __repr__(self) -> str:
        """Return one line, since pytest escapes the newlines of a `repr` and truncates it."""
        return f"<{summarize_gate(self._checks)}>"

    def __str__(self) -> str:
        return "\n".join(render_gate_text(self._checks))

    def to_markdown(self, show_text: bool = False) -> str:
        """Return the report for a pull request. `show_text` adds inputs, and free-text golds and answers."""
        return "\n".join(render_gate_markdown(self._checks, show_text))


def gate(
    policies: BuildLike | Iterable[BuildLike],
    run: object,
    reference: object = None,
    *,
    margin: float | None = None,
    min_score: float | None = None,
    errors: int = 10,
    out: OutputDirectory = "generated",
    names: Sequence[str | None] = (),
    **options: Any,
) -> GateResult:
    """Check `run` on the primary metric of each head of `policies`. `options` are those of `score`.

    Args:
        run: A predictions argument of `score`, or a directory with one file per policy.
        reference: The run to compare with. A significant loss from it fails the gate.
        margin: If set, the gate fails instead unless the interval rules out a loss of this size.
        min_score: The worst score that passes. For a metric where lower is better, it is a maximum.
        errors: The number of regressed rows, and of improved rows, whose answers each check lists.
        names: The names of `run` and `reference`. Default: their file names.
    """
    criteria = GateCriteria(margin, min_score)
    criteria.validate(has_reference=reference is not None)
    if not isinstance(errors, int) or errors < 0:
        raise GoldspecError(f"--errors must be a non-negative integer, not {errors!r}.")
    paths = [Path(item).resolve() for item in (run, reference) if isinstance(item, str | os.PathLike)]
    if len(set(paths)) < len(paths):
        raise GoldspecError(f"--run and --reference are both {run}, so no loss can be found. Change one.")
    if not (builds := open_builds(policies, out, options)):
        raise GoldspecError("gate needs at least one policy.")
    runs = _assign_names(run, reference, names, [build.name for build, _ in builds])
    checks, results = list[CheckRows](), dict[str, list[Result]]()
    for build, score_options in builds:
        scored = score_runs(runs, build, score_options)
        results[build.name] = [build_result(name, rows, score_options) for name, rows in scored.items()]
        checks += pair_heads(*scored.values())
    return GateResult(
        [
            ReportedCheck(
                build_check(rows, results[rows.run.build.name], verdict, criteria, errors),
                rows.run.primary_metric,
                rows.run.build.head.is_open_ended,
            )
            for rows, verdict in zip(checks, decide_checks(checks, criteria), strict=True)
        ]
    )


def _assign_names(
    run: object, reference: object, names: Sequence[str | None], policy_names: Sequence[str]
) -> dict[str, object]:
    """Key the run, then any reference, by name. If their default names are equal, use their roles."""
    runs = [run] if reference is None else [run, reference]
    default_names = {next(iter(assign_run_names([item], (), policy_names, False))) for item in runs}
    if len(default_names) < len(runs) and not any(names):
        names = ["run", "reference"]
    return assign_run_names(runs, names, policy_names, keep_suffix=False)
