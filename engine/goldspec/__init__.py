"""Turn a labelled dataset into an evaluation that can be trusted and cited."""

from typing import TYPE_CHECKING

from goldspec import api

if TYPE_CHECKING:
    from goldspec.api import *  # noqa: F403
else:
    __all__, __getattr__ = api.__all__, api.__getattr__


def __dir__() -> list[str]:
    return api.__all__
