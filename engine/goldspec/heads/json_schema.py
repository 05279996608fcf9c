"""The JSON Schema of a whole answer."""

from collections.abc import Iterable, Mapping
from typing import Any

JsonSchema = Mapping[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_KEYWORDS_OUTSIDE_OPENAPI = ("$schema", "additionalProperties")


def build_object_schema(properties: Mapping[str, JsonSchema]) -> dict[str, object]:
    """Return the schema of an object that has exactly these `properties`."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def build_answer_schema(head_schemas: Iterable[Mapping[str, JsonSchema]], title: str) -> dict[str, object]:
    """Return the contents of `schema.json`, given the properties that each head adds."""
    properties = {key: schema for schemas in head_schemas for key, schema in schemas.items()}
    return {"$schema": _DIALECT, "title": title, **build_object_schema(properties)}


def to_bare_schema(schema: JsonSchema) -> dict[str, object]:
    """Reduce `schema` to the subset of OpenAPI that APIs such as Gemini's `response_schema` accept."""
    bare = {key: value for key, value in schema.items() if key not in _KEYWORDS_OUTSIDE_OPENAPI}
    if "properties" in bare:
        bare["properties"] = {name: to_bare_schema(child) for name, child in bare["properties"].items()}
    if "items" in bare:
        bare["items"] = to_bare_schema(bare["items"])
    if "enum" in bare:
        # These APIs accept only string enums. Scoring treats "3" as the level 3.
        bare |= {"type": "string", "enum": list(map(str, bare["enum"]))}
    return bare
