"""Parse label columns as cases: each distinct cell is parsed once, however many rows contain it."""

import re
from itertools import islice

import polars as pl

from goldspec.sources.columns.ambiguity_checks import CellForm, LabelEvidence, Occurrence
from goldspec.sources.columns.cells import BLANK_FLAGS, ZERO_FLAGS, LabelCellParser
from goldspec.sources.columns.label_resolver import InvalidLabelCellError, ResolvedLabel
from goldspec.sources.columns.numbers import parse_numbers
from goldspec.sources.columns.where import match_values
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError
from goldspec.table.row_table import VOTES_SCHEMA
from goldspec.text.names import get_turkish_key
from goldspec.text.normalization import normalize_name

_FLAG = r"""['"]?([01](\.0*)?|(?i:true|false))['"]?"""
_TURKISH_LETTER = re.compile("[\N{LATIN SMALL LETTER DOTLESS I}İ]|I\N{COMBINING DOT ABOVE}")
_NUMBER_FORMS: dict[CellForm, str] = {
    "decimal_comma": ",",
    "point_before_three_digits": r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$",
}


def factorize_cells(cells: pl.Series, row_numbers: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """Return each row's case (from 0), and the distinct cells: each case's `cell` and its first `row`."""
    frame = pl.DataFrame({"cell": cells, "row": row_numbers}).with_row_index()
    first_indexes = frame.select(pl.col("index").min().over("cell")).to_series()
    is_first = first_indexes == frame["index"]
    return is_first.cum_sum().gather(first_indexes) - 1, frame.filter(is_first).drop("index")


def build_single_votes(labels: pl.Series) -> pl.DataFrame:
    """Return one vote per case, for its entry in `labels`. An empty string is no vote."""
    votes = labels.to_frame("label").with_row_index("case").filter(pl.col("label") != "")
    return votes.with_columns(votes=pl.lit(1, pl.Int64))


def to_python_cells(cells: pl.Series) -> list[object]:
    """Convert `cells` to the values that `LabelCellParser` takes: strings, lists and dicts."""
    return (cells if cells.dtype.is_nested() else to_text(cells)).to_list()


def parse_label_cells(
    distinct: pl.DataFrame, parser: LabelCellParser, are_votes: bool, location: str
) -> tuple[pl.DataFrame, LabelEvidence]:
    """Return the votes and the evidence of the `distinct` cells from `factorize_cells`."""
    case_votes, labels = [], dict[ResolvedLabel, Occurrence]()
    for case, cell in enumerate(to_python_cells(distinct["cell"])):
        try:
            case_votes.append(parser.parse_votes(cell))
        except InvalidLabelCellError as error:
            raise DataError(location, str(error), distinct["row"][case]) from error
        if len(parser.first_items) > len(labels):
            for label, item in islice(parser.first_items.items(), len(labels), None):
                labels[label] = Occurrence(f"{location}, row {distinct['row'][case]}", item)
    columns = {
        "case": [case for case, votes in enumerate(case_votes) for _ in votes],
        "label": [label for votes in case_votes for label, _ in votes],
        "votes": [count for votes in case_votes for _, count in votes],
    }
    forms, excluded_forms = dict[CellForm, Occurrence](), set[CellForm]()
    for form, pattern in _get_ambiguous_forms(parser, are_votes).items():
        # The first few cells nearly always exclude a form, which avoids converting the rest to text.
        if not all(_match_all_cells(cells, pattern, parser) for cells in (distinct.head(10), distinct)):
            excluded_forms.add(form)
        elif first := _get_first_occurrence(_drop_blank_cells(distinct), location):
            forms[form] = first
    return pl.DataFrame(columns, schema=VOTES_SCHEMA), LabelEvidence(labels, forms, frozenset(excluded_forms))


def parse_number_cells(distinct: pl.DataFrame, location: str) -> tuple[pl.DataFrame, LabelEvidence]:
    """Return the votes and the evidence of numeric `distinct` cells. Each number is its case's only label."""
    votes = build_single_votes(to_text(parse_numbers(distinct["cell"], distinct["row"], location)))
    if distinct["cell"].dtype != pl.String:
        return votes, LabelEvidence()
    cells = _drop_blank_cells(distinct)
    forms = {
        form: first
        for form, pattern in _NUMBER_FORMS.items()
        if (first := _get_first_occurrence(cells.filter(pl.col("cell").str.contains(pattern)), location))
    }
    return votes, LabelEvidence(forms=forms)


def scan_flag_columns(distinct: pl.DataFrame, location: str) -> LabelEvidence:
    """Return the evidence of `distinct` structs of flags. Rows whose flags are all blank are ignored."""
    blanks, zeros = _match_flags(distinct["cell"], BLANK_FLAGS), _match_flags(distinct["cell"], ZERO_FLAGS)
    has_flag = ~blanks.select(pl.all_horizontal(pl.all())).to_series()
    first_blanks = {
        normalize_name(column.name): Occurrence(f"{location}, row {rows[0]}", column.name)
        for column in blanks
        if len(rows := distinct["row"].filter(column & has_flag))
    }
    zero_columns = frozenset(normalize_name(column.name) for column in zeros if column.any())
    return LabelEvidence(blank_flags=first_blanks, zero_flags=zero_columns)


def has_blank_flag(cells: pl.Series) -> pl.Series:
    return _match_flags(cells, BLANK_FLAGS).select(pl.any_horizontal(pl.all())).to_series()


def normalize_spellings(votes: pl.DataFrame, row_cases: pl.Series) -> pl.DataFrame:
    """Replace each label in `votes` with its most frequent spelling, weighting the cases by `row_cases`."""
    labels = votes["label"].unique().to_list()
    # Only a label with a dotless i or a dotted capital I is evidence of Turkish casing.
    turkish_keys = {get_turkish_key(label) for label in labels if _TURKISH_LETTER.search(label)}
    keys = {
        label: key if (key := get_turkish_key(label)) in turkish_keys else normalize_name(label)
        for label in labels
    }
    if len(set(keys.values())) == len(labels):
        return votes
    counts = votes.join(row_cases.value_counts(), on="case").group_by("label").agg(pl.sum("count"))
    spellings = {keys[label]: label for label in counts.sort("count", "label")["label"]}
    return votes.with_columns(pl.col("label").replace({label: spellings[keys[label]] for label in labels}))


def _get_ambiguous_forms(parser: LabelCellParser, are_votes: bool) -> dict[CellForm, str]:
    """Return the pattern of each form that is ambiguous if every cell of a source matches it."""
    forms: dict[CellForm, str] = {"ends_in_comma_zero": r"-?[0-9]+,0+"}
    name_count = len(parser.resolver.names or ())
    # [0, 1] is also the usual form of two raters' votes on two names, so votes need three names.
    if name_count >= (3 if are_votes else 2) and not parser.resolver.mapping:
        bracketed = rf"[\[(]\s*{_FLAG}([,\s]+{_FLAG}){{{name_count - 1}}}\s*[\])]"
        separated = rf"{_FLAG}(\s*{re.escape(parser.separator)}\s*{_FLAG}){{{name_count - 1}}}"
        forms["flags"] = f"{bracketed}|{separated}"
    return forms


def _match_all_cells(distinct: pl.DataFrame, pattern: str, parser: LabelCellParser) -> bool:
    """Return whether every non-blank cell matches `pattern` and is not a declared label."""
    cells = _drop_blank_cells(distinct)["cell"]
    return all(re.fullmatch(pattern, cell) and not parser.is_declared(cell) for cell in cells)


def _drop_blank_cells(distinct: pl.DataFrame) -> pl.DataFrame:
    texts = distinct.with_columns(to_text(distinct["cell"]).str.strip_chars())
    return texts.filter(~pl.col("cell").is_in(["", "[]"]))


def _get_first_occurrence(cells: pl.DataFrame, location: str) -> Occurrence | None:
    return Occurrence(f"{location}, row {cells['row'][0]}", cells["cell"][0]) if cells.height else None


def _match_flags(cells: pl.Series, keys: tuple[str, ...]) -> pl.DataFrame:
    return pl.DataFrame({column.name: match_values(column, set(keys)) for column in cells.struct.unnest()})
