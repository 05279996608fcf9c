"""The manifest, which records a build's inputs, statistics and files. docs/outputs.md defines its keys."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, TypedDict, cast

from goldspec.digests import compute_digest, has_digest
from goldspec.errors import GoldspecError, translate_os_errors
from goldspec.text.markdown import collapse_whitespace
from goldspec.text.number_formats import format_percent

if TYPE_CHECKING:
    from goldspec.sources.resolvers.parts import Provenance

FORMAT = 3
VERSION = "0.3.0.dev0"
MANIFEST = "manifest.json"
SCHEMA = "schema.json"
PAGE_FILENAME = "reference.md"
CHART_FILENAME = "labels.svg"
DROPPED_FILENAME = "dropped.jsonl"
JOURNAL = ".building/journal.json"
"""Exists only while a build moves its files into the output directory, or if that step was interrupted."""

_MAX_PRUNED_IN_SIGNATURE = 10


class InvalidBuildError(GoldspecError):
    """A build is absent, incomplete or edited."""


class Agreement(TypedDict):
    alpha: float | None
    votes: int
    raters: NotRequired[int]


Change = TypedDict("Change", {"from": str, "to": str, "rows": int})


class Corrections(TypedDict):
    corrected: int
    confirmed: int
    unused: int
    changes: list[Change]


class SplitStatistics(TypedDict):
    """The statistics of one head, or of multi-head records, which omit the label keys."""

    seen: int
    kept: int
    keep_rate: float
    kept_before_sampling: int
    keep_rate_before_sampling: float
    dropped: dict[str, int]
    single_label: int
    labels: dict[str, int]
    labels_before_sampling: dict[str, int]
    upstream_labels: dict[str, int]
    made_of: dict[str, dict[str, int]]
    sources: dict[str, dict[str, int]]
    found: dict[str, int]
    found_and_kept: dict[str, int]
    digest: str
    heads: NotRequired[dict[str, "SplitStatistics"]]
    chance: NotRequired[float]
    duplicate_options: NotRequired[int]
    agreement: NotRequired[Agreement]
    corrections: NotRequired[Corrections]
    weighing: NotRequired[dict[str, int]]
    published_signature: NotRequired[str]  # set by a migration, never stored


class CorpusStatistics(TypedDict):
    name: str
    sha256: str
    seen: int
    removed_by_id: int
    removed_by_text: int
    kept: int


class HeadManifest(TypedDict):
    head: dict[str, object]
    prompt: str | None
    mode: str | None
    upstream_labels: list[str]
    names_known: bool
    pruned: list[str]
    enum: list[str]
    alternatives: dict[str, dict[str, int]]


class Manifest(HeadManifest):
    """A multi-head manifest omits all `HeadManifest` keys except `prompt`. `select_head` adds them."""

    format: int
    goldspec: str
    policy: str
    policy_digest: str
    sources: list["Provenance"]
    state: list[str]
    state_columns: NotRequired[dict[str, str]]
    meta: list[str]
    heads: dict[str, HeadManifest]
    splits: dict[str, SplitStatistics]
    inputs: NotRequired[dict[str, str]]
    corpus: NotRequired[CorpusStatistics]
    files: NotRequired[dict[str, str]]
    seal: NotRequired[str]
    selected_head: NotRequired[str]  # set by `select_head`, never stored


def is_multihead(manifest: Manifest) -> bool:
    return "head" not in manifest


def select_head(manifest: Manifest, name: str) -> Manifest:
    """Return `manifest` in the schema of a one-head build of the head `name`."""
    if not is_multihead(manifest):
        return manifest
    head = manifest["heads"][name]
    splits = {split: statistics["heads"][name] for split, statistics in manifest["splits"].items()}
    return cast(
        Manifest, {**manifest, **head, "heads": {name: head}, "splits": splits, "selected_head": name}
    )


def get_chart_name(index: int | None) -> str:
    """Return the chart file of the head at `index` of `heads`, whose name may be unsafe in a path."""
    return CHART_FILENAME if index is None else f"labels-{index + 1}.svg"


def to_json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def add_checksum(manifest: Manifest) -> Manifest:
    """Return `manifest` with `seal` set to the digest of its other keys."""
    content = {key: value for key, value in manifest.items() if key != "seal"}
    return manifest | {"seal": compute_digest(content)}


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest in `directory` without verifying it, or None if there is no goldspec manifest."""
    path = directory / MANIFEST
    with translate_os_errors(path, "read"):
        try:
            manifest = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
            return None
    if not (isinstance(manifest, dict) and isinstance(manifest.get("files"), dict) and "policy" in manifest):
        return None
    if isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT:
        raise GoldspecError(
            f"{path}: format {manifest['format']} is newer than this release supports. Upgrade goldspec."
        )
    return cast(Manifest, manifest)


def read_verified_manifest(directory: Path) -> Manifest:
    """Return the manifest in `directory`, or raise `InvalidBuildError` if the build is not intact."""
    manifest = read_manifest(directory)
    if (directory / JOURNAL).exists():
        raise InvalidBuildError(f"{directory}: a build was interrupted while replacing these files.")
    if manifest is None:
        raise InvalidBuildError(f"{directory / MANIFEST}: missing or unreadable.")
    if manifest != add_checksum(manifest):
        raise InvalidBuildError(f"{directory / MANIFEST}: edited since it was built.")
    return manifest


def read_verified_file(directory: Path, manifest: Manifest, name: str) -> bytes:
    """Return the content of the file `name`, which must have the digest that `manifest` records."""
    path = directory / name
    if not path.is_file():
        raise InvalidBuildError(f"{path}: missing. Build the policy first.")
    if not has_digest(path, manifest["files"][name]):
        raise InvalidBuildError(f"{path}: edited since it was built. Build the policy again.")
    with translate_os_errors(path, "read"):
        return path.read_bytes()


def format_signature(manifest: Manifest, split: str) -> str:
    """Return the signature of `split`: the line that identifies what a score was measured on."""
    statistics = manifest["splits"][split]
    if "published_signature" in statistics:
        return statistics["published_signature"]
    fields: dict[str, object] = {"policy": manifest["policy"], "split": split}
    head_statistics = [statistics]
    if is_multihead(manifest):
        fields["heads"], head_statistics = ",".join(manifest["heads"]), list(statistics["heads"].values())
    else:
        fields |= {"head": manifest.get("selected_head"), "mode": manifest["mode"]}
    if manifest.get("enum"):
        pruned = manifest["pruned"]
        fields["enum"] = len(manifest["enum"])
        fields["prune"] = (
            f"{len(pruned)}-labels" if len(pruned) > _MAX_PRUNED_IN_SIGNATURE else ",".join(pruned) or "none"
        )
    corrections = [head["corrections"] for head in head_statistics if "corrections" in head]
    fields["corrected"] = sum(counts["corrected"] for counts in corrections) or None
    fields |= {
        "kept": format_percent(statistics["keep_rate_before_sampling"]),
        "n": statistics["kept"],
        "digest": statistics["digest"],
        "prompt": manifest["prompt"],
    }
    return collapse_whitespace(
        " ".join(f"{key}={value}" for key, value in fields.items() if value is not None)
    )
