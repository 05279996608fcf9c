"""`diff`: the differences between two policies' fixtures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import polars as pl

from goldspec.artifacts.fixtures import ConvertedRows
from goldspec.artifacts.manifest import Change
from goldspec.heads.base import Head
from goldspec.prompts.default_prompt import DefaultPrompt
from goldspec.sources.resolvers.parts import Data
from goldspec.table.row_table import IS_KEPT, State, drop_null_options
from goldspec.text.names import sort_splits
from goldspec.workflows.conversion import Conversion, convert
from goldspec.workflows.loader import PolicyLike

_MAX_EXAMPLES = 3
_IN_A, _IN_B = pl.col("gold").is_not_null(), pl.col("gold_b").is_not_null()
_CHANGES = {
    "gained": ~_IN_A & _IN_B,
    "lost": _IN_A & ~_IN_B,
    "relabelled": pl.col("gold") != pl.col("gold_b"),
    "reworded": _IN_A & _IN_B & (pl.col("state_hash") != pl.col("state_hash_b")),
}


class Example(TypedDict):
    change: str
    id: str
    state: State
    a: str
    b: str


class SplitDiff(TypedDict):
    kept: dict[str, int]
    gained: int
    lost: int
    relabelled: int
    reworded: int
    gained_from: dict[str, int]
    lost_to: dict[str, int]
    relabellings: list[Change]
    examples: list[Example]
    digest: dict[str, str | None]
    comparable: bool
    why_not: list[str]


class EnumDiff(TypedDict):
    added: list[str]
    removed: list[str]
    reordered: bool


class Diff(TypedDict):
    """If either policy has `heads`: the changes to whole records, with each shared head's in `heads`."""

    a: str
    b: str
    enum: EnumDiff
    prompt: dict[str, str | bool]
    comparable: bool
    splits: dict[str, SplitDiff]
    heads: NotRequired[dict[str, "Diff"]]
    heads_added: NotRequired[list[str]]
    heads_removed: NotRequired[list[str]]


def diff(a: PolicyLike | Conversion, b: PolicyLike | Conversion, data: Data = None) -> Diff:
    """Return the changes from `a` to `b`, matching rows by split and id.

    Args:
        a: The earlier policy or conversion.
        b: The later policy or conversion.
        data: A local copy of the upstream data, as for `convert`.
    """
    old, new = ((side if isinstance(side, Conversion) else convert(side, data)).converted for side in (a, b))
    if not (old.task.is_multihead or new.task.is_multihead):
        return _diff_head(old, new)
    heads = {name: _diff_head(old.heads[name], new.heads[name]) for name in old.heads if name in new.heads}
    added, removed = ([name for name in side.heads if name not in heads] for side in (new, old))
    has_same_heads = not (added or removed) and old.task.is_multihead == new.task.is_multihead
    causes = [] if has_same_heads else ["the heads differ"]
    for name in heads:
        changes = _iter_head_changes(old.task.heads[name], new.task.heads[name], heads[name]["enum"])
        causes += [f"{change} in {name}" for change in changes]
    old_rows, new_rows = _select_records(old, new), _select_records(new, old)
    record_diff = _diff_rows(old, new, old_rows, new_rows, _diff_enums([], []), causes)
    return record_diff | {"heads": heads, "heads_added": added, "heads_removed": removed}


def _diff_head(old: ConvertedRows, new: ConvertedRows) -> Diff:
    enum_diff = _diff_enums(old.head.get_label_space().enum, new.head.get_label_space().enum)
    causes = list(_iter_head_changes(old.head, new.head, enum_diff))
    old_rows = _select_outcomes(old, _format_gold(old.head, new.head))
    return _diff_rows(
        old, new, old_rows, _select_outcomes(new, _format_gold(new.head, old.head)), enum_diff, causes
    )


def _diff_rows(
    old: ConvertedRows,
    new: ConvertedRows,
    old_rows: pl.DataFrame,
    new_rows: pl.DataFrame,
    enum_diff: EnumDiff,
    head_changes: list[str],
) -> Diff:
    old_digests, new_digests = old.compute_digests(), new.compute_digests()
    rows = old_rows.join(
        new_rows, on=["split", "id"], how="full", suffix="_b", coalesce=True, maintain_order="left_right"
    )
    splits = {}
    for split in sort_splits({*old.splits, *new.splits}):
        digests = {"a": old_digests.get(split), "b": new_digests.get(split)}
        splits[split] = _diff_split(rows.filter(split=split), old, new, digests, head_changes)
    old_prompt, new_prompt = (DefaultPrompt(side.task.heads).digest for side in (old, new))
    return {
        "a": old.policy.name,
        "b": new.policy.name,
        "enum": enum_diff,
        "prompt": {"a": old_prompt, "b": new_prompt, "differs": old_prompt != new_prompt},
        "comparable": all(split_diff["comparable"] for split_diff in splits.values()),
        "splits": splits,
    }


