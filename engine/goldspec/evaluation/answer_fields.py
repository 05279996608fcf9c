"""Locate each head's answer in a set of predictions."""

from collections.abc import Sequence
from typing import NamedTuple

from goldspec.artifacts.build import Build
from goldspec.artifacts.run_record import RunRecord
from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.heads.base import CONFIDENCE, PROBABILITIES, Head


class AnswerField(NamedTuple):
    """The location of one `head`'s answers in the predictions.

    Attributes:
        key: The column, or the key of a JSON object, that holds them.
        extra_keys: The column or key for each of the head's `extra_answer_keys`.
        run: The run's record of this head.
        needs_key: Whether a reply answers several heads, so that only the value under `key` is this head's.
    """

    head: Head
    key: str
    extra_keys: dict[str, str]
    run: RunRecord | None = None
    needs_key: bool = False


def get_extra_keys(head: Head, has_other_heads: bool) -> dict[str, str]:
    """Return `AnswerField.extra_keys`. If `has_other_heads`, confidence keys end in `.<head name>`."""
    return {
        key: f"{key}.{head.name}" if has_other_heads and key in (CONFIDENCE, PROBABILITIES) else key
        for key in head.extra_answer_keys
    }


def locate_answers(
    build: Build, heads: Sequence[Head], run: RunRecord | None, location: str
) -> list[AnswerField]:
    """Return the field for each of the `heads` of `build`, in predictions that have the record `run`."""
    if not run:
        has_other_heads = len(build.heads) > 1
        return [
            AnswerField(head, head.name, get_extra_keys(head, has_other_heads), None, len(heads) > 1)
            for head in heads
        ]
    head_runs = {head_run.name: head_run for head_run in run.heads or [run]}
    if not run.heads and len(heads) == 1 and run.name not in build.heads:
        # The run's policy used a different name for the head.
        head_runs = {heads[0].name: run}
    if missing_names := [head.name for head in heads if head.name not in head_runs]:
        raise GoldspecError(
            f"{location}: this run has no answers for the head {quote_value(missing_names[0])}, only for "
            f"{format_list(head_runs)}. Select a head with --head, or run this policy."
        )
    has_other_heads = bool(run.heads)
    return [
        AnswerField(
            head,
            head_runs[head.name].name,
            get_extra_keys(head, has_other_heads),
            head_runs[head.name],
            has_other_heads,
        )
        for head in heads
    ]
