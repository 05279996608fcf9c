"""The stage that drops rows with a low crowd confidence."""

import polars as pl
from pydantic import Field

from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import NonEmptyModel
from goldspec.config.policy import Policy
from goldspec.heads.base import Head
from goldspec.stages.stage import Stage, Step

_COLUMNS = {"label": "confidence", "span": "span_confidence"}
_SUBJECTS = {"label": "its label", "span": "any of its spans"}


class ConfidenceConfig(NonEmptyModel):
    label: float | None = Field(None, description="The minimum confidence in the label.")
    span: float | None = Field(None, description="The minimum confidence in each span.")

    @property
    def thresholds(self) -> dict[str, float]:
        return {key: threshold for key, threshold in self if threshold is not None}


def _build_step(config: ConfidenceConfig, policy: Policy, head: Head) -> Step:
    thresholds = config.thresholds.items()
    is_low = [(pl.col(_COLUMNS[key]) < threshold).fill_null(True) for key, threshold in thresholds]
    clauses = [f"in {_SUBJECTS[key]} is below {threshold:g} or blank" for key, threshold in thresholds]
    return Step(
        f"Drop a row when the confidence {', or '.join(clauses)} (`low_confidence`).",
        {"low_confidence": pl.any_horizontal(is_low)},
        alternatives={
            f"confidence.{key}: {alternative:g}": config.model_copy(update={key: alternative})
            for key, threshold in thresholds
            for alternative in _list_alternatives(threshold)
        },
    )


def _list_alternatives(threshold: float) -> list[float]:
    default_thresholds = (
        (0.5, 0.6, 0.7, 0.8, 0.9, 1) if threshold <= 1 else (threshold * 0.75, threshold * 1.25)
    )
    return sorted({threshold, *default_thresholds})


def _validate_config(config: ConfidenceConfig, policy: Policy, head: Head) -> ConfigErrors:
    for key in config.thresholds:
        if any(_COLUMNS[key] not in source.columns.model_fields_set for source in policy.sources):
            yield (key,), f"confidence.{key} needs columns.{_COLUMNS[key]} in every source.", "upstream"


CONFIDENCE = Stage(
    key="confidence",
    description="Drops a row whose label or spans have a confidence that is blank or below the threshold.",
    config_type=ConfidenceConfig,
    scope="rows",
    build_step=_build_step,
    reasons={"low_confidence": "The confidence is blank or below the threshold."},
    validate=_validate_config,
)
