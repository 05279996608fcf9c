"""The documented recipes and `init` count only the submitted votes on one question."""

import json
import re
import shlex

import polars as pl
import pytest
import yaml

import goldspec
from goldspec.scaffold.presets import PRESET_DIRECTORY, match_preset
from goldspec.sources.formats.json_paths import format_value
from helpers import ROOT, get_error_message, get_text_gold_pairs

EXPECTED = [(f"the bus number {index} was late", ("sad", "glad")[index % 2]) for index in range(8)]
OPPOSITE = {"sad": "glad", "glad": "sad"}
STATUS = "label.responses.status"


def make_label_studio_annotation(label, was_cancelled=False):
    controls = [("label", label), ("first_impression", OPPOSITE[label]), ("second_guess", OPPOSITE[label])]
    result = [{"from_name": name, "type": "choices", "value": {"choices": [vote]}} for name, vote in controls]
    return {"was_cancelled": was_cancelled, "result": result}


def write_label_studio(project):
    tasks = [
        {
            "id": index,
            "data": {"text": text},
            "annotations": [make_label_studio_annotation(label)] * 2
            + [make_label_studio_annotation(OPPOSITE[label], True)] * 3,
        }
        for index, (text, label) in enumerate(EXPECTED)
    ]
    return project.write("d.json", json.dumps(tasks))


def make_argilla_records():
    records = [
        {
            "id": f"r{index}",
            "text": text,
            "label.responses": [OPPOSITE[label], label, OPPOSITE[label], OPPOSITE[label], label],
            STATUS: ["draft", "submitted", "discarded", "draft", "submitted"],
        }
        for index, (text, label) in enumerate(EXPECTED)
    ]
    return [
        *records,
        {"id": "r8", "text": "only a draft here", "label.responses": ["sad"], STATUS: ["draft"]},
        {"id": "r9", "text": "no response here", "label.responses": None, STATUS: None},
    ]


def write_argilla(project):
    return project.write("d.jsonl", make_argilla_records())


def write_argilla_parquet(project):
    pl.DataFrame(make_argilla_records()).write_parquet(project.directory / "d.parquet")
    return "d.parquet"


def write_argilla_csv(project):
    records = [{key: value and str(value) for key, value in row.items()} for row in make_argilla_records()]
    return project.write("d.csv", pl.DataFrame(records).write_csv().replace("', '", "' '"))


def write_mturk(project):
    rows = [
        f"H{index},W{worker},{status},{text},{OPPOSITE[label] if status == 'Rejected' else label}\n"
        for index, (text, label) in enumerate(EXPECTED)
        for worker, status in enumerate(["Approved", "Submitted", "Rejected", "Rejected", "Rejected"])
    ]
    header = "HITId,WorkerId,AssignmentStatus,Input.text,Answer.label,Approve,Reject\n"
    return project.write("d.csv", header + "".join(rows))


def make_result(control_type, value, name="label"):
    return {"from_name": name, "to_name": "text", "type": control_type, "value": value}


def write_tasks(project, results):
    """Write a Label Studio export. `results` has each task's list of submitted results."""
    tasks = [
        {
            "id": index,
            "data": {"text": text},
            "annotations": [{"was_cancelled": False, "result": result} for result in task_results],
        }
        for index, ((text, _), task_results) in enumerate(zip(EXPECTED, results, strict=False))
    ]
    return project.write("d.json", json.dumps(tasks))


def write_taxonomy(project):
    paths = {"sad": ["negative", "low", "sad"], "glad": ["glad"]}
    votes = [[OPPOSITE[label], label, label] for _, label in EXPECTED]
    return write_tasks(
        project, [[[make_result("taxonomy", {"taxonomy": [paths[vote]]})] for vote in row] for row in votes]
    )


def write_nested_argilla(project, first_status="completed", first_response_count=2):
    records = [
        {
            "fields": {"text": text},
            "id": f"r{index}",
            "status": "completed" if index else first_status,
            "responses": {
                "label": [{"value": label, "user_id": "u"}] * (2 if index else first_response_count)
            },
        }
        for index, (text, label) in enumerate(EXPECTED)
    ]
    return project.write("d.jsonl", records)


