import csv
import gzip
import io
import json
import shutil
from typing import get_args

import datasets
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import assume, given
from hypothesis import strategies as st

import goldspec
from goldspec.config.file_options import FileFormat
from goldspec.sources.formats import FORMATS
from goldspec.sources.formats.table import DataError, reject_rows
from helpers import WITH_ID, generate_id, get_error_message, get_row_outcomes, get_text_gold_pairs

TEXTS = st.lists(
    st.sampled_from([*"ab ,;|\t\n\"'\\é中😀\u2028=<&", "\r\n", "NA", "null", "007", "1.0"]), max_size=6
)
NAMES = ["a", "b c", "é"]


def encode_delimited(rows, delimiter, line_end):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end).writerows(
        [rows[0], *map(dict.values, rows)]
    )
    return text.getvalue().encode()


def write_sheet(name, rows, title="Sheet1"):
    with xlsxwriter.Workbook(name, {"strings_to_formulas": False}) as book:
        if title != "Sheet1":
            book.add_worksheet("Cover")
        worksheet = book.add_worksheet(title)
        for index, row in enumerate(rows):
            worksheet.write_row(index, 0, row)
    return name


@pytest.mark.slow
@given(
    st.lists(
        st.tuples(TEXTS, st.lists(st.sampled_from(NAMES), min_size=1, max_size=2, unique=True)),
        min_size=1,
        max_size=6,
    )
)
def test_random_tables_round_trip_in_every_format(project, table):
    assume(any("".join(text).strip() for text, _ in table))  # an entirely blank column is rejected
    typed = [
        {"id": f"0{index}", "text": "".join(text), "label": labels}
        for index, (text, labels) in enumerate(table)
    ]
    flat = [row | {"label": ",".join(row["label"])} for row in typed]
    repr_rows = [row | {"label": repr(row["label"])} for row in typed]
    pl.DataFrame(typed).write_parquet("d.parquet")
    shutil.rmtree("disk", ignore_errors=True)
    datasets.Dataset.from_list(typed).save_to_disk("disk")
    sources = [
        project.write("d.csv", encode_delimited(flat, ",", "\r\n")),
        project.write("d.tsv", encode_delimited(repr_rows, "\t", "\n")),
        project.write("d.txt", encode_delimited(flat, ";", "\n")),
        project.write("d.csv.gz", gzip.compress(encode_delimited(repr_rows, "|", "\n"))),
        project.write("d.jsonl", typed),
        project.write("d.json", json.dumps(typed, indent=1, ensure_ascii=False)),
        project.write("d.json.gz", gzip.compress(json.dumps(flat).encode())),
        write_sheet("d.xlsx", [list(flat[0]), *(list(row.values()) for row in flat)]),
        "d.parquet",
        "disk",
        pl.DataFrame(typed),
        pd.DataFrame(typed),
        datasets.Dataset.from_list(typed),
        datasets.DatasetDict(test=datasets.Dataset.from_list(flat)),
    ]
    expected = [
        {"id": row["id"], "state": {"text": row["text"]}, "expected": {"label": row["label"][0]}}
        for row in typed
        if row["text"].strip() and len(row["label"]) == 1
    ]
    policy = project.write_policy(None, {"columns": WITH_ID, "names": NAMES, "quoting": True})
    for data in sources:
        conversion = goldspec.convert(policy, data)
        assert conversion.fixtures("test") == expected, data
        assert len(conversion.dropped()) == len(typed) - len(expected)


@pytest.fixture
def class_label_dataset():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.List(datasets.ClassLabel(names=["2", "1"]))
    )
    return datasets.Dataset.from_dict({"text": ["x", "y", "z"], "label": [[0], [1], [1]]}, features)


def test_class_label_names_are_read_from_features(project, class_label_dataset):
    class_label_dataset.to_parquet("d.parquet")
    datasets.DatasetDict(train=class_label_dataset, test=class_label_dataset).save_to_disk("disk")
    for data in (class_label_dataset, "d.parquet", "disk"):
        assert get_row_outcomes(project.write_policy(None), data=data) == ["2", "1", "1"]
    assert get_text_gold_pairs(project.write_policy(None), class_label_dataset.select([2, 0])) == [
        ("z", "1"),
        ("x", "2"),
    ]


