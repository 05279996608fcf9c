"""Detect which files contain each split, in a Hub dataset, a directory or an archive."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from goldspec.config.field_types import as_list
from goldspec.errors import GoldspecError, format_list, translate_os_errors
from goldspec.scaffold.init_options import InitOptions, Keys, get_read_options
from goldspec.scaffold.profile import split_words
from goldspec.sources.archives import glob_files, is_archive, resolve_archive_path
from goldspec.sources.columns.class_labels import get_class_label_names
from goldspec.sources.formats import EXTENSIONS, get_extension, is_documentation, text
from goldspec.sources.resolvers import hub
from goldspec.sources.resolvers.card import CARD_NAME, parse_card, reject_partial_splits
from goldspec.sources.resolvers.directories import find_split_files
from goldspec.sources.resolvers.local_repository import LocalRepository, open_local_repository
from goldspec.sources.resolvers.parts import ResolvedSource, read_part
from goldspec.sources.resolvers.shards import sort_naturally
from goldspec.sources.resolvers.split_names import SPLITS_BY_NAME, AmbiguousFilesError, find_splits
from goldspec.text.names import sort_splits

_HUB_ID = re.compile(r"\w[\w.-]{0,95}/[\w.-]{1,96}")
_FILE_WORDS_BY_COLUMN = {
    "text": {"text", "texts", "sentences", "sents", "tweets", "in"},
    "label": {"label", "labels"},
}
_UNLABELLED_DIRECTORIES = {"unsup", "unsupervised", "unlabeled", "unlabelled"}
_OTHER_EXTENSIONS = {"", ".label", ".data", ".dat", ".tab", ".train", ".valid", ".dev", ".test", ".ft"}
_EXTENSION_PRIORITY = (".parquet", ".jsonl", ".json", ".csv", ".tsv")


def detect_layout(source: str, options: InitOptions) -> Keys:
    """Return the source keys that locate `source`, a path or a Hub dataset id. `files` is by split."""
    path = Path(source)
    is_hub_id = _HUB_ID.fullmatch(source) and get_extension(path) not in EXTENSIONS
    if is_hub_id and not resolve_archive_path(path.parent).is_dir():
        return _get_hub_layout(source, options)
    if re.fullmatch(r"\w[\w-]{0,95}", source) and not os.path.lexists(source):
        raise GoldspecError(f"{source}: no such file or directory. For a Hub dataset, use OWNER/{source}.")
    if options.revision:
        raise GoldspecError(f"{source}: --revision applies only to a Hub dataset, not to a local path.")
    path = resolve_archive_path(Path(os.path.abspath(path)))  # noqa: PTH100, which would follow links
    if repository := open_local_repository(path, options.config, "init"):
        return _get_repository_layout(repository, options)
    with translate_os_errors(path, "read"):
        path.stat()
        files = sort_naturally(list(glob_files(path, Path("**/*")))) if path.is_dir() else []
    files = [file for file in files if not is_documentation(file)]
    layout = _detect_parallel_files(path, files, get_read_options(options.source_keys).encoding)
    return layout or _detect_class_directories(path, files) or _detect_tables(path, files, options.config)


def has_named_splits(keys: Keys, source: ResolvedSource) -> bool:
    """Return whether the Hub, the paths or a JSON document name the splits, which default to test."""
    if "hub" in keys or isinstance(keys.get("rows"), dict) or list(source.parts) != ["test"]:
        return True
    return any(_infer_split(file.name) or file.parent.name.lower() in SPLITS_BY_NAME for file in source.files)


def _get_repository_layout(repository: LocalRepository, options: InitOptions) -> Keys:
    """List the card's files. A `files` source ignores the card, so its label names must match the data."""
    reject_partial_splits(repository.config, str(repository.root), "init")
    splits = sort_splits([split for split, names in repository.config.files.items() if names])
    parts = {split: repository.get_parts(split, None) for split in splits or repository.config.files}
    first_part = next(iter(parts.values()))[0]
    is_typed = get_extension(first_part.content) in (".parquet", ".arrow")
    features = read_part(first_part, get_read_options(options.source_keys), {}).features if is_typed else {}
    for column in features:
        names = get_class_label_names(repository.config.features, [column])
        if names and names != (get_class_label_names(features, [column]) or names):
            raise GoldspecError(
                f"{repository.root}: the dataset card and {first_part.name} have different label names for "
                f'{format_list([column])}. Write a policy with "hub", and build it with --data.'
            )
    return {"files": {split: [part.content for part in parts[split]] for split in parts}}


