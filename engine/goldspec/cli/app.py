"""The Typer application. Commands are listed in workflow order."""

from collections.abc import Callable
from typing import Annotated

import typer

from goldspec.artifacts.manifest import VERSION
from goldspec.cli import build_commands, gate_command, run_command, score_commands
from goldspec.cli.terminal import print_lines

app = typer.Typer(
    help="Convert a labelled dataset into a reproducible evaluation. Try: goldspec build demo",
    epilog="Exit status: 0 success, 1 failed gate, stale build or unanswered rows (run), 2 invalid input.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print_lines(f"goldspec {VERSION}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


COMMANDS: dict[str, Callable[..., None]] = {
    "init": build_commands.init,
    "build": build_commands.build,
    "explain": build_commands.explain,
    "diff": build_commands.diff,
    "review": build_commands.review,
    "run": run_command.run,
    "score": score_commands.score,
    "compare": score_commands.compare,
    "gate": gate_command.gate,
    "baseline": score_commands.baseline,
    "predict": score_commands.predict,
    "schema": build_commands.schema,
    "docs": build_commands.docs,
    "check": build_commands.check,
    "list": build_commands.list_bundled,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
