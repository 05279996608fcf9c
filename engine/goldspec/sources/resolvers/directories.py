"""Assign the files of a local directory or archive to splits."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from goldspec.errors import GoldspecError, format_list, quote_value, translate_os_errors
from goldspec.sources.archives import is_archive, resolve_archive_path
from goldspec.sources.formats import EXTENSIONS, get_extension
from goldspec.sources.resolvers.shards import (
    is_saved_dataset,
    iter_data_files,
    list_entries,
    list_table_files,
    read_saved_names,
    require_one_table,
)
from goldspec.sources.resolvers.split_names import (
    SPLITS_BY_NAME,
    AmbiguousFilesError,
    SplitName,
    extract_words,
    parse_split_name,
)

FilesBySplit = dict[str, list[Path]]

_UNSUPPORTED_EXTENSIONS = (".7z", ".tar", ".bz2", ".xz", ".zst", ".xls", ".ods", ".pkl")
_PREDICTION_WORDS = {"pred", "preds", "prediction", "predictions", "submission", "results"}


class _SearchOptions(NamedTuple):
    splits_by_name: Mapping[str, str] = SPLITS_BY_NAME
    allow_ambiguous: bool = False
    format: str | None = None


def find_split_files(
    path: Path,
    config: str | None = None,
    splits_by_name: Mapping[str, str] = SPLITS_BY_NAME,
    allow_ambiguous: bool = False,
    format: str | None = None,
) -> FilesBySplit:
    """Return the data files of each split. A single table whose name has no split is "test".

    Args:
        path: A file, a directory or an archive.
        config: The Hub config, whose subdirectory is preferred.
        splits_by_name: The split for each lower-case name.
        allow_ambiguous: Whether to accept ambiguous names. Only `init` does, because it reports its choices.
        format: The source's format, which overrides file extensions.
    """
    path, options = resolve_archive_path(path), _SearchOptions(splits_by_name, allow_ambiguous, format)
    with translate_os_errors(path, "read"):
        path.stat()
        if files := _search_path(path, config, options):
            return files
        if name := parse_split_name(path.absolute().name, splits_by_name):
            if name.split != "test" and _is_ambiguous(path.absolute(), name, options):
                raise _create_ambiguity_error(path, name)
            return {name.split: list_table_files(path, format)}
        is_single_table = not path.is_dir() or is_archive(path.name) or is_saved_dataset(path)
        if is_single_table or any(entry.name.startswith(("part-", "part.")) for entry in list_entries(path)):
            return {"test": list_table_files(path, format)}
    raise GoldspecError(
        f"{path}: no data file is named after a split, such as train.csv or test.jsonl. "
        "Pass a single file, or rename the files."
    )


def find_split_directories(path: Path, splits_by_name: Mapping[str, str]) -> dict[str, Path]:
    """For one file per row, return the subdirectory of each split, or else `path` as a single split."""
    with translate_os_errors(path, "read"):
        children = [entry for entry in list_entries(path) if entry.is_dir()] if path.is_dir() else []
    matches = [child for child in children if child.name.lower() in splits_by_name]
    directories = {splits_by_name[child.name.lower()]: child for child in matches}
    if len(directories) < len(matches):
        names = format_list(child.name for child in matches)
        raise GoldspecError(f"{path}: two of {names} name the same split. Keep one.")
    if not directories and len(children) == 1 and is_archive(path.name):
        return find_split_directories(children[0], splits_by_name)
    return directories or {splits_by_name.get(path.absolute().name.partition(".")[0].lower(), "test"): path}


def list_single_split_files(path: Path, format: str | None = None) -> list[Path]:
    """Return all data files in `path`, which the caller has already assigned to one split."""
    path = resolve_archive_path(path)
    with translate_os_errors(path, "read"):
        files = _search_path(path, None, _SearchOptions(allow_ambiguous=True, format=format))
        if len(files) > 1:
            raise GoldspecError(
                f"{path}: the directory contains the splits {format_list(files)}. Set one path per split."
            )
        is_saved_dict = files and (path / "dataset_dict.json").is_file()
        return next(iter(files.values())) if is_saved_dict else list_table_files(path, format)


def find_named_splits(path: Path) -> FilesBySplit:
    """Return only the splits that the entries of `path` name, with no default."""
    with translate_os_errors(path, "read"):
        return _search_path(resolve_archive_path(path), None, _SearchOptions())


def list_unread_files(directory: Path, read_names: Collection[str]) -> list[str]:
    """Return the names in `directory` that have a supported extension and are not in `read_names`."""
    names = (file.name for file in list_entries(directory) if get_extension(file) in EXTENSIONS)
    return [name for name in names if name not in read_names]


def _search_path(path: Path, config: str | None, options: _SearchOptions) -> FilesBySplit:
    """Search the subdirectory `config`, then `path` itself, then the only subdirectory that has splits."""
    if (index := path / "dataset_dict.json").is_file():
        return {split: list_table_files(path / split) for split in read_saved_names(index, "splits")}
    if not path.is_dir() or is_saved_dataset(path):
        return {}
    if config and (path / config).is_dir():
        return _group_by_split(path / config, options)
    if files := _group_by_split(path, options):
        return files
    if config and (path / "data").is_dir() and (files := _group_by_split(path / "data", options)):
        return files
    children = (entry for entry in list_entries(path) if entry.is_dir())
    candidates = {child.name: files for child in children if (files := _group_by_split(child, options))}
    if len(candidates) > 1 or (candidates and config):
        detail = f", but config is {quote_value(config)}" if config else ""
        raise GoldspecError(
            f"{path}: found splits in {format_list(candidates)}{detail}. Pass the directory to read."
        )
    return next(iter(candidates.values()), {})


def _group_by_split(directory: Path, options: _SearchOptions) -> FilesBySplit:
    """Group the entries of `directory`. Archives and unsupported files are only fallbacks."""
    files_by_split: FilesBySplit = {}
    fallbacks: dict[str, tuple[Path, SplitName]] = {}
    ambiguous: dict[Path, SplitName] = {}
    for entry in list_entries(directory):
        if not (name := parse_split_name(entry.name, options.splits_by_name)):
            continue
        is_predictions = name.qualifiers & _PREDICTION_WORDS
        is_archive_file = is_archive(entry.name) and entry.is_file()
        if (is_archive_file or entry.suffix.lower() in _UNSUPPORTED_EXTENSIONS) and not is_predictions:
            fallbacks[name.split] = resolve_archive_path(entry), name
        elif not (files := list(iter_data_files(entry, options.format))):
            continue
        elif is_predictions or _is_ambiguous(entry, name, options):
            ambiguous[entry] = name
        else:
            files_by_split.setdefault(name.split, []).extend(files)
    for entry, name in ambiguous.items():
        # For example, test_predictions.csv next to test.csv.
        is_ignored = name.qualifiers & _PREDICTION_WORDS and name.split in {*files_by_split, *fallbacks}
        if not (is_ignored or options.allow_ambiguous):
            raise _create_ambiguity_error(entry, name)
    tables = {}
    for split, (entry, name) in fallbacks.items():
        if split not in files_by_split:
            if entry.is_dir() and _is_ambiguous(entry, name, options):
                raise _create_ambiguity_error(entry, name)
            tables[split] = list_table_files(entry, options.format)
    for split, files in files_by_split.items():
        tables[split] = require_one_table(directory, files, f"the split {split}")
    return tables


def _is_ambiguous(entry: Path, name: SplitName, options: _SearchOptions) -> bool:
    """Return whether `name` has qualifiers (staff_training.csv) but no matching sibling (staff_test.csv)."""
    if options.allow_ambiguous or not name.qualifiers:
        return False
    siblings = (
        parse_split_name(sibling.name, options.splits_by_name)
        for sibling in list_entries(entry.parent)
        if name.qualifiers <= extract_words(sibling.name)
    )
    return not any(other and other.qualifiers == name.qualifiers and other != name for other in siblings)


def _create_ambiguity_error(entry: Path, name: SplitName) -> AmbiguousFilesError:
    return AmbiguousFilesError(
        f"{entry}: cannot infer the split from the file name. "
        f"Set upstream.files.{name.split}, or rename it to {name.split}{entry.suffix}."
    )
