"""`run`: request a model's answer for each fixture of a split."""

import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from goldspec.artifacts.build import Build
from goldspec.config.policy import Policy
from goldspec.config.prompt import Prompt, PromptLike, load_prompt
from goldspec.errors import GoldspecError, quote_value, require_extra, translate_os_errors
from goldspec.evaluation.usage import Price, parse_price
from goldspec.inference.connection import Connection, resolve_connection
from goldspec.inference.dispatch import Sender, call_function
from goldspec.inference.logprobs import LOGPROB_FIELDS
from goldspec.inference.prediction_log import PredictionLog, open_log
from goldspec.inference.requests import RequestBuilder
from goldspec.inference.runner import Runner, RunSummary
from goldspec.inference.schema_limits import check_schema_limits
from goldspec.inference.stopper import EarlyStopper, create_stoppers
from goldspec.pipeline.task import Task
from goldspec.table.row_table import State
from goldspec.workflows.staleness import BuildLike, OutputDirectory, open_current_build

_DEFAULT_CONCURRENCY = 8
_RESERVED_FIELDS = ("model", "messages", "stream")


class _Target(NamedTuple):
    """What answers a run: a function, or the model `name` at `connection` with each request's `fields`."""

    name: str
    fields: Mapping[str, object]
    connection: Connection | None = None
    function: Callable[[State], object] | None = None


def run(
    policy: BuildLike,
    model: str | Callable[[State], object],
    base_url: str | None = None,
    name: str | None = None,
    split: str | None = None,
    shots: int | None = None,
    concurrency: int | None = None,
    options: Mapping[str, object] | None = None,
    schema: bool | None = None,
    timeout: float = 300,
    to: str | os.PathLike[str] = "runs",
    out: OutputDirectory = "generated",
    progress: Callable[[RunSummary], None] = lambda summary: None,
    api_key_env: str | None = None,
    resume: bool | None = None,
    prompt: PromptLike | None = None,
    dry_run: bool = False,
    price: Price | str | None = None,
    repeats: int = 1,
    logprobs: bool = False,
    stop_early: bool | EarlyStopper = False,
    reference: object = None,
    margin: float | None = None,
) -> RunSummary:
    """Request the answers that `<to>/<name>/<policy>.jsonl` does not have yet.

    Args:
        policy: A policy whose build is in `out`, or a conversion.
        model: A model name at a chat endpoint, or a function from a state to an answer. With
            several heads, it returns a mapping by head name.
        base_url: The endpoint. Default: `OPENAI_BASE_URL`.
        name: The run's directory under `to`. Default: the model's name.
        split: Default: `test`, or the only split other than `train`.
        shots: The number of train examples before each row. Default: the prompt's.
        concurrency: The number of requests in flight. Default: 8, or 1 for a function.
        options: Fields of each request. None removes a field.
        schema: Whether to send the answer's schema as `response_format`. Default: the prompt's.
        timeout: The timeout of each request, in seconds.
        progress: Called with the summary after each request.
        api_key_env: The environment variable that holds the endpoint's key.
        resume: Whether to reuse stored answers. If false, their file is renamed. Default: true for an
            endpoint, and false for a function, since a change to a function cannot be detected.
        prompt: A YAML file or a mapping that replaces the policy's `prompt`.
        dry_run: Whether to send and write nothing. The summary's `missing` is then the request count.
        price: The prices of a million input and output tokens, for the whole run. Default: the stored ones.
        repeats: The number of requests for each row.
        logprobs: Whether to store each answer's confidence, from the logprobs of its tokens.
        stop_early: Whether to stop once `gate` is decided. The command line passes its own stopper, which
            shares the error probability with those of the other policies.
        reference: With `stop_early`, a complete run: a predictions argument of `score`.
        margin: With `stop_early`, the loss that the run must rule out to pass.
    """
    if not isinstance(repeats, int) or repeats < 1:
        raise GoldspecError(f"--repeats must be an integer of at least 1, not {repeats!r}.")
    if not isinstance(model, str) and (shots or options or prompt is not None or dry_run or logprobs):
        raise GoldspecError(
            "A function receives only the state, so it takes no prompt, shots, options, dry_run or logprobs."
        )
    loaded_policy, build = open_current_build(policy, out)
    if isinstance(model, str):
        base_prompt = loaded_policy.prompt if prompt is None else load_prompt(prompt)
        builder = _create_builder(loaded_policy, build, base_prompt.override(shots, schema), split)
        options = {**(LOGPROB_FIELDS if logprobs else {}), **(options or {})}
        target = _resolve_endpoint(builder, model, options, base_url, api_key_env, dry_run)
        concurrency, resume = concurrency or _DEFAULT_CONCURRENCY, resume is not False
    else:
        builder = _create_builder(loaded_policy, build, Prompt().override(shots, schema), split)
        target = _Target(_get_function_name(model, name), {}, function=model)
    stopper = (
        stop_early
        if isinstance(stop_early, EarlyStopper)
        else create_stoppers([policy], stop_early, reference, margin, split, out).get(build.name)
    )
    identity, record = _create_record(builder, target)
    record |= {"repeats": repeats, "price": None if price is None else parse_price(price)}
    record |= {"stop_early": stopper.record._asdict()} if stopper else {}
    path = Path(to, _get_directory_name(name, target.name), f"{build.name}.jsonl")
    if dry_run:
        return _plan_dry_run(builder, target, identity, record, path, bool(resume))
    send = _create_sender(target, timeout, list(build.heads))
    with open_log(path, record) as log:
        if not resume:
            log.archive_answers()
        return Runner(builder, log, logprobs).run(identity, send, concurrency or 1, progress, stopper)


