"""Predictions and corrections that could belong to another column, row or split."""

import pytest

import goldspec
from helpers import WITH_ID, get_error_message


def write_policy(project, texts, **keys):
    rows = "".join(f"{index},text {text},{'ab'[text % 2]}\n" for index, text in enumerate(texts, 101))
    return project.write_policy(
        project.write("d.csv", "id,text,label\n" + rows), {"columns": WITH_ID}, **keys
    )


@pytest.mark.parametrize("answer_column", ["model_answer", "Label"])
def test_second_column_of_labels_requires_column_option(project, answer_column):
    corrections = project.write("c.csv", "id,decision\n101,b\n103,b\n105,b\n")
    goldspec.convert(write_policy(project, range(40), corrections=corrections)).write()
    rows = "".join(f"{101 + index},{'ab'[index % 2]},a\n" for index in range(40))
    table = project.write("a.csv", f"id,label,{answer_column}\n{rows}")
    assert f'both "label" and "{answer_column}"' in get_error_message(goldspec.score, "p.yaml", table)
    assert goldspec.score("p.yaml", table, column=answer_column)["accuracy"] == 17 / 40


def test_unknown_columns_without_labels_are_ignored(project):
    goldspec.convert(write_policy(project, range(2), head={"type": "noul", "positive": "a"})).write()
    table = project.write("a.csv", "id,label,seconds,model,retries\n101,a,0.4,m,0\n102,a,0.7,m,1\n")
    assert goldspec.score("p.yaml", table)["accuracy"] == 0.5


@pytest.mark.parametrize(
    "texts", [[3, 2, 1, 0], [9, 0, 1, 2, 3], [1, 2, 3]], ids=["sorted", "inserted", "deleted"]
)
def test_rebuild_with_renumbered_ids_requires_flag(project, texts):
    project.run("build", write_policy(project, range(4)))
    previous_build = project.read_files()
    result = project.run("build", write_policy(project, texts))
    assert (result.status, project.read_files()) == (2, previous_build)
    assert "--accept-renumbering" in result.err
    assert project.run("build", "p.yaml", "--accept-renumbering").status == 0
    assert project.run("build", "p.yaml").status == 0


@pytest.mark.parametrize(
    "texts", [[0, 1, 1, 3, 4], [0, 7, 1, 3], [0, 1]], ids=["appended", "edited", "truncated"]
)
def test_rebuild_with_stable_ids_is_accepted(project, texts):
    project.run("build", write_policy(project, [0, 1, 1, 3]))
    assert project.run("build", write_policy(project, texts)).status == 0


@pytest.mark.parametrize("id_format", ["{}", "{}.0"])
def test_table_that_covers_only_another_split_requires_split(project, id_format):
    sizes = {"validation": 2, "test": 4}
    files = {
        split: project.write(
            f"{split}.jsonl",
            [{"id": index, "text": f"{split} {index}", "label": "ab"[index % 2]} for index in range(size)],
        )
        for split, size in sizes.items()
    }
    goldspec.convert(project.write_policy(files, {"columns": WITH_ID})).write()
    answers = {id_format.format(index): "ab"[index % 2] for index in range(4)}
    assert goldspec.score("p.yaml", dict(list(answers.items())[:3]))["missing"] == 1
    validation_answers = dict(list(answers.items())[:2])
    assert 'split="validation"' in get_error_message(goldspec.score, "p.yaml", validation_answers)
    assert [goldspec.score("p.yaml", validation_answers, split=split)["accuracy"] for split in sizes] == [
        1,
        0.5,
    ]
    assert goldspec.score("p.yaml", answers)["accuracy"] == 1
    assert goldspec.score("p.yaml", {"0": "a"})["missing"] == 3


@pytest.mark.parametrize("row_id", ["101.0", "101.00"])
def test_correction_id_saved_as_float(project, row_id):
    policy = write_policy(project, range(2), corrections=project.write("c.csv", f"id,decision\n{row_id},b\n"))
    assert [row["expected"]["label"] for row in goldspec.convert(policy).fixtures("test")] == ["b", "b"]


@pytest.mark.parametrize("text", ["text 0", "TEXT  0"])
def test_predictions_without_ids_with_one_text_repeated(project, text):
    goldspec.convert(write_policy(project, [0] * 20_000 + [1])).write()
    rows = f"{text},a\n" * 15_000 + f"{text},b\n" * 5_000 + "text 1,b\n"
    assert (
        goldspec.score("p.yaml", project.write("a.csv", f"text,prediction\n{rows}"))["accuracy"]
        == 15_001 / 20_001
    )
