"""Tables that are stored as one file per row, or as one file per column."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from goldspec.errors import GoldspecError, format_list, translate_os_errors
from goldspec.sources.archives import glob_files, is_archive, resolve_archive_path
from goldspec.sources.formats import is_documentation
from goldspec.sources.formats.table import get_file_columns


@dataclass(frozen=True, eq=False)
class ParallelFiles:
    """One file per column, and the `names` of those files in the manifest."""

    columns: Mapping[str, Path]
    names: Sequence[str]


@dataclass(frozen=True, eq=False)
class TextFiles:
    """One file per row. The files share one digest, and one `location` in error messages."""

    location: str
    files: Sequence[Path]

    def compute_digest(self, crlf_as_lf: bool = False) -> str:
        """Hash each file's name, directory name and content, since a row can use all three."""
        digest = hashlib.sha256()
        for file in self.files:
            with translate_os_errors(file, "read"):
                content = file.read_bytes()
            content = content.replace(b"\r\n", b"\n") if crlf_as_lf else content
            digest.update("\0".join([*get_file_columns(file).values(), f"{len(content)}\0"]).encode())
            digest.update(content)
        return digest.hexdigest()


def list_text_files(path: Path) -> list[Path]:
    """Return the files at the deepest level of `path`, or `path` if it is a file, in arbitrary order."""
    path = resolve_archive_path(path)
    with translate_os_errors(path, "read"):
        path.stat()
        if not path.is_dir():
            return [path]
        files = [file for file in glob_files(path, Path("**/*")) if not file.name.startswith("~$")]
    depth = max((len(file.parts) for file in files), default=0)
    if shallow_names := sorted(
        file.name for file in files if len(file.parts) < depth and not is_documentation(file)
    ):
        raise GoldspecError(
            f"{path}: {format_list(shallow_names, 3)} are outside the subdirectories and may not be rows. "
            'Set a glob in upstream.files, such as "train/*/*.txt".'
        )
    return [file for file in files if len(file.parts) == depth]


def glob_text_files(directory: Path, pattern: Path) -> Iterator[Path]:
    for file in glob_files(directory, pattern):
        yield from list_text_files(file) if is_archive(file.name) else [file]
