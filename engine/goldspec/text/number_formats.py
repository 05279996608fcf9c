"""Formatting of counts, proportions and p-values for reports."""

import itertools


def format_count(number: int) -> str:
    return f"{number:,}"


def format_percent(ratio: float | None) -> str:
    return "n/a" if ratio is None else f"{_format_percentage(ratio)}%"


def format_decimal(number: float | None) -> str:
    """Format `number` to three decimals, or more if it would otherwise round to 0 or 1."""
    return "n/a" if number is None else _format_within_bounds(round(number, 12), 3, (0, 1))


def format_signed(change: float | None) -> str:
    return "n/a" if change is None else f"{'-' if change < 0 else '+'}{format_decimal(abs(change))}"


def format_points(change: float | None) -> str:
    return "n/a" if change is None else f"{'-' if change < 0 else '+'}{_format_percentage(abs(change))} pts"


def format_p_value(p_value: float | None) -> str:
    """Format `p_value` to two significant digits, or more if it would otherwise round to 0.05."""
    if p_value is None or p_value < 1e-9:
        return "n/a" if p_value is None else "p < 1e-9"
    candidates = (f"{p_value:.{digits}g}" for digits in itertools.count(2))
    return f"p = {next(text for text in candidates if text != '0.05' or p_value == 0.05)}"


def _format_percentage(ratio: float) -> str:
    """Format `ratio` times 100 to one decimal, or more if it would otherwise round to 0 or 100."""
    return _format_within_bounds(round(ratio * 100, 10), 1, (0, 100))


def _format_within_bounds(number: float, decimals: int, bounds: tuple[int, int]) -> str:
    candidates = (f"{number:.{precision}f}" for precision in itertools.count(decimals))
    return next(text for text in candidates if number in bounds or float(text) not in bounds)
