"""The definition of a mode, and its options."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import NON_EMPTY, ConfigModel, Name, NonEmptyModel, Proportion, UpstreamLabel
from goldspec.config.policy import Policy
from goldspec.heads.categorical import CategoricalHead
from goldspec.stages.stage import Step


class Band(NonEmptyModel):
    at_least: float = float("-inf")
    below: float = float("inf")


class ModeOptions(ConfigModel):
    """The options of all modes. `Mode.options` lists those that a mode accepts."""

    priority: list[UpstreamLabel] = Field(
        [], description="For `hierarchical`: upstream labels, highest first."
    )
    min_share: Proportion = Field(
        0, description="For `majority`: a smaller share of the votes is `ambiguous`."
    )
    min_probability: Proportion = Field(0, description="For `weighted`: a lower probability is `ambiguous`.")
    bands: Annotated[dict[Name, Band], NON_EMPTY] = Field(
        {}, description="For `threshold`: `{label: {at_least: x, below: y}}`."
    )


@dataclass(frozen=True)
class Mode:
    """A rule that selects the gold from a row's upstream labels.

    Attributes:
        description: The entry in the policy reference.
        options: The fields of `ModeOptions` that the mode accepts.
        cell_type: How a label cell is parsed.
        get_label_names: Returns the labels, if the mode defines them instead of upstream.
    """

    description: str
    build_step: Callable[[ModeOptions, Policy, CategoricalHead], Step]
    options: tuple[str, ...] = ()
    validate: Callable[[ModeOptions, Policy], ConfigErrors] = lambda options, policy: ()
    cell_type: Literal["labels", "set", "votes", "number"] = "labels"
    get_label_names: Callable[[ModeOptions], list[str]] | None = None


def list_example_labels(policy: Policy, head: CategoricalHead) -> list[str]:
    """Return one upstream label for each gold, other than the neutral label, for the page's examples."""
    neutral = head.label_space.get_spelling(policy.get("neutral", {}).get("label", ""))
    return [names[0] for names in head.label_space.members.values() if names and names[0] != neutral]
