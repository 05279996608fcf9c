"""`convert`, and the `Conversion` that it returns."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, cast

import polars as pl

from goldspec.artifacts.accounting import compute_split_statistics
from goldspec.artifacts.build import Build
from goldspec.artifacts.build_files import UnwrittenFiles
from goldspec.artifacts.corpus import read_corpus
from goldspec.artifacts.fixtures import Chunk, ConvertedRows, RowHashes
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import (
    FORMAT,
    MANIFEST,
    SCHEMA,
    VERSION,
    HeadManifest,
    Manifest,
    add_checksum,
    to_json_bytes,
)
from goldspec.artifacts.renumbering import check_ids_unmoved
from goldspec.artifacts.writer import replace_build
from goldspec.config.policy import Policy
from goldspec.digests import compute_file_digest
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.integrations import EXPORTS
from goldspec.integrations.exporter import ExportContext
from goldspec.keywords import translate_errors
from goldspec.pipeline.executor import ExecutionResult, StageExecutor
from goldspec.pipeline.records import execute_task
from goldspec.pipeline.task import Task
from goldspec.pipeline.upstream import read_upstream
from goldspec.reporting.reference_page import render_page_files
from goldspec.sources.resolvers.file_versions import get_file_versions, require_unchanged
from goldspec.sources.resolvers.parts import Data, Provenance, ResolvedSource
from goldspec.sources.resolvers.resolve import resolve_sources
from goldspec.stages import Plan
from goldspec.table.row_table import IS_KEPT, Progress, ignore_progress
from goldspec.workflows.loader import PolicyLike, check_resolved_task, load, restore_task
from goldspec.workflows.policy_digest import compute_policy_digest


def convert(policy: PolicyLike, data: Data = None, progress: Progress = ignore_progress) -> "Conversion":
    """Read upstream, and keep or drop every row. Nothing is written.

    Args:
        policy: A path, a bundled policy's name, or a loaded policy.
        data: A path, a frame or a `Dataset`, or a dict of those, to read instead of the policy's upstream.
        progress: Called with the current activity and the number of rows that it has just processed.
    """
    task = Task.from_policy(load(policy))
    sources, input_files = resolve_sources(task.policy, data), task.get_input_files()
    files = chain(*(source.files for source in sources), input_files.values())
    with require_unchanged(get_file_versions(files)):
        task, tables = read_upstream(task, sources, progress)
        check_resolved_task(task)
        with ThreadPoolExecutor(1) as background:
            provenance = background.map(ResolvedSource.get_provenance, sources)
            result = execute_task(task, tables, progress)
        input_digests = {name: compute_file_digest(path) for name, path in input_files.items()}
    _check_holdout_splits(task.policy, result)
    alternatives, stage_statistics = {}, {}
    for name, head_task in task.head_tasks.items():
        head_result = result.heads.get(name, result)
        alternatives[name] = dict(StageExecutor(head_task, head_result.rows, progress).count_alternatives())
        stage_statistics[name] = [
            step.compute_statistics(head_result.rows, head_result.cases)
            for _, step in head_task.plan
            if step.compute_statistics
        ]
    return Conversion(
        converted=ConvertedRows(task, result.rows, {name: head.rows for name, head in result.heads.items()}),
        provenance=list(provenance),
        input_digests=input_digests,
        detected_rows=result.detected_rows,
        alternatives=alternatives,
        stage_statistics=stage_statistics,
        progress=progress,
    )


def _check_holdout_splits(policy: Policy, result: ExecutionResult) -> None:
    splits = result.rows.splits if policy.get("holdout") else []
    if empty_splits := [split for split in splits if not (result.rows.table["split"] == split).any()]:
        cause = f"holdout leaves no rows in {format_list(empty_splits)}"
        raise GoldspecError(f"{policy.get_location('holdout')}: {cause}. Change its fractions.")


@dataclass(repr=False)
class Conversion:
    """Every upstream row, kept or dropped. Its interface is `fixtures`, `dropped`, `manifest` and `write`."""

    converted: ConvertedRows
    provenance: list[Provenance]
    input_digests: dict[str, str]
    detected_rows: dict[str, pl.DataFrame]
    # `alternatives` and `stage_statistics` are keyed by head name.
    alternatives: dict[str, dict[str, dict[str, int]]]
    stage_statistics: dict[str, list[Mapping[str, Mapping[str, object]]]]
    progress: Progress
    _manifest: Manifest | None = None

    def __repr__(self) -> str:
        return f"<Conversion of {self.policy.name}: {', '.join(self.converted.splits)}>"

    @property
    def policy(self) -> Policy:
        return self.converted.task.policy

    @property
    def plan(self) -> Plan:
        return self.converted.task.plan

    def fixtures(self, split: str) -> list[dict[str, Any]]:
        """Return the lines of `<split>.jsonl`."""
        if split not in self.converted.splits:
            suggestion = format_suggestion(split, self.converted.splits)
            raise GoldspecError(f"{self.policy.name} has no split {quote_value(split)}.{suggestion}")
        return self._collect_records(self.converted.to_fixtures, IS_KEPT & (pl.col("split") == split))

    def dropped(self) -> list[dict[str, Any]]:
        """Return the lines of `dropped.jsonl`."""
        return self._collect_records(self.converted.to_dropped_records, ~IS_KEPT)

    @property
    def manifest(self) -> Manifest:
        """The contents of `manifest.json`, whether or not it has been written."""
        if not self._manifest:
            deque(self._iter_chunks(), maxlen=0)
        assert self._manifest
        return self._manifest

    @cached_property
    def build(self) -> Build:
        """The build that `write` would produce, for the functions that read one. It is rendered once."""
        files = UnwrittenFiles(chunk for chunk in self._iter_chunks() if not chunk[0].startswith("exports/"))
        manifest = json.loads(files.read_file(MANIFEST))
        return Build(files, manifest, restore_task(self.policy, manifest).heads)

    @translate_errors
    def write(self, out: str | os.PathLike[str] = "generated", accept_renumbering: bool = False) -> Path:
        """Replace the last build in `<out>/<policy name>`, and return that directory.

        Unless `accept_renumbering` is set, ids that have moved to other texts since that build are an error.
        """
        directory = Path(out) / self.policy.name
        if not accept_renumbering and (previous := self._find_build_with_other_input(directory)):
            check_ids_unmoved(self.converted.rows, previous)
        replace_build(directory, self._iter_chunks())
        return directory

    def _find_build_with_other_input(self, directory: Path) -> Build | None:
        """Return the build in `directory`, if the same upstream ids could refer to different rows in it."""
        if all(source.has_columns and source.columns.id is None for source in self.policy.sources):
            return None
        try:
            build = Build.open(directory)
        except GoldspecError:
            return None
        is_in_memory = any(not (source.get("files") or source.get("revision")) for source in self.provenance)
        is_same_policy = build.manifest["policy_digest"] == compute_policy_digest(self.converted.task)
        return (
            None
            if is_same_policy and build.manifest["sources"] == self.provenance and not is_in_memory
            else build
        )

    def _collect_records(
        self, to_records: Callable[[pl.DataFrame], pl.DataFrame], condition: pl.Expr
    ) -> list[dict[str, Any]]:
        rows = self.converted.rows
        chunks = rows.map_batches(
            lambda batch: to_json_lines(to_records(batch)), rows.table.filter(condition)
        )
        return [
            record for chunk in chunks for record in json.loads(b"[" + chunk[:-1].replace(b"\n", b",") + b"]")
        ]

    def _iter_chunks(self) -> Iterator[Chunk]:
        """Yield the contents of every file of the build, the manifest last."""
        policy, converted = self.policy, self.converted
        hasher, row_hashes = _FileHasher(), RowHashes()
        corpus = policy.config.corpus and read_corpus(policy, policy.config.corpus, converted.rows)
        with ThreadPoolExecutor(1) as background:
            pending_manifest = background.submit(self._build_manifest)
            yield from hasher.hash_chunks(converted.iter_chunks(self.progress, row_hashes))
        yield from hasher.hash_chunks([(SCHEMA, to_json_bytes(converted.task.get_json_schema()))])
        manifest = pending_manifest.result()
        for split, digest in converted.compute_digests(row_hashes).items():
            manifest["splits"][split]["digest"] = digest
        for name, head in converted.heads.items():
            for split, digest in head.compute_digests(row_hashes).items():
                manifest["splits"][split]["heads"][name]["digest"] = digest
        if self.input_digests:
            manifest["inputs"] = self.input_digests
        if corpus:
            manifest["corpus"] = corpus.statistics
            yield from hasher.hash_chunks(
                (corpus.name, chunk) for chunk in chain([b""], corpus.iter_chunks())
            )
        manifest["files"] = hasher.get_digests()
        context = ExportContext(
            converted, manifest, render_page_files(restore_task(policy, manifest), manifest)
        )
        yield from hasher.hash_chunks(self._iter_export_chunks(context))
        self._manifest = add_checksum(manifest | {"files": hasher.get_digests()})
        yield from context.pages.items()
        yield MANIFEST, to_json_bytes(self._manifest)

    def _iter_export_chunks(self, context: ExportContext) -> Iterator[Chunk]:
        for name in dict.fromkeys(self.policy.config.exports):
            if not context.splits:
                location = self.policy.get_location("exports")
                raise GoldspecError(f"{location}: every row is dropped, so there is nothing to export.")
            self.progress(f"Exporting {name}", 0)
            yield from (
                (f"exports/{name}/{file}", chunk) for file, chunk in EXPORTS[name].render_files(context)
            )

    def _build_manifest(self) -> Manifest:
        """Return the manifest without the digests of its splits and files."""
        policy, task, rows = self.policy, self.converted.task, self.converted.rows
        heads = {name: self._build_head_manifest(name) for name in task.heads}
        manifest = {
            "format": FORMAT,
            "goldspec": VERSION,
            "policy": policy.name,
            "policy_digest": compute_policy_digest(task),
            "sources": self.provenance,
            "state": list(rows.fields),
            "state_columns": {
                column: str(field)
                for source in policy.sources
                for field, column in source.state
                if isinstance(column, str) and source.columns.tokens is None
            },
            "meta": list(rows.meta_fields),
            **({"prompt": task.get_prompt_template().digest} if task.is_multihead else heads[task.head.name]),
            "heads": heads,
            "splits": compute_split_statistics(self.converted, self.detected_rows, self.stage_statistics),
        }
        return cast(Manifest, manifest)

    def _build_head_manifest(self, name: str) -> HeadManifest:
        task = self.converted.heads[name].task
        labels = task.head.get_label_space()
        return {
            "head": task.head.record,
            "prompt": task.get_prompt_template().digest,
            "mode": task.mode_name,
            "upstream_labels": list(labels.names),
            "names_known": labels.is_declared,
            "pruned": list(labels.pruned),
            "enum": list(labels.enum),
            "alternatives": self.alternatives[name],
        }


class _FileHasher:
    """Hashes each file incrementally from its chunks, to avoid reading it after it is written."""

    def __init__(self) -> None:
        self._hashes: dict[str, hashlib._Hash] = {}

    def hash_chunks(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for name, chunk in chunks:
            self._hashes.setdefault(name, hashlib.sha256()).update(chunk)
            yield name, chunk

    def get_digests(self) -> dict[str, str]:
        return {name: self._hashes[name].hexdigest() for name in sorted(self._hashes)}
