import json

import pytest
import yaml
from jsonschema import Draft202012Validator

import goldspec
from helpers import ROOT, get_error_message

BASE = "upstream: {files: d.csv, columns: {state: text, labels: label}}\nhead: {}\n"


def test_load_reports_all_errors_with_location_and_suggestion(project):
    project.write(
        "p.yaml",
        "extends: go_emotions\nmode: strcit\nprnue: []\nprune: [greif, nervousness, pride, relief]\n",
    )
    assert sorted(get_error_message(goldspec.load, "p.yaml").splitlines()) == [
        'p.yaml:2:7: mode cannot be "strcit". Did you mean "strict"?',
        'p.yaml:3:1: a policy has no key "prnue". Did you mean "prune"?',
        'p.yaml:4:9: prune lists "greif", which upstream does not have. Did you mean "grief"?',
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mode: strict\nmode: agree", 'p.yaml:4:1: "mode" is also on line 3'),
        ("cap: {test: 1, test: 2}", '"test" is also on line 3'),
        ("enum: [joy, Joy, b]", 'enum lists "Joy" twice'),
        ("about: !!python/object/apply:os.getcwd []", "Remove the tag"),
        ("about: !!str x", "Remove the tag"),
        ("prune: grief", 'prune must be "*" or a list or a mapping, not "grief"'),
        ("prune: [a, {b: c}]", "prune must be text, not a mapping"),
        ("sample: {test: 0}", "sample.test must be at least 1, not 0"),
        ("sample: {test: 1.5}", "must be an integer"),
        ("cap: {test: smalest}", 'Did you mean "smallest"?'),
        ("neutral: {label: a}", 'neutral needs the key "colabel"'),
        ("neutral: {label: a, colabel: remove}\nmode: majority", "would override the vote"),
        ("mode: {name: strict, priority: [a]}", 'mode strict has no option "priority"'),
        ("mode: threshold", "needs bands"),
        ("mode: {name: threshold, bands: {a: {below: 2}, b: {at_least: 1}}}", "overlap"),
        ("mode: {name: threshold, bands: {a: {at_least: 2, below: 2}, b: {below: 1}}}", "is empty"),
        ("map: {x: [a], y: [a]}", "more than one label"),
        ("holdout: {a: 0.5, b: 0.5}", "less than 1"),
        ("holdout: {../up: 0.5}", "cannot name a split"),
        ("holdout: {Dropped: 0.5}", "another output has that name"),
        ("confidence: {label: 0.5}", "needs columns.confidence"),
        ("exports: [inspekt]", 'Did you mean "inspect"?'),
        ("cap:\n\ttest: 1", "A tab"),
        ("about: [unclosed", "not valid YAML"),
        ("? [a]\n: b", "a key must be a name"),
        ("extends: go_emotion", 'Did you mean "go_emotions"?'),
        ("extends: p.yaml", "circular extends: p.yaml -> p.yaml."),
    ],
)
def test_load_rejects_invalid_policy(project, text, message):
    assert message in get_error_message(goldspec.load, project.write("p.yaml", BASE + text))


@pytest.mark.parametrize(
    ("upstream", "message"),
    [
        ({"columns": {"state": ["text", " Label"], "labels": "label"}}, "would show a model the labels"),
        ({"columns": {"state": "row", "labels": "row.label"}}, "would show a model the labels"),
        ({"columns": {"state": ["*"], "labels": "label"}}, "cannot name a field"),
        ({"hub": "a/b"}, "hub or files, not both"),
        ({"encoding": "rot13"}, "not a text encoding"),
        ({"delimiter": "\\t"}, "one ASCII character"),
        ({"splits": {"a": "train", "b": "train"}}, "twice"),
        ({"files": {"../x": "d.csv"}}, "cannot name a split"),
    ],
)
def test_load_rejects_invalid_source(project, upstream, message):
    assert message in get_error_message(goldspec.load, project.write_policy(upstream=upstream))


