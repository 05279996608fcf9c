"""Derive the one-head policy that each entry of `heads` is equivalent to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from goldspec.config.document import ConfigErrors, Document, KeyPath, NameReference
from goldspec.config.field_types import as_list
from goldspec.errors import format_list, format_suggestion, quote_value

COLUMN_KEYS = ("labels", "votes")
SOURCE_KEYS = ("names", "separator", "missing", "unlabeled", "blank_flags")
STAGE_KEYS = ("neutral", "mode", "map", "prune", "enum", "unknown")
"""The keys that a head may override: of `upstream.columns`, of `upstream`, and of the top level."""

_OPTION_ROLES = ("options", "option_keys", "label_is")
_SPAN_ROLES = ("spans", "span_confidence")

Value = TypeVar("Value")


def project_document(document: Document, name: str) -> Document:
    """Return `document` with `head` in place of `heads`, set from the entry `name`.

    Each moved value keeps its location, so an error in the result points into that entry.
    """
    entry = {key: value for key, value in document.values["heads"][name].items() if value is not None}
    head = {
        key: value for key, value in entry.items() if key not in (*COLUMN_KEYS, *SOURCE_KEYS, *STAGE_KEYS)
    }
    head.pop("required", None)
    values = {key: value for key, value in document.values.items() if key not in ("heads", "exports", "cap")}
    values |= {key: entry[key] for key in STAGE_KEYS if key in entry} | {"head": head | {"name": name}}
    sources = [_project_source(source, entry) for source in as_list(values["upstream"])]
    values["upstream"] = sources if isinstance(values["upstream"], list) else sources[0]
    files = [
        file for file in as_list(values.pop("corrections", None)) if _get_head_name(file) in (name, None)
    ]
    values |= {"corrections": files} if files else {}
    score, omitted_keys = values.get("score", {}), ("heads",) if "attributes" in entry else ("heads", "skip")
    score_overrides = score.get("heads", {}).get(name, {})
    values["score"] = {
        key: value for key, value in score.items() if key not in omitted_keys
    } | score_overrides

    is_list = isinstance(values["upstream"], list)
    source_paths: list[KeyPath] = (
        [("upstream", index) for index in range(len(sources))] if is_list else [("upstream",)]
    )
    moves: dict[KeyPath, KeyPath] = {("head",): ("heads", name)}
    moves |= {("score", key): ("score", "heads", name, key) for key in score_overrides}
    for key in entry:
        targets: list[KeyPath] = [(key,)] if key in STAGE_KEYS else []
        targets += [(*path, key) for path in source_paths if key in SOURCE_KEYS]
        targets += [(*path, "columns", key) for path in source_paths if key in COLUMN_KEYS]
        moves |= dict.fromkeys(targets, ("heads", name, key))
    references: dict[KeyPath, list[NameReference]] = {}
    for reference in document.references:
        references.setdefault(reference.path, []).append(reference)
    return replace(
        document,
        values=values,
        depths=_move_paths(document.depths, moves),
        locations=_move_paths(document.locations, moves),
        key_locations=_move_paths(document.key_locations, moves),
        references=[
            reference._replace(path=path)
            for path, group in _move_paths(references, moves).items()
            for reference in group
            if path[0] not in ("heads", "head") and path[:2] != ("score", "heads")
        ],
    )


def _project_source(source: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return `source` with the overrides in `entry`, and without the column roles of other heads."""
    overrides = {key: entry[key] for key in COLUMN_KEYS if key in entry}
    omitted_roles = [
        *(COLUMN_KEYS if overrides else ()),
        *(() if entry.get("type", "choice") == "choice" else _OPTION_ROLES),
        *(() if "attributes" in entry else _SPAN_ROLES),
    ]
    columns = {
        role: column for role, column in source.get("columns", {}).items() if role not in omitted_roles
    }
    source_overrides = {key: entry[key] for key in SOURCE_KEYS if key in entry}
    return {**source, **source_overrides} | ({"columns": columns | overrides} if "columns" in source else {})


