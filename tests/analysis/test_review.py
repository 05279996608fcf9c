import csv
import random
import zipfile

import pytest
import python_calamine

import goldspec
from helpers import WITH_ID, get_error_message, get_row_outcomes

WORDS = {"food": "soup bread rice salad lunch", "sport": "goal match team race coach"}


def make_rows(mislabelled=()):
    rng, labels = random.Random(0), list(WORDS)
    texts = [f"{' '.join(rng.sample(WORDS[labels[index % 2]].split(), 3))} {index}" for index in range(60)]
    return [
        {"id": f"r{index}", "text": text, "label": labels[(index + (index in mislabelled)) % 2]}
        for index, text in enumerate(texts)
    ]


def write_policy(project, rows, **keys):
    return project.write_policy(project.write("test.jsonl", rows), {"columns": WITH_ID}, **keys)


def read_cells(file):
    return (
        python_calamine.load_workbook(file).get_sheet_by_name("Review", load_merged_cells=False).to_python()
    )


@pytest.mark.parametrize("head", ["choice", "set"])
def test_review_ranks_mislabelled_rows_first_without_train_split(project, head):
    items = project.run(
        "review", write_policy(project, make_rows({7, 20}), head={"type": head}), "--top", 5, "--json"
    ).json
    assert [list(row) for row in items] == [["id", "split", "gold", "suggested", "why"]] * 5
    assert {row["id"] for row in items[:2]} == {"r7", "r20"}
    assert all(row["suggested"] != row["gold"] for row in items)
    assert not list(project.directory.glob("*.xlsx"))
    assert (
        goldspec.review(write_policy(project, make_rows({7, 20})[::-1], head={"type": head}), top=5) == items
    )


def test_review_reserves_slots_for_ties_and_conflicts(project):
    rows = make_rows(range(8))
    rows += [{"id": "tie", "text": "soup goal", "label": "food,sport"}]
    rows += [{"id": label, "text": "team lunch", "label": label} for label in WORDS]
    items = {row["id"]: row for row in goldspec.review(write_policy(project, rows, mode="majority"), top=6)}
    assert len(items) == 6
    assert (items["tie"]["gold"], items["tie"]["why"][:17]) == ("(tie)", "The vote is tied.")
    assert all("same text and a different gold" in items[label]["why"] for label in WORDS)


def test_review_ranks_run_votes_above_baseline_margin(project):
    goldspec.convert(write_policy(project, make_rows({7}))).write()
    runs = [project.write(f"{index}.jsonl", make_rows({7, 30, index})) for index in (1, 2)]
    first, *_ = project.run("review", "p.yaml", "--run", runs[0], "--run", runs[1], "--json").json
    assert first == {
        "id": "r30",
        "split": "test",
        "gold": "food",
        "suggested": "sport",
        "why": "2 of 2 runs predict the suggestion, and 0 the gold.",
    }


def test_review_sheet_preserves_text_and_loads_as_corrections(project):
    rows = make_rows({7})
    rows[7] |= {"id": "007", "text": "=1+1 goal match team"}
    assert project.run("review", write_policy(project, rows), "--top", 3).status == 0
    header, first, *others = read_cells("p-review.xlsx")
    assert header == ["id", "split", "text", "gold", "suggested", "why", "decision", "note"]
    assert first[:5] == ["007", "test", "=1+1 goal match team", "food", "sport"]
    with zipfile.ZipFile("p-review.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"Decisions!$A$1:$A$3" in sheet
    assert "already exists" in get_error_message(goldspec.review, "p.yaml", to="p-review.xlsx")
    assert get_row_outcomes(write_policy(project, rows, corrections="p-review.xlsx"))[7] == "food"

    first[6] = "sport"
    with (project.directory / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, first, *others])
    assert get_row_outcomes(write_policy(project, rows, corrections="saved.csv"))[7] == "sport"
    assert "007" not in [row["id"] for row in goldspec.review("p.yaml")]


def test_init_drops_near_leaks_unless_texts_share_template(project):
    for split in ("train", "test"):
        project.write(
            f"varied/{split}.jsonl",
            [row for index, row in enumerate(make_rows()) if (index < 40) == (split == "train")][:30],
        )
        project.write(
            f"templated/{split}.jsonl",
            [row | {"text": f"My order has still not arrived: {split[1]}"} for row in make_rows()],
        )
    assert "near_leaks: drop" in goldspec.init("varied")
    assert "near_leaks: keep" in goldspec.init("templated")
