"""Detect whether a policy's last build is current or stale."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from goldspec.artifacts.build import Build
from goldspec.artifacts.build_files import WrittenFiles
from goldspec.artifacts.manifest import MANIFEST, InvalidBuildError, Manifest, read_verified_manifest
from goldspec.artifacts.migrations import migrate_manifest, read_legacy_document
from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.config.yaml_loader import list_bundled_files
from goldspec.digests import has_digest
from goldspec.errors import GoldspecError
from goldspec.pipeline.task import Task
from goldspec.sources.resolvers.file_sets import ParallelFiles, TextFiles
from goldspec.sources.resolvers.parts import Part, Provenance
from goldspec.sources.resolvers.patterns import resolve_policy_files
from goldspec.workflows.loader import (
    PolicyLike,
    check_resolved_task,
    find_policy_file,
    load,
    restore_task,
    validate_document,
)
from goldspec.workflows.policy_digest import compute_policy_digest
from goldspec.workflows.policy_model import build_policy_model

OutputDirectory = str | os.PathLike[str]


@runtime_checkable
class ConvertedPolicy(Protocol):
    """A `Conversion`. Importing that class would load the whole pipeline in commands that only score."""

    @property
    def policy(self) -> Policy: ...

    @property
    def build(self) -> Build: ...


BuildLike = PolicyLike | ConvertedPolicy


class BuildState(NamedTuple):
    """A task and its output directory, with either a current `manifest` or a `stale_reason`."""

    task: Task
    directory: Path
    manifest: Manifest | None
    stale_reason: str = ""

    @property
    def policy(self) -> Policy:
        return self.task.policy


def get_build_state(policy: PolicyLike, out: OutputDirectory) -> BuildState:
    """Load `policy`, and compare it with the manifest of its build in `out`. No data file is read."""
    policy_file = find_policy_file(policy)
    directory = Path(out) / policy_file.stem
    try:
        manifest = read_verified_manifest(directory)
    except InvalidBuildError as error:
        return BuildState(restore_task(load(policy), None), directory, None, str(error))
    legacy_document = read_legacy_document(policy_file, build_policy_model(), manifest)
    loaded = validate_document(legacy_document) if legacy_document else load(policy)
    task = Task.from_policy(loaded)
    if manifest["policy_digest"] == compute_policy_digest(task, manifest["format"]):
        manifest = migrate_manifest(directory, manifest, next(iter(task.heads.values())))
        # Keys outside the digest, such as score and the label descriptions, may have changed since the build.
        check_resolved_task(task := restore_task(loaded, manifest))
        entries = manifest["heads"]
        if all(
            list(head.get_label_space().enum) == entries[name]["enum"] for name, head in task.heads.items()
        ):
            manifest["prompt"] = task.get_prompt_template().digest
            for name, head_task in task.head_tasks.items():
                entries[name]["prompt"] = head_task.get_prompt_template().digest
            return BuildState(task, directory, manifest)
    stale_reason = f"{directory / MANIFEST}: built from another version of the policy."
    return BuildState(restore_task(load(policy), None), directory, None, stale_reason)


def open_current_build(policy: BuildLike, out: OutputDirectory) -> tuple[Policy, Build]:
    """Return the loaded `policy` and its build in `out`, or raise `GoldspecError` if the build is stale.

    A conversion is its own build, and `out` is not read.
    """
    if isinstance(policy, ConvertedPolicy):
        return policy.policy, policy.build
    task, directory, manifest, stale_reason = get_build_state(policy, out)
    if manifest is None:
        raise GoldspecError(f'{stale_reason} Run "goldspec build", or check --out.')
    if changes := list(find_changed_inputs(task, manifest, include_overridden=False)):
        raise GoldspecError(*changes, f'{directory} was built from other data. Run "goldspec build".')
    return task.policy, Build(WrittenFiles(directory, manifest), manifest, task.heads)


def open_build_for_scoring(target: BuildLike, out: OutputDirectory) -> tuple[Build, Mapping[str, Any]]:
    """Return the build and `score` options of `target`. A build directory has no options."""
    if (
        isinstance(target, Policy | ConvertedPolicy)
        or target in list_bundled_files()
        or not os.path.isdir(target)  # noqa: PTH112
    ):
        policy, build = open_current_build(target, out)
        return build, policy.score_defaults
    return Build.open(Path(target)), {}


def find_changed_inputs(task: Task, manifest: Manifest, include_overridden: bool) -> Iterator[str]:
    """Yield a message for each existing input file whose digest is not the one in `manifest`.

    `include_overridden` also compares the sources that the build replaced with `--data`.
    """
    for source, provenance in zip(task.policy.sources, manifest["sources"], strict=True):
        if source.files_by_split and (include_overridden or provenance["origin"] == "files"):
            for split in source.upstream_splits:
                yield from _find_split_changes(task.policy, source, split, provenance)
    for name, path in task.get_input_files().items():
        if path.is_file() and not has_digest(path, manifest["inputs"][name]):
            yield f"{path}: changed since the build."


def _find_split_changes(policy: Policy, source: Source, split: str, provenance: Provenance) -> Iterator[str]:
    digests = [file["sha256"] for file in provenance["files"] if file["split"] == split]
    parts, unmatched = resolve_policy_files(policy, source, split)
    files = {file for part in parts if not isinstance(part.content, TextFiles) for file in part.files}
    is_overridden = provenance["origin"] != "files"
    cause = "the build read other data instead" if is_overridden else "changed or added since the build"
    if changed := [location for part in parts for location in _find_changed_files(part, digests)]:
        yield from (f"{location}: {cause}." for location in dict.fromkeys(changed))
    elif files and not unmatched and split not in source.parallel_files and len(files) != len(digests):
        comparison = "more" if len(files) < len(digests) else "fewer"
        yield f"{policy.get_location(*source.key_path, 'files')}: {split} was built from {comparison} files."


def _find_changed_files(part: Part, digests: list[str]) -> list[Path | str]:
    content = part.content
    if isinstance(content, TextFiles):
        is_same = content.compute_digest() in digests or content.compute_digest(crlf_as_lf=True) in digests
        return [] if is_same else [content.location]
    if isinstance(content, ParallelFiles):
        # Compare by position, so that swapping two columns' files is detected.
        return [
            file for index, file in enumerate(part.files) if not has_digest(file, *digests[index : index + 1])
        ]
    return [] if has_digest(content, *digests) else [content]
