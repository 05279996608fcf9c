"""The paired sign-flip test on cluster sums, computed from its null distribution without sampling."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from goldspec.metrics.results import FloatArray

# Fourier inversion has an absolute error near 1e-15, so a smaller p-value is reported as this one.
_MIN_P_VALUE = 1e-12
_NEGLIGIBLE_TERM = 1e-16
_STEPS_PER_MEDIAN = 8
_MAX_STEP_COUNT = 2**18


def compute_sign_flip_p_value(gains: FloatArray) -> float:
    """Return twice the probability that `gains`, with random signs, sum to at least their observed sum.

    Args:
        gains: Each cluster's contribution to a difference, oriented so that the difference is positive.
    """
    gains = gains[np.abs(gains) > 1e-12 * np.abs(gains).max(initial=0)]
    observed = float(gains.sum())
    if observed <= 0:
        return 1.0
    # Skip computing the null distribution if Hoeffding's bound is already below `_MIN_P_VALUE`.
    if 2 * math.exp(-(observed**2) / 2 / np.square(gains).sum()) < _MIN_P_VALUE:
        return _MIN_P_VALUE
    magnitudes = np.abs(gains)
    if (magnitudes != magnitudes.round()).any():
        step = max(float(np.median(magnitudes)) / _STEPS_PER_MEDIAN, magnitudes.sum() / _MAX_STEP_COUNT)
    else:
        step = float(np.gcd.reduce(magnitudes.astype(int)))
    weights = np.ceil(magnitudes / step * (1 - 1e-9)).astype(int)
    # Discretization must not lower the p-value, so use the more conservative of the two statistics.
    loss = max(int(weights[gains < 0].sum()), math.floor((weights.sum() - observed / step) / 2 + 1e-6))
    return min(max(2 * _compute_subset_sum_cdf(weights, loss), _MIN_P_VALUE), 1.0)


def _compute_subset_sum_cdf(weights: NDArray[np.int64], limit: int) -> float:
    """Return the probability that a uniformly random subset of `weights` sums to at most `limit`.

    This inverts the sum's characteristic function, a product of cosines, at the frequencies of an odd period.
    """
    total = int(weights.sum())
    period = (total + 1) | 1
    angles = np.arange(1, period // 2 + 1) * (math.pi / period)
    products = np.ones(len(angles))
    values, counts = np.unique(weights, return_counts=True)
    # The most frequent weight comes first: it makes most frequencies negligible, and they are discarded.
    for index in np.argsort(-counts, kind="stable"):
        cosines = np.cos(angles * values[index])
        count = int(counts[index])
        is_kept = np.abs(cosines) > _NEGLIGIBLE_TERM ** (1 / count)
        is_kept &= np.abs(products) > _NEGLIGIBLE_TERM
        angles, products = angles[is_kept], products[is_kept] * cosines[is_kept] ** count
    kernel = np.cos(angles * (total - limit)) * np.sin(angles * (limit + 1)) / np.sin(angles)
    return (limit + 1 + 2 * float((products * kernel).sum())) / period


def align_lower_bound(value: float, bound: float, p_value: float, alpha: float) -> float:
    """Return `bound`, the lower bound of the positive `value`, moved above 0 exactly if `p_value < alpha`.

    One large cluster makes the size of a difference uncertain but not its sign. The margin is then taken on
    the log scale, and the result is scaled by a factor that falls to 0 as `p_value` rises to `alpha`.
    """
    if p_value >= alpha:
        return min(bound, 0.0)
    certainty = 1 - NormalDist().inv_cdf(alpha / 2) / NormalDist().inv_cdf(p_value / 2)
    return max(bound, value * math.exp(bound / value - 1) * certainty, math.ulp(value))
