"""Format the tokens, cost and latency of runs."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from goldspec.evaluation.results import Result
from goldspec.evaluation.usage import Usage
from goldspec.text.number_formats import format_count
from goldspec.text.report_table import ReportTable


def _format_cost(cost: float) -> str:
    """Format `cost` to two decimals, or to three significant digits if it is below 1."""
    decimals = 2 - math.floor(math.log10(cost)) if 0 < cost < 1 else 2
    return f"{cost:,.{decimals}f}"


def _format_latency(seconds: float) -> str:
    return "<1 ms" if seconds < 0.001 else f"{seconds * 1000:,.0f} ms"


_FORMATS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "input_tokens": ("Input tokens", format_count),
    "output_tokens": ("Output tokens", format_count),
    "cost": ("Cost", _format_cost),
    "latency_p50": ("Latency p50", _format_latency),
    "latency_p95": ("Latency p95", _format_latency),
}


def format_usage(usage: Usage) -> dict[str, str]:
    """Return the known values of `usage`, by title."""
    return {
        title: format_value(value)
        for key, (title, format_value) in _FORMATS.items()
        if (value := usage.get(key)) is not None
    }


def build_usage_tables(results: Mapping[str, Result]) -> list[ReportTable]:
    """Return one table with a row for each of the named `results` that has usage, or no table if none has."""
    cells = {
        name + (f" (excludes {result['missing']:,} missing)" if result["missing"] else ""): values
        for name, result in results.items()
        if (values := format_usage(result["usage"]))
    }
    titles = [title for title, _ in _FORMATS.values() if any(title in values for values in cells.values())]
    rows = [[name, *(values.get(title, "n/a") for title in titles)] for name, values in cells.items()]
    return [ReportTable("", ["Usage", *titles], rows)] if rows else []
