"""Scoring, comparing and running a policy that has several heads."""

import json

import pytest

import goldspec
from helpers import get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint

HEADS = {
    "intent": {"labels": "intent", "question": "What is needed?", "prune": ["other"]},
    "urgency": {"type": "score", "labels": "urgency", "question": "How urgent?"},
    "spam": {"type": "noul", "labels": "spam", "question": "Spam?"},
}
TEST_ROWS = [
    ("bill", 1, "no", "g1"),
    ("ship", 2, "no", "g2"),
    ("other", 3, "yes", "g3"),
    ("bill", 3, "yes", "g4"),
]
TRAIN_ROWS = [("ship", 1, "no", "g1"), ("other", 2, "no", "g5"), ("ship", 3, "yes", "g6")]
# Row 1 has an incorrect urgency, row 2 has no intent gold, and row 3 has an invalid intent.
ANSWERS = [
    {"intent": "bill", "urgency": 1, "spam": False},
    {"intent": "ship", "urgency": 3, "spam": False},
    {"intent": "bill", "urgency": 3, "spam": True},
    {"intent": "unsure", "urgency": 3, "spam": True},
]
TABLE = [{"id": f"test{index}", **answer} for index, answer in enumerate(ANSWERS)]


@pytest.fixture(autouse=True)
def built_policy(project):
    files = {}
    for split, rows in {"train": TRAIN_ROWS, "test": TEST_ROWS}.items():
        lines = [
            ",".join(map(str, (f"{split}{index}", f"{split} {index}", *row)))
            for index, row in enumerate(rows)
        ]
        files[split] = project.write(f"{split}.csv", "\n".join(["id,text,intent,urgency,spam,team", *lines]))
    upstream = {"files": files, "columns": {"id": "id", "state": "text", "group": "team", "meta": "team"}}
    goldspec.convert(project.write("p.yaml", json.dumps({"upstream": upstream, "heads": HEADS}))).write()


def get_answer(text):
    return ANSWERS[int(text.partition("test ")[2][0])]


def get_accuracies(result):
    return [result["all_correct"], *(head["accuracy"] for head in result["heads"].values())]


@pytest.mark.parametrize(
    "predictions",
    [
        TABLE,
        {row["id"]: answer for row, answer in zip(TABLE, ANSWERS, strict=True)},
        {
            row["id"]: f"```json\n{json.dumps(answer)}\n```"
            for row, answer in zip(TABLE, ANSWERS, strict=True)
        },
        [{"text": f"test {index}", **answer} for index, answer in enumerate(ANSWERS)],
    ],
    ids=["columns", "objects", "fenced", "without ids"],
)
def test_all_correct_counts_only_heads_with_gold(predictions):
    result = goldspec.score("p.yaml", predictions)
    assert get_accuracies(result) == [0.5, 2 / 3, 0.75, 1]
    assert result["statuses"] == {"ok": 3, "invalid": 1, "refused": 0, "truncated": 0, "missing": 0}
    assert [(head["n"], head["left_out"]) for head in result["heads"].values()] == [(3, 1), (4, 0), (4, 0)]


def test_head_result_equals_one_head_policy(project):
    upstream = json.loads((project.directory / "p.yaml").read_text())["upstream"]
    upstream["columns"]["labels"] = "intent"
    policy = {
        "upstream": upstream,
        "head": {"name": "intent", "question": "What is needed?"},
        "prune": ["other"],
    }
    goldspec.convert(project.write("q.yaml", json.dumps(policy))).write()
    expected = goldspec.score("q.yaml", TABLE, column="intent", by="team", errors=5)
    expected |= {"policy": "p", "signature": expected["signature"].replace("policy=q", "policy=p")}
    actual = goldspec.score("p.yaml", TABLE, by="team", errors=5)["heads"]["intent"]
    assert actual == goldspec.score("p.yaml", TABLE, head="intent", by="team", errors=5)
    assert actual | {"signature": None} == expected | {"signature": None}


def test_missing_head_column_requires_head_option():
    table = [{"id": row["id"], "intent": row["intent"]} for row in TABLE]
    assert 'need the column "urgency"' in get_error_message(goldspec.score, "p.yaml", table)
    assert goldspec.score("p.yaml", table, head="intent")["accuracy"] == 2 / 3
    assert 'Did you mean "intent"?' in get_error_message(goldspec.score, "p.yaml", table, head="intnet")


def test_reply_without_head_key_is_invalid():
    result = goldspec.score("p.yaml", {"test0": "bill", "test1": {"intent": "ship"}})
    counts = [
        [head["statuses"][key] for key in ("ok", "invalid", "missing")] for head in result["heads"].values()
    ]
    assert counts == [[1, 1, 1], [0, 2, 2], [0, 2, 2]]


