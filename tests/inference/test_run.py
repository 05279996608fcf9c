import itertools
import json
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

import goldspec
from helpers import COMMAND, generate_id, get_error_message, read_json_lines
from loopback import make_completion, make_error, serve_endpoint

LOG_PATH = "runs/m/p.jsonl"
KEY = "sk-a-key-for-tests"


@pytest.fixture
def run_model(project, monkeypatch):
    """Build 30 test rows, with gold a on the even ones, and return a function that calls `run`."""
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("goldspec.inference.client.INITIAL_RETRY_SECONDS", 0.001)
    numbers = {"train": range(25, 40), "test": range(30)}
    rows = {
        split: [(f"row {index}", "ab"[index % 2]) for index in indexes] for split, indexes in numbers.items()
    }
    goldspec.convert(project.write_splits(rows=rows, leaks="keep", enum={"a": "even", "b": "odd"})).write()
    return lambda server, *options: project.run(
        "run", "p.yaml", "--model", "m", "--base-url", server.url, *options
    )


def get_row_number(prompt):
    return int(re.search(r"row (\d+)", prompt)[1])


def make_correct_reply(prompt):
    return make_completion(json.dumps({"label": "ab"[get_row_number(prompt) % 2]}))


def get_requested_rows(server):
    return [get_row_number(request["messages"][-1]["content"]) for request in server.requests]


def test_run_sends_prompt_and_schema_and_stores_scorable_answers(run_model):
    with serve_endpoint(make_correct_reply) as server:
        outcome = run_model(server)
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out.startswith("p: 30 of 30 answered; unusable: 0 (input tokens 300, output tokens 60, ")
    assert outcome.out.endswith(f" ms) -> {LOG_PATH}\n")
    prompt = "Which label fits?\n- a: even\n- b: odd\n\ntext: row 0\n\nAnswer with one of: a, b."
    prompt += ' Reply with only a JSON object that has the answer under the key "label".'
    schema = {"name": "answer", "strict": True, "schema": goldspec.schema("p.yaml")}
    assert server.requests[get_requested_rows(server).index(0)] == {
        "model": "m",
        "temperature": 0,
        "response_format": {"type": "json_schema", "json_schema": schema},
        "messages": [{"role": "user", "content": prompt}],
    }
    [first] = [line for line in read_json_lines(LOG_PATH) if line["id"] == generate_id("row 0")]
    assert (first["label"], first["raw_reply"]["message"]["content"]) == ("a", '{"label": "a"}')
    result = goldspec.score("p.yaml", LOG_PATH)
    assert (result["accuracy"], result["predictions"]) == (1, "m")


def test_few_shot_examples_are_fixed_and_exclude_test_texts(run_model):
    with serve_endpoint(lambda prompt: make_completion("a")) as server:
        run_model(server, "--shots", 10, "--no-schema", "--option", "temperature=", "--option", 'stop=["x"]')
    assert goldspec.score("p.yaml", LOG_PATH)["signature"].endswith(" shots=10")
    [examples] = {json.dumps(request["messages"][:-1]) for request in server.requests}
    questions, answers = json.loads(examples)[::2], json.loads(examples)[1::2]
    assert sorted(get_row_number(message["content"]) for message in questions) == list(range(30, 40))
    assert [message["content"] for message in answers] == [
        "ab"[get_row_number(message["content"]) % 2] for message in questions
    ]
    assert {key: server.requests[0][key] for key in server.requests[0] if key != "messages"} == {
        "model": "m",
        "stop": ["x"],
    }


def test_http_429_is_retried(run_model):
    attempt_counts = Counter()

    def get_reply(prompt):
        attempt_counts[prompt] += 1
        return make_correct_reply(prompt) if attempt_counts[prompt] > 1 else make_error(429, "Slow down")

    with serve_endpoint(get_reply) as server:
        assert run_model(server).status == 0
    assert (len(server.requests), len(read_json_lines(LOG_PATH))) == (60, 30)


def test_resume_requests_only_failed_rows(run_model):
    max_failing = 8
    with serve_endpoint(
        lambda prompt: (
            make_correct_reply(prompt)
            if get_row_number(prompt) > max_failing
            else make_error(400, "Too long")
        )
    ) as server:
        outcome = run_model(server)
        assert (outcome.status, run_model(server).status, len(server.requests)) == (1, 1, 39)
        assert "9 failed. HTTP 400: Too long" in outcome.err
        assert goldspec.score("p.yaml", LOG_PATH)["missing"] == 9
        max_failing = -1
        assert run_model(server).status == 0
    assert sorted(get_requested_rows(server)[39:]) == list(range(9))


@pytest.mark.slow
def test_timeout_leaves_row_missing(run_model):
    release_event = threading.Event()
    with serve_endpoint(
        lambda prompt: (
            make_correct_reply(prompt) if get_row_number(prompt) != 7 or release_event.wait() else None
        )
    ) as server:
        outcome = run_model(server, "--timeout", 0.4)
        release_event.set()
    assert (outcome.status, len(read_json_lines(LOG_PATH))) == (1, 29)
    assert "timed out" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_resume_after_kill_requests_only_missing_rows(run_model, stop):
    release_event, served = threading.Event(), itertools.count()
    with serve_endpoint(
        lambda prompt: make_correct_reply(prompt) if next(served) < 12 or release_event.wait() else None
    ) as server:
        process = subprocess.Popen([*COMMAND, "run", "p.yaml", "--model", "m", "--base-url", server.url])
        while process.poll() is None and not (
            Path(LOG_PATH).exists() and Path(LOG_PATH).read_bytes().count(b"\n") == 12
        ):
            time.sleep(0.02)
        assert "locked by another process" in run_model(server).err
        process.send_signal(stop)
        assert process.wait(20)
        release_event.set()
        with Path(LOG_PATH).open("ab") as file:
            file.write(b'{"id": "test-12", "lab')
        assert run_model(server, "--json").json["p"]["asked"] == 18
    assert goldspec.score("p.yaml", LOG_PATH)["accuracy"] == 1


