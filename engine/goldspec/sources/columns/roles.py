"""Open a source's tables, with a column for each role that the policy assigns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from goldspec.config.field_types import Column
from goldspec.config.file_options import ReadOptions
from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.errors import GoldspecError, quote_value
from goldspec.sources.columns.class_labels import (
    check_policy_names,
    get_class_label_names,
    get_fallback_names,
    has_json_numbers,
)
from goldspec.sources.columns.label_resolver import NO_LABEL, LabelResolver
from goldspec.sources.formats.table import LABELS, DataError, Table
from goldspec.sources.resolvers.parts import Part, ResolvedSource, read_part
from goldspec.text.normalization import normalize_name

_SINGLE_COLUMN_ROLES = (
    "id",
    "confidence",
    "spans",
    "span_confidence",
    "option_keys",
    "rater",
    "tokens",
    "group",
    "split",
)


@dataclass(frozen=True)
class SourceTable:
    """One file or frame of a source, with the label columns of one head.

    Attributes:
        source: The source in the head's one-head policy.
        label_roles: The upstream name of each of the head's label columns, by its role in the batches.
        names: The label names in index order, if they are known before any row is read.
        has_class_label: Whether the data itself declares label names.
        has_json_numbers: Whether the cells of that ClassLabel are JSON numbers that were read as text.
        split_names: The names of `columns.split`, if it is a ClassLabel.
    """

    source: Source
    split: str
    upstream_split: str
    table: Table
    label_roles: Mapping[str, str]
    names: tuple[str, ...] | None
    has_class_label: bool
    has_json_numbers: bool
    split_names: tuple[str, ...] | None

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self.table.get_column_name(field) for field, _ in self.source.state)

    @property
    def meta_fields(self) -> tuple[str, ...]:
        return tuple(map(self.table.get_column_name, self.source.columns.meta))

    def create_resolver(self, known_labels: Mapping[str, str]) -> LabelResolver:
        """Return this table's resolver. `known_labels` maps normalized label names to their spellings."""
        names = self.names and tuple(known_labels[normalize_name(name)] for name in self.names)
        mapping: dict[str, str | None] = {
            normalize_name(cell): known_labels[normalize_name(label)]
            for cell, label in self.source.labels_by_cell.items()
        }
        if mapping and self.has_class_label:
            mapping.setdefault(str(NO_LABEL), None)
        return LabelResolver(
            names, known_labels, mapping, missing=frozenset(map(normalize_name, self.source.missing))
        )


class _OpenPart(NamedTuple):
    split: str
    upstream_split: str
    part: Part
    table: Table


def open_sources(
    policy: Policy, sources: Sequence[ResolvedSource], head_policies: Mapping[str, Policy]
) -> dict[str, list[SourceTable]]:
    """Open each part of `sources` once, with every head's label columns. Return the tables by head name."""
    tables: dict[str, list[SourceTable]] = {name: [] for name in head_policies}
    for index, resolved in enumerate(sources):
        source = resolved.source
        head_sources = {name: head_policy.sources[index] for name, head_policy in head_policies.items()}
        labels = {label for name in tables for label in _list_labels(head_policies[name], head_sources[name])}
        read_options = replace(source.to_read_options(), labels=frozenset(map(normalize_name, labels)))
        label_columns = [
            column for head_source in head_sources.values() for column in head_source.label_columns
        ]
        parts = []
        for split, upstream_split, part in resolved.iter_parts():
            if not source.has_columns and not part.is_xml:
                location = policy.get_location(*source.key_path)
                raise GoldspecError(
                    f'{location}: {part.name} needs "columns", such as {{state: text, labels: label}}.'
                )
            table = read_part(part, read_options, _select_columns(source, label_columns))
            _check_label_leak(source, label_columns, table)
            parts.append(_OpenPart(split, upstream_split, part, table))
        role_offset = 0
        for name, head_source in head_sources.items():
            head_resolved = replace(resolved, source=head_source)
            tables[name] += _iter_head_tables(
                head_policies[name], head_resolved, parts, read_options, role_offset
            )
            role_offset += len(head_source.label_columns)
    return tables


def _list_labels(policy: Policy, source: Source) -> list[str]:
    """List the labels and cell values in `policy`. Header detection uses them to recognize a data row."""
    references = [*policy.get_references("gold"), *policy.get_references("upstream")]
    return [*(source.label_names or ()), *source.labels_by_cell, *references]


def _iter_head_tables(
    policy: Policy,
    resolved: ResolvedSource,
    parts: Sequence[_OpenPart],
    read_options: ReadOptions,
    role_offset: int,
) -> Iterator[SourceTable]:
    """Yield one head's table for each of `parts`. Its first label role is `labels.<role_offset>`."""
    source, files = resolved.source, []
    for *_, table in parts:
        if names := get_class_label_names(resolved.features or table.features, source.label_columns):
            check_policy_names(policy, source, names, table.location)
        files.append((table.location, names))
    fallback_names = get_fallback_names(files)
    for (split, upstream_split, part, table), (_, file_names) in zip(parts, files, strict=True):
        class_names = file_names or fallback_names
        headers = tuple(map(table.get_column_name, source.label_columns))
        # Gold XML has labels, but declares no column.
        roles = {f"labels.{index}": name for index, name in enumerate(headers, role_offset)} or {
            LABELS: "label"
        }
        is_numeric = class_names is not None and has_json_numbers(part, read_options, headers[0], class_names)
        names = source.label_names or (headers if source.has_column_per_label else class_names)
        split_columns = [] if source.columns.split is None else [source.columns.split]
        split_names = get_class_label_names(resolved.features or table.features, split_columns)
        yield SourceTable(
            source, split, upstream_split, table, roles, names, bool(class_names), is_numeric, split_names
        )


def _select_columns(source: Source, label_columns: Sequence[Column]) -> dict[str, Column]:
    column_lists: dict[str, Sequence[Column]] = {
        "state": [column for _, column in source.state if source.columns.tokens is None],
        "labels": label_columns,
        "options": source.columns.options,
        "where": list(source.where),
        "meta": source.columns.meta,
    }
    selection = {
        f"{role}.{index}": column
        for role, columns in column_lists.items()
        for index, column in enumerate(columns)
    }
    return selection | {
        role: column for role in _SINGLE_COLUMN_ROLES if (column := getattr(source.columns, role)) is not None
    }


def _check_label_leak(source: Source, label_columns: Sequence[Column], table: Table) -> None:
    """Reject a label column that is also a state or option column, resolving indexes through the header."""
    label_keys = {normalize_name(table.get_column_name(column)) for column in label_columns} - {""}
    for name in map(table.get_column_name, [*dict(source.state).values(), *source.columns.options]):
        if normalize_name(name) in label_keys:
            raise DataError(
                table.location, f"state includes {quote_value(name)}, which would show a model the labels."
            )
