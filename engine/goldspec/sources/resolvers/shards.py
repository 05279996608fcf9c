"""List a table's shard files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from goldspec.errors import GoldspecError, format_list
from goldspec.sources.archives import is_archive, resolve_archive_path
from goldspec.sources.formats import is_data, resolve_single_file
from goldspec.sources.resolvers.split_names import SHARD_PATTERN, AmbiguousFilesError

_PARTITION = re.compile(r"[^/]*=[^/]*/")
_NUMBER = re.compile(r"-of-\d+(-\w+)?|[0-9a-f-]{32,}|(?P<version>20\d\d[-_\d]*|[vV]\d+|\(\d+\))|\d+")


def list_table_files(path: Path, format: str | None = None) -> list[Path]:
    """Return the shards of the table in `path`, which is a file, a directory or an archive."""
    if not path.is_dir():
        return [path]
    files = list(iter_data_files(path, format))
    if is_archive(path.name) and len({_mask_shard_numbers(file.as_posix()) for file in files}) != 1:
        return [resolve_single_file(path, format)]
    if files:
        return require_one_table(path, files)
    archives = require_one_table(path, [entry for entry in list_entries(path) if is_archive(entry.name)])
    return [file for archive in archives for file in list_table_files(resolve_archive_path(archive), format)]


def iter_data_files(path: Path, format: str | None) -> Iterator[Path]:
    if is_saved_dataset(path):
        yield from (path / name for name in read_saved_names(path / "state.json", "_data_files"))
    elif path.is_dir():
        yield from (file for entry in list_entries(path) for file in iter_data_files(entry, format))
    elif is_data(path, format):
        yield path


def require_one_table(directory: Path, files: list[Path], description: str = "the data") -> list[Path]:
    """Return `files` if their names differ only in shard numbers and no shard is missing."""
    names = [file.relative_to(directory).as_posix() for file in files]
    if len(set(map(_mask_shard_numbers, names))) > 1:
        raise AmbiguousFilesError(
            f"{directory}: ambiguous files for {description}: {format_list(names)}. Keep one, "
            "or list the shards of one table in upstream.files. "
            "Join separate text and label files first."
        )
    check_shards(files)
    return files


def check_shards(files: list[Path]) -> None:
    """Reject `files` if a shard of a set such as `train-00000-of-00002` is missing."""
    shards_by_prefix = defaultdict(list)
    for file in files:
        if shard := SHARD_PATTERN.match(file.name):
            shards_by_prefix[file.parent, shard[1]].append(shard)
    for (directory, _), shards in shards_by_prefix.items():
        if any(int(shard[2]) != len(shards) for shard in shards):
            raise AmbiguousFilesError(
                f"{directory}: {format_list(shard.string for shard in shards)} are not one complete set of "
                "shards. Complete the set, or list the files to read in upstream.files."
            )


def is_saved_dataset(directory: Path) -> bool:
    return (directory / "state.json").is_file() and (directory / "dataset_info.json").is_file()


def read_saved_names(file: Path, key: str) -> list[str]:
    """Return the split or file names under `key` in a metadata `file` of `save_to_disk`."""
    try:
        entries = json.loads(file.read_bytes())[key]
        return [entry if isinstance(entry, str) else entry["filename"] for entry in entries]
    except (ValueError, KeyError, TypeError) as error:
        raise GoldspecError(f"{file}: the save_to_disk directory is incomplete or corrupt.") from error


def list_entries(directory: Path) -> list[Path]:
    """List `directory` without hidden files and Excel's lock files."""
    return sort_naturally(entry for entry in directory.iterdir() if not entry.name.startswith((".", "~$")))


def sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Sort `paths` with numbers compared by value: part-2 before part-10."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.as_posix()), path))


def _mask_shard_numbers(name: str) -> str:
    """Remove partitions and replace shard numbers with "#". Keep dates, versions and copy numbers."""
    return _NUMBER.sub(lambda number: number["version"] or "#", _PARTITION.sub("", name))
