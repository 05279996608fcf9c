import json
import math

import pytest

import goldspec
from goldspec.heads import create_head_from_record
from goldspec.inference.completions import parse_completion
from goldspec.inference.logprobs import LogprobReader
from helpers import get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint

LOG_PATH = "runs/m/p.jsonl"


def make_token(text, probability=0.5, alternatives=None):
    data = text if isinstance(text, bytes) else text.encode()
    token = {"token": data.decode(errors="replace"), "bytes": list(data), "logprob": math.log(probability)}
    return token | {"top_logprobs": [make_token(*pair) for pair in (alternatives or {}).items()]}


def make_reply(*token_specs, content=None):
    """Return a completion of `token_specs`: `make_token` arguments, or texts of probability 0.5."""
    tokens = [make_token(*spec) if isinstance(spec, tuple) else make_token(spec) for spec in token_specs]
    status, body = make_completion(content or b"".join(bytes(token["bytes"]) for token in tokens).decode())
    body["choices"][0]["logprobs"] = {"content": tokens}
    body["usage"]["completion_tokens"] = len(tokens)
    return status, body


def read_fields(reply, labels=("spam", "ham", "été"), head_type="choice", pattern=None):
    head = create_head_from_record({"type": head_type, "name": "label"}, labels)
    response = parse_completion(json.dumps(reply[1]), ["label"])
    return LogprobReader({"label": head}, pattern).read_fields(response, {"label": "ok"})[0]


@pytest.mark.parametrize(
    ("token_specs", "expected"),
    [
        ([("sp", 0.9), ("am", 0.8), ""], 0.72),
        (["**", ("spam", 0.9), "**."], 0.9),
        (['{"label":', (' "sp', 0.9), ('am"', 0.8), "}"], 0.72),
        (['{"why": "été, \\"label\\": spam", "label": "', ("spam", 0.9), '", "x": {"label": "spam"}}'], 0.9),
        (['{"label": "', (b"\xc3", 0.9), (b"\xa9t", 0.8), ("é", 0.5), '"}'], 0.36),
        (['{"label": "', ("\\u00e9t\\u00e9", 0.9), '"}'], 0.9),
        (["**", ("", 0.9), ("été", 0.8), "**"], 0.72),
        (["<think>", "spam", "</think>", (" spam", 0.9)], 0.9),
        (['```json\n{"label": "', ("ham", 0.9), '"}\n```'], 0.9),
        (['{"label": "ham", "label": "', ("spam", 0.9), '"}'], None),
        (["<think>spam</think>", "\uff53\uff50\uff41\uff4d"], None),
        ([("spam", 1.5)], None),
    ],
)
def test_confidence_is_product_over_answer_tokens(token_specs, expected):
    assert read_fields(make_reply(*token_specs))["confidence"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("token_specs", "expected"), [(["ham", "<|final|>", ("ham", 0.9), "<|end|>"], 0.9), (["spam"], None)]
)
def test_confidence_when_tokens_differ_from_content(token_specs, expected):
    assert read_fields(make_reply(*token_specs, content="ham"))["confidence"] == pytest.approx(expected)


def test_confidence_uses_last_match_of_answer_pattern():
    reply = make_reply("é: [", "spam", "] or [", ("spam", 0.9), "], so ", "spam")
    assert read_fields(reply, pattern=r"\[(\w+)\]")["confidence"] == pytest.approx(0.9)


def test_confidence_is_null_when_llama_cpp_merges_tokens_of_a_character():
    status, body = make_reply(("été", 0.9))
    body["choices"][0]["logprobs"]["content"][0]["id"] = 7
    body["usage"]["completion_tokens"] = 2
    assert read_fields((status, body))["confidence"] is None


@pytest.mark.parametrize(
    ("labels", "alternatives", "expected"),
    [
        (("spam", "ham"), {' "sp': 0.6, ' "Spam"': 0.1, ' "h': 0.2, ' "I': 0.05}, {"spam": 0.7, "ham": 0.2}),
        (("spam", "ham"), {' "ham': 0.3}, {"spam": 0.6, "ham": 0.3}),
        (("spam", "ham"), {' "sp': 0.6, "ham": 0.3}, None),
        (("spam", "sport"), {' "sp': 0.6, ' "sport': 0.3}, None),
        (("spam", "ham", "other"), {' "sp': 0.6, ' "ham': 0.3}, None),
    ],
)
def test_probabilities_need_an_unambiguous_alternative_for_every_label(labels, alternatives, expected):
    reply = make_reply('{"label":', (' "sp', 0.6, alternatives), ("am", 1), '"}')
    assert read_fields(reply, labels) == {
        "confidence": pytest.approx(0.6),
        "probabilities": pytest.approx(expected),
    }