def test_dataset_dict_keeps_split_names(project, class_label_dataset):
    def count_kept_rows(upstream, **splits):
        datasets.DatasetDict(splits).save_to_disk("disk")
        manifest = goldspec.convert(project.write_policy(None, upstream), "disk").manifest
        return {split: counts["kept"] for split, counts in manifest["splits"].items()}

    assert count_kept_rows({}, dev=class_label_dataset, validation=class_label_dataset.select([0])) == {
        "validation": 1,
        "dev": 3,
    }
    assert count_kept_rows(
        {"splits": {"test": "dev"}}, dev=class_label_dataset, empty=class_label_dataset.select([])
    ) == {"test": 3}
    assert 'split "empty" has 0 rows' in get_error_message(
        goldspec.convert, project.write_policy(None), "disk"
    )
    assert "empty" not in goldspec.convert(project.write("q.yaml", goldspec.init("disk"))).manifest["splits"]
    assert list(goldspec.convert("p.yaml", "disk/dev").manifest["splits"]) == ["validation"]


def test_class_label_names_apply_through_list_index(project, class_label_dataset):
    policy = project.write_policy(None, {"columns": {"state": "text", "labels": "label.0"}})
    assert get_row_outcomes(policy, data=class_label_dataset) == ["2", "1", "1"]


def test_names_key_must_match_class_label_names(project, class_label_dataset):
    policy = project.write_policy(None, {"names": ["1", "2"]})
    assert 'names has "1" at index 0, but data has "2"' in get_error_message(
        goldspec.convert, policy, class_label_dataset
    )


def test_dotted_paths_select_nested_frame_columns(project):
    frame = pl.DataFrame({"row": [{"text": "x"}, {"text": "y"}], "notes": [["a"], ["b", "a"]]})
    policy = project.write_policy(None, {"columns": {"state": "row.text", "labels": "notes.0"}})
    assert get_text_gold_pairs(policy, frame) == [("x", "a"), ("y", "b")]


def test_xlsx_reads_numbers_and_skips_title_and_blank_rows(project):
    rows = [["Survey"], [], ["", "ID", "Text", "Label"], ["", 7, 12.5, 1], [], ["", "007", "=x", 0]]
    policy = project.write_policy(
        write_sheet("d.xlsx", rows, "Rows"), {"columns": WITH_ID, "names": ["a", "b"], "sheet": "rows"}
    )
    assert goldspec.convert(policy).fixtures("test") == [
        {"id": "7", "state": {"text": "12.5"}, "expected": {"label": "b"}},
        {"id": "007", "state": {"text": "=x"}, "expected": {"label": "a"}},
    ]
    assert '"sheet" can select "Rows"' in get_error_message(goldspec.convert, project.write_policy("d.xlsx"))
    assert 'Did you mean "Rows"?' in get_error_message(
        goldspec.convert, project.write_policy("d.xlsx", {"sheet": "Rowz"})
    )


def test_xlsx_fills_merged_cells_and_rejects_error_cells(project):
    for has_error_cell in (False, True):
        with xlsxwriter.Workbook("d.xlsx") as book:
            worksheet = book.add_worksheet()
            worksheet.write_column(0, 0, ["text", "x", "y", "z"])
            worksheet.write_column(0, 1, ["label", None, None, "b"])
            worksheet.merge_range("B2:B3", "a")
            if has_error_cell:
                worksheet.write_formula("A4", "=nice", None, "#NAME?")
        if not has_error_cell:
            assert get_row_outcomes(project.write_policy("d.xlsx")) == ["a", "a", "b"]
    assert "row 4: a cell contains the error #NAME?" in get_error_message(goldspec.convert, "p.yaml")


