"""Resolve a local copy (`--data`) that replaces a source's own data."""

import glob
import os
from collections.abc import Mapping
from itertools import chain, takewhile
from pathlib import Path

from goldspec.config.source import Source
from goldspec.errors import GoldspecError, quote_value
from goldspec.sources.archives import is_archive, resolve_archive_path
from goldspec.sources.resolvers.directories import find_split_directories, find_split_files
from goldspec.sources.resolvers.local_repository import LocalRepository, open_local_repository
from goldspec.sources.resolvers.parts import Data, Part, PartsBySplit
from goldspec.sources.resolvers.patterns import resolve_path_parts, resolve_split_patterns
from goldspec.sources.resolvers.split_names import SPLITS_BY_NAME


def find_repository(source: Source, copy: Data, location: str) -> LocalRepository | None:
    """Open `copy` as a local copy of a Hub repository, or return None if it is not one."""
    if not isinstance(copy, str | os.PathLike) or (_is_file_set(source) and source.files_by_split):
        return None
    return open_local_repository(resolve_archive_path(Path(copy).expanduser()), source.config, location)


def resolve_copy(source: Source, copy: Data) -> PartsBySplit:
    """Return the parts of each upstream split of `source` in `copy`."""
    if isinstance(copy, Mapping):
        if not copy:
            raise GoldspecError("data has no splits.")
        return {
            str(split): resolve_path_parts(Path(content).expanduser(), source.format)
            if isinstance(content, str | os.PathLike)
            else [Part(f"data[{quote_value(split)}]", content)]
            for split, content in copy.items()
        }
    if not isinstance(copy, str | os.PathLike):
        return {"test": [Part("data", copy)]}
    path = resolve_archive_path(Path(copy).expanduser())
    if source.columns.split is not None or (source.rows_by_split and path.is_file()):
        return {"test": resolve_path_parts(path, source.format)}
    if _is_file_set(source) and path.is_dir() and (parts := _match_policy_layout(source, path)):
        return parts
    splits_by_name = _get_splits_by_name(source)
    if source.format == "text":
        directories = find_split_directories(path, splits_by_name)
        return {split: resolve_path_parts(directory, "text") for split, directory in directories.items()}
    root = path if path.is_dir() and not is_archive(path.name) else path.parent
    return {
        split: [Part(file.relative_to(root).as_posix(), file) for file in files]
        for split, files in find_split_files(
            path, source.config, splits_by_name, format=source.format
        ).items()
    }


def _is_file_set(source: Source) -> bool:
    return bool(source.parallel_files) or source.format == "text"


def _get_splits_by_name(source: Source) -> dict[str, str]:
    """Return `SPLITS_BY_NAME`, extended with the split names and file stems of `source`."""
    stems = {Path(files[0]).name.partition(".")[0]: split for split, files in source.files_by_split.items()}
    names = stems if len(stems) == len(source.files_by_split) > 1 else {}
    names |= {split: split for split in chain(source.files_by_split, *source.splits.values())}
    return SPLITS_BY_NAME | {name.lower(): split for name, split in names.items()}


def _match_policy_layout(source: Source, root: Path) -> PartsBySplit:
    """Resolve the paths of `source` under `root`, which may replace any common parent directory."""
    levels = zip(*(Path(path).parts for path in chain(*source.files_by_split.values())), strict=False)
    common = list(takewhile(lambda names: len(set(names)) == 1 and not glob.has_magic(names[0]), levels))
    splits = [split for split in source.upstream_splits if split in source.files_by_split]
    for depth in range(len(common) + 1):
        paths = {
            split: [Path(*Path(path).parts[depth:]) for path in source.files_by_split[split]]
            for split in splits
        }
        if any(path.is_absolute() for path in chain(*paths.values())):
            continue
        matches = {split: resolve_split_patterns(source, split, root, paths[split]) for split in splits}
        if not any(match.unmatched for match in matches.values()):
            return {split: match.parts for split, match in matches.items()}
    return {}
