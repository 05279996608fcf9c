"""`review`: rank the golds by how likely they are to be wrong."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict, cast

import polars as pl

from goldspec.analysis.review_sheet import check_sheet_path, write_sheet
from goldspec.artifacts.fixtures import ConvertedRows
from goldspec.config.policy import Policy
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import GoldspecError, require_extra
from goldspec.heads.categorical import CategoricalHead, require_categorical
from goldspec.metrics.classification import build_label_matrix
from goldspec.pipeline.task import Task
from goldspec.prompts.default_prompt import DefaultPrompt
from goldspec.sources.corrections import DROP
from goldspec.sources.resolvers.parts import Data
from goldspec.table.row_table import IS_KEPT, Progress, ignore_progress
from goldspec.table.text_normalization import normalize_texts
from goldspec.text.names import get_default_split, match_choices
from goldspec.workflows.conversion import convert
from goldspec.workflows.loader import PolicyLike, load
from goldspec.workflows.scoring import score_runs
from goldspec.workflows.staleness import OutputDirectory, open_current_build

_IS_TIE = pl.col("reason").eq_missing("tie")
_GOLD, _SUGGESTED, _MARGIN = pl.col("gold"), pl.col("suggested"), pl.col("margin")
_TIE_CELL = "(tie)"


class ReviewItem(TypedDict):
    id: str
    split: str
    gold: str | list[str]
    suggested: str | list[str] | None
    why: str


def review(
    policy: PolicyLike,
    split: str | None = None,
    top: int = 100,
    runs: Iterable[object] = (),
    to: str | os.PathLike[str] | None = None,
    data: Data = None,
    out: OutputDirectory = "generated",
    progress: Progress = ignore_progress,
    head: str | None = None,
) -> list[ReviewItem]:
    """Return the rows whose gold is most likely wrong, in descending order.

    Args:
        policy: The policy whose golds are reviewed.
        split: The split to review. Default: every split, or with `runs` the default split.
        top: The maximum number of rows.
        runs: Predictions for the build in `out`, in any form that `score` accepts.
        to: The path of an .xlsx review sheet to write.
        data: A local copy of the upstream data, as for `convert`.
        out: The output directory of the build.
        progress: The progress callback.
        head: The name of the head to review. Required if the policy has several.
    """
    require_extra("baseline", "sklearn")
    policy, runs = load(policy), [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if to is not None:
        check_sheet_path(Path(to))
    task = Task.from_policy(policy)
    [head_name] = [task.head.name] if head is None else match_choices("head", [head], list(task.heads))
    conversion = convert(policy, data, progress)
    converted = conversion.converted.heads[head_name]
    reviewed_head, splits = require_categorical(converted.head, "review"), converted.splits
    splits = match_choices("split", [split], splits) if split else splits
    splits = [get_default_split(splits)] if runs else splits
    run_votes = _count_run_votes(policy, converted, runs, splits[0], out) if runs else None
    progress("Training", 0)
    rows = _add_baseline_suggestions(
        _select_rows(converted, conversion.detected_rows["conflicts"]), reviewed_head
    )
    rows = rows.filter("is_reviewable", pl.col("split").is_in(splits))
    if run_votes is not None:
        rows = _add_run_suggestions(rows, run_votes, len(runs))
    rows = _select_top_rows(rows, top)
    rows = rows.with_columns(
        gold=reviewed_head.to_labels(_GOLD), suggested=reviewed_head.to_labels(_SUGGESTED)
    )
    if to is not None:
        if rows.is_empty():
            hint = (
                ""
                if reviewed_head.has_fixed_labels
                else " Rows with per-row options can be ranked only with --run."
            )
            raise GoldspecError(f"{policy.name} has no row to review.{hint}")
        _write_review_sheet(Path(to), rows, reviewed_head)
    return [
        cast(ReviewItem, item | {"gold": _TIE_CELL} if item["gold"] is None else item)
        for item in rows.select(list(ReviewItem.__annotations__)).to_dicts()
    ]


def _write_review_sheet(path: Path, rows: pl.DataFrame, head: CategoricalHead) -> None:
    cells = rows.with_columns(
        head.format_gold(_GOLD).fill_null(_TIE_CELL).alias("gold"),
        head.format_gold(_SUGGESTED).fill_null("").alias("suggested"),
    )
    # Other values must be accepted if an answer can be something other than one label, such as a list.
    is_strict = cells["gold"].is_in([*head.labels, _TIE_CELL]).all()
    write_sheet(path, cells, [*head.labels, DROP], is_strict)


def _select_rows(converted: ConvertedRows, conflicts: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that have a gold or a tied vote, in an order that is independent of upstream's."""
    rows = converted.rows
    table = rows.table.filter(_GOLD.is_not_null() | _IS_TIE)
    if table.is_empty():
        raise GoldspecError(f"{converted.policy.name} has no row with a gold, so there is nothing to review.")
    # Conflicts are detected between whole records, which may agree on this head.
    is_in_conflict = pl.col("row_index").is_in(conflicts["row_index"].implode())
    table = table.with_columns(is_conflict=is_in_conflict & (_GOLD.n_unique().over("text_hash") > 1))
    is_conflict = pl.col("is_conflict")
    has_decision = pl.any_horizontal(False, pl.col("^decision$").is_not_null())
    corrected_cases = rows.cases.with_row_index("case").filter(has_decision)["case"]
    template = DefaultPrompt(converted.task.heads, rows.fields)
    return rows.select(
        table,
        "id",
        _GOLD.to_physical(),
        split=pl.col("split").cast(pl.String),
        normalized_text=normalize_texts(rows.texts),
        text=rows.texts[0] if len(rows.texts) == 1 else template.format_state(),
        vote_margin=pl.lit(0),
        is_reviewable=(IS_KEPT | _IS_TIE | is_conflict) & ~pl.col("case").is_in(corrected_cases.implode()),
        ambiguity=pl.when(_IS_TIE)
        .then(pl.lit("The vote is tied."))
        .when(is_conflict)
        .then(pl.lit("Another row has the same text and a different gold.")),
    ).sort("normalized_text", "split", "id")


