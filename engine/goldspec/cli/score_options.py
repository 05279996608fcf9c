"""The command-line options of every command that reads predictions."""

import inspect
from collections.abc import Callable
from typing import Annotated

from typer import Option

from goldspec.cli.options import DEFAULT_OUT, HeadOption, OutOption, SplitOption

_TRAILING_OPTIONS = ("encoding", "as_json")


def _declare_options(
    split: SplitOption = None,
    out: OutOption = DEFAULT_OUT,
    head: HeadOption = None,
    metric: Annotated[
        str | None, Option("--metric", metavar="NAME", help="The primary metric, such as macro_f1.")
    ] = None,
    average_by: Annotated[
        str | None, Option(metavar="FIELD", help="Average the primary metric over this field of meta.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="The column or JSONPath that holds the answers.")
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="NAME", help="The column or JSONPath that holds the ids.")
    ] = None,
    format: Annotated[
        str | None,
        Option(
            "--format", metavar="NAME", help="The predictions' format, such as conll. Default: by extension."
        ),
    ] = None,
    by_position: Annotated[
        bool, Option("--by-position", help="Join predictions without ids by row order.")
    ] = False,
    answer_pattern: Annotated[
        str | None,
        Option(metavar="REGEX", help="The first group of its last match in a reply is the answer."),
    ] = None,
    map_answers: Annotated[
        bool, Option("--map-answers", help="Apply the policy's map to the answers.")
    ] = False,
    answered: Annotated[
        bool, Option("--answered", help="Score only the rows that have an answer in every file.")
    ] = False,
    encoding: Annotated[str, Option(metavar="NAME", help="The predictions' text encoding.")] = "utf-8",
) -> None:
    """Declare the options. Each has the name of its keyword in `goldspec.score`."""


def add_score_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to the signature that Typer reads. `command` receives them as `**options`."""
    *own_parameters, _ = inspect.signature(command).parameters.values()
    parameters = [*inspect.signature(_declare_options).parameters.values(), *own_parameters]
    parameters.sort(
        key=lambda parameter: (parameter.default is not parameter.empty, parameter.name in _TRAILING_OPTIONS)
    )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command