def test_unknown_column_of_labels_is_rejected():
    table = [row | {"model_intent": "ship"} for row in TABLE]
    assert 'both "intent" and "model_intent"' in get_error_message(goldspec.score, "p.yaml", table)
    assert goldspec.score("p.yaml", [row | {"seconds": "fast"} for row in TABLE])["all_correct"] == 0.5


def test_confidence_must_name_head():
    table = [row | {"confidence": 0.1, "confidence.spam": 0.75} for row in TABLE]
    heads = goldspec.score("p.yaml", table)["heads"]
    assert [head["calibration"] and head["calibration"]["ece"] for head in heads.values()] == [
        None,
        None,
        0.25,
    ]
    assert goldspec.score("p.yaml", table, head="intent")["calibration"] is None


def test_paired_differences_cover_record_and_heads():
    corrected = [*TABLE[:3], TABLE[3] | {"intent": "bill"}]
    [second] = goldspec.score("p.yaml", TABLE, corrected)["compared"]
    assert [
        second["difference"][key] for key in ("all_correct", "only_second_right", "all_correct_p_value")
    ] == [0.25, 1, 1]
    assert [head["difference"]["accuracy"] for head in second["heads"].values()] == pytest.approx(
        [1 / 3, 0, 0]
    )


def test_answered_excludes_rows_per_head():
    result = goldspec.score("p.yaml", [TABLE[0] | {"spam": None}, *TABLE[1:]], answered=True)
    assert [result["n"], *(head["n"] for head in result["heads"].values())] == [3, 3, 4, 3]


def test_reports_show_each_head(project):
    first, second = project.write("a.jsonl", TABLE), project.write("b.jsonl", TABLE[:3])
    compare = ["compare", "p.yaml", "--run", first, "--run", second]
    assert (
        "| Run | p |  | p/intent |  | p/urgency |  | p/spam |  |" in project.run(*compare, "--markdown").out
    )
    assert "Mean absolute error, n=4" in project.run(*compare, "--head", "urgency").out
    output = project.run("score", "p.yaml", first, second, "--by", "team", "--html", "r.html").out
    for report in (output, (project.directory / "r.html").read_text("utf-8")):
        assert "All heads correct" in report
        assert "b.jsonl/spam minus a.jsonl/spam" in report
    assert "test 3" not in output


def test_run_sends_one_request_per_row_and_resumes():
    with serve_endpoint(lambda prompt: make_completion(json.dumps(get_answer(prompt)))) as server:
        summary = goldspec.run("p.yaml", "m", server.url, shots=1)
        assert goldspec.run("p.yaml", "m", server.url, shots=1)["asked"] == 0
        # One train row shares a group with a test row, and another has no intent gold.
        assert "only 1 texts" in get_error_message(goldspec.run, "p.yaml", "m", server.url, shots=2)
    assert (len(server.requests), summary["statuses"]["invalid"]) == (4, 1)
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == goldspec.schema("p.yaml")
    assert [message["content"] for message in server.requests[0]["messages"][:2]] == [
        "intent: What is needed?\n\nurgency: How urgent?\n\nspam: Spam?\n\ntext: train 2\n\n"
        "intent: Answer with one of: bill, ship.\n"
        "urgency: Answer with one of these levels, which are in order: 1, 2, 3.\n"
        "spam: Answer true or false.\n"
        'Reply with only a JSON object that has the keys "intent", "urgency", "spam".',
        '{"intent": "ship", "urgency": 3, "spam": true}',
    ]
    [line] = [line for line in read_json_lines(summary["path"]) if line["id"] == "test3"]
    assert [line[key] for key in ("urgency", "status", "status.intent", "status.spam")] == [
        3,
        "invalid",
        "invalid",
        "ok",
    ]
    assert get_accuracies(goldspec.score("p.yaml", summary["path"])) == [0.5, 2 / 3, 0.75, 1]
    assert goldspec.score("p.yaml", summary["path"], head="spam")["accuracy"] == 1


def test_function_returns_mapping_by_head():
    path = goldspec.run("p.yaml", lambda state: get_answer(state["text"]), name="f")["path"]
    assert get_accuracies(goldspec.score("p.yaml", path)) == [0.5, 2 / 3, 0.75, 1]
    summary = goldspec.run("p.yaml", lambda state: "bill", name="f")
    assert summary["statuses"]["invalid"] == goldspec.score("p.yaml", path)["statuses"]["invalid"] == 4
