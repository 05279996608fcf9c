"""The two stores from which a `Build` reads its files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from goldspec.artifacts.manifest import Manifest, read_verified_file
from goldspec.errors import GoldspecError
from goldspec.table.spill_store import BatchHandle, SpillStore


@dataclass(frozen=True)
class WrittenFiles:
    """The files in an output directory, which may have been edited or deleted since the build."""

    directory: Path
    manifest: Manifest

    def has_file(self, name: str) -> bool:
        return (self.directory / name).is_file()

    def read_file(self, name: str) -> bytes:
        return read_verified_file(self.directory, self.manifest, name)


class UnwrittenFiles:
    """The files of a conversion, from the same `chunks` that `Conversion.write` would write."""

    def __init__(self, chunks: Iterable[tuple[str, bytes]]) -> None:
        self._store, self._handles = SpillStore(), defaultdict[str, list[BatchHandle]](list)
        for name, chunk in chunks:
            self._handles[name].append(self._store.put(pl.DataFrame({"chunk": [chunk]})))

    @property
    def directory(self) -> Path:
        raise GoldspecError("This function requires a written build. Call write(), and pass the policy.")

    def has_file(self, name: str) -> bool:
        return name in self._handles

    def read_file(self, name: str) -> bytes:
        return b"".join(self._store.get(handle).item() for handle in self._handles[name])
