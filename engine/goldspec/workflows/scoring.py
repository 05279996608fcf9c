"""Score predictions against a build, and rank runs across policies."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.config.file_checks import get_encoding_error
from goldspec.config.score_options import OPTION_NAMES, ScoreOptions
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.evaluation.comparison import add_differences, find_reversals, rank_runs
from goldspec.evaluation.policy_average import average_policies
from goldspec.evaluation.predictions import read_predictions
from goldspec.evaluation.results import Comparison, Ranking, Result
from goldspec.evaluation.row_results import build_row_results
from goldspec.evaluation.run_changes import iter_run_changes
from goldspec.evaluation.scored_rows import ScoredRows, score_predictions
from goldspec.evaluation.summary import build_result
from goldspec.integrations import EXPORTS
from goldspec.sources.formats import FORMATS
from goldspec.text.patterns import get_pattern_error
from goldspec.workflows.rows_file import check_rows_path, write_rows
from goldspec.workflows.staleness import BuildLike, OutputDirectory, open_build_for_scoring


def score(
    policy: BuildLike,
    *predictions: object,
    out: OutputDirectory = "generated",
    names: Sequence[str | None] = (),
    rows: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Score predictions against the fixtures of one split.

    Args:
        policy: A policy whose build is in `out`, a build directory, or a conversion.
        predictions: Each is a path, a data frame, a `Dataset`, a list of rows, or a mapping of id to answer.
        names: A name for each of `predictions`. Default: its file name.
        rows: A .csv, .jsonl, .parquet or .xlsx file to which to write the table of `score_rows`.

    Keyword Args:
        split: Default: the split that the runs record, or `test`, or the only split other than `train`.
        column: The answer column. Default: the head's name, or `prediction`.
        id_column: The id column. Default: `id`.
        map_answers: Whether to apply the policy's `map` to the answers.
        answered: Whether to score only the rows that every run answers.
        metric: The primary metric, of every head that is scored. Default: the policy's, or the head's first.
        average_by: The `meta` field over whose values to average the primary metric, unweighted.
        by: The `meta` fields to slice the score by.
        match: How a partial attribute match counts: `exact`, `fuzzy` or `generous`.
        skip: The attribute types to ignore.
        errors: The number of incorrect rows to list.
        encoding: The encoding of the predictions files.
        head: The one head to score. Default: every head, under `heads`.
        format: The format of the predictions files, such as `conll`. Default: by extension.
        by_position: Whether to join predictions that have no ids to the fixtures by row order.
        answer_pattern: A regular expression. The first group of its last match in a reply is the answer.

    Returns:
        The result of the first predictions. The others are under `compared`, each with its `difference`
        from the first.
    """
    build, score_options = _open_build(policy, out, options)
    if rows is not None:
        check_rows_path(Path(rows), [build], predictions)
    runs = _score_arguments(predictions, names, build, score_options)
    result, *other_results = (build_result(name, scored, score_options) for name, scored in runs.items())
    first_run, *other_runs = runs.values()
    for other_result, other_run in zip(other_results, other_runs, strict=True):
        add_differences(other_result, first_run, other_run)
    if other_results:
        result["ranking"] = rank_runs(runs)
    if rows is not None:
        write_rows(Path(rows), [build_row_results(runs)])
    return result | {"compared": other_results}


def score_rows(
    policy: BuildLike,
    *predictions: object,
    out: OutputDirectory = "generated",
    names: Sequence[str | None] = (),
    **options: Any,
) -> pl.DataFrame:
    """Return a row per run, head, fixture and repeat. The parameters are those of `score`.

    The columns are `run`, `policy`, `id`, `head`, `repeat`, `state`, `expected`, `prediction`, `is_correct`
    and `status`. An unusable `prediction` is the verbatim reply, or null if there is none.
    """
    return build_row_results(_score_arguments(predictions, names, *_open_build(policy, out, options)))


def _score_arguments(
    predictions: Sequence[object], names: Sequence[str | None], build: Build, options: ScoreOptions
) -> dict[str, ScoredRows]:
    if not predictions:
        raise GoldspecError("score requires at least one predictions argument.")
    return score_runs(assign_run_names(predictions, names, [build.name], keep_suffix=True), build, options)


