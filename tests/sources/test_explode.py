"""`explode`: one row per element of list columns."""

import json
import re

import datasets
import pandas as pd
import polars as pl
import pytest

import goldspec
from goldspec.sources.formats.table import DataError, MissingColumnError
from helpers import ROOT, get_error_message, get_row_outcomes

PASSAGES = [
    {"id": "p1", "text": "Rain fell.", "qs": ["Wet?", "Dry?"], "answers": ["yes", "no"]},
    {"id": "p2", "text": "No questions.", "qs": [], "answers": None},
    {"id": "p3", "text": "Sun shone.", "qs": ["Bright, warm?"], "answers": ["yes"]},
]
PARALLEL = {
    "explode": ["qs", "answers"],
    "columns": {"id": "id", "state": ["text", "qs"], "labels": "answers"},
}
FORMATS = ["jsonl", "json", "parquet", "arrow", "csv", "repr.csv", "polars", "pandas"]


def make_question(question_id, *labels):
    return {"id": question_id, "question": f"{question_id}?", "votes": [{"label": label} for label in labels]}


ARTICLES = [
    {
        "title": "A",
        "paragraphs": [
            {"context": "one", "qas": [make_question("q1", "a", "a", "b"), make_question("q2", "b")]},
            {"context": "two", "qas": []},
        ],
    },
    {"title": "B", "paragraphs": [{"context": "three", "qas": [make_question("q3", "a")]}]},
]


def write_data(project, rows, file_format):
    name = f"d.{file_format}"
    if file_format in ("json", "jsonl"):
        return project.write(name, json.dumps(rows, indent=1) if file_format == "json" else rows)
    if file_format in ("polars", "pandas"):
        return (pl if file_format == "polars" else pd).DataFrame(rows)
    if file_format.endswith("csv"):
        encode = json.dumps if file_format == "csv" else repr
        pd.DataFrame(rows).map(lambda cell: encode(cell) if isinstance(cell, list) else cell).to_csv(name)
    else:
        (pl.DataFrame.write_parquet if file_format == "parquet" else pl.DataFrame.write_ipc)(
            pl.DataFrame(rows), name
        )
    return name


def convert_rows(project, rows, upstream, file_format="jsonl", **keys):
    return goldspec.convert(
        project.write_policy(None, upstream, **keys), write_data(project, rows, file_format)
    )


@pytest.mark.parametrize("file_format", FORMATS)
def test_parallel_lists_yield_one_row_per_element(project, file_format):
    conversion = convert_rows(project, PASSAGES, PARALLEL, file_format)
    fixtures = conversion.fixtures("test")
    assert [(row["id"], row["state"], row["expected"]["label"]) for row in fixtures] == [
        ("p1:0", {"text": "Rain fell.", "qs": "Wet?"}, "yes"),
        ("p1:1", {"text": "Rain fell.", "qs": "Dry?"}, "no"),
        ("p3:0", {"text": "Sun shone.", "qs": "Bright, warm?"}, "yes"),
    ]
    assert [row["id"] for row in conversion.dropped()] == ["p2:0"]


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize(
    ("id_column", "expected_ids"),
    [("title", ["A:0:0", "A:0:1", "B:0:0"]), ("paragraphs.qas.id", ["q1", "q2", "q3"])],
)
def test_nested_lists_are_read_by_dotted_path_and_json_path(project, file_format, id_column, expected_ids):
    columns = {
        "id": id_column,
        "state": {"context": "paragraphs.context", "question": "Paragraphs.QAS.Question"},
        "labels": "$.paragraphs['qas'].votes[*].label",
    }
    upstream = {"explode": ["paragraphs.qas", "paragraphs"], "columns": columns}
    conversion = convert_rows(project, ARTICLES, upstream, file_format, mode="majority")
    fixtures = conversion.fixtures("test")
    assert [row["id"] for row in fixtures] == expected_ids
    assert [(*row["state"].values(), row["expected"]["label"]) for row in fixtures] == [
        ("one", "q1?", "a"),
        ("one", "q2?", "b"),
        ("three", "q3?", "a"),
    ]
    assert len(conversion.dropped()) == 1


def test_empty_list_is_dropped_despite_default_label(project):
    conversion = convert_rows(project, PASSAGES, PARALLEL | {"unlabeled": "no"})
    assert [(row["id"], row["reason"]) for row in conversion.dropped()] == [("p2:0", "empty_text")]


def test_numpy_list_literal_is_split_into_elements(project):
    file = project.write("d.csv", "text,label\n['x' 'y'],[0 1]\n")
    policy = project.write_policy(file, {"explode": ["text", "label"], "names": ["a", "b"]})
    assert get_row_outcomes(policy) == ["a", "b"]


