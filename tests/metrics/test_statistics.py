"""Run this file as a script for the full simulation that docs/statistics.md reports."""

import itertools
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from goldspec.evaluation.comparison import compute_differences
from goldspec.metrics import classification as metrics
from goldspec.metrics.matching import count_matches

DIFFERENCES = [("accuracy", "p_value"), ("macro_f1", "macro_f1_p_value")]


def build_rows(gold, predicted, clusters=None):
    columns = {
        "expected": gold,
        "prediction": predicted,
        "cluster": np.arange(len(gold)) if clusters is None else clusters,
    }
    rows = pl.DataFrame(columns, schema={"expected": pl.Int64, "prediction": pl.Int64, "cluster": pl.UInt64})
    return rows.with_columns(is_correct=pl.col("expected") == pl.col("prediction"))


def compute_estimates(rows):
    return {"accuracy": metrics.compute_accuracy(rows), "macro_f1": metrics.compute_macro_f1(rows)}


def compute_intervals(rows):
    return {
        f"{key}_interval": estimate.compute_interval() for key, estimate in compute_estimates(rows).items()
    }


def compare_rows(first, second):
    return compute_differences(compute_estimates(first), compute_estimates(second))


def build_discordant_runs(row_count, losses, wins):
    """Return two binary runs with no common error. The second has `wins` and `losses` against the first."""
    index = np.arange(row_count)
    gold = index % 2
    return build_rows(gold, gold ^ (index < wins)), build_rows(gold, gold ^ (index >= row_count - losses))


class Population:
    """A label `distribution`, and a model whose `errors` go to any, the next or the most frequent label."""

    def __init__(self, label_count, rows_per_label, distribution, accuracy, errors):
        self.label_count, self.row_count = label_count, label_count * rows_per_label
        self.is_fixed, self.errors = distribution == "fixed", errors
        weights = (
            np.ones(label_count) if distribution in ("fixed", "equal") else 1 / np.arange(1, label_count + 1)
        )
        self.proportions = weights / weights.sum()
        self.recall = accuracy ** (
            np.linspace(0.5, 2.5, label_count) if distribution == "hard tail" else np.ones(label_count)
        )
        correct, incorrect = self.proportions * self.recall, self.proportions * (1 - self.recall)
        if errors == "next":
            true_positives, predicted = correct, correct + np.roll(incorrect, 1)
        else:
            error_targets = (
                np.full(label_count, 1 / label_count) if errors == "any" else np.arange(label_count) == 0
            )
            true_positives, predicted = (
                correct + incorrect * error_targets,
                correct + incorrect.sum() * error_targets,
            )
        self.truth = {
            "accuracy": true_positives.sum(),
            "macro_f1": np.mean(2 * true_positives / (self.proportions + predicted)),
        }

    def sample_gold(self, random):
        if self.is_fixed:
            return np.arange(self.row_count) % self.label_count
        return random.choice(self.label_count, self.row_count, p=self.proportions)

    def sample_predictions(self, gold, random):
        wrong_labels = {
            "any": random.integers(self.label_count, size=self.row_count),
            "next": (gold + 1) % self.label_count,
        }
        is_correct = random.random(self.row_count) < self.recall[gold]
        return build_rows(gold, np.where(is_correct, gold, wrong_labels.get(self.errors, 0)))


def simulate_coverage(population, sample_count):
    """Return the coverage and the mean width of the macro-F1 interval."""
    random = np.random.default_rng(0)
    runs = (
        population.sample_predictions(population.sample_gold(random), random) for _ in range(sample_count)
    )
    low, high = np.array([compute_intervals(rows)["macro_f1_interval"] for rows in runs]).T
    return np.mean((low <= population.truth["macro_f1"]) & (population.truth["macro_f1"] <= high)), np.mean(
        high - low
    )


def simulate_paired_coverage(first, second, sample_count):
    """Return the coverage of the intervals for the differences in accuracy and macro-F1."""
    random, is_covered = np.random.default_rng(0), []
    truths = {name: second.truth[name] - truth for name, truth in first.truth.items()}
    for _ in range(sample_count):
        gold = first.sample_gold(random)
        difference = compare_rows(
            first.sample_predictions(gold, random), second.sample_predictions(gold, random)
        )
        bounds = [(*difference[f"{name}_interval"], truth) for name, truth in truths.items()]
        is_covered.append([low <= truth <= high for low, high, truth in bounds])
    return np.mean(is_covered, axis=0)


