"""Spans, gold XML and the corpus."""

import csv
import gzip
import io
import json
from xml.etree import ElementTree

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldspec
from helpers import COLUMNS, WITH_ID, get_error_message, get_row_outcomes

HEAD = {"attributes": ["Food", "Person"]}


def write_span_policy(project, *rows, **keys):
    records = [dict(zip(("text", "spans", "confidence"), row, strict=False), label="a") for row in rows]
    columns = COLUMNS | {"spans": "spans"} | ({"span_confidence": "confidence"} if len(rows[0]) > 2 else {})
    return project.write_policy(
        project.write("test.jsonl", records), {"columns": columns}, head=HEAD, enum=["a", "b"], **keys
    )


def test_span_start_counts_from_one_then_from_zero(project):
    policy = write_span_policy(
        project,
        ("é 7:30 tea, Al", "Al:13:person\r\n7:30 tea:3:Food"),
        ("tea", "tea:0:Food"),
        ("tea", "tea:2:Food"),
    )
    first, second = goldspec.convert(policy).fixtures("test")
    assert first["expected"]["attributes"] == {"Food": ["7:30 tea"], "Person": ["Al"]}
    assert first["spans"] == [
        {"type": "Food", "start": 2, "end": 10},
        {"type": "Person", "start": 12, "end": 14},
    ]
    assert second["spans"] == [{"type": "Food", "start": 0, "end": 3}]
    assert get_row_outcomes(policy)[2] == "!bad_span"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("tea", "tea:1:Drink"), 'row 1: the span type "Drink" is not in head.attributes'),
        (("tea", "tea"), 'row 1: the span "tea" is not written as text:start:Type'),
        (("tea", "tea:1:Food", "1\n1"), "more confidences than spans"),
    ],
)
def test_invalid_span_cell_is_rejected(project, row, message):
    assert message in get_error_message(goldspec.convert, write_span_policy(project, row))


def test_low_or_missing_span_confidence_drops_row(project):
    two_spans = "x:1:Food\ny:3:Food"
    rows = [
        ("x y", two_spans, "0.6\n0,9"),
        ("x y", two_spans, "1\n0.59"),
        ("x y", two_spans, "1"),
        ("x y", "", ""),
    ]
    assert get_row_outcomes(write_span_policy(project, *rows, confidence={"span": 0.6})) == [
        "a",
        "!low_confidence",
        "!low_confidence",
        "a",
    ]


def write_xml_policy(project, files, **keys):
    return project.write_policy(files, {"columns": None}, head={"type": "noul", **HEAD}, **keys)


def test_gold_xml_reads_separate_files(project):
    project.write(
        "yes.xml", '<meal><positive index="7">Had a <Food>lunch</Food> &amp; tea </positive></meal>'
    )
    project.write("no.xml", '\ufeff<?xml version="1.0"?>\n<any>\n<negative id="9">Ran</negative>\n</any>')
    first, second = goldspec.convert(write_xml_policy(project, ["yes.xml", "no.xml"])).fixtures("test")
    assert first == {
        "id": "7",
        "state": {"text": "Had a lunch & tea "},
        "expected": {"label": True, "attributes": {"Food": ["lunch"], "Person": []}},
        "spans": [{"type": "Food", "start": 6, "end": 11}],
    }
    assert (second["id"], second["expected"]["label"]) == ("9", False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "y">]><a><positive>&x;</positive></a>', "entities are not supported"),
        ('<!DOCTYPE a SYSTEM "other.dtd"><a><positive>&x;</positive></a>', "entities are not supported"),
        ("<a>\n<postive>x</postive></a>", "line 2: <postive> is neither"),
        ("<a>stray<positive>x</positive></a>", "text outside"),
        ('<a><positive index="1">x</positive><negative>y</negative></a>', "the id is blank"),
    ],
)
def test_invalid_gold_xml_is_rejected(project, content, message):
    assert message in get_error_message(
        goldspec.convert, write_xml_policy(project, project.write("g.xml", content))
    )


SPAN_TEXT = st.text("ab &<>\"':]é😀\t", min_size=1, max_size=4)
SEGMENT = st.tuples(st.text("a &<\r\n😀", max_size=3), SPAN_TEXT, st.sampled_from(HEAD["attributes"]))


