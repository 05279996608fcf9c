"""Format a comparison as a leaderboard table and a list of findings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from goldspec.evaluation.results import (
    Comparison,
    Ranking,
    Result,
    get_primary_metric,
)
from goldspec.evaluation.status import format_unusable_counts
from goldspec.heads.metric import Metric
from goldspec.reporting.usage_table import build_usage_tables
from goldspec.text.markdown import escape_markdown, render_markdown_table
from goldspec.text.report_table import ReportTable

_MAX_REVERSALS = 5
_COLUMN_GAP = 2


class ScoreColumn(NamedTuple):
    """The runs' `scores`, each with `value` and `interval`, under a policy, a head or their average."""

    name: str
    metric: Metric
    row_count: int
    scores: Mapping[str, Mapping[str, Any]]
    ranking: Ranking
    baseline: float | None = None


def expand_heads(comparison: Comparison) -> Comparison:
    """Return `comparison` with an entry `<policy>/<head>` for each head, after that of its policy."""
    expanded: Comparison = {"results": {}, "rankings": {}, "reversals": comparison["reversals"]}
    for policy, results in comparison["results"].items():
        ranking = comparison["rankings"][policy]
        expanded["results"][policy], expanded["rankings"][policy] = results, ranking
        for head, head_ranking in ranking.get("heads", {}).items():
            expanded["results"][f"{policy}/{head}"] = {
                run: result["heads"][head] for run, result in results.items()
            }
            expanded["rankings"][f"{policy}/{head}"] = head_ranking
    return expanded


def get_run_order(comparison: Comparison) -> list[str]:
    """Return the runs as the average or else the first policy ranks them, with the unranked runs last."""
    policy, results = next(iter(comparison["results"].items()))
    ranking = comparison.get("average_ranking", comparison["rankings"][policy])
    return list(dict.fromkeys([*ranking["order"], *results]))


def list_score_columns(comparison: Comparison) -> list[ScoreColumn]:
    """Return the column of the average, if there is one, then those of each policy and head."""
    expanded = expand_heads(comparison)
    return _list_average_columns(comparison) + [
        _build_score_column(policy, expanded) for policy in expanded["results"]
    ]


def _list_average_columns(comparison: Comparison) -> list[ScoreColumn]:
    if "average" not in comparison:
        return []
    results = list(map(_get_first_result, comparison["results"].values()))
    title = f"Mean of {len(results)} policies" if len(results) > 1 else "Mean of 1 policy"
    metric = get_primary_metric(results[0])._replace(title=title)
    row_count = sum(result["n"] for result in results)
    return [ScoreColumn("Average", metric, row_count, comparison["average"], comparison["average_ranking"])]


def _build_score_column(policy: str, comparison: Comparison) -> ScoreColumn:
    results, ranking = comparison["results"][policy], comparison["rankings"][policy]
    result = _get_first_result(results)
    # The trivial baseline is of one metric, on the pooled rows.
    trivial = None if "average" in result else result.get("trivial")
    baseline = trivial["value"] if trivial and trivial["metric"] == result["metric"] else None
    return ScoreColumn(policy, get_primary_metric(result), result["n"], results, ranking, baseline)


def get_best_runs(ranking: Ranking) -> list[str]:
    """Return the best run, and those that are not significantly different from it."""
    return [*ranking["order"][:1], *ranking["level_with_best"]]


def build_leaderboards(comparison: Comparison, max_width: float = math.inf) -> list[ReportTable]:
    """Return a table with a row per run and columns per policy, split between policies at `max_width`."""
    run_column = ["Run", "", *get_run_order(comparison), "Trivial baseline"]
    first_group, *groups = _iter_column_groups(comparison)
    blocks = [[run_column, *first_group]]
    for columns in groups:
        if _measure_width([*blocks[-1], *columns]) > max_width:
            blocks.append([run_column])
        blocks[-1] += columns
    tables = (list(zip(*columns, strict=True)) for columns in blocks)
    return [ReportTable("", header, rows, len(header)) for header, *rows in tables]


def build_comparison_usage(comparison: Comparison) -> list[ReportTable]:
    """Return the usage of each run under each policy. Heads share their requests, so they have no rows."""
    policies = comparison["results"]
    return build_usage_tables(
        {
            f"{policy}: {run}" if len(policies) > 1 else run: results[run]
            for policy, results in policies.items()
            for run in get_run_order(comparison)
        }
    )


