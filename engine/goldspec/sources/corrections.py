"""Read corrections files, and match each decision to its row."""

from pathlib import Path
from typing import Any

import polars as pl

from goldspec.config.file_options import ReadOptions
from goldspec.errors import quote_value
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.sources.resolvers.parts import Part, read_part
from goldspec.table.hashes import match_ids, strip_float_suffix
from goldspec.table.row_table import IS_KEPT, RowTable
from goldspec.table.text_normalization import normalize_texts
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

DROP = "(drop)"
_REQUIRED_COLUMNS, _OPTIONAL_COLUMNS = ("id", "decision"), ("split", "gold", "note", "text")
_ID = pl.col("id")


def read_decisions(path: Path, read_options: ReadOptions) -> pl.DataFrame:
    """Return the rows of `path` that have a decision, as strings, each with its `location`."""
    part = Part(str(path), path)
    columns = {name: name for name in _REQUIRED_COLUMNS}
    header = index_by_key(read_part(part, read_options, columns).header)
    columns |= {name: name for name in _OPTIONAL_COLUMNS if name in header}
    frames = [
        batch.select(
            *(to_text(batch[name]).str.strip_chars() for name in columns),
            location=pl.format("{}, row {}", pl.lit(str(path)), "row"),
        )
        for batch in read_part(part, read_options, columns).batches
    ]
    empty = pl.DataFrame(
        schema=dict.fromkeys([*_REQUIRED_COLUMNS, *_OPTIONAL_COLUMNS, "location"], pl.String)
    )
    return pl.concat([empty, *frames], how="diagonal").fill_null("").filter(pl.col("decision") != "")


def match_decisions(decisions: pl.DataFrame, rows: RowTable, row_text: pl.Expr) -> pl.DataFrame:
    """Add the `row_index` of each of `decisions`. `row_text` formats a row as a review sheet does."""
    candidates = _find_candidates(decisions["id"], rows, row_text)
    splits = index_by_key(rows.splits)
    split_names = {cell: splits.get(normalize_name(cell), cell) for cell in decisions["split"].unique()}
    decisions = decisions.with_columns(
        match_ids(decisions["id"], candidates["id"]), pl.col("split").replace(split_names)
    ).with_row_index()
    matched = decisions.join(candidates, on="id", maintain_order="left").filter(
        (pl.col("split") == "") | (pl.col("split") == pl.col("row_split"))
    )
    _reject_decisions(
        decisions.join(matched, on="index", how="anti", maintain_order="left"),
        "matches no row{within}. If upstream or the policy has changed, review the row again.",
    )
    _reject_decisions(
        matched.filter(pl.col("index").is_duplicated()), 'is in more than one split. Add a column "split".'
    )
    _reject_decisions(
        matched.filter("is_duplicate", pl.col("gold") == ""),
        'is one of several rows with the same text, whose generated ids can swap. Set its "gold" too.',
    )
    _reject_decisions(
        matched.filter(~_is_excerpt(pl.col("text"), pl.col("row_text"))),
        'now has a different text. Review the row again, or clear its "text" if only that cell was edited.',
    )
    return matched.select("row_index", "id", "decision", "gold", "note", "location")


def _find_candidates(ids: pl.Series, rows: RowTable, row_text: pl.Expr) -> pl.DataFrame:
    """Return the rows that `ids` may refer to, one per split and id."""
    # The first of several rows with one generated id has no suffix, so search for "-2" to detect it.
    search_ids = pl.concat([ids, ids + "-2", strip_float_suffix(ids)]).implode()
    columns = {"row_split": pl.col("split").cast(pl.String), "is_kept": IS_KEPT, "row_text": row_text}

    def select_candidates(batch: pl.DataFrame) -> pl.DataFrame:
        return batch.filter(_ID.is_in(search_ids)).select("row_index", "id", "upstream_id", **columns)

    has_suffix = pl.col("row_index").is_in(rows.id_suffixes["row_index"].implode())
    is_duplicate = pl.col("upstream_id").is_null() & (has_suffix | (_ID + "-2").is_in(_ID.implode()))
    candidates = pl.concat(rows.map_batches(select_candidates, rows.table)).with_columns(
        is_duplicate=is_duplicate
    )
    # A row that `where` excludes may have the id of a kept row, which takes precedence.
    return candidates.sort("is_kept", descending=True, maintain_order=True).unique(
        ["row_split", "id"], keep="first"
    )


def _is_excerpt(cell: pl.Expr, text: pl.Expr) -> pl.Expr:
    """Return whether `cell` is `text`, allowing for truncation and for "?" replacing letters."""

    def contains_cell(ignored: str) -> pl.Expr:
        text_key, cell_key = (normalize_texts([value]).str.replace_all(ignored, "") for value in (text, cell))
        return text_key.str.contains(cell_key, literal=True)

    is_lossy = cell.str.count_matches("?", literal=True) > text.str.count_matches("?", literal=True)
    return contains_cell(r"[^\p{L}\p{N}]") | (is_lossy & contains_cell("[^a-z0-9]"))


def _reject_decisions(decisions: pl.DataFrame, cause: str) -> None:
    """Raise for the first of `decisions`, if any. `cause` may contain `{within}`, for the split."""

    def format_cause(row: dict[str, Any]) -> str:
        within = f" in {quote_value(row['split'])}" if row.get("split") else ""
        return f"the id {quote_value(row['id'])} {cause.format(within=within)}"

    reject_rows(None, decisions, format_cause, show_count=True)
