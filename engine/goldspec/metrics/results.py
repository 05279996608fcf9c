"""The records in a score result, which docs/scoring.md documents. This module does not import NumPy."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypedDict

from goldspec.text.number_formats import format_percent

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FloatArray: TypeAlias = "NDArray[np.float64]"


class PrecisionRecallF1(TypedDict):
    precision: float | None
    recall: float | None
    f1: float | None


class LabelScores(PrecisionRecallF1):
    support: int
    predicted: int


class Confusion(TypedDict):
    gold: str
    predicted: str
    rows: int


class MatchCounts(PrecisionRecallF1):
    tp: int
    fp: int
    fn: int


class AllMatches(MatchCounts):
    rows: int
    wholly_right: float | None


class WrongAttributes(TypedDict):
    id: str
    text: str
    type: str
    gold: list[str]
    predicted: list[str]


class AttributeScores(TypedDict, total=False):
    match: str
    attributes_given: bool
    attributes: dict[str, MatchCounts]
    attributes_overall: AllMatches
    wrong_attributes: list[WrongAttributes]


class ConstantBaseline(TypedDict):
    """The score of always predicting `answer`, or of predicting at random if `answer` is empty."""

    title: str
    answer: list[str]
    metric: str
    value: float


class UpstreamErrors(TypedDict):
    upstream: str
    gold: str
    rows: int
    errors: int
    error_rate: float
    most_often: str | None


class KeywordRates(TypedDict):
    label: str
    word: str
    rows: int
    predicted: float | None
    gold: float | None


class HeadScores(AttributeScores, total=False):
    """The keys that a head may add to a result."""

    trivial: ConstantBaseline
    chance: float
    positions: dict[str, dict[str, float]]
    labels: dict[str, LabelScores]
    macro_f1_labels: int
    averaged_labels: list[str]
    without_probability: int
    differing_tokens: int
    confusion: dict[str, dict[str, int]]
    most_confused: list[Confusion]
    upstream_labels: list[UpstreamErrors]
    keywords: list[KeywordRates]


class ConfusionMatrix(NamedTuple):
    """`counts` is indexed by gold, then by prediction. Its last column counts the unusable answers."""

    labels: list[str]
    counts: list[list[int]]


def divide_or_none(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def compute_rates(tp: int, fp: int, fn: int) -> PrecisionRecallF1:
    """Return the rates for true positives `tp`, false positives `fp` and false negatives `fn`."""
    return PrecisionRecallF1(
        precision=divide_or_none(tp, tp + fp),
        recall=divide_or_none(tp, tp + fn),
        f1=divide_or_none(2 * tp, 2 * tp + fp + fn),
    )


def format_rates(rates: PrecisionRecallF1) -> list[str]:
    return [format_percent(rates["precision"]), format_percent(rates["recall"]), format_percent(rates["f1"])]
