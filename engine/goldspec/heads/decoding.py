"""Decoders: how a categorical head interprets a classifier's raw scores.

`scores` and the boolean `targets` have a row per example and a column per label.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax

from goldspec.heads.categorical import CategoricalHead

Array = NDArray[Any]

DEFAULT_SCALE = 3.0


class SoftmaxDecoder:
    """Exactly one label applies."""

    is_multilabel = False

    def compute_probabilities(self, scores: Array) -> Array:
        return np.asarray(softmax(scores, axis=1))

    def calibrate_scores(self, scores: Array, targets: Array) -> tuple[float, Array]:
        """Return the scale that minimizes the cross-entropy, and a zero threshold per label."""

        def compute_loss(scale: float) -> float:
            log_probabilities = log_softmax(scale * scores, axis=1)
            # One pseudo-row with uniform targets keeps the scale finite on separable data.
            return float(-log_probabilities[targets].sum() - log_probabilities.mean())

        scale = minimize_scalar(compute_loss, bounds=(0.5, 30), method="bounded").x
        return float(scale), np.zeros(scores.shape[1])

    def get_confidence(self, probabilities: Array, prediction: Any) -> float:
        return float(probabilities[prediction])

    def find_alternatives(self, scores: Array, targets: Array) -> pl.DataFrame:
        """Return each row's top non-target label (`suggested`), and its score `margin` over the target."""
        other_scores = np.where(targets, -np.inf, scores)
        margins = other_scores.max(axis=1) - (scores * targets).sum(axis=1)
        return pl.DataFrame({"suggested": other_scores.argmax(axis=1), "margin": margins})


class SigmoidDecoder:
    """Each label applies independently."""

    is_multilabel = True

    def compute_probabilities(self, scores: Array) -> Array:
        return np.asarray(expit(scores))

    def calibrate_scores(self, scores: Array, targets: Array) -> tuple[float, Array]:
        """Return the default scale, and the threshold that maximizes each label's F1."""
        return DEFAULT_SCALE, np.array(list(map(_find_threshold, scores.T, targets.T)))

    def get_confidence(self, probabilities: Array, prediction: Any) -> float:
        return float(probabilities.max())

    def find_alternatives(self, scores: Array, targets: Array) -> pl.DataFrame:
        """Return each row's target with its least likely decision flipped (`suggested`), and the `margin`."""
        margins = np.where(targets, -scores, scores)
        flipped = targets.copy()
        flipped[np.arange(len(scores)), margins.argmax(axis=1)] ^= True
        suggested = pl.Series([np.flatnonzero(row).tolist() for row in flipped], dtype=pl.List(pl.Int64))
        return pl.DataFrame({"suggested": suggested, "margin": margins.max(axis=1)})


Decoder = SoftmaxDecoder | SigmoidDecoder


def get_decoder(head: CategoricalHead) -> Decoder:
    return SigmoidDecoder() if head.is_multilabel else SoftmaxDecoder()


def _find_threshold(scores: Array, has_label: Array) -> float:
    if not has_label.any():
        return 0.0
    order = np.argsort(-scores, kind="stable")
    f1_scores = has_label[order].cumsum() / (np.arange(1, len(order) + 1) + has_label.sum())
    best_index = f1_scores.argmax()
    return float(scores[order][best_index : best_index + 2].mean())
