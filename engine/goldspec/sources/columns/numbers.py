"""Parse numbers that have a decimal point or a decimal comma."""

import polars as pl

from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows

MISSING_NUMBERS = ["", "na", "n/a", "nan", "null", "none"]
_THOUSANDS_OR_DECIMAL = r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"


def parse_decimal(text: pl.Expr, decimal_mark: str | None = None) -> pl.Expr:
    """Parse `text` as a float. Anything but a finite number is null.

    Without `decimal_mark`, a point and a comma are both decimal marks. With it, the other one or a space may
    group thousands, and the number may have a currency symbol.
    """
    text = text.str.replace("−", "-", literal=True)
    if decimal_mark:
        separator = r"[,\s]" if decimal_mark == "." else r"[.\s]"
        text = text.str.replace(r"^([-+]?)\p{Sc}\s?|\s?\p{Sc}$", "${1}")
        is_grouped = text.str.contains(
            rf"^[-+]?[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+([{decimal_mark}][0-9]*)?$"
        )
        text = pl.when(is_grouped).then(text.str.replace_all(separator, "")).otherwise(text)
    if decimal_mark != ".":
        text = text.str.replace(",", ".", literal=True)
    number = text.cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number)


def parse_numbers(cells: pl.Series, row_numbers: pl.Series, location: str) -> pl.Series:
    """Parse `cells` as floats, with null for a missing value. Raise for an invalid or ambiguous cell."""
    cell = pl.col("cell")
    # Converting through text makes a float32 0.7 equal to the 0.7 in a policy.
    frame = pl.DataFrame({"row": row_numbers, "cell": to_text(cells).str.strip_chars()})
    reject_rows(
        location,
        frame.filter(cell.str.contains(_THOUSANDS_OR_DECIMAL)),
        "the comma in {} could be a thousands separator or a decimal mark. "
        "Use a decimal point and no grouping.",
    )
    frame = frame.with_columns(number=parse_decimal(cell))
    invalid = frame.filter(pl.col("number").is_null()).filter(~cell.str.to_lowercase().is_in(MISSING_NUMBERS))
    reject_rows(location, invalid, "{} is not a number.")
    return frame["number"].alias(cells.name)
