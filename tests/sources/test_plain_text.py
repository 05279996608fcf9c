"""Lines, one row per file, parallel files, ragged tables, and unknown extensions."""

import gzip
import json
from pathlib import Path

import pytest

import goldspec
from goldspec.sources.formats import text
from helpers import get_error_message, get_row_outcomes, get_text_gold_pairs

TABLE = "text,label\nwarm soup,good\ncold tea,bad\n"
PAIRS = [("warm soup", "good"), ("cold tea", "bad")]
LINES = {"format": "lines", "pattern": r"(?P<label>\w+):(?P<fine>\w+) (?P<text>.*)"}
QUESTIONS = "good:food warm soup\n\nbad:drink cold tea\n"
TEXTS = {"format": "text", "columns": {"state": "text", "labels": "$folder"}}
PARALLEL = {"test": {"text": "data/test_text.txt", "label": "data/test_labels.txt"}}


def write_reviews(project, directory="reviews/test"):
    project.write(f"{directory}/good/1.txt", "warm soup\nand bread")
    project.write(f"{directory}/bad/2.txt", "cold tea")
    project.write(f"{directory}/bad/.DS_Store", b"\xff")
    return [("cold tea", "bad"), ("warm soup\nand bread", "good")]


@pytest.mark.parametrize(
    ("file", "files", "data"),
    [
        ("Collection", "Collection", None),
        ("rows.json", "rows.json", None),
        ("d/rows.data", "d/*", None),
        ("d/rows.data", "d", None),
        ("d/test.data", None, "d"),
        ("d/rows.data", None, "d/rows.data"),
    ],
)
def test_format_key_overrides_extension(project, file, files, data):
    project.write(file, TABLE)
    assert get_text_gold_pairs(project.write_policy(files, {"format": "csv"}), data) == PAIRS


def test_unknown_extension_error_suggests_format_key(project):
    assert 'set "format"' in get_error_message(
        goldspec.convert, project.write_policy(project.write("rows.data", TABLE))
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_pattern_groups_become_columns(project, newline):
    file = project.write("q.label.gz", gzip.compress(("\ufeff" + QUESTIONS.replace("\n", newline)).encode()))
    assert get_text_gold_pairs(project.write_policy(file, LINES)) == PAIRS


def test_fasttext_lines_are_read(project):
    project.write("d/meals.train", "__label__good hot pie\n")
    project.write("d/meals.test", "__label__good warm soup\n__label__bad __label__good cold tea\n")
    keys = {"pattern": r"(?P<label>(?:__label__\S+\s+)+)(?P<text>.*)", "separator": "__label__"}
    assert get_row_outcomes(project.write_policy(None, LINES | keys), data="d") == ["good", "!ambiguous"]


def test_partial_pattern_match_is_rejected(project):
    policy = project.write_policy(project.write("q.txt", QUESTIONS + "? good:food pie\n"), LINES)
    assert 'q.txt, row 4: "pattern" does not match all of "? good' in get_error_message(
        goldspec.convert, policy
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format": "lines", "pattern": "(?P<text>.*"}, "unclosed group"),
        ({"format": "lines", "pattern": "a)(?P<text>b"}, "unopened group"),
        ({"format": "lines", "pattern": "(?=a)(?P<text>.*)"}, "look-around"),
        ({"format": "lines", "pattern": r"(?P<text>(\w{999}){999})"}, "size limit"),
        ({"format": "lines", "pattern": "(.*)"}, "no named group"),
        ({"format": "lines", "pattern": "a" * 1001}, "at most 1,000"),
        ({"pattern": "(?P<text>.*)"}, 'needs "format: lines"'),
        ({"format": "parquet", "ragged": True}, "ragged is for delimited"),
        ({"files": PARALLEL, "format": "csv"}, "one value per line"),
        ({"files": {"test": "a.json"}, "rows": {"train": "$.a"}}, "the same splits"),
    ],
)
def test_invalid_read_option_is_reported_with_location(project, keys, message):
    problem = get_error_message(goldspec.load, project.write_policy("q.txt", keys))
    assert problem.startswith("p.yaml:")
    assert message in problem


def test_file_and_directory_names_are_columns(project):
    project.write("good/a.txt", "warm soup\n")
    project.write("bad/b.txt", "cold tea\n")
    columns = {"id": "$file", "state": "text", "labels": "$folder"}
    policy = project.write_policy(["good/a.txt", "bad/b.txt"], {"format": "lines", "columns": columns})
    assert get_text_gold_pairs(policy) == PAIRS
    assert [row["id"] for row in goldspec.convert(policy).fixtures("test")] == ["a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("files", "data"),
    [
        ("reviews/test", None),
        ("reviews/test/*/*.txt", None),
        (["reviews/test/bad", "reviews/test/good", "reviews/test/*/2.txt"], None),
        (None, "reviews"),
        (None, "reviews/test"),
        ("elsewhere/test/*/*.txt", "reviews"),
    ],
)
def test_text_format_reads_one_row_per_file(project, files, data):
    expected = write_reviews(project)
    project.write("reviews/test/README", "About these reviews.")
    assert get_text_gold_pairs(project.write_policy(files, TEXTS), data) == expected


def test_file_outside_class_directories_is_rejected(project):
    write_reviews(project)
    project.write("reviews/test/urls.txt", "a list")
    assert '"urls.txt" are outside' in get_error_message(
        goldspec.convert, project.write_policy("reviews/test", TEXTS)
    )


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda file: file.write_bytes(b"warm soup\r\nand bread"), 0),
        (lambda file: file.write_bytes(b"warm stew"), 1),
        (lambda file: file.rename("reviews/test/bad/3.txt"), 1),
        (Path.unlink, 1),
    ],
)
def test_text_files_share_one_digest(project, change, status):
    write_reviews(project)
    assert project.run("build", project.write_policy("reviews/test", TEXTS)).status == 0
    [source] = json.loads(Path("generated/p/manifest.json").read_bytes())["sources"]
    assert [file["name"] for file in source["files"]] == ["reviews/test"]
    change(Path("reviews/test/good/1.txt"))
    assert project.run("check", "p.yaml").status == status