def _diff_enums(old: Sequence[str], new: Sequence[str]) -> EnumDiff:
    return {
        "added": [label for label in new if label not in old],
        "removed": [label for label in old if label not in new],
        "reordered": [label for label in old if label in new] != [label for label in new if label in old],
    }


def _iter_head_changes(old: Head, new: Head, enum_diff: EnumDiff) -> Iterator[str]:
    """Yield the differences between two heads that make their scores incomparable."""
    if enum_diff["added"] or enum_diff["removed"]:
        yield "the enums differ"
    if old.clear_targets().identity != new.clear_targets().identity:
        yield "the heads differ"
    elif old.identity != new.identity and enum_diff["reordered"]:
        yield "the label order differs"


def _format_gold(head: Head, other: Head) -> pl.Expr:
    # A gold's description, such as "spam (true)", is comparable only between heads of one type.
    return head.gold_description if head.type == other.type else head.gold_text


def _select_records(converted: ConvertedRows, other: ConvertedRows) -> pl.DataFrame:
    """Return the outcomes of whole records, whose gold covers only the heads shared with `other`."""
    golds = []
    for name in sorted(converted.heads.keys() & other.heads.keys()):
        gold = pl.when(IS_KEPT).then(_format_gold(converted.task.heads[name], other.task.heads[name]))
        golds.append(
            f"{name}=" + converted.heads[name].rows.table.select(gold).to_series().fill_null("(excluded)")
        )
    table = converted.rows.table.with_columns(gold=pl.concat_str(golds or [pl.lit("(kept)")], separator="; "))
    return _select_outcomes(replace(converted, rows=replace(converted.rows, table=table)), pl.col("gold"))


def _select_outcomes(converted: ConvertedRows, gold: pl.Expr) -> pl.DataFrame:
    return converted.rows.select(
        converted.rows.table,
        "row_index",
        "id",
        "reason",
        split=pl.col("split").cast(pl.String),
        gold=pl.when(IS_KEPT).then(gold),
        state_hash=pl.concat_str(converted.rows.texts, separator="\x1f").hash(),
    )


def _diff_split(
    rows: pl.DataFrame,
    old: ConvertedRows,
    new: ConvertedRows,
    digests: dict[str, str | None],
    head_changes: list[str],
) -> SplitDiff:
    changed = {change: rows.filter(condition) for change, condition in _CHANGES.items()}
    causes = [*head_changes, *(f"rows are {change}" for change in changed if changed[change].height)]
    is_comparable = digests["a"] == digests["b"]
    pair_counts = changed["relabelled"].group_by("gold", "gold_b").len()
    pair_counts = pair_counts.sort("len", "gold", "gold_b", descending=[True, False, False])
    return {
        "kept": {"a": rows["gold"].count(), "b": rows["gold_b"].count()},
        "gained": changed["gained"].height,
        "lost": changed["lost"].height,
        "relabelled": changed["relabelled"].height,
        "reworded": changed["reworded"].height,
        "gained_from": _count_reasons(changed["gained"]["reason"]),
        "lost_to": _count_reasons(changed["lost"]["reason_b"]),
        "relabellings": [{"from": a, "to": b, "rows": count} for a, b, count in pair_counts.iter_rows()],
        "examples": [
            _build_example(change, row, old, new)
            for change, changed_rows in changed.items()
            for row in changed_rows.head(_MAX_EXAMPLES).to_dicts()
        ],
        "digest": digests,
        "comparable": is_comparable,
        "why_not": [] if is_comparable else causes or ["the spans or the state's fields differ"],
    }


def _count_reasons(reasons: pl.Series) -> dict[str, int]:
    """Count the drop reasons. A null, for a row that the other policy lacks in this split, is `absent`."""
    counts = reasons.cast(pl.String).fill_null("absent").alias("reason").value_counts()
    return dict(counts.sort("count", "reason", descending=[True, False]).iter_rows())


def _build_example(change: str, row: Mapping[str, Any], old: ConvertedRows, new: ConvertedRows) -> Example:
    converted, row_index = (
        (old, row["row_index"]) if row["row_index_b"] is None else (new, row["row_index_b"])
    )
    state = converted.rows.select(pl.DataFrame({"row_index": [row_index]}), "state").item()
    return {
        "change": change,
        "id": row["id"],
        "state": drop_null_options(state),
        "a": row["gold"] or f"({row['reason'] or 'absent'})",
        "b": row["gold_b"] or f"({row['reason_b'] or 'absent'})",
    }
