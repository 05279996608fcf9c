"""Compatibility with builds of earlier releases. Migration happens in memory; stored files never change."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from pydantic import BaseModel

from goldspec.artifacts.manifest import SCHEMA, HeadManifest, Manifest, read_verified_file
from goldspec.config.document import Document, read_document
from goldspec.config.yaml_loader import compose_file
from goldspec.digests import SHORT_DIGEST_LENGTH
from goldspec.heads import create_head_from_record
from goldspec.heads.base import Head
from goldspec.prompts.default_prompt import DefaultPrompt
from goldspec.text.file_names import get_split_file_name
from goldspec.text.markdown import collapse_whitespace


def migrate_manifest(directory: Path, manifest: Manifest, head: Head | None = None) -> Manifest:
    """Return `manifest` with the keys of the current format. Its `format` stays the stored one.

    `head` is the policy's head, if the policy is available. Otherwise it is recovered from `directory`.
    """
    if manifest["format"] < 2:
        manifest = _migrate_from_format_1(manifest, head or _read_head_from_schema(directory, manifest))
    if manifest["format"] < 3:
        manifest = _migrate_from_format_2(manifest)
    return manifest


def read_legacy_document(policy_file: Path, model: type[BaseModel], manifest: Manifest) -> Document | None:
    """Read `policy_file` under the defaults of `manifest`'s format, or return None if they are current.

    In format 1, leaks were kept, a child's head replaced its parent's, and the last label was positive.
    """
    if manifest["format"] > 1:
        return None
    document = read_document(compose_file(policy_file), model, merged_keys={})
    values = document.values | {"leaks": document.values.get("leaks", "keep")}
    if isinstance(head := values.get("head"), dict) and head.get("type") == "noul":
        values["head"] = {"positive": manifest["enum"][-1]} | head
    return replace(document, values=values)


def select_digest_head_keys(head_keys: Mapping[str, object], manifest_format: int) -> dict[str, object]:
    """Return the items of `head_keys` that the policy digest of `manifest_format` covers."""
    return {key: value for key, value in head_keys.items() if manifest_format > 1 or key != "positive"}


def get_stored_split_file_name(manifest: Manifest, split: str) -> str:
    """Return the fixture file of `split`. Release 0.2.0 did not escape the names that Windows reserves."""
    unescaped_name = f"{split}.jsonl"
    return unescaped_name if unescaped_name in manifest["files"] else get_split_file_name(split)


def _migrate_from_format_1(manifest: Manifest, head: Head) -> Manifest:
    return manifest | {
        "head": head.record,
        "prompt": DefaultPrompt({head.name: head}).digest,
        "splits": {
            split: statistics | {"published_signature": _format_signature_1(manifest, split)}
            for split, statistics in manifest["splits"].items()
        },
    }


def _migrate_from_format_2(manifest: Manifest) -> Manifest:
    name = str(manifest["head"]["name"])
    head = {key: value for key, value in manifest.items() if key in HeadManifest.__annotations__}
    return manifest | {
        "heads": {name: cast(HeadManifest, head)},
        "splits": {
            split: statistics | {"heads": {name: statistics}}
            for split, statistics in manifest["splits"].items()
        },
    }


def _format_signature_1(manifest: Manifest, split: str) -> str:
    file_digests = manifest["files"][f"{split}.jsonl"] + manifest["files"][SCHEMA]
    digest = hashlib.sha256(file_digests.encode()).hexdigest()[:SHORT_DIGEST_LENGTH]
    return collapse_whitespace(
        f"policy={manifest['policy']} split={split} mode={manifest['mode']} enum={len(manifest['enum'])} "
        f"prune={','.join(manifest['pruned']) or 'none'} "
        f"kept={manifest['splits'][split]['keep_rate']:.1%} digest={digest}"
    )


def _read_head_from_schema(directory: Path, manifest: Manifest) -> Head:
    """Format 1 recorded the head only in the schema, and had two head types."""
    properties = json.loads(read_verified_file(directory, manifest, SCHEMA))["properties"]
    (name, answer), *others = properties.items()
    record = {
        "type": "noul" if answer["type"] == "boolean" else "choice",
        "name": name,
        "question": answer["description"],
        "attributes": [span_type for _, schema in others for span_type in schema["properties"]],
    }
    return create_head_from_record(record, manifest["enum"])
