"""The entities head, whose answer is the named entities of a text, each with its type and offsets."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import Text
from goldspec.config.labels import LabelSpace
from goldspec.config.policy import Policy
from goldspec.config.score_options import ScoreOptions
from goldspec.heads.base import HeadConfig
from goldspec.heads.entity_parsing import parse_gold_entities, parse_predicted_entities
from goldspec.heads.entity_scores import ENTITY_METRICS, add_match_counts, score_types
from goldspec.heads.entity_spans import (
    ENTITY,
    TAG_PATTERN,
    build_entity_frame,
    decode_entities,
    encode_entities,
    is_exact_span,
    parse_mentions,
)
from goldspec.heads.json_schema import JsonSchema, build_object_schema
from goldspec.heads.label_scores import build_label_table
from goldspec.heads.open_ended import OpenEndedHead
from goldspec.metrics.results import HeadScores
from goldspec.sources.columns.labels import build_text_targets
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.row_table import IS_KEPT, RowTable
from goldspec.text.markdown import format_code, format_code_list
from goldspec.text.normalization import remove_reasoning, unwrap_answer
from goldspec.text.number_formats import format_count
from goldspec.text.report_table import ReportTable

_SPAN = pl.Struct({"type": pl.String, "start": pl.Int64, "end": pl.Int64})


def _select_fields(encoded: pl.Expr, *names: str) -> pl.Expr:
    return encoded.str.json_decode(pl.List(pl.Struct({name: ENTITY.to_schema()[name] for name in names})))


class EntitiesConfig(HeadConfig):
    question: Text = "Which entities does the text mention?"


@dataclass(frozen=True)
class EntitiesHead(OpenEndedHead):
    """The row table's `gold`, and an encoded prediction, is a JSON list of `{text, type, start, end}`.

    Attributes:
        types: The entity types in the data and in upstream's tag names.
        is_tokenized: Whether every text is tokens joined by spaces.
    """

    types: tuple[str, ...] = ()
    is_tokenized: bool = False

    type = "entities"
    description = "is the list of a text's entities, each with its type."
    config_type = EntitiesConfig
    metrics = ENTITY_METRICS
    claims = (
        Claim("How many entities are found with exact boundaries and types", True, "State precision too."),
        Claim("Credit for a partial overlap", False, "It is a false positive and a false negative."),
    )
    distribution_title = "Entities of type"
    disallowed_gold_error = "does not have the texts of {decision} at those offsets."
    unsupported_source_keys = ("separator", "blank_flags", "unlabeled")

    @property
    def record(self) -> dict[str, object]:
        return super().record | {"types": list(self.types), "tokenized": self.is_tokenized}

    def restore(self, record: Mapping[str, Any], labels: Sequence[str]) -> Self:
        return replace(
            self, types=tuple(record.get("types", ())), is_tokenized=record.get("tokenized", False)
        )

    @property
    def identity(self) -> list[object]:
        return [self.type]

    # Policy and reading

    def validate_config(self, policy: Policy) -> ConfigErrors:
        yield from super().validate_config(policy)
        for source in policy.sources:
            if len(source.label_columns) != 1 or len(source.state) != 1:
                message = "an entities head needs one label column, and a state of one field."
                yield (*source.key_path, "columns"), message, "head"
            if source.names and source.columns.tokens is None:
                yield (*source.key_path, "names"), "names lists tags, so it needs columns.tokens.", "head"

    def resolve(self, policy: Policy, names: Sequence[str] | None, observed: Iterable[str] = ()) -> Self:
        is_tokenized = all(source.columns.tokens is not None for source in policy.sources)
        return replace(self, types=tuple(sorted(set(observed))), is_tokenized=is_tokenized)

    def validate_targets(self, policy: Policy, has_data: bool) -> ConfigErrors:
        if has_data and not self.types:
            yield ("head",), "no row has an entity. Check columns.labels."

    def parse_targets(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        golds, is_unparsed = parse_gold_entities(batch, context)
        targets = build_text_targets(golds, batch["row"])
        return replace(targets, columns=targets.columns.with_columns(is_unparsed=is_unparsed))

    def resolve_from_rows(
        self, policy: Policy, rows: RowTable, names: Sequence[str] | None, file_labels: Iterable[str]
    ) -> Self:
        tags = pl.Series(list(file_labels), dtype=pl.String)
        declared_types = tags.filter(tags.str.contains(TAG_PATTERN)).str.slice(2)
        observed_types = decode_entities(rows.votes["label"])["type"].unique()
        return self.resolve(policy, None, {*declared_types, *observed_types} - {""})

    # Fixtures

    @property
    def value_schema(self) -> JsonSchema:
        type_schema = {"type": "string", "enum": list(self.types)}
        return {
            "type": "array",
            "items": build_object_schema({"text": {"type": "string"}, "type": type_schema}),
        }

    @property
    def dtype(self) -> pl.DataType:
        return pl.List(pl.Struct({"text": pl.String, "type": pl.String}))

    @property
    def expected_value(self) -> pl.Expr:
        return _select_fields(pl.col("gold"), "text", "type")

    @property
    def fixture_columns(self) -> list[pl.Expr]:
        return [_select_fields(pl.col("gold"), "type", "start", "end").alias("spans")]

    @property
    def fixture_column_dtypes(self) -> dict[str, pl.DataType]:
        return {"spans": pl.List(_SPAN)}

    def parse_golds(self, cells: pl.Series) -> pl.Series:
        """A cell lists `{text, type, start}`, with known types. `allows_gold` checks the offsets."""
        mentions_by_index = {
            index: list(dict.fromkeys(mentions))
            for index, cell in enumerate(cells)
            if (mentions := parse_mentions(cell or "")) is not None
            and all(text and start is not None and name in self.types for text, name, start, _ in mentions)
        }
        golds = encode_entities(build_entity_frame(mentions_by_index), len(cells))
        return golds.scatter([index for index in range(len(cells)) if index not in mentions_by_index], None)

    def allows_gold(self, gold: pl.Expr) -> pl.Expr:
        def is_in_text(row: dict[str, str]) -> bool:
            return all(
                is_exact_span(mention, row["text"]) for mention in parse_mentions(row["gold"] or "") or ()
            )

        return pl.struct(gold=gold, text=pl.col("state").struct[0]).map_elements(is_in_text, pl.Boolean)

    @property
    def gold_requirement(self) -> str:
        return 'a JSON list of {"text", "type", "start"} with types that the data has'

    def get_label_space(self) -> LabelSpace:
        return LabelSpace(self.types, golds={name: name for name in self.types})

    def compute_split_statistics(self, rows: RowTable) -> dict[str, dict[str, object]]:
        kept = rows.table.filter(IS_KEPT).group_by("split", "gold").len()
        entities = decode_entities(kept["gold"])
        entities = entities.hstack(kept.select("split", "len")[entities["index"]])
        totals = entities.group_by("split", "type").agg(pl.sum("len"))
        counts = {(split, name): count for split, name, count in totals.iter_rows()}
        return {
            split: {"distribution": {name: counts.get((split, name), 0) for name in self.types}}
            for split in rows.splits
        }

    # Prompt and page

    @property
    def answer_description(self) -> str:
        types = f": {format_code_list(self.types)}" if self.types else ""
        return f"It answers under {format_code(self.name)} with the text and the type of each entity{types}."

    def get_page_context(self) -> dict[str, object]:
        return super().get_page_context() | {"distribution_intro": "The entities in the kept rows:"}

    @property
    def answer_instruction(self) -> str:
        return (
            'List every entity mention, in order, as {"text": "...", "type": "..."}. Copy each text exactly. '
            f"The types are: {', '.join(self.types)}."
        )

    @property
    def reply_format(self) -> str:
        key = json.dumps(self.name, ensure_ascii=False)
        return f" Reply with only a JSON object that has the list, which may be empty, under the key {key}."

    # Scoring

    def encode_expected(self, expected: pl.Expr) -> pl.Expr:
        return pl.struct("spans", mentions=expected).map_batches(_encode_fixtures, pl.String)

    def to_labels(self, encoded: pl.Expr) -> pl.Expr:
        entity = pl.element().struct
        offsets = pl.format("{}-{}", entity["start"], entity["end"]).fill_null("not found")
        label = pl.format("{} ({}, {})", entity["text"], entity["type"], offsets)
        return encoded.str.json_decode(pl.List(ENTITY)).list.eval(label)

    @property
    def extra_answer_keys(self) -> list[str]:
        return [*super().extra_answer_keys, "tokens"]

    def unwrap_answer(self, answer: str) -> str:
        """Remove reasoning and markup around the JSON, but never rewrite the quoted texts inside it."""
        if answer.startswith(("[", "{")) and answer.endswith(("]", "}")):
            return answer
        answer = remove_reasoning(answer)
        inner = unwrap_answer(answer, ())
        # `unwrap_answer` also converts full-width characters, which changes no length.
        start = answer.find(inner[:1])
        return answer[start : start + len(inner)] if inner.startswith(("[", "{")) else answer

    def can_continue(self, answer: pl.Expr) -> pl.Expr:
        return pl.lit(False)

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        return parse_predicted_entities(rows, self.types, self.is_tokenized, location)

    def score_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        return add_match_counts(rows)

    def summarize(self, rows: pl.DataFrame, options: ScoreOptions, location: str) -> HeadScores:
        summary = HeadScores(labels=score_types(rows, self.types))
        if "differing_tokens" in rows:
            summary["differing_tokens"] = int(rows["differing_tokens"].sum())
        return summary

    def get_report_tables(self, summary: HeadScores) -> Iterator[ReportTable]:
        table = build_label_table(summary)
        yield table._replace(title="Per type", columns=["Type", *table.columns[1:]])
        if count := summary.get("differing_tokens"):
            row = ["Tokens that differ from the fixtures' (their tags are scored)", format_count(count)]
            yield ReportTable("Tokens", ["", "Count"], [row])


def _encode_fixtures(fixtures: pl.Series) -> pl.Series:
    """Combine each fixture's `mentions` with its `spans`. A fixture without this head's gold is null."""
    rows = fixtures.struct.unnest().with_row_index().drop_nulls("mentions")
    rows = rows.explode("mentions", "spans", empty_as_null=False)
    entities = rows.select("index", pl.col("mentions").struct["text"], pl.col("spans").struct.unnest())
    return encode_entities(entities, len(fixtures)).set(fixtures.struct["mentions"].is_null(), None)
