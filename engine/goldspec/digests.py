"""SHA-256 digests of values and files."""

import hashlib
import json
from pathlib import Path

from goldspec.errors import translate_os_errors
from goldspec.limits import MIB

SHORT_DIGEST_LENGTH = 12
"""The number of hexadecimal digits of a digest in a signature."""


def compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def compute_file_digest(path: Path) -> str:
    with translate_os_errors(path, "read"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_digest(path: Path, *digests: str) -> bool:
    """Return whether `path` has one of `digests`, also after undoing Git's LF to CRLF conversion."""
    if compute_file_digest(path) in digests:
        return True
    hasher = hashlib.sha256()
    with translate_os_errors(path, "read"), path.open("rb") as file:
        while lines := file.readlines(MIB):
            hasher.update(b"".join(lines).replace(b"\r\n", b"\n"))
    return hasher.hexdigest() in digests
