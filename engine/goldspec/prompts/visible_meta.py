"""Select the `meta` fields that a prompt may read: those that cannot hold a gold."""

from collections.abc import Sequence

from goldspec.config.field_types import Column
from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.config.source_checks import normalize_column_path

HIDDEN_META_HINT = (
    " A prompt cannot read upstream_labels or a label column. If a label column is set by index, a meta "
    "field could be that column: set both by name."
)


def list_visible_meta_fields(policy: Policy, meta_fields: Sequence[str]) -> list[str]:
    """Return the fields that a prompt may read. `meta_fields` has the resolved names of `columns.meta`."""
    sources = [source for other in (policy, *policy.head_policies.values()) for source in other.sources]
    fields = [name for name in meta_fields if not any(_can_contain_gold(name, source) for source in sources)]
    return ["source", *fields] if "source" in policy.generated_meta_fields else fields


def _can_contain_gold(field: str, source: Source) -> bool:
    columns = source.columns
    gold_columns = [*source.label_columns, columns.spans, columns.confidence, columns.span_confidence]
    # A manifest does not record which index a field was read from, so each index is a candidate.
    aliases = [column for column in columns.meta if column == field or isinstance(column, int)]
    if field in aliases:
        aliases = [field]
    return any(
        _can_overlap(field if isinstance(gold_column, str) else alias, gold_column)
        for alias in aliases
        for gold_column in gold_columns
        if gold_column is not None
    )


def _can_overlap(column: Column, gold_column: Column) -> bool:
    """Return whether the columns may be the same, or one may be nested in the other."""
    if isinstance(gold_column, int):
        return isinstance(column, str) or column == gold_column or min(column, gold_column) < 0
    path, gold_path = normalize_column_path(column), normalize_column_path(gold_column)
    return path.startswith(gold_path) or gold_path.startswith(path)
