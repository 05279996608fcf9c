"""Locating policy files, and parsing them into YAML nodes that keep their positions."""

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from goldspec import limits
from goldspec.config.errors import LocatedError
from goldspec.errors import (
    GoldspecError,
    format_suggestion,
    quote_value,
    raise_if_errors,
    translate_os_errors,
)

_PACKAGE = Path(__file__).parents[1]
_DATA_ROOT = _PACKAGE if (_PACKAGE / "specs").is_dir() else _PACKAGE.parents[1]  # wheel or checkout
SPECS = _DATA_ROOT / "specs"
POLICY_SCHEMA = _DATA_ROOT / "generated" / "policy.schema.json"

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STRING_TAG = "tag:yaml.org,2002:str"


def list_bundled_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SPECS.glob("*.yaml"))}


def find_policy(name: str | Path, directory: Path = Path(), error_prefix: str = "") -> Path:
    """Return the file of the bundled policy `name`, or else the path `name` relative to `directory`."""
    bundled = list_bundled_files()
    if isinstance(name, str) and name in bundled:
        return bundled[name]
    with translate_os_errors(f"{error_prefix}{quote_value(name)}", "read"):
        if (directory / name).is_file():
            return directory / name
    known = [*bundled, *(file.name for file in sorted(directory.glob("*.y*ml")))]
    hint = format_suggestion(name, known)
    raise GoldspecError(
        f"{error_prefix}{quote_value(name)} is neither a policy file nor a bundled policy.{hint}"
    )


def get_file(node: yaml.Node) -> Path:
    return Path(node.start_mark.name)


def get_location(node: yaml.Node | yaml.Event) -> str:
    mark = node.start_mark
    if mark is None or mark.line < 0:
        return mark.name if mark else ""
    return f"{mark.name}:{mark.line + 1}:{mark.column + 1}"


def is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def find_duplicate_keys(mapping: yaml.Node) -> Iterator[LocatedError]:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if key.value in lines:
            yield LocatedError(
                get_location(key), f"{quote_value(key.value)} is also on line {lines[key.value]}. Keep one."
            )
        lines.setdefault(key.value, key.start_mark.line + 1)


class _NodeRepresenter(yaml.representer.SafeRepresenter):
    """Converts Python values to nodes. Strings are quoted, and each mark has a file name but no line."""

    def __init__(self, file: Path) -> None:
        super().__init__(sort_keys=False)
        self.mark = yaml.Mark(str(file), 0, -1, -1, None, 0)

    def represent_data(self, data: object) -> yaml.Node:
        text = os.fspath(data) if isinstance(data, str | os.PathLike) else None
        node = super().represent_data(data) if text is None else self.represent_scalar(_STRING_TAG, text, '"')
        node.start_mark = self.mark
        return node


def compose_mapping(values: Mapping[str, object], file: Path) -> yaml.Node:
    """Convert an in-memory policy to a node. Its relative paths resolve as if it were saved as `file`."""
    try:
        root = _NodeRepresenter(file).represent_data(dict(values))
    except yaml.YAMLError as error:
        raise GoldspecError(
            f"{file}: a policy may contain only text, numbers, booleans, lists and dicts."
        ) from error
    _check_expanded_size(root)
    return root


def compose_file(file: Path, kind: str = "policy", example_keys: str = "upstream and head") -> yaml.Node:
    """Parse `file` into a mapping node, rejecting tags and documents that exceed the size limits."""
    with translate_os_errors(file, "read"):
        if file.stat().st_size > limits.POLICY_BYTES:
            raise GoldspecError(f"{file}: a {kind} may be at most {limits.POLICY_BYTES // limits.MIB} MiB.")
        source = file.read_bytes()
    try:
        raise_if_errors(_find_unsafe_events(_open_named_stream(source, file)))
        root = yaml.compose(_open_named_stream(source, file), _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        location = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        cause = ", ".join(filter(None, [error.context, error.problem]))
        text = b"".join(source.splitlines()[max(mark.line - 1, 0) : mark.line + 1]) if mark else b""
        has_suspect_space = any(space in text for space in (b"\t", "\xa0".encode()))
        hint = " A tab or no-break space is nearby; use a plain space." if has_suspect_space else ""
        raise GoldspecError(f"{location}: not valid YAML: {cause}.{hint}") from error
    except yaml.reader.ReaderError as error:
        line = source[: error.position].count(b"\n") + 1
        raise GoldspecError(f"{file}:{line}: not valid UTF-8 text: {error.reason}.") from error
    if not isinstance(root, yaml.MappingNode):
        raise GoldspecError(f"{file}:1:1: a {kind} is a mapping of keys, such as {example_keys}.")
    _check_expanded_size(root)
    return root


def _open_named_stream(source: bytes, file: Path) -> io.BytesIO:
    """Return `source` as a stream named `file`, since PyYAML copies that name into each node's mark."""
    stream = io.BytesIO(source)
    stream.name = str(file)
    return stream


def _find_unsafe_events(source: io.BytesIO) -> Iterator[str]:
    """Yield errors for tags and excessive nesting. Uses the event stream, since composing is recursive."""
    depth = 0
    for event in yaml.parse(source, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if tag := getattr(event, "tag", None):
            yield f"{get_location(event)}: YAML tags are not supported. Remove the tag {quote_value(tag)}."
        if depth > limits.POLICY_DEPTH:
            yield f"{get_location(event)}: nested more than {limits.POLICY_DEPTH} deep."
            return


def _check_expanded_size(root: yaml.Node) -> None:
    """Raise if `root` exceeds the size or depth limits once its aliases are expanded."""
    value_count = character_count = 0
    stack = [(root, 1)]
    while stack:
        node, depth = stack.pop()
        if isinstance(node, yaml.ScalarNode):
            character_count += len(node.value)
        else:
            children = node.value if isinstance(node, yaml.SequenceNode) else _list_mapping_children(node)
            value_count += len(children)
            stack += [(child, depth + 1) for child in children]
        is_too_large = value_count > limits.POLICY_VALUES or character_count > limits.POLICY_BYTES
        if is_too_large or depth > limits.POLICY_DEPTH + 1:
            raise GoldspecError(
                f"{get_location(node)}: with aliases expanded, the policy is too large or too deeply "
                f"nested. The limits are {limits.POLICY_VALUES:,} values and {limits.POLICY_DEPTH} levels."
            )


def _list_mapping_children(mapping: yaml.Node) -> list[yaml.Node]:
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise GoldspecError(
                f"{get_location(key)}: a key must be a name, not a list or a mapping. "
                "If this is a template that starts with {{, put it in quotes."
            )
    return [node for pair in mapping.value for node in pair]
