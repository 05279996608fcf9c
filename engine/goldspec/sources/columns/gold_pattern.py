"""Apply `head.gold_pattern`, which extracts the gold from a longer label cell."""

import polars as pl

from goldspec.errors import quote_value
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError
from goldspec.sources.targets import TargetContext


def extract_golds(
    batch: pl.DataFrame, context: TargetContext, pattern: str
) -> tuple[pl.DataFrame, pl.Series]:
    """Return `batch` with each label cell replaced by `pattern`'s group, and a mask of unmatched rows."""
    is_unmatched = pl.repeat(False, batch.height, eager=True)
    for column in batch.select(*context.source_table.label_roles):
        if column.dtype.is_nested():
            raise DataError(context.location, "gold_pattern needs a label column of texts, not of lists.")
        cells = to_text(column).str.strip_chars()
        golds = cells.str.extract(pattern).str.strip_chars()
        is_invalid = (cells != "") & (golds.fill_null("") == "")
        cause = f"the label {{}} does not match gold_pattern {quote_value(pattern)}."
        context.reject_unparsed(batch["row"], cells, is_invalid, cause)
        batch, is_unmatched = batch.with_columns(golds), is_unmatched | is_invalid
    return batch, is_unmatched
