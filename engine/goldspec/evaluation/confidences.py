"""Measure calibration from the `confidence` and `probabilities` columns of predictions."""

from typing import cast

import numpy as np
import polars as pl

from goldspec.evaluation.scored_rows import ScoredRows
from goldspec.heads.base import CONFIDENCE, PROBABILITIES
from goldspec.heads.probabilities import has_value, parse_confidences
from goldspec.metrics.calibration import (
    Calibration,
    compute_brier_score,
    compute_calibration,
    compute_log_loss,
)


def measure_calibration(scored: ScoredRows) -> Calibration | None:
    """Return the calibration of the answered rows that have a confidence or probabilities, if any do.

    A row's confidence takes precedence over the probability of its answer.
    """
    rows, losses = scored.frame, dict[str, float]()
    rows = rows.with_columns(has_confidence=has_value(rows, CONFIDENCE))
    confidences = parse_confidences(rows, scored.location).to_numpy(writable=True)
    subset = rows.with_row_index().filter(has_value(rows, PROBABILITIES))
    if subset.height and scored.run_head:
        probabilities, losses = scored.run_head.score_probabilities(subset, scored.location)
        indexes = subset["index"].to_numpy()
        confidences[indexes] = np.where(subset["has_confidence"], confidences[indexes], probabilities)
    if "probability" in rows and rows["probability"].count() > subset.height:
        implied = pl.when(prediction=1).then("probability").otherwise(1 - pl.col("probability"))
        confidences = np.where(np.isnan(confidences), rows.select(implied).to_series(), confidences)
        subset = rows.drop_nulls("probability")
        losses = _compute_binary_losses(subset)
    if not (is_known := ~np.isnan(confidences)).any():
        return None
    calibration = compute_calibration(confidences[is_known], rows["is_correct"].to_numpy()[is_known])
    return cast(
        Calibration, {**calibration, **losses, **({"n_probabilities": subset.height} if losses else {})}
    )


def _compute_binary_losses(rows: pl.DataFrame) -> dict[str, float]:
    probability = rows["probability"].to_numpy()
    matrix, expected = np.c_[1 - probability, probability], rows["expected"].to_numpy()[:, None] == [0, 1]
    return {"brier": compute_brier_score(matrix, expected), "log_loss": compute_log_loss(matrix[expected])}
