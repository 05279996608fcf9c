"""Matching of label names, and the ordering and validation of split names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from goldspec.errors import GoldspecError, format_suggestion, quote_value
from goldspec.text.normalization import normalize_name

STANDARD_SPLITS = ("train", "validation", "test")
SPLIT_ALIASES = {
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "training": "train",
    "testing": "test",
}
_TURKISH_LOWERCASE = str.maketrans({"I": "\N{LATIN SMALL LETTER DOTLESS I}", "İ": "i"})
_SPLIT_NAME = re.compile(r"\w[\w.-]{0,63}")


def get_turkish_key(name: str) -> str:
    """Return `normalize_name` under Turkish casing, where dotted and dotless i have distinct capitals."""
    return normalize_name(unicodedata.normalize("NFC", name).translate(_TURKISH_LOWERCASE))


def build_turkish_matcher(labels: Iterable[str]) -> Callable[[str], str]:
    """Return a function that maps a name to the one of `labels` that it equals under Turkish casing.

    Other names are returned unchanged. `normalize_name` cannot do this: a capital I would have to equal both
    dotted and dotless i, which would merge distinct words.
    """
    candidates: dict[str, list[str]] = {}
    for label in labels:
        candidates.setdefault(get_turkish_key(label), []).append(label)

    def match_name(name: str) -> str:
        matches = candidates.get(get_turkish_key(name), [name])
        return next((label for label in matches if normalize_name(label) == normalize_name(name)), matches[0])

    return match_name


def index_by_key(names: Iterable[str]) -> dict[str, str]:
    """Map each normalized name to its first spelling in `names`."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(normalize_name(name), name)
    return spellings


def format_gold(gold: str | float | Sequence[str]) -> str:
    """Format a single label or number as it is, and a set of labels as a bracketed list."""
    if isinstance(gold, int | float):
        return str(gold).removesuffix(".0")
    return gold if isinstance(gold, str) else f"[{', '.join(gold)}]"


def match_choices(option: str, names: Sequence[str], choices: Sequence[str]) -> list[str]:
    """Return the element of `choices` that each of `names` matches, or raise an error that names `option`."""
    known = index_by_key(choices)
    for name in names:
        if normalize_name(name) not in known:
            hint = format_suggestion(name, choices) or " This policy has no valid values for it."
            raise GoldspecError(f"{option} cannot be {quote_value(name)}.{hint}")
    return [known[normalize_name(name)] for name in names]


def sort_splits(splits: Iterable[str]) -> list[str]:
    present = set(splits)
    return [split for split in STANDARD_SPLITS if split in present] + sorted(present - set(STANDARD_SPLITS))


def get_split_name_error(split: str) -> str | None:
    """Return the reason that `split` is not safe as an output file name, or None if it is."""
    if not _SPLIT_NAME.fullmatch(split):
        return 'use up to 64 letters, digits, "_", "-" and "."'
    if split.casefold() in ("dropped", "corpus"):
        return "another output has that name"
    return None


def get_default_split(splits: Iterable[str]) -> str:
    """Return `test` if it is in `splits`, and otherwise the last split."""
    names = list(splits)
    return "test" if "test" in names else names[-1]
