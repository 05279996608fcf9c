"""The base exception for invalid input, and helpers that format error messages."""

import difflib
import json
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class GoldspecError(Exception):
    """Invalid input. Each of `problems` is one line with a location, a cause and a remedy.

    `verbatim` is unquoted external text in them, whose flags are not goldspec's.
    """

    def __init__(self, *problems: str, verbatim: str = "") -> None:
        super().__init__("\n".join(problems))
        self.verbatim = verbatim

    @property
    def problems(self) -> list[str]:
        return str(self).split("\n")


def raise_if_errors(problems: Iterable[str]) -> None:
    """Raise one `GoldspecError` with the distinct `problems`, if there are any."""
    if distinct := list(dict.fromkeys(problems)):
        raise GoldspecError(*distinct)


@contextmanager
def translate_os_errors(location: object, action: str) -> Iterator[None]:
    """Translate an `OSError` into a `GoldspecError`. `action` is a past participle, such as "read"."""
    try:
        yield
    except OSError as error:
        raise GoldspecError(f"{location}: cannot be {action}: {error.strerror or error}.") from error


def require_extra(extra: str, module: str) -> None:
    if find_spec(module) is None:
        raise GoldspecError(
            f'This feature requires {module}, from the extra "{extra}": pip install "goldspec[{extra}]".'
        )


def quote_value(value: object) -> str:
    text = str(value)
    return json.dumps(text if len(text) <= 80 else text[:77] + "...", ensure_ascii=False)


def format_list(values: Iterable[object], max_count: int = 40) -> str:
    names = list(values)
    rest = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(quote_value, names[:max_count])) + rest


def find_closest_name(name: object, names: Iterable[str]) -> str | None:
    spellings = {candidate.casefold(): candidate for candidate in names}
    matches = difflib.get_close_matches(
        unicodedata.normalize("NFKC", str(name)[:80]).casefold(), spellings, n=1
    )
    return spellings[matches[0]] if matches else None


def format_suggestion(name: object, names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `names` to `name`, or lists them if none is close."""
    choices = list(names)
    if closest_name := find_closest_name(name, choices):
        return f" Did you mean {quote_value(closest_name)}?"
    return f" Choose from {format_list(choices)}." if choices else ""


def get_first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
