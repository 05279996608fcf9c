"""The multiple-choice head, whose answer is the letter of one of the row's options."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from goldspec.config.claim import Claim
from goldspec.config.policy import Policy
from goldspec.config.source import OPTIONS
from goldspec.heads.base import RunContext
from goldspec.heads.categorical import CategoricalHead
from goldspec.heads.metric import ACCURACY
from goldspec.metrics.results import ConstantBaseline, HeadScores
from goldspec.sources.columns.options import parse_option_targets
from goldspec.sources.formats.table import DataError
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.row_table import IS_KEPT, RowTable
from goldspec.text.markdown import format_code
from goldspec.text.normalization import parse_option
from goldspec.text.number_formats import format_percent
from goldspec.text.report_table import ReportTable

_LETTER_IS_POSITION = "a letter is only a position among the row's own options"
_OPTIONS = pl.col("state").struct[OPTIONS]


@dataclass(frozen=True)
class MultipleChoiceHead(CategoricalHead):
    """`may_have_index_answers` is set for predictions that were made without a recorded prompt."""

    may_have_index_answers: bool = False

    type = "options"
    is_ordered = True
    metrics = (ACCURACY,)
    has_fixed_labels = False
    stage_restriction = f"a question with options: {_LETTER_IS_POSITION}"
    claims = (
        Claim("Accuracy above chance", True, "State chance with it."),
        Claim("Anything about a letter as a class, such as macro-F1", False, "A letter is only a position."),
    )

    def get_stages(self) -> dict[str, object]:
        return dict.fromkeys(["mode", "corrections", "unknown"])

    def get_mode_error(self, mode_name: str, cell_type: str) -> str | None:
        if mode_name in ("hierarchical", "agree", "threshold"):
            return f"does not apply to {self.stage_restriction}"
        return super().get_mode_error(mode_name, cell_type)

    @property
    def _unsupported_column_roles(self) -> set[str]:
        return set()

    def _parse_labels(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        return parse_option_targets(batch, context)

    def finalize_targets(self, targets: Targets, context: TargetContext) -> Targets:
        if targets.columns.filter("has_label")["bad_options"].all():
            raise DataError(
                context.location,
                "no label cell names one of two or more options by its letter. "
                'Set "names" for indexes, columns.option_keys for keys, or columns.label_is: text.',
            )
        return targets

    def resolve_from_rows(
        self, policy: Policy, rows: RowTable, names: Sequence[str] | None, file_labels: Iterable[str]
    ) -> Self:
        """Use the letters of the row with the most options as the labels."""
        return self.resolve(policy, pl.Series(dtype=rows.state_dtype).struct[OPTIONS].struct.fields)

    @property
    def drop_rules(self) -> dict[str, str]:
        return {
            "bad_options": "with fewer than two options, or whose gold names none of them"
        } | super().drop_rules

    def allows_gold(self, gold: pl.Expr) -> pl.Expr:
        return pl.any_horizontal(
            (gold == letter) & _OPTIONS.struct[letter].is_not_null() for letter in self.labels
        )

    @property
    def state_dtypes(self) -> dict[str, pl.DataType]:
        return {OPTIONS: pl.Struct(dict.fromkeys(self.labels, pl.String))}

    @property
    def answer_description(self) -> str:
        return (
            f"It also receives the row's {format_code(OPTIONS)}, and answers under {format_code(self.name)} "
            f"with an option's letter, from {format_code(self.labels[0])} to {format_code(self.labels[-1])}."
        )

    @property
    def answer_instruction(self) -> str:
        return "Answer with the letter of one option."

    def get_option_texts(self) -> dict[str, pl.Expr]:
        """Return each option's text, without a prefix such as `A)` if all of the row's options have one."""
        options = {letter: _OPTIONS.struct[letter] for letter in self.labels}
        prefixes = {letter: rf"(?i)^\s*(\({letter}\)|{letter}\)|{letter}[.:]\s)\s*" for letter in options}
        has_prefixes = pl.all_horizontal(
            text.str.contains(prefixes[letter]).fill_null(True) for letter, text in options.items()
        )
        return {
            letter: pl.when(has_prefixes).then(text.str.replace(prefixes[letter], "")).otherwise(text)
            for letter, text in options.items()
        }

    def append_state_fields(self, text: pl.Expr) -> pl.Expr:
        lines = [f"{letter}) " + option for letter, option in self.get_option_texts().items()]
        return pl.concat_str(text + "\n", *lines, separator="\n", ignore_nulls=True)

    def compute_trivial_baseline(
        self, label_counts: Mapping[str, int], row_count: int, chance: float | None
    ) -> ConstantBaseline:
        """Return the best constant letter if its accuracy exceeds `chance`, and otherwise `chance`."""
        constant = super().compute_trivial_baseline(label_counts, row_count, chance) | {
            "title": "Best constant answer"
        }
        if constant["value"] > round(chance or 0, 12):
            return constant
        return ConstantBaseline(title="Chance", answer=[], metric=ACCURACY.key, value=chance or 0)

    def adapt_to_run(self, context: RunContext) -> Self:
        return replace(super().adapt_to_run(context), may_have_index_answers=not context.has_prompt)

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        """An answer is a letter, an option's text, or both."""
        answer = pl.col("answer")
        letters = rows["answer"].str.to_uppercase()
        non_letter_rows = rows.with_row_index().filter(answer != "", ~letters.is_in(self.labels))
        options_struct = pl.struct(text.alias(letter) for letter, text in self.get_option_texts().items())
        parsed_letters = [
            parse_option(text, {letter: option for letter, option in options.items() if option is not None})
            for text, options in non_letter_rows.select(answer, options_struct).iter_rows()
        ]
        largest_number = rows.select(answer.cast(pl.Int64, strict=False).max()).item() or 0
        if None in parsed_letters and largest_number <= len(self.labels):
            self.decode_labels(rows["answer"], location)  # rejects bare indexes
        letters = letters.scatter(non_letter_rows["index"], pl.Series(parsed_letters, dtype=pl.String))
        predictions = letters.cast(pl.Enum(self.labels), strict=False).to_physical().cast(pl.Int64)
        rows = rows.with_columns(prediction=predictions, is_usable=predictions.is_not_null())
        if self.may_have_index_answers:
            self._reject_ambiguous_numbers(rows.filter("is_usable"), location)
        return rows

    def _reject_ambiguous_numbers(self, rows: pl.DataFrame, location: str) -> None:
        """Raise if every answer matched an option's text, but could also be a 0-based or 1-based index."""
        numbers = rows["answer"].cast(pl.Float64, strict=False)
        for base in (1, 0):
            indexes = numbers - base
            if indexes.is_in(list(map(float, range(len(self.labels))))).fill_null(False).all():
                if (indexes != rows["prediction"]).any():
                    raise DataError(
                        location,
                        "every answer could be either an option's text or an option's index. "
                        "Replace the answers with the options' letters.",
                    )
                return

    def score_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """An option with the same text as the gold is correct too."""
        is_same_text = self._get_text(pl.col("prediction")).eq_missing(self._get_text(pl.col("expected")))
        return super().score_rows(rows).with_columns(pl.col("is_correct") | is_same_text)

    def compute_split_statistics(self, rows: RowTable) -> dict[str, dict[str, object]]:
        """Add `chance`, and `duplicate_options`: the rows where a second option has the gold's text."""
        if (kept := rows.table.filter(IS_KEPT)).is_empty():
            return {}
        gold_text = self._get_text(pl.col("gold").to_physical())
        match_count = pl.sum_horizontal(
            text.str.strip_chars() == gold_text for text in self.get_option_texts().values()
        )
        flags = rows.select(kept, "split", "option_count", is_duplicate=match_count > 1)
        groups = flags.group_by("split").agg(
            pl.len(), pl.sum("is_duplicate"), pl.col("option_count").value_counts()
        )
        statistics: dict[str, dict[str, object]] = {}
        for split, row_count, duplicate_count, widths in groups.iter_rows():
            expected_correct = math.fsum(width["count"] / width["option_count"] for width in widths)
            statistics[split] = {"chance": expected_correct / row_count}
            if duplicate_count:
                statistics[split]["duplicate_options"] = duplicate_count
        return statistics

    def get_page_context(self) -> dict[str, object]:
        intro = (
            "Each row has its own options. A label is an option's letter, which denotes only its position."
        )
        section = {"intro": intro, "has_percentages": True}
        return super().get_page_context() | {"label_section": section, "own_options": True}

    def _get_text(self, option_index: pl.Expr) -> pl.Expr:
        return pl.concat_list(self.get_option_texts().values()).list.get(option_index).str.strip_chars()

    def _summarize_positions(self, rows: pl.DataFrame) -> HeadScores:
        options = pl.sum_horizontal(_OPTIONS.struct.unnest().is_not_null())
        positions = {
            letter: {
                "gold": int((rows["expected"] == index).sum()) / rows.height,
                "chosen": int((rows["prediction"] == index).sum()) / rows.height,
            }
            for index, letter in enumerate(self.labels)
        }
        return {"chance": rows.select((1 / options).mean()).item(), "positions": positions}

    def _build_label_table(self, summary: HeadScores) -> ReportTable:
        rows = [
            [letter, format_percent(rates["gold"]), format_percent(rates["chosen"])]
            for letter, rates in summary["positions"].items()
        ]
        return ReportTable("Per position", ["Letter", "Gold", "Chosen"], rows)
