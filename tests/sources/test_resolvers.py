from pathlib import Path

import pytest
import yaml

import goldspec
from goldspec.sources.resolvers.shards import check_shards
from helpers import COLUMNS, WITH_ID, generate_id, get_error_message, get_text_gold_pairs

TABLE = "text,label\nx,a\ny,b\n"


@pytest.mark.parametrize(
    ("files", "row_counts"),
    [
        (["train.csv", "dev.csv", "labels.txt", ".test.csv", "~$test.xlsx"], {"train": 2, "validation": 2}),
        (["emotion_train.csv", "emotion-VAL.csv", "contest.csv"], {"train": 2, "validation": 2}),
        (["data/test-00000-of-00002.csv", "data/test-00001-of-00002.csv"], {"test": 4}),
        (["small/test.csv", "large/train.csv"], {"test": 2}),
        (["train/0.csv", "train/1.csv", "extra-00000-of-00001.csv"], {"train": 4, "extra": 2}),
        (["train/0.csv", "test/0.csv", "test/lang=en/0.csv"], {"train": 2, "test": 4}),
        (["test_1.csv", "test_2.csv", "test.zip", "test_predictions.csv"], {"test": 4}),
        (["split=train/0.csv", "split=holdout/0.csv"], {"train": 2, "holdout": 2}),
        (["train_test=train/0.csv", "train_test=test/0.csv"], {"train": 2, "test": 2}),
        ([f"part-00000-{'a' * 32}.csv", f"part-00000-{'b' * 32}.csv", "_SUCCESS"], {"test": 4}),
    ],
)
def test_directory_splits_are_inferred_from_file_names(project, files, row_counts):
    for name in files:
        project.write(f"copy/{name}", TABLE)
    manifest = goldspec.convert(project.write_policy(None, {"config": "small"}), "copy").manifest
    assert {split: counts["seen"] for split, counts in manifest["splits"].items()} == row_counts


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["test.csv", "test_old.csv"], "test_old.csv: cannot infer the split"),
        (["test_v1.csv", "test_v2.csv"], "Set upstream.files.test"),
        (["test.csv", "staff_training.csv"], "Set upstream.files.train"),
        (["train.csv", "not_test.csv"], "Set upstream.files.test"),
        (["train.csv", "test_results.csv"], "Set upstream.files.test"),
        (["train_predictions.csv", "test_predictions.csv"], "cannot infer the split"),
        (["large/test.csv"], 'found splits in "large", but config is "small"'),
        (["test.csv", "test2.csv"], "ambiguous files"),
        (["test (1).csv", "test (2).csv"], "ambiguous files"),
        (["test_2024-01-05.csv", "test_2024-02-09.csv"], "ambiguous files"),
        (["test/data.csv", "test/backup/data.csv"], "ambiguous files"),
        (["train.csv", "test.csv.zip", "test_predictions.csv"], "test.csv.zip: the archive is truncated"),
        (["is_test=true/0.csv", "is_test=false/0.csv"], "no data file is named after a split"),
        (["test-00000-of-00003.csv", "test-00002-of-00003.csv"], "not one complete set of shards"),
        (["test-00000-of-00001.csv", "test-00000-of-00002.csv"], "not one complete set of shards"),
    ],
)
def test_ambiguous_directory_is_rejected(project, files, message):
    for name in files:
        project.write(f"copy/{name}", TABLE)
    assert message in get_error_message(
        goldspec.convert, project.write_policy(None, {"config": "small"}), "copy"
    )


def test_directory_of_shards_is_one_split(project):
    for name, content in {"0.csv": "text,label\n", "1.csv": TABLE, "_SUCCESS": ""}.items():
        project.write(f"job/test/{name}", content)
    rows = [("x", "a"), ("y", "b")]
    assert (
        get_text_gold_pairs(project.write_policy("job/test"))
        == get_text_gold_pairs(project.write_policy("job/test/*"))
        == rows
    )
    assert (
        get_text_gold_pairs(project.write_policy(None), "job/test")
        == get_text_gold_pairs("p.yaml", {"test": "job/test"})
        == rows
    )
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init("job/test"))) == rows


def test_glob_matches_are_sorted_naturally(project):
    for number in (10, 2):
        project.write(f"parts/p{number}.csv", f"text,label\n{number},l{number}\n")
    assert get_text_gold_pairs(project.write_policy("parts/*.csv")) == [("2", "l2"), ("10", "l10")]
    assert 'no file matches "*.tsv"' in get_error_message(goldspec.convert, project.write_policy("*.tsv"))


