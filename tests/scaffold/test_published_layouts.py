"""Samples of published dataset layouts, each read by an explicit policy and by `init`."""

import csv
import io
import json
import tarfile
import zipfile
from typing import NamedTuple

import pytest
import yaml

import goldspec
from goldspec.text.names import get_default_split

TEXTS = [
    f"the {vehicle} was {status} today"
    for status in ("late", "fine")
    for vehicle in ("bus", "train", "ferry", "tram")
]
MOODS = ["sad"] * 4 + ["glad"] * 4
ROWS = list(zip(TEXTS, MOODS, strict=True))
INDEXED_ROWS = [(index, text, mood) for index, (text, mood) in enumerate(ROWS)]
OPPOSITE = {"sad": "glad", "glad": "sad"}
SINGLE_TEXTS = [([text], mood) for text, mood in ROWS]
PAIRS = [([text, f"so trip {index} was hard"], mood) for index, text, mood in INDEXED_ROWS]
CHOICES = [[f"{verb} {index}" for verb in ("walk", "wait", "ride", "run")] for index in range(8)]
MULTIPLE_CHOICE = [
    ([text, dict(zip("ABCD", CHOICES[index], strict=True))], "ABCD"[index % 4])
    for index, text, _ in INDEXED_ROWS
]


class Layout(NamedTuple):
    """`upstream` is the explicit policy's source. `expected` has the state and gold of each test row."""

    files: dict
    upstream: str
    expected: list = SINGLE_TEXTS
    other_keys: str = "head: {}"


