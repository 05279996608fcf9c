"""Score the attributes that accompany a categorical head's answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import polars as pl

from goldspec.config.field_types import as_list
from goldspec.config.policy import MatchRule
from goldspec.config.score_options import ScoreOptions
from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.heads.attributes import ATTRIBUTES
from goldspec.metrics.matching import count_matches
from goldspec.metrics.results import (
    AttributeScores,
    MatchCounts,
    WrongAttributes,
    compute_rates,
    divide_or_none,
    format_rates,
)
from goldspec.text.literals import parse_literal
from goldspec.text.names import index_by_key, match_choices
from goldspec.text.normalization import normalize_name
from goldspec.text.number_formats import format_count, format_percent
from goldspec.text.report_table import ReportTable


def check_attribute_columns(types: Sequence[str], header: Mapping[str, str], location: str) -> None:
    """Reject predictions with a column per attribute type, which would score as all false negatives."""
    type_keys = index_by_key(types)
    columns = [name for key, name in header.items() if key.removeprefix(f"{ATTRIBUTES}.") in type_keys]
    if columns and ATTRIBUTES not in header:
        raise GoldspecError(
            f'{location}: attributes go in one column "attributes", not in {format_list(columns)}. '
            'Write its cells as {"Type": ["text"]}.'
        )


def score_attributes(
    types: Sequence[str], rows: pl.DataFrame, options: ScoreOptions, location: str
) -> AttributeScores:
    """Compare the sets of strings of each of `types`, on the scored `rows` whose label is correct."""
    [match] = match_choices("match", [options.match], get_args(MatchRule))
    skipped_types = match_choices("skip", options.skip, types)
    if not types:
        return {}
    totals = {span_type: Counter[str]() for span_type in types if span_type not in skipped_types}
    type_keys, errors, error_row_count = index_by_key(types), list[WrongAttributes](), 0
    cells = pl.col(ATTRIBUTES) if ATTRIBUTES in rows else pl.lit("").alias(ATTRIBUTES)
    correct_rows = rows.filter("is_correct").select(
        "id", "text", "row", cells, expected=pl.col("expected_record").struct[ATTRIBUTES]
    )
    for row_id, text, row_number, cell, expected in correct_rows.iter_rows():
        predictions, has_error = _parse_cell(cell, type_keys, f"{location}, row {row_number}"), False
        for span_type, total in totals.items():
            gold, predicted = set(expected[span_type]), predictions.get(span_type, set())
            tp, fp, fn = count_matches(gold, predicted, match)
            total.update(tp=tp, fp=fp, fn=fn)
            has_error |= bool(fp or fn)
            if (fp or fn) and len(errors) < options.errors:
                errors.append(
                    WrongAttributes(
                        id=row_id, text=text, type=span_type, gold=sorted(gold), predicted=sorted(predicted)
                    )
                )
        error_row_count += has_error
    return {
        "match": match,
        "attributes_given": ATTRIBUTES in rows,
        "attributes": {span_type: _add_rates(total) for span_type, total in totals.items()},
        "attributes_overall": {
            **_add_rates(sum(totals.values(), Counter())),
            "rows": correct_rows.height,
            "wholly_right": divide_or_none(correct_rows.height - error_row_count, correct_rows.height),
        },
        "wrong_attributes": errors,
    }


def iter_attribute_tables(scores: AttributeScores) -> Iterator[ReportTable]:
    if not (overall := scores.get("attributes_overall")):
        return
    title = (
        f"Attributes ({scores['match']} match) on {overall['rows']:,} rows with the correct label: "
        f"{format_percent(overall['wholly_right'])} fully correct"
    )
    if not scores["attributes_given"]:
        title += '. The predictions have no column "attributes"'
    rows = [
        [span_type, *map(format_count, (counts["tp"], counts["fp"], counts["fn"])), *format_rates(counts)]
        for span_type, counts in [*scores["attributes"].items(), ("Overall", overall)]
    ]
    yield ReportTable(title, ["Type", "TP", "FP", "FN", "Precision", "Recall", "F1"], rows)
    rows = [
        [error["id"], error["type"], "; ".join(error["gold"]), "; ".join(error["predicted"]), error["text"]]
        for error in scores["wrong_attributes"]
    ]
    yield ReportTable("Incorrect attributes", ["Id", "Type", "Gold", "Predicted", "Text"], rows, 5)


def _add_rates(counts: Counter[str]) -> MatchCounts:
    tp, fp, fn = counts["tp"], counts["fp"], counts["fn"]
    return {"tp": tp, "fp": fp, "fn": fn, **compute_rates(tp, fp, fn)}


def _parse_cell(cell: str, type_keys: Mapping[str, str], location: str) -> dict[str, set[str]]:
    value = parse_literal(cell or "{}")
    if not isinstance(value, dict) or not all(
        isinstance(text, str) for texts in value.values() for text in as_list(texts)
    ):
        raise GoldspecError(
            f'{location}: attributes must look like {{"Type": ["text"]}}, not {quote_value(cell)}.'
        )
    texts_by_type: dict[str, set[str]] = {}
    for name, texts in value.items():
        if (key := normalize_name(str(name))) not in type_keys:
            raise GoldspecError(
                f"{location}: the attribute {quote_value(name)} is not one of "
                f"{format_list(type_keys.values())}."
            )
        texts_by_type.setdefault(type_keys[key], set()).update(filter(str.strip, as_list(texts)))
    return texts_by_type
