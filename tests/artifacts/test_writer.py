"""After any failure, the output directory holds the old build, the new build, or a state that is rejected."""

import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import goldspec
from helpers import COMMAND, generate_id, get_error_message

ROWS = [("x", "a"), ("y", "b")]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def build_old_and_new(project):
    """Build p.yaml in generated/ and new/p.yaml in fresh/, each beside a user file. Return both trees."""
    project.write_splits(rows={"test": ROWS[::-1], "extra": ROWS}, exports=["typevet"], name="new/p")
    project.write("new/test.jsonl", [{"text": "z", "label": label} for label in "ab"])
    project.write("new/extra.jsonl", [{"text": "w", "label": "a"}])
    project.write_splits(rows={"train": ROWS, "test": ROWS}, exports=["inspect"])
    for policy, out in (("p.yaml", "generated"), ("new/p.yaml", "fresh")):
        project.write(f"{out}/p/exports/mine.txt", "mine")
        goldspec.convert(policy).write(out)
    return project.read_files(), project.read_files("fresh")


def test_write_replaces_previous_build_and_keeps_user_files(project):
    _, new = build_old_and_new(project)
    goldspec.convert("new/p.yaml").write()
    assert project.read_files() == new
    assert not (project.directory / "generated/p/exports/inspect").exists()


@pytest.mark.slow
def test_build_is_deterministic_across_thread_counts(project):
    for out, threads in (("one", "1"), ("two", "4")):
        env = os.environ | {"POLARS_MAX_THREADS": threads, "PYTHONHASHSEED": threads}
        assert project.spawn("build", "demo", "demo_crowd", "--out", out, env=env).status == 0
    assert project.read_files("one") == project.read_files("two")


@pytest.mark.parametrize("name", ["test.jsonl", "manifest.json", "reference.md", "test.jsonl/inside"])
def test_write_rejects_overwriting_user_file(project, name):
    project.write(f"generated/p/{name}", "mine")
    assert "no manifest lists" in get_error_message(goldspec.convert(project.write_labels(["a", "b"])).write)
    assert project.read_files() == {f"p/{name}": b"mine"}


def test_edited_manifest_cannot_remove_outside_file(project):
    directory = goldspec.convert(project.write_labels(["a", "b"])).write()
    manifest = json.loads((directory / "manifest.json").read_bytes())
    project.write("outside.json", (directory / "schema.json").read_bytes())
    manifest["files"]["../../outside.json"] = manifest["files"]["schema.json"]
    project.write("generated/p/manifest.json", json.dumps(manifest))
    goldspec.convert("p.yaml").write()
    assert (project.directory / "outside.json").exists()


def test_failed_build_keeps_previous_build(project):
    old, _ = build_old_and_new(project)
    assert (
        project.run(
            "build", project.write_labels(["a", "b"], template=project.write("t.j2", "{{ nope }}"))
        ).status
        == 2
    )
    assert project.read_files() == old


KILLED_AT_STEP = """
import os, sys, goldspec
conversion, remaining = goldspec.convert("new/p.yaml"), [int(sys.argv[1])]
def count_step(event, arguments):
    if event in ("os.rename", "os.remove") or (event == "open" and "manifest" in str(arguments[0])):
        remaining[0] -= 1
        if remaining[0] < 0:
            os._exit(9)
sys.addaudithook(count_step)
conversion.write()
"""


@pytest.mark.slow
def test_killed_build_is_intact_or_rejected(project):
    old, new = build_old_and_new(project)
    project.write("answers.csv", f"id,label\n{generate_id('x')},a\n")
    states = set()
    for step in count(0, 3):
        goldspec.convert("p.yaml").write()
        assert project.read_files() == old
        if (status := subprocess.run([sys.executable, "-c", KILLED_AT_STEP, str(step)]).returncode) == 0:
            break
        assert status == 9
        files = {name: content for name, content in project.read_files().items() if ".building" not in name}
        states.add("old" if files == old else "new" if files == new else "mixed")
        if files not in (old, new):
            for policy in ("p.yaml", "new/p.yaml"):
                assert "a build was interrupted" in goldspec.check(policy)[0]
                assert "a build was interrupted" in get_error_message(goldspec.score, policy, "answers.csv")
    assert states == {"old", "mixed", "new"}


