"""Assign each answer its status, by one rule for runs, harness logs and plain tables."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import polars as pl

from goldspec.errors import GoldspecError
from goldspec.evaluation.answer_fields import AnswerField
from goldspec.evaluation.answers import FINISH_REASON, unwrap_answers
from goldspec.heads.base import Head
from goldspec.prompts.answer_pattern import NO_MATCH, extract_last_match

Status = Literal["ok", "invalid", "refused", "truncated", "missing"]
FinishReason = Literal["stop", "length", "refusal"]
STATUSES: tuple[Status, ...] = get_args(Status)

PLACEHOLDERS = {"refused": "(refused)", "truncated": "(cut off)", "invalid": "(empty)"}
"""The text that reports show instead of an answer. Runs of release 0.2.0 store these as the answer."""

_ANSWER, _FINISH_REASON, _STATUS = pl.col("answer"), pl.col(FINISH_REASON), pl.col("status")
_TOKEN_LIMIT_REASONS = re.compile("(?i)length|max_tokens|model_length|model_context_window")
_REFUSAL_REASONS = re.compile("(?i)content_filter|refusal|safety|sensitive|recitation|prohibited|blocklist")


def normalize_finish_reason(reason: str | None) -> FinishReason:
    """Map a provider's or harness's finish `reason` to a `FinishReason`."""
    if _TOKEN_LIMIT_REASONS.match(reason or ""):
        return "length"
    return "refusal" if _REFUSAL_REASONS.match(reason or "") else "stop"


def assign_statuses(rows: pl.DataFrame, head: Head, location: str) -> pl.DataFrame:
    """Parse each unwrapped `answer`, and add `status`, `prediction` and `is_usable`.

    A reply that reached the token limit is usable if it is a complete answer and not a prefix of another.
    Afterwards, `answer` is blank only where the status is `missing`, or the head accepts an empty answer.
    """
    rows = rows.with_columns(pl.col("answer", FINISH_REASON).fill_null(""), has_answer=_ANSWER.is_not_null())
    is_refused = (_FINISH_REASON == "refusal") | (PLACEHOLDERS["refused"] == _ANSWER)
    hit_token_limit = (_FINISH_REASON == "length") | (PLACEHOLDERS["truncated"] == _ANSWER)
    is_prefix = hit_token_limit & ~pl.col("is_terminated") & head.can_continue(_ANSWER)
    candidates = rows.with_columns(
        pl.col("has_answer") & ~is_refused & ~is_prefix & (_ANSWER != NO_MATCH)
    ).with_columns(answer=pl.when("has_answer").then(_ANSWER).otherwise(pl.lit("")))
    status = (
        pl.when("is_usable")
        .then(pl.lit("ok"))
        .when(is_refused)
        .then(pl.lit("refused"))
        .when(hit_token_limit)
        .then(pl.lit("truncated"))
        .when(_ANSWER == "", _FINISH_REASON == "")
        .then(pl.lit("missing"))
        .otherwise(pl.lit("invalid"))
    )
    rows = (
        head.parse_predictions(candidates, location).with_columns(rows["answer"]).with_columns(status=status)
    )
    has_placeholder = _STATUS.is_in(["refused", "truncated"]) | (_ANSWER == "")
    placeholder = _STATUS.replace_strict(PLACEHOLDERS, default="")
    return rows.with_columns(answer=pl.when(has_placeholder).then(placeholder).otherwise(_ANSWER))


def apply_pattern(replies: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """Extract the `pattern` match from each reply. A blank match is an answer; a blank cell is missing."""
    reply, reason = pl.col("answer"), pl.col(FINISH_REASON)
    has_reply = (reply != "") | (reason != "")
    match = (
        pl.when(reply.is_in(list(PLACEHOLDERS.values())))
        .then(reply)
        .otherwise(extract_last_match(reply, pattern))
    )
    return replies.with_columns(
        pl.when(has_reply, reason == "").then(pl.lit("stop")).otherwise(reason).alias(FINISH_REASON),
        answer=pl.when(has_reply).then(match),
    )


def parse_reply(
    reply: str | None,
    finish_reason: str,
    state: Mapping[str, object],
    head: Head,
    pattern: str | None = None,
    needs_key: bool = False,
) -> pl.DataFrame | None:
    """Apply `assign_statuses` to one `reply`. `state` must have the fields that `head` adds to the state.

    If `pattern` is set, it extracts the answer from `reply`. `needs_key` is that of `AnswerField`.

    Returns:
        A frame of one row, or None if the head rejects the reply's form, such as a bare index.
    """
    row = pl.DataFrame(
        {"answer": pl.Series([reply], dtype=pl.String).str.strip_chars(), FINISH_REASON: [finish_reason]}
    )
    row = apply_pattern(row, pattern) if pattern else row
    fields = {name: state[name] for name in head.state_dtypes}
    row = row.with_columns(pl.Series("state", [fields], pl.Struct(head.state_dtypes)))
    try:
        return assign_statuses(
            unwrap_answers(row, AnswerField(head, head.name, {}, needs_key=needs_key)), head, ""
        )
    except GoldspecError:
        return None


def combine_statuses(statuses: Sequence[str]) -> str:
    """Return the status of a row from those of its heads: the last in `STATUSES` that any has."""
    return max(statuses, key=STATUSES.index)


def count_statuses(rows: pl.DataFrame) -> dict[str, int]:
    """Return the number of `rows` with each status, including zeros."""
    return dict.fromkeys(STATUSES, 0) | dict(rows["status"].value_counts().iter_rows())


def format_unusable_counts(status_counts: Mapping[str, int]) -> str:
    """Format the counts of every status but `ok`, such as `2 invalid, 1 missing`, or `0`."""
    counts = (f"{count:,} {status}" for status, count in status_counts.items() if count and status != "ok")
    return ", ".join(counts) or "0"
