"""Compatibility with the builds in tests/format1, which release 0.1.0 wrote. Never regenerate them."""

import shutil

import pytest

import goldspec
from goldspec.artifacts.build import Build
from helpers import ROOT, get_error_message, read_json_lines

PUBLISHED_SIGNATURE = "policy=mail split=test mode=strict enum=2 prune=none kept=80.0% digest=2e5a9bc97d9c"
PREDICTIONS = "generated/mail/baseline/predictions.jsonl"


@pytest.fixture(autouse=True)
def copy_stored_files(project):
    shutil.copytree(ROOT / "tests/format1", project.directory, dirs_exist_ok=True)
    shutil.move("built", "generated")


@pytest.mark.parametrize("policy", ["mail.yaml", "generated/mail"])
def test_score_keeps_published_signature(project, policy):
    result = project.run("score", policy, PREDICTIONS, "--json").json
    assert (result["signature"], result["accuracy"]) == (PUBLISHED_SIGNATURE, 1)
    assert PUBLISHED_SIGNATURE in project.read_files()["mail/reference.md"].decode()
    assert goldspec.score(policy, {"test-0": True, "test-2": True})["accuracy"] == 0.25


@pytest.mark.parametrize("policy", ["child.yaml", "generated/child"])
def test_child_head_replaces_parent_head(policy):
    result = goldspec.score(policy, {"test-0": "junk"})
    assert (result["accuracy"], result["upstream_labels"][-1]["upstream"]) == (0.25, "spam")


def test_stored_baseline_predicts_and_retrains():
    assert goldspec.predict("mail.yaml", "a free prize")["predictions"][0]["label"] == "spam"
    assert goldspec.baseline("mail.yaml")["signature"] == PUBLISHED_SIGNATURE


def test_check_notes_other_release_and_detects_edits(project):
    result = project.run("check", "mail.yaml", "child.yaml")
    assert result.status == 0
    assert "mail: built by another release" in result.out
    project.write("test.csv", "text,label\nx,ham\n")
    assert project.run("check", "mail.yaml").status == 1


def set_positive_label(project, label):
    text = (project.directory / "mail.yaml").read_text()
    return project.write("mail.yaml", text.replace("type: noul", f"type: noul, positive: {label}"))


def test_changed_positive_label_makes_build_stale(project):
    assert "another version" in get_error_message(
        goldspec.score, set_positive_label(project, "ham"), PREDICTIONS
    )


def test_rebuild_replaces_format_1_build(project):
    assert "head.positive" in project.run("build", "mail.yaml").err
    assert (
        goldspec.score(set_positive_label(project, "spam"), PREDICTIONS)["signature"] == PUBLISHED_SIGNATURE
    )
    for out in ("generated", "fresh"):
        assert project.run("build", "mail.yaml", "--out", out).status == 0
    rebuilt = {
        name: content
        for name, content in project.read_files("generated/mail").items()
        if "baseline" not in name
    }
    assert rebuilt == project.read_files("fresh/mail")
    assert project.run("check", "mail.yaml").out == "mail: up to date\n"
    assert len(read_json_lines("generated/mail/train.jsonl")) == 7
    assert "is not among" in get_error_message(goldspec.score, "mail.yaml", PREDICTIONS)


def test_migration_adds_heads_and_changes_no_file(project):
    stored_files = project.read_files()
    manifest = Build.open(project.directory / "generated/mail").manifest
    [(name, entry)] = manifest["heads"].items()
    assert (entry["head"]["type"], entry["enum"]) == ("noul", ["ham", "spam"])
    assert manifest["splits"]["test"]["heads"][name]["labels"] == {"ham": 2, "spam": 2}
    assert project.read_files() == stored_files
