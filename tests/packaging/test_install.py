"""Install with pip and run in an empty directory. Requires a package index for the build backend."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]


def build_wheel(directory):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", directory, ROOT], check=True)
    return next(directory.glob("*.whl"))


@pytest.mark.parametrize("get_source", [build_wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_installed_package_builds_demo(project, tmp_path_factory, get_source):
    site = tmp_path_factory.mktemp("site")
    subprocess.run(
        [*PIP, "install", "--no-deps", "--target", site, get_source(tmp_path_factory.mktemp("wheel"))],
        check=True,
    )
    command, env = site / "bin/goldspec", os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([command, "build", "demo"], env=env, check=True)
    assert project.read_files("generated/demo").items() <= project.read_files(ROOT / "generated/demo").items()
    assert len(project.read_files()) == 8
    schema_comment = subprocess.check_output(
        [command, "init", site / "goldspec/specs/samples/comments"], env=env, text=True
    ).splitlines()[0]
    assert schema_comment.endswith((site / "goldspec/generated/policy.schema.json").as_uri())
