import pytest

import goldspec
from helpers import WITH_ID, generate_id

ROWS = {
    "train": [("same", "joy,neutral"), ("Same", "fear"), ("x", "joy,fear")],
    "test": [("same", "joy"), ("y", "fear")],
}
KEYS = {"neutral": {"label": "neutral", "colabel": "remove"}, "map": {"good": ["joy"]}}


def test_diff_counts_gained_lost_and_relabelled_rows(project):
    a = project.write_splits(rows=ROWS, name="a", leaks="keep")
    b = project.write_splits(rows=ROWS, name="b", **KEYS, prune=["fear"], leaks="keep")
    result = project.run("diff", a, b, "--json").json
    train, test = result["splits"].values()
    assert result["enum"] == {"added": ["good"], "removed": ["fear", "joy"], "reordered": False}
    assert (train["gained_from"], train["lost_to"]) == ({"ambiguous": 1}, {"pruned": 1})
    assert test["relabellings"] == [{"from": "joy", "to": "good", "rows": 1}]
    assert {
        "change": "lost",
        "id": generate_id("y"),
        "state": {"text": "y"},
        "a": "fear",
        "b": "(pruned)",
    } in test["examples"]
    assert "test: scores cannot be compared: the enums differ" in project.run("diff", a, b).out


def test_diff_marks_unchanged_split_comparable(project):
    result = goldspec.diff(
        project.write_splits(rows=ROWS, name="a", leaks="keep"), project.write_splits(rows=ROWS, name="b")
    )
    assert [split_diff["comparable"] for split_diff in result["splits"].values()] == [False, True]


def test_diff_detects_changed_text_under_same_id(project):
    policy = project.write_policy(
        project.write("d.csv", "id,text,label\n1,x,a\n2,y,b\n"), {"columns": WITH_ID}
    )
    before = goldspec.convert(policy)
    project.write("d.csv", "id,text,label\n1,z,a\n2,y,b\n")
    result = goldspec.diff(before, policy)
    assert (result["splits"]["test"]["reworded"], result["comparable"]) == (1, False)


def test_diff_relabels_every_row_when_positive_label_changes(project):
    a, b = (project.write_labels("aab", name=name, head={"type": "noul", "positive": name}) for name in "ab")
    result = goldspec.diff(a, b)
    assert (result["splits"]["test"]["relabelled"], result["comparable"]) == (3, False)
    assert result["splits"]["test"]["relabellings"][0] == {"from": "a (true)", "to": "a (false)", "rows": 2}


def get_signature_fields(policy):
    goldspec.convert(policy).write()
    signature = goldspec.score(policy, {generate_id("text 0"): "a"})["signature"]
    return dict(part.split("=") for part in signature.split())


@pytest.mark.parametrize(
    ("keys", "prompt_differs"),
    [
        ({}, False),
        ({"enum": {"b": "two", "a": "one"}, "head": {"name": "kind"}}, False),
        ({"enum": {"a": "two", "b": "one"}}, True),
        ({"head": {"question": "Well?"}}, True),
    ],
)
def test_wording_changes_prompt_digest_but_not_split_digest(project, keys, prompt_differs):
    described = {"enum": {"a": "one", "b": "two"}}
    a, b = (
        project.write_labels("ab", name="a", **described),
        project.write_labels("ab", name="b", **described | keys),
    )
    signature_a, signature_b, result = get_signature_fields(a), get_signature_fields(b), goldspec.diff(a, b)
    assert signature_a["digest"] == signature_b["digest"] == result["splits"]["test"]["digest"]["b"]
    assert result["comparable"]
    assert (signature_a["prompt"] != signature_b["prompt"]) == result["prompt"]["differs"] == prompt_differs
    assert ("the question or descriptions differ" in project.run("diff", a, b).out) == prompt_differs


def test_split_digest_covers_texts_golds_and_labels_but_not_row_order(project):
    def compute_digest(rows, **keys):
        return goldspec.convert(project.write_splits(rows={"test": rows}, **keys)).manifest["splits"]["test"][
            "digest"
        ]

    rows = [("x", "a"), ("y", "b")]
    assert compute_digest(rows) == compute_digest(rows[::-1])
    other_digests = [
        compute_digest([("x", "b"), ("y", "a")]),
        compute_digest([("X", "a"), ("y", "b")]),
        compute_digest(rows, enum=list("abc")),
    ]
    assert len({compute_digest(rows), *other_digests}) == 4


def test_signature_reports_keep_rate_before_sampling_and_row_count(project):
    policy = project.write_labels(["a", "a,b", "b", "b"], cap={"test": 1})
    assert [get_signature_fields(policy)[key] for key in ("kept", "n")] == ["75.0%", "2"]
