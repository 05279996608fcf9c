"""Conversion of non-string values in typed formats to text."""

import datetime
import decimal
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import goldspec
from helpers import COLUMNS, WITH_ID, get_error_message, get_row_outcomes, get_text_gold_pairs

ROWS = {"text": ["x y", "y z"], "label": ["a", "b"]}
UUID = "41414141-4141-4141-4141-0000000000ff"
TIMESTAMP = datetime.datetime(2020, 1, 2, 10)


def read_notes(project, data):
    policy = project.write_policy(None, {"columns": COLUMNS | {"meta": "note"}})
    return [row["meta"]["note"] for row in goldspec.convert(policy, data).fixtures("test")]


@pytest.mark.parametrize(
    ("value", "arrow_type", "text"),
    [
        (uuid.UUID(UUID).bytes, pa.uuid(), UUID),
        ('{"a": 1}', pa.json_(), '{"a": 1}'),
        (decimal.Decimal("1.50"), pa.decimal256(50, 2), "1.50"),
        ([b"a", "é".encode()], pa.list_(pa.binary()), '["a","é"]'),
        (TIMESTAMP, pa.timestamp("ms"), "2020-01-02 10:00:00"),
        (TIMESTAMP, pa.timestamp("ns", "UTC"), "2020-01-02 10:00:00+00:00"),
        (datetime.time(1, 2, 3, 500_000), pa.time64("us"), "01:02:03.500"),
    ],
)
def test_arrow_value_is_formatted_as_text(project, value, arrow_type, text):
    pq.write_table(pa.table(ROWS | {"note": pa.array([value, None], arrow_type)}), "d.parquet")
    assert read_notes(project, "d.parquet") == [text, ""]


def test_nested_value_has_same_text_in_json_and_parquet(project):
    frame = pl.DataFrame(ROWS | {"text": [[{"role": "user", "says": "a, b"}], []]})
    frame.write_parquet("d.parquet")
    frame.write_ndjson("d.jsonl")
    frame.write_ipc("d.feather")
    for name in ("d.parquet", "d.jsonl", "d.feather"):
        assert get_text_gold_pairs(project.write_policy(name)) == [
            ('[{"role":"user","says":"a, b"}]', "a"),
            ("[]", "b"),
        ]
    assert get_text_gold_pairs(
        project.write_policy(
            project.write("d.jsonl", [{"text": "[1,  2]", "label": index} for index in "ab"])
        )
    ) == [("[1,  2]", label) for label in "ab"]


def test_binary_labels_are_decoded(project):
    assert get_row_outcomes(
        project.write_policy(None), data=pl.DataFrame(ROWS | {"label": [[b"a"], [b"b"]]})
    ) == [
        "a",
        "b",
    ]


def test_non_text_column_is_rejected_by_build_and_skipped_by_init(project):
    non_text_columns = {
        "note": pd.period_range("2020-01", periods=2, freq="M"),
        "image": [{"bytes": b"\xff"}] * 2,
    }
    pd.DataFrame(ROWS | non_text_columns).to_parquet("d.parquet")
    assert 'the column "note" cannot be read as text' in get_error_message(read_notes, project, "d.parquet")
    assert get_row_outcomes(project.write("p.yaml", goldspec.init("d.parquet"))) == ["a", "b"]


def test_pandas_range_index_is_read_as_column(project):
    pd.DataFrame(ROWS, pd.RangeIndex(10, 14, 2, name="id")).to_parquet("d.parquet")
    pd.DataFrame({"text": ["k", "y z", "m"]}, pd.RangeIndex(11, 14, name="id")).to_parquet("c.parquet")
    corpus = {"file": "c.parquet", "id": "id", "text": "text"}
    conversion = goldspec.convert(project.write_policy("d.parquet", {"columns": WITH_ID}, corpus=corpus))
    assert [row["id"] for row in conversion.fixtures("test")] == ["10", "12"]
    corpus_frame = pd.read_parquet(conversion.write() / "corpus.parquet")
    assert corpus_frame.to_dict("list") == {"text": ["k", "m"], "id": [11, 13]}


