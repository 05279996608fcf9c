"""The options of `init`, and the error for input that is ambiguous without one."""

import shlex
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from goldspec.config.field_types import Column
from goldspec.config.file_options import ReadOptions
from goldspec.config.source import Source
from goldspec.errors import GoldspecError

Keys = dict[str, Any]
"""Part of a policy, before validation."""


class InitOptions(NamedTuple):
    """The user's overrides. `source_keys` are read options, such as `encoding`."""

    state: Sequence[Column]
    labels: Sequence[Column]
    id: Column | None
    source_keys: Keys
    config: str | None
    revision: str | None


class AmbiguousInputError(GoldspecError):
    """The input has several interpretations. Each of `suggestions` has the flags that select one."""

    def __init__(self, location: str, cause: str, suggestions: Iterable[str]) -> None:
        self.suggestions = list(dict.fromkeys(suggestions))[:8]
        super().__init__(f"{location}: {cause}. Add one of:", *(f"  {flags}" for flags in self.suggestions))


def format_flags(flag: str, values: Iterable[object]) -> str:
    return " ".join(f"{flag} {shlex.quote(str(value))}" for value in values)


def get_read_options(source_keys: Keys) -> ReadOptions:
    """Return the read options of a source that is still being inferred, and so cannot be validated."""
    return Source.model_construct(**source_keys).to_read_options()
