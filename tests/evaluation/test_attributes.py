import pytest

import goldspec
from goldspec.metrics.matching import count_matches
from helpers import WITH_ID, get_error_message


@pytest.mark.parametrize(
    ("gold", "predicted", "exact", "fuzzy", "generous"),
    [
        ({"tea"}, {"tea"}, (1, 0, 0), (1, 0, 0), (1, 0, 0)),
        ({"green tea"}, {"tea"}, (0, 1, 1), (0, 0, 0), (1, 0, 0)),
        # Only the prediction may be the substring.
        ({"tea"}, {"green tea"}, (0, 1, 1), (0, 1, 1), (0, 1, 1)),
        # An exact match consumes the prediction.
        ({"tea", "green tea"}, {"tea"}, (1, 0, 1), (1, 0, 1), (1, 0, 1)),
        # A gold matches at most one substring.
        ({"green tea"}, {"green", "tea"}, (0, 2, 1), (0, 1, 0), (1, 1, 0)),
        # "a" matches both golds, so the maximum matching pairs "ab" with "b".
        ({"ab", "ac"}, {"a", "b"}, (0, 2, 2), (0, 0, 0), (2, 0, 0)),
    ],
)
def test_count_matches_under_each_rule(gold, predicted, exact, fuzzy, generous):
    assert [count_matches(gold, predicted, rule) for rule in ("exact", "fuzzy", "generous")] == [
        exact,
        fuzzy,
        generous,
    ]


@pytest.fixture
def predictions(project):
    row = {"text": "green tea with Al", "label": "meal", "spans": "green tea:1:Food\nAl:16:Person"}
    head = {"type": "noul", "positive": "meal", "attributes": ["Food", "Person"]}
    policy = project.write_policy(
        project.write("d.jsonl", [row | {"id": f"test-{index}"} for index in range(3)]),
        {"columns": WITH_ID | {"spans": "spans"}},
        head=head,
        enum=["no", "meal"],
    )
    goldspec.convert(policy).write()
    answers = [
        (True, {"Food": ["green tea"], "Person": ["Al"]}),
        (True, {"food": ["tea", ""], "Food": []}),
        (False, {"Food": ["x"]}),
    ]
    return [
        {"id": f"test-{index}", "label": label, "attributes": attributes}
        for index, (label, attributes) in enumerate(answers)
    ]


def test_attributes_are_scored_on_rows_with_correct_label(project, predictions):
    result = project.run(
        "score", "p.yaml", project.write("a.jsonl", predictions), "--json", "--errors", 1
    ).json
    assert result["labels"]["meal"]["recall"] == 2 / 3
    assert result["attributes"]["Food"] == {
        "tp": 1,
        "fp": 1,
        "fn": 1,
        "precision": 0.5,
        "recall": 0.5,
        "f1": 0.5,
    }
    assert [result["attributes_overall"][key] for key in ("tp", "fp", "fn", "rows", "wholly_right")] == [
        2,
        1,
        2,
        2,
        0.5,
    ]
    assert [(error["id"], error["predicted"]) for error in result["wrong_attributes"]] == [
        ("test-1", ["tea"])
    ]
    assert "green tea with Al" in project.run("score", "p.yaml", "a.jsonl", "--errors", 1).out


@pytest.mark.parametrize("column", ["attributes.Food", "food"])
def test_column_per_attribute_type_is_rejected(project, predictions, column):
    project.write("a.csv", f"id,label,{column}\ntest-0,true,['green tea']\n")
    assert f'one column "attributes", not in "{column}"' in get_error_message(
        goldspec.score, "p.yaml", "a.csv"
    )


def test_attributes_are_read_from_structured_answer(predictions):
    structured_answers = {
        row["id"]: {key: row[key] for key in ("label", "attributes")} for row in predictions
    }
    assert goldspec.score("p.yaml", structured_answers) == goldspec.score("p.yaml", predictions)


def test_match_and_skip_options_apply_to_attributes(predictions):
    result = goldspec.score("p.yaml", predictions, match="generous", skip="person")
    assert (list(result["attributes"]), result["attributes_overall"]["wholly_right"]) == (["Food"], 1)


@pytest.mark.parametrize(
    ("attributes", "message"), [({"Drink": ["tea"]}, '"Drink" is not one of'), (["tea"], "must look like")]
)
def test_malformed_attributes_are_rejected(predictions, attributes, message):
    assert message in get_error_message(
        goldspec.score, "p.yaml", [predictions[0] | {"attributes": attributes}]
    )