@pytest.mark.parametrize("data", [None, "data"])
def test_parallel_files_stay_aligned_at_blank_lines(project, data):
    project.write("data/test_text.txt", 'warm "soup\n\nplain rice\ncold, tea')
    project.write("data/test_labels.txt", "good\r\nbad\r\n\r\nbad\r\n")
    assert get_text_gold_pairs(project.write_policy(PARALLEL), data) == [
        ('warm "soup', "good"),
        ("cold, tea", "bad"),
    ]


def test_parallel_files_stay_aligned_across_blocks(project):
    expected = [(f"{index} " + "x" * 1000, f"class {index % 7}") for index in range(text.BLOCK_BYTES // 900)]
    project.write("data/test_text.txt", "\n".join(content for content, _ in expected))
    project.write("data/test_labels.txt", "\n".join(label for _, label in expected))
    assert get_text_gold_pairs(project.write_policy(PARALLEL)) == expected


def test_parallel_files_of_different_lengths_are_rejected(project):
    project.write("data/test_text.txt", "a\nb\nc\n")
    project.write("data/test_labels.txt", "good\nbad\n")
    assert "test_labels.txt: the files have 3 and 2 lines" in get_error_message(
        goldspec.convert, project.write_policy(PARALLEL)
    )


def test_check_detects_swapped_parallel_files(project):
    texts, labels = "warm soup\ncold tea\n", "good\nbad\n"
    project.write("data/test_text.txt", texts)
    project.write("data/test_labels.txt", labels)
    project.run("build", project.write_policy(PARALLEL))
    assert project.run("check", "p.yaml").status == 0
    project.write("data/test_text.txt", labels)
    project.write("data/test_labels.txt", texts)
    assert project.run("check", "p.yaml").status == 1


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        ('"text","label","Approve","Reject"\n"soup,, hot","good"\n"cold\ntea","bad","x"\n', {}),
        ('label,text,,,\ngood,soup,, hot,\n\nbad,"cold\ntea",,,\n', {}),
        ('good,soup,, hot\nbad,"cold\ntea"\n', {"header": ["label", "text"]}),
    ],
)
def test_ragged_rows_are_padded_and_joined(project, table, keys):
    file = project.write("rows.csv", table)
    assert '"ragged: true"' in get_error_message(goldspec.convert, project.write_policy(file, keys))
    assert get_text_gold_pairs(project.write_policy(file, keys | {"ragged": True})) == [
        ("soup,, hot", "good"),
        ("cold\ntea", "bad"),
    ]


@pytest.mark.parametrize(("files", "data"), [("all.json", None), (None, "all.json")])
def test_rows_key_reads_splits_from_one_document(project, files, data):
    parts = {"a": ("warm soup", "good"), "b": ("cold tea", "bad"), "c": ("hot pie", "good")}
    document = json.dumps(
        {key: [{"text": content, "label": label}] for key, (content, label) in parts.items()}
    )
    project.write("all.json", document)
    rows = {"fit": "$.c", "held": ["$.a", "$.b"]}
    policy = project.write_policy(files, {"rows": rows, "splits": {"train": "fit", "test": "held"}})
    assert get_text_gold_pairs(policy, data) == PAIRS
    goldspec.convert(policy, data).write()
    [source] = json.loads(Path("generated/p/manifest.json").read_bytes())["sources"]
    assert [file["split"] for file in source["files"]] == ["fit", "held"]
    if files:
        assert project.run("check", policy).status == 0
        project.write("all.json", document.replace("pie", "stew"))
        assert project.run("check", policy).status == 1


def test_lines_corpus_is_written_without_excluded_rows(project):
    corpus = {
        "file": project.write("c.txt", "pie\r\n\r\nWarm soup\r\nrice"),
        "text": "text",
        "format": "lines",
    }
    assert (
        project.run("build", project.write_policy(project.write("t.csv", TABLE), corpus=corpus)).status == 0
    )
    assert Path("generated/p/corpus.txt").read_bytes() == b"pie\r\n\r\nrice"


def test_text_format_corpus_is_rejected(project):
    policy = project.write_policy(corpus={"file": "texts", "text": "text", "format": "text"})
    assert "cannot be written back" in get_error_message(goldspec.load, policy)
