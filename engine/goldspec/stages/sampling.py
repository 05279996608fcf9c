"""The stages that select rows by a seeded hash, which is the same on every machine."""

from itertools import accumulate
from typing import Annotated

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import NON_EMPTY, Name, SplitName, Text
from goldspec.config.policy import Policy
from goldspec.errors import format_suggestion, quote_value
from goldspec.heads.base import Head
from goldspec.stages.stage import Stage, Step
from goldspec.text.markdown import format_code
from goldspec.text.names import get_split_name_error

_RowCount = Annotated[int, Field(ge=1, le=2**32 - 1)]
HoldoutConfig = Annotated[dict[Name, Annotated[float, Field(gt=0, lt=1)]], NON_EMPTY]
CapConfig = Annotated[dict[SplitName, _RowCount | Text], NON_EMPTY]
SampleConfig = Annotated[dict[SplitName, _RowCount], NON_EMPTY]

_SPLIT = pl.col("split").cast(pl.String)
_ORDINAL_RANK = pl.col("rank").rank("ordinal")


def _build_holdout_step(fractions: HoldoutConfig, policy: Policy, head: Head) -> Step:
    upper_bounds = zip(fractions, accumulate(fractions.values()), strict=True)
    new_splits = [
        pl.when(pl.col("text_fraction") < bound).then(pl.lit(split)) for split, bound in upper_bounds
    ]
    clauses = ", ".join(f"about {fractions[split] * 100:g}% to {format_code(split)}" for split in fractions)
    key = "group" if any(source.has_groups for source in policy.sources) else "text"
    return Step(
        f"Move train rows by the SHA-256 of their {key} under seed {policy.config.seed}: {clauses}. "
        f"Rows with the same {key} move together.",
        assignments={"split": pl.coalesce(*new_splits, _SPLIT)},
        splits=["train"],
    )


def _validate_holdout(fractions: HoldoutConfig, policy: Policy, head: Head) -> ConfigErrors:
    if sum(fractions.values()) >= 1:
        yield (), "the fractions of holdout must add up to less than 1."
    for split in fractions:
        if error := get_split_name_error(split):
            yield (split,), f"{quote_value(split)} cannot name a split: {error}."


HOLDOUT = Stage(
    key="holdout",
    description="`{new split: fraction}` moves that fraction of `train` to it. "
    "Groups, or else equal texts, stay together.",
    config_type=HoldoutConfig,
    scope="hashed",
    build_step=_build_holdout_step,
    validate=_validate_holdout,
)


def _build_cap_step(config: CapConfig, policy: Policy, head: Head) -> Step:
    caps = {split: cap for split, cap in config.items() if split != "head"}
    gold = pl.col(f"gold.{head.name}" if policy.head_policies else "gold")
    label_count = pl.when(gold.is_not_null()).then(pl.len().over("split", gold))
    limits = {
        split: label_count.min().over("split") if cap == "smallest" else cap for split, cap in caps.items()
    }
    is_over_cap = [(split == _SPLIT) & (_ORDINAL_RANK.over("split", gold) > limits[split]) for split in caps]
    sizes = {
        split: "as many as its rarest label has" if cap == "smallest" else f"{cap:,}"
        for split, cap in caps.items()
    }
    clauses = ", ".join(f"{size} in {format_code(split)}" for split, size in sizes.items())
    label = f"{format_code(head.name)} label" if policy.head_policies else "label"
    return Step(
        f"Keep each {label}'s rows of lowest rank under seed {policy.config.seed}: {clauses}. "
        "Drop the rest (`over_cap`).",
        {"over_cap": gold.is_not_null() & pl.any_horizontal(is_over_cap)},
        splits=list(caps),
        claims=[
            Claim(
                f"That the label distribution of {format_code(split)} is upstream's", False, "It is capped."
            )
            for split in caps
        ],
    )


def _validate_cap(config: CapConfig, policy: Policy, head: Head) -> ConfigErrors:
    if config.keys() == {"head"}:
        yield (), "cap needs a split and its size, such as {train: 1000}."
    for split, cap in config.items():
        if isinstance(cap, str) and cap != "smallest" and split != "head":
            message = f'cap.{split} must be an integer or "smallest", not {quote_value(cap)}.'
            yield (split,), message + format_suggestion(cap, ["smallest"])


CAP = Stage(
    key="cap",
    description="`{split: N or smallest}` keeps the N lowest ranks of each label. "
    "With `heads`, the key `head` names one.",
    config_type=CapConfig,
    scope="ranked",
    build_step=_build_cap_step,
    reasons={"over_cap": "Its label has enough rows of lower rank."},
    is_head_specific=True,
    validate=_validate_cap,
)


def _build_sample_step(sizes: SampleConfig, policy: Policy, head: Head) -> Step:
    is_excluded = [(split == _SPLIT) & (_ORDINAL_RANK.over("split") > size) for split, size in sizes.items()]
    clauses = ", ".join(f"{size:,} in {format_code(split)}" for split, size in sizes.items())
    return Step(
        f"Keep the rows of lowest rank under seed {policy.config.seed}: {clauses}. "
        "Drop the rest (`not_sampled`).",
        {"not_sampled": pl.any_horizontal(is_excluded)},
        splits=list(sizes),
    )


SAMPLE = Stage(
    key="sample",
    description="`{split: N}` keeps the N lowest ranks of the split.",
    config_type=SampleConfig,
    scope="ranked",
    build_step=_build_sample_step,
    reasons={"not_sampled": "Its split has enough rows of lower rank."},
)