def _create_builder(policy: Policy, build: Build, prompt: Prompt, split: str | None) -> RequestBuilder:
    template = Task(policy, build.heads).get_prompt_template(build.manifest["state"], build.manifest["meta"])
    template = replace(template, prompt=prompt)
    template.validate()
    return RequestBuilder(template, build, build.resolve_split(split), policy.config.seed)


def _resolve_endpoint(
    builder: RequestBuilder,
    model: str,
    options: Mapping[str, object],
    base_url: str | None,
    api_key_env: str | None,
    dry_run: bool,
) -> _Target:
    template = builder.template
    schema = (
        template.get_json_schema(builder.build.name) if template.prompt.config.structured_output else None
    )
    fields = _build_fields(schema, options)
    if dry_run and not (base_url or os.environ.get("OPENAI_BASE_URL")):
        return _Target(model, fields)
    connection = resolve_connection(base_url, api_key_env)
    if schema and "response_format" not in options:
        check_schema_limits(schema, connection.url.hostname)
    return _Target(model, fields, connection)


def _create_record(builder: RequestBuilder, target: _Target) -> tuple[object, dict[str, object]]:
    """Return the run-level inputs of each request hash, and the record that the log stores."""
    run_record, fields = builder.create_run_record(), target.fields
    if target.function:
        run_record = run_record._replace(prompt=None)
    options = {key: fields[key] for key in sorted(fields) if key != "response_format"}
    identity = {
        "model": target.name,
        "endpoint": target.connection.public_url if target.connection else None,
        "options": json.loads(json.dumps(options)),
        "schema": "response_format" in fields,
        "shots": run_record.shots,
    }
    details = {"served_model": None, "state_columns": builder.build.manifest.get("state_columns")}
    return [identity, run_record.prompt], identity | run_record.to_dict() | details


def _plan_dry_run(
    builder: RequestBuilder,
    target: _Target,
    identity: object,
    record: Mapping[str, object],
    path: Path,
    resume: bool,
) -> RunSummary:
    # Stored answers belong to an endpoint, so a dry run without one reads an empty log.
    log_path = path if target.connection and resume else Path(os.devnull)
    log = PredictionLog(log_path, json.loads(json.dumps(record)), is_read_only=True)
    with translate_os_errors(path, "read"):
        summary, requests = Runner(builder, log).plan(identity)
    bodies = ({"model": target.name, "messages": request.messages, **target.fields} for request in requests)
    summary["path"], summary["request"] = str(path), next(bodies, None)
    return summary


def _create_sender(target: _Target, timeout: float, head_names: list[str]) -> Sender:
    if target.function:
        return partial(call_function, target.function)
    assert target.connection  # only a dry run may lack one
    require_extra("run", "openai")
    from goldspec.inference.client import ChatClient

    return ChatClient(
        target.connection, timeout, {"model": target.name, **target.fields}, head_names
    ).send_request


def _build_fields(schema: Mapping[str, object] | None, options: Mapping[str, object]) -> dict[str, object]:
    """Return the fields of each request, other than its model and messages."""
    for key in options:
        if key in _RESERVED_FIELDS:
            raise GoldspecError(f"--option cannot set {key}: run sets it.")
        if re.search("(?i)api.?key|authorization", key):
            raise GoldspecError(
                f"--option cannot set {key}: options are stored with the run. Use --api-key-env NAME."
            )
    fields: dict[str, object] = {"temperature": 0}
    if schema:
        json_schema = {"name": "answer", "strict": True, "schema": schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    return {key: value for key, value in {**fields, **options}.items() if value is not None}


def _get_function_name(function: Callable[[State], object], run_name: str | None) -> str:
    if inspect.iscoroutinefunction(function):
        raise GoldspecError("run cannot call an async function. Pass a plain one, with concurrency=N.")
    function_name = getattr(function, "__name__", "")
    if not (run_name or function_name.isidentifier()):
        raise GoldspecError("This function is anonymous. Name the run with name=.")
    return function_name if function_name.isidentifier() else "function"


def _get_directory_name(run_name: str | None, model_name: str) -> str:
    if run_name is None:
        return re.sub(r"[^\w.+-]+", "_", model_name).strip("._") or "model"
    if not run_name.strip(". ") or re.search(r"[/\\\0]", run_name):
        raise GoldspecError(f"--name {quote_value(run_name)} must be a directory name, not a path.")
    return run_name
