"""Summarize scored rows as a `Result`, overall and in slices."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import polars as pl

from goldspec.artifacts.build import get_meta_schema
from goldspec.config.score_options import ScoreOptions
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.errors import GoldspecError
from goldspec.evaluation.agreement import measure_agreement
from goldspec.evaluation.confidences import measure_calibration
from goldspec.evaluation.results import Result, Scores, WrongLabel, summarize_estimate
from goldspec.evaluation.scored_rows import Estimates, ScoredRows
from goldspec.evaluation.status import count_statuses
from goldspec.evaluation.usage import compute_usage
from goldspec.heads.attributes import ATTRIBUTES
from goldspec.heads.base import Head
from goldspec.text.names import match_choices
from goldspec.text.normalization import normalize_name

_MAX_LISTED_ANSWERS = 10


def build_result(name: str, scored: ScoredRows, options: ScoreOptions) -> Result:
    """Return the result of the run `name`, with the slices and error listings that `options` requests."""
    build, frame = scored.build, scored.frame
    fields = ["source", *options.by] if len(build.manifest["sources"]) > 1 else options.by
    fields = match_choices("by", fields, get_meta_schema(frame).names())
    row_count, statuses = frame.height // scored.repeat_count, count_statuses(frame)
    mapped_count = sum(map(_count_mapped, scored.heads.values() or [scored])) if options.map_answers else None
    pattern = options.answer_pattern or scored.run.answer_pattern
    result = {
        "policy": build.name,
        "split": scored.split,
        "predictions": name,
        "signature": _format_signature(scored, row_count, mapped_count, pattern),
        "n": row_count,
        "metric": scored.primary_metric.key,
        **summarize_estimate(scored.primary_estimate),
        **({"average": scored.average.summarize(frame)} if scored.average else {}),
        **_get_metric_scores(scored.estimates),
        "statuses": statuses,
        "missing": statuses["missing"],
        "epochs": scored.repeat_count,
        **({"agreement": measure_agreement(scored)} if scored.repeat_count > 1 else {}),
        "left_out": scored.dropped_row_count,
        "unanswered": build.manifest["splits"][scored.split]["kept"] - row_count,
        "mapped": mapped_count,
        **({"answer_pattern": pattern} if pattern else {}),
        "usage": compute_usage(scored.requests, scored.run.price),
        "by": {field: _score_slices(scored, field) for field in fields},
        **(_summarize_heads(name, scored, options) if scored.heads else _summarize_head(scored, options)),
    }
    return cast(Result, result)


def _summarize_heads(name: str, scored: ScoredRows, options: ScoreOptions) -> dict[str, object]:
    # `skip` applies to the heads that have attributes. If none has, every head rejects it.
    skipping_heads = [
        key for key, head in scored.build.heads.items() if ATTRIBUTES in head.extra_answer_keys
    ] or list(scored.heads)
    results = {
        head: build_result(name, rows, options if head in skipping_heads else replace(options, skip=()))
        for head, rows in scored.heads.items()
    }
    return {"heads": {head: result | {"compared": []} for head, result in results.items()}}


def _summarize_head(scored: ScoredRows, options: ScoreOptions) -> dict[str, object]:
    head, frame = scored.build.head, scored.frame
    unusable = frame.filter(~pl.col("status").is_in(["ok", "missing"]))["answer"]
    unusable_counts = unusable.value_counts().sort("count", "answer", descending=[True, False])
    return {
        "head": head.record,
        **_compare_with_majority(frame),
        "majority_label": _find_majority_label(frame, head),
        "out_of_enum": len(unusable),
        "out_of_enum_answers": dict(unusable_counts.head(_MAX_LISTED_ANSWERS).iter_rows()),
        "unwrapped": frame.filter("is_usable", "is_wrapped").height,
        **_summarize_calibration(scored),
        "wrong_labels": _list_errors(frame, head, options.errors),
        **head.summarize(frame, options, scored.location),
    }


def _count_mapped(scored: ScoredRows) -> int:
    return scored.frame.filter(
        "is_usable", pl.col("prediction").ne_missing(pl.col("unmapped_prediction"))
    ).height


def _format_signature(
    scored: ScoredRows, row_count: int, mapped_count: int | None, pattern: str | None
) -> str:
    manifest, split, run = scored.build.manifest, scored.split, scored.run
    kept_count = manifest["splits"][split]["kept"]
    splits = {split: manifest["splits"][split] | {"kept": row_count}}
    fields = [
        *([f"partial={row_count}/{kept_count}"] if row_count < kept_count else []),
        *(["answers=mapped"] if mapped_count else []),
        *_iter_metric_fields(scored),
    ]
    return run._replace(answer_pattern=pattern).format_signature(
        manifest | {"splits": splits}, split, *fields
    )


def _iter_metric_fields(scored: ScoredRows) -> Iterator[str]:
    """Yield the signature's fields for the options that change `value`."""
    if scored.run_head and scored.primary_metric.key != scored.run_head.metrics[0].key:
        yield f"metric={scored.primary_metric.key}"
    if scored.run_head and (labels := sorted(set(map(normalize_name, scored.options.labels)))):
        yield f"labels={compute_digest(labels)[:SHORT_DIGEST_LENGTH]}"
    if scored.average:
        yield scored.average.format_signature(scored.frame)