@pytest.mark.parametrize(
    ("head_type", "labels", "token", "expected"),
    [
        ("noul", ("ham", "spam"), (" true", 0.7, {" false": 0.2}), {"spam": 0.7, "ham": 0.2}),
        ("score", ("1", "2"), (" 1", 0.7, {" 2,": 0.2}), {"1": 0.7, "2": 0.2}),
        ("score", ("1", "10"), (" 1", 0.7, {" 10": 0.2}), None),
    ],
)
def test_probabilities_of_unquoted_values(head_type, labels, token, expected):
    fields = read_fields(make_reply('{"label":', token, "}"), labels, head_type)
    assert fields == {"confidence": pytest.approx(0.7), "probabilities": pytest.approx(expected)}


def test_score_reports_calibration_from_logprobs(project):
    goldspec.convert(project.write_labels("aab")).write()
    reply = make_reply('{"label": "', ("a", 0.8, {"b": 0.2}), '"}')
    with serve_endpoint(lambda prompt: reply) as server:
        outcome = project.run("run", "p.yaml", "--model", "m", "--base-url", server.url, "--logprobs")
    assert (outcome.status, outcome.err) == (0, "")
    assert (server.requests[0]["logprobs"], server.requests[0]["top_logprobs"]) == (True, 20)
    assert read_json_lines(LOG_PATH)[0]["raw_reply"]["logprobs"] == reply[1]["choices"][0]["logprobs"]
    calibration = goldspec.score("p.yaml", LOG_PATH)["calibration"]
    assert (calibration["ece"], calibration["brier"]) == pytest.approx((0.8 - 2 / 3, 0.48))


def test_confidence_is_stored_per_head(project):
    project.write("test.csv", "text,a,b,c\nx,p,yes,1.5\ny,q,no,2.5\n")
    heads = {"a": "choice", "b": "noul", "c": "number"}
    lines = (f"  {name}: {{type: {kind}, labels: {name}}}\n" for name, kind in heads.items())
    project.write("p.yaml", "upstream: {files: test.csv, columns: {state: text}}\nheads:\n" + "".join(lines))
    goldspec.convert("p.yaml").write()
    reply = make_reply('{"a": "', ("p", 0.8), '", "b":', (" true", 0.6, {" false": 0.4}), ', "c": 1}')
    with serve_endpoint(lambda prompt: reply) as server:
        goldspec.run("p.yaml", "m", server.url, logprobs=True)
    results = goldspec.score("p.yaml", LOG_PATH)["heads"]
    assert [results[name]["calibration"]["ece"] for name in "ab"] == pytest.approx([0.3, 0.1])
    assert results["c"]["calibration"] is None


def test_run_reports_replies_without_usable_logprobs(project):
    goldspec.convert(project.write_labels("aab")).write()
    unmatched_reply = make_reply("b", content="a")
    reply = make_completion('{"label": "a", "confidence": 0.9}')
    with serve_endpoint(lambda prompt: unmatched_reply if "text 0" in prompt else reply) as server:
        outcome = project.run("run", "p.yaml", "--model", "m", "--base-url", server.url, "--logprobs")
    assert "no logprobs in 2 replies" in outcome.err
    assert "not found in the logprobs of 1 replies" in outcome.err
    assert goldspec.score("p.yaml", LOG_PATH)["calibration"] is None


def test_logprobs_are_rejected_for_a_function_or_a_set_head(project):
    goldspec.convert(project.write_labels(["a,b", "b"], head={"type": "set"})).write()
    assert "logprobs" in get_error_message(goldspec.run, "p.yaml", str, logprobs=True)
    with serve_endpoint(make_completion) as server:
        assert "single label" in get_error_message(goldspec.run, "p.yaml", "m", server.url, logprobs=True)
    assert server.requests == []


def test_confidence_follows_changed_answer_pattern(project):
    goldspec.convert(project.write_labels(["a", "b"])).write()
    with serve_endpoint(lambda prompt: make_reply("[", ("a", 0.9), "] (", ("b", 0.6), ")")) as server:
        for pattern, expected in [(r"\[(\w)", 0.9), (r"\((\w)", 0.6)]:
            prompt = {"structured_output": False, "answer_pattern": pattern}
            goldspec.run("p.yaml", "m", server.url, prompt=prompt, logprobs=True)
            assert [line["confidence"] for line in read_json_lines(LOG_PATH)] == pytest.approx([expected] * 2)
    assert len(server.requests) == 2
    assert goldspec.score("p.yaml", LOG_PATH)["calibration"]
    assert goldspec.score("p.yaml", LOG_PATH, answer_pattern=r"\[(\w)")["calibration"] is None
