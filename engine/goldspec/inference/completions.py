"""Parse the body of a chat completion, as OpenAI and compatible servers write it."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from goldspec.evaluation.status import normalize_finish_reason
from goldspec.inference.dispatch import ModelResponse, Outcome, RequestFailure

_INTERRUPTED = re.compile("(?i)abort|cancel|error|insufficient_system_resource")


def parse_completion(text: str, head_names: Sequence[str]) -> Outcome:
    """Return the reply in the response body `text`, or the failure that the body reports."""
    try:
        return _parse_body(json.loads(text), head_names)
    except (ValueError, LookupError, TypeError, AttributeError):
        return RequestFailure(f"The reply is not a chat completion: {text[:200]}", "Check --base-url.")


def get_error_message(error: object) -> str:
    return str(error.get("message", error) if isinstance(error, dict) else error)[:300]


def _parse_body(body: Mapping[str, Any], head_names: Sequence[str]) -> Outcome:
    if error := body.get("error") or body["choices"][0].get("error"):
        return RequestFailure(f"The endpoint reports an error: {get_error_message(error)}", "Run it again.")
    choice, usage = body["choices"][0], body.get("usage") or {}
    raw_reason = choice.get("finish_reason")
    if _INTERRUPTED.match(raw_reason or ""):
        return RequestFailure(f"The endpoint interrupted the reply: {raw_reason}.", "Run it again.")
    finish_reason = normalize_finish_reason(raw_reason)
    message = choice["message"] if finish_reason == "stop" else choice.get("message") or {}
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    # Some servers return a schema-constrained reply in the reasoning field.
    reasoning = message.get("reasoning_content") or message.get("reasoning") or ""
    text = content.strip() or reasoning
    answer_object = _parse_answer_object(text, head_names)
    if message.get("refusal"):
        finish_reason = "refusal"
    elif answer_object and finish_reason == "length":
        finish_reason = "stop"
    raw_reply = {"message": message, "finish_reason": raw_reason, "model": body.get("model"), "usage": usage}
    return ModelResponse(
        answer=answer_object or content.strip(),
        finish_reason=finish_reason,
        served_model=body.get("model") or None,
        raw_reply=raw_reply | ({"logprobs": choice["logprobs"]} if choice.get("logprobs") else {}),
        input_tokens=_get_token_count(usage, "prompt_tokens"),
        output_tokens=_get_token_count(usage, "completion_tokens"),
        text=text,
    )


def _get_token_count(usage: Mapping[str, Any], key: str) -> int | None:
    return None if usage.get(key) is None else int(usage[key])


def _parse_answer_object(text: str, head_names: Sequence[str]) -> dict[str, object] | None:
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(value := json.loads(text), dict) and any(
            value.get(name) not in (None, "") for name in head_names
        ):
            return value
    return None
