"""`ScoredRows`: one run's outcome on each fixture. Results, slices and comparisons are functions of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.run_record import RunRecord
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.evaluation.alignment import align_predictions, assign_ids_by_position, check_split_coverage
from goldspec.evaluation.answer_fields import AnswerField
from goldspec.evaluation.averages import FieldAverage
from goldspec.evaluation.prediction_table import MULTIHEAD_REMEDY
from goldspec.evaluation.predictions import Predictions
from goldspec.evaluation.results import ALL_CORRECT
from goldspec.evaluation.status import STATUSES, assign_statuses
from goldspec.evaluation.usage import USAGE_COLUMNS
from goldspec.heads.base import Head, RunContext
from goldspec.heads.metric import Metric
from goldspec.metrics.estimates import JackknifeEstimate, ProportionEstimate
from goldspec.text.normalization import normalize_name

Estimates = Mapping[str, ProportionEstimate | JackknifeEstimate]
"""The estimate of each metric, by key."""

_MIN_GOLD_PROPORTION = 0.95
_USAGE = pl.selectors.by_name(USAGE_COLUMNS.values(), require_all=False)


@dataclass(frozen=True)
class ScoredRows:
    """The scored predictions of one run on one split.

    Attributes:
        frame: One row per fixture and repeat, with `id`, `cluster`, `repeat`, `head`, `expected`,
            `prediction`, `status`, `is_usable`, `is_correct`, and any score columns of the head. `expected`
            and `prediction` are in the head's encoding. It also has the fixture's `state`, `text`, `meta`
            and `expected_record`, and the fields of its answer.
        metrics: The metrics, the primary one first.
        options: The options, with the values that `score.heads` sets for this head.
        run_head: The head that parsed the answers, adapted to the labels in the run's record.
        heads: Under a policy with `heads`, the scored rows of each. This `frame` then has no `head`,
            `expected` or `prediction`, and a row `is_correct` if every head that has a gold is.
        location: The predictions' file, for error messages.
        dropped_row_count: The number of answers that were ignored because the policy dropped their rows.
        pairing_factor: The least common multiple of the compared runs' repeat counts, over `repeat_count`.
        unfiltered_frame: Set if `frame` excludes the rows that a run with `--stop-early` did not answer.
    """

    frame: pl.DataFrame
    build: Build
    split: str
    run: RunRecord
    metrics: Sequence[Metric]
    location: str
    dropped_row_count: int
    options: ScoreOptions
    run_head: Head | None = None
    heads: Mapping[str, "ScoredRows"] = field(default_factory=dict)
    pairing_factor: int = 1
    unfiltered_frame: pl.DataFrame | None = None

    @property
    def full_frame(self) -> pl.DataFrame:
        return self.frame if self.unfiltered_frame is None else self.unfiltered_frame

    @property
    def repeat_count(self) -> int:
        return self.frame["repeat"].n_unique()

    @property
    def requests(self) -> pl.DataFrame:
        """The usage columns of each answer, once, even if fixtures with equal texts share it."""
        requests = self.frame.filter(pl.col("status") != "missing").select("row", _USAGE)
        return requests.unique("row") if requests.width > 1 else requests

    @cached_property
    def paired_frame(self) -> pl.DataFrame:
        """`frame`, aligned row by row with the other runs. Copying every row changes no metric."""
        return pl.concat([self.frame] * self.pairing_factor)

    @cached_property
    def estimates(self) -> Estimates:
        return {metric.key: metric.compute(self.paired_frame) for metric in self.metrics}

    @property
    def average(self) -> FieldAverage | None:
        config, location = self.options.get_average(), f"{self.location} under {self.build.name}"
        return FieldAverage(self.metrics[0], config, location) if config else None

    @property
    def primary_metric(self) -> Metric:
        return self.average.to_metric() if self.average else self.metrics[0]

    @cached_property
    def primary_estimate(self) -> ProportionEstimate | JackknifeEstimate:
        """The estimate that rankings and gates use."""
        return (
            self.average.compute(self.paired_frame) if self.average else self.estimates[self.metrics[0].key]
        )


def score_predictions(
    runs: Mapping[str, Predictions], build: Build, options: ScoreOptions
) -> dict[str, ScoredRows]:
    """Score each of the named `runs` on the same rows of `build`, so that any two can be paired."""
    split = build.resolve_split(options.split or _get_recorded_split(runs, build))
    fixtures = build.read_fixtures(split)
    head_fixtures = (
        _read_head_fixtures(build, split, options.head) if build.is_multihead else {build.head.name: fixtures}
    )
    for name in head_fixtures:
        if error := build.heads[name].get_metric_error(options.select_head(name).metric):
            remedy = " Select one head with --head, or set score.heads.<name>.metric in the policy."
            raise GoldspecError(f"{build.name}: {error}{remedy if len(head_fixtures) > 1 else ''}")
    scored_runs = {
        name: _score_run(run, fixtures, head_fixtures, build, split, options) for name, run in runs.items()
    }
    return _pair_runs(_exclude_unrequested_rows(scored_runs), options.answered)


def _exclude_unrequested_rows(runs: Mapping[str, ScoredRows]) -> Mapping[str, ScoredRows]:
    """Exclude from all `runs` the rows that one with `--stop-early` lacks, so that scores are partial."""
    missing_ids = [rows.frame.filter(status="missing")["id"] for rows in runs.values() if rows.run.stop_early]
    if not sum(map(len, missing_ids)):
        return runs
    is_answered = ~pl.col("id").is_in(pl.concat(missing_ids).implode())

    def exclude_rows(rows: ScoredRows) -> ScoredRows:
        frame = rows.frame.filter(is_answered)
        heads = {name: exclude_rows(head) for name, head in rows.heads.items()}
        # No metric is defined on 0 rows, so a head without any answer keeps its missing rows.
        return replace(
            rows, frame=frame if frame.height else rows.frame, unfiltered_frame=rows.frame, heads=heads
        )

    return {name: exclude_rows(rows) for name, rows in runs.items()}


def _read_head_fixtures(build: Build, split: str, head_name: str | None) -> dict[str, pl.DataFrame]:
    """Return the fixtures of the head `head_name`, or else of each head that has a gold in `split`."""
    heads = build.manifest["splits"][split]["heads"]
    names = [head_name] if head_name else [name for name in build.heads if heads[name]["kept"]]
    return {view.head.name: view.read_fixtures(split) for view in map(build.select_head, names)}


def _pair_runs(runs: Mapping[str, ScoredRows], only_answered: bool) -> dict[str, ScoredRows]:
    """Align `runs` on the same rows and repeat count, for the whole record and for each head."""
    if only_answered:
        missing_ids = pl.concat(rows.frame.filter(status="missing")["id"] for rows in runs.values())
        is_answered = ~pl.col("id").is_in(missing_ids.implode())
        runs = {name: replace(rows, frame=rows.frame.filter(is_answered)) for name, rows in runs.items()}
    first_run = next(iter(runs.values()))
    if first_run.frame.is_empty():
        raise GoldspecError(f"{', '.join(runs)}: --answered leaves 0 rows: no row is answered in every run.")
    head_runs = {
        head: _pair_runs({name: rows.heads[head] for name, rows in runs.items()}, only_answered)
        for head in first_run.heads
    }
    common_repeat_count = math.lcm(*(rows.repeat_count for rows in runs.values()))
    return {
        name: replace(
            rows,
            pairing_factor=common_repeat_count // rows.repeat_count,
            heads={head: paired_runs[name] for head, paired_runs in head_runs.items()},
        )
        for name, rows in runs.items()
    }


def _get_recorded_split(runs: Mapping[str, Predictions], build: Build) -> str | None:
    splits = {run.split for run in runs.values() if run.split in build.manifest["splits"]}
    if len(splits) > 1:
        raise GoldspecError(
            f"{', '.join(runs)}: the runs are on different splits: {format_list(sorted(map(str, splits)))}. "
            "Score them separately."
        )
    return next(iter(splits), None)


def _score_run(
    predictions: Predictions,
    fixtures: pl.DataFrame,
    head_fixtures: Mapping[str, pl.DataFrame],
    build: Build,
    split: str,
    options: ScoreOptions,
) -> ScoredRows:
    location = predictions.location
    fields = [answer for answer in predictions.fields if answer.head.name in head_fixtures]
    for answer in fields:
        if answer.run:
            _check_same_head(answer.run, RunRecord.from_head(answer.head, None), location)
    if options.by_position:
        predictions = assign_ids_by_position(predictions, fixtures, build, split)
    if not (predictions.run or options.split):
        check_split_coverage(predictions, fixtures, build, split)
    answers, dropped_row_count = align_predictions(predictions, fixtures, build, split)
    run = predictions.run or RunRecord(build.manifest["prompt"])
    record = ScoredRows(answers, build, split, run, [ALL_CORRECT], location, dropped_row_count, options)
    heads = {
        answer.head.name: _score_head(record, head_fixtures[answer.head.name], answer) for answer in fields
    }
    if predictions.unknown_columns:
        _check_answers_are_not_gold(list(heads.values()), predictions)
    if options.head or not build.is_multihead:
        return heads[fields[0].head.name]
    outcomes = pl.concat(rows.frame.select("id", "repeat", "is_correct", "status") for rows in heads.values())
    outcomes = outcomes.group_by("id", "repeat").agg(
        pl.col("is_correct").all(), pl.col("status").cast(pl.Enum(STATUSES)).max().cast(pl.String)
    )
    frame = _join_fixtures(answers.select("id", "repeat", "row", _USAGE), fixtures).join(
        outcomes, on=["id", "repeat"], maintain_order="left"
    )
    return replace(record, frame=frame, heads=heads)


def _score_head(record: ScoredRows, fixtures: pl.DataFrame, answer: AnswerField) -> ScoredRows:
    """Score one head's `answer` in the aligned `record`, on the `fixtures` that have its gold."""
    build, location = record.build.select_head(answer.head.name), record.location
    options = record.options.select_head(answer.head.name)
    answers = record.frame.select(
        "id", "repeat", "row", _USAGE, pl.col(f"answer.{answer.head.name}").struct.unnest()
    )
    frame, manifest = _join_fixtures(answers, fixtures).rename({"gold": "expected"}), build.manifest
    context = RunContext(
        run_labels=answer.run.labels if answer.run else (),
        upstream_labels=manifest["upstream_labels"],
        are_indexes_declared=manifest["names_known"],
        merged_labels=manifest["splits"][record.split]["made_of"],
        has_prompt=bool(answer.run and answer.run.prompt and not answer.run.is_custom_prompt),
    )
    head = build.head.adapt_to_run(context)
    if options.map_answers:
        frame = frame.with_columns(unmapped_prediction=assign_statuses(frame, head, location)["prediction"])
        head = build.head.adapt_to_run(context._replace(map_answers=True))
    frame = head.score_rows(assign_statuses(frame, head, location)).with_columns(head=pl.lit(head.name))
    dropped_row_count = record.dropped_row_count + answers["row"].count() - frame["row"].count()
    run = answer.run or RunRecord(manifest["prompt"])
    metrics = build.head.select_metrics(options)
    frame = _add_probability(frame, head, metrics[0], location)
    return ScoredRows(frame, build, record.split, run, metrics, location, dropped_row_count, options, head)


