"""A local copy of a Hub repository, resolved by the same rules as a remote one."""

from pathlib import Path
from typing import Any, NamedTuple

from goldspec.errors import GoldspecError, get_first_line, quote_value, translate_os_errors
from goldspec.sources.archives import ArchivePath, glob_files
from goldspec.sources.resolvers.card import (
    CARD_NAME,
    EXTRA_METADATA_FILES,
    Repository,
    ResolvedConfig,
    get_parts,
    group_converted_files,
    parse_card,
    resolve_config,
)
from goldspec.sources.resolvers.parts import Part
from goldspec.sources.resolvers.shards import check_shards


class LocalRepository(NamedTuple):
    root: Path
    config: ResolvedConfig

    def get_parts(self, split: str, format: str | None) -> list[Part]:
        """Return the parts of `split`, and reject a copy that lacks some of its files."""
        names = self.config.files[split]
        if not names or not (self.config.archive or all((self.root / name).is_file() for name in names)):
            raise GoldspecError(
                f"{self.root / CARD_NAME}: files that the card lists for split {quote_value(split)} are "
                'missing from this copy. Download them, or exclude the split in "splits".'
            )
        check_shards([self.root / name for name in names])
        return [part for name in names for part in get_parts(self.config, name, self.root.joinpath, format)]


def open_local_repository(root: Path, config_name: str | None, location: str) -> LocalRepository | None:
    """Resolve `config_name` in `root`. Return None unless it has a card or is a Parquet conversion."""
    with translate_os_errors(root, "read"):
        if not root.is_dir() or (root / "dataset_dict.json").is_file() or (root / "state.json").is_file():
            return None
        has_card = _has_dataset_card(root)
        if not has_card and not any(glob_files(root, Path("*/*/0000.parquet"))):
            return None
        names = sorted(file.relative_to(root).as_posix() for file in glob_files(root, Path("**/*")))
        names += [name for name in EXTRA_METADATA_FILES if (root / name).is_file() and name not in names]
    if not has_card and not group_converted_files(names):
        return None
    repository = Repository(str(root), location, names, root.joinpath, lambda: _load_module(root))
    try:
        return LocalRepository(root, resolve_config(repository, config_name))
    except GoldspecError:
        raise
    except Exception as error:  # the errors of `datasets` share no narrower base
        raise GoldspecError(
            f"{root / CARD_NAME}: cannot resolve the card's data files: {get_first_line(error)}. "
            "Correct the card, or list the files in upstream.files."
        ) from error


def _has_dataset_card(root: Path) -> bool:
    path = root / CARD_NAME
    return path.is_file() and not {"configs", "dataset_info"}.isdisjoint(parse_card(path))


def _load_module(root: Path) -> tuple[Any, str]:
    if isinstance(root, ArchivePath):
        raise GoldspecError(f"{root}: this card cannot be resolved inside an archive. Extract the archive.")
    from datasets.load import LocalDatasetModuleFactory

    directory = root.resolve().as_posix()
    return LocalDatasetModuleFactory(directory).get_module(), f"{directory}/"
