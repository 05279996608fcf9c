"""Parse and score the per-label `probabilities` that may accompany a categorical head's answers."""

import string
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldspec.errors import GoldspecError
from goldspec.heads.base import CONFIDENCE, PROBABILITIES
from goldspec.metrics.calibration import compute_brier_score, compute_log_loss
from goldspec.metrics.classification import build_label_matrix
from goldspec.metrics.results import FloatArray
from goldspec.sources.columns.numbers import MISSING_NUMBERS, parse_decimal
from goldspec.sources.formats.table import reject_rows
from goldspec.text.literals import parse_literal

if TYPE_CHECKING:
    from goldspec.heads.categorical import CategoricalHead

# Probabilities are often rounded to two decimals, so their sum is only close to 1.
_SUM_TOLERANCE = 0.05
_KEY, _VALUE = r""""(?:[^"\\]|\\.)*"|'[^']*'""", r"""[\w.+"'()-]+"""
_VALUE_CHARACTERS = string.ascii_letters + string.digits + "_.+\"'()-"
_ENTRY = rf"(?:{_KEY})\s*:\s*{_VALUE}"
_OBJECT = rf"^\{{\s*(?:{_ENTRY}\s*,?\s*)*\}}$"
_FORMAT_HINT = 'Write them as {"label": 0.9, "other label": 0.1}.'
_PROBABILITY = pl.col("probability")


def has_value(rows: pl.DataFrame, column: str) -> pl.Expr:
    """Return whether each of `rows` has an answer, and a value in the optional `column`."""
    if column not in rows:
        return pl.repeat(False, pl.len())
    return (pl.col("status") != "missing") & ~pl.col(column).fill_null("").str.to_lowercase().is_in(
        MISSING_NUMBERS
    )


def parse_confidences(rows: pl.DataFrame, location: str) -> pl.Series:
    """Return the confidence of each of `rows`, or null where it has none."""
    if CONFIDENCE not in rows:
        return pl.repeat(None, rows.height, dtype=pl.Float64, eager=True)
    has_confidence, number = has_value(rows, CONFIDENCE), parse_decimal(pl.col(CONFIDENCE))
    invalid_rows = rows.filter(has_confidence, ~number.is_between(0, 1).fill_null(False))
    cause = "the confidence {} is not a number from 0 to 1."
    reject_rows(location, invalid_rows.select("row", cell=CONFIDENCE), cause)
    return rows.select(pl.when(has_confidence).then(number)).to_series()


def add_positive_probability(head: "CategoricalHead", rows: pl.DataFrame, location: str) -> pl.DataFrame:
    """Add each usable answer's `probability` of true, unless none has one.

    It is the first that exists of: the true label's entry in `probabilities`, an answer that is a number
    from 0 to 1, and the value that the answer's confidence implies.
    """
    explicit, is_true = np.full(rows.height, np.nan), pl.col("prediction") == 1
    if (subset := rows.with_row_index().filter(has_value(rows, PROBABILITIES))).height:
        entries = _parse_entries(head, subset.drop("index"), location)
        explicit[subset["index"].to_numpy()] = _build_matrix(head, entries, subset.height)[:, 1]
    number = pl.col("answer").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_probability = number.is_between(0, 1) & ((number >= 0.5) == is_true)
    # Answers that are all 0 or 1 are booleans.
    has_fractions = (is_probability & ~number.is_in([0.0, 1.0]) & ~pl.col("answer").is_in(head.labels)).any()
    confidence = pl.lit(parse_confidences(rows, location))
    probability = pl.coalesce(
        pl.Series(explicit, nan_to_null=True),
        pl.when(has_fractions, is_probability).then(number),
        # Rounding makes 1 - 0.7 tie with 0.3.
        pl.when(is_true).then(confidence).otherwise((1 - confidence).round(15)),
    )
    result = rows.with_columns(probability=pl.when("is_usable").then(probability))
    return result if result["probability"].count() else rows


def score_label_probabilities(
    head: "CategoricalHead", rows: pl.DataFrame, location: str
) -> tuple[FloatArray, dict[str, float]]:
    """Implement `Head.score_probabilities`. The losses need a complete distribution on every row."""
    entries = _parse_entries(head, rows, location)
    matrix = _build_matrix(head, entries, rows.height)
    unknown = _sum_unknown_labels(entries.filter(pl.col("label") < 0, not head.is_multilabel), rows.height)
    expected, predicted = (
        build_label_matrix(rows[name], len(head.labels)) for name in ("expected", "prediction")
    )
    is_answer_missing = np.asarray((predicted & np.isnan(matrix)).any(axis=1))
    cause = "the probabilities do not include the answer's label."
    reject_rows(location, rows.filter(is_answer_missing, ~pl.col("has_confidence")), cause)
    if head.is_multilabel:
        is_complete = np.isfinite(matrix).all()
    else:
        is_complete = (np.nansum(matrix, axis=1) + unknown["sum"].to_numpy()).min() >= 1 - _SUM_TOLERANCE
    matrix = np.nan_to_num(matrix)
    # An answer outside the enum has no probability, so it gets the row's highest.
    answer_probabilities = np.where(
        rows["is_usable"].to_numpy() | head.is_multilabel,
        _compute_likelihoods(head, matrix, predicted),
        np.maximum(matrix.max(axis=1), unknown["max"].to_numpy()),
    )
    if not is_complete:
        return answer_probabilities, {}
    return answer_probabilities, {
        "brier": compute_brier_score(matrix, expected) + float(unknown["squares"].to_numpy().mean()),
        "log_loss": compute_log_loss(_compute_likelihoods(head, matrix, expected)),
    }


