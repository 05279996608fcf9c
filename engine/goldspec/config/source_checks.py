"""Cross-field validation of `upstream` and `corpus`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from goldspec.config.document import ConfigErrors, KeyPath
from goldspec.config.field_types import Column
from goldspec.config.file_checks import validate_file_keys
from goldspec.config.policy import Policy
from goldspec.config.source import OPTIONS, Source
from goldspec.errors import quote_value
from goldspec.text.names import get_split_name_error
from goldspec.text.normalization import normalize_name


def validate_sources(policy: Policy) -> ConfigErrors:
    yield from _validate_source_names(policy)
    yield from _validate_corpus(policy)
    yield from validate_file_keys(policy)
    for source in policy.sources:
        for error in _validate_source(source, policy):
            yield (*source.key_path, *error[0]), *error[1:]
    if not policy.name.strip("."):
        yield (), "a policy is named after its file, so the file needs a name."


def _validate_source_names(policy: Policy) -> ConfigErrors:
    names = Counter(source.name for source in policy.sources)
    for source in policy.sources if len(policy.sources) > 1 else ():
        if "name" not in source.model_fields_set or names[source.name] > 1:
            yield source.key_path, "with several sources, each needs a unique name."
        if ":" in source.name or "=" in source.name:
            yield (*source.key_path, "name"), 'a source\'s name cannot contain ":" or "=".'


def _validate_source(source: Source, policy: Policy) -> ConfigErrors:
    columns = source.columns
    if source.hub and source.files:
        yield ("files",), "a source has hub or files, not both. Use --data to read a local copy."
    yield from _validate_splits(source)
    for _, column in source.state:
        # A state column leaks the labels if it is a label column or an object that contains one.
        if any(
            normalize_column_path(labels).startswith(normalize_column_path(column))
            for labels in source.label_columns
        ):
            yield (
                ("columns", "state"),
                f"state includes {quote_value(column)}, which would show a model the labels.",
            )
    yield from validate_field_names([*(field for field, _ in source.state), *columns.meta], ("columns",))
    if (columns.state is None) == (columns.tokens is None):
        yield ("columns",), 'upstream.columns needs the key "state" or "tokens", and not both.'
    if columns.spans is not None and len(source.state) > 1:
        yield ("columns", "spans"), "spans need a state of one field."
    if columns.span_confidence is not None and columns.spans is None:
        yield ("columns", "span_confidence"), "span_confidence needs columns.spans."
    if source.has_columns and bool(columns.labels) == bool(columns.votes):
        yield ("columns",), 'upstream.columns needs the key "labels" or "votes".'
    if columns.votes and (columns.rater is not None or columns.options or source.unlabeled is not None):
        yield (
            ("columns", "votes"),
            "votes has one column per rater, and excludes rater, options and unlabeled.",
        )
    if source.blank_flags and not source.has_column_per_label:
        yield ("blank_flags",), "blank_flags needs one column for each label in columns.labels."
    if columns.rater is not None and columns.id is None:
        yield ("columns", "rater"), "rater needs columns.id, to group the votes by item."
    for column in columns.meta:
        if column in policy.generated_meta_fields:
            yield (
                ("columns", "meta"),
                f"meta already has a field {quote_value(column)} under this policy.",
                "map",
            )
    yield from _validate_option_columns(source, policy)


def _validate_option_columns(source: Source, policy: Policy) -> ConfigErrors:
    columns = source.columns
    if bool(columns.options) != bool(policy.sources[0].columns.options):
        yield ("columns",), "columns.options must be set in every source or in none."
    if not columns.options:
        for key in sorted({"option_keys", "label_is"} & columns.model_fields_set):
            yield ("columns", key), f"{key} needs columns.options."
        return
    if columns.label_is and (columns.option_keys is not None or source.names):
        yield ("columns", "label_is"), "label_is excludes option_keys and names."
    if len(source.label_columns) > 1 or source.unlabeled is not None:
        yield ("columns", "options"), "options need one column of labels, and no unlabeled."
    if not _is_valid_option_mapping(source.labels_by_cell):
        yield ("names",), "with options, names must map cells to letters, or number the options from 0 or 1."
    if OPTIONS in dict(source.state):
        yield ("columns", "state"), "the state already has a field options under this policy."


def _is_valid_option_mapping(labels_by_cell: Mapping[str, str]) -> bool:
    numbers = sorted(int(cell) for cell in labels_by_cell if cell.isdecimal() and cell.isascii())
    is_consecutive = len(numbers) == len(labels_by_cell) and numbers in (
        list(range(len(numbers))),
        list(range(1, len(numbers) + 1)),
    )
    return is_consecutive or all(re.fullmatch("[A-Za-z]", label) for label in labels_by_cell.values())


def normalize_column_path(column: Column) -> str:
    """Convert a name, dotted path or JSONPath to one form, with a dot after each segment."""
    key = normalize_name(str(column))
    return re.sub(r"""[].['"]+""", ".", f"{key[1:]}.")[1:] if key.startswith(("$.", "$[")) else f"{key}."


def _validate_splits(source: Source) -> ConfigErrors:
    for key, value in (("files", source.files), ("rows", source.rows)):
        if source.columns.split is not None and isinstance(value, dict):
            yield (key,), f"columns.split excludes {key} by split. Set {key} without split names."
    key = "splits" if source.splits else "files"
    for split in source.splits or source.files_by_split:
        if cause := get_split_name_error(split):
            yield (key, split), f"{quote_value(split)} cannot name a split: {cause}."
    read_counts = Counter(split for upstream_splits in source.splits.values() for split in upstream_splits)
    for split in (split for split, count in read_counts.items() if count > 1):
        yield (
            ("splits",),
            f"splits reads upstream's {quote_value(split)} twice. Use holdout to divide a split.",
        )


def _validate_corpus(policy: Policy) -> ConfigErrors:
    corpus = policy.config.corpus
    if (
        corpus
        and corpus.id is not None
        and all(source.has_columns and source.columns.id is None for source in policy.sources)
    ):
        yield ("corpus", "id"), "corpus.id can match nothing, since upstream has no columns.id.", "upstream"


def validate_field_names(names: Sequence[object], path: KeyPath) -> ConfigErrors:
    """Reject any of `names` that Polars would interpret as a wildcard or a regular expression."""
    for name in map(str, names):
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            yield path, f"{quote_value(name)} cannot name a field of a fixture. Choose another name."
