"""Checks for ambiguities in a label column that cannot be detected from a single cell.

Each batch only collects evidence, and the checks run on a whole source. The result therefore does not
depend on how the rows are divided into files or batches.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from goldspec.errors import quote_value
from goldspec.sources.columns.label_resolver import (
    NO_LABEL,
    ResolvedLabel,
    format_index_mapping,
    format_mapping,
)
from goldspec.sources.columns.roles import SourceTable
from goldspec.sources.formats.table import DataError
from goldspec.text.normalization import normalize_name

CellForm = Literal["ends_in_comma_zero", "flags", "decimal_comma", "point_before_three_digits"]

# With this many cells per name, an index that never occurs is unlikely to be missing by chance.
_MIN_CELLS_PER_NAME = 5


class AmbiguousInputError(DataError):
    """A label column has more than one plausible interpretation."""


class BlankFlagError(AmbiguousInputError):
    """A flag column has both zeros and blanks, and `blank_flags` is not set."""


class Occurrence(NamedTuple):
    location: str
    text: str


@dataclass(frozen=True)
class LabelEvidence:
    """Observations on the label cells of some rows.

    Attributes:
        labels: The first occurrence of each label that was resolved through `names`.
        forms: The first occurrence of each form.
        excluded_forms: The forms that some non-blank cell does not match.
        cell_count: The number of non-blank cells, counted only if `labels` is not empty.
        blank_flags: Each flag column's first blank cell in a row that has a non-blank flag.
        zero_flags: The flag columns that contain a 0.
        allows_unused_names: Whether trailing entries of `names` may be unused without implying an offset.
    """

    labels: Mapping[ResolvedLabel, Occurrence] = field(default_factory=dict)
    forms: Mapping[CellForm, Occurrence] = field(default_factory=dict)
    excluded_forms: frozenset[CellForm] = frozenset()
    cell_count: int = 0
    blank_flags: Mapping[str, Occurrence] = field(default_factory=dict)
    zero_flags: frozenset[str] = frozenset()
    allows_unused_names: bool = False

    def merge(self, later: "LabelEvidence") -> "LabelEvidence":
        """Add the evidence of `later` rows, keeping the first occurrences and their order."""
        return LabelEvidence(
            {**self.labels, **later.labels, **self.labels},
            {**later.forms, **self.forms},
            self.excluded_forms | later.excluded_forms,
            self.cell_count + later.cell_count,
            {**self.blank_flags, **later.blank_flags, **self.blank_flags},
            self.zero_flags | later.zero_flags,
            self.allows_unused_names or later.allows_unused_names,
        )

    def find_uniform_form(self, form: CellForm) -> Occurrence | None:
        """Return the first cell if every non-blank cell matches `form`."""
        return None if form in self.excluded_forms else self.forms.get(form)

    def find_first_match(self, matched_by: str) -> Occurrence | None:
        return next((first for label, first in self.labels.items() if label.matched_by == matched_by), None)


def check_ambiguity(evidence: LabelEvidence, table: SourceTable) -> None:
    """Raise `AmbiguousInputError` if `evidence`, from the whole source of `table`, is ambiguous."""
    if (first := evidence.find_uniform_form("ends_in_comma_zero")) and not table.source.separator:
        raise AmbiguousInputError(
            first.location,
            f"every label cell has the form of {quote_value(first.text)}, which could be two labels or one "
            'number with a decimal comma. Set separator: "," for two labels, or separator: ";" for one.',
        )
    point, comma = evidence.forms.get("point_before_three_digits"), evidence.forms.get("decimal_comma")
    if point and comma:
        raise AmbiguousInputError(
            point.location,
            f"the point in {quote_value(point.text)} could be a thousands separator, since {comma.location} "
            f"has a decimal comma in {quote_value(comma.text)}. Use one decimal mark and no grouping.",
        )
    if first := evidence.find_uniform_form("flags"):
        raise AmbiguousInputError(
            first.location,
            "each cell could be a multi-hot vector or a list of indexes. For vectors, use one column per "
            "label or list the labels that apply. "
            f"For indexes, write {format_index_mapping(0, table.names or ())}.",
        )
    for column, first in evidence.blank_flags.items():
        if column in evidence.zero_flags:
            raise BlankFlagError(
                first.location,
                f"label column {quote_value(first.text)} is blank here and 0 in another row. "
                'Set "blank_flags: absent" in the source to read a blank as 0, or "blank_flags: unlabeled" '
                "to drop the rows that have one.",
            )
    _check_names_mixed_with_indexes(evidence, table.names or ())
    if not table.has_class_label:
        _check_index_base(evidence, table.names or ())


def _check_names_mixed_with_indexes(evidence: LabelEvidence, names: tuple[str, ...]) -> None:
    first_name, first_index = evidence.find_first_match("name"), evidence.find_first_match("index")
    if first_name and first_index:
        cells = defaultdict[str, list[str]](list)
        for resolved, first in evidence.labels.items():
            cells[normalize_name(resolved.label or "")].append(first.text)
        mapping = format_mapping(
            (cell, name) for name in names for cell in cells[normalize_name(name)] or [name]
        )
        raise AmbiguousInputError(
            first_index.location,
            f"{quote_value(first_index.text)} would be an index, but {first_name.location} has the name "
            f"{quote_value(first_name.text)}. Map each cell to its label. "
            f"If indexes count from 0, write {mapping}.",
        )


def _check_index_base(evidence: LabelEvidence, names: tuple[str, ...]) -> None:
    """Reject indexes that may count from 1 (0 never occurs) or from -1 (the last index never occurs)."""
    if not (first := evidence.find_first_match("index")):
        return
    indexes = {label.number for label in evidence.labels if label.number is not None}
    last_index = max(indexes) if evidence.allows_unused_names and len(indexes) > 2 else len(names) - 1
    if indexes - {NO_LABEL} == set(range(1, last_index + 1)):
        base, unused_index = 1, 0
    elif indexes == set(range(NO_LABEL, len(names) - 1)):
        base, unused_index = -1, len(names) - 1
    elif indexes and 0 not in indexes and evidence.cell_count >= _MIN_CELLS_PER_NAME * len(names):
        base, unused_index = (-1 if NO_LABEL in indexes and len(names) - 1 not in indexes else 1), 0
    else:
        return
    raise AmbiguousInputError(
        first.location,
        f"the label cells could count from 0 or from {base}, since none is {unused_index}. "
        f"If from {base}, write {format_index_mapping(base, names)}. "
        f"If from 0, write {format_index_mapping(0, names)}.",
    )
