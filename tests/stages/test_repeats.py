import re
import sys
import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldspec
from goldspec.table.text_normalization import NFKC_STABLE_CHARACTERS, normalize_texts
from helpers import get_row_outcomes

ROWS = {
    "train": [
        ("Ｏne  two", "a"),
        ("one\ttwo ", "a"),
        ("x", "a"),
        ("X", "b"),
        ("in dev", "a"),
        ("in test", "a"),
        ("gone", "a"),
    ],
    "validation": [("in dev", "b"), ("in test", "a")],
    "test": [("in test", "b"), ("gone", "a,b")],
}


def test_repeats_are_counted_and_only_leaks_dropped_by_default(project):
    splits = goldspec.convert(project.write_splits(rows=ROWS)).manifest["splits"]
    assert (splits["train"]["kept"], splits["train"]["dropped"]) == (5, {"leak": 2})
    assert [list(counts["found"].values()) for counts in splits.values()] == [
        [2, 1, 2],
        [0, 0, 1],
        [0, 0, 0],
    ]


def test_drop_rules_remove_conflicts_duplicates_and_leaks(project):
    policy = project.write_splits(rows=ROWS, conflicts="drop", duplicates="drop", leaks="drop")
    assert get_row_outcomes(policy, "train") == [
        "a",
        "!duplicate",
        "!conflict",
        "!conflict",
        "!leak",
        "!leak",
        "a",
    ]
    assert get_row_outcomes(policy, "validation") == ["b", "!leak"]
    assert get_row_outcomes(policy, "test") == ["b", "!ambiguous"]


def test_duplicates_compare_all_state_fields(project):
    file = project.write("d.csv", "p,h,label\na b,c,x\na,b c,x\nA,B C,x\n,c,y\n , ,y\n")
    policy = project.write_policy(
        file, {"columns": {"state": ["p", "h"], "labels": "label"}}, duplicates="drop"
    )
    assert get_row_outcomes(policy) == ["x", "x", "!duplicate", "y", "!empty_text"]


@given(st.lists(st.text("aAéeİΣß\u0301ﬁ①ｶﾞ가\u11a8 \t\n\u00a0\u2003\u0085’😀", max_size=8), min_size=1))
def test_normalize_texts_matches_python_reference(texts):
    keys = pl.DataFrame({"text": texts}).select(normalize_texts([pl.col("text")])).to_series().to_list()
    assert keys == [" ".join(unicodedata.normalize("NFKC", text).lower().split()) for text in texts]


def test_nfkc_stable_characters_neither_change_nor_compose():
    all_characters = "".join(map(chr, range(sys.maxunicode + 1)))
    stable = set(re.findall(f"[{NFKC_STABLE_CHARACTERS}]", all_characters))
    canonical = (
        parts for parts in map(str.split, map(unicodedata.decomposition, all_characters)) if len(parts) == 2
    )
    composing = {chr(int(parts[1], 16)) for parts in canonical if not parts[0].startswith("<")}
    assert not stable & composing
    assert all(
        unicodedata.normalize("NFKC", character) == character and not unicodedata.combining(character)
        for character in stable
    )
    assert {character for character in stable if character.isspace()} == {" "}


def test_dev_split_is_treated_as_validation(project):
    policy = project.write_splits(rows={"dev": [("x", "a"), ("y", "b")], "test": [("x", "a")]}, leaks="drop")
    assert get_row_outcomes(policy, "dev") == ["!leak", "b"]


@pytest.mark.parametrize(
    ("first", "second", "dropped", "counted"),
    [
        ("train_clean", "test", [1, 0], [1, 0]),
        ("Extra-Training2", "hard", [1, 0], [1, 0]),
        ("train", "train_clean", [0, 0], [1, 1]),
        ("test", "test_hard", [0, 0], [1, 1]),
        ("validation", "constraints", [0, 0], [1, 1]),
    ],
)
def test_leaks_are_dropped_only_from_training_splits_and_always_counted(
    project, first, second, dropped, counted
):
    rows = {first: [("x", "a"), ("y", "b")], second: [("x", "a"), ("z", "b")]}
    splits = goldspec.convert(project.write_splits(rows=rows)).manifest["splits"]
    assert [splits[split]["dropped"].get("leak", 0) for split in rows] == dropped
    assert [splits[split]["found"]["leaks"] for split in rows] == counted