@pytest.mark.parametrize(
    ("setting", "max_width"),
    [
        ((7, 2, "fixed", 0.7, "any"), 0.62),
        ((7, 2, "equal", 0.95, "next"), 0.4),
        ((7, 30, "zipf", 0.95, "any"), 0.15),
        ((7, 300, "hard tail", 0.7, "any"), 0.06),
        ((50, 5, "hard tail", 0.3, "most frequent"), 0.28),
        ((150, 30, "fixed", 0.95, "any"), 0.02),
        ((1000, 2, "fixed", 0.7, "any"), 0.12),
        ((1000, 2, "fixed", 0.3, "most frequent"), 0.16),
        ((1000, 2, "equal", 0.7, "any"), 0.18),
        ((1000, 2, "zipf", 0.3, "any"), 0.25),
    ],
)
def test_macro_f1_interval_coverage_and_width(setting, max_width):
    coverage, width = simulate_coverage(Population(*setting), 100)
    assert coverage >= 0.9
    assert width < max_width


@pytest.mark.parametrize("design", [(7, 10, "zipf"), (100, 2, "fixed")])
@pytest.mark.parametrize("accuracy", [0.7, 0.8])
def test_difference_interval_coverage(design, accuracy):
    assert (
        min(
            simulate_paired_coverage(
                Population(*design, 0.7, "any"), Population(*design, accuracy, "any"), 60
            )
        )
        >= 0.9
    )


def test_macro_f1_interval_matches_bootstrap_on_large_sample():
    population, random = Population(3, 300, "zipf", 0.7, "any"), np.random.default_rng(0)
    rows = population.sample_predictions(population.sample_gold(random), random)
    gold, predicted = rows["expected"].to_numpy(), rows["prediction"].to_numpy()
    replicates = [
        f1_score(gold[index], predicted[index], average="macro")
        for index in random.integers(900, size=(300, 900))
    ]
    assert compute_intervals(rows)["macro_f1_interval"] == pytest.approx(
        np.percentile(replicates, [2.5, 97.5]), abs=0.01
    )


@pytest.mark.parametrize(("correct_count", "row_count"), [(0, 1), (1, 1), (14, 20), (0, 30), (2999, 3000)])
def test_unclustered_accuracy_interval_matches_wilson(correct_count, row_count):
    wilson = binomtest(correct_count, row_count).proportion_ci(method="wilson")
    _, predictions = build_discordant_runs(row_count, row_count - correct_count, 0)
    assert compute_intervals(predictions)["accuracy_interval"] == pytest.approx(list(wilson))


ROWS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 4), st.integers(0, 30)),
    min_size=1,
    max_size=60,
)


def compute_results(rows):
    gold, first, second, clusters = zip(*rows, strict=True)
    first, second = build_rows(gold, first, clusters), build_rows(gold, second, clusters)
    values = {key: estimate.value for key, estimate in compute_estimates(first).items()}
    return values | compute_intervals(first), compare_rows(first, second)


@given(ROWS)
def test_estimates_are_invariant_to_row_repetition(rows):
    for original, repeated in zip(compute_results(rows), compute_results(rows * 50), strict=True):
        for key in original.keys() - {"n", "only_first_right", "only_second_right"}:
            assert repeated[key] == pytest.approx(original[key], abs=1e-6)


def test_single_large_cluster_is_not_significant():
    _, difference = compute_results(
        [(0, 1, 0, 0)] * 500 + [(index % 2, index % 2, index % 2, index) for index in range(1, 200)]
    )
    assert difference["p_value"] == pytest.approx(1)
    assert difference["macro_f1_p_value"] > 0.05


@given(ROWS)
def test_estimates_are_invariant_to_row_order(rows):
    assert compute_results(rows) == compute_results(rows[::-1])


@given(ROWS)
def test_interval_contains_estimate_and_agrees_with_p_value(rows):
    unpaired, difference = compute_results(rows)
    for name, p_value in DIFFERENCES:
        low, high = unpaired[f"{name}_interval"]
        assert 0 <= low <= unpaired[name] <= high <= 1
        assert low < high
        low, high = difference[f"{name}_interval"]
        assert -1 <= low <= difference[name] <= high <= 1
        assert (low > 0 or high < 0) == (difference[p_value] < 0.05)


