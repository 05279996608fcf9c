"""The table of each run's outcome on each fixture, head and repeat."""

from collections.abc import Mapping

import polars as pl

from goldspec.artifacts.json_lines import remove_null_fields
from goldspec.evaluation.predictions import RAW_ANSWER
from goldspec.evaluation.scored_rows import ScoredRows


def build_row_results(runs: Mapping[str, ScoredRows]) -> pl.DataFrame:
    """Return the rows of the named `runs`. The schema is the same for every policy and head."""
    return pl.concat(
        _select_head_rows(name, scored)
        for name, run in runs.items()
        for scored in run.heads.values() or [run]
    )


def _select_head_rows(run_name: str, scored: ScoredRows) -> pl.DataFrame:
    to_labels, reply = scored.build.head.to_labels, pl.col(RAW_ANSWER)
    frame = scored.frame.with_columns(
        expected=to_labels(pl.col("expected")), prediction=to_labels(pl.when("is_usable").then("prediction"))
    )
    return frame.select(
        run=pl.lit(run_name),
        policy=pl.lit(scored.build.name),
        id="id",
        head="head",
        repeat=pl.col("repeat").cast(pl.Int64) + 1,
        state=_format_column(frame["state"]),
        expected=_format_column(frame["expected"]),
        prediction=pl.when("is_usable")
        .then(_format_column(frame["prediction"]))
        .when(reply != "")
        .then(reply),
        is_correct="is_correct",
        status="status",
    )


def _format_column(column: pl.Series) -> pl.Expr:
    """Format lists and structs as JSON, except that a struct of one string is that string."""
    value, dtype = pl.col(column.name), column.dtype
    if isinstance(dtype, pl.Struct):
        is_text = list(dtype.to_schema().values()) == [pl.String]
        return value.struct[0] if is_text else remove_null_fields(value.struct.json_encode())
    if dtype.is_nested():
        return pl.struct(value.alias("")).struct.json_encode().str.strip_prefix('{"":').str.strip_suffix("}")
    return value.cast(pl.String).str.strip_suffix(".0" if dtype.is_float() else "")
