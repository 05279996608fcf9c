"""Check and write the file of `--rows`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.digests import has_digest
from goldspec.errors import GoldspecError, translate_os_errors
from goldspec.table.file_writer import check_table_path, write_table

_COLUMN_WIDTHS = {"run": 20, "id": 24, "repeat": 9, "state": 70, "expected": 24, "prediction": 24}


def check_rows_path(path: Path, builds: Sequence[Build], runs: Iterable[object]) -> None:
    """Reject a `path` that cannot be written, or that belongs to one of `runs` or `builds`."""
    check_table_path(path)
    run_paths = [Path(run) for run in runs if isinstance(run, str | os.PathLike) and os.path.exists(run)]  # noqa: PTH110
    with translate_os_errors(path, "written"):
        # A run directory must have exactly one file named after each policy.
        is_run_file = path.stem in [build.name for build in builds] and any(
            map(path.parent.samefile, run_paths)
        )
        if is_run_file or (path.exists() and any(map(path.samefile, run_paths))):
            raise GoldspecError(f"{path}: is an input: the predictions are read from it. Change --rows.")
        for build in builds:
            if path.exists() and _is_build_file(path, build):
                raise GoldspecError(f"{path}: is an input: it has the data of {build.name}. Change --rows.")


def _is_build_file(path: Path, build: Build) -> bool:
    """Return whether `path` is a source or an output of `build`. A manifest identifies files by digest."""
    manifest = build.manifest
    digests = {file["sha256"] for source in manifest["sources"] for file in source["files"]}
    digests |= {*manifest.get("inputs", {}).values(), *manifest.get("files", {}).values()}
    return has_digest(path, *digests)


def write_rows(path: Path, tables: Iterable[pl.DataFrame]) -> None:
    write_table(path, pl.concat(tables), _COLUMN_WIDTHS)
