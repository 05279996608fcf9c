"""A seeded shuffle of clusters: the order of a run's requests, so that a partial run is a random sample."""

import polars as pl

from goldspec.table.hashes import compute_seeded_hash


def shuffle_clusters(fixtures: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Return the `id` and `cluster` of `fixtures` in request order, with the rows of a cluster adjacent."""
    # `cluster` is not stable across processes. The prefix makes the order independent of the build's samples.
    first_id = pl.col("id").min().over("cluster")
    keyed = fixtures.select("id", "cluster", key=first_id)
    return keyed.sort(compute_seeded_hash(seed, "run:" + pl.col("key")), "key", "id").drop("key")
