"""Rows inside one JSON document, and columns that are JSONPaths."""

import json

import polars as pl
import pytest

import goldspec
from helpers import generate_id, get_error_message, get_row_outcomes, get_text_gold_pairs

PAIRS = [("x", "a"), ("y", "b")]
OBJECTS = [{"text": text, "label": label} for text, label in PAIRS]
BY_INDEX = {"columns": {"state": 0, "labels": 1}}


@pytest.mark.parametrize(
    ("content", "upstream"),
    [
        (json.dumps({"about": "ours", "data": OBJECTS}, indent=2), {"rows": "$.data"}),
        (json.dumps({"data": OBJECTS}), {"rows": "$.data[*]"}),
        (json.dumps({"7": OBJECTS[0], "8": OBJECTS[1]}), {"rows": "$"}),
        (
            json.dumps({"pages": [{"rows": OBJECTS[:1]}, {"rows": OBJECTS[1:]}]}),
            {"rows": "$.pages[*].rows[*]"},
        ),
        (json.dumps({"data": PAIRS}), {"rows": "$.data", **BY_INDEX}),
        (json.dumps({"data": PAIRS}), {"rows": "$.data", "header": ["text", "label"]}),
        (json.dumps({"data": PAIRS}), {"rows": "$.data", "columns": {"state": "$[0]", "labels": "$[1]"}}),
        (json.dumps(dict(PAIRS)), {"rows": "$", "columns": {"state": "$key", "labels": 0}}),
        (json.dumps(PAIRS, indent=1), BY_INDEX),
        ("\r\n".join(map(json.dumps, PAIRS)), BY_INDEX),
    ],
)
def test_rows_are_read_from_any_document_layout(project, content, upstream):
    assert get_text_gold_pairs(project.write_policy(project.write("d.json", content), upstream)) == PAIRS


@pytest.mark.parametrize(
    ("content", "upstream", "message"),
    [
        (json.dumps({"train": OBJECTS}, indent=2), {}, 'one JSON object, with the keys "train". Set "rows"'),
        (json.dumps({"train": OBJECTS}), {}, "one JSON object"),
        (json.dumps({"text": ["x", "y"], "label": [0, 1]}), {}, "one JSON object"),
        (json.dumps({"train": OBJECTS}), {"rows": "$.test"}, '"$.test" matches nothing. The document has'),
        ('{"7": {"text": "x"}, "7": {"text": "y"}}', {"rows": "$"}, 'duplicate key "7"'),
        ("{}", {"rows": "data"}, "is not a JSONPath"),
        ("{}", {"rows": "$..a..b..c"}, "exceeds the limit"),
        ("{}", {"rows": "$[?match(@.a, '(a+)+b')]"}, "cost is unbounded"),
        ("{}", {"rows": "$[?$[?@.a]]"}, "cost is unbounded"),
        (json.dumps(OBJECTS), {"columns": {"state": "$.*", "labels": "label"}}, 'row 1: "$.*" has 2 matches'),
        (
            json.dumps(OBJECTS),
            {"columns": {"state": "$.txet", "labels": "label"}},
            "matches nothing in any row",
        ),
        (
            json.dumps(OBJECTS),
            {"columns": {"state": "$.label", "labels": "$['label']"}},
            "show a model the labels",
        ),
    ],
)
def test_invalid_document_or_json_path_is_rejected(project, content, upstream, message):
    assert message in get_error_message(
        goldspec.convert, project.write_policy(project.write("d.json", content), upstream)
    )


def make_annotation(*labels, cancelled=False):
    return {"cancelled": cancelled, "choices": list(labels)}


@pytest.mark.parametrize("file_format", ["ndjson", "parquet", "csv"])
def test_json_path_matches_are_votes_in_every_format(project, file_format):
    annotations = [
        [make_annotation("a"), make_annotation("b", cancelled=True)],
        [make_annotation("Food, drink")],
        [make_annotation("a"), make_annotation("b")],
        [],
    ]
    frame = pl.DataFrame({"data": [{"text": text} for text in "wxyz"], "marks": annotations})
    if file_format == "csv":
        frame = pl.DataFrame({name: list(map(json.dumps, frame[name].to_list())) for name in frame.columns})
    getattr(frame, f"write_{file_format}")(f"d.{file_format}")
    columns = {"state": "$.data.text", "labels": "$.marks[?@.cancelled==false].choices[*]"}
    policy = project.write_policy(f"d.{file_format}", {"columns": columns}, mode="majority")
    assert get_row_outcomes(policy) == ["a", "Food, drink", "!tie", "!unlabeled"]


def test_score_column_accepts_json_path(project):
    goldspec.convert(project.write_labels("ab")).write()
    rows = [
        {"id": generate_id(f"text {index}"), "choices": [{"message": '{"label": "a"}'}]} for index in range(2)
    ]
    assert (
        goldspec.score("p.yaml", project.write("a.jsonl", rows), column="$.choices[0].message")["accuracy"]
        == 0.5
    )
