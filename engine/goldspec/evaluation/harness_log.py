"""The contents of an evaluation harness's log, as the integrations read it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from goldspec.config.file_options import ReadOptions


class HarnessLog(NamedTuple):
    """The samples of a log.

    Attributes:
        rows: Each sample's id, answer, state hash and epoch.
        metadata: The run record and the signature that the export passed to the harness.
        finish_reasons: For each of `rows`, "stop", "length", "refusal", or None if there was no reply.
        usage: For each of `rows`, its input tokens, output tokens and latency. Empty if not logged.
    """

    rows: Sequence[tuple[str, str | None, str | None, str]]
    metadata: Mapping[str, Any]
    finish_reasons: Sequence[str | None]
    usage: Sequence[tuple[float | None, ...]] = ()


LogReader = Callable[[Path, ReadOptions], HarnessLog | None]
"""Reads a harness's log, or returns None if the file has another format."""
