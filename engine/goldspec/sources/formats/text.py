"""Decoding of plain or gzipped text files to UTF-8."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from goldspec import limits
from goldspec.errors import get_first_line, translate_os_errors
from goldspec.sources.archives import resolve_archive_path
from goldspec.sources.formats.table import DataError, FileParseError

BLOCK_BYTES = 8 * limits.MIB
LONE_SURROGATE = "contains an unpaired surrogate, such as a truncated emoji"
TOO_LONG = f"is longer than {limits.ROW_BYTES // limits.MIB} MiB"
_CHUNK_BYTES = 1 << 14  # small, since one emoji makes a whole `str` use 4 bytes per character


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def iter_chunks(path: Path, encoding: str) -> Iterator[bytes]:
    """Yield UTF-8 chunks that end on character boundaries. Remove a byte order mark; keep line endings."""
    path = resolve_archive_path(path)
    if path.suffix.lower() in (".bz2", ".xz", ".zst"):
        raise DataError(
            path, f"{path.suffix} compression is not supported. Decompress the file, or use gzip."
        )
    try:
        with translate_os_errors(path, "read"), path.open("rb") as raw_file:
            file = gzip.GzipFile(fileobj=raw_file) if is_gzip(path) else raw_file
            max_bytes = limits.get_max_unpacked_bytes(path.stat().st_size)
            raw_chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
            for index, chunk in enumerate(codecs.iterdecode(raw_chunks, encoding)):
                if index * _CHUNK_BYTES > max_bytes:
                    raise DataError(
                        path,
                        f"decompressed size exceeds {limits.EXPANSION_RATIO} times the file size. "
                        "If you trust the file, decompress it first.",
                    )
                yield (chunk if index else chunk.removeprefix("\ufeff")).encode()
    except UnicodeError as error:
        raise FileParseError(
            path,
            f'not valid {encoding} text. Save it as UTF-8, or set "encoding" in the policy '
            "(Excel on Windows saves cp1252, or utf-16 for Unicode Text).",
            key="encoding",
        ) from error
    except (EOFError, zlib.error) as error:
        raise DataError(path, f"the file is truncated or corrupt: {get_first_line(error)}.") from error


def iter_blocks(path: Path, encoding: str, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Yield UTF-8 blocks of complete lines, each about `size` bytes."""
    pending: list[bytes] = []
    length = 0
    for chunk in iter_chunks(path, encoding):
        length += len(chunk)
        # Do not split after a trailing CR: the next chunk may start with its LF.
        if length >= size and (end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1):
            yield b"".join([*pending, chunk[:end]])
            pending, chunk, length = [], chunk[end:], len(chunk) - end
        elif length > size + limits.ROW_BYTES:
            raise DataError(path, f"a line {TOO_LONG}.")
        pending.append(chunk)
    if length:
        yield b"".join(pending)


def normalize_newlines(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def read_prefix(path: Path, encoding: str) -> str:
    return next(iter_chunks(path, encoding), b"").decode()


def read_text(path: Path, encoding: str) -> str:
    return b"".join(iter_chunks(path, encoding)).decode()
