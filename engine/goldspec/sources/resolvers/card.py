"""Resolve the config, split files and features of a dataset repository, on the Hub or in a local copy."""

import dataclasses
import glob
import re
import tempfile
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml

from goldspec.config.field_types import as_list
from goldspec.errors import GoldspecError, format_list, format_suggestion, get_first_line, quote_value
from goldspec.sources.archives import is_archive, resolve_archive_path
from goldspec.sources.formats import EXTENSIONS, get_extension
from goldspec.sources.resolvers.directories import find_named_splits
from goldspec.sources.resolvers.hub_errors import format_data_argument, format_setting
from goldspec.sources.resolvers.parts import Part
from goldspec.sources.resolvers.patterns import resolve_path_parts
from goldspec.text.names import STANDARD_SPLITS

CARD_NAME = "README.md"
PARTIAL_PREFIX = "partial-"
"""Marks a split that the Hub's Parquet conversion truncated."""

_CONVERTED_FILE = re.compile(r"(?P<config>[^/]+)/(?P<split>[^/]+?)(-part\d+)?/\d{4}\.parquet")
EXTRA_METADATA_FILES = {".huggingface.yaml", "dataset_infos.json"}
# A card with hundreds of configs takes seconds in the pure-Python loader.
_YAML_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_NON_DATA_FILES = {"config.json", "dataset_info.json", "dataset_dict.json"}
# These options select files, describe them or affect performance. Any other option may change the rows.
_SUPPORTED_OPTIONS = {
    *("name", "config_name", "default", "version", "description", "data_dir", "data_files", "features"),
    *("sep", "delimiter", "encoding", "batch_size", "block_size", "chunksize", "use_threads"),
}


class Repository(NamedTuple):
    """One version of a dataset repository. `name` and the policy `location` are for error messages.

    `fetch_file` returns the local path of one of the sorted `file_names`. `load_module` returns the
    `datasets` module and the prefix of its file URLs.
    """

    name: str
    location: str
    file_names: Sequence[str]
    fetch_file: Callable[[str], Path]
    load_module: Callable[[], tuple[Any, str]]


class ResolvedConfig(NamedTuple):
    """The `files` of each split of one config. With an `archive`, they are its members."""

    name: str
    files: dict[str, list[str]]
    features: dict[str, Any]
    archive: str | None = None


def parse_card(path: Path) -> dict[str, Any]:
    """Return the YAML front matter of the card at `path`; empty if there is none."""
    match = re.match(r"\s*---(.*?)\n---", path.read_bytes().decode("utf-8-sig", "replace"), re.DOTALL)
    try:
        metadata = yaml.load(match[1], _YAML_LOADER) if match else None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        # A README may also start with a horizontal rule.
        if not match or not re.search(r"(?m)^(configs|dataset_info):", match[1]):
            return {}
        raise GoldspecError(
            f"{path}: the card's front matter is invalid YAML: {get_first_line(error)}."
        ) from error
    return metadata if isinstance(metadata, dict) else {}


def resolve_config(repository: Repository, config_name: str | None) -> ResolvedConfig:
    """Resolve `config_name`, or the default config if it is None."""
    if converted := group_converted_files(repository.file_names):
        # `load_dataset` treats a single converted config as "default", regardless of its directory name.
        requested = None if config_name == "default" and len(converted) == 1 else config_name
        name = _select_config(repository, converted, requested)
        return ResolvedConfig(name, converted[name], {})
    config = _resolve_explicit(repository, config_name) or _resolve_with_datasets(repository, config_name)
    return _expand_archive(repository, config)


def get_parts(
    config: ResolvedConfig, name: str, fetch_file: Callable[[str], Path], format: str | None
) -> list[Part]:
    """Fetch the file `name` of one of the splits of `config`, and return its parts."""
    file = fetch_file(config.archive or name)
    if config.archive:
        return [Part(f"{config.archive}/{name}", resolve_archive_path(file / name))]
    return resolve_path_parts(file, format) if is_archive(name) else [Part(name, file)]


