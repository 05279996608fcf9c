"""`score_rows`, the files of `--rows`, and the changed rows and cost chart of `compare`."""

import csv
import json
import re
from pathlib import Path

import polars as pl
import pytest
import python_calamine

import goldspec
from goldspec.analysis.review_sheet import write_sheet
from goldspec.reporting.html import render_comparison_page
from goldspec.table import file_writer
from helpers import WITH_ID, get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint

COLUMNS = ["run", "policy", "id", "head", "repeat", "state", "expected", "prediction", "is_correct", "status"]
TEXTS = [
    "=1+1",
    "@SUM(A1)",
    "'=x",
    "-5",
    "007",
    "https://example.com/a",
    "<r>a&b</r>",
    'é,"😀"\nx',
    "_x0041_",
]


def write_build(project, golds="abab", texts=None, **keys):
    texts = texts or [f"text {index}" for index in range(len(golds))]
    rows = [{"id": f"0{index}", "text": texts[index], "label": gold} for index, gold in enumerate(golds)]
    policy = project.write_policy(project.write("test.jsonl", rows), {"columns": WITH_ID}, **keys)
    goldspec.convert(policy).write()


def write_run(project, name, answers, **fields):
    rows = [{"id": f"0{index}", "prediction": answer, **fields} for index, answer in enumerate(answers)]
    return project.write(name, rows)


def test_score_rows_shows_unusable_answers_verbatim(project):
    write_build(project, "ababa")
    replies = [("Answer: A", "stop"), ("**Answer: c**", "stop"), ("no match", "stop"), ("I think", "length")]
    prompt_file = project.write("prompt.yaml", r"{answer_pattern: 'Answer: (\w)', structured_output: false}")
    with serve_endpoint(
        lambda prompt: make_completion(*replies[int(re.findall(r"text (\d)", prompt)[-1]) % 4])
    ) as server:
        path = goldspec.run("p.yaml", "m", server.url, prompt=prompt_file)["path"]
    lines = [row for row in read_json_lines(Path(path)) if row.get("id") != "04"]
    rows = goldspec.score_rows("p.yaml", project.write("m.jsonl", lines), names=["m"])
    assert rows.columns == COLUMNS
    assert rows.row(0) == ("m", "p", "00", "label", 1, "text 0", "a", "a", True, "ok")
    assert rows.select("prediction", "is_correct", "status").rows()[1:] == [
        ("**Answer: c**", False, "invalid"),
        ("no match", False, "invalid"),
        ("I think", False, "truncated"),
        (None, False, "missing"),
    ]


def test_score_rows_formats_mixed_heads_of_unwritten_conversion(project):
    types = {
        "topic": "choice",
        "spam": "noul",
        "level": "score",
        "tags": "set",
        "price": "number",
        "city": "text",
    }
    golds = [("a", "yes", 1, ["x", "y"], 2.5, "Paris"), ("b", "no", 2, ["y"], 10, "Rome")]
    data = [
        {"id": f"r{index}", "text": f"t{index}", "title": "=T", **dict(zip(types, gold, strict=True))}
        for index, gold in enumerate(golds)
    ]
    heads = {name: {"type": type, "labels": name, "question": "?"} for name, type in types.items()}
    columns = {"id": "id", "state": ["title", "text"]}
    policy = project.write_policy(project.write("test.jsonl", data), {"columns": columns}, heads=heads)
    answers = dict(zip(types, ["b", True, 7, ["y"], 3, "paris"], strict=True))
    rows = goldspec.score_rows(goldspec.convert(policy), [{"id": "r0", **answers}])
    assert rows.height == 12
    assert json.loads(rows["state"][0]) == {"title": "=T", "text": "t0"}
    assert rows.filter(id="r0").select("head", "expected", "prediction", "is_correct").rows() == [
        ("topic", "a", "b", False),
        ("spam", "yes", "yes", True),
        ("level", "1", "7", False),
        ("tags", '["x","y"]', '["y"]', False),
        ("price", "2.5", "3", False),
        ("city", "Paris", "paris", True),
    ]
    assert not Path("generated").exists()


def read_sheet(path):
    sheet = python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    header, *rows = sheet.to_python()
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("name", "read_rows", "expected"),
    [
        ("rows.csv", read_csv, ["'=1+1", "'@SUM(A1)", "''=x", *TEXTS[3:]]),
        ("rows.jsonl", read_json_lines, TEXTS),
        ("rows.parquet", lambda path: pl.read_parquet(path).to_dicts(), TEXTS),
        ("rows.XLSX", read_sheet, TEXTS),
    ],
)
def test_rows_file_preserves_text(project, name, read_rows, expected):
    write_build(project, "ababababa", TEXTS)
    project.write(name, "previous")
    assert project.run("score", "p.yaml", write_run(project, "m.jsonl", "a" * 9), "--rows", name).status == 0
    rows = read_rows(Path(name))
    assert list(rows[0]) == COLUMNS
    assert [(row["id"], row["state"]) for row in rows] == [
        (f"0{index}", text) for index, text in enumerate(expected)
    ]


def test_compare_writes_each_policy_run_and_repeat(project):
    write_build(project)
    write_build(project, name="q")
    samples = [
        {
            "id": f"0{index}",
            "epoch": epoch,
            "choices": ["a", "b"],
            "scores": {"choice": {"answer": "A" * (epoch == 2)}},
        }
        for epoch in range(1, 11)
        for index in range(4)
    ]
    log = project.write(
        "log.json", json.dumps({"version": 2, "eval": {}, "status": "success", "samples": samples})
    )
    runs = {"old": write_run(project, "m.jsonl", "abab"), "new": log}
    goldspec.compare(["p.yaml", "q.yaml"], runs, rows="r.parquet")
    rows = pl.read_parquet("r.parquet")
    assert rows.height == 88
    assert sorted(rows.filter("is_correct").group_by("policy", "run", "repeat").len().rows()) == [
        ("p", "new", 2, 2),
        ("p", "old", 1, 4),
        ("q", "new", 2, 2),
        ("q", "old", 1, 4),
    ]


