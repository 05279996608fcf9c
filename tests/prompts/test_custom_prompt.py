"""`prompt` and `run --prompt`: templates, few-shot examples, answer patterns and dry runs."""

import json
import re
from pathlib import Path

import pytest

import goldspec
from helpers import WITH_ID, build_policy, get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint

LOG = "runs/m/p.jsonl"
FIELDS = ("id", "text", "label", "topic", "thread")
TRAIN = [
    ("r0", "train 0", "a", "cars", "g0"),
    ("r1", "train 1", "b", "cars", "g1"),
    ("r2", "train 2", "a", "food", "g2"),
    ("r3", "train 3", "b", "food", "shared"),
    ("r4", "TEST  0", "a", "food", "g4"),
]
TEST = [("t0", "test 0", "a", "cars", "shared"), ("t1", "{{ 7 * 7 }} <b>", "b", "food", "g5")]
FREE_FORM = {"user": "{{ state.text }}", "structured_output": False}


def build_splits(project, **keys):
    files = {
        split: project.write(f"{split}.jsonl", [dict(zip(FIELDS, row, strict=True)) for row in rows])
        for split, rows in {"train": TRAIN, "test": TEST}.items()
    }
    columns = WITH_ID | {"meta": ["topic", "label"], "group": "thread"}
    return build_policy(project.write_policy(files, {"columns": columns}, leaks="keep", **keys))


@pytest.fixture
def server():
    with serve_endpoint(lambda prompt: make_completion("Answer: b? No.\nAnswer: a\nFinal: b")) as endpoint:
        yield endpoint


def get_contents(server):
    """Return the message contents of each request, sorted by the last message."""
    contents = [[message["content"] for message in request["messages"]] for request in server.requests]
    return sorted(contents, key=lambda messages: messages[-1])


def test_templates_render_variables_and_keep_row_text_verbatim(project, server):
    prompt = {
        "system": "{{ heads.label.question }} {{ heads.label.labels | join('/') }} "
        "{{ heads.label.descriptions.a }}",
        "user": "[{{ meta.topic }}] {{ state | tojson }}",
    }
    build_splits(project, prompt=prompt, head={"question": "Which?"}, enum={"a": "First", "b": None})
    goldspec.run("p.yaml", "m", server.url)
    assert get_contents(server) == [
        ["Which? a/b First", '[cars] {"text": "test 0"}'],
        ["Which? a/b First", '[food] {"text": "{{ 7 * 7 }} <b>"}'],
    ]
    assert [message["role"] for message in server.requests[0]["messages"]] == ["system", "user"]
    assert "response_format" in server.requests[0]


def test_prompt_file_replaces_policy_prompt_and_flags_override_it(project, server):
    build_splits(project, prompt={"system": "From the policy."})
    project.write("q.yaml", "system: '{{ instructions }}'\nuser: '{{ state.text }}'\nshot_ids: [r0, r1]\n")
    arguments = ["--model", "m", "--base-url", server.url, "--prompt", "q.yaml", "--shots", 0, "--no-schema"]
    assert project.run("run", "p.yaml", *arguments).status == 0
    assert get_contents(server)[0] == [
        "Which label fits?\n\nAnswer with one of: a, b. Reply with only the answer, and no explanation.",
        "test 0",
    ]
    assert "response_format" not in server.requests[0]


def test_edited_prompt_runs_without_rebuild(project, server):
    build_splits(project)
    project.write("p.yaml", Path("p.yaml").read_text() + "prompt: {system: Be brief.}\n")
    goldspec.run("p.yaml", "m", server.url)
    assert get_contents(server)[0][0] == "Be brief."


def test_template_syntax_error_in_policy_is_reported_on_load(project):
    policy = project.write(
        "p.yaml", "extends: demo\nprompt:\n  user: |\n    {{ state.text }}\n    {% end %}\n"
    )
    assert get_error_message(goldspec.load, policy).startswith("p.yaml:5: prompt.user: ")