def write_crowdflower(project):
    rows = [f"{index},false,{label},0.{index},,{text}\n" for index, (text, label) in enumerate(EXPECTED)]
    return project.write("d.csv", "_unit_id,_golden,label,label:confidence,label_gold,text\n" + "".join(rows))


BUS_SPAN = make_result("labels", {"start": 4, "end": 7, "text": "bus", "labels": ["VEHICLE"]})
BUS_ENTITIES = [{"text": "bus", "type": "VEHICLE"}]


def write_label_studio_spans(project):
    relation = {"from_id": "a", "to_id": "b", "type": "relation", "labels": ["near"]}
    return write_tasks(project, [[[BUS_SPAN, relation]], [[]], [], [[BUS_SPAN]]])


def write_doccano(project, span=(4, 7, "VEHICLE"), column="label"):
    spans = {0: [span], 1: [], 3: [span]}
    rows = [
        {"id": index, "text": EXPECTED[index][0], column: spans[index], "Comments": []} for index in spans
    ]
    return project.write("d.jsonl", rows)


def write_doccano_relations(project):
    return write_doccano(
        project, {"id": 1, "label": "VEHICLE", "start_offset": 4, "end_offset": 7}, "entities"
    )


def write_reviews(project, make_row, accepted, rejected):
    """Write each text's gold with the status `accepted`, and its opposite with the status `rejected`."""
    rows = [
        {"text": text, **make_row(index, vote, status)}
        for index, (text, label) in enumerate(EXPECTED)
        for vote, status in [(OPPOSITE[label], rejected), (label, accepted)]
    ]
    return project.write("d.jsonl", rows)


def write_prodigy_choices(project):
    return write_reviews(
        project, lambda _, vote, status: {"accept": [vote], "answer": status}, "accept", "ignore"
    )


def write_prodigy_labels(project):
    return write_reviews(
        project, lambda _, vote, status: {"label": vote, "answer": status}, "accept", "reject"
    )


def write_prodigy_spans(project):
    spans = [{"start": 4, "end": 7, "token_start": 1, "token_end": 1, "label": "VEHICLE"}]
    rows = [
        {"text": text, "spans": [] if index == 1 else spans, "_view_id": "ner_manual", "answer": answer}
        for index, ((text, _), answer) in enumerate(
            zip(EXPECTED, ["accept", "accept", "ignore", "accept"], strict=False)
        )
    ]
    return project.write("d.jsonl", rows)


def write_argilla_1(project):
    def make_row(_, vote, status):
        return {"annotation": vote, "annotation_agent": "a", "multi_label": False, "status": status}

    return write_reviews(project, make_row, "Validated", "Discarded")


def write_crowdflower_full(project):
    def make_row(index, vote, status):
        return {"_unit_id": index, "_worker_id": vote, "_tainted": status, "label": vote, "label_gold": ""}

    return write_reviews(project, make_row, "false", "true")


EXPECTED_SPANS = [(EXPECTED[0][0], BUS_ENTITIES), (EXPECTED[1][0], []), (EXPECTED[3][0], BUS_ENTITIES)]
EXPORTS = [
    ("Label Studio choices or ratings", write_label_studio, EXPECTED),
    ("Label Studio taxonomy", write_taxonomy, EXPECTED),
    ("Label Studio spans", write_label_studio_spans, EXPECTED_SPANS),
    ("doccano spans", write_doccano, EXPECTED_SPANS),
    ("Argilla, flattened", write_argilla, EXPECTED),
    ("Argilla, flattened", write_argilla_parquet, EXPECTED),
    ("Argilla, flattened", write_argilla_csv, EXPECTED),
    ("Argilla, nested", write_nested_argilla, EXPECTED),
    ("MTurk batch", write_mturk, EXPECTED),
    ("CrowdFlower aggregate report", write_crowdflower, EXPECTED),
    ("CrowdFlower full report", write_crowdflower_full, EXPECTED),
    ("Prodigy choices", write_prodigy_choices, EXPECTED),
    ("Prodigy spans", write_prodigy_spans, EXPECTED_SPANS),
    ("Argilla 1", write_argilla_1, EXPECTED),
]