def format_csv(*rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def format_lines(template):
    return "".join(
        template.format(index=index, text=text, mood=mood, label_index=index // 4) + "\n"
        for index, text, mood in INDEXED_ROWS
    )


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


def make_annotation(mood, was_cancelled=False):
    result = {"from_name": "mood", "to_name": "text", "type": "choices", "value": {"choices": [mood]}}
    return {
        "id": 1,
        "completed_by": 2,
        "was_cancelled": was_cancelled,
        "ground_truth": False,
        "result": [result],
    }


def make_votes(mood):
    return enumerate([OPPOSITE[mood], mood, mood])


MAJORITY = "mode: majority\nhead: {}"
CLASS_FILES = {f"d/test/{mood}/{index}.txt": text for index, text, mood in INDEXED_ROWS}
CLASS_FILES |= {
    "d/train/sad/1.txt": "a",
    "d/train/glad/1.txt": "b",
    "d/train/unsup/1.txt": "c",
    "d/test/urls.txt": "d",
}
PARALLEL_FILES = {
    "d/test_text.txt": format_lines("{text}"),
    "d/test_labels.txt": format_lines("{label_index}"),
    "d/mapping.txt": "0\tsad\n1\tglad",
}
LAYOUTS = {
    "pairs with a gold label": Layout(
        {
            "d.jsonl": [
                {
                    "annotator_labels": [mood, "sad"],
                    "genre": "ab"[index % 2],
                    "gold_label": mood,
                    "pairID": f"{index}e",
                }
                | {"sentence1": first, "sentence1_parse": f"( {first} )", "sentence2": second}
                for index, ([first, second], mood) in enumerate([*PAIRS, (["no one", "could agree"], "-")])
            ]
        },
        "files: d.jsonl, missing: ['-'], columns: {state: [sentence1, sentence2], labels: gold_label}",
        PAIRS,
    ),
    "pairs with tabs and no quoting": Layout(
        {
            "d.tsv": "index\tquestion\tsentence\tlabel\n"
            + format_lines('{index}\t"A" {index}?\t{text}\t{mood}')
        },
        "files: d.tsv, quoting: false, columns: {state: [question, sentence], labels: label}",
        [([f'"A" {index}?', text], mood) for index, text, mood in INDEXED_ROWS],
    ),
    "a passage and its question": Layout(
        {
            "d.jsonl": [
                {"question": first, "answer": mood == "sad", "passage": second}
                for [first, second], mood in PAIRS
            ]
        },
        "files: d.jsonl, columns: {state: [question, passage], labels: answer}",
        [(state, mood == "sad") for state, mood in PAIRS],
        "head: {type: noul}",
    ),
    "nested choices with keys": Layout(
        {
            "d.jsonl": [
                {
                    "id": f"q{index}",
                    "question": {
                        "stem": text,
                        "choices": [{"text": option, "label": key} for key, option in options.items()],
                    },
                    "answerKey": gold,
                    "fact1": f"a fact that leaks {index}",
                }
                for index, ([text, options], gold) in enumerate(MULTIPLE_CHOICE)
            ]
        },
        "files: d.jsonl, columns: {state: question.stem, labels: answerKey,"
        " options: '$.question.choices[*].text', option_keys: '$.question.choices[*].label'}",
        MULTIPLE_CHOICE,
    ),
    "endings by index": Layout(
        {
            "d.jsonl": [
                {
                    "ind": index,
                    "activity_label": "Going to work",
                    "ctx_a": text[:-6],
                    "ctx": text,
                    "split": "val",
                }
                | {"split_type": "ab"[index % 2], "label": index % 4, "endings": CHOICES[index]}
                for index, text, _ in INDEXED_ROWS
            ]
        },
        "files: d.jsonl, names: [A, B, C, D], columns: {state: ctx, options: endings, labels: label}",
        MULTIPLE_CHOICE,
    ),
    "options with no header": Layout(
        {
            "d.csv": format_csv(
                *([text, *options.values(), gold] for [text, options], gold in MULTIPLE_CHOICE)
            )
        },
        "files: d.csv, header: [q, a, b, c, d, key], columns: {state: q, options: [a, b, c, d], labels: key}",
        MULTIPLE_CHOICE,
    ),
    "an object keyed by id": Layout(
        {
            "d.json": json.dumps(
                {
                    f"9{index}": {
                        "QUESTION": first,
                        "CONTEXTS": second,
                        "LABELS": ["AIMS", "RESULTS"],
                        "YEAR": "2001",
                    }
                    | {
                        "reasoning_free_pred": "sad",
                        "final_decision": mood,
                        "LONG_ANSWER": f"it is {mood}, see {index}",
                    }
                    for index, ([first, second], mood) in enumerate(PAIRS)
                },
                indent=1,
            )
        },
        "files: d.json, rows: $, columns: {id: $key, state: [QUESTION, CONTEXTS], labels: final_decision}",
        PAIRS,
    ),
    "an object of splits": Layout(
        {
            "d.json": json.dumps(
                {"oos_test": ROWS[6:], "train": [["a b", "sad"], ["c d", "glad"]] * 2, "test": ROWS[:6]}
            )
        },
        "files: d.json, rows: {test: [$.test, $.oos_test]}, columns: {state: 0, labels: 1}",
    ),
    "unquoted delimiters in texts": Layout(
        {"d.csv": "v1,v2,,,\n" + format_lines("{mood},{text},,,") + "sad,one, two, three,\n"},
        "files: d.csv, ragged: true, columns: {state: v2, labels: v1}",
        [*SINGLE_TEXTS, (["one, two, three"], "sad")],
    ),
    "no extension": Layout(
        {"Messages": format_lines("{mood}\t{text}")},
        "files: Messages, format: csv, header: [label, text], columns: C",
    ),
    "coarse and fine labels on lines": Layout(
        {"d.label": "".join(f"{mood.upper()}:other {text}\n" for text, mood in ROWS)},
        r"files: d.label, format: lines, pattern: '(?P<label>\w+):\S+ (?P<text>.*)', columns: C",
        [(state, mood.upper()) for state, mood in SINGLE_TEXTS],
    ),
    "fastText": Layout(
        {"d.txt": format_lines("__label__{mood} {text}")},
        r"files: d.txt, format: lines, pattern: '(?P<label>\S+) (?P<text>.*)',"
        " separator: __label__, columns: C",
    ),
    "parallel files": Layout(
        PARALLEL_FILES,
        "files: {test: {text: d/test_text.txt, label: d/test_labels.txt}}, names: [sad, glad], columns: C",
    ),
    "parallel files in a zip": Layout(
        {"d.zip": create_zip(PARALLEL_FILES)},
        "files: {test: {text: d.zip/d/test_text.txt, label: d.zip/d/test_labels.txt}},"
        " names: [sad, glad], columns: C",
    ),
    "a directory per class": Layout(
        CLASS_FILES,
        "files: 'd/test/*/*.txt', format: text, columns: {state: text, labels: $folder}",
        SINGLE_TEXTS[4:] + SINGLE_TEXTS[:4],
    ),
    "class directories in a tar.gz": Layout(
        {"d.tar.gz": create_tar(CLASS_FILES)},
        "files: 'd.tar.gz/d/test/*/*.txt', format: text, columns: {state: text, labels: $folder}",
        SINGLE_TEXTS[4:] + SINGLE_TEXTS[:4],
    ),
    "a zip of one file with no extension": Layout(
        {"d.zip": create_zip({"Messages": format_lines("{mood}\t{text}"), "readme": "Hello"})},
        "files: d.zip, format: csv, header: [label, text], columns: C",
    ),
    "a zip with each split in two formats": Layout(
        {
            "d.zip": create_zip(
                {
                    "v1/v1_train.csv": "text,label\na b,sad\nc d,glad\n",
                    "v1/v1_train.txt": "",
                    "v1/v1_test.csv": format_csv(["text", "label"], *ROWS),
                    "v1/v1_test.txt": "",
                }
            )
        },
        "files: d.zip/v1/v1_test.csv, columns: C",
    ),
    "a column for each label": Layout(
        {"d.txt": "ID\tTweet\tanger\tjoy\tfear\n" + format_lines("t-{index}\t{text}\t1\t{label_index}\t1")},
        "files: d.txt, columns: {state: Tweet, labels: [anger, joy, fear]}",
        [([text], ["anger", "joy", "fear"] if mood == "glad" else ["anger", "fear"]) for text, mood in ROWS],
        "head: {type: set}",
    ),
    "a column for each rater": Layout(
        {
            "d.csv": format_csv(
                ["text", "rater1", "rater2", "rater3"],
                *([text, *dict(make_votes(mood)).values()] for text, mood in ROWS),
            )
        },
        "files: d.csv, columns: {state: text, votes: [rater1, rater2, rater3]}",
        other_keys=MAJORITY,
    ),
    "nested annotators": Layout(
        {
            "d.json": json.dumps(
                {
                    f"p{index}": {"post_id": f"p{index}", "rationales": [[0, 1]], "post_tokens": text.split()}
                    | {
                        "annotators": [
                            {"label": vote, "annotator_id": rater, "target": [vote[0]]}
                            for rater, vote in make_votes(mood)
                        ]
                    }
                    for index, text, mood in INDEXED_ROWS
                }
            )
        },
        "files: d.json, rows: $, columns: {state: post_tokens, labels: '$.annotators[*].label'}",
        [([json.dumps(text.split(), separators=(",", ":"))], mood) for text, mood in ROWS],
        MAJORITY,
    ),
    "Label Studio": Layout(
        {
            "d.json": json.dumps(
                [
                    {
                        "id": index,
                        "data": {"text": text},
                        "predictions": [make_annotation(OPPOSITE[mood])],
                        "project": 1,
                    }
                    | {
                        "annotations": [make_annotation(vote) for _, vote in make_votes(mood)]
                        + [make_annotation(OPPOSITE[mood], True)]
                    }
                    for index, text, mood in INDEXED_ROWS
                ]
            )
        },
        "files: d.json, columns: {state: data.text,"
        " labels: '$.annotations[?@.was_cancelled==false].result[*].value.choices[*]'}",
        other_keys=MAJORITY,
    ),
    "Argilla": Layout(
        {
            "d.json": json.dumps(
                [
                    {
                        "id": f"r{index}",
                        "fields": {"text": text},
                        "suggestions": {"mood": {"value": OPPOSITE[mood]}},
                    }
                    | {
                        "responses": {
                            "mood": [
                                {"value": vote, "user_id": f"u{rater}"} for rater, vote in make_votes(mood)
                            ]
                        }
                    }
                    | {"status": "completed", "metadata": {"batch": index % 2}}
                    for index, text, mood in INDEXED_ROWS
                ]
            )
        },
        "files: d.json, columns: {state: fields.text, labels: '$.responses.mood[*].value'}",
        other_keys=MAJORITY,
    ),
    "Argilla, flattened": Layout(
        {
            "d.jsonl": [
                {
                    "text": text,
                    "label.responses": [vote for _, vote in make_votes(mood)],
                    "label.suggestion": OPPOSITE[mood],
                }
                | {"label.responses.users": ["a", "b", "c"], "label.responses.status": ["submitted"] * 3}
                for text, mood in ROWS
            ]
        },
        "files: d.jsonl, columns: {state: text, labels: label.responses}",
        other_keys=MAJORITY,
    ),
    "chats": Layout(
        {
            "d.jsonl": [
                {
                    "messages": [
                        {"role": role, "content": content}
                        for role, content in zip(
                            ("system", "user", "assistant"), ("Name the mood.", *row), strict=True
                        )
                    ]
                }
                for row in ROWS
            ]
        },
        """files: d.jsonl, columns: {state: "$.messages[?@.role=='user'].content","""
        " labels: '$.messages[-1].content'}",
    ),
    "an MTurk batch": Layout(
        {
            "d.csv": format_csv(
                [
                    "HITId",
                    "Title",
                    "Description",
                    "AssignmentId",
                    "WorkerId",
                    "AssignmentStatus",
                    "Input.text",
                    "Answer.mood",
                    "Approve",
                    "Reject",
                ],
                *(
                    [
                        f"H{index}",
                        "Name the mood of a text",
                        "Read it and choose",
                        f"A{index}{rater}",
                        f"W{rater}",
                        status,
                        text,
                        vote,
                    ]
                    for index, text, mood in INDEXED_ROWS
                    for (rater, vote), status in zip(
                        [*make_votes(mood), (3, OPPOSITE[mood])], ["Approved"] * 3 + ["Rejected"], strict=True
                    )
                ),
            )
        },
        "files: d.csv, ragged: true, where: {AssignmentStatus: Approved},"
        " columns: {id: HITId, state: Input.text, labels: Answer.mood, rater: WorkerId}",
        other_keys=MAJORITY,
    ),
    "a CrowdFlower report": Layout(
        {
            "d.csv": "_unit_id,_golden,mood,mood:confidence,mood_gold,line,text\n"
            + format_lines("{index},false,{mood},0.{index},,L{label_index},{text}")
        },
        "files: d.csv, columns: {id: _unit_id, state: text, labels: mood}",
    ),
}


def get_state_gold_pairs(policy):
    conversion = goldspec.convert(policy)
    rows = conversion.fixtures(get_default_split(conversion.manifest["splits"]))
    return [(list(row["state"].values()), *row["expected"].values()) for row in rows]


@pytest.fixture(params=LAYOUTS)
def layout(request, project):
    for name, content in LAYOUTS[request.param].files.items():
        project.write(name, content)
    return LAYOUTS[request.param]


def test_explicit_policy_reads_layout(project, layout):
    upstream = layout.upstream.replace("columns: C", "columns: {state: text, labels: label}")
    assert (
        get_state_gold_pairs(project.write("p.yaml", f"upstream: {{{upstream}}}\n{layout.other_keys}"))
        == layout.expected
    )


def test_init_infers_layout(project, layout):
    result = project.run("init", next(iter(layout.files)).partition("/")[0])
    assert result.status == 0, result.err
    assert get_state_gold_pairs(project.write("p.yaml", result.out)) == layout.expected
    assert yaml.safe_load(result.out).get("mode") == "majority" or layout.other_keys != MAJORITY
