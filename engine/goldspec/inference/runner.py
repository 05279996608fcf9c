"""Request the answers that a prediction log lacks, and store each with its status."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import takewhile
from typing import Any, NotRequired, TypedDict

from jsonschema import Draft202012Validator

from goldspec.errors import quote_value
from goldspec.evaluation.answer_fields import get_extra_keys
from goldspec.evaluation.answers import FINISH_REASON, unwrap_object
from goldspec.evaluation.prediction_table import PREDICTION
from goldspec.evaluation.status import STATUSES, combine_statuses, parse_reply
from goldspec.evaluation.usage import UNKNOWN_USAGE, Usage
from goldspec.heads.base import Head
from goldspec.inference.completions import parse_completion
from goldspec.inference.dispatch import ModelResponse, Outcome, RequestFailure, Sender, send_requests
from goldspec.inference.logprobs import LogprobReader, get_tokens
from goldspec.inference.prediction_log import RUN_CONFLICT_HINT, PredictionLog
from goldspec.inference.request_order import iter_pending_requests
from goldspec.inference.requests import ModelRequest, RequestBuilder
from goldspec.inference.stopper import EarlyStopper, Verdict
from goldspec.table.row_table import State


class RunSummary(TypedDict):
    """What `run` returns.

    `answered`, `missing` and `statuses` count each of the split's `rows` once per repeat. The other counts
    are of this call's requests: `failures` by cause, `schema_ignored` the complete replies that the schema
    does not allow, and with `logprobs`, the replies that have none (`logprobs_missing`) or whose logprobs
    give no confidence for a usable answer (`logprobs_unmatched`).
    `usage` covers every stored answer of the split, and is set when the run ends.
    A dry run has `request`: the body of the first request, or None if no answer is missing.
    With `stop_early`, `verdict` is the sequential test's, or None if it is undecided or no answer is missing.
    """

    policy: str
    split: str
    path: str
    rows: int
    repeats: int
    answered: int
    missing: int
    statuses: dict[str, int]
    asked: int
    failures: dict[str, int]
    schema_ignored: int
    logprobs_missing: int
    logprobs_unmatched: int
    tokens_in: int
    tokens_out: int
    usage: Usage
    request: NotRequired[dict[str, object] | None]
    verdict: NotRequired[Verdict | None]


class Runner:
    """Sends the requests of `builder`, and appends the answers to `log`."""

    def __init__(self, builder: RequestBuilder, log: PredictionLog, logprobs: bool = False) -> None:
        self._builder, self._log, self._heads = builder, log, builder.build.heads
        schema = builder.template.get_json_schema()
        self._validator = Draft202012Validator(schema) if log.run_metadata["schema"] else None
        pattern = log.run_metadata.get("answer_pattern")
        self._logprob_reader = LogprobReader(self._heads, pattern) if logprobs else None
        self._get_status = lru_cache(4096)(self._compute_status)

    def plan(self, identity: object) -> tuple[RunSummary, Iterator[ModelRequest]]:
        """Load the log, and return its summary and the pending requests.

        `identity` has the run-level inputs of each request hash.
        """
        builder, log = self._builder, self._log
        fixtures = builder.hash_fixtures(identity)
        dropped_ids: dict[str, str | None] = dict.fromkeys(builder.build.read_dropped_ids(builder.split))
        request_hashes = dropped_ids | dict(fixtures.select("id", "request_hash").iter_rows())
        log.load_answers(request_hashes, self._parse_line)
        repeats = log.run_metadata.get("repeats", 1)
        keys = ((row_id, epoch) for row_id in fixtures["id"] for epoch in range(1, repeats + 1))
        statuses = Counter(log.statuses.get(key, "missing") for key in keys)
        summary = RunSummary(
            policy=builder.build.name,
            split=builder.split,
            path=str(log.path),
            rows=fixtures.height,
            repeats=repeats,
            answered=statuses.total() - statuses["missing"],
            missing=statuses["missing"],
            statuses={status: statuses[status] for status in STATUSES},
            asked=0,
            failures={},
            schema_ignored=0,
            logprobs_missing=0,
            logprobs_unmatched=0,
            tokens_in=0,
            tokens_out=0,
            usage=UNKNOWN_USAGE,
        )
        gaps_first = "stop_early" in log.run_metadata
        return summary, iter_pending_requests(builder, fixtures, repeats, log.statuses, gaps_first)

    def run(
        self,
        identity: object,
        send: Sender,
        concurrency: int,
        progress: Callable[[RunSummary], None],
        stopper: EarlyStopper | None,
    ) -> RunSummary:
        """Request the missing answers through `send`, until `stopper` stops."""
        summary, requests = self.plan(identity)
        if stopper:
            stopper.update(self._log.path, summary["answered"], summary["repeats"])
            requests = takewhile(lambda _: not stopper.is_stopped, requests)
        send = partial(self._send_request, send)
        for request, outcome in send_requests(send, requests, concurrency, bool(self._log.statuses)):
            summary["asked"] += 1
            if isinstance(outcome, RequestFailure):
                summary["failures"][outcome.cause] = summary["failures"].get(outcome.cause, 0) + 1
            else:
                self._store_response(request, outcome, summary)
            if stopper:
                stopper.record_outcome(request, outcome)
                stopper.update(self._log.path, summary["answered"], summary["repeats"])
            progress(summary)
        if stopper:
            is_partial = summary["answered"] and summary["missing"]
            summary["verdict"] = stopper.finish(self._log.path, summary["repeats"]) if is_partial else None
        summary["usage"] = self._log.summarize_usage(self._row_indexes)
        return summary

    def _send_request(self, send: Sender, request: ModelRequest) -> Outcome:
        """Send `request`, and turn a reply from another served model into a fatal failure."""
        outcome, record = send(request), self._log.run_metadata
        if isinstance(outcome, ModelResponse) and outcome.served_model:
            record["served_model"] = expected = record["served_model"] or outcome.served_model
            if outcome.served_model != expected:
                cause = (
                    f"{self._log.path}: served model mismatch: stored {quote_value(expected)}, "
                    f"current {quote_value(outcome.served_model)}"
                )
                return RequestFailure(cause, RUN_CONFLICT_HINT, "fatal")
        return outcome

    def _store_response(self, request: ModelRequest, response: ModelResponse, summary: RunSummary) -> None:
        answer = json.loads(json.dumps(response.answer, default=_to_json))
        fields = _extract_fields(answer, self._heads)
        fields |= {name: head.encode_answer(fields[name]) for name, head in self._heads.items()}
        statuses = self._get_statuses(fields, response.finish_reason, request.state)
        status = combine_statuses(list(statuses.values()))
        if len(statuses) > 1:
            fields |= {f"status.{name}": value for name, value in statuses.items()}
            if status != "ok" and not response.raw_reply:
                response = response._replace(raw_reply={"value": answer})
        if self._logprob_reader:
            confidence_fields, is_complete = self._logprob_reader.read_fields(response, statuses)
            fields |= confidence_fields
            summary["logprobs_missing"] += not get_tokens(response)
            summary["logprobs_unmatched"] += bool(get_tokens(response)) and not is_complete
        self._log.append_answer(request, response, fields, status)
        summary["answered"] += 1
        summary["missing"] -= 1
        summary["statuses"][status] += 1
        summary["statuses"]["missing"] -= 1
        summary["tokens_in"] += response.input_tokens or 0
        summary["tokens_out"] += response.output_tokens or 0
        if self._validator and response.finish_reason == "stop" and response.answer != "":
            summary["schema_ignored"] += not self._validator.is_valid(response.answer)

    def _get_statuses(self, fields: Mapping[str, object], finish_reason: str, state: State) -> dict[str, str]:
        return {
            name: self._get_status(
                name,
                _format_answer(fields[name]),
                finish_reason,
                json.dumps({key: state[key] for key in head.state_dtypes}),
            )
            for name, head in self._heads.items()
        }

    @cached_property
    def _row_indexes(self) -> dict[str, int]:
        return {row_id: index for index, row_id in enumerate(self._builder.fixtures["id"])}

    def _parse_line(self, line: Mapping[str, Any]) -> tuple[str, Mapping[str, object]] | None:
        """Return the status and confidence fields of the stored `line` under the current answer pattern."""
        if (index := self._row_indexes.get(line["id"])) is None:
            return None
        statuses = self._get_statuses(line, line[FINISH_REASON], self._builder.fixtures["state"][index])
        fields: Mapping[str, object] = {}
        if self._logprob_reader:
            body = {"choices": [line["raw_reply"]], "usage": line["raw_reply"].get("usage")}
            if isinstance(response := parse_completion(json.dumps(body), list(self._heads)), ModelResponse):
                fields, _ = self._logprob_reader.read_fields(response, statuses)
        return combine_statuses(list(statuses.values())), fields

    def _compute_status(self, head_name: str, answer: str | None, finish_reason: str, state_json: str) -> str:
        pattern = self._log.run_metadata.get("answer_pattern")
        row = parse_reply(answer, finish_reason, json.loads(state_json), self._heads[head_name], pattern)
        return "invalid" if row is None else str(row["status"].item())


def _extract_fields(answer: object, heads: Mapping[str, Head]) -> dict[str, object]:
    """Return each head's value in `answer` under the head's name, with any extra answer keys."""
    if len(heads) == 1:
        [name] = heads
        if isinstance(answer, dict) and name not in answer and PREDICTION in answer:
            answer = answer | {name: answer[PREDICTION]}
        elif not (isinstance(answer, dict) and name in answer):
            return {name: answer}
    elif isinstance(answer, str):
        with suppress(ValueError, RecursionError):
            answer = json.loads(unwrap_object(answer.strip()))
    values = answer if isinstance(answer, dict) else {}
    extra_keys = [key for head in heads.values() for key in get_extra_keys(head, len(heads) > 1).values()]
    return {name: values.get(name) for name in heads} | {
        key: values[key] for key in extra_keys if key in values
    }


def _format_answer(answer: object) -> str | None:
    return answer if answer is None or isinstance(answer, str) else json.dumps(answer)


def _to_json(value: Any) -> object:
    """Convert a set, a mapping or a NumPy value, which a function may return, to a JSON type."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
