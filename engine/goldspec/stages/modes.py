"""The registry of modes, the modes that read a list of labels, and the `mode` stage."""

import math
from dataclasses import replace
from typing import Annotated

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import RegistryKey
from goldspec.config.labels import LabelSpace
from goldspec.config.policy import Policy
from goldspec.errors import quote_value
from goldspec.heads.base import Head
from goldspec.heads.categorical import CategoricalHead
from goldspec.stages.bands import THRESHOLD
from goldspec.stages.mode import Mode, ModeOptions, list_example_labels
from goldspec.stages.stage import Stage, Step
from goldspec.stages.votes import MAJORITY, WEIGHTED
from goldspec.text.markdown import format_code, format_code_list

_LABELS = pl.col("labels")


def _build_strict_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    examples = list_example_labels(policy, head)
    return Step(
        "Select the row's only label. Drop a row that has more than one (`ambiguous`).",
        {"ambiguous": _LABELS.list.len() > 1},
        {"gold": _LABELS.list.first()},
        examples=[examples[:1], examples[:2]],
    )


def _build_hierarchical_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    labels, examples = head.label_space, list_example_labels(policy, head)
    ranks = _rank_labels([labels.get_spelling(label) for label in options.priority], labels)
    row_ranks = _LABELS.list.eval(pl.element().replace_strict(ranks, return_dtype=pl.UInt32))
    order = format_code_list(sorted(labels.names, key=ranks.__getitem__))
    note = "A fixed order selects it, not the labellers."
    return Step(
        f"Select the row's label that comes first in this order: {order}.",
        assignments={"gold": _LABELS.list.get(row_ranks.list.arg_min())},
        examples=[examples[:1], examples[:2]],
        claims=[Claim("That the gold is a row's main label", False, note)],
    )


def _rank_labels(priority: list[str], labels: LabelSpace) -> dict[str, int]:
    """Rank upstream's labels by `priority`, then in enum order, with pruned labels last."""
    priority_indexes = {label: index for index, label in enumerate(priority)}
    enum_indexes = {gold: index for index, gold in enumerate(labels.enum)}

    def get_sort_key(label: str) -> tuple[bool, float, float]:
        gold = labels.golds[label]
        return gold in labels.pruned, priority_indexes.get(label, math.inf), enum_indexes.get(gold, math.inf)

    return {label: rank for rank, label in enumerate(sorted(labels.golds, key=get_sort_key))}


def _build_agree_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    golds = _LABELS.list.eval(pl.element().replace(dict(head.label_space.golds)))
    examples = list_example_labels(policy, head)
    merged_pairs = [names[:2] for names in head.label_space.members.values() if len(names) > 1]
    return Step(
        "Keep a row whose labels all map to one label. Drop any other (`ambiguous`).",
        {"ambiguous": golds.list.n_unique() > 1},
        {"gold": _LABELS.list.first()},
        examples=[examples[:1], *merged_pairs[:1], examples[:2]],
    )


def _build_all_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    examples = list_example_labels(policy, head)
    removes_neutral = policy.get("neutral", {}).get("colabel") == "remove"
    is_altered = bool(head.label_space.pruned or policy.config.map or removes_neutral)
    note = (
        "The policy prunes, merges or removes some of them." if is_altered else "Every row keeps its labels."
    )
    return Step(
        "Keep all of the row's labels, in the enum's order. An all-zero row or `[]` is the empty set.",
        assignments={"gold": _LABELS},
        examples=[examples[:1], examples[1::-1]],
        claims=[
            Claim(
                "Micro-F1 and macro-F1 over the enum", True, "Say which. Accuracy counts only the exact set."
            ),
            Claim("Multi-label F1 on upstream's raw labels", not is_altered, note),
        ],
    )


MODES = {
    "strict": Mode("The row's only label. More than one is `ambiguous`.", _build_strict_step),
    "hierarchical": Mode(
        "The first in `priority`, then in the enum's order. A pruned label ranks after every other.",
        _build_hierarchical_step,
        options=("priority",),
    ),
    "agree": Mode("The label that all the row's labels map to. Otherwise `ambiguous`.", _build_agree_step),
    "all": Mode("Every label, for a `set` head, whose default it is.", _build_all_step, cell_type="set"),
    "majority": MAJORITY,
    "weighted": WEIGHTED,
    "threshold": THRESHOLD,
}

ModeName = Annotated[str, RegistryKey(MODES)]


class ModeConfig(ModeOptions):
    name: ModeName = Field(description="The mode.")


def _build_mode_step(config: ModeConfig, policy: Policy, head: CategoricalHead) -> Step:
    mode = MODES[config.name]
    step = mode.build_step(config, policy, head)
    *other_names, last_name = [name for name, other in MODES.items() if other.cell_type == mode.cell_type]
    comparable_modes = f"{', '.join(other_names)} or {last_name}" if other_names else last_name
    gold_kind = "multi-label" if mode.cell_type == "set" else config.name
    enum_size = f"{len(head.labels)}-label " if head.labels else ""
    claims = [
        Claim(
            f"Agreement with {gold_kind} gold on the {enum_size}enum",
            True,
            "State the conversion and the prune list with it; the signature does both.",
        ),
        Claim(
            f"A result that does not say which mode made its gold ({comparable_modes})",
            False,
            "Each mode and setting keeps different rows, so their scores are not comparable.",
        ),
    ]
    if mode.cell_type == "labels":
        claims.append(
            Claim("Multi-label F1 on upstream's raw labels", False, "Each fixture has exactly one gold.")
        )
    description = f"Mode {format_code(config.name)}. {step.description}"
    return replace(step, description=description, claims=[*claims, *step.claims])


def _validate_mode(config: ModeConfig, policy: Policy, head: CategoricalHead) -> ConfigErrors:
    mode = MODES[config.name]
    if error := head.get_mode_error(config.name, mode.cell_type):
        yield (), f"mode {config.name} {error}.", "head", "upstream"
    for key in sorted(config.model_fields_set - {"name", *mode.options}):
        yield (key,), f"mode {config.name} has no option {quote_value(key)}."
    yield from mode.validate(config, policy)


MODE = Stage[ModeConfig](
    key="mode",
    description="How the gold is selected from a row's upstream labels: "
    "`NAME`, or "
    "`{name: NAME, ...options}`.",
    config_type=ModeName | ModeConfig,
    scope="cases",
    build_step=_build_mode_step,
    reasons={"ambiguous": "The mode selects no single label.", "tie": "The vote is tied."},
    default="strict",
    is_head_specific=True,
    validate=_validate_mode,
    normalize=lambda config: ModeConfig.model_construct(name=config) if isinstance(config, str) else config,
)


def get_mode_config(policy: Policy, head: Head) -> ModeConfig | None:
    """Return the mode and its options, or None for a head that takes no mode."""
    return MODE.get_config(policy, head)
