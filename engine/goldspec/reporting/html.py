"""Render a result or a comparison as a self-contained HTML page."""

from pathlib import Path

from goldspec.evaluation.results import Comparison, Result, to_comparison
from goldspec.reporting import leaderboard
from goldspec.reporting.change_tables import iter_change_tables
from goldspec.reporting.charts import build_cost_chart, build_interval_chart
from goldspec.reporting.score_tables import (
    build_detail_tables,
    build_difference_table,
    build_summary_table,
    get_confusion_matrix,
    iter_sections,
)
from goldspec.text.rendering import render_template


def render_score_page(result: Result) -> str:
    results = (result, *result["compared"])
    sections = [_build_section(*pair) for run_result in results for pair in iter_sections(run_result, result)]
    return _render_page(f"{result['policy']}: {result['split']}", to_comparison(result), sections)


def render_comparison_page(comparison: Comparison) -> str:
    runs, policies = leaderboard.get_run_order(comparison), comparison["results"]
    results = [policy_results[run] for policy_results in policies.values() for run in runs]
    sections = [_build_section(*pair) for result in results for pair in iter_sections(result, result)]
    return _render_page(", ".join(policies), comparison, sections)


def _render_page(title: str, comparison: Comparison | None, sections: list[dict[str, object]]) -> str:
    overview = comparison and {
        "table": leaderboard.build_leaderboards(comparison)[0]._asdict(),
        "usage_tables": [table._asdict() for table in leaderboard.build_comparison_usage(comparison)],
        "findings": list(leaderboard.iter_findings(comparison)),
        "signatures": list(leaderboard.iter_signatures(comparison)),
        "charts": [
            build_interval_chart(column, leaderboard.get_run_order(comparison))
            for column in leaderboard.list_score_columns(comparison)
        ],
        "cost_charts": [
            build_cost_chart(column, results)
            for column in leaderboard.list_score_columns(comparison)
            if (results := comparison["results"].get(column.name))
            and column.scores is not comparison.get("average")
        ],
        "change_tables": [table._asdict() for table in iter_change_tables(comparison)],
    }
    context = {"title": title, "overview": overview, "sections": sections}
    return render_template(Path(__file__).with_name("result.html.j2"), context, markup=True)


def _build_section(result: Result, first_result: Result) -> dict[str, object]:
    summary_tables = [build_summary_table(result)]
    if "difference" in result:
        summary_tables.append(build_difference_table(first_result, result))
    matrix = get_confusion_matrix(result)
    return {
        **{key: result.get(key) for key in ("policy", "predictions", "signature", "calibration")},
        "summary_tables": [table._asdict() for table in summary_tables],
        "confusion": matrix and matrix._asdict(),
        "detail_tables": [table._asdict() for table in build_detail_tables(result)],
    }
