"""Format the checks of a gate for a terminal, an assertion message or a pull request."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from goldspec.evaluation.changed_rows import AnswerChange
from goldspec.evaluation.gate import Failure
from goldspec.evaluation.gate_results import Check, RunScore
from goldspec.evaluation.status import format_unusable_counts
from goldspec.heads.metric import Metric
from goldspec.reporting.change_tables import RowFormatter
from goldspec.text.markdown import collapse_whitespace, format_code_span, render_markdown_table
from goldspec.text.number_formats import format_p_value
from goldspec.text.report_table import ReportTable

_MAX_TEXT_LENGTH = 60


class ReportedCheck(NamedTuple):
    """A check, and how to show it. If `is_open_ended`, its golds and answers are row text."""

    check: Check
    metric: Metric
    is_open_ended: bool


def summarize_gate(checks: Sequence[ReportedCheck]) -> str:
    """Return one line with the verdict and the change in each failed check."""
    failed = [
        f"{check['policy']}/{check['head']}: {_format_scores(check, metric)} [{', '.join(check['failures'])}]"
        for check, metric, _ in checks
        if not check["passed"]
    ]
    return " ".join([_format_verdict(checks), *failed])


def render_gate_text(checks: Sequence[ReportedCheck]) -> list[str]:
    lines = []
    for reported in _sort_failed_first(checks):
        section = _Section(*reported, quote=collapse_whitespace, show_text=True)
        lines += [section.title, *(f"  {finding}" for finding in section.iter_findings()), ""]
        for table in section.iter_tables():
            lines += [f"  {table.title}", *(f"    {line}" for line in _align_columns(table)), ""]
    return [*lines, *_get_signatures(checks), _format_verdict(checks)]


def render_gate_markdown(checks: Sequence[ReportedCheck], show_text: bool) -> list[str]:
    """Return the report with all user text in code spans, where @mentions and URLs are inert too."""
    lines = [f"## {_format_verdict(checks)}", ""]
    for reported in _sort_failed_first(checks):
        section = _Section(*reported, quote=format_code_span, show_text=show_text)
        lines += [f"### {section.title}", "", *(f"- {finding}" for finding in section.iter_findings()), ""]
        for table in section.iter_tables():
            rows = render_markdown_table(table, lambda cell: cell.replace("|", "\\|"))
            lines += [f"{table.title}:", "", *rows, ""]
    return [*lines, "Signatures:", "", *(f"    {line}" for line in _get_signatures(checks))]


@dataclass(frozen=True)
class _Section:
    """The report of one check. `quote` formats user text, and `show_text` is whether to include row text."""

    check: Check
    metric: Metric
    is_open_ended: bool
    quote: Callable[[str], str]
    show_text: bool

    @property
    def title(self) -> str:
        name = self.quote(f"{self.check['policy']}/{self.check['head']}")
        return (
            f"{'PASS' if self.check['passed'] else 'FAIL'} {name}: {_format_scores(self.check, self.metric)}"
        )

    @property
    def _formatter(self) -> RowFormatter:
        show_values = self.show_text or not self.is_open_ended
        return RowFormatter(self.quote, self._format_text, show_values, self.show_text)

    def iter_findings(self) -> Iterator[str]:
        check = self.check
        yield from map(self._describe_failure, check["failures"])
        if check["passed"]:
            yield from self._iter_met_criteria()
        if count := check["decided_rows"]:
            yield f"The run stopped early, decided by its first {count:,} rows. The scores are partial."
        if check["reference"]:
            changed = f"{len(check['regressed']):,} regressed and {len(check['improved']):,} improved"
            yield f"Of {check['n']:,} rows, {changed}."
        if check["smallest_loss"]:
            yield f"The smallest detectable loss is about {self._format_size(check['smallest_loss'])}."
        counts = (
            f"{format_unusable_counts(run['statuses'])} in {self.quote(run['name'])}"
            for run in _get_runs(check)
        )
        yield f"Unusable answers: {'; '.join(counts)}."

    def _iter_met_criteria(self) -> Iterator[str]:
        check = self.check
        if check["margin"] is not None:
            yield f"The interval rules out a loss of {self._format_size(check['margin'])}."
        elif check["reference"]:
            yield f"Not significantly worse than the reference{self._format_p_value()}."
        if check["min_score"] is not None:
            yield f"The score meets the required {self.metric.format_value(check['min_score'])}."

    def _describe_failure(self, failure: Failure) -> str:
        check, runs = self.check, _get_runs(self.check)
        match failure:
            case "significant_loss":
                return f"Significantly worse than the reference{self._format_p_value()}."
            case "margin":
                return f"The interval does not rule out a loss of {self._format_size(check['margin'] or 0)}."
            case "undecided":
                return "Undecided: the run stopped before its sequential test decided this check."
            case "min_score":
                return f"The score is worse than the required {self.metric.format_value(check['min_score'])}."
            case "undefined_metric":
                names = " and ".join(self.quote(run["name"]) for run in runs if run["value"] is None)
                return f"The metric is undefined for {names}."
            case "missing_rows":
                counts = [
                    f"{count:,} from {self.quote(run['name'])}"
                    for run in runs
                    if (count := run["statuses"]["missing"])
                ]
                cause = (
                    " and ".join(counts) or f"the scores exclude {check['run']['unanswered']:,} of the rows"
                )
                return f"Answers are missing: {cause}. The gate requires an answer on every row."

    def iter_tables(self) -> Iterator[ReportTable]:
        """Yield the frequent wrong answers and the example rows. A check that passed lists only changes."""
        check = self.check
        if check["passed"] and not check["reference"]:
            return
        rows_name = "regressed rows" if check["reference"] else "incorrect rows"
        if check["changes"] and self._formatter.show_values:
            yield self._build_change_table(f"Most frequent answers on {rows_name}", check["changes"])
        if examples := check["examples"]:
            count = f"{len(examples)} of {len(check['regressed']):,}" if check["reference"] else "worst first"
            yield _build_table(
                f"{rows_name.capitalize()} ({count})", self._formatter.format_columns(examples)
            )
        if examples := check["improved_examples"]:
            title = f"Improved rows ({len(examples)} of {len(check['improved']):,})"
            yield _build_table(title, self._formatter.format_columns(examples))

    def _build_change_table(self, title: str, changes: Sequence[AnswerChange]) -> ReportTable:
        columns = {"Rows": [f"{change['rows']:,}" for change in changes]}
        if changes[0]["expected"] is not None:
            columns["Expected"] = [self._format_text(change["expected"] or "") for change in changes]
        columns["New"] = [self._formatter.format_answers([change["run"]]) for change in changes]
        return _build_table(title, columns)

    def _format_text(self, text: str) -> str:
        text = collapse_whitespace(text)
        shortened = text if len(text) <= _MAX_TEXT_LENGTH else f"{text[: _MAX_TEXT_LENGTH - 3]}..."
        return self.quote(shortened) if text else "(empty)"

    def _format_size(self, loss: float) -> str:
        return self.metric.format_difference(loss).removeprefix("+")

    def _format_p_value(self) -> str:
        return "" if self.check["p_value"] is None else f" ({format_p_value(self.check['p_value'])})"


def _format_verdict(checks: Sequence[ReportedCheck]) -> str:
    failed_count = sum(not reported.check["passed"] for reported in checks)
    counts = f" on {failed_count} of {len(checks)} checks" if len(checks) > 1 else ""
    return f"Gate failed{counts}." if failed_count else "Gate passed."


def _sort_failed_first(checks: Sequence[ReportedCheck]) -> list[ReportedCheck]:
    return sorted(checks, key=lambda reported: reported.check["passed"])


def _format_scores(check: Check, metric: Metric) -> str:
    title = metric.title + (" (lower is better)" if metric.lower_is_better else "")
    scores = " to ".join(metric.format_value(run["value"]) for run in _get_runs(check))
    if check["interval"] is None:
        return f"{title} {scores}"
    bounds = " to ".join(metric.format_difference(bound).removesuffix(" pts") for bound in check["interval"])
    return f"{title} {scores}, {metric.format_difference(check['difference'])} (95% interval {bounds})"


def _get_runs(check: Check) -> list[RunScore]:
    return [run for run in (check["reference"], check["run"]) if run]


def _get_signatures(checks: Sequence[ReportedCheck]) -> list[str]:
    """Return each distinct signature, prefixed by its run's name if the reference's differs."""
    lines = []
    for reported in checks:
        runs = _get_runs(reported.check)
        is_shared = runs[0]["signature"] == runs[-1]["signature"]
        lines += [("" if is_shared else f"{run['name']}: ") + run["signature"] for run in runs]
    return list(dict.fromkeys(map(collapse_whitespace, lines)))


def _build_table(title: str, columns: dict[str, list[str]]) -> ReportTable:
    return ReportTable(title, list(columns), list(zip(*columns.values(), strict=True)))


def _align_columns(table: ReportTable) -> list[str]:
    rows = [table.columns, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
