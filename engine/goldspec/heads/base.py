"""The `Head` base class. Its default methods implement exact match on free text."""

import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import ConfigModel, Text
from goldspec.config.labels import LabelSpace
from goldspec.config.policy import Policy
from goldspec.config.score_options import ScoreOptions
from goldspec.config.source_checks import validate_field_names
from goldspec.errors import quote_value
from goldspec.heads.json_schema import JsonSchema
from goldspec.heads.metric import ACCURACY, Metric, order_metrics
from goldspec.metrics.results import ConfusionMatrix, FloatArray, HeadScores
from goldspec.sources.columns.labels import build_text_targets
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.hashes import RECORD, STATE_HASH
from goldspec.table.row_table import RowTable
from goldspec.text.markdown import format_code
from goldspec.text.normalization import normalize_name
from goldspec.text.patterns import get_pattern_error
from goldspec.text.report_table import ReportTable

CONFIDENCE, PROBABILITIES = "confidence", "probabilities"
_UNSTORED_KEYS = ("type", "question", "gold_pattern")
_RESERVED_NAMES = ("id", "attributes", RECORD, STATE_HASH)


def format_head_type(head_type: str) -> str:
    """Return a phrase such as "a set head" or "an entities head"."""
    return f"{'an' if head_type[0] in 'aeiou' else 'a'} {head_type} head"


class HeadConfig(ConfigModel):
    """The keys of `head` that every type has. Subclasses add type-specific keys."""

    type: str = "choice"
    name: Text = Field("label", description="The answer's key. Default: `label`.")
    question: Text = Field("Which label fits?", description="What the model is asked.")
    gold_pattern: Text | None = Field(
        None, description="A regular expression whose one group is the gold inside the label cell."
    )


class RunContext(NamedTuple):
    """The context needed to parse a run's answers.

    Attributes:
        run_labels: The enum that the run used, if the run records it.
        are_indexes_declared: Whether upstream declares the order of `upstream_labels`.
        merged_labels: The upstream labels that the policy maps to each gold label.
        map_answers: Whether to apply that mapping to the answers.
        has_prompt: Whether the run records a default prompt, which numbers no label. If so, answers are
            never treated as indexes.
    """

    run_labels: Sequence[str]
    upstream_labels: Sequence[str]
    are_indexes_declared: bool
    merged_labels: Mapping[str, Iterable[str]]
    map_answers: bool = False
    has_prompt: bool = False


