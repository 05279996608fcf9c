import re

import datasets
import polars as pl
import pytest
import yaml

import goldspec
from goldspec.pipeline.task import Task
from goldspec.pipeline.upstream import read_upstream
from goldspec.sources.columns.cells import LabelCellParser
from goldspec.sources.columns.label_resolver import InvalidLabelCellError, LabelResolver
from goldspec.sources.resolvers.card import ResolvedConfig
from goldspec.sources.resolvers.hub import Listing
from goldspec.sources.resolvers.resolve import resolve_sources
from goldspec.table.row_table import ignore_progress
from helpers import WITH_ID, get_error_message, get_row_outcomes

NAMES = tuple(f"n{index}" for index in range(28))


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("[27]", ["n27"]),
        ("[3, 10]", ["n3", "n10"]),
        ("[ 6 27]", ["n6", "n27"]),
        ("['a', 'b']", ["a", "b"]),
        ("['a' 'b']", ["a", "b"]),
        ('["a, b", "it\'s", "\\u00e9"]', ["a, b", "it's", "é"]),
        ("[np.int64(3), np.str_('a')]", ["n3", "a"]),
        ("[3. 4.]", ["n3", "n4"]),
        ("[card arrival, b]", ["card arrival", "b"]),
        ("('a',)", ["a"]),
        ("3.0", ["n3"]),
        (" N3 , 4", ["n3", "n4"]),
        ("-1", []),
        ("[]", []),
        ("", []),
        ('{"n1": 1, "n2": 0, "n3": true}', ["n1", "n3"]),
        ("{'n1': 0, 'n2': 1.0}", ["n2"]),
        ("NA", ["NA"]),
        ("null", ["null"]),
        ("None", ["None"]),
        ("[WIP] bug", ["[WIP] bug"]),
        ("[WIP] bug [old]", ["[WIP] bug [old]"]),
        ("(1) Poor (bad)", ["(1) Poor (bad)"]),
        ("set()", []),
        ([1, None, 2.0], ["n1", "n2"]),
    ],
)
def test_parse_votes_returns_labels(cell, labels):
    assert [label for label, _ in LabelCellParser(LabelResolver(NAMES)).parse_votes(cell)] == labels


@pytest.mark.parametrize("cell", ["28", "-2", "[3, 10", "[[1], [2]]", "[0 1 ... 5]", "['a]", '{"n1": 0.5}'])
def test_parse_votes_rejects_invalid_cell(cell):
    with pytest.raises(InvalidLabelCellError):
        LabelCellParser(LabelResolver(NAMES)).parse_votes(cell)


def test_integers_are_labels_without_names(project):
    assert get_row_outcomes(project.write_labels([-1, 0, "1.0", 1])) == ["-1", "0", "1", "1"]


def test_index_minus_one_is_unlabeled(project):
    assert get_row_outcomes(project.write_labels([0, -1, 2], {"names": ["a", "b", "c"]})) == [
        "a",
        "!unlabeled",
        "c",
    ]


def test_split_without_labels_is_rejected(project):
    message = get_error_message(goldspec.convert, project.write_labels([-1, -1], {"names": ["a", "b"]}))
    assert 'split "test" has 0 labelled rows of 2' in message
    assert '"splits"' in message


def test_index_out_of_range_reports_row(project):
    policy = project.write_labels([0, 1, 0, 2], {"names": ["a", "b"]})
    assert "test.jsonl, row 4: the label index 2 is out of range" in get_error_message(
        goldspec.convert, policy
    )


def test_integer_matching_name_and_index_is_rejected(project):
    assert "could be the label" in get_error_message(
        goldspec.convert, project.write_labels([1], {"names": ["1", "2"]})
    )
    assert get_row_outcomes(project.write_labels([1, 0], {"names": ["0", "1"]})) == ["1", "0"]


def test_declared_label_may_contain_separator(project):
    policy = project.write_labels(
        ["Food, drink", "food, drink,Travel", "Travel"], enum=["Food, drink", "Travel"]
    )
    assert get_row_outcomes(policy) == ["Food, drink", "!ambiguous", "Travel"]


def test_custom_separator_replaces_comma(project):
    assert get_row_outcomes(project.write_labels(["a, b", "c|d", "c"], {"separator": "|"})) == [
        "a, b",
        "!ambiguous",
        "c",
    ]


def test_repeated_label_counts_once(project):
    assert get_row_outcomes(project.write_labels([["a", "A"], "b,b"], enum=["a", "b"])) == ["a", "b"]


def test_label_uses_most_frequent_spelling(project):
    assert get_row_outcomes(project.write_labels(["JOY ", "Joy", "Joy", "fear"])) == [
        "Joy",
        "Joy",
        "Joy",
        "fear",
    ]


def test_boolean_cells_resolve_to_labels(project):
    assert get_row_outcomes(project.write_labels([True, "FALSE", "True"], head={"type": "noul"})) == [
        True,
        False,
        True,
    ]
    assert get_row_outcomes(project.write_labels([True, False], {"names": ["ham", "spam"]})) == [
        "spam",
        "ham",
    ]


