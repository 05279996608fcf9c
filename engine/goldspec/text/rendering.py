"""Sandboxed Jinja rendering, with filters that escape user text."""

import json
import traceback
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from goldspec.errors import GoldspecError, get_first_line, translate_os_errors
from goldspec.text.markdown import collapse_whitespace, escape_markdown, format_code, format_code_list
from goldspec.text.number_formats import format_count, format_decimal, format_percent


def read_template(path: Path) -> str:
    with translate_os_errors(path, "read"):
        try:
            return path.read_text("utf-8-sig")
        except UnicodeError as error:
            raise GoldspecError(f"{path}: a template must be UTF-8 text.") from error


def render_template(path: Path, context: Mapping[str, object], markup: bool = False) -> str:
    """Render the template at `path`, with HTML escaping if `markup` is true.

    `context` is reduced to JSON values, since an object such as a `Path` would let a template read files.
    """
    source = read_template(path)
    try:
        return _compile_template(source, markup).render(json.loads(json.dumps(context)))
    except Exception as error:  # a template can raise whatever its expressions do
        line = get_error_line(error)
        raise GoldspecError(f"{path}:{line}: template error: {get_first_line(error)}.") from error


def get_error_line(error: Exception) -> int:
    """Return the number of the template line that raised `error`."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
    return getattr(error, "lineno", None) or (lines and lines[-1]) or 1


@lru_cache(16)
def _compile_template(source: str, markup: bool) -> Template:
    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined,
        autoescape=markup,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,  # a template takes far longer to compile than to render
    )
    environment.filters |= {
        "code": format_code,
        "codes": format_code_list,
        "decimal": format_decimal,
        "one_line": collapse_whitespace,
        "percent": format_percent,
        "plain": escape_markdown,
        "thousands": format_count,
    }
    return environment.from_string(source)