def test_class_label_names_apply_to_elements(project):
    label = datasets.List(datasets.ClassLabel(names=["2", "1"]))
    features = datasets.Features(text=datasets.List(datasets.Value("string")), label=label)
    data = datasets.Dataset.from_dict({"text": [["x", "y"]], "label": [[1, 0]]}, features)
    assert get_row_outcomes(project.write_policy(None, {"explode": ["text", "label"]}), data=data) == [
        "1",
        "2",
    ]


@pytest.mark.parametrize("file_format", ["jsonl", "parquet"])
@pytest.mark.parametrize("answers", [["yes", "no"], [], None])
def test_unequal_lengths_are_rejected_with_row(project, file_format, answers):
    with pytest.raises(DataError, match='"qs" has 1 elements') as error_info:
        convert_rows(project, [*PASSAGES[:2], PASSAGES[2] | {"answers": answers}], PARALLEL, file_format)
    assert (error_info.value.location, error_info.value.row_number) == (f"d.{file_format}", 3)


@pytest.mark.parametrize("cell", ["Wet?", 3, {"a": 1}, "[unclosed"])
def test_cell_that_is_not_a_list_is_rejected_with_row(project, cell):
    with pytest.raises(DataError, match='needs a list in "qs"') as error_info:
        convert_rows(project, [PASSAGES[0], PASSAGES[2] | {"qs": cell}], PARALLEL)
    assert error_info.value.row_number == 2


@pytest.mark.parametrize("file_format", ["jsonl", "parquet"])
def test_missing_element_key_is_rejected_with_existing_keys(project, file_format):
    upstream = {"explode": "paragraphs", "columns": {"state": "paragraphs.contxt", "labels": "title"}}
    with pytest.raises(MissingColumnError) as error_info:
        convert_rows(project, ARTICLES, upstream, file_format)
    assert error_info.value.header == ["paragraphs.context", "paragraphs.qas"]


@pytest.mark.parametrize(
    ("row", "upstream", "message"),
    [
        ({"id": ""}, {}, "row 1: the id is blank"),
        ({"qs": ["\ud83d", "x"]}, {}, "surrogate"),
        ({}, {"explode": [2, 3]}, "by both name and index"),
        ({}, {"explode": ["qs", "QS"]}, "lists a column twice"),
        ({}, {"explode": "$.qs"}, "not JSONPaths"),
    ],
)
def test_invalid_input_is_rejected(project, row, upstream, message):
    assert message in get_error_message(convert_rows, project, [PASSAGES[0] | row], PARALLEL | upstream)


def test_documented_recipes_build(project):
    section = (ROOT / "docs/reading.md").read_text("utf-8").split("## Lists of questions")[1]
    race, squad = re.findall(r"```yaml\n(.*?)```", section, re.DOTALL)[:2]
    options = [["x", "y"], ["x", "y", "z"]]
    row = {
        "id": "r",
        "article": "Text.",
        "questions": ["One?", "Two?"],
        "options": options,
        "answers": ["B", "C"],
    }
    project.write("race.jsonl", [row])
    fixtures = goldspec.convert(project.write("race.yaml", race)).fixtures("test")
    assert [(row["id"], row["group"], row["expected"]["label"]) for row in fixtures] == [
        ("r:0", "r", "B"),
        ("r:1", "r", "C"),
    ]
    assert fixtures[1]["state"]["options"] == {"A": "x", "B": "y", "C": "z"}

    qas = [{"id": f"q{index}", "question": f"{index}?", "is_impossible": bool(index)} for index in range(2)]
    project.write("squad.json", json.dumps({"data": [{"paragraphs": [{"context": "Text.", "qas": qas}]}]}))
    fixtures = goldspec.convert(project.write("squad.yaml", squad)).fixtures("test")
    assert [(row["id"], row["group"], row["expected"]["is_impossible"]) for row in fixtures] == [
        ("q0", "Text.", False),
        ("q1", "Text.", True),
    ]


def test_default_group_without_id_is_independent_of_row_order_and_format(project):
    upstream = PARALLEL | {"columns": {"state": ["text", "qs"], "labels": "answers"}}
    groups, reversed_groups = (
        {
            row["state"]["qs"]: row["group"]
            for row in convert_rows(project, rows, upstream, file_format).fixtures("test")
        }
        for rows, file_format in ((PASSAGES, "jsonl"), (PASSAGES[::-1], "parquet"))
    )
    assert groups == reversed_groups
    assert groups["Wet?"] == groups["Dry?"] != groups["Bright, warm?"]
