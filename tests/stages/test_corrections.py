import pytest

import goldspec
from helpers import WITH_ID, generate_id, get_error_message, get_row_outcomes


def write_corrected_policy(project, decisions, cells=("a", "b", "a,b", "c", ""), upstream=(), **keys):
    rows = [{"id": f"r{index}", "text": f"text {index}", "label": cell} for index, cell in enumerate(cells)]
    source = {"columns": WITH_ID, **dict(upstream)}
    keys = {"corrections": project.write("fixes.csv", decisions), **keys}
    return project.write_policy(project.write("test.jsonl", rows), source, **keys)


@pytest.mark.parametrize(
    ("decisions", "keys", "expected"),
    [
        ("", {}, ["a", "b", "!ambiguous", "c", "!unlabeled"]),
        ("r0, B \nr1,(drop)\nr3,\nnone,", {}, ["b", "!rejected", "!ambiguous", "c", "!unlabeled"]),
        ("r2,b\nr2,B\nr4,a", {"mode": "majority"}, ["a", "b", "b", "c", "!unlabeled"]),
        ("r3,a", {"prune": ["c"]}, ["a", "b", "!ambiguous", "a", "!unlabeled"]),
        ("r3,(drop)", {"enum": ["a", "b"]}, ["a", "b", "!ambiguous", "!rejected", "!unlabeled"]),
        ("r0,c", {"map": {"x": ["a", "b"]}}, ["c", "x", "!ambiguous", "c", "!unlabeled"]),
        ('r0,"c, b"\nr1,[]', {"head": {"type": "set"}}, [["b", "c"], [], ["a", "b"], ["c"], "!unlabeled"]),
    ],
)
def test_decision_overrides_earlier_stages(project, decisions, keys, expected):
    assert (
        get_row_outcomes(write_corrected_policy(project, f"id,decision\n{decisions}\n", **keys)) == expected
    )


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ("id,decision\nr9,a", 'fixes.csv, row 2: the id "r9" matches no row.'),
        ("id,split,decision\nr0,train,a", 'the id "r0" matches no row in "train".'),
        ("id,decision\nr0,z", 'row 2: the decision "z" is not in the enum.'),
        ("id,decision\nr0,b\nr0,(drop)", 'row 3: the id "r0" has a conflicting decision at'),
        ("id,gold,decision\nr0,c,b", 'had the gold "c" when this was decided, and now has "a".'),
        ("id,gold,decision\nr2,a,b", 'now has "(ambiguous)".'),
        ("id,text,decision\nr0,text 1,b", 'the id "r0" now has a different text.'),
        ("id,gold,decision\nr0,a,b\nr0,c,b", "has a conflicting decision at"),
        ("id,decision\nr0,0", 'row 2: the decision "0" is not in the enum.'),
        ("id,label\nr0,b", 'there is no column "decision"'),
    ],
)
def test_invalid_or_ambiguous_decision_is_rejected(project, decisions, message):
    assert message in get_error_message(goldspec.convert, write_corrected_policy(project, decisions + "\n"))


@pytest.mark.parametrize(
    ("line", "cells", "head", "expected"),
    [
        ("r0,TRUE,false", ["yes", "no"], {"type": "noul"}, [False, False]),
        ("r0,1.0,2.0", ["1", "2"], {"type": "score"}, [2, 2]),
        ('r0,"b,a",a', ["a,b", "b"], {"type": "set"}, [["a"], ["b"]]),
    ],
)
def test_gold_and_decision_are_parsed_like_answers(project, line, cells, head, expected):
    assert (
        get_row_outcomes(write_corrected_policy(project, f"id,gold,decision\n{line}\n", cells, head=head))
        == expected
    )


def test_id_in_two_splits_requires_split_column(project):
    project.write("rows.csv", "id,text,label\n1,x,a\n2,y,b\n")
    files, source = {"train": "rows.csv", "test": "rows.csv"}, {"columns": WITH_ID}
    policy = project.write_policy(
        files, source, leaks="keep", corrections=project.write("c.csv", "id,decision\n1,b\n")
    )
    assert 'Add a column "split"' in get_error_message(goldspec.convert, policy)
    project.write("c.csv", "id,split,decision\n1,Test,b\n")
    assert (get_row_outcomes(policy, "train"), get_row_outcomes(policy)) == (["a", "b"], ["b", "b"])


