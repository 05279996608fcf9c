"""The number head, whose answer is correct if it is within a tolerance of the gold."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Literal, cast

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.heads.json_schema import JsonSchema
from goldspec.heads.metric import ACCURACY, Estimate, Metric
from goldspec.heads.open_ended import OpenEndedConfig, OpenEndedHead
from goldspec.sources.columns.labels import build_text_targets
from goldspec.sources.columns.numbers import MISSING_NUMBERS, parse_decimal
from goldspec.sources.formats.scalars import format_scalar, to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.sources.targets import TargetContext, Targets
from goldspec.text.markdown import format_code
from goldspec.text.normalization import unwrap_answer

# Confidence intervals use the fourth power of each error, which must not overflow.
_MAX_MAGNITUDE = 1e50
_MAX_BIN_COUNT = 10
_DECIMAL_POINT = r"\.([0-9]{1,2}|[0-9]{4,})$|^[-+]?(0|[0-9]{4,})?\."
_POINT_OR_GROUP = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_EXPECTED, _PREDICTION = pl.col("expected"), pl.col("prediction")


class NumberConfig(OpenEndedConfig):
    tolerance: float = Field(
        0, ge=0, allow_inf_nan=False, description="For a number: the largest error that is still correct."
    )
    relative_tolerance: float = Field(
        0, ge=0, allow_inf_nan=False, description="For a number: the same, as a proportion of the gold."
    )
    decimal: Literal[".", ","] = Field(
        ".", description="For a number: the decimal mark in label cells and answers. The other groups digits."
    )


def _compute_metric(key: str, rows: pl.DataFrame) -> Estimate:
    from goldspec.metrics.numeric import NUMERIC_METRICS

    return NUMERIC_METRICS[key](rows)


def _define_metric(key: str, title: str, lower_is_better: bool = False) -> Metric:
    compute = partial(_compute_metric, key)
    error = (pl.col("imputed") - _EXPECTED).abs()
    return Metric(key, title, compute, is_proportion=False, lower_is_better=lower_is_better, row_error=error)


@dataclass(frozen=True)
class NumberHead(OpenEndedHead):
    """The row table's `gold` is the number as text, with a decimal point and no grouping."""

    config: NumberConfig

    type = "number"
    description = "is a number."
    config_type = NumberConfig
    metrics = (
        ACCURACY,
        _define_metric("mae", "Mean absolute error", lower_is_better=True),
        _define_metric("rmse", "Root mean squared error", lower_is_better=True),
        _define_metric("pearson", "Pearson's r"),
        _define_metric("spearman", "Spearman's rho"),
        _define_metric("kendall", "Kendall's tau"),
    )
    claims = (
        Claim("How far the answers are from the gold", True, "In the gold's own unit."),
        Claim("That a correct number was reached by sound reasoning", False, "Only the number is scored."),
    )
    distribution_title = "Gold"
    unsupported_source_keys = (*OpenEndedHead.unsupported_source_keys, "unlabeled")

    @property
    def identity(self) -> list[object]:
        return [self.type, float(self.config.tolerance), float(self.config.relative_tolerance)]

    def validate_config(self, policy: Policy) -> ConfigErrors:
        yield from super().validate_config(policy)
        for source in policy.sources:
            if len(source.label_columns) > 1:
                yield (*source.key_path, "columns", "labels"), "a number head reads one column.", "head"

    def _parse_numbers(self, texts: pl.Series) -> pl.Series:
        numbers = pl.select(parse_decimal(pl.lit(texts), self.config.decimal)).to_series()
        is_invalid = numbers.abs() >= _MAX_MAGNITUDE
        # Reject integers that lose digits as a float64, since adjacent ones would compare equal.
        for index in ((numbers.abs() >= 2**53) & ~texts.str.contains("[eE]")).arg_true():
            digits = "".join(filter(str.isdigit, texts[index])).strip("0")
            is_invalid[index] |= digits != format_scalar(abs(numbers[index])).strip("0")
        return numbers.set(is_invalid.fill_null(False), None)

    def parse_targets(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        cells = context.get_label_cells(batch)
        texts = to_text(cells).str.strip_chars()
        if cells.dtype.is_numeric():
            texts = texts.str.replace(".", self.config.decimal, literal=True)
        numbers = self._parse_numbers(texts)
        if self.config.decimal == ",":
            numbers = numbers.set(texts.str.contains(_DECIMAL_POINT), None)
        is_invalid = numbers.is_null() & ~texts.str.to_lowercase().is_in(MISSING_NUMBERS)
        cause = (
            f'the label {{}} is not a number with decimal: "{self.config.decimal}", '
            "or has more digits than a float holds."
        )
        context.reject_unparsed(batch["row"], texts, is_invalid, cause)
        targets = build_text_targets(_format_numbers(numbers).fill_null(""), batch["row"])
        return Targets(targets.columns.with_columns(is_unparsed=is_invalid), targets.votes)

    @property
    def value_schema(self) -> JsonSchema:
        return {"type": "number"}

    @property
    def dtype(self) -> pl.DataType:
        return pl.Float64()

    @property
    def expected_value(self) -> pl.Expr:
        return pl.col("gold").cast(pl.Float64)

    def format_gold(self, gold: pl.Expr) -> pl.Expr:
        return gold.str.replace(".", self.config.decimal, literal=True)

    def parse_golds(self, cells: pl.Series) -> pl.Series:
        return _format_numbers(self._parse_numbers(cells))

    def assign_bins(self, golds: pl.Series) -> tuple[pl.Series, list[str]]:
        """Use equal-width bins from the 5th to the 95th percentile, and an unbounded bin at each end."""
        numbers = golds.cast(pl.Float64)
        if numbers.is_empty():
            return pl.Series(dtype=pl.UInt32), []
        edges = _find_bin_edges(*(cast(float, numbers.quantile(level)) for level in (0.05, 0.95)))
        bins = pl.Series(map(float, edges)).search_sorted(numbers, side="right")
        names = [f"{edge.normalize():,f}" for edge in edges]
        ranges = [f"{low} to under {high}" for low, high in pairwise(names)]
        return bins, [f"Under {names[0]}", *ranges, f"{names[-1]} or more"]

    @property
    def answer_description(self) -> str:
        tolerances = [
            *([format_scalar(self.config.tolerance)] if self.config.tolerance else []),
            *([f"{self.config.relative_tolerance * 100:g}%"] if self.config.relative_tolerance else []),
        ]
        rule = f"be within {' or '.join(tolerances)} of" if tolerances else "equal"
        return f"It answers under {format_code(self.name)} with a number, which must {rule} the gold."

    @property
    def answer_instruction(self) -> str:
        return "Answer with a number only."

    def unwrap_answer(self, answer: str) -> str:
        if answer.replace(".", "", 1).isdigit() and answer[-1] != ".":  # fast path that avoids a regex
            return answer
        return unwrap_answer(answer, ())

    def encode_answer(self, value: object) -> object:
        is_localized = isinstance(value, float) and self.config.decimal == ","
        return format_scalar(value).replace(".", ",") if is_localized else value

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        rows = rows.with_columns(prediction=self._parse_numbers(rows["answer"]))
        if self.config.decimal == ",":
            _reject_ambiguous_points(rows.select(pl.col("^row$"), cell="answer"), location)
        return rows.with_columns(is_usable=_PREDICTION.is_not_null())

    def score_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add `is_correct` and `imputed`. A null prediction becomes the gold that maximizes its error."""
        tolerance = pl.max_horizontal(self.config.tolerance, self.config.relative_tolerance * _EXPECTED.abs())
        # In binary floating point, 1.1 - 1.0 exceeds 0.1.
        rounding_error = pl.when(tolerance > 0).then(1e-15 * (_EXPECTED.abs() + tolerance)).otherwise(0)
        low, high = _EXPECTED.min(), _EXPECTED.max()
        return rows.with_columns(
            is_correct=((_PREDICTION - _EXPECTED).abs() <= tolerance + rounding_error).fill_null(False),
            imputed=_PREDICTION.fill_null(pl.when(low + high > 2 * _EXPECTED).then(high).otherwise(low)),
        )


def _reject_ambiguous_points(answers: pl.DataFrame, location: str) -> None:
    """Reject answers such as `3.125` (3125 under `decimal: ","`) if other answers use a decimal point."""
    cell = pl.col("cell")
    has_decimal_point = cell.str.contains(_DECIMAL_POINT) & cell.cast(pl.Float64, strict=False).is_not_null()
    reject_rows(
        location,
        answers.filter(cell.str.contains(_POINT_OR_GROUP), has_decimal_point.any()),
        'the point in {} groups thousands under decimal: ",", but other answers have a decimal point. '
        "Write the answers with decimal commas.",
    )


def _format_numbers(numbers: pl.Series) -> pl.Series:
    return to_text(numbers).replace({"": None, "-0": "0"})


def _find_bin_edges(low: float, high: float) -> list[Decimal]:
    """Return multiples of 1, 2 or 5 times a power of ten that span `low` to `high`."""
    min_width = (high - low or abs(high) or 1) / _MAX_BIN_COUNT
    unit = Decimal(10) ** math.floor(math.log10(min_width))
    width = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= min_width)
    first, last = (math.floor(Decimal(str(bound)) / width) for bound in (low, high))
    return [index * width for index in range(first, last + 2)]
