"""Output file names are valid on Windows and distinct on a case-insensitive file system."""

import json
import runpy
from pathlib import PureWindowsPath

import datasets
import pytest

import goldspec
from goldspec.text.file_names import escape_reserved_name
from helpers import get_error_message

ROWS = [("x", "con"), ("y", "NUL")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("con.xml", "%63on.xml"),
        ("NUL", "%4EUL"),
        ("Aux.v2.jsonl", "%41ux.v2.jsonl"),
        ("prn.", "%70rn%2E"),
        ("com1.xml", "%63om1.xml"),
        ("LPT².xml", "%4CPT².xml"),
        ("test.", "test%2E"),
        ("contra.xml", "contra.xml"),
        ("com10.xml", "com10.xml"),
        ("a.con.xml", "a.con.xml"),
    ],
)
def test_escape_reserved_name(name, expected):
    assert escape_reserved_name(name) == expected


def test_exports_escape_reserved_labels_and_splits(project):
    targets = ["frameit", "huggingface", "inspect", "lm-eval", "typevet"]
    directory = (
        goldspec.convert(project.write_splits(rows={"aux": ROWS}, exports=targets)).write() / "exports"
    )
    paths = project.read_files(directory)
    assert {"frameit/%61ux/%63on.xml", "frameit/%61ux/%4EUL.xml", "typevet/%61ux.jsonl"} <= paths.keys()
    stems = {PureWindowsPath(part).stem.lower() for path in paths for part in path.split("/")}
    assert not stems & {"aux", "con", "nul"}
    assert f"inspect/{json.loads(paths['inspect/task.json'])['files']['aux']}" in paths
    assert len(runpy.run_path(str(directory.resolve() / "lm-eval/rows.py"))["load_splits"]()["test"]) == 2
    assert len(datasets.load_dataset(str(directory / "huggingface"), cache_dir="cache")["aux"]) == 2


def test_labels_that_differ_in_case_share_one_file(project):
    goldspec.convert(project.write_labels(["joy", "JOY", "anger"], exports=["frameit"])).write()
    assert sorted(map(str.lower, project.read_files("generated/p/exports/frameit/test"))) == [
        "anger.xml",
        "joy.xml",
    ]


@pytest.mark.parametrize(
    ("splits", "keys", "cause"),
    [(["eval", "Eval"], {}, "twice"), (["train", "test"], {"holdout": {"Test": 0.5}}, "case")],
)
def test_splits_that_differ_in_case_are_rejected(project, splits, keys, cause):
    policy = project.write_splits(rows=dict.fromkeys(splits, ROWS), **keys)
    assert cause in get_error_message(goldspec.convert, policy)


def test_build_escapes_reserved_split(project):
    conversion = goldspec.convert(project.write_splits(rows={"aux": ROWS}))
    assert (conversion.write() / "%61ux.jsonl").is_file()
    predictions = {row["id"]: "con" for row in conversion.fixtures("aux")}
    assert goldspec.score("p.yaml", predictions)["accuracy"] == 0.5
    assert goldspec.check("p.yaml") == []
