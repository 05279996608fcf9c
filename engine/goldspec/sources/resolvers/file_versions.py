"""Detect files that change during a build, which reads and hashes them in separate passes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from goldspec.errors import GoldspecError, translate_os_errors
from goldspec.sources.archives import get_file_version, resolve_archive_path

FileVersions = dict[Path, tuple[int, ...]]


def get_file_versions(files: Iterable[Path]) -> FileVersions:
    versions: FileVersions = {}
    for file in files:
        with translate_os_errors(file, "read"):
            versions[file] = get_file_version(resolve_archive_path(file).stat())
    return versions


@contextmanager
def require_unchanged(expected: FileVersions) -> Iterator[None]:
    """Raise if a file differs from its `expected` version. This overrides errors that the change caused."""
    try:
        yield
    except GoldspecError:
        _check_versions(expected)
        raise
    _check_versions(expected)


def _check_versions(expected: FileVersions) -> None:
    for file, version in get_file_versions(expected).items():
        if version != expected[file]:
            raise GoldspecError(f"{file}: the file changed while it was being read. Run the command again.")
