"""The commands that score predictions, and those of the baseline."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import goldspec
from goldspec.cli import score_views
from goldspec.cli.options import (
    DEFAULT_OUT,
    HeadOption,
    JsonOption,
    OutOption,
    PolicyArgument,
    SplitOption,
    print_result,
)
from goldspec.cli.score_options import add_score_options
from goldspec.cli.terminal import show_progress
from goldspec.errors import GoldspecError, quote_value
from goldspec.text.output_files import check_output_path, replace_file

_DEFAULT_HTML_ERROR_COUNT = 25
_BUILD_HELP = "A policy, or its build directory."
HtmlOption = Annotated[Path | None, Option(metavar="FILE", help="Also write the result as one HTML page.")]
RowsOption = Annotated[
    Path | None, Option(metavar="FILE", help="Also write each row's result: .csv, .jsonl, .parquet or .xlsx.")
]


@add_score_options
def score(
    policy: Annotated[str, Argument(metavar="POLICY", help=_BUILD_HELP)],
    predictions: Annotated[
        list[str],
        Argument(
            metavar="[NAME=]PREDICTIONS...",
            help="Runs, tables of id and answer, or Inspect or lm-eval logs. Two or more are compared.",
        ),
    ],
    by: Annotated[list[str] | None, Option(metavar="FIELD", help="Also score by this field of meta.")] = None,
    match: Annotated[
        str | None, Option(metavar="exact|fuzzy|generous", help="How partial attribute matches are scored.")
    ] = None,
    skip: Annotated[list[str] | None, Option(metavar="TYPE", help="Ignore this attribute type.")] = None,
    errors: Annotated[
        int | None, Option(metavar="N", min=0, help="Show up to N wrong labels and N wrong attributes.")
    ] = None,
    rows: RowsOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Score predictions against the built fixtures."""
    _check_html_path(html, rows)
    names, paths = parse_named_paths(predictions)
    error_count = _DEFAULT_HTML_ERROR_COUNT if html and errors is None else errors
    with show_progress("Scoring"):
        result = goldspec.score(
            policy,
            *paths,
            names=names,
            by=by,
            match=match,
            skip=skip,
            errors=error_count,
            rows=rows,
            **options,
        )
    if html:
        from goldspec.reporting.html import render_score_page

        _write_html(html, render_score_page(result))
    run_results = [result, *result["compared"]]
    for section in run_results + [
        section for run in run_results for section in run.get("heads", {}).values()
    ]:
        for key, examples in section.items():
            if key.startswith("wrong_") and isinstance(examples, list):
                del examples[errors or 0 :]
    print_result(result, as_json, score_views.print_score)


@add_score_options
def compare(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=_BUILD_HELP)],
    run: Annotated[
        list[str],
        Option(
            metavar="[NAME=]PATH",
            help="One file for all the policies, or a directory with one POLICY.jsonl per policy.",
        ),
    ],
    average: Annotated[
        bool, Option("--average", help="Rank by the unweighted mean over the policies.")
    ] = False,
    markdown: Annotated[
        bool, Option("--markdown", help="Print the table and the signatures as Markdown.")
    ] = False,
    changes: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Show up to N regressed and N improved rows against the first run."),
    ] = None,
    rows: RowsOption = None,
    html: HtmlOption = None,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Score every run under every policy, in one table."""
    _check_html_path(html, rows)
    if changes is not None and markdown and not (html or as_json):
        raise GoldspecError("--markdown quotes no row, so it cannot show --changes. Add --html FILE.")
    names, paths = parse_named_paths(run)
    with show_progress("Scoring"):
        comparison = goldspec.compare(
            policies, paths, names=names, average=average, rows=rows, changes=changes, **options
        )
    if html:
        from goldspec.reporting.html import render_comparison_page

        _write_html(html, render_comparison_page(comparison))
    print_result(
        comparison, as_json, score_views.print_markdown if markdown else score_views.print_comparison
    )


def baseline(
    policy: PolicyArgument,
    out: OutOption = DEFAULT_OUT,
    split: SplitOption = None,
    head: HeadOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a linear classifier on the train split, and score it."""
    with show_progress("Training"):
        result = goldspec.baseline(policy, out, split, head)
    print_result(result, as_json, score_views.print_score)


def predict(
    policy: PolicyArgument,
    texts: Annotated[
        list[str], Argument(metavar="TEXT...", help="One text, or the turns of a conversation.")
    ],
    out: OutOption = DEFAULT_OUT,
    head: HeadOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label texts with the trained baseline."""
    print_result(goldspec.predict(policy, *texts, out=out, head=head), as_json, score_views.print_predictions)


def parse_named_paths(arguments: Sequence[str]) -> tuple[list[str | None], list[str]]:
    """Split each [NAME=]PATH into names and paths. An existing path may itself contain "="."""
    pairs = [
        ("", "=", argument) if "=" not in argument or os.path.exists(argument) else argument.partition("=")  # noqa: PTH110
        for argument in arguments
    ]
    names = [name for name, _, _ in pairs if name]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise GoldspecError(f"two runs have the name {quote_value(duplicates[0])}. Run names must be unique.")
    return [name or None for name, _, _ in pairs], [path for _, _, path in pairs]


def _check_html_path(html: Path | None, rows: Path | None) -> None:
    if not html:
        return
    if html.suffix.lower() not in (".html", ".htm") and html.exists():
        raise GoldspecError(f"{html}: --html would overwrite a file that is not HTML.")
    if rows and os.path.realpath(rows) == os.path.realpath(html):
        raise GoldspecError(f"{html}: --html and --rows name the same file. Change one of them.")
    check_output_path(html)


def _write_html(html: Path, page: str) -> None:
    replace_file(html, page.encode(errors="replace"))
