"""Credentials, and the replies and errors that real servers send."""

import itertools
import json
import threading

import pytest

import goldspec
from goldspec.inference.connection import resolve_connection
from helpers import get_error_message, read_json_lines
from loopback import make_completion, make_error, serve_endpoint

LOG = "runs/m/p.jsonl"
ANSWER = '{"label": "b"}'


@pytest.fixture(autouse=True)
def built_policy(project, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OTHER_KEY"):
        monkeypatch.setenv(name, f"secret-{name}")
    goldspec.convert(project.write_labels("b" * 20, enum=["a", "b"])).write()


def run_with_reply(reply, **options):
    with serve_endpoint(lambda prompt: reply) as server:
        return goldspec.run("p.yaml", "m", server.url, **options), server


def get_sent_secrets(server):
    return sorted(value for value in server.envelopes[0].headers.values() if "secret" in value)


def test_openai_credentials_are_not_sent_to_another_host():
    assert get_sent_secrets(run_with_reply(make_completion(ANSWER))[1]) == []
    _, server = run_with_reply(make_completion(ANSWER), api_key_env="OTHER_KEY", name="other")
    assert get_sent_secrets(server) == ["Bearer secret-OTHER_KEY"]


def test_openai_credentials_are_sent_to_openai_base_url(monkeypatch):
    with serve_endpoint(lambda prompt: make_completion(ANSWER)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        goldspec.run("p.yaml", "m")
    assert get_sent_secrets(server) == [
        "Bearer secret-OPENAI_API_KEY",
        "secret-OPENAI_ORG_ID",
        "secret-OPENAI_PROJECT_ID",
    ]


@pytest.mark.parametrize(
    ("url", "expected_key"),
    [
        ("https://api.openai.com/v1", "secret-OPENAI_API_KEY"),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.example.invalid/v1", ""),
        ("https://api.openai.com@example.invalid/v1", ""),
    ],
)
def test_resolve_connection_selects_key_by_origin(url, expected_key):
    assert resolve_connection(url, None).api_key == expected_key


def test_401_without_key_names_api_key_env():
    assert "api_key_env=NAME" in get_error_message(run_with_reply, make_error(401, "No key"))
    assert "variable that is set" in get_error_message(
        run_with_reply, make_completion(ANSWER), api_key_env="UNSET"
    )


@pytest.mark.parametrize(("status", "concurrency"), [(401, 8), (429, 17)])
def test_replies_in_flight_are_saved_when_run_stops(project, status, concurrency):
    counter, failure_counter, released = itertools.count(), itertools.count(1), threading.Event()
    failure_count = 1 if status == 401 else 40

    def get_reply(prompt):
        if (index := next(counter)) == 0 or (index < 8 and released.wait(10)):
            return make_completion(ANSWER)
        if next(failure_counter) == failure_count:
            threading.Timer(0.1, released.set).start()
        return make_error(status, "No")

    with serve_endpoint(get_reply) as server:
        project.run("run", "p.yaml", "--model", "m", "--base-url", server.url, "--concurrency", concurrency)
    assert len(read_json_lines(LOG)) == 8


def test_timeout_is_not_retried():
    released = threading.Event()
    with serve_endpoint(lambda prompt: released.wait(10) and make_completion(ANSWER)) as server:
        assert "timed out" in get_error_message(goldspec.run, "p.yaml", "m", server.url, timeout=0.1)
        released.set()
    prompts = [request["messages"][-1]["content"] for request in server.requests]
    assert len(prompts) == len(set(prompts))


@pytest.mark.parametrize("finish_reason", ["abort", "insufficient_system_resource", "error"])
def test_interrupted_reply_is_missing_and_requested_again(finish_reason):
    counter = itertools.count()
    with serve_endpoint(
        lambda prompt: make_completion("a", finish_reason) if next(counter) == 5 else make_completion(ANSWER)
    ) as server:
        assert goldspec.run("p.yaml", "m", server.url)["missing"] == 1
        assert goldspec.run("p.yaml", "m", server.url)["asked"] == 1
    assert goldspec.score("p.yaml", LOG)["accuracy"] == 1


@pytest.mark.parametrize(
    ("reply", "expected_status"),
    [
        (make_completion("b", "length"), "ok"),
        (make_completion(ANSWER, "length"), "ok"),
        (make_completion('{"label": "b', "length"), "truncated"),
        (make_completion("", "length"), "truncated"),
        (make_completion("", reasoning_content=ANSWER), "ok"),
        (make_completion(None, reasoning=ANSWER), "ok"),
        (make_completion("", reasoning_content=f"Perhaps {ANSWER}"), "invalid"),
        (make_completion(""), "invalid"),
        (make_completion("1"), "invalid"),
        (make_completion(None, refusal="No."), "refused"),
        (make_completion("b", "content_filter"), "refused"),
        (make_error(400, "Filtered", "content_filter"), "refused"),
        ((200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}), "refused"),
    ],
)
def test_run_and_score_agree_on_status(reply, expected_status):
    summary, _ = run_with_reply(reply)
    assert (summary["statuses"][expected_status], summary["missing"]) == (20, 0)
    assert {line["status"] for line in read_json_lines(LOG)} == {expected_status}
    if reply == make_completion("1"):
        assert "bare indexes" in get_error_message(goldspec.score, "p.yaml", LOG)
    else:
        assert goldspec.score("p.yaml", LOG, answered=True)["statuses"] == summary["statuses"]


def test_every_output_shows_status_counts(project):
    with serve_endpoint(
        lambda prompt: make_completion(
            "" if "text 1" in prompt else "Well,", "stop" if "text 1" in prompt else "length"
        )
    ) as server:
        outputs = [project.run("run", "p.yaml", "--model", "m", "--base-url", server.url).out]
    outputs += [
        project.run("compare", "p.yaml", "--run", LOG, *flags).out
        for flags in (["--markdown"], ["--html", "c.html"])
    ]
    outputs.append((project.directory / "c.html").read_text("utf-8"))
    assert ["11 invalid, 9 truncated" in output for output in outputs] == [True] * 4
    assert "Truncated answers" in project.run("score", "p.yaml", LOG).out


@pytest.mark.parametrize("label", ["password_reset", "password"])
def test_redaction_does_not_edit_answer(project, monkeypatch, label):
    monkeypatch.setenv("OTHER_KEY", "password")
    goldspec.convert(project.write_labels([label], enum=[label, "other"])).write()
    run_with_reply(make_completion(json.dumps({"label": label})), api_key_env="OTHER_KEY")
    assert goldspec.score("p.yaml", LOG)["accuracy"] == 1


def test_echoed_key_is_not_stored(project):
    run_with_reply(make_completion("Bad key secret-OTHER_KEY"), api_key_env="OTHER_KEY")
    assert read_json_lines(LOG)[0]["label"] == "Bad key [key]"
    assert b"secret" not in project.read_files("runs")["m/p.jsonl"]


@pytest.mark.parametrize("finish_reason", ["stop", "length"])
def test_logprobs_are_kept_in_raw_reply(finish_reason):
    status, body = make_completion("b", finish_reason)
    body["choices"][0]["logprobs"] = logprobs = {"content": [{"token": "b", "logprob": -0.25}]}
    run_with_reply((status, body), options={"logprobs": True})
    assert read_json_lines(LOG)[0]["raw_reply"]["logprobs"] == logprobs


@pytest.mark.parametrize(
    ("content", "count"), [("It is b, because", 20), ('{"label": "z"}', 20), (ANSWER, 0)]
)
def test_run_reports_ignored_schema(project, content, count):
    with serve_endpoint(lambda prompt: make_completion(content)) as server:
        result = project.run("run", "p.yaml", "--model", "m", "--base-url", server.url, "--json")
    assert result.json["p"]["schema_ignored"] == count
    assert ("ignored the schema in 20 replies" in result.err) == bool(count)


@pytest.mark.parametrize(
    ("cells", "head", "instruction"),
    [
        (["true", "false"], {}, "Answer true or false."),
        (["ham", "spam"], {"positive": "spam"}, "Answer true for spam, or false for ham."),
    ],
)
def test_prompt_states_reply_format(project, cells, head, instruction):
    goldspec.convert(project.write_labels(cells, head={"type": "noul", **head})).write()
    _, server = run_with_reply(make_completion("true"), schema=False)
    assert server.requests[0]["messages"][0]["content"].endswith(
        f"{instruction} Reply with only the answer, and no explanation."
    )


@pytest.mark.parametrize(
    "reply", [make_error(429, "No quota", "insufficient_quota"), make_error(402, "No quota")]
)
def test_exhausted_quota_stops_after_one_request(reply):
    with serve_endpoint(lambda prompt: reply) as server:
        assert "No quota. The account has no credit" in get_error_message(
            goldspec.run, "p.yaml", "m", server.url
        )
    assert len(server.requests) == 1


@pytest.mark.parametrize("suffix", ["?api-version=1", "/?api-version=1"])
def test_base_url_query_is_preserved(suffix):
    with serve_endpoint(lambda prompt: make_completion(ANSWER)) as server:
        goldspec.run("p.yaml", "m", server.url + suffix)
    assert server.envelopes[0].path == "/v1/chat/completions?api-version=1"


@pytest.mark.parametrize("is_in_choice", [True, False])
def test_error_inside_successful_response_is_reported(is_in_choice):
    details = {"padding": "x" * 300, "error": {"message": "Provider is overloaded"}}
    body = {"choices": [details]} if is_in_choice else details
    assert "Provider is overloaded" in get_error_message(run_with_reply, (200, body))
