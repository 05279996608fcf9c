"""The stages that have no policy key: dropping unusable rows, and using the parsed cell as the gold."""

import polars as pl

from goldspec.config.policy import Policy
from goldspec.heads.base import Head
from goldspec.stages.stage import Stage, Step
from goldspec.text.markdown import format_code


def _build_reading_step(config: object, policy: Policy, head: Head) -> Step:
    sentences, drops = [], {}
    conditions = [
        f"{format_code(column)} is {' or '.join(map(format_code, values))}"
        for source in policy.sources
        for column, values in source.where.items()
    ]
    if conditions:
        sentences.append(
            f"Keep only rows whose {', and whose '.join(conditions)}. Drop the others (`filtered`)."
        )
        drops["filtered"] = pl.col("is_filtered")
    if pattern := head.config.gold_pattern:
        sentences.append(f"Extract the label from its cell with {format_code(pattern)}.")
    if policy.get("unknown") == "drop" and (pattern or head.is_open_ended):
        sentences.append("Drop a row whose label cell cannot be parsed (`unparsed`).")
        drops["unparsed"] = pl.col("is_unparsed")
    sentences.append("Drop a row whose state is blank (`empty_text`) or that has no label (`unlabeled`).")
    drops |= {"empty_text": pl.col("is_blank"), "unlabeled": ~pl.col("has_label")}
    for reason, rule in head.drop_rules.items():
        sentences.append(f"Drop a row {rule} (`{reason}`).")
        drops[reason] = pl.col(reason)
    return Step(" ".join(sentences), drops)


READING = Stage(
    key="reading",
    description="Always runs. Drops the rows that cannot be used.",
    config_type=None,
    scope="rows",
    build_step=_build_reading_step,
    reasons={
        "filtered": "The row does not match `where`.",
        "empty_text": "Every state field is blank.",
        "unlabeled": "The row has no label.",
        "unparsed": "The label cell does not match `gold_pattern`, or is not a value of the head's type.",
        "bad_span": "A span's text is not at its offset.",
        "bad_options": "The row has fewer than two options, or its gold names none.",
        "required": "The row lacks the gold of another head, which is required.",
    },
    default=True,
)

TARGET = Stage[object](
    key="target",
    description="For a head without labels, takes the parsed cell as the gold.",
    config_type=None,
    scope="cases",
    build_step=lambda config, policy, head: Step(assignments={"gold": head.select_gold(pl.col("labels"))}),
    default=True,
    is_head_specific=True,
)
