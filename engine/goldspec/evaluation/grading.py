"""Grade one answer inside a harness. Exported tasks import these functions, so their signatures are fixed."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from goldspec.artifacts.run_record import RunRecord
from goldspec.evaluation.status import parse_reply
from goldspec.heads import create_head_from_record
from goldspec.heads.base import Head, RunContext
from goldspec.table.hashes import RECORD


def grade_reply(reply: str, doc: Mapping[str, Any]) -> bool:
    """Return whether `goldspec score` counts `reply` as correct for `doc`, a row of the lm-eval export."""
    run = RunRecord.from_dict(doc[RECORD])
    head = create_head_from_record({"type": run.type, "name": run.name}, run.labels)
    label = (doc.get("choices") or run.labels)[doc["label"]]
    return _is_correct(head, reply, "stop", doc, pl.lit(run.labels.index(label)))


def grade_heads(
    reply: str, finish_reason: str, fixture_json: str, config: Mapping[str, Any]
) -> dict[str, bool | None]:
    """Return whether `goldspec score` counts `reply` as correct for each head, or None if it has no gold.

    Args:
        fixture_json: The fixture's `expected`, and the keys and state fields that the heads add.
        config: The `answer_pattern`, and `heads`: the manifest's `head` and `enum` of each.
    """
    fixture, scores = json.loads(fixture_json), dict[str, bool | None]()
    pattern, needs_key = config["answer_pattern"], len(config["heads"]) > 1
    for entry in config["heads"]:
        head = create_head_from_record(entry["head"], entry["enum"])
        scores[head.name] = None
        if (value := fixture["expected"][head.name]) is not None:
            gold = head.encode_expected(pl.lit(value, head.dtype))
            scores[head.name] = _is_correct(head, reply, finish_reason, fixture, gold, pattern, needs_key)
    return scores


def grade_value(
    value: object, expected: object, fixture: Mapping[str, Any], head_record: Mapping[str, Any]
) -> tuple[object, bool]:
    """Return one field of a JSON reply as a log should store it, and whether `goldspec score` accepts it.

    Args:
        value: The field's value, or None if the reply has no valid one.
        expected: The head's value in the fixture's `expected`.
        fixture: The fixture's keys that the head adds, such as `accepted`.
        head_record: The head's entry in the manifest.
    """
    if value is None:
        return None, False
    head = create_head_from_record(head_record, ())
    answer, gold = head.encode_answer(value), head.encode_expected(pl.lit(expected, head.dtype))
    return answer, _is_correct(head, json.dumps({head.name: answer}), "stop", fixture, gold)


def _is_correct(
    head: Head,
    reply: str,
    finish_reason: str,
    fixture: Mapping[str, Any],
    gold: pl.Expr,
    pattern: str | None = None,
    needs_key: bool = False,
) -> bool:
    """Score `reply` against `gold`, which is in the head's encoding."""
    # Whether numbers are indexes cannot be judged from one reply. `goldspec score` checks the whole log.
    head = head.adapt_to_run(RunContext((), (), False, {}, has_prompt=True))
    if (row := parse_reply(reply, finish_reason, fixture, head, pattern, needs_key)) is None:
        return False
    fields = [pl.Series(key, [{head.name: fixture[key][head.name]}]) for key in head.fixture_fields]
    return bool(head.score_rows(row.with_columns(*fields, expected=gold))["is_correct"].item())