@given(
    st.lists(
        st.tuples(st.lists(SEGMENT, max_size=3), st.sampled_from(["negative", "positive"])),
        min_size=1,
        max_size=4,
    )
)
def test_spans_round_trip_from_csv_through_xml(project, sentences):
    rows, expected = [["id", "text", "label", "spans"]], []
    for index, (segments, label) in enumerate(sentences):
        text, spans = "", []
        for prefix, span_text, span_type in segments:
            spans.append(
                {"type": span_type, "start": len(text + prefix), "end": len(text + prefix + span_text)}
            )
            text += prefix + span_text
        cell = "\n".join(
            f"{text[span['start'] : span['end']]}:{span['start'] + 1}:{span['type']}" for span in spans
        )
        rows.append([f'<"{index}&', text + ".", label, cell])
        expected.append((f'<"{index}&', text + ".", spans))
    table = io.StringIO()
    csv.writer(table).writerows(rows)
    keys = {"head": {"type": "noul", "positive": "positive", **HEAD}, "enum": ["negative", "positive"]}
    conversion = goldspec.convert(
        project.write_policy(
            project.write("d.csv", table.getvalue()),
            {"columns": WITH_ID | {"spans": "spans"}},
            exports=["frameit"],
            **keys,
        )
    )
    # The examples share one output directory.
    xml = conversion.write(accept_renumbering=True) / "exports/frameit/test/positive.xml"
    fixtures = goldspec.convert(
        project.write_policy(str(xml), {"columns": None}, name="back", **keys)
    ).fixtures("test")
    assert fixtures == conversion.fixtures("test")
    assert [(row["id"], row["state"]["text"], row["spans"]) for row in fixtures] == expected
    assert ["".join(element.itertext()) for element in ElementTree.parse(xml).getroot()] == [
        text for _, text, _ in expected
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [(("abc", "ab:1:Food\nbc:2:Food"), "overlapping spans"), (("a\x07", ""), "control character")],
)
def test_xml_export_rejects_unrepresentable_rows(project, row, message):
    result = project.run("build", write_span_policy(project, row, exports=["frameit"]))
    assert f"row 1: XML cannot hold its {message}" in result.err
    assert project.read_files() == {}


CORPUS = pl.DataFrame(
    {
        "n": ["1", "007", "8", "9"],
        "text": ["tea time", "=1+1", "LUNCH  out", "dropped"],
        "x": [1.5, None, 2, 3],
    }
)


def write_corpus_policy(project, file, **corpus):
    project.write("gold.csv", 'id,text,label\n1,"Tea, time!",a\n2,lunch out,b\n9,dropped,"a,b"\n')
    return project.write_policy(
        "gold.csv", {"columns": WITH_ID}, corpus={"file": file, "id": "n", "text": "text", **corpus}
    )


@pytest.mark.parametrize("file_format", ["parquet", "json", "ndjson", "excel"])
def test_corpus_is_written_in_input_format(project, file_format):
    extension = "xlsx" if file_format == "excel" else file_format
    getattr(CORPUS, f"write_{file_format}")(f"c.{extension}")
    conversion = goldspec.convert(write_corpus_policy(project, f"c.{extension}"))
    written = conversion.write() / f"corpus.{extension}"
    if file_format == "excel":
        from python_calamine import CalamineWorkbook

        sheet = CalamineWorkbook.from_path(written).get_sheet_by_index(0, load_merged_cells=False)
        assert sheet.to_python() == [["n", "text", "x"], ["007", "=1+1", ""], ["9", "dropped", 3]]
    else:
        assert getattr(pl, f"read_{file_format}")(written).rows() == CORPUS[[1, 3]].rows()
    assert [
        conversion.manifest["corpus"][key] for key in ("seen", "removed_by_id", "removed_by_text", "kept")
    ] == [4, 1, 1, 2]
    assert json.loads(project.read_files()["p/manifest.json"]) == goldspec.convert("p.yaml").manifest


