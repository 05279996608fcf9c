"""The multi-label head, whose answer is a possibly empty set of labels."""

import re
from collections.abc import Mapping
from itertools import accumulate

import polars as pl

from goldspec.heads.categorical import CategoricalHead, PruneRule
from goldspec.heads.json_schema import JsonSchema
from goldspec.heads.metric import ACCURACY, MACRO_F1, MACRO_RECALL, Metric, compute_rate
from goldspec.metrics.results import ConstantBaseline, FloatArray
from goldspec.sources.columns.cells import LabelCellParser
from goldspec.sources.columns.label_resolver import InvalidLabelCellError, LabelResolver
from goldspec.sources.columns.labels import parse_label_targets
from goldspec.sources.targets import TargetContext, Targets
from goldspec.text.markdown import format_code
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

_INDEXES = pl.List(pl.Int64)
_UNKNOWN_INDEX = -1
_ITEM_SEPARATOR = re.compile(r"(?m);|^[ \t]*[-*•][ \t]")  # a semicolon, or a Markdown list marker
_FINAL_CONJUNCTION = re.compile(r"(?i)(?:,\s*|\s+)and\s+(?=[^,]+$)")


def _add_unusable_answer_penalty(rows: pl.DataFrame) -> pl.DataFrame:
    """Add a false positive on the most frequent gold label where an unusable answer would have no error."""
    prediction, expected = pl.col("prediction"), pl.col("expected")
    has_no_error = (expected.list.len() == 0) & (prediction.list.len().fill_null(0) == 0)
    penalty = pl.concat_list(expected.explode(empty_as_null=False).mode().min().fill_null(0))
    return rows.with_columns(
        prediction=pl.when(has_no_error, ~pl.col("is_correct")).then(penalty).otherwise(prediction)
    )


_WRONG_LABEL_COUNT = pl.max_horizontal(
    pl.col("prediction").fill_null([]).list.set_symmetric_difference("expected").list.len(),
    ~pl.col("is_correct"),
)
_MICRO_F1 = Metric(
    "micro_f1",
    "Micro-F1",
    lambda rows: compute_rate("f1", None, _add_unusable_answer_penalty(rows)),
    row_error=_WRONG_LABEL_COUNT,
)
_MACRO_F1 = MACRO_F1._replace(
    compute=lambda rows, labels=(): MACRO_F1.compute(_add_unusable_answer_penalty(rows), labels),
    row_error=_WRONG_LABEL_COUNT,
)


