"""The fixtures, manifest, page and reader of a build with several heads or with groups."""

import json

import polars as pl
import pytest
import yaml

import goldspec
from goldspec.artifacts.build import Build
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import format_signature
from helpers import get_error_message, read_json_lines

TICKETS = """id,text,intent,urgency,is_spam
t1,refund please,refund,2,no
t2,win a prize,other,,yes
t3,where is it,delivery,1,no
t4,hello,other,,
t5,late again,delivery,3,
"""
HEADS = {
    "intent": {"labels": "intent", "question": "What does the customer want?", "prune": ["other"]},
    "urgency": {"type": "score", "labels": "urgency", "question": "How urgent is it?"},
    "is_spam": {"type": "noul", "labels": "is_spam", "question": "Is it spam?"},
}


def write_multihead_policy(project, heads=HEADS, **keys):
    upstream = {"files": project.write("test.csv", TICKETS), "columns": {"id": "id", "state": "text"}}
    return project.write(
        "p.yaml", yaml.safe_dump({"upstream": upstream, "heads": heads, **keys}, sort_keys=False)
    )


def test_fixtures_omit_missing_golds_and_list_their_reasons(project):
    directory = goldspec.convert(write_multihead_policy(project)).write()
    assert [line.partition("},")[2] for line in (directory / "test.jsonl").read_text().splitlines()] == [
        '"expected":{"intent":"refund","urgency":2,"is_spam":false}}',
        '"expected":{"is_spam":true},"excluded":{"intent":"pruned","urgency":"unlabeled"}}',
        '"expected":{"intent":"delivery","urgency":1,"is_spam":false}}',
        '"expected":{"intent":"delivery","urgency":3},"excluded":{"is_spam":"unlabeled"}}',
    ]
    labels = {"intent": ["other"], "urgency": [], "is_spam": []}
    assert read_json_lines(directory / "dropped.jsonl") == [
        {"id": "t4", "split": "test", "reason": "pruned", "labels": labels}
    ]
    assert goldspec.schema("p.yaml")["required"] == list(HEADS)


def test_json_lines_omit_only_nulls_of_expected_and_excluded():
    text = '\0 ,"\\u00000":null, "\\u00000":'
    records = [
        {"text": text, "expected": {'a"': None, "b": None, "c": ["\0" + "0"]}, "meta": {"b": None}},
        {"text": text, "expected": {'a"': 1, "b": "x", "c": None}, "meta": {"b": "y"}},
    ]
    assert list(map(json.loads, to_json_lines(pl.DataFrame(records)).splitlines())) == [
        records[0] | {"expected": {"c": ["\0" + "0"]}},
        records[1] | {"expected": {'a"': 1, "b": "x"}},
    ]


def test_manifest_counts_each_head(project):
    manifest = goldspec.convert(write_multihead_policy(project)).manifest
    split = manifest["splits"]["test"]
    assert (manifest["format"], split["kept"], split["dropped"]) == (3, 4, {"pruned": 1})
    assert {
        name: (head["kept"], head["dropped"], head["labels"]) for name, head in split["heads"].items()
    } == {
        "intent": (3, {"pruned": 2}, {"delivery": 2, "refund": 1}),
        "urgency": (3, {"unlabeled": 2}, {"1": 1, "2": 1, "3": 1}),
        "is_spam": (3, {"unlabeled": 2}, {"no": 2, "yes": 1}),
    }
    assert format_signature(manifest, "test").startswith(
        "policy=p split=test heads=intent,urgency,is_spam kept=80.0% n=4 digest="
    )


@pytest.mark.parametrize("name", HEADS)
def test_head_view_equals_one_head_build(project, name):
    view = Build.open(goldspec.convert(write_multihead_policy(project)).write()).select_head(name)
    head = {"name": name, **HEADS[name]}
    columns, prune = {"id": "id", "state": "text", "labels": head.pop("labels")}, head.pop("prune", None)
    keys = {"prune": prune} if prune else {}
    policy = project.write_policy("test.csv", {"columns": columns}, name="one", head=head, **keys)
    expected = Build.open(goldspec.convert(policy).write())
    assert view.manifest["splits"]["test"] == expected.manifest["splits"]["test"]["heads"][name]
    assert view.read_fixtures("test").equals(expected.read_fixtures("test"))
    assert sorted(view.read_dropped_ids("test")) == sorted(expected.read_dropped_ids("test"))


