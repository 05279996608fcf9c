import json
import os
import shlex
import subprocess
import sys
import tomllib

import pytest
import yaml

import goldspec
from goldspec.text.number_formats import format_percent
from helpers import COMMAND, PATH, ROOT


def test_build_prints_counts_and_writes_same_output_as_api(project):
    result = project.run(
        "build", project.write_labels(["a", "b", "a,b"], head={"name": "kind", "question": "Which?"})
    )
    assert result.out.splitlines()[2].split() == ["test", "3", "2", "66.7%", "1"]
    files = project.read_files("generated/p")
    assert sorted(files) == [
        "dropped.jsonl",
        "labels.svg",
        "manifest.json",
        "reference.md",
        "schema.json",
        "test.jsonl",
    ]
    assert files["test.jsonl"].startswith(
        b'{"id":"test-2789c354f446392e","state":{"text":"text 0"},"expected":{"kind":"a"}}\n'
    )
    assert json.loads(files["manifest.json"]) == goldspec.convert("p.yaml").manifest
    assert (
        project.run("schema", "p.yaml").json
        == json.loads(files["schema.json"])
        == {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "p",
            "type": "object",
            "properties": {"kind": {"type": "string", "enum": ["a", "b"], "description": "Which?"}},
            "required": ["kind"],
            "additionalProperties": False,
        }
    )


def test_json_flag_prints_reports_as_json(project):
    assert project.run("build", "demo", "--json").json["demo"]["splits"]["test"]["seen"] == 40
    assert project.run("check", "demo", "--json").json == {"demo": []}
    assert "go_emotions" in [policy["name"] for policy in project.run("list", "--json").json]


def test_build_writes_nothing_if_any_policy_is_invalid(project):
    result = project.run("build", "demo", "dmeo")
    assert (result.status, result.out, project.read_files()) == (2, "", {})
    assert 'Did you mean "demo"?' in result.err


def test_build_rejects_duplicate_policy_names(project):
    assert (
        "duplicate policy name demo"
        in project.run("build", "demo", project.write("demo.yaml", "extends: demo")).err
    )


def test_build_offline_without_cache_suggests_data_flag(project):
    result = project.spawn("build", "go_emotions")
    assert (result.status, project.read_files()) == (2, {})
    assert "--data" in result.err


def test_help_imports_no_heavy_library():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "build" in process.stdout
    assert not any(name in process.stderr for name in ("polars", "datasets", "pyarrow", "numpy"))


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_progress_is_shown_on_terminal_stderr(project):
    master_fd, terminal_fd = os.openpty()
    out = subprocess.check_output(
        [*COMMAND, "build", "demo", "--json"], stderr=terminal_fd, env=os.environ | {"TERM": "xterm"}
    )
    assert b"Writing: 155 rows" in os.read(master_fd, 1 << 16)
    assert "demo" in json.loads(out)


def test_build_reports_kept_duplicates_and_empty_labels(project):
    rows = {"train": [("x", "a"), ("x", "a"), ("x", "b"), ("y", "b")], "test": [("y", "b")]}
    out = project.run("build", project.write_splits(rows=rows, leaks="keep")).out
    assert "train keeps rows with repeated texts: conflicts 3, duplicates 1, leaks 1\n" in out
    assert out.endswith('test has no rows for "a"\n')
    out = project.run("build", project.write_splits(rows=rows, duplicates="drop")).out
    assert "train keeps rows with repeated texts: conflicts 2\n" in out


@pytest.mark.parametrize(
    ("ratio", "expected"),
    [
        (1, "100.0%"),
        (2999 / 3000, "99.97%"),
        (0.5, "50.0%"),
        (1 / 3000, "0.03%"),
        (1e-7, "0.00001%"),
        (0, "0.0%"),
    ],
)
def test_format_percent_never_rounds_to_0_or_100(ratio, expected):
    assert format_percent(ratio) == expected


def test_version_flag_and_shell_completion(project):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert project.run("--version") == (0, f"goldspec {version}\n", "")
    completion_env = {"_GOLDSPEC_COMPLETE": "complete_bash", "COMP_WORDS": "goldspec r", "COMP_CWORD": "1"}
    assert project.spawn(env=os.environ | completion_env).out.split() == ["review", "run"]


def test_pre_commit_hook_fails_on_stale_build(project):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command, env = [*shlex.split(hook["entry"]), *hook["args"]], os.environ | {"PATH": PATH}
    policy = project.write("specs/a b.yaml", "extends: demo")
    assert subprocess.run(command, env=env).returncode == 1
    project.run("build", policy)
    assert subprocess.run(command, env=env).returncode == 0


def test_schema_bare_omits_unsupported_keywords(project):
    policy = project.write_labels("135", head={"type": "score", "question": "Stars?"}, enum=[1, 3, 5])
    answer = {"type": "string", "enum": ["1", "3", "5"], "description": "Stars?"}
    assert project.run("schema", policy, "--bare").json == {
        "title": "p",
        "type": "object",
        "properties": {"label": answer},
        "required": ["label"],
    }
