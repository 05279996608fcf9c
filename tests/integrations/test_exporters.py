"""Exported files, checked without the target tools. tests/consumers runs those."""

import json
import runpy
from pathlib import Path
from xml.etree import ElementTree

import datasets
import pytest
import yaml

import goldspec
from goldspec.heads.choice import ChoiceHead
from goldspec.integrations import EXPORTS
from goldspec.pipeline.task import Task
from helpers import WITH_ID, generate_id, get_error_message, read_json_lines

ALL_TARGETS = ["huggingface", "inspect", "lm-eval", "typevet", "frameit"]


def test_huggingface_export_loads_with_datasets(project):
    rows = {"train": [("2020-01-01", "no"), ("2020-01-02", "1")], "test": [("{{ x }}", "yes")]}
    policy = project.write_splits(
        {"license": "Apache-2.0"}, rows, enum=["yes", "no", "1"], exports=["huggingface"]
    )
    directory = goldspec.convert(policy).write() / "exports/huggingface"
    dataset = datasets.load_dataset(str(directory), cache_dir=str(project.directory / "cache"))
    assert dataset["train"].features["label"].names == ["yes", "no", "1"]
    assert dataset["train"].to_dict() == {
        "id": [generate_id(text, "train") for text, _ in rows["train"]],
        "text": ["2020-01-01", "2020-01-02"],
        "label": [1, 2],
    }
    assert dataset["test"][0]["text"] == "{{ x }}"
    assert (directory / "README.md").read_bytes().endswith(project.read_files()["p/reference.md"])


def test_huggingface_export_includes_spans(project):
    project.write("p.yaml", "extends: demo_crowd\nexports: [huggingface]")
    conversion = goldspec.convert("p.yaml")
    dataset = datasets.load_dataset(str(conversion.write() / "exports/huggingface"), cache_dir="cache")[
        "test"
    ]
    assert list(dataset["spans"]) == [row["spans"] for row in conversion.fixtures("test")]


def test_exports_put_instructions_in_data_and_not_in_code(project):
    keys = {
        "enum": {"a": "means {one}", "b": None},
        "head": {"question": 'Why """{{ so }}?'},
        "exports": ALL_TARGETS,
    }
    exports = goldspec.convert(project.write_labels(["b", "a"], **keys)).write() / "exports"
    instructions = 'Why """{{ so }}?\n- a: means {one}'
    sample, doc, record = (
        read_json_lines(exports / target / "test.jsonl")[0] for target in ("inspect", "lm-eval", "typevet")
    )
    assert (sample["input"], sample["choices"], sample["target"]) == (
        f"{instructions}\n\ntext: text 0",
        ["a", "b"],
        "B",
    )
    task = runpy.run_path(str(exports / "lm-eval/rows.py"))
    assert (task["format_prompt"](doc).startswith(sample["input"]), doc["label"]) == (True, 1)
    assert record["questions"] == [
        {"name": "label", "syntax": "Choice", "labels": ["a", "b"], "instructions": instructions}
    ]
    for code in ("inspect/task.py", "lm-eval/task.yaml", "lm-eval/rows.py"):
        assert "Why" not in (exports / code).read_text()


def test_frameit_writes_one_escaped_file_per_label(project):
    labels = ["../up", "a b", "a%20b"]
    directory = (
        goldspec.convert(project.write_labels(labels, exports=["frameit"])).write() / "exports/frameit/test"
    )
    tags = {
        file.name: [element.tag[0] for element in ElementTree.parse(file).getroot()]
        for file in directory.iterdir()
    }
    assert tags == {"%2E%2E%2Fup.xml": list("pnn"), "a%20b.xml": list("npn"), "a%2520b.xml": list("nnp")}


def test_check_covers_exported_files(project):
    conversion = goldspec.convert(project.write_labels(["a", "b"], exports=ALL_TARGETS))
    directory = conversion.write()
    assert {f"exports/{name}" for name in project.read_files("generated/p/exports")} <= conversion.manifest[
        "files"
    ].keys()
    assert goldspec.check("p.yaml") == []
    project.write("generated/p/exports/inspect/task.py", "edited")
    assert goldspec.check("p.yaml") == [
        f"{directory / Path('exports/inspect/task.py')}: edited since it was built."
    ]


@pytest.mark.parametrize("target", ["inspect", "lm-eval", "typevet"])
def test_exporter_rejects_unsupported_attributes(project, target):
    assert "cannot express" in get_error_message(
        goldspec.load, project.write("p.yaml", f"extends: demo_crowd\nexports: [{target}]")
    )


@pytest.mark.parametrize("target", ["inspect", "lm-eval"])
def test_harness_export_rejects_empty_test_split(project, target):
    policy = project.write_splits(
        rows={"train": [("x", "a"), ("y", "b")], "test": [("z", "a,b")]}, exports=[target]
    )
    assert "every row of test is dropped" in get_error_message(goldspec.convert(policy).write)


@pytest.mark.parametrize("span_type", ["m²", "a b='c'", "1st"])
def test_frameit_rejects_invalid_element_name(project, span_type):
    policy = project.write_policy(head={"attributes": [span_type]}, exports=["frameit"])
    assert "cannot be the name of an XML element" in get_error_message(goldspec.load, policy)


def test_typevet_rejects_over_24_choices_before_writing(project):
    policy = project.write_labels(
        [f"l{index}" for index in range(25)], head={"max_choices": 25}, exports=["typevet"]
    )
    assert "at most 24 choices" in project.run("build", policy).err
    assert project.read_files() == {}


