"""Reading the label columns of several heads in one pass."""

from itertools import permutations

import datasets
import pytest
import yaml

import goldspec
from goldspec.sources.columns.ambiguity_checks import AmbiguousInputError
from goldspec.sources.columns.ids import DuplicateIdError
from goldspec.sources.formats.table import DataError
from goldspec.sources.reader import UnlabelledSplitError

HEADS = {"topic": {"labels": "topic"}, "tone": {"labels": "tone"}}
VOTE_HEADS = {name: keys | {"mode": "majority"} for name, keys in HEADS.items()}


def convert_heads(project, files, heads=HEADS, columns=(), data=None, **source_keys):
    source = {"files": files, "columns": {"state": "text", **dict(columns)}, **source_keys}
    policy = yaml.safe_dump({"upstream": source, "heads": heads}, sort_keys=False)
    return goldspec.convert(project.write("p.yaml", policy), data)


def list_expected(conversion):
    return [fixture["expected"] for fixture in conversion.fixtures("test")]


def test_source_keys_can_differ_by_head(project):
    project.write("d.csv", "text,topic,tags,p,q\nx,0,u|v,1,0\ny,1,-,0,1\nz,-,[],1,0\n")
    heads = {
        "topic": {"labels": "topic", "names": ["a", "b"], "missing": "-"},
        "flag": {"labels": ["p", "q"]},
        "tags": {"type": "set", "labels": "tags", "separator": "|", "missing": "-"},
        "raw": {"labels": "topic"},
    }
    assert list_expected(convert_heads(project, "d.csv", heads)) == [
        {"topic": "a", "flag": "p", "tags": ["u", "v"], "raw": "0"},
        {"topic": "b", "flag": "q", "raw": "1"},
        {"flag": "p", "tags": [], "raw": "-"},
    ]


def test_class_label_can_differ_by_head(project):
    features = datasets.Features(
        text=datasets.Value("string"),
        topic=datasets.ClassLabel(names=["a", "b"]),
        tone=datasets.ClassLabel(names=["calm", "rude"]),
    )
    data = datasets.Dataset.from_dict({"text": ["x", "y"], "topic": [0, 1], "tone": [1, 0]}, features)
    assert list_expected(convert_heads(project, "unused.csv", data=data)) == [
        {"topic": "a", "tone": "rude"},
        {"topic": "b", "tone": "calm"},
    ]


def test_options_head_need_not_be_first(project):
    project.write("d.csv", "text,hard,answer,one,two\nx,true,A,p,q\ny,false,B,p,q\nz,true,C,p,q\n")
    heads = {"hard": {"type": "noul", "labels": "hard"}, "answer": {"labels": "answer"}}
    assert list_expected(convert_heads(project, "d.csv", heads, {"options": ["one", "two"]})) == [
        {"hard": True, "answer": "A"},
        {"hard": False, "answer": "B"},
        {"hard": True},
    ]


@pytest.mark.parametrize(("cells", "error_type"), [("0,5", DataError), ("1,2", AmbiguousInputError)])
def test_label_error_names_head(project, cells, error_type):
    project.write("d.csv", "text,topic,tone\nx,a,{}\ny,b,{}\n".format(*cells.split(",")))
    with pytest.raises(error_type) as error:
        convert_heads(project, "d.csv", HEADS | {"tone": {"labels": "tone", "names": ["u", "v", "w"]}})
    assert str(error.value).startswith("d.csv, row ")
    assert error.value.cause.startswith('head "tone": ')


def test_split_needs_labels_for_one_head(project):
    files = {"train": project.write("a.csv", "text,topic,tone\nx,a,u\ny,b,v\n"), "test": "b.csv"}
    project.write("b.csv", "text,topic,tone\nz,,u\n")
    assert list_expected(convert_heads(project, files)) == [{"tone": "u"}]
    project.write("b.csv", "text,topic,tone\nz,,\n")
    with pytest.raises(UnlabelledSplitError) as error:
        convert_heads(project, files)
    assert error.value.split == "test"


def test_shared_ids_are_votes_only_if_all_heads_vote(project):
    project.write("d.csv", "id,text,topic,tone\n1,x,a,u\n2,y,b,u\n1,x,a,v\n1,x,b,v\n")
    assert list_expected(convert_heads(project, "d.csv", VOTE_HEADS, {"id": "id"})) == [
        {"topic": "a", "tone": "v"},
        {"topic": "b", "tone": "u"},
    ]
    with pytest.raises(DuplicateIdError, match="on every head"):
        convert_heads(project, "d.csv", VOTE_HEADS | {"tone": HEADS["tone"]}, {"id": "id"})


def test_rater_column_merges_rows_for_all_heads(project):
    project.write("d.csv", "id,text,topic,tone,rater\n1,x,a,u,r\n1,x,a,v,s\n2,y,b,u,r\n2,y,b,u,s\n")
    assert list_expected(convert_heads(project, "d.csv", columns={"id": "id", "rater": "rater"})) == [
        {"topic": "a"},
        {"topic": "b", "tone": "u"},
    ]


def test_where_filters_votes_of_every_head(project):
    rows = [
        {
            "text": "x",
            "topic": ["a", "b", "b"],
            "tone": ["u", "v", "v"],
            "status": ["done", "draft", "draft"],
        },
        {"text": "y", "topic": ["b"], "tone": ["v"], "status": ["done"]},
    ]
    conversion = convert_heads(project, project.write("d.jsonl", rows), VOTE_HEADS, where={"status": "done"})
    assert list_expected(conversion) == [{"topic": "a", "tone": "u"}, {"topic": "b", "tone": "v"}]


def test_generated_ids_ignore_row_order_for_all_heads(project):
    for lines in permutations(["x,b,u", "x,a,v", "x,a,u"]):
        conversion = convert_heads(project, project.write("d.csv", "\n".join(["text,topic,tone", *lines])))
        fixtures = sorted(conversion.fixtures("test"), key=lambda fixture: fixture["id"])
        assert ["".join(fixture["expected"].values()) for fixture in fixtures] == ["au", "av", "bu"]