def test_prompt_signature_differs_for_each_request_change(project, server):
    build_splits(project)
    prompts = [
        {},
        {"system": "x"},
        {"system": "y"},
        {"user": "{{ state.text }}"},
        {"structured_output": False},
        {"shot_ids": ["r0", "r1"]},
        {"shot_ids": ["r1", "r0"]},
        {"shot_ids": ["r0", "r1"], "assistant": "{{ answer }}!"},
        {"shots": 1, "shots_by": "topic"},
    ]
    paths = [
        goldspec.run("p.yaml", "m", server.url, str(index), prompt=prompt)["path"]
        for index, prompt in enumerate(prompts)
    ]
    signatures = [goldspec.score("p.yaml", path)["signature"] for path in paths]
    assert len({re.search(r"prompt=\w+", signature)[0] for signature in signatures}) == len(prompts)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("shots: 0\nuser: |\n  {{ state.text }}\n  {{ gold }}\n", "q.yaml:4: prompt.user: gold is undefined"),
        ("user: |\n  {{ state.txt }}\n", 'q.yaml:2: prompt.user: state.txt is undefined for the row "t0"'),
        ("system: '{% if x'", "q.yaml:1:9: prompt.system, line 1: unexpected end of template"),
        (
            "user: '{{ state.text if meta.topic == \"cars\" else meta.x }}'",
            'meta.x is undefined for the row "t1"',
        ),
        ("user: '{{ state.text }}{{ meta.label }}'", "meta.label is undefined"),
        ("user: '{{ state.text }}{{ answer }}'", "answer is undefined"),
        ("user: '{{ state.text.__class__ }}'", "unsafe"),
        ("user: '{{ state.text.upper }}'", "cannot print"),
        ("user: '{{ instructions }}'", "does not read state"),
        ("user: {{ state.text }}", "put it in quotes"),
        ("shots: 1\nassistant: 'Answer: {answer}'", "prompt.assistant does not read answer"),
        ("usr: x", 'q.yaml:1:1: prompt has no key "usr". Did you mean "user"?'),
        ("Classify this.", "a prompt is a mapping"),
        ("shots: 1\nshots_by: label", '"label" is not an available meta field'),
        ("shots_by: topic", "needs prompt.shots"),
        ("shots: 2\nshots_by: topic", 'only 1 texts with meta.topic "food"'),
        ("shots: 4", "only 3 texts"),
        ("shot_ids: [r0, r3]", '"r3" shares its group with a scored row'),
        ("shot_ids: r4", '"r4" shares its text with a scored row'),
        ("shot_ids: t0", '"t0" is not a fixture of train'),
        ("answer_pattern: 'A: .+'", "capture group"),
        ("answer_pattern: 'A: (.+)'", "Set prompt.structured_output to false"),
        ("{answer_pattern: 'A: (.+)', structured_output: false, shots: 1}", "Set prompt.assistant"),
    ],
)
def test_invalid_prompt_is_rejected_before_any_request(project, server, content, expected):
    build_splits(project)
    path = project.write("q.yaml", content)
    assert expected in get_error_message(goldspec.run, "p.yaml", "m", server.url, prompt=path)
    assert server.requests == []


@pytest.mark.parametrize(
    ("columns", "keys", "expected"),
    [
        ({"labels": "y", "meta": ["topic", "y"]}, {"map": {"c": "a", "d": "b"}}, ["topic"]),
        ({"labels": "Y", "meta": ["topic", "y"]}, {}, ["topic"]),
        ({"labels": "y", "meta": [1, 2]}, {}, ["topic"]),
        ({"labels": 2, "meta": ["y"]}, {}, []),
        ({"labels": 2, "meta": [2]}, {}, []),
        ({"labels": 2, "meta": [1]}, {}, ["topic"]),
        ({"votes": ["y", "z"], "meta": ["topic", "z"]}, {}, ["topic"]),
        ({"meta": ["topic", "y", "z"]}, {"heads": {"p": {"labels": "y"}, "q": {"labels": "z"}}}, ["topic"]),
    ],
)
def test_meta_excludes_label_columns(project, server, columns, keys, expected):
    path = project.write("d.csv", "text,topic,y,z\none,cars,a,a\ntwo,food,b,b\n")
    build_policy(project.write_policy(path, {"columns": {"state": "text"} | columns}, **keys))
    goldspec.run("p.yaml", "m", server.url, prompt={"user": "{{ meta | list | tojson }}"})
    assert json.loads(get_contents(server)[0][0]) == expected


@pytest.mark.parametrize("column", ["gold", "$.gold.name", "$['gold']"])
def test_meta_excludes_paths_to_nested_label(project, server, column):
    path = project.write("d.jsonl", [{"text": name, "gold": {"name": name}} for name in "ab"])
    build_policy(
        project.write_policy(path, {"columns": {"state": "text", "labels": "gold.name", "meta": column}})
    )
    goldspec.run("p.yaml", "m", server.url, prompt={"user": "{{ meta }}"})
    assert get_contents(server) == [["{}"], ["{}"]]


def test_shots_by_selects_examples_with_row_value(project, server):
    build_splits(project)
    goldspec.run("p.yaml", "m", server.url, prompt=FREE_FORM | {"shots": 1, "shots_by": "topic"})
    cars, food = get_contents(server)
    assert cars in (["train 0", "a", "test 0"], ["train 1", "b", "test 0"])
    assert food == ["train 2", "a", "{{ 7 * 7 }} <b>"]


def test_shot_ids_keep_order_and_use_assistant_template(project, server):
    build_splits(project)
    keys = {"shot_ids": ["r1", "r0"], "assistant": "Answer: {{ answer }}", "answer_pattern": r"Answer: (\w)"}
    goldspec.run("p.yaml", "m", server.url, prompt=FREE_FORM | keys)
    assert get_contents(server)[0] == ["train 1", "Answer: b", "train 0", "Answer: a", "test 0"]
    assert " shots=2 pattern=" in goldspec.score("p.yaml", LOG)["signature"]


