"""Read predictions from a file, a harness's log, or an object in memory."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.manifest import format_signature
from goldspec.artifacts.run_record import RunRecord
from goldspec.config.file_options import ReadOptions
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import GoldspecError, format_list
from goldspec.evaluation.answer_fields import AnswerField, locate_answers
from goldspec.evaluation.answers import FINISH_REASON, unwrap_answers
from goldspec.evaluation.harness_log import HarnessLog, LogReader
from goldspec.evaluation.prediction_files import has_format, read_answer_mapping, read_conll_answers
from goldspec.evaluation.prediction_table import PREDICTION, PredictionTable
from goldspec.evaluation.status import apply_pattern
from goldspec.evaluation.usage import USAGE_COLUMNS
from goldspec.heads.base import CONFIDENCE, PROBABILITIES
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import DataError
from goldspec.sources.formats.text import LONE_SURROGATE
from goldspec.sources.resolvers.parts import Part
from goldspec.table.hashes import RECORD, STATE_HASH

RAW_ANSWER = "answer.raw"
"""The column of each answer before any pattern, unwrapping or placeholder is applied."""


class Predictions(NamedTuple):
    """The answers of one run, before they are aligned with fixtures.

    Attributes:
        location: The file, for error messages.
        answers: Has `row`, and for each head a struct `answer.<name>` of `answer`, `finish_reason`,
            `is_wrapped`, `is_terminated` and any extra answer keys. It may have `id`, `epoch`, `state_hash`,
            and state fields: `state.<field>` from a `state` object, or `column.<field>` from a column.
            It may also have the `USAGE_COLUMNS`.
        fields: The field of each head to score.
        run: The record of the run, if the predictions have one.
        split: The split that the run or the log records.
        unknown_columns: The unrecognized columns, if the answer column was selected only by its name.
    """

    location: str
    answers: pl.DataFrame
    fields: Sequence[AnswerField]
    run: RunRecord | None
    split: str | None
    unknown_columns: Sequence[str]


def read_predictions(
    source: object, build: Build, options: ScoreOptions, log_readers: Iterable[LogReader] = ()
) -> Predictions:
    """Read `source` for `build`. A file is a table unless one of `log_readers` reads it."""
    part = _to_part(source, build.name, options.by_position)
    read_options = ReadOptions(encoding=options.encoding, format=options.format)
    logs = (
        read_log(part.content, read_options) for read_log in log_readers if isinstance(part.content, Path)
    )
    heads = [build.select_head(options.head).head] if options.head else list(build.heads.values())
    if log := next(filter(None, logs), None):
        answers, run, split = _convert_log(log, build, part.name)
        fields, unknown_columns = locate_answers(build, heads, run, part.name), list[str]()
        answers = answers.with_columns(
            pl.col("answer").alias(f"{field.key}:answer") for field in fields
        ).drop("answer")
    elif has_format(part, read_options, "conll"):
        run, split, fields, unknown_columns = None, None, locate_answers(build, heads, None, part.name), []
        state_field = None if options.by_position else build.manifest["state"][0]
        answers = read_conll_answers(part, read_options, fields, state_field)
    else:
        column_names = [options.id_column or "id", options.column or PREDICTION, *build.heads]
        if mapping := read_answer_mapping(part, read_options, column_names):
            part = Part(part.name, _convert_mapping(mapping, part.name))
        table = PredictionTable(part, build, read_options, options)
        run, split = table.run, table.run.split if table.run else None
        answers, fields, unknown_columns = table.read_answers(locate_answers(build, heads, run, part.name))
    # A null answer stays null, since an empty text can be a valid answer.
    answers = answers.with_columns(
        pl.when(pl.lit(column).is_not_null() | (not column.name.endswith(":answer"))).then(
            pl.lit(to_text(column)).str.strip_chars()
        )
        for column in answers.drop("row")
    )
    run_pattern = run.answer_pattern if run else None
    pattern = options.answer_pattern or run_pattern
    if run_pattern and pattern != run_pattern:
        # The stored confidences are those of the answers that the run's own pattern extracted.
        answers = answers.drop(f"^.*:({CONFIDENCE}|{PROBABILITIES})$")
    answers = _nest_answers(answers, fields, pattern)
    return Predictions(part.name, answers, fields, run, split, unknown_columns)


def _nest_answers(answers: pl.DataFrame, fields: Sequence[AnswerField], pattern: str | None) -> pl.DataFrame:
    """Replace the `<key>:<role>` columns of each of `fields` with one struct of the unwrapped answer."""
    finish_reason = pl.col(FINISH_REASON) if FINISH_REASON in answers else pl.lit("").alias(FINISH_REASON)
    for field in fields:
        roles = {f"{field.key}:{role}": role for role in ("answer", *field.extra_keys)}
        roles = {column: role for column, role in roles.items() if column in answers}
        replies = answers.select(*roles, finish_reason).rename(roles)
        head_answers = unwrap_answers(apply_pattern(replies, pattern) if pattern else replies, field)
        head_answers = head_answers.with_columns(replies["answer"].alias(RAW_ANSWER))
        answers = answers.drop(roles).with_columns(head_answers.to_struct(f"answer.{field.head.name}"))
    return answers.drop(FINISH_REASON, strict=False)


def _convert_log(
    log: HarnessLog, build: Build, location: str
) -> tuple[pl.DataFrame, RunRecord | None, str | None]:
    """Return the answers, record and split of `log`. Without a record, it must have a split's signature."""
    run = RunRecord.from_dict(log.metadata[RECORD]) if RECORD in log.metadata else None
    build_signatures = [format_signature(build.manifest, split) for split in build.manifest["splits"]]
    log_signature = log.metadata.get("signature") or ""
    if not run and log_signature and log_signature not in build_signatures:
        raise GoldspecError(
            f"{location}: this run was on other fixtures. Run it again.",
            f"  run on: {log_signature}",
            *(f"  built:  {signature}" for signature in build_signatures),
        )
    schema = dict.fromkeys(["id", "answer", STATE_HASH, "epoch"], pl.String)
    answers = pl.DataFrame(log.rows, schema, orient="row").with_row_index("row", 1)
    answers = answers.with_columns(pl.Series(FINISH_REASON, log.finish_reasons, pl.String))
    if log.usage:
        usage_schema = dict.fromkeys(USAGE_COLUMNS.values(), pl.Float64)
        answers = answers.hstack(pl.DataFrame(log.usage, usage_schema, orient="row"))
    match = re.search(r" split=(\S+)", log_signature)
    return answers, run, match[1] if match else run.split if run else None


