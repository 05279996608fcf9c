"""The error that an invalid policy raises."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from goldspec.errors import GoldspecError


class LocatedError(NamedTuple):
    location: str
    message: str


class PolicyError(GoldspecError):
    """All the errors in a policy. `messages` has them without their locations."""

    def __init__(self, errors: Sequence[LocatedError]) -> None:
        super().__init__(*(f"{location}: {message}" for location, message in errors))
        self.messages = [error.message for error in errors]


def raise_policy_errors(errors: Iterable[LocatedError]) -> None:
    if distinct_errors := list(dict.fromkeys(errors)):
        raise PolicyError(distinct_errors)
