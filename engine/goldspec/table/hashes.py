"""Hashes that are stable across machines and releases. Polars' own are stable only within one process."""

from collections.abc import Iterable, Sequence
from typing import cast

import polars as pl
import polars_hash as plh

RECORD, STATE_HASH = "goldspec", "state_hash"
"""The keys of a run's record, and of each row's state hash, in a predictions file."""

_FIELD_SEPARATOR = "\x1f"


def get_state_texts(fields: Sequence[str], struct_fields: Iterable[str]) -> list[pl.Expr]:
    """Return a string expression for each field of the `state` column.

    Args:
        fields: The string fields, which come first in `state`.
        struct_fields: The struct fields that a head adds. Each one's values are joined by " | ".
    """
    state = pl.col("state").struct
    texts = [state[index] for index in range(len(fields))]
    for name in struct_fields:
        joined = pl.concat_str(state[name].struct.unnest().fill_null(""), separator=" | ")
        # Trailing nulls depend on the widths of other rows, so they must not change the text.
        texts.append(joined.str.replace(r"( \| )+$", "").alias(name))
    return texts


def get_texts_for_dtype(state_dtype: pl.Struct) -> list[pl.Expr]:
    """Return `get_state_texts` for a `state` column of type `state_dtype`."""
    names = [field.name for field in state_dtype.fields]
    string_count = sum(field.dtype == pl.String for field in state_dtype.fields)
    return get_state_texts(names[:string_count], names[string_count:])


def hash_states(states: pl.Series) -> pl.Series:
    """Return the hexadecimal XXH3-64 of each state's texts, sorted by field name and joined by U+001F."""
    texts = states.to_frame("state").select(get_texts_for_dtype(cast(pl.Struct, states.dtype)))
    digits = cast(plh.HExpr, _hash_columns(sorted(texts.columns))).bytes.to_be().bin.encode("hex")
    return texts.select(digits.alias(STATE_HASH)).to_series()


def hash_requests(prefix: str, content: pl.Expr) -> pl.Expr:
    """Return the first 64 bits of the SHA-256 of `prefix` and each `content`, in hexadecimal."""
    return _hash_sha256(prefix, content).alias("request_hash")


def compute_seeded_hash(seed: int, key: pl.Expr) -> pl.Expr:
    """Return the first 64 bits of the SHA-256 of `<seed>:<key>`, as an integer."""
    return _hash_sha256(f"{seed}:", key).str.to_integer(base=16, dtype=pl.UInt64)


def hash_rows(rows: pl.DataFrame) -> int:
    """Return the sum of the hashes of `rows`, which is independent of their order and batching."""
    return int(rows.select(_hash_columns(rows.columns).cast(pl.Int128).sum()).item())


def strip_float_suffix(ids: pl.Series) -> pl.Series:
    """Strip the ".0" that a spreadsheet, or a data frame with a null, appends to integer `ids`."""
    return ids.str.replace(r"^(-?\d+)\.0+$", "$1")


def match_ids(ids: pl.Series, known_ids: pl.Series) -> pl.Series:
    """Replace each of `ids` with the one of `known_ids` that differs from it only by a float suffix."""
    if (is_known := ids.is_in(known_ids.implode())).all():
        return ids
    known_ids = known_ids.unique()
    keys = strip_float_suffix(known_ids)
    matches = strip_float_suffix(ids).replace_strict(
        keys.filter(keys.is_unique()), known_ids.filter(keys.is_unique()), default=ids, return_dtype=pl.String
    )
    return ids.zip_with(is_known, matches)


def _hash_sha256(prefix: str, content: pl.Expr) -> pl.Expr:
    return plh.concat_str(pl.lit(prefix), content).chash.sha2_256().str.head(16)


def _hash_columns(columns: Sequence[str]) -> pl.Expr:
    return plh.concat_str(columns, separator=_FIELD_SEPARATOR).nchash.xxh3_64()
