"""`columns.tokens`: lists of tokens, which are joined into the state's text."""

import polars as pl

from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.text.literals import parse_list

INNER_SPACE = "\N{NO-BREAK SPACE}"
"""Replaces a space inside a token, so that splitting the text at spaces restores the tokens."""

_JSON_ITEM = r"""(?:"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt])*"|0|[1-9][0-9]{0,8})"""
_SIMPLE_JSON_LIST = rf"^\[(?:{_JSON_ITEM}(?:, ?{_JSON_ITEM})*)?\]$"
_STRING_LIST = pl.List(pl.String)


def parse_lists(cells: pl.Series) -> pl.Series:
    """Convert `cells` of flat lists or list literals to lists of strings. Any other cell becomes null."""
    if isinstance(cells.dtype, pl.List | pl.Array) and not cells.dtype.inner.is_nested():
        return cells.cast(_STRING_LIST)
    texts = to_text(cells).str.strip_chars()
    is_simple = texts.str.contains(_SIMPLE_JSON_LIST)
    lists = texts.set(~is_simple, None).str.json_decode(_STRING_LIST)
    needs_python = ~is_simple & texts.str.starts_with("[") & ~texts.str.contains(r"^\[\s*[\[{]")
    if not needs_python.any():
        return lists
    others = pl.Series([parse_list(text) for text in texts.filter(needs_python)], dtype=_STRING_LIST)
    return lists.zip_with(~needs_python, others.gather(needs_python.cum_sum().clip(1) - 1))


def join_tokens(tokens: pl.Series) -> pl.Series:
    token = pl.element().fill_null("").str.replace_all(" ", INNER_SPACE, literal=True)
    return tokens.list.eval(token).list.join(" ")


def add_token_text(batch: pl.DataFrame, is_filtered: pl.Series, location: str) -> pl.DataFrame:
    """Parse the `tokens` of `batch` as lists, and add the text that they form as the only state field."""
    tokens = parse_lists(batch["tokens"])
    if tokens.has_nulls():
        cells = batch.select("row", cell=to_text(batch["tokens"])).filter(tokens.is_null(), ~is_filtered)
        reject_rows(location, cells.filter(pl.col("cell") != ""), "the tokens {} are not a list.")
    return batch.with_columns(tokens, join_tokens(tokens).alias("state.0"))