def test_flag_columns_resolve_to_labels(project):
    project.write("test.csv", "text,A,b\nx,1,0\ny,,TRUE\nz,1,1.0\nw,0,0\nv,-1,-1\n")
    columns = {"state": "text", "labels": ["a", "b"]}
    policy = project.write_policy("test.csv", {"columns": columns, "blank_flags": "absent"})
    assert get_row_outcomes(policy) == ["a", "b", "!ambiguous", "!unlabeled", "!unlabeled"]


@pytest.mark.parametrize("mode", ["strict", "majority"])
def test_multi_hot_lists_are_rejected(project, mode):
    policy = project.write_labels([[0, 0, 1], None, [1, 0, 0]], {"names": ["a", "b", "c"]}, mode=mode)
    assert "multi-hot vector" in get_error_message(goldspec.convert, policy)


def test_two_votes_on_two_names_are_accepted(project):
    assert get_row_outcomes(
        project.write_labels([[1, 1], [0, 1]], {"names": ["a", "b"]}, mode="majority")
    ) == [
        "b",
        "!tie",
    ]


def test_interval_is_one_label(project):
    assert get_row_outcomes(project.write_labels(["(0, 3.5]", "[-inf, 0)"])) == ["(0, 3.5]", "[-inf, 0)"]


def test_comma_separates_labels_by_default(project):
    names = {"names": ["a", "b", "c"]}
    assert get_row_outcomes(project.write_labels(["1,0", "2,0", "1"], names)) == [
        "!ambiguous",
        "!ambiguous",
        "b",
    ]
    cells = ["1,0", "2,0", "0,0", ""]
    assert get_row_outcomes(project.write_labels(cells, names | {"separator": ";"})) == [
        "b",
        "c",
        "a",
        "!unlabeled",
    ]
    assert get_row_outcomes(project.write_labels(cells[1:3], names | {"separator": ","})) == [
        "!ambiguous",
        "a",
    ]
    assert get_row_outcomes(project.write_labels(cells[:2], {"names": {"1,0": "a", "2,0": "b"}})) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("upstream", [{}, {"names": ["a", "b", "c"]}])
@pytest.mark.parametrize("mode", ["strict", "majority"])
def test_uniform_comma_zero_cells_are_rejected(project, upstream, mode):
    message = get_error_message(
        goldspec.convert, project.write_labels(["", "1,0", "2,0"], upstream, mode=mode)
    )
    assert message.startswith('test.jsonl, row 2: every label cell has the form of "1,0"')
    assert "separator" in message


@pytest.mark.parametrize(
    ("cells", "names", "expected"),
    [
        ([-1, 0, 1], ["negative", "neutral", "positive"], ["negative", "neutral", "positive"]),
        ([1, 2, 3], ["a", "b, c", "null", "d"], ["a", "b, c", "null"]),
        ([1, 2, 3], ["a", "b", "c"], ["a", "b", "c"]),
        ([[1], [2, 2]], ["a", "b", "c"], ["a", "b"]),
        (["A", "B", "2"], ["A", "B", "C"], ["A", "B", "C"]),
        (["ham", True], ["ham", "spam"], ["ham", "spam"]),
        ([True, False], ["yes", "no"], ["yes", "no"]),
        ([0, 1], ["1", "2"], ["1", "2"]),
        (["0,1,0", "1,1,1"], ["a", "b", "c"], ["!ambiguous", "b"]),
        (["(0, 0, 0)"], ["a", "b", "c"], ["a"]),
    ],
)
def test_ambiguous_indexes_error_suggests_working_mapping(project, cells, names, expected):
    message = get_error_message(goldspec.convert, project.write_labels(cells, {"names": names}))
    mapping = yaml.load(re.search(r"names: \{.*?\}", message)[0], yaml.BaseLoader)
    assert get_row_outcomes(project.write_labels(cells, mapping)) == expected


def test_unambiguous_indexes_are_accepted(project):
    names = {"names": ["a", "b", "c", "d"]}
    assert get_row_outcomes(project.write_labels([0, 1, 2], names)) == ["a", "b", "c"]
    assert get_row_outcomes(project.write_labels([1, 3], names)) == ["b", "d"]
    assert get_row_outcomes(project.write_labels(["b", "c", "d", -1], names)) == ["b", "c", "d", "!unlabeled"]


def test_names_mapping_resolves_cells(project):
    names = {"names": {"A": "A", "B": "B", 2: "B", "x, y": "C"}}
    cells = ["a", "2.0", "B,2", "X, y", "", ["A", 2], {"2": 1, "A": 0}]
    assert get_row_outcomes(project.write_labels(cells, names)) == [
        "A",
        "B",
        "B",
        "C",
        "!unlabeled",
        "!ambiguous",
        "B",
    ]


