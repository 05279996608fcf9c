"""Ambiguous label cells: shifted indexes, blank flags and Turkish casing."""

import polars as pl
import pytest

import goldspec
from goldspec.text.names import build_turkish_matcher
from helpers import get_error_message, get_row_outcomes

DOTLESS = "\N{LATIN SMALL LETTER DOTLESS I}"
ANGRY, BORDER = f"k{DOTLESS}zg{DOTLESS}n", f"s{DOTLESS}n{DOTLESS}r"


@pytest.mark.parametrize(
    ("cells", "names", "expected"),
    [
        ([-1, 1, 1] * 5, "abc", "names: {-1: a, 0: b, 1: c}"),
        ([1, 2, 4, 4, 4] * 5, "abcde", "names: {1: a, 2: b, 3: c, 4: d, 5: e}"),
        ([[1, 3], [3]] * 10, "abcd", "names: {1: a, 2: b, 3: c, 4: d}"),
        ([-1, 2, 2] * 5, "abc", "names: {1: a, 2: b, 3: c}"),
    ],
)
def test_many_indexes_without_zero_are_rejected(project, cells, names, expected):
    assert expected in get_error_message(
        get_row_outcomes, project.write_labels(cells, {"names": list(names)})
    )


@pytest.mark.parametrize(
    ("cells", "names", "expected"),
    [
        ([1] * 14, list("abc"), "b"),
        (["1"] * 14 + [""] * 10, list("abc"), "b"),
        ([1] * 30 + [0], list("abc"), "b"),
        ([-1, 1] * 10, {-1: "a", 0: "b", 1: "c"}, "a"),
    ],
)
def test_few_indexes_or_explicit_base_are_accepted(project, cells, names, expected):
    assert get_row_outcomes(project.write_labels(cells, {"names": names}))[0] == expected


def test_index_cells_are_counted_across_splits(project):
    rows = {split: [(f"{split} {index}", 1) for index in range(8)] for split in ("train", "test")}
    assert "could count from 0 or from 1" in get_error_message(
        get_row_outcomes, project.write_splits({"names": list("abc")}, rows)
    )


def write_flag_policy(project, rows, head_type="set", **source_keys):
    content = "text,a,b\n" + "".join(f"text {index},{row}\n" for index, row in enumerate(rows))
    upstream = {"columns": {"state": "text", "labels": ["a", "b"]}, **source_keys}
    return project.write_policy(project.write("test.csv", content), upstream, head={"type": head_type})


@pytest.mark.parametrize(
    "rows", [["1,0", "1,", "0,1"], ["true,false", "true,NaN", "false,true"], ["1.0,0.0", "0.0, ", "0.0,1.0"]]
)
def test_flag_column_with_zero_and_blank_is_rejected(project, rows):
    message = get_error_message(get_row_outcomes, write_flag_policy(project, rows))
    assert 'row 3: label column "b" is blank' in message
    assert "blank_flags: absent" in message


def test_null_flag_in_frame_is_rejected(project):
    frame = pl.DataFrame({"text": ["x", "y"], "a": [1, 1], "b": [0, None]})
    assert "blank_flags" in get_error_message(goldspec.convert, write_flag_policy(project, ["1,0"]), frame)


@pytest.mark.parametrize(
    ("rows", "source_keys", "expected"),
    [
        (["1,", ",1", "1,1"], {}, [["a"], ["b"], ["a", "b"]]),
        (["1,0", "0,1", ","], {}, [["a"], ["b"], "!unlabeled"]),
        (["1,0", "1,", ","], {"blank_flags": "absent"}, [["a"], ["a"], []]),
        (["0,0", "1,", "0,1"], {"blank_flags": "unlabeled"}, [[], "!unlabeled", ["b"]]),
        (["0,0", "1,", "0,"], {"blank_flags": "unlabeled", "unlabeled": "b"}, [["b"], *["!unlabeled"] * 2]),
    ],
)
def test_blank_flags_outcomes(project, rows, source_keys, expected):
    assert get_row_outcomes(write_flag_policy(project, rows, **source_keys)) == expected


def test_blank_flags_applies_to_choice_head(project):
    policy = write_flag_policy(project, ["1,0", "1,", "0,1"], "choice", blank_flags="unlabeled")
    assert get_row_outcomes(policy) == ["a", "!unlabeled", "b"]


def test_blank_flags_requires_flag_columns(project):
    assert "blank_flags needs" in get_error_message(
        get_row_outcomes, project.write_labels(["a", "b"], {"blank_flags": "absent"})
    )


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["iyi", "İyi", ANGRY, "KIZGIN", "iyi", ANGRY], {}, ["iyi", "iyi", ANGRY, ANGRY]),
        (["İYİ", "I\N{COMBINING DOT ABOVE}yi", "KIZGIN"], {"enum": ["iyi", ANGRY]}, ["iyi", "iyi", ANGRY]),
        (["iyi", ANGRY], {"enum": ["İYİ", "KIZGIN"]}, ["İYİ", "KIZGIN"]),
        ([BORDER, "sinir", "SINIR", "SİNİR", BORDER, "sinir"], {}, [BORDER, "sinir", BORDER, "sinir"]),
        (["SINIR", "SİNİR"], {"enum": ["sinir", BORDER]}, [BORDER, "sinir"]),
        (["BILLING", "billing", "billing", ANGRY], {}, ["billing", "billing"]),
    ],
)
def test_labels_match_under_turkish_casing(project, cells, keys, expected):
    assert get_row_outcomes(project.write_labels(cells, **keys))[: len(expected)] == expected


def test_turkish_matcher_keeps_separately_stored_spellings():
    labels = ["iyi", "İyi", ANGRY, "KIZGIN"]
    assert list(map(build_turkish_matcher(labels), labels)) == labels
