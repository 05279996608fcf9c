"""The registry of stages, in the order in which they run."""

from typing import Any

from goldspec.stages.confidence import CONFIDENCE
from goldspec.stages.corrections import CORRECTIONS
from goldspec.stages.labels import ENUM, MAP, NEUTRAL, PRUNE, UNKNOWN
from goldspec.stages.modes import MODE
from goldspec.stages.near_leaks import NEAR_LEAKS
from goldspec.stages.reading import READING, TARGET
from goldspec.stages.repeats import CONFLICTS, DUPLICATES, LEAKS
from goldspec.stages.sampling import CAP, HOLDOUT, SAMPLE
from goldspec.stages.stage import Stage, Step

STAGES: list[Stage[Any]] = [
    HOLDOUT,
    READING,
    CONFIDENCE,
    TARGET,
    NEUTRAL,
    MODE,
    MAP,
    PRUNE,
    CORRECTIONS,
    ENUM,
    UNKNOWN,
    CONFLICTS,
    DUPLICATES,
    LEAKS,
    NEAR_LEAKS,
    CAP,
    SAMPLE,
]

REASONS = {reason: description for stage in STAGES for reason, description in stage.reasons.items()}

Plan = list[tuple[Stage[Any], Step]]
