"""95% confidence intervals and paired tests on clustered rows. A cluster is the rows of one group or text.

All methods are deterministic. docs/statistics.md names them and reports their simulated coverage.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from goldspec.metrics.results import FloatArray
from goldspec.metrics.sign_flip import align_lower_bound, compute_sign_flip_p_value

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
# If fewer effective clusters than this contribute to the variance, a normal approximation loses power.
_MIN_NORMAL_CLUSTER_COUNT = 50
_QUANTILE_COUNT = 300


class Difference(NamedTuple):
    """The second estimate minus the first. `interval` excludes 0 exactly if `p_value < ALPHA`."""

    value: float
    interval: list[float]
    p_value: float


@dataclass(frozen=True)
class ProportionEstimate:
    """A proportion of rows, from the number of `successes` in each cluster and the cluster `sizes`."""

    successes: FloatArray
    sizes: FloatArray
    value_range: ClassVar[tuple[float, float]] = (0, 1)

    @property
    def value(self) -> float:
        return float(self.successes.sum() / self.sizes.sum())

    def compute_interval(self) -> list[float]:
        return compute_wilson_interval(self.value, compute_effective_size(self.sizes))

    def compute_paired_difference(self, first: Self) -> Difference:
        """Test the difference from `first` by sign flips, with Fay and Lumbard's melded interval.

        Where all differing clusters differ by the same number of rows, this is McNemar's exact test.
        """
        gains, row_count = self.successes - first.successes, float(self.sizes.sum())
        max_sample_size = _estimate_sample_size(np.abs(gains), self.sizes) if np.ptp(self.sizes) else math.inf
        gains = gains[gains != 0]
        changes = np.abs(gains) if len(gains) else self.sizes
        # Counting in units of one effective cluster makes a repeated text count once.
        unit = float(changes.sum()) / compute_effective_size(changes)
        wins, losses = float(np.maximum(gains, 0).sum()) / unit, float(np.maximum(-gains, 0).sum()) / unit
        value, sample_size = float(gains.sum()) / row_count, row_count / unit
        # A large cluster on which the runs agree makes the proportion of differing rows less certain.
        scale = min(1, max_sample_size / sample_size)
        interval = [
            _compute_melded_lower_bound(wins, losses, sample_size, scale),
            -_compute_melded_lower_bound(losses, wins, sample_size, scale),
        ]
        if not np.ptp(changes):
            p_value = 2 * _compute_sign_test_p_value(max(wins, losses), min(wins, losses))
            return Difference(value, interval, min(1.0, p_value))
        return _build_difference(value, interval, compute_sign_flip_p_value(gains * np.sign(value)))


class ClusterSums(NamedTuple):
    """The inputs of a metric that is `formula` of totals. `sums` has each cluster's part of each total."""

    formula: Callable[..., FloatArray]
    sums: Sequence[FloatArray]

    def compute_gains(self, first: Self) -> FloatArray:
        """Return each cluster's contribution to the difference from `first`.

        The formula is evaluated around the mean totals of both runs, so swapping the runs' answers in one
        cluster negates that cluster's gain and changes no other.
        """
        pairs = list(zip(self.sums, first.sums, strict=True))
        means = np.array([[second.sum() + other.sum()] for second, other in pairs]) / 2
        changes = np.array([second - other for second, other in pairs])
        offsets = changes[:, changes.any(axis=0)] / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = self.formula(*(means + offsets)) - self.formula(*(means - offsets))
        return np.nan_to_num(gains, posinf=0, neginf=0)


class PairedInputs(Protocol):
    """A metric's per-cluster inputs, used to compute each cluster's contribution to a difference."""

    def compute_gains(self, first: Self) -> FloatArray: ...


