"""Terminal output of the commands that run models and score predictions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from textwrap import TextWrapper
from typing import TYPE_CHECKING, cast

from goldspec.cli.terminal import escape_controls, print_lines, print_table
from goldspec.text.names import format_gold
from goldspec.text.number_formats import format_percent
from goldspec.text.report_table import ReportTable

if TYPE_CHECKING:
    from goldspec.classifier.training import LabelPrediction, MultiheadPredictResult, PredictResult
    from goldspec.evaluation.results import Comparison, Result
    from goldspec.inference.runner import RunSummary

_MAX_MATRIX_LABELS = 30
_MAX_WIDTH = 100


def format_run_summary(summary: RunSummary) -> str:
    from goldspec.evaluation.status import format_unusable_counts
    from goldspec.reporting.usage_table import format_usage

    reused_count = summary["answered"] - summary["asked"] + sum(summary["failures"].values())
    reused = f", {reused_count:,} reused" if reused_count else ""
    total = f"{summary['rows']:,}" + (f" x {summary['repeats']}" if summary["repeats"] > 1 else "")
    usage = ", ".join(f"{title.lower()} {value}" for title, value in format_usage(summary["usage"]).items())
    # Rows that an early stop never requested are not unusable answers.
    statuses = summary["statuses"] | ({"missing": 0} if summary.get("verdict") else {})
    return (
        f"{summary['policy']}: {summary['answered']:,} of {total} answered{reused}; "
        f"unusable: {format_unusable_counts(statuses)}" + (f" ({usage})" if usage else "")
    )


def print_comparison(comparison: Comparison) -> None:
    from goldspec.reporting.change_tables import iter_change_tables
    from goldspec.reporting.leaderboard import build_comparison_usage, build_leaderboards, iter_findings

    for table in (*build_leaderboards(comparison, _MAX_WIDTH), *build_comparison_usage(comparison)):
        print_table(*table)
        print_lines("")
    wrapper = TextWrapper(_MAX_WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    print_lines(
        *(line for finding in iter_findings(comparison) for line in wrapper.wrap(escape_controls(finding)))
    )
    for table in iter_change_tables(comparison):
        print_lines("")
        print_table(*table)


def print_markdown(comparison: Comparison) -> None:
    from goldspec.reporting.leaderboard import render_markdown

    print_lines(*render_markdown(comparison))


def print_score(result: Result) -> None:
    from goldspec.evaluation.results import to_comparison
    from goldspec.reporting.score_tables import (
        build_detail_tables,
        build_difference_table,
        build_summary_table,
        get_confusion_matrix,
        iter_sections,
    )

    if comparison := to_comparison(result):
        print_comparison(comparison)
        print_lines("")
    sections = [pair for run in (result, *result["compared"]) for pair in iter_sections(run, result)]
    tables = []
    for run_result, _ in sections:
        tables += [build_summary_table(run_result), *build_detail_tables(run_result)]
        if (matrix := get_confusion_matrix(run_result)) and len(matrix.labels) <= _MAX_MATRIX_LABELS:
            labels, counts = matrix
            rows = [
                [f"{index + 1:2} {label}", *(str(count or ".") for count in counts[index])]
                for index, label in enumerate(labels)
            ]
            columns = ["", *(str(index + 1) for index in range(len(labels))), "none"]
            tables.append(ReportTable("Confusion matrix (rows: gold, columns: predicted)", columns, rows))
    tables += [build_difference_table(first, second) for second, first in sections if "difference" in second]
    for table in tables:
        print_table(*table)
        print_lines("")
    print_lines(*dict.fromkeys(run_result["signature"] for run_result, _ in sections))


def print_predictions(result: PredictResult | MultiheadPredictResult) -> None:
    if "heads" not in result:
        _print_head_predictions(result)
        return
    for name, head_result in cast("MultiheadPredictResult", result)["heads"].items():
        print_lines(f"Head {name}")
        _print_head_predictions(head_result)


def _print_head_predictions(result: PredictResult) -> None:
    for prediction in result["predictions"]:
        words = ", ".join(prediction["words"]) or "none in the model's vocabulary"
        print_table(prediction["text"], ["", ""], [*_format_prediction(prediction), ["words", words]], 2)
        print_lines("")
    if tone := result["tone"]:
        rows = _format_prediction(tone)
        if "group" in tone:
            rows.append(["group", f"{tone['group']} ({_format_distribution(tone['groups'])})"])
        print_table("Tone of the conversation", ["", ""], rows, 2)


def _format_prediction(prediction: LabelPrediction) -> list[Sequence[str]]:
    return [
        ["label", f"{format_gold(prediction['label'])} ({format_percent(prediction['confidence'])})"],
        ["distribution", _format_distribution(prediction["distribution"])],
    ]


def _format_distribution(probabilities: Mapping[str, float]) -> str:
    names = sorted(probabilities, key=lambda name: -probabilities[name])
    return ", ".join(f"{name} {format_percent(probabilities[name])}" for name in names)
