"""Storage for text batches: in memory up to 128 MiB, then in a temporary Arrow IPC file."""

import io
import tempfile
import threading
import weakref
from functools import cached_property
from typing import NamedTuple

import polars as pl

from goldspec.errors import translate_os_errors
from goldspec.limits import MIB

_LOCATION = "The temporary directory (TMPDIR)"
_IN_MEMORY = 128 * MIB


class _FileRange(NamedTuple):
    offset: int
    size: int


BatchHandle = pl.DataFrame | _FileRange


class SpillStore:
    """A thread-safe store of frames. The temporary file is unlinked, so a crash cannot leak it."""

    def __init__(self) -> None:
        self._lock, self._total_bytes = threading.Lock(), 0.0

    @cached_property
    def _file(self) -> io.FileIO:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, frame: pl.DataFrame) -> BatchHandle:
        """Store `frame`, and return the handle that `get` takes."""
        with self._lock, translate_os_errors(_LOCATION, "written"):
            self._total_bytes += frame.estimated_size() + 16 * frame.height * frame.width
            if self._total_bytes <= _IN_MEMORY:
                return frame
            offset = self._file.seek(0, io.SEEK_END)
            frame.write_ipc(self._file)
            return _FileRange(offset, self._file.seek(0, io.SEEK_END) - offset)

    def get(self, handle: BatchHandle) -> pl.DataFrame:
        if isinstance(handle, pl.DataFrame):
            return handle
        import pyarrow as pa

        with self._lock:
            self._file.seek(handle.offset)
            buffer = self._file.read(handle.size)
        # PyArrow reads the buffer without copying it; Polars would copy and validate it.
        return pl.DataFrame(pa.ipc.open_file(buffer).read_all())
