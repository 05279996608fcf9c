"""Near-duplicate search by the Jaccard similarity of character 5-gram (shingle) sets.

MinHash LSH only generates candidate pairs. Each pair is then verified on the exact shingle sets.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldspec.parallel import map_parallel

Hashes = NDArray[np.uint64]
Indexes = NDArray[np.intp]

NO_MATCH = -1
_SHINGLE_LENGTH = 5
_BAND_COUNT, _MAX_BAND_SIZE, _MAX_MISS_RATE = 24, 8, 0.001
# The candidates per bucket in each round. Dissimilar texts from one template can fill a bucket, so only its
# shortest texts are verified.
_CANDIDATE_COUNTS = (1, 7, 24)
_BLOCK_CHARACTERS = 1 << 18  # keeps the text indexes of a block within 16 bits
_BLOCK_WORDS = 1 << 16
# A shingle is packed as (text index, 48-bit hash), and a bucket key as (band hash, 24-bit shingle count).
_HASH_BITS, _SIZE_BITS, _FILTER_BITS = 48, 24, 25
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def strip_punctuation(text: pl.Expr) -> pl.Expr:
    """Replace each run of characters other than letters, digits and marks in `text` with one space."""
    negated_class = r"^\p{L}\p{N}\p{M}"
    # The pattern does not match a single space, which saves most replacements.
    return text.str.replace_all(rf"[{negated_class}]{{2,}}|[{negated_class} ]", " ").str.strip_chars(" ")


def find_similar(texts: pl.Series, references: pl.Series, min_similarity: float) -> Indexes:
    """Return for each of `texts` the index of a reference with at least `min_similarity`, or `NO_MATCH`.

    Which texts have a match does not depend on the order of `texts` or `references`.
    """
    result = np.full(len(texts), NO_MATCH)
    candidates = _sort_by_length(references).unique("text", keep="first").sort("length", "text")
    queries = _sort_by_length(texts)
    # An unmatched query with a truncated bucket is retried once with new hash functions.
    for seed in range(2):
        if queries.is_empty() or candidates.is_empty():
            break
        lsh_index = _build_index(candidates["text"], min_similarity, seed)
        block_results = map_parallel(lsh_index.search, _iter_blocks(queries["text"]))
        matches, is_truncated = map(np.concatenate, zip(*block_results, strict=True))
        has_match = matches != NO_MATCH
        result[queries["index"].to_numpy()[has_match]] = candidates["index"].to_numpy()[matches[has_match]]
        queries = queries.filter(is_truncated & ~has_match)
    return result


@dataclass(frozen=True)
class _Sketches:
    """The concatenated `shingles` of some texts, their `sizes`, and each text's parity bitmap."""

    shingles: Hashes
    sizes: Indexes
    bitmaps: Hashes

    @cached_property
    def _offsets(self) -> Indexes:
        return np.cumsum(self.sizes) - self.sizes

    def compute_band_hashes(self, multipliers: NDArray[np.uint32]) -> Hashes:
        """Return an array of shape (bands, texts), with the low `_SIZE_BITS` bits cleared."""
        padded_indexes = np.minimum(np.arange(self.sizes.max())[:, None], self.sizes - 1) + self._offsets
        shingles = self.shingles.astype(np.uint32)[padded_indexes]
        buffer, hashes = np.empty_like(shingles), np.zeros((_BAND_COUNT, len(self.sizes)), np.uint64)
        for band_hashes, band_multipliers in zip(hashes, multipliers, strict=True):
            for multiplier in band_multipliers:
                band_hashes += np.multiply(shingles, multiplier, out=buffer).min(axis=0)
                band_hashes *= _HASH_MULTIPLIER
        return hashes & ~np.uint64(2**_SIZE_BITS - 1)

    def count_differing_bits(self, indexes: Indexes, other: "_Sketches", other_indexes: Indexes) -> Indexes:
        """Return the Hamming distance of each pair's bitmaps, a lower bound on its differing shingles."""
        distances, step = np.empty(len(indexes), np.intp), _BLOCK_WORDS // self.bitmaps.shape[1] + 1
        for start in range(0, len(indexes), step):
            block = slice(start, start + step)
            difference = self.bitmaps.take(indexes[block], axis=0)
            difference ^= other.bitmaps.take(other_indexes[block], axis=0)
            distances[block] = np.einsum("ij->i", np.bitwise_count(difference), dtype=np.uint32)
        return distances

    def gather_shingles(self, indexes: Indexes) -> Hashes:
        """Return the shingles of the texts at `indexes`, with those texts renumbered from 0."""
        shingles = self.shingles[_concatenate_ranges(self._offsets[indexes], self.sizes[indexes])]
        return shingles & np.uint64(2**_HASH_BITS - 1) | _build_index_prefixes(self.sizes[indexes])


