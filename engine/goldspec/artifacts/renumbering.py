"""Detect a rebuild in which ids have moved to other rows, as row numbers do when the data is sorted."""

from contextlib import suppress

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.errors import GoldspecError, quote_value
from goldspec.table.row_table import RowTable


def check_ids_unmoved(rows: RowTable, previous: Build) -> None:
    """Reject `rows` if an id of the `previous` build has a different text, and its old text a different id.

    Stored predictions and corrections that carry only ids would silently apply to the wrong rows.
    """
    for split in previous.available_splits:
        if split not in rows.splits or (old := _read_text_hashes(previous, split)) is None:
            continue
        new = rows.select(rows.table.filter(split=split), "id", text=_hash_texts(rows.texts))
        changed = new.join(old, on=["id", "text"], how="anti")
        moved = old.join(changed, on="id", how="semi").join(
            changed.sort("id").unique("text", keep="first"), on="text", suffix="_new"
        )
        if moved.height:
            old_id, new_id = moved.sort("id", "id_new").select("id", "id_new").row(0)
            raise GoldspecError(
                f"{previous.directory}: the ids of {split} were renumbered since the last build: the text of "
                f"{quote_value(old_id)} now has the id {quote_value(new_id)}. Earlier predictions and "
                "corrections would apply to other rows. Restore the ids, or discard those and use "
                "--accept-renumbering."
            )


def _hash_texts(texts: list[pl.Expr]) -> pl.Expr:
    return pl.concat_str(texts, separator="\x1f").hash()


def _read_text_hashes(build: Build, split: str) -> pl.DataFrame | None:
    """Return each fixture's `id` and `text` hash, or None if the file is corrupt."""
    path = build.directory / build.get_fixture_file_name(split)
    with suppress(pl.exceptions.PolarsError), path.open("rb") as file:
        fixtures = pl.scan_ndjson(file, schema={"id": pl.String, "state": build.state_dtype})
        return fixtures.select("id", text=_hash_texts(build.state_texts)).collect(engine="streaming")
    return None
