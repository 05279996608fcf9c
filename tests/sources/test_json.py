import pytest

import goldspec
from helpers import (
    WITH_ID,
    generate_id,
    get_error_message,
    get_row_outcomes,
    get_text_gold_pairs,
    read_json_lines,
)


def test_key_or_label_first_seen_after_sample_is_read(project):
    rows = [{"text": f"t{index}", "label": []} for index in range(1200)] + [
        {"text": "x", "label": ["a"], "note": "late"}
    ]
    columns = {"state": "text", "labels": "label", "meta": ["note"]}
    policy = project.write_policy(project.write("d.jsonl", rows), {"columns": columns}, enum=["a", "b"])
    [fixture] = goldspec.convert(policy).fixtures("test")
    assert fixture == {
        "id": generate_id("x"),
        "state": {"text": "x"},
        "expected": {"label": "a"},
        "meta": {"note": "late"},
    }


def test_column_with_mixed_types_is_read_as_text(project):
    rows = [{"id": 7, "text": 12, "label": "a"}, {"id": "007", "text": "null", "label": {"a": 0, "b": 1}}]
    fixtures = goldspec.convert(
        project.write_policy(project.write("d.json", rows), {"columns": WITH_ID})
    ).fixtures("test")
    assert [(row["id"], row["state"]["text"], row["expected"]["label"]) for row in fixtures] == [
        ("7", "12", "a"),
        ("007", "null", "b"),
    ]


def test_dotted_paths_select_nested_keys(project):
    rows = [{"Data": {"it's": 'say "x"\n'}, "notes": [{"label": label}], "a.b": "dots"} for label in "ab"]
    columns = {"state": {"text": "data.it's", "more": "a.b"}, "labels": "notes.0.label"}
    fixtures = goldspec.convert(
        project.write_policy(project.write("d.jsonl", rows), {"columns": columns})
    ).fixtures("test")
    assert (fixtures[1]["state"], fixtures[1]["expected"]) == (
        {"text": 'say "x"\n', "more": "dots"},
        {"label": "b"},
    )


def test_unicode_line_separator_does_not_split_row(project):
    file = project.write("d.jsonl", '{"text": "a\u2028b\x85c", "label": "a"}\n{"text": "y", "label": "b"}')
    directory = goldspec.convert(project.write_policy(file)).write()
    assert [row["state"]["text"] for row in read_json_lines(directory / "test.jsonl")] == [
        "a\u2028b\x85c",
        "y",
    ]


def test_array_with_bom_is_read(project):
    file = project.write("d.json", '\ufeff [\r\n{"text": "x", "label": "a"},\r\n{"text": "y", "label": "b"}]')
    assert get_text_gold_pairs(project.write_policy(file)) == [("x", "a"), ("y", "b")]


def test_missing_values_are_counted_as_drops(project):
    file = project.write(
        "d.jsonl", [{"text": "NaN", "label": float("nan")}, {"label": "a"}, {"text": "y", "label": "b"}]
    )
    assert get_row_outcomes(project.write_policy(file)) == ["!unlabeled", "!empty_text", "b"]


@pytest.mark.parametrize("valid_row_count", [1, 1500])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut', "invalid JSON object"),
        ("[1, 2]", "must be a JSON object"),
        ('{"text": "x \\ud83d", "label": "a"}', "unpaired surrogate"),
    ],
)
def test_malformed_line_is_rejected_with_row_number(project, valid_row_count, line, message):
    file = project.write("d.jsonl", '{"text": "x", "label": "a"}\n' * valid_row_count + f"\n{line}\n")
    actual = get_error_message(goldspec.convert, project.write_policy(file))
    assert f"d.jsonl, row {valid_row_count + 2}: " in actual
    assert message in actual


def test_missing_column_error_lists_existing_columns(project):
    file = project.write("d.jsonl", [{"text": "x", "gold": {"kind": "a"}}])
    assert 'Columns: "text", "gold", "gold.kind"' in get_error_message(
        goldspec.convert, project.write_policy(file)
    )


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ({"label": "a"}, {"Label": "b"}),
        ({"label": "a"}, {"Label": None, "meta": {"label": None}}),
        ({"Label": "a"}, {"label": "b"}),
        ({"Label": "a"}, {"Label": "a", "label": "b"}),
    ],
)
@pytest.mark.parametrize("valid_row_count", [1, 1500])
def test_inconsistent_key_spelling_is_rejected(project, first, later, valid_row_count):
    file = project.write("d.jsonl", [{"text": "x"} | first] * valid_row_count + [{"text": "y"} | later])
    assert f"row {valid_row_count + 1}: this row has the key" in get_error_message(
        goldspec.convert, project.write_policy(file)
    )


def test_null_value_does_not_fall_back_to_key_in_other_case(project):
    rows = [{"text": "x", "label": label, "Label": "b"} for label in ("a", None, "b")]
    assert get_row_outcomes(project.write_policy(project.write("d.jsonl", rows))) == ["a", "!unlabeled", "b"]
