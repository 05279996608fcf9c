"""Compare runs by paired tests: differences, rankings, and reversals between policies."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from statistics import median

from goldspec.evaluation.results import Pair, Ranking, Result, Reversal, Scores, get_p_value_key
from goldspec.evaluation.scored_rows import Estimates, ScoredRows
from goldspec.heads.metric import Metric
from goldspec.metrics.estimates import ALPHA, adjust_p_values_holm, compute_detectable_difference


def add_differences(result: Result, first: ScoredRows, second: ScoredRows) -> None:
    """Add `second` minus `first` to `result`, the result of `second`, and to that of each head."""
    for name, scored in second.heads.items():
        add_differences(result["heads"][name], first.heads[name], scored)
    is_first_correct, is_second_correct = first.paired_frame["is_correct"], second.paired_frame["is_correct"]
    result["difference"] = {
        "only_first_right": int((is_first_correct & ~is_second_correct).sum()),
        "only_second_right": int((is_second_correct & ~is_first_correct).sum()),
        **compute_differences(first.estimates, second.estimates),
    }
    if second.average:
        averages = ({"average": scored.primary_estimate} for scored in (first, second))
        result["difference"] |= compute_differences(*averages)


def compute_differences(first: Estimates, second: Estimates) -> Scores:
    """Return each metric's difference `second` minus `first`, with its interval and p-value."""
    scores: Scores = {}
    for key, estimate in second.items():
        keys = key, f"{key}_interval", get_p_value_key(key)
        if math.isnan(estimate.value + first[key].value):
            scores |= dict.fromkeys(keys)
        else:
            scores |= zip(keys, estimate.compute_paired_difference(first[key]), strict=True)  # type: ignore[arg-type]
    return scores


def rank_runs(runs: Mapping[str, ScoredRows]) -> Ranking:
    """Rank `runs` by their primary metric, for the whole record and for each head."""
    first_run = next(iter(runs.values()))
    estimates = {name: scored.primary_estimate for name, scored in runs.items()}
    ranking = rank_estimates(estimates, first_run.primary_metric)
    if first_run.heads:
        ranking["heads"] = {
            head: rank_runs({name: scored.heads[head] for name, scored in runs.items()})
            for head in first_run.heads
        }
    return ranking


def rank_estimates(estimates: Estimates, metric: Metric) -> Ranking:
    """Order the runs by their `estimates` of `metric`, where it is defined, and test every pair."""
    values = {name: estimate.value for name, estimate in estimates.items() if not math.isnan(estimate.value)}
    order = sorted(values, key=values.__getitem__, reverse=not metric.lower_is_better)
    # `combinations` yields the pairs that include the best run first.
    run_pairs, best_pair_count = list(combinations(order, 2)), len(order) - 1
    differences = [
        estimates[better].compute_paired_difference(estimates[worse])  # type: ignore[arg-type]
        for better, worse in run_pairs
    ]
    p_values = adjust_p_values_holm([difference.p_value for difference in differences])
    pairs = [
        Pair(better=better, worse=worse, difference=difference.value, p_value=p_value)
        for (better, worse), difference, p_value in zip(run_pairs, differences, p_values, strict=True)
    ]
    # Holm's method divides alpha among the hypotheses that it has not rejected yet.
    test_count = min(len(pairs), 1 + sum(p_value >= ALPHA for p_value in p_values))
    detectable_differences = [
        compute_detectable_difference(estimates[order[0]], difference.interval, test_count)
        for difference in differences[:best_pair_count]
    ]
    return {
        "metric": metric.key,
        "order": order,
        "level_with_best": [pair["worse"] for pair in pairs[:best_pair_count] if pair["p_value"] >= ALPHA],
        "smallest_difference": median(detectable_differences) if detectable_differences else None,
        "pairs": pairs,
    }


def find_reversals(rankings: Mapping[str, Ranking]) -> Iterator[Reversal]:
    """Yield each pair of runs that two of the policies' `rankings` order oppositely, both significantly."""
    significant_pairs = {
        policy: [(pair["better"], pair["worse"]) for pair in ranking["pairs"] if pair["p_value"] < ALPHA]
        for policy, ranking in rankings.items()
    }
    for first_policy, second_policy in combinations(rankings, 2):
        for better, worse in significant_pairs[first_policy]:
            if (worse, better) in significant_pairs[second_policy]:
                yield Reversal(runs=[better, worse], policies=[first_policy, second_policy])