@pytest.mark.parametrize(
    ("cells", "columns", "head", "answer", "expected"),
    [
        (
            [(["x", "y"], "A"), (["x", "y", "z"], "C")],
            {"state": "text", "options": "input"},
            {},
            "y",
            ('{"text":"t0","options":{"A":"x","B":"y"}}', "A", "B"),
        ),
        (
            [(["Bob", "ran"], ["B-PER", "O"]), (["it", "ran"], ["O", "O"])],
            {"tokens": "input"},
            {"type": "entities"},
            "[]",
            ("Bob ran", '["Bob (PER, 0-3)"]', "[]"),
        ),
    ],
)
def test_score_rows_formats_options_and_entities(project, cells, columns, head, answer, expected):
    data = [
        {"id": f"r{index}", "text": f"t{index}", "input": value, "label": gold}
        for index, (value, gold) in enumerate(cells)
    ]
    upstream = {"columns": {"id": "id", "labels": "label", **columns}}
    conversion = goldspec.convert(
        project.write_policy(project.write("test.jsonl", data), upstream, head=head)
    )
    rows = goldspec.score_rows(conversion, {"r0": answer, "r1": "unsure"})
    assert rows.select("state", "expected", "prediction").row(0) == expected
    assert rows.select("prediction", "status").row(1) == ("unsure", "invalid")


def test_review_sheet_marks_truncated_text(project):
    write_sheet(Path("r.xlsx"), pl.DataFrame({"id": ["a"], "text": ["x" * 40_000]}), ["drop"], is_strict=True)
    assert read_sheet("r.xlsx")[0]["text"].endswith("x [truncated]")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rows", "rows.txt"], "must end in .csv, .jsonl, .parquet or .xlsx"),
        (["--rows", "absent/rows.csv"], "directory does not exist"),
        (["--rows", "runs/../runs/m/p.jsonl"], "is an input"),
        (["--rows", "runs/m/p.csv"], "is an input"),
        (["--rows", "other.jsonl"], "is an input"),
        (["--rows", "test.jsonl"], "is an input"),
        (["--rows", "generated/p/test.jsonl"], "is an input"),
        (["--rows", "new.csv", "--html", "new.csv"], "the same file"),
        (["--rows", "old.csv", "--html", "absent/r.html"], "directory does not exist"),
        (["--rows", "old.csv", "--column", "absent"], "absent"),
    ],
)
@pytest.mark.parametrize(
    "command",
    [
        ["score", "p.yaml", "runs/m", "other.jsonl"],
        ["compare", "p.yaml", "--run", "runs/m", "--run", "other.jsonl"],
    ],
)
def test_failed_command_changes_no_file(project, command, flags, message):
    write_build(project)
    write_run(project, "runs/m/p.jsonl", "abab")
    write_run(project, "other.jsonl", "aaaa")
    project.write("old.csv", "previous")
    files = project.read_files(".")
    result = project.run(*command, *flags)
    assert result.status == 2
    assert message in result.err
    assert project.read_files(".") == files


def test_xlsx_rejects_what_it_would_truncate(project, monkeypatch):
    write_build(project, "ab", ["x" * 32767, "😀" * 16384])
    run = write_run(project, "m.jsonl", "ab")
    assert 'the state of id "01"' in get_error_message(goldspec.score, "p.yaml", run, rows="r.xlsx")
    monkeypatch.setattr(file_writer, "MAX_SHEET_ROW_COUNT", 1)
    assert "limited to 1 rows, not 2" in get_error_message(goldspec.score, "p.yaml", run, rows="r.xlsx")
    assert not Path("r.xlsx").exists()


def test_compare_lists_changed_rows_only_on_request(project):
    write_build(project, texts=["<b>one</b>", "row two", "row three", "row four"])
    runs = [
        "--run",
        write_run(project, "old.jsonl", "abba"),
        "--run",
        write_run(project, "new.jsonl", "baaa"),
    ]
    project.run("compare", "p.yaml", *runs, "--html", "c.html")
    assert "row three" not in Path("c.html").read_text("utf-8")
    output = project.run("compare", "p.yaml", *runs, "--html", "c.html", "--changes", 1).out
    page = Path("c.html").read_text("utf-8")
    assert "&lt;b&gt;one" in page
    for report in (page, output):
        assert "p: new regressed from old on 2 rows (1 shown)" in report
        assert "p: new improved from old on 1 row" in report
        assert ("row two" in report, "row three" in report) == (False, True)
    assert "at least two runs" in project.run("compare", "p.yaml", *runs[:2], "--changes", 1).err


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ([None, None], []),
        ([0, None], ["Cost", "No cost or no score: new."]),
        ([0.01, 5], ["Cost (log scale)"]),
    ],
)
def test_comparison_page_charts_known_costs(project, costs, expected):
    write_build(project)
    comparison = goldspec.compare(
        "p.yaml", [write_run(project, f"{name}.jsonl", "abab") for name in ("old", "new")]
    )
    for result, cost in zip(comparison["results"]["p"].values(), costs, strict=True):
        result["usage"] = result["usage"] | {"cost": cost}
    page = render_comparison_page(comparison)
    assert ("p: Accuracy against cost" in page) == bool(expected)
    assert all(f">{text}<" in page for text in expected)