def test_refused_truncated_and_empty_replies_are_stored_as_incorrect(run_model):
    unusable_replies = {
        0: make_completion('{"la', "length"),
        2: make_completion(None, refusal="No."),
        4: make_completion(""),
    }
    with serve_endpoint(
        lambda prompt: unusable_replies.get(get_row_number(prompt)) or make_correct_reply(prompt)
    ) as server:
        assert run_model(server).status == 0
    result = goldspec.score("p.yaml", LOG_PATH)
    assert (result["accuracy"], result["missing"]) == (0.9, 0)
    assert result["out_of_enum_answers"] == {"(cut off)": 1, "(empty)": 1, "(refused)": 1}


@pytest.mark.parametrize(
    ("reply", "request_count", "remedy"),
    [
        (make_error(401, f"Bad key {KEY}"), 1, "Bad key [key]. Check OPENAI_API_KEY"),
        (make_error(404, "No such model"), 1, "Check --model"),
        (make_error(400, "No response_format"), 10, "--no-schema"),
        ((200, "<html>"), 3, "not a chat completion"),
    ],
)
def test_fatal_failure_stops_run_and_leaves_no_files(run_model, project, reply, request_count, remedy):
    with serve_endpoint(lambda prompt: reply) as server:
        outcome = run_model(server, "--api-key-env", "OPENAI_API_KEY")
    assert (outcome.status, len(server.requests), project.read_files("runs")) == (2, request_count, {})
    assert remedy in outcome.err


def test_run_requires_reachable_base_url(run_model, project):
    assert "has no default one" in project.run("run", "p.yaml", "--model", "m").err
    with serve_endpoint(make_correct_reply) as server:
        pass
    assert "cannot be reached" in run_model(server).err


def test_resume_rejects_different_run_settings(run_model, project):
    with serve_endpoint(make_correct_reply) as server:
        run_model(server)
        for options, key in (
            ("--model n --name m", "model"),
            ("--option seed=1", "options"),
            ("--shots 1", "shots"),
        ):
            assert f"{key} mismatch" in run_model(server, *options.split()).err
        policy = project.directory / "p.yaml"
        policy.write_text(policy.read_text().replace("even", "not odd"))
        assert "prompt mismatch" in run_model(server).err
        project.write("runs/mine/p.jsonl", "my notes")
        assert "invalid prediction log line" in run_model(server, "--name", "mine").err
    assert len(server.requests) == 30
    assert not any(KEY.encode() in content for content in project.read_files("runs").values())


@pytest.mark.parametrize(
    ("cells", "head", "answer"),
    [
        (["yes", "no"], "noul", True),
        (["1", "2"], "score", 1),
        (["a,b", "b"], "set", {"b", "a"}),
        (["a", "b"], "choice", {"label": "a", "confidence": 0.5}),
    ],
)
def test_function_model_supports_every_head_type(project, cells, head, answer):
    goldspec.convert(project.write_labels(cells, head={"type": head})).write()
    outcome = goldspec.run("p.yaml", lambda state: {"text 0": answer}[state["text"]], name="f")
    assert (outcome["answered"], outcome["failures"]) == (1, {"The function raised KeyError: 'text 1'.": 1})
    assert goldspec.run("p.yaml", lambda state: "(no idea)", name="f", resume=True)["asked"] == 1
    assert goldspec.score("p.yaml", outcome["path"])["accuracy"] == 0.5


def test_default_split_is_only_held_out_split(project):
    rows = {split: [(split, "a"), (f"{split}!?", "b")] for split in ("train", "validation")}
    goldspec.convert(project.write_splits(rows=rows)).write()
    assert (
        goldspec.score("p.yaml", goldspec.run("p.yaml", lambda state: "a", name="a")["path"])["split"]
        == "validation"
    )
    goldspec.convert(project.write_splits(rows=rows | {"extra": [("x", "a")]})).write()
    assert "with split=" in get_error_message(goldspec.run, "p.yaml", str)


def test_anonymous_function_requires_name_and_empty_answer_is_invalid(project):
    goldspec.convert(project.write_labels("ab")).write()
    assert "with name=" in get_error_message(goldspec.run, "p.yaml", lambda state: "a")
    answers = {"text 0": {"label": "a", "prediction": "b"}, "text 1": ""}
    path = goldspec.run("p.yaml", lambda state: answers[state["text"]], name="f")["path"]
    table = project.write("batch.jsonl", [{"key": generate_id(text), "reply": "a"} for text in answers])
    result = goldspec.score("p.yaml", path, table, answered=True, id_column="key", column="reply")
    assert (result["n"], result["accuracy"], result["compared"][0]["accuracy"]) == (2, 0.5, 0.5)
