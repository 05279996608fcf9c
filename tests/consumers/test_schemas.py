"""The answer's schema in the model APIs' own client libraries. No request leaves the process."""

import copy
import json

import anthropic
import httpx2
import jsonschema
import pytest
from google import genai
from google.genai import types
from openai.lib._pydantic import _ensure_strict_json_schema

import goldspec

OPTIONS = {"columns": {"state": "text", "labels": "label", "options": ["one", "two"]}}
HEADS = {
    "choice": lambda project: project.write_labels(["a", "b"]),
    "noul": lambda project: project.write_labels(["yes", "no"], head={"type": "noul"}),
    "score": lambda project: project.write_labels(["a", "b"], enum=["a", "b"], head={"type": "score"}),
    "integer levels": lambda project: project.write_labels(
        [1, 2, 10], enum=[1, 2, 10], head={"type": "score"}
    ),
    "set": lambda project: project.write_labels(["a,b", "a"], head={"type": "set"}),
    "options": lambda project: project.write_policy(
        project.write("test.jsonl", [{"text": "x", "one": "p", "two": "q", "label": "B"}]), OPTIONS
    ),
    "attributes": lambda project: "demo_crowd",
}


@pytest.fixture(params=HEADS.values(), ids=HEADS)
def policy(request, project):
    policy = request.param(project)
    goldspec.convert(policy).write()
    return policy


def capture_gemini_config(**config):
    """Return the generation config of the client's request, captured by a mock transport."""
    bodies = []

    def handle_request(request):
        bodies.append(json.loads(request.content))
        return httpx2.Response(200, json={})

    mock = httpx2.Client(transport=httpx2.MockTransport(handle_request))
    options = types.HttpOptions(base_url="http://gemini.invalid", httpx_client=mock)
    with genai.Client(vertexai=False, api_key="none", http_options=options) as client:
        config = copy.deepcopy(config) | {"response_mime_type": "application/json"}
        client.models.generate_content(model="any", contents="x", config=config)
    return bodies[0]["generationConfig"]


def test_gemini_accepts_only_bare_schema(policy):
    bare = goldspec.schema(policy, bare=True)
    sent_schema = capture_gemini_config(response_schema=bare)["responseSchema"]
    assert sent_schema["required"] == list(sent_schema["properties"]) == bare["required"]
    for name, schema in bare["properties"].items():
        assert sent_schema["properties"][name].get("enum") == schema.get("enum")
    assert "additional" not in json.dumps(sent_schema)
    with pytest.raises(ValueError, match=r"\$schema"):
        capture_gemini_config(response_schema=goldspec.schema(policy))


def test_bare_schema_is_valid_json_schema(policy):
    jsonschema.Draft202012Validator.check_schema(goldspec.schema(policy, bare=True))


def test_schema_is_already_strict_for_openai(policy):
    strict = goldspec.schema(policy)
    assert _ensure_strict_json_schema(strict, path=(), root=strict) == goldspec.schema(policy)


def test_anthropic_supports_every_bare_schema_keyword(policy):
    """Anthropic's client moves each unsupported keyword into a description."""

    def collect_descriptions(schema):
        subschemas = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
        return [schema.get("description"), *map(collect_descriptions, subschemas)]

    bare = goldspec.schema(policy, bare=True)
    assert collect_descriptions(anthropic.transform_schema(bare)) == collect_descriptions(bare)
