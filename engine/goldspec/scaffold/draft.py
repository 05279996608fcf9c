"""Infer a policy from a sample, then validate it by converting every row."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from goldspec.artifacts.fixtures import ConvertedRows
from goldspec.config.field_types import as_list
from goldspec.errors import GoldspecError
from goldspec.pipeline.records import execute_task
from goldspec.pipeline.task import Task
from goldspec.pipeline.upstream import read_upstream
from goldspec.scaffold.file_format import detect_format
from goldspec.scaffold.init_options import InitOptions, Keys, get_read_options
from goldspec.scaffold.labels import check_enum, find_missing_markers, infer_level_order
from goldspec.scaffold.layout import has_named_splits
from goldspec.scaffold.profile import Field, list_columns
from goldspec.scaffold.roles import assign_roles
from goldspec.scaffold.sample import EmptyTableError, Sample, read_sample
from goldspec.sources.columns.ids import DuplicateIdError
from goldspec.sources.formats import text
from goldspec.sources.formats.json_paths import KEY
from goldspec.sources.formats.table import DIRECTORY, FileParseError, MissingColumnError
from goldspec.sources.reader import UnlabelledSplitError
from goldspec.sources.resolvers.parts import Part, ResolvedSource, read_part
from goldspec.sources.resolvers.resolve import resolve_sources
from goldspec.table.row_table import Progress
from goldspec.text.names import sort_splits
from goldspec.workflows.loader import check_resolved_task, load

_DEFAULTS_BY_TYPE = {
    "choice": ("label", "Which label fits the text?"),
    "noul": ("label", "Is it true of the text?"),
    "score": ("label", "Which level fits the text?"),
    "set": ("labels", "Which labels apply to the text?"),
    "text": ("answer", "What is the answer?"),
    "number": ("answer", "What is the value?"),
    "entities": ("entities", "Which entities does the text mention?"),
}


@dataclass
class Draft:
    """A policy under inference. `keys` are the source's, and `heads` has each head's keys by name."""

    keys: Keys
    heads: dict[str, Keys]
    sample: Sample | None = None
    skipped: Sequence[str] = ()
    file_names: Sequence[str] = ()

    def to_document(self, directory: Path | None = None) -> Keys:
        """Return the policy, with paths relative to `directory`, or absolute if it is None."""
        upstream, heads = _serialize(self.keys, directory), _serialize(self.heads)
        # If `rows` or a column assigns the splits, the files are not listed under a split.
        has_inner_splits = isinstance(upstream.get("rows"), dict) or "split" in upstream.get("columns", {})
        if has_inner_splits and len(upstream.get("files", ())) == 1:
            [upstream["files"]] = upstream["files"].values()
        if len(heads) > 1:
            for name, head in heads.items():
                head["question"] = f"What is the {name.replace('_', ' ')} of the text?"
            return {"upstream": upstream, "heads": heads}
        [head] = heads.values()
        name, question = _DEFAULTS_BY_TYPE.get(head["type"], _DEFAULTS_BY_TYPE["choice"])
        if "options" in upstream.get("columns", {}):
            name, question = "answer", "Which option is right?"
        if "columns" in upstream:
            upstream["columns"] |= _pop_keys(head, "labels", "votes")
        upstream |= _pop_keys(head, "names", "separator", "missing", "unlabeled")
        stages = {"mode": "strict"} if head["type"] in ("choice", "score") else {}
        stages |= _pop_keys(head, "mode", "enum")
        head = {"type": head["type"], "name": name, "question": question} | head
        return {"upstream": upstream, **stages, "head": head}


def _pop_keys(mapping: Keys, *keys: str) -> Keys:
    return {key: mapping.pop(key) for key in keys if key in mapping}


def _serialize(value: Any, directory: Path | None = None) -> Any:
    """Return a copy of `value` with fields as columns, and paths as text that is relative to `directory`."""
    if isinstance(value, dict):
        return {key: _serialize(child, directory) for key, child in value.items()}
    if value and isinstance(value, list) and isinstance(value[0], Field | Path):
        items = [_serialize(item, directory) for item in value]
        return items if len(items) > 1 else items[0]
    if isinstance(value, Path) and directory:
        value = Path(os.path.relpath(value.parent.resolve(), directory.resolve()), value.name)
    return value.as_posix() if isinstance(value, Path) else getattr(value, "column", value)


def infer_draft(layout: Keys, options: InitOptions, progress: Progress) -> tuple[Draft, ConvertedRows]:
    """Return the policy that the first non-empty part of `layout` suggests, and its converted rows."""
    if files := layout.get("files"):
        layout["files"] = {split: files[split] for split in sort_splits(files)}
    [source] = resolve_sources(load({"upstream": _serialize(layout), "head": {}}, "starter"))
    keys = layout | options.source_keys
    for part in chain(*next(iter(source.parts.values())).values()):
        try:
            draft = _infer_from_part(dict(keys), source, part, options)
            draft.file_names = [file.name for file in source.files]
            return draft, _convert_draft(draft, source, options, progress)
        except EmptyTableError as error:
            last_error = error
        except FileParseError as error:
            # Tab-separated files are often written without quoting.
            can_retry = error.key == "quoting" and "quoting" not in keys and part.files
            encoding = get_read_options(keys).encoding
            if not (can_retry and "\t" in text.read_prefix(part.files[0], encoding).partition("\n")[0]):
                raise
            return infer_draft(layout | {"quoting": False}, options, progress)
    raise last_error


def _infer_from_part(keys: Keys, source: ResolvedSource, part: Part, options: InitOptions) -> Draft:
    read_options = get_read_options(keys)
    if keys.get("format") == "text":
        keys["columns"] = {"state": "text"}
        return Draft(keys, {"label": {"type": "choice", "labels": DIRECTORY}})
    if part.is_xml:
        batches = chain(*(read_part(xml, read_options, {}).batches for *_, xml in source.iter_parts()))
        types = {name for batch in batches for name in batch["spans"].explode().struct["type"].drop_nulls()}
        return Draft(keys, {"label": {"type": "choice"} | ({"attributes": sorted(types)} if types else {})})
    if isinstance(part.content, Path):
        keys |= detect_format(part.content, read_options.encoding, "delimiter" in keys)
    if isinstance(keys.get("rows"), dict):
        part = part._replace(rows=(as_list(next(iter(keys["rows"].values())))[0],))
    sample = read_sample(part, get_read_options(keys), options)
    role_keys, heads = assign_roles(sample, options)
    skipped = role_keys.pop("skipped", ())
    keys |= sample.keys | role_keys
    roles = ("id", "state", "tokens", "options")
    columns = keys["columns"] = _pop_keys(keys["columns"], *roles) | keys["columns"]
    if "split" in columns and len(columns["split"][0].vocabulary) == 1 and has_named_splits(keys, source):
        del columns["split"]
        keys.pop("splits", None)
    labels = [field for head in heads.values() for field in head.get("labels") or head["votes"]]
    state = columns.get("state", [])
    if not sample.has_header:
        width = sum(name != KEY for name in sample.table.header)
        names = keys["header"] = [f"column{index}" for index in range(width)]
        groups = {"id": columns.get("id", []), "text": state, "option": columns.get("options", [])}
        for prefix, fields in (groups | {"labels": labels}).items():
            for number, field in enumerate(fields, 1):
                field.column = names[field.index] = f"{prefix}{number}" if len(fields) > 1 else prefix
    elif sample.table.sample_rows and all(isinstance(field.column, int) for field in (*state, *labels)):
        keys["header"] = True
    if len(state) > 1 or (state and "options" in columns):
        aliases = {field.name if len(field.path) > 1 else field.column: field.column for field in state}
        has_aliases = len(aliases) == len(state) and list(aliases) != list_columns(state)
        columns["state"] = aliases if has_aliases else list_columns(state)
    # Unquoted delimiters can be rejoined only into a text that is the last named column.
    last_index = max((index for index, name in enumerate(sample.table.header) if name.strip()), default=0)
    if sample.table.delimiter and state and state[-1].index == last_index:
        keys.setdefault("ragged", False)
    return Draft(keys, heads, sample, skipped)


def _convert_draft(
    draft: Draft, source: ResolvedSource, options: InitOptions, progress: Progress
) -> ConvertedRows:
    """Convert every row, and list the labels. Read again only if the sample was unrepresentative."""
    keys, columns = draft.keys, draft.keys.get("columns", {})
    heads = {name: head for name, head in draft.heads.items() if head["type"] in ("choice", "set", "score")}
    for head in heads.values():
        if isinstance(head.get("labels"), list):
            _add_missing_markers(head, head["labels"][0].counts)
        head |= {} if "options" in columns else {"max_choices": 10**9}
    try:
        # Unlike `convert`, do not read the files again for the manifest's digests.
        task = Task.from_policy(load(draft.to_document(), "starter"))
        task, tables = read_upstream(task, resolve_sources(task.policy), progress)
        check_resolved_task(task)
        result = execute_task(task, tables, progress)
    except GoldspecError as error:
        if isinstance(error, DuplicateIdError):
            if "rater" in columns or options.id is not None or not columns.pop("id", None):
                raise
        elif isinstance(error, UnlabelledSplitError | MissingColumnError):
            keys["splits"] = _exclude_unlabelled_splits(keys, source, error)
        elif keys.get("ragged") is False and getattr(error, "key", None) not in ("quoting", "encoding"):
            keys["ragged"] = True
        else:
            raise
        return _convert_draft(draft, source, options, progress)
    if keys.get("ragged") is False:
        del keys["ragged"]
    converted = ConvertedRows(task, result.rows, {name: head.rows for name, head in result.heads.items()})
    for name, head in heads.items() if "options" not in columns else ():
        _add_enum(name, head, converted.heads[name] if len(draft.heads) > 1 else converted)
    return converted


def _exclude_unlabelled_splits(
    keys: Keys, source: ResolvedSource, error: UnlabelledSplitError | MissingColumnError
) -> Keys:
    """Return `splits` without those that have no labels or no label column, or else raise `error`."""
    if isinstance(error, UnlabelledSplitError):
        labelled = list(error.labelled_splits)
    else:
        files = ((split, " and ".join(map(str, part.files[:2]))) for split, _, part in source.iter_parts())
        unlabelled = {split for split, location in files if location == error.location}
        labelled = [split for split in source.parts if unlabelled and split not in unlabelled]
    splits = keys.get("splits") or {split: split for split in labelled}
    remaining = {split: names for split, names in splits.items() if set(as_list(names)) <= set(labelled)}
    if not remaining or remaining == keys.get("splits"):
        raise error
    return remaining


def _add_enum(name: str, head: Keys, converted: ConvertedRows) -> None:
    """Add each label's row count to `head`, and make it a score head if the labels are ordered."""
    counts, upstream_labels = Counter[str](), converted.rows.cases["upstream"].to_list()
    for case, row_count in converted.rows.table["case"].value_counts().iter_rows():
        counts.update(dict.fromkeys(upstream_labels[case] or (), row_count))
    labels = list(converted.task.head.get_label_space().names)
    if isinstance(fields := head.get("labels") or head.get("votes"), list):
        _add_missing_markers(head, counts)
        labels = [label for label in labels if label not in head.get("missing", ())]
        if head["type"] != "set" and (levels := infer_level_order(labels, fields[0])):
            head["type"], labels = "score", levels
    head["enum"] = {label: counts[label] for label in labels}
    check_enum(name, head["enum"], fields[0] if isinstance(fields, list) else None)


def _add_missing_markers(head: Keys, counts: Counter[str]) -> None:
    if markers := find_missing_markers(counts, (head.get("labels") or head["votes"])[0]):
        head["missing"] = sorted({*head.get("missing", ()), *markers})
