"""Escaping of user text so that Markdown renders it literally."""

import re
from collections.abc import Callable, Iterable

from goldspec.text.report_table import ReportTable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_WHITESPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufffe\uffff]+")


def collapse_whitespace(text: object) -> str:
    return _WHITESPACE_OR_CONTROL.sub(" ", str(text)).strip()


def escape_markdown(text: object) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", collapse_whitespace(text)))


def format_code(name: object) -> str:
    """Return `name` as a code span, or as escaped text if it contains a backtick or a pipe."""
    text = collapse_whitespace(name)
    return escape_markdown(text) if "`" in text or "|" in text else f"`{text}`"


def format_code_span(text: str) -> str:
    """Return `text` as a code span, delimited by more backticks than any run of them that it contains."""
    text = collapse_whitespace(text)
    delimiter = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{delimiter} {text} {delimiter}" if "`" in text or not text else f"`{text}`"


def render_markdown_table(table: ReportTable, escape: Callable[[str], str] = escape_markdown) -> list[str]:
    header, *rows = (map(escape, row) for row in (table.columns, *table.rows))
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(table.columns), *rows)]


def format_code_list(names: Iterable[object]) -> str:
    return ", ".join(map(format_code, names))
