"""Log readers and exported scorers, on small synthetic logs."""

import json
import runpy

import pytest

import goldspec
from goldspec.config.file_options import ReadOptions
from goldspec.integrations import EXPORTS
from helpers import COLUMNS, get_error_message, read_json_lines

TIMESTAMP = "2027-01-07T13-15-39.123456"
SAMPLES_FILE = f"samples_p_chat_{TIMESTAMP}.jsonl"


def export_task(policy, target):
    """Build `policy`, and return the export's directory, test rows and run record."""
    directory = goldspec.convert(policy).write().resolve() / "exports" / target
    config = json.loads((directory / "task.json").read_bytes())
    run = config["run"] if target == "lm-eval" else config["metadata"]["test"]["goldspec"]
    return directory, read_json_lines(directory / "test.jsonl"), run


def write_inspect_log(project, golds, outputs, **keys):
    """Write a log with one sample for each (reply, extracted letters, stop reason) in `outputs`."""
    _, rows, run = export_task(project.write_labels(golds, exports=["inspect"], **keys), "inspect")
    samples = [
        row
        | {
            "epoch": 1,
            "scores": {"choice": {"answer": letters, "explanation": reply}},
            "output": {"choices": [{"stop_reason": stop_reason}]},
        }
        for row, (reply, letters, stop_reason) in zip(rows, outputs, strict=True)
    ]
    log = {"version": 2, "eval": {"metadata": {"goldspec": run}}, "samples": samples}
    return project.directory / project.write("log.json", json.dumps(log))


def write_lm_eval_log(project, policy, replies, prompt="text: x\nAnswer:"):
    """Write a chat task's samples file, and return its path and the score that the task computes."""
    directory, rows, run = export_task(policy, "lm-eval")
    score_reply = runpy.run_path(str(directory / "chat.py"))["score_reply"]
    arguments = {"gen_args_0": {"arg_0": prompt}}
    samples = [
        {"doc": row | {"goldspec": run}, "arguments": arguments, "filtered_resps": [reply]}
        for row, reply in zip(rows, replies, strict=True)
    ]
    scores = [score_reply(sample["doc"], sample["filtered_resps"])["exact_match"] for sample in samples]
    return project.directory / project.write(SAMPLES_FILE, samples), scores


def read_answers(target, path):
    log = EXPORTS[target].read_log(path, ReadOptions())
    return [(row[1], reason) for row, reason in zip(log.rows, log.finish_reasons, strict=True)]


@pytest.fixture
def policy(project):
    return project.write_labels(["a", "b"], exports=["lm-eval"])


def test_inspect_stop_reasons_are_normalized(project):
    cases = {
        ("ANSWER: A", "A", "stop"): ("a", "stop"),
        ("ANSWER: B\nBecause", "B", "max_tokens"): ("b", "stop"),
        ("a", "", "stop"): (None, "stop"),
        ("", "", "unknown"): (None, "stop"),
        ("Let me", "", "max_tokens"): (None, "length"),
        ("", "", "model_length"): (None, "length"),
        ("", "", "content_filter"): (None, "refusal"),
    }
    assert read_answers("inspect", write_inspect_log(project, "abababa", cases)) == list(cases.values())


def test_inspect_empty_set_requires_explicit_answer(project):
    cases = {
        ("ANSWER: -", "", "stop"): "[]",
        ("ANSWER: None", "", "stop"): "[]",
        ("**Answer: none of the above.**\nNothing fits.", "", "stop"): "[]",
        ("ANSWER: N/A", "", "stop"): "[]",
        ("ANSWER: None\nANSWER: B", "B", "stop"): '["b"]',
        ("ANSWER: none of my business", "", "stop"): None,
        ("I cannot help.", "", "stop"): None,
        ("ANSWER:", "", "max_tokens"): None,
    }
    path = write_inspect_log(project, "abababab", cases, head={"type": "set"})
    assert [answer for answer, _ in read_answers("inspect", path)] == list(cases.values())


def test_lm_eval_empty_reply_has_finish_reason(project, policy):
    path, _ = write_lm_eval_log(project, policy, ["a", ""])
    assert read_answers("lm-eval", path) == [("a", "stop"), ("", "stop")]


