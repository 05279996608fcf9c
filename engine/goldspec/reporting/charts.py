"""Lay out the charts of an HTML page, as axis positions from 0 to 1."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from goldspec.evaluation.results import Result
from goldspec.reporting.leaderboard import ScoreColumn, get_best_runs

_MAX_TICK_COUNT = 6
_MAX_LINEAR_COST_RATIO = 20


class _Axis(NamedTuple):
    ticks: list[float]
    transform: Callable[[float], float] = float

    def get_position(self, value: float) -> float:
        start, end = self.transform(self.ticks[0]), self.transform(self.ticks[-1])
        return (self.transform(value) - start) / (end - start)

    def format_ticks(self, format_value: Callable[[float], str]) -> list[tuple[float, str]]:
        return [(self.get_position(tick), format_value(tick)) for tick in self.ticks]


def build_interval_chart(column: ScoreColumn, runs: Sequence[str]) -> dict[str, object]:
    """Return the interval and score of each of `runs`, the baseline and the ticks."""
    run_values, baseline = _get_run_values(column, runs), column.baseline
    axis = _build_linear_axis(
        [value for values in run_values.values() for value in values] or [baseline or 0]
    )
    best_runs = get_best_runs(column.ranking)
    return {
        "title": f"{column.name}: {column.metric.title}{_describe_direction(column)}",
        "runs": [
            [run, *map(axis.get_position, values), run in best_runs] for run, values in run_values.items()
        ],
        "baseline": None if baseline is None else axis.get_position(baseline),
        "ticks": axis.format_ticks(column.metric.format_value),
    }


def build_cost_chart(column: ScoreColumn, results: Mapping[str, Result]) -> dict[str, object] | None:
    """Return the score against the cost of each of `results` that has both, or None if none has."""
    costs = {run: cost for run, result in results.items() if (cost := result["usage"]["cost"]) is not None}
    if not (run_values := _get_run_values(column, list(costs))):
        return None
    score_axis = _build_linear_axis([value for values in run_values.values() for value in values])
    is_logarithmic = 0 < min(costs.values()) * _MAX_LINEAR_COST_RATIO < max(costs.values())
    cost_axis = (
        _build_log_axis([*costs.values()])
        if is_logarithmic
        else _build_linear_axis([0, *costs.values()], min_exponent=-5)
    )
    best_runs = get_best_runs(column.ranking)
    return {
        "title": f"{column.name}: {column.metric.title} against cost{_describe_direction(column)}",
        "cost_title": "Cost (log scale)" if is_logarithmic else "Cost",
        "runs": [
            {
                "name": run,
                "cost": cost_axis.get_position(costs[run]),
                "scores": list(map(score_axis.get_position, values)),
                "is_best": run in best_runs,
            }
            for run, values in sorted(run_values.items(), key=lambda item: -item[1][-1])
        ],
        "score_ticks": score_axis.format_ticks(column.metric.format_value),
        "cost_ticks": cost_axis.format_ticks(lambda cost: f"{cost:,.9f}".rstrip("0").rstrip(".")),
        "omitted_runs": [run for run in results if run not in run_values],
        "partial_runs": [run for run in run_values if results[run]["missing"]],
    }


def _describe_direction(column: ScoreColumn) -> str:
    return ", lower is better" if column.metric.lower_is_better else ""


def _get_run_values(column: ScoreColumn, runs: Sequence[str]) -> dict[str, list[float]]:
    """Return the lower bound, upper bound and score of each of `runs` that has a score."""
    return {
        run: [*(column.scores[run]["interval"] or [value, value]), value]
        for run in runs
        if (value := column.scores[run]["value"]) is not None
    }


def _build_linear_axis(values: Sequence[float], min_exponent: int = -3) -> _Axis:
    minimum, maximum = min(values), max(values)
    steps = (mantissa * 10.0**exponent for exponent in range(min_exponent, 308) for mantissa in (1, 2, 5))
    step = next(step for step in steps if maximum - minimum <= step * (_MAX_TICK_COUNT - 1))
    first_tick = int(minimum // step)
    last_tick = max(math.ceil(maximum / step), first_tick + 1)
    return _Axis([index * step for index in range(first_tick, last_tick + 1)])


def _build_log_axis(values: Sequence[float]) -> _Axis:
    exponents = range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)
    return _Axis([10.0**exponent for exponent in exponents], math.log10)
