"""Categorical metrics against scikit-learn, and the coverage of their intervals."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sklearn

from goldspec.heads import create_head_from_record

REFERENCES = {
    "macro_recall": lambda gold, answers: sklearn.recall_score(
        gold, answers, labels=np.unique(gold), average="macro"
    ),
    "kappa": sklearn.cohen_kappa_score,
    "mcc": sklearn.matthews_corrcoef,
    "specificity": partial(sklearn.recall_score, pos_label=0),
    "auroc": sklearn.roc_auc_score,
    "average_precision": sklearn.average_precision_score,
    "brier": lambda gold, answers: 2 * sklearn.brier_score_loss(gold, answers),
}
CASES = [(key, 2) for key in REFERENCES] + [(key, 7) for key in ("macro_recall", "kappa", "mcc")]


def get_metric(key, label_count):
    record = {"type": "noul" if label_count == 2 else "choice"}
    return create_head_from_record(record, list(map(str, range(label_count)))).get_metric(key)


def compute_reference(metric, rows):
    answers = rows["probability" if metric.needs_probability else "prediction"]
    return REFERENCES[metric.key](rows["expected"].to_numpy(), answers.to_numpy())


def sample_runs(generator, label_count, cluster_count, max_size=1, signal=1.5, skew=1.0):
    """Return two equally good runs. A cluster shares its gold and part of its noise. Probabilities tie."""
    clusters = np.repeat(np.arange(cluster_count), generator.integers(1, max_size + 1, cluster_count))
    weights = np.arange(1, label_count + 1) ** -skew
    gold = generator.choice(label_count, cluster_count, p=weights / weights.sum())[clusters]
    rows = pl.DataFrame({"cluster": clusters, "expected": gold}).with_row_index("id")
    runs = []
    for _ in range(2):
        logits = 0.8 * generator.normal(size=(cluster_count, label_count))[clusters]
        logits += 0.6 * generator.normal(size=logits.shape) + signal * np.eye(label_count)[gold]
        probability = (1 / (1 + np.exp(logits[:, 0] - logits[:, 1]))).round(2)
        runs.append(rows.with_columns(prediction=logits.argmax(axis=1), probability=probability))
    return runs


@pytest.mark.parametrize(("key", "label_count"), CASES)
def test_metric_equals_scikit_learn_with_ties(key, label_count):
    generator, metric = np.random.default_rng(0), get_metric(key, label_count)
    for signal in (-2, 0, 1, 3, 9) * 3:
        rows, _ = sample_runs(generator, label_count, generator.integers(15, 60), 3, signal)
        assert metric.compute(rows).value == pytest.approx(compute_reference(metric, rows))


@pytest.mark.parametrize(("key", "label_count"), CASES)
def test_jackknife_matches_omitting_each_cluster(key, label_count):
    metric = get_metric(key, label_count)
    rows, _ = sample_runs(np.random.default_rng(0), label_count, 60, 3)
    estimate = metric.compute(rows)
    changes = [
        metric.compute(rows.filter(pl.col("cluster") != cluster)).value - estimate.value
        for cluster in range(60)
    ]
    tolerance = 0.2 * np.abs(changes).max() if metric.needs_probability else 1e-12
    assert estimate.jackknife == pytest.approx(changes, abs=tolerance)


@pytest.mark.parametrize(("key", "label_count"), CASES)
def test_unusable_answer_never_improves_score(key, label_count):
    generator, metric = np.random.default_rng(0), get_metric(key, label_count)
    rows, _ = sample_runs(generator, label_count, 40, signal=2, skew=0)
    for row_id in rows.sort(pl.col("expected") == pl.col("prediction"), "id")["id"][:16]:
        value = metric.compute(rows).value
        rows = rows.with_columns(pl.when(pl.col("id") != row_id).then(pl.col("prediction", "probability")))
        assert (metric.compute(rows).value - value) * (-1 if metric.lower_is_better else 1) <= 1e-12


@pytest.mark.parametrize(
    ("key", "gold", "expected"),
    [("mcc", [0, 1], 0), ("mcc", [0, 0], math.nan), ("kappa", [0, 0], math.nan), ("auroc", [0, 0], math.nan)],
)
def test_constant_prediction_or_gold(key, gold, expected):
    rows = pl.DataFrame(
        {"expected": gold, "prediction": [0, 0], "probability": [0.1, 0.2], "cluster": [0, 1]}
    )
    assert get_metric(key, 2).compute(rows).value == pytest.approx(expected, nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(("key", "label_count"), CASES)
def test_intervals_cover_and_paired_tests_hold_their_level(key, label_count):
    generator, metric, trial_count = np.random.default_rng(1), get_metric(key, label_count), 200
    for cluster_count, *population in [(50, 1, 1.5, 1.0), (60, 8, 1.5, 1.0), (300, 1, 2.5, 3.0)]:
        truth = compute_reference(metric, sample_runs(generator, label_count, 100_000, *population)[0])
        covered_count = rejected_count = 0
        for _ in range(trial_count):
            first, second = map(
                metric.compute, sample_runs(generator, label_count, cluster_count, *population)
            )
            low, high = first.compute_interval()
            covered_count += low <= truth <= high
            rejected_count += second.compute_paired_difference(first).p_value < 0.05
        print(key, label_count, population, covered_count / trial_count, rejected_count / trial_count)
        assert covered_count >= 0.9 * trial_count
        assert rejected_count <= 0.085 * trial_count
