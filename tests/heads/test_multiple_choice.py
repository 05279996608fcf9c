import runpy

import datasets
import polars as pl
import pytest
from jsonschema import validate

import goldspec
from helpers import get_error_message, get_row_outcomes, read_json_lines

COLUMNS = {"state": "q", "labels": "answer", "options": "choices"}
TWO_OPTIONS, THREE_OPTIONS = ["yes", "no, never"], ["1.0", "2", "3"]


def write_options_policy(project, rows, columns=(), upstream=(), **keys):
    """Write a policy on `rows` of (options, label cell), each optionally followed by the option keys."""
    records = [
        dict(zip(("choices", "answer", "keys"), row, strict=False), q=f"q{index}")
        for index, row in enumerate(rows)
    ]
    return project.write_policy(
        project.write("d.jsonl", records), {"columns": COLUMNS | dict(columns), **dict(upstream)}, **keys
    )


@pytest.mark.parametrize(
    ("cells", "columns", "upstream"),
    [
        (["b", "C", "C", ""], {}, {}),
        ([2, 3, 3, ""], {}, {"names": {1: "A", 2: "B", 3: "C"}}),
        ([1, 2, 2, None], {}, {"names": {0: "first", 1: "second", 2: "third"}}),
        (["No, never", "3", "C", ""], {"label_is": "text"}, {}),
        (["1", "z", "z", ""], {"option_keys": "keys"}, {}),
    ],
)
def test_label_cell_forms_resolve_to_letters(project, cells, columns, upstream):
    rows = zip(
        [TWO_OPTIONS, THREE_OPTIONS, TWO_OPTIONS, TWO_OPTIONS],
        cells,
        [["2", "1"], list("xyz"), ["2", "1"], ["2", "1"]],
        strict=True,
    )
    assert get_row_outcomes(write_options_policy(project, rows, columns, upstream)) == [
        "B",
        "C",
        "!bad_options",
        "!unlabeled",
    ]


def test_label_indexes_are_zero_based(project):
    assert get_row_outcomes(
        write_options_policy(
            project, [(THREE_OPTIONS, 0), (THREE_OPTIONS, 2)], upstream={"names": list("ABC")}
        )
    ) == [
        "A",
        "C",
    ]
    rows = datasets.Dataset.from_dict({"q": ["x"], "choices": [TWO_OPTIONS], "answer": [1]})
    rows = rows.cast_column("answer", datasets.ClassLabel(names=["choice1", "choice2"]))
    assert get_row_outcomes(project.write_policy(None, {"columns": COLUMNS}), data=rows) == ["B"]


def test_option_formats_give_identical_fixtures(project):
    frame = pl.DataFrame(
        {"q": ["x", "y", "z"], "choices": [TWO_OPTIONS, THREE_OPTIONS, ["alone"]], "answer": list("BCA")}
    )
    frame.write_parquet("a.parquet")
    frame.head(1).write_ndjson("first.jsonl")
    frame.tail(2).write_ndjson("rest.jsonl")
    project.write(
        "a.csv", "q,choices,answer\nx,\"['yes' 'no, never']\",B\ny,\"[1.0, 2, 3]\",C\nz,['alone'],A\n"
    )
    project.write("b.csv", 'q,a,b,c,answer\nx,yes,"no, never",,B\ny,1.0,2,3,C\nz,alone,,,A\n')
    forms = [
        ("a.parquet", {}),
        (["first.jsonl", "rest.jsonl"], {}),
        ("a.csv", {}),
        ("b.csv", {"options": list("abc")}),
    ]
    conversions = [
        goldspec.convert(project.write_policy(files, {"columns": COLUMNS | extra})) for files, extra in forms
    ]
    assert [row["state"] for row in conversions[0].fixtures("test")] == [
        {"text": "x", "options": {"A": "yes", "B": "no, never"}},
        {"text": "y", "options": {"A": "1.0", "B": "2", "C": "3"}},
    ]
    assert len({str(conversion.manifest["files"]) for conversion in conversions}) == 1
    conversions[-1].write()
    assert goldspec.schema("p.yaml")["properties"]["label"]["enum"] == ["A", "B", "C"]
    validate(conversions[0].fixtures("test")[0]["expected"], goldspec.schema("p.yaml"))


def test_duplicate_detection_includes_options(project):
    rows = [
        {"q": "same", "choices": options, "answer": "A"}
        for options in (TWO_OPTIONS, THREE_OPTIONS, TWO_OPTIONS)
    ]
    policy = project.write_policy(project.write("d.jsonl", rows), {"columns": COLUMNS}, duplicates="drop")
    assert get_row_outcomes(policy) == ["A", "A", "!duplicate"]


def test_ambiguous_option_text_is_dropped(project):
    rows = [(["x", "x"], "x"), (["x", "X"], "X")]
    assert get_row_outcomes(write_options_policy(project, rows, {"label_is": "text"})) == [
        "!bad_options",
        "B",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prune": ["A"]}, "prune does not apply"),
        ({"enum": ["A", "B"]}, "enum does not apply"),
        ({"mode": "hierarchical"}, "only a position"),
        ({"head": {"type": "set"}}, "columns.options does not apply to a set head"),
        ({"exports": ["frameit"]}, "cannot express head type"),
        ({"rows": [(TWO_OPTIONS, 1)]}, '"names" for indexes'),
        ({"rows": [("yes or no", "A")]}, 'row 1: "yes or no" is not a list of options'),
        ({"rows": [(list(map(str, range(27))), "A")]}, "more than 26 options"),
        ({"columns": {"options": ["choices", "answer"]}}, "would show a model the labels"),
    ],
)
def test_invalid_options_policy_is_rejected(project, keys, message):
    assert (
        message
        in project.run("build", write_options_policy(project, **{"rows": [(TWO_OPTIONS, "A")]} | keys)).err
    )
    assert project.read_files() == {}


