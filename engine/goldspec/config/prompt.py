"""The keys of `prompt`, which a policy or a prompt file sets."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Self

import yaml
from pydantic import Field, ValidationError, field_validator, model_validator

from goldspec.config.document import Document, read_document
from goldspec.config.errors import PolicyError, raise_policy_errors
from goldspec.config.field_types import ConfigModel, Name, OneOrMore, Text
from goldspec.config.validation_errors import format_validation_errors
from goldspec.config.yaml_loader import compose_file, compose_mapping
from goldspec.errors import GoldspecError
from goldspec.text.patterns import get_pattern_error

PromptLike = str | os.PathLike[str] | Mapping[str, object]


class PromptConfig(ConfigModel):
    system: Text | None = Field(None, description="A Jinja template for the system message.")
    user: Text | None = Field(None, description="A Jinja template for each row's message.")
    assistant: Text | None = Field(
        None, description="A Jinja template for each few-shot example's reply. Default: `{{ answer }}`."
    )
    shots: Annotated[int, Field(ge=0)] = Field(0, description="The number of few-shot examples from train.")
    shots_by: Name | None = Field(None, description="A `meta` field whose value a row's examples share.")
    shot_ids: OneOrMore[Name] = Field([], description="Instead of `shots`: the ids of the train examples.")
    structured_output: bool = Field(True, description="Whether to send the schema. Default: true.")
    answer_pattern: Text | None = Field(
        None, description="A regular expression. The first group of its last match in a reply is the answer."
    )

    @field_validator("answer_pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str | None) -> str | None:
        if pattern and (error := get_pattern_error(pattern, allow_extra_groups=True)):
            raise ValueError(error.removesuffix("."))
        return pattern

    @model_validator(mode="after")
    def _validate_shot_keys(self) -> Self:
        if self.shot_ids and (self.shots_by or self.shots not in (0, len(self.shot_ids))):
            raise ValueError("has shot_ids, which excludes shots and shots_by. Keep one or the other")
        return self

    @property
    def shot_count(self) -> int:
        return len(self.shot_ids) or self.shots

    @property
    def templates(self) -> dict[str, str]:
        """The source of each template that is set, by key."""
        return {key: source for key in ("system", "user", "assistant") if (source := getattr(self, key))}


@dataclass(frozen=True)
class Prompt:
    """A prompt's `config`, and the `document` that has it under the key `prompt`."""

    config: PromptConfig = field(default_factory=PromptConfig.model_construct)
    document: Document | None = field(default=None, repr=False)

    def override(self, shots: int | None, structured_output: bool | None) -> Self:
        """Return the prompt with each argument that is not None in place of its keys."""
        values: dict[str, object] = {} if shots is None else {"shots": shots, "shot_ids": []}
        if structured_output is not None:
            values["structured_output"] = structured_output
        return replace(self, config=self.config.model_copy(update=values))

    def locate_key(self, key: str, line_number: int | None = None) -> str:
        """Return `file:line: prompt.<key>`, for the value of `key` or its line `line_number`."""
        path = ("prompt", key)
        if not self.document or path not in self.document.locations:
            return f"prompt.{key}"
        if line_number and (mark := self.document.literal_block_marks.get(path)):
            return f"{mark.name}:{mark.line + 1 + line_number}: prompt.{key}"
        suffix = f", line {line_number}" if line_number else ""
        return f"{self.document.get_location(*path)}: prompt.{key}{suffix}"


class _PromptFile(ConfigModel):
    prompt: PromptConfig


def load_prompt(source: PromptLike) -> Prompt:
    """Load and validate `source`: a YAML file, or a mapping, with the keys of `prompt`."""
    if isinstance(source, Mapping):
        node = compose_mapping(source, Path("<prompt>"))
    elif isinstance(source, str | os.PathLike):
        node = compose_file(Path(source), "prompt", "system and user")
    else:
        raise GoldspecError(f"--prompt must be a path or a mapping, not a {type(source).__name__}.")
    key_node = yaml.ScalarNode("tag:yaml.org,2002:str", "prompt", node.start_mark)
    document = read_document(yaml.MappingNode(node.tag, [(key_node, node)], node.start_mark), _PromptFile, {})
    raise_policy_errors(document.errors)
    try:
        return Prompt(_PromptFile.model_validate(document.values).prompt, document)
    except ValidationError as error:
        raise PolicyError([located for _, located in format_validation_errors(document, error)]) from error
