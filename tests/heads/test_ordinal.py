"""The ordinal (`score`) head, and the metrics of the boolean (`noul`) head."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import goldspec
from goldspec.heads import create_head_from_record
from helpers import generate_id, get_error_message, get_row_outcomes, read_json_lines

SCORE = {"type": "score"}


def build_and_score(project, golds, *answers, **keys):
    goldspec.convert(project.write_labels(list(golds), **keys)).write()
    by_id = ({generate_id(f"text {index}"): answer for index, answer in enumerate(run)} for run in answers)
    return goldspec.score("p.yaml", *by_id)


@pytest.mark.parametrize(
    ("cells", "keys", "enum"),
    [
        ([10, 8, "9.0"], {}, [8, 9, 10]),
        ([1, -1, 0], {}, [-1, 0, 1]),
        (["0.3", "0.1", "0.2"], {}, ["0.1", "0.2", "0.3"]),
        ([5, 1], {"enum": [1, 2, 5]}, [1, 2, 5]),
        (["good", "bad"], {"enum": ["bad", "fair", "good"]}, ["bad", "fair", "good"]),
    ],
)
def test_levels_are_sorted_and_typed(project, cells, keys, enum):
    policy = project.write_labels(cells, head=SCORE, **keys)
    goldspec.convert(policy).write()
    answer = goldspec.schema(policy)["properties"]["label"]
    assert (answer["enum"], answer["type"]) == (enum, "integer" if isinstance(enum[0], int) else "string")
    assert set(get_row_outcomes(policy)) <= set(enum)


@pytest.mark.parametrize("cells", [["bad", "good"], [1, 2, 5]])
def test_uneven_levels_require_enum(project, cells):
    assert "needs its levels in order" in get_error_message(
        goldspec.convert, project.write_labels(cells, head=SCORE)
    )


def is_close(actual, expected):
    return actual is None if np.isnan(expected) else actual == pytest.approx(expected)


LEVEL = st.integers(1, 4)


@given(st.lists(st.tuples(LEVEL, LEVEL | st.sampled_from([None, "fine"])), min_size=1, max_size=25))
def test_ordinal_metrics_match_sklearn(project, rows):
    gold, answers = zip(*rows, strict=True)
    result = build_and_score(project, gold, answers, head=SCORE, enum=[1, 2, 3, 4])
    # An unusable answer counts as the level farthest from the gold.
    levels = [answer if isinstance(answer, int) else 4 if level <= 2 else 1 for level, answer in rows]
    with warnings.catch_warnings(action="ignore"):
        kappa = metrics.cohen_kappa_score(gold, levels, labels=[1, 2, 3, 4], weights="quadratic")
    assert is_close(result["kappa"], kappa)
    assert is_close(result["mae"], metrics.mean_absolute_error(gold, levels))
    assert is_close(result["within_one"], np.mean(np.abs(np.subtract(gold, levels)) <= 1))
    assert result["mae_interval"][0] <= result["mae"] <= result["mae_interval"][1]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.booleans()), min_size=1, max_size=25))
def test_boolean_metrics_match_sklearn(project, rows):
    gold, answers = zip(*rows, strict=True)
    result = build_and_score(project, gold, answers, head={"type": "noul", "positive": "a"}, enum=["a", "b"])
    truths = [label == "a" for label in gold]
    expected = metrics.precision_recall_fscore_support(
        truths, answers, average="binary", zero_division=np.nan
    )
    assert all(map(is_close, [result[key] for key in ("precision", "recall", "f1")], expected))


def simulate_predictions(head_type, rows, random):
    """Simulate a model with an accuracy of about 2/3."""
    if head_type == "set":
        gold = random.random((rows, 5)) < [0.5, 0.3, 0.2, 0.1, 0.1]
        sets = (gold, gold ^ (random.random((rows, 5)) < 0.08))
        gold, predicted = (
            pl.Series([np.flatnonzero(row).tolist() for row in matrix], dtype=pl.List(pl.Int64))
            for matrix in sets
        )
    else:
        max_level = 4 if head_type == "score" else 1
        gold = random.binomial(max_level, 0.35, rows)
        predicted = np.clip(
            gold + random.choice([-2, -1, 0, 1], rows, p=[0.05, 0.1, 0.7, 0.15]), 0, max_level
        )
    frame = pl.DataFrame({"expected": gold, "prediction": predicted, "cluster": np.arange(rows)})
    return frame.with_columns(is_correct=pl.col("expected") == pl.col("prediction"))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize(("head_type", "labels"), [("score", "12345"), ("set", "abcde"), ("noul", "ab")])
def test_metric_intervals_cover_population_value(head_type, labels, rows):
    random = np.random.default_rng(0)
    population, samples = (
        simulate_predictions(head_type, 50_000, random),
        [simulate_predictions(head_type, rows, random) for _ in range(100)],
    )
    # tests/metrics/test_categorical.py simulates the metrics that need probabilities.
    metrics = create_head_from_record({"type": head_type}, labels).metrics
    for metric in (metric for metric in metrics if not metric.needs_probability):
        truth, intervals = (
            metric.compute(population).value,
            [metric.compute(sample).compute_interval() for sample in samples],
        )
        assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.9, metric.key
        spread = np.std([metric.compute(sample).value for sample in samples])
        assert np.mean(np.diff(intervals)) < 2 * 3.92 * spread, metric.key


def test_ordinal_page_chart_comparison_and_export(project):
    result = build_and_score(
        project, [1, 3, 3, 3, 2], [1, 3, 3, 3, 2], [3, 1, 3, 3, 2], head=SCORE, exports=["typevet"]
    )
    assert (result["kappa"], result["compared"][0]["difference"]["mae"]) == (1, 0.8)
    page = project.read_files()["p/reference.md"].decode()
    assert "Always answering `3` scores **0.600** (Mean absolute error)." in page
    assert "| That the levels are equally far apart | No |" in page
    chart = project.read_files()["p/labels.svg"].decode()
    assert chart.index(">1<") < chart.index(">2<") < chart.index(">3<")
    record = read_json_lines("generated/p/exports/typevet/test.jsonl")[0]
    assert [record["questions"][0][key] for key in ("syntax", "labels")] == ["Score", [1, 2, 3]]
    assert "at most 24" in get_error_message(
        goldspec.load, project.write_labels([1], head=SCORE, enum=list(range(25)), exports=["typevet"])
    )


def test_level_order_changes_digest(project):
    a, b = (project.write_labels("xy", head=SCORE, name=enum, enum=list(enum)) for enum in ("xyz", "xzy"))
    assert not goldspec.diff(a, b)["comparable"]


def test_baseline_learns_levels(project):
    cues = {"awful": 1, "fine": 2, "lovely": 3}
    days = {"train": range(30), "test": range(30, 35)}
    rows = {
        split: [(f"day {index} was {cue}", cues[cue]) for index in days[split] for cue in cues]
        for split in days
    }
    goldspec.convert(project.write_splits(rows=rows, head=SCORE)).write()
    assert goldspec.baseline("p.yaml")["mae"] == 0
    assert "Median baseline" in project.run("score", "p.yaml", "generated/p/baseline/predictions.jsonl").out


def test_numeric_answers_match_levels_by_value(project):
    assert build_and_score(project, ["0.50", "1.00", "1.50"], [0.5, 1, "1.500"], head=SCORE)["accuracy"] == 1
    assert "bare indexes" in get_error_message(
        build_and_score, project, "1234", [0, 1, 2, "error"], head=SCORE
    )