def _compute_likelihoods(
    head: "CategoricalHead", matrix: FloatArray, answers: NDArray[np.bool_]
) -> FloatArray:
    """Return the probability of each row of `answers`. The labels of a set are treated as independent."""
    if head.is_multilabel:
        return np.asarray(np.where(answers, matrix, 1 - matrix).prod(axis=1))
    return np.asarray((matrix * answers).sum(axis=1))


def _parse_entries(head: "CategoricalHead", rows: pl.DataFrame, location: str) -> pl.DataFrame:
    """Return each `{label: probability}` entry's row `index`, `label` (-1 if unknown) and `probability`."""
    cell = pl.col(PROBABILITIES)
    cause = f"the probabilities name no labels. {_FORMAT_HINT}"
    reject_rows(location, rows.filter(~cell.str.contains(_OBJECT)), cause)
    # One row per entry: a column per key would be quadratic when every row has its own keys.
    entries = rows.select(entry=cell.str.extract_all(_ENTRY)).with_row_index()
    key = pl.col("entry").str.strip_chars_end(_VALUE_CHARACTERS)
    text = pl.col("entry").str.slice(key.str.len_chars()).str.strip_chars("\"' ")
    entries = entries.explode("entry", empty_as_null=False).select("index", key=key, text=text)
    entries = entries.with_columns(probability=pl.col("text").cast(pl.Float64, strict=False).fill_nan(None))
    if not entries.filter(_PROBABILITY.is_null())["text"].str.to_lowercase().is_in(MISSING_NUMBERS).all():
        raise GoldspecError(f"{location}: some probabilities are not numbers. {_FORMAT_HINT}")
    keys = entries["key"].unique()
    names = pl.Series([str(parse_literal(key.rstrip()[:-1])) for key in keys], dtype=pl.String)
    labels = head.decode_labels(names, location).to_frame("label")
    labels = labels.select(pl.concat_list("label").list.first().fill_null(-1), keys)
    if not (labels["label"] >= 0).any():
        raise GoldspecError(f"{location}: the probabilities name no label of the enum. {_FORMAT_HINT}")
    entries = entries.drop_nulls("probability").join(labels, on="key", maintain_order="left")
    is_invalid = ~_PROBABILITY.is_between(0, 1)
    if not head.is_multilabel:
        is_invalid |= _PROBABILITY.sum().over("index") > 1 + _SUM_TOLERANCE
    cause = "the probabilities are not from 0 to 1, or add up to more than 1."
    reject_rows(location, rows[entries.filter(is_invalid)["index"]], cause)
    return entries


def _build_matrix(head: "CategoricalHead", entries: pl.DataFrame, row_count: int) -> FloatArray:
    """Return the probabilities by row and label, with NaN where `entries` has none."""
    known, size = entries.filter(pl.col("label") >= 0), row_count * len(head.labels)
    cell_indexes = known["index"].cast(pl.Int64).to_numpy() * len(head.labels) + known["label"].to_numpy()
    sums = np.bincount(cell_indexes, known["probability"].to_numpy(), size)
    matrix = np.where(np.bincount(cell_indexes, minlength=size), np.minimum(sums, 1), np.nan)
    matrix = matrix.reshape(row_count, -1)
    if len(head.labels) == 2 and known.height == entries.height and not head.is_multilabel:
        return np.where(np.isnan(matrix), 1 - matrix[:, ::-1], matrix)
    return matrix


def _sum_unknown_labels(entries: pl.DataFrame, row_count: int) -> pl.DataFrame:
    """Return each row's `sum`, `max` and sum of `squares` of the probabilities in `entries`."""
    totals = entries.group_by("index").agg(
        sum=_PROBABILITY.sum(), max=_PROBABILITY.max(), squares=(_PROBABILITY**2).sum()
    )
    indexes = pl.select(index=pl.int_range(row_count, dtype=pl.UInt32))
    return indexes.join(totals, on="index", how="left", maintain_order="left").fill_null(0)