def test_head_without_golds_in_split_is_omitted(project):
    project.write("train.csv", "id,text,intent,urgency,is_spam\nr1,thanks,refund,,no\n")
    policy = yaml.safe_load((project.directory / write_multihead_policy(project)).read_text())
    policy["upstream"]["files"] = {"train": "train.csv", "test": "test.csv"}
    conversion = goldspec.convert(goldspec.load(policy))
    [fixture] = conversion.fixtures("train")
    assert fixture["expected"] == {"intent": "refund", "is_spam": False}
    assert fixture["excluded"] == {"urgency": "unlabeled"}
    view = Build.open(conversion.write()).select_head("urgency")
    assert view.read_dropped_ids("train").to_list() == ["r1"]
    assert "keeps no rows in train" in get_error_message(view.read_fixtures, "train")


def test_select_head_rejects_unknown_name(project):
    build = Build.open(goldspec.convert(write_multihead_policy(project)).write())
    assert 'Did you mean "intent"?' in get_error_message(build.select_head, "intnet")


def test_record_digest_changes_with_any_head(project):
    digests = {
        goldspec.convert(write_multihead_policy(project, heads)).manifest["splits"]["test"]["digest"]
        for heads in (HEADS, HEADS | {"intent": HEADS["intent"] | {"map": {"logistics": "delivery"}}})
    }
    assert len(digests) == 2


def test_page_has_section_and_chart_per_head(project):
    assert "Not measured" in goldspec.docs(write_multihead_policy(project)).read_text("utf-8")
    result = project.run("build", "p.yaml")
    assert "intent golds  urgency golds  is_spam golds" in result.out
    page = project.read_files()["p/reference.md"].decode()
    for line in (
        "| `intent` | choice | What does the customer want? | 3 | 66.7% `delivery` |",
        "## Head `urgency`",
        "](labels-3.svg)",
        "policy=p split=test head=intent mode=strict enum=2 prune=other kept=60.0% n=3",
        "| With a gold for `is_spam` | 3 |",
    ):
        assert line in page
    assert page.count("| Duplicates |") == 1


def test_check_detects_head_edit_and_rebuild_removes_unused_chart(project):
    directory = goldspec.convert(write_multihead_policy(project)).write()
    assert goldspec.check("p.yaml") == []
    policy = write_multihead_policy(project, {name: HEADS[name] for name in ("intent", "urgency")})
    assert "another version of the policy" in goldspec.check(policy)[0]
    goldspec.convert(policy).write()
    assert sorted(path.name for path in directory.glob("*.svg")) == ["labels-1.svg", "labels-2.svg"]


def test_clusters_join_rows_that_share_group_or_text(project):
    rows = zip(["a", "b", "B", "c", "d", "e"], ["g1", "g1", "g2", "g2", "g3", "g4"], "xyyxxy", strict=True)
    project.write("test.jsonl", [{"text": text, "doc": group, "label": label} for text, group, label in rows])
    policy = project.write_policy(upstream={"columns": {"state": "text", "labels": "label", "group": "doc"}})
    fixtures = Build.open(goldspec.convert(policy).write()).read_fixtures("test")
    assert fixtures["group"].to_list() == ["g1", "g1", "g2", "g2", "g3", "g4"]
    assert fixtures.select(pl.len().over("cluster")).to_series().to_list() == [4, 4, 4, 4, 1, 1]


def test_split_digest_covers_groups(project):
    def compute_digest(groups):
        rows = [
            {"text": text, "doc": group, "label": text} for text, group in zip("abc", groups, strict=True)
        ]
        columns = {"state": "text", "labels": "label", "group": "doc"}
        policy = project.write_policy(project.write("test.jsonl", rows), {"columns": columns})
        return goldspec.convert(policy).manifest["splits"]["test"]["digest"]

    assert compute_digest("xxy") == compute_digest("xxy") != compute_digest("xyy")


def test_json_lines_keep_row_order_and_nulls_outside_sparse_columns():
    records = [
        {"id": 'a,"\n', "expected": {"x": 1, "y": None}, "excluded": {"y": "tie"}, "meta": {"y": None}},
        {"id": "b", "expected": {"x": 2, "y": 3}, "excluded": None, "meta": {"y": "m"}},
        {"id": "c", "expected": {"x": 4, "y": None}, "excluded": {"y": "tie"}, "meta": {"y": "n"}},
    ]
    assert to_json_lines(pl.DataFrame(records)).decode().splitlines() == [
        '{"id":"a,\\"\\n","expected":{"x":1},"excluded":{"y":"tie"},"meta":{"y":null}}',
        '{"id":"b","expected":{"x":2,"y":3},"meta":{"y":"m"}}',
        '{"id":"c","expected":{"x":4},"excluded":{"y":"tie"},"meta":{"y":"n"}}',
    ]
