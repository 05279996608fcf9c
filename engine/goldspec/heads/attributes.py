"""Attributes: typed spans of the text, which a categorical head's answer may also list."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.errors import GoldspecError, format_suggestion, quote_value
from goldspec.heads.json_schema import JsonSchema, build_object_schema
from goldspec.sources.columns.spans import read_spans
from goldspec.sources.targets import TargetContext, Targets
from goldspec.text.markdown import format_code_list
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

ATTRIBUTES = "attributes"
POSITIONS = pl.col("spans").list.eval(pl.struct(pl.element().struct.field("type", "start", "end")))


@dataclass(frozen=True)
class Attributes:
    """The span `types` of a head. If `types` is empty, every method is a no-op."""

    types: Sequence[str]

    def validate_policy(self, policy: Policy) -> ConfigErrors:
        for source in policy.sources:
            if source.columns.spans is not None and not self.types:
                yield (
                    (*source.key_path, "columns", "spans"),
                    "spans need their types listed in head.attributes.",
                )
        for span_type in policy.config.score.skip:
            if normalize_name(span_type) not in index_by_key(self.types):
                hint = format_suggestion(span_type, self.types)
                yield (
                    ("score", "skip"),
                    f"score.skip lists {quote_value(span_type)}, which head.attributes does not.{hint}",
                )

    def add_spans(self, targets: Targets, batch: pl.DataFrame, context: TargetContext) -> Targets:
        """Add the spans of `batch` to `targets`."""
        if not self.types:
            return targets
        if "spans" not in batch.columns:
            location = context.policy.get_location("head", "attributes")
            raise GoldspecError(f"{location}: attributes need columns.spans.")
        spans = read_spans(batch, self.types, context.location)
        columns = targets.columns.hstack(spans.drop("spans"))
        return replace(targets, columns=columns, stored_columns={"spans": spans["spans"]})

    @property
    def drop_rules(self) -> dict[str, str]:
        return {"bad_span": "with a span whose text is not at its position"} if self.types else {}

    @property
    def json_schemas(self) -> dict[str, JsonSchema]:
        texts = {span_type: {"type": "array", "items": {"type": "string"}} for span_type in self.types}
        return {ATTRIBUTES: build_object_schema(texts)} if texts else {}

    @property
    def dtypes(self) -> dict[str, pl.DataType]:
        return {ATTRIBUTES: pl.Struct(dict.fromkeys(self.types, pl.List(pl.String)))} if self.types else {}

    @property
    def expected_fields(self) -> list[pl.Expr]:
        """The fields to add to a fixture's `expected`."""
        span = pl.element().struct
        texts = {
            span_type: pl.col("spans").list.filter(span["type"] == span_type).list.eval(span["text"])
            for span_type in self.types
        }
        return (
            [pl.struct(column.alias(span_type) for span_type, column in texts.items()).alias(ATTRIBUTES)]
            if texts
            else []
        )

    @property
    def fixture_columns(self) -> list[pl.Expr]:
        """The top-level keys to add to a fixture."""
        return [POSITIONS] if self.types else []

    @property
    def sentences(self) -> list[str]:
        return (
            [f"Under `{ATTRIBUTES}` it also lists the spans of each type: {format_code_list(self.types)}."]
            if self.types
            else []
        )

    def get_reply_format(self, head_name: str) -> str:
        """Return the prompt's request for the spans."""
        if not self.types:
            return ""
        spans = {span_type: ["..."] for span_type in self.types}
        example = json.dumps({head_name: "...", ATTRIBUTES: spans}, ensure_ascii=False)
        return f" Also quote the text's spans of each type, if any. Reply as {example}, and nothing else."
