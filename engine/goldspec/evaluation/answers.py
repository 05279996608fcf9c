"""Extract each answer from the schema's object, or from the markup that chat models add."""

from collections.abc import Callable

import polars as pl

from goldspec.evaluation.answer_fields import AnswerField
from goldspec.sources.formats.json_rows import format_json_path
from goldspec.text.normalization import unwrap_answer

FINISH_REASON = "finish_reason"
"""The column of each reply's finish reason: `stop`, `length` or `refusal`. Blank if there was no reply."""

_ANSWER = pl.col("answer")
_TERMINATOR = r"""[]})`*"'.。]$"""


def unwrap_answers(answers: pl.DataFrame, field: AnswerField) -> pl.DataFrame:
    """Replace each `answer` with its bare text.

    Adds `is_wrapped`, `is_terminated` (the reply ended with closing punctuation), and a column for each of
    the `field`'s extra keys that the answers' JSON objects contain.
    """
    answers = answers.with_columns(is_wrapped=False, is_terminated=_ANSWER.str.contains(_TERMINATOR))
    answers = _remove_wrappers(answers, unwrap_object if field.needs_key else field.head.unwrap_answer)
    objects = answers.select(pl.when(_ANSWER.str.starts_with("{")).then(_ANSWER)).to_series()
    if not (objects.count() or field.needs_key):
        return answers
    extra_columns = [
        objects.str.json_path_match(format_json_path([key])).alias(role)
        for role, key in field.extra_keys.items()
        if key != field.key and role not in answers
    ]
    answers = answers.with_columns(column for column in extra_columns if column.count())
    values = objects.str.json_path_match(format_json_path([field.key])).str.strip_chars()
    if field.needs_key:
        # A reply without the key is invalid, not missing.
        has_no_reason = (_ANSWER != "") & (pl.col(FINISH_REASON).fill_null("") == "")
        reason = pl.when(has_no_reason).then(pl.lit("stop")).otherwise(FINISH_REASON)
        answers = answers.with_columns(reason.alias(FINISH_REASON), answer=pl.lit(None, pl.String))
    return _remove_wrappers(
        answers.with_columns(answer=pl.coalesce(values, _ANSWER)), field.head.unwrap_answer
    )


def unwrap_object(reply: str) -> str:
    """Remove the markup, such as a code fence, around the JSON object in `reply`."""
    return unwrap_answer(reply, ())


def _remove_wrappers(answers: pl.DataFrame, unwrap: Callable[[str], str]) -> pl.DataFrame:
    replacements = {
        answer: inner
        for answer in answers["answer"].drop_nulls().unique()
        if (inner := unwrap(answer)) != answer
    }
    is_wrapped = pl.col("is_wrapped") | _ANSWER.is_in(list(replacements)).fill_null(False)
    return answers.with_columns(_ANSWER.replace(replacements), is_wrapped=is_wrapped)
