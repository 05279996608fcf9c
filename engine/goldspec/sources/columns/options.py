"""Parse each row's multiple-choice options, and the letter of the option that its label cell selects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

import polars as pl

from goldspec.config.source import OPTIONS
from goldspec.sources.columns.ambiguity_checks import LabelEvidence
from goldspec.sources.columns.labels import build_text_targets, parse_label_targets
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.sources.targets import TargetContext, Targets
from goldspec.text.literals import parse_list

LETTERS = ascii_uppercase
_TOO_MANY_OPTIONS = f"the row has more than {len(LETTERS)} options."


def parse_option_targets(batch: pl.DataFrame, context: TargetContext) -> Targets:
    """Return each row's letter as its label, with `option_count`, `bad_options` and `state.options`.

    A cell that selects no option is kept as the label, so that the dropped row reports it.
    """
    source, names = context.source_table.source, context.resolver.names
    options = _read_options(batch, len(source.columns.options), context.location)
    cells, evidence = to_text(context.get_label_cells(batch)).str.strip_chars(), LabelEvidence()
    if "option_keys" in batch.columns:
        letters = _find_letters(
            cells, _to_letter_columns(_split_lists(batch, "option_keys", context.location))
        )
    elif source.columns.label_is == "text":
        letters = _find_letters(cells, options)
    elif names:
        labels = parse_label_targets(batch, replace(context, cell_type="labels"))
        votes = labels.votes.filter(pl.col("case").is_unique())
        letters_by_name = _map_names_to_letters(names, source.labels_by_cell)
        case_letters = votes["label"].replace_strict(letters_by_name, default=None, return_dtype=pl.String)
        letters = labels.columns["case"].replace_strict(
            votes["case"], case_letters, default=None, return_dtype=pl.String
        )
        cells = cells.set(~labels.columns["has_label"], "")
        # Unused names are valid: rows may have fewer options.
        evidence = replace(labels.evidence, allows_unused_names=True)
    else:
        letters = cells.str.to_uppercase()
    matches = ((letters == option.name) & option.is_not_null() for option in options)
    has_option = pl.select(pl.any_horizontal(matches).fill_null(False)).to_series()
    option_counts = options.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    targets = build_text_targets(letters.zip_with(has_option, cells), batch["row"])
    columns = targets.columns.with_columns(
        option_count=option_counts,
        bad_options=(~has_option & (cells != "")) | (option_counts < 2),
    )
    return Targets(columns, targets.votes, evidence, [options.to_struct(OPTIONS)])


def _read_options(batch: pl.DataFrame, column_count: int, location: str) -> pl.DataFrame:
    if column_count == 1:
        return _to_letter_columns(_split_lists(batch, "options.0", location))
    if column_count > len(LETTERS):
        reject_rows(location, batch.select("row"), _TOO_MANY_OPTIONS)
    return _to_letter_columns([batch[f"options.{index}"] for index in range(column_count)])


def _split_lists(batch: pl.DataFrame, role: str, location: str) -> list[pl.Series]:
    """Split the column `role`, of lists or list literals, into one column per list index."""
    lists = batch[role]
    if lists.dtype != pl.List:
        cells = batch.select("row", cell=to_text(lists).str.strip_chars())
        lists = pl.Series([parse_list(cell) for cell in cells["cell"]], dtype=pl.List(pl.String))
        reject_rows(location, cells.filter(lists.is_null()), "{} is not a list of options.")
    lengths = lists.list.len().fill_null(0)
    reject_rows(location, batch.select("row").filter(lengths > len(LETTERS)), _TOO_MANY_OPTIONS)
    return [lists.list.get(index, null_on_oob=True) for index in range(max(lengths.unique().clip(1)))]


def _to_letter_columns(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Name `columns` by letter, with null for a blank cell. Trailing all-blank columns are dropped."""
    texts = pl.DataFrame(dict(zip(LETTERS, map(to_text, columns), strict=False)))
    texts = texts.select(pl.when(pl.all().str.strip_chars() != "").then(pl.all()))
    column_count = max((number for number, text in enumerate(texts, 1) if text.count()), default=1)
    return texts[:, :column_count]


def _find_letters(cells: pl.Series, options: pl.DataFrame) -> pl.Series:
    """Return the letter of the only column of `options` that equals each cell, exactly or case-folded."""

    def find_unique_match(texts: pl.Expr, cell: pl.Expr) -> pl.Expr:
        matches = [pl.when(texts.struct[letter] == cell).then(pl.lit(letter)) for letter in options.columns]
        letters = pl.concat_str(matches, ignore_nulls=True)
        return pl.when(letters.str.len_bytes() == 1).then(letters)

    trimmed = options.select(pl.all().str.strip_chars())
    folded = trimmed.select(_fold_text(pl.all()))
    frame = pl.DataFrame({"cell": cells, "trimmed": trimmed.to_struct(), "folded": folded.to_struct()})
    exact_match = find_unique_match(pl.col("trimmed"), pl.col("cell"))
    folded_match = find_unique_match(pl.col("folded"), _fold_text(pl.col("cell")))
    return frame.select(pl.coalesce(exact_match, folded_match)).to_series()


def _fold_text(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().str.replace(r"^(-?\d+)\.0$", "$1")


def _map_names_to_letters(names: Sequence[str], labels_by_cell: Mapping[str, str]) -> dict[str, str]:
    """Map each name to the letter at its index, or to itself if all `names` are letters."""
    if all(name.upper() in set(LETTERS) for name in names):
        return {name: name.upper() for name in names}
    ordered_names = [labels_by_cell[cell] for cell in sorted(labels_by_cell, key=int)] or names
    return dict(zip(ordered_names, LETTERS, strict=False))
