"""The modes that aggregate votes: `majority` and `weighted`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.heads.categorical import CategoricalHead
from goldspec.stages.mode import Mode, ModeOptions, list_example_labels
from goldspec.stages.stage import Step
from goldspec.table.row_table import IS_KEPT, RowTable

_VOTES = pl.col("votes")
_IS_TIED_VOTE = _VOTES.list.sort().list.get(-2, null_on_oob=True) == _VOTES.list.max()


def _build_majority_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    min_share = options.min_share
    description = "Select the label with the most votes. Drop a row where the top labels are tied (`tie`)"
    description += f", or have under {min_share * 100:g}% of the votes (`ambiguous`)." if min_share else "."
    first, second = [*list_example_labels(policy, head), *head.label_space.names, "", ""][:2]
    return Step(
        description,
        {"tie": _IS_TIED_VOTE, "ambiguous": _VOTES.list.max() / _VOTES.list.sum() < min_share},
        {"gold": pl.col("labels").list.get(_VOTES.list.arg_max())},
        examples=[[first] * 3, [first, second, second], [first, second]],
        alternatives=_build_option_variants(options, "min_share", [0, 0.6, 0.7, 0.8, 0.9, 1]),
    )


def _build_option_variants(options: ModeOptions, key: str, values: list[float]) -> dict[str, ModeOptions]:
    return {
        f"mode.{key}: {value:g}": options.model_copy(update={key: value})
        for value in sorted({getattr(options, key), *values})
    }


MAJORITY = Mode(
    "The label with the most votes: repeats in a list, count columns, or rows that share an id. "
    "Equal counts are a `tie`.",
    _build_majority_step,
    options=("min_share",),
    cell_type="votes",
)


def _build_weighted_step(options: ModeOptions, policy: Policy, head: CategoricalHead) -> Step:
    probability, min_probability = pl.col("probability"), options.min_probability
    description = (
        "Estimate each rater's confusion matrix from all of a source's votes, and select the most probable "
        "label. Drop a row where two are equally probable (`tie`)"
    )
    description += (
        f", or where its probability is under {min_probability:g} (`ambiguous`)." if min_probability else "."
    )
    note = "Raters are weighted by all the votes, so adding or removing any can change other rows' gold."
    floored_probability = (probability * 1000).floor().clip(0, 999) / 1000
    return Step(
        description,
        {"tie": pl.col("is_tied"), "ambiguous": probability < min_probability},
        {"gold": pl.col("top_label")},
        claims=[Claim("That the gold is what most raters said", False, note)],
        alternatives=_build_option_variants(options, "min_probability", [0, 0.8, 0.9, 0.99]),
        add_columns=partial(_add_top_labels, head.has_fixed_labels),
        explanation=pl.format(
            "selected {}, with a probability of {} or more", "top_label", floored_probability
        ),
        compute_statistics=partial(_compare_with_majority, head.label_space.golds),
    )


def _validate_weighted(options: ModeOptions, policy: Policy) -> ConfigErrors:
    if not all(source.has_raters for source in policy.sources):
        yield (
            (),
            "mode weighted needs the raters. Set columns.rater or columns.votes, or use majority.",
            "upstream",
        )


def _add_top_labels(allow_unvoted_labels: bool, rows: RowTable) -> RowTable:
    """Add each case's most probable `top_label`, its `probability`, and whether it `is_tied`."""
    case_counts = rows.table.group_by("source", "case").len("rows")
    votes = rows.votes.filter(_VOTES > 0)
    top_labels = pl.concat(
        _estimate_top_labels(votes.join(source_counts, on="case"), allow_unvoted_labels)
        for source_counts in case_counts.partition_by("source")
    )
    cases = rows.cases.with_row_index("case").join(top_labels, on="case", how="left", maintain_order="left")
    return replace(rows, cases=cases.drop("case"))


def _estimate_top_labels(votes: pl.DataFrame, allow_unvoted_labels: bool) -> pl.DataFrame:
    """Return `top_label`, `probability` and `is_tied` for each case in one source's `votes`."""
    import numpy as np

    from goldspec.metrics.raters import estimate_label_probabilities

    items, names = votes.select("case", "rows").unique("case").sort("case"), votes["label"].unique().sort()
    indexed_votes = votes.select(
        "votes",
        item=pl.col("case").rank("dense") - 1,
        rater=pl.col("rater").to_physical().rank("dense") - 1,
        label=pl.col("label").cast(pl.Enum(names)).to_physical(),
    )
    probabilities = estimate_label_probabilities(indexed_votes, items["rows"].to_numpy())
    if not allow_unvoted_labels:
        has_vote = np.zeros(probabilities.shape, bool)
        has_vote[indexed_votes["label"], indexed_votes["item"]] = True
        probabilities = np.where(has_vote, probabilities, -1)
    maxima = probabilities.max(axis=0)
    return items.select(
        "case",
        top_label=names.gather(probabilities.argmax(axis=0)),
        probability=maxima,
        is_tied=(probabilities == maxima).sum(axis=0) > 1,
    )


def _compare_with_majority(
    golds: Mapping[str, str], rows: RowTable, cases: pl.DataFrame
) -> dict[str, dict[str, object]]:
    """Count the kept rows whose gold `differs` from the majority's, and whose tied vote was `settled`."""
    majority = pl.col("upstream").list.get(_VOTES.list.arg_max(), null_on_oob=True)
    is_tied_vote, is_decided = _IS_TIED_VOTE.fill_null(False), ~pl.col("is_tied")
    outcomes = cases.select(
        differs=~is_tied_vote & is_decided & (majority.replace(golds) != pl.col("top_label").replace(golds)),
        settled=is_tied_vote & is_decided,
    )
    kept = rows.table.filter(IS_KEPT)
    return {
        split: {"weighing": outcomes[kept.filter(split=split)["case"]].sum().row(0, named=True)}
        for split in rows.splits
    }


WEIGHTED = Mode(
    "The most probable label under a model of each rater's errors. Needs `columns.rater` or `columns.votes`.",
    _build_weighted_step,
    options=("min_probability",),
    validate=_validate_weighted,
    cell_type="votes",
)
