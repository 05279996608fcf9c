"""The CoNLL reader."""

import gzip
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest

import goldspec
from goldspec.config.file_options import ReadOptions
from goldspec.sources.formats import read_file, text
from goldspec.sources.formats.table import DataError
from helpers import get_error_message

CONTENT = "Ada\tB-PER\n#\tO\n\n=\tO\nRome\tB-LOC\n"
SENTENCES = [(["Ada", "#"], ["B-PER", "O"]), (["=", "Rome"], ["O", "B-LOC"])]


def read_sentences(project, content, name="d.conll", **columns):
    columns = columns or {"tokens": 0, "tags": -1}
    return pl.concat(read_file(Path(project.write(name, content)), ReadOptions(), columns).batches)


@pytest.mark.parametrize(
    "content",
    [
        CONTENT,
        CONTENT.rstrip(),
        CONTENT.replace("\t", " "),
        CONTENT.replace("\t", "   "),
        CONTENT.replace("\t", " \t\t"),
        CONTENT.replace("\t", " NN I-NP "),
        "\ufeff" + CONTENT.replace("\n", "\r\n"),
        CONTENT.replace("\n", "\r"),
        CONTENT.replace("\n", " \n"),
        "\n\n" + CONTENT.replace("\n\n", "\n\n \t\n\n") + "\n\n",
        "-DOCSTART- -X- -X- O\n\n" + CONTENT.replace("\n\n", "\n-DOCSTART- O\n"),
        "# sent_id = 1\n" + CONTENT.replace("\n\n", "\n\n# newdoc id = 2\n# text =\n"),
    ],
)
def test_layout_variants_yield_same_sentences(project, content):
    assert read_sentences(project, content).drop("row").rows() == SENTENCES


@pytest.mark.parametrize("token", ["New York", "\xa0", "#tag", '"', "NA"])
def test_tab_separated_token_is_kept_verbatim(project, token):
    assert read_sentences(project, f"{token}\tO\n")["tokens"].to_list() == [[token]]


def test_columns_are_selected_by_index_or_name(project):
    frame = read_sentences(
        project, gzip.compress(b"\na NN O\n"), "d.conll.gz", a="tokens", b=1, c="tags", d=2
    )
    assert frame.rows() == [(2, ["a"], ["NN"], ["O"], ["O"])]


def test_sentences_and_line_numbers_are_preserved_across_blocks(project):
    expected = [(1 + 4 * index, [f"a{index}", "b", "c"]) for index in range(5000)]
    content = "\n".join("".join(f"{token} O\n" for token in tokens) for _, tokens in expected)
    with patch.object(text.iter_blocks, "__defaults__", (1,)):
        assert read_sentences(project, content, tokens=0).rows() == expected


@pytest.mark.parametrize(
    ("content", "row_number", "cause"),
    [
        ("\na O\n\nb O\nc\n", 5, "this line has 1 fields, but line 2 has 2."),
        ("a O\nNew York B-LOC\n", 2, "this line has 3 fields, but line 1 has 2."),
        ("", None, "the file has no tokens."),
        ("-DOCSTART- O\n\n", None, "the file has no tokens."),
    ],
)
def test_malformed_file_is_rejected_with_line(project, content, row_number, cause):
    with pytest.raises(DataError) as error_info:
        read_sentences(project, content)
    assert (error_info.value.row_number, error_info.value.cause) == (row_number, cause)


@pytest.mark.parametrize("columns", [{"tokens": 0, "labels": -1}, {"tokens": "tokens", "labels": "tags"}])
def test_entities_policy_builds_from_conll(project, columns):
    upstream = {"format": "conll", "columns": columns}
    policy = project.write_policy(project.write("d.txt", CONTENT), upstream, head={"type": "entities"})
    fixture = goldspec.convert(policy).fixtures("test")[1]
    assert (fixture["state"], *fixture["expected"].values()) == (
        {"text": "= Rome"},
        [{"text": "Rome", "type": "LOC"}],
    )


@pytest.mark.parametrize(
    ("name", "content"), [("d.csv", "x,a\n"), ("d.jsonl", [{"text": "x", "label": "a"}])]
)
def test_negative_index_is_rejected_in_other_formats(project, name, content):
    policy = project.write_policy(project.write(name, content), {"columns": {"state": 0, "labels": -1}})
    assert "there is no column -1" in get_error_message(goldspec.convert, policy)
