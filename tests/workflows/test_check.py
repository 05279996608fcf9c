import json
import tomllib
from pathlib import Path

import pytest
import yaml

import goldspec
from goldspec.artifacts.manifest import add_checksum
from helpers import ROOT, generate_id, get_error_message

DEMO = yaml.safe_load((ROOT / "specs/go_emotions.yaml").read_bytes())
JOY_PRUNED = {"enum": [label for label in DEMO["enum"] if label != "joy"], "prune": [*DEMO["prune"], "joy"]}


def write_demo_variant(project, **keys):
    return project.write("p.yaml", yaml.safe_dump({"extends": "demo", **keys}, sort_keys=False))


@pytest.mark.parametrize(
    ("keys", "schema_changes"),
    [
        ({"mode": "hierarchical"}, False),
        ({"neutral": {"label": "neutral", "colabel": "keep"}}, False),
        (JOY_PRUNED, True),
    ],
)
def test_check_fails_after_policy_edit_until_rebuild(project, keys, schema_changes):
    project.run("build", write_demo_variant(project))
    before = project.read_files("generated/p")
    assert project.run("check", "p.yaml").status == 0
    assert project.run("check", write_demo_variant(project, **keys)).status == 1
    project.run("build", "p.yaml")
    changed = {name for name, content in project.read_files("generated/p").items() if content != before[name]}
    assert {"test.jsonl", "reference.md"} <= changed
    assert ("schema.json" in changed) == schema_changes
    assert project.run("check", "p.yaml").status == 0


@pytest.mark.parametrize(
    "name", ["test.jsonl", "dropped.jsonl", "schema.json", "manifest.json", "reference.md", "labels.svg"]
)
def test_check_reports_edited_file(project, name):
    path = goldspec.convert("demo").write() / name
    path.write_bytes(path.read_bytes().replace(b"neutral", b"neutrol"))
    assert [name in problem for problem in goldspec.check("demo")] == [True]


def test_check_compares_inputs_only_if_present(project):
    directory = goldspec.convert(project.write_labels("ab")).write()
    (directory / "test.jsonl").unlink()
    project.write_labels("ba")
    assert goldspec.check("p.yaml") == ["test.jsonl: changed or added since the build."]
    Path("test.jsonl").unlink()
    assert goldspec.check("p.yaml") == []
    (directory / "schema.json").unlink()
    assert "schema.json: missing" in goldspec.check("p.yaml")[0]


PROSE = {"about": "New", "notes": ["New"], "claims": [], "enum": dict.fromkeys(DEMO["enum"], "means")}


def test_prose_edit_needs_only_docs(project):
    goldspec.convert(write_demo_variant(project)).write()
    write_demo_variant(
        project, **PROSE, seed=5, leaks="keep", mode={"name": "strict"}, score={"match": "fuzzy"}
    )
    assert ["reference.md" in problem for problem in goldspec.check("p.yaml")] == [True]
    assert "| Seen | 93 | 22 | 40 |" in goldspec.docs("p.yaml").read_text("utf-8")
    assert goldspec.check("p.yaml") == []


@pytest.mark.parametrize(
    ("base", "edit"),
    [
        ({"sample": {"test": 5}}, {"seed": 5}),
        ({"exports": ["huggingface"]}, {"about": "New"}),
        ({"exports": ["inspect"]}, {"enum": PROSE["enum"]}),
        ({}, {"head": DEMO["head"] | {"question": "New?"}}),
    ],
)
def test_hashed_key_edit_needs_rebuild(project, base, edit):
    goldspec.convert(write_demo_variant(project, **base)).write()
    assert "another version of the policy" in goldspec.check(write_demo_variant(project, **base, **edit))[0]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"enum": ["a", "b"], "mode": "hierarchical"},
        {"head": {"type": "noul", "positive": "a"}, "mode": "majority"},
    ],
)
def test_docs_without_build_is_unmeasured_and_replaceable(project, keys):
    assert "Not measured" in goldspec.docs(project.write_labels("ab", **keys)).read_text("utf-8")
    assert "Not measured" not in (goldspec.convert("p.yaml").write() / "reference.md").read_text("utf-8")


def test_committed_builds_are_current():
    assert {policy.name: goldspec.check(policy, ROOT / "generated") for policy in goldspec.bundled()} == {
        file.stem: [] for file in (ROOT / "specs").glob("*.yaml")
    }


@pytest.mark.parametrize("name", ["demo", "demo_crowd"])
def test_committed_demos_match_fresh_build(project, name):
    goldspec.convert(name).write()
    assert (
        project.read_files(f"generated/{name}").items()
        <= project.read_files(ROOT / "generated" / name).items()
    )


def test_manifest_records_input_digest_at_read_time(project):
    conversion = goldspec.convert(project.write_labels("ab"))
    project.write_labels("ba")
    conversion.write()
    assert goldspec.check("p.yaml") == ["test.jsonl: changed or added since the build."]


@pytest.mark.parametrize("replace", [False, True], ids=["rewritten", "replaced"])
def test_convert_rejects_input_modified_during_read(project, replace):
    def replace_input(phase, row_count):
        other = project.write("other" if replace else "test.jsonl", [{"text": "x", "label": "b"}])
        Path(other).replace("test.jsonl")

    assert "changed while it was being read" in get_error_message(
        goldspec.convert, project.write_labels("ab"), None, replace_input
    )


def test_check_compares_data_override_with_policy_files(project):
    policy = project.write_policy(project.write("own.csv", "text,label\nx,a\ny,b\n"))
    goldspec.convert(policy, project.write("same.csv", "text,label\nx,a\ny,b\n")).write()
    assert goldspec.check(policy) == []
    goldspec.convert(policy, project.write("other.csv", "text,label\nx,b\ny,a\n")).write()
    assert goldspec.check(policy) == ["own.csv: the build read other data instead."]
    Path("own.csv").unlink()
    assert goldspec.check(policy) == []


def test_crlf_checkout_is_current_and_scores(project):
    goldspec.convert(project.write_labels("ab", exports=["inspect"])).write()
    for name, content in project.read_files(".").items():
        project.write(name, content.replace(b"\n", b"\r\n"))
    assert goldspec.check("p.yaml") == []
    assert goldspec.score("p.yaml", {generate_id("text 0"): "a"})["accuracy"] == 0.5


def test_version_change_does_not_make_build_stale(project):
    path = goldspec.convert(project.write_labels("ab")).write() / "manifest.json"
    manifest = json.loads(path.read_bytes())
    assert manifest["goldspec"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    path.write_text(json.dumps(add_checksum(manifest | {"goldspec": "0.0.1"})))
    assert goldspec.check("p.yaml") == []


@pytest.mark.parametrize("corrections", ["second.csv", ["first.csv", {"file": "second.csv"}]])
def test_check_fails_on_missing_corrections_file(project, corrections):
    project.write("first.csv", f"id,decision\n{generate_id('text 0')},b\n")
    project.write("second.csv", f"id,decision\n{generate_id('text 1')},a\n")
    goldspec.convert(project.write_labels("ab", corrections=corrections)).write()
    assert project.run("check", "p.yaml").status == 0
    Path("second.csv").unlink()
    assert goldspec.check("p.yaml") == [
        "second.csv: missing. Restore it, or remove it from the policy, before rebuilding."
    ]
    assert project.run("check", "p.yaml").status == 1
