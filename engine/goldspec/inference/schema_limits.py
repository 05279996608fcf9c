"""The size limits that OpenAI documents for a strict `response_format` schema."""

from collections.abc import Iterator

from goldspec.errors import GoldspecError
from goldspec.heads.json_schema import JsonSchema

# Azure documents the same subset of JSON Schema. Its guide also states lower limits, which are
# OpenAI's former ones, so those are left to the server.
_LIMITED_DOMAINS = (".api.openai.com", ".openai.azure.com")
_MAX_NESTING_DEPTH = 10
_MAX_PROPERTIES = 5_000
_MAX_ENUM_VALUES = 1_000
_MAX_CHARACTERS = 120_000
_LARGE_ENUM_SIZE = 250
_MAX_LARGE_ENUM_CHARACTERS = 15_000


def check_schema_limits(schema: JsonSchema, hostname: str | None) -> None:
    """Raise an error if `hostname` belongs to OpenAI's service and `schema` exceeds one of its limits."""
    if not f".{hostname}".endswith(_LIMITED_DOMAINS):
        return
    for quantity, size, limit in _measure_schema(schema):
        if size > limit:
            raise GoldspecError(
                f"{schema['title']}: the answer's schema has {size:,} {quantity}, and {hostname} accepts at "
                f"most {limit:,}. Pass --no-schema, or reduce the schema with the policy's map or prune."
            )


def _measure_schema(schema: JsonSchema) -> Iterator[tuple[str, int, int]]:
    """Yield the description, size and limit of each limited quantity."""
    subschemas, depths = zip(*_iter_subschemas(schema), strict=True)
    names = [name for subschema in subschemas for name in subschema.get("properties", ())]
    enums = [list(map(str, subschema.get("enum", ()))) for subschema in subschemas]
    values = [value for enum in enums for value in enum]
    yield "levels of nested objects", max(depths), _MAX_NESTING_DEPTH
    yield "properties", len(names), _MAX_PROPERTIES
    yield "enum values", len(values), _MAX_ENUM_VALUES
    yield "characters in property names and enum values", sum(map(len, names + values)), _MAX_CHARACTERS
    for enum in enums:
        if len(enum) > _LARGE_ENUM_SIZE:
            quantity = f"characters in an enum of more than {_LARGE_ENUM_SIZE} values"
            yield quantity, sum(map(len, enum)), _MAX_LARGE_ENUM_CHARACTERS


def _iter_subschemas(schema: JsonSchema, depth: int = 0) -> Iterator[tuple[JsonSchema, int]]:
    """Yield `schema` and each schema inside it, with its object nesting depth."""
    depth += "properties" in schema
    yield schema, depth
    for child in schema.get("properties", {}).values():
        yield from _iter_subschemas(child, depth)
    if "items" in schema:
        yield from _iter_subschemas(schema["items"], depth)
