"""The `gate` command. Exit statuses 0 and 1 are verdicts, so every error exits 2."""

import traceback
from typing import Annotated, Any

from typer import Argument, Exit, Option

import goldspec
from goldspec.cli.options import JsonOption
from goldspec.cli.score_commands import parse_named_paths
from goldspec.cli.score_options import add_score_options
from goldspec.cli.terminal import print_error, print_json, print_lines, show_progress
from goldspec.errors import GoldspecError


@add_score_options
def gate(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help="A policy, or its build directory.")],
    run: Annotated[
        list[str],
        Option(metavar="[NAME=]PATH", help="The run to check: a file, or a directory of POLICY.jsonl files."),
    ],
    reference: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]PATH", help="Fail if --run is significantly worse than this."),
    ] = None,
    margin: Annotated[
        float | None,
        Option(metavar="LOSS", help="Instead, fail unless a loss of this size, such as 0.02, is ruled out."),
    ] = None,
    min_score: Annotated[
        float | None, Option(metavar="SCORE", help="Fail if the score is worse than this, such as 0.9.")
    ] = None,
    errors: Annotated[
        int, Option(metavar="N", min=0, help="List up to N regressed and N improved rows per check.")
    ] = 10,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown for a pull request.")] = False,
    show_text: Annotated[
        bool, Option("--show-text", help="Include the rows' text and free-text answers in the Markdown.")
    ] = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Exit 1 if a run is worse than a reference run or a minimum score."""
    # The options are lists because Typer would otherwise ignore all but the last value.
    if len(run) > 1 or len(reference or ()) > 1:
        raise GoldspecError("gate takes one --run and one --reference. Use `compare` for more runs.")
    if markdown and as_json:
        raise GoldspecError("--markdown and --json are mutually exclusive.")
    names, paths = parse_named_paths([*run, *(reference or ())])
    if not all(paths):
        raise GoldspecError(f"{'--reference' if paths[0] else '--run'} has an empty path.")
    try:
        with show_progress("Scoring"):
            result = goldspec.gate(
                policies, *paths, margin=margin, min_score=min_score, errors=errors, names=names, **options
            )
        if as_json:
            print_json(dict(result))
        else:
            print_lines(*(result.to_markdown(show_text) if markdown else str(result)).split("\n"))
    except (GoldspecError, OSError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a Polars panic is not an Exception
        print_error(*traceback.format_exc().splitlines(), "gate: internal error, so there is no verdict.")
        raise Exit(2) from error
    raise Exit(0 if result else 1)
