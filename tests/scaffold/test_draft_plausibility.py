"""`init` neither infers an implausible role nor rejects a table that has a single interpretation."""

import shlex

import pytest
import yaml

import goldspec
from goldspec.config.field_types import as_list
from helpers import get_error_message

TEXT = "this is text number {}"
QUESTION = "what is asked in {}?"
PASSAGE = "a much longer passage that mentions item {0} and then goes on about the town Bay{0} in passing"


def write_rows(project, columns, row_count=24):
    """A string in `columns` is formatted with the row index, a function is called, and a list is cycled."""

    def get_cell(values, index):
        if isinstance(values, str):
            return values.format(index)
        return values(index) if callable(values) else values[index % len(values)]

    rows = [{name: get_cell(values, index) for name, values in columns.items()} for index in range(row_count)]
    return project.write("d.jsonl", rows)


def make_chat(*roles):
    return lambda index: [
        {"role": role, "content": f"turn {turn} of chat {index}"} for turn, role in enumerate(roles)
    ]


# fmt: off
TABLES = {
    "repeated sentences as answers": (
        {"question": QUESTION, "answers": [[PASSAGE.format(index)] for index in range(4)]},
        "question", "answers:text",
    ),
    "means beside counts and deviations": (
        {"word": "word{}", "size_mean": lambda index: index + 0.3, "size_n": [30, 31],
         "emotion_mean": lambda index: -index - 0.7, "emotion_sd": [0.3, 0.4, 0.8], "emotion_n": [28, 29]},
        "word", "size_mean:number emotion_mean:number",
    ),
    "a flag beside vote counts": (
        {"text": TEXT, "n_annotators": [3, 5, 5], "hate_votes": [0, 1, 2, 3, 1], "is_hate": [0, 1]},
        "text", "is_hate:choice",
    ),
    "a qualified label and a score": (
        {"text": TEXT, "stance_label": [*"ab"], "strength_score": lambda index: index + 0.3},
        "text", "stance_label:choice strength_score:number",
    ),
    "a passage with an unknown name": (
        {"lease": PASSAGE, "question": QUESTION, "answer": ["yes", "no"]}, "lease question", "answer:choice",
    ),
    "a list of tags": (
        {"text": TEXT, "tags": lambda index: [f"tag{index}", f"topic{index}", "misc"]}, "text", "tags:set",
    ),
    "a chat and its ideal reply": (
        {"input": make_chat("user"), "ideal": "Bay{}"}, '$.input[?@.role=="user"].content', "ideal:text",
    ),
}
AMBIGUOUS_TABLES = {
    "equally plausible labels": (
        {"text": TEXT, "pinned": [True, False], "author": ["al", "bo", "bo"]}, "--labels author",
    ),
    "a possible rationale": ({"question": QUESTION, "working": PASSAGE, "answer": "1{}"}, "--state question"),
    "a preference pair": ({"prompt": QUESTION, "chosen": PASSAGE, "rejected": TEXT}, "--labels chosen"),
    "a few-shot chat": (
        {"input": make_chat("system", "user", "assistant", "user"), "ideal": "Bay{}"}, "--state '$.input'",
    ),
}
# fmt: on


@pytest.mark.parametrize("name", TABLES)
def test_init_infers_state_and_heads(project, name):
    columns, expected_state, expected_heads = TABLES[name]
    policy = yaml.safe_load(goldspec.init(write_rows(project, columns)))
    roles = policy["upstream"]["columns"]
    heads = policy.get("heads", {}).values() or [policy["head"] | roles]
    assert " ".join(as_list(roles["state"])) == expected_state
    assert " ".join(f"{head['labels']}:{head['type']}" for head in heads) == expected_heads


@pytest.mark.parametrize("name", AMBIGUOUS_TABLES)
def test_init_rejects_ambiguous_table_with_working_suggestions(project, name):
    columns, expected = AMBIGUOUS_TABLES[name]
    file = write_rows(project, columns)
    suggestions = [line.strip() for line in project.run("init", file).err.splitlines()[1:]]
    assert expected in suggestions
    for flags in suggestions:
        result = project.run("init", file, *shlex.split(flags))
        assert result.status == 0, result.err


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"messages": make_chat("user", "assistant", "user", "assistant")}, "several replies"),
        ({"text": TEXT, "label": [[0, 1, 0], [1, 1, 0]]}, "repeats labels within a row"),
        ({"text": TEXT, "rater1": PASSAGE, "rater2": PASSAGE}, "free text"),
        ({"text": TEXT, "rater1": "Bay{}", "rater2": "Bay{}"}, "free text"),
    ],
)
def test_init_rejects_values_that_are_not_classes(project, columns, message):
    labels = [name for name in columns if name.startswith("rater")]
    assert message in get_error_message(goldspec.init, write_rows(project, columns), labels=labels)


def test_rows_of_column_types_are_not_fixtures(project):
    rows = "".join(f"{'xy'[index % 2]}\t{'pqr'[index % 3]}\t{TEXT.format(index)}\n" for index in range(6))
    file = project.write("d.tsv", f"Kind\tShelf\tText\ndiscrete\tdiscrete\tstring\nclass\t\tmeta\n{rows}")
    fixtures = goldspec.convert(project.write("p.yaml", goldspec.init(file))).fixtures("test")
    assert [fixture["expected"] for fixture in fixtures] == [{"label": label} for label in "xyxyxy"]


def test_split_column_may_have_an_unknown_split(project):
    file = write_rows(project, {"text": TEXT, "label": [*"ab"], "part": ["TRAIN", "TRIAL", "TEST"]})
    splits = goldspec.convert(project.write("p.yaml", goldspec.init(file))).manifest["splits"]
    assert {split: counts["seen"] for split, counts in splits.items()} == {"train": 8, "test": 8, "TRIAL": 8}
