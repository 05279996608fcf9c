"""The registry of file formats, and dispatch by format name or file extension."""

import zlib
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.errors import format_list, translate_os_errors
from goldspec.sources.archives import (
    NestedArchiveError,
    glob_files,
    is_archive,
    resolve_archive_path,
)
from goldspec.sources.archives.members import reject_lfs_pointer
from goldspec.sources.formats.scalars import check_exact_ids
from goldspec.sources.formats.table import ColumnSelection, DataError, Table, get_file_columns
from goldspec.sources.formats.text import is_gzip


class Format(NamedTuple):
    """A format whose `module` defines `read_table`, and optionally `serialize_without_rows`."""

    module: str
    extensions: tuple[str, ...]
    is_text: bool = True


FORMATS = {
    "csv": Format("delimited", (".csv", ".tsv", ".txt")),
    "jsonl": Format("json_rows", (".jsonl", ".ndjson")),
    "json": Format("json_rows", (".json",)),
    "xml": Format("gold_xml", (".xml",)),
    "conll": Format("conll", (".conll",)),
    "xlsx": Format("spreadsheet", (".xlsx",), is_text=False),
    "parquet": Format("parquet", (".parquet",), is_text=False),
    "arrow": Format("arrow", (".arrow", ".feather"), is_text=False),
    "lines": Format("plain_text", ()),
}
EXTENSIONS = {extension: entry for entry in FORMATS.values() for extension in entry.extensions}
_DOCUMENTATION_STEMS = ("readme", "license", "licence", "copying", "citation", "changelog")
_DOCUMENTATION_EXTENSIONS = ("", ".txt", ".md", ".rst", ".cff")


def get_extension(path: Path) -> str:
    """Return the extension that determines the format: `.csv` for both `a.CSV` and `a.csv.gz`."""
    return (path.with_suffix("") if is_gzip(path) else path).suffix.lower()


def is_documentation(file: Path) -> bool:
    """Return whether `file` is documentation, such as a README or a licence."""
    return file.stem.lower() in _DOCUMENTATION_STEMS and get_extension(file) in _DOCUMENTATION_EXTENSIONS


def is_data(file: Path, format: str | None) -> bool:
    """Return whether a discovered `file` may contain rows. `format` overrides its extension."""
    matches_format = bool(format) and not file.name.startswith("_") and not is_archive(file.name)
    return (matches_format or get_extension(file) in EXTENSIONS) and not is_documentation(file)


def resolve_single_file(path: Path, format: str | None = None) -> Path:
    """Resolve `path`, which may point into an archive or be an archive with a single data file."""
    path = resolve_archive_path(path)
    if is_archive(path.name) and path.is_file():
        raise NestedArchiveError(path)
    if not (is_archive(path.name) and path.is_dir()):
        return path
    members = sorted(glob_files(path, Path("**/*")))
    files = [file for file in members if is_data(file, format)]
    if len(files) == 1:
        return files[0]
    if not files and (nested_archives := [file for file in members if is_archive(file.name)]):
        raise NestedArchiveError(nested_archives[0])
    names = format_list((file.relative_to(path).as_posix() for file in files or members), 5)
    remedy = f"Select one, as in {files[0]}" if files else 'If one of them is the data, set "format"'
    raise DataError(path, f"the archive contains {names}. {remedy}." if members else "the archive is empty.")


def read_file(path: Path, read_options: ReadOptions, columns: ColumnSelection) -> Table:
    """Read `columns` from `path` in the format that `read_options` or the extension selects."""
    path = resolve_single_file(path, read_options.format)
    with translate_os_errors(path, "read"):
        with path.open("rb") as file:
            reject_lfs_pointer(file, path)
        read = partial(_import_format(path, read_options).read_table, path, read_options)
        return check_exact_ids(add_file_columns(read, path, columns))


def add_file_columns(read: Callable[[ColumnSelection], Table], path: Path, columns: ColumnSelection) -> Table:
    """Call `read`, and add any of `columns` that are `$file` or `$folder`."""
    names = get_file_columns(path)
    cells = {role: pl.lit(names[str(column)]) for role, column in columns.items() if column in names}
    table = read({role: column for role, column in columns.items() if role not in cells})
    return replace(table, batches=(batch.with_columns(**cells) for batch in table.batches))


def copy_without_rows(
    path: Path, read_options: ReadOptions, columns: ColumnSelection, excluded_rows: Container[int]
) -> Iterator[bytes]:
    """Serialize the file in its own format, omitting the row numbers in `excluded_rows`."""
    module = _import_format(path, read_options)
    if not hasattr(module, "serialize_without_rows"):
        format_name = read_options.format or get_extension(path)
        raise DataError(
            path, f"writing {format_name} files is not supported. Use CSV, JSON, parquet or xlsx."
        )
    stored_columns = {
        role: column for role, column in columns.items() if column not in get_file_columns(path)
    }
    chunks: Iterator[bytes] = module.serialize_without_rows(path, read_options, stored_columns, excluded_rows)
    return _compress_gzip(chunks) if is_gzip(path) else chunks


def _compress_gzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=31)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def _import_format(path: Path, read_options: ReadOptions) -> ModuleType:
    file_format = FORMATS[read_options.format] if read_options.format else EXTENSIONS.get(get_extension(path))
    if file_format is None or (is_gzip(path) and not file_format.is_text):
        raise DataError(
            path,
            f"unsupported file extension. Expected {', '.join(EXTENSIONS)}, or .gz after a text format. "
            'Extract, convert or rename the file, or set "format" in the policy.',
        )
    return import_module(f"{__package__}.{file_format.module}")
