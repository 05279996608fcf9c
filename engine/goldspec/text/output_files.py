"""Check and atomically replace a file that the user names as an output."""

import os
import shutil
from pathlib import Path

from goldspec.errors import GoldspecError, translate_os_errors


def check_output_path(path: Path) -> None:
    """Reject a `path` that `replace_file` could not write, before the work that produces its content."""
    with translate_os_errors(path, "written"):
        directory = Path(os.path.realpath(path)).parent
        if not directory.is_dir():
            raise GoldspecError(f"{path}: cannot be written: its directory does not exist.")
        if path.exists() and not path.is_file():
            raise GoldspecError(f"{path}: cannot be written: it is not a regular file.")
        if not all(os.access(target, os.W_OK) for target in (directory, path) if target.exists()):
            raise GoldspecError(f"{path}: cannot be written: permission denied.")


def replace_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`. A failed write leaves an existing file unchanged."""
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".goldspec-{os.urandom(8).hex()}.tmp")
    with translate_os_errors(path, "written"):
        try:
            temporary_path.write_bytes(content)
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