def test_frame_subclass_int128_and_surrogate_are_handled(project):
    class Reviews(pd.DataFrame):
        pass

    assert read_notes(project, Reviews(ROWS | {"note": [TIMESTAMP.date(), 5]})) == ["2020-01-02", "5"]
    assert read_notes(project, pl.DataFrame(ROWS | {"note": pl.Series([2**70, 1], dtype=pl.Int128)}))[
        0
    ] == str(2**70)
    surrogate_frame = pd.DataFrame(ROWS | {"note": ["\ud83d", ""]}, dtype=object)
    assert '"note" contains an unpaired surrogate' in get_error_message(read_notes, project, surrogate_frame)


def write_typed_sources(project, column, value):
    """Write `value` in every typed format, and return (data, column name) pairs."""
    rows = [{"text": label, "label": label, column: value} for label in "a"]
    nested = [row | {"in": {column: value}} for row in rows]
    pl.DataFrame(nested).write_parquet("d.parquet")
    pl.DataFrame(rows).write_ipc("d.arrow")
    with xlsxwriter.Workbook("d.xlsx") as book:
        worksheet = book.add_worksheet()
        worksheet.write_row(0, 0, list(rows[0]))
        worksheet.write_row(1, 0, list(rows[0].values()))
    mixed = pd.DataFrame([*rows, {"text": "z", "label": "b", column: "other"}])
    frames = [pl.DataFrame(rows), pd.DataFrame(rows), pd.DataFrame(rows).astype("category"), mixed]
    files = ["d.parquet", project.write("d.jsonl", nested), "d.arrow", "d.xlsx"]
    return [(data, column) for data in files + frames] + [(data, f"in.{column}") for data in files[:2]]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.0, "1"),
        (True, "true"),
        (12.5, "12.5"),
        (1e-7, "0.0000001"),
        (1e21, "1000000000000000000000"),
        ("1.0", "1.0"),
        ("True", "True"),
    ],
)
def test_scalar_has_same_text_in_every_format(project, value, text):
    for data, column in write_typed_sources(project, "note", value):
        policy = project.write_policy(None, {"columns": COLUMNS | {"meta": column}}, enum=["a", "b"])
        assert goldspec.convert(policy, data).fixtures("test")[0]["meta"] == {column: text}, data


def read_first_id(project, data, column="id"):
    policy = project.write_policy(None, {"columns": COLUMNS | {"id": column}}, enum=["a", "b"])
    return goldspec.convert(policy, data).fixtures("test")[0]["id"]


@pytest.mark.parametrize(("value", "text"), [(101.0, "101"), (999_999_999_999_999.0, "999999999999999")])
def test_exact_float_id_is_read(project, value, text):
    assert {read_first_id(project, *source) for source in write_typed_sources(project, "id", value)} == {text}


def test_rounded_float_id_is_rejected(project):
    float32_frame = pl.DataFrame(ROWS | {"id": pl.Series([2**24 + 1, 1], dtype=pl.Float32)})
    sources = [*write_typed_sources(project, "id", 12345678901234567.0), (float32_frame, "id")]
    for index, id_text in enumerate(["1.23457E+11", "1.2345678901234568e+16", "9007199254740992.0"]):
        sources.append((project.write(f"{index}.csv", f"id,text,label\n{id_text},x,a\n"), "id"))
    for source in sources:
        assert "lost precision" in get_error_message(read_first_id, project, *source)


def test_long_integer_id_keeps_digits_except_in_xlsx(project):
    for data, column in write_typed_sources(project, "id", 1234567890123456):
        if isinstance(data, str) and data == "d.xlsx":
            assert "d.xlsx, row 2: the id" in get_error_message(read_first_id, project, data)
        else:
            assert read_first_id(project, data, column) == "1234567890123456"
    file = project.write("d.jsonl", [{"id": 10**30 + 1, "in": {"id": 10**30 + 1}, "text": "x", "label": "a"}])
    assert read_first_id(project, file) == read_first_id(project, file, "in.id") == str(10**30 + 1)
