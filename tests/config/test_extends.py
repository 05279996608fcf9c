"""Merging under `extends`, and the location of errors in a child policy."""

import pytest
import yaml

import goldspec
from helpers import ROOT

PARENT = yaml.safe_load((ROOT / "specs/go_emotions.yaml").read_bytes())


def get_error_locations(function, policy):
    with pytest.raises(goldspec.GoldspecError) as raised:
        function(policy)
    return {problem.split(": ")[0].rsplit(":", 1)[0] for problem in raised.value.problems}


@pytest.mark.parametrize(
    "conflicting_line",
    [
        f"enum: [grief, {', '.join(PARENT['enum'])}]",
        "prune: [grief]",
        "prune: null",
        "mode: majority",
        "head: {type: set}",
        "map: {sadness: grief}",
        "upstream: {files: d.csv, columns: {state: text, labels: label}, names: [a, b]}",
    ],
)
def test_conflict_with_parent_is_located_in_child(project, conflicting_line):
    project.write("child.yaml", f"extends: go_emotions\nseed: 1\n{conflicting_line}\n")
    assert get_error_locations(goldspec.load, "child.yaml") == {"child.yaml:3"}


def test_conflict_with_child_data_is_located_in_child(project):
    project.write_labels("abc", prune=["c"], cap={"test": 5})
    project.write("other.csv", "text,label\nx,a\ny,b\n")
    upstream = "upstream: {files: other.csv, columns: {state: text, labels: label}}"
    project.write("child.yaml", f"extends: p.yaml\n{upstream}")
    assert get_error_locations(goldspec.convert, "child.yaml") == {"child.yaml:2"}


def test_error_within_parent_is_located_in_parent(project):
    project.write("parent.yaml", "extends: demo\nholdout: {a: 0.5, b: 0.5}\n")
    project.write("child.yaml", "extends: parent.yaml\nmode: agree\n")
    assert get_error_locations(goldspec.load, "child.yaml") == {"parent.yaml:2"}


HEADS_PARENT = """upstream: {files: d.csv, columns: {state: text}}
heads:
  intent: {labels: intent, names: [a, b, c], prune: [c], question: Old}
  spam: {type: noul, labels: spam, positive: junk}
"""
INTENT = {"labels": "intent", "names": ["a", "b", "c"], "prune": ["c"], "question": "Old"}
SPAM = {"type": "noul", "labels": "spam", "positive": "junk"}


def write_heads_child(project, text):
    project.write("parent.yaml", HEADS_PARENT)
    return project.write("child.yaml", f"extends: parent.yaml\n{text}")


@pytest.mark.parametrize(
    ("heads", "expected"),
    [
        ("{intent: {question: New}}", {"intent": INTENT | {"question": "New"}, "spam": SPAM}),
        ("{spam: null, tone: {labels: tone}}", {"intent": INTENT, "tone": {"labels": "tone"}}),
        ("{spam: {type: choice}}", {"intent": INTENT, "spam": {"type": "choice", "labels": "spam"}}),
        (
            "{intent: {prune: null, names: null}}",
            {"intent": {"labels": "intent", "question": "Old"}, "spam": SPAM},
        ),
    ],
)
def test_extends_merges_heads_by_name_then_key(project, heads, expected):
    actual = goldspec.load(write_heads_child(project, f"heads: {heads}")).get("heads")
    assert list(actual.items()) == list(expected.items())


def test_head_and_heads_replace_each_other(project):
    upstream = "upstream: {files: d.csv, columns: {state: text, labels: label}}"
    assert goldspec.load(write_heads_child(project, f"{upstream}\nhead: {{}}")).get("heads") is None
    policy = goldspec.load({"extends": "child.yaml", "heads": {"tone": {}}})
    assert (policy.get("head"), list(policy.get("heads"))) == (None, ["tone"])


@pytest.mark.parametrize(
    "text",
    [
        "intent:\n    question: New\n    enum: [a, b, c]",
        "intent:\n    question: New\n    names: [a, b]",
        "intent:\n    question: New\n    map: {x: [c]}",
        "intent:\n    question: New\n    prune: [z]",
        "intent:\n    question: New\n  spma: null",
    ],
)
def test_conflict_in_merged_head_is_located_in_child(project, text):
    child = write_heads_child(project, f"heads:\n  {text}")
    assert get_error_locations(goldspec.load, child) == {"child.yaml:5"}
