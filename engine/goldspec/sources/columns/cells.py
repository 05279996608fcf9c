"""Parse one label cell into labels and vote counts."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from goldspec.config.field_types import as_list
from goldspec.errors import quote_value
from goldspec.sources.columns.label_resolver import InvalidLabelCellError, LabelResolver, ResolvedLabel
from goldspec.text.literals import NULL_LITERALS, InvalidEscapeError, parse_items, parse_literal, parse_pairs
from goldspec.text.normalization import normalize_name

_OBJECT_START = re.compile(r"""\s*\[?\s*\{\s*["'][^"']*["']\s*:\s*["'\[]""")
_NUMERALS = re.compile(r"[-0-9.\s]+")
_TAGGED_NAME = re.compile(r"""\[[^\['"\]]*\].""")  # such as "[WIP] bug [old]"
_TUPLE = re.compile(r"""[({]\s*(['"].*|[-0-9.,\s]*)[)}]""", re.DOTALL)
_INTERVAL = re.compile(r"\([-\w.]+, [-\w.]+\]|\[[-\w.]+, [-\w.]+\)")  # a bin of pandas.cut
_COUNT = re.compile(r"([0-9]{1,9})(,00?)?")
BLANK_FLAGS = ("", "null", "none", "nan")
ZERO_FLAGS = ("0", "0,0", "0,00", "false", "no")
_FLAG_COUNTS = dict.fromkeys((*BLANK_FLAGS, *ZERO_FLAGS, "-1"), 0) | {"true": 1, "yes": 1}


@dataclass(frozen=True)
class LabelCellParser:
    """Parses one batch's label cells. `first_items` maps each name or index match to its first cell item."""

    resolver: LabelResolver = field(default_factory=LabelResolver)
    separator: str = ","
    first_items: dict[ResolvedLabel, str] = field(default_factory=dict, init=False)
    _label_cache: dict[tuple[str, bool], str | None] = field(default_factory=dict, init=False)

    def parse_votes(self, cell: object) -> list[tuple[str, int]]:
        """Return each label in `cell` with its vote count, or raise `InvalidLabelCellError`."""
        cell = self._unwrap_cell(cell)
        if isinstance(cell, dict):
            counts = (
                (self._resolve_label(key, is_key=True), _parse_count(value, key))
                for key, value in cell.items()
            )
            return [(label, count) for label, count in counts if label and count]
        items = cell if isinstance(cell, list) else [cell]
        return [(label, 1) for item in items if (label := self._resolve_label(_format_item(item)))]

    def is_empty_set(self, cell: object) -> bool:
        """Return whether a `cell` without labels is explicitly empty, like "[]", as opposed to blank."""
        cell = self._unwrap_cell(cell)
        if isinstance(cell, dict):
            return not cell or any(
                normalize_name(_format_item(value)) in ZERO_FLAGS for value in cell.values()
            )
        return cell == []

    def is_declared(self, text: str) -> bool:
        """Return whether the policy or the data declares `text`, in which case it is never split."""
        return bool(self._declared_keys) and normalize_name(text) in self._declared_keys

    def _unwrap_cell(self, cell: object) -> object:
        """Parse a string `cell`, and replace each wrapper, such as {"choices": [...]}, with its value."""
        if isinstance(cell, str) and _OBJECT_START.match(cell) and not self.is_declared(cell):
            cell = parse_literal(cell.strip()) or cell
        if isinstance(cell, list) and any(map(_is_wrapper, cell)):
            values = (self._unwrap_cell(value) if _is_wrapper(value) else value for value in cell)
            return [item for value in values for item in as_list(value)]
        if isinstance(cell, dict) and _is_wrapper(cell):
            return self._unwrap_cell(*cell.values())
        try:
            return self._parse_string(cell.strip()) if isinstance(cell, str) else cell
        except InvalidEscapeError as error:
            raise InvalidLabelCellError(f"the label {error}") from error

    def _parse_string(self, cell: str) -> list[str] | dict[str, str]:
        brackets = cell[:1] + cell[-1:]
        if cell == "set()":
            return []
        if self.separator not in cell and cell[:1] not in "[({":
            return [cell]
        if _INTERVAL.fullmatch(cell) or self.is_declared(cell):
            return [cell]
        if brackets == "{}" and (pairs := parse_pairs(cell[1:-1])) is not None:
            return pairs
        if (brackets == "[]" and not _TAGGED_NAME.match(cell)) or _TUPLE.fullmatch(cell):
            return self._parse_sequence(cell)
        if cell[:1] in ("[", "{") and not re.search(r"[\]}]", cell):
            raise InvalidLabelCellError(f"the label cell {quote_value(cell)} has an unclosed bracket.")
        return self._split_labels(cell, self.separator)

    def _parse_sequence(self, cell: str) -> list[str]:
        content = cell[1:-1]
        # Unquoted names may contain spaces, so they are split only at commas.
        if not re.search(r"""(^|,)\s*['"]|[\[{]|np\.""", content) and not _NUMERALS.fullmatch(content):
            return [
                item for item in self._split_labels(content, ",") if item.strip() not in ("", *NULL_LITERALS)
            ]
        if (items := parse_items(content)) is None:
            raise InvalidLabelCellError(
                f"the label cell {quote_value(cell)} is not a complete list of names or indexes."
            )
        return items

    def _split_labels(self, text: str, separator: str) -> list[str]:
        """Split `text` at `separator`, except inside a declared label. The longest match takes precedence."""
        tokens = text.split(separator)
        if not self._token_counts:
            return tokens
        labels, start = [], 0
        while start < len(tokens):
            candidates = (separator.join(tokens[start : start + count]) for count in self._token_counts)
            labels.append(next(filter(self.is_declared, candidates), tokens[start]))
            start += labels[-1].count(separator) + 1
        return labels

    @cached_property
    def _token_counts(self) -> list[int]:
        """The token counts of the declared labels that contain a separator, in descending order."""
        counts = {
            key.count(separator) + 1 for key in self._declared_keys for separator in (",", self.separator)
        }
        return sorted(counts - {1}, reverse=True)

    @cached_property
    def _declared_keys(self) -> set[str]:
        return {*self.resolver.known, *self.resolver.mapping, *self.resolver.missing}

    def _resolve_label(self, item: str, is_key: bool = False) -> str | None:
        if (item, is_key) not in self._label_cache:
            resolved = self.resolver.resolve_key(item) if is_key else self.resolver.resolve_item(item)
            if resolved.matched_by or resolved.number is not None:
                self.first_items.setdefault(resolved, item.strip())
            self._label_cache[item, is_key] = resolved.label
        return self._label_cache[item, is_key]


def _is_wrapper(cell: object) -> bool:
    """Return whether `cell` has one key, with a string or list value. Any other value is a vote count."""
    return isinstance(cell, dict) and len(cell) == 1 and isinstance(next(iter(cell.values())), str | list)


def _format_item(item: object) -> str:
    if isinstance(item, list | dict):
        raise InvalidLabelCellError(
            f"the label cell contains {quote_value(item)}, which is neither a name nor an index."
        )
    return "" if item is None or item != item else str(item)


def _parse_count(value: object, label: str) -> int:
    key = normalize_name(_format_item(value))
    if key in _FLAG_COUNTS:
        return _FLAG_COUNTS[key]
    if count := _COUNT.fullmatch(key):
        return int(count[1])
    raise InvalidLabelCellError(
        f"the value {quote_value(value)} for {quote_value(label)} is not 0, 1 or an integer vote count."
    )
