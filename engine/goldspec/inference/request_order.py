"""The pending requests of a run, in the seeded order of their clusters."""

from collections import Counter
from collections.abc import Collection, Iterator

import polars as pl

from goldspec.inference.requests import ModelRequest, RequestBuilder
from goldspec.table.cluster_order import shuffle_clusters


def iter_pending_requests(
    builder: RequestBuilder,
    fixtures: pl.DataFrame,
    repeats: int,
    stored_keys: Collection[tuple[str, int]],
    gaps_first: bool,
) -> Iterator[ModelRequest]:
    """Yield the requests for the hashed `fixtures` whose id and epoch are not in `stored_keys`.

    The order continues from the last row with a stored answer and then wraps around, so that requests that
    always fail cannot stop each resumed run at the same point. `gaps_first` starts at the first row instead,
    since a sequential test cannot pass a missing answer.
    """
    stored_counts = Counter(row_id for row_id, _ in stored_keys)
    order = shuffle_clusters(builder.fixtures, builder.seed)
    counts = pl.Series([stored_counts[row_id] for row_id in order["id"]])
    last_indexes = ((counts > 0) & (not gaps_first)).arg_true()
    start = (order["cluster"] == order["cluster"][last_indexes[-1]]).arg_true()[0] if len(last_indexes) else 0
    order = order.with_columns(is_pending=counts < repeats)
    order = pl.concat([order[start:], order[:start]]).filter("is_pending")
    pending = order.select("id").join(fixtures, on="id", maintain_order="left")
    for request, cluster in zip(builder.iter_requests(pending), order["cluster"], strict=True):
        for epoch in range(1, repeats + 1):
            if (request.id, epoch) not in stored_keys:
                yield request._replace(cluster=cluster, epoch=epoch)
