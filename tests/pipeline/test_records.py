"""The record-level stages of a policy with several heads."""

import pytest
import yaml

import goldspec

HEADS = {"topic": {"labels": "topic", "prune": ["other"]}, "tone": {"labels": "tone"}}


def convert_rows(project, rows, heads=HEADS, **keys):
    """Each of `rows` is `text,topic,tone`, and its id is its index."""
    project.write(
        "d.csv", "id,text,topic,tone\n" + "".join(f"{index},{row}\n" for index, row in enumerate(rows))
    )
    policy = {
        "upstream": {"files": "d.csv", "columns": {"id": "id", "state": "text"}},
        "heads": heads,
        **keys,
    }
    return goldspec.convert(project.write("p.yaml", yaml.safe_dump(policy, sort_keys=False)))


def get_drop_reasons(conversion):
    return {row["id"]: row["reason"] for row in conversion.dropped()}


def get_head_drops(conversion):
    return {name: head["dropped"] for name, head in conversion.manifest["splits"]["test"]["heads"].items()}


PARTIAL_ROWS = ["t0,a,x", "t1,b,y", "t2,other,y", "t3,b,", "t4,other,"]


def test_row_is_kept_if_any_head_has_gold(project):
    conversion = convert_rows(project, PARTIAL_ROWS)
    assert [(row["expected"], row.get("excluded")) for row in conversion.fixtures("test")] == [
        ({"topic": "a", "tone": "x"}, None),
        ({"topic": "b", "tone": "y"}, None),
        ({"tone": "y"}, {"topic": "pruned"}),
        ({"topic": "b"}, {"tone": "unlabeled"}),
    ]
    assert get_drop_reasons(conversion) == {"4": "pruned"}
    assert get_head_drops(conversion) == {"topic": {"pruned": 2}, "tone": {"unlabeled": 2}}


def test_required_head_drops_rows_without_gold(project):
    conversion = convert_rows(project, PARTIAL_ROWS, HEADS | {"tone": {"labels": "tone", "required": True}})
    assert get_drop_reasons(conversion) == {"3": "unlabeled", "4": "pruned"}
    assert get_head_drops(conversion) == {"topic": {"pruned": 2, "required": 1}, "tone": {"unlabeled": 2}}


@pytest.mark.parametrize(
    ("key", "expected_reasons"),
    [("duplicates", {"1": "duplicate"}), ("conflicts", {"2": "conflict", "3": "conflict"})],
)
def test_duplicates_and_conflicts_compare_whole_records(project, key, expected_reasons):
    rows = ["same,a,x", "same,a,x", "differs,b,x", "differs,b,y", "last,other,y"]
    assert get_drop_reasons(convert_rows(project, rows, **{key: "drop"})) == expected_reasons


@pytest.mark.parametrize("size", [1, "smallest"])
def test_cap_applies_to_named_head_and_keeps_rows_without_gold(project, size):
    rows = ["t0,a,x", "t1,a,x", "t2,a,x", "t3,b,y", "t4,other,x", "t5,other,y"]
    split = convert_rows(project, rows, cap={"head": "topic", "test": size}).manifest["splits"]["test"]
    assert (split["dropped"], split["heads"]["topic"]["labels"]) == ({"over_cap": 2}, {"a": 1, "b": 1})


def test_corrections_apply_to_named_head_only(project):
    corrections = {"file": project.write("c.csv", "id,decision\n0,y\n1,(drop)\n"), "head": "tone"}
    fixtures = convert_rows(project, PARTIAL_ROWS, corrections=corrections).fixtures("test")
    assert [row["expected"] for row in fixtures[:2]] == [{"topic": "a", "tone": "y"}, {"topic": "b"}]
    assert fixtures[1]["excluded"] == {"tone": "rejected"}
