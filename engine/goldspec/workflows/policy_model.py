"""The model of a whole policy, assembled from the registries, and its JSON Schema."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import NullableSchema, WithDefaultSchema

from goldspec.config.field_types import NON_EMPTY, ConfigModel, Name, RegistryKey
from goldspec.config.head_policies import COLUMN_KEYS, SOURCE_KEYS, STAGE_KEYS
from goldspec.config.policy import PolicyConfig
from goldspec.config.source import Columns, Source
from goldspec.heads import HEADS, build_head_model
from goldspec.integrations import EXPORTS
from goldspec.stages import STAGES
from goldspec.stages.modes import MODES
from goldspec.stages.stage import Stage


def build_policy_model() -> type[PolicyConfig]:
    """Return `PolicyConfig` with the keys that heads, stages and exporters define."""
    return _build_policy_model((*HEADS, *MODES, *EXPORTS, *(stage.key for stage in STAGES)))


@cache
def _build_policy_model(registry_keys: tuple[str, ...]) -> type[PolicyConfig]:
    """`registry_keys` is only the cache key, so that a new registry entry rebuilds the model."""
    head_model = build_head_model()
    fields: dict[str, Any] = {
        "head": (head_model | None, Field(None, description="The answer, if it is one field."))
    }
    fields["heads"] = (
        Annotated[dict[Name, _build_entry_model(head_model)], NON_EMPTY] | None,  # type: ignore[misc]
        Field(None, description="Instead of `head`: the fields of the answer, by name."),
    )
    for stage in STAGES:
        if stage.config_type:
            fields[stage.key] = _get_stage_field(stage)
    description = "Other forms of the fixtures to write."
    fields["exports"] = list[Annotated[str, RegistryKey(EXPORTS)]], Field([], description=description)
    return create_model("Policy", __base__=PolicyConfig, **fields)


def _build_entry_model(head_model: type[ConfigModel]) -> Any:
    """Return the model of an entry of `heads`: the keys of `head`, and those that it may override."""
    inherited = {key: field for key, field in head_model.model_fields.items() if key != "name"}
    inherited |= {key: Columns.model_fields[key] for key in COLUMN_KEYS}
    inherited |= {key: Source.model_fields[key] for key in SOURCE_KEYS}
    fields: dict[str, Any] = {key: (field.annotation, field) for key, field in inherited.items()}
    fields |= {stage.key: _get_stage_field(stage) for stage in STAGES if stage.key in STAGE_KEYS}
    fields["required"] = (
        bool,
        Field(False, description="Whether to drop the rows that lack this head's gold."),
    )
    return create_model("HeadEntry", __base__=ConfigModel, **fields)


def _get_stage_field(stage: Stage[Any]) -> tuple[object, object]:
    return stage.config_type | None, Field(None, description=stage.description)


def policy_schema() -> dict[str, object]:
    """Return the JSON Schema of a policy file, which may inherit required keys and set others to null."""
    schema = build_policy_model().model_json_schema(schema_generator=_SchemaGenerator)
    merged_schemas = [schema, schema["$defs"]["HeadConfig"], schema["$defs"]["HeadEntry"]]
    entries = schema["properties"]["heads"]
    entries["additionalProperties"] = {"anyOf": [entries["additionalProperties"], {"type": "null"}]}
    for properties in (merged["properties"] for merged in merged_schemas):
        for key, value in properties.items():
            properties[key] = {"description": value.pop("description"), "anyOf": [value, {"type": "null"}]}
    conditions = {
        "if": {"not": {"required": ["extends"]}},
        "then": {
            "required": schema.pop("required"),
            "anyOf": [{"required": ["head"]}, {"required": ["heads"]}],
        },
    }
    return {"$schema": _SchemaGenerator.schema_dialect, **schema, "title": "goldspec policy", **conditions}


class _SchemaGenerator(GenerateJsonSchema):
    """Omits generated titles, defaults, and the null that only marks a key as optional."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: NullableSchema) -> JsonSchemaValue:
        inner = self.generate_inner(schema["schema"])
        return {"type": ["string", "null"]} if inner == {"type": "string"} else inner
