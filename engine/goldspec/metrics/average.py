"""The weighted mean of several estimates, such as a benchmark's score over its subjects or tasks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from goldspec.metrics.estimates import (
    Difference,
    JackknifeEstimate,
    ProportionEstimate,
    compute_effective_size,
    estimate_from_sums,
)


class Stratum(NamedTuple):
    """One term of an average. `clusters` has the cluster of each row that `estimate` was computed on."""

    estimate: ProportionEstimate | JackknifeEstimate
    clusters: NDArray[Any]
    weight: float


@dataclass(frozen=True, kw_only=True)
class AverageEstimate(JackknifeEstimate):
    """A weighted mean with a stratified jackknife variance.

    A small stratum whose rows are all correct, or on which two runs agree, adds nothing to that variance,
    although it may be the least certain term. Both methods allow for it.
    """

    strata: Sequence[Stratum]
    # The class whose interval suits the metric's scale.
    interval_type: type[JackknifeEstimate]
    # The jackknife's estimate of the strata's small-sample bias, which more strata do not average away.
    bias: float

    def compute_interval(self) -> list[float]:
        """Return the metric's usual interval, widened for `bias` and to cover each stratum's own interval."""
        bounds = self.interval_type.compute_interval(self)
        bounds += [float(np.clip(bound - self.bias, *self.value_range)) for bound in bounds]
        bounds += [
            self.value + weight * (bound - estimate.value)
            for estimate, _, weight in self.strata
            for bound in estimate.compute_interval()
        ]
        return [min(bounds), max(bounds)] if bounds else []

    def compute_paired_difference(self, first: Self) -> Difference:
        """Test the difference from `first`, with pseudo-observations in the stratum where they weigh most."""
        sizes = (_to_jackknife(estimate).effective_size / weight for estimate, _, weight in first.strata)
        first = replace(first, effective_size=min(first.effective_size, *sizes))
        return super().compute_paired_difference(first)


def compute_average(strata: Sequence[Stratum]) -> AverageEstimate:
    """Estimate the mean of `strata`, whose weights sum to 1. A cluster may have rows in several strata."""
    estimates = [_to_jackknife(stratum.estimate) for stratum in strata]
    weights = np.array([stratum.weight for stratum in strata])
    value = math.fsum(weights * [estimate.value for estimate in estimates])
    clusters, changes, cluster_weights = [], [], []
    for stratum, estimate in zip(strata, estimates, strict=True):
        stratum_clusters, sizes = np.unique(stratum.clusters, return_counts=True)
        # A single cluster has no variance of its own, so use its deviation from the average.
        jackknife = (
            estimate.jackknife - estimate.jackknife.mean() if len(sizes) > 1 else [value - estimate.value]
        )
        # Scale the weights so that the stratum keeps its effective size.
        scale = math.sqrt(compute_effective_size(sizes.astype(float)) / estimate.effective_size) / sizes.sum()
        clusters.append(stratum_clusters)
        changes.append(stratum.weight * np.asarray(jackknife))
        cluster_weights.append(stratum.weight * scale * sizes)
    indexes = np.unique(np.concatenate(clusters), return_inverse=True)[1]
    interval_types = {getattr(estimate, "interval_type", type(estimate)) for estimate in estimates}
    return AverageEstimate(
        value,
        jackknife=np.bincount(indexes, np.concatenate(changes)).astype(float),
        effective_size=1 / float(np.square(np.bincount(indexes, np.concatenate(cluster_weights))).sum()),
        upward_bias=float(weights @ [estimate.upward_bias for estimate in estimates]),
        downward_bias=float(weights @ [estimate.downward_bias for estimate in estimates]),
        value_range=estimates[0].value_range,
        strata=strata,
        bias=float(weights @ list(map(_estimate_bias, estimates))),
        interval_type=interval_types.pop() if len(interval_types) == 1 else JackknifeEstimate,
    )


def _estimate_bias(estimate: JackknifeEstimate) -> float:
    if estimate.bias is not None:
        return estimate.bias
    if estimate.upward_bias or estimate.downward_bias:
        return 0.0  # the metric bounds its own bias
    return (len(estimate.jackknife) - 1) * float(estimate.jackknife.mean())


def _to_jackknife(estimate: ProportionEstimate | JackknifeEstimate) -> JackknifeEstimate:
    if isinstance(estimate, JackknifeEstimate):
        return estimate
    successes, sizes = estimate.successes, estimate.sizes
    return estimate_from_sums(
        np.divide, [successes, sizes], compute_effective_size(sizes), cluster_sizes=sizes
    )