@pytest.mark.parametrize(("shot_count", "expected"), [(3, ["shots=3"]), (0, [])])
@pytest.mark.parametrize("results_stem", ["results", "custom"])
def test_lm_eval_shots_come_from_matching_results_file(project, policy, results_stem, shot_count, expected):
    path, _ = write_lm_eval_log(project, policy, "ab")
    project.write(f"{results_stem}_{TIMESTAMP}.json", json.dumps({"n-shot": {"p": 9, "p_chat": shot_count}}))
    project.write("results_2026-01-01T00-00-00.1.json", json.dumps({"n-shot": {"p_chat": 5}}))
    assert [part for part in goldspec.score(policy, path)["signature"].split() if "shots" in part] == expected


@pytest.mark.parametrize(
    "prompt", ["x\nAnswer: a\n\ny\nAnswer:", [json.dumps(["x\nAnswer:", "a", "y\nAnswer:"])]]
)
def test_lm_eval_few_shot_log_requires_results_file(project, policy, prompt):
    path, _ = write_lm_eval_log(project, policy, "ab", prompt)
    assert "few-shot examples" in get_error_message(goldspec.score, policy, path)


def test_lm_eval_answer_prefix_in_state_is_not_an_example(project):
    policy = project.write_splits(rows={"test": [("x\nAnswer: y", "a"), ("z", "b")]}, exports=["lm-eval"])
    path, _ = write_lm_eval_log(project, policy, "ab", "text: x\nAnswer: y\nAnswer:")
    assert goldspec.score(policy, path)["accuracy"] == 1


def test_lm_eval_corrupt_results_file_is_rejected(project, policy):
    path, _ = write_lm_eval_log(project, policy, "ab")
    project.write(f"results_{TIMESTAMP}.json", "{")
    assert 'cannot read "n-shot"' in get_error_message(goldspec.score, policy, path)


@pytest.mark.parametrize(
    ("head", "labels", "correct_replies", "wrong_replies"),
    [
        (
            {},
            ["joy", "anger"],
            ["joy.", " **Joy**\n", "<think>anger?</think>joy", '{"label": "joy"}'],
            ["anger", "I feel joy", "", "0"],
        ),
        ({"type": "noul", "positive": "spam"}, ["spam", "ham"], ["Spam.", "true"], ["false", "unsure"]),
        ({"type": "score"}, ["2", "1", "3"], ["2.", "2.0"], ["1", "7"]),
    ],
    ids=["choice", "noul", "score"],
)
def test_lm_eval_chat_score_equals_goldspec_score(project, head, labels, correct_replies, wrong_replies):
    replies = correct_replies + wrong_replies
    enum = sorted(labels)
    policy = project.write_labels([labels[0]] * len(replies), head=head, enum=enum, exports=["lm-eval"])
    path, scores = write_lm_eval_log(project, policy, replies)
    assert scores == [1] * len(correct_replies) + [0] * len(wrong_replies)
    assert goldspec.score(policy, path)["accuracy"] == 0.5


def test_lm_eval_chat_score_equals_goldspec_score_for_options(project):
    replies = ["C.", "A", "(C)", "ANSWER: C", "four", "D", "B", ""]
    rows = [
        {"text": f"question {index}", "options": ["three", "", "four", "four"], "label": "C"}
        for index in range(len(replies))
    ]
    upstream = {"columns": COLUMNS | {"options": "options"}}
    policy = project.write_policy(project.write("test.jsonl", rows), upstream, exports=["lm-eval"])
    path, scores = write_lm_eval_log(project, policy, replies)
    assert scores[:2] == [1, 0]
    assert goldspec.score(policy, path)["accuracy"] == sum(scores) / len(scores)


def test_answered_keeps_unusable_replies(project, policy):
    lm_eval_log, _ = write_lm_eval_log(project, policy, ["a", ""])
    assert goldspec.score(policy, lm_eval_log, answered=True)["accuracy"] == 0.5
    outputs = [
        ("ANSWER: A", "A", "stop"),
        ("Hm.", "", "stop"),
        ("", "", "content_filter"),
        ("", "", "max_tokens"),
    ]
    assert (
        goldspec.score(policy, write_inspect_log(project, "abab", outputs), answered=True)["accuracy"] == 0.25
    )
