"""Paths and globs that treat a zip or tar.gz archive as a directory."""

import errno
import glob
import os
import stat
from collections.abc import Generator, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from goldspec.errors import GoldspecError
from goldspec.sources.archives.members import Archive, MemberName

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Python 3.11 cannot subclass Path itself


class NestedArchiveError(GoldspecError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: nested archives are not supported. Extract the outer archive first.")


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", ".tar.gz", ".tgz"))


def resolve_archive_path(path: Path) -> Path:
    """Return `path` as an `ArchivePath` if it is or points into an archive, and otherwise unchanged."""
    return path if isinstance(path, ArchivePath) or not _split_at_archive(path) else ArchivePath(path)


def get_file_version(status: os.stat_result) -> tuple[int, ...]:
    """Return the fields of `status` that change when a file is written or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Entry(NamedTuple):
    archive: Archive
    name: MemberName
    status: os.stat_result


class ArchivePath(_SystemPath):
    """A read-only path into an archive. It has the archive's `stat`, for change detection and size limits."""

    def stat(self, **options: Any) -> os.stat_result:
        if not (entry := _locate_member(self)):
            return Path(self).stat(**options)
        if entry.name not in entry.archive.files and entry.name not in entry.archive.directories:
            raise _create_access_error(entry)
        return entry.status

    def is_dir(self, **options: Any) -> bool:
        entry = _locate_member(self)
        return entry.name in entry.archive.directories if entry else Path(self).is_dir()

    def is_file(self, **options: Any) -> bool:
        entry = _locate_member(self)
        return entry.name in entry.archive.files if entry else Path(self).is_file()

    def iterdir(self) -> Generator[Any, None, None]:
        entry = _locate_member(self)
        yield from (
            map(self.joinpath, entry.archive.directories[entry.name]) if entry else Path(self).iterdir()
        )

    def open(self, *arguments: Any, **options: Any) -> Any:
        """Open a member for binary reading. `arguments` and `options` apply only outside an archive."""
        if not (entry := _locate_member(self)):
            return Path(self).open(*arguments, **options)
        if entry.name not in entry.archive.files:
            raise _create_access_error(entry)
        return entry.archive.open(entry.name)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return bytes(file.read())


def _create_access_error(entry: _Entry) -> OSError:
    _reject_nested_archive(entry.archive, entry.name)
    code = errno.EISDIR if entry.name in entry.archive.directories else errno.ENOENT
    return OSError(code, os.strerror(code))


def _reject_nested_archive(archive: Archive, name: MemberName) -> None:
    for depth, part in enumerate(name, 1):
        if is_archive(part) and name[:depth] in archive.files:
            raise NestedArchiveError(archive.path.joinpath(*name[:depth]))


def _split_at_archive(path: Path) -> tuple[str, MemberName, os.stat_result] | None:
    """Return the first archive file in `path`, the parts after it, and its status."""
    parts = path.parts
    for depth, part in enumerate(parts, 1):
        if is_archive(part):
            file = os.path.join(*parts[:depth])  # noqa: PTH118 (pathlib is slow for many files)
            try:
                status = os.stat(file)  # noqa: PTH116
            except (OSError, ValueError):
                return None
            if stat.S_ISREG(status.st_mode):
                return file, parts[depth:], status
    return None


def _locate_member(path: Path) -> _Entry | None:
    if not (match := _split_at_archive(path)):
        return None
    file, name, status = match
    return _Entry(_open_archive(file, get_file_version(status)), name, status)


@lru_cache(8)
def _open_archive(file: str, version: tuple[int, ...]) -> Archive:
    """Open `file`. `version` is only a cache key, so that a modified archive is reopened."""
    return Archive(Path(file))


def glob_files(directory: Path, pattern: Path) -> Iterator[Path]:
    """Yield the files under `directory` that match `pattern`, in arbitrary order.

    The search enters an archive only where a part of `pattern` has an archive extension.
    """
    directory, parts = resolve_archive_path(directory), pattern.parts
    if entry := _locate_member(directory):
        archive, name, _ = entry
        _reject_nested_archive(archive, (*name, *parts[:-1]))
        descendants = (member[len(name) :] for member in archive.files if member[: len(name)] == name)
        yield from (directory.joinpath(*member) for member in descendants if _matches_glob(member, parts))
        return
    depth = next((depth for depth, part in enumerate(parts[:-1], 1) if is_archive(part)), len(parts))
    outer, inner = str(Path(*parts[:depth])), Path(*parts[depth:])
    is_exact = os.path.exists(directory / outer)  # noqa: PTH110 (Path.exists raises on a long name)
    for match in [outer] if is_exact else glob.iglob(outer, root_dir=directory, recursive=True):  # noqa: PTH207
        if depth < len(parts):
            yield from glob_files(directory / match, inner)
        elif (file := directory / match).is_file():
            yield file


def _matches_glob(name: MemberName, pattern: Sequence[str]) -> bool:
    """Track the prefixes of `name` that `pattern` can match, so that repeated `**` does not backtrack."""
    depths = {0}
    for part in pattern:
        if part == "**":
            depths = set(range(min(depths, default=len(name) + 1), len(name) + 1))
        else:
            depths = {depth + 1 for depth in depths if depth < len(name) and fnmatchcase(name[depth], part)}
    return len(name) in depths
