"""Profile the columns of a sample, and the values nested in them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from goldspec.config.field_types import Column, as_list
from goldspec.sources.formats.scalars import format_scalar

CONVENTIONS = yaml.safe_load(Path(__file__).with_name("conventions.yaml").read_text("utf-8"))
MISSING_MARKERS = frozenset(CONVENTIONS["missing_markers"])
NUMBER = r"[-+$]?((\d{1,3}(,\d{3})+|\d+)\.?\d*|\.\d+)(e[-+]?\d+)?"
_BOOLEAN = r"[01]([.,]0)?|true|false"
_HUNGARIAN_PREFIX = r"^[bfils](?=[A-Z][a-z])"
_MAX_KEY_COUNT = 60
_MAX_DEPTH = 8


@dataclass(eq=False)
class Field:
    """A column or a value nested in one.

    Attributes:
        column: The name, index or JSONPath by which a policy refers to it.
        path: The column name and nested keys. Empty for an unnamed column.
        matches: For each sampled row, the values that `column` matches.
        index: The index of the top-level column.
        class_names: The label names that the data declares.
        header_cells: Its cells in the rows of column types and flags below the header.
    """

    column: Column
    path: tuple[str, ...]
    matches: Sequence[Sequence[Any]]
    index: int = -1
    class_names: Sequence[str] = ()
    header_cells: Sequence[str] = ()

    def __post_init__(self) -> None:
        items = [[item for value in row for item in _list_items(value)] for row in self.matches]
        texts = ((format_scalar(item).strip() for item in row if item is not None) for row in items)
        self.rows = [tuple(filter(None, row)) for row in texts]
        self.cells = [", ".join(row) for row in self.rows]
        self.counts = Counter(value for row in self.rows for value in dict.fromkeys(row))
        values = self.counts.keys() - find_outliers(self.counts, self.cells)
        self.vocabulary = {value.casefold() for value in values} - MISSING_MARKERS
        self.is_list = any(len(row) > 1 or (row and isinstance(row[0], list)) for row in self.matches)
        self.is_counts = any(_is_counts(value) for row in self.matches for value in row)
        self.is_spans = any(items) and all(is_span(item) for row in items for item in row)
        self.is_numeric = self.has_only(NUMBER)
        self.is_boolean = self.has_only(_BOOLEAN) and not self.is_list
        self.fill_rate = fmean(map(bool, self.rows))
        self.distinct_count = len(set(self.cells) - {""})
        self.is_unique = self.distinct_count == len(self.cells)
        total = self.counts.total()
        self.is_categorical = len(self.counts) <= max(total * 0.5, min(total - 1, 6))
        # In `answers.text`, the parent key is the informative one.
        is_wrapped = len(self.path) > 1 and self.path[-1] in ("text", "value", "content", "name", "stem")
        self._keys = self.path[:-1] if is_wrapped and self.path[-2] not in ("data", "fields") else self.path
        self.name = "_".join(split_words(re.sub(_HUNGARIAN_PREFIX, "", "".join(self._keys[-1:]))))
        self.stem = re.sub(r"(_[a-j]|_?\d+)$", "", self.name)
        self.mean_length = fmean(map(len, set(self.cells) - {""} or {""}))

    @cached_property
    def word_count(self) -> float:
        """The mean over distinct cells. In a script without spaces, two characters count as a word."""
        cells = set(self.cells) - {""} or {""}
        return fmean(len(cell.split()) + len(re.findall("[\u0e00-\ud7ff]", cell[:40])) / 2 for cell in cells)

    def has_only(self, pattern: str) -> bool:
        """Return whether every lowercased value matches `pattern`."""
        return bool(self.vocabulary) and all(re.fullmatch(pattern, value) for value in self.vocabulary)

    def is_named(self, *roles: str) -> bool:
        names = {self.name, self.name.removesuffix("s" if self.is_list else "")}
        return any(re.fullmatch(CONVENTIONS["names"][role], name) for role in roles for name in names)

    def has_word(self, *roles: str) -> bool:
        # A numeric column with a plural name, such as `reviews`, may be a count.
        plural = "s?" if not self.is_numeric and {"input", "task"} & set(roles) else ""
        words = "|".join(CONVENTIONS["words"][role] for role in roles)
        return bool(re.search(f"(^|_)({words}){plural}(_|$)", self.name))

    def has_ancestor_word(self, *roles: str) -> bool:
        return any(Field(key, (key,), [[]]).has_word(*roles) for key in self._keys[:-1])

    def is_determinant_of(self, other: "Field") -> bool:
        """Return whether `other` is functionally dependent on this field."""
        return count_combinations([self, other]) == count_combinations([self])


def find_outliers(counts: Counter[str], cells: Sequence[str]) -> set[str]:
    """Return the singletons of `counts` that are not data, such as those of a row of column types."""
    singletons = {value for value, count in counts.items() if count == 1}
    if counts.total() < 50:
        return set()
    for pattern in (_BOOLEAN, NUMBER):
        misfits = (value for value in counts if not re.fullmatch(pattern, value.casefold()))
        outliers = set(islice((value for value in misfits if value.casefold() not in MISSING_MARKERS), 4))
        # A rare 2 among 0 and 1 is a class.
        if len(outliers) < 4 and outliers <= singletons and not any(map(str.isdecimal, outliers)):
            return outliers
    is_leading = singletons == set(cells[: len(singletons)]) and len(singletons) < 4
    return singletons if is_leading and counts.total() > 200 else set()


def _is_counts(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(count, int | float) for count in value.values())


def _list_items(value: Any) -> Sequence[Any]:
    """Return the items of a list, or the keys with a non-zero count."""
    return [key for key in value if value[key]] if _is_counts(value) else as_list(value)


def count_combinations(fields: Sequence[Field]) -> int:
    return len(set(zip(*(field.cells for field in fields), strict=True)))


def list_columns(fields: Sequence[Field]) -> list[Column]:
    return [field.column for field in fields]


def split_words(name: str) -> list[str]:
    """Split `name` into lowercase words at punctuation and camel-case boundaries."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=Id\b)", " ", name).casefold())


