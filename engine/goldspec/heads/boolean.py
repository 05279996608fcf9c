"""The boolean head. The second of its two labels is the positive one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import polars as pl
from pydantic import Field

from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import Name
from goldspec.config.policy import Policy
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import format_list, format_suggestion, quote_value
from goldspec.heads.base import RunContext
from goldspec.heads.categorical import BareIndexError, CategoricalConfig, CategoricalHead
from goldspec.heads.json_schema import JsonSchema
from goldspec.heads.metric import Metric, compute_rate, import_lazily
from goldspec.metrics.results import HeadScores
from goldspec.text.markdown import format_code
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

_TRUE_FALSE_PAIRS = (("true", "false"), ("yes", "no"), ("1", "0"))
_TRUTH_VALUES = {"false": 0, "no": 0, "true": 1, "yes": 1}
_FRACTION = re.compile(r"0?[.,][0-9]+")
_PROBABILITY_ERROR = (pl.col("probability") - pl.col("expected")).abs().fill_null(1)


class BooleanConfig(CategoricalConfig):
    positive: Name | None = Field(
        None, description="For `noul`: the true label. Not needed for true/false, yes/no, 1/0 or gold XML."
    )


def _describe_positive(summary: HeadScores) -> str:
    return f"of {list(summary['labels'])[-1]}"


def _define_probabilistic(key: str, title: str) -> Metric:
    def get_note(summary: HeadScores) -> str:
        count = summary.get("without_probability")
        return f"the {count:,} without a probability count as worst" if count else ""

    compute = import_lazily("probabilistic", f"compute_{key}")
    return Metric(key, title, compute, get_note, row_error=_PROBABILITY_ERROR, needs_probability=True)


_METRICS = (
    Metric("precision", "Precision", partial(compute_rate, "precision", 1), _describe_positive),
    Metric("recall", "Recall", partial(compute_rate, "recall", 1), _describe_positive),
    Metric("f1", "F1", partial(compute_rate, "f1", 1), _describe_positive),
    Metric("specificity", "Specificity", partial(compute_rate, "recall", 0), is_supplementary=True),
    _define_probabilistic("auroc", "AUROC"),
    _define_probabilistic("average_precision", "Average precision"),
    _define_probabilistic("brier", "Brier score")._replace(
        compute=partial(import_lazily("probabilistic", "compute_brier"), _PROBABILITY_ERROR),
        is_proportion=False,
        lower_is_better=True,
        is_supplementary=True,
    ),
)


class BooleanHead(CategoricalHead):
    config: BooleanConfig

    type = "noul"
    description = "is a boolean, true for one of two labels."
    config_type = BooleanConfig
    is_ordered = True

    @property
    def positive(self) -> str:
        return self.labels[-1]

    def order_labels(self, policy: Policy) -> Sequence[str]:
        positive = self._find_positive_label(policy)
        return sorted(self.labels, key=lambda label: label == positive)

    def _find_positive_label(self, policy: Policy) -> str | None:
        """Return the label that `head.positive` names, or that is true by convention."""
        labels = index_by_key(self.labels)
        if self.config.positive:
            return labels.get(normalize_name(self.config.positive))
        if all(source.is_gold_xml for source in policy.sources):
            return labels.get(normalize_name(self.label_space.golds.get("positive", "positive")))
        return next(
            (labels[true] for true, false in _TRUE_FALSE_PAIRS if labels.keys() == {true, false}), None
        )

    def validate_labels(self, policy: Policy) -> ConfigErrors:
        if len(self.labels) != 2:
            yield (), f"a noul head needs two labels, but the enum has {format_list(self.labels)}."
        elif self._find_positive_label(policy):
            return
        elif positive := self.config.positive:
            suggestion = format_suggestion(positive, self.labels)
            yield ("head", "positive"), f"the enum has no {quote_value(positive)}.{suggestion}"
        else:
            remedy = f"Write {' or '.join(map(quote_value, self.labels))}."
            yield ("head",), f"a noul head needs head.positive, the label that is true. {remedy}"

    @property
    def value_schema(self) -> JsonSchema:
        return {"type": "boolean"}

    @property
    def dtype(self) -> pl.DataType:
        return pl.Boolean()

    @property
    def expected_value(self) -> pl.Expr:
        return pl.col("gold") == self.positive

    @property
    def gold_description(self) -> pl.Expr:
        return pl.format("{} ({})", "gold", self.expected_value)

    @property
    def answer_description(self) -> str:
        negative, positive = map(format_code, (self.labels[0], self.positive))
        return f"It answers under {format_code(self.name)}: true for {positive}, false for {negative}."

    @property
    def answer_instruction(self) -> str:
        if tuple(map(normalize_name, self.labels[::-1])) in _TRUE_FALSE_PAIRS:
            return "Answer true or false."
        return f"Answer true for {self.positive}, or false for {self.labels[0]}."

    def encode_expected(self, expected: pl.Expr) -> pl.Expr:
        return expected.cast(pl.Int64)

    @property
    def label_spellings(self) -> dict[str, str]:
        words = {word: index for word, index in _TRUTH_VALUES.items() if word not in self.label_indexes}
        return super().label_spellings | {word: self.labels[index] for word, index in words.items()}

    def adapt_to_run(self, context: RunContext) -> Self:
        head = self
        if context.are_indexes_declared and not context.has_prompt:
            name = context.upstream_labels[0]
            gold = next((gold for gold, names in context.merged_labels.items() if name in names), name)
            head = replace(head, first_indexed_label=gold)
        if context.run_labels:
            # The run may have used another name for the false label.
            head = head.replace_labels(context.run_labels)
        return super(BooleanHead, head).adapt_to_run(context)

    @property
    def metrics(self) -> Sequence[Metric]:
        return (*super().metrics, *_METRICS)

    def add_probability(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        from goldspec.heads.probabilities import add_positive_probability  # A build must not import NumPy.

        return add_positive_probability(self, rows, location)

    def summarize(self, rows: pl.DataFrame, options: ScoreOptions, location: str) -> HeadScores:
        summary = super().summarize(rows, options, location)
        if "probability" in rows:
            summary["without_probability"] = rows["probability"].null_count()
        return summary

    def can_continue(self, answer: pl.Expr) -> pl.Expr:
        is_probability = answer.str.contains("^[0-9.,]+$") & ~answer.is_in(self.labels)
        return super().can_continue(answer) | is_probability

    def map_answer_keys(self, keys: set[str], location: str) -> Mapping[str, int]:
        indexes = self.label_indexes
        other_keys = keys - indexes.keys()
        if any(map(_FRACTION.fullmatch, other_keys)) or ("0" in other_keys and "1" in indexes):
            # Among probabilities, 1.0 is a probability too, even if a label is named 1.
            indexes = {key: index for key, index in indexes.items() if key not in ("0", "1")}
        elif self.first_indexed_label == self.positive and other_keys & {"0", "1"}:
            # As an index, 0 is the true label. As a probability, it is false.
            raise BareIndexError(location, "the label names, or with true and false")
        return {key: value for key in keys if (value := _parse_truth_value(key)) is not None} | indexes


def _parse_truth_value(key: str) -> int | None:
    """Parse a boolean, or a probability, which is true if it is at least 0.5."""
    if key in _TRUTH_VALUES:
        return _TRUTH_VALUES[key]
    try:
        probability = float(key.replace(",", "."))
    except ValueError:
        return None
    return int(probability >= 0.5) if 0 <= probability <= 1 else None
