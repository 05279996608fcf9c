"""Exports of text, number and entities heads."""

import datasets
import pytest

import goldspec
from helpers import get_error_message
from multihead_export import write_multihead_policy


def load_export(policy):
    directory = goldspec.convert(policy).write() / "exports/huggingface"
    return (
        datasets.load_dataset(str(directory), cache_dir="cache")["test"]
        .remove_columns(["id", "text"])
        .to_dict()
    )


@pytest.mark.parametrize(
    ("head_type", "cells", "expected"),
    [
        (
            "text",
            [["a, b", "C"], ["2020-01-01"]],
            {"label": ["a, b", "2020-01-01"], "accepted": [["a, b", "C"], ["2020-01-01"]]},
        ),
        ("number", ["1,200", "0.5"], {"label": [1200, 0.5]}),
        (
            "entities",
            [[{"start": 0, "end": 4, "label": "NOUN"}], []],
            {
                "label": [[{"text": "text", "type": "NOUN"}], []],
                "spans": [[{"type": "NOUN", "start": 0, "end": 4}], []],
            },
        ),
    ],
)
def test_huggingface_exports_open_ended_head(project, head_type, cells, expected):
    assert (
        load_export(project.write_labels(cells, head={"type": head_type}, exports=["huggingface"]))
        == expected
    )


def test_huggingface_exports_missing_open_ended_gold_as_null(project):
    heads = {
        "intent": {"type": "text", "labels": "intent"},
        "urgency": {"type": "number", "labels": "urgency"},
    }
    columns = load_export(write_multihead_policy(project, "huggingface", **heads))
    assert columns["intent"] == ["billing", None, "shipping"]
    assert columns["accepted.intent"] == [["billing"], None, ["shipping"]]
    assert columns["urgency"] == [1, 2, None]


@pytest.mark.parametrize(
    ("target", "head_type"),
    [
        ("inspect", "entities"),
        *(
            (target, head_type)
            for target in ("lm-eval", "typevet", "frameit")
            for head_type in ("text", "number", "entities")
        ),
    ],
)
def test_exporter_rejects_open_ended_head(project, target, head_type):
    policy = project.write_policy(head={"type": head_type}, exports=[target])
    assert f'cannot express head type "{head_type}"' in get_error_message(goldspec.load, policy)
