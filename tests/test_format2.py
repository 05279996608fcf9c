"""Compatibility with the builds, runs, baseline and review sheet in tests/format2.

The last release before runs recorded their endpoint wrote those files and gave these scores. Never
regenerate them. The rows are model-written and model-labelled.
"""

import shutil
from pathlib import Path

import pytest

import goldspec
from goldspec.artifacts.build import Build
from helpers import ROOT, read_json_lines

SIGNATURES = {
    "topic": "mode=strict enum=3 prune=none kept=100.0% n=12 digest=26fae6b4e62f prompt=b22850c0d1a1",
    "defect": "mode=strict enum=2 prune=none kept=100.0% n=12 digest=c744202b7e4c prompt=016cf71b80c8",
    "stars": "mode=strict enum=3 prune=none kept=100.0% n=6 digest=99413e5ea6fc prompt=129f6bce5c99",
    "tags": "mode=all enum=3 prune=none kept=100.0% n=6 digest=1e42443449bd prompt=9e2578743b19",
    "quiz": "mode=strict enum=3 prune=none kept=100.0% n=6 digest=e2129a7bfd97 prompt=75c1aa9faa9e",
    "reviewed": (
        "mode=strict enum=3 prune=none corrected=2 kept=91.7% n=11 digest=646871f01e25 prompt=b22850c0d1a1"
    ),
}
SCORES = {
    # This run has a truncated, an empty and a refused reply.
    "topic": {
        "accuracy": 0.583333,
        "accuracy_interval": [0.319511, 0.806740],
        "macro_f1": 0.662698,
        "macro_f1_interval": [0.327211, 0.890207],
        "missing": 0,
        "out_of_enum": 3,
    },
    "defect": {"accuracy": 0.833333, "macro_f1": 0.8125, "f1": 0.75, "f1_interval": [0.311769, 0.952079]},
    "stars": {"mae": 0.833333, "mae_interval": [0.252630, 1.558394], "within_one": 0.666667, "kappa": 0},
    "tags": {"micro_f1": 0.857143, "micro_f1_interval": [0.583888, 0.962485], "macro_f1": 0.822222},
    "quiz": {"accuracy": 0.666667, "chance": 0.361111, "majority_baseline": 0.333333},
    "reviewed": {"accuracy": 0.636364, "macro_f1": 0.730159, "left_out": 1},
}
CHAT_RUN, FUNCTION_RUN = "runs/chat/topic.jsonl", "runs/keywords/topic.jsonl"

by_policy_and_directory = pytest.mark.parametrize("target", ["{}.yaml", "generated/{}"])


@pytest.fixture(autouse=True)
def copy_stored_files(project):
    shutil.copytree(ROOT / "tests/format2", project.directory, dirs_exist_ok=True)
    shutil.move("built", "generated")


def assert_scores(result, expected):
    for key, value in expected.items():
        assert result[key] == pytest.approx(value, abs=1e-6), key


@by_policy_and_directory
@pytest.mark.parametrize("name", SIGNATURES)
def test_endpoint_run_keeps_scores_and_signature(target, name):
    run_path = CHAT_RUN if name == "reviewed" else f"runs/chat/{name}.jsonl"
    result = goldspec.score(target.format(name), run_path)
    assert result["signature"] == f"policy={name} split=test {SIGNATURES[name]}"
    assert_scores(result, SCORES[name])


@by_policy_and_directory
def test_function_run_keeps_scores(target):
    result = goldspec.score(target.format("topic"), FUNCTION_RUN)
    # The stored prompt digest is not compared: a function receives no prompt.
    expected_prefix = f"policy=topic split=test {SIGNATURES['topic']}".partition(" prompt=")[0]
    assert result["signature"].startswith(expected_prefix)
    assert_scores(result, {"accuracy": 0.583333, "macro_f1": 0.522222})


def test_paired_difference_keeps_scores():
    [compared] = goldspec.score("topic.yaml", CHAT_RUN, FUNCTION_RUN)["compared"]
    expected = {
        "p_value": 1,
        "macro_f1_interval": [-0.740747, 0.464216],
        "macro_f1_p_value": 0.656872,
    }
    assert_scores(compared["difference"], expected)
    # That release approximated the beta quantiles on a grid.
    assert compared["difference"]["accuracy_interval"] == pytest.approx([-0.454081, 0.454081], abs=2e-5)


@by_policy_and_directory
def test_baseline_predictions_keep_scores(target):
    result = goldspec.score(target.format("topic"), "generated/topic/baseline/predictions.jsonl")
    assert result["signature"] == f"policy=topic split=test {SIGNATURES['topic']}"
    assert_scores(result, {"accuracy": 0.833333, "macro_f1": 0.822222})


def test_baseline_model_keeps_prediction():
    [prediction] = goldspec.predict("topic.yaml", "a late parcel")["predictions"]
    assert (prediction["label"], prediction["confidence"]) == ("delivery", pytest.approx(0.820806, abs=1e-5))


@pytest.mark.parametrize("name", SIGNATURES)
def test_stored_build_is_not_stale(name):
    assert goldspec.check(f"{name}.yaml") == []


@pytest.mark.parametrize("name", SIGNATURES)
def test_rebuild_keeps_fixture_bytes(name):
    output_directory = Path(goldspec.convert(f"{name}.yaml").write("rebuilt"))
    assert (output_directory / "test.jsonl").read_bytes() == Path(
        "generated", name, "test.jsonl"
    ).read_bytes()


def test_review_sheet_decisions_still_apply():
    golds = {
        row["id"]: row["expected"]["topic"] for row in goldspec.convert("reviewed.yaml").fixtures("test")
    }
    assert golds["t2"] == "delivery"
    assert [row["id"] for row in read_json_lines("generated/topic/test.jsonl") if row["id"] not in golds] == [
        "t8"
    ]


@pytest.mark.parametrize("name", SIGNATURES)
def test_migration_adds_heads_and_changes_no_file(project, name):
    stored_files = project.read_files()
    migrated = Build.open(Path("generated", name)).manifest
    rebuilt = goldspec.convert(f"{name}.yaml").manifest
    assert migrated["heads"] == rebuilt["heads"]
    assert migrated["splits"] == rebuilt["splits"]
    assert project.read_files() == stored_files