def reject_partial_splits(config: ResolvedConfig, repository_name: str, location: str) -> None:
    """Raise if the Hub's Parquet conversion truncated a split of `config`."""
    if truncated := [split for split in config.files if split.startswith(PARTIAL_PREFIX)]:
        mapping = ", ".join(f"{split.removeprefix(PARTIAL_PREFIX)}: {split}" for split in config.files)
        raise GoldspecError(
            f"{location}: the Hub's Parquet conversion of {repository_name} has only the first rows of "
            f'{format_list(truncated)}. To accept that, write a policy with "splits: {{{mapping}}}".'
        )


def group_converted_files(file_names: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """Group the files of a `refs/convert/parquet` tree by config and split; empty for any other tree.

    `load_dataset` would merge the configs.
    """
    configs: dict[str, dict[str, list[str]]] = {}
    for name in (name for name in file_names if not name.startswith(".")):
        if not (match := _CONVERTED_FILE.fullmatch(name)):
            return {}
        configs.setdefault(match["config"], {}).setdefault(match["split"], []).append(name)
    splits = {split.removeprefix(PARTIAL_PREFIX) for config in configs.values() for split in config}
    # In `train/en/0000.parquet`, only the first directory can be the split.
    is_split_first = configs.keys() <= {*STANDARD_SPLITS} and splits.isdisjoint(STANDARD_SPLITS)
    return {} if is_split_first else configs


def _select_config(repository: Repository, names: Collection[str], requested: str | None) -> str:
    prefix = f"{repository.location}: {repository.name}"
    if requested is None and len(names) == 1:
        return next(iter(names))
    if requested is None:
        remedy = format_setting("config", next(iter(names)), repository.location)
        raise GoldspecError(f"{prefix} has the configs {format_list(names)}. To choose one, {remedy}.")
    if requested not in names:
        raise GoldspecError(
            f"{prefix} has no config {quote_value(requested)}.{format_suggestion(requested, names)}"
        )
    return requested


def _resolve_explicit(repository: Repository, config_name: str | None) -> ResolvedConfig | None:
    """Resolve a config that lists its `data_files`, without the slow import of `datasets`.

    Return None if the result depends on that library's defaults, or if it must report a malformed card.
    """
    if CARD_NAME not in repository.file_names or EXTRA_METADATA_FILES.intersection(repository.file_names):
        return None
    card = parse_card(repository.fetch_file(CARD_NAME))
    try:
        configs = {str(config["config_name"]): config for config in card["configs"]}
        infos = {str(info.get("config_name", "default")): info for info in as_list(card.get("dataset_info"))}
        defaults = [name for name, config in configs.items() if name == "default" or config.get("default")]
        defaults = defaults or [name for name in infos if name in configs and len(infos) == 1]
        if len(defaults) > 1 or not configs:
            return None
        name = _select_config(repository, configs, config_name or next(iter(defaults), None))
        config = configs[name]
        if not config.keys() <= _SUPPORTED_OPTIONS:
            return None
        entries = as_list(config["data_files"])
        entries = entries if isinstance(entries[0], dict) else [{"split": "train", "path": entries}]
        files = {
            str(entry["split"]): _match_files(repository, config.get("data_dir") or "", entry["path"])
            for entry in entries
        }
        features = _convert_features(config.get("features") or infos.get(name, {}).get("features") or [])
    except (LookupError, TypeError, AttributeError, ValueError):
        return None
    return ResolvedConfig(name, files, features) if len(files) == len(entries) else None


def _match_files(repository: Repository, data_directory: str, patterns: str | list[str]) -> list[str]:
    """Return the data files that `patterns` match, in order. A literal path is kept even if it is missing."""
    matches = []
    for pattern in (PurePosixPath(data_directory, pattern) for pattern in as_list(patterns)):
        if pattern.is_absolute() or ".." in pattern.parts:
            cause = f"the card of {repository.name} lists {quote_value(str(pattern))}, outside the repository"
            raise GoldspecError(f"{repository.location}: {cause}. List the files in upstream.files instead.")
        if not glob.has_magic(str(pattern)):
            matches.append(str(pattern))
            continue
        matches += [
            name
            for name in repository.file_names
            if _matches_glob(name.split("/"), pattern.parts)
            and (get_extension(Path(name)) in EXTENSIONS or is_archive(name))
            and name.rpartition("/")[2] not in _NON_DATA_FILES
        ]
    return matches


def _matches_glob(segments: Sequence[str], pattern: Sequence[str]) -> bool:
    """As in `datasets`, a wildcard skips hidden names and directories such as `__MACOSX`."""
    if not segments or not pattern:
        return not segments and all(segment == "**" for segment in pattern)
    if pattern[0] == "**" and _matches_glob(segments, pattern[1:]):
        return True
    special = (".", "__") if len(segments) > 1 else (".",)
    if segments[0].startswith(special) and not pattern[0].startswith(special):
        return False
    remaining = pattern if pattern[0] == "**" else pattern[1:]
    return fnmatchcase(segments[0], pattern[0]) and _matches_glob(segments[1:], remaining)


def _convert_features(feature: Any) -> Any:
    """Convert the ClassLabels in a card's YAML features to the JSON form of a Parquet footer."""
    if isinstance(feature, list):
        return {field["name"]: _convert_features(field) for field in feature}
    if not isinstance(feature, dict):
        return {"_type": "Value"}
    if "class_label" not in feature:
        nested = ("dtype", "struct", "sequence", "list", "large_list")
        return _convert_features(next((feature[key] for key in nested if key in feature), None))
    names = feature["class_label"]["names"]
    if isinstance(names, dict):
        names_by_index = {int(index): name for index, name in names.items()}
        names = [names_by_index[index] for index in range(len(names))]
    return {"_type": "ClassLabel", "names": list(map(str, names))}


def _resolve_with_datasets(repository: Repository, config_name: str | None) -> ResolvedConfig:
    """Run the steps of `load_dataset_builder`, which would prefer a local directory of the dataset's name."""
    from datasets.load import get_dataset_builder_class

    module, prefix = repository.load_module()
    parameters = module.builder_configs_parameters
    names = [config.name for config in parameters.builder_configs]
    default = parameters.default_config_name if parameters.default_config_name in names else None
    name = _select_config(repository, names, config_name or default)
    builder_class = get_dataset_builder_class(module, module.builder_kwargs["dataset_name"])
    with tempfile.TemporaryDirectory() as cache_directory:
        builder = builder_class(
            cache_directory, config_name=name, info=module.dataset_infos.get(name), **module.builder_kwargs
        )
    _reject_row_options(repository, builder.config)
    urls = {str(split): list(urls) for split, urls in (builder.config.data_files or {}).items()}
    if not urls or not all(url.startswith(prefix) for split in urls for url in urls[split]):
        raise GoldspecError(
            f"{repository.location}: the card of {repository.name} lists no files, or files outside the "
            "repository. List the files in upstream.files instead."
        )
    files = {split: [url.removeprefix(prefix) for url in urls[split]] for split in urls}
    return ResolvedConfig(name, files, builder.info.features.to_dict() if builder.info.features else {})


def _reject_row_options(repository: Repository, config: Any) -> None:
    """Raise if `config` sets a `load_dataset` option that may change the rows, since none is applied."""
    defaults = type(config)()
    options = (field.name for field in dataclasses.fields(config) if field.name not in _SUPPORTED_OPTIONS)
    if changed := [name for name in options if getattr(config, name) != getattr(defaults, name)]:
        raise GoldspecError(
            f"{repository.location}: the card of {repository.name} sets {format_list(changed)}, which "
            "can change the rows. Save the result of load_dataset with save_to_disk, and pass that "
            f"directory {format_data_argument(repository.location)}."
        )


def _expand_archive(repository: Repository, config: ResolvedConfig) -> ResolvedConfig:
    """If all the data is one archive whose members name several splits, use those splits."""
    names = [name for names in config.files.values() for name in names]
    if len(names) != 1 or not is_archive(names[0]):
        return config
    archive = resolve_archive_path(repository.fetch_file(names[0]))
    try:
        splits = find_named_splits(archive)
    except GoldspecError:  # With `format` it may still be one split. Otherwise the reader reports the error.
        return config
    if len(splits) < 2:
        return config
    members = {split: [file.relative_to(archive).as_posix() for file in splits[split]] for split in splits}
    return config._replace(files=members, archive=names[0])
