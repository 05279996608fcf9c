"""`columns.group`."""

import random

import pytest

import goldspec
from goldspec.sources.formats.table import DataError
from helpers import COLUMNS, WITH_ID

WITH_GROUP = {"columns": COLUMNS | {"group": "passage"}}


def list_groups(conversion, split="test"):
    return [fixture["group"] for fixture in conversion.fixtures(split)]


def test_fixtures_carry_trimmed_group(project):
    project.write("d.csv", "text,label,passage\nx,a, p1\ny,b,p1\nz,a,7\n")
    assert list_groups(goldspec.convert(project.write_policy("d.csv", WITH_GROUP))) == ["p1", "p1", "7"]


def test_blank_group_is_rejected_unless_row_is_filtered(project):
    project.write("d.csv", "text,label,passage,ok\nx,a,p,1\ny,b,,0\nz,b,p,1\n")
    with pytest.raises(DataError) as error:
        goldspec.convert(project.write_policy("d.csv", WITH_GROUP))
    assert (error.value.location, error.value.row_number) == ("d.csv", 3)
    policy = project.write_policy("d.csv", WITH_GROUP | {"where": {"ok": 1}})
    assert list_groups(goldspec.convert(policy)) == ["p", "p"]


def test_group_is_prefixed_by_source_name(project):
    project.write("d.csv", "text,label,passage\nx,a,p\ny,b,p\n")
    sources = """
    - {name: one, files: d.csv, columns: {state: text, labels: label, group: passage}}
    - {name: two, files: d.csv, columns: {state: text, labels: label, group: passage}}
    - {name: ungrouped, files: d.csv, columns: {state: text, labels: label}}"""
    conversion = goldspec.convert(project.write("p.yaml", f"head: {{}}\nupstream:{sources}"))
    groups = [fixture.get("group") for fixture in conversion.fixtures("test")]
    assert groups == ["one:p", "one:p", "two:p", "two:p", None, None]


def test_votes_in_different_groups_are_rejected(project):
    project.write("d.csv", "id,text,label,passage\n1,x,a,p\n2,y,b,p\n1,x,a,q\n")
    policy = project.write_policy("d.csv", {"columns": WITH_ID | {"group": "passage"}}, mode="majority")
    with pytest.raises(DataError, match=r"d\.csv, row 4: .* groups differ"):
        goldspec.convert(policy)


@pytest.mark.parametrize("seed", range(3))
def test_holdout_never_separates_group(project, seed):
    generator = random.Random(seed)
    rows = [
        {"text": f"question {index}", "label": generator.choice("ab"), "passage": generator.randrange(40)}
        for index in range(400)
    ]
    files = {"train": project.write("d.jsonl", rows)}
    policy = project.write_policy(files, WITH_GROUP, holdout={"test": 0.3, "validation": 0.2}, seed=seed)
    conversion = goldspec.convert(policy)
    groups = [set(list_groups(conversion, split)) for split in ("train", "validation", "test")]
    assert sum(map(len, groups)) == len({row["passage"] for row in rows})
