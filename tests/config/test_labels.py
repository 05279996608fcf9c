import pytest

import goldspec
from helpers import generate_id, get_error_message, get_row_outcomes

NAMES = {"names": ["a", "b", "c", "d"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"enum": ["a", "b", "c"]}, 'upstream has "d", in neither enum nor prune'),
        ({"enum": ["a", "b", "c", "d"], "prune": ["d"]}, '"d" is in both enum and prune'),
        ({"enum": ["a", "b", "c", "d", "e"]}, 'enum lists "e", which upstream does not have'),
        ({"map": {"x": ["a"]}, "prune": ["a"]}, 'which map renames to "x"'),
        ({"map": {"x": ["z"]}}, 'map lists "z"'),
        ({"neutral": {"label": "z", "colabel": "keep"}}, 'neutral lists "z"'),
        ({"mode": {"name": "hierarchical", "priority": ["z"]}}, 'mode lists "z"'),
        ({"prune": ["d"], "score": {"keywords": {"d": ["word"]}}}, "which is pruned"),
        ({"prune": ["a", "b", "c"]}, "at least 2 labels"),
        ({"head": {"max_choices": 3}}, "at most 3"),
        ({"head": {"type": "noul"}}, "needs two labels"),
    ],
)
def test_label_errors_are_raised_at_load_when_names_are_known(project, keys, message):
    assert message in get_error_message(goldspec.load, project.write_policy("absent.csv", NAMES, **keys))


def test_choice_head_rejects_more_than_24_labels(project):
    names = [f"label {index}" for index in range(25)]
    result = project.run("build", project.write_policy(enum=names))
    assert result.status == 2
    assert "the enum has 25 labels, but a choice takes at most 24" in result.err


def test_default_enum_follows_names_after_map_and_prune(project):
    policy = project.write_policy(
        upstream={"names": ["d", "c", "b", "a"]}, map={"x": ["c", "a"]}, prune=["b"]
    )
    assert goldspec.schema(policy)["properties"]["label"]["enum"] == ["d", "x"]


def test_inferred_enum_is_sorted_and_requires_build(project):
    policy = project.write_labels(["z", "a", "m"])
    assert "Build first" in get_error_message(goldspec.schema, policy)
    goldspec.convert(policy).write()
    assert goldspec.schema(policy)["properties"]["label"]["enum"] == ["a", "m", "z"]


def test_misspelled_prune_is_rejected_after_reading_rows(project):
    policy = project.write_labels(["joy", "fear", "grief"], prune=["greif"])
    assert 'Did you mean "grief"?' in get_error_message(goldspec.convert, policy)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"map": {"x": ["joy", "love"], "y": ["grief"]}, "prune": ["love"]}, 'which map renames to "x"'),
        ({"map": {"x": ["joy"], "y": "*"}, "prune": ["grief"]}, 'which map renames to "y"'),
        ({"map": {"x": ["joy", "lvoe"], "y": "*"}}, 'Did you mean "love"?'),
    ],
)
def test_ineffective_map_or_prune_is_rejected_with_explicit_enum(project, keys, message):
    policy = project.write_labels(["joy", "love", "grief"], enum=["x", "y"], **keys)
    assert message in get_error_message(goldspec.convert, policy)


def test_explicit_enum_allows_labels_absent_from_rows(project):
    policy = project.write_labels(["joy"], map={"x": ["joy", "love"]}, prune=["grief"], enum=["x", "fear"])
    assert get_row_outcomes(policy) == ["x"]
    policy = project.write_labels(["joy", "fear"], map={"x": ["joy", "love"], "y": "*"}, enum=["x", "y"])
    assert get_row_outcomes(policy) == ["x", "y"]


def test_label_misspelled_after_build_is_rejected(project):
    goldspec.convert(project.write_labels(["joy", "fear"])).write()
    policy = project.write_labels(["joy", "fear"], score={"keywords": {"jyo": "glad"}})
    assert 'Did you mean "joy"?' in get_error_message(goldspec.score, policy, {generate_id("text 0"): "joy"})
    assert project.run("check", policy).status == 2


@pytest.mark.parametrize(
    ("cells", "head", "keys"),
    [
        (["fraud", "legit"], {"question": "Is this fraudulent?"}, {}),
        (["ham", "spam"], {"name": "spam"}, {"enum": ["ham", "spam"]}),
        (["hate", "not_hate"], {}, {}),
        (["negative", "positive"], {}, {}),
        (["1", "2"], {}, {}),
    ],
)
def test_noul_head_requires_positive_label(project, cells, head, keys):
    policy = project.write_labels(cells, head={"type": "noul", **head}, **keys)
    assert "needs head.positive" in get_error_message(goldspec.convert, policy)
    for positive in cells:
        policy = project.write_labels(
            cells, head={"type": "noul", "positive": positive.upper(), **head}, **keys
        )
        assert get_row_outcomes(policy) == [cell == positive for cell in cells]


@pytest.mark.parametrize("cells", [["yes", "no"], ["True", "False"], ["1", "0"]])
def test_boolean_labels_default_positive_unless_set(project, cells):
    assert get_row_outcomes(project.write_labels(cells, head={"type": "noul"}, enum=cells)) == [True, False]
    assert get_row_outcomes(project.write_labels(cells, head={"type": "noul", "positive": cells[1]})) == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"type": "noul", "positive": "spma"}, 'Did you mean "spam"?'),
        ({"positive": "spam"}, "only a noul head"),
    ],
)
def test_invalid_positive_is_rejected(project, head, message):
    assert message in get_error_message(goldspec.convert, project.write_labels(["ham", "spam"], head=head))
