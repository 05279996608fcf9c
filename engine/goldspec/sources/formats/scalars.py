"""Formatting of typed values as text, identically for every file format."""

import datetime
from dataclasses import replace
from decimal import Decimal

import polars as pl

from goldspec.sources.formats.table import Table, reject_rows

_EXACT_INTEGER_LIMIT = 2**53  # a 64-bit float cannot represent every integer from here up


def to_text(cells: pl.Series) -> pl.Series:
    """Format `cells` of any type as strings. A missing value becomes the empty string."""
    if cells.dtype.is_nested():
        wrapped = pl.DataFrame({"x": cells}).to_struct().struct.json_encode()
        text = wrapped.str.strip_prefix('{"x":').str.strip_suffix("}").set(cells.is_null(), "")
    elif isinstance(cells.dtype, pl.Datetime):
        text = cells.dt.to_string("%F %T%.f%:z" if cells.dtype.time_zone else "%F %T%.f")
    elif cells.dtype in (pl.Duration, pl.Time):
        text = cells.dt.to_string()
    elif cells.dtype.is_float():
        text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if exponents := text.filter(text.str.contains("e", literal=True)).unique().to_list():
            text = text.replace(exponents, [format_scalar(float(number)) for number in exponents])
    else:
        text = cells.cast(pl.String)
    return text.fill_null("").alias(cells.name)


def format_scalar(value: object) -> str:
    """Format one Python `value` as `to_text` formats a column of its type."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format(Decimal(str(value)), "f").removesuffix(".0").replace("Infinity", "inf")
    if isinstance(value, datetime.timedelta) or (
        isinstance(value, datetime.datetime | datetime.time) and value.microsecond
    ):
        return str(to_text(pl.Series([value])).item())
    return str(value)


def format_id(value: object, exact_below: int = _EXACT_INTEGER_LIMIT) -> str:
    """Format an id. A float from `exact_below` up keeps its exponent, which `check_exact_ids` rejects."""
    return f"{value:e}" if isinstance(value, float) and abs(value) >= exact_below else format_scalar(value)


def check_exact_ids(table: Table) -> Table:
    """Reject an id that lost digits as a float, since it may now equal another row's id."""

    def check_ids(batch: pl.DataFrame) -> pl.DataFrame:
        cell, dtype = pl.col("cell"), batch.schema.get("id", pl.Null())
        if dtype.is_float():
            is_rounded = cell.fill_nan(None).abs() >= (_EXACT_INTEGER_LIMIT if dtype == pl.Float64 else 2**24)
        # Two literal searches are faster than the pattern, and nearly always find nothing.
        elif dtype == pl.String and any(
            batch["id"].str.contains(character, literal=True).any() for character in "+."
        ):
            is_rounded = cell.str.contains(
                r"^\s*-?([0-9](\.[0-9]+)?[eE]\+[0-9]+|(9|[0-9]{2,})[0-9]{15}\.0)\s*$"
            )
        else:
            return batch
        reject_rows(
            table.location,
            batch.select("row", cell="id").filter(is_rounded),
            "the id {} lost precision when it was saved as a number. Save the original ids as text.",
        )
        return batch

    return replace(table, batches=map(check_ids, table.batches))
