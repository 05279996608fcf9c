"""Convert YAML nodes to plain values with locations. Scalar types come from the models' annotations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel

from goldspec.config.errors import LocatedError
from goldspec.config.extends import MergedKeys, read_entries
from goldspec.config.field_types import AcceptedTypes, get_field_annotations, inspect_annotation
from goldspec.config.yaml_loader import (
    find_duplicate_keys,
    get_file,
    get_location,
    is_null,
)
from goldspec.errors import quote_value
from goldspec.text.normalization import normalize_name

KeyPath = tuple[str | int, ...]
ConfigErrors = Iterable[tuple[KeyPath, str, *tuple[str, ...]]]
"""Each error is a key path, a message, and the other top-level keys that the value conflicts with."""

_INTEGER = re.compile(r"0|-?[1-9][0-9_]{0,24}(?<!_)")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class NameReference(NamedTuple):
    """A label or split that the policy names at `path`, and the `namespace` that must contain it."""

    name: str
    namespace: str
    path: KeyPath


@dataclass
class Document:
    """A policy file merged with its parents, before validation.

    Attributes:
        values: The values as written. The policy's digest is computed from these.
        directories: For each top-level key, the directory of the file that defines it.
        depths: For each top-level key, null or not, and each key in `heads`, its file's `extends` depth.
        locations: The `file:line:column` of each value.
        key_locations: The `file:line:column` of each mapping key.
        literal_block_marks: The position of the `|` of each literal block scalar.
        accepted_types: The types that the models accept at each path.
        references: Every label and split that the policy names.
        errors: The duplicate keys and names.
    """

    file: Path
    values: dict[str, Any] = field(default_factory=dict)
    directories: dict[str, Path] = field(default_factory=dict)
    depths: dict[KeyPath, int] = field(default_factory=dict)
    locations: dict[KeyPath, str] = field(default_factory=dict)
    key_locations: dict[KeyPath, str] = field(default_factory=dict)
    literal_block_marks: dict[KeyPath, yaml.Mark] = field(default_factory=dict)
    accepted_types: dict[KeyPath, AcceptedTypes] = field(default_factory=dict)
    references: list[NameReference] = field(default_factory=list)
    errors: list[LocatedError] = field(default_factory=list)

    def get_location(self, *path: str | int) -> str:
        """Return the location of the value at `path`, or of its nearest ancestor that exists."""
        while path and path not in self.locations:
            path = path[:-1]
        return self.locations[path]

    def locate_error(self, path: KeyPath, message: str, *conflicting_keys: str) -> LocatedError:
        """Return `message` with its location.

        If a child policy sets one of `conflicting_keys` and inherits `path`, the location is in the child.
        """
        location = self.get_location(*path)
        ancestors = (path[:end] for end in range(len(path), 0, -1))
        depth = next((self.depths[ancestor] for ancestor in ancestors if ancestor in self.depths), 0)
        overrides = [
            key_path
            for key in conflicting_keys
            for key_path, key_depth in self.depths.items()
            if key_path[0] == key and key_depth < depth
        ]
        if not overrides:
            return LocatedError(location, message)
        override = min(
            overrides, key=lambda key_path: (self.depths[key_path], key_path[0] == "head", -len(key_path))
        )
        return LocatedError(
            self.key_locations[override], f"{message} {path[0]} is inherited from {location}."
        )

    def locate_errors(self, errors: ConfigErrors) -> list[LocatedError]:
        return [self.locate_error(*error) for error in errors]


def read_document(root: yaml.Node, model: type[BaseModel], merged_keys: MergedKeys) -> Document:
    """Read `root` and the files that it extends, with the scalar types that `model` expects.

    A key in `merged_keys` is merged with the parent's value. Any other key replaces it.
    """
    entries, errors, chain = read_entries(root, merged_keys)
    document = Document(get_file(root), locations={(): get_location(root)}, errors=errors)
    document.accepted_types[()], annotations = AcceptedTypes(model=model), get_field_annotations(model)

    def record_depth(path: KeyPath, key_node: yaml.Node, node: yaml.Node) -> None:
        document.depths[path] = chain.index(get_file(key_node).resolve())
        if path[0] == "heads" and len(path) < 3 and isinstance(node, yaml.MappingNode):
            for child_key, child in node.value:
                record_depth((*path, child_key.value), child_key, child)

    for key, (key_node, node) in entries.items():
        document.key_locations[key,] = get_location(key_node)
        record_depth((key,), key_node, node)
        if not (is_null(node) and key in annotations):
            document.directories[key] = get_file(key_node).parent
            document.values[key] = _read_value(document, node, annotations.get(key), (key,))
    return document


def _read_value(document: Document, node: yaml.Node, annotation: object, path: KeyPath) -> Any:
    document.locations[path] = get_location(node)
    document.accepted_types[path] = accepted = inspect_annotation(annotation)
    if isinstance(node, yaml.MappingNode):
        return _read_mapping(document, node, accepted, path)
    if isinstance(node, yaml.SequenceNode):
        items = [
            _read_value(document, child, accepted.item, (*path, index))
            for index, child in enumerate(node.value)
        ]
        if inspect_annotation(accepted.item).verbatim:
            _check_unique_names(document, {(*path, index): name for index, name in enumerate(items)})
        return items
    if getattr(node, "style", None) == "|":
        document.literal_block_marks[path] = node.start_mark
    value = _parse_scalar(node, accepted)
    if isinstance(value, str):
        _record_reference(document, value, accepted, path)
    return value


def _read_mapping(
    document: Document, node: yaml.MappingNode, accepted: AcceptedTypes, path: KeyPath
) -> dict[str, Any]:
    document.errors += find_duplicate_keys(node)
    annotations = get_field_annotations(accepted.model) if accepted.model else {}
    key_annotation, value_annotation = accepted.entry or (None, None)
    mapping = {}
    for key_node, child in node.value:
        key = key_node.value
        mapping[key] = _read_value(document, child, annotations.get(key, value_annotation), (*path, key))
        document.key_locations[*path, key] = get_location(key_node)
        _record_reference(document, key, inspect_annotation(key_annotation), (*path, key))
    if accepted.entry:
        _check_unique_names(document, {(*path, key): key for key in mapping})
    # Fixed keys take the model's order, so that their order in the file cannot change the policy's digest.
    return {key: mapping[key] for key in annotations if key in mapping} | mapping


def _parse_scalar(node: yaml.Node, accepted: AcceptedTypes) -> object:
    text: str = node.value
    types, is_quoted = accepted.scalars, getattr(node, "style", None)
    if accepted.verbatim and (text or is_quoted):
        return text.strip()
    if is_quoted and (str in types or not types):
        return text
    if is_null(node):
        return None
    if int in types and _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if float in types and len(text) <= 100 and _NUMBER.fullmatch(text):
        return float(text)
    return _BOOLEANS.get(text.lower(), text) if bool in types else text


def _record_reference(document: Document, name: str, accepted: AcceptedTypes, path: KeyPath) -> None:
    if accepted.verbatim and accepted.verbatim.namespace and path != ("cap", "head"):
        document.references.append(NameReference(name, accepted.verbatim.namespace, path))


def _check_unique_names(document: Document, names: dict[KeyPath, object]) -> None:
    first_paths: dict[str, KeyPath] = {}
    for path, name in names.items():
        if isinstance(name, str) and first_paths.setdefault(normalize_name(name), path) != path:
            document.errors.append(document.locate_error(path, f"{path[0]} lists {quote_value(name)} twice."))
