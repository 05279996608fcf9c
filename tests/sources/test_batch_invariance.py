"""Results do not depend on file boundaries, batch boundaries or row order."""

import re
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import goldspec
from goldspec.sources.formats import text
from helpers import COLUMNS, generate_id, get_row_outcomes

FORMS = [
    ["0", "1", "2"],
    ["1", "2", "1.0"],
    ["-1", "0", "1"],
    ["1,0", "2,0", "0,0"],
    ["[0, 1, 0]", "[1, 0, 0]", "1,1,0"],
    ["a", "A", "b", "c", "a,b"],
    ["true", "False"],
    ["", "[]", "[2]", '{"0": 2, "1": 1}'],
]
NAMES = [None, ["a", "b", "c"], ["a", "b", "c"], ["a", "b"], {-1: "a", 0: "b", 1: "c", 2: "c"}]
WITH_META = {"columns": COLUMNS | {"meta": ["note"]}}


@st.composite
def draw_rows(draw):
    """Draw rows with few distinct texts, and label cells from one or two of `FORMS`."""
    forms = draw(st.lists(st.sampled_from(FORMS), min_size=1, max_size=2))
    cells = st.sampled_from([cell for form in forms for cell in form])
    row = st.tuples(st.sampled_from("wxyz"), cells, st.sampled_from("mn"))
    return draw(st.lists(row, min_size=2, max_size=10))


def to_records(rows):
    return [dict(zip(["text", "label", "note"], row, strict=True)) for row in rows]


def get_outcome(policy):
    """Return the fixtures and dropped rows, or the error message with its locations masked."""
    try:
        conversion = goldspec.convert(policy)
    except goldspec.GoldspecError as error:
        return re.sub(r"\S+\.(jsonl|parquet)(, row \d+)?|p\.yaml[:\d]*", "<location>", str(error))
    return conversion.fixtures("test"), conversion.dropped()


@pytest.mark.slow
@given(
    draw_rows(),
    st.sampled_from(NAMES),
    st.sampled_from(["strict", "majority"]),
    st.booleans(),
    st.sets(st.integers(1, 9), max_size=4),
    st.integers(1, 3),
)
@example([("x", "1,0", "m"), ("y", "2,0", "m"), ("z", "1", "m")], NAMES[1], "strict", False, {2}, 3)
@example(
    [("x", "[0, 1, 0]", "m"), ("y", "[1, 0, 0]", "m"), ("z", "2", "m")], NAMES[1], "strict", True, {2}, 3
)
def test_file_and_batch_boundaries_change_no_outcome(
    project, rows, names, mode, has_ids, boundaries, batch_rows
):
    rows = [row | {"id": f"r{index}"} for index, row in enumerate(to_records(rows))]
    columns = WITH_META["columns"] | ({"id": "id"} if has_ids else {})
    policy = partial(project.write_policy, upstream={"columns": columns, "names": names}, mode=mode)
    expected = get_outcome(policy(project.write("single.jsonl", rows)))

    edges = [0, *sorted(boundary for boundary in boundaries if boundary < len(rows)), len(rows)]
    files = [project.write(f"part{start}.jsonl", rows[start:end]) for start, end in pairwise(edges)]
    assert get_outcome(policy(files)) == expected

    with patch.object(text, "iter_blocks", partial(text.iter_blocks, size=64 * batch_rows)):
        assert get_outcome(policy("single.jsonl")) == expected

    pl.DataFrame(rows).write_parquet("single.parquet")
    with patch("goldspec.sources.formats.arrow.BATCH_ROWS", batch_rows):
        assert get_outcome(policy("single.parquet")) == expected


@pytest.mark.parametrize(("train", "test", "expected"), [(["0"], ["1", "2"], "bc"), (["2"], ["0,0"], "a")])
def test_ambiguity_checks_combine_splits(project, train, test, expected):
    rows = {"train": [("t", cell) for cell in train], "test": list(zip("xy", test, strict=False))}
    assert get_row_outcomes(project.write_splits({"names": ["a", "b", "c"]}, rows)) == list(expected)


def get_rows_by_id(project, rows):
    policy = project.write_policy(project.write("test.jsonl", to_records(rows)), WITH_META, enum=["a", "b"])
    return {
        row["id"]: (row["state"]["text"], row["expected"]["label"], row["meta"]["note"])
        for row in goldspec.convert(policy).fixtures("test")
    }


ROW = st.tuples(st.sampled_from(["x", "X", "y", "z"]), st.sampled_from("ab"), st.sampled_from("mn"))
ROWS = st.lists(ROW, min_size=1, max_size=8)


def test_duplicate_ids_are_numbered_by_labels_then_meta(project):
    rows = [("x", "b", "m"), ("y", "b", "m"), ("x", "a", "n"), ("x", "a", "m")]
    assert get_rows_by_id(project, rows) == {
        generate_id("x"): ("x", "a", "m"),
        generate_id("x") + "-2": ("x", "a", "n"),
        generate_id("x") + "-3": ("x", "b", "m"),
        generate_id("y"): ("y", "b", "m"),
    }


@given(ROWS, st.data())
def test_generated_ids_ignore_row_order(project, rows, data):
    rows_by_id = get_rows_by_id(project, rows)
    assert len(rows_by_id) == len(rows)
    assert get_rows_by_id(project, data.draw(st.permutations(rows))) == rows_by_id


@given(ROWS, ROW, st.integers(0, 8))
def test_new_row_renumbers_only_duplicate_texts(project, rows, new_row, index):
    def get_rows_with_other_texts(rows):
        return {row_id: row for row_id, row in get_rows_by_id(project, rows).items() if row[0] != new_row[0]}

    assert get_rows_with_other_texts([*rows[:index], new_row, *rows[index:]]) == get_rows_with_other_texts(
        rows
    )
