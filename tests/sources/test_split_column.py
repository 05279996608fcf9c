"""`columns.split`: one table whose rows name their splits."""

import json
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import goldspec
from helpers import COLUMNS, generate_id, get_error_message

WITH_SPLIT = {"columns": COLUMNS | {"split": "split"}}


def make_rows(splits):
    return [{"text": f"text {i}", "label": "ab"[i % 2], "split": split} for i, split in enumerate(splits)]


def write_policy(project, splits, upstream=(), **keys):
    files = project.write("rows.jsonl", make_rows(splits))
    return project.write_policy(files, WITH_SPLIT | dict(upstream), **keys)


def get_row_counts(policy, data=None):
    splits = goldspec.convert(policy, data).manifest["splits"]
    return {split: (counts["seen"], counts["kept"]) for split, counts in splits.items()}


def test_split_values_are_normalized(project):
    policy = write_policy(project, ["TEST", "dev", " training", "Train", "val", "test", "ood"])
    assert get_row_counts(policy) == {"train": (2, 2), "validation": (2, 2), "test": (2, 2), "ood": (1, 1)}
    assert [row["id"] for row in goldspec.convert(policy).fixtures("validation")] == [
        generate_id(text, "validation") for text in ("text 1", "text 4")
    ]


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        ({"test": "validation"}, {"test": (2, 2)}),
        ({"test": "dev"}, {"test": (2, 2)}),
        ({"train": ["train", "fold 1"], "test": 7}, {"train": (2, 2), "test": (1, 1)}),
    ],
)
def test_splits_key_maps_and_excludes_values(project, splits, expected):
    policy = write_policy(project, ["train", "dev", "dev", "fold 1", 7], {"splits": splits})
    assert get_row_counts(policy) == expected


@pytest.mark.parametrize("seed", range(3))
def test_output_equals_one_file_per_split(project, seed):
    generator = random.Random(seed)
    rows = make_rows(generator.choices(["train", "test", "extra"], k=90))
    rows = [row | {"text": f"text {generator.randrange(60)}"} for row in rows]
    upstream = {"splits": {"train": ["train", "extra"], "test": "test"}}
    keys = {"leaks": "drop", "duplicates": "drop", "holdout": {"validation": 0.3}, "cap": {"train": 5}}
    files = {
        split: project.write(f"{split}.jsonl", [row for row in rows if row["split"] == split])
        for split in ("train", "test", "extra")
    }
    shards = [project.write("part1.jsonl", rows[:40]), project.write("part2.jsonl", rows[40:])]
    outputs = []
    for source_files, source_keys in ((files, upstream), (shards, upstream | WITH_SPLIT)):
        assert project.run("build", project.write_policy(source_files, source_keys, **keys)).err == ""
        outputs.append({name: data for name, data in project.read_files().items() if name.endswith(".jsonl")})
    assert len(outputs[0]) == 4
    assert outputs[1] == outputs[0]


def test_copies_and_frames_ignore_their_own_split_name(project):
    policy, rows = write_policy(project, []), make_rows(["train", "train", "test"])
    project.write("shards/part-1.jsonl", rows)
    for data in (project.write("train_test.jsonl", rows), "shards", pl.DataFrame(rows), {"train": "shards"}):
        assert get_row_counts(policy, data) == {"train": (2, 2), "test": (1, 1)}
    message = get_error_message(goldspec.convert, policy, {"train": "shards", "test": "shards"})
    assert 'columns.split needs one complete table, but the data has the splits "train", "test"' in message


