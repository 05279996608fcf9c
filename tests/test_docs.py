"""Run the examples in the docs, and compare their output with the documented output."""

import json
import os
import re
import shutil
import subprocess
import sys
from unittest.mock import patch

import pytest

import goldspec
from goldspec import heads
from goldspec.stages import modes
from helpers import PATH, ROOT, get_row_outcomes
from loopback import make_completion, serve_endpoint

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def get_constant_reply(prompt):
    record = {"intent": "bug", "urgency": 2, "is_spam": False}
    return make_completion(json.dumps(record) if "is_spam" in prompt else "bug")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "sh")], ids=lambda page: page.name
)
def test_shell_examples_print_documented_output(project, page):
    script = re.sub(
        r"^pip install \S+ \S+ && (pytest$)?",
        "",
        "".join(extract_code_blocks(page, "sh")),
        flags=re.MULTILINE,
    )
    shutil.copytree(ROOT / "docs/tickets", project.directory / "docs/tickets")
    shutil.copy(ROOT / "docs/triage.csv", project.directory / "docs")
    with serve_endpoint(get_constant_reply) as server:
        script = script.replace("http://localhost:8080/v1", server.url)
        output = subprocess.check_output(["sh", "-ec", script], env=os.environ | {"PATH": PATH}, text=True)
    assert output
    for expected in extract_code_blocks(page, "text"):
        assert expected in output


def test_heads_page_schemas_match_generated_schemas(project):
    page = ROOT / "docs/heads.md"
    for script, expected in zip(
        extract_code_blocks(page, "sh"), extract_code_blocks(page, "json"), strict=True
    ):
        for name, content in re.findall(r"cat > (\S+) <<'END'\n(.*?)^END", script, re.DOTALL | re.MULTILINE):
            policy = project.write(name, content)
        goldspec.convert(policy).write()
        [answer] = goldspec.schema(policy)["properties"].values()
        assert answer == json.loads(expected) | {"description": answer["description"]}


def test_ci_runs_readme_test_command():
    [command] = [
        block.strip() for block in extract_code_blocks(ROOT / "README.md", "sh") if "pytest" in block
    ]
    assert command in (ROOT / ".ci/run").read_text()


def test_readme_example_produces_documented_fixture_and_schema(project):
    readme = ROOT / "README.md"
    row = re.search(r"^    (c118) +(.*?)  +(\S+)$", readme.read_text("utf-8"), re.MULTILINE).groups()
    project.write("test.csv", 'id,text,labels\n{},{},"{}"\n'.format(*row))
    project.write("train.csv", "id,text,labels\nr,y,grief\n")
    policy = project.write("p.yaml", extract_code_blocks(readme, "yaml")[0])
    fixture, expected = map(json.loads, extract_code_blocks(readme, "json")[0].splitlines())
    assert goldspec.convert(policy).fixtures("test") == [fixture]
    schema = goldspec.schema(policy)
    del schema["properties"]["emotion"]["description"]
    assert expected.items() <= schema.items()


@pytest.mark.parametrize("page", ["python.md", "running.md"])
def test_python_example_runs(project, page):
    [example] = extract_code_blocks(ROOT / "docs" / page, "python")
    exec(example, {})
    assert "assert " in example


def test_example_mode_needs_only_registry_entry(project):
    with patch.dict(modes.MODES):
        exec(extract_code_blocks(ROOT / "docs/developing.md", "python")[1], dict(vars(modes)))
        policy = project.write_labels(["a,b", "b,a"], mode="last")
        assert get_row_outcomes(policy) == ["b", "a"]
        assert "Select the label that the row lists last." in goldspec.docs(policy).read_text("utf-8")


def test_example_head_builds_and_scores(project):
    with patch.dict(heads.HEADS):
        exec(extract_code_blocks(ROOT / "docs/developing.md", "python")[0], {})
        conversion = goldspec.convert(
            project.write_labels(["Paris, France", "Rome"], head={"type": "verbatim"})
        )
        directory, fixtures = conversion.write(), conversion.fixtures("test")
        assert [row["expected"]["label"] for row in fixtures] == ["Paris, France", "Rome"]
        assert goldspec.score(directory, {row["id"]: "paris, france" for row in fixtures})["accuracy"] == 0.5


def test_policy_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/make_policy_page.py"])
    assert generated.splitlines() == (ROOT / "docs/policy.md").read_bytes().splitlines()


def test_documented_signature_matches_reference_page():
    [signature] = re.findall(r"policy=go_emotions .*", (ROOT / "docs/scoring.md").read_text("utf-8"))
    assert signature in (ROOT / "generated/go_emotions/reference.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