def _add_probability(frame: pl.DataFrame, head: Head, metric: Metric, location: str) -> pl.DataFrame:
    """Apply `head.add_probability`. Invalid or absent values are an error only if `metric` needs them."""
    try:
        frame = head.add_probability(frame, location)
    except GoldspecError:
        if metric.needs_probability:
            raise
    if metric.needs_probability and "probability" not in frame:
        raise GoldspecError(
            f"{location}: {metric.key} needs probabilities, and no answer to {head.name} has one. Add a "
            "column confidence or probabilities, use `run --logprobs`, or choose another --metric."
        )
    return frame


def _join_fixtures(answers: pl.DataFrame, fixtures: pl.DataFrame) -> pl.DataFrame:
    return answers.join(fixtures.rename({"expected": "expected_record"}), on="id", maintain_order="left")


def _check_same_head(actual: RunRecord, expected: RunRecord, location: str) -> None:
    if actual.type != expected.type:
        raise GoldspecError(
            f"{location}: this run answered a {actual.type} head, but the policy has a {expected.type} head."
        )
    if normalize_name(actual.positive or "") != normalize_name(expected.positive or ""):
        raise GoldspecError(
            f"{location}: head.positive is {quote_value(actual.positive)} in this run, "
            f"but {quote_value(expected.positive)} in the policy."
        )


def _check_answers_are_not_gold(heads: Sequence[ScoredRows], predictions: Predictions) -> None:
    """Reject a table that has the golds under the heads' names, and the answers in other columns."""
    for scored in heads:
        answered = scored.frame.filter(pl.col("status") != "missing")
        match_count = scored.build.head.count_gold_matches(answered)
        if not match_count or match_count < _MIN_GOLD_PROPORTION * answered.height:
            return
    remedy = "Name the answer column with --column." if len(heads) == 1 else MULTIHEAD_REMEDY
    raise GoldspecError(
        f"{predictions.location}: column {quote_value(scored.build.head.name)} may be the gold on "
        f"{match_count:,} of {answered.height:,} rows, so the answers may be in "
        f"{format_list(predictions.unknown_columns, 10)}. {remedy}"
    )
