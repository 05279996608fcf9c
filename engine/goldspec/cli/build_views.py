"""Terminal output of the commands that build and inspect fixtures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Final

from goldspec.artifacts.manifest import is_multihead
from goldspec.cli.terminal import print_lines, print_table
from goldspec.errors import format_list
from goldspec.text.names import format_gold
from goldspec.text.number_formats import format_count, format_percent

if TYPE_CHECKING:
    from goldspec.analysis.diff import Diff
    from goldspec.analysis.explain import Gold, HeadExplanation, RowExplanation
    from goldspec.analysis.review import ReviewItem
    from goldspec.artifacts.manifest import Manifest
    from goldspec.table.row_table import State

_REVIEW_PREVIEW_ROWS = 5


def print_build(manifest: Manifest, directory: Path) -> None:
    splits = manifest["splits"]
    reasons = list(dict.fromkeys(reason for counts in splits.values() for reason in counts["dropped"]))
    names = list(manifest["heads"]) if is_multihead(manifest) else []
    rows = [
        [split, f"{counts['seen']:,}", f"{counts['kept']:,}", format_percent(counts["keep_rate"])]
        + [format_count(counts["dropped"].get(reason, 0)) for reason in reasons]
        + [format_count(counts["heads"][name]["kept"]) for name in names]
        for split, counts in splits.items()
    ]
    columns = ["split", "seen", "kept", "keep rate", *reasons, *(f"{name} golds" for name in names)]
    print_table(f"{manifest['policy']} -> {directory}", columns, rows)
    decisions: list[object] = []
    for split, counts in splits.items():
        if duplicates := [f"{kind} {count:,}" for kind, count in counts["found_and_kept"].items() if count]:
            print_lines(f"{split} keeps rows with repeated texts: {', '.join(duplicates)}")
        for name, head_counts in counts["heads"].items():
            subject = f"{split} ({name})" if names else split
            if corrections := head_counts.get("corrections"):
                decisions += corrections.values()
                outcomes = {
                    "corrected": corrections["corrected"],
                    "confirmed": corrections["confirmed"],
                    "unused (an earlier stage drops the row)": corrections["unused"],
                }
                if parts := [f"{count:,} {outcome}" for outcome, count in outcomes.items() if count]:
                    print_lines(f"{subject} has decisions: {', '.join(parts)}")
            if empty_labels := [label for label, count in head_counts["labels"].items() if not count]:
                print_lines(f"{subject} has no rows for {format_list(empty_labels, 10)}")
    if decisions and not any(decisions):
        print_lines("The corrections contain no decisions.")
    if corpus := manifest.get("corpus"):
        print_lines(
            f"corpus: {corpus['kept']:,} of {corpus['seen']:,} rows kept; "
            f"{corpus['removed_by_id']:,} removed by id, {corpus['removed_by_text']:,} by text"
        )


def print_check(problems_by_policy: Mapping[str, list[str]]) -> None:
    for name, problems in problems_by_policy.items():
        status = "stale" if problems else "up to date"
        print_lines(f"{name}: {status}", *(f"  {problem}" for problem in problems))


def print_explanations(rows: Sequence[RowExplanation]) -> None:
    for row in rows:
        title = f"{row['id']} in {row['split']} ({row['place']})"
        lines = [(field, _format_state({field: value})) for field, value in row["state"].items()]
        if heads := row.get("heads"):
            print_table(title, ["", ""], lines, 2)
            for name, head in heads.items():
                print_lines("")
                print_table(
                    f"Head {name}", ["", ""], [_format_votes(head), *_format_stages(head, "excluded")], 2
                )
            print_lines("")
            print_table("Record", ["", ""], _format_stages(row, "dropped"), 2)
        else:
            print_table(title, ["", ""], [*lines, _format_votes(row), *_format_stages(row, "dropped")], 2)
        if similar_rows := [
            [
                other["kind"],
                other["id"],
                other["split"],
                _format_record(other["gold"]),
                other["reason"] or "kept",
                _format_state(other["state"]),
            ]
            for other in row["same_text"]
        ]:
            print_lines("")
            columns = ["relation", "id", "split", "gold", "outcome", "text"]
            print_table("Rows with the same or a similar text", columns, similar_rows, 6)


def _format_votes(row: HeadExplanation) -> tuple[str, str]:
    votes = zip(row["labels"], row["votes"], strict=True)
    labels = [f"{label} ({count} votes)" if count > 1 else label for label, count in votes]
    return "upstream", ", ".join(labels) or "no label"


def _format_stages(row: HeadExplanation, drop_verb: str) -> list[tuple[str, str]]:
    gold, reason = _format_record(row["gold"] or []), row["reason"]
    result = f"{drop_verb} as {reason}" if reason else f"kept, with the gold {gold}"
    return [*((stage["stage"], stage["did"]) for stage in row["stages"]), ("result", result)]


def _format_record(gold: Gold) -> str:
    if isinstance(gold, dict):
        return "; ".join(f"{name}={format_gold(value)}" for name, value in gold.items())
    return format_gold(gold)


def _format_state(state: State) -> str:
    return " / ".join(
        value if isinstance(value, str) else " ".join(f"({key}) {text}" for key, text in value.items())
        for value in state.values()
    )


def print_diff(result: Diff) -> None:
    _print_changes(f"{result['a']} -> {result['b']}", result)
    for name, head in result.get("heads", {}).items():
        print_lines("")
        if head["comparable"] and not (head["prompt"]["differs"] or head["enum"]["reordered"]):
            print_lines(f"Head {name}: no row changed, and scores can be compared.")
        else:
            _print_changes(f"Head {name}", head)


def _print_changes(title: str, result: Diff) -> None:
    changes: Final = ("gained", "lost", "relabelled", "reworded")
    rows = [
        [split, f"{diff['kept']['a']:,}", f"{diff['kept']['b']:,}", *(f"{diff[key]:,}" for key in changes)]
        for split, diff in result["splits"].items()
    ]
    print_table(title, ["split", "kept before", "kept after", *changes], rows)
    enum = result["enum"]
    if "heads" in result:
        subject, name_changes = "Heads", {"added": result["heads_added"], "removed": result["heads_removed"]}
    else:
        subject, name_changes = "Enum", {"added": enum["added"], "removed": enum["removed"]}
    parts = [f"{change} {', '.join(names)}" for change, names in name_changes.items() if names]
    if enum["reordered"]:
        parts.append("reordered")
    prompt_status = "the question or descriptions differ" if result["prompt"]["differs"] else "unchanged"
    print_lines("", f"{subject}: {'; '.join(parts) or 'unchanged'}.", f"Prompt: {prompt_status}.")
    for split, diff in result["splits"].items():
        verdict = (
            "can be compared" if diff["comparable"] else f"cannot be compared: {'; '.join(diff['why_not'])}"
        )
        print_lines("", f"{split}: scores {verdict}.")
        for verb, reasons in (("gained from", diff["gained_from"]), ("lost to", diff["lost_to"])):
            for reason, count in reasons.items():
                print_lines(f"  {count:,} {verb} {reason}")
        # Whole records have too many distinct pairs, so each head lists its own.
        for change in () if "heads" in result else diff["relabellings"]:
            print_lines(f"  {change['rows']:,} relabelled from {change['from']} to {change['to']}")
        if rows := [
            [example["change"], example["id"], example["a"], example["b"], _format_state(example["state"])]
            for example in diff["examples"]
        ]:
            print_table("", ["example", "id", "before", "after", "text"], rows, 5)


def print_review(items: Sequence[ReviewItem], sheet: Path | None, head: str | None) -> None:
    rows = [
        [item["id"], item["split"], format_gold(item["gold"]), format_gold(item["suggested"] or "")]
        for item in items[:_REVIEW_PREVIEW_ROWS]
    ]
    title = f"{sheet} lists {len(items):,} {'row' if len(items) == 1 else 'rows'}. Top rows:"
    print_table(title, ["id", "split", "gold", "suggested"], rows, 4)
    value = f"{{file: {sheet}, head: {head}}}" if head else sheet
    print_lines("", f'Fill in the "decision" column, then add to the policy: corrections: {value}')
