"""The stage that overrides the gold of individual rows from corrections files, and counts the changes."""

from dataclasses import dataclass

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import Name, OneOrMore, Text
from goldspec.config.file_checks import validate_file_options
from goldspec.config.file_options import FileOptions
from goldspec.config.policy import Policy
from goldspec.errors import format_suggestion, quote_value
from goldspec.heads.base import Head
from goldspec.heads.categorical import require_categorical
from goldspec.prompts.default_prompt import DefaultPrompt
from goldspec.sources.corrections import DROP, match_decisions, read_decisions
from goldspec.sources.formats.table import reject_rows
from goldspec.stages.stage import Stage, Step
from goldspec.table.row_table import RowTable
from goldspec.text.normalization import normalize_name

_DECISION, _STATED_GOLD, _PREVIOUS = pl.col("decision"), pl.col("stated_gold"), pl.col("previous")
# For these drop reasons, `gold` is undefined.
_UNDECIDED_REASONS = ["tie", "ambiguous"]


class CorrectionsFile(FileOptions):
    file: Text = Field(description="The file.")
    head: Name | None = Field(None, description="With `heads`: the head that its decisions apply to.")


@dataclass(frozen=True)
class _Corrections:
    """Assigns a unique case index to each corrected row.

    Each such case has `id`, `note`, `location` and these columns:

    decision       the decision as text, in the enum's spelling
    corrected      the decision as a gold, or null if it drops the row
    stated_gold    the file's optional `gold` column
    previous_gold  the gold that the earlier stages selected
    previous       `previous_gold`, or the drop reason
    """

    files: list[CorrectionsFile]
    policy: Policy
    head: Head

    def build_step(self) -> Step:
        has_gold = ~pl.col("reason").is_in(_UNDECIDED_REASONS).fill_null(False)
        previous_gold = pl.when(has_gold).then(self.head.gold_text)
        note = "Not on a split whose signature has `corrected=`."
        return Step(
            "Apply the decisions in the corrections, which override the rules above. "
            "Drop a row that they reject (`rejected`).",
            {"rejected": _DECISION == DROP},
            {
                "gold": pl.coalesce("corrected", "gold"),
                "previous_gold": previous_gold,
                "previous": pl.coalesce(pl.format("({})", "reason"), previous_gold),
            },
            claims=[Claim("A comparison with results on upstream's own gold", False, note)],
            add_columns=self._add_decisions,
            overrides=_DECISION.is_not_null(),
            explanation=pl.when(_PREVIOUS == _DECISION)
            .then(pl.format("confirmed {}, in {}", _DECISION, "location"))
            .otherwise(pl.format("corrected {} to {}, in {}", _PREVIOUS, _DECISION, "location"))
            + pl.when(pl.col("note") != "").then(": " + pl.col("note")).otherwise(pl.lit("")),
            compute_statistics=self._compute_statistics,
        )

    def _add_decisions(self, rows: RowTable) -> RowTable:
        decisions = pl.concat(
            read_decisions(self.policy.resolve_path("corrections", file.file), file.to_read_options())
            for file in self.files
        )
        template = DefaultPrompt({self.head.name: self.head}, rows.fields)
        decisions = match_decisions(decisions, rows, template.format_state())
        decisions = _deduplicate_decisions(self._parse_decisions(decisions.rename({"gold": "stated_gold"})))
        if decisions.height:
            states = rows.select(decisions.select("row_index"), "state")
            is_allowed = self.head.allows_gold(pl.col("corrected")) | (_DECISION == DROP)
            _reject_decisions(decisions.hstack(states).filter(~is_allowed), self.head.disallowed_gold_error)
        return rows.add_per_row_cases(decisions)

    def _parse_decisions(self, decisions: pl.DataFrame) -> pl.DataFrame:
        is_drop = decisions["decision"].str.to_lowercase() == DROP
        golds = self.head.parse_golds(decisions["decision"].set(is_drop, None))
        choices = [*self.head.get_label_space().enum, DROP]
        reject_rows(
            None,
            decisions.filter(~is_drop, golds.is_null()),
            lambda row: (
                f"the decision {quote_value(row['decision'])} is not {self.head.gold_requirement}."
                + format_suggestion(row["decision"], choices)
            ),
        )
        decisions = decisions.with_columns(corrected=golds)
        self._check_labels_not_remapped(decisions)
        return decisions.with_columns(decision=self.head.format_gold(pl.col("corrected")).fill_null(DROP))

    def _check_labels_not_remapped(self, decisions: pl.DataFrame) -> None:
        """Reject inherited decisions whose label this policy's `map` renames."""
        depths, label_map = self.policy.document.depths, self.policy.config.map
        if label_map and depths["corrections",] != depths["map",]:
            golds = require_categorical(self.head, "map").label_space.golds
            renamed = [name for name, gold in golds.items() if name != gold]
            is_renamed = pl.concat_list("corrected").list.eval(pl.element().is_in(renamed)).list.any()
            cause = (
                "has the decision {decision}, which this policy's map renames. "
                "Set corrections in this policy."
            )
            _reject_decisions(decisions.filter(is_renamed), cause)

    def _compute_statistics(self, rows: RowTable, cases: pl.DataFrame) -> dict[str, dict[str, object]]:
        decided_cases = cases.with_row_index("case").filter(_DECISION.is_not_null()).drop("reason", "gold")
        is_applied = pl.col("gold").is_not_null() | pl.col("reason").eq_missing("rejected")
        decided = rows.table.select("split", "case", is_applied=is_applied).join(
            decided_cases, on="case", maintain_order="left"
        )
        self._check_stated_golds(decided.filter("is_applied", _STATED_GOLD != ""))
        return {
            split: {"corrections": _count_decisions(decided.filter(split=split))} for split in rows.splits
        }

    def _check_stated_golds(self, decided: pl.DataFrame) -> None:
        """Reject decisions whose normalized `stated_gold` differs from `previous_gold`."""
        matches_stated_gold = [
            normalize_name(stated) in (normalize_name(previous), normalize_name(gold or previous))
            for stated, previous, gold in decided.select(_STATED_GOLD, _PREVIOUS, "previous_gold").iter_rows()
        ]
        mismatched_decisions = decided.filter(~pl.Series(matches_stated_gold, dtype=pl.Boolean))
        mismatched_decisions = mismatched_decisions.with_columns(
            gold=self.head.parse_golds(mismatched_decisions["stated_gold"])
        )
        cause = (
            "had the gold {stated_gold} when this was decided, and now has {previous}. "
            "Update or remove the decision."
        )
        _reject_decisions(mismatched_decisions.filter(self.head.gold_text.ne_missing(_PREVIOUS)), cause)


