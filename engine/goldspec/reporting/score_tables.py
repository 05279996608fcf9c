"""Format a result as tables, for the terminal and for HTML."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from goldspec.evaluation.results import (
    Result,
    Scores,
    create_result_head,
    get_interval,
    get_metrics,
    get_p_value_key,
    get_primary_metric,
    get_score,
)
from goldspec.evaluation.status import format_unusable_counts
from goldspec.evaluation.usage import UNKNOWN_USAGE
from goldspec.heads.metric import Metric
from goldspec.metrics.results import ConfusionMatrix
from goldspec.reporting.usage_table import format_usage
from goldspec.text.names import format_gold
from goldspec.text.number_formats import format_count, format_decimal, format_p_value, format_percent
from goldspec.text.report_table import ReportTable

_STATUS_DESCRIPTIONS = {
    "invalid": "empty or not allowed",
    "refused": "declined or filtered",
    "truncated": "hit the token limit",
}


def iter_sections(result: Result, first: Result) -> Iterator[tuple[Result, Result]]:
    """Yield `result`, then each head's result named after its head, with its counterpart in `first`.

    The heads share the requests of `result`, so only its section shows the usage.
    """
    yield result, first
    for head, head_result in result.get("heads", {}).items():
        yield (
            head_result | {"predictions": f"{result['predictions']}/{head}", "usage": UNKNOWN_USAGE},
            first["heads"][head] | {"predictions": f"{first['predictions']}/{head}"},
        )


def build_summary_table(result: Result) -> ReportTable:
    """Return the metrics, the baseline, the answer counts, the calibration and the usage of `result`."""
    rows = [
        [
            metric.title,
            metric.get_note(result),
            metric.format_value(get_score(result, metric.key)),
            " to ".join(map(metric.format_value, get_interval(result, metric.key))),
        ]
        for metric in get_metrics(result)
    ]
    if "average" in result:
        metric = get_primary_metric(result)
        rows.insert(0, [metric.title, "unweighted", *_format_estimate(result, metric)])
    rows += [[*row, ""] for row in _iter_baseline_rows(result)]
    rows += [[title, note, format_count(count), ""] for title, note, count in _iter_count_rows(result)]
    if "agreement" in result:
        rows.append(["Agreement", "of pairs of a row's repeats", format_percent(result["agreement"]), ""])
    if calibration := result.get("calibration"):
        count = calibration.get("n_probabilities", 0)
        scope = f"on the {count:,} with probabilities" if count < sum(result["statuses"].values()) else ""
        rows += [
            [title, note, format_decimal(get_score(calibration, key)), ""]
            for key, title, note in (
                ("ece", "Calibration error", f"on {calibration['n']:,} confidences, in ten bins"),
                ("brier", "Brier score", ", ".join(filter(None, [scope, "summed over labels"]))),
                ("log_loss", "Log loss", scope),
            )
            if key in calibration and key != result["metric"]
        ]
    usage_note = "excludes missing answers" if result["missing"] else ""
    rows += [[title, usage_note, value, ""] for title, value in format_usage(result["usage"]).items()]
    title = f"{result['predictions']} on {result['n']:,} rows"
    return ReportTable(title, ["", "", "Score", "95% interval"], rows, 2)


def build_detail_tables(result: Result) -> list[ReportTable]:
    """Return the non-empty tables that follow the summary of `result`."""
    slice_tables = [
        _build_slice_table(field, slices, get_metrics(result)) for field, slices in result["by"].items()
    ]
    if "average" in result:
        slice_tables.insert(0, _build_average_table(result))
    if "heads" in result:
        return [_build_head_table(result["heads"]), *slice_tables]
    head = create_result_head(result)
    calibration_errors = [[result["no_calibration"]]] if "no_calibration" in result else []
    unusable_rows = [[answer, format_count(count)] for answer, count in result["out_of_enum_answers"].items()]
    error_rows = [
        [
            error["id"],
            format_gold(error["gold"]),
            "(missing)" if error["predicted"] is None else format_gold(error["predicted"]),
            error["text"],
        ]
        for error in result["wrong_labels"]
    ]
    tables = [
        ReportTable("No calibration", [""], calibration_errors),
        *head.get_report_tables(result),
        ReportTable("Most frequent unusable answers", ["Answer", "Rows"], unusable_rows),
        *slice_tables,
        ReportTable("Incorrect answers", ["Id", "Gold", "Predicted", "Text"], error_rows, 4),
    ]
    return [table for table in tables if table.rows]


def build_difference_table(first: Result, second: Result) -> ReportTable:
    """Return the differences `second` minus `first`, with their paired tests."""
    differences, metrics = second["difference"], get_metrics(first)
    if "average" in first:
        metrics = [get_primary_metric(first)._replace(key="average"), *metrics]
    rows = [
        [
            metric.title,
            metric.format_difference(differences[metric.key]),
            " to ".join(map(metric.format_difference, get_interval(differences, metric.key))),
        ]
        for metric in metrics
    ]
    rows += [
        [f"Only {result['predictions']} is correct", format_count(differences[key]), ""]
        for result, key in ((first, "only_first_right"), (second, "only_second_right"))
    ]
    rows += [
        [f"{metric.title}: {metric.test_name}", format_p_value(differences[get_p_value_key(metric.key)]), ""]
        for metric in metrics
    ]
    title = f"{second['predictions']} minus {first['predictions']}"
    return ReportTable(title, ["", "Difference", "95% interval"], rows)


def get_confusion_matrix(result: Result) -> ConfusionMatrix | None:
    return None if "heads" in result else create_result_head(result).get_confusion_matrix(result)


def _iter_baseline_rows(result: Result) -> Iterator[tuple[str, str, str]]:
    if baseline := result.get("trivial"):
        metric = create_result_head(result).get_metric(baseline["metric"])
        strategy = f"always {', '.join(baseline['answer'])}" if baseline["answer"] else "a random option"
        score = get_score(result, metric.key)
        lift = None if score is None else score - baseline["value"]
        yield baseline["title"], strategy, metric.format_value(baseline["value"])
        yield "Lift", f"{metric.title} minus the baseline", metric.format_difference(lift)


def _iter_count_rows(result: Result) -> Iterator[tuple[str, str, int]]:
    hint = "" if "heads" in result else create_result_head(result).missing_answer_hint
    remedy = f", unless --answered{hint}" if result["missing"] else ""
    yield "Missing answers", f"counted as incorrect{remedy}", result["missing"]
    for status, description in _STATUS_DESCRIPTIONS.items():
        if (count := result["statuses"][status]) or status == "invalid":
            yield f"{status.capitalize()} answers", f"{description}, counted as incorrect", count
    optional_rows = [
        ("Unanswered rows", "excluded: the score is partial", result["unanswered"]),
        ("Answers to dropped rows", "excluded", result["left_out"]),
        ("Wrapped answers", "markup such as code fences or quotes removed", result.get("unwrapped", 0)),
        ("Mapped answers", "changed by the policy's map", result["mapped"] or 0),
    ]
    yield from ((title, note, count) for title, note, count in optional_rows if count)
    if result["epochs"] > 1:
        yield "Epochs", "scores are averaged, and counts are summed", result["epochs"]


def _build_head_table(results: Mapping[str, Result]) -> ReportTable:
    rows = []
    for name, result in results.items():
        metric = get_primary_metric(result)
        score, interval = _format_estimate(result, metric)
        unusable = format_unusable_counts(result["statuses"])
        rows.append([name, metric.title, format_count(result["n"]), score, interval, unusable])
    return ReportTable("Per head", ["Head", "Metric", "Rows", "Score", "95% interval", "Unusable"], rows, 2)


def _build_average_table(result: Result) -> ReportTable:
    """Return each group followed by its values, then the values in no group."""
    average, metric = result["average"], get_metrics(result)[0]
    ungrouped, terms = dict(average["values"]), []
    for name, group in average["groups"].items():
        terms += [(name, group), *((f"{name} / {value}", ungrouped.pop(value)) for value in group["values"])]
    rows = [
        [name, format_count(scores["n"]), *_format_estimate(scores, metric)]
        for name, scores in (*terms, *ungrouped.items())
    ]
    title = f"The {len(average['groups']) + len(ungrouped):,} terms of the mean by {average['by']}"
    return ReportTable(title, [average["by"], "Rows", metric.title, "95% interval"], rows)


def _format_estimate(scores: Mapping[str, Any], metric: Metric) -> list[str]:
    return [
        metric.format_value(scores["value"]),
        " to ".join(map(metric.format_value, scores["interval"] or [])),
    ]


def _build_slice_table(field: str, slices: Mapping[str, Scores], metrics: Sequence[Metric]) -> ReportTable:
    primary, *others = metrics
    rows = [
        [
            value,
            format_count(scores["n"]),
            primary.format_value(scores[primary.key]),
            " to ".join(map(primary.format_value, get_interval(scores, primary.key))),
            *(metric.format_value(scores[metric.key]) for metric in others),
            format_percent(scores.get("majority_baseline")),
            format_unusable_counts(scores["statuses"]),
        ]
        for value, scores in slices.items()
    ]
    columns = [
        field,
        "Rows",
        primary.title,
        "95% interval",
        *(metric.title for metric in others),
        "Majority",
        "Unusable",
    ]
    return ReportTable(f"By {field}", columns, rows)
