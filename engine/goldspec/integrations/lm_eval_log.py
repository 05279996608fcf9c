"""The reader of lm-eval samples files."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.errors import GoldspecError, quote_value
from goldspec.evaluation.harness_log import HarnessLog
from goldspec.sources.formats import get_extension, read_file
from goldspec.table.hashes import RECORD, STATE_HASH

ANSWER_PREFIX = "\nAnswer:"
_SAMPLES_FILE_NAME = re.compile(r"samples_(?P<task>.+)_(?P<timestamp>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")


def read_log(path: Path, read_options: ReadOptions) -> HarnessLog | None:
    """Read a samples file, or return None if `path` is not one."""
    header = read_file(path, read_options, {}).header if get_extension(path) == ".jsonl" else ()
    if not {"doc", "filtered_resps"} <= {*header}:
        return None
    rows = []
    samples = pl.concat(read_file(path, read_options, {"doc": "doc", "responses": "filtered_resps"}).batches)
    for row_number, doc_json, responses in samples.iter_rows():
        try:
            doc = json.loads(doc_json)
            record = doc[RECORD]
            answer = _get_answer(doc.get("choices") or record["labels"], json.loads(responses))
            rows.append((doc["id"], answer, doc.get(STATE_HASH), "1"))
        except (ValueError, TypeError, LookupError) as error:
            raise GoldspecError(
                f"{path}, row {row_number}: this is not a sample of a task that goldspec exported."
            ) from error
    # A policy's own prompt has its examples in `messages`, and lm-eval cannot add any.
    shot_count = record["shots"] if "messages" in doc else _read_shot_count(path)
    if shot_count is None and "arguments" in header and _has_examples(path, read_options):
        raise GoldspecError(
            f"{path}: the prompts have few-shot examples, and no results file gives their count. "
            "Keep lm-eval's samples_TASK_TIME.jsonl and results_TIME.json together, under those names."
        )
    # lm-eval does not log why a reply ended.
    finish_reasons = [None if answer is None else "stop" for _, answer, _, _ in rows]
    return HarnessLog(rows, {RECORD: record | {"shots": shot_count or 0}}, finish_reasons)


def _read_shot_count(samples_path: Path) -> int | None:
    """Return `n-shot` from the results file that has the same timestamp, or None if there is no such file."""
    if not (match := _SAMPLES_FILE_NAME.match(samples_path.name)):
        return None
    for path in sorted(samples_path.parent.iterdir()):
        if path.name.endswith(f"_{match['timestamp']}.json"):
            try:
                return int(json.loads(path.read_bytes())["n-shot"][match["task"]])
            except (OSError, ValueError, TypeError, LookupError) as error:
                raise GoldspecError(
                    f'{path}: cannot read "n-shot" of task {quote_value(match["task"])}. '
                    "Restore the results file that lm-eval wrote."
                ) from error
    return None


def _has_examples(path: Path, read_options: ReadOptions) -> bool:
    """Return whether the first sample's prompt has an answer prefix besides its own and its state's."""
    batch = next(iter(read_file(path, read_options, {"doc": "doc", "arguments": "arguments"}).batches))
    first_request = pl.col("arguments").str.json_path_match("$.gen_args_0.arg_0")
    doc_json, prompt = batch.select("doc", first_request.fill_null("")).row(0)
    # A chat prompt is logged as JSON, in which a newline is escaped.
    prompt_count, state_count = (
        text.replace("\\n", "\n").count(ANSWER_PREFIX) for text in (prompt, doc_json)
    )
    return bool(prompt_count > state_count + 1)


def _get_answer(labels: Sequence[str], responses: list[Any]) -> str | None:
    """Return the reply or the most likely label; None if a likelihood is NaN or all are -inf."""
    if isinstance(responses[0], str):
        return responses[0]
    likelihoods = [math.nan if response[0] is None else float(response[0]) for response in responses]
    if any(map(math.isnan, likelihoods)) or max(likelihoods) == -math.inf:
        return None
    return labels[likelihoods.index(max(likelihoods))]
