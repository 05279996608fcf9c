"""Resolve paths and glob patterns to parts."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.errors import GoldspecError, format_list
from goldspec.sources.archives import ArchivePath, glob_files, is_archive, resolve_archive_path
from goldspec.sources.formats import EXTENSIONS, get_extension, resolve_single_file
from goldspec.sources.resolvers.directories import list_single_split_files
from goldspec.sources.resolvers.file_sets import ParallelFiles, TextFiles, glob_text_files, list_text_files
from goldspec.sources.resolvers.parts import Part
from goldspec.sources.resolvers.shards import sort_naturally


class Matches(NamedTuple):
    parts: list[Part]
    unmatched: list[Path]


def resolve_policy_files(policy: Policy, source: Source, split: str) -> Matches:
    """Resolve the `files` of `source` for the upstream `split`, relative to `policy`."""
    patterns = [Path(pattern).expanduser() for pattern in source.files_by_split.get(split, ())]
    return resolve_split_patterns(source, split, policy.resolve_path("upstream", "."), patterns)


def resolve_split_patterns(source: Source, split: str, directory: Path, patterns: Sequence[Path]) -> Matches:
    """Resolve the `patterns` of the upstream `split` of `source`, relative to `directory`."""
    columns = source.parallel_files.get(split)
    format = "lines" if columns else source.format
    files_by_pattern = {pattern: _match_files(directory, pattern, format) for pattern in patterns}
    unmatched = [pattern for pattern, files in files_by_pattern.items() if not files]

    def get_name(file: Path, pattern: Path) -> str:
        return file.name if pattern.is_absolute() else file.relative_to(directory).as_posix()

    if unmatched and (columns or source.format == "text"):
        return Matches([], unmatched)
    if columns:
        for pattern, files in files_by_pattern.items():
            if len(files) > 1:
                raise GoldspecError(
                    f"{directory / pattern}: a column needs one file, not {format_list(files, 3)}."
                )
        files = [files_by_pattern[pattern][0] for pattern in patterns]
        names = list(map(get_name, files, patterns))
        parts = [Part(", ".join(names), ParallelFiles(dict(zip(columns, files, strict=True)), names))]
    elif source.format == "text" and patterns:
        texts = TextFiles(
            str(directory / patterns[0]), list(dict.fromkeys(chain(*files_by_pattern.values())))
        )
        parts = [Part(", ".join(get_name(directory / pattern, pattern) for pattern in patterns), texts)]
    else:
        parts = [
            Part(get_name(file, pattern), file)
            for pattern in files_by_pattern
            for file in files_by_pattern[pattern]
        ]
    return Matches(list(dict.fromkeys(parts)), unmatched)


def resolve_path_parts(path: Path, format: str | None) -> list[Part]:
    """Return the parts of `path`: a file, directory or archive that holds one split."""
    if format == "text":
        files = sort_naturally(list_text_files(path))
        return [Part(path.absolute().name, TextFiles(str(path), files))] if files else []
    return [
        Part(file.relative_to(path.parent).as_posix(), file) for file in list_single_split_files(path, format)
    ]


def _match_files(directory: Path, pattern: Path, format: str | None) -> list[Path]:
    """Treat `pattern` as a literal path if that exists, and otherwise as a glob."""
    path = resolve_archive_path(directory / pattern)
    in_archive = isinstance(path, ArchivePath) and (path.is_file() or path.is_dir())
    exists = in_archive or os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a long name)
    if format == "text":
        return sort_naturally(list_text_files(path) if exists else glob_text_files(directory, pattern))
    if exists:
        return list_single_split_files(path, format) or (
            [resolve_single_file(path, format)] if in_archive else []
        )
    matches = sort_naturally([file for file in glob_files(directory, pattern) if not _is_marker(file)])
    return [
        file
        for match in matches
        for file in (list_single_split_files(match, format) if is_archive(match.name) else [match])
    ]


def _is_marker(file: Path) -> bool:
    """Return whether `file` is a marker such as Spark's _SUCCESS."""
    return file.name.startswith("_") and get_extension(file) not in EXTENSIONS
