"""Extract each answer from a free-form reply with a regular expression."""

import polars as pl

NO_MATCH = "(no match)"
"""The answer of a reply that the pattern does not match. It is invalid under every head."""

# Unicode noncharacters, which mark each captured group.
_START, _END = "\ufdd0", "\ufdd1"


def extract_last_match(replies: pl.Expr, pattern: str) -> pl.Expr:
    """Return the first group of the last match of `pattern` in each of `replies`, or `NO_MATCH`."""
    # Marking the groups keeps each match in its context, which anchors and word boundaries depend on.
    marked = replies.str.replace_many([_START, _END], [""]).str.replace_all(pattern, f"{_START}${{1}}{_END}")
    group = marked.str.split(_START).list.last().str.split(_END)
    return (
        pl.when(group.list.len() > 1).then(group.list.first().str.strip_chars()).otherwise(pl.lit(NO_MATCH))
    )
