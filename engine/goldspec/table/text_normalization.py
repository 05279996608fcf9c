"""Text normalization, which defines when two rows have the same text."""

from collections.abc import Iterable

import polars as pl

# Characters that NFKC never changes. A text of only these skips NFKC, the slowest step of a build.
NFKC_STABLE_CHARACTERS = " -~À-ÿΑ-Ρα-ωЀ-џء-ي–—‘-”。、ぁ-ゖァ-ヺー一-鿕가-힣❤\ufe0f🌀-🛅🤀-🧿"


def normalize_texts(fields: Iterable[pl.Expr]) -> pl.Expr:
    """Apply NFKC, lower-casing and whitespace collapsing to each of `fields`, and join them by newlines."""
    keys = [_normalize_text(field) for field in fields]
    return keys[0] if len(keys) == 1 else pl.concat_str(keys, separator="\n")


def _normalize_text(text: pl.Expr) -> pl.Expr:
    # The two conditions only skip slow steps that would have no effect. The cheaper one is evaluated first.
    is_not_plain_ascii = (text.str.len_bytes() > text.str.len_chars()) | text.str.contains(r"[\t-\r]")
    needs_nfkc = text.str.contains(f"[^{NFKC_STABLE_CHARACTERS}]")
    nfkc_text = text.str.normalize("NFKC").str.replace_all(r"[^\S ]", " ")
    normalized = (
        pl.when(is_not_plain_ascii).then(pl.when(needs_nfkc).then(nfkc_text).otherwise(text)).otherwise(text)
    )
    return normalized.str.replace_all("  +", " ").str.to_lowercase().str.strip_chars()