def _get_hub_layout(repo: str, options: InitOptions) -> Keys:
    listing = hub.get_listing(repo, options.config, options.revision, "init")
    # Download one file here, so that the remedy for a gated dataset names the flags of `init`.
    next(hub.iter_parts(repo, listing, sort_splits(listing.config.files)[0], None, "init"), None)
    keys = {"hub": repo, "config": listing.config.name, "revision": listing.commit}
    with suppress(GoldspecError):  # The dataset card is optional.
        card = parse_card(hub.fetch_file(repo, listing.commit, CARD_NAME, "init"))
        names = as_list(card.get("license_name") or card.get("license"))
        if licenses := [name for name in names if isinstance(name, str) and name != "unknown"]:
            keys["license"] = ", ".join(licenses)
    return keys


def _detect_tables(path: Path, files: Sequence[Path], config: str | None) -> Keys:
    try:
        splits = find_split_files(path, config, allow_ambiguous=True)
    except GoldspecError as error:
        if not (splits := _group_files_by_split(files)):
            if isinstance(error, AmbiguousFilesError):
                raise GoldspecError(*error.problems, "With init, pass a single file or directory.") from error
            raise
    splits = splits if any(splits.values()) else _group_files_by_split(files)
    if list(splits) == ["test"] and len(splits["test"]) == 1:
        splits = {_infer_split(splits["test"][0].name) or "test": splits["test"]}
    if not (splits := {split: group for split, group in splits.items() if group}):
        raise GoldspecError(f"{path}: the directory contains no data files.")
    return {"files": splits}


def _group_files_by_split(files: Sequence[Path]) -> dict[str, list[Path]]:
    """Assign a split per file, allowing variants such as `dev_matched`. Return {} if that is ambiguous."""
    files = _deduplicate_formats(files)
    if len(files) == 1:
        return {_infer_split(files[0].name) or "test": files}
    groups = defaultdict[str, list[Path]](list)
    for file in files:
        if split := _infer_split(file.name):
            groups[split].append(file)
    if len(groups) < 2 or len({file.parent for group in groups.values() for file in group}) > 1:
        return {}
    splits = {}
    for split, group in groups.items():
        common_words = set.intersection(*(set(split_words(file.name)) for file in group))
        for file in group:
            words = [word for word in split_words(file.name) if word not in common_words]
            if len(group) > 2 or not all(word.isalpha() and word not in ("x", "y") for word in words):
                return {}
            splits["_".join([split, *words])] = [file]
    return splits


def _deduplicate_formats(files: Sequence[Path]) -> list[Path]:
    """Return the data files, keeping the preferred format of those that differ only in extension."""
    files_by_stem = defaultdict[Path, list[Path]](list)
    for file in files:
        if get_extension(file) in {*EXTENSIONS, *_OTHER_EXTENSIONS} or is_archive(file.name):
            files_by_stem[file.with_suffix("") if get_extension(file) in EXTENSIONS else file].append(file)
    return [
        min(group, key=lambda file: (*_EXTENSION_PRIORITY, get_extension(file)).index(get_extension(file)))
        for group in files_by_stem.values()
    ]


def _infer_split(name: str) -> str | None:
    """Return the first split in `name`. Unlike a build, also match compounds such as `trainingdata`."""
    words = (word.removesuffix("data").removesuffix("set") for word in split_words(name))
    return next(iter(find_splits(words)), None)