def _add_baseline_suggestions(rows: pl.DataFrame, head: CategoricalHead) -> pl.DataFrame:
    """Add the cross-validated baseline's `suggested` answer, its `margin` over the gold, and `why`."""
    from goldspec.classifier.model import compute_out_of_fold_scores
    from goldspec.heads.decoding import get_decoder

    if not head.has_fixed_labels:
        return rows.with_columns(suggested=pl.lit(None, pl.Int64), margin=0.0, why=pl.lit(None, pl.String))
    texts, targets = rows["normalized_text"], build_label_matrix(rows["gold"], len(head.labels))
    has_gold, cluster_ids = rows["gold"].is_not_null().to_numpy(), texts.rank("dense").to_numpy()
    scores = compute_out_of_fold_scores(texts.to_list(), targets, has_gold, cluster_ids)
    why = (
        pl.when(_GOLD.is_null())
        .then(pl.lit("The suggestion is the baseline's prediction."))
        .when(_MARGIN > 0)
        .then(pl.format("The baseline prefers the suggestion, by a margin of {}.", _MARGIN.round(2)))
        .otherwise(pl.format("The baseline agrees with the gold, by a margin of {}.", _MARGIN.abs().round(2)))
    )
    rows = rows.hstack(get_decoder(head).find_alternatives(scores, targets))
    return rows.with_columns(why=why, margin=pl.when(_GOLD.is_null()).then(0.0).otherwise(_MARGIN))


def _count_run_votes(
    policy: Policy, converted: ConvertedRows, runs: Sequence[object], split: str, out: OutputDirectory
) -> pl.DataFrame:
    """Return each id's `gold_votes`, its most frequent wrong `prediction`, and that one's `other_votes`."""
    build = open_current_build(policy, out)[1]
    built_split = build.select_head(converted.head.name).manifest["splits"].get(split)
    if not built_split or built_split["digest"] != converted.compute_digests()[split]:
        raise GoldspecError(
            f'{build.directory} was built from different data. Pass the same --data, or run "goldspec build".'
        )
    options = ScoreOptions(split, head=converted.head.name)
    scored_runs = score_runs({str(index): run for index, run in enumerate(runs)}, build, options)
    answers = pl.concat(
        scored.frame.filter("is_usable").select("id", "prediction", "is_correct")
        for scored in scored_runs.values()
    )
    other_votes = (
        answers.filter(~pl.col("is_correct"))
        .group_by("id", "prediction", maintain_order=True)
        .len("other_votes")
        .sort("other_votes", descending=True, maintain_order=True)
        .unique("id", keep="first")
    )
    return answers.group_by("id").agg(gold_votes=pl.sum("is_correct")).join(other_votes, on="id", how="left")


def _add_run_suggestions(rows: pl.DataFrame, run_votes: pl.DataFrame, run_count: int) -> pl.DataFrame:
    why = pl.format(
        "{} of {} runs predict the suggestion, and {} the gold.", "other_votes", run_count, "gold_votes"
    )
    return rows.join(run_votes, on="id", how="left", maintain_order="left").with_columns(
        vote_margin=pl.col("other_votes").cast(pl.Int64).fill_null(0) - pl.col("gold_votes").fill_null(0),
        suggested=pl.coalesce("prediction", _SUGGESTED),
        why=pl.coalesce(why, "why"),
    )


def _select_top_rows(rows: pl.DataFrame, max_count: int) -> pl.DataFrame:
    """Return the `max_count` highest-ranked rows, reserving up to half of them for ties and conflicts."""
    ranked = (
        rows.with_columns(why=pl.concat_str("ambiguity", "why", separator=" ", ignore_nulls=True))
        .filter(pl.col("why") != "")
        .sort("vote_margin", "margin", descending=True, maintain_order=True)
    )
    is_ambiguous = pl.col("ambiguity").is_not_null()
    is_reserved = is_ambiguous & (is_ambiguous.cum_sum() <= (max_count + 1) // 2)
    return ranked.filter(is_reserved | ((~is_reserved).cum_sum() <= max_count - is_reserved.sum()))
