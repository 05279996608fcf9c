"""Printing of results to stdout, and of progress and errors to stderr, with control characters escaped."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: object) -> str:
    return _CONTROL.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", "\\u007f"), str(text))


def print_text(text: str) -> None:
    """Print `text` unescaped. On a broken pipe, exit silently with the status of SIGPIPE."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def print_lines(*lines: object) -> None:
    print_text("\n".join(map(escape_controls, lines)))


def print_error(*lines: object) -> None:
    print("\n".join(map(escape_controls, lines)), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print_lines(*json.dumps(value, indent=2, ensure_ascii=False).split("\n"))


def print_table(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], text_column_count: int = 1
) -> None:
    """Print a table whose first `text_column_count` columns are left-aligned and the rest right-aligned."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(columns))
    for index, column in enumerate(columns):
        table.add_column(
            Text(escape_controls(column)),
            justify="left" if index < text_column_count else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(escape_controls(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)
    with console.capture() as capture:
        if title:
            console.print(Text(escape_controls(title), "bold"))
        console.print(table)
    print_text("\n".join(line.rstrip() for line in capture.get().splitlines()))


@contextmanager
def show_status(message: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner if stderr is a terminal, and yield a function that replaces its `message`."""
    if not sys.stderr.isatty():
        yield lambda line: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(message) as status:
        yield lambda line: status.update(Text(escape_controls(line)))


@contextmanager
def show_progress(step: str = "Opening") -> Iterator[Callable[[str, int], None]]:
    """Show a spinner, and yield a callback that adds to the row count of a named step."""
    row_counts: Counter[str] = Counter()
    with show_status(step) as set_status:

        def on_progress(step: str, row_count: int) -> None:
            row_counts[step] += row_count
            set_status(f"{step}: {row_counts[step]:,} rows" if row_counts[step] else step)

        yield on_progress
