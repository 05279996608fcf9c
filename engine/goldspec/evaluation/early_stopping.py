"""The sequential test of a run against a reference. `run --stop-early` and `gate` both decide by it."""

from collections.abc import Collection

import polars as pl

from goldspec.artifacts.run_record import EarlyStopRecord
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.errors import GoldspecError
from goldspec.evaluation.scored_rows import ScoredRows
from goldspec.metrics.estimates import ALPHA
from goldspec.metrics.sequential import ClusterGains
from goldspec.table.cluster_order import shuffle_clusters


def get_check_alpha(record: EarlyStopRecord) -> float:
    """Return one check's error probability per direction.

    The fixed test, which judges a run that reaches the end, uses the other half of `ALPHA`.
    """
    return ALPHA / 2 / record.check_count


def compute_reference_digest(reference: ScoredRows) -> str:
    """Return a digest of one head's answers that does not depend on their file's name or row order."""
    answers = reference.full_frame.select("id", "repeat", "answer").sort("id", "repeat")
    return compute_digest(answers.rows())[:SHORT_DIGEST_LENGTH]


def get_row_score(scored: ScoredRows) -> pl.Expr:
    """Return the row score of one head's primary metric, negated if lower is better."""
    metric = scored.primary_metric
    if metric.row_score is None:
        raise GoldspecError(
            f"{scored.build.name}: --stop-early needs a plain mean of row scores from 0 to 1, which the "
            f"{metric.key} of head {scored.build.head.name} is not. Change score.metric or score.average, "
            "or run every row."
        )
    return -metric.row_score if metric.lower_is_better else metric.row_score


def read_request_order(scored: ScoredRows, seed: int) -> pl.DataFrame:
    """Return the `id` and `cluster` of the fixtures of every head, in the order that `run` requests them."""
    return shuffle_clusters((scored.build.parent or scored.build).read_fixtures(scored.split), seed)


def collect_gains(
    run: ScoredRows, reference: ScoredRows, order: pl.DataFrame, skipped_ids: Collection[str] = ()
) -> ClusterGains:
    """Return one head's gains on the clusters that precede the first missing answer in `order`.

    Args:
        skipped_ids: Rows whose clusters are excluded. With any, a decision is only a forecast.
    """
    rows = order.join(_average_repeats(run), on="id", maintain_order="left").join(
        _average_repeats(reference), on="id", suffix="_reference", maintain_order="left"
    )
    clusters = rows.group_by("cluster", maintain_order=True).agg(
        pl.col("is_missing").any(),
        is_skipped=pl.col("id").is_in(pl.Series(list(skipped_ids), dtype=pl.String).implode()).any(),
        gain=(pl.col("score") - pl.col("score_reference")).sum(),
        size=pl.len().cast(pl.Float64),
    )
    prefix = clusters.filter(~pl.col("is_skipped")).filter(pl.col("is_missing").cum_sum() == 0)
    max_size = int(clusters["size"].to_numpy().max())
    return ClusterGains(prefix["gain"].to_numpy(), prefix["size"].to_numpy(), max_size)


def check_same_rule(
    run: ScoredRows, reference: ScoredRows | None, margin: float | None, min_score: float | None, count: int
) -> None:
    """Reject a gate of `count` checks that differs from the one for which `run` stopped early."""
    record, head = run.run.stop_early, run.build.head.name
    assert record
    if min_score is not None:
        cause = "--min-score needs every row"
    elif record.checks.get(head) != run.primary_metric.key:
        cause = f"its checks do not include the {run.primary_metric.key} of head {head}"
    elif not reference or compute_reference_digest(reference) != record.reference.get(head):
        cause = "it was tested against another --reference"
    elif margin != record.margin:
        cause = "it was tested " + (
            "without a margin" if record.margin is None else f"with --margin {record.margin}"
        )
    elif count > record.check_count:
        cause = f"its error probability was divided over {record.check_count} of these {count} checks"
    else:
        return
    raise GoldspecError(
        f"{run.location}: this run stopped early, and {cause}. "
        "Use the arguments of that run, or complete it by running it again without --stop-early."
    )


def _average_repeats(scored: ScoredRows) -> pl.DataFrame:
    is_missing = pl.col("status") == "missing"
    rows = scored.full_frame.select("id", score=get_row_score(scored), is_missing=is_missing)
    return rows.group_by("id").agg(pl.col("score").mean(), pl.col("is_missing").any())
