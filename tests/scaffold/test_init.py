import json
import subprocess

import polars as pl
import pytest
import xlsxwriter
import yaml

import goldspec
from helpers import COMMAND, get_text_gold_pairs

TEXTS = ["the first long text", "a second long text", "and the third text", "then a fourth text"]


def write_inferred_policy(project, source):
    text = goldspec.init(source)
    project.write("elsewhere/p.yaml", text)
    return text


@pytest.mark.parametrize(
    ("header", "row_template", "labels"),
    [
        ("id,text,label\n", "{index},{text},{label}\n", ["yes", "no"]),
        ("id,text,label\n", "7,{text},{label}\n", ["a: b", "#c"]),
        ("Report\n\nAntwort;Wer;Art\n", "{text};w{index};{label}\n", ["é", "010"]),
        ("", "{text}\t{label}\tk{index}\n", ["0", "1"]),
        ("", "{label}|{text}\n", ["ham", "spam"]),
        ("Class Index,Title,Description\n", "{label},t{index},{text}\n", ["1", "2"]),
        ("text,label\n", '{text},"{label}"\n', ["Yes, often", "Yes, at times"]),
        (
            "Timestamp,What did you think of it?,Mood\n",
            "1/{index}/2024 10:00,{text},{label}\n",
            ["Up", "Down"],
        ),
        ("text,category\n", '{text},"{label}"\n', ["Food, drink", "Travel"]),
    ],
)
def test_init_infers_delimited_layout(project, header, row_template, labels):
    rows = list(zip(TEXTS, labels * 2, strict=True))
    project.write(
        "my data [1].csv",
        header
        + "".join(
            row_template.format(index=index, text=text, label=label)
            for index, (text, label) in enumerate(rows)
        ),
    )
    write_inferred_policy(project, "my data [1].csv")
    assert get_text_gold_pairs("elsewhere/p.yaml") == rows


def test_policy_lists_label_counts_and_drops_leaks(project):
    for split in ("train", "dev"):
        project.write(
            f"data/{split}.jsonl",
            [{"text": text, "tags": tags} for text, tags in zip(TEXTS, ["a", "a;b", "a", "b"], strict=True)],
        )
    text = write_inferred_policy(project, "data")
    assert text.startswith("# yaml-language-server: $schema=file://")
    assert "  - a  # 6\n  - b  # 4\n" in text
    assert yaml.safe_load(text)["leaks"] == "drop"


def test_policy_with_over_24_labels_builds(project):
    text = write_inferred_policy(
        project,
        project.write("d.jsonl", [{"text": f"text {index}", "label": f"l{index}"} for index in range(30)]),
    )
    assert "# prune: [" in text
    assert len(get_text_gold_pairs("elsewhere/p.yaml")) == 30


@pytest.mark.parametrize("test_csv", ["text,label\nz,\n", "text\nz\n"])
def test_policy_excludes_unlabelled_split_and_lists_skipped_files(project, test_csv):
    project.write("data/eval.csv", "")
    project.write("data/train.csv", "text,label\nx,a\ny,b\n")
    project.write("data/test.csv", test_csv)
    assert "(no split in the name): eval.csv" in write_inferred_policy(project, "data")
    assert yaml.safe_load(write_inferred_policy(project, "data"))["upstream"]["splits"] == {"train": "train"}


@pytest.mark.parametrize(
    ("content", "comment"),
    [
        ("text,label,split\nx,a,train\ny,b,train\n", "available for state or meta: split\n"),
        ("text,label\nx,a\ny,b\n", "# holdout: {test: 0.2}"),
    ],
)
def test_policy_comments_list_assumptions_and_omissions(project, content, comment):
    assert comment in write_inferred_policy(project, project.write("train.csv", content))


def test_other_sheets_are_listed_and_selectable(project):
    with xlsxwriter.Workbook("d.xlsx") as workbook:
        pl.DataFrame({"Read me": ["Label each row."]}).write_excel(workbook, "Help")
        pl.DataFrame({"text": ["x", "y"], "label": ["a", "b"]}).write_excel(workbook, "Rows")
    assert '--sheet can select "Rows"' in project.run("init", "d.xlsx").err
    text = project.run("init", "d.xlsx", "--sheet", "Rows").out
    assert 'selectable with "sheet": Help' in text
    assert get_text_gold_pairs(project.write("p.yaml", text)) == [("x", "a"), ("y", "b")]


def test_init_finds_nested_text_and_labels(project):
    rows = [
        {"answers": [{"label": label}], "data": {"text": "x"}, "n": index} for index, label in enumerate("ab")
    ]
    write_inferred_policy(project, project.write("d.jsonl", rows))
    assert get_text_gold_pairs("elsewhere/p.yaml") == [("x", "a"), ("x", "b")]


