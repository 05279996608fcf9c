"""Exports of several or open-ended heads in the real packages. Needs the `consumers` dependency group."""

import json

import pytest
import yaml

import goldspec
from harnesses import get_inspect_accuracies, run_inspect
from helpers import read_json_lines
from multihead_export import write_multihead_policy


def run_replies(replies, *options):
    """Run the exported task on `replies` by text, and return its accuracy by score name and its log."""

    def get_reply(messages, config):
        assert config.response_schema.json_schema.required == goldspec.schema("p.yaml")["required"]
        [reply] = [reply for text, reply in replies.items() if text in messages[-1].text]
        return reply if isinstance(reply, str) else json.dumps(reply)

    log = run_inspect(get_reply, *options)
    return get_inspect_accuracies(log), log


def get_accuracies(result):
    return {"all_correct": result["all_correct"]} | {
        name: head["accuracy"] for name, head in result["heads"].items()
    }


@pytest.mark.parametrize("epochs", [1, 2])
def test_inspect_scores_equal_goldspec_scores(project, epochs):
    goldspec.convert(write_multihead_policy(project, "inspect")).write()
    replies = {
        "one.": '```json\n{"intent": "billing", "urgency": 1, "is_spam": true, "tags": ["b", "a"]}\n```',
        "two.": {"intent": "billing", "urgency": 7, "is_spam": False, "tags": []},
        "three.": "I cannot help.",
    }
    accuracies, log = run_replies(replies, "--epochs", str(epochs))
    expected = {"all_correct": 1 / 3, "intent": 0.5, "urgency": 0.5, "is_spam": 2 / 3, "tags": 1}
    result = goldspec.score("p.yaml", log.location, answered=True)
    assert accuracies == pytest.approx(expected)
    assert get_accuracies(result) == pytest.approx(expected)
    assert log.eval.metadata["signature"] == result["signature"]
    assert goldspec.score("p.yaml", log.location, head="is_spam")["accuracy"] == pytest.approx(2 / 3)


def test_inspect_scores_heads_with_one_entry(project):
    goldspec.convert(
        write_multihead_policy(project, "inspect", intent=None, urgency=None, is_spam=None)
    ).write()
    accuracies, log = run_replies({"one.": {"tags": ["a"]}, "two.": {"tags": []}})
    assert (
        accuracies
        == get_accuracies(goldspec.score("p.yaml", log.location))
        == {"all_correct": 0.5, "tags": 0.5}
    )


def test_inspect_accepts_option_with_same_text(project):
    rows = [
        {"text": "one.", "options": ["same", "other", "same"], "answer": "C", "is_hard": "yes"},
        {"text": "two.", "options": ["up", "down"], "answer": "A", "is_hard": "no"},
    ]
    values = {
        "upstream": {
            "files": project.write("test.jsonl", rows),
            "columns": {"state": "text", "options": "options"},
        },
        "heads": {"answer": {"labels": "answer"}, "is_hard": {"type": "noul", "labels": "is_hard"}},
        "exports": ["inspect", "huggingface", "typevet"],
    }
    goldspec.convert(project.write("p.yaml", yaml.safe_dump(values))).write()
    accuracies, log = run_replies(
        {"one.": {"answer": "A", "is_hard": True}, "two.": {"answer": "C", "is_hard": False}}
    )
    assert (
        accuracies
        == get_accuracies(goldspec.score("p.yaml", log.location))
        == {"all_correct": 0.5, "answer": 0.5, "is_hard": 1}
    )


def test_typevet_compiles_question_per_head(project):
    from typevet.domain import compile_json_schema, question_records_to_json_schema

    directory = goldspec.convert(write_multihead_policy(project, "typevet", tags=None)).write()
    record = read_json_lines(directory / "exports/typevet/test.jsonl")[0]
    decisions = compile_json_schema(question_records_to_json_schema(record["questions"]))
    schema_decisions = compile_json_schema(goldspec.schema("p.yaml"))
    assert [(decision.syntax, decision.choices) for decision in decisions] == [
        (decision.syntax, decision.choices) for decision in schema_decisions
    ]
    assert len(decisions) == 3


@pytest.mark.parametrize(
    ("head", "metric", "cases"),
    [
        (
            {"type": "text", "normalize": "squad"},
            "exact_match",
            [
                (["Paris", "City of Light"], "the city of light.", 1),
                (["Rome"], "Rome, Italy", 0),
                ([], "", 1),
                ([], None, 0),
                (["3"], 3, 0),
            ],
        ),
        (
            {"type": "number", "decimal": ",", "tolerance": 0.1},
            "accuracy",
            [("3,125", 3.125, 1), ("1", 1.1, 1), ("1.200", 1200, 1), ("2", 2.5, 0), ("5", "five", 0)],
        ),
    ],
    ids=["text", "number"],
)
def test_inspect_scores_open_ended_head(project, head, metric, cases):
    upstream = {"unlabeled": ""} if head["type"] == "text" else {}
    goldspec.convert(
        project.write_labels([case[0] for case in cases], upstream, head=head, exports=["inspect"])
    ).write()
    accuracies, log = run_replies({f"text {index}": {"label": case[1]} for index, case in enumerate(cases)})
    result = goldspec.score("p.yaml", log.location, answered=True)
    assert [
        sample.scores["heads"].value["label"]
        for sample in sorted(log.samples, key=lambda sample: sample.input)
    ] == [case[2] for case in cases]
    assert accuracies["label"] == result[metric] == sum(case[2] for case in cases) / len(cases)
    assert log.eval.metadata["signature"] == result["signature"]


def test_inspect_scores_open_ended_heads_among_others(project):
    heads = {
        "intent": {"type": "text", "labels": "intent"},
        "urgency": {"type": "number", "labels": "urgency"},
    }
    goldspec.convert(write_multihead_policy(project, "inspect", tags=None, **heads)).write()
    accuracies, log = run_replies(
        {
            "one.": {"intent": " Billing", "urgency": 1.0, "is_spam": True},
            "two.": {"intent": "", "urgency": 3, "is_spam": False},
            "three.": {"intent": None, "urgency": 3, "is_spam": False},
        }
    )
    result = goldspec.score("p.yaml", log.location, answered=True)
    assert accuracies == pytest.approx({"all_correct": 1 / 3, "intent": 0.5, "urgency": 0.5, "is_spam": 1})
    assert result["all_correct"] == pytest.approx(1 / 3)
    assert result["heads"]["intent"]["exact_match"] == result["heads"]["urgency"]["accuracy"] == 0.5
