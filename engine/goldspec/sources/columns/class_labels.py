"""Label names that the data itself declares, in a `datasets.ClassLabel` feature."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from goldspec.config.field_types import Column, as_list
from goldspec.config.file_options import ReadOptions
from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.errors import GoldspecError, quote_value
from goldspec.sources.columns.label_resolver import INTEGER, NO_LABEL
from goldspec.sources.formats import get_extension
from goldspec.sources.formats.json_lines import iter_blocks, parse_object
from goldspec.sources.formats.table import DataError, find_key_path, get_nested_value
from goldspec.sources.resolvers.parts import Part
from goldspec.text.normalization import normalize_name

_LIST_INDEX = re.compile(r"\.[0-9]+(?=\.|$)")


def has_json_numbers(part: Part, read_options: ReadOptions, column: str, names: tuple[str, ...]) -> bool:
    """Return whether `column` holds JSON numbers. Always False unless `names` makes `1` and `"1"` differ.

    The JSON reader converts cells to text, so this reads `part` a second time.
    """
    path, read_options = part.content, part.get_read_options(read_options)
    if not isinstance(path, Path) or "json" not in (read_options.format or get_extension(path)):
        return False
    if not any(
        INTEGER.fullmatch(normalize_name(name)) and name != str(index) for index, name in enumerate(names)
    ):
        return False
    are_numbers = set[bool]()
    for block in iter_blocks(path, read_options):
        for row_number, line in block.lines.iter_rows():
            record = parse_object(line, row_number, path)
            if keys := find_key_path(column, record, f"{path}, row {row_number}"):
                items = as_list(get_nested_value(keys, record))
                are_numbers.update(
                    not isinstance(item, str) for item in items if item not in (None, "", NO_LABEL)
                )
    if len(are_numbers) > 1:
        raise DataError(
            path, "the labels mix strings (names) with numbers (indexes). Use one type in all rows."
        )
    return True in are_numbers


def get_class_label_names(features: Mapping[str, object], columns: list[Column]) -> tuple[str, ...] | None:
    """Return the names in `features` if `columns` is one ClassLabel column, which may be nested in lists."""
    if len(columns) != 1:
        return None
    tree = _build_names_tree(dict(features))
    unindexed_column = _LIST_INDEX.sub("", str(columns[0]))
    keys = find_key_path(columns[0], tree, "features") or find_key_path(unindexed_column, tree, "features")
    names = get_nested_value(keys or (), tree)
    return names if names and isinstance(names, tuple) else None


def _build_names_tree(feature: Any) -> Any:
    """Replace each leaf of the serialized `feature` with its names, and each list with its element."""
    if isinstance(feature, list) and feature:
        return _build_names_tree(feature[0])
    if not isinstance(feature, dict):
        return None
    if not isinstance(feature.get("_type"), str):
        return {key: _build_names_tree(child) for key, child in feature.items()}
    return (
        _build_names_tree(feature["feature"]) if "feature" in feature else tuple(feature.get("names") or ())
    )


def get_fallback_names(files: list[tuple[str, tuple[str, ...] | None]]) -> tuple[str, ...] | None:
    """Return the names for a source's files that have none. `files` has each file's location and names."""
    locations_by_names = {names: location for location, names in files if names}
    unnamed_locations = [location for location, names in files if not names]
    if unnamed_locations and len(locations_by_names) > 1:
        first, second, *_ = locations_by_names.values()
        raise DataError(
            unnamed_locations[0],
            f"the file has no label names, and {first} and {second} have different ones. "
            'Declare it as a separate source, with "names".',
        )
    return next(iter(locations_by_names), None)


def check_policy_names(policy: Policy, source: Source, class_names: tuple[str, ...], location: str) -> None:
    """Raise unless the `names` of `source` agree with the `class_names` of the file at `location`."""
    mapping = {normalize_name(cell): (cell, label) for cell, label in source.labels_by_cell.items()}
    for class_cell, expected in [*enumerate(class_names), *((name, name) for name in class_names)]:
        cell, actual = mapping.get(normalize_name(str(class_cell)), ("", expected))
        if normalize_name(actual) != normalize_name(expected):
            raise GoldspecError(
                f"{policy.get_location(*source.key_path, 'names', cell)}: names has "
                f"{quote_value(actual)} for {quote_value(cell)}, but {location} has {quote_value(expected)}. "
                'Correct or remove names. To rename a label, use "map".'
            )
    if mapping or not source.label_names:
        return
    for index, (actual, expected) in enumerate(zip_longest(source.label_names, class_names, fillvalue="")):
        if normalize_name(actual) != normalize_name(expected):
            actual, expected = (quote_value(name) if name else "no entry" for name in (actual, expected))
            raise GoldspecError(
                f"{policy.get_location(*source.key_path, 'names', index)}: names has {actual} at "
                f"index {index}, but {location} has {expected}. Correct or remove names."
            )