@dataclass(frozen=True)
class JackknifeEstimate:
    """A metric with a jackknife variance. `value` is NaN if the metric is undefined on the rows."""

    value: float
    # The change in the value when each cluster in turn is omitted.
    jackknife: FloatArray
    # Kish's effective sample size, which does not depend on the predictions.
    effective_size: float
    # Bounds on the small-sample bias in each direction.
    upward_bias: float = 0.0
    downward_bias: float = 0.0
    value_range: tuple[float, float] = (0, 1)
    # None if all clusters have the same size.
    inputs: PairedInputs | None = None
    # The small-sample bias, if it cannot be derived from `jackknife`. An average of estimates allows for it.
    bias: float | None = None

    def compute_interval(self) -> list[float]:
        """Return Wilson's interval for the jackknife variance, widened by the bias bounds."""
        minimum, width = self.value_range[0], self.value_range[1] - self.value_range[0]
        value, sample_size = (self.value - minimum) / width, self.effective_size
        variance = float(self.jackknife.var()) * len(self.jackknife) / width**2
        # A rare label that is always correct has zero variance, so only allow `sample_size` to decrease.
        if 0 < value * (1 - value) < variance * sample_size:
            sample_size = value * (1 - value) / variance
        low, _ = compute_wilson_interval(max(value - self.upward_bias, 0), sample_size)
        _, high = compute_wilson_interval(min(value + self.downward_bias, 1), sample_size)
        return [minimum + low * width, minimum + high * width]

    def compute_paired_difference(self, first: Self) -> Difference:
        """Test the difference from `first` by a normal test, with the interval that inverts it.

        Where a few clusters of unequal size dominate the variance, the test is by sign flips.
        """
        value, changes = self.value - first.value, self.jackknife - first.jackknife
        squares, width = np.square(changes - changes.mean()), float(self.value_range[1] - self.value_range[0])
        variance = float(squares.sum())
        # Bonett and Price add two pseudo-observations, so that a few disagreements are not significant.
        pseudo_change = width if math.isfinite(width) else value
        pseudo_variance = max(
            float(np.square(squares).sum()) / variance if variance else 0,
            (pseudo_change / first.effective_size) ** 2,
        )
        error = math.sqrt(variance + 2 * pseudo_variance)
        # The same rows bias both estimates, so only the difference between the biases counts.
        biases = (0, first.upward_bias - self.upward_bias, self.downward_bias - first.downward_bias)
        low, high = value + min(biases), value + max(biases)
        distance = max(low, -high, 0)
        interval = [max(low - _Z * error, -width), min(high + _Z * error, width)]
        if (
            distance
            and self.inputs
            and first.inputs
            and variance < _MIN_NORMAL_CLUSTER_COUNT * pseudo_variance
        ):
            gains = self.inputs.compute_gains(first.inputs) * np.sign(value)
            return _build_difference(value, interval, compute_sign_flip_p_value(gains))
        return Difference(value, interval, math.erfc(distance / error / math.sqrt(2)) if distance else 1.0)


def _build_difference(value: float, interval: list[float], p_value: float) -> Difference:
    """Adjust `interval` to agree with `p_value`: its lower bound if `value >= 0`, or else its upper bound."""
    low, high = interval
    if value >= 0:
        return Difference(value, [align_lower_bound(value, low, p_value, ALPHA), high], p_value)
    return Difference(value, [low, -align_lower_bound(-value, -high, p_value, ALPHA)], p_value)


def estimate_from_sums(
    formula: Callable[..., FloatArray],
    sums: Sequence[FloatArray],
    effective_size: float,
    value_range: tuple[float, float] = (0, 1),
    *,
    cluster_sizes: FloatArray,
) -> JackknifeEstimate:
    """Estimate a metric that is `formula` of some totals.

    Args:
        formula: The metric, from one argument per total.
        sums: For each total, its per-cluster sums.
        effective_size: The effective sample size.
        value_range: The metric's minimum and maximum.
        cluster_sizes: Each cluster's row count.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(formula(*(terms.sum() for terms in sums)))
        replicates = formula(*(terms.sum() - terms for terms in sums))
    jackknife = np.nan_to_num(replicates - value, posinf=0, neginf=0)
    inputs = ClusterSums(formula, sums) if np.ptp(cluster_sizes) else None
    return JackknifeEstimate(value, jackknife, max(effective_size, 1), value_range=value_range, inputs=inputs)


def compute_effective_size(weights: FloatArray) -> float:
    """Return Kish's effective sample size for clusters with these `weights`."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0


