"""Format the rows that changed between two runs, for `compare --changes` and `gate`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from goldspec.evaluation.changed_rows import Answer, RowExample
from goldspec.evaluation.results import Comparison
from goldspec.text.report_table import ReportTable


class RowFormatter(NamedTuple):
    """Formats example rows.

    Attributes:
        format_id: Formats a row's id.
        format_text: Formats an input, a gold or an answer.
        show_values: Whether to include golds and usable answers.
        show_text: Whether to include inputs, and invalid replies, which may repeat the input.
    """

    format_id: Callable[[str], str] = str
    format_text: Callable[[str], str] = str
    show_values: bool = True
    show_text: bool = True

    def format_columns(self, examples: Sequence[RowExample]) -> dict[str, list[str]]:
        """Return the cells of `examples` by column title. `Error` is omitted if each error is 0 or 1."""
        columns = {"Id": [self.format_id(example["id"]) for example in examples]}
        if self.show_values:
            columns["Expected"] = [self.format_text(example["expected"]) for example in examples]
        if any(example["reference"] for example in examples):
            columns["Reference"] = [self.format_answers(example["reference"]) for example in examples]
        columns["New"] = [self.format_answers(example["run"]) for example in examples]
        errors = [example["errors"] for example in examples]
        if not {error for pair in errors for error in pair} <= {0, 1}:
            columns["Error"] = [" to ".join(f"{error:.3g}" for error in pair) for pair in errors]
        if self.show_text:
            columns["Text"] = [self.format_text(example["text"]) for example in examples]
        return columns

    def format_answers(self, answers: Sequence[Answer]) -> str:
        """Format the answers of a row's repeats, with their counts if there are several."""
        counts = Counter[str]()
        for answer in answers:
            counts[self._format_answer(answer)] += answer["count"]
        return ", ".join(f"{text} x{count}" if counts.total() > 1 else text for text, count in counts.items())

    def _format_answer(self, answer: Answer) -> str:
        value, status = answer["value"], answer["status"]
        if status == "ok":
            outcome = "(correct)" if answer["is_correct"] else "(incorrect)"
            return self.format_text(value) if self.show_values else outcome
        is_quoted = status == "invalid" and self.show_text
        return f"{self.format_text(value)} ({status})" if is_quoted else f"({status})"


def iter_change_tables(comparison: Comparison) -> Iterator[ReportTable]:
    for change in comparison.get("changes", []):
        name = "/".join(filter(None, [change["policy"], change["head"]]))
        header = ["Id", "Expected", change["reference"], change["run"], "Text"]
        for key in ("regressed", "improved"):
            count, columns = change[key]["count"], RowFormatter().format_columns(change[key]["examples"])
            columns.pop("Error", None)
            rows = list(zip(*columns.values(), strict=True))
            row_count = "1 row" if count == 1 else f"{count:,} rows"
            title = f"{name}: {change['run']} {key} from {change['reference']} on {row_count}"
            suffix = f" ({len(rows):,} shown)" if len(rows) < count else ""
            yield ReportTable(title + suffix, header if rows else [], rows, len(header))