@pytest.mark.parametrize(("suffix", "gold", "expected"), [("", "a", ["b", "b"]), ("-2", "b", ["b", "a"])])
def test_duplicate_with_generated_id_requires_gold_column(project, suffix, gold, expected):
    row_id = generate_id("x") + suffix
    policy = project.write_splits(rows={"test": [("x", "b"), ("x", "a")]}, corrections="c.csv")
    project.write("c.csv", f"id,decision\n{row_id},b\n")
    assert 'Set its "gold" too' in get_error_message(goldspec.convert, policy)
    project.write("c.csv", f"id,gold,decision\n{row_id},{gold},b\n")
    assert get_row_outcomes(policy) == expected


def test_decision_must_be_an_option_of_the_row(project):
    rows = [
        {"id": "r0", "text": "x", "o": ["p", "q"], "label": "A"},
        {"id": "r1", "text": "y", "o": ["p", "q", "r"], "label": "A"},
    ]
    source = {"columns": {**WITH_ID, "options": "o"}}
    policy = project.write_policy(project.write("test.jsonl", rows), source, corrections="c.csv")
    project.write("c.csv", "id,decision\nr0,(drop)\nr1,C\n")
    assert get_row_outcomes(policy) == ["!rejected", "C"]
    project.write("c.csv", "id,decision\nr0,C\n")
    assert 'has no option "C"' in get_error_message(goldspec.convert, policy)


def test_each_corrections_file_has_separate_read_options(project):
    project.write("more.csv", "id;decision;note\r\nr1;a;déjà vu\r\n".encode("cp1252"))
    files = ["fixes.csv", {"file": "more.csv", "encoding": "cp1252"}]
    assert get_row_outcomes(write_corrected_policy(project, "id,decision\nr0,b\n", corrections=files))[
        :2
    ] == ["b", "a"]


def test_corrections_appear_in_page_explain_diff_and_check(project):
    decisions = "id,decision,note\nr0,b,a private remark\nr1,b,\nr2,a,\nr3,(drop),\nr4,a,\n"
    policy = write_corrected_policy(project, decisions, mode="majority")
    assert "3 corrected, 1 confirmed, 1 unused" in project.run("build", policy).out
    page = (project.directory / "generated/p/reference.md").read_text("utf-8")
    for line in (
        "`(tie)` | `a` | 1",
        "`a` | `b` | 1",
        "`c` | `(drop)` | 1",
        " corrected=3 ",
        "own gold | No",
    ):
        assert line in page
    assert not any(b"private" in content for content in project.read_files().values())

    def get_stage_outcomes(row_id):
        return [stage["did"] for stage in goldspec.explain(policy, row_id)[0]["stages"]]

    assert get_stage_outcomes("r0")[2].endswith("fixes.csv, row 2: a private remark")
    assert get_stage_outcomes("r2")[1] == "would have dropped it as tie"
    assert get_stage_outcomes("r2")[2].startswith("corrected (tie) to a")
    assert get_stage_outcomes("r3")[-1].startswith("dropped it as rejected")

    diff = goldspec.diff(project.write("q.yaml", "extends: p.yaml\ncorrections: null\n"), policy)["splits"][
        "test"
    ]
    assert (diff["relabelled"], diff["gained_from"], diff["lost_to"]) == (
        1,
        {"tie": 1},
        {"rejected": 1},
    )
    assert goldspec.check(policy) == []
    project.write("fixes.csv", "id,decision\n")
    assert "fixes.csv: changed since the build" in goldspec.check(policy)[0]


def test_inherited_decision_renamed_by_child_map_is_rejected(project):
    write_corrected_policy(project, "id,decision\nr0,b\n")
    child = project.write("q.yaml", "extends: p.yaml\nmap: {a: [a, b], b: c}\n")
    assert "which this policy's map renames" in get_error_message(goldspec.convert, child)


def test_question_mark_matches_only_unencodable_characters(project):
    rows = [{"id": "r0", "text": "Где заказ?", "label": "a"}, {"id": "r1", "text": "x", "label": "b"}]
    policy = project.write_policy(
        project.write("test.jsonl", rows), {"columns": WITH_ID}, corrections="c.csv"
    )
    project.write("c.csv", "id,text,decision\nr0,??? ??????,b\n")
    assert get_row_outcomes(policy) == ["b", "b"]
    project.write("c.csv", "id,text,decision\nr0,Где счёт?,b\n")
    assert "now has a different text" in get_error_message(goldspec.convert, policy)