def test_init_infers_attributes_from_gold_xml(project):
    file = project.write("g.xml", "<a><positive>a <Food>pie</Food></positive><negative>b</negative></a>")
    assert yaml.safe_load(write_inferred_policy(project, file))["head"]["attributes"] == ["Food"]
    assert get_text_gold_pairs("elsewhere/p.yaml") == [("a pie", "positive"), ("b", "negative")]


def test_paths_are_relative_to_redirected_stdout(project):
    project.write("d.csv", "text,label\nx,a\ny,b\n")
    with (project.directory / project.write("specs/p.yaml", "")).open("w") as policy:
        subprocess.run([*COMMAND, "init", "d.csv"], stdout=policy, check=True)
    assert get_text_gold_pairs("specs/p.yaml") == [("x", "a"), ("y", "b")]


def test_init_reports_invalid_input(project):
    assert "absent.csv: cannot be read" in project.run("init", "absent.csv").err
    assert "cannot infer the label column" in project.run("init", project.write("d.csv", "text\nx\ny\n")).err
    assert "not a text encoding" in project.run("init", "d.csv", "--encoding", "nope").err
    assert "With init, use --encoding" in project.run("init", project.write("d.csv", b"\xe9")).err


def test_init_suggests_flag_only_for_matching_error(project):
    assert "use --quoting" in project.run("init", project.write("d.csv", 'text,label\n"x" y,a\n')).err
    assert "With init" not in project.run("init", project.write("d.csv", "encoding\nx\ny\n")).err


def test_init_skips_binary_columns(project):
    table = {"image": [{"bytes": b"\xff"}] * 2, "raw": b"\xff", "text": ["x", "y"], "label": ["a", "b"]}
    pl.DataFrame(table).write_parquet("d.parquet")
    write_inferred_policy(project, "d.parquet")
    assert get_text_gold_pairs("elsewhere/p.yaml") == [("x", "a"), ("y", "b")]


def test_init_accepts_directory_as_string(project):
    text = goldspec.init(project.write("d.csv", "text,label\nx,a\ny,b\n"), folder=".")
    assert yaml.safe_load(text)["upstream"]["files"] == {"test": "d.csv"}


def make_rows(**columns):
    """Return 12 rows. A list in `columns` is cycled, and a string is formatted with the row index."""
    return [
        {
            name: values.format(index) if isinstance(values, str) else values[index % len(values)]
            for name, values in columns.items()
        }
        for index in range(12)
    ]


TEXT_TEMPLATE = "this is text number {}"


@pytest.mark.parametrize(
    ("rows", "suggestions"),
    [
        (
            make_rows(text=TEXT_TEMPLATE, why="since it is number {}", label=["a", "b"]),
            ["--state text", "--state text --state why"],
        ),
        (
            make_rows(
                text=[f"text number {index // 2}" for index in range(12)],
                on=["food", "price"],
                label=[*"abba"],
            ),
            ["--state text", "--state text --state on"],
        ),
        (
            make_rows(
                item=[1, 2, 3], text=["x y", "y z", "z x"], worker="w{}", response=[0, 1], gold=[0, 1, 1]
            ),
            ["--labels response", "--labels gold"],
        ),
        (
            make_rows(text=TEXT_TEMPLATE, label=["a", "b"], answer=["accept", "accept", "reject"]),
            ["--labels label", "--labels answer --state text --state label"],
        ),
        (
            make_rows(
                text=TEXT_TEMPLATE, mood=["a", "b"], new=[0, 0, 1], paid=[0, 1, 0, 0], seen=[1, 1, 0, 0]
            ),
            ["--labels mood", "--labels new --labels paid --labels seen"],
        ),
    ],
)
def test_ambiguous_columns_produce_working_suggestions(project, rows, suggestions):
    result = project.run("init", project.write("d.jsonl", rows))
    assert (result.status, result.out, sorted(line.strip() for line in result.err.splitlines()[1:])) == (
        2,
        "",
        sorted(suggestions),
    )
    for flags in suggestions:
        policy = project.write("p.yaml", project.run("init", "d.jsonl", *flags.split()).out)
        assert project.run("build", policy).status == 0


def test_ambiguous_delimiter_produces_suggestions(project):
    project.write(
        "d.txt", "".join(f"well, {text};{label}\n" for text, label in zip(TEXTS, "abab", strict=True))
    )
    assert "--delimiter ';'" in project.run("init", "d.txt").err
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init("d.txt", delimiter=";")))[0] == (
        f"well, {TEXTS[0]}",
        "a",
    )


@pytest.mark.parametrize(
    "leak",
    [
        {"rationale": "the reason for row {}"},
        {"meaning": ["this one is bad news", "this one is good news"]},
        {"prompt": [f"is it good or not? {index} {'ab'[index % 2]}" for index in range(12)]},
    ],
)
def test_state_excludes_label_leaks(project, leak):
    policy = goldspec.init(project.write("d.jsonl", make_rows(text=TEXT_TEMPLATE, label=["a", "b"], **leak)))
    assert yaml.safe_load(policy)["upstream"]["columns"] == {"state": "text", "labels": "label"}