def _move_paths(by_path: Mapping[KeyPath, Value], moves: Mapping[KeyPath, KeyPath]) -> dict[KeyPath, Value]:
    """Replace the subtree under each key of `moves` with a copy of the subtree under its value."""
    result = dict(by_path)
    for target, origin in moves.items():
        result = {path: value for path, value in result.items() if path[: len(target)] != target}
        result |= {
            (*target, *path[len(origin) :]): by_path[path]
            for path in by_path
            if path[: len(origin)] == origin
        }
    return result


def _get_head_name(value: object) -> str | None:
    return value.get("head") if isinstance(value, dict) else None


def validate_head_selection(values: Mapping[str, Any]) -> ConfigErrors:
    """Yield the errors in how a policy chooses `head` or `heads`, and in the keys that name a head."""
    if "head" in values and "heads" in values:
        message = "head and heads are mutually exclusive. Keep one, and set an inherited one to null."
        yield ("head",), message, "heads"
    elif "head" not in values and "heads" not in values:
        yield (), 'a policy needs the key "head", or "heads".'
    heads = values.get("heads", {})
    yield from _validate_entries(heads, values)
    for name in values.get("score", {}).get("heads", {}):
        if name not in heads:
            hint = (
                format_suggestion(name, heads) or " Move its keys to score, since this policy has one head."
            )
            message = f"score.heads names {quote_value(name)}, which is not in heads.{hint}"
            yield ("score", "heads", name), message, "heads"
    for path, value in _iter_head_references(values):
        if (name := _get_head_name(value)) is None and len(heads) > 1:
            yield path, f"{path[0]} must name one of {format_list(heads)} under its key head.", "heads"
        elif name is not None and name not in heads:
            hint = format_suggestion(name, heads) or " Remove the key, since this policy has one head."
            yield (
                (*path, "head"),
                f"{path[0]} names the head {quote_value(name)}, which is not in heads.{hint}",
                "heads",
            )


def _validate_entries(heads: Mapping[str, Mapping[str, Any]], values: Mapping[str, Any]) -> ConfigErrors:
    columns = [source["columns"] for source in as_list(values.get("upstream")) if "columns" in source]
    for name, entry in heads.items():
        if not all(keys.keys() & COLUMN_KEYS for keys in columns) and not entry.keys() & COLUMN_KEYS:
            yield ("heads", name), f'heads.{name} needs the key "labels", or "votes".', "upstream"
    for path in (("score", "keywords"), ("baseline", "groups")):
        if len(heads) > 1 and path[1] in values.get(path[0], {}):
            yield path, f"{'.'.join(path)} names labels, so it needs a policy with one head.", "heads"
    if len(heads) > 1 and "labels" in values.get("score", {}):
        yield (
            ("score", "labels"),
            "score.labels names one head's labels. Move it to score.heads.<name>.",
            "heads",
        )
    has_options = any("options" in keys for keys in columns)
    choice_names = [name for name, entry in heads.items() if (entry.get("type") or "choice") == "choice"]
    if heads and has_options and len(choice_names) != 1:
        yield (
            ("heads",),
            f"columns.options needs exactly one choice head, not {len(choice_names)}.",
            "upstream",
        )
    if len(names := [name for name, entry in heads.items() if "attributes" in entry]) > 1:
        yield ("heads", names[1], "attributes"), "only one head can have attributes."
    entity_names = [name for name, entry in heads.items() if entry.get("type") == "entities"]
    if entity_names and len(names + entity_names) > 1:
        yield (
            ("heads", entity_names[-1]),
            "a fixture has one list of spans, so only one head can have entities or attributes.",
        )


def _iter_head_references(values: Mapping[str, Any]) -> Iterator[tuple[KeyPath, object]]:
    if "cap" in values:
        yield ("cap",), values["cap"]
    corrections = values.get("corrections")
    for index, file in enumerate(as_list(corrections)):
        yield ("corrections", index) if isinstance(corrections, list) else ("corrections",), file
