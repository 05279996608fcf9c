"""The client for an OpenAI-compatible chat endpoint."""

import json
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import openai

from goldspec.errors import get_first_line
from goldspec.inference.completions import get_error_message, parse_completion
from goldspec.inference.connection import DEFAULT_KEY_VARIABLE, Connection
from goldspec.inference.dispatch import ModelResponse, Outcome, RequestFailure
from goldspec.inference.requests import ModelRequest

INITIAL_RETRY_SECONDS = 0.5
_MAX_RETRY_SECONDS = 60
_MAX_RETRIES = 3
_MIN_REDACTED_KEY_LENGTH = 8
_REFUSAL_CODES = ("content_filter", "content_policy_violation")


class ChatClient:
    """Sends chat requests. `fields` are the request's fields other than its messages."""

    def __init__(
        self, connection: Connection, timeout: float, fields: Mapping[str, object], head_names: Sequence[str]
    ) -> None:
        self._connection, self._fields, self._head_names = connection, fields, head_names
        # The `openai` package would also retry a timeout, and the server may bill every attempt.
        self._client = openai.OpenAI(
            api_key=connection.api_key or "none",
            base_url=connection.url._replace(query="", fragment="").geturl(),
            default_query=connection.query,
            timeout=timeout,
            max_retries=0,
        )
        if not connection.is_default_host:
            # The package fills these from OPENAI_* environment variables.
            self._client.organization = self._client.project = None

    def send_request(self, request: ModelRequest) -> Outcome:
        """Post `request`, retrying rate limits, server errors and lost connections."""
        body, retry_count = {**self._fields, "messages": request.messages}, 0
        while True:
            start_time = time.perf_counter()
            try:
                # The typed `create` method spends longer validating the request than sending it.
                text = self._client.post("/chat/completions", cast_to=str, body=body)
            except openai.APIError as error:
                outcome = self._convert_error(error)
                if retry_count == _MAX_RETRIES or not _is_retryable(error, outcome):
                    return _add_latency(outcome, start_time)
                time.sleep(_get_retry_seconds(error, retry_count))
                retry_count += 1
            else:
                redacted_text = self._redact_key(text)
                # A key that the request itself contains is an ordinary word, and may be part of the answer.
                is_word = redacted_text != text and self._connection.api_key in json.dumps(body)
                outcome = parse_completion(text if is_word else redacted_text, self._head_names)
                return _add_latency(outcome, start_time)

    def _convert_error(self, error: openai.APIError) -> Outcome:
        if isinstance(error, openai.APITimeoutError):
            return RequestFailure("The request timed out.", "Check --base-url, or raise --timeout.")
        if not isinstance(error, openai.APIStatusError):
            reason = self._redact_key(get_first_line(error.__cause__ or error))
            cause = f"The endpoint cannot be reached: {reason}."
            return RequestFailure(cause, "Check --base-url.", is_fatal_if_first=True)
        message = get_error_message(json.loads(self._redact_key(json.dumps(error.body))))
        status, cause = error.status_code, f"HTTP {error.status_code}: {message}"
        if error.code in _REFUSAL_CODES:
            return ModelResponse("", "refusal", raw_reply={"error": {"code": error.code, "message": message}})
        if status == 402 or "insufficient_quota" in (error.code, error.type):
            return RequestFailure(
                cause, "The account has no credit or quota left. Check its billing.", "fatal"
            )
        if status in (401, 403):
            return RequestFailure(cause, self._get_key_remedy(), "fatal" if status == 401 else "row", True)
        if status in (404, 405) or error.code == "model_not_found":
            return RequestFailure(cause, "Check --model, and --base-url, which often ends in /v1.", "fatal")
        if status in (400, 413, 422):
            remedy = "Check --model. If a field is rejected, try --no-schema or --option temperature="
            return RequestFailure(cause, remedy, "row")
        return RequestFailure(cause, "Try again later, or lower --concurrency.")

    def _get_key_remedy(self) -> str:
        if self._connection.key_variable:
            return f"Check {self._connection.key_variable}."
        return (
            f"No key was sent: {DEFAULT_KEY_VARIABLE} goes only to api.openai.com and to OPENAI_BASE_URL. "
            "Name the variable that holds this endpoint's key with --api-key-env NAME."
        )

    def _redact_key(self, text: str) -> str:
        """Redact the API key, which some servers echo. A short key is a placeholder, and is not redacted."""
        key = self._connection.api_key
        return text.replace(key, "[key]") if len(key) >= _MIN_REDACTED_KEY_LENGTH else text


def _add_latency(outcome: Outcome, start_time: float) -> Outcome:
    latency = time.perf_counter() - start_time
    return outcome._replace(latency=latency) if isinstance(outcome, ModelResponse) else outcome


def _is_retryable(error: openai.APIError, outcome: Outcome) -> bool:
    is_transient = isinstance(outcome, RequestFailure) and outcome.scope == "transient"
    return is_transient and not isinstance(error, openai.APITimeoutError)


def _get_retry_seconds(error: openai.APIError, retry_count: int) -> float:
    """Return the `Retry-After` delay, or else an exponential backoff with jitter."""
    if isinstance(error, openai.APIStatusError):
        for header, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
            with suppress(KeyError, ValueError):
                if 0 < (seconds := float(error.response.headers[header]) * scale) <= _MAX_RETRY_SECONDS:
                    return seconds
    return INITIAL_RETRY_SECONDS * 2.0**retry_count * random.uniform(0.75, 1)
