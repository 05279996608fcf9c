import pytest

import goldspec
from helpers import WITH_ID, get_error_message, get_row_outcomes


def test_where_drops_rows_before_parsing_them(project):
    project.write("d.csv", "id,text,label,lang,ok\n1,x,a,EN,1\n1,,[broken,fr,1\n,y,rare,en,0\n2,z,b,de,1.0\n")
    conversion = goldspec.convert(
        project.write_policy("d.csv", {"columns": WITH_ID, "where": {"lang": ["en", "de"], "ok": 1}})
    )
    assert (conversion.manifest["splits"]["test"]["dropped"], conversion.manifest["enum"]) == (
        {"filtered": 2},
        ["a", "b"],
    )
    assert "Keep only rows whose `lang` is `en` or `de`" in (conversion.write() / "reference.md").read_text(
        "utf-8"
    )
    misspelled_policy = project.write_policy(
        "d.csv", {"columns": WITH_ID, "where": {"lang": ["en", "ed"], "ok": 1}}
    )
    assert 'no row has "ed" in "lang"' in get_error_message(goldspec.convert, misspelled_policy)


@pytest.mark.parametrize(
    ("cells", "upstream", "keys", "expected"),
    [
        (
            ["a", "-", "n/a", ["b", "-"]],
            {"missing": ["-", "N/A"]},
            {},
            ["a", "!unlabeled", "!unlabeled", "b"],
        ),
        ([1, 2, -1], {"missing": -1, "names": {1: "a", 2: "b"}}, {}, ["a", "b", "!unlabeled"]),
        (["a", "-", ""], {"missing": "-", "unlabeled": "none"}, {}, ["a", "none", "none"]),
        (
            [1, "?", 9],
            {"missing": "?"},
            {"mode": {"name": "threshold", "bands": {"lo": {"below": 5}, "hi": {"at_least": 5}}}},
            ["lo", "!unlabeled", "hi"],
        ),
        (["__label__a ", "__label__a __label__b"], {"separator": "__label__"}, {}, ["a", "!ambiguous"]),
        (
            [{"choices": ["a"]}, '{"value": "b"}', [{"choices": ["a"]}], {"b": 2}, "{'choices': ['a', 'b']}"],
            {},
            {},
            ["a", "b", "a", "b", "!ambiguous"],
        ),
    ],
)
def test_missing_values_and_wrapped_cells(project, cells, upstream, keys, expected):
    assert get_row_outcomes(project.write_labels(cells, upstream, **keys)) == expected


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("majority", ["a", "b", "!tie", "!unlabeled"]),
        ("strict", ["!ambiguous", "b", "!ambiguous", "!unlabeled"]),
    ],
)
def test_wide_and_long_vote_tables_agree(project, mode, expected):
    project.write("wide.csv", "text,r1,r2,r3\nw,a,b,a\nx,b,,b\ny,a,b,\nz,,,\n")
    votes = ["w,r1,a", "x,r1,b", "w,r2,b", "w,r3,a", "x,r3,b", "y,r1,a", "y,r2,b", "z,,"]
    project.write("long.csv", "\n".join(["text,rater,label", *votes]))
    long_columns = {"id": "text", "state": "text", "labels": "label", "rater": "rater"}
    for file, columns in (
        ("wide.csv", {"state": "text", "votes": ["r1", "r2", "r3"]}),
        ("long.csv", long_columns),
    ):
        assert get_row_outcomes(project.write_policy(file, {"columns": columns}, mode=mode)) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"state": "text"}, 'needs the key "labels" or "votes"'),
        ({"state": "text", "labels": "label", "rater": "rater"}, "rater needs columns.id"),
        ({"state": ["text", "r1"], "votes": ["r1", "r2"]}, "would show a model the labels"),
    ],
)
def test_incompatible_columns_are_rejected(project, columns, message):
    assert message in get_error_message(goldspec.load, project.write_policy(upstream={"columns": columns}))
