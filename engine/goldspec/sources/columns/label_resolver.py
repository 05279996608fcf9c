"""Resolve one item of a label cell to a label: by name, by index into `names`, or by the `names` mapping."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from goldspec.errors import quote_value
from goldspec.text.names import build_turkish_matcher, index_by_key
from goldspec.text.normalization import normalize_name

INTEGER = re.compile(r"-?[0-9]{1,18}")
NO_LABEL = -1
_BOOLEANS = ("false", "true")
_TRUTH_VALUES = {"false": 0, "no": 0, "0": 0, "true": 1, "yes": 1, "1": 1}
_INTEGER_WITH_DECIMAL_COMMA = re.compile(r"(-?[0-9]{1,18}),0+")
_PLAIN_YAML_SCALAR = re.compile(r"-?\w+")


class InvalidLabelCellError(ValueError):
    """An invalid cell. The caller adds the file and row to the message."""


class ResolvedLabel(NamedTuple):
    """An item's label, and how it matched `names`. `number` is set if the item is an index or -1."""

    label: str | None
    matched_by: Literal["name", "index"] | None = None
    number: int | None = None


@dataclass(frozen=True)
class LabelResolver:
    """Resolves items with the labels that one source declares. All keys are normalized names.

    Attributes:
        names: The labels in index order, if known.
        known: The spelling of each label that the policy or the data declares.
        mapping: The label of each cell, if the policy's `names` is a mapping.
        number_type: How to read an integer that is also a name. Only a ClassLabel determines this.
        missing: The cells that mean no label.
    """

    names: tuple[str, ...] | None = None
    known: Mapping[str, str] = field(default_factory=dict)
    mapping: Mapping[str, str | None] = field(default_factory=dict)
    number_type: Literal["name", "index"] | None = None
    missing: frozenset[str] = frozenset()

    def resolve_item(self, item: str) -> ResolvedLabel:
        key = normalize_name(item)
        if not key or key in self.missing:
            return ResolvedLabel(None)
        if self.mapping:
            if key not in self.mapping:
                raise InvalidLabelCellError(
                    f"names has no entry for the cell {quote_value(item.strip())}. Add it to the mapping, "
                    'or list it under "missing" if it means no label.'
                )
            return ResolvedLabel(self.mapping[key])
        key = normalize_name(self._match_known(item))
        if self.names is None:
            spelling = key if key in _BOOLEANS or INTEGER.fullmatch(key) else item.strip()
            return ResolvedLabel(self.known.get(key) or spelling)
        name = self._names_by_key.get(key)
        if INTEGER.fullmatch(key):
            return self._resolve_integer(int(key), name, self.names)
        if name:
            return ResolvedLabel(name, "name")
        # An item can contain a comma only if the policy sets another separator.
        if decimal := _INTEGER_WITH_DECIMAL_COMMA.fullmatch(key):
            return self.resolve_item(decimal[1])
        if key in _BOOLEANS and len(self.names) == 2:
            return _resolve_boolean(key, self.names)
        return ResolvedLabel(self.known.get(key) or item.strip())

    def resolve_key(self, key: str) -> ResolvedLabel:
        """Resolve an object's `key` or a column header, for which a name takes precedence over an index."""
        label = None if self.mapping else self.known.get(normalize_name(self._match_known(key)))
        return ResolvedLabel(label) if label else self.resolve_item(key)

    @cached_property
    def _match_known(self) -> Callable[[str], str]:
        return build_turkish_matcher(self.known.values())

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return index_by_key(self.names or ())

    def _resolve_integer(self, index: int, name: str | None, names: tuple[str, ...]) -> ResolvedLabel:
        """Resolve the item `index`. `name` is the entry of `names` whose text is that integer, if any."""
        is_in_range = NO_LABEL <= index < len(names)
        label = names[index] if 0 <= index < len(names) else None
        if name and name == label:
            return ResolvedLabel(label)
        if name and self.number_type != "index":
            if is_in_range and not self.number_type:
                alternative = f"the index of {quote_value(label)}" if label else "a missing label"
                raise InvalidLabelCellError(
                    f"{index} could be the label {quote_value(name)} or {alternative}. If the cells are "
                    f'names, remove "names"; if indexes, write {format_index_mapping(0, names)}.'
                )
            return ResolvedLabel(name, "name")
        if not is_in_range:
            message = f"the label index {index} is out of range: the {len(names)} names count from 0."
            if index == len(names) and not self.number_type:
                message += f" If the cells count from 1, write {format_index_mapping(1, names)}."
            raise InvalidLabelCellError(message)
        return ResolvedLabel(label, "index" if label else None, index)


def _resolve_boolean(key: str, names: tuple[str, ...]) -> ResolvedLabel:
    """Read false as index 0 and true as index 1. Raise if `names` imply the opposite order."""
    label = names[_BOOLEANS.index(key)]
    if any(_TRUTH_VALUES.get(normalize_name(name), index) != index for index, name in enumerate(names)):
        mapping = format_mapping(zip(_BOOLEANS, names[::-1], strict=True))
        raise InvalidLabelCellError(
            f"as an index, {key} would be {quote_value(label)}. Use a mapping, such as {mapping}."
        )
    return ResolvedLabel(label, "index")


def format_index_mapping(first_index: int, names: Iterable[str]) -> str:
    return format_mapping((str(index), name) for index, name in enumerate(names, first_index))


def format_mapping(pairs: Iterable[tuple[str, str]]) -> str:
    """Format `pairs` of cell and label as a policy's `names` line."""
    entries = (f"{_format_yaml_scalar(cell)}: {_format_yaml_scalar(label)}" for cell, label in pairs)
    return "names: {" + ", ".join(entries) + "}"


def _format_yaml_scalar(text: str) -> str:
    is_plain = _PLAIN_YAML_SCALAR.fullmatch(text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
