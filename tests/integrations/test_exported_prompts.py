"""Exports of a policy that has a `prompt`."""

import json
from pathlib import Path

import pytest

import goldspec
from goldspec.evaluation.grading import grade_heads
from helpers import COLUMNS, get_error_message, read_json_lines

EXPORTS = Path("generated/p/exports")
ROWS = {"train": [("x", "a"), ("y", "a")], "test": [("{{ z }}", "b"), ("x", "a")]}
PROMPT = {"system": "Be brief.", "user": "T: {{ state.text }}", "shots": 1, "structured_output": False}


def write_policy(project, exports=("inspect", "lm-eval"), **keys):
    return project.write_splits(rows=ROWS, exports=list(exports), **keys)


def test_samples_have_rendered_messages(project):
    goldspec.convert(write_policy(project, prompt=PROMPT)).write()
    expected = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "T: y"},
        {"role": "assistant", "content": "a"},
        {"role": "user", "content": "T: {{ z }}"},
    ]
    assert read_json_lines(EXPORTS / "inspect/test.jsonl")[0]["input"] == expected
    assert read_json_lines(EXPORTS / "lm-eval/test.jsonl")[0]["messages"] == expected
    assert not [*EXPORTS.glob("*/train.jsonl"), *EXPORTS.glob("lm-eval/task.yaml")]


@pytest.mark.parametrize(
    ("built_keys", "edited_keys"),
    [
        ({}, {"prompt": PROMPT}),
        ({"prompt": PROMPT}, {}),
        ({"prompt": PROMPT}, {"prompt": PROMPT | {"answer_pattern": "(a)"}}),
        ({"prompt": PROMPT}, {"prompt": PROMPT, "seed": 7}),
    ],
    ids=["added", "removed", "edited", "seed"],
)
def test_check_reports_outdated_prompt_and_fixtures_stay_current(project, built_keys, edited_keys):
    conversion = goldspec.convert(write_policy(project, **built_keys))
    conversion.write()
    assert goldspec.check("p.yaml") == []
    write_policy(project, **edited_keys)
    assert goldspec.check("p.yaml") == [
        f"{EXPORTS / target / 'task.json'}: exported with another prompt than the policy's."
        for target in ("inspect", "lm-eval")
    ]
    assert (
        goldspec.score("p.yaml", {row["id"]: "a" for row in conversion.fixtures("test")})["accuracy"] == 0.5
    )


def test_prompt_does_not_affect_other_targets(project):
    targets = ["huggingface", "typevet", "frameit"]
    goldspec.convert(write_policy(project, targets)).write()
    expected = project.read_files(EXPORTS)
    write_policy(project, targets, prompt=PROMPT)
    assert goldspec.check("p.yaml") == []
    goldspec.convert("p.yaml").write()
    assert project.read_files(EXPORTS) == expected


def test_export_rejects_unavailable_examples_before_writing(project):
    conversion = goldspec.convert(write_policy(project, prompt={"shots": 2}))
    assert "train has only 1 texts" in get_error_message(conversion.write)
    assert not EXPORTS.exists()


@pytest.mark.parametrize(
    ("row", "head", "correct_replies", "wrong_replies"),
    [
        ({"label": "B", "options": ["2", "1", "1"]}, {}, ["= B", "= C", "= 1"], ["= 2", "B", ""]),
        ({"label": ["Paris", "Lutetia"]}, {"type": "text"}, ["= Rome\n= Lutetia"], ["Paris", "= Rome"]),
        ({"label": "12"}, {"type": "number"}, ["= 12.0"], ["12", "= 13"]),
    ],
    ids=["options", "text", "number"],
)
def test_grade_heads_applies_pattern(project, row, head, correct_replies, wrong_replies):
    file = project.write("test.jsonl", [{"text": "x"} | row])
    upstream = {"columns": COLUMNS | {key: key for key in row if key == "options"}}
    prompt = {"answer_pattern": "= (.+)", "structured_output": False}
    goldspec.convert(
        project.write_policy(file, upstream, head=head, prompt=prompt, exports=["inspect"])
    ).write()
    [sample] = read_json_lines(EXPORTS / "inspect/test.jsonl")
    grading = json.loads((EXPORTS / "inspect/task.json").read_bytes())["grading"]
    for reply in correct_replies + wrong_replies:
        assert grade_heads(reply, "stop", sample["target"], grading) == {"label": reply in correct_replies}
