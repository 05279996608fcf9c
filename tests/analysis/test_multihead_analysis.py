"""`explain`, `diff`, `review`, `baseline` and `predict` on a policy with several heads."""

import pytest
import yaml

import goldspec
from helpers import get_error_message

HEADS = {"intent": {"labels": "intent"}, "is_spam": {"type": "noul", "labels": "is_spam"}}


def make_rows(count, start=0):
    return [
        {
            "id": f"r{index}",
            "text": f"{['refund', 'parcel'][index % 2]} {['hello', 'prize', 'hello'][index % 3]} {index}",
            "intent": ["billing", "shipping"][index % 2],
            "is_spam": "yes" if index % 3 == 1 else "no",
        }
        for index in range(start, start + count)
    ]


def write_policy(project, name="p", columns=(), **keys):
    upstream = {
        "files": {"train": "train.jsonl", "test": "test.jsonl"},
        "columns": {"id": "id", "state": "text", **dict(columns)},
    }
    return project.write(f"{name}.yaml", yaml.safe_dump({"upstream": upstream, **keys}, sort_keys=False))


@pytest.fixture
def policy(project):
    """Test row r100 has no intent, r101 has no gold, and r102 has the wrong intent."""
    rows = make_rows(12, 100)
    rows[0]["intent"] = rows[1]["intent"] = rows[1]["is_spam"] = None
    rows[2]["intent"] = "shipping"
    project.write("train.jsonl", make_rows(60))
    project.write("test.jsonl", rows)
    return write_policy(project, heads=HEADS)


@pytest.fixture
def intent_policy(project, policy):
    return write_policy(project, "intent", {"labels": "intent"}, head={"name": "intent"})


def test_explain_reports_each_head_then_record_stages(project, policy):
    [row] = goldspec.explain(policy, "r100")
    assert (row["gold"], row["reason"]) == ({"is_spam": "yes"}, None)
    assert [(head["gold"], head["reason"]) for head in row["heads"].values()] == [
        (None, "unlabeled"),
        ("yes", None),
    ]
    assert [stage["stage"] for stage in row["stages"]] == ["conflicts", "duplicates", "leaks"]
    output = project.run("explain", policy, "r100").out
    assert all(text in output for text in ("excluded as unlabeled", "selected yes", "gold is_spam=yes"))


@pytest.mark.parametrize(
    ("row_id", "cause"), [("r100", "A required head has no gold."), ("r101", "No head has a gold.")]
)
def test_explain_reports_record_without_gold(project, policy, row_id, cause):
    write_policy(project, heads=HEADS | {"intent": HEADS["intent"] | {"required": True}})
    [row] = goldspec.explain(policy, row_id)
    assert row["stages"] == [{"stage": "heads", "did": f"dropped it as unlabeled. {cause}"}]


def test_explain_lists_related_records(project, policy):
    project.write("test.jsonl", [*make_rows(2, 100), make_rows(1)[0] | {"id": "copy", "intent": None}])
    [row] = goldspec.explain(policy, "r0")
    assert [(other["id"], other["gold"]) for other in row["same_text"]] == [("copy", {"is_spam": "no"})]
    assert "is_spam=no" in project.run("explain", policy, "r0").out


def test_diff_reports_records_and_each_head(project, policy):
    heads = HEADS | {"intent": HEADS["intent"] | {"map": {"money": ["billing"]}}}
    result = goldspec.diff(policy, write_policy(project, "q", heads=heads))
    assert [head["comparable"] for head in result["heads"].values()] == [False, True]
    assert result["heads"]["intent"]["enum"]["added"] == ["money"]
    assert result["splits"]["test"]["why_not"] == ["the enums differ in intent", "rows are relabelled"]
    assert result["splits"]["test"]["relabellings"][0] == {
        "from": "intent=billing; is_spam=no (false)",
        "to": "intent=money; is_spam=no (false)",
        "rows": 3,
    }
    assert "Head is_spam: no row changed" in project.run("diff", policy, "q.yaml").out


def test_diff_matches_one_head_policy_to_shared_head(project, policy, intent_policy):
    result = goldspec.diff(intent_policy, policy)
    assert (result["heads_added"], result["comparable"]) == (["is_spam"], False)
    assert result["heads"]["intent"]["comparable"]
    assert (result["splits"]["test"]["gained"], result["splits"]["test"]["relabelled"]) == (1, 0)
    assert "Heads: added is_spam." in project.run("diff", intent_policy, policy).out


def test_review_requires_head_and_equals_one_head_review(project, policy, intent_policy):
    assert "head=" in get_error_message(goldspec.review, policy)
    assert "intnet" in get_error_message(goldspec.review, policy, head="intnet")
    items = goldspec.review(policy, top=3, head="intent")
    assert (items[0]["id"], items) == ("r102", goldspec.review(intent_policy, top=3))
    output = project.run("review", policy, "--head", "intent").out
    assert "corrections: {file: p-intent-review.xlsx, head: intent}" in output
    corrections = {"file": "p-intent-review.xlsx", "head": "intent"}
    goldspec.convert(write_policy(project, heads=HEADS, corrections=corrections))


def test_review_counts_run_votes_for_selected_head(project, policy):
    goldspec.convert(policy).write()
    run = project.write("run.jsonl", make_rows(12, 100))
    top_item, *_ = goldspec.review(policy, runs=[run], head="intent")
    assert (top_item["id"], top_item["why"]) == (
        "r102",
        "1 of 1 runs predict the suggestion, and 0 the gold.",
    )


def test_baseline_per_head_models_equal_one_head_models(project, policy, intent_policy):
    goldspec.convert(policy).write()
    goldspec.convert(intent_policy).write()
    result = goldspec.baseline(policy)
    assert result["all_correct"] == pytest.approx(10 / 11)
    assert result["heads"]["intent"]["accuracy"] == goldspec.baseline(intent_policy)["accuracy"] == 0.9
    assert sorted(project.read_files("generated/p/baseline")) == [
        "model.intent.npz",
        "model.is_spam.npz",
        "predictions.jsonl",
    ]
    heads = goldspec.predict(policy, "parcel prize")["heads"]
    assert [head["predictions"][0]["label"] for head in heads.values()] == ["shipping", "yes"]
    assert heads["intent"] == goldspec.predict(intent_policy, "parcel prize")
    assert "is_spam" in project.run("predict", policy, "parcel prize").out
    assert goldspec.check(policy) == []


def test_baseline_head_option_trains_one_head(project, policy):
    goldspec.convert(policy).write()
    assert project.run("baseline", policy, "--head", "is_spam", "--json").json["accuracy"] == 1
    result = project.run("predict", policy, "prize", "--head", "is_spam", "--json").json
    assert result["predictions"][0]["label"] == "yes"
    assert "model.intent.npz: missing" in get_error_message(goldspec.predict, policy, "prize")


def test_baseline_rejects_open_ended_head_and_names_supported_ones(project, policy):
    write_policy(project, heads=HEADS | {"intent": {"type": "text", "labels": "intent"}})
    goldspec.convert(policy).write()
    assert 'Select one of "is_spam" with head=' in get_error_message(goldspec.baseline, policy)
    assert goldspec.baseline(policy, head="is_spam")["accuracy"] == 1
    assert 'Select one of "is_spam" with head=' in get_error_message(goldspec.predict, policy, "prize")
    assert "needs a head with labels" in get_error_message(goldspec.review, policy, head="intent")
    assert goldspec.explain(policy, "r0")[0]["heads"]["intent"]["labels"] == ["billing"]
    assert goldspec.diff(policy, policy)["comparable"]
