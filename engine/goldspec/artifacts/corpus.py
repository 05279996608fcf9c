"""Decontamination of an unlabelled training corpus: removal of the rows that occur in the fixtures."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from goldspec.artifacts.manifest import CorpusStatistics
from goldspec.config.file_options import ReadOptions
from goldspec.config.policy import CorpusConfig, Policy
from goldspec.digests import compute_file_digest
from goldspec.errors import GoldspecError
from goldspec.parallel import map_parallel
from goldspec.sources.archives import ArchivePath, resolve_archive_path
from goldspec.sources.formats import copy_without_rows, get_extension, read_file
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import ColumnSelection, reject_rows
from goldspec.sources.formats.text import is_gzip
from goldspec.sources.resolvers.file_versions import FileVersions, get_file_versions, require_unchanged
from goldspec.table.row_table import IS_KEPT, RowTable
from goldspec.table.text_normalization import normalize_texts

_FINGERPRINT_SCHEMA = pl.Schema({"id": pl.String(), "text_hash": pl.UInt64(), "alnum_hash": pl.UInt64()})


@dataclass(frozen=True)
class Corpus:
    """A corpus file, and the row numbers to omit when it is copied."""

    path: Path
    read_options: ReadOptions
    columns: ColumnSelection
    removed_rows: frozenset[int]
    statistics: CorpusStatistics
    file_versions: FileVersions

    @property
    def name(self) -> str:
        return "corpus" + get_extension(self.path) + (".gz" if is_gzip(self.path) else "")

    def iter_chunks(self) -> Iterator[bytes]:
        with require_unchanged(self.file_versions):
            yield from copy_without_rows(self.path, self.read_options, self.columns, self.removed_rows)


def read_corpus(policy: Policy, config: CorpusConfig, rows: RowTable) -> Corpus:
    """Find the rows of `config.file` that have the id or the text of a kept row of `rows`."""
    path, read_options = policy.resolve_path("corpus", config.file), config.to_read_options()
    if isinstance(resolve_archive_path(path), ArchivePath):
        raise GoldspecError(f"{path}: corpus.file cannot be inside an archive. Extract it first.")
    columns = ({} if config.id is None else {"id": config.id}) | {"text": config.text}
    file_versions, fixtures = get_file_versions([path]), _hash_fixtures(rows)
    id_hashes = fixtures["id"].drop_nulls().hash().sort()
    batches = map_parallel(
        lambda batch: _hash_corpus_batch(batch, id_hashes),
        read_file(path, read_options, columns).batches,
    )
    matches = _match_fingerprints(pl.concat(batches), fixtures, str(path))
    removed = matches.filter(pl.col("by_id") | pl.col("by_text"))
    id_match_count = int(removed["by_id"].sum())
    statistics = CorpusStatistics(
        name=path.name,
        sha256=compute_file_digest(path),
        seen=matches.height,
        removed_by_id=id_match_count,
        removed_by_text=removed.height - id_match_count,
        kept=matches.height - removed.height,
    )
    return Corpus(path, read_options, columns, frozenset(removed["row"]), statistics, file_versions)


def _compute_fingerprints(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace `text` with hashes of its normalized form and, where `id` is set, of its alphanumerics."""
    text = pl.col("text")
    alnum_hash = pl.when(pl.col("id").is_not_null()).then(text.str.replace_all(r"[^\p{L}\p{N}]+", "").hash())
    return (
        rows.with_columns(normalize_texts([text]).alias("text"))
        .with_columns(text_hash=text.hash(), alnum_hash=alnum_hash)
        .drop("text")
    )


def _hash_fixtures(rows: RowTable) -> pl.DataFrame:
    """Return a fingerprint for each non-empty state field of each kept row."""

    def hash_batch(batch: pl.DataFrame) -> pl.DataFrame:
        fields = (batch.filter(field != "").select(id="upstream_id", text=field) for field in rows.state)
        return _compute_fingerprints(pl.concat(fields))

    batches = rows.map_batches(hash_batch, rows.table.filter(IS_KEPT))
    return pl.concat([_FINGERPRINT_SCHEMA.to_frame(), *batches])


def _hash_corpus_batch(batch: pl.DataFrame, id_hashes: pl.Series) -> pl.DataFrame:
    """Fingerprint `batch`. To save memory, keep an id only if its hash is in the sorted `id_hashes`."""
    rows = batch.select("row", id=pl.lit(None, pl.String), text=to_text(batch["text"]))
    if "id" in batch.columns:
        ids = to_text(batch["id"]).str.strip_chars()
        is_known = id_hashes.search_sorted(ids.hash(), "right") > id_hashes.search_sorted(ids.hash(), "left")
        rows = rows.with_columns(id=pl.when(is_known).then(ids))
    return _compute_fingerprints(rows)


def _match_fingerprints(corpus: pl.DataFrame, fixtures: pl.DataFrame, location: str) -> pl.DataFrame:
    by_id = pl.col("id").is_in(fixtures["id"].implode()).fill_null(False)
    by_text = pl.col("text_hash").is_in(fixtures["text_hash"].implode())
    reject_rows(
        location,
        corpus.filter(by_id)
        .join(fixtures, on=["id", "alnum_hash"], how="anti", maintain_order="left")
        .rename({"id": "cell"}),
        "the fixture with id {} has a different text, so the files do not share ids. Remove corpus.id.",
    )
    return corpus.select("row", by_id=by_id, by_text=by_text)
