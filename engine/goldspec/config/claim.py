"""A claim on the reference page."""

from typing import NamedTuple


class Claim(NamedTuple):
    """A statement that a result might make, whether the evaluation supports it, and why."""

    claim: str
    allowed: bool
    note: str