def test_delimited_corpus_preserves_bytes(project):
    leading_lines, kept_lines = "Title\r\nn;;text\r\n", '007; 1,50 ;"two\nlinés"\r\n\r\n'
    project.write("c.csv.gz", gzip.compress(f"{leading_lines}1;;tea time\r\n{kept_lines}".encode("cp1252")))
    goldspec.convert(write_corpus_policy(project, "c.csv.gz", encoding="cp1252")).write()
    assert (
        gzip.decompress(project.read_files()["p/corpus.csv.gz"]).decode("cp1252")
        == leading_lines + kept_lines
    )


def test_corpus_id_with_different_text_is_rejected(project):
    result = project.run(
        "build", write_corpus_policy(project, project.write("c.csv", "n,text\n2,something else\n"))
    )
    assert 'c.csv, row 2: the fixture with id "2" has a different text' in result.err


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        ("1,Tea time\n3,other\n", {"id": 0, "text": 1, "header": False}, "3,other\n"),
        ("n,words\n1,Tea time\n3,other\n", {"id": 0, "text": 1, "header": True}, "n,words\n3,other\n"),
        ("tea, time!\nWe went out.\nSo did I.\n", {"text": 0, "header": False}, "We went out.\nSo did I.\n"),
        ("1,Tea time,comment\n3,other,post\n", {"id": 0, "text": 1, "header": False}, "3,other,post\n"),
        ("1,Tea time,\n3,a,x\n4,b,y\n", {"id": 0, "text": 1, "header": False}, "3,a,x\n4,b,y\n"),
        ("tea, time!\nother, too\n", {"text": "t", "header": ["t"]}, "other, too\n"),
    ],
)
def test_headerless_corpus_excludes_gold_rows(project, content, keys, expected):
    write_corpus_policy(project, "unused")
    corpus = {"file": project.write("c.txt", content), **keys}
    goldspec.convert(project.write_policy("gold.csv", {"columns": WITH_ID}, corpus=corpus)).write()
    assert project.read_files()["p/corpus.txt"].decode() == expected
    assert goldspec.convert("p.yaml").manifest["corpus"]["kept"] == expected.removeprefix("n,words\n").count(
        "\n"
    )


def test_corpus_id_requires_upstream_ids(project):
    policy = project.write_policy(corpus={"file": "c.csv", "id": "n", "text": "text"})
    assert "corpus.id can match nothing" in get_error_message(goldspec.load, policy)


def test_parquet_corpus_supports_string_views(project):
    pq.write_table(CORPUS.to_arrow(compat_level=pl.CompatLevel.newest()), "c.parquet")
    written = goldspec.convert(write_corpus_policy(project, "c.parquet")).write() / "corpus.parquet"
    assert pl.read_parquet(written).rows() == CORPUS[[1, 3]].rows()


@pytest.mark.parametrize("file_format", ["ndjson", "parquet"])
def test_spans_and_confidences_accept_lists(project, file_format):
    rows = {"text": ["pie", "jam", "tea"], "label": list("abb"), "confidence": [[0.9], [], [0.1]]}
    getattr(pl.DataFrame(rows | {"spans": [["pie:1:Food"], [], ["tea:1:Food"]]}), f"write_{file_format}")(
        f"d.{file_format}"
    )
    columns = {"state": "text", "labels": "label", "spans": "spans", "span_confidence": "confidence"}
    policy = project.write_policy(
        f"d.{file_format}", {"columns": columns}, head=HEAD, confidence={"span": 0.5}
    )
    fixtures = goldspec.convert(policy).fixtures("test")
    assert [row["expected"]["attributes"]["Food"] for row in fixtures] == [["pie"], []]


def test_spans_of_exploded_rows_stay_separate(project):
    record = {"text": ["pie", "a jam"], "label": ["a", "b"], "spans": ["pie:1:Food", "jam:3:Food"]}
    upstream = {"columns": COLUMNS | {"spans": "spans"}, "explode": list(record)}
    policy = project.write_policy(
        project.write("d.jsonl", [record, record | {"text": ["pie!", "a jam!"]}]), upstream, head=HEAD
    )
    fixtures = goldspec.convert(policy).fixtures("test")
    assert [row["expected"]["attributes"]["Food"] for row in fixtures] == [["pie"], ["jam"]] * 2
