"""The Jinja template of one chat message. Importing this module imports Jinja."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from jinja2 import StrictUndefined, TemplateError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from goldspec.config.prompt import Prompt
from goldspec.errors import GoldspecError, format_suggestion, get_first_line, quote_value
from goldspec.prompts.visible_meta import HIDDEN_META_HINT
from goldspec.text.rendering import get_error_line

_VARIABLES = ("state", "meta", "heads", "instructions")


class _PromptEnvironment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Prefer a key to a method, so that a field may be named `items` or `values`."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class _MissingKeyError(Exception):
    def __init__(self, mapping: Mapping[str, object], key: object) -> None:
        self.mapping, self.key = mapping, key


def _create_undefined(hint: str | None = None, **arguments: Any) -> Undefined:
    if isinstance(mapping := arguments.get("obj"), dict) and "exc" not in arguments:
        arguments["exc"] = lambda message: _MissingKeyError(mapping, arguments["name"])
    return StrictUndefined(hint, **arguments)


def _check_output(value: object) -> object:
    """Reject a value that would be printed as its memory address."""
    if not isinstance(value, str | Undefined) and (callable(value) or hasattr(value, "__next__")):
        raise TemplateError(f"cannot print a {type(value).__name__}. Call it, or apply the filter join")
    return value


def _create_environment() -> _PromptEnvironment:
    environment = _PromptEnvironment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, finalize=_check_output
    )
    environment.undefined = _create_undefined  # type: ignore[assignment]
    # A stored answer is matched to its request by hash, so rendering must be deterministic.
    del environment.globals["lipsum"], environment.filters["random"]
    # Jinja's own filter escapes HTML characters and sorts keys.
    environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False, default=str)
    return environment


_ENVIRONMENT = _create_environment()


class MessageTemplate:
    """The compiled template at `key` of `prompt`. `variables` has the names that it reads."""

    def __init__(self, prompt: Prompt, key: str) -> None:
        self._locate = partial(prompt.locate_key, key)
        try:
            tree = _ENVIRONMENT.parse(prompt.config.templates[key])
            self.variables = meta.find_undeclared_variables(tree)
            self._template = _ENVIRONMENT.from_string(tree)
        except (TemplateError, RecursionError, SyntaxError) as error:
            raise GoldspecError(f"{self._locate(get_error_line(error))}: {get_first_line(error)}.") from error
        # Jinja copies the globals on each render, which is several times slower from its ChainMap.
        self._template.globals = dict(self._template.globals)
        self._check_variables(tree, [*_VARIABLES, "answer"] if key == "assistant" else _VARIABLES)

    def render(self, context: Mapping[str, object], row_id: str) -> str:
        """Render the message of the row `row_id`. `context` must contain only JSON values."""
        try:
            return self._template.render(context)
        except Exception as error:  # a template can raise whatever its expressions do
            location, row = self._locate(get_error_line(error)), f"for the row {quote_value(row_id)}"
            if not isinstance(error, _MissingKeyError):
                raise GoldspecError(f"{location}: {get_first_line(error)}, {row}.") from error
            prefix = next((f"{name}." for name, value in context.items() if value is error.mapping), "")
            hint = format_suggestion(error.key, error.mapping) + HIDDEN_META_HINT * (prefix == "meta.")
            raise GoldspecError(f"{location}: {prefix}{error.key} is undefined {row}.{hint}") from error

    def _check_variables(self, tree: nodes.Template, allowed_names: Iterable[str]) -> None:
        undefined_names = self.variables.difference(allowed_names)
        for node in tree.find_all(nodes.Name):
            if node.name in undefined_names:
                hint = format_suggestion(node.name, allowed_names)
                raise GoldspecError(f"{self._locate(node.lineno)}: {node.name} is undefined.{hint}")
