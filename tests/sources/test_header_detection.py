"""Headers that resemble data, repeated headers, and rows with extra fields."""

import pytest

import goldspec
from helpers import get_error_message, get_text_gold_pairs

ROWS = [(f"call me at {hour}", "spam" if hour % 2 else "ham") for hour in range(8)]
BODY = "".join(f"{text},{label}\n" for text, label in ROWS)
BY_INDEX = {"columns": {"state": 0, "labels": 1}}
REVIEWS = "".join(f"{index},{text},{label}\n" for index, (text, label) in enumerate(ROWS, 10))


@pytest.mark.parametrize("header", ["message,spam", "Text,Ham", "Message Text,spam", "Email body,Spam"])
def test_header_whose_label_column_is_named_after_a_label_is_not_a_row(project, header):
    assert (
        get_text_gold_pairs(project.write_policy(project.write("d.csv", f"{header}\n{BODY}"), BY_INDEX))
        == ROWS
    )


def test_header_key_rejects_a_header_named_after_a_label(project):
    policy = project.write_policy(
        project.write("d.csv", f"message,spam\n{BODY}"), {"header": ["text", "label"]}
    )
    assert "The first row looks like a header" in get_error_message(goldspec.convert, policy)


def test_only_single_word_text_in_first_row_is_ambiguous(project):
    policy = project.write_policy(project.write("d.csv", f"sms,spam\n{BODY}"), BY_INDEX)
    assert "could be a header or data" in get_error_message(goldspec.convert, policy)


@pytest.mark.parametrize("keys", [BY_INDEX, {"header": ["text", "label"]}])
def test_short_first_row_is_data_if_other_texts_are_as_short(project, keys):
    policy = project.write_policy(project.write("d.csv", f"Ok,ham\n{BODY}Thanks,ham\n"), keys)
    assert get_text_gold_pairs(policy) == [("Ok", "ham"), *ROWS, ("Thanks", "ham")]


@pytest.mark.parametrize(
    "repeat", ["5,Reviews,Sentiment", ", reviews ,SENTIMENT", "\ufeffn,Reviews,Sentiment"]
)
@pytest.mark.parametrize("id_column", [{}, {"id": "n"}])
def test_repeated_header_with_another_id_is_rejected(project, repeat, id_column):
    file = project.write("d.csv", f"n,Reviews,Sentiment\n{REVIEWS}{repeat}\n")
    policy = project.write_policy(file, {"columns": {"state": "Reviews", "labels": "Sentiment", **id_column}})
    assert "d.csv, row 10: this row repeats the header" in get_error_message(goldspec.convert, policy)


def test_init_rejects_repeated_header_with_another_id(project):
    file = project.write("d.csv", f",Reviews,Sentiment\n{REVIEWS}5,Reviews,Sentiment\n")
    assert "d.csv, row 10: this row repeats the header" in get_error_message(goldspec.init, file)


def test_row_with_one_cell_equal_to_column_name_is_data(project):
    file = project.write("d.csv", "n,message,spam\n1,message,ham\n2,win,spam\n")
    policy = project.write_policy(file, {"columns": {"id": "n", "state": "message", "labels": "spam"}})
    assert get_text_gold_pairs(policy) == [("message", "ham"), ("win", "spam")]


@pytest.mark.parametrize(
    ("content", "state"),
    [
        ("text,label\ntea,a\nsoup, hot,b\n", "text"),
        ("text,label,,\ntea,a,,\nsoup, hot,b,\n", "text"),
        ("label,text,source\na,tea,web\nb,soup, hot,web\n", "text"),
        ("label,title,text\na,tea,cold\nb,soup, hot,salty\n", ["title", "text"]),
    ],
)
def test_ragged_is_neither_advised_nor_applied_unless_the_only_text_is_last(project, content, state):
    file, keys = project.write("d.csv", content), {"columns": {"state": state, "labels": "label"}}
    assert "ragged" not in get_error_message(goldspec.convert, project.write_policy(file, keys)).replace(
        str(project.directory), ""
    )
    assert "d.csv, row 3: expected" in get_error_message(
        goldspec.convert, project.write_policy(file, keys | {"ragged": True})
    )


def test_ragged_is_advised_and_applied_when_the_text_is_last(project):
    file = project.write("d.csv", "label,text\na,tea\nb,soup, hot\n")
    assert '"ragged: true"' in get_error_message(goldspec.convert, project.write_policy(file))
    assert get_text_gold_pairs(project.write_policy(file, {"ragged": True})) == [
        ("tea", "a"),
        ("soup, hot", "b"),
    ]


def test_ragged_is_not_advised_for_a_line_break_before_the_label(project):
    file = project.write("d.csv", "text,label\ntea,a\nhot\nsoup,b\n")
    assert '"ragged: true"' not in get_error_message(goldspec.convert, project.write_policy(file))


def test_text_column_that_is_blank_in_every_row_is_rejected(project):
    policy = project.write_policy(project.write("d.csv", "text,label\n,a\n ,b\n"))
    assert 'd.csv: "text" is blank in every row' in get_error_message(goldspec.convert, policy)
    project.write("d.csv", "text,label\n,a\ntea,b\n")
    assert get_text_gold_pairs(policy) == [("tea", "b")]


def test_init_reads_a_header_named_after_a_label(project):
    assert (
        get_text_gold_pairs(
            project.write("p.yaml", goldspec.init(project.write("d.csv", f"message,spam\n{BODY}")))
        )
        == ROWS
    )
    assert "could be a header or data" in get_error_message(
        goldspec.init, project.write("d.csv", f"sms,spam\n{BODY}")
    )
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init(project.write("d.csv", BODY)))) == ROWS


def test_multiword_header_is_detected_or_rejected(project):
    file = project.write("d.csv", f"Email body,Spam\n{BODY}")
    assert get_text_gold_pairs(project.write("p.yaml", goldspec.init(file))) == ROWS
    project.write(file, f"Customer complaint,spam\n{BODY}")
    assert "could be a header or data" in get_error_message(goldspec.init, file)
    assert '"header: true"' in get_error_message(goldspec.convert, project.write_policy(file, BY_INDEX))


def test_short_first_text_with_column_word_is_data(project):
    file = project.write("d.csv", f"nice message,ham\n{BODY}see you,ham\n")
    assert get_text_gold_pairs(project.write_policy(file, BY_INDEX))[0] == ("nice message", "ham")
