"""The three-head example of docs/multiple-heads.md, from build to run to compare."""

import json
import re

import pytest
import yaml

import goldspec
from helpers import ROOT
from loopback import make_completion, serve_endpoint

TICKETS = (ROOT / "docs/triage.csv").read_text("utf-8")
POLICY = re.search(r"(?s)<<'END'\n(.*?)END", (ROOT / "docs/multiple-heads.md").read_text("utf-8"))[1]
CONSTANT_ANSWER = {"intent": "bug", "urgency": 2, "is_spam": False}


@pytest.fixture
def policy(project):
    project.write("docs/triage.csv", TICKETS)
    assert project.run("build", project.write("triage.yaml", POLICY)).status == 0
    return "triage.yaml"


def test_run_sends_one_request_per_row_and_compare_scores_each_head(project, policy):
    with serve_endpoint(lambda prompt: make_completion(json.dumps(CONSTANT_ANSWER))) as server:
        assert project.run("run", policy, "--model", "constant", "--base-url", server.url).status == 0
    assert len(server.requests) == 12
    for request in server.requests:
        assert request["response_format"]["json_schema"]["schema"]["required"] == list(CONSTANT_ANSWER)
        for head in yaml.safe_load(POLICY)["heads"].values():
            assert head["question"] in json.dumps(request["messages"])

    fixtures = goldspec.convert(policy).fixtures("test")
    project.write("exact.jsonl", [{"id": row["id"]} | CONSTANT_ANSWER | row["expected"] for row in fixtures])
    comparison = project.run("compare", policy, "--run", "exact.jsonl", "--run", "runs/constant", "--json")
    results = comparison.json["results"]["triage"]
    assert (results["exact"]["all_correct"], results["constant"]["all_correct"]) == (1, 1 / 12)
    assert {name: (head["n"], head["accuracy"]) for name, head in results["constant"]["heads"].items()} == {
        "intent": (9, 3 / 9),
        "urgency": (9, 3 / 9),
        "is_spam": (12, 10 / 12),
    }


def test_predictions_require_column_per_head_unless_one_is_selected(project, policy):
    rows = [{"id": f"t{number}", "intent": "bug", "is_spam": False} for number in range(17, 29)]
    result = project.run("score", policy, project.write("a.jsonl", rows))
    assert result.status == 2
    assert result.err.startswith("a.jsonl")
    assert "urgency" in result.err
    assert project.run("score", policy, "a.jsonl", "--head", "intent", "--json").json["accuracy"] == 3 / 9


@pytest.mark.parametrize(
    ("path", "content", "expected_location"),
    [
        ("triage.yaml", POLICY + "head: {}\n", "triage.yaml:8:7: "),
        ("triage.yaml", POLICY + "cap: {train: 2}\n", "triage.yaml:8:6: "),
        ("docs/triage.csv", TICKETS.replace("t02,train", "t02,"), "docs/triage.csv, row 3: "),
    ],
    ids=["head and heads", "ambiguous cap", "blank split cell"],
)
def test_invalid_input_reports_location_and_preserves_build(
    project, policy, path, content, expected_location
):
    files = project.read_files()
    project.write(path, content)
    result = project.run("build", policy)
    assert result.status == 2
    assert result.err.startswith(expected_location)
    assert project.read_files() == files
