"""`init` rejects data for which it cannot generate a correct policy, and accepts similar valid data."""

import pytest
import yaml

import goldspec
from helpers import get_error_message, get_text_gold_pairs


def make_rows(row_count=12, **columns):
    return [
        {"text": f"this is text number {index}"}
        | {name: cells[index % len(cells)] for name, cells in columns.items()}
        for index in range(row_count)
    ]


def infer_policy(project, rows, **options):
    return yaml.safe_load(goldspec.init(project.write("d.jsonl", rows), **options))


TOKENS = [["Ann", "left"], ["in", "New", "York"]]
SLOTS = {"label1": ["a", "b", "c"], "label2": ["b", "NONE", "a"], "label3": ["c", "NONE", "NONE"]}


@pytest.mark.parametrize("is_explicit", [True, False])
@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (make_rows(tokens=TOKENS, ner_tags=[[1, 0], [0, 3, 4]]), "ner_tags", "tag per token"),
        (make_rows(tags=["B-PER O", "O B-LOC I-LOC"]), "tags", "tag per token"),
        (make_rows(**SLOTS), list(SLOTS), "not votes"),
        (
            make_rows(**SLOTS | {"label2": ["b", None, "a"], "label3": ["c", "", ""]}),
            list(SLOTS),
            "not votes",
        ),
        (make_rows(**SLOTS | {"label2": ["d", "NONE"], "label3": ["NONE"]}), list(SLOTS), "not votes"),
        (
            make_rows(**SLOTS | {"label2": ["b", "PAD", "a"], "label3": ["c", "PAD", "PAD"]}),
            list(SLOTS),
            "not votes",
        ),
    ],
)
def test_unsupported_labels_are_rejected(project, rows, labels, message, is_explicit):
    error = get_error_message(infer_policy, project, rows, labels=labels if is_explicit else ())
    assert message in error


@pytest.mark.parametrize(
    ("rows", "mode", "label_count"),
    [
        (make_rows(600, label=range(150)), "strict", 150),
        (make_rows(300, label=range(1000, 4000, 100)), "strict", 30),
        (make_rows(label=["A", "B", "O"]), "strict", 3),
        (make_rows(tags=[["a", "b"], ["b", "c", "d"]]), "all", 4),
        (make_rows(label1=["a", "none"], label2=["a", "none", "b"], label3=["a", "none"]), "majority", 3),
    ],
)
def test_class_labels_and_votes_are_accepted(project, rows, mode, label_count):
    policy = infer_policy(project, rows)
    assert (policy["mode"], len(policy["enum"])) == (mode, label_count)


def test_label_slots_are_rejected_with_single_column_suggestions(project):
    rows = make_rows(label1=["a", "b", "c"], label2=["b", "c", "a"])
    assert get_error_message(infer_policy, project, rows).splitlines()[1:] == [
        '  labels="label1"',
        '  labels="label2"',
    ]


def test_split_column_remedy_separates_splits(project):
    for split in ("train", "test"):
        project.write(
            f"d/{split}.jsonl", make_rows(4 if split == "test" else 12, split=[split], label=[*"ab"])
        )
    assert len(get_text_gold_pairs(project.write("p.yaml", goldspec.init("d")))) == 4


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("label", ["eng", "nan", "fra"], ["eng", "fra", "nan"]),
        ("language", ["hak", "nan", "wuu"], ["hak", "nan", "wuu"]),
        ("label", ["en", "na", "de"], ["de", "en", "na"]),
        ("label", ["pos", "nan", "neg"], ["neg", "pos"]),
        ("label", ["eng", "NaN", "fra"], ["eng", "fra"]),
    ],
)
def test_language_code_nan_is_a_label(project, column, cells, expected):
    policy = goldspec.init(project.write("d.jsonl", make_rows(**{column: cells})), labels=column)
    assert sorted({label for _, label in get_text_gold_pairs(project.write("p.yaml", policy))}) == expected


@pytest.mark.parametrize(
    ("file", "columns", "expected"),
    [
        ("d.jsonl", {"split": ["train"]}, {"train": 12}),
        ("d.jsonl", {"is_train": [True, True, False]}, {"train": 8, "test": 4}),
        ("d.jsonl", {"is_test": [0, 0, 1]}, {"train": 8, "test": 4}),
        ("d.jsonl", {"is_train": [1]}, {"train": 12}),
        ("d.jsonl", {"vehicle": ["train"]}, {"test": 12}),
        ("test.jsonl", {"split": ["train"]}, {"test": 12}),
        ("d.jsonl", {"is_train": [True, True, False], "label": ["a", "b", None]}, {"train": 8}),
    ],
)
def test_constant_or_boolean_split_column_assigns_splits(project, file, columns, expected):
    policy = goldspec.init(project.write(file, make_rows(**{"label": [*"ab"]} | columns)), labels="label")
    splits = goldspec.convert(project.write("p.yaml", policy)).manifest["splits"]
    assert {split: statistics["seen"] for split, statistics in splits.items()} == expected


@pytest.mark.parametrize("meaning", ["absent", "unlabeled"])
def test_blank_flags_option_resolves_ambiguous_blanks(project, meaning):
    file = project.write("d.jsonl", make_rows(joy=[1, 0, None, 0], fear=[0, 1, 1, 0], anger=[0, 0, 0, 1]))
    assert f"--blank-flags {meaning}" in project.run("init", file).err
    policy = yaml.safe_load(project.run("init", file, "--blank-flags", meaning).out)
    assert policy["upstream"]["blank_flags"] == meaning
