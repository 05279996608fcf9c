"""The `where` row filter."""

from collections.abc import Collection, Mapping

import polars as pl

from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.errors import quote_value, raise_if_errors
from goldspec.sources.formats.scalars import to_text
from goldspec.text.normalization import normalize_name

MatchedFilterValues = set[tuple[str, str]]
"""The pairs of column and normalized `where` value that at least one row matches."""


def match_values(cells: pl.Series, keys: Collection[str]) -> pl.Series:
    """Return whether the normalized text of each of `cells` is in `keys`."""
    texts = to_text(cells)
    return texts.is_in([text for text in texts.unique() if normalize_name(text) in keys])


def apply_where(batch: pl.DataFrame, source: Source) -> tuple[pl.Series, MatchedFilterValues]:
    """Return whether the `where` of `source` excludes each row of `batch`, and the values that matched."""
    is_filtered, matched_values = pl.repeat(False, batch.height, eager=True), MatchedFilterValues()
    for index, (column, values) in enumerate(source.where.items()):
        cells = batch[f"where.{index}"]
        is_match = match_values(cells, set(map(normalize_name, values)))
        matched_values |= {
            (column, normalize_name(text)) for text in to_text(cells.filter(is_match)).unique()
        }
        is_filtered |= ~is_match
    return is_filtered, matched_values


def check_where_values(policy: Policy, matched_values: Mapping[str, MatchedFilterValues]) -> None:
    """Reject a `where` value that no row matches, since a typo would silently drop rows."""
    raise_if_errors(
        f"{policy.get_location(*source.key_path, 'where', column)}: "
        f"no row has {quote_value(value)} in {quote_value(column)}."
        for source in policy.sources
        for column, values in source.where.items()
        for value in values
        if (column, normalize_name(value)) not in matched_values[source.name]
    )