@dataclass(frozen=True)
class _LshIndex:
    """Sorted `bucket_keys` with their `text_indexes`. `has_prefix` is a filter on the keys' high bits."""

    min_similarity: float
    multipliers: NDArray[np.uint32]
    sketches: _Sketches
    bucket_keys: Hashes
    text_indexes: NDArray[np.uint32]
    has_prefix: NDArray[np.bool_]

    def search(self, texts: pl.Series) -> tuple[Indexes, NDArray[np.bool_]]:
        """Return the match of each of `texts`, and whether any of its buckets was truncated."""
        queries = _build_sketches(texts, self.sketches.bitmaps.shape[1])
        band_hashes = queries.compute_band_hashes(self.multipliers)
        bands, query_indexes = np.nonzero(self.has_prefix[band_hashes >> (64 - _FILTER_BITS)])
        hashes, sizes = band_hashes[bands, query_indexes], queries.sizes[query_indexes]
        # The Jaccard similarity of two sets is at most the ratio of their sizes.
        max_sizes = np.minimum(sizes / self.min_similarity + 1, 2**_SIZE_BITS - 1)
        starts = self.bucket_keys.searchsorted(hashes | (sizes * self.min_similarity).astype(np.uint64))
        ends = self.bucket_keys.searchsorted(hashes | max_sizes.astype(np.uint64), "right")
        matches, is_truncated = np.full(len(texts), NO_MATCH), np.zeros(len(texts), bool)
        is_truncated[query_indexes[ends - starts > sum(_CANDIDATE_COUNTS)]] = True
        for max_count in _CANDIDATE_COUNTS:
            counts = np.minimum(ends - starts, max_count) * (matches[query_indexes] == NO_MATCH)
            candidates = self.text_indexes[_concatenate_ranges(starts, counts)]
            if len(candidates):
                packed_pairs = query_indexes.astype(np.uint64).repeat(counts) * np.uint64(2**32) + candidates
                pairs = _sort_unique(packed_pairs).astype(np.intp)
                self._verify_pairs(matches, queries, pairs >> 32, pairs & (2**32 - 1))
            starts += counts
        return matches, is_truncated

    def _verify_pairs(
        self, matches: Indexes, queries: _Sketches, query_indexes: Indexes, candidates: Indexes
    ) -> None:
        """Write each query's first verified candidate to `matches`, trying the highest upper bound first."""
        distances = queries.count_differing_bits(query_indexes, self.sketches, candidates)
        size_sums = queries.sizes[query_indexes] + self.sketches.sizes[candidates]
        upper_bounds = (size_sums - distances) / (size_sums + distances)
        pairs = np.flatnonzero(upper_bounds >= self.min_similarity)
        pairs = pairs[np.lexsort((-upper_bounds[pairs], query_indexes[pairs]))]
        while len(pairs):
            _, first, inverse = np.unique(query_indexes[pairs], return_index=True, return_inverse=True)
            best = pairs[first]
            shingles = (
                queries.gather_shingles(query_indexes[best]),
                self.sketches.gather_shingles(candidates[best]),
            )
            union_sizes = _count_shingles(_sort_unique(np.concatenate(shingles)), len(best))
            is_similar = (size_sums[best] - union_sizes) / union_sizes >= self.min_similarity
            matches[query_indexes[best[is_similar]]] = candidates[best[is_similar]]
            pairs = pairs[~is_similar[inverse] & (pairs != best[inverse])]


def _build_sketches(texts: pl.Series, word_count: int) -> _Sketches:
    shingles = _hash_shingles(texts)
    sizes, bit_count = _count_shingles(shingles, len(texts)), word_count * 64
    bit_indexes = np.repeat(np.arange(len(texts)) * bit_count, sizes) + shingles.astype(np.uint32) % bit_count
    parities = np.bincount(bit_indexes, minlength=len(texts) * bit_count).astype(np.uint8) & 1
    return _Sketches(shingles, sizes, np.packbits(parities).view(np.uint64).reshape(len(texts), word_count))


