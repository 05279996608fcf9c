"""The harnesses' API clients send the requests of `goldspec run`. Needs the `consumers` dependency group."""

import json

import pytest
import yaml

import goldspec
from harnesses import find_samples_file, get_inspect_accuracies, run_inspect, run_lm_eval
from loopback import make_completion, serve_endpoint
from multihead_export import write_multihead_policy

TEMPLATE_SYNTAX = "{x} {{ 7*7 }} {% raw %}"
PROMPTS = {
    "pattern": {
        "system": "Choose from {{ heads.label.labels | join(', ') }}.",
        "user": "Ticket: {{ state.text }}",
        "assistant": "Verdict: {{ answer }}",
        "shots": 2,
        "structured_output": False,
        "answer_pattern": r"Verdict: (\w+)",
    },
    "schema": {"user": "Ticket: {{ state.text }}"},
}
# The gold is always joy, and the first two replies are correct.
REPLIES = {
    "pattern": ["Verdict: joy", "Verdict: anger? Verdict: Joy", "joy", "Verdict: anger"],
    "schema": ['{"label": "joy"}', "**Joy**", "", '{"label": "anger"}'],
}


def take_requests(server):
    """Remove and return the messages and the schema of each request, in a fixed order."""
    requests = [
        (request["messages"], request.get("response_format", {}).get("json_schema", {}).get("schema"))
        for request in server.requests
    ]
    server.requests.clear()
    return sorted(((messages, schema and schema["properties"]) for messages, schema in requests), key=str)


def serve_replies(replies):
    return serve_endpoint(
        lambda prompt: make_completion(next(reply for text, reply in replies.items() if text in prompt))
    )


def run_inspect_client(server, monkeypatch):
    monkeypatch.setenv("LOCAL_API_KEY", "unused")
    return run_inspect(None, "--model-base-url", server.url, model="openai-api/local/m")


@pytest.mark.parametrize("name", PROMPTS)
def test_harness_requests_and_scores_equal_those_of_run(project, monkeypatch, name):
    replies = {f"row {index} {TEMPLATE_SYNTAX}": reply for index, reply in enumerate(REPLIES[name])}
    rows = {
        "train": [(f"example {index} {TEMPLATE_SYNTAX}", "anger") for index in range(5)],
        "test": [(text, "joy") for text in replies],
    }
    policy = project.write_splits(rows=rows, prompt=PROMPTS[name], exports=["inspect", "lm-eval"])
    goldspec.convert(policy).write()
    with serve_replies(replies) as server:
        run_path = goldspec.run(policy, "m", server.url)["path"]
        expected_requests = take_requests(server)
        log = run_inspect_client(server, monkeypatch)
        assert take_requests(server) == expected_requests
        options = ["--model_args", f"model=m,base_url={server.url}/chat/completions", "--apply_chat_template"]
        report = run_lm_eval(None, "p_chat", *options, model="local-chat-completions", output_directory="lm")
        assert take_requests(server) == expected_requests
    messages, schema = expected_requests[0]
    assert messages[-1] == {"role": "user", "content": f"Ticket: row 0 {TEMPLATE_SYNTAX}"}
    assert (len(messages), bool(schema)) == ((6, False) if name == "pattern" else (1, True))
    assert get_inspect_accuracies(log)["label"] == report["results"]["p_chat"]["exact_match,none"] == 0.5
    signature = log.eval.metadata["signature"]
    assert report["configs"]["p_chat"]["metadata"]["signature"] == signature
    assert (" shots=2 pattern=" in signature) == (name == "pattern")
    for path in (run_path, log.location, find_samples_file("p_chat", "lm")):
        result = goldspec.score(policy, path)
        assert (result["accuracy"], result["signature"]) == (0.5, signature)
    with pytest.raises(ValueError, match="Pass --apply_chat_template"):
        run_lm_eval({}, "p_chat")


def test_inspect_scores_multihead_policy_with_prompt(project, monkeypatch):
    policy = project.directory / write_multihead_policy(
        project, "inspect", urgency={"type": "number", "labels": "urgency"}
    )
    policy.write_text(policy.read_text() + yaml.safe_dump({"prompt": {"system": "Be brief."}}))
    goldspec.convert(policy).write()
    replies = {
        "one.": json.dumps({"intent": "Billing", "urgency": 1, "is_spam": True, "tags": ["b", "a"]}),
        "two.": json.dumps({"intent": "billing", "urgency": 7, "is_spam": False, "tags": []}),
        "three.": "shipping",
    }
    with serve_replies(replies) as server:
        log = run_inspect_client(server, monkeypatch)
    result = goldspec.score(policy, log.location)
    expected = {"intent": 0.5, "urgency": 0.5, "is_spam": 2 / 3, "tags": 1}
    assert get_inspect_accuracies(log) == pytest.approx(expected | {"all_correct": 1 / 3})
    assert {name: head["accuracy"] for name, head in result["heads"].items()} == pytest.approx(expected)
    assert (result["all_correct"], result["signature"]) == (1 / 3, log.eval.metadata["signature"])
