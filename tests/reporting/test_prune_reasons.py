"""`prune` as a mapping of label to reason, and the prose of the bundled policies."""

import re

import pytest
import yaml

import goldspec
from helpers import ROOT


def test_edited_copy_of_bundled_policy_has_no_outdated_prose(project):
    policy = yaml.safe_load((ROOT / "specs/go_emotions.yaml").read_bytes())
    del policy["prune"]["pride"]
    policy["enum"].append("pride")
    policy["head"]["max_choices"] = 25
    page = goldspec.docs(project.write("copy.yaml", yaml.safe_dump(policy))).read_text("utf-8")
    assert "one of 25 labels" in page
    assert "24-" not in page
    assert "- `grief`, `nervousness`, `relief`: Among the four rarest" in page
    assert not re.search("(?i)pride.*pruned|pruned.*pride", page)


@pytest.mark.parametrize("policy", goldspec.bundled(), ids=lambda policy: policy.name)
def test_bundled_prose_repeats_no_rule(policy):
    prose = " ".join([policy.get("about"), *policy.get("notes", [])])
    assert not re.search(r"\d+-way|\d+ labels|prune|the enum", prose)


@pytest.mark.parametrize(
    ("prune", "expected_line"),
    [
        ({"c": "Too *rare*.", "d": None}, "- `c`: Too \\*rare\\*.\n"),
        ({"*": "Out of scope."}, "- `c`, `d`: Out of scope.\n"),
    ],
)
def test_page_prints_prune_reasons(project, prune, expected_line):
    conversion = goldspec.convert(project.write_labels("abcd", enum=["a", "b"], prune=prune))
    assert conversion.manifest["splits"]["test"]["dropped"] == {"pruned": 2}
    assert expected_line in (conversion.write() / "reference.md").read_text("utf-8")


def test_prune_reason_changes_only_the_page(project):
    goldspec.convert(project.write_labels("abc", prune=["c"])).write()
    [problem] = goldspec.check(project.write_labels("abc", prune={"c": "Rare."}))
    assert "reference.md" in problem
