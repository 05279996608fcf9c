"""An anytime-valid test of a mean, by betting (Waudby-Smith and Ramdas, 2024)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_BET_FRACTIONS = np.array([0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 0.95])
_BISECTION_STEPS = 24


def find_rejection_index(values: NDArray[np.float64], alpha: float) -> int | None:
    """Return the first index at which `values` reject the hypothesis that their mean is at most 0.

    For independent values of at least -1, each product of `1 + fraction * value` is a nonnegative
    supermartingale under the hypothesis, and so is their average over the fractions. By Ville's inequality,
    it ever reaches `1 / alpha` with probability at most `alpha`.
    """
    log_products = np.log1p(np.outer(values, _BET_FRACTIONS)).cumsum(axis=0)
    log_average = np.logaddexp.reduce(log_products, axis=1) - np.log(len(_BET_FRACTIONS))
    indexes = np.flatnonzero(log_average >= -np.log(alpha))
    return int(indexes[0]) if indexes.size else None


class Decision(NamedTuple):
    """The outcome of a sequential test, which the first `row_count` rows decided."""

    passed: bool
    row_count: int


class ClusterGains(NamedTuple):
    """Paired differences in a random order of clusters. The methods' `alpha` is per direction.

    Attributes:
        gains: Each cluster's sum of differences, each of which is in [-1, 1].
        sizes: Each cluster's row count.
        max_size: The largest row count of any cluster, including those not yet observed.
    """

    gains: NDArray[np.float64]
    sizes: NDArray[np.float64]
    max_size: int

    def decide(self, margin: float | None, alpha: float) -> Decision | None:
        """Fail at the first evidence of a loss above `margin`, or of any loss. Passing needs a `margin`."""
        values = self._compute_centered_gains(-(margin or 0))
        failure_index = find_rejection_index(-values, alpha)
        pass_index = None if margin is None else find_rejection_index(values[:failure_index], alpha)
        index = failure_index if pass_index is None else pass_index
        return None if index is None else Decision(pass_index is not None, int(self.sizes[: index + 1].sum()))

    def compute_interval(self, alpha: float) -> list[float]:
        """Return the range of the mean gains per row that no prefix rejects."""
        negated = self._replace(gains=-self.gains)
        return sorted([self._find_lower_bound(alpha), -negated._find_lower_bound(alpha)])

    def _find_lower_bound(self, alpha: float) -> float:
        low, high = -1.0, 1.0
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            is_rejected = find_rejection_index(self._compute_centered_gains(middle), alpha) is not None
            low, high = (middle, high) if is_rejected else (low, middle)
        return low

    def _compute_centered_gains(self, mean_gain: float) -> NDArray[np.float64]:
        """Return values in [-1, 1] whose expectation is 0 if the mean gain per row is `mean_gain`."""
        return (self.gains - mean_gain * self.sizes) / (self.max_size * (1 + abs(mean_gain)))