def _to_part(source: Any, policy_name: str, by_position: bool) -> Part:
    if isinstance(source, str | os.PathLike):
        path = _find_run_file(Path(source), policy_name) if os.path.isdir(source) else source  # noqa: PTH112
        return Part(str(path), Path(path))
    if isinstance(source, Mapping) and source.keys() >= {"policy", "path", "statuses"}:
        raise GoldspecError('predictions: this is the summary that run returns. Pass its ["path"].')
    if isinstance(source, Mapping) or (hasattr(source, "items") and not hasattr(source, "columns")):
        source = _convert_mapping(source, "predictions")
    if isinstance(source, list):
        if not all(isinstance(row, Mapping) for row in source):
            if not by_position:
                raise GoldspecError(
                    "predictions: the answers have no ids. Pass {id: answer}, or by_position=True."
                )
            source = [{PREDICTION: answer} for answer in source]
        rows = [{key: _format_cell(value) for key, value in row.items()} for row in source]
        source = pl.DataFrame(rows, infer_schema_length=None)
    return Part("predictions", source)


def _convert_mapping(answers: Mapping[Any, object], location: str) -> pl.DataFrame:
    pairs = list(answers.items())
    columns = {
        "id": [_format_cell(key) for key, _ in pairs],
        PREDICTION: [_format_cell(value) for _, value in pairs],
    }
    try:
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    except UnicodeError as error:
        raise DataError(location, f"a text {LONE_SURROGATE}.") from error


def _find_run_file(directory: Path, policy_name: str) -> Path:
    files = sorted(
        file for file in directory.iterdir() if Path(file.name.removesuffix(".gz")).stem == policy_name
    )
    if len(files) != 1:
        names = format_list(file.name for file in files) or "none"
        raise GoldspecError(
            f"{directory}: a run directory needs one file named after {policy_name}, but has {names}."
        )
    return files[0]


def _format_cell(value: object) -> str | None:
    if isinstance(value, dict | list | tuple | set | frozenset | np.ndarray):
        return json.dumps(
            value, default=lambda item: item.tolist() if hasattr(item, "tolist") else list(item)
        )
    return None if value is None or value != value else str(value)