def test_yaml_labels_are_not_type_converted(project):
    project.write("p.yaml", BASE + "enum: [yes, no, off, 010, 1.10, null, 2020-01-01]")
    enum = goldspec.schema("p.yaml")["properties"]["label"]["enum"]
    assert enum == ["yes", "no", "off", "010", "1.10", "null", "2020-01-01"]
    assert goldspec.load(project.write("p.yaml", BASE + "map: {1: no, on: 2.0}")).get("map") == {
        "1": "no",
        "on": "2.0",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_load_accepts_bom_and_crlf(project, encoding):
    project.write("p.yaml", (BASE + "enum: [é, b]\n").replace("\n", "\r\n").encode(encoding))
    assert goldspec.schema("p.yaml")["properties"]["label"]["enum"] == ["é", "b"]


def test_extends_replaces_values_and_null_removes_them(project):
    project.write("base/d.csv", "text,label\nx,a\ny,b\nz,c\n")
    project.write("base/p.yaml", BASE.replace("{}", "{name: kind, question: Q}") + "about: A\nprune: [c]")
    project.write("child.yaml", "extends: base/p.yaml\nhead: {name: sort}\nprune: null")
    conversion = goldspec.convert("child.yaml")
    assert conversion.fixtures("test")[2]["expected"] == {"sort": "c"}
    assert (conversion.policy.get("about"), conversion.converted.head.question) == (None, "Q")


@pytest.mark.parametrize(
    ("head", "expected", "question"),
    [
        ("{question: New}", {"spam": False}, "New"),
        ("{question: null, name: null}", {"label": False}, "Which label fits?"),
        ("{type: choice}", {"spam": "ham"}, "Old"),
    ],
)
def test_extends_merges_head_by_key(project, head, expected, question):
    project.write_labels(
        ["ham", "spam"], head={"type": "noul", "name": "spam", "positive": "spam", "question": "Old"}
    )
    conversion = goldspec.convert(project.write("child.yaml", f"extends: p.yaml\nhead: {head}"))
    assert (conversion.fixtures("test")[0]["expected"], conversion.converted.head.question) == (
        expected,
        question,
    )


def test_merged_head_error_is_located_in_defining_file(project):
    project.write("parent.yaml", BASE.replace("{}", "{type: nool}"))
    child = project.write("p.yaml", "extends: parent.yaml\nhead: {nmae: x}")
    locations = [line.split(": ")[0] for line in get_error_message(goldspec.load, child).splitlines()]
    assert sorted(locations) == ["p.yaml:2:8", "parent.yaml:2:14"]


def test_inherited_error_is_located_in_parent(project):
    project.write("parent.yaml", BASE + "leaks: dorp")
    assert get_error_message(goldspec.load, project.write("p.yaml", "extends: parent.yaml")).startswith(
        "parent.yaml:3:8:"
    )


def test_published_schema_is_current_and_accepts_bundled_policies():
    published = json.loads((ROOT / "generated/policy.schema.json").read_bytes())
    assert published == goldspec.policy_schema()
    Draft202012Validator.check_schema(published)
    validator = Draft202012Validator(published)
    for file in (ROOT / "specs").glob("*.yaml"):
        validator.validate(yaml.safe_load(file.read_bytes()))
    assert validator.is_valid(yaml.safe_load(BASE + "enum: [yes, 1]"))
    assert not validator.is_valid({"extends": "demo", "mode": "strcit"})
    assert not validator.is_valid({"mode": "strict"})


def test_load_accepts_mapping(project):
    project.write("d.csv", "0,label\nx,null\ny,010\n")
    upstream = {"files": project.directory / "d.csv", "columns": {"state": "0", "labels": 1}}
    policy = goldspec.load(
        {"extends": "demo", "upstream": upstream, **dict.fromkeys(["neutral", "prune", "enum"])}, "mine"
    )
    assert [row["expected"] for row in goldspec.convert(policy).fixtures("test")] == [
        {"emotion": "null"},
        {"emotion": "010"},
    ]
    assert goldspec.convert(policy).write().name == "mine"
    assert get_error_message(goldspec.load, {"extends": "demo", "mode": "strcit"}).startswith(
        "policy.yaml: mode cannot be"
    )