def test_score_reports_chance_and_positions(project):
    directory = goldspec.convert(
        write_options_policy(
            project,
            [(TWO_OPTIONS, "A"), (TWO_OPTIONS, "B"), ([*THREE_OPTIONS, "4"], "A"), (TWO_OPTIONS, "A")],
        )
    ).write()
    page = (directory / "reference.md").read_text("utf-8")
    assert "Always answering `A` scores **75.0%**." in page
    assert "| 1 | `A` | 3 (75.0%) |" in page
    file = project.write(
        "a.jsonl", [{"id": row["id"], "label": "b"} for row in read_json_lines(directory / "test.jsonl")]
    )
    result = goldspec.score(directory, file)
    assert (result["accuracy"], result["chance"]) == (0.25, 0.4375)
    assert result["positions"]["B"] == {"gold": 0.25, "chosen": 1}
    assert "Per position" in project.run("score", "p.yaml", file, "--html", "r.html", "--errors", 1).out
    assert "letters are positions" in get_error_message(goldspec.baseline, "p.yaml")
    assert "(A) yes (B) no, never\n" in project.run("explain", "p.yaml", read_json_lines(file)[0]["id"]).out
    assert goldspec.diff("p.yaml", "p.yaml")["comparable"]


def test_exports_list_each_letter_once(project):
    rows = [(["A)5", "B) 6"], "B"), (["A. Smith", "", "Jones"], "C")]
    policy = write_options_policy(project, rows, exports=["inspect", "lm-eval", "typevet", "huggingface"])
    exports = goldspec.convert(policy).write().resolve() / "exports"
    samples, docs = (read_json_lines(exports / name / "test.jsonl") for name in ("inspect", "lm-eval"))
    assert [(sample["choices"], sample["target"]) for sample in samples] == [
        (["5", "6"], "B"),
        (["A. Smith", "Jones"], "B"),
    ]
    assert samples[0]["input"] == "Which label fits?\n\ntext: q0"
    task = runpy.run_path(str(exports / "lm-eval/rows.py"))
    assert "text: q0\n\nA) 5\nB) 6\n\nAnswer with the letter" in task["format_prompt"](docs[0])
    assert task["get_choices"](docs[1])[docs[1]["label"]] == "C"
    assert read_json_lines(exports / "typevet/test.jsonl")[1]["state"]["options"] == {
        "A": "A. Smith",
        "C": "Jones",
    }
    loaded = datasets.load_dataset(str(exports / "huggingface"), cache_dir="cache")["test"]
    assert [(row["options"], row["label"]) for row in loaded] == [
        (["A)5", "B) 6"], 1),
        (["A. Smith", "", "Jones"], 2),
    ]


def test_names_mapping_uses_keys_not_order(project):
    assert get_row_outcomes(
        write_options_policy(
            project, [(TWO_OPTIONS, 1), (TWO_OPTIONS, 2)], upstream={"names": {2: "second", 1: "first"}}
        )
    ) == [
        "A",
        "B",
    ]
    assert "must map cells to letters" in get_error_message(
        goldspec.load, write_options_policy(project, [], upstream={"names": {1: "x1", 3: "x3"}})
    )
    from_one = write_options_policy(
        project,
        [(THREE_OPTIONS, 1), (THREE_OPTIONS, 2), (THREE_OPTIONS, 3)],
        upstream={"names": list("ABCDE")},
    )
    assert "could count from 0 or from 1" in get_error_message(goldspec.convert, from_one)


def test_duplicate_detection_includes_option_positions(project):
    rows = [
        {"q": "same", "choices": options, "answer": "B"}
        for options in (["x", "y", "", "z"], ["", "x", "y", "z"])
    ]
    policy = project.write_policy(project.write("d.jsonl", rows), {"columns": COLUMNS}, duplicates="drop")
    assert get_row_outcomes(policy) == ["B", "B"]


def score_option_answers(project, options, answers):
    """Score three `answers` to rows with the same `options`, whose golds are A, B and C."""
    policy = write_options_policy(project, [(options, letter) for letter in "ABC"])
    conversion = goldspec.convert(policy)
    conversion.write()
    ids = [fixture["id"] for fixture in conversion.fixtures("test")]
    return goldspec.score(policy, dict(zip(ids, answers, strict=True)))


@pytest.mark.parametrize(("options", "answers"), [("4321", [1, 2, 3]), ("3210", [0, 1, 2])])
def test_numbers_that_are_both_option_texts_and_indexes_are_rejected(project, options, answers):
    assert "options' letters" in get_error_message(score_option_answers, project, list(options), answers)


@pytest.mark.parametrize(
    ("options", "answers"),
    [("1234", [1, 2, 3]), ("9321", [9, 3, 2]), ("4321", ["A", 3, "C"]), ("wxyz", ["[A]", "Option B", "y"])],
)
def test_unambiguous_option_answers_are_parsed(project, options, answers):
    assert score_option_answers(project, list(options), answers)["accuracy"] == 1