def compare(
    policies: BuildLike | Iterable[BuildLike],
    runs: Mapping[str, object] | Iterable[object],
    *,
    out: OutputDirectory = "generated",
    names: Sequence[str | None] = (),
    average: bool = False,
    rows: str | os.PathLike[str] | None = None,
    changes: int | None = None,
    **options: Any,
) -> Comparison:
    """Score and rank each of `runs` under each of `policies`. The other parameters are those of `score`.

    Each of `runs` is a predictions argument of `score`, or a directory with one file per policy.
    If `runs` is a mapping, its keys are the run names. `average` adds each run's unweighted mean over
    the policies, and their `average_ranking`. `changes` adds up to that many regressed rows and improved
    rows, from the first run to each other run.
    """
    builds = open_builds(policies, out, options)
    policy_names = [build.name for build, _ in builds]
    if isinstance(runs, Mapping):
        names, runs = list(map(str, runs)), runs.values()
    runs = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not (runs and builds):
        raise GoldspecError("compare needs at least one policy and one run.")
    if changes is not None and (changes < 0 or len(runs) < 2):
        raise GoldspecError("--changes requires a non-negative count and at least two runs.")
    if rows is not None:
        check_rows_path(Path(rows), [build for build, _ in builds], runs)
    named_runs = assign_run_names(runs, names, policy_names, keep_suffix=False)
    results, rankings = dict[str, dict[str, Result]](), dict[str, Ranking]()
    retained_runs: dict[str, dict[str, ScoredRows]] = {}
    for build, score_options in builds:
        scored_runs = score_runs(named_runs, build, score_options)
        results[build.name] = {
            name: build_result(name, scored, score_options) | {"compared": []}
            for name, scored in scored_runs.items()
        }
        rankings[build.name] = rank_runs(scored_runs)
        if average or rows is not None or changes is not None:
            retained_runs[build.name] = scored_runs
    comparison = Comparison(results=results, rankings=rankings, reversals=list(find_reversals(rankings)))
    if average:
        comparison["average"], comparison["average_ranking"] = average_policies(retained_runs)
    if changes is not None:
        comparison["changes"] = [
            change
            for scored_runs in retained_runs.values()
            for change in iter_run_changes(scored_runs, changes)
        ]
    if rows is not None:
        write_rows(Path(rows), map(build_row_results, retained_runs.values()))
    return comparison


def score_runs(runs: Mapping[str, object], build: Build, options: ScoreOptions) -> dict[str, ScoredRows]:
    """Read each of the named `runs`, and score it on the same rows of `build`."""
    log_readers = [exporter.read_log for exporter in EXPORTS.values()]
    predictions = {name: read_predictions(run, build, options, log_readers) for name, run in runs.items()}
    return score_predictions(predictions, build, options)


def open_builds(
    policies: BuildLike | Iterable[BuildLike], out: OutputDirectory, options: Mapping[str, Any]
) -> list[tuple[Build, ScoreOptions]]:
    """Return the build and the score options of each of `policies`, whose names must be distinct."""
    policies = policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]
    builds = [_open_build(policy, out, options) for policy in policies]
    policy_names = [build.name for build, _ in builds]
    if len(set(policy_names)) < len(policy_names):
        raise GoldspecError(
            f"The policies {format_list(policy_names)} need distinct names. Rename or remove the duplicate."
        )
    return builds


def _open_build(
    policy: BuildLike, out: OutputDirectory, options: Mapping[str, Any]
) -> tuple[Build, ScoreOptions]:
    """Return the build, and its policy's `score` key overridden by the keyword arguments `options`."""
    _check_options(options)
    build, defaults = open_build_for_scoring(policy, out)
    values = {key: value for key, value in options.items() if value}
    values |= {key: [values[key]] for key in ("by", "skip") if isinstance(values.get(key), str)}
    return build, ScoreOptions(**defaults).override(values)


def _check_options(options: Mapping[str, Any]) -> None:
    for key in options:
        if key not in OPTION_NAMES:
            suggestion = format_suggestion(key, [*OPTION_NAMES, "out", "names"])
            raise GoldspecError(f"unknown keyword argument {quote_value(key)}.{suggestion}")
    if (encoding := options.get("encoding")) is not None and (error := get_encoding_error(encoding)):
        raise GoldspecError(error)
    if (name := options.get("format")) and name not in FORMATS:
        raise GoldspecError(f"format cannot be {quote_value(name)}.{format_suggestion(name, FORMATS)}")
    pattern = options.get("answer_pattern")
    if pattern is not None and (error := get_pattern_error(pattern, allow_extra_groups=True)):
        raise GoldspecError(f"the answer pattern {error}")


def assign_run_names(
    runs: Sequence[object], names: Sequence[str | None], policy_names: Sequence[str], keep_suffix: bool
) -> dict[str, object]:
    """Key `runs` by `names`, or by their default names. A duplicate name gets the run's number."""
    named_runs: dict[str, object] = {}
    for number, (run, explicit_name) in enumerate(zip(runs, chain(names, repeat(None)), strict=False), 1):
        name = explicit_name or _get_default_name(run, policy_names, keep_suffix)
        while name in named_runs:
            name = f"{name} ({number})"
        named_runs[name] = run
    return named_runs


def _get_default_name(run: object, policy_names: Sequence[str], keep_suffix: bool) -> str:
    """Return the file name, or the directory name of a `<run>/<policy>.jsonl` as `run` writes it."""
    if not isinstance(run, str | os.PathLike):
        return "predictions"
    path = Path(os.path.abspath(run))  # noqa: PTH100 (Path.resolve would follow symbolic links)
    if path.stem in policy_names and path.suffix == ".jsonl" and Path(run).parent.name:
        return path.parent.name
    return path.name if keep_suffix or path.is_dir() else path.stem
