"""Inter-rater agreement, and label probabilities that account for each rater's errors."""

from fractions import Fraction
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldspec.metrics.results import FloatArray
from goldspec.parallel import map_parallel

_ITERATION_COUNT = 5
# The prior pseudo-count of a rater's votes for the true label. Each other label has a pseudo-count of 1.
_CORRECT_PSEUDO_COUNT = 4
# Adding this to a float rounds it to 24 fractional bits.
_ROUNDING_OFFSET = 1.5 * 2**28


def compute_krippendorff_alpha(items: pl.DataFrame) -> float | None:
    """Return Krippendorff's nominal alpha, or None if no disagreement is possible.

    `items` has parallel lists of `upstream` labels and their `votes`, and each item's weight in `rows`.
    """
    size, rows = pl.col("size"), pl.col("rows").cast(pl.Int128)
    pairable = items.with_columns(size=pl.col("votes").list.sum().cast(pl.Int128)).filter(size > 1)
    votes = pairable.explode("upstream", "votes", empty_as_null=False)
    disagreements = votes.group_by("size").agg((rows * pl.col("votes") * (size - pl.col("votes"))).sum())
    observed = sum(Fraction(pairs, vote_count - 1) for vote_count, pairs in disagreements.iter_rows())
    totals = votes.group_by("upstream").agg((rows * pl.col("votes")).sum())["rows"].to_list()
    expected = sum(totals) ** 2 - sum(total**2 for total in totals)
    return float(1 - observed * (sum(totals) - 1) / expected) if expected else None


def estimate_label_probabilities(votes: pl.DataFrame, row_counts: NDArray[np.uint32]) -> FloatArray:
    """Return the Dawid-Skene posterior probabilities, as a matrix of labels by items.

    Args:
        votes: `item`, `rater` and `label` indexes, and the number of such `votes`.
        row_counts: The number of rows that each item represents.
    """
    items, raters, labels = (votes[name].to_numpy().astype(np.intp) for name in ("item", "rater", "label"))
    vote_counts = votes["votes"].to_numpy().astype(float)
    item_count, label_count = len(row_counts), labels.max() + 1
    totals = np.bincount(labels * item_count + items, vote_counts, label_count * item_count)
    totals = totals.reshape(label_count, item_count)
    posteriors = _round_values(totals / totals.sum(axis=0))
    if label_count == 1:
        return posteriors
    item_weights, prior_total = row_counts[items].astype(float), _CORRECT_PSEUDO_COUNT + label_count - 1
    weights = vote_counts * item_weights
    cells, rater_totals = raters * label_count + labels, np.bincount(raters, weights)

    def compute_log_likelihoods(true_label: int, posteriors: FloatArray, accuracy: FloatArray) -> FloatArray:
        """Return the log likelihood of each item's votes, conditional on `true_label`."""
        contributions = posteriors[true_label].take(items) * vote_counts
        confusion = np.bincount(cells, contributions * item_weights, len(rater_totals) * label_count)
        confusion = confusion.reshape(-1, label_count)
        # Smooth each confusion-matrix row with a Dirichlet prior centred on the rater's accuracy.
        prior = np.where(np.arange(label_count) == true_label, accuracy, (1 - accuracy) / (label_count - 1))
        # Leave-one-out: exclude each vote from the counts that estimate its likelihood.
        likelihoods = (confusion + prior_total * prior).take(cells) - contributions
        likelihoods /= (confusion.sum(axis=1) + prior_total).take(raters) - contributions
        terms = _round_values(np.log(likelihoods, out=likelihoods)) * vote_counts
        return np.bincount(items, terms, item_count).astype(float)

    for _ in range(_ITERATION_COUNT):
        correct_counts = np.bincount(raters, weights * posteriors[labels, items]) + _CORRECT_PSEUDO_COUNT
        accuracy = correct_counts / (rater_totals + prior_total)
        compute = partial(compute_log_likelihoods, posteriors=posteriors, accuracy=accuracy[:, None])
        log_priors = _round_values(np.log(posteriors @ row_counts + 1))[:, None]
        log_odds = np.stack(list(map_parallel(compute, range(label_count)))) + log_priors
        odds = _round_values(np.exp(log_odds - log_odds.max(axis=0)))
        posteriors = _round_values(odds / odds.sum(axis=0))
    return posteriors


def _round_values(values: FloatArray) -> FloatArray:
    """Round `values` in place, so that their sums are exact and independent of the order of the votes."""
    values += _ROUNDING_OFFSET
    values -= _ROUNDING_OFFSET
    return values
