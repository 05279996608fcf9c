"""The base model and the annotated types from which the policy's models are built."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

Item = TypeVar("Item")


class ConfigModel(BaseModel):
    """A mapping with fixed keys. The YAML reader types each scalar, so validation never coerces."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class NonEmptyModel(ConfigModel):
    """A mapping that needs at least one of its optional keys."""

    @model_validator(mode="after")
    def _require_key(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("cannot be empty")
        return self


def as_list(value: Any) -> list[Any]:
    """Return `value` as a list: None is empty, and a scalar has one item."""
    return [] if value is None else value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Verbatim:
    """Marks a scalar that stays a string, although YAML would parse `no` as a boolean and `010` as a number.

    `namespace` is the set of names that the scalar must belong to, if any.
    """

    namespace: Literal["upstream", "gold", "enum", "split"] | None = None

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> object:
        return handler(schema) | {"type": ["string", "number", "boolean"]}


class AcceptsScalar:
    """Marks a list that may be written as its only item."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: value if isinstance(value, list) else [value], handler(source)
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> object:
        array = handler(schema)
        return {"anyOf": [array["items"], array]}


@dataclass(frozen=True, eq=False)
class RegistryKey:
    """Marks a string that must be a key of `registry`."""

    registry: Collection[str]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.literal_schema(list(self.registry))


NON_EMPTY = Field(min_length=1)

Text = Annotated[str, NON_EMPTY]
Proportion = Annotated[float, Field(ge=0, le=1)]
Column = str | Annotated[int, Field(ge=-1)]  # -1 is the last column of a CoNLL file
OneOrMore = Annotated[list[Item], NON_EMPTY, AcceptsScalar()]

Name = Annotated[str, NON_EMPTY, Verbatim()]
UpstreamLabel = Annotated[str, NON_EMPTY, Verbatim("upstream")]
GoldLabel = Annotated[str, NON_EMPTY, Verbatim("gold")]
EnumLabel = Annotated[str, NON_EMPTY, Verbatim("enum")]
SplitName = Annotated[str, NON_EMPTY, Verbatim("split")]


class AcceptedTypes(NamedTuple):
    """The types that an annotation accepts, by kind of YAML node.

    Attributes:
        scalars: The scalar types, without `NoneType`.
        choices: The accepted strings, if the annotation restricts them.
        verbatim: The marker of a scalar that is read as written.
        item: The annotation of a list's items.
        entry: The annotations of a `dict`'s keys and values.
        model: The model of a mapping with fixed keys.
    """

    scalars: tuple[type, ...] = ()
    choices: tuple[str, ...] = ()
    verbatim: Verbatim | None = None
    item: object = None
    entry: tuple[object, ...] = ()
    model: type[BaseModel] | None = None


def inspect_annotation(annotation: Any, markers: tuple[object, ...] = ()) -> AcceptedTypes:
    """Flatten the unions and `Annotated` wrappers of `annotation`, which carries `markers`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return inspect_annotation(arguments[0], (*arguments[1:], *markers))
    if origin in (Union, UnionType):
        members = [inspect_annotation(member, markers) for member in arguments]
        return AcceptedTypes._make(
            sum(values, ()) if field == "scalars" else next(filter(None, values), values[0])
            for field, *values in zip(AcceptedTypes._fields, *members, strict=True)
        )
    if origin is list:
        accepts_scalar = any(isinstance(marker, AcceptsScalar) for marker in markers)
        return inspect_annotation(arguments[0] if accepts_scalar else None)._replace(item=arguments[0])
    if origin is dict:
        return AcceptedTypes(entry=arguments)
    if origin is Literal:
        return AcceptedTypes((str,), arguments)
    if annotation in (None, NoneType):
        return AcceptedTypes()
    if issubclass(annotation, BaseModel):
        return AcceptedTypes(model=annotation)
    choices = tuple(key for marker in markers if isinstance(marker, RegistryKey) for key in marker.registry)
    verbatim = next((marker for marker in markers if isinstance(marker, Verbatim)), None)
    return AcceptedTypes((annotation,), choices, verbatim)


def get_field_annotations(model: type[BaseModel]) -> dict[str, object]:
    """Return the annotation of each field of `model`: its own fields first, then inherited ones."""
    fields = model.model_fields
    names = (name for base in model.__mro__ for name in inspect.get_annotations(base))
    return {name: fields[name].rebuild_annotation() for name in names if name in fields}
