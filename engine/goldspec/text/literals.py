"""Parsers for lists and mappings that were saved as JSON, Python or NumPy text."""

import ast
import json
import re
import warnings
from contextlib import suppress

from goldspec.errors import quote_value

NULL_LITERALS = ("null", "None", "nan")
_QUOTED = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'"""
_ITEM = re.compile(rf"""\s*(?:np\.\w+\()?({_QUOTED}|[^\s,'"()\[\]{{}}]+)\)?\s*,?""", re.DOTALL)
_PAIR = re.compile(rf"""\s*({_QUOTED}|[^\s,'":{{}}]+)\s*:\s*({_QUOTED}|[^\s,'":{{}}]+)\s*,?""", re.DOTALL)


class InvalidEscapeError(ValueError):
    """A quoted string has an invalid escape sequence."""


def parse_literal(text: str) -> object:
    """Parse `text` as JSON or as a Python literal of any depth. Return None if it is neither."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    return None


def parse_list(text: str) -> list[str] | None:
    """Parse `text` as a flat list, or return None. Numbers keep their spelling, and a null becomes ""."""
    if not text:
        return []
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text, parse_int=str, parse_float=str), list):
            json.dumps(values, ensure_ascii=False).encode()  # a lone surrogate raises a ValueError
            is_nested = any(isinstance(value, list | dict) for value in values)
            return None if is_nested else list(map(_format_json_scalar, values))
    with suppress(InvalidEscapeError):
        if text[0] + text[-1] == "[]":
            return parse_items(text[1:-1])
    return None


def parse_items(text: str) -> list[str] | None:
    """Parse the `text` between a list's brackets, or return None if it is malformed or elided by "...".

    A null becomes "". `ast.literal_eval` is unsuitable, since it reads NumPy's ['a' 'b'] as ['ab'].
    """
    items = _match_consecutive(_ITEM, text)
    if items is None or ("...",) in items:
        return None
    return ["" if item in NULL_LITERALS else _unquote_string(item) for (item,) in items]


def parse_pairs(text: str) -> dict[str, str] | None:
    """Parse the `text` between a flat mapping's braces, or return None if it is malformed."""
    pairs = _match_consecutive(_PAIR, text)
    return None if pairs is None else {_unquote_string(key): _unquote_string(value) for key, value in pairs}


def _format_json_scalar(value: object) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None or value != value else str(value)


def _match_consecutive(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]] | None:
    """Return the groups of consecutive matches of `pattern`, or None unless they cover all of `text`."""
    groups, position, text = [], 0, text.strip()
    while match := pattern.match(text, position):
        groups.append(match.groups())
        position = match.end()
    return groups if position == len(text) else None


def _unquote_string(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            is_json = item[0] == '"' and not re.search(r"\\[xU]", item.replace("\\\\", ""))
            # Encoding rejects a lone surrogate.
            return str(json.loads(item) if is_json else ast.literal_eval(item)).encode().decode()
    except (ValueError, SyntaxError) as error:
        raise InvalidEscapeError(f"{quote_value(item)} has an invalid escape sequence.") from error