def _detect_parallel_files(root: Path, files: Sequence[Path], encoding: str) -> Keys | None:
    """Detect line-aligned pairs such as `test_text.txt` and `test_labels.txt`."""
    pairs = defaultdict[tuple[Path, str], dict[str, Path]](dict)
    for file in files:
        is_plain_text = get_extension(file) == ".txt" or get_extension(file) not in EXTENSIONS
        for column, words in _FILE_WORDS_BY_COLUMN.items():
            if is_plain_text and not words.isdisjoint(split_words(file.name)):
                file_split, parent_split = _infer_split(file.name), _infer_split(file.parent.name)
                directory = file.parent.parent if parent_split and not file_split else file.parent
                pairs[directory, file_split or parent_split or "test"][column] = file
    for pair in pairs.values():
        # Without a text file, `dev-labels.lst` pairs with `dev.jsonl`.
        if label_file := pair.get("label"):
            pair.setdefault("text", label_file.with_name(f"{label_file.stem[: -len('-labels')]}.jsonl"))
    complete_pairs = {key: pair for key, pair in pairs.items() if len(pair) == 2 and pair["text"] in files}
    if not (directories := sorted({directory for directory, _ in complete_pairs})):
        return None
    if len(directories) > 1:
        raise GoldspecError(f"{root}: found datasets in {format_list(directories, 8)}. Pass one of them.")
    splits = {split: dict(sorted(pair.items(), reverse=True)) for (_, split), pair in complete_pairs.items()}
    return {"files": splits} | _read_label_names(directories[0], encoding)


def _read_label_names(directory: Path, encoding: str) -> Keys:
    """Return the source key `names`, if `directory` has a file with an index and a name on each line."""
    for file in (directory / "mapping.txt", directory / "classes.txt"):
        lines = text.read_text(file, encoding).strip().splitlines() if file.is_file() else []
        matches = [match for line in lines if (match := re.match(r"(\d+)[\s,:]+(\S[^\t]*)", line.strip()))]
        if matches and len(matches) == len(lines):
            return {"names": {int(match[1]): match[2].strip() for match in matches}}
    return {}


def _detect_class_directories(root: Path, files: Sequence[Path]) -> Keys | None:
    """Detect a directory per class, with a file per text."""
    classes = defaultdict[Path, list[Path]](list)
    max_depth = max((len(file.parts) for file in files), default=0)
    for file in files:
        is_leaf = len(file.parts) == max_depth > len(root.parts) + 1
        if is_leaf and file.parent.name.lower() not in _UNLABELLED_DIRECTORIES:
            classes[file.parent].append(file)
    texts = [file for group in classes.values() for file in group]
    are_texts = all(
        get_extension(file) in ("", ".txt", ".md", ".eml") or file.suffix[1:].isdigit() for file in texts
    )
    has_split_directory = any(directory.name.lower() in SPLITS_BY_NAME for directory in classes)
    are_splits = has_split_directory or all(_infer_split(file.name) for file in texts)
    if len(classes) < 2 or not are_texts or are_splits:
        return None
    if re.match(r'\s*\{\s*"', text.read_prefix(texts[0], "latin-1")):
        raise GoldspecError(
            f"{texts[0]}: contains JSON, so its directory may not be a class. Merge the rows into one file."
        )
    parents = sorted({directory.parent for directory in classes})
    parents_by_split = {_infer_split(parent.name) or "test": parent for parent in parents}
    if len(parents_by_split) < len(parents):
        raise GoldspecError(f"{root}: found datasets in {format_list(parents, 8)}. Pass one of them.")
    file_pattern = "*.txt" if all(file.suffix == ".txt" for file in texts) else "*"
    patterns = {}
    for split, parent in parents_by_split.items():
        names = [glob.escape(directory.name) for directory in classes if directory.parent == parent]
        are_all_classes = len(names) == sum(entry.is_dir() for entry in parent.iterdir())
        patterns[split] = [Path(parent, name, file_pattern) for name in (["*"] if are_all_classes else names)]
    return {"files": patterns, "format": "text"}