def test_huggingface_card_invalidates_datasets_cache(project):
    for cells, labels in (("ab", [0, 1]), ("bab", [1, 0, 1])):
        directory = goldspec.convert(project.write_labels(cells, exports=["huggingface"])).write()
        dataset = datasets.load_dataset(str(directory / "exports/huggingface"), cache_dir="cache")
        assert list(dataset["test"]["label"]) == labels


def load_lm_eval_script(policy):
    return runpy.run_path(str(goldspec.convert(policy).write().resolve() / "exports/lm-eval/rows.py"))


def test_lm_eval_choices_are_prefix_free(project):
    task = load_lm_eval_script(project.write_labels(["order", "order_status"], exports=["lm-eval"]))
    assert task["get_choices"]({}) == ["order\n", "order_status\n"]


def test_lm_eval_loads_date_like_strings_as_text(project):
    project.write("d.csv", "id,text,label\n2020-01-01,x,2021-01-01\n2020-01-02,y,2021-01-02\n")
    task = load_lm_eval_script(project.write_policy("d.csv", {"columns": WITH_ID}, exports=["lm-eval"]))
    docs = task["load_splits"]()["test"]
    assert list(docs["id"]) == ["2020-01-01", "2020-01-02"]
    assert docs[0]["goldspec"]["labels"] == task["get_choices"](docs[0]) == ["2021-01-01", "2021-01-02"]


def test_lm_eval_export_size_is_additive_in_rows_and_labels(project):
    def measure_export_size(label_count):
        enum = {f"label {index}": "what it means" for index in range(label_count)}
        rows = {
            split: [(f"{split} {index}", "label 0") for index in range(300)] for split in ("train", "test")
        }
        goldspec.convert(
            project.write_splits(rows=rows, enum=enum, head={"max_choices": 999}, exports=["lm-eval"])
        ).write()
        return sum(map(len, project.read_files("generated/p/exports").values()))

    assert measure_export_size(300) < 2 * measure_export_size(3)


def test_huggingface_exports_set_as_class_label_list(project):
    directory = goldspec.convert(
        project.write_labels(["b,a", "[]"], head={"type": "set"}, exports=["huggingface"])
    ).write()
    dataset = datasets.load_dataset(str(directory / "exports/huggingface"), cache_dir="cache")["test"]
    assert (list(dataset["label"]), dataset.features["label"].feature.names) == ([[0, 1], []], ["a", "b"])


@pytest.mark.parametrize(
    ("licence", "expected_id", "name"),
    [
        (None, "unknown", None),
        ("Apache-2.0", "apache-2.0", None),
        ("CC BY-SA 4.0", "cc-by-sa-4.0", None),
        ("BSD-3-Clause", "bsd-3-clause", None),
        ("ODbL-1.0", "odbl", None),
        ("odc-by", "odc-by", None),
        ("PDDL", "pddl", None),
        ("GPL-3.0-only", "gpl-3.0", None),
        ("mit, cc0-1.0", ["cc0-1.0", "mit"], None),
        ("CC-BY-SA-2.0", "other", "cc-by-sa-2.0"),
        ("MIT, for research only", "other", "mit-for-research-only"),
        ("仅限研究", "other", "other"),
    ],
)
def test_huggingface_card_maps_licence_to_hub_id(project, licence, expected_id, name):
    policy = project.write_labels(["a", "b"], {"license": licence}, exports=["huggingface"])
    directory = goldspec.convert(policy).write() / "exports/huggingface"
    card = next(yaml.safe_load_all((directory / "README.md").read_text("utf-8").split("\n---\n")[0]))
    assert (card["license"], card.get("license_name")) == (expected_id, name)
    assert (directory / "LICENSE").exists() == ("license_link" in card) == bool(name)
    if name:
        assert (directory / card["license_link"]).read_text("utf-8").endswith(f": {licence}\n")


def test_bare_schema_string_levels_score_as_levels(project):
    head = {"type": "score", "name": "additionalProperties", "question": "How good?"}
    policy = project.write_labels([1, 2, 10], enum=[1, 2, 10], head=head)
    assert project.run("schema", policy, "--bare").json == {
        "title": "p",
        "type": "object",
        "properties": {
            head["name"]: {"type": "string", "enum": ["1", "2", "10"], "description": "How good?"}
        },
        "required": [head["name"]],
    }
    answers = [
        {"id": row["id"], "prediction": json.dumps({head["name"]: str(row["expected"][head["name"]])})}
        for row in read_json_lines(goldspec.convert(policy).write() / "test.jsonl")
    ]
    assert goldspec.score(policy, project.write("run.jsonl", answers))["accuracy"] == 1
    assert "--bare applies only" in project.run("schema", "--of-policies", "--bare").err


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_exporter_rejects_undeclared_head_type(project, target):
    class CustomHead(ChoiceHead):
        type = "custom"

    policy = goldspec.load(project.write_labels("ab"))
    head = object.__new__(CustomHead)
    [error] = EXPORTS[target].validate(Task(policy, {"label": head}))
    assert 'cannot express head type "custom"' in error


def test_frameit_exports_noul_without_declared_labels(project):
    goldspec.convert(project.write_labels(["yes", "no"], head={"type": "noul"}, exports=["frameit"])).write()
    assert list(project.read_files("generated/p/exports/frameit")) == ["test/yes.xml"]


def test_typevet_omits_absent_options_and_escapes_line_separators(project):
    rows = [{"text": "x\u2028", "options": list(options), "label": "A"} for options in ("pq", "pqr")]
    upstream = {"columns": {"state": "text", "labels": "label", "options": "options"}}
    policy = project.write_policy(project.write("test.jsonl", rows), upstream, exports=["typevet"])
    record, _ = read_json_lines(goldspec.convert(policy).write() / "exports/typevet/test.jsonl")
    assert record["state"] == {"text": "x\u2028", "options": {"A": "p", "B": "q"}}
