"""Locate a head's answer in the text of a reply."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from goldspec.evaluation.answers import unwrap_object
from goldspec.heads.base import Head
from goldspec.prompts.answer_pattern import extract_last_match
from goldspec.text.normalization import remove_reasoning

_DECODER = json.JSONDecoder()


class Span(NamedTuple):
    """A range of character indexes."""

    start: int
    end: int


def find_answer_span(reply: str, head: Head, pattern: str | None) -> Span | None:
    """Return the span of `head`'s answer in `reply`, without quotes or markup, or None if it is unknown."""
    span = _find_last_match(reply, pattern) if pattern else Span(0, len(reply))
    if not span:
        return None
    text = remove_reasoning(reply[span.start : span.end].strip())
    is_object = (inner := unwrap_object(text)).startswith("{")
    inner = inner if is_object else head.unwrap_answer(text)
    if inner not in text:
        return None
    # Only punctuation follows an unwrapped answer, so it is the last occurrence.
    start = reply.rfind(inner, *span)
    return _find_member(reply, start, head.name) if is_object else Span(start, start + len(inner))


def _find_last_match(reply: str, pattern: str) -> Span | None:
    """Return the group's span, if `re` agrees with Polars, which extracts the answer but gives no offsets."""
    expected = pl.select(extract_last_match(pl.lit(reply), pattern)).item()
    with suppress(re.error):
        if (matches := list(re.finditer(pattern, reply))) and (matches[-1][1] or "").strip() == expected:
            return Span(*matches[-1].span(1))
    return None


def _find_member(reply: str, object_start: int, name: str) -> Span | None:
    """Return the span of the one top-level value under `name` in the JSON object at `object_start`."""
    spans, index = [], object_start + 1
    with suppress(ValueError, RecursionError):
        while not reply.startswith("}", _skip_separator(reply, index)):
            key, index = _DECODER.raw_decode(reply, _skip_separator(reply, index))
            start = _skip_separator(reply, index)
            value, index = _DECODER.raw_decode(reply, start)
            if key == name:
                spans.append(Span(start + 1, index - 1) if isinstance(value, str) else Span(start, index))
        return spans[0] if len(spans) == 1 else None
    return None


def _skip_separator(reply: str, index: int) -> int:
    return len(reply) - len(reply[index:].lstrip(" \t\r\n:,"))