def test_splits_key_merges_and_excludes_upstream_splits(project):
    files = {"train": project.write("a.csv", TABLE), "dev": "a.csv", "test": "absent.csv"}
    conversion = goldspec.convert(project.write_policy(files, {"splits": {"train": ["dev", "train"]}}))
    assert [row["id"] for row in conversion.fixtures("train")] == [
        generate_id(text, split) for split in ("dev", "train") for text in "xy"
    ]
    assert list(conversion.manifest["splits"]) == ["train"]


def test_multiple_sources_are_concatenated(project):
    project.write("one.csv", TABLE)
    project.write("two.csv", "id,text,label,lang\n7,z,0,fr\n")
    upstream = [
        {"name": "one", "files": "one.csv", "columns": COLUMNS},
        {"name": "two", "hub": "a/b", "names": ["b", "c"], "columns": WITH_ID | {"meta": ["lang"]}},
    ]
    project.write("p.yaml", yaml.safe_dump({"upstream": upstream, "head": {}}))
    conversion = goldspec.convert("p.yaml", {"two": "two.csv"})
    assert [(row["id"], row["expected"]["label"], row["meta"]) for row in conversion.fixtures("test")] == [
        (f"one:{generate_id('x')}", "a", {"source": "one"}),
        (f"one:{generate_id('y')}", "b", {"source": "one"}),
        ("two:7", "b", {"source": "two", "lang": "fr"}),
    ]
    assert conversion.manifest["splits"]["test"]["sources"] == {
        "one": {"seen": 2, "kept": 2},
        "two": {"seen": 1, "kept": 1},
    }
    assert project.run("build", "p.yaml", "--data", "two=two.csv").status == 0
    assert "--data SOURCE=PATH" in project.run("build", "p.yaml", "--data", "two.csv").err
    assert 'Did you mean "two"?' in project.run("build", "p.yaml", "--data", "twoo=two.csv").err


def test_copy_provenance_omits_absolute_path_and_revision(project):
    project.write("copy/test.csv", TABLE)
    goldspec.convert(
        project.write_policy(None, {"hub": "a/b", "revision": "c" * 40}), project.directory / "copy"
    ).write()
    written = b"".join(project.read_files().values()).decode()
    assert "`test.csv`" in written
    assert "not verified against a Hub revision" in written
    assert "c" * 40 not in written
    assert str(project.directory) not in written


def test_copy_accepts_policy_file_names_and_partial_splits(project):
    for name in ("fit", "holdout"):
        project.write(f"copy/{name}.csv", TABLE)
    policy = project.write_policy(
        {"train": "missing/fit.csv", "test": "missing/holdout.csv"}, cap={"train": 1}
    )
    assert list(goldspec.convert(policy, "copy").manifest["splits"]) == ["train", "test"]
    assert len(get_text_gold_pairs(policy, "copy/holdout.csv")) == 2


def test_qualified_train_name_requires_sibling(project):
    def get_splits(data):
        return list(goldspec.convert(project.write_policy(None), data).manifest["splits"])

    assert get_splits(project.write("blood_test.csv", TABLE)) == ["test"]
    assert "Set upstream.files.train" in get_error_message(
        get_splits, project.write("staff_training.csv", TABLE)
    )
    assert list(yaml.safe_load(goldspec.init("staff_training.csv"))["upstream"]["files"]) == ["train"]
    project.write("staff_testing.csv", TABLE)
    assert get_splits("staff_training.csv") == ["train"]


def test_multiple_split_directories_are_rejected(project):
    for name in ("data", "fixed"):
        project.write(f"copy/{name}/test.csv", TABLE)
    assert 'splits in "data", "fixed"' in get_error_message(
        goldspec.convert, project.write_policy(None), "copy"
    )


def test_files_directory_rejects_unrelated_files(project):
    for name in ("test", "more"):
        project.write(f"rows/{name}.csv", TABLE)
    assert '"more.csv", "test.csv". Keep one' in get_error_message(
        goldspec.convert, project.write_policy("rows")
    )


def test_shard_check_counts_each_prefix_separately():
    check_shards([Path("a-00000-of-00001.csv"), Path("b-00000-of-00001.csv")])
    assert "b-00000" in get_error_message(
        check_shards, [Path("a-00000-of-00001.csv"), Path("b-00000-of-00002.csv")]
    )
