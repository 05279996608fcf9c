"""Rewrite the flags in an error message as the keywords of the Python function that raised it.

Engine messages name flags. Text in quotes or backticks is never rewritten, so a message must quote user
text and shell commands, or declare them as `verbatim`.
"""

import inspect
import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any, ParamSpec, TypeVar, get_args

from goldspec.errors import GoldspecError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Keywords = Mapping[str, object]
"""The annotation of each keyword."""

_IS_COMMAND_LINE = ContextVar("is_command_line", default=False)
_TOKEN = re.compile(
    r"""
      ^[ ][ ](?P<suggestion>(?:--[a-z-]+[ ](?:'[^']*'|"'"|[^\s'"])+(?:[ ]|$))+)$  # a line of flags
    | ^(?:(?![:.][ ]).)*?\.\w+(?=[:,][ ]|:\d)                                # a file name as the location
    | "(?:\\.|[^"\\\n])*" | `[^`\n]*` | (?<!\w)'[^'\n]*'(?!\w)               # quoted text
    | (?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?=[.,:;)]*(?:\s|$))
      (?:[ ](?P<value>
          "(?:\\.|[^"\\\n])*" | [A-Z][A-Z_=,]*\b(?![.-]\w) | \d+(?:\.\d+)?(?=[.,]?(?:\s|$))
        | (?!(?:again|alone|first|instead|only|too)\b)                       # a word that ends the clause
          [\w/][\w./=+-]*?(?=\.?$|[.:][ ]|[ ]or[ ]--)
      ))?
    """,
    re.VERBOSE | re.MULTILINE,
)


@contextmanager
def disable_keyword_rewriting() -> Iterator[None]:
    """Disable the rewriting, for the command line."""
    token = _IS_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _IS_COMMAND_LINE.reset(token)


def translate_errors(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Decorate `function`, so that each `GoldspecError` names its keywords instead of flags."""

    @wraps(function)
    def call_function(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except GoldspecError as error:
            if not _IS_COMMAND_LINE.get():
                verbatim = [error.verbatim, *_iter_strings([*args, *kwargs.values()])]
                error.args = (translate_flags(str(error), function, verbatim),)
            raise

    return call_function


@cache
def to_public(member: Any) -> Any:
    """Return the function `member` with `translate_errors`, or the class `member` unchanged."""
    if inspect.isclass(member):
        return member
    function = translate_errors(member)
    function.__module__ = "goldspec"  # pickle finds a function by its module and name
    return function


def translate_flags(message: str, function: Callable[..., object], verbatim: Iterable[str] = ()) -> str:
    """Rewrite the flags of `message` that are keywords of `function`, except within `verbatim` texts."""
    spans = [match.span() for text in verbatim if text for match in re.finditer(re.escape(text), message)]
    return _TOKEN.sub(partial(_translate_token, _get_keywords(function), spans), message)


def _iter_strings(arguments: Iterable[object]) -> Iterator[str]:
    """Yield the strings and paths in `arguments`, and in its lists and dicts, that resemble a flag."""
    for argument in arguments:
        values = list(argument.values()) if isinstance(argument, dict) else argument
        for value in values if isinstance(values, list | tuple) else [values]:
            if isinstance(value, str | os.PathLike) and "--" in str(value):
                yield str(value)


def _get_keywords(function: Callable[..., object]) -> _Keywords:
    """A public function's `**options` are the fields of `ScoreOptions`."""
    from goldspec.config.score_options import ScoreOptions  # `import goldspec` must not import Pydantic

    spec = inspect.getfullargspec(inspect.unwrap(function))
    return (ScoreOptions.__annotations__ if spec.varkw else {}) | spec.annotations


def _translate_token(keywords: _Keywords, verbatim_spans: list[tuple[int, int]], match: re.Match[str]) -> str:
    if match["suggestion"]:
        return f"  {_translate_suggestion(match['suggestion'])}"
    if not match["flag"] or any(start <= match.start() < end for start, end in verbatim_spans):
        return match[0]
    name, value = match["flag"].replace("-", "_"), match["value"]
    # A repeatable flag has a plural keyword, and --no-x sets x to False.
    keyword = next((key for key in (name, f"{name}s", name.removeprefix("no_")) if key in keywords), None)
    if keyword is None:
        return f"convert(data={_format_value(value)})" if name == "data" else match[0]
    if bool in (keywords[keyword], *get_args(keywords[keyword])):
        return f"{keyword}={name != f'no_{keyword}'}" + (f" {value}" if value else "")
    return f"{keyword}={_format_value(value)}"


def _translate_suggestion(line: str) -> str:
    """Rewrite a shell-quoted line of flags with one value each. A repeated flag becomes a list."""
    words, values = shlex.split(line), defaultdict[str, list[str]](list)
    for flag, value in zip(words[::2], words[1::2], strict=True):
        values[flag[2:].replace("-", "_")].append(value)
    return ", ".join(
        f"{keyword}={json.dumps(items if len(items) > 1 else items[0], ensure_ascii=False)}"
        for keyword, items in values.items()
    )


def _format_value(value: str | None) -> str:
    """Return the Python form of a flag's `value`. A number, a quoted string or a METAVAR is unchanged."""
    if not value or re.fullmatch(r'".*"|[A-Z_,]+|\d+(\.\d+)?', value):
        return value or ""
    key, separator, item = value.partition("=")
    return f"{{{_format_value(key)}: {_format_value(item) or None}}}" if separator else f'"{value}"'