def compute_wilson_interval(proportion: float, sample_size: float) -> list[float]:
    """Return Wilson's interval for `proportion`. Unlike a bootstrap's, its width is nonzero at 0 and 1."""
    centre = proportion * sample_size + _Z**2 / 2
    margin = _Z * math.sqrt(sample_size * proportion * (1 - proportion) + _Z**2 / 4)
    low, high = (centre - margin) / (sample_size + _Z**2), (centre + margin) / (sample_size + _Z**2)
    return [low if proportion > 0 else 0.0, high if proportion < 1 else 1.0]


def _compute_sign_test_p_value(wins: float, losses: float) -> float:
    """Return the one-sided p-value of the sign test. The counts may be fractional."""
    from scipy.special import betainc

    return float(betainc(wins, losses + 1, 0.5)) if wins else 1.0


def _estimate_sample_size(counts: FloatArray, sizes: FloatArray) -> float:
    """Return the effective sample size of `sum(counts) / sum(sizes)`, from its cluster-robust variance."""
    proportion = counts.sum() / sizes.sum()
    variance = np.square(counts - proportion * sizes).sum() / sizes.sum() ** 2
    return float(proportion * (1 - proportion) / variance) if variance else math.inf


def _compute_melded_lower_bound(wins: float, losses: float, sample_size: float, scale: float) -> float:
    """Bound the product of two beta variables: the discordant proportion, and the net win rate within it.

    `scale` multiplies the sample size of the first.
    """
    is_significant = wins > losses and _compute_sign_test_p_value(wins, losses) < ALPHA / 2
    discordant, concordant = (wins + losses) * scale, max(sample_size - wins - losses, 0) * scale
    shape = (discordant, concordant + 1) if is_significant else (discordant + 1, concordant)
    products = np.outer(_compute_beta_quantiles(*shape), 2 * _compute_beta_quantiles(wins, losses + 1) - 1)
    # This equals np.quantile, but partitions the grid only once.
    fraction, index = math.modf(ALPHA / 2 * (products.size - 1))
    tail = np.partition(products, int(index), axis=None)[int(index) :]
    bound = float(np.interp(fraction, [0, 1], [tail[0], tail[1:].min(initial=1)]))
    # Discretization error must not make the bound's sign disagree with the exact test.
    return max(bound, math.ulp(1)) if is_significant else min(bound, 0.0)


def _compute_beta_quantiles(a: float, b: float) -> FloatArray:
    from scipy.special import betaincinv

    probabilities = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
    return np.asarray(betaincinv(a, b, probabilities) if a and b else [a / (a + b)])


def adjust_p_values_holm(p_values: Sequence[float]) -> list[float]:
    """Adjust `p_values` by Holm's method, which controls the family-wise error rate."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [*np.minimum(adjusted, 1)[np.argsort(order)].tolist()]


def compute_detectable_difference(
    estimate: ProportionEstimate | JackknifeEstimate, interval: Sequence[float], test_count: int
) -> float:
    """Return the smallest difference from `estimate` that `test_count` tests can detect, given `interval`."""
    tail_probability = ALPHA / 2 / test_count
    difference = (interval[1] - interval[0]) / 2 / _Z * NormalDist().inv_cdf(1 - tail_probability)
    if isinstance(estimate, ProportionEstimate):
        # However narrow `interval` is, the exact test's tail is at least 2 ** -k if k rows differ.
        return max(difference, math.ceil(-math.log2(tail_probability)) / float(estimate.sizes.sum()))
    return difference
