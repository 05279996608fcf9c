"""Calibration: how well a model's confidence matches its accuracy."""

from typing import NotRequired, TypedDict, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldspec.metrics.results import FloatArray

_BIN_COUNT, _THRESHOLD_COUNT = 10, 50
_MIN_PROBABILITY = 1e-15


class Bin(TypedDict):
    confidence: float
    accuracy: float
    rows: int


class Threshold(TypedDict):
    """The coverage (`answered`) and `accuracy` of a model that abstains below `confidence`."""

    confidence: float
    answered: float
    accuracy: float


class Calibration(TypedDict):
    n: int
    ece: float
    bins: list[Bin]
    thresholds: list[Threshold]
    brier: NotRequired[float]
    log_loss: NotRequired[float]
    n_probabilities: NotRequired[int]


def compute_calibration(confidence: FloatArray, is_correct: NDArray[np.bool_]) -> Calibration:
    """Bin the rows by `confidence`, and compare it with `is_correct`. A bin includes its upper edge."""
    rows = pl.DataFrame({"confidence": confidence, "is_correct": is_correct})
    groups = rows.group_by(bin=(pl.col("confidence") * _BIN_COUNT).round(9).ceil().clip(1))
    means = groups.agg(pl.mean("confidence"), accuracy=pl.mean("is_correct"), rows=pl.len()).sort("bin")
    bins = cast(list[Bin], means.drop("bin").to_dicts())
    total_error = sum(abs(row["confidence"] - row["accuracy"]) * row["rows"] for row in bins)
    counts = rows.group_by("confidence").agg(pl.sum("is_correct"), pl.len())
    answered = pl.col("len").cum_sum()
    curve = counts.sort("confidence", descending=True).select(
        "confidence", answered=answered / rows.height, accuracy=pl.col("is_correct").cum_sum() / answered
    )
    points = curve.filter((pl.col("answered") * _THRESHOLD_COUNT).ceil().is_last_distinct())
    thresholds = cast(list[Threshold], points.to_dicts())
    return {"n": rows.height, "ece": total_error / rows.height, "bins": bins, "thresholds": thresholds}


def compute_brier_score(probabilities: FloatArray, expected: NDArray[np.bool_]) -> float:
    """Return the Brier score of `probabilities` against the indicator matrix `expected`."""
    return float(np.square(probabilities - expected).sum(axis=1).mean())


def compute_log_loss(gold_probabilities: FloatArray) -> float:
    """Return the mean negative log of `gold_probabilities`, each row's probability of its gold."""
    return float(-np.log(np.maximum(gold_probabilities, _MIN_PROBABILITY)).mean())
