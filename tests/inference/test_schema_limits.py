"""OpenAI's documented rules for strict schemas. The client is a stub, so no request leaves the process."""

import json
from unittest.mock import Mock

import pytest
import yaml

import goldspec
from goldspec.heads import HEADS
from goldspec.heads.json_schema import build_object_schema
from goldspec.inference.schema_limits import check_schema_limits
from helpers import COLUMNS, get_error_message
from loopback import make_completion

OPENAI_URL = "https://api.openai.com/v1"
STRING = {"type": "string"}
# Fine-tuned models support no other keywords for these types.
KEYWORDS_BY_TYPE = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items"},
    "string": {"enum"},
    "integer": {"enum"},
    "number": {"enum"},
    "boolean": set(),
}


@pytest.fixture
def post(monkeypatch):
    """Replace the `openai` client with a stub, and return its `post` method."""
    client = Mock()
    client.post.return_value = json.dumps(make_completion("0")[1])
    monkeypatch.setattr("openai.OpenAI", Mock(return_value=client))
    return client.post


def make_enum(value_count, value_length=4):
    return {**STRING, "enum": [str(index).zfill(value_length) for index in range(value_count)]}


def make_nested_objects(depth):
    if depth == 1:
        return {"a": STRING}
    return {"a": {"type": "array", "items": build_object_schema(make_nested_objects(depth - 1))}}


def make_schema(properties):
    return {"title": "p", **build_object_schema(properties)}


def assert_strict(schema):
    assert schema.keys() <= {"type", "description"} | KEYWORDS_BY_TYPE[schema["type"]]
    assert isinstance(schema.get("description", ""), str)
    assert schema.get("enum") != []
    if schema["type"] == "array":
        assert_strict(schema["items"])
    if schema["type"] == "object":
        assert schema["required"] == list(schema["properties"])
        assert schema["additionalProperties"] is False
        for child in schema["properties"].values():
            assert_strict(child)


def get_sent_schema(policy, post):
    """Run `policy`, and return the request's schema without the annotations of its root."""
    goldspec.convert(policy).write()
    goldspec.run(policy, "m", OPENAI_URL)
    json_schema = post.call_args.kwargs["body"]["response_format"]["json_schema"]
    assert json_schema["strict"] is True
    assert json_schema["schema"]["type"] == "object"
    return {key: value for key, value in json_schema["schema"].items() if key not in ("$schema", "title")}


def test_request_schema_is_strict_for_every_head_type(project, post):
    cells = {
        "choice": ["a", "b"],
        "noul": ["yes", "no"],
        "score": [1, 2],
        "set": ["a,b", "a"],
        "text": ["one", "two"],
        "number": [1.5, 2],
        "entities": [[[0, 4, "LOC"]], []],
    }
    assert cells.keys() == HEADS.keys()
    rows = [
        {
            "body": f"Oslo {index}",
            "choices": ["p", "q"],
            **{f"{key}_gold": cells[key][index] for key in cells},
        }
        for index in range(2)
    ]
    upstream = {
        "files": project.write("test.jsonl", rows),
        "columns": {"state": "body"},
    }
    heads = {f"{key}_answer": {"type": key, "labels": f"{key}_gold"} for key in cells}
    schema = get_sent_schema(
        project.write("p.yaml", yaml.safe_dump({"upstream": upstream, "heads": heads})), post
    )
    assert schema["properties"].keys() == heads.keys()
    assert_strict(schema)


def test_request_schema_is_strict_with_options(project, post):
    file = project.write("test.jsonl", [{"text": "x", "choices": ["p", "q"], "label": "B"}])
    schema = get_sent_schema(project.write_policy(file, {"columns": {**COLUMNS, "options": "choices"}}), post)
    assert schema["properties"]["label"]["enum"] == ["A", "B"]
    assert_strict(schema)


def test_request_schema_is_strict_with_attributes(project, post):
    schema = get_sent_schema("demo_crowd", post)
    assert schema["properties"]["attributes"]["required"] == ["Food", "Person"]
    assert_strict(schema)


@pytest.mark.parametrize(
    ("make_properties", "limit", "expected"),
    [
        (make_nested_objects, 10, "11 levels"),
        (lambda size: dict.fromkeys(map(str, range(size)), STRING), 5_000, "5,001 properties"),
        (
            lambda size: {"a": make_enum(600), "b": {"type": "array", "items": make_enum(size - 600)}},
            1_000,
            "1,001 enum values",
        ),
        (lambda size: {"a": make_enum(1, size - 1)}, 120_000, "120,001 characters"),
        (lambda size: {"a": make_enum(size, 100)}, 250, "25,100 characters in an enum"),
        (lambda size: {"a": make_enum(300, size)}, 50, "15,300 characters in an enum"),
    ],
)
def test_check_schema_limits_accepts_limit_and_rejects_more(make_properties, limit, expected):
    check_schema_limits(make_schema(make_properties(limit)), "api.openai.com")
    schema = make_schema(make_properties(limit + 1))
    assert expected in get_error_message(check_schema_limits, schema, "api.openai.com")


@pytest.mark.parametrize("hostname", ["api.openai.com", "eu.api.openai.com", "mine.openai.azure.com"])
def test_check_schema_limits_applies_only_to_openai_hosts(hostname):
    schema = make_schema({"a": make_enum(1_001)})
    assert hostname in get_error_message(check_schema_limits, schema, hostname)
    check_schema_limits(schema, f"{hostname}.example.invalid")


@pytest.fixture
def large_policy(project):
    labels = [f"label{index}" for index in range(1_001)]
    policy = project.write_labels(labels[:1], enum=labels, head={"max_choices": 1_001})
    goldspec.convert(policy).write()
    return policy


def test_run_rejects_large_schema_before_first_request(project, large_policy, post):
    result = project.run("run", large_policy, "--model", "m", "--base-url", OPENAI_URL)
    assert result.status == 2
    assert all(text in result.err for text in ("1,001 enum values", "1,000", "--no-schema"))
    assert post.call_count == 0
    assert not (project.directory / "runs").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--base-url", OPENAI_URL, "--no-schema"],
        ["--base-url", OPENAI_URL, "--option", 'response_format={"type": "json_object"}'],
        ["--base-url", "http://example.invalid/v1"],
    ],
)
def test_run_sends_request_if_limits_do_not_apply(project, large_policy, post, arguments):
    assert project.run("run", large_policy, "--model", "m", *arguments).status == 0
    assert post.call_count == 1