def test_answer_pattern_change_updates_statuses_without_requests(project, server):
    build_splits(project)
    for pattern, ok_count, wrong_ids in [
        (r"Answer: (\w)", 2, ["t1"]),
        (None, 0, ["t0", "t1"]),
        (r"Final: (\w)", 2, ["t0"]),
    ]:
        summary = goldspec.run("p.yaml", "m", server.url, prompt=FREE_FORM | {"answer_pattern": pattern})
        result = goldspec.score("p.yaml", LOG, errors=2)
        assert (summary["statuses"]["ok"], result["statuses"]["ok"]) == (ok_count, ok_count)
        assert [line["status"] for line in read_json_lines(LOG)].count("ok") == ok_count
        assert [row["id"] for row in result["wrong_labels"]] == wrong_ids
        assert result.get("answer_pattern") == pattern
    assert len(server.requests) == 2
    overridden = goldspec.score("p.yaml", LOG, errors=2, answer_pattern=r"Answer: (\w)")
    assert [row["id"] for row in overridden["wrong_labels"]] == ["t1"]


def test_numbers_under_custom_prompt_are_rejected_if_they_may_be_indexes(project):
    path = project.write("d.jsonl", [{"text": "1 + 1?", "options": ["2", "1"], "label": "A"}])
    build_policy(
        project.write_policy(path, {"columns": {"state": "text", "labels": "label", "options": "options"}})
    )
    user = "{{ state.text }}{% for text in state.options.values() %} {{ loop.index }}) {{ text }}{% endfor %}"
    with serve_endpoint(lambda prompt: make_completion("1")) as server:
        goldspec.run("p.yaml", "m", server.url, prompt=FREE_FORM | {"user": user})
    assert get_contents(server) == [["1 + 1? 1) 2 2) 1"]]
    assert "an option's text or an option's index" in get_error_message(goldspec.score, "p.yaml", LOG)


def test_dry_run_prints_first_request_and_count_without_sending(project, server):
    build_splits(project, prompt=FREE_FORM)
    arguments = ["run", "p.yaml", "--model", "m", "--dry-run"]
    result = project.run(*arguments, "--json")
    assert (result.status, result.json["p"]["missing"]) == (0, 2)
    assert project.run(*arguments, "--base-url", server.url).out.endswith("p: 2 requests, none sent.\n")
    assert (server.requests, Path("runs").exists()) == ([], False)

    goldspec.run("p.yaml", "m", server.url, concurrency=1)
    assert server.requests[0] == result.json["p"]["request"]
    stored = Path(LOG).read_text().splitlines(keepends=True)[0] + '{"id": "t'
    project.write(LOG, stored)
    assert project.run(*arguments, "--base-url", server.url).out.endswith("p: 1 request, none sent.\n")
    assert Path(LOG).read_text() == stored


def test_function_takes_no_prompt_and_ignores_policy_prompt(project):
    build_splits(project, prompt={"shots": 100, "answer_pattern": "A: (.+)"})
    assert goldspec.run("p.yaml", lambda state: "a", name="f")["statuses"]["ok"] == 2
    assert "only the state" in get_error_message(goldspec.run, "p.yaml", len, prompt={"system": "x"})


@pytest.mark.parametrize(
    ("head", "cells", "expected"),
    [
        ({"type": "number"}, ["18", "2.5"], "A: 18"),
        ({"type": "noul"}, ["yes", "no"], "A: true"),
        ({"type": "set"}, ["a,b", "b"], 'A: ["a", "b"]'),
        ({"type": "text"}, ["New York", "Rome"], "A: New York"),
    ],
)
def test_example_reply_scores_as_correct_under_pattern(project, head, cells, expected):
    rows = {"train": [("x", cells[0])], "test": [("y", cells[0]), ("z", cells[1])]}
    build_policy(project.write_splits(rows=rows, head=head))
    prompt = {"shots": 1, "assistant": "A: {{ answer }}", "answer_pattern": "A: (.+)"}
    with serve_endpoint(lambda prompt: make_completion(f"Thinking.\n{expected}")) as server:
        assert "structured_output" in get_error_message(
            goldspec.run, "p.yaml", "m", server.url, prompt=prompt
        )
        goldspec.run("p.yaml", "m", server.url, prompt=FREE_FORM | prompt)
    assert get_contents(server)[0] == ["x", expected, "y"]
    assert [row["text"] for row in goldspec.score("p.yaml", LOG, errors=2)["wrong_labels"]] == ["z"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ([{"role": "user"}], "prompt= must be a path or a mapping, not a list."),
        ({"user": "{state.topic}"}, "such as {{ state.topic }}."),
    ],
)
def test_invalid_prompt_argument_names_remedy(project, prompt, expected):
    file = project.write("test.jsonl", [dict(zip(FIELDS, row, strict=True)) for row in TEST])
    conversion = goldspec.convert(
        project.write_policy(file, {"columns": WITH_ID | {"state": ["topic", "text"]}})
    )
    assert expected in get_error_message(goldspec.run, conversion, "m", prompt=prompt, dry_run=True)
