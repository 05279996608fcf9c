"""Resolve each source of a policy to its parts: on the Hub, in its `files`, or in a local copy."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from goldspec.config.policy import Policy
from goldspec.config.source import ALL_SPLITS, Source
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.sources.resolvers import hub
from goldspec.sources.resolvers.card import PARTIAL_PREFIX, ResolvedConfig, reject_partial_splits
from goldspec.sources.resolvers.copies import find_repository, resolve_copy
from goldspec.sources.resolvers.file_sets import TextFiles
from goldspec.sources.resolvers.parts import Data, Part, PartsBySplit, ResolvedSource
from goldspec.sources.resolvers.patterns import resolve_policy_files
from goldspec.sources.resolvers.shards import sort_naturally
from goldspec.text.names import get_split_name_error, sort_splits


def resolve_sources(policy: Policy, data: Data = None) -> list[ResolvedSource]:
    """Resolve the sources of `policy`. `data` replaces the files or Hub dataset of one or more of them."""
    copies = _get_copies_by_source(policy, data)
    return [_resolve_source(policy, source, copies.get(source.name)) for source in policy.sources]


def _get_copies_by_source(policy: Policy, data: Data) -> Mapping[str, Data]:
    names = [source.name for source in policy.sources]
    if isinstance(data, Mapping) and data and (len(names) > 1 or set(data) == set(names)):
        for name in data:
            if name not in names:
                suggestion = format_suggestion(name, names)
                raise GoldspecError(f"{policy.name} has no source {quote_value(name)}.{suggestion}")
        return data
    if data is not None and len(names) > 1:
        raise GoldspecError(
            f"{policy.name} has the sources {format_list(names)}. Select one with --data SOURCE=PATH."
        )
    return {names[0]: data}


def _resolve_source(policy: Policy, source: Source, copy: Data) -> ResolvedSource:
    location = policy.get_location(*source.key_path)
    if local := find_repository(source, copy, location):
        parts = _select_repository_splits(source, str(local.root), local.config, local.get_parts, location)
        return ResolvedSource(source, "copy", parts, features=local.config.features)
    if copy is not None:
        copied = resolve_copy(source, copy)
        return ResolvedSource(source, "copy", _select_splits(source, copied, copied.__getitem__, location))
    if source.files_by_split:
        parts = _select_splits(
            source, source.files_by_split, partial(_get_file_parts, policy, source), location
        )
        return ResolvedSource(source, "files", parts)
    if source.hub is None:
        raise GoldspecError(f'{location}: the source has neither "hub" nor "files". Add one, or pass --data.')
    listing = hub.get_listing(source.hub, source.config, source.revision, location)
    get_parts = partial(hub.iter_parts, source.hub, listing, location=location)
    parts = _select_repository_splits(source, source.hub, listing.config, get_parts, location)
    return ResolvedSource(source, "hub", parts, listing.commit, listing.config.features)


def _select_repository_splits(
    source: Source,
    repository_name: str,
    config: ResolvedConfig,
    get_parts: Callable[[str, str | None], Iterable[Part]],
    location: str,
) -> dict[str, PartsBySplit]:
    if not source.splits and source.columns.split is None:
        reject_partial_splits(config, repository_name, location)

    def get_split_parts(split: str) -> list[Part]:
        parts = list(get_parts(split, source.format))
        if source.format == "text":
            files = sort_naturally(file for part in parts for file in part.files)
            return [Part(split, TextFiles(f"{repository_name}, {split}", files))]
        return parts

    return _select_splits(source, config.files, get_split_parts, location)


def _get_file_parts(policy: Policy, source: Source, split: str) -> list[Part]:
    parts, unmatched = resolve_policy_files(policy, source, split)
    if unmatched:
        raise GoldspecError(
            f"{policy.get_location(*source.key_path, 'files', split)}: no file matches "
            f"{quote_value(unmatched[0].as_posix())}. Paths are relative to the policy that lists them."
        )
    return parts


def _map_to_file_splits(source: Source, file_splits: Collection[str], location: str) -> dict[str, str]:
    """Map each upstream split to one of `file_splits`. With `rows`, one document may hold every split."""
    if source.rows_by_split and len(file_splits) == 1:
        return dict.fromkeys(source.rows_by_split, *file_splits)
    if source.rows_by_split and set(file_splits) != set(source.rows_by_split):
        raise GoldspecError(
            f'{location}: "rows" reads {format_list(source.rows_by_split)} from one file, but the data has '
            f"files for {format_list(file_splits)}. Pass that file with --data."
        )
    return {split: split for split in source.rows_by_split or file_splits}


def _select_splits(
    source: Source, file_splits: Collection[str], get_parts: Callable[[str], list[Part]], location: str
) -> dict[str, PartsBySplit]:
    """Apply `source.splits`. Call `get_parts`, which may download, only for the selected splits."""
    available = _map_to_file_splits(source, file_splits, location)
    splits = source.splits or {split: [split] for split in available}
    if source.columns.split is not None:
        # Splits may overlap, as "all" and "train" do, so their files are not concatenated.
        if len(available) > 1 or any(split.startswith(PARTIAL_PREFIX) for split in available):
            raise GoldspecError(
                f"{location}: columns.split needs one complete table, but the data has the splits "
                f"{format_list(available)}. Remove columns.split, or read one table."
            )
        available, splits = {ALL_SPLITS: next(iter(available))}, {ALL_SPLITS: [ALL_SPLITS]}
    for split, upstream_splits in splits.items():
        if cause := get_split_name_error(split):
            raise GoldspecError(
                f'{location}: invalid split name {quote_value(split)}: {cause}. Rename it in "splits".'
            )
        if unknown := [name for name in upstream_splits if name not in available]:
            raise GoldspecError(
                f'{location}: "splits" lists {quote_value(unknown[0])}, '
                f"but the data has {format_list(available)}."
            )

    def build_parts(split: str) -> list[Part]:
        rows, parts = source.rows_by_split.get(split, ()), get_parts(available[split])
        if rows and not all(part.files for part in parts):
            raise GoldspecError(f'{location}: "rows" selects splits in a JSON file, so data must be a path.')
        if not parts:
            raise GoldspecError(f'{location}: split {quote_value(split)} has 0 rows. Exclude it in "splits".')
        where_values = tuple(map(tuple, source.where.values()))
        return [part._replace(format=source.format, rows=rows, where_values=where_values) for part in parts]

    return {split: {name: build_parts(name) for name in splits[split]} for split in sort_splits(splits)}