def read_documented_recipes():
    """Return each export's source keys and top-level keys, as docs/reading.md prints them."""
    section = (ROOT / "docs/reading.md").read_text("utf-8").split("## Annotation tools")[1].split("\n## ")[0]
    return {
        name: [yaml.safe_load("\n".join(re.findall("`(.*?)`", cell))) for cell in cells]
        for name, *cells in re.findall(r"(?m)^\| (.*?) \| (`.*?) \| (`.*?) \|$", section)
    }


def write_documented_policy(project, tool, file_name):
    source, other_keys = read_documented_recipes()[tool]
    policy = yaml.safe_dump({"upstream": {"files": file_name, **source}, "head": {}, **other_keys})
    return project.write("p.yaml", policy.replace("QUESTION", "label"))


def match_export(project, file_name, *labels):
    file = project.directory / file_name
    if file.suffix in (".csv", ".parquet"):
        sample = pl.read_csv(file) if file.suffix == ".csv" else pl.read_parquet(file)
    else:
        text = file.read_text("utf-8")
        rows = json.loads(text) if file.suffix == ".json" else map(json.loads, text.splitlines())
        sample = pl.DataFrame([{name: format_value("", cell) for name, cell in row.items()} for row in rows])
    return match_preset(sample, file_name, labels)


def test_documented_recipes_equal_preset_files():
    presets = [yaml.safe_load(file.read_text("utf-8")) for file in PRESET_DIRECTORY.glob("*.yaml")]
    assert read_documented_recipes() == {
        preset["name"]: [preset["source"], head if "mode" in (head := preset["head"]) else {"head": head}]
        for preset in presets
    }


@pytest.mark.parametrize(("tool", "write_export", "expected"), EXPORTS)
def test_documented_recipe_counts_only_submitted_votes(project, tool, write_export, expected):
    assert get_text_gold_pairs(write_documented_policy(project, tool, write_export(project))) == expected


@pytest.mark.parametrize(("tool", "write_export", "_"), EXPORTS)
def test_match_preset_identifies_export(project, tool, write_export, _):
    match = match_export(project, write_export(project))
    assert match.name == tool
    assert [column.rpartition(".")[2] for column in match.state] == ["text"]


@pytest.mark.parametrize("label", ["sad", ["sad", "glad"], [1, 2, 3], [["a", "b", "c"]], []])
def test_match_preset_ignores_other_tables(label):
    assert match_preset(pl.DataFrame({"text": ["a"], "label": [label]}), "d.jsonl") is None


def test_match_preset_returns_head_per_control(project):
    assert {
        name: votes[0] for name, votes in match_export(project, write_label_studio(project)).votes.items()
    } == {
        "label": ["sad", "sad"],
        "first_impression": ["glad", "glad"],
        "second_guess": ["glad", "glad"],
    }


def test_match_preset_escapes_question_name(project):
    file_name = write_tasks(project, [[[make_result("rating", {"rating": 4}, "it's good")]]])
    assert match_export(project, file_name).votes == {"it's good": [["4"]]}


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([[[BUS_SPAN], [BUS_SPAN]]], "several annotators' spans"),
        ([[[make_result("choices", {"choices": ["a", "b"]})]] * 2], "several label sets"),
        ([[[make_result("taxonomy", {"taxonomy": [[root, "other"]]})]] for root in "ab"], "equally named"),
    ],
)
def test_match_preset_rejects_answers_that_would_merge(project, results, expected):
    assert expected in get_error_message(match_export, project, write_tasks(project, results))


def test_vote_filter_requires_one_status_per_vote(project):
    project.write("d.jsonl", [make_argilla_records()[0] | {STATUS: ["submitted"]}])
    assert "row 1: the label cell's vote count is 5" in get_error_message(
        get_text_gold_pairs, write_documented_policy(project, "Argilla, flattened", "d.jsonl")
    )


