"""Derive each head's confidence and label probabilities from the logprobs of a reply's tokens."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from goldspec.errors import GoldspecError
from goldspec.evaluation.answer_fields import get_extra_keys
from goldspec.heads.base import CONFIDENCE, PROBABILITIES, Head
from goldspec.inference.answer_spans import Span, find_answer_span
from goldspec.inference.dispatch import ModelResponse
from goldspec.text.normalization import normalize_name

LOGPROB_FIELDS = {"logprobs": True, "top_logprobs": 20}
"""The request fields. 20 alternatives is the maximum at OpenAI."""

_CLOSING_MARKUP = rb"""[\s"'`*.,}]*"""

Token = Mapping[str, Any]


class LogprobReader:
    """Reads the logprobs of the `heads` that have `label_spellings`. `pattern` is the `answer_pattern`."""

    def __init__(self, heads: Mapping[str, Head], pattern: str | None = None) -> None:
        self._pattern, self._has_several_heads = pattern, len(heads) > 1
        self._heads = [head for head in heads.values() if head.label_spellings]
        if not self._heads:
            raise GoldspecError("--logprobs needs a head whose answer is a single label.")
        if not self._has_several_heads and normalize_name(self._heads[0].name) in (CONFIDENCE, PROBABILITIES):
            raise GoldspecError(f"--logprobs stores {self._heads[0].name}. Choose another head.name.")

    def read_fields(
        self, response: ModelResponse, statuses: Mapping[str, str]
    ) -> tuple[dict[str, object], bool]:
        """Return the log line's fields, null where unknown, and whether each `ok` answer has a confidence."""
        fields, is_complete = dict[str, object](), True
        for head in self._heads:
            confidence = probabilities = None
            if statuses[head.name] == "ok":
                # The server's logprobs may have any shape.
                with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
                    confidence, probabilities = self._read_head(response, head)
                is_complete &= confidence is not None
            keys = get_extra_keys(head, self._has_several_heads)
            fields |= {keys[CONFIDENCE]: confidence, keys[PROBABILITIES]: probabilities}
        return fields, is_complete

    def _read_head(self, response: ModelResponse, head: Head) -> tuple[float | None, dict[str, float] | None]:
        tokens = get_tokens(response)
        token_bytes = list(map(_get_bytes, tokens))
        span = find_answer_span(response.text, head, self._pattern)
        # The tokens may also spell reasoning, or a code fence that the server removed from the text.
        text_offset = b"".join(token_bytes).rfind(response.text.encode())
        if not span or text_offset < 0:
            return None, None
        answer = _decode_answer(response.text, span)
        if normalize_name(answer) not in map(normalize_name, head.label_spellings):
            return None, None
        start, end = (text_offset + len(response.text[:index].encode()) for index in span)
        offsets = [0, *accumulate(map(len, token_bytes))]
        # An empty token is the first part of the next character.
        indexes = [
            index
            for index, offset in enumerate(offsets[:-1])
            if offset < end and (offset >= start or offsets[index + 1] > start)
        ]
        # llama.cpp, whose tokens have an `id`, reports only the last token of a character that it splits.
        if not answer.isascii() and "id" in tokens[0] and (response.output_tokens or 0) > len(tokens):
            return None, None
        confidence = math.exp(sum(tokens[index]["logprob"] for index in indexes))
        if not confidence <= 1 + 1e-6:
            return None, None
        opening = token_bytes[indexes[0]][: start - offsets[indexes[0]]]
        return min(confidence, 1), _compute_probabilities(tokens[indexes[0]], opening, head.label_spellings)


def get_tokens(response: ModelResponse) -> Sequence[Token]:
    """Return the tokens of `response`, or none if the server returned no logprobs."""
    logprobs = (response.raw_reply or {}).get("logprobs")
    return (logprobs.get("content") or ()) if isinstance(logprobs, dict) else ()


def _get_bytes(token: Token) -> bytes:
    return token["token"].encode() if token.get("bytes") is None else bytes(token["bytes"])


def _decode_answer(text: str, span: Span) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{text[span.start : span.end]}"'))
    return text[span.start : span.end]


def _compute_probabilities(
    token: Token, opening: bytes, spellings: Mapping[str, str]
) -> dict[str, float] | None:
    """Sum the alternatives to the answer's first `token` by the label that each begins.

    Args:
        token: The answer's first token.
        opening: The bytes of `token` that precede the answer, such as a quote.
        spellings: The label of each spelling.

    Returns:
        None unless every label has an alternative, and no alternative could begin two labels.
    """
    alternatives = list(token.get("top_logprobs") or ())
    if _get_bytes(token) not in map(_get_bytes, alternatives):
        alternatives.append(token)
    probabilities, opening = dict[str, float](), opening.lstrip()
    for alternative in alternatives:
        prefix = _get_bytes(alternative).lstrip()
        labels = (
            _match_labels(prefix.removeprefix(opening), spellings) if prefix.startswith(opening) else set()
        )
        if len(labels) > 1 or (not labels and _get_bytes(alternative) == _get_bytes(token)):
            return None
        for label in labels:
            probabilities[label] = probabilities.get(label, 0) + math.exp(alternative["logprob"])
    if probabilities.keys() != set(spellings.values()) or not sum(probabilities.values()) <= 1.01:
        return None
    return {label: min(probabilities[label], 1) for label in spellings.values()}


def _match_labels(prefix: bytes, spellings: Mapping[str, str]) -> set[str]:
    """Return the labels with a spelling that `prefix` begins, or that it completes in any case."""
    return {
        label
        for spelling, label in spellings.items()
        if (prefix and spelling.encode().startswith(prefix))
        or re.fullmatch(re.escape(spelling.encode()) + _CLOSING_MARKUP, prefix, re.IGNORECASE)
    }