@pytest.mark.parametrize("cell", [0, -1, 3, "b", True])
def test_names_mapping_rejects_unmapped_cell(project, cell):
    policy = project.write_labels([1, cell], {"names": {1: "a", 2: "b"}}, unknown="drop")
    assert "test.jsonl, row 2: names has no entry for the cell" in get_error_message(goldspec.convert, policy)


def test_names_mapping_rejects_duplicate_cell(project):
    policy = project.write_labels(["a"], {"names": {"a": "x", "A": "y"}})
    assert 'lists "A" twice' in get_error_message(goldspec.convert, policy)


def test_number_cells_reject_mixed_decimal_marks_and_mappings(project):
    mode = {"name": "threshold", "bands": {"low": {"below": 5}, "high": {"at_least": 5}}}
    assert get_row_outcomes(project.write_labels(["1.200", "7.5"], mode=mode)) == ["low", "high"]
    assert "could be a thousands separator" in get_error_message(
        goldspec.convert, project.write_labels(["1.200", "7,5"], mode=mode)
    )
    mapped = project.write_labels([1], {"names": {1: "high"}}, mode=mode)
    assert "a mapping does not apply" in get_error_message(goldspec.convert, mapped)


def build_class_label_dataset(cells, names):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=names))
    return datasets.Dataset.from_dict({"text": list("xyz")[: len(cells)], "label": cells}, features)


def test_class_label_determines_index_base(project):
    data = build_class_label_dataset([1, 2, -1], ["a", "b", "c"])
    for names in (None, ["a", "b", "c"], {2: "c", 1: "b"}):
        assert get_row_outcomes(project.write_policy(None, {"names": names}), data=data) == [
            "b",
            "c",
            "!unlabeled",
        ]
    shifted = project.write_policy(None, {"names": {1: "a", 2: "b"}})
    assert 'names has "a" for "1", but data has "b"' in get_error_message(goldspec.convert, shifted, data)


def test_conflicting_class_labels_reject_file_without_names(project):
    build_class_label_dataset([0], ["a", "b"]).to_parquet("1.parquet")
    build_class_label_dataset([0], ["b", "a"]).to_parquet("2.parquet")
    pl.DataFrame({"text": ["z"], "label": [0]}).write_parquet("3.parquet")
    assert "3.parquet: the file has no label names" in get_error_message(
        goldspec.convert, project.write_policy("*.parquet")
    )


@pytest.mark.parametrize(
    ("extension", "cells", "expected"),
    [
        ("jsonl", ["1", "4"], ["1", "4"]),
        ("jsonl", [1, 4], ["2", "5"]),
        ("parquet", ["1", "4"], ["1", "4"]),
        ("parquet", [1, 4], ["2", "5"]),
        ("csv", [1, 4], ["1", "4"]),
    ],
)
def test_card_class_label_matches_datasets(project, monkeypatch, extension, cells, expected):
    file, frame = project.directory / f"test.{extension}", pl.DataFrame({"text": ["x", "y"], "label": cells})
    {"jsonl": frame.write_ndjson, "parquet": frame.write_parquet, "csv": frame.write_csv}[extension](file)
    features = build_class_label_dataset([0], list("12345")).features
    listing = Listing("c" * 40, ResolvedConfig("default", {"test": [file.name]}, features.to_dict()))
    monkeypatch.setattr("goldspec.sources.resolvers.hub.get_listing", lambda *_: listing)
    monkeypatch.setattr("goldspec.sources.resolvers.hub.fetch_file", lambda *_, **__: file)
    read_dataset = getattr(datasets.Dataset, f"from_{extension.replace('jsonl', 'json')}")
    dataset = read_dataset(str(file), features=features, cache_dir=str(project.directory / "cache"))
    # Before version 5, `datasets` read a Parquet file's strings as indexes.
    if extension != "parquet" or int(datasets.__version__.partition(".")[0]) >= 5:
        assert [features["label"].int2str(index) for index in dataset["label"]] == expected
    assert get_row_outcomes(project.write_policy(None, {"hub": "us/stars"})) == expected


def test_nan_label_is_unlabeled(project):
    frame = pl.DataFrame({"text": ["x", "y", "z"], "label": [1.0, float("nan"), None]})
    assert get_row_outcomes(project.write_policy(upstream={"names": ["a", "b", "c"]}), data=frame) == [
        "b",
        "!unlabeled",
        "!unlabeled",
    ]


def test_reader_sums_votes_of_rows_with_same_id(project):
    project.write("d.csv", 'id,text,label\n1,x,a\n2,y,"b,b"\n1,x,"b,A"\n1,x,a\n')
    policy = goldspec.load(project.write_policy("d.csv", {"columns": WITH_ID}, mode="majority"))
    _, tables = read_upstream(Task.from_policy(policy), resolve_sources(policy), ignore_progress)
    rows = tables["label"]
    votes = rows.table.join(rows.votes, on="case", maintain_order="left_right")
    assert votes.select("row_index", "label", "votes").rows() == [(0, "a", 3), (0, "b", 1), (1, "b", 2)]
    assert rows.cases[rows.table["case"]].rows() == [(["a", "b"], [3, 1]), (["b"], [2])]
