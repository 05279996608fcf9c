"""The results that `score` and `compare` return. docs/scoring.md defines each key."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from goldspec.evaluation.usage import Usage
from goldspec.heads import create_head_from_record
from goldspec.heads.base import Head
from goldspec.heads.metric import ACCURACY, Estimate, Metric, order_metrics
from goldspec.metrics.calibration import Calibration
from goldspec.metrics.results import HeadScores

if TYPE_CHECKING:
    from goldspec.evaluation.run_changes import RunChanges

Scores = dict[str, Any]
"""Metric values, intervals and counts, by key."""


ALL_CORRECT = ACCURACY._replace(key="all_correct", title="All heads correct")


class WrongLabel(TypedDict):
    id: str
    text: str
    gold: str | list[str]
    predicted: str | list[str] | None


class AverageDetails(TypedDict):
    """The terms of `score.average`. Each has `n`, `value` and `interval`, and a group its `values`."""

    by: str
    values: dict[str, Scores]
    groups: dict[str, Scores]


class Result(HeadScores):
    """The score of one run. Each metric adds `<key>` and `<key>_interval`.

    Under a policy with `heads`, it has a result for each in `heads`, and none of the keys about one head.
    """

    policy: str
    split: str
    predictions: str
    signature: str
    head: dict[str, object]
    n: int
    metric: str
    value: float | None
    interval: list[float] | None
    average: NotRequired[AverageDetails]
    majority_baseline: float
    majority_label: str | list[str]
    lift: float
    statuses: dict[str, int]
    missing: int
    out_of_enum: int
    out_of_enum_answers: dict[str, int]
    epochs: int
    agreement: NotRequired[float | None]
    left_out: int
    unanswered: int
    unwrapped: int
    mapped: int | None
    answer_pattern: NotRequired[str]
    usage: Usage
    calibration: Calibration | None
    no_calibration: NotRequired[str]
    by: dict[str, dict[str, Scores]]
    wrong_labels: list[WrongLabel]
    heads: NotRequired[dict[str, "Result"]]
    difference: NotRequired[Scores]
    compared: NotRequired[list["Result"]]
    ranking: NotRequired["Ranking"]


class Pair(TypedDict):
    """The difference between two runs on the primary metric. `p_value` is corrected over all pairs."""

    better: str
    worse: str
    difference: float
    p_value: float


class Ranking(TypedDict):
    """The runs under one policy. `order` starts with the best."""

    metric: str
    order: list[str]
    level_with_best: list[str]
    smallest_difference: float | None
    pairs: list[Pair]
    heads: NotRequired[dict[str, "Ranking"]]


class Reversal(TypedDict):
    """Each of the two `runs` is significantly better under the policy at the same index."""

    runs: list[str]
    policies: list[str]


class Comparison(TypedDict):
    results: dict[str, dict[str, Result]]
    rankings: dict[str, Ranking]
    reversals: list[Reversal]
    average: NotRequired[dict[str, Scores]]
    average_ranking: NotRequired[Ranking]
    changes: NotRequired[list["RunChanges"]]


def to_comparison(result: Result) -> Comparison | None:
    """Convert the `result` of scoring several runs to the form that `compare` returns."""
    if "ranking" not in result:
        return None
    results = {run_result["predictions"]: run_result for run_result in (result, *result["compared"])}
    policy = result["policy"]
    return {"results": {policy: results}, "rankings": {policy: result["ranking"]}, "reversals": []}


def create_result_head(result: Result) -> Head:
    return create_head_from_record(result["head"], list(result.get("labels", ())))


def get_metrics(result: Result) -> Sequence[Metric]:
    """Return the metrics that reports of `result` show, the primary one first."""
    metrics = [ALL_CORRECT] if "heads" in result else create_result_head(result).metrics
    primary, *others = order_metrics(metrics, result["metric"])
    others = [metric for metric in others if not metric.needs_probability or "without_probability" in result]
    return [primary, *(metric for metric in others if not metric.is_supplementary)]


def get_primary_metric(result: Result) -> Metric:
    """Return the metric of the result's `value`, whose title names the average, if it is one."""
    metric, average = get_metrics(result)[0], result.get("average")
    return metric.rename_as_average(average["by"]) if average else metric


def get_score(scores: Mapping[str, object], key: str) -> float | None:
    return cast(float | None, scores[key])


def get_interval(scores: Mapping[str, object], key: str) -> list[float]:
    return cast(list[float], scores[f"{key}_interval"] or [])


def get_p_value_key(metric_key: str) -> str:
    return "p_value" if metric_key == "accuracy" else f"{metric_key}_p_value"


def summarize_estimate(estimate: Estimate) -> Scores:
    """Return the `value` and `interval` of `estimate`. Either is None if it is undefined."""
    value = convert_nan_to_none(estimate.value)
    return {"value": value, "interval": None if value is None else estimate.compute_interval() or None}


def convert_nan_to_none(value: float) -> float | None:
    return None if math.isnan(value) else value
