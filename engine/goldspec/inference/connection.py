"""The address of an endpoint, and the credentials that may be sent to it."""

import os
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit

from goldspec.errors import GoldspecError

DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"
_OPENAI_URL = "https://api.openai.com"
_SECRET_PARAMETER = re.compile("(?i)key|token|secret|password|auth|sig|code")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Connection(NamedTuple):
    """An endpoint's URL and API key.

    Attributes:
        key_variable: The environment variable that holds `api_key`, or None if no key is sent.
        is_default_host: Whether the host is OpenAI's or that of `OPENAI_BASE_URL`.
    """

    url: SplitResult
    api_key: str
    key_variable: str | None
    is_default_host: bool

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.url.query, keep_blank_values=True))

    @property
    def public_url(self) -> str:
        """The URL without credentials, which identifies the endpoint in a run."""
        query = {name: value for name, value in self.query.items() if not _SECRET_PARAMETER.search(name)}
        host, path = self.url.netloc.rpartition("@")[2].lower(), self.url.path.rstrip("/")
        return SplitResult(self.url.scheme, host, path, urlencode(query), "").geturl()


def resolve_connection(base_url: str | None, api_key_env: str | None) -> Connection:
    """Validate `base_url`, and read the key that may be sent to it.

    Without `api_key_env`, the key in `OPENAI_API_KEY` is sent only to OpenAI or to `OPENAI_BASE_URL`.
    """
    default_url = os.environ.get("OPENAI_BASE_URL", "")
    if not (base_url := base_url or default_url):
        raise GoldspecError(
            "run sends the texts to an endpoint, and has no default one. Pass --base-url, such as "
            "http://localhost:8080/v1, or set OPENAI_BASE_URL."
        )
    if not (origin := _get_origin(base_url)):
        raise GoldspecError("--base-url must be a URL such as http://localhost:8080/v1.")
    is_default_host = origin in (_get_origin(_OPENAI_URL), _get_origin(default_url))
    key_variable = api_key_env or (DEFAULT_KEY_VARIABLE if is_default_host else None)
    api_key = os.environ.get(key_variable, "").strip() if key_variable else ""
    if api_key_env and not api_key:
        # The argument is not quoted, since it may be the key itself.
        raise GoldspecError("--api-key-env must be the name of an environment variable that is set.")
    if not (api_key.isascii() and api_key.isprintable()):
        raise GoldspecError(f"{key_variable} contains non-ASCII or control characters. Copy the key again.")
    return Connection(urlsplit(base_url), api_key, key_variable, is_default_host)


def _get_origin(url: str) -> tuple[str, str, int] | None:
    """Return the scheme, host and port of an HTTP `url`, or None if it is not one."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme]
    return None
