"""The base of the heads whose answer comes from a closed list of labels."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import polars as pl
from pydantic import Field

from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import Name
from goldspec.config.label_checks import LABEL_KEYS, validate_label_references
from goldspec.config.labels import LabelSpace, build_label_space
from goldspec.config.policy import Policy
from goldspec.config.score_options import ScoreOptions
from goldspec.config.source_checks import validate_field_names
from goldspec.errors import GoldspecError, format_list
from goldspec.heads.attribute_scores import check_attribute_columns, iter_attribute_tables, score_attributes
from goldspec.heads.attributes import Attributes
from goldspec.heads.base import CONFIDENCE, PROBABILITIES, Head, HeadConfig, RunContext, format_head_type
from goldspec.heads.json_schema import JsonSchema
from goldspec.heads.label_answers import build_aliases, count_upstream_cells, is_label_column
from goldspec.heads.label_scores import (
    build_confusion_matrix,
    build_label_table,
    iter_error_tables,
    summarize_labels,
)
from goldspec.heads.metric import ACCURACY, MACRO_F1, MACRO_RECALL, Metric, define_chance_corrected
from goldspec.metrics.results import ConfusionMatrix, ConstantBaseline, FloatArray, HeadScores
from goldspec.sources.columns.cases import normalize_spellings
from goldspec.sources.columns.labels import parse_label_targets
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.row_table import RowTable
from goldspec.text.markdown import format_code
from goldspec.text.names import build_turkish_matcher
from goldspec.text.normalization import normalize_name, unwrap_answer
from goldspec.text.report_table import ReportTable

_INTEGER = re.compile(r"-?[0-9]{1,9}")
_INDEX = re.compile(rf"(?:label_)?({_INTEGER.pattern})")
_LABEL_STAGES = ("neutral", "mode", "map", "prune", "corrections", "enum", "unknown", "cap")


class CategoricalConfig(HeadConfig):
    max_choices: int = Field(24, ge=2, description="The maximum number of labels of a choice. Default: 24.")
    attributes: list[Name] = Field([], min_length=1, description="The span types that the answer also lists.")


class PruneRule(NamedTuple):
    """The description, drops and assignments of the `prune` stage."""

    description: str
    drops: dict[str, pl.Expr]
    assignments: dict[str, pl.Expr]


class BareIndexError(GoldspecError):
    def __init__(self, location: str, replacement: str = "the label names") -> None:
        super().__init__(
            f"{location}: the answers are bare indexes, and the model's order may not be the enum's. "
            f"Replace them with {replacement}."
        )


@dataclass(frozen=True)
class CategoricalHead(Head):
    """A head with a label space. By default, its answer is the name of one label.

    Attributes:
        aliases: Other names that an answer may use, each with its label.
        first_indexed_label: The label of upstream's index 0, if upstream has indexes.
        is_ordered: Whether the order of the labels has a meaning.
    """

    config: CategoricalConfig
    label_space: LabelSpace = field(default_factory=LabelSpace)
    aliases: Mapping[str, str] = field(default_factory=dict)
    first_indexed_label: str | None = None

    config_type: ClassVar[type[HeadConfig]] = CategoricalConfig
    has_fixed_labels = True
    is_open_ended = False
    is_multilabel: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False

    @property
    def labels(self) -> tuple[str, ...]:
        return self.label_space.enum

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.config.attributes)

    @property
    def _stored_keys(self) -> list[str]:
        return ["name", "attributes"]

    @property
    def identity(self) -> list[object]:
        labels = list(self.labels) if self.is_ordered else sorted(self.labels)
        return [self.type, labels, sorted(self.attributes.types)]

    def restore(self, record: Mapping[str, Any], labels: Sequence[str]) -> Self:
        return self.replace_labels(labels)

    def replace_labels(self, labels: Sequence[str]) -> Self:
        return replace(self, label_space=replace(self.label_space, enum=tuple(labels)))

    # Policy

    def get_stages(self) -> dict[str, object]:
        return dict.fromkeys(_LABEL_STAGES)

    def get_mode_error(self, mode_name: str, cell_type: str) -> str | None:
        """Return an error message if the head does not support `mode_name` or `cell_type`, or else None."""
        return "keeps every label, so it needs head.type: set" if cell_type == "set" else None

    def validate_config(self, policy: Policy) -> ConfigErrors:
        yield from super().validate_config(policy)
        yield from validate_field_names(self.attributes.types, ("head",))
        yield from self.attributes.validate_policy(policy)
        for source in policy.sources:
            if "" in (source.unlabeled or ()):
                yield (*source.key_path, "unlabeled"), 'unlabeled can be "" only for a text head.'
            if source.unlabeled is not None and len(source.unlabeled) != 1 and not self.is_multilabel:
                yield (
                    (*source.key_path, "unlabeled"),
                    "unlabeled must be one label, except for a set.",
                    "head",
                )

    @property
    def _unsupported_column_roles(self) -> set[str]:
        return {"options"}

    def resolve(self, policy: Policy, names: Sequence[str] | None, observed: Iterable[str] = ()) -> Self:
        head = replace(self, label_space=build_label_space(policy, names, observed))
        return head.replace_labels(head.order_labels(policy))

    def clear_targets(self) -> Self:
        return replace(self, label_space=replace(self.label_space, names=(), enum=()))

    def order_labels(self, policy: Policy) -> Sequence[str]:
        return self.labels

    def validate_targets(self, policy: Policy, has_data: bool) -> ConfigErrors:
        yield from validate_label_references(policy, self.label_space, has_data)
        if self.label_space.is_declared or has_data or policy.config.enum:
            for path, message, *_ in self.validate_labels(policy):
                yield path or ("enum" if policy.config.enum else "head",), message, "head", *LABEL_KEYS

    def validate_labels(self, policy: Policy) -> ConfigErrors:
        """Yield the errors of a known enum. An empty path denotes the key that defines the enum."""
        if len(self.labels) < 2:
            labels = format_list(self.labels) or "none"
            yield (), f"a {self.type} needs at least 2 labels, but the enum has {labels}."

    def rename_labels(self, gold: pl.Expr, new_names: Mapping[str, str]) -> pl.Expr:
        return gold.replace(new_names)

    def get_prune_rule(self, pruned_description: str) -> PruneRule:
        description = f"Drop a row whose gold is one of {pruned_description} (`pruned`)."
        return PruneRule(description, {"pruned": pl.col("gold").is_in(self.label_space.pruned)}, {})

    # Reading

    def parse_targets(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        return self.attributes.add_spans(self._parse_labels(batch, context), batch, context)

    def _parse_labels(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        return parse_label_targets(batch, context)

    def finalize_targets(self, targets: Targets, context: TargetContext) -> Targets:
        if context.cell_type == "number":
            return targets
        return replace(targets, votes=normalize_spellings(targets.votes, targets.columns["case"]))

    def resolve_from_rows(
        self, policy: Policy, rows: RowTable, names: Sequence[str] | None, file_labels: Iterable[str]
    ) -> Self:
        observed = rows.cases["upstream"].explode(empty_as_null=False).unique()
        return self.resolve(policy, names, {*observed, *file_labels})

    # Fixtures

    @property
    def value_schema(self) -> JsonSchema:
        return {"type": "string", "enum": list(self.labels)}

    def get_json_schema(self) -> dict[str, JsonSchema]:
        return super().get_json_schema() | self.attributes.json_schemas

    @property
    def drop_rules(self) -> dict[str, str]:
        return self.attributes.drop_rules

    def cast_gold(self, gold: pl.Expr) -> pl.Expr:
        return gold.cast(pl.Enum(self.labels))

    def parse_golds(self, cells: pl.Series) -> pl.Series:
        try:
            indexes, index = self.decode_labels(cells, "").to_frame("index"), pl.col("index")
        except BareIndexError:
            return cells.clear(len(cells))
        is_in_enum = pl.concat_list(index).list.min().fill_null(0) >= 0
        return indexes.select(self.to_labels(pl.when(is_in_enum).then(index))).to_series()

    @property
    def expected_fields(self) -> list[pl.Expr]:
        return [*super().expected_fields, *self.attributes.expected_fields]

    @property
    def expected_dtypes(self) -> dict[str, pl.DataType]:
        return super().expected_dtypes | self.attributes.dtypes

    @property
    def fixture_columns(self) -> list[pl.Expr]:
        return self.attributes.fixture_columns

    def get_label_space(self) -> LabelSpace:
        return self.label_space

    # Prompt and page

    @property
    def answer_description(self) -> str:
        return f"It answers under {format_code(self.name)} with one of {len(self.labels)} labels."

    def get_page_context(self) -> dict[str, object]:
        unknown = f"It answers under {format_code(self.name)} with labels that are determined by the data."
        return {
            "answer": [self.answer_description if self.labels else unknown, *self.attributes.sentences],
            "label_section": {"intro": None, "has_percentages": False},
            "sets": self.is_multilabel,
            "in_order": self.is_ordered,
            "own_options": False,
        }

    @property
    def answer_instruction(self) -> str:
        return f"Answer with one of: {', '.join(self.labels)}."

    @property
    def reply_format(self) -> str:
        return self.attributes.get_reply_format(self.name)

    # Scoring. A parsed answer is an index into `labels`.

    @cached_property
    def label_indexes(self) -> dict[str, int]:
        """The index of each label and alias, by normalized name."""
        indexes = {label: index for index, label in enumerate(self.labels)}
        aliases = {alias: indexes[label] for alias, label in self.aliases.items()}
        return {normalize_name(name): index for name, index in (indexes | aliases).items()}

    def encode_expected(self, expected: pl.Expr) -> pl.Expr:
        return expected.cast(pl.String).cast(pl.Enum(self.labels)).to_physical().cast(pl.Int64)

    def to_labels(self, indexes: pl.Expr) -> pl.Expr:
        return indexes.replace_strict(dict(enumerate(self.labels)), return_dtype=pl.String)

    @property
    def extra_answer_keys(self) -> list[str]:
        return [*self.attributes.json_schemas, CONFIDENCE, PROBABILITIES]

    @property
    def label_spellings(self) -> dict[str, str]:
        return {} if self.is_multilabel else {label: label for label in self.labels}

    def check_prediction_columns(self, header: Mapping[str, str], location: str) -> None:
        check_attribute_columns(self.attributes.types, header, location)

    def is_answer_column(self, cells: pl.Series) -> bool:
        return is_label_column(self, cells)

    def count_gold_matches(self, rows: pl.DataFrame) -> int:
        return count_upstream_cells(self, rows)

    def adapt_to_run(self, context: RunContext) -> Self:
        return replace(self, aliases=build_aliases(self, context)) if context.map_answers else self

    def unwrap_answer(self, answer: str) -> str:
        return unwrap_answer(answer, self.label_indexes)

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        predictions = self.decode_labels(rows["answer"], location)
        return rows.with_columns(prediction=predictions, is_usable=predictions.is_not_null())

    def decode_labels(self, answers: pl.Series, location: str) -> pl.Series:
        """Return the index of each of `answers`, or null where it names no label."""
        match_label = build_turkish_matcher(self.labels)
        keys = {answer: normalize_name(match_label(answer)) for answer in answers.unique() if answer}
        key_indexes = self.map_answer_keys(set(keys.values()), location)
        answer_indexes = {answer: key_indexes.get(key) for answer, key in keys.items()}
        return answers.replace_strict(answer_indexes, default=None, return_dtype=pl.Int64)

    def map_answer_keys(self, keys: set[str], location: str) -> Mapping[str, int]:
        """Return the label index of each of a file's distinct normalized answers."""
        if _are_bare_indexes(keys, set(self.label_indexes)):
            raise BareIndexError(location)
        return self.label_indexes

    def can_continue(self, answer: pl.Expr) -> pl.Expr:
        prefixes = {key[:length] for key in self.label_indexes for length in range(1, len(key))}
        return answer.str.to_lowercase().is_in(list(prefixes))

    def predict_from_probabilities(self, probabilities: FloatArray) -> pl.Series:
        """Return the predicted label index for each row of `probabilities`."""
        return pl.Series(probabilities.argmax(axis=1))

    def compute_trivial_baseline(
        self, label_counts: Mapping[str, int], row_count: int, chance: float | None
    ) -> ConstantBaseline:
        """Return the best score that is possible without reading the state."""
        label = max(label_counts, key=label_counts.__getitem__)
        accuracy = label_counts[label] / row_count
        return ConstantBaseline(
            title="Majority baseline", answer=[label], metric=ACCURACY.key, value=accuracy
        )

    def score_probabilities(self, rows: pl.DataFrame, location: str) -> tuple[FloatArray, dict[str, float]]:
        from goldspec.heads.probabilities import score_label_probabilities  # A build must not import NumPy.

        return score_label_probabilities(self, rows, location)

    @property
    def metrics(self) -> Sequence[Metric]:
        chance_corrected = (define_chance_corrected(key, len(self.labels)) for key in ("kappa", "mcc"))
        return (ACCURACY, MACRO_F1, MACRO_RECALL, *chance_corrected)

    def select_metrics(self, options: ScoreOptions) -> Sequence[Metric]:
        labels = self._index_labels(options.labels)
        return [
            metric._replace(compute=partial(metric.compute, labels=labels)) if metric.is_macro else metric
            for metric in super().select_metrics(options)
        ]

    def _index_labels(self, names: Sequence[str]) -> list[int]:
        return sorted({self.label_indexes[normalize_name(name)] for name in names})

    def summarize(self, rows: pl.DataFrame, options: ScoreOptions, location: str) -> HeadScores:
        summary = summarize_labels(self, rows, options.keywords) | self._summarize_positions(rows)
        support = {label: scores["support"] for label, scores in summary["labels"].items()}
        if labels := [self.labels[index] for index in self._index_labels(options.labels)]:
            summary["averaged_labels"] = labels
            summary["macro_f1_labels"] = sum(support[label] > 0 for label in labels)
        summary["trivial"] = self.compute_trivial_baseline(support, rows.height, summary.get("chance"))
        return {**summary, **score_attributes(self.attributes.types, rows, options, location)}

    def _summarize_positions(self, rows: pl.DataFrame) -> HeadScores:
        return {}

    def get_confusion_matrix(self, summary: HeadScores) -> ConfusionMatrix | None:
        return build_confusion_matrix(summary) if summary["confusion"] else None

    def get_report_tables(self, summary: HeadScores) -> Iterator[ReportTable]:
        yield self._build_label_table(summary)
        yield from iter_error_tables(summary)
        yield from iter_attribute_tables(summary)

    def _build_label_table(self, summary: HeadScores) -> ReportTable:
        return build_label_table(summary)


def require_categorical(head: Head, feature: str) -> CategoricalHead:
    """Return `head`, or raise an error that names `feature` if it is not categorical."""
    if not isinstance(head, CategoricalHead):
        raise GoldspecError(
            f"{feature} needs a head with labels, and {head.name} is {format_head_type(head.type)}."
        )
    return head


def _are_bare_indexes(answers: set[str], labels: set[str]) -> bool:
    """Return whether over half of the distinct `answers` are integer indexes, and not names in `labels`."""
    indexes = [int(match[1]) for match in map(_INDEX.fullmatch, answers) if match]
    if any(map(_INTEGER.fullmatch, labels)):
        are_in_range = all(0 <= index < len(labels) for index in indexes)
        return are_in_range and 2 * len(indexes) > len(answers) and not set(map(str, indexes)) <= labels
    return 2 * len(indexes) > len(answers) and not answers & labels
