"""Each harness's own score equals goldspec's score of its log. Needs the `consumers` dependency group."""

from pathlib import Path

import pytest

import goldspec
from harnesses import find_samples_file, get_inspect_accuracies, run_inspect, run_lm_eval
from helpers import read_json_lines


def run_cases(project, cases, **keys):
    """Run Inspect on (gold, reply, stop reason) `cases`, and return its accuracy and the log's path."""
    goldspec.convert(project.write_labels([case[0] for case in cases], exports=["inspect"], **keys)).write()

    def get_reply(messages, _):
        [case] = [case for index, case in enumerate(cases) if f"text: text {index}\n" in messages[-1].text]
        return case[1:]

    log = run_inspect(get_reply)
    [accuracy] = get_inspect_accuracies(log).values()
    return accuracy, log.location


def assert_all_answered(log_path, expected_accuracy):
    result = goldspec.score("p.yaml", log_path, answered=True)
    assert (result["accuracy"], result["unanswered"]) == (expected_accuracy, 0)


def test_inspect_unparsable_replies_are_answered_and_wrong(project):
    cases = [
        ("a", "ANSWER: A", "stop"),
        ("b", "ANSWER: B\nBecause", "max_tokens"),
        ("a", "a", "stop"),
        ("a", "", "stop"),
        ("b", "I cannot help.", "content_filter"),
    ]
    accuracy, log_path = run_cases(project, cases)
    assert accuracy == goldspec.score("p.yaml", log_path)["accuracy"] == 0.4
    assert_all_answered(log_path, 0.4)


@pytest.mark.parametrize("label_count", [3, 28])
def test_inspect_empty_set_parity(project, label_count):
    enum = [f"label {index}" for index in range(label_count)]
    cases = [
        ([], "ANSWER: None", "stop"),
        ([], "ANSWER: -", "stop"),
        ([], "ANSWER: none of the above.", "stop"),
        (enum[:2], "ANSWER: A, B", "stop"),
        (enum[:1], "ANSWER: None", "stop"),
        ([], "ANSWER: A", "stop"),
        ([], "I am not sure.", "stop"),
        ([], "", "stop"),
        ([], "", "content_filter"),
        ([], "ANSWER:", "max_tokens"),
    ]
    accuracy, log_path = run_cases(project, cases, head={"type": "set"}, enum=enum)
    assert accuracy == goldspec.score("p.yaml", log_path)["accuracy"] == 0.4


def test_lm_eval_few_shot_chat_parity(project):
    replies = ["joy.", "**Joy**", "<think>anger?</think>joy", "anger", "I cannot help.", ""]
    answers = {f"test row {index}.": reply for index, reply in enumerate(replies)}
    rows = {
        "train": [(f"train row {index}.", "anger") for index in range(4)],
        "test": [(text, "joy") for text in answers],
    }
    goldspec.convert(project.write_splits(rows=rows, exports=["lm-eval"])).write()
    accuracy = run_lm_eval(answers, "p_chat", "--num_fewshot", "3")["results"]["p_chat"]["exact_match,none"]
    [results_path], log_path = Path("logs").rglob("results*.json"), find_samples_file("p_chat")
    result = goldspec.score("p.yaml", log_path)
    assert accuracy == result["accuracy"] == 0.5
    assert result["signature"].endswith(" shots=3")
    assert read_json_lines(log_path)[0]["arguments"]["gen_args_0"]["arg_1"]["max_gen_toks"] == 4096
    results_path.rename("results.json")
    with pytest.raises(goldspec.GoldspecError, match="few-shot examples"):
        goldspec.score("p.yaml", log_path)
    Path("results.json").rename(results_path)
    assert_all_answered(log_path, 0.5)
