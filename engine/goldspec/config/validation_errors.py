"""Convert pydantic's validation errors to messages with a location and a suggestion."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from goldspec.config.document import Document, KeyPath
from goldspec.config.errors import LocatedError
from goldspec.config.field_types import AcceptedTypes
from goldspec.errors import format_suggestion, quote_value

_TYPE_NAMES = {str: "text", int: "an integer", float: "a number", bool: "true or false"}
_BOUND_NAMES = {"ge": "at least", "le": "at most", "gt": "above", "lt": "below"}


def format_validation_errors(
    document: Document, error: ValidationError
) -> Iterator[tuple[str, LocatedError]]:
    """Yield the top-level key and the message of each invalid value in `document`."""
    errors_by_path = defaultdict[KeyPath, list[ErrorDetails]](list)
    for details in error.errors(include_url=False):
        errors_by_path[_get_key_path(document, details)].append(details)
    ancestors = {path[:length] for path in errors_by_path for length in range(len(path))}
    for path, errors in errors_by_path.items():
        # Each member of a union reports an error. Only the member of the value's own type is informative.
        specific_error = next((details for details in errors if not _is_type_error(details)), None)
        if specific_error or path not in ancestors:
            details = specific_error or errors[0]
            is_key_error = details["type"] == "extra_forbidden"
            location = document.key_locations[path] if is_key_error else document.get_location(*path)
            yield str(path[0]), LocatedError(location, _format_message(document, path, details))


def _get_key_path(document: Document, details: ErrorDetails) -> KeyPath:
    """Return the error's path without the names of union members, which pydantic inserts."""
    path: KeyPath = ()
    for step in details["loc"]:
        if (*path, step) in document.locations:
            path = (*path, step)
    return (*path, details["loc"][-1]) if details["type"] == "missing" else path


def _is_type_error(details: ErrorDetails) -> bool:
    is_wrong_literal_type = details["type"] == "literal_error" and not isinstance(details["input"], str)
    return details["type"].endswith("_type") or is_wrong_literal_type


def _format_message(document: Document, path: KeyPath, details: ErrorDetails) -> str:
    name, value, context = _format_path(path), details["input"], details.get("ctx", {})
    if details["type"] == "missing":
        return f"{_format_path(path[:-1])} needs the key {quote_value(path[-1])}."
    if details["type"] == "extra_forbidden":
        model = document.accepted_types[path[:-1]].model
        hint = format_suggestion(path[-1], model.model_fields if model else ())
        return f"{_format_path(path[:-1])} has no key {quote_value(path[-1])}.{hint}"
    accepted = document.accepted_types[path]
    if _is_type_error(details) or accepted.choices == ("*",):
        return f"{name} must be {_format_types(accepted)}, not {_format_value(value)}."
    if details["type"] == "literal_error":
        return f"{name} cannot be {quote_value(value)}.{format_suggestion(value, accepted.choices)}"
    if details["type"] == "value_error":
        return f"{name} {context['error']}."
    for bound in _BOUND_NAMES.keys() & context.keys():
        return f"{name} must be {_BOUND_NAMES[bound]} {context[bound]:.15g}, not {value}."
    return f"{name} cannot be empty."


def _format_path(path: KeyPath) -> str:
    return ".".join(key for key in path if isinstance(key, str)) or "a policy"


def _format_types(accepted: AcceptedTypes) -> str:
    names = [_TYPE_NAMES[scalar] for scalar in accepted.scalars]
    if len(accepted.choices) == 1:
        names[accepted.scalars.index(str)] = quote_value(accepted.choices[0])
    names += ["a list"] * bool(accepted.item) + ["a mapping"] * bool(accepted.entry or accepted.model)
    return " or ".join(names)


def _format_value(value: Any) -> str:
    return {list: "a list", dict: "a mapping", type(None): "null"}.get(type(value)) or quote_value(value)
