"""The text head, whose short free-text answer must match one of the accepted strings."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl
from pydantic import Field

from goldspec.config.claim import Claim
from goldspec.heads.metric import ACCURACY, Estimate, Metric
from goldspec.heads.open_ended import OpenEndedConfig, OpenEndedHead
from goldspec.sources.columns.cases import factorize_cells
from goldspec.sources.formats.scalars import to_text
from goldspec.sources.formats.table import reject_rows
from goldspec.sources.targets import TargetContext, Targets
from goldspec.table.text_normalization import normalize_texts
from goldspec.text.literals import parse_list
from goldspec.text.markdown import format_code
from goldspec.text.normalization import remove_reasoning

_ACCEPTED, _STRINGS = "accepted", pl.List(pl.String)
_JSON_STRING = r'"([^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-ce-fA-CE-F][0-9a-fA-F]{3})*"'
_JSON_STRING_LIST = rf"^\[ *({_JSON_STRING}( *, *{_JSON_STRING})*)? *\]$"
_SLICE_ROW_COUNT = 1 << 15
_LENGTH_BINS = {0: "0 (no answer)", 1: "1", 2: "2", 3: "3 to 5", 6: "6 to 10", 11: "11 or more"}
_NORMALIZATION_DESCRIPTIONS = {
    "default": "after NFKC normalization, lower-casing and whitespace collapsing",
    "squad": "after lower-casing and removing ASCII punctuation and English articles, as in SQuAD",
    "none": "exactly",
}


class TextConfig(OpenEndedConfig):
    normalize: Literal["default", "squad", "none"] = Field(
        "default",
        description="For a text: how answers are compared. `default` ignores case and spacing, "
        "`squad` also punctuation and articles, and `none` nothing.",
    )
    lists: bool | None = Field(
        None,
        description="For a text: whether a cell such as `['a', 'b']` is a list of accepted answers. "
        "Required if only some cells have that form.",
    )


def _compute_token_f1(rows: pl.DataFrame) -> Estimate:
    from goldspec.metrics.numeric import compute_mean_proportion

    return compute_mean_proportion(rows, pl.col("token_f1"))


@dataclass(frozen=True)
class TextHead(OpenEndedHead):
    """The row table's `gold` is the list of accepted strings."""

    config: TextConfig

    type = "text"
    description = "is a short text that must match an accepted answer."
    config_type = TextConfig
    metrics = (
        ACCURACY._replace(key="exact_match", title="Exact match"),
        Metric("token_f1", "Token F1", _compute_token_f1, row_score=pl.col("token_f1")),
    )
    claims = (
        Claim("How often an answer matches an accepted one", True, "Each row counts its best match."),
        Claim("That an unmatched answer is false", False, "A paraphrase that is not listed scores as wrong."),
    )
    distribution_title = "Words in the first accepted answer"

    @property
    def _stored_keys(self) -> list[str]:
        return ["name", "normalize"]

    def parse_targets(self, batch: pl.DataFrame, context: TargetContext) -> Targets:
        """Each label column holds one accepted string, or a list of them."""
        columns = [
            self._parse_column(cells, batch["row"], context) for cells in context.get_label_columns(batch)
        ]
        accepted = pl.select(pl.concat_list(pl.lit(column) for column in columns)).to_series()
        if default := context.source_table.source.unlabeled:
            is_empty = pl.lit(accepted).list.len() == 0
            accepted = pl.select(pl.when(is_empty).then(pl.lit(default)).otherwise(accepted)).to_series()
        row_cases, distinct = factorize_cells(accepted, batch["row"])
        votes = distinct.select(label="cell").with_row_index("case").explode("label", empty_as_null=False)
        return Targets(
            pl.DataFrame({"case": row_cases, "has_label": accepted.list.len() > 0}),
            votes.with_columns(votes=pl.lit(1, pl.Int64)),
        )

    def _parse_column(self, cells: pl.Series, row_numbers: pl.Series, context: TargetContext) -> pl.Series:
        texts = to_text(cells).str.strip_chars()
        frame = pl.DataFrame({"row": row_numbers, "cell": texts})
        if self.config.lists is False:
            return _remove_blanks(frame.select(pl.concat_list("cell")).to_series())
        frame = frame.with_columns(list=_parse_lists(texts))
        cell, is_list = pl.col("cell"), pl.col("list").is_not_null()
        reject_rows(
            context.location,
            frame.filter(~is_list, cells.dtype.is_nested() | cell.str.contains(r'^\[?\{"'), cell != ""),
            "the label {} is not a text or a list of texts. Select one in columns.labels, "
            "as in $.answers[*].text, or set lists: false in the head.",
        )
        if self.config.lists is None and frame.select((~is_list & (cell != "")).any()).item():
            reject_rows(
                context.location,
                frame.filter(is_list, ~cell.str.contains(r'^\[ *["\]]')),
                "the label {} could be a text or a list of accepted answers. "
                "Set lists: true or lists: false in the head.",
            )
        return _remove_blanks(frame.select(pl.coalesce("list", pl.concat_list("cell"))).to_series())

    def select_gold(self, labels: pl.Expr) -> pl.Expr:
        return labels

    @property
    def expected_value(self) -> pl.Expr:
        return pl.col("gold").list.first()

    @property
    def fixture_fields(self) -> dict[str, pl.Expr]:
        return {_ACCEPTED: pl.col("gold")}

    @property
    def fixture_dtypes(self) -> dict[str, pl.DataType]:
        return {_ACCEPTED: _STRINGS}

    def format_gold(self, gold: pl.Expr) -> pl.Expr:
        """Format `gold` as a JSON list, unless it is one non-empty string that does not start with `[`."""
        json = pl.struct(gold.alias("")).struct.json_encode().str.strip_prefix('{"":').str.strip_suffix("}")
        is_plain = (gold.list.len() == 1) & gold.list.first().str.contains(r"^[^\[]")
        return pl.when(is_plain).then(gold.list.first()).when(gold.is_not_null()).then(json)

    def parse_golds(self, cells: pl.Series) -> pl.Series:
        golds = pl.coalesce(_parse_lists(cells), pl.concat_list(pl.lit(cells)))
        return pl.select(pl.when(cells != "", golds.list.len() > 0).then(golds)).to_series()

    def assign_bins(self, golds: pl.Series) -> tuple[pl.Series, list[str]]:
        word_counts = golds.list.first().str.count_matches(r"\S+")
        starts = pl.Series(list(_LENGTH_BINS), dtype=word_counts.dtype)
        return starts.search_sorted(word_counts, side="right") - 1, list(_LENGTH_BINS.values())

    @property
    def answer_description(self) -> str:
        comparison = _NORMALIZATION_DESCRIPTIONS[self.config.normalize]
        return (
            f"It answers under {format_code(self.name)} with a text, "
            f"which is compared with each accepted answer {comparison}."
        )

    @property
    def answer_instruction(self) -> str:
        return "Answer with the shortest text that is complete, or with an empty text if there is no answer."

    def unwrap_answer(self, answer: str) -> str:
        """Remove reasoning and a code fence around JSON. Keep quotes and emphasis, which may be content."""
        if "/" in answer:
            answer = remove_reasoning(answer)
        if answer.startswith("```") and (match := re.fullmatch(r"(?s)```(?:json)?\s*(\{.*\})\s*```", answer)):
            return match[1]
        return answer

    def parse_predictions(self, rows: pl.DataFrame, location: str) -> pl.DataFrame:
        return rows.with_columns(prediction="answer", is_usable="has_answer")

    def score_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        # Score in slices to limit peak memory: the token tables are several times the size of `rows`.
        offsets = range(0, max(rows.height, 1), _SLICE_ROW_COUNT)
        return pl.concat(self._score_slice(rows.slice(offset, _SLICE_ROW_COUNT)) for offset in offsets)

    def _score_slice(self, rows: pl.DataFrame) -> pl.DataFrame:
        pairs = (
            rows.lazy()
            .select(
                "is_usable", self._normalize(pl.col("prediction")), gold=pl.col(_ACCEPTED).struct[self.name]
            )
            .with_row_index()
            .filter("is_usable")
            .explode("gold", empty_as_null=False)
            .with_columns(is_unanswerable=pl.col("gold") == "", gold=self._normalize(pl.col("gold")))
            .with_columns(is_correct=pl.col("prediction") == pl.col("gold"))
            .collect()
        )
        exact_f1 = (pl.col("is_unanswerable") | (pl.col("gold") != "")).cast(pl.Float64)
        matches = pairs.filter("is_correct").select("index", "is_correct", token_f1=exact_f1)
        mismatches = pairs.filter(~pl.col("is_correct"))
        mismatches = mismatches.select("index", "is_correct", token_f1=_compute_overlap_f1(mismatches))
        best = pl.concat([matches, mismatches]).group_by("index").max()
        return rows.with_columns(
            pl.repeat(default, rows.height, eager=True).scatter(best["index"], best[name]).alias(name)
            for name, default in {"is_correct": False, "token_f1": 0.0}.items()
        )

    def _normalize(self, text: pl.Expr) -> pl.Expr:
        if self.config.normalize == "squad":
            text = text.str.to_lowercase().str.replace_all("[[:punct:]]", "")
            text = text.str.replace_all(r"\b(?:a|an|the)\b", " ")
            return text.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
        return normalize_texts([text]) if self.config.normalize == "default" else text


