"""The unweighted mean of runs' scores over several policies, for `compare --average`."""

import math
from collections.abc import Mapping
from itertools import combinations

from goldspec.errors import GoldspecError, quote_value
from goldspec.evaluation.comparison import rank_estimates
from goldspec.evaluation.results import Ranking, Scores, summarize_estimate
from goldspec.evaluation.scored_rows import ScoredRows
from goldspec.metrics.average import Stratum, compute_average


def average_policies(policies: Mapping[str, Mapping[str, ScoredRows]]) -> tuple[dict[str, Scores], Ranking]:
    """Return each run's mean score, and their ranking. `policies` has the scored runs of each policy."""
    first_runs = [next(iter(runs.values())) for runs in policies.values()]
    for first, second in combinations(first_runs, 2):
        _check_same_scale(first, second)
        _check_disjoint_rows(first, second)
    estimates = {
        name: compute_average(
            [
                Stratum(
                    runs[name].primary_estimate, runs[name].frame["cluster"].to_numpy(), 1 / len(policies)
                )
                for runs in policies.values()
            ]
        )
        for name in next(iter(policies.values()))
    }
    scores = {name: summarize_estimate(estimate) for name, estimate in estimates.items()}
    return scores, rank_estimates(estimates, first_runs[0].primary_metric._replace(key="average"))


def _check_same_scale(first: ScoredRows, second: ScoredRows) -> None:
    if (first_scale := _describe_scale(first)) != (second_scale := _describe_scale(second)):
        raise GoldspecError(
            f"--average needs metrics of one direction and scale, but {first.build.name} has "
            f"{first.primary_metric.key} ({first_scale}) and {second.build.name} has "
            f"{second.primary_metric.key} ({second_scale}). Set score.metric or --metric, or omit --average."
        )


def _describe_scale(scored: ScoredRows) -> str:
    metric, (minimum, maximum) = scored.primary_metric, scored.primary_estimate.value_range
    direction = "lower" if metric.lower_is_better else "higher"
    scale = f"{metric.format_value(minimum)} to {metric.format_value(maximum)}"
    if math.isinf(maximum):
        # An unbounded error is in the unit of the golds, which the engine cannot know to be equal.
        scale = f"in the unit of {scored.build.name}"
    return f"{scale}, {direction} is better"


def _check_disjoint_rows(first: ScoredRows, second: ScoredRows) -> None:
    """Reject rows with the same id and text. Rows that share only a text are one cluster of the average."""
    shared_ids = first.frame.join(second.frame, on=["id", "text_hash"], how="semi")["id"].unique().sort()
    if len(shared_ids):
        raise GoldspecError(
            f"--average would count rows twice: {first.build.name} and {second.build.name} share "
            f"{len(shared_ids):,} rows, such as {quote_value(shared_ids[0])}. "
            "Remove one of the policies, or omit --average."
        )
