"""Sheet selection, and formulas without cached values."""

import re
import zipfile

import pytest
import xlsxwriter

import goldspec
from helpers import WITH_ID, get_error_message, get_row_outcomes, get_text_gold_pairs

TRAIN = [["text", "label"], ["warm soup", "good"], ["cold tea", "bad"]]
TEST = [["Title"], ["n", "Label", "Text"], [1, "good", "hot pie"], [2, "bad", "wet toast"]]
TRAIN_PAIRS = [("warm soup", "good"), ("cold tea", "bad")]


def write_workbook(name="d.xlsx", hidden=(), **sheets):
    with xlsxwriter.Workbook(name) as workbook:
        for title, rows in sheets.items():
            sheet = workbook.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
            if title in hidden:
                sheet.hide()
    return name


def write_formula_workbook(cell_xml, cell="B4"):
    """Write a sheet whose `cell` is `cell_xml`, or XlsxWriter's own formula cell for None."""
    write_workbook(rows=[*TRAIN, ["hot pie", "=B2"] if cell == "B4" else ["hot pie", "good", "=B2"]])
    with zipfile.ZipFile("d.xlsx") as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile("d.xlsx", "w") as archive:
        for name, xml in members.items():
            archive.writestr(name, re.sub(f'<c r="{cell}".*?</c>', cell_xml, xml) if cell_xml else xml)
    return "d.xlsx"


def test_two_visible_sheets_with_the_same_columns_require_sheet(project):
    file = write_workbook(train=TRAIN, test=TEST)
    assert 'sheets "train", "test" have the same columns' in get_error_message(
        goldspec.convert, project.write_policy(file)
    )
    assert get_text_gold_pairs(project.write_policy(file, {"sheet": "test"})) == [
        ("hot pie", "good"),
        ("wet toast", "bad"),
    ]
    assert "sheet=NAME" in get_error_message(goldspec.init, file)
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init(file, sheet="train"))) == TRAIN_PAIRS


def test_two_headerless_sheets_with_the_same_labels_require_sheet(project):
    keys = {"header": ["text", "label"]}
    file = write_workbook(train=TRAIN[1:], test=[["hot pie", "good"]])
    assert "same columns" in get_error_message(goldspec.convert, project.write_policy(file, keys))
    file = write_workbook(train=TRAIN[1:], about=[["version", "2"]])
    assert get_text_gold_pairs(project.write_policy(file, keys)) == TRAIN_PAIRS


@pytest.mark.parametrize(
    ("rows", "hidden"),
    [(TRAIN, ["other"]), ([], []), (TRAIN[:1], []), ([["label", "meaning"], ["good", "tasty"]], [])],
)
def test_hidden_empty_or_different_sheet_is_ignored(project, rows, hidden):
    assert (
        get_text_gold_pairs(project.write_policy(write_workbook(hidden=hidden, train=TRAIN, other=rows)))
        == TRAIN_PAIRS
    )


def test_decisions_on_a_second_sheet_require_sheet(project):
    data = project.write("d.csv", "id,text,label\nr1,tea,a\nr2,soup,b\n")
    review = [["id", "text", "decision"], ["r1", "tea", ""]]
    write_workbook("r.xlsx", Review=review, Mine=[["id", "decision"], ["r1", "b"]])
    policy = project.write_policy(data, {"columns": WITH_ID}, corrections="r.xlsx")
    assert 'sheets "Review", "Mine" have the same columns' in get_error_message(goldspec.convert, policy)
    policy = project.write_policy(data, {"columns": WITH_ID}, corrections={"file": "r.xlsx", "sheet": "Mine"})
    assert get_row_outcomes(policy) == ["b", "b"]


@pytest.mark.parametrize("hidden", [["Decisions"], []])
def test_review_workbook_with_dropdown_sheet_is_read(project, hidden):
    data = project.write("d.csv", "id,text,label\nr1,tea,a\nr2,soup,b\n")
    write_workbook("r.xlsx", hidden, Review=[["id", "decision"], ["r1", "b"]], Decisions=[["a"], ["b"]])
    assert get_row_outcomes(project.write_policy(data, {"columns": WITH_ID}, corrections="r.xlsx")) == [
        "b",
        "b",
    ]


def test_predictions_on_two_sheets_are_rejected(project):
    data = project.write("d.csv", "id,text,label\nr1,tea,a\nr2,soup,b\n")
    policy = project.write_policy(data, {"columns": WITH_ID})
    project.run("build", policy)
    answers = [["id", "prediction"], ["r1", "a"], ["r2", "b"]]
    assert "same columns" in get_error_message(
        goldspec.score, policy, write_workbook(old=answers, new=answers)
    )
    file = write_workbook(answers=answers, timings=[["id", "seconds"], ["r1", 2]])
    assert project.run("score", policy, file).status == 0


@pytest.mark.parametrize(
    "cell_xml",
    [
        '<c r="B4"><f>B2</f><v></v></c>',
        '<c r="B4" t="str"><f>B2</f></c>',
        '<c><f t="shared" si="0"/><v /></c>',
        None,
    ],
)
def test_label_formula_without_cached_value_is_rejected(project, cell_xml):
    message = get_error_message(goldspec.convert, project.write_policy(write_formula_workbook(cell_xml)))
    assert "d.xlsx, row 4: the formula in cell B4 has no cached value" in message


@pytest.mark.parametrize(
    ("cell", "cell_xml", "expected"),
    [
        ("B4", '<c r="B4" t="str"><f>B2</f><v>good</v></c>', "good"),
        ("B4", '<c r="B4" t="str"><f>""</f><v></v></c>', "!unlabeled"),
        ("C4", '<c r="C4"><f>B2</f><v></v></c>', "good"),
    ],
)
def test_cached_or_unread_formula_is_accepted(project, cell, cell_xml, expected):
    assert get_row_outcomes(project.write_policy(write_formula_workbook(cell_xml, cell))) == [
        "good",
        "bad",
        expected,
    ]