@pytest.mark.parametrize(("status", "response_count"), [("pending", 2), ("completed", 3)])
def test_init_rejects_nested_argilla_export_with_possible_drafts(project, status, response_count):
    file_name = write_nested_argilla(project, status, response_count)
    assert "flatten=True" in get_error_message(goldspec.init, file_name)


@pytest.mark.parametrize(
    ("write_export", "expected"),
    [(write_export, expected) for _, write_export, expected in EXPORTS[1:]]
    + [(write_doccano_relations, EXPECTED_SPANS)],
)
def test_init_counts_only_submitted_votes(project, write_export, expected):
    fixtures = goldspec.convert(project.write("p.yaml", goldspec.init(write_export(project)))).fixtures(
        "test"
    )
    assert [(*row["state"].values(), *row["expected"].values()) for row in fixtures] == expected


def get_init_golds(project, *arguments):
    policy = project.write("p.yaml", project.run("init", *arguments).out)
    return [fixture["expected"] for fixture in goldspec.convert(policy).fixtures("test")]


def test_init_writes_head_per_label_studio_control(project):
    assert get_init_golds(project, write_label_studio(project)) == [
        {"label": label, "first_impression": OPPOSITE[label], "second_guess": OPPOSITE[label]}
        for _, label in EXPECTED
    ]


def test_init_reads_spans_and_choices(project):
    results = [[[BUS_SPAN, make_result("choices", {"choices": [label]}, "mood")]] for _, label in EXPECTED]
    assert get_init_golds(project, write_tasks(project, results)) == [
        {"mood": label, "label": BUS_ENTITIES} for _, label in EXPECTED
    ]


def test_init_writes_set_head_for_multiple_choices(project):
    choices = [["bus", "late"], ["bus"], ["late"]] * 2
    results = [[[make_result("choices", {"choices": labels})]] for labels in choices]
    assert get_init_golds(project, write_tasks(project, results)) == [
        {"labels": labels} for labels in choices
    ]


def test_init_writes_head_per_mturk_answer_except_comments(project):
    rows = [
        f"H{index},W{worker},Approved,{text},{label},{OPPOSITE[label]},a comment on {index} by {worker}\n"
        for index, (text, label) in enumerate(EXPECTED)
        for worker in range(2)
    ]
    header = "HITId,WorkerId,AssignmentStatus,Input.text,Answer.mood,Answer.tone,Answer.comment\n"
    assert get_init_golds(project, project.write("d.csv", header + "".join(rows))) == [
        {"mood": label, "tone": OPPOSITE[label]} for _, label in EXPECTED
    ]


def test_init_suggests_each_argilla_question_alone(project):
    tone = {"tone.responses": ["calm", "rude"], "tone.responses.status": ["draft", "submitted"]}
    project.write("d.jsonl", [record | tone for record in make_argilla_records()])
    suggestions = [shlex.split(line) for line in project.run("init", "d.jsonl").err.splitlines()[1:]]
    assert suggestions == [["--labels", "label"], ["--labels", "tone"]]
    assert get_init_golds(project, "d.jsonl", *suggestions[0]) == [{"label": label} for _, label in EXPECTED]


def test_init_suggests_both_readings_of_prodigy_labels(project):
    lines = project.run("init", write_prodigy_labels(project)).err.splitlines()[1:]
    labels, answers = (get_init_golds(project, "d.jsonl", *shlex.split(line)) for line in lines)
    assert labels == [{"label": label} for _, label in EXPECTED]
    assert answers == [{"label": "reject"}, {"label": "accept"}] * 8


def test_init_filters_rejected_mturk_work_outside_sample(project):
    header = "HITId,WorkerId,AssignmentStatus,Input.text,Answer.label\n"
    train = [f"H{index},W1,Approved,{text},{label}\n" for index, (text, label) in enumerate(EXPECTED)]
    project.write("d/train.csv", header + "".join(train))
    project.write("d/test.csv", f"{header}T1,W1,Approved,one text,sad\nT2,W1,Rejected,another text,sad\n")
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init("d"))) == [("one text", "sad")]