@pytest.mark.parametrize("losses", [0, 1, 5, 40])
def test_difference_interval_excludes_zero_iff_significant(losses):
    for wins in range(max(losses, 1), losses + 25):
        difference = compare_rows(*build_discordant_runs(200, losses, wins))
        assert difference["p_value"] == pytest.approx(binomtest(wins, wins + losses).pvalue)
        for name, p_value in DIFFERENCES:
            assert (difference[f"{name}_interval"][0] > 0) == (difference[p_value] < 0.05)


def test_four_discordant_rows_are_not_significant():
    difference = compare_rows(*build_discordant_runs(200, 0, 4))
    assert difference["p_value"] == pytest.approx(0.125)
    for name, _ in DIFFERENCES:
        low, high = difference[f"{name}_interval"]
        assert low < 0 < 0.02 < high


def test_accuracy_difference_matches_melded_interval():
    random = np.random.default_rng(0)
    low = random.beta(13, 9, 10**5) * (2 * random.beta(11, 3, 10**5) - 1)
    high = random.beta(14, 8, 10**5) * (2 * random.beta(12, 2, 10**5) - 1)
    assert compare_rows(*build_discordant_runs(21, 2, 11))["accuracy_interval"] == pytest.approx(
        [np.quantile(low, 0.025), np.quantile(high, 0.975)], abs=0.005
    )


def test_sign_test_matches_binomtest_on_large_sample():
    difference = compare_rows(*build_discordant_runs(200_000, 90_000, 91_000))
    assert difference["p_value"] == pytest.approx(binomtest(90_000, 181_000).pvalue)


@given(st.sets(st.text("abc", min_size=1, max_size=2)), st.sets(st.text("abc", min_size=3, max_size=4)))
def test_generous_matching_is_maximum(substrings, strings):
    is_substring = np.array([substring in string for substring in substrings for string in strings]).reshape(
        len(substrings), len(strings)
    )
    assert (
        count_matches(strings, substrings, "generous")[0]
        == is_substring[linear_sum_assignment(is_substring, maximize=True)].sum()
    )


def test_generous_matching_follows_long_augmenting_path():
    substrings = {f"<{index:04}>" for index in range(3000)}
    strings = {f"<{index:04}><{index + 1:04}>" for index in range(2999)} | {"~<0000>"}
    assert count_matches(strings, substrings, "generous") == (3000, 0, 0)


def test_generous_matching_scales_linearly():
    def count_executed_lines(span_count):
        gold, predicted = (
            {f"the <{index:05}>" for index in range(span_count)},
            {f"<{index:05}>" for index in range(span_count)},
        )
        lines, tracer = itertools.count(), sys.gettrace()

        def trace_line(*_):
            next(lines)
            return trace_line

        sys.settrace(trace_line)
        try:
            assert count_matches(gold, predicted, "generous") == (span_count, 0, 0)
        finally:
            sys.settrace(tracer)
        return next(lines)

    assert count_executed_lines(2000) < 12 * count_executed_lines(200)


if __name__ == "__main__":
    print("labels, rows per label: min and mean coverage, width; min and mean for the two differences")
    for label_count, rows_per_label in itertools.product([7, 50, 1000], [2, 5, 30]):
        sample_count, unpaired, paired = 400 if label_count * rows_per_label < 2000 else 50, [], []
        for distribution in ("fixed", "equal", "zipf", "hard tail"):
            for accuracy, errors in itertools.product([0.3, 0.7, 0.95], ["any", "next", "most frequent"]):
                population = Population(label_count, rows_per_label, distribution, accuracy, errors)
                unpaired.append(simulate_coverage(population, sample_count))
                if errors == "any":
                    other = Population(label_count, rows_per_label, distribution, 0.7, errors)
                    paired.append(simulate_paired_coverage(population, other, sample_count))
        (coverage, widths), paired = np.array(unpaired).T, np.array(paired)
        values = [coverage.min(), coverage.mean(), widths.mean(), *paired.min(axis=0), *paired.mean(axis=0)]
        print(f"{label_count}, {rows_per_label}:", *(f"{value:.1%}" for value in values), flush=True)