def _parse_lists(cells: pl.Series) -> pl.Series:
    """Parse the `cells` that are flat lists. The others become null."""
    is_json = cells.str.contains(_JSON_STRING_LIST).fill_null(False)
    lists = cells.set(~is_json, None).str.json_decode(_STRINGS)
    is_other_list = ~is_json & cells.str.starts_with("[").fill_null(False)
    if not is_other_list.any():
        return lists
    others = [
        parse_list(cell) if is_list else None for cell, is_list in zip(cells, is_other_list, strict=True)
    ]
    return pl.select(pl.coalesce(lists, pl.Series(others, dtype=_STRINGS))).to_series()


def _remove_blanks(lists: pl.Series) -> pl.Series:
    return lists.list.eval(pl.element().str.strip_chars()).list.filter(pl.element() != "")


def _compute_overlap_f1(pairs: pl.DataFrame) -> pl.Series:
    """Return the F1 between the token multisets of each `prediction` and `gold`."""
    tokens = pairs.select(pl.col("prediction", "gold").str.extract_all(r"\S+"))
    predicted, gold = (_count_tokens(column) for column in tokens)
    shared = predicted.join(gold, on=["pair", "token"]).select("pair", pl.min_horizontal("len", "len_right"))
    overlaps = shared.group_by("pair").agg(pl.sum("len")).collect()
    overlap = pl.zeros(pairs.height, pl.Float64, eager=True).scatter(overlaps["pair"], overlaps["len"])
    return (2 * overlap / (tokens["prediction"].list.len() + tokens["gold"].list.len())).fill_nan(0)


def _count_tokens(tokens: pl.Series) -> pl.LazyFrame:
    frame = tokens.to_frame("token").lazy().with_row_index("pair").explode("token", empty_as_null=False)
    return frame.group_by("pair", pl.col("token").hash()).len()
