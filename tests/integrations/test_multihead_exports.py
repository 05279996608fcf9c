"""Exports of a policy with several heads and groups."""

import datasets
import pytest

import goldspec
from helpers import get_error_message, read_json_lines
from multihead_export import write_multihead_policy


def test_huggingface_has_nullable_column_per_head(project):
    directory = goldspec.convert(write_multihead_policy(project, "huggingface")).write()
    dataset = datasets.load_dataset(str(directory / "exports/huggingface"), cache_dir="cache")["test"]
    assert dataset.to_dict() == {
        "id": ["1", "2", "3"],
        "group": ["x", "x", "y"],
        "text": ["one.", "two.", "three."],
        "intent": [0, None, 1],
        "urgency": [0, 1, None],
        "is_spam": [1, 0, 0],
        "tags": [[0, 1], [], None],
    }
    assert dataset.features["intent"].names == ["billing", "shipping"]


def test_huggingface_rejects_head_named_as_another_column(project):
    policy = write_multihead_policy(project, "huggingface", text={"labels": "intent"})
    assert 'two columns would be named "text"' in get_error_message(goldspec.convert(policy).write)


def test_typevet_has_question_per_head(project):
    directory = goldspec.convert(write_multihead_policy(project, "typevet", tags=None)).write()
    record = read_json_lines(directory / "exports/typevet/test.jsonl")[1]
    assert [(question["syntax"], question.get("labels")) for question in record["questions"]] == [
        ("Choice", ["billing", "shipping"]),
        ("Score", [1, 2]),
        ("Noul", None),
    ]
    assert record["expected"] == {"urgency": 2, "is_spam": False}
    assert record["provenance"]["group"] == "x"


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("lm-eval", 'cannot express "heads"'),
        ("frameit", 'cannot express "heads"'),
        ("typevet", 'heads.tags: it cannot express head type "set"'),
    ],
)
def test_exporter_rejects_unsupported_heads(project, target, cause):
    assert cause in get_error_message(goldspec.load, write_multihead_policy(project, target))
