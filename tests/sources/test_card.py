"""A local copy of a Hub repository is resolved through its card."""

import io
import json
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import goldspec
from goldspec.sources.columns.class_labels import get_class_label_names
from goldspec.sources.resolvers import card
from goldspec.sources.resolvers.local_repository import open_local_repository
from helpers import get_error_message, get_text_gold_pairs

LABEL_FEATURE = {"name": "label", "dtype": {"class_label": {"names": {"0": "b", "1": "a"}}}}
DATASET_INFO = {"features": [{"name": "text", "dtype": "string"}, LABEL_FEATURE]}


def make_parquet(text):
    features = {"label": {"names": ["a", "b"], "_type": "ClassLabel"}}
    metadata, buffer = {"huggingface": json.dumps({"info": {"features": features}})}, io.BytesIO()
    pq.write_table(pa.table({"text": [text, "other"], "label": [0, 1]}, metadata=metadata), buffer)
    return buffer.getvalue()


def make_config(name="default", **paths):
    return {"config_name": name, "data_files": [{"split": split, "path": paths[split]} for split in paths]}


def write_copy(project, file_names, **metadata):
    for name in file_names:
        content = make_parquet(name) if name.endswith(".parquet") else f"text,label\n{name},a\nother,b\n"
        project.write(f"copy/{name}", content)
    if metadata:
        project.write("copy/README.md", f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---\n")


def write_policy(project, **keys):
    return project.write_policy(None, {"hub": "owner/name", **keys})


@pytest.mark.parametrize("path", ["dev.csv", "d*.csv", ["**/dev.*"]])
def test_card_maps_split_to_files(project, path):
    write_copy(project, ["dev.csv", "test.csv", "__MACOSX/dev.csv"], configs=[make_config(test=path)])
    expected = [("dev.csv", "a"), ("other", "b")]
    assert get_text_gold_pairs(write_policy(project), "copy") == expected
    assert (
        get_text_gold_pairs(write_policy(project), shutil.make_archive("packed", "zip", "copy")) == expected
    )
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init("copy"))) == expected


@pytest.mark.parametrize(
    "metadata", [{"configs": [make_config(test="test.parquet")]}, pytest.param({}, marks=pytest.mark.slow)]
)
def test_card_class_label_overrides_parquet_footer(project, metadata):
    write_copy(project, ["test.parquet"], dataset_info=DATASET_INFO, **metadata)
    assert get_text_gold_pairs(write_policy(project), "copy") == [("test.parquet", "b"), ("other", "a")]
    assert "different label names" in get_error_message(goldspec.init, "copy")


@pytest.mark.parametrize("readme", ["# Notes\n", "---\nlicense: mit\n---\n", "---\nnot: [yaml\n---\n"])
def test_readme_without_dataset_metadata_is_ignored(project, readme):
    write_copy(project, ["dev.csv", "test.csv"])
    project.write("copy/README.md", readme)
    assert get_text_gold_pairs(write_policy(project), "copy")[0] == ("test.csv", "a")


def test_multiple_configs_require_config_key(project):
    write_copy(project, ["x.csv", "y.csv"], configs=[make_config(name, test=f"{name}.csv") for name in "xy"])
    assert 'set "config: x"' in get_error_message(get_text_gold_pairs, write_policy(project), "copy")
    assert get_text_gold_pairs(write_policy(project, config="y"), "copy")[0] == ("y.csv", "a")


@pytest.mark.parametrize(
    ("path", "message"),
    [("absent.csv", "missing from this copy"), ("a*", "missing from this copy"), ("train-*", "shards")],
)
def test_incomplete_split_is_rejected_only_if_read(project, path, message):
    file_names = ["test.csv", "train-00000-of-00002.csv"]
    write_copy(project, file_names, configs=[make_config(train=path, test="test.csv")])
    assert message in get_error_message(get_text_gold_pairs, write_policy(project), "copy")
    assert get_text_gold_pairs(write_policy(project, splits={"test": "test"}), "copy")[0] == ("test.csv", "a")


def test_card_path_outside_copy_is_rejected(project):
    write_copy(project, ["test.csv"], configs=[make_config(test="../test.csv")])
    assert "outside the repository" in get_error_message(get_text_gold_pairs, write_policy(project), "copy")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "message"),
    [({"skiprows": [1]}, 'sets "skiprows"'), ({"data_files": 3}, "cannot resolve the card")],
)
def test_unusable_card_is_rejected(project, config, message):
    write_copy(project, ["test.csv"], configs=[make_config(test="test.csv") | config])
    assert message in get_error_message(get_text_gold_pairs, write_policy(project), "copy")


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        make_config(test=["b/*", "a/x.csv"], train="**/y*"),
        {"config_name": "only", "data_files": "a/**"},
        {"config_name": "only", "data_files": ["a/[xz].csv", "b/?.csv"]},
        make_config(test="*.csv") | {"data_dir": "a"},
    ],
)
def test_explicit_resolution_matches_datasets(project, monkeypatch, config):
    file_names = ["a/x.csv", "a/y.csv", "a/.z.csv", "a/c/y.csv", "a/__d/y.csv", "b/x.csv", "y.csv"]
    dataset_info = DATASET_INFO | {"config_name": config["config_name"]}
    write_copy(project, file_names, configs=[config], dataset_info=dataset_info)
    project.write("x.csv", "text,label\n")
    if "data_dir" in config:
        write_copy(project, ["z.csv"])
    actual = open_local_repository(project.directory / "copy", None, "test").config
    monkeypatch.setattr(card, "_resolve_explicit", lambda *_: None)
    expected = open_local_repository(project.directory / "copy", None, "test").config
    assert (actual.name, actual.files) == (expected.name, expected.files)
    assert (
        get_class_label_names(actual.features, ["label"])
        == get_class_label_names(expected.features, ["label"])
        == ("b", "a")
    )


@pytest.mark.slow
def test_explicit_card_does_not_import_datasets(project):
    write_copy(project, ["test.parquet"], configs=[make_config(test="test.*")], dataset_info=DATASET_INFO)
    code = "import sys, goldspec; goldspec.convert(sys.argv[1], 'copy'); assert 'datasets' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, write_policy(project)], check=True)


@pytest.mark.parametrize(
    ("file_names", "expected"),
    [
        (["train/test/0000.parquet", "x/test/0000.parquet"], {"train": ["test"], "x": ["test"]}),
        (["train/train/0000.parquet", "test/train/0000.parquet"], {"train": ["train"], "test": ["train"]}),
        (["x/train-part0/0000.parquet", "x/train-part1/0000.parquet"], {"x": ["train"]}),
        (["train/en/0000.parquet", "test/en/0000.parquet"], {}),
    ],
)
def test_group_converted_files(file_names, expected):
    assert {name: list(splits) for name, splits in card.group_converted_files(file_names).items()} == expected


def test_partial_split_requires_splits_key(project):
    write_copy(project, ["x/partial-train/0000.parquet", "x/partial-test/0000.parquet"])
    message = get_error_message(get_text_gold_pairs, write_policy(project), "copy")
    assert '"splits: {test: partial-test, train: partial-train}"' in message
    policy = write_policy(project, splits={"test": "partial-test"})
    assert get_text_gold_pairs(policy, "copy")[0] == ("x/partial-test/0000.parquet", "a")
    assert "only the first rows" in get_error_message(goldspec.init, "copy")
