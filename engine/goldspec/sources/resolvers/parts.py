"""The files and frames that hold a source's rows, and their provenance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

from goldspec.config.file_options import ReadOptions
from goldspec.config.source import Source
from goldspec.digests import compute_file_digest
from goldspec.sources.archives import resolve_archive_path
from goldspec.sources.explode import read_exploded
from goldspec.sources.formats import add_file_columns, get_extension, read_file
from goldspec.sources.formats.json_paths import read_with_json_paths
from goldspec.sources.formats.plain_text import read_parallel, read_texts
from goldspec.sources.formats.scalars import check_exact_ids
from goldspec.sources.formats.table import ColumnSelection, Table
from goldspec.sources.resolvers.file_sets import ParallelFiles, TextFiles
from goldspec.sources.resolvers.vote_filter import filter_votes

Data = Any
"""A path, a `Dataset`, a frame, a mapping of splits to those, or of source names to any of these."""


class Part(NamedTuple):
    """A file, a file set or a frame, with a `name` that contains no absolute path.

    `format` is the source's format, `rows` are the split's JSONPaths in a document with several splits, and
    `where_values` are the accepted values of each column in the source's `where`.
    """

    name: str
    content: Any
    format: str | None = None
    rows: tuple[str, ...] = ()
    where_values: tuple[tuple[str, ...], ...] = ()

    @property
    def is_xml(self) -> bool:
        if not isinstance(self.content, Path):
            return False
        return self.format == "xml" if self.format else get_extension(self.content) == ".xml"

    @property
    def files(self) -> Sequence[Path]:
        if isinstance(self.content, TextFiles):
            return self.content.files
        if isinstance(self.content, ParallelFiles):
            return list(self.content.columns.values())
        return [self.content] if isinstance(self.content, Path) else []

    def get_read_options(self, defaults: ReadOptions) -> ReadOptions:
        return replace(defaults, rows=self.rows or defaults.rows)

    def compute_digests(self) -> list[tuple[str, str]]:
        """Return the (name, digest) pairs that the manifest records."""
        if isinstance(self.content, TextFiles):
            return [(self.name, self.content.compute_digest())]
        names = self.content.names if isinstance(self.content, ParallelFiles) else [self.name]
        return list(zip(names, map(compute_file_digest, self.files), strict=False))


PartsBySplit = dict[str, list[Part]]


class FileDigest(TypedDict):
    split: str
    name: str
    sha256: str


class Provenance(TypedDict):
    name: str
    origin: str
    revision: NotRequired[str]
    files: NotRequired[list[FileDigest]]


@dataclass(frozen=True)
class ResolvedSource:
    """A source with its `parts`, by output split and then by upstream split."""

    source: Source
    origin: str
    parts: dict[str, PartsBySplit]
    revision: str | None = None
    features: Mapping[str, object] = field(default_factory=dict)

    def iter_parts(self) -> Iterator[tuple[str, str, Part]]:
        """Yield (output split, upstream split, part) in read order."""
        for split, upstream in self.parts.items():
            yield from ((split, name, part) for name, parts in upstream.items() for part in parts)

    @property
    def files(self) -> list[Path]:
        return [file for _, _, part in self.iter_parts() for file in part.files]

    def get_provenance(self) -> Provenance:
        """Return the manifest entry: the Hub revision, or else each file's digest."""
        if self.revision:
            return {"name": self.source.name, "origin": self.origin, "revision": self.revision}
        files = [
            FileDigest(split=split, name=name, sha256=digest)
            for _, split, part in self.iter_parts()
            for name, digest in part.compute_digests()
        ]
        return {"name": self.source.name, "origin": self.origin, "files": files}


def read_part(part: Part, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read `columns` from `part`, with the source's `read_options`."""

    def read_parents(parent_columns: ColumnSelection) -> Table:
        read_content = partial(_read_content, part, part.get_read_options(read_options))
        return check_exact_ids(read_with_json_paths(read_content, parent_columns))

    table = read_exploded(read_parents, columns, read_options.explode)
    return filter_votes(table, part.where_values)


def _read_content(part: Part, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    content = part.content
    if isinstance(content, TextFiles):
        return read_texts(content.files, content.location, read_options, columns)
    if isinstance(content, ParallelFiles):
        return add_file_columns(partial(read_parallel, content.columns, read_options), part.files[0], columns)
    if isinstance(content, Path) and read_options.format == "text":
        return read_texts([resolve_archive_path(content)], str(content), read_options, columns)
    if isinstance(content, Path):
        return read_file(content, read_options, columns)
    from goldspec.sources.formats.arrow import read_frame

    return read_frame(content, part.name, columns)
