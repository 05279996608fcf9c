"""Parse a batch's label columns into `Targets`. Heads implement `parse_targets` with these functions."""

from dataclasses import replace
from functools import reduce

import polars as pl

from goldspec.errors import GoldspecError
from goldspec.sources.columns.ambiguity_checks import LabelEvidence
from goldspec.sources.columns.cases import (
    build_single_votes,
    factorize_cells,
    has_blank_flag,
    parse_label_cells,
    parse_number_cells,
    scan_flag_columns,
    to_python_cells,
)
from goldspec.sources.columns.cells import LabelCellParser
from goldspec.sources.columns.where import match_values
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.row_table import VOTES_SCHEMA, gather_votes
from goldspec.text.normalization import normalize_name


def mask_label_cells(batch: pl.DataFrame, context: TargetContext, is_filtered: pl.Series) -> pl.DataFrame:
    """Set label cells to null if they are `missing` values or their row is filtered, to skip validation."""
    missing = context.resolver.missing
    for column in batch.select(*context.source_table.label_roles):
        mask = (
            is_filtered | match_values(column, missing)
            if missing and not column.dtype.is_nested()
            else is_filtered
        )
        if mask.any():
            batch = batch.with_columns(pl.when(~mask).then(column).alias(column.name))
    return batch


def build_text_targets(texts: pl.Series, row_numbers: pl.Series) -> Targets:
    """Use each of `texts`, unchanged, as its row's only label. An empty string is no label."""
    row_cases, distinct = factorize_cells(texts, row_numbers)
    return Targets(
        pl.DataFrame({"case": row_cases, "has_label": texts != ""}), build_single_votes(distinct["cell"])
    )


def parse_label_targets(batch: pl.DataFrame, context: TargetContext, allow_empty: bool = False) -> Targets:
    """Parse cells of label names, indexes, flags or votes. With `allow_empty`, an empty set is a label."""
    source = context.source_table.source
    if source.labels_by_cell and context.cell_type == "number":
        raise GoldspecError(
            f"{context.policy.get_location(*source.key_path, 'names')}: this mode reads each label cell as "
            'a number, so a mapping does not apply. Remove "names".'
        )
    if source.columns.votes:
        return _parse_rater_columns(batch, replace(context, cell_type="votes"))
    return _parse_column(context.get_label_cells(batch), batch["row"], context, allow_empty)


def add_raters(targets: Targets, batch: pl.DataFrame, location: str) -> Targets:
    """Split each case of `targets` by the `rater` column of `batch`, and add `rater` to the votes."""
    raters = to_text(batch["rater"]).str.strip_chars()
    reject_rows(location, batch.filter(targets.columns["has_label"], raters == ""), "the rater is blank.")
    row_cases, distinct = factorize_cells(targets.columns.select("case", raters).to_struct(), batch["row"])
    votes = gather_votes(targets.votes, distinct["cell"].struct["case"])
    votes = votes.with_columns(distinct["cell"].struct["rater"].cast(pl.Categorical).gather(votes["case"]))
    return replace(targets, columns=targets.columns.with_columns(case=row_cases), votes=votes)


def _parse_rater_columns(batch: pl.DataFrame, context: TargetContext) -> Targets:
    """Parse one column per rater. A case is a distinct combination of the columns' cases."""
    columns = context.get_label_columns(batch)
    rater_targets = [_parse_column(column, batch["row"], context) for column in columns]
    cases = pl.DataFrame({str(index): targets.columns["case"] for index, targets in enumerate(rater_targets)})
    row_cases, distinct = factorize_cells(cases.to_struct(), batch["row"])
    votes = pl.concat(
        gather_votes(targets.votes, old_cases).with_columns(rater=pl.lit(column.name, pl.Categorical))
        for column, targets, old_cases in zip(
            columns, rater_targets, distinct["cell"].struct.unnest(), strict=True
        )
    )
    return Targets(
        pl.DataFrame({"case": row_cases, "has_label": row_cases.is_in(votes["case"].implode())}),
        votes,
        reduce(LabelEvidence.merge, (targets.evidence for targets in rater_targets)),
    )


def _parse_column(
    cells: pl.Series, row_numbers: pl.Series, context: TargetContext, allow_empty: bool = False
) -> Targets:
    source = context.source_table.source
    row_cases, distinct = factorize_cells(cells, row_numbers)
    parser = _create_parser(cells.dtype, context)
    if context.cell_type == "number":
        votes, evidence = parse_number_cells(distinct, context.location)
    else:
        votes, evidence = parse_label_cells(distinct, parser, context.cell_type == "votes", context.location)
    if evidence.labels:
        evidence = replace(evidence, cell_count=_count_filled_cells(distinct["cell"], row_cases))
    if source.has_column_per_label and not source.blank_flags:
        evidence = evidence.merge(scan_flag_columns(distinct, context.location))
    unlabeled = distinct.with_row_index("case").join(votes, on="case", how="anti", maintain_order="left")
    if source.unlabeled is not None:
        labels = [context.resolver.known[normalize_name(label)] for label in source.unlabeled]
        default_votes = [(case, label, 1) for case in unlabeled["case"] for label in labels]
        votes = pl.concat([votes, pl.DataFrame(default_votes, VOTES_SCHEMA, orient="row")])
        unlabeled = unlabeled.clear()
    elif allow_empty and source.blank_flags == "absent":
        unlabeled = unlabeled.clear()
    elif allow_empty:
        is_empty_set = list(map(parser.is_empty_set, to_python_cells(unlabeled["cell"])))
        unlabeled = unlabeled.filter(~pl.Series(is_empty_set, dtype=pl.Boolean))
    unlabeled_cases = unlabeled["case"]
    if source.blank_flags == "unlabeled":
        unlabeled_cases = pl.concat([unlabeled_cases, has_blank_flag(distinct["cell"]).arg_true()])
        votes = votes.filter(~pl.col("case").is_in(unlabeled_cases.implode()))
    has_label = ~row_cases.is_in(unlabeled_cases.implode())
    return Targets(pl.DataFrame({"case": row_cases, "has_label": has_label}), votes, evidence)


def _count_filled_cells(cells: pl.Series, row_cases: pl.Series) -> int:
    """Count the rows whose cell is not blank. `row_cases` has each row's index into the distinct `cells`."""
    is_filled = cells.is_not_null() if cells.dtype.is_nested() else to_text(cells).str.strip_chars() != ""
    return int(is_filled.gather(row_cases).sum())


def _create_parser(dtype: pl.DataType, context: TargetContext) -> LabelCellParser:
    table, resolver = context.source_table, context.resolver
    if table.has_class_label:
        # As in `datasets`, a numeric cell is an index, and a string is first looked up as a name.
        is_numeric = (dtype.inner if isinstance(dtype, pl.List) else dtype).is_numeric()
        resolver = replace(resolver, number_type="index" if is_numeric or table.has_json_numbers else "name")
    return LabelCellParser(resolver, table.source.separator or ",")
