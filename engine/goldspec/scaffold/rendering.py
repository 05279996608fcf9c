"""Render a draft as commented YAML, and describe its inferences."""

import json
from dataclasses import replace
from pathlib import Path

import yaml

from goldspec.artifacts.fixtures import ConvertedRows
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.config.field_types import as_list
from goldspec.config.yaml_loader import POLICY_SCHEMA
from goldspec.heads.categorical import CategoricalConfig
from goldspec.scaffold.draft import Draft
from goldspec.scaffold.init_options import Keys
from goldspec.sources.archives import resolve_archive_path
from goldspec.sources.resolvers.directories import list_unread_files
from goldspec.stages.near_leaks import DEFAULT_SIMILARITY, add_similar_rows
from goldspec.table.row_table import IS_KEPT, RowTable
from goldspec.text.rendering import render_template

_BLOCK_KEYS = ("upstream", "files", "head", "heads", "enum")
_MAX_ROWS_FOR_NEAR_LEAKS = 200_000


def render_policy(draft: Draft, converted: ConvertedRows, source: Path, directory: Path | None) -> str:
    """Return `draft` as YAML. Paths are relative to `directory`, if it is set and `source` is relative."""
    for head in draft.heads.values():
        head.pop("max_choices", None)
        if len(head.get("enum", ())) > CategoricalConfig.model_fields["max_choices"].default:
            head["max_choices"] = len(head["enum"])
    document, rows = draft.to_document(None if source.is_absolute() else directory), converted.rows
    has_tables = "files" in draft.keys and "names" not in draft.keys and draft.keys.get("format") != "text"
    source = resolve_archive_path(source)
    unread_files = list_unread_files(source, draft.file_names) if has_tables and source.is_dir() else []
    used = _format_yaml([document["upstream"].get("columns"), document.get("heads")])
    fields = draft.sample.fields if draft.sample else []
    unused_columns = [field.column for field in fields if field.path and field.path[0] not in used]
    context = {
        "schema": POLICY_SCHEMA.as_uri(),
        "policy": _format_block(document),
        "unread_files": list(map(_format_yaml, unread_files)),
        "unused_columns": list(map(_format_yaml, unused_columns[:12])),
        "other_sheets": list(map(_format_yaml, draft.sample.table.other_sheets)) if draft.sample else [],
        "splits": rows.splits,
        "near_leaks": _choose_near_leaks_action(rows),
    }
    return render_template(Path(__file__).with_name("policy.yaml.j2"), context)


def describe_inferences(draft: Draft, converted: ConvertedRows) -> list[str]:
    """Return a line per inference with the flag that overrides it, then two example fixtures."""
    document = draft.to_document()
    source, lines = document["upstream"], ["Inferred:"]
    columns = source.get("columns", {})
    inferences = [("state", columns.get("state", columns.get("tokens")), "--state")]
    for head in document.get("heads", {}).values() or [document["head"] | columns]:
        inferences.append((f"{head['type']} head", head.get("labels", head.get("votes")), "--labels"))
    inferences.append(("id", columns.get("id", "a hash of the state"), "--id"))
    inferences += [(key, source.get(key), f"--{key}") for key in ("delimiter", "quoting")]
    for key in ("options", "split", "group", "rater"):
        inferences.append((key, columns.get(key), f"columns.{key}"))
    inferences += [(key, source.get(key), f"upstream.{key}") for key in ("header", "explode", "where")]
    for role, value, flag in inferences:
        if value is not None:
            lines.append(f"  {role}: {', '.join(map(_format_yaml, as_list(value)))} (override with {flag})")
    lines += [f"  skipped: {note}" for note in draft.skipped]
    first_rows = converted.rows.table.filter(IS_KEPT).head(2)
    chunks = converted.rows.map_batches(lambda batch: to_json_lines(converted.to_fixtures(batch)), first_rows)
    fixtures = [json.loads(line, object_hook=_truncate_strings) for line in b"".join(chunks).splitlines()]
    lines.append("Example fixtures:" if fixtures else "The policy keeps no rows.")
    return lines + [json.dumps(fixture, ensure_ascii=False) for fixture in fixtures]


def _truncate_strings(mapping: dict[str, object]) -> dict[str, object]:
    return {
        key: f"{value[:200]}..." if isinstance(value, str) and len(value) > 200 else value
        for key, value in mapping.items()
    }


def _choose_near_leaks_action(rows: RowTable) -> str | None:
    """Return "drop", unless that would remove over 10% of `rows`, which indicates templated texts."""
    if "train" not in rows.splits or rows.table.height > _MAX_ROWS_FOR_NEAR_LEAKS:
        return None
    rows = add_similar_rows(DEFAULT_SIMILARITY, replace(rows, table=rows.table.with_columns(reason=None)))
    return "drop" if rows.table["is_near_leak"].sum() * 10 <= rows.table.height else "keep"


def _format_block(mapping: Keys, parent_key: str = "") -> Keys:
    """Format the keys of `mapping`, and those values that the template does not print as a block."""
    block: Keys = {}
    for key, value in mapping.items():
        if isinstance(value, dict) and (key in _BLOCK_KEYS or parent_key == "heads"):
            value = _format_block(value, key)
        elif parent_key != "enum" and key != "question":
            value = _format_yaml(value)
        block[_format_yaml(key)] = value
    return block


def _format_yaml(value: object) -> str:
    """Return `value` as one line of YAML in flow style."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_format_yaml(key)}: {_format_yaml(value[key])}" for key in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_format_yaml, value)) + "]"
    style = None if str(value).isprintable() else '"'
    return yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=1 << 30
    )[1:-2]