def iter_findings(comparison: Comparison) -> Iterator[str]:
    """Yield the leaderboard's legend, then the findings for each policy and between policies."""
    has_multiple_runs, reversals = len(get_run_order(comparison)) > 1, comparison["reversals"]
    marker_legend = " * Best, or not significantly different from the best (paired tests, Holm-corrected)."
    yield "In parentheses: the 95% interval." + (marker_legend if has_multiple_runs else "")
    expanded = expand_heads(comparison)
    for column in _list_average_columns(comparison):
        yield from _iter_ranking_findings(column)
    for policy, results in expanded["results"].items():
        yield from _iter_ranking_findings(_build_score_column(policy, expanded))
        yield from (f"{policy}: {finding}" for finding in _iter_answer_findings(results))
    for reversal in reversals[:_MAX_REVERSALS]:
        (first_run, second_run), (first_policy, second_policy) = reversal["runs"], reversal["policies"]
        yield (
            f"The ranking depends on the policy: {first_run} is better than {second_run} under "
            f"{first_policy}, and worse under {second_policy}."
        )
    if len(reversals) > _MAX_REVERSALS:
        yield f"The JSON output lists {len(reversals) - _MAX_REVERSALS:,} more reversals."
    if has_multiple_runs and len(comparison["results"]) > 1 and not reversals:
        yield "No significant difference between two runs is significantly reversed under another policy."


def iter_signatures(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Yield a prefix and each distinct signature. The prefix names the runs if their signatures differ."""
    for results in comparison["results"].values():
        runs_by_signature = defaultdict[str, list[str]](list)
        for run, result in results.items():
            runs_by_signature[result["signature"]].append(run)
        for signature, runs in runs_by_signature.items():
            yield f"{_join_names(runs)}: " if len(runs_by_signature) > 1 else "", signature


def render_markdown(comparison: Comparison) -> list[str]:
    """Return the lines of the leaderboard, the findings and the signatures."""
    tables = [*build_leaderboards(comparison), *build_comparison_usage(comparison)]
    return [
        *(line for table in tables for line in (*render_markdown_table(table), "")),
        *(f"- {escape_markdown(finding)}" for finding in iter_findings(comparison)),
        "",
        "Signatures:",
        "",
        *(f"    {prefix}{signature}" for prefix, signature in iter_signatures(comparison)),
    ]


def _iter_column_groups(comparison: Comparison) -> Iterator[list[list[str]]]:
    """Yield the columns of each policy and head: scores, unusable counts, and prompts if they differ."""
    runs, expanded = get_run_order(comparison), expand_heads(comparison)
    yield from ([_format_column(column, runs)] for column in _list_average_columns(comparison))
    for policy, results in expanded["results"].items():
        columns = [
            _format_column(_build_score_column(policy, expanded), runs),
            ["", "Unusable", *(format_unusable_counts(results[run]["statuses"]) for run in runs), ""],
        ]
        prompts = [_get_prompt_part(results[run]["signature"]) for run in runs]
        if policy in comparison["results"] and len(set(prompts) - {""}) > 1:
            columns.append(["", "Signature", *prompts, ""])
        yield columns


def _format_column(column: ScoreColumn, runs: Sequence[str]) -> list[str]:
    metric, best_runs = column.metric, get_best_runs(column.ranking) if len(runs) > 1 else []
    scores = [_format_score(column.scores[run], metric) + (" *" if run in best_runs else "") for run in runs]
    return [
        column.name,
        f"{metric.title}, n={column.row_count:,}",
        *scores,
        metric.format_value(column.baseline),
    ]


def _get_prompt_part(signature: str) -> str:
    match = re.search(r" digest=\w+.* (prompt=\w+)", signature)
    return match[1] if match else ""


def _measure_width(columns: Sequence[Sequence[str]]) -> int:
    return sum(max(map(len, column)) + _COLUMN_GAP for column in columns) - _COLUMN_GAP


def _iter_ranking_findings(column: ScoreColumn) -> Iterator[str]:
    metric, ranking = column.metric, column.ranking
    if ranking["pairs"]:
        best_run, *tied_runs = get_best_runs(ranking)
        direction = " (lower is better)" if metric.lower_is_better else ""
        significance = "and significantly better than every other run"
        if tied_runs:
            significance = f"but not significantly different from {_join_names(tied_runs)}"
        difference = metric.format_difference(ranking["smallest_difference"]).removeprefix("+")
        yield (
            f"{column.name}: {best_run} is best{direction}, {significance}. "
            f"The smallest detectable difference on {column.row_count:,} rows is about {difference}."
        )


def _iter_answer_findings(results: Mapping[str, Result]) -> Iterator[str]:
    if missing := [
        f"{result['missing']:,} from {run}" for run, result in results.items() if result["missing"]
    ]:
        yield f"missing answers count as incorrect: {_join_names(missing)}. --answered excludes those rows."
    if excluded_count := _get_first_result(results)["unanswered"]:
        yield f"the scores are partial: they exclude {excluded_count:,} rows that some run did not answer."
    if mapped_runs := [run for run, result in results.items() if result["mapped"]]:
        yield f"the policy's map was applied to the answers of {_join_names(mapped_runs)}."


def _get_first_result(results: Mapping[str, Result]) -> Result:
    return next(iter(results.values()))


def _format_score(score: Mapping[str, Any], metric: Metric) -> str:
    bounds = [metric.format_value(bound).removesuffix("%") for bound in score["interval"] or []]
    return metric.format_value(score["value"]) + (f" ({' to '.join(bounds)})" if bounds else "")


def _join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