@dataclass(frozen=True)
class Head:
    """One field of the answer: how its gold is read and written, and how a prediction is scored.

    Attributes:
        type: The value of `head.type` that selects it.
        description: Its entry in the policy reference.
        config_type: The model of its keys.
        claims: The reference page's supported and unsupported claims.
        is_open_ended: Whether a gold is any value of a type, and not one from an enum.
        has_fixed_labels: Whether its answers are labels that mean the same on every row.
        missing_answer_hint: The suffix of a report's note on missing answers.
        disallowed_gold_error: Completes the error "the id X ..." for a decision that `allows_gold` rejects.
    """

    config: HeadConfig

    type: ClassVar[str]
    description: ClassVar[str]
    config_type: ClassVar[builtins.type[HeadConfig]] = HeadConfig
    claims: ClassVar[Sequence[Claim]] = ()
    is_open_ended: ClassVar[bool] = True
    has_fixed_labels: ClassVar[bool] = False
    missing_answer_hint: ClassVar[str] = ""
    disallowed_gold_error: ClassVar[str] = "has no option {decision}."

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def gold_pattern(self) -> str | None:
        return self.config.gold_pattern

    @property
    def positive(self) -> str | None:
        """The label that `true` denotes, or None if the head is not boolean."""
        return None

    @property
    def record(self) -> dict[str, object]:
        """The serialized head in a manifest or result. `create_head_from_record` restores it."""
        return {"type": self.type, **{key: getattr(self.config, key) for key in self._stored_keys}}

    def restore(self, record: Mapping[str, Any], labels: Sequence[str]) -> Self:
        """Return the head with its data-dependent fields restored from `record` and `labels`."""
        return self

    @property
    def _stored_keys(self) -> list[str]:
        return [key for key in self.config_type.model_fields if key not in _UNSTORED_KEYS]

    @property
    def identity(self) -> list[object]:
        """The values that must be equal for two heads' scores to be comparable."""
        return [value for key, value in self.record.items() if key != "name"]

    # Policy

    def get_stages(self) -> dict[str, object]:
        """Return the head-specific stages that apply, each with an overriding default or None."""
        return dict.fromkeys(["target", "corrections", "unknown"])

    @property
    def stage_restriction(self) -> str:
        """Completes the error "KEY does not apply to ..." for a stage that `get_stages` omits."""
        return format_head_type(self.type)

    def validate_config(self, policy: Policy) -> ConfigErrors:
        """Yield the errors that do not depend on the data."""
        yield from validate_field_names([self.name], ("head",))
        if normalize_name(self.name) in _RESERVED_NAMES:
            yield ("head", "name"), f"head.name cannot be {quote_value(self.name)}: predictions use that key."
        if error := self.get_metric_error(policy.config.score.metric):
            yield ("score", "metric"), error, "head"
        if policy.config.score.labels and not any(metric.is_macro for metric in self.metrics):
            message = f"score.labels needs a macro metric, and {format_head_type(self.type)} has none."
            yield ("score", "labels"), message, "head"
        if self.config.gold_pattern and (error := get_pattern_error(self.config.gold_pattern)):
            yield ("head", "gold_pattern"), f"gold_pattern {error}"
        for source in policy.sources:
            for role in sorted(self._unsupported_column_roles & source.columns.model_fields_set):
                message = f"columns.{role} does not apply to {format_head_type(self.config.type)}."
                yield (*source.key_path, "columns", role), message, "head"

    @property
    def _unsupported_column_roles(self) -> set[str]:
        return {"options", "spans", "votes", "rater"}

    def resolve(self, policy: Policy, names: Sequence[str] | None, observed: Iterable[str] = ()) -> Self:
        """Return the head resolved from upstream's declared label `names` and `observed` targets."""
        return self

    def clear_targets(self) -> Self:
        """Return the head without the labels that `resolve` inferred from the policy alone."""
        return self

    def validate_targets(self, policy: Policy, has_data: bool) -> ConfigErrors:
        """Yield the errors of a resolved head. `has_data` is whether the rows have been read."""
        return ()

    # Reading

    def parse_targets(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        """Parse the label cells of `batch`. By default, a cell is one text, with its whitespace trimmed."""
        return build_text_targets(to_text(context.get_label_cells(batch)).str.strip_chars(), batch["row"])

    def finalize_targets(self, targets: Targets, context: TargetContext) -> Targets:
        """Check or adjust the concatenated `targets` of all batches."""
        return targets

    def resolve_from_rows(
        self, policy: Policy, rows: RowTable, names: Sequence[str] | None, file_labels: Iterable[str]
    ) -> Self:
        """Return the head resolved from `rows`, the declared `names` and the labels that files declare."""
        return self

    # Fixtures

    @property
    def value_schema(self) -> JsonSchema:
        return {"type": "string"}

    def get_json_schema(self) -> dict[str, JsonSchema]:
        """Return the JSON Schema of each property that the head adds to the answer."""
        return {self.name: {**self.value_schema, "description": self.config.question}}

    @property
    def dtype(self) -> pl.DataType:
        """The type of the answer in a fixture."""
        return pl.String()

    @property
    def state_dtypes(self) -> dict[str, pl.DataType]:
        """The fields that the head adds to the state."""
        return {}

    @property
    def drop_rules(self) -> dict[str, str]:
        """The head's drop reasons and their descriptions. Each reason names a boolean row table column."""
        return {}

    def select_gold(self, labels: pl.Expr) -> pl.Expr:
        """Return the gold of a case with these parsed `labels`, if the head has no mode."""
        return labels.list.first()

    def cast_gold(self, gold: pl.Expr) -> pl.Expr:
        """Cast the selected `gold` to the type of the row table's `gold` column."""
        return gold

    @property
    def expected_value(self) -> pl.Expr:
        """The row table's `gold`, converted to the fixture's `dtype`."""
        return pl.col("gold")

    @property
    def expected_fields(self) -> list[pl.Expr]:
        """The fields that the head adds to a fixture's `expected`, its answer first."""
        return [self.expected_value.alias(self.name)]

    @property
    def expected_dtypes(self) -> dict[str, pl.DataType]:
        return {self.name: self.dtype}

    @property
    def fixture_columns(self) -> list[pl.Expr]:
        """The top-level keys that the head adds to a fixture."""
        return []

    @property
    def fixture_column_dtypes(self) -> dict[str, pl.DataType]:
        """The types of the `fixture_columns` that scoring reads."""
        return {}

    @property
    def fixture_fields(self) -> dict[str, pl.Expr]:
        """The values, derived from `gold`, that a fixture stores under `<key>.<head>`, by key."""
        return {}

    @property
    def fixture_dtypes(self) -> dict[str, pl.DataType]:
        return {}

    def format_gold(self, gold: pl.Expr) -> pl.Expr:
        """Format `gold` as one cell of text, which `parse_golds` reads back."""
        return gold.cast(pl.String)

    def parse_golds(self, cells: pl.Series) -> pl.Series:
        """Parse the `cells` of a corrections file. A cell that is not a valid gold becomes null."""
        return cells

    @property
    def gold_requirement(self) -> str:
        """Completes the error "the decision is not ..." for a cell that `parse_golds` rejects."""
        return f"a valid {self.type}" if self.is_open_ended else "in the enum"

    def allows_gold(self, gold: pl.Expr) -> pl.Expr:
        """Return whether each row's `state` allows this `gold`."""
        return pl.lit(True)

    @property
    def gold_text(self) -> pl.Expr:
        return self.format_gold(pl.col("gold"))

    @property
    def gold_description(self) -> pl.Expr:
        """`gold_text`, followed by the answer value if that differs, such as `spam (true)`."""
        return self.gold_text

    def get_label_space(self) -> LabelSpace:
        """Return the labels that the manifest and the page list. An open-ended head has none."""
        return LabelSpace()

    def compute_split_statistics(self, rows: RowTable) -> dict[str, dict[str, object]]:
        """Return the keys that the head adds to each split of the manifest."""
        return {}

    # Prompt and page

    @property
    def question(self) -> str:
        return self.config.question

    @property
    def answer_description(self) -> str:
        """The reference page's sentence on how a model answers, in Markdown."""
        return f"It answers under {format_code(self.name)} with a text."

    def get_page_context(self) -> dict[str, object]:
        """Return the reference page's template variables that depend on the type of head."""
        flags = dict.fromkeys(["sets", "in_order", "own_options"], False)
        return {"answer": [self.answer_description], "label_section": None, **flags}

    @property
    def answer_instruction(self) -> str:
        """The last sentence of the default prompt."""
        return "Answer briefly."

    @property
    def reply_format(self) -> str:
        """The text that follows `answer_instruction` in a chat prompt. Empty selects the default."""
        return ""

    def append_state_fields(self, text: pl.Expr) -> pl.Expr:
        """Append the fields in `state_dtypes` to `text`, the prompt's rendering of the other state fields."""
        return text

    # Scoring

    def encode_expected(self, expected: pl.Expr) -> pl.Expr:
        """Convert a fixture's answer to the type of a parsed prediction."""
        return expected

    def to_labels(self, encoded: pl.Expr) -> pl.Expr:
        """Convert an `encoded` gold or prediction to the value that a result lists."""
        return encoded

    @property
    def extra_answer_keys(self) -> list[str]:
        """The keys of a reply, or the columns of a predictions table, that accompany the answer."""
        return [CONFIDENCE]

    @property
    def label_spellings(self) -> dict[str, str]:
        """The label that each spelling of an answer denotes. If empty, `run --logprobs` skips the head."""
        return {}

    def check_prediction_columns(self, header: Mapping[str, str], location: str) -> None:
        """Reject a predictions table by its `header`, which maps normalized column names to the names."""

    def is_answer_column(self, cells: pl.Series) -> bool:
        """Return whether the `cells` of an unrecognized column parse as answers to this head."""
        return False

    def count_gold_matches(self, rows: pl.DataFrame) -> int:
        """Return how many of the scored `rows` have an `answer` that could be a copy of the gold."""
        return int(rows["is_correct"].sum())

    def adapt_to_run(self, context: RunContext) -> Self:
        """Return the head that parses the answers of one run."""
        return self

    def encode_answer(self, value: object) -> object:
        """Convert the JSON `value` of a reply to a form that `parse_predictions` can read from a run."""
        return value

    def unwrap_answer(self, answer: str) -> str:
        """Return `answer` without any enclosing markup that cannot be part of it."""
        return answer

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        """Parse the `answer` of `rows`, and add the columns `prediction` and `is_usable`.

        `answer` is blank where `has_answer` is false: the reply is missing, refused or truncated.
        """
        return rows.with_columns(prediction="answer", is_usable=pl.col("answer") != "")

    def can_continue(self, answer: pl.Expr) -> pl.Expr:
        """Return whether `answer`, truncated at the token limit, could be a prefix of another answer."""
        return pl.lit(True)

    def score_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Compare `prediction` with `expected`, and add `is_correct` and any other score columns."""
        return rows.with_columns(
            is_correct=pl.col("is_usable") & (pl.col("prediction") == pl.col("expected"))
        )

    def score_probabilities(self, rows: pl.DataFrame, location: str) -> tuple[FloatArray, dict[str, float]]:
        """Return each answer's probability and the losses, if `probabilities` is an answer key."""
        raise NotImplementedError

    def add_probability(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        """Add the column `probability` to scored `rows`, if they have one and some metric needs it."""
        return rows

    @property
    def metrics(self) -> Sequence[Metric]:
        """The head's metrics. The first is the default primary metric."""
        return (ACCURACY,)

    def select_metrics(self, options: ScoreOptions) -> Sequence[Metric]:
        """Return `metrics` as `options` configures them, the primary one first."""
        return order_metrics(self.metrics, options.metric)

    def get_metric(self, key: str) -> Metric:
        return next(metric for metric in self.metrics if metric.key == key)

    def get_metric_error(self, key: str | None) -> str | None:
        """Return an error message if `key` is neither None nor the key of one of `metrics`."""
        if key is None or key in (keys := [metric.key for metric in self.metrics]):
            return None
        return (
            f"{format_head_type(self.type)} ({self.name}) has no metric {quote_value(key)}. "
            f"Its metrics are {', '.join(keys)}."
        )

    def summarize(self, rows: pl.DataFrame, options: ScoreOptions, location: str) -> HeadScores:
        """Return the head-specific result keys for scored `rows`, other than the metrics."""
        return {}

    def get_confusion_matrix(self, summary: HeadScores) -> ConfusionMatrix | None:
        return None

    def get_report_tables(self, summary: HeadScores) -> Iterator[ReportTable]:
        yield from ()
