"""`check`, `docs` and `schema`: the operations that need a policy and its last build, but no data."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from goldspec.artifacts.manifest import (
    PAGE_FILENAME,
    VERSION,
    InvalidBuildError,
    Manifest,
    read_verified_file,
)
from goldspec.artifacts.writer import replace_files
from goldspec.config.policy import Policy
from goldspec.digests import has_digest
from goldspec.errors import GoldspecError, translate_os_errors
from goldspec.heads.json_schema import to_bare_schema
from goldspec.integrations import EXPORTS
from goldspec.integrations.chat_samples import compute_prompt_source_digest
from goldspec.integrations.exporter import TASK_CONFIG
from goldspec.pipeline.task import Task
from goldspec.reporting.reference_page import render_page_files
from goldspec.workflows.loader import PolicyLike, load, restore_task
from goldspec.workflows.staleness import OutputDirectory, find_changed_inputs, get_build_state


def schema(policy: PolicyLike, out: OutputDirectory = "generated", bare: bool = False) -> dict[str, object]:
    """Return the JSON Schema of the answer.

    Args:
        policy: A path, a bundled policy's name, or a loaded policy.
        out: The output directory. It is read only if the enum depends on the data.
        bare: Omit the keywords that Gemini's `response_schema` and similar APIs reject.
    """
    policy = load(policy)
    answer_schema = restore_task(policy, None).get_json_schema()
    if _has_empty_enum(answer_schema):
        answer_schema = get_build_state(policy, out).task.get_json_schema()
    if _has_empty_enum(answer_schema):
        raise GoldspecError(
            f'{policy.get_location()}: the enum depends on the data. Build first, or set "enum".'
        )
    return to_bare_schema(answer_schema) if bare else answer_schema


def docs(policy: PolicyLike, out: OutputDirectory = "generated") -> Path:
    """Rewrite the reference page, and return its path. Without a current build, it has no statistics.

    Args:
        policy: A path, a bundled policy's name, or a loaded policy.
        out: The output directory.
    """
    task, directory, manifest, _ = get_build_state(policy, out)
    replace_files(directory, render_page_files(task, manifest).items())
    return directory / PAGE_FILENAME


def check(policy: PolicyLike, out: OutputDirectory = "generated") -> list[str]:
    """Return a message for each stale, edited or missing file of the build.

    Args:
        policy: A path, a bundled policy's name, or a loaded policy.
        out: The output directory.
    """
    task, directory, manifest, stale_reason = get_build_state(policy, out)
    if manifest is None:
        return [stale_reason]
    return [
        *_find_changed_outputs(directory, manifest),
        *_find_outdated_prompts(directory, task.policy, manifest),
        # The page's wording differs between releases.
        *(_find_changed_pages(directory, task, manifest) if manifest.get("goldspec") == VERSION else ()),
        *find_changed_inputs(task, manifest, include_overridden=True),
        *(
            f"{path}: missing. Restore it, or remove it from the policy, before rebuilding."
            for path in task.get_input_files().values()
            if not path.is_file()
        ),
        *_find_changed_corpus(task.policy, manifest),
    ]


def _has_empty_enum(node: object) -> bool:
    return isinstance(node, dict) and (node.get("enum") == [] or any(map(_has_empty_enum, node.values())))


def _find_changed_outputs(directory: Path, manifest: Manifest) -> Iterator[str]:
    for name, digest in manifest["files"].items():
        if (directory / name).is_file():
            if not has_digest(directory / name, digest):
                yield f"{directory / name}: edited since it was built."
        # A file of rows may be absent, because its licence or size often prevents committing it.
        elif not (name.startswith("corpus.") or name.endswith((".jsonl", ".xml", ".arrow"))):
            yield f"{directory / name}: missing."


def _find_outdated_prompts(directory: Path, policy: Policy, manifest: Manifest) -> Iterator[str]:
    for target in dict.fromkeys(policy.config.exports):
        name = f"exports/{target}/{TASK_CONFIG}"
        if EXPORTS[target].sends_prompt and name in manifest["files"]:
            # `_find_changed_outputs` reports an edited or missing file.
            with suppress(InvalidBuildError):
                config = json.loads(read_verified_file(directory, manifest, name))
                if config.get("prompt_source") != compute_prompt_source_digest(policy):
                    yield f"{directory / name}: exported with another prompt than the policy's."


def _find_changed_pages(directory: Path, task: Task, manifest: Manifest) -> Iterator[str]:
    for name, expected in render_page_files(task, manifest).items():
        with translate_os_errors(directory / name, "read"):
            actual = (directory / name).read_bytes() if (directory / name).is_file() else b""
        if expected not in (actual, actual.replace(b"\r\n", b"\n")):
            yield f"{directory / name}: differs from what the policy renders now."


def _find_changed_corpus(policy: Policy, manifest: Manifest) -> Iterator[str]:
    if "corpus" in manifest and policy.config.corpus:
        path = policy.resolve_path("corpus", policy.config.corpus.file)
        if path.is_file() and not has_digest(path, manifest["corpus"]["sha256"]):
            yield f"{path}: changed since the build."
