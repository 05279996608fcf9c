"""The ordinal head, whose answer is one of a list of ordered levels, such as star ratings."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise

import polars as pl

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.errors import format_list
from goldspec.heads.categorical import CategoricalHead
from goldspec.heads.json_schema import JsonSchema
from goldspec.heads.metric import ACCURACY, MACRO_RECALL, Metric, define_chance_corrected
from goldspec.metrics.results import ConstantBaseline, FloatArray
from goldspec.text.markdown import format_code

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NUMBER = re.compile(r"[-+]?([0-9]{1,15}\.?|[0-9]{0,15}\.[0-9]{1,15})")


class OrdinalHead(CategoricalHead):
    type = "score"
    description = "is one of a list of ordered levels."
    is_ordered = True
    claims = (
        Claim("How far the answers are from the gold, in levels", True, "The enum is in order."),
        Claim("That the levels are equally far apart", False, "Each step counts as one, whatever it means."),
    )

    def order_labels(self, policy: Policy) -> Sequence[str]:
        if policy.config.enum or not all(map(_NUMBER.fullmatch, self.labels)):
            return self.labels
        return sorted(self.labels, key=Fraction)

    def validate_labels(self, policy: Policy) -> ConfigErrors:
        yield from super().validate_labels(policy)
        if not policy.config.enum and not _are_evenly_spaced(self.labels):
            yield (
                (),
                f"a score needs its levels in order. Write an enum of {format_list(self.labels)}, "
                'lowest first. List any value that is not a level under "missing".',
            )

    @property
    def _has_integer_levels(self) -> bool:
        return all(map(_INTEGER.fullmatch, self.labels))

    @property
    def value_schema(self) -> JsonSchema:
        return (
            {"type": "integer", "enum": list(map(int, self.labels))}
            if self._has_integer_levels
            else super().value_schema
        )

    @property
    def dtype(self) -> pl.DataType:
        return pl.Int64() if self._has_integer_levels else pl.String()

    @property
    def expected_value(self) -> pl.Expr:
        return self.gold_text.cast(self.dtype)

    @property
    def answer_description(self) -> str:
        level_range = f"from {format_code(self.labels[0])} to {format_code(self.labels[-1])}"
        name, level_count = format_code(self.name), len(self.labels)
        return f"It answers under {name} with one of {level_count} ordered levels, {level_range}."

    @property
    def answer_instruction(self) -> str:
        return f"Answer with one of these levels, which are in order: {', '.join(self.labels)}."

    @property
    def metrics(self) -> list[Metric]:
        from goldspec.metrics.ordinal import (
            compute_mae,
            compute_quadratic_kappa,
            compute_within_one,
            get_absolute_error,
            is_within_one,
        )

        max_level = len(self.labels) - 1
        return [
            Metric(
                "mae",
                "Mean absolute error",
                partial(compute_mae, max_level),
                lambda _: "in levels",
                is_proportion=False,
                row_error=get_absolute_error(max_level),
                lower_is_better=True,
            ),
            ACCURACY,
            Metric(
                "within_one",
                "Within one level",
                partial(compute_within_one, max_level),
                test_name=ACCURACY.test_name,
                row_score=is_within_one(max_level).cast(pl.Float64),
            ),
            Metric(
                "kappa",
                "Kappa",
                partial(compute_quadratic_kappa, max_level),
                lambda _: "with quadratic weights",
                is_proportion=False,
                row_error=get_absolute_error(max_level),
            ),
            MACRO_RECALL,
            define_chance_corrected("mcc", len(self.labels)),
        ]

    def compute_trivial_baseline(
        self, label_counts: Mapping[str, int], row_count: int, chance: float | None
    ) -> ConstantBaseline:
        import numpy as np

        counts = np.array([label_counts[label] for label in self.labels])
        median = int(np.searchsorted(counts.cumsum(), row_count / 2))
        error = float(counts @ np.abs(np.arange(len(counts)) - median)) / row_count
        return ConstantBaseline(
            title="Median baseline", answer=[self.labels[median]], metric="mae", value=error
        )

    def map_answer_keys(self, keys: set[str], location: str) -> Mapping[str, int]:
        """Also match numeric levels by value, so that `0.5` matches `0.50`."""
        by_value = {
            Fraction(key): index for key, index in self.label_indexes.items() if _NUMBER.fullmatch(key)
        }
        numbers = {key: by_value.get(Fraction(key)) for key in keys if _NUMBER.fullmatch(key)}
        return {key: index for key, index in numbers.items() if index is not None} | {
            **super().map_answer_keys(keys, location)
        }

    def predict_from_probabilities(self, probabilities: FloatArray) -> pl.Series:
        """Return the median level, which minimizes the expected absolute error."""
        return pl.Series((probabilities.cumsum(axis=1) >= 0.5).argmax(axis=1))


def _are_evenly_spaced(levels: tuple[str, ...]) -> bool:
    if not all(map(_NUMBER.fullmatch, levels)):
        return False
    return len({Fraction(high) - Fraction(low) for low, high in pairwise(levels)}) <= 1
