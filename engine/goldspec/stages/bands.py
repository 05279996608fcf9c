"""The `threshold` mode, which bins a number into labelled bands."""

import math
from itertools import combinations

import polars as pl

from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.errors import quote_value
from goldspec.heads.categorical import CategoricalHead
from goldspec.stages.mode import Band, Mode, ModeOptions
from goldspec.stages.stage import Step
from goldspec.text.markdown import format_code


def _build_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    value = pl.col("labels").list.first().cast(pl.Float64)
    bands = {head.label_space.get_spelling(label): band for label, band in options.bands.items()}
    gold = pl.coalesce(
        pl.when(value.is_between(band.at_least, band.below, "left")).then(pl.lit(label))
        for label, band in bands.items()
    )
    clauses = "; ".join(f"{format_code(label)} {_format_band(band)}" for label, band in bands.items())
    bounds = sorted({bound for band in bands.values() for _, bound in band if math.isfinite(bound)})
    return Step(
        f"Select the label by the row's value: {clauses}. Drop a value in no band (`ambiguous`).",
        {"ambiguous": gold.is_null()},
        {"gold": gold},
        examples=[[f"{bound:.15g}"] for bound in bounds[:6]],
    )


def _format_band(band: Band) -> str:
    bounds = {"from": band.at_least, "below": band.below}
    return " and ".join(f"{word} {bound:.15g}" for word, bound in bounds.items() if math.isfinite(bound))


def _validate_options(options: ModeOptions, policy: Policy) -> ConfigErrors:
    if not options.bands:
        yield (), "mode threshold needs bands, such as {high: {at_least: 0.5}, low: {below: 0.5}}."
    if any(source.has_column_per_label or source.has_raters for source in policy.sources):
        yield (), "mode threshold needs columns.labels to be one numeric column.", "upstream"
    for label, band in options.bands.items():
        if band.at_least >= band.below:
            yield (
                ("bands", label),
                f"the band {quote_value(label)} is empty: at_least must be less than below.",
            )
    for (first_label, first), (label, second) in combinations(options.bands.items(), 2):
        if first.at_least < second.below and second.at_least < first.below:
            yield ("bands", label), f"the bands {quote_value(first_label)} and {quote_value(label)} overlap."
            return


THRESHOLD = Mode(
    "The band that contains the number in the labels column. A number in no band is `ambiguous`.",
    _build_step,
    options=("bands",),
    validate=_validate_options,
    cell_type="number",
    get_label_names=lambda options: list(options.bands),
)
