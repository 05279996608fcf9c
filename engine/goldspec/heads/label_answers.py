"""Match the cells of a predictions table to a categorical head's labels and to upstream's labels."""

import re
from typing import TYPE_CHECKING

import polars as pl

from goldspec.heads.base import RunContext
from goldspec.text.normalization import normalize_name

if TYPE_CHECKING:
    from goldspec.heads.categorical import CategoricalHead


def build_aliases(head: "CategoricalHead", context: RunContext) -> dict[str, str]:
    """Map upstream's labels to gold labels. A name in the enum is mapped only if the run used upstream's."""
    run_labels = set(context.run_labels)
    uses_upstream_labels = run_labels <= set(context.upstream_labels) and not run_labels <= set(head.labels)
    return {
        name: gold
        for gold in head.labels
        for name in context.merged_labels.get(gold, ())
        if uses_upstream_labels or normalize_name(name) not in head.label_indexes
    }


def is_label_column(head: "CategoricalHead", cells: pl.Series) -> bool:
    """Return whether most of `cells` are labels of `head`."""
    # A boolean head parses any number from 0 to 1, so a number counts only if it is a label's name.
    is_other_number = cells.cast(pl.Float64, strict=False).is_not_null() & ~cells.is_in(head.labels)
    indexes = head.decode_labels(cells.set(is_other_number, None), "").to_frame("index")
    label_count: int = indexes.select((pl.concat_list("index").list.min() >= 0).sum()).item()
    return 2 * label_count > len(cells)


def count_upstream_cells(head: "CategoricalHead", rows: pl.DataFrame) -> int:
    """Return how many of the scored `rows` have an `answer` that could be upstream's own label cell."""
    gold_labels = upstream_labels = pl.concat_list(head.to_labels(pl.col("expected")))
    if "meta" in rows and rows["meta"].struct.schema.get("upstream_labels") == pl.List:
        upstream_labels = pl.col("meta").struct["upstream_labels"]
    groups = rows.group_by("answer", "is_correct", gold=gold_labels, upstream=upstream_labels).len()
    name_count: int = sum(
        count
        for answer, is_correct, gold, upstream, count in groups.iter_rows()
        if is_correct or _matches_upstream(answer, gold, upstream)
    )
    # Upstream's label indexes, parsed as answers, may be incorrect on every row.
    index_count = rows.filter(pl.col("answer").str.contains(r"^\d+$"), ~pl.col("is_correct")).height
    return max(name_count, index_count)


def _matches_upstream(cell: str, gold_labels: list[str], upstream_labels: list[str]) -> bool:
    """Return whether `cell` lists all of `gold_labels`, or one of `upstream_labels` that the gold lacks."""
    cell_keys = {normalize_name(item.strip(" '\"[]")) for item in [cell, *re.split("[,;|]", cell)]}
    gold_keys = set(map(normalize_name, gold_labels))
    other_upstream_keys = set(map(normalize_name, upstream_labels)) - gold_keys
    return bool((gold_keys and gold_keys <= cell_keys) or other_upstream_keys & cell_keys)
