"""A free-text head needs only one class and one registry entry to work with every command."""

import json
from unittest.mock import patch

import pytest

import goldspec
from goldspec.heads import HEADS
from goldspec.heads.base import Head
from goldspec.integrations import EXPORTS
from helpers import WITH_ID, get_error_message, get_row_outcomes
from loopback import make_completion, serve_endpoint

# The golds differ in case only, or have commas, a final full stop or the form of an index.
GOLDS = {"q0": "Paris, France", "q1": "US", "q2": "us", "q3": "Acme, Inc.", "q4": "1"}


class VerbatimHead(Head):
    type = "verbatim"
    description = "is a free-text answer."


@pytest.fixture(autouse=True)
def register_verbatim_head():
    with patch.dict(HEADS, verbatim=VerbatimHead):
        yield


def write_policy(project, name="p", **keys):
    rows = [{"id": row_id, "text": f"question {row_id}", "label": gold} for row_id, gold in GOLDS.items()]
    files = {
        "train": project.write("train.jsonl", [{"id": "t0", "text": "example", "label": "Rome, Italy"}]),
        "test": project.write("test.jsonl", rows),
    }
    return project.write_policy(files, {"columns": WITH_ID}, name, head={"type": "verbatim"}, **keys)


def write_predictions(project, name, answers):
    return project.write(name, [{"id": row_id, "label": answer} for row_id, answer in answers.items()])


def get_gold(prompt):
    [gold] = [gold for row_id, gold in GOLDS.items() if f"question {row_id}" in prompt]
    return gold


@pytest.fixture
def policy(project):
    path = write_policy(project)
    result = project.run("build", path)
    assert result.status == 0, result.err
    return path


def test_build_preserves_gold_text(policy):
    assert get_row_outcomes(policy) == list(GOLDS.values())
    assert goldspec.schema(policy)["properties"]["label"].keys() == {"type", "description"}


def test_check_detects_changed_policy(project, policy):
    assert goldspec.check(policy) == []
    assert goldspec.check(write_policy(project, sample={"test": 2})) != []


def test_reference_page_lists_no_labels(policy):
    page = goldspec.docs(policy).read_text("utf-8")
    assert "with a text" in page
    assert "Paris" not in page
    assert "labels.svg" not in page


def test_explain_shows_gold_text(project, policy):
    assert "Paris, France" in project.run("explain", policy, "q0").out


def test_corrections_replace_gold_and_diff_counts_them(project, policy):
    project.write("fixes.csv", 'id,decision\nq1,"Washington, D.C."\n')
    corrected = write_policy(project, "corrected", corrections="fixes.csv")
    assert get_row_outcomes(corrected) == list((GOLDS | {"q1": "Washington, D.C."}).values())
    assert goldspec.diff(policy, corrected)["splits"]["test"]["relabelled"] == 1
    assert "Washington, D.C." in project.run("diff", policy, corrected).out


@pytest.mark.parametrize(
    ("overrides", "accuracy"),
    [({}, 1), ({"q1": "us"}, 0.8), ({"q0": "Paris"}, 0.8), ({"q3": "Acme, Inc"}, 0.8), ({"q4": ""}, 0.8)],
)
def test_score_compares_exact_text(policy, overrides, accuracy):
    assert goldspec.score(policy, GOLDS | overrides)["accuracy"] == accuracy


def test_score_writes_html_report(project, policy):
    predictions = write_predictions(project, "a.jsonl", GOLDS | {"q0": "Lyon, France"})
    assert "80.0%" in project.run("score", policy, predictions, "--html", "report.html").out
    assert "80.0%" in (project.directory / "report.html").read_text("utf-8")


def test_compare_scores_each_run(project, policy):
    exact = write_predictions(project, "exact.jsonl", GOLDS)
    lower = write_predictions(
        project, "lower.jsonl", {row_id: gold.lower() for row_id, gold in GOLDS.items()}
    )
    results = goldspec.compare([policy], [exact, lower])["results"]["p"]
    assert {name: result["accuracy"] for name, result in results.items()} == {"exact": 1, "lower": 0.4}
    assert "40.0%" in project.run("compare", policy, "--run", exact, "--run", lower).out


def test_run_with_function_preserves_answers(policy):
    summary = goldspec.run(policy, lambda state: get_gold(state["text"]), name="function")
    assert goldspec.score(policy, summary["path"])["accuracy"] == 1


@pytest.mark.parametrize(
    "format_reply", [str, lambda gold: json.dumps({"label": gold})], ids=["text", "json"]
)
def test_run_with_endpoint_preserves_answers(policy, format_reply):
    with serve_endpoint(lambda prompt: make_completion(format_reply(get_gold(prompt)))) as server:
        summary = goldspec.run(policy, "m", server.url)
    assert goldspec.score(policy, summary["path"])["accuracy"] == 1
    assert "Paris" not in json.dumps(server.requests)


@pytest.mark.parametrize("command", ["baseline", "review"])
def test_label_commands_reject_text_head(policy, command):
    assert "needs a head with labels" in get_error_message(getattr(goldspec, command), policy)


@pytest.mark.parametrize("exporter", EXPORTS)
def test_exporters_reject_text_head(project, exporter):
    result = project.run("build", write_policy(project, exports=[exporter]))
    assert result.status == 2
    assert 'head type "verbatim"' in result.err