def _get_metric_scores(estimates: Estimates) -> Scores:
    scores: Scores = {}
    for key, estimate in estimates.items():
        scores[key], scores[f"{key}_interval"] = summarize_estimate(estimate).values()
    return scores


def _compare_with_majority(frame: pl.DataFrame) -> Scores:
    baseline = int(frame.group_by("expected").len()["len"].to_numpy().max()) / frame.height
    return {"majority_baseline": baseline, "lift": int(frame["is_correct"].sum()) / frame.height - baseline}


def _find_majority_label(frame: pl.DataFrame, head: Head) -> object:
    counts = frame.group_by("expected").len().filter(pl.col("len") == pl.max("len")).sort("expected")
    return counts.head(1).select(head.to_labels(pl.col("expected"))).row(0)[0]


def _summarize_calibration(scored: ScoredRows) -> dict[str, object]:
    try:
        return {"calibration": measure_calibration(scored)}
    except GoldspecError as error:
        # A column named `confidence` may contain unrelated data, which must not prevent scoring.
        return {"calibration": None, "no_calibration": str(error)}


def _score_slices(scored: ScoredRows, field: str) -> dict[str, Scores]:
    """Score the rows that have each value of `meta.<field>`. A list puts a row in several slices."""
    frame = scored.frame.drop("state", "text", "meta", "expected_record").with_columns(
        slice=scored.frame["meta"].struct[field]
    )
    if frame["slice"].dtype == pl.List:
        frame = frame.explode("slice")
    slices = frame.with_columns(pl.col("slice").fill_null("")).partition_by("slice", as_dict=True)
    return {
        str(value): {
            "n": rows.height,
            **_get_metric_scores({metric.key: metric.compute(rows) for metric in scored.metrics}),
            **({} if scored.heads else _compare_with_majority(rows)),
            "statuses": count_statuses(rows),
        }
        for (value,), rows in sorted(slices.items())
    }


def _list_errors(frame: pl.DataFrame, head: Head, max_count: int) -> list[WrongLabel]:
    """Return the first `max_count` incorrect rows. An unusable answer is listed verbatim."""
    errors = frame.filter(~pl.col("is_correct")).head(max_count)
    errors = errors.select(
        "id",
        "text",
        "answer",
        head.to_labels(pl.col("expected")),
        pl.when("is_usable").then(head.to_labels(pl.col("prediction"))),
    )
    return [
        WrongLabel(
            id=row_id, text=text, gold=gold, predicted=(answer or None) if prediction is None else prediction
        )
        for row_id, text, answer, gold, prediction in errors.iter_rows()
    ]
