"""The manifest's per-split statistics, which account for every upstream row."""

from collections.abc import Iterable, Mapping
from typing import cast

import polars as pl

from goldspec.artifacts.fixtures import ConvertedRows
from goldspec.artifacts.manifest import Agreement, SplitStatistics
from goldspec.config.labels import LabelSpace
from goldspec.table.row_table import IS_KEPT, RowTable

_GOLD_LABELS = pl.concat_list("gold")


def compute_split_statistics(
    converted: ConvertedRows,
    detected_rows: Mapping[str, pl.DataFrame],
    stage_statistics: Mapping[str, Iterable[Mapping[str, Mapping[str, object]]]],
) -> dict[str, SplitStatistics]:
    """Return the statistics of each split, and of each head in it, with empty digests.

    `detected_rows` maps a stage's key to the rows that it detected, such as duplicates.
    `stage_statistics` has, for each head and each of its stages, the keys that the stage adds by split.
    """
    plan = converted.task.plan
    sampling_reasons = [reason for stage, step in plan if stage.is_subsampling for reason in step.drops]
    heads = {}
    for name, head in converted.heads.items():
        task, rows = head.task, head.rows
        heads[name] = _summarize_splits(rows, task.head.get_label_space(), detected_rows, sampling_reasons)
        has_votes = task.cell_type == "votes" or any(source.has_raters for source in task.policy.sources)
        agreement = _compute_agreement(rows) if has_votes else {}
        for additions in (task.head.compute_split_statistics(rows), agreement, *stage_statistics[name]):
            for split, values in additions.items():
                heads[name][split] |= cast(SplitStatistics, values)
    if converted.task.is_multihead:
        records = _summarize_splits(converted.rows, None, detected_rows, sampling_reasons)
    else:
        [records] = heads.values()
    return {
        split: records[split] | {"heads": {name: heads[name][split] for name in heads}} for split in records
    }


def _summarize_splits(
    rows: RowTable,
    labels: LabelSpace | None,
    detected_rows: Mapping[str, pl.DataFrame],
    sampling_reasons: list[str],
) -> dict[str, SplitStatistics]:
    """Return the row counts of each split. If `labels` is None, omit the label counts."""
    counts = rows.table.group_by("case", "split", "reason").agg(pl.len(), pl.first("source", "gold"))
    counts = counts.with_columns(rows.cases["upstream"].gather(counts["case"]))
    detected = {
        key: frame.with_columns(rows.get_rows(frame["row_index"])["reason"])
        for key, frame in detected_rows.items()
    }
    statistics = {}
    for split in rows.splits:
        seen = counts.filter(split=split)
        kept, eligible = seen.filter(IS_KEPT), seen.filter(IS_KEPT | pl.col("reason").is_in(sampling_reasons))
        seen_count, kept_count, eligible_count = (int(frame["len"].sum()) for frame in (seen, kept, eligible))
        kept_by_source = _count_rows_by(kept, "source")
        statistics[split] = {
            "seen": seen_count,
            "kept": kept_count,
            "keep_rate": kept_count / seen_count,
            "kept_before_sampling": eligible_count,
            "keep_rate_before_sampling": eligible_count / seen_count,
            "dropped": _count_rows_by(seen.filter(~IS_KEPT), "reason"),
            **({} if labels is None else _count_labels(labels, seen, kept, eligible)),
            "sources": {
                source: {"seen": count, "kept": kept_by_source.get(source, 0)}
                for source, count in _count_rows_by(seen, "source").items()
            },
            "found": {key: frame.filter(split=split).height for key, frame in detected.items()},
            "found_and_kept": {
                key: frame.filter(IS_KEPT, split=split).height for key, frame in detected.items()
            },
            "digest": "",
        }
    return cast(dict[str, SplitStatistics], statistics)


def _compute_agreement(rows: RowTable) -> dict[str, dict[str, object]]:
    """Return each split's inter-rater agreement on the upstream votes of all rows, kept or dropped."""
    from goldspec.metrics.raters import compute_krippendorff_alpha

    statistics: dict[str, dict[str, object]] = {}
    for (split,), counts in rows.table.group_by("split", "source", "case").len("rows").group_by("split"):
        items = rows.cases.select("upstream", "votes")[counts["case"]].with_columns(counts["rows"])
        vote_count = items.select((pl.col("votes").list.sum() * pl.col("rows")).sum()).item()
        agreement = Agreement(alpha=compute_krippendorff_alpha(items), votes=vote_count)
        if "rater" in rows.votes.columns:
            raters = rows.votes.join(counts, on="case").select("source", "rater").unique()
            if not raters["rater"].has_nulls():
                agreement["raters"] = raters.height
        statistics[str(split)] = {"agreement": agreement}
    return statistics


def _count_labels(
    labels: LabelSpace, seen: pl.DataFrame, kept: pl.DataFrame, eligible: pl.DataFrame
) -> dict[str, object]:
    """Each frame has one row per case and drop reason, with its number of upstream rows in `len`."""
    by_label = seen.explode("upstream", empty_as_null=False).filter(pl.col("upstream").is_in(labels.names))
    upstream_counts = _count_rows_by(by_label, "upstream")
    return {
        "single_label": int(seen.filter(pl.col("upstream").list.len() == 1)["len"].sum()),
        "labels": _count_golds(kept, labels),
        "labels_before_sampling": _count_golds(eligible, labels),
        "upstream_labels": {name: upstream_counts[name] for name in labels.names if name in upstream_counts},
        "made_of": _count_merged_labels(by_label, labels),
    }


def _count_golds(counts: pl.DataFrame, labels: LabelSpace) -> dict[str, int]:
    if not labels.enum:
        return {}
    golds = counts.with_columns(_GOLD_LABELS).explode("gold", empty_as_null=False)
    gold_counts = _count_rows_by(golds, "gold")
    return {label: gold_counts.get(label, 0) for label in labels.enum}


def _count_merged_labels(by_label: pl.DataFrame, labels: LabelSpace) -> dict[str, dict[str, int]]:
    """Count the kept rows that each upstream label contributes to the merged label that it maps to."""
    if not labels.merged:
        return {}
    maps_to_gold = pl.col("upstream").replace(dict(labels.golds)).is_in(_GOLD_LABELS.cast(pl.List(pl.String)))
    counts = _count_rows_by(by_label.filter(IS_KEPT, maps_to_gold), "upstream")
    return {gold: {name: counts.get(name, 0) for name in names} for gold, names in labels.merged.items()}


def _count_rows_by(counts: pl.DataFrame, column: str) -> dict[str, int]:
    return dict(counts.group_by(column).agg(pl.sum("len")).sort(column).iter_rows())