def _count_decisions(decided: pl.DataFrame) -> dict[str, object]:
    applied = decided.filter("is_applied")
    changed = applied.filter(_PREVIOUS != _DECISION)
    changes = (
        changed.group_by(_PREVIOUS, _DECISION).len().sort(-pl.col("len").cast(int), _PREVIOUS, _DECISION)
    )
    return {
        "corrected": changed.height,
        "confirmed": applied.height - changed.height,
        "unused": decided.height - applied.height,
        "changes": [{"from": old, "to": new, "rows": count} for old, new, count in changes.iter_rows()],
    }


def _deduplicate_decisions(decisions: pl.DataFrame) -> pl.DataFrame:
    """Keep one decision per row, preferring one with a `stated_gold`. Raise if a row's decisions conflict."""
    decisions = decisions.sort("row_index", _STATED_GOLD == "", maintain_order=True)
    stated_gold = _STATED_GOLD.str.to_lowercase()
    is_conflict = (_DECISION.first().over("row_index") != _DECISION) | (
        (stated_gold != "") & (stated_gold != stated_gold.first().over("row_index"))
    )
    conflicts = decisions.with_columns(first_location=pl.col("location").first().over("row_index")).filter(
        is_conflict
    )
    _reject_decisions(conflicts, "has a conflicting decision at {first_location}. Keep one.")
    return decisions.unique("row_index", keep="first", maintain_order=True)


def _reject_decisions(decisions: pl.DataFrame, cause: str) -> None:
    """Raise an error if `decisions` is not empty. Each `{column}` in `cause` becomes its quoted value."""
    template = "the id {id} " + cause
    reject_rows(
        None,
        decisions,
        lambda row: template.format_map({column: quote_value(value) for column, value in row.items()}),
        show_count=True,
    )


def _validate_files(files: list[CorrectionsFile], policy: Policy, head: Head) -> ConfigErrors:
    for index, file in enumerate(files):
        yield from (((index, *path), message) for path, message, *_ in validate_file_options(file))


CORRECTIONS = Stage[list[CorrectionsFile]](
    key="corrections",
    description="A table of `id` and `decision`, or a list of such files. A decision is a label of the enum "
    "or `(drop)`, and overrides the stages above. "
    "`{file: FILE, ...}` takes `head` and a source's "
    "parsing keys.",
    config_type=OneOrMore[Text | CorrectionsFile],
    scope="cases",
    build_step=lambda files, policy, head: _Corrections(files, policy, head).build_step(),
    reasons={"rejected": "A correction drops it."},
    is_head_specific=True,
    validate=_validate_files,
    normalize=lambda files: [
        CorrectionsFile.model_construct(file=file) if isinstance(file, str) else file for file in files
    ],
    list_files=lambda files: [file.file for file in files],
)
