"""The per-label parts of a categorical head's result, and their report tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import polars as pl

from goldspec.config.field_types import as_list
from goldspec.metrics.results import (
    Confusion,
    ConfusionMatrix,
    HeadScores,
    KeywordRates,
    LabelScores,
    UpstreamErrors,
    compute_rates,
    divide_or_none,
    format_rates,
)
from goldspec.text.normalization import normalize_name
from goldspec.text.number_formats import format_count, format_percent
from goldspec.text.report_table import ReportTable

if TYPE_CHECKING:
    from goldspec.heads.categorical import CategoricalHead

_MAX_CONFUSED_PAIRS = 10


def summarize_labels(
    head: "CategoricalHead", rows: pl.DataFrame, keywords: Mapping[str, str | list[str]]
) -> HeadScores:
    """Return the per-label scores, the confusion counts and the keyword rates of scored `rows`."""
    from goldspec.metrics.classification import count_by_label

    counts = count_by_label(rows, len(head.labels))
    label_scores: dict[str, LabelScores] = {
        label: {**compute_rates(tp, predicted - tp, support - tp), "support": support, "predicted": predicted}
        for label, (tp, support, predicted) in zip(head.labels, counts, strict=True)
    }
    scores: HeadScores = {
        "labels": label_scores,
        "macro_f1_labels": sum(support > 0 for _, support, _ in counts),
        "keywords": list(_probe_keywords(head, rows, keywords)),
        "confusion": {},
        "most_confused": [],
        "upstream_labels": [],
    }
    if head.is_multilabel:
        # A confusion matrix is undefined for label sets.
        return scores
    scores["confusion"], scores["most_confused"] = _count_confusions(rows, head.labels)
    if "meta" in rows and rows["meta"].struct.schema.get("upstream_labels") == pl.List:
        scores["upstream_labels"] = _count_upstream_errors(rows, head.labels)
    return scores


def build_label_table(scores: HeadScores) -> ReportTable:
    rows = [
        [label, *format_rates(rates), format_count(rates["support"])]
        for label, rates in scores["labels"].items()
    ]
    return ReportTable("Per label", ["Label", "Precision", "Recall", "F1", "Support"], rows)


def build_confusion_matrix(scores: HeadScores) -> ConfusionMatrix:
    labels, counts = list(scores["labels"]), []
    for gold, cells in scores["confusion"].items():
        unusable_count = scores["labels"][gold]["support"] - sum(cells.values())
        counts.append([*(cells.get(label, 0) for label in labels), unusable_count])
    return ConfusionMatrix(labels, counts)


def iter_error_tables(scores: HeadScores) -> Iterator[ReportTable]:
    """Yield the tables of confused labels, errors by upstream label, and keyword rates."""
    rows = [[pair["gold"], pair["predicted"], format_count(pair["rows"])] for pair in scores["most_confused"]]
    yield ReportTable("Most confused", ["Gold", "Predicted", "Rows"], rows, 2)
    rows = [
        [
            errors["upstream"],
            errors["gold"],
            errors["most_often"] or "",
            format_count(errors["rows"]),
            format_percent(errors["error_rate"]),
        ]
        for errors in scores["upstream_labels"]
    ]
    columns = ["Upstream", "Gold", "Most frequent error", "Rows", "Error rate"]
    yield ReportTable("Errors by upstream label", columns, rows, 3)
    rows = [
        [
            rates["word"],
            rates["label"],
            format_count(rates["rows"]),
            format_percent(rates["predicted"]),
            format_percent(rates["gold"]),
        ]
        for rates in scores["keywords"]
    ]
    title = "Keyword probe: the label's rate on rows that contain the word"
    yield ReportTable(title, ["Word", "Label", "Rows", "Predicted", "Gold"], rows, 2)


def _count_confusions(
    rows: pl.DataFrame, labels: Sequence[str]
) -> tuple[dict[str, dict[str, int]], list[Confusion]]:
    """Return the sparse confusion matrix, and its largest off-diagonal cells."""
    matrix: dict[str, dict[str, int]] = {label: {} for label in labels}
    errors = []
    cells = rows.filter("is_usable").group_by("expected", "prediction").len().sort("expected", "prediction")
    for expected, prediction, count in cells.iter_rows():
        matrix[labels[expected]][labels[prediction]] = count
        if expected != prediction:
            errors.append(Confusion(gold=labels[expected], predicted=labels[prediction], rows=count))
    return matrix, sorted(errors, key=lambda pair: -pair["rows"])[:_MAX_CONFUSED_PAIRS]


def _count_upstream_errors(rows: pl.DataFrame, labels: Sequence[str]) -> list[UpstreamErrors]:
    """Return each upstream label's errors, highest rate first, which can reveal a wrong `map` entry."""
    rows = rows.select(
        "expected", "prediction", "is_correct", upstream=pl.col("meta").struct["upstream_labels"]
    )
    counts = rows.explode("upstream").fill_null("").group_by(pl.all()).len()
    is_error = ~pl.col("is_correct")
    groups = (
        counts.sort("len", "prediction", descending=[True, False], nulls_last=True)
        .group_by("upstream", "expected")
        .agg(
            row_count=pl.col("len").sum(),
            error_count=pl.col("len").filter(is_error).sum(),
            top_error=pl.col("prediction").filter(is_error).first(),
        )
        .sort("upstream", "expected")
    )
    errors = [
        UpstreamErrors(
            upstream=upstream,
            gold=labels[expected],
            rows=row_count,
            errors=error_count,
            error_rate=error_count / row_count,
            most_often=None if top_error is None else labels[top_error],
        )
        for upstream, expected, row_count, error_count, top_error in groups.iter_rows()
    ]
    return sorted(errors, key=lambda entry: -entry["error_rate"])


def _probe_keywords(
    head: "CategoricalHead", rows: pl.DataFrame, keywords: Mapping[str, str | list[str]]
) -> Iterator[KeywordRates]:
    for label, words in keywords.items():
        index = head.label_indexes[normalize_name(label)]
        for word in as_list(words):
            pattern = rf"(?i)\b{{start-half}}{pl.escape_regex(word)}\b{{end-half}}"
            matches = rows.filter(pl.col("text").str.contains(pattern))
            prediction_count, expected_count = matches.select(
                pl.concat_list(column).list.contains(index).sum() for column in ("prediction", "expected")
            ).row(0)
            yield KeywordRates(
                label=head.labels[index],
                word=word,
                rows=matches.height,
                predicted=divide_or_none(prediction_count, matches.height),
                gold=divide_or_none(expected_count, matches.height),
            )