@pytest.mark.slow
def test_concurrent_builds_leave_one_intact_build(project):
    old, new = build_old_and_new(project)
    script = "import sys, goldspec\nc = goldspec.convert(sys.argv[1])\nfor _ in range(8): c.write()"
    builds = [subprocess.Popen([sys.executable, "-c", script, policy]) for policy in ("p.yaml", "new/p.yaml")]
    assert [build.wait() for build in builds] == [0, 0]
    assert project.read_files() in (old, new)


@posix_only
def test_full_disk_keeps_previous_build(project):
    import resource

    old, _ = build_old_and_new(project)
    policy = project.write_labels(["a", "b"] * 1500, head={"name": "long" * 20})
    result = project.spawn(
        "build", policy, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    )
    assert result.status == 2
    assert "generated" in result.err
    assert "cannot be written" in result.err
    assert project.read_files() == old


def test_spilling_to_disk_keeps_manifest(project, monkeypatch):
    in_memory = goldspec.convert("demo_crowd").manifest
    monkeypatch.setattr("goldspec.table.spill_store._IN_MEMORY", 0)
    assert goldspec.convert("demo_crowd").manifest == in_memory
    monkeypatch.setattr("tempfile.tempdir", str(project.directory / "absent"))
    assert "(TMPDIR): cannot be written" in get_error_message(goldspec.convert, "demo_crowd")


def test_unwritable_directory_keeps_previous_build(project, monkeypatch):
    old, _ = build_old_and_new(project)

    def raise_permission_error(path, *_, **__):
        raise PermissionError(13, "Permission raise_permission_error", str(path))

    # Permission bits would not stop a test that runs as root.
    monkeypatch.setattr(os, "mkdir", raise_permission_error)
    result = project.run("build", "new/p.yaml")
    assert (result.status, result.err) == (
        2,
        f"{Path('generated/p')}: cannot be written: Permission raise_permission_error.\n",
    )
    assert project.read_files() == old


@posix_only
def test_sigint_exits_without_traceback(project):
    os.mkfifo("slow.csv")
    build = subprocess.Popen(
        [*COMMAND, "build", project.write_policy(), "--data", "slow.csv"], stderr=subprocess.PIPE
    )
    with (project.directory / "slow.csv").open("w"):
        build.send_signal(signal.SIGINT)
    assert (build.communicate(timeout=60)[1].strip(), build.returncode) == (b"", 130)


@posix_only
@pytest.mark.parametrize("command", [["schema", "demo"], ["list"], ["build", "demo"]])
def test_broken_pipe_exits_without_traceback(project, command):
    process = subprocess.Popen([*COMMAND, *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert process.stderr.read() == b""
    assert process.wait() == 141


@posix_only
@pytest.mark.parametrize("name", ["exports/inspect", "exports", ".building"])
def test_write_rejects_symlinked_directory(project, name):
    for file in ("task.py", "inspect/task.py", "files/mine"):
        project.write(f"elsewhere/{file}", "mine")
    before, policy = project.read_files("elsewhere"), project.write_labels("ab", exports=["inspect"])
    link = goldspec.convert(policy).write() / name
    shutil.rmtree(link, ignore_errors=True)
    link.symlink_to(project.directory / "elsewhere")
    assert "is a symbolic link" in get_error_message(goldspec.convert(policy).write)
    assert project.read_files("elsewhere") == before


@posix_only
def test_closed_stdout_is_not_an_error():
    process = subprocess.run([*COMMAND, "list"], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (process.returncode, process.stderr) == (0, b"")