def test_class_label_split_column_uses_names(project):
    features = {"split": {"names": ["train", "dev"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(make_rows([0, 0, 1]), metadata=metadata), "rows.parquet")
    assert get_row_counts(project.write_policy("rows.parquet", WITH_SPLIT)) == {
        "train": (2, 2),
        "validation": (1, 1),
    }


def test_check_detects_changed_file(project):
    policy = write_policy(project, ["train", "test"], {"splits": {"test": "train"}}, enum=["a", "b"])
    assert [project.run(command, policy).status for command in ("build", "check")] == [0, 0]
    [source] = goldspec.convert(policy).manifest["sources"]
    assert [(file["split"], file["name"]) for file in source["files"]] == [("all", "rows.jsonl")]
    project.write("rows.jsonl", make_rows(["test", "train"]))
    assert project.run("check", policy).status == 1


@pytest.mark.parametrize(
    ("splits", "upstream", "keys", "message"),
    [
        (["train", " "], {}, {}, "rows.jsonl, row 2: the split is blank"),
        (["train", None], {"splits": {"train": "train"}}, {}, "rows.jsonl, row 2: the split is blank"),
        (["train", "a/b"], {}, {}, 'rows.jsonl, row 2: invalid split "a/b"'),
        (["dropped", "test"], {}, {}, 'rows.jsonl, row 1: invalid split "dropped"'),
        (range(101), {}, {}, 'row 101: invalid split "100": the column has more than 100'),
        (["ood", "OOD"], {}, {}, "must differ in more than case"),
        (["train", "test"], {"splits": {"test": "tset"}}, {}, 'no row has the split "tset"'),
        (["train", "test"], {"files": {"train": "rows.jsonl"}}, {}, "columns.split excludes files by split"),
        (["train", "test"], {"rows": {"train": "$.a"}}, {}, "columns.split excludes rows by split"),
        (["train", "test"], {}, {"cap": {"tarin": 1}}, 'Did you mean "train"?'),
        (["train", "test"], {}, {"holdout": {"test": 0.5}}, '"test" exists'),
        (["train", "test"], {"missing": "b"}, {}, 'split "test" has 0 labelled rows of 1'),
    ],
)
def test_invalid_split_column_is_rejected(project, splits, upstream, keys, message):
    assert message in get_error_message(goldspec.convert, write_policy(project, splits, upstream, **keys))


@pytest.mark.parametrize("splits", [["train", "train", "test"], ["train", "dev", "extra"]])
def test_init_writes_split_column(project, splits):
    rows = [row | {"text": f"This is the review number {row['text']}"} for row in make_rows(splits * 20)]
    policy = goldspec.init(project.write("rows.jsonl", rows))
    assert yaml.safe_load(policy)["upstream"]["columns"] == WITH_SPLIT["columns"]
    assert sum(seen for seen, _ in get_row_counts(project.write("p.yaml", policy)).values()) == 60


def test_init_excludes_unlabelled_split(project):
    rows = [
        row | {"text": f"This is the review number {row['text']}"}
        for row in make_rows(["train", "dev", "test"] * 20)
    ]
    rows = [row | {"label": ""} if row["split"] == "test" else row for row in rows]
    policy = yaml.safe_load(goldspec.init(project.write("rows.jsonl", rows), labels="label"))
    assert policy["upstream"]["splits"] == {"train": "train", "validation": "validation"}


@pytest.mark.parametrize("cell", ["test.", "ｔｅｓｔ"])
@pytest.mark.parametrize("keys", [{}, {"splits": {"test": "test"}}])
def test_mistyped_split_name_is_rejected(project, cell, keys):
    file = project.write("d.csv", f"text,label,split\nx,a,test\ny,b,{cell}\n")
    policy = project.write_policy(
        file, {"columns": {"state": "text", "labels": "label", "split": "split"}, **keys}
    )
    with pytest.raises(goldspec.GoldspecError, match=r'row 3: unknown split .* Did you mean "test"'):
        goldspec.convert(policy)


def test_split_names_are_compared_in_composed_form(project):
    file = project.write("d.csv", "text,label,split\nx,a,caf\u00e9\ny,b,cafe\u0301\n")
    policy = project.write_policy(file, {"columns": {"state": "text", "labels": "label", "split": "split"}})
    assert list(goldspec.convert(policy).manifest["splits"]) == ["caf\u00e9"]
