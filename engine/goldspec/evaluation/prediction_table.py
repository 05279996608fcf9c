"""Identify the columns of a predictions table, and read them."""

import json
from collections.abc import Mapping, Sequence
from itertools import product

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.run_record import RunRecord
from goldspec.config.file_options import ReadOptions
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.evaluation.answer_fields import AnswerField, get_extra_keys
from goldspec.evaluation.answers import FINISH_REASON, unwrap_answers
from goldspec.evaluation.status import PLACEHOLDERS
from goldspec.evaluation.usage import USAGE_COLUMNS
from goldspec.heads.base import CONFIDENCE, PROBABILITIES
from goldspec.sources.formats.json_rows import format_json_path
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import ColumnSelection, MissingColumnError
from goldspec.sources.resolvers.parts import Part, read_part
from goldspec.table.hashes import RECORD, STATE_HASH
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

PREDICTION = "prediction"
MULTIHEAD_REMEDY = "Remove the columns that are not answers, or score one head with --head and --column."
_SAMPLE_ROW_COUNT = 1000
_STANDARD_COLUMNS = ("id", "state", STATE_HASH, PREDICTION, "expected", "meta", "spans")


class PredictionTable:
    """A table of predictions for `build`. `options` may name its answer and id columns."""

    def __init__(self, part: Part, build: Build, read_options: ReadOptions, options: ScoreOptions) -> None:
        column, id_column, self._by_position = options.column, options.id_column, options.by_position
        self._part, self._read_options, self._heads = part, read_options, build.heads
        self._state_fields = list(build.state_dtype.to_schema())
        self._fields = build.manifest["state"]
        self._upstream_columns = build.manifest.get("state_columns", {})
        self._meta_fields = [*build.manifest["meta"], "source", "upstream_labels"]
        self._column_names = [name for name in self._read_header(id_column or column or "id") if name.strip()]
        self._header = index_by_key(self._column_names)
        self.run = self._read_run_record() if RECORD in self._header else None
        if self.run and normalize_name(column or "") not in self._header:
            # Ignore `column` and `id_column`: they refer to the other files in the comparison.
            column = id_column = None
        self._column, self._id_column = column, id_column

    def read_answers(
        self, fields: Sequence[AnswerField]
    ) -> tuple[pl.DataFrame, list[AnswerField], list[str]]:
        """Read the answers to `fields`.

        Returns:
            The table, with the columns `<key>:answer` and `<key>:<extra key>` for each field; the `fields`,
            of which only those in a shared column need their key; and the unknown columns.
        """
        candidates = {field.key: self._find_answer_columns(field.key) for field in fields}
        answer_keys = {normalize_name(columns[0]) for columns in candidates.values()}
        other_columns = {key: name for key, name in self._header.items() if key not in answer_keys}
        for field in fields:
            field.head.check_prediction_columns(other_columns, self._part.name)
        selection = self._select_columns(fields, other_columns)
        for key, columns in candidates.items():
            selection |= {f"{key}:answer": columns[0], f"{key}:alternative": columns[-1]}
        answers = self._read_columns(selection)
        for key, columns in candidates.items():
            if not to_text(answers[f"{key}:answer"]).equals(to_text(answers[f"{key}:alternative"])):
                raise self._build_ambiguity_error(columns[0], columns[-1], len(fields))
            answers = answers.drop(f"{key}:alternative")
        fields = [
            field._replace(needs_key=False) if candidates[field.key][0] == field.key else field
            for field in fields
        ]
        is_selected_by_name = all(columns == [key] for key, columns in candidates.items()) and not (
            self._column or self.run
        )
        unknown_columns = self._find_unknown_columns(selection) if is_selected_by_name else []
        for column, field in product(unknown_columns, fields):
            if self._has_answers(column, field):
                raise self._build_ambiguity_error(field.key, column, len(fields))
        if self.run and FINISH_REASON not in selection and "raw_reply" in self._header:
            answers = self._restore_truncated_replies(answers, f"{fields[0].key}:answer")
        return self._extract_state_fields(answers), fields, unknown_columns

    def _read_header(self, expected_column: str) -> Sequence[str]:
        """Return the column names. `expected_column` helps to locate the header row."""
        try:
            return read_part(self._part, self._read_options, {"column": expected_column}).header
        except MissingColumnError as error:
            return error.header

    def _read_columns(self, selection: ColumnSelection) -> pl.DataFrame:
        batches = list(read_part(self._part, self._read_options, selection).batches)
        if not any(batch.height for batch in batches):
            raise GoldspecError(f"{self._part.name}: the table has no predictions.")
        return pl.concat(batches)

    def _read_run_record(self) -> RunRecord | None:
        """Return the run record that all rows share, from the one row whose copy includes `labels`."""
        cells, location = to_text(self._read_columns({RECORD: RECORD})[RECORD]).unique(), self._part.name
        try:
            runs = [RunRecord.from_dict(json.loads(cell)) for cell in cells if cell]
        except (ValueError, TypeError, KeyError) as error:
            raise GoldspecError(f"{location}: column {quote_value(RECORD)} is not a run record.") from error
        if len({json.dumps(run.to_dict() | {"labels": None}) for run in runs}) > 1:
            raise GoldspecError(
                f"{location}: the rows are from runs with different prompts or heads. Use one file per run."
            )
        if len({run.price for run in runs}) > 1:
            runs = [run._replace(price=None) for run in runs]
        repeats = max((run.repeats for run in runs), default=1)
        runs = [run._replace(repeats=repeats) for run in runs]
        return max(runs, key=lambda run: len((run.heads or [run])[0].labels), default=None)

    def _find_answer_columns(self, key: str) -> list[str]:
        if self._column:
            return [self._column]
        if columns := [column for column in (key, PREDICTION) if normalize_name(column) in self._header]:
            return columns
        remedy = "Name the answer column with --column."
        if len(self._heads) > 1:
            remedy = "Select one head with --head, or name a column of JSON objects with --column."
        raise GoldspecError(
            f'{self._part.name}: predictions need the column {quote_value(key)} (or "prediction"). '
            f"The table has {format_list(self._header.values())}. {remedy}"
        )

    def _select_columns(self, fields: Sequence[AnswerField], available: Mapping[str, str]) -> dict[str, str]:
        """Map each non-answer role to its column. `available` is keyed by normalized column name."""
        columns = {role: role for role in ("id", "state", STATE_HASH, *([FINISH_REASON] if self.run else []))}
        # A confidence column that is also a meta field comes from upstream, not from the model.
        upstream_keys = set() if self.run else {CONFIDENCE, PROBABILITIES}.intersection(self._meta_fields)
        for answer in fields:
            columns |= {
                f"{answer.key}:{role}": key
                for role, key in answer.extra_keys.items()
                if key not in upstream_keys
            }
        if self.run and self.run.repeats > 1:
            columns["epoch"] = self.run.get_log_keys()["epoch"]
        columns |= self._get_usage_columns()
        columns |= {f"column.{field}": field for field in self._fields}
        for upstream_column, field in self._upstream_columns.items():
            if normalize_name(upstream_column) in available:
                columns[f"column.{field}"] = upstream_column
        # A run's own key, such as `epoch`, is not a copy of a state field with the same name.
        log_keys = self.run.get_log_keys().values() if self.run else ()
        selection = {
            role: name
            for role, name in columns.items()
            if normalize_name(name) in available
            and not (role.startswith("column.") and normalize_name(name) in log_keys)
        }
        selection |= {"id": self._id_column} if self._id_column else {}
        has_state = all(f"column.{field}" in selection for field in self._fields)
        if {"id", "state"} & selection.keys() or has_state or self._by_position:
            return selection
        raise GoldspecError(
            f'{self._part.name}: predictions need the column "id", or the state fields '
            f"{format_list(self._fields)}. The table has {format_list(self._header.values())}. "
            "Name the id column with --id-column, or pass --by-position."
        )

    def _get_usage_columns(self) -> dict[str, str]:
        """Map each usage role to its column. In a plain table, a head or field of that name has priority."""
        if self.run:
            return {role: self.run.get_log_keys()[key] for key, role in USAGE_COLUMNS.items()}
        fields = index_by_key(
            [*self._heads, *self._state_fields, *self._meta_fields, *self._upstream_columns]
        )
        return {role: key for key, role in USAGE_COLUMNS.items() if normalize_name(key) not in fields}

    def _find_unknown_columns(self, selection: Mapping[str, str]) -> list[str]:
        known = [*_STANDARD_COLUMNS, *selection.values(), *self._state_fields, *self._meta_fields]
        for head in self._heads.values():
            known += [*head.extra_answer_keys, *get_extra_keys(head, True).values()]
        # A column that differs from a head's only in case is unknown.
        head_columns = {
            name if name in self._column_names else self._header.get(normalize_name(name))
            for name in self._heads
        }
        known_keys = index_by_key(known).keys() - index_by_key(self._heads).keys()
        return [
            name
            for name in self._column_names
            if name not in head_columns and normalize_name(name) not in known_keys
        ]

    def _has_answers(self, column: str, field: AnswerField) -> bool:
        """Return whether the head of `field` recognizes the first rows of `column` as answers."""
        try:
            cells = next(read_part(self._part, self._read_options, {"answer": column}).batches)["answer"]
            sample = to_text(cells.head(_SAMPLE_ROW_COUNT)).str.strip_chars().to_frame()
            answers = unwrap_answers(sample.filter(pl.col("answer") != ""), field)["answer"]
            return field.head.is_answer_column(answers)
        except GoldspecError:  # The column is not text, or holds indexes.
            return False

    def _build_ambiguity_error(self, first_column: str, second_column: str, head_count: int) -> GoldspecError:
        remedy = "Name the answer column with --column." if head_count == 1 else MULTIHEAD_REMEDY
        return GoldspecError(
            f"{self._part.name}: both {quote_value(first_column)} and {quote_value(second_column)} could be "
            f"the answers. {remedy}"
        )

    def _extract_state_fields(self, answers: pl.DataFrame) -> pl.DataFrame:
        """Replace a `state` column of JSON objects with a `state.<field>` column per field."""
        if "state" not in answers:
            return answers
        states = to_text(answers["state"])
        columns = (
            states.str.json_path_match(format_json_path([field])).alias(f"state.{field}")
            for field in self._state_fields
        )
        return answers.drop("state").with_columns(column for column in columns if column.count())

    def _restore_truncated_replies(self, answers: pl.DataFrame, column: str) -> pl.DataFrame:
        """Restore the replies that hit the token limit, for which release 0.2.0 stored a placeholder."""
        answers = answers.with_columns(to_text(answers[column]))
        if not (is_truncated := answers[column] == PLACEHOLDERS["truncated"]).any():
            return answers
        raw_replies = to_text(self._read_columns({"reply": "raw_reply"})["reply"])
        contents = raw_replies.str.json_path_match("$.message.content")
        return answers.with_columns(
            pl.when(is_truncated).then(contents).otherwise(column).alias(column),
            finish_reason=pl.when(is_truncated).then(pl.lit("length")),
        )
