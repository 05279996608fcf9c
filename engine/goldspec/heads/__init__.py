"""Heads: the types of answer that a policy can request, and their registry."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, create_model

from goldspec.config.field_types import ConfigModel, RegistryKey
from goldspec.config.policy import Policy
from goldspec.heads.base import Head, HeadConfig
from goldspec.heads.boolean import BooleanHead
from goldspec.heads.categorical import require_categorical as require_categorical
from goldspec.heads.choice import ChoiceHead
from goldspec.heads.entities import EntitiesHead
from goldspec.heads.multilabel import MultiLabelHead
from goldspec.heads.multiple_choice import MultipleChoiceHead
from goldspec.heads.number import NumberHead
from goldspec.heads.ordinal import OrdinalHead
from goldspec.heads.text import TextHead

HEADS: dict[str, type[Head]] = {
    "choice": ChoiceHead,
    "noul": BooleanHead,
    "score": OrdinalHead,
    "set": MultiLabelHead,
    "text": TextHead,
    "number": NumberHead,
    "entities": EntitiesHead,
}
"""The head for each value of `head.type`."""


def create_head(policy: Policy) -> Head:
    """Return the head of `policy`, before its targets are resolved."""
    config: dict[str, Any] = dict(policy.config.head or {})
    if policy.config.head and "question" not in policy.config.head.model_fields_set:
        del config["question"]  # each type has its own default
    has_options = config["type"] == ChoiceHead.type and any(
        source.columns.options for source in policy.sources
    )
    return _construct_head(MultipleChoiceHead if has_options else HEADS[config["type"]], config)


def create_head_from_record(record: Mapping[str, Any], labels: Sequence[str] = ()) -> Head:
    """Restore a head from its stored `record`, and its `labels` if it has any."""
    head = _construct_head(
        {**HEADS, MultipleChoiceHead.type: MultipleChoiceHead}[record.get("type", "choice")], record
    )
    return head.restore(record, labels)


def _construct_head(head_class: type[Head], values: Mapping[str, Any]) -> Head:
    """Return a `head_class` from validated `values`, ignoring the keys of other head types."""
    keys = head_class.config_type.model_fields.keys() & values.keys()
    return head_class(head_class.config_type.model_construct(**{key: values[key] for key in keys}))


def list_types_by_key() -> dict[str, list[str]]:
    """Return the head types that have each key of `head`."""
    types_by_key: dict[str, list[str]] = {}
    for head_type, head_class in HEADS.items():
        for key in head_class.config_type.model_fields:
            types_by_key.setdefault(key, []).append(head_type)
    return types_by_key


def build_head_model() -> type[ConfigModel]:
    """Return a model with the keys of every type, so that `head` is validated before its type is known."""
    # HeadConfig is last, so that the shared keys keep its descriptions.
    models = [head_class.config_type for head_class in HEADS.values()] + [HeadConfig]
    fields: dict[str, Any] = {
        key: (field.annotation, field) for model in models for key, field in model.model_fields.items()
    }
    description = " ".join(f"`{head_type}` {head.description}" for head_type, head in HEADS.items())
    fields["type"] = Annotated[str, RegistryKey(HEADS)], Field("choice", description=description)
    return create_model(HeadConfig.__name__, __base__=ConfigModel, **fields)
