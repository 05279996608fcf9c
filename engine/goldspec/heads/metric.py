"""The definition of a metric, and the metrics that several heads share."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import polars as pl

from goldspec.metrics.results import HeadScores
from goldspec.text.number_formats import format_decimal, format_percent, format_points, format_signed

if TYPE_CHECKING:
    from goldspec.metrics.estimates import JackknifeEstimate, ProportionEstimate

Estimate: TypeAlias = "ProportionEstimate | JackknifeEstimate"
_JACKKNIFE_TEST = "paired jackknife test"


class Metric(NamedTuple):
    """A function of scored rows, and how reports show it.

    Attributes:
        key: The metric's key in a result.
        get_note: Returns the note that a report shows next to the score.
        test_name: The name of its paired test.
        row_score: Each row's score from 0 to 1, if the metric is their mean.
        is_macro: Whether `compute` accepts `labels`, the indexes of the labels to average over.
        needs_probability: Whether it is NaN unless the rows have the column `probability`.
        is_supplementary: Whether reports omit it unless it is the primary metric.
        row_error: The size of each row's error, if the metric has no `row_score`. It defines which rows
            regressed.
    """

    key: str
    title: str
    compute: Callable[..., Estimate]
    get_note: Callable[[HeadScores], str] = lambda summary: ""
    test_name: str = _JACKKNIFE_TEST
    is_proportion: bool = True
    lower_is_better: bool = False
    row_score: pl.Expr | None = None
    is_macro: bool = False
    needs_probability: bool = False
    is_supplementary: bool = False
    row_error: pl.Expr = ~pl.col("is_correct")

    def rename_as_average(self, field: str) -> "Metric":
        """Return the metric as reports name its mean over the values of `field`."""
        return self._replace(title=f"{self.title}, mean by {field}", test_name=_JACKKNIFE_TEST)

    def format_value(self, value: float | None) -> str:
        return format_percent(value) if self.is_proportion else format_decimal(value)

    def format_difference(self, difference: float | None) -> str:
        return format_points(difference) if self.is_proportion else format_signed(difference)


def order_metrics(metrics: Sequence[Metric], primary_key: str | None) -> list[Metric]:
    """Return `metrics` with that of `primary_key` first, if it is not None."""
    return sorted(metrics, key=lambda metric: metric.key != primary_key)


def _describe_averaged_labels(summary: HeadScores) -> str:
    label_count, averaged_count = len(summary["labels"]), summary["macro_f1_labels"]
    if selected_count := len(summary.get("averaged_labels", ())):
        proportion = "" if averaged_count == selected_count else f"{averaged_count} with gold of the "
        return f"over the {proportion}{selected_count} in score.labels"
    if averaged_count == label_count:
        return f"over all {label_count} labels"
    return f"over the {averaged_count} of {label_count} labels that have gold"


def import_lazily(module: str, function: str) -> Callable[..., Estimate]:
    """Return `function` of `goldspec.metrics.<module>`, imported when called: a build must not load NumPy."""
    return lambda *args, **kwargs: getattr(import_module(f"goldspec.metrics.{module}"), function)(
        *args, **kwargs
    )


def compute_rate(name: str, label: int | None, rows: pl.DataFrame) -> Estimate:
    """Estimate `name` (precision, recall or f1) for `label`, or its micro average if `label` is None."""
    from goldspec.metrics.classification import compute_precision_recall_f1

    return compute_precision_recall_f1(rows, label)[("precision", "recall", "f1").index(name)]


ACCURACY = Metric(
    "accuracy",
    "Accuracy",
    import_lazily("classification", "compute_accuracy"),
    test_name="exact sign-flip test",
    row_score=pl.col("is_correct").cast(pl.Float64),
)
MACRO_F1 = Metric(
    "macro_f1",
    "Macro-F1",
    import_lazily("classification", "compute_macro_f1"),
    _describe_averaged_labels,
    is_macro=True,
)
MACRO_RECALL = MACRO_F1._replace(
    key="macro_recall",
    title="Macro recall",
    compute=import_lazily("classification", "compute_macro_recall"),
    is_supplementary=True,
)


def define_chance_corrected(key: str, label_count: int) -> Metric:
    """Return the metric `key`, kappa or mcc, of a head with `label_count` labels."""
    title = {"kappa": "Cohen's kappa", "mcc": "Matthews correlation"}[key]
    compute = partial(import_lazily("chance_corrected", f"compute_{key}"), label_count)
    return Metric(key, title, compute, is_proportion=False, is_supplementary=True)
