"""Infer a split from the name of a file or directory."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from goldspec.errors import GoldspecError, format_list
from goldspec.sources.formats import get_extension
from goldspec.text.names import SPLIT_ALIASES, STANDARD_SPLITS

SPLITS_BY_NAME = SPLIT_ALIASES | {split: split for split in STANDARD_SPLITS}
SHARD_PATTERN = re.compile(r"(.+)-\d{5}-of-(\d{5})")


class AmbiguousFilesError(GoldspecError):
    """The files of a split cannot be inferred. The remedy is to list them in a policy."""


class SplitName(NamedTuple):
    """The `split` in a file name, and its other words: "reviews" in reviews_test.csv."""

    split: str
    qualifiers: frozenset[str] = frozenset()


def find_splits(words: Iterable[str], splits_by_name: Mapping[str, str] = SPLITS_BY_NAME) -> list[str]:
    """Return the distinct splits that the lower-case `words` name, in order."""
    return list(dict.fromkeys(splits_by_name[word] for word in words if word in splits_by_name))


def extract_words(name: str) -> frozenset[str]:
    """Return the words of `name`, without its extension unless that is a split, as in cooking.train."""
    extensions = {"gz", get_extension(Path(name))[1:]}.difference(SPLITS_BY_NAME)
    return frozenset(re.findall(r"[^\W\d_]+", name.lower())) - extensions


def parse_split_name(name: str, splits_by_name: Mapping[str, str]) -> SplitName | None:
    """Return the split in `name`, if any. In a partition such as is_test=false, only the value is parsed."""
    key, _, value = name.rpartition("=") if re.fullmatch(r"\w+=[^=.]*", name) else ("", "", name)
    stem = value.partition(".")[0]
    shard = SHARD_PATTERN.match(stem)
    base = shard[1] if shard else stem
    if base.lower() in splits_by_name or shard or key.lower() == "split":
        return SplitName(splits_by_name.get(base.lower(), base))
    words = extract_words(value)
    splits = find_splits(words, splits_by_name)
    if len(splits) > 1:
        raise AmbiguousFilesError(
            f"{name}: the name contains the splits {format_list(sorted(splits))}. "
            "Rename the file, or list it in upstream.files."
        )
    return SplitName(splits[0], words.difference(splits_by_name)) if splits else None
