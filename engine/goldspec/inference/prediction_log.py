"""A run's prediction log: one JSON line per answer, flushed as soon as the answer arrives."""

import json
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from goldspec.artifacts.run_record import RunRecord
from goldspec.errors import GoldspecError, translate_os_errors
from goldspec.evaluation.answers import FINISH_REASON
from goldspec.evaluation.usage import USAGE_COLUMNS, Usage, compute_usage
from goldspec.inference.dispatch import ModelResponse
from goldspec.inference.requests import ModelRequest
from goldspec.table.hashes import RECORD, STATE_HASH

RUN_CONFLICT_HINT = "Pass another --name, or delete that file."
_UNCOMPARED_KEYS = (
    "answer_pattern",
    "labels",
    "price",
    "repeats",
    "served_model",
    "state_columns",
    "stop_early",
)

LineParser = Callable[[Mapping[str, Any]], tuple[str, Mapping[str, object]] | None]
"""Returns a stored line's status and confidence fields, or None if its row is not a fixture."""


@dataclass
class PredictionLog:
    """An open log.

    Attributes:
        run_metadata: The model, endpoint, prompt and heads of the run, stored on every line.
        statuses: The status of each answer that `load_answers` found, by fixture id and epoch.
        is_read_only: Whether loading leaves the file unchanged.
    """

    path: Path
    run_metadata: dict[str, Any]
    statuses: dict[tuple[str, int], str] = field(default_factory=dict)
    is_read_only: bool = False
    _has_labels: bool = False
    _usage: list[tuple[str, tuple[object, ...]]] = field(default_factory=list)

    @cached_property
    def _keys(self) -> dict[str, str]:
        return RunRecord.from_dict(self.run_metadata).get_log_keys()

    @property
    def _temporary_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.tmp")

    def append_answer(
        self, request: ModelRequest, response: ModelResponse, fields: Mapping[str, object], status: str
    ) -> None:
        """Append a line with the answer's `fields`, its `status`, and the request and state hashes."""
        line = {"id": request.id, **fields}
        details = {
            self._keys["epoch"]: request.epoch,
            self._keys["status"]: status,
            FINISH_REASON: response.finish_reason,
            self._keys["input_tokens"]: response.input_tokens,
            self._keys["output_tokens"]: response.output_tokens,
            self._keys["latency"]: round(response.latency, 6),
            **({"raw_reply": response.raw_reply} if response.raw_reply else {}),
            STATE_HASH: request.state_hash,
            "request_hash": request.request_hash,
            # Only one line lists the labels, which may be many.
            RECORD: self.run_metadata | {"labels": None} if self._has_labels else self.run_metadata,
        }
        with self.path.open("ab") as file:
            file.write(_encode_line(line | details | line))
        self._has_labels = True
        self._record_usage(line | details)

    def archive_answers(self) -> None:
        """Rename the log file, if it exists, to the first unused `<policy>.<number>.jsonl`."""
        if self.path.exists():
            paths = (self.path.with_suffix(f".{number}.jsonl") for number in count(1))
            self.path.rename(next(path for path in paths if not path.exists()))

    def load_answers(self, request_hashes: Mapping[str, str | None], parse_line: LineParser) -> None:
        """Load the stored answers whose requests are unchanged.

        Any other line moves to `<policy>.superseded.jsonl`.

        Args:
            request_hashes: The current hash for each id of the split, or None for a dropped row.
            parse_line: Applied to each line that was stored under another answer pattern.
        """
        superseded_indexes, has_outdated_lines = set(), False
        for index, row in enumerate(self._iter_rows()):
            record = row[RECORD]
            self._check_record(record, "request_hash" in row)
            self.run_metadata["served_model"] = self.run_metadata["served_model"] or record["served_model"]
            self.run_metadata["price"] = self.run_metadata.get("price") or record.get("price")
            has_outdated_lines |= self._update_line(row, parse_line)
            if request_hashes.get(row["id"], "") in (row["request_hash"], None):
                self.statuses[row["id"], row.get(self._keys["epoch"], 1)] = row[self._keys["status"]]
                self._has_labels |= bool(record["labels"])
                self._record_usage(row)
            else:
                self._check_key(record, "state_columns")
                superseded_indexes.add(index)
        if self.is_read_only:
            return
        if superseded_indexes:
            self._move_lines(superseded_indexes)
        if has_outdated_lines:
            self._update_lines(parse_line)

    def summarize_usage(self, ids: Container[str]) -> Usage:
        """Return the usage of the stored answers for `ids`, including those of earlier calls."""
        rows = [values for row_id, values in self._usage if row_id in ids]
        requests = pl.DataFrame(rows, dict.fromkeys(USAGE_COLUMNS.values(), pl.Float64), orient="row")
        return compute_usage(requests, self.run_metadata.get("price"))

    def _record_usage(self, row: Mapping[str, Any]) -> None:
        self._usage.append((row["id"], tuple(row.get(self._keys[key]) for key in USAGE_COLUMNS)))

    def _update_line(self, row: dict[str, Any], parse_line: LineParser) -> bool:
        """Apply the current price, answer pattern and stopping rule, and return whether `row` changed."""
        record = row[RECORD]
        values = {key: self.run_metadata.get(key) for key in ("price", "answer_pattern", "stop_early")}
        changes = {key: value for key, value in values.items() if record.get(key) != value}
        if "answer_pattern" in changes and (parsed := parse_line(row)):
            row[self._keys["status"]], confidence_fields = parsed
            row |= confidence_fields
        record |= changes
        return bool(changes)

    def _update_lines(self, parse_line: LineParser) -> None:
        """Atomically apply `_update_line` to every line."""
        with self._temporary_path.open("wb") as file:
            for row in self._iter_rows():
                self._update_line(row, parse_line)
                file.write(_encode_line(row))
        self._temporary_path.replace(self.path)

    def _iter_rows(self) -> Iterator[dict[str, Any]]:
        """Yield each parsed line, and truncate an incomplete final line."""
        if not self.path.exists():
            return
        with self.path.open("rb" if self.is_read_only else "a+b") as file:
            file.seek(0)
            for line_number, line in enumerate(file, 1):
                try:
                    row = json.loads(line)
                    row["id"], row[STATE_HASH], row[RECORD]["labels"]
                except (ValueError, LookupError, TypeError) as error:
                    is_partial = not line.endswith(b"\n") and b'{"id": '.startswith(line[:7])
                    if is_partial and isinstance(error, ValueError):
                        if file.writable():
                            file.truncate(file.tell() - len(line))
                        return
                    raise GoldspecError(
                        f"{self.path}, row {line_number}: invalid prediction log line. {RUN_CONFLICT_HINT}"
                    ) from error
                yield row
                if not line.endswith(b"\n") and file.writable():
                    file.write(b"\n")

    def _check_record(self, stored_record: Mapping[str, Any], has_request_hash: bool) -> None:
        if not has_request_hash:
            raise GoldspecError(
                f"{self.path}: this run records no endpoint or requests, so it can be scored but not "
                f"resumed. {RUN_CONFLICT_HINT}"
            )
        if (repeats := stored_record.get("repeats", 1)) > self.run_metadata.get("repeats", 1):
            raise GoldspecError(
                f"{self.path}: this run has {repeats} repeats. "
                f"Pass --repeats {repeats} or more, or another --name."
            )
        for key in self.run_metadata:
            if key not in _UNCOMPARED_KEYS:
                self._check_key(stored_record, key)

    def _check_key(self, stored_record: Mapping[str, Any], key: str) -> None:
        if stored_record.get(key) != self.run_metadata[key]:
            values = [stored_record.get(key), self.run_metadata[key]]
            if key == "state_columns":
                # The stored mapping is the inverse of the policy's `{field: column}`.
                key = "columns.state"
                values = [{name: column for column, name in (value or {}).items()} for value in values]
            stored, current = (json.dumps(value, ensure_ascii=False) for value in values)
            hint = " The wording, labels, field names or examples differ." if key == "prompt" else ""
            raise GoldspecError(
                f"{self.path}: {key} mismatch: stored {stored}, current {current}.{hint} {RUN_CONFLICT_HINT}"
            )

    def _move_lines(self, line_indexes: set[int]) -> None:
        """Move `line_indexes` to the superseded file. After a crash, each line is in at least one file."""
        with (
            self.path.open("rb") as source,
            self.path.with_suffix(".superseded.jsonl").open("ab") as superseded,
            self._temporary_path.open("wb") as current,
        ):
            for index, line in enumerate(source):
                (superseded if index in line_indexes else current).write(line)
        self._temporary_path.replace(self.path)


def _encode_line(row: Mapping[str, object]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n"


@contextmanager
def open_log(path: Path, run_metadata: Mapping[str, object]) -> Iterator[PredictionLog]:
    """Lock the log at `path` against other runs. A run that stores no answer leaves no file."""
    lock_path = path.with_name(f".{path.name}.lock")
    with translate_os_errors(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(lock_path).acquire(timeout=0)
        except Timeout as error:
            raise GoldspecError(f"{path}: locked by another process.") from error
        try:
            with lock:
                yield PredictionLog(path, json.loads(json.dumps(run_metadata)))
        finally:
            with suppress(OSError):
                lock_path.unlink(missing_ok=True)
                if path.exists() and not path.stat().st_size:
                    path.unlink()
                path.parent.rmdir()
