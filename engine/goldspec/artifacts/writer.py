"""Atomic replacement of a build: a failure keeps the previous build, and user files are never modified."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from goldspec.artifacts.fixtures import Chunk
from goldspec.artifacts.manifest import (
    CHART_FILENAME,
    JOURNAL,
    MANIFEST,
    PAGE_FILENAME,
    Manifest,
    get_chart_name,
    read_manifest,
    to_json_bytes,
)
from goldspec.digests import compute_file_digest
from goldspec.errors import raise_if_errors, translate_os_errors

UNBUILT_PAGE_MARKER = b"<!-- Written by goldspec before any build. -->\n"
"""The last line of a page that has no manifest. It allows a later build to overwrite the page."""

_CHART_NAME = re.compile(r"labels(-[0-9]+)?\.svg")

_FileDigests = set[tuple[str, str]]
"""(name, digest) pairs. The manifest, page and charts have an empty digest: every build rewrites them."""


def replace_build(directory: Path, chunks: Iterable[Chunk]) -> None:
    """Replace all files of the previous build in `directory` with `chunks`, which include a manifest."""
    with _open_staging_directory(directory) as staging:
        names = _write_chunks(staging, chunks)
        _reject_symlinked_directories(directory, names)
        old_files, new_files = _list_managed_files(directory), _list_manifest_files(staging)
        _reject_overwrites(directory, staging, names, old_files)
        (staging / ".journal").write_bytes(to_json_bytes(sorted(old_files | new_files)))
        (staging / ".journal").replace(directory / JOURNAL)
        for name, digest in old_files:
            if name not in names:
                _remove_unmodified_file(directory, name, digest)
        _move_files(staging, directory, sorted(names, key=lambda name: name == MANIFEST))
        (directory / JOURNAL).unlink()


def replace_files(directory: Path, chunks: Iterable[Chunk], overwrite: bool = False) -> None:
    """Write each file of `chunks` atomically. Only `overwrite` replaces files that no manifest lists."""
    with _open_staging_directory(directory) as staging:
        names = _write_chunks(staging, chunks)
        _reject_symlinked_directories(directory, names)
        if not overwrite:
            _reject_overwrites(directory, staging, names, _list_managed_files(directory))
        _move_files(staging, directory, names)


@contextmanager
def _open_staging_directory(directory: Path) -> Iterator[Path]:
    """Lock `directory` against other builds, and yield an empty directory on the same file system."""
    lock_path, staging = directory / ".building.lock", (directory / JOURNAL).with_name("files")
    with translate_os_errors(directory, "written"):
        directory.mkdir(parents=True, exist_ok=True)
        _reject_symlinked_directories(directory, [JOURNAL])
        with FileLock(lock_path):
            try:
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir(parents=True)
                yield staging
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                for remove in (staging.parent.rmdir, lock_path.unlink):
                    with suppress(OSError):
                        remove()


def _write_chunks(staging: Path, chunks: Iterable[Chunk]) -> list[str]:
    """Append each chunk to its file in `staging`, and return the file names."""
    names: dict[str, None] = {}
    for name, chunk in chunks:
        if name not in names:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
        with (staging / name).open("ab" if name in names else "xb") as file:
            file.write(chunk)
        names[name] = None
    return list(names)


def _move_files(staging: Path, directory: Path, names: list[str]) -> None:
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(directory / name)


def _list_manifest_files(directory: Path) -> _FileDigests:
    manifest = read_manifest(directory)
    if manifest is None:
        return set()
    digests = manifest["files"] | dict.fromkeys([MANIFEST, PAGE_FILENAME, *_list_charts(manifest)], "")
    return {(name, str(digest)) for name, digest in digests.items()}


def _list_charts(manifest: Manifest) -> list[str]:
    """Return the chart file names. `manifest` is unverified, so its `heads` may have any type."""
    heads = manifest.get("heads")
    if "enum" in manifest or not isinstance(heads, dict):
        return [CHART_FILENAME] if manifest.get("enum") else []
    return [
        get_chart_name(index)
        for index, head in enumerate(heads.values())
        if isinstance(head, dict) and head.get("enum")
    ]


def _list_managed_files(directory: Path) -> _FileDigests:
    """Return the files that goldspec wrote, according to the manifest and an interrupted build's journal."""
    files = _list_manifest_files(directory)
    with suppress(FileNotFoundError, ValueError):
        files |= {(name, digest) for name, digest in json.loads((directory / JOURNAL).read_bytes())}
    if (directory / PAGE_FILENAME).is_file() and (directory / PAGE_FILENAME).read_bytes().endswith(
        UNBUILT_PAGE_MARKER
    ):
        files.add((PAGE_FILENAME, ""))
    return files


def _reject_symlinked_directories(directory: Path, names: list[str]) -> None:
    """Only parent directories are checked: a rename replaces a symlinked file without following it."""
    parents = {directory / parent for name in names for parent in Path(name).parents[:-1]}
    raise_if_errors(
        f"{path}: is a symbolic link, which could lead outside {directory}. Remove it, or change --out."
        for path in sorted(parents)
        if path.is_symlink()
    )


def _reject_overwrites(directory: Path, staging: Path, names: list[str], managed_files: _FileDigests) -> None:
    managed_names = {name for name, _ in managed_files}

    def has_conflict(name: str) -> bool:
        target = directory / name
        if not target.is_file():
            return target.exists() or any(parent.is_file() for parent in target.parents)
        return name not in managed_names and compute_file_digest(target) != compute_file_digest(
            staging / name
        )

    raise_if_errors(
        f"{directory / name}: would overwrite a path that no manifest lists. Move it, or change --out."
        for name in filter(has_conflict, names)
    )


def _remove_unmodified_file(directory: Path, name: str, digest: str) -> None:
    """Remove the file and its empty parents, if it is inside `directory` and is a chart or has `digest`."""
    path = directory / name
    if (
        path.is_file()
        and path.resolve().is_relative_to(directory.resolve())
        and (_CHART_NAME.fullmatch(name) or compute_file_digest(path) == digest)
    ):
        path.unlink()
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (directory / parent).rmdir()
