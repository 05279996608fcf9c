"""Translate Hugging Face Hub errors to a cause and a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

from goldspec.errors import GoldspecError, get_first_line, quote_value

INIT = "init"
"""The `location` of a request from `init`, whose errors name flags instead of policy keys."""

_LOG_IN = 'log in with "hf auth login" or set HF_TOKEN'
_NOT_FOUND = f"the dataset does not exist or is private. Check the spelling, or {_LOG_IN}"


def format_setting(key: str, value: str, location: str) -> str:
    """Return the instruction to set `key` to `value`, as a flag or as a policy key."""
    return f"pass --{key} {value}" if location == INIT else f'set "{key}: {value}"'


def format_data_argument(location: str) -> str:
    return "to init" if location == INIT else "with --data"


def create_hub_error(repo: str, location: str, cause: str) -> GoldspecError:
    return GoldspecError(
        f"{location}: cannot read {repo} from the Hugging Face Hub: {cause}. "
        f"To read a local copy, pass its path {format_data_argument(location)}."
    )


@contextmanager
def translate_hub_errors(repo: str, revision: str | None, location: str) -> Iterator[None]:
    try:
        yield
    except GoldspecError:
        raise
    except Exception as error:  # the two clients and their transports share no narrower base
        descriptions = filter(None, (_describe_error(cause, revision) for cause in _iter_causes(error)))
        raise create_hub_error(repo, location, next(descriptions, get_first_line(error))) from error


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and its causes: the clients wrap the HTTP error in their own exceptions."""
    while error:
        yield error
        error = error.__cause__


def _describe_error(error: BaseException, revision: str | None) -> str | None:
    from huggingface_hub import errors

    match error:
        case errors.GatedRepoError():
            return f"the dataset is gated. Accept its terms on the Hub, then {_LOG_IN}"
        case errors.RepositoryNotFoundError():
            return _NOT_FOUND
        case errors.RevisionNotFoundError():
            return f"revision {quote_value(revision)} does not exist. Use a branch, a tag or a commit"
        case errors.DisabledRepoError():
            return "the dataset is disabled"
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set, which requires a cached revision, named by its full commit hash"
        case errors.HfHubHTTPError() if error.response is not None:
            # Without authentication, the Hub returns 401 for a missing dataset too.
            if (status := error.response.status_code) == 401:
                return _NOT_FOUND
            if status == 403:
                return f"access is denied. With an authorized account, {_LOG_IN}"
            if status == 429 or status >= 500:
                return "the Hub is rate-limiting or unavailable. Try again later"
    return None
