"""Index and read the members of a zip or tar.gz archive.

Members are decompressed into one anonymous temporary file, so their names never reach the file system.
"""

import gzip
import io
import stat
import tarfile
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from goldspec import limits
from goldspec.errors import GoldspecError, get_first_line, translate_os_errors

MemberName = tuple[str, ...]
"""The segments of a member's path."""

_LINK_CAUSE = "the member is a link or a special file"
_DECODE_ERRORS = (EOFError, ValueError, NotImplementedError, RecursionError, zlib.error, gzip.BadGzipFile)


class _ByteRange(NamedTuple):
    start: int
    size: int


class _RejectedMember(NamedTuple):
    """A member that raises only when it is opened, so that the rest of the archive stays usable."""

    cause: str


_Member = _ByteRange | _RejectedMember | zipfile.ZipInfo


class Archive:
    """An open archive. A tar.gz is decompressed eagerly, and a zip member lazily, when first opened."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock, self._resources = path, threading.Lock(), ExitStack()
        self.files: dict[MemberName, _Member] = {}
        self.directories: dict[MemberName, set[str]] = {(): set()}
        weakref.finalize(self, self._resources.close)
        with self._translate_errors():
            self._max_bytes = limits.get_max_unpacked_bytes(path.stat().st_size)
            self._spool = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            members = self._iter_zip_members() if path.suffix.lower() == ".zip" else self._iter_tar_members()
            for count, (name, member) in enumerate(members, 1):
                if count > limits.ARCHIVE_MEMBERS:
                    raise self._create_limit_error(f"has more than {limits.ARCHIVE_MEMBERS:,} members")
                if member:
                    self._add_member(name, member)

    def open(self, name: MemberName) -> IO[bytes]:
        with self._lock:
            member = self.files[name]
            if isinstance(member, _RejectedMember):
                raise GoldspecError(f"{self.path.joinpath(*name)}: {member.cause}. Extract the archive.")
            if isinstance(member, zipfile.ZipInfo):
                with self._translate_errors(), self._zip.open(member) as stream:
                    member = self.files[name] = self._append_to_spool(stream)
        return io.BufferedReader(_MemberReader(self, member))

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._spool.seek(start)
            return self._spool.read(size)

    def _iter_zip_members(self) -> Iterator[tuple[str, _Member | None]]:
        self._zip = self._resources.enter_context(zipfile.ZipFile(self.path))
        self._check_size(sum(member.file_size for member in self._zip.infolist()))
        for member in self._zip.infolist():
            if member.filename.endswith(("/", "\\")):
                yield member.filename, None
            elif member.flag_bits & 1:
                yield member.filename, _RejectedMember("the member is encrypted")
            elif stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, _RejectedMember(_LINK_CAUSE)
            elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                yield member.filename, _RejectedMember("the member's compression method is not deflate")
            else:
                yield member.filename, member

    def _iter_tar_members(self) -> Iterator[tuple[str, _Member | None]]:
        with gzip.open(self.path) as stream:
            self._append_to_spool(stream)
        self._spool.seek(0)
        with tarfile.open(fileobj=self._spool, mode="r:", errors="replace") as tar:
            for member in tar:
                if member.isfile() and not member.issparse():
                    yield member.name, _ByteRange(member.offset_data, member.size)
                else:
                    yield member.name, None if member.isdir() else _RejectedMember(_LINK_CAUSE)

    def _append_to_spool(self, stream: IO[bytes] | gzip.GzipFile) -> _ByteRange:
        start = end = self._spool.seek(0, io.SEEK_END)
        while chunk := stream.read(limits.MIB):
            end += self._spool.write(chunk)
            self._check_size(end)
        return _ByteRange(start, end - start)

    def _add_member(self, raw_name: str, member: _Member) -> None:
        """Index `member`, unless `raw_name` is hidden, is macOS metadata or contains ".."."""
        name = tuple(part for part in raw_name.replace("\\", "/").split("/") if part not in ("", "."))
        if not name or any(part.startswith(".") or part == "__MACOSX" for part in name):
            return
        if len(name) > limits.ARCHIVE_DEPTH:
            raise self._create_limit_error(f"has more than {limits.ARCHIVE_DEPTH} directory levels")
        self.files[name] = _RejectedMember("two members have this name") if name in self.files else member
        for depth, part in enumerate(name):
            self.directories.setdefault(name[:depth], set()).add(part)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise self._create_limit_error(f"expands to more than {limits.EXPANSION_RATIO} times its size")

    def _create_limit_error(self, cause: str) -> GoldspecError:
        return GoldspecError(f"{self.path}: the archive {cause}. If you trust it, extract it first.")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        with translate_os_errors(self.path, "read"):
            try:
                yield
            except (zipfile.BadZipFile, tarfile.TarError, *_DECODE_ERRORS) as error:
                with self.path.open("rb") as file:
                    reject_lfs_pointer(file, self.path)
                cause = f"the archive is truncated or corrupt: {get_first_line(error)}"
                raise GoldspecError(f"{self.path}: {cause}.") from error


def reject_lfs_pointer(file: IO[bytes], location: Path) -> None:
    if file.read(40).startswith(b"version https://git-lfs"):
        raise GoldspecError(f'{location}: the file is a Git LFS pointer, not the data. Run "git lfs pull".')


class _MemberReader(io.RawIOBase):
    """A seekable view of one member's byte range in the temporary file."""

    def __init__(self, archive: Archive, byte_range: _ByteRange) -> None:
        self._archive, self._range, self._position = archive, byte_range, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._range.size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._range.size - self._position)
        chunk = self._archive.read(self._range.start + self._position, size) if size > 0 else b""
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)
