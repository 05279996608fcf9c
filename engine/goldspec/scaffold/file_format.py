"""Detect a file's format, its line pattern, and the location of the rows in a JSON document."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from goldspec.errors import GoldspecError, format_list
from goldspec.scaffold.init_options import Keys
from goldspec.scaffold.profile import format_path_segment, split_words
from goldspec.sources.formats import EXTENSIONS, get_extension, text
from goldspec.sources.resolvers.split_names import find_splits
from goldspec.text.names import sort_splits

_LINE_PATTERNS = (
    r"^(?P<label>(?:__label__\S+\s+)+)(?:, )?(?P<text>.*)$",
    r"^(?P<text>.*?)(?P<label>(?:\s+__label__\S+)+)\s*$",
    r"^(?P<label>[A-Z]+):[a-z]+ (?P<text>.*)$",
    r"^(?P<text>.*\S)@(?P<label>positive|negative|neutral)$",
)
_MAX_MATCH_LENGTH = 500


def detect_format(file: Path, encoding: str, has_delimiter: bool) -> Keys:
    """Return those of the source keys `format`, `pattern`, `rows` and `header` that `file` requires."""
    extension = get_extension(file)
    file_format = EXTENSIONS.get(extension)
    if file_format and (not file_format.is_text or extension == ".xml"):
        return {}
    prefix = text.read_prefix(file, encoding)
    # The last line of the prefix may be truncated.
    lines = [line for line in prefix.split("\n")[:-1] or [prefix] if line.strip()]
    if "json" in extension:
        return _detect_json_rows(file, encoding, lines)
    if re.match(r'\s*(\[\s*)?\{\s*"', prefix) and extension not in (".csv", ".tsv"):
        return {"format": "json"} | _detect_json_rows(file, encoding, lines)
    tagged_count = sum(bool(re.search(r"\s(O|[BIES]-\S+)\s*$|^(O|[BIES]-\S+)\s", line)) for line in lines)
    if extension == ".conll" or (re.search(r"\n\s*\n", prefix) and tagged_count > 0.8 * len(lines)):
        return {"format": "conll"}
    for pattern in _LINE_PATTERNS if lines and not has_delimiter else ():
        if all(re.match(pattern, line[:_MAX_MATCH_LENGTH].rstrip("\r")) for line in lines):
            return {"format": "lines", "pattern": pattern}
    if "\0" in prefix and not file_format:
        raise GoldspecError(
            f"{file}: unsupported binary file. Supported extensions: {', '.join(EXTENSIONS)}."
        )
    return {} if file_format else {"format": "csv"}


def _detect_json_rows(file: Path, encoding: str, lines: list[str]) -> Keys:
    """Return no keys for JSON Lines, an array, or invalid JSON, which the reader reports."""
    if not lines or not lines[0].lstrip().startswith("{") or (len(lines) > 1 and lines[1].startswith("{")):
        return {}
    try:
        document = json.loads(text.read_text(file, encoding))
    except (ValueError, RecursionError):
        return {}
    is_single_row = len(lines) == 1 and any(isinstance(value, str) for value in document.values())
    if (keys := _find_rows(document, "$")) or is_single_row:
        return keys
    raise GoldspecError(
        f"{file}: cannot infer which key of the JSON object contains the rows: {format_list(document, 8)}. "
        'Write a policy that sets "rows", such as rows: $.data.'
    )


def _find_rows(document: Mapping[str, Any], json_path: str) -> Keys:
    paths = {key: json_path + format_path_segment(key) for key in document}
    tables = [key for key, value in document.items() if _is_table(value)]
    paths_by_split = defaultdict[str, list[str]](list)
    for key in tables:
        if splits := find_splits(split_words(key)):
            paths_by_split[splits[0]].append(paths[key])
    if sum(map(len, paths_by_split.values())) * 2 > len(tables):
        rows = {split: sorted(paths_by_split[split], key=len) for split in sort_splits(paths_by_split)}
        return {"rows": {split: group if len(group) > 1 else group[0] for split, group in rows.items()}}
    if _is_table(document):
        return {"rows": json_path}
    if len(tables) == 1:
        # pandas writes the header as `columns` with orient="split".
        names = document.get("columns")
        has_header = isinstance(names, list) and all(isinstance(name, str) for name in names)
        return {"rows": paths[tables[0]]} | ({"header": names} if has_header else {})
    children = [] if tables else [key for key, value in document.items() if isinstance(value, dict)]
    results = [keys for key in children if (keys := _find_rows(document[key], paths[key]))]
    return results[0] if len(results) == 1 else {}


def _is_table(value: object) -> bool:
    """Return whether `value` is an array or object of rows. An object of columns has numeric inner keys."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(row, dict | list) for row in value)
    rows = list(value.values()) if isinstance(value, dict) else []
    if len(rows) < 2 or not all(isinstance(row, dict) for row in rows):
        return False
    return bool(rows[0].keys() & rows[1].keys()) and not all(map(str.isdecimal, rows[0]))