@pytest.mark.parametrize("name", ["d.parquet", "d.xlsx", "d.json", "d.arrow", "d.xml"])
def test_truncated_file_is_rejected(project, name):
    frame = pl.DataFrame({"text": [f"text {index}" for index in range(99)], "label": "a"})
    writers = {"parquet": frame.write_parquet, "xlsx": frame.write_excel, "json": frame.write_json}
    writers |= {
        "arrow": frame.write_ipc_stream,
        "xml": lambda _: project.write(name, "<a><positive>x</positive></a>"),
    }
    writers[name[2:]](name)
    content = (project.directory / name).read_bytes()
    assert get_error_message(
        goldspec.convert, project.write_policy(project.write(name, content[: len(content) // 2]))
    ).startswith(name)


def test_unsupported_data_is_rejected(project):
    assert "not a list" in get_error_message(goldspec.convert, project.write_policy(None), [1])
    assert "unsupported file extension" in get_error_message(
        goldspec.convert, "p.yaml", project.write("d.xls", "x")
    )
    assert "data: " in get_error_message(
        goldspec.convert, "p.yaml", pl.DataFrame({"text": [b"\xff"], "label": "a"})
    )


def test_pandas_mixed_and_extension_types_become_text(project):
    frame = pd.DataFrame(
        {"text": ["x", 1], "label": pd.cut([1, 9], [0, 5, 10], labels=["lo", "hi"]), "note": ["n", 5]}
    )
    frame["when"], frame["took"] = (
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.to_timedelta([1, 2], "h"),
    )
    policy = project.write_policy(
        None, {"columns": {"state": "text", "labels": "label", "meta": ["when", "took"]}}
    )
    assert goldspec.convert(policy, frame).fixtures("test")[1] == {
        "id": generate_id("1"),
        "state": {"text": "1"},
        "expected": {"label": "hi"},
        "meta": {"when": "2020-02", "took": "PT2H"},
    }


def test_class_label_names_apply_to_all_files_of_source(project):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["n", "p"]))
    datasets.Dataset.from_dict({"text": ["x"], "label": [0]}, features).to_parquet("a.parquet")
    pl.DataFrame({"text": ["y"], "label": [1]}).write_ipc("b.arrow")
    assert get_text_gold_pairs(project.write_policy(["a.parquet", "b.arrow", "*.arrow"])) == [
        ("x", "n"),
        ("y", "p"),
    ]


def test_duplicate_frame_column_names_are_rejected(project):
    frame = pd.DataFrame([["x", "y", "a"]], columns=["text", "text", "label"])
    assert '2 columns are named "text"' in get_error_message(
        goldspec.convert, project.write_policy(None), frame
    )


def write_workbook(**states):
    with xlsxwriter.Workbook("d.xlsx") as book:
        for name, state in states.items():
            worksheet = book.add_worksheet(name)
            worksheet.write_column(0, 0, ["text", name, "y"])
            worksheet.write_column(0, 1, ["label", "a", "b"])
            getattr(worksheet, state)()
    return "d.xlsx"


@pytest.mark.parametrize("state", ["hide", "very_hidden"])
def test_hidden_sheet_is_read_only_by_name(project, state):
    file = write_workbook(old=state, new="activate")
    assert get_text_gold_pairs(project.write_policy(file))[0] == ("new", "a")
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init(file)))[0] == ("new", "a")
    assert get_text_gold_pairs(project.write_policy(file, {"sheet": "old"}))[0] == ("old", "a")
    assert 'could be any of "old", "new"' in get_error_message(
        goldspec.convert, project.write_policy(file, {"sheet": 0})
    )


def test_sheet_index_equal_to_another_sheet_name_is_ambiguous(project):
    file = write_workbook(**{"1": "activate", "2": "select"})
    assert 'could be any of "1", "2"' in get_error_message(
        goldspec.convert, project.write_policy(file, {"sheet": 1})
    )
    assert [
        get_text_gold_pairs(project.write_policy(file, {"sheet": sheet}))[0][0] for sheet in (0, "1", 2)
    ] == [
        "1",
        "1",
        "2",
    ]


def test_sparse_sheet_check_ignores_formatting_and_other_sheets(project):
    with xlsxwriter.Workbook("d.xlsx") as book:
        worksheet = book.add_worksheet("R&D")
        worksheet.write_column(0, 0, ["text", "x", "y"])
        worksheet.write_column(0, 1, ["label", "a", "b"])
        worksheet.write_blank("XFD3001", None, book.add_format({"bold": True}))
        book.add_worksheet("Q&A").write("XFD3001", "stray")
    assert get_text_gold_pairs(project.write_policy("d.xlsx")) == [("x", "a"), ("y", "b")]
    assert "reaches column XFD" in get_error_message(
        goldspec.convert, project.write_policy("d.xlsx", {"sheet": "Q&A"})
    )


def test_format_key_accepts_exactly_the_registered_formats():
    # `text` reads many files as one table, so it has no single-file reader.
    assert set(get_args(FileFormat)) == {*FORMATS, "text"}


@pytest.mark.parametrize(
    ("location", "cause", "show_count", "expected"),
    [
        ("a.csv", "{} is invalid.", False, ("a.csv", 3, '"x" is invalid.')),
        (None, lambda row: f"{row['cell']}.", True, ("b.csv", 3, "x. 2 rows have this error.")),
    ],
)
def test_reject_rows_raises_for_first_row(location, cause, show_count, expected):
    rows = pl.DataFrame({"location": "b.csv", "row": [3, 5], "cell": ["x", "y"]})
    reject_rows(location, rows.clear(), cause, show_count)
    with pytest.raises(DataError) as error_info:
        reject_rows(location, rows, cause, show_count)
    assert (error_info.value.location, error_info.value.row_number, error_info.value.cause) == expected
