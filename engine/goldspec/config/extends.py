"""Resolution of `extends`: merging a policy's YAML nodes over those of its ancestors."""

from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from goldspec import limits
from goldspec.config.errors import LocatedError
from goldspec.config.yaml_loader import (
    compose_file,
    find_duplicate_keys,
    find_policy,
    get_file,
    get_location,
    is_null,
)
from goldspec.errors import GoldspecError, format_suggestion, quote_value

_NOT_INHERITED = ("about", "notes")
_EXCLUSIVE_KEYS = {"head": "heads", "heads": "head"}

MergedKeys = Mapping[str, Collection[str]]
"""The keys that `extends` merges, each with the inner keys that are not inherited if its `type` changes."""

Entries = dict[str, tuple[yaml.Node, yaml.Node]]
"""A mapping's key node and value node, by key. Each node records its source file."""


def read_entries(
    root: yaml.Node, merged_keys: MergedKeys, descendants: tuple[Path, ...] = ()
) -> tuple[Entries, list[LocatedError], tuple[Path, ...]]:
    """Return the entries of `root` merged over inherited ones, duplicate-key errors, and the files read."""
    entries, errors = _get_entries(root), list(find_duplicate_keys(root))
    extends = entries.pop("extends", None)
    chain = (*descendants, get_file(root).resolve())
    if extends is None or is_null(extends[1]):
        return entries, errors, chain
    parent_root = compose_file(_resolve_parent(extends[1], chain))
    inherited, parent_errors, chain = read_entries(parent_root, merged_keys, chain)
    for key, other_key in _EXCLUSIVE_KEYS.items():
        if key in entries and not is_null(entries[key][1]):
            inherited.pop(other_key, None)
    for key in {*merged_keys, "heads"} & entries.keys() & inherited.keys():
        (_, parent), (key_node, child) = inherited[key], entries[key]
        if key == "heads":
            entries[key] = key_node, _merge_heads(parent, child, merged_keys.get("head", ()), errors)
        else:
            entries[key] = key_node, _merge_mappings(parent, child, merged_keys[key], errors)
    inherited = {key: entry for key, entry in inherited.items() if key not in _NOT_INHERITED}
    return inherited | entries, errors + parent_errors, chain


def _get_entries(mapping: yaml.Node) -> Entries:
    return {str(key.value): (key, value) for key, value in mapping.value}


def _merge_heads(
    parent: yaml.Node, child: yaml.Node, type_specific_keys: Collection[str], errors: list[LocatedError]
) -> yaml.Node:
    """Merge `child` over `parent` by head name, then by key. A null value removes a head or a key."""
    if not (isinstance(parent, yaml.MappingNode) and isinstance(child, yaml.MappingNode)):
        return child
    errors += [*find_duplicate_keys(parent), *find_duplicate_keys(child)]
    heads = _get_entries(parent)
    for name, (key_node, head) in _get_entries(child).items():
        if name in heads:
            head = _merge_mappings(heads[name][1], head, type_specific_keys, errors)
        elif is_null(head):
            message = f"there is no inherited head {quote_value(name)} to remove."
            errors.append(LocatedError(get_location(key_node), message + format_suggestion(name, heads)))
        heads[name] = key_node, head
    pairs = [pair for pair in heads.values() if not is_null(pair[1])]
    return yaml.MappingNode(child.tag, pairs, child.start_mark)


def _merge_mappings(
    parent: yaml.Node, child: yaml.Node, type_specific_keys: Collection[str], errors: list[LocatedError]
) -> yaml.Node:
    """Merge `child` over `parent` by key, adding duplicate keys to `errors`. A null value removes its key."""
    if not (isinstance(parent, yaml.MappingNode) and isinstance(child, yaml.MappingNode)):
        return child
    errors += [*find_duplicate_keys(parent), *find_duplicate_keys(child)]
    inherited, entries = _get_entries(parent), _get_entries(child)
    if "type" in entries and "type" in inherited and entries["type"][1].value != inherited["type"][1].value:
        inherited = {key: entry for key, entry in inherited.items() if key not in type_specific_keys}
    pairs = [pair for pair in (inherited | entries).values() if not is_null(pair[1])]
    return yaml.MappingNode(child.tag, pairs, child.start_mark)


def _resolve_parent(extends: yaml.Node, chain: tuple[Path, ...]) -> Path:
    prefix = f"{get_location(extends)}: "
    if not isinstance(extends, yaml.ScalarNode):
        raise GoldspecError(f"{prefix}extends takes one policy's name or path.")
    parent = find_policy(extends.value, get_file(extends).parent, prefix)
    if parent.resolve() in chain:
        cycle = " -> ".join(file.name for file in (*chain, parent))
        raise GoldspecError(f"{prefix}circular extends: {cycle}.")
    if len(chain) > limits.EXTENDS_CHAIN:
        raise GoldspecError(f"{prefix}the extends chain has more than {limits.EXTENDS_CHAIN} policies.")
    return parent
