"""`run` against llama.cpp's server. No assertion depends on which answer the model gives."""

import json
import math
import os
import re
import subprocess
import time

import jsonschema
import pytest
import yaml

import goldspec
from helpers import read_json_lines

STARTUP_TIMEOUT_SECONDS = 120
# The vocabulary has no single token for either mood, so a confidence is a product.
ROWS = [
    {"text": "I love my 3 new cats in Paris!", "mood": "delighted", "count": 3, "city": "Paris"},
    {"text": "I hate Rome. They lost 2 bags.", "mood": "furious", "count": 2, "city": "Rome"},
]


def get_required_path(variable):
    return os.environ.get(variable) or pytest.fail(f"{variable} is not set. See docs/developing.md.")


def wait_for_url(process, log_path):
    """Return the URL that the server logs once it has bound a port and loaded the model."""
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while not (
        match := re.search(r"listening on (http://[\d.:]+)\s", log := log_path.read_text(errors="replace"))
    ):
        if process.poll() is not None or time.monotonic() > deadline:
            pytest.fail(f"llama-server did not start:\n{log}")
        time.sleep(0.1)
    return f"{match[1]}/v1"


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    command = [get_required_path("GOLDSPEC_LLAMA_SERVER"), "--model", get_required_path("GOLDSPEC_GGUF")]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--threads",
        "1",
        "--parallel",
        "1",
        "--ctx-size",
        "1024",
    ]
    log_path = tmp_path_factory.mktemp("llama") / "server.log"
    with log_path.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield wait_for_url(process, log_path)
        finally:
            process.kill()


def run_model(project, base_url, name, *arguments):
    """Run p.yaml, and return the stored answers."""
    options = ["--model", "smollm2", "--base-url", base_url, "--name", name, "--option", "max_tokens=100"]
    result = project.run("run", "p.yaml", *options, *arguments)
    assert result.status == 0, result.err
    answers = read_json_lines(f"runs/{name}/p.jsonl")
    assert [answer["status"] for answer in answers] == ["ok"] * len(ROWS), answers
    return answers


def build_heads(project, *names):
    heads = {
        "mood": {"type": "choice", "labels": "mood", "question": "How does the writer feel?"},
        "count": {"type": "number", "labels": "count", "question": "Which number is in the text?"},
        "city": {"type": "text", "labels": "city", "question": "Which city is named?"},
    }
    policy = {
        "upstream": {"files": project.write("test.jsonl", ROWS), "columns": {"state": "text"}},
        "heads": {name: heads[name] for name in names},
    }
    goldspec.convert(project.write("p.yaml", yaml.safe_dump(policy, sort_keys=False))).write()


def test_choice_number_and_text_answers_match_schema(project, base_url):
    build_heads(project, "mood", "count", "city")
    for answer in run_model(project, base_url, "m"):
        reply = json.loads(answer["raw_reply"]["message"]["content"])
        jsonschema.validate(reply, goldspec.schema("p.yaml"))
        assert reply == {name: answer[name] for name in ("mood", "count", "city")}
    result = goldspec.score("p.yaml", "runs/m/p.jsonl")
    assert {name: head["statuses"]["ok"] for name, head in result["heads"].items()} == {
        "mood": 2,
        "count": 2,
        "city": 2,
    }


def compute_label_probability(tokens, label):
    """Multiply the probabilities of the tokens that contain a character of `label`."""
    token_indexes = [index for index, token in enumerate(tokens) for _ in token["token"]]
    start = "".join(token["token"] for token in tokens).index(f'"{label}"') + 1
    label_indexes = set(token_indexes[start : start + len(label)])
    assert len(label_indexes) > 1
    return math.prod(math.exp(tokens[index]["logprob"]) for index in label_indexes)


@pytest.mark.parametrize(
    ("head_names", "column"), [(["mood"], "confidence"), (["count", "mood"], "confidence.mood")]
)
def test_confidence_equals_probability_of_label_tokens(project, base_url, head_names, column):
    build_heads(project, *head_names)
    for answer in run_model(project, base_url, "m", "--logprobs"):
        expected = compute_label_probability(answer["raw_reply"]["logprobs"]["content"], answer["mood"])
        assert 0 < expected < 1
        assert answer[column] == pytest.approx(expected, rel=1e-9, abs=0)


def test_two_prompt_files_compare_with_different_signatures(project, base_url):
    build_heads(project, "mood")
    build_files = project.read_files()
    prompts = {
        "short": {"user": "Mood of: {{ state.text }}"},
        "long": {
            "system": "You classify moods.",
            "user": "Read this message. {{ state.text }} Name its mood.",
        },
    }
    token_counts = {}
    for name, prompt in prompts.items():
        answers = run_model(
            project, base_url, name, "--prompt", project.write(f"{name}.yaml", yaml.safe_dump(prompt))
        )
        token_counts[name] = sum(answer["raw_reply"]["usage"]["prompt_tokens"] for answer in answers)
    assert token_counts["short"] != token_counts["long"]
    assert project.read_files() == build_files

    arguments = ["compare", "p.yaml", "--run", "runs/short", "--run", "runs/long"]
    results = project.run(*arguments, "--json").json["results"]["p"]
    signatures = {name: re.search(r"prompt=\w+", results[name]["signature"])[0] for name in prompts}
    assert signatures["short"] != signatures["long"]
    table = project.run(*arguments, "--markdown").out
    assert dict(re.findall(r"^\| (\w+) .*%.*(prompt=\w+)", table, re.MULTILINE)) == signatures
