"""The tokens, cost and latency of a run's requests."""

import math
from collections.abc import Iterable
from typing import TypedDict, cast

import polars as pl

from goldspec.errors import GoldspecError, quote_value

Price = tuple[float, float]
"""The price of a million input tokens, and of a million output tokens."""

USAGE_COLUMNS = {key: f"usage.{key}" for key in ("input_tokens", "output_tokens", "latency")}
"""The column in a frame of answers for each usage key of a predictions file."""

_TOKENS_PER_PRICE = 1_000_000


class Usage(TypedDict):
    """Totals, and latency percentiles in seconds. A value is None unless every request reports its inputs."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    latency_p50: float | None
    latency_p95: float | None


UNKNOWN_USAGE = Usage(input_tokens=None, output_tokens=None, cost=None, latency_p50=None, latency_p95=None)


def parse_price(price: object) -> Price:
    """Validate a pair of numbers, or the text `INPUT,OUTPUT`."""
    parts = price.split(",") if isinstance(price, str) else price
    try:
        input_price, output_price = (float(str(part)) for part in cast(Iterable[object], parts))
        if 0 <= input_price < math.inf and 0 <= output_price < math.inf:
            return input_price, output_price
    except (TypeError, ValueError):
        pass
    raise GoldspecError(
        f"price {quote_value(price)} is invalid. Pass two finite, non-negative numbers, such as 0.15,0.6: "
        "the prices of a million input tokens and of a million output tokens."
    )


def compute_usage(requests: pl.DataFrame, price: Price | None) -> Usage:
    """Aggregate the `USAGE_COLUMNS` of `requests`, which has one row per request."""
    input_tokens, output_tokens = (_sum_tokens(requests, key) for key in ("input_tokens", "output_tokens"))
    latencies, cost = _parse_column(requests, "latency"), None
    if price and input_tokens is not None and output_tokens is not None:
        cost = (input_tokens * price[0] + output_tokens * price[1]) / _TOKENS_PER_PRICE
    return Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=cost,
        latency_p50=None if latencies is None else cast(float, latencies.quantile(0.5, "linear")),
        latency_p95=None if latencies is None else cast(float, latencies.quantile(0.95, "linear")),
    )


def _sum_tokens(requests: pl.DataFrame, key: str) -> int | None:
    counts = _parse_column(requests, key)
    return None if counts is None or (counts != counts.floor()).any() else int(counts.sum())


def _parse_column(requests: pl.DataFrame, key: str) -> pl.Series | None:
    """Return the values for `key`, or None unless each of `requests` has a non-negative number."""
    if USAGE_COLUMNS[key] not in requests or requests.is_empty():
        return None
    values = requests[USAGE_COLUMNS[key]].cast(pl.Float64, strict=False)
    return values if (values.is_finite() & (values >= 0)).fill_null(False).all() else None
