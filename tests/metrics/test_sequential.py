import numpy as np
import pytest

from goldspec.artifacts.run_record import EarlyStopRecord
from goldspec.evaluation.early_stopping import get_check_alpha
from goldspec.metrics.estimates import ProportionEstimate, adjust_p_values_holm
from goldspec.metrics.sequential import ClusterGains, find_rejection_index
from goldspec.metrics.sign_flip import compute_sign_flip_p_value

ALPHA = 0.025


def draw_gains(generator, mean, sizes, discordance=0.2):
    """Draw clusters whose rows all have one difference: the strongest dependence within a cluster."""
    probabilities = [(discordance - mean) / 2, 1 - discordance, (discordance + mean) / 2]
    return ClusterGains(generator.choice([-1, 0, 1], len(sizes), p=probabilities) * sizes, sizes, sizes.max())


def get_outcome(gains, margin, alpha=ALPHA):
    decision = gains.decide(margin, alpha)
    return decision and decision.passed


def test_rejection_index_of_constant_values():
    # The mean of (1 + fraction) ** count over the fractions is 24.4 for 7 values, and 43.2 for 8.
    assert find_rejection_index(np.ones(20), ALPHA) == 7
    assert find_rejection_index(np.zeros(1000), ALPHA) is None
    assert find_rejection_index(np.zeros(0), ALPHA) is None


def test_first_decision_is_final():
    gains = ClusterGains(np.repeat([-1.0, 1.0], [20, 500]), np.ones(520), 1)
    assert gains.decide(None, ALPHA) == (False, 8)
    assert gains.decide(0.02, ALPHA).passed is False


def test_gain_does_not_pass_without_margin():
    assert ClusterGains(np.ones(100), np.ones(100), 1).decide(None, ALPHA) is None


def test_interval_agrees_with_decision():
    gains = draw_gains(np.random.default_rng(0), -0.1, np.ones(1000))
    low, high = gains.compute_interval(ALPHA)
    assert low < -0.1 < high < 0
    assert get_outcome(gains, -low + 0.001) is True
    assert get_outcome(gains, -low - 0.001) is None


def decide_gate(heads, margin):
    """Return whether the sequential test passes, or else the fixed test if that is undecided."""
    alpha = get_check_alpha(EarlyStopRecord({}, margin, {}, len(heads), 0))
    outcomes = [get_outcome(gains, margin, alpha) for gains in heads]
    if False in outcomes or all(outcomes):
        return all(outcomes)
    if margin:
        return all(compute_fixed_lower_bound(head) > -margin for head in heads)
    totals = [head.gains.sum() for head in heads]
    p_values = [compute_sign_flip_p_value(head.gains * np.sign(head.gains.sum())) for head in heads]
    return all(
        p >= 0.05 or total >= 0 for total, p in zip(totals, adjust_p_values_holm(p_values), strict=True)
    )


def compute_fixed_lower_bound(head):
    run, reference = (
        ProportionEstimate(gains.clip(min=0), head.sizes) for gains in (head.gains, -head.gains)
    )
    return run.compute_paired_difference(reference).interval[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("max_size", "head_count"), [(1, 1), (6, 1), (1, 5)], ids=["plain", "grouped", "heads"]
)
@pytest.mark.parametrize("margin", [None, 0.05])
def test_total_error_rate_of_both_tests(max_size, head_count, margin):
    # With a margin, one head loses exactly that much and the others gain: the hardest case.
    generator, error_count = np.random.default_rng(1), 0
    means = [-margin, *[0.1] * (head_count - 1)] if margin else [0] * head_count
    for _ in range(1000):
        sizes = generator.integers(1, max_size + 1, 1000).astype(float)
        error_count += decide_gate([draw_gains(generator, mean, sizes) for mean in means], margin) == bool(
            margin
        )
    print(f"margin {margin}, up to {max_size} rows a cluster, {head_count} heads: {error_count / 1000:.1%}")
    assert error_count <= 50


@pytest.mark.slow
def test_clusters_are_weighted_by_size():
    # Most clusters lose, but the mean over rows is 0.
    generator = np.random.default_rng(2)
    samples = (generator.choice([1, 4], 1000, p=[0.8, 0.2]) for _ in range(500))
    outcomes = [get_outcome(ClusterGains(np.where(sizes == 1, -1, 4), sizes, 4), None) for sizes in samples]
    assert outcomes.count(False) <= 12
