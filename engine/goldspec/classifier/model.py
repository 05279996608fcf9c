"""NB-SVM: a linear SVM per label on n-gram features weighted by naive Bayes log-count ratios."""

import io
import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from goldspec.heads.decoding import DEFAULT_SCALE, Array, Decoder

# In scripts written without spaces, each character is a token. Combining marks stay in their token.
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"(?:[^\W{_UNSPACED_SCRIPTS}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+|\S")
_STEM_LENGTH = 5
_MAX_WEIGHT_COUNT = 20_000_000
_FOLD_COUNT = 5
_MIN_CALIBRATION_ROWS = 10


@dataclass(frozen=True)
class LinearModel:
    """A trained model. `vocabulary` maps each term to its row of `weights`, which has a column per label."""

    vocabulary: dict[str, int]
    weights: Array
    bias: Array
    fixtures_digest: str
    decoder: Decoder

    def predict_probabilities(self, texts: Sequence[str]) -> Array:
        features = normalize(_create_vectorizer(vocabulary=self.vocabulary).transform(texts))
        return self.decoder.compute_probabilities(features @ self.weights + self.bias)

    def get_top_words(self, text: str, label_index: int, max_count: int = 5) -> list[str]:
        """Return the words that contribute most to a label. A bigram's weight is split between its words."""
        contributions = dict.fromkeys(_TOKEN.findall(text.lower()), 0.0)
        for term, words in dict(_extract_terms(text)).items():
            for word in words:
                if word in contributions and term in self.vocabulary:
                    weights = self.weights[self.vocabulary[term]]
                    contributions[word] += float(weights[label_index] - weights.mean()) / len(words)
        ranked = sorted(contributions, key=lambda word: -contributions[word])
        return [word for word in ranked[:max_count] if contributions[word] > 0]

    def to_bytes(self) -> bytes:
        metadata = {
            "terms": sorted(self.vocabulary, key=self.vocabulary.__getitem__),
            "trained_on": self.fixtures_digest,
            "several": self.decoder.is_multilabel,
        }
        encoded_metadata = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        buffer = io.BytesIO()
        np.savez(buffer, about=encoded_metadata, weights=self.weights, bias=self.bias)
        return buffer.getvalue()

    @staticmethod
    def from_bytes(content: bytes, decoder: Decoder) -> "LinearModel":
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            metadata = json.loads(arrays["about"].tobytes())
            vocabulary = {term: index for index, term in enumerate(metadata["terms"])}
            return LinearModel(vocabulary, arrays["weights"], arrays["bias"], metadata["trained_on"], decoder)


def train_model(
    texts: Sequence[str], targets: Array, decoder: Decoder, prior_ratios: Array, fixtures_digest: str
) -> LinearModel:
    """Train on `texts` and the boolean label matrix `targets`, calibrating on a held-out fold.

    `prior_ratios` has each label's ratio of row counts before and after sampling, to correct the bias term.
    """
    features, vocabulary = _extract_features(texts, targets.shape[1])
    weights, bias = _fit_weights(features, targets)
    is_held_out = np.random.RandomState(0).permutation(len(targets)) % _FOLD_COUNT == 0
    scale = DEFAULT_SCALE
    if is_held_out.sum() >= _MIN_CALIBRATION_ROWS:
        scores = _score_held_out(features, targets, ~is_held_out, is_held_out)
        scale, thresholds = decoder.calibrate_scores(scores, targets[is_held_out])
        bias = bias - thresholds
    bias = bias * scale + np.log(prior_ratios)
    return LinearModel(vocabulary, weights * np.float32(scale), bias, fixtures_digest, decoder)


def compute_out_of_fold_scores(
    texts: Sequence[str], targets: Array, has_gold: Array, cluster_ids: Array
) -> Array:
    """Return cross-validated scores, training on the `has_gold` rows and keeping each cluster in one fold."""
    features, _ = _extract_features(texts, targets.shape[1])
    scores = np.zeros(targets.shape)
    for fold in range(_FOLD_COUNT):
        is_held_out = cluster_ids % _FOLD_COUNT == fold
        if is_held_out.any() and (is_training := has_gold & ~is_held_out).any():
            scores[is_held_out] = _score_held_out(features, targets, is_training, is_held_out)
    return scores


def _extract_terms(text: str) -> list[tuple[str, tuple[str, ...]]]:
    """Return the unigrams, stems, bigrams and skip-bigrams of `text`, each with its words."""
    words = _TOKEN.findall(text.lower())
    padded = ["<s>", *words, "</s>"]
    return [
        *((word, (word,)) for word in words),
        *((f"{word[:_STEM_LENGTH]}*", (word,)) for word in words if len(word) >= _STEM_LENGTH),
        *((f"{left} {right}", (left, right)) for left, right in pairwise(padded)),
        *((f"{left} _ {right}", (left, right)) for left, right in zip(padded, padded[2:], strict=False)),
    ]


def _create_vectorizer(**options: Any) -> Any:
    return CountVectorizer(
        analyzer=lambda text: [term for term, _ in _extract_terms(text)], binary=True, **options
    )


def _extract_features(texts: Sequence[str], label_count: int) -> tuple[Any, dict[str, int]]:
    min_frequency = 2 if len(texts) > 2000 else 1
    vectorizer = _create_vectorizer(min_df=min_frequency, max_features=_MAX_WEIGHT_COUNT // label_count)
    return normalize(vectorizer.fit_transform(texts)), vectorizer.vocabulary_


def _score_held_out(features: Any, targets: Array, is_training: Array, is_held_out: Array) -> Array:
    weights, bias = _fit_weights(features[is_training], targets[is_training])
    return np.asarray(features[is_held_out] @ weights + bias)


def _fit_weights(features: Any, targets: Array) -> tuple[Array, Array]:
    """Return the weights and the bias of one one-vs-rest SVM per label."""
    document_counts = features.getnnz(axis=0)

    def fit_label(has_label: Array) -> tuple[Array, float]:
        if has_label.all() or not has_label.any():
            return np.zeros(features.shape[1], np.float32), 2.0 if has_label.any() else -2.0
        positive_counts = features[has_label].getnnz(axis=0) + 1
        negative_counts = document_counts - positive_counts + 2
        ratios = positive_counts / positive_counts.sum() * negative_counts.sum() / negative_counts
        log_ratios = np.abs(np.log(ratios))
        scaled = features.copy()
        scaled.data *= log_ratios[features.indices]
        svm = LinearSVC(C=0.2, dual=True, tol=0.01, random_state=0).fit(scaled, has_label)
        return (log_ratios * svm.coef_[0]).astype(np.float32), svm.intercept_[0]

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        weights, bias = zip(*map(fit_label, targets.T), strict=True)
    return np.column_stack(weights), np.array(bias)
