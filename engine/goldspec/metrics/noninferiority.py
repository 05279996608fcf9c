"""The interval of a paired difference for a non-inferiority test, which must allow for unobserved losses."""

import math
from statistics import NormalDist

import numpy as np

from goldspec.metrics.estimates import (
    ALPHA,
    JackknifeEstimate,
    ProportionEstimate,
    compute_effective_size,
)
from goldspec.metrics.results import FloatArray

_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def compute_loss_allowance(
    second: ProportionEstimate | JackknifeEstimate,
    first: ProportionEstimate | JackknifeEstimate,
    cluster_sizes: FloatArray,
) -> float:
    """Return the least distance from the difference to its bound on the side of a loss.

    If regressions are rare and large, a sample with too few of them also underestimates the variance. So this
    adds one cluster that loses the metric's whole range, and two such clusters to the variance. For a count
    of losses, the result is close to the exact Poisson bound.

    Returns:
        0 for a proportion of independent rows, whose interval is exact, and for an unbounded metric.
    """
    sample_size = compute_effective_size(cluster_sizes)
    if isinstance(second, ProportionEstimate):
        assert isinstance(first, ProportionEstimate)
        if second.sizes.max() == 1:
            return 0.0
        gains = second.successes - first.successes - (second.value - first.value) * second.sizes
        changes, width = gains / second.sizes.sum(), 1.0
    else:
        assert isinstance(first, JackknifeEstimate)
        changes, width = second.jackknife - first.jackknife, float(np.ptp(second.value_range))
        sample_size = min(sample_size, first.effective_size)
    cluster_loss, variance = width / sample_size, float(changes.var()) * len(changes)
    return cluster_loss + _Z * math.sqrt(variance + 2 * cluster_loss**2) if math.isfinite(width) else 0.0