class MultiLabelHead(CategoricalHead):
    type = "set"
    description = "is every label of the enum that applies."
    is_multilabel = True
    missing_answer_hint = "; the empty set is []"
    metrics = (_MICRO_F1, _MACRO_F1, ACCURACY._replace(get_note=lambda _: "the exact set"), MACRO_RECALL)
    stage_restriction = "a set head, since a row may have several labels, or none. Use sample"

    def get_stages(self) -> dict[str, object]:
        return {key: "all" if key == "mode" else None for key in super().get_stages() if key != "cap"}

    def get_mode_error(self, mode_name: str, cell_type: str) -> str | None:
        return (
            None
            if cell_type == "set"
            else "selects one label, but this head's gold is a set. Write mode: all"
        )

    def _parse_labels(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        return parse_label_targets(batch, context, allow_empty=True)

    def rename_labels(self, gold: pl.Expr, new_names: Mapping[str, str]) -> pl.Expr:
        return gold.list.eval(pl.element().replace(new_names)).list.unique(maintain_order=True)

    def get_prune_rule(self, pruned_description: str) -> PruneRule:
        remaining = pl.col("gold").list.filter(~pl.element().is_in(self.label_space.pruned))
        return PruneRule(f"Remove {pruned_description} from the set. The row stays.", {}, {"gold": remaining})

    @property
    def value_schema(self) -> JsonSchema:
        return {"type": "array", "items": super().value_schema}

    @property
    def dtype(self) -> pl.DataType:
        return pl.List(pl.String)

    def cast_gold(self, gold: pl.Expr) -> pl.Expr:
        return gold.cast(pl.List(pl.Enum(self.labels))).list.sort()

    @property
    def answer_description(self) -> str:
        name, label_count = format_code(self.name), len(self.labels)
        return f"It answers under {name} with those of {label_count} labels that apply, if any."

    @property
    def answer_instruction(self) -> str:
        return f"Answer with a list of all that apply, which may be empty, from: {', '.join(self.labels)}."

    def compute_trivial_baseline(
        self, label_counts: Mapping[str, int], row_count: int, chance: float | None
    ) -> ConstantBaseline:
        """Return the k most frequent labels, for the k that maximizes micro-F1."""
        labels = sorted(label_counts, key=lambda label: -label_counts[label])
        true_positives, support = (
            accumulate(label_counts[label] for label in labels),
            sum(label_counts.values()),
        )
        scores = [2 * count / (size * row_count + support) for size, count in enumerate(true_positives, 1)]
        answer = labels[: scores.index(max(scores)) + 1]
        return ConstantBaseline(
            title="Best constant answer", answer=answer, metric=_MICRO_F1.key, value=max(scores)
        )

    def predict_from_probabilities(self, probabilities: FloatArray) -> pl.Series:
        return pl.Series([(row >= 0.5).nonzero()[0].tolist() for row in probabilities], dtype=_INDEXES)

    def to_labels(self, indexes: pl.Expr) -> pl.Expr:
        return indexes.list.eval(super().to_labels(pl.element()))

    def format_gold(self, gold: pl.Expr) -> pl.Expr:
        return pl.format("[{}]", gold.cast(self.dtype).list.sort().list.join(", "))

    def encode_expected(self, expected: pl.Expr) -> pl.Expr:
        return expected.list.eval(super().encode_expected(pl.element()))

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        """A label outside the enum makes an answer unusable. "none" means `[]`, unless it is a label."""
        if "none" not in self.label_indexes:
            rows = rows.with_columns(pl.col("answer").str.replace("(?i)^none$", "[]"))
        is_usable = pl.col("is_usable") & ~pl.col("prediction").list.contains(_UNKNOWN_INDEX)
        return super().parse_predictions(rows, location).with_columns(is_usable=is_usable)

    def score_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """An unusable answer gets no true positive, and its false positives still count."""
        extra_labels = pl.col("prediction").list.set_difference("expected")
        false_positives = extra_labels.list.filter(pl.element() != _UNKNOWN_INDEX)
        prediction = pl.when("is_usable").then("prediction").otherwise(false_positives)
        return super().score_rows(rows).with_columns(prediction=prediction)

    def can_continue(self, answer: pl.Expr) -> pl.Expr:
        """A list without a terminator could always have another item."""
        return pl.lit(True)

    def decode_labels(self, answers: pl.Series, location: str) -> pl.Series:
        """Parse each answer as a label cell."""
        parser = LabelCellParser(LabelResolver(known=index_by_key(self.labels)))
        distinct = answers.drop_nulls().unique()
        key_sets = [_parse_keys(parser, answer) for answer in distinct]
        indexes = self.map_answer_keys({key for keys in key_sets for key in keys or ()}, location)
        sets = [
            None if keys is None else sorted({indexes.get(key, _UNKNOWN_INDEX) for key in keys})
            for keys in key_sets
        ]
        return answers.replace_strict(
            distinct, pl.Series(sets, dtype=_INDEXES), default=None, return_dtype=_INDEXES
        )


def _parse_keys(parser: LabelCellParser, answer: str) -> set[str] | None:
    try:
        keys = {normalize_name(label) for label, _ in parser.parse_votes(answer)}
        if not keys <= parser.resolver.known.keys():
            items = _FINAL_CONJUNCTION.sub(", ", _ITEM_SEPARATOR.sub(",", answer))
            keys = {normalize_name(label) for label, _ in parser.parse_votes(items)}
    except InvalidLabelCellError:
        return None
    return keys if keys or parser.is_empty_set(answer) else None