def _build_index(texts: pl.Series, min_similarity: float, seed: int) -> _LshIndex:
    band_size = max(
        size
        for size in range(1, _MAX_BAND_SIZE + 1)
        if (1 - min_similarity**size) ** _BAND_COUNT < _MAX_MISS_RATE
    )
    multipliers = np.random.RandomState(seed).randint(2**32, size=(_BAND_COUNT, band_size), dtype=np.uint32)
    multipliers |= 1
    word_count = math.ceil(texts.str.len_chars().sum() / len(texts) / 16)
    blocks = list(map_parallel(lambda block: _build_sketches(block, word_count), _iter_blocks(texts)))
    keys = np.hstack(list(map_parallel(lambda block: block.compute_band_hashes(multipliers), blocks)))
    arrays = zip(*((block.shingles, block.sizes, block.bitmaps) for block in blocks), strict=True)
    sketches = _Sketches(*map(np.concatenate, arrays))
    keys = (keys | sketches.sizes.astype(np.uint64)).ravel()
    order = pl.DataFrame({"key": keys}).select(pl.arg_sort_by("key", maintain_order=True))["key"].to_numpy()
    has_prefix = np.zeros(1 << _FILTER_BITS, bool)
    has_prefix[keys >> (64 - _FILTER_BITS)] = True
    return _LshIndex(min_similarity, multipliers, sketches, keys[order], order % len(texts), has_prefix)


def _sort_by_length(texts: pl.Series) -> pl.DataFrame:
    """Return the `index`, `text` and `length` of the non-empty `texts`, shortest first."""
    frame = texts.to_frame("text").with_row_index().with_columns(length=texts.str.len_chars())
    return frame.filter(pl.col("length") > 0).sort("length", maintain_order=True)


def _iter_blocks(texts: pl.Series) -> Iterator[pl.Series]:
    """Split length-sorted `texts` into blocks of similar lengths that fit in the CPU cache."""
    lengths = texts.str.len_chars().clip(_SHINGLE_LENGTH).to_numpy().astype(np.intp)
    block_ids = lengths.cumsum() // _BLOCK_CHARACTERS + np.log2(lengths) // 1
    starts = np.flatnonzero(np.diff(block_ids, prepend=-1))
    return (texts[start:end] for start, end in pairwise([*starts.tolist(), len(texts)]))


def _hash_shingles(texts: pl.Series) -> Hashes:
    """Return the distinct packed shingles of `texts`, sorted. A short text is padded to one shingle."""
    texts = texts.str.pad_end(_SHINGLE_LENGTH, "\0")
    lengths = texts.str.len_chars().to_numpy().astype(np.intp)
    characters = np.frombuffer(texts.str.join("").item().encode("utf-32-le"), np.uint32)
    hashes = np.zeros(len(characters), np.uint64)
    for offset in range(_SHINGLE_LENGTH):
        hashes[: len(hashes) - offset] += characters[offset:]
        hashes *= _HASH_MULTIPLIER
        hashes ^= hashes >> 29
    hashes *= _HASH_MULTIPLIER
    hashes >>= 64 - _HASH_BITS
    hashes |= _build_index_prefixes(lengths)
    is_within_text = np.ones(len(hashes), bool)
    is_within_text[lengths.cumsum()[:, None] - np.arange(1, _SHINGLE_LENGTH)] = False
    return _sort_unique(hashes[is_within_text])


def _build_index_prefixes(sizes: Indexes) -> Hashes:
    """Return each text index, shifted above the hash bits and repeated `sizes` times."""
    return np.repeat(np.arange(len(sizes), dtype=np.uint64) << np.uint64(_HASH_BITS), sizes)


def _count_shingles(shingles: Hashes, text_count: int) -> Indexes:
    starts = shingles.searchsorted(_build_index_prefixes(np.ones(text_count, np.intp)))
    return np.diff(starts, append=len(shingles))


def _sort_unique(hashes: Hashes) -> Hashes:
    """Sort `hashes` in place and return the distinct values, several times as fast as `np.unique`."""
    hashes.sort()
    return hashes.compress(np.append(True, hashes[1:] != hashes[:-1]))


def _concatenate_ranges(starts: Indexes, sizes: Indexes) -> Indexes:
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(int(sizes.sum()))