def format_path_segment(key: str) -> str:
    """Return the JSONPath segment that selects `key`."""
    return f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key) else f"[{json.dumps(key, ensure_ascii=False)}]"


def is_span(item: object) -> bool:
    if isinstance(item, dict):
        return "label" in item and ("start" in item or "start_offset" in item)
    return isinstance(item, list) and list(map(type, item)) == [int, int, str]


def flatten_field(field: Field, json_path: str, is_dotted: bool) -> Iterator[Field]:
    """Yield a field per leaf of `field`. If `is_dotted`, the faster syntax `a.b` replaces `json_path`."""
    values = [value for row in field.matches for value in row if value is not None]
    objects = [item for value in values for item in as_list(value)]
    is_nested = objects and all(isinstance(item, dict) for item in objects) and not field.is_spans
    keys = Counter(key for item in objects for key in item if isinstance(key, str)) if is_nested else {}
    # The keys are data if they vary between rows, or are labels with counts.
    are_data = len(keys) > max(len(objects), 9) or (all(map(_is_counts, values)) and field.is_named("counts"))
    if are_data or not 0 < len(keys) <= _MAX_KEY_COUNT or len(field.path) > _MAX_DEPTH:
        yield field
    elif any(isinstance(value, list) for value in values):
        rows = [[item for value in row if value for item in as_list(value)] for row in field.matches]
        selections = {"*": (field.path, rows)}
        if key := next((key for key in ("role", "from") if keys.get(key) == len(objects)), None):
            selections = {}
            for role in list(dict.fromkeys(str(item[key]) for item in objects))[:_MAX_KEY_COUNT]:
                messages = [[item for item in row if item[key] == role] for row in rows]
                selections[f"?@.{key}=={json.dumps(role)}"] = (*field.path, role), messages
        for selector, (path, matches) in selections.items():
            child_path = f"{json_path}[{selector}]"
            yield from flatten_field(Field(child_path, path, matches, field.index), child_path, False)
    else:
        for key in keys:
            matches = [[value[key] for value in row if value and key in value] for row in field.matches]
            child_path, path = json_path + format_path_segment(key), (*field.path, key)
            is_child_dotted = is_dotted and "." not in key
            child = Field(".".join(path) if is_child_dotted else child_path, path, matches, field.index)
            yield from flatten_field(child, child_path, is_child_dotted)