@pytest.mark.parametrize(
    ("column", "cells", "head", "enum"),
    [
        ("stars", [3, 1, 2], "score", ["1", "2", "3"]),
        ("label", [5, 4, 3, 2, 1], "score", ["1", "2", "3", "4", "5"]),
        ("class", [5, 4, 3, 2, 1], "choice", ["1", "2", "3", "4", "5"]),
        (
            "label",
            ["positive", "very negative", "negative"],
            "score",
            ["very negative", "negative", "positive"],
        ),
        ("label", ["a", "b", "NA", "-"], "choice", ["a", "b"]),
        ("label", ["EU", "NA"], "choice", ["EU", "NA"]),
        ("label", ["a", "b", "a#b"], "set", ["a", "b"]),
        ("label", ["C#", "F#"], "choice", ["C#", "F#"]),
        ("label", ["a|b", "b|c", "a"], "set", ["a", "b", "c"]),
    ],
)
def test_init_infers_head_and_enum_from_labels(project, column, cells, head, enum):
    policy = yaml.safe_load(
        goldspec.init(project.write("d.jsonl", make_rows(text=TEXT_TEMPLATE, **{column: cells})))
    )
    assert (policy["head"]["type"], policy["enum"]) == (head, enum)


def test_command_previews_fixtures_and_function_prints_nothing(project, capsys):
    project.write("d.jsonl", make_rows(key="k{}", text=TEXT_TEMPLATE, label=["a", "b"]))
    assert project.run("init", "d.jsonl", "--id", "key").err.splitlines() == [
        "Inferred:",
        "  state: text (override with --state)",
        "  choice head: label (override with --labels)",
        "  id: key (override with --id)",
        "Example fixtures:",
        '{"id": "k0", "state": {"text": "this is text number 0"}, "expected": {"label": "a"}}',
        '{"id": "k1", "state": {"text": "this is text number 1"}, "expected": {"label": "b"}}',
    ]
    goldspec.init("d.jsonl", state="text", labels=["label"])
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (
            make_rows(text=TEXT_TEMPLATE, unclear=[True, False], **{name: [0, 1, 0] for name in "abcde"}),
            {"state": "text", "labels": [*"abcde"]},
        ),
        (
            make_rows(title="Hill {}", content=TEXT_TEMPLATE, label=["a", "b"]),
            {"state": ["title", "content"], "labels": "label"},
        ),
        (
            make_rows(question=TEXT_TEMPLATE, opa="x{}", opb="y{}", cop=[1, 2], field=["ear", "eye", "skin"]),
            {"state": ["question"], "options": ["opa", "opb"], "labels": "cop"},
        ),
    ],
)
def test_init_infers_column_roles(project, rows, columns):
    assert yaml.safe_load(goldspec.init(project.write("d.jsonl", rows)))["upstream"]["columns"] == columns


def test_init_infers_headerless_title_and_split_from_file_name(project):
    rows = "".join(f"{index % 2 + 1},Hill {index},{TEXT_TEMPLATE.format(index)}\n" for index in range(12))
    upstream = yaml.safe_load(goldspec.init(project.write("task6-trainingdata.csv", rows)))["upstream"]
    assert (list(upstream["files"]), upstream["columns"]["state"]) == (["train"], ["text1", "text2"])


def test_json_directories_and_per_row_keys_are_not_labels(project):
    for name in ("high/1", "high/2", "middle/1", "middle/2"):
        project.write(f"exams/{name}.txt", f'{{"article": "{name}", "answers": ["A"]}}')
    assert "contains JSON" in project.run("init", "exams").err
    rows = [
        {"question": TEXT_TEMPLATE.format(index), "marks": {f"x {index}": 1, f"y {index}": 0}}
        for index in range(12)
    ]
    assert "cannot infer the label column" in project.run("init", project.write("d.jsonl", rows)).err


def test_policy_excludes_unlabelled_split_of_json_document(project):
    document = {
        "train": make_rows(text=TEXT_TEMPLATE, label=["a", "b"]),
        "test": make_rows(text=TEXT_TEMPLATE, label=[""]),
    }
    policy = yaml.safe_load(goldspec.init(project.write("d.json", json.dumps(document))))
    assert policy["upstream"]["splits"] == {"train": "train"}


@pytest.mark.parametrize("extension", [".bz2", ".xz"])
def test_unsupported_compression_is_reported(project, extension):
    error = project.run("init", project.write(f"d.csv{extension}", b"\xfd7zXZ")).err
    assert f"{extension} compression is not supported. Decompress the file" in error
    assert "encoding" not in error
