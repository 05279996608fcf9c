"""Declarations and parsers of the arguments that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from goldspec.cli.terminal import print_json
from goldspec.errors import GoldspecError, format_suggestion, quote_value, raise_if_errors

if TYPE_CHECKING:
    from goldspec.config.policy import Policy

POLICY_HELP = "A policy file, or a bundled policy's name."
PolicyArgument = Annotated[str, Argument(metavar="POLICY", help=POLICY_HELP)]
PoliciesArgument = Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)]
DataOption = Annotated[
    list[str] | None,
    Option(
        metavar="[SOURCE=]PATH", help="A local file or directory to read instead of the policy's upstream."
    ),
]
OutOption = Annotated[
    Path, Option(metavar="DIRECTORY", help="The output directory, with a subdirectory per policy.")
]
HeadOption = Annotated[str | None, Option(metavar="NAME", help="Select one head of a policy with several.")]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]
SplitOption = Annotated[
    str | None, Option(metavar="NAME", help="The split. Default: test, or the only held-out one.")
]
Result = TypeVar("Result")
DEFAULT_OUT = Path("generated")


def print_result(result: Result, as_json: bool, print_view: Callable[[Result], None]) -> None:
    (print_json if as_json else print_view)(result)


def load_built_policy(name: str, out: Path) -> "Policy":
    from goldspec.workflows.staleness import get_build_state

    return get_build_state(name, out).policy


def load_policies(names: Sequence[str], load: Callable[[str], "Policy"]) -> list["Policy"]:
    """Call `load` on each of `names`, and raise the errors of all policies together."""
    policies: dict[str, Policy] = {}
    problems: list[str] = []
    for name in names:
        try:
            policy = load(name)
        except GoldspecError as error:
            problems += error.problems
            continue
        if policies.setdefault(policy.name, policy).document.file != policy.document.file:
            problems.append(f"{name}: duplicate policy name {policy.name}. Rename one of the policies.")
    raise_if_errors(problems)
    return list(policies.values())


def parse_data_options(
    policies: Sequence["Policy"], options: Sequence[str] | None
) -> list[str | dict[str, str] | None]:
    """Return each policy's `data` argument. A path without SOURCE= applies to single-source policies."""
    names = {source.name for policy in policies for source in policy.sources}
    paths: dict[str | None, str] = {}
    for option in options or ():
        name, equals, path = option.partition("=")
        if equals and name not in names and not os.path.exists(option):  # noqa: PTH110
            raise GoldspecError(
                f"--data: there is no source {quote_value(name)}.{format_suggestion(name, sorted(names))}"
            )
        source, path = (name, path) if equals and name in names else (None, option)
        if paths.setdefault(source, path) != path or not path:
            raise GoldspecError("--data takes one file or directory for each source.")
    if None in paths and all(len(policy.sources) > 1 for policy in policies):
        return [paths[None]] * len(policies)
    return [
        {source.name: paths[source.name] for source in policy.sources if source.name in paths}
        or (paths.get(None) if len(policy.sources) == 1 else None)
        for policy in policies
    ]
