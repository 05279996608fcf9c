import polars as pl
import pytest

import goldspec
from helpers import COLUMNS, WITH_ID, generate_id, get_error_message, get_row_outcomes

NAMES = {"names": ["joy", "fear", "grief", "love", "neutral"]}
REMOVE, KEEP = ({"label": "neutral", "colabel": rule} for rule in ("remove", "keep"))
RANKED = {"name": "hierarchical", "priority": ["grief", "love"]}


@pytest.mark.parametrize(
    ("keys", "table"),
    [
        ({}, {"joy": "joy", "joy,fear": "!ambiguous", "joy,neutral": "!ambiguous", "": "!unlabeled"}),
        ({"neutral": REMOVE}, {"neutral": "neutral", "neutral,joy": "joy", "joy,fear,neutral": "!ambiguous"}),
        ({"neutral": KEEP}, {"neutral": "neutral", "neutral,joy": "!ambiguous"}),
        ({"neutral": REMOVE, "prune": ["grief"]}, {"grief,neutral": "!pruned", "grief,joy": "!ambiguous"}),
        ({"mode": "hierarchical"}, {"love,fear": "fear", "neutral,love": "love"}),
        ({"mode": "hierarchical", "enum": ["neutral", "love", "grief", "fear", "joy"]}, {"joy,love": "love"}),
        ({"mode": RANKED}, {"joy,love": "love", "love,grief": "grief", "fear,joy": "joy"}),
        ({"mode": RANKED, "prune": ["grief"]}, {"grief,neutral": "neutral", "grief": "!pruned"}),
        ({"mode": "hierarchical", "map": {"joy": ["love"]}}, {"fear,love": "joy"}),
        ({"map": {"good": ["joy", "love"]}}, {"love": "good", "joy,love": "!ambiguous", "fear": "fear"}),
        ({"mode": "agree", "map": {"good": ["joy", "love"]}}, {"joy,love": "good", "joy,fear": "!ambiguous"}),
        ({"map": {"fear": ["joy"], "joy": ["fear"]}}, {"joy": "fear", "fear": "joy"}),
        ({"map": {"joy": ["love"], "other": "*"}}, {"love": "joy", "joy": "joy", "fear": "other"}),
        ({"map": {"bad": ["fear", "grief"]}, "prune": ["bad"]}, {"fear": "!pruned"}),
        ({"prune": "*", "enum": ["love", "joy"]}, {"joy": "joy", "fear": "!pruned", "awe": "!pruned"}),
        ({"unknown": "drop"}, {"awe": "!not_in_enum", "awe,joy": "!ambiguous"}),
        ({"enum": ["JOY", "fear", "grief", "love", "neutral"]}, {"joy": "JOY"}),
        (
            {"mode": "majority"},
            {"joy,fear": "!tie", "fear,joy": "!tie", "joy,fear,fear": "fear", "joy": "joy"},
        ),
        (
            {"mode": {"name": "majority", "min_share": 0.6}},
            {"joy,joy,joy,fear,fear": "joy", "joy,joy,fear,love": "!ambiguous", "joy,fear": "!tie"},
        ),
    ],
)
def test_label_lists_yield_expected_outcomes(project, keys, table):
    assert get_row_outcomes(project.write_labels(list(table), NAMES, **keys)) == list(table.values())


def test_unknown_label_error_names_label_and_row(project):
    message = get_error_message(goldspec.convert, project.write_labels(["joy", "feer"], NAMES))
    assert message.startswith('test.jsonl, row 2: the label "feer" is not in the enum. Did you mean "fear"?')


def test_dropped_and_mapped_rows_keep_upstream_labels(project):
    policy = project.write_labels(
        [[4, 0], [2, 4]], NAMES, neutral=REMOVE, map={"good": ["joy"]}, prune=["grief"]
    )
    conversion = goldspec.convert(policy)
    assert conversion.fixtures("test")[0]["meta"] == {"upstream_labels": ["neutral", "joy"]}
    assert conversion.dropped() == [
        {"id": generate_id("text 1"), "split": "test", "reason": "pruned", "labels": ["grief", "neutral"]}
    ]


def test_majority_reads_votes_from_count_columns(project):
    file = project.write("d.csv", "text,a,b\nx,1,4\ny,2,2\nz,0,0\n")
    policy = project.write_policy(file, {"columns": {"state": "text", "labels": ["a", "b"]}}, mode="majority")
    assert get_row_outcomes(policy) == ["b", "!tie", "!unlabeled"]


def test_majority_pools_rows_with_same_id(project):
    file = project.write(
        "d.csv", "id,text,label\nr-0,x,\nr-1,y,a\nr-0,x,b\nr-1,y,b\nr-2,z,a\nr-0,x,a\nr-0,x,b\n"
    )
    policy = project.write_policy(file, {"columns": WITH_ID}, mode="majority")
    assert get_row_outcomes(policy) == ["b", "!tie", "a"]
    manifest = goldspec.convert(policy).manifest
    assert manifest["splits"]["test"]["seen"] == 3
    assert [
        manifest["alternatives"][f"mode.min_share: {proportion}"]["test"] for proportion in (0.6, 0.7)
    ] == [2, 1]
    project.write("d.csv", "id,text,label\n1,x,a\n1,y,b\n")
    assert "Their texts differ" in get_error_message(goldspec.convert, policy)


BANDS = {"name": "threshold", "bands": {"low": {"below": 0.3}, "high": {"at_least": 0.7}}}


def test_threshold_mode_assigns_bands(project):
    policy = project.write_labels([0.29, 0.3, "0,7", -5, "", "1e3"], mode=BANDS)
    assert get_row_outcomes(policy) == ["low", "!ambiguous", "high", "low", "!unlabeled", "high"]
    frame = pl.DataFrame({"text": ["x"], "label": pl.Series([0.7], dtype=pl.Float32)})
    assert get_row_outcomes(policy, data=frame) == ["high"]


@pytest.mark.parametrize(
    ("cell", "message"), [("1,000", "thousands separator or a decimal mark"), ("high", "not a number")]
)
def test_threshold_mode_rejects_ambiguous_or_invalid_number(project, cell, message):
    actual = get_error_message(goldspec.convert, project.write_labels([1, cell], mode=BANDS))
    assert "row 2" in actual
    assert message in actual


def test_confidence_drops_rows_and_reports_alternative_thresholds(project):
    file = project.write("d.csv", "text;label;sure\nw;a;0,6\nx;b;0,599\ny;a;\n ;b;0\nz;b;1\n")
    policy = project.write_policy(
        file, {"columns": COLUMNS | {"confidence": "sure"}}, confidence={"label": 0.6}
    )
    assert get_row_outcomes(policy) == ["a", "!low_confidence", "!low_confidence", "!empty_text", "b"]
    kept = goldspec.convert(policy).manifest["alternatives"]
    assert [kept[f"confidence.label: {threshold}"]["test"] for threshold in (0.5, 0.6, 0.7, 1)] == [
        3,
        2,
        1,
        1,
    ]
