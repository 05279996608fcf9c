"""The reader of Inspect AI logs."""

import json
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from goldspec import limits
from goldspec.config.file_options import ReadOptions
from goldspec.errors import GoldspecError, get_first_line
from goldspec.evaluation.harness_log import HarnessLog
from goldspec.heads.multilabel import MultiLabelHead
from goldspec.sources.formats import get_extension, text
from goldspec.table.hashes import RECORD, STATE_HASH

_SAMPLE_KEYS = ("id", "epoch", "scores", "metadata", "choices", "output")
_JSON_LOG_PREFIX = re.compile(r'\s*\{\s*"version"\s*:.*"eval"\s*:', re.DOTALL)
_READ_ERRORS = (ValueError, RecursionError, EOFError, OSError, struct.error, zipfile.BadZipFile, zlib.error)
_ZIP_ZSTANDARD = 93
# The offset of the name length and the extra field length in a zip member's local header.
_LENGTHS_OFFSET = 26
# The exported scorer and the log reader both apply this before Inspect's own parse, which has no empty set
# and reads "None" as the letters N, O and E.
EMPTY_SET_PATTERN = r"""(?imx)
    ANSWER \s* :
    (?: \W* \Z
      | [^\w\n-]* (?: - | n/a | none (?:[ ]of[ ](?:the[ ]above|these|them) | [ ]appl(?:y|ies))? ) [^\w\n]* $
    )
    (?! [\s\S]* ANSWER \s* : )
"""
# Inspect's stop reasons for an incomplete reply. Any other is "stop".
FINISH_REASONS = {"max_tokens": "length", "model_length": "length", "content_filter": "refusal"}


def get_choice_letter(index: int) -> str:
    """Return Inspect's name for the choice at `index`: A to Z, then 1, 2 and so on."""
    return chr(ord("A") + index) if index < 26 else str(index - 25)


def read_log(path: Path, read_options: ReadOptions) -> HarnessLog | None:
    """Read the scored samples of a log, or return None if `path` is not one."""
    extension = get_extension(path)
    is_json = extension == ".json" and _JSON_LOG_PREFIX.match(text.read_prefix(path, read_options.encoding))
    if not is_json and extension != ".eval":
        return None
    try:
        log = json.loads(text.read_text(path, read_options.encoding)) if is_json else _read_eval_archive(path)
        metadata = log["eval"].get("metadata") or {}
        is_set = metadata.get(RECORD, {}).get("type") == MultiLabelHead.type
        rows, finish_reasons, usage = [], [], []
        for sample in log.get("samples") or ():
            if sample.get("scores"):
                answer, finish_reason = _parse_sample(sample, is_set)
                state_hash = (sample.get("metadata") or {}).get(STATE_HASH)
                rows.append((str(sample["id"]), answer, state_hash, str(sample["epoch"])))
                finish_reasons.append(finish_reason)
                usage.append(_parse_usage(sample.get("output") or {}))
    except _READ_ERRORS as error:
        raise GoldspecError(f"{path}: this Inspect log cannot be read: {get_first_line(error)}.") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise GoldspecError(f"{path}: this Inspect log has no multiple-choice samples.") from error
    if not rows:
        raise GoldspecError(f"{path}: no sample of this run was scored.")
    return HarnessLog(rows, metadata, finish_reasons, usage)


def _read_eval_archive(path: Path) -> dict[str, Any]:
    """Read an `.eval` log into the JSON log's structure. The last copy of a repeated sample is used."""
    with path.open("rb") as file, zipfile.ZipFile(file) as log:
        members = {member.filename: member for member in log.infolist()}
        unpacked_size = sum(member.file_size for member in members.values())
        if unpacked_size > limits.get_max_unpacked_bytes(path.stat().st_size):
            raise GoldspecError(f"{path}: unpacks to {unpacked_size:,} bytes, over the limit for its size.")
        header_member = members.get("header.json") or members["_journal/start.json"]
        header = json.loads(_read_member(file, log, header_member))
        samples = (
            json.loads(_read_member(file, log, member))
            for name, member in members.items()
            if name.startswith("samples/")
        )
        return {
            "eval": header["eval"],
            "samples": [{key: sample.get(key) for key in _SAMPLE_KEYS} for sample in samples],
        }


def _read_member(file: BinaryIO, log: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Decompress `member`. Inspect uses Zstandard, which `zipfile` lacks before Python 3.14."""
    import pyarrow as pa

    if member.compress_type != _ZIP_ZSTANDARD:
        return log.read(member)
    file.seek(member.header_offset + _LENGTHS_OFFSET)
    file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR)
    return bytes(pa.decompress(file.read(member.compress_size), member.file_size, "zstd", asbytes=True))


def _parse_usage(output: Mapping[str, Any]) -> tuple[float | None, ...]:
    """Return the input tokens, output tokens and latency. Inspect counts cached input tokens separately."""
    if not (usage := output.get("usage")):
        return None, None, output.get("time")
    input_tokens = sum(
        usage.get(f"input_tokens{suffix}") or 0 for suffix in ("", "_cache_read", "_cache_write")
    )
    return input_tokens, usage.get("output_tokens"), output.get("time")


def _parse_sample(sample: Mapping[str, Any], is_set: bool) -> tuple[str | None, str]:
    """Return the answer that Inspect scored, as labels, and the finish reason.

    The reply is not parsed again, so that the score equals Inspect's. For the same reason, a reply from
    which Inspect extracted an answer counts as complete. The scorer `replies` uses goldspec's parser, so
    its answer is the whole reply.
    """
    scores = sample["scores"]
    completions = (sample.get("output") or {}).get("choices") or [{}]
    finish_reason = FINISH_REASONS.get(completions[0].get("stop_reason", ""), "stop")
    if "replies" in scores:
        return scores["replies"].get("explanation") or "", finish_reason
    if "heads" in scores:
        answers = scores["heads"]["answer"]
        has_answer = any(answer is not None for answer in json.loads(answers).values())
        return (answers, "stop") if has_answer else (None, finish_reason)
    score = scores.get("choice_set") or scores.get("choice_text") or scores["choice"]
    reply = score.get("explanation") or ""
    if is_set and finish_reason == "stop" and re.search(EMPTY_SET_PATTERN, reply):
        return "[]", finish_reason
    labels = (sample.get("metadata") or {}).get("labels") or sample["choices"]
    labels_by_letter = {get_choice_letter(index): label for index, label in enumerate(labels)}
    letters = re.findall(r"\w+", score.get("answer") or "")
    selected = [labels_by_letter.get(letter, f"choice {letter}") for letter in letters]
    if not selected:
        return None, finish_reason
    return json.dumps(selected) if is_set else ", ".join(selected), "stop"
