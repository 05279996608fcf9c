"""The label stages before and after the mode: `neutral`, `map`, `prune`, `enum` and `unknown`."""

from collections import Counter
from typing import Literal

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import ConfigModel, UpstreamLabel
from goldspec.config.labels import has_prune_wildcard
from goldspec.config.policy import EnumConfig, MapConfig, Policy, PruneConfig
from goldspec.errors import format_suggestion, quote_value
from goldspec.heads.categorical import CategoricalHead
from goldspec.stages.mode import list_example_labels
from goldspec.stages.modes import MODES, get_mode_config
from goldspec.stages.stage import Stage, Step
from goldspec.text.markdown import format_code, format_code_list
from goldspec.text.normalization import normalize_name

_LABELS, _GOLD = pl.col("labels"), pl.col("gold")


class NeutralConfig(ConfigModel):
    label: UpstreamLabel = Field(description="Upstream's neutral label.")
    colabel: Literal["remove", "keep"] = Field(description="Whether to `remove` or `keep` it on such a row.")


def _build_neutral_step(config: NeutralConfig, policy: Policy, head: CategoricalHead) -> Step:
    neutral = head.label_space.get_spelling(config.label)
    examples = [[neutral], *([other, neutral] for other in list_example_labels(policy, head)[:1])]
    if config.colabel == "keep":
        return Step(f"Keep {format_code(neutral)} on a row that has other labels.", examples=examples)
    other_labels = _LABELS.list.filter(pl.element() != neutral)
    return Step(
        f"Remove {format_code(neutral)} from a row that has other labels. Keep it if it is the only one.",
        assignments={"labels": pl.when(_LABELS.list.len() > 1).then(other_labels).otherwise(_LABELS)},
        examples=examples,
    )


def _validate_neutral(config: NeutralConfig, policy: Policy, head: CategoricalHead) -> ConfigErrors:
    mode = get_mode_config(policy, head)
    if config.colabel == "remove" and mode and MODES[mode.name].cell_type == "votes":
        yield (
            ("colabel",),
            f"colabel: remove would override the vote of mode {mode.name}. Write keep.",
            "mode",
        )


NEUTRAL = Stage(
    key="neutral",
    description="Handles the neutral label on a row that also has other labels.",
    config_type=NeutralConfig,
    scope="cases",
    build_step=_build_neutral_step,
    is_head_specific=True,
    validate=_validate_neutral,
)


def _build_map_step(config: MapConfig, policy: Policy, head: CategoricalHead) -> Step:
    # This runs even without a map, to normalize the gold to the enum's spelling.
    golds = head.label_space.golds
    assignments = {"gold": head.rename_labels(_GOLD, dict(golds))}
    if not config:
        return Step(assignments=assignments)
    renamed = [name for name in head.label_space.names if normalize_name(golds[name]) != normalize_name(name)]
    groups: dict[str, list[str]] = {}
    for name in renamed:
        groups.setdefault(golds[name], []).append(name)
    clauses = "; ".join(f"{format_code_list(names)} to {format_code(gold)}" for gold, names in groups.items())
    claim = Claim(
        "A comparison with results on upstream's own labels", False, "Labels are renamed or merged."
    )
    return Step(
        f"Rename the selected label: {clauses or 'none changes'}. Any other keeps its name.",
        assignments=assignments,
        examples=[[name] for name in renamed[:1]],
        claims=[claim],
    )


def _validate_map(config: MapConfig, policy: Policy, head: CategoricalHead) -> ConfigErrors:
    target_counts = Counter(key for names in config.values() for key in set(map(normalize_name, names)))
    for gold, names in config.items():
        for name in names:
            if target_counts[normalize_name(name)] > 1:
                yield (gold,), f"map assigns {quote_value(name)} to more than one label. Keep it under one."


MAP = Stage(
    key="map",
    description="`{new: [old, ...]}` renames the selected label, once. "
    '`new: "*"` takes every label that the map does not name.',
    config_type=MapConfig,
    scope="cases",
    build_step=_build_map_step,
    default={},
    is_head_specific=True,
    validate=_validate_map,
)


def _build_prune_step(config: object, policy: Policy, head: CategoricalHead) -> Step:
    labels = head.label_space
    if not labels.pruned:
        return Step()
    example = [name for name in labels.names if labels.golds[name] in labels.pruned][:1]
    subject = "the labels outside the enum" if has_prune_wildcard(policy) else format_code_list(labels.pruned)
    rule = head.get_prune_rule(subject)
    return Step(
        rule.description,
        rule.drops,
        rule.assignments,
        examples=[example, [*example, *list_example_labels(policy, head)[:1]]],
        claims=[Claim(f"Anything about {subject}", False, "No fixture has a pruned label as its gold.")],
    )


def _validate_prune(config: object, policy: Policy, head: CategoricalHead) -> ConfigErrors:
    if has_prune_wildcard(policy) and not policy.config.enum:
        yield (), 'prune "*" means every label outside the enum, so it needs a written enum.', "enum"


PRUNE = Stage(
    key="prune",
    description="Drops the rows whose gold, after `map`, is one of these labels, or removes them from a set. "
    'A list, or `{label: reason}` for the page. `"*"` is every label outside the written enum.',
    config_type=PruneConfig,
    scope="cases",
    build_step=_build_prune_step,
    reasons={"pruned": "The gold is a pruned label."},
    is_head_specific=True,
    validate=_validate_prune,
)

ENUM = Stage[EnumConfig](
    key="enum",
    description="The answer's labels in order, as a list or `{label: description}`. "
    "Default: upstream's names after `map` and `prune`, sorted if only the rows give them.",
    config_type=EnumConfig,
    scope="cases",
    build_step=lambda *_: Step(),
    is_head_specific=True,
)


def _build_unknown_step(action: str, policy: Policy, head: CategoricalHead) -> Step:
    if head.is_open_ended:  # the reader applies `action` to the cells that it cannot parse
        return Step()

    def format_error(golds: list[str]) -> str:
        gold = next(label for label in golds if label not in head.labels)
        return (
            f"the label {quote_value(gold)} is not in the enum.{format_suggestion(gold, head.labels)} "
            'Correct the row, add the label to the policy, or set "unknown: drop".'
        )

    drops = {"not_in_enum": pl.concat_list(_GOLD).list.eval(~pl.element().is_in(head.labels)).list.any()}
    if action == "drop":
        return Step("Drop a row whose gold is outside the enum (`not_in_enum`).", drops)
    return Step("Stop with an error if a gold is outside the enum.", drops, format_error=format_error)


UNKNOWN = Stage(
    key="unknown",
    description="What a gold outside the enum, or a cell that does not parse, causes: "
    "an `error` that names the row, or a `drop`.",
    config_type=Literal["error", "drop"],
    scope="cases",
    build_step=_build_unknown_step,
    reasons={"not_in_enum": "The gold is not in the enum."},
    default="error",
    is_head_specific=True,
)
