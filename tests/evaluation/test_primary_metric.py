"""`score.metric`, `score.labels`, `score.heads`, and a noul's metrics from probabilities."""

import json

import pytest
from sklearn.metrics import log_loss

import goldspec
from helpers import WITH_ID, build_policy, get_error_message

GOLDS = ["a", "a", "a", "a", "b", "c"]
FLAGS = ["yes", "yes", "yes", "no", "no", "no"]
MAJORITY, BALANCED = (dict(zip("012345", answers, strict=True)) for answers in ("aaaaaa", "abbbbc"))
HEADS = {"topic": {"labels": "label"}, "flag": {"type": "noul", "labels": "flag"}}
RECORDS = [{"id": row_id, "topic": topic, "flag": True} for row_id, topic in BALANCED.items()]
PROBABILITIES = [0.9, 0.6, 0.3, 0.6, 0.2, 0.0]


@pytest.fixture
def write_policy(project):
    rows = [
        {"id": str(index), "text": f"text {index}", "label": gold, "flag": flag, "half": index % 2}
        for index, (gold, flag) in enumerate(zip(GOLDS, FLAGS, strict=True))
    ]
    project.write("test.jsonl", rows)

    def write(labels="label", **keys):
        return project.write_policy(
            upstream={"columns": WITH_ID | {"labels": labels, "meta": "half"}}, **keys
        )

    return write


def test_metric_sets_value_ranking_and_signature_without_rebuild(write_policy):
    build_policy(write_policy())
    default = goldspec.score("p.yaml", MAJORITY, BALANCED, names=["majority", "balanced"])
    write_policy(score={"metric": "macro_recall"})
    chosen = goldspec.score("p.yaml", MAJORITY, BALANCED, names=["majority", "balanced"])
    assert (default["metric"], default["value"]) == ("accuracy", 4 / 6)
    assert (chosen["metric"], chosen["value"]) == ("macro_recall", 1 / 3)
    assert chosen["interval"] == chosen["macro_recall_interval"]
    assert [result["ranking"]["order"][0] for result in (default, chosen)] == ["majority", "balanced"]
    assert chosen["signature"] == default["signature"] + " metric=macro_recall"
    assert goldspec.score("p.yaml", MAJORITY, metric="accuracy")["signature"] == default["signature"]


def test_reports_lead_with_chosen_metric_and_omit_baseline_of_another(project, write_policy):
    build_policy(write_policy())
    file = project.write("a.json", json.dumps(BALANCED))
    report = project.run("score", "p.yaml", file, "--metric", "kappa").out
    assert report.index("Cohen's kappa") < report.index("Accuracy")
    assert "Matthews" not in report
    leaderboard = project.run("compare", "p.yaml", "--run", file, "--metric", "kappa").out
    assert "Cohen's kappa, n=6" in leaderboard
    assert "0.667" not in leaderboard


def test_unknown_metric_lists_valid_metrics(write_policy):
    build_policy(write_policy())
    message = get_error_message(goldspec.score, "p.yaml", MAJORITY, metric="auroc")
    assert message.endswith(
        'no metric "auroc". Its metrics are accuracy, macro_f1, macro_recall, kappa, mcc.'
    )


def test_labels_restrict_macro_averages_and_change_signature(write_policy):
    build_policy(write_policy())
    default = goldspec.score("p.yaml", BALANCED)
    result = goldspec.score(write_policy(score={"labels": ["C", "b"]}), BALANCED, by="half")
    assert (result["macro_f1"], result["macro_recall"], result["accuracy"]) == pytest.approx((0.7, 1, 0.5))
    assert (result["averaged_labels"], result["macro_f1_labels"]) == (["b", "c"], 2)
    assert result["signature"].startswith(default["signature"] + " labels=")
    assert result["by"]["half"]["0"]["macro_f1"] == pytest.approx(2 / 3)
    assert result["by"]["half"]["0"]["accuracy_interval"] == pytest.approx([0.2077, 0.9385], abs=1e-4)


def test_metric_keyword_overrides_per_head_metrics(write_policy):
    heads = {"topic": {"metric": "macro_f1", "labels": ["b", "c"]}}
    build_policy(write_policy(heads=HEADS, score={"metric": "recall", "heads": heads}))
    result = goldspec.score("p.yaml", RECORDS)
    assert [(part["metric"], part["value"]) for part in (result, *result["heads"].values())] == [
        ("all_correct", 1 / 6),
        ("macro_f1", 0.7),
        ("recall", 1),
    ]
    overridden = goldspec.score("p.yaml", RECORDS, metric="mcc")
    assert [head["metric"] for head in overridden["heads"].values()] == ["mcc", "mcc"]
    assert "score.heads.<name>.metric" in get_error_message(goldspec.score, "p.yaml", RECORDS, metric="f1")
    assert goldspec.score("p.yaml", RECORDS, metric="f1", head="flag")["value"] == 2 / 3


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"score": {"metric": "f2"}}, 'has no metric "f2"'),
        ({"score": {"labels": ["d"]}}, 'score lists "d"'),
        ({"score": {"labels": ["a"]}, "head": {"type": "text"}}, "a text head has none"),
        ({"score": {"heads": {"label": {"metric": "mcc"}}}}, "this policy has one head"),
        ({"score": {"labels": ["a"]}, "heads": HEADS}, "Move it to score.heads.<name>"),
        ({"score": {"heads": {"flags": {"metric": "mcc"}}}, "heads": HEADS}, 'Did you mean "flag"'),
        ({"score": {"heads": {"flag": {"labels": ["a"]}}}, "heads": HEADS}, 'score lists "a"'),
    ],
)
def test_invalid_score_key_is_rejected(write_policy, keys, expected):
    assert expected in get_error_message(build_policy, write_policy(**keys))


@pytest.mark.parametrize(
    "create_row",
    [
        lambda probability: {"label": probability},
        lambda probability: {"label": probability >= 0.5, "confidence": max(probability, 1 - probability)},
        lambda probability: {"label": probability >= 0.5, "probabilities": {"yes": probability}},
    ],
    ids=["answer", "confidence", "probabilities"],
)
def test_noul_probability_gives_ranking_metrics_and_calibration(write_policy, create_row):
    build_policy(write_policy("flag", head={"type": "noul"}))
    rows = [{"id": str(index), **create_row(value)} for index, value in enumerate(PROBABILITIES)]
    if "probabilities" in rows[0]:
        for row in rows:
            row["probabilities"]["no"] = 1 - row["probabilities"]["yes"]
    result = goldspec.score("p.yaml", rows, metric="auroc")
    assert (result["value"], result["average_precision"]) == pytest.approx((7.5 / 9, (1 + 2 / 3 + 3 / 4) / 3))
    assert result["calibration"]["brier"] == pytest.approx(2 * 1.06 / 6) == result["brier"]
    assert result["calibration"]["log_loss"] == pytest.approx(log_loss(FLAGS, PROBABILITIES))
    assert result["calibration"]["n"] == 6


def test_report_states_rows_without_probability(project, write_policy):
    build_policy(write_policy("flag", head={"type": "noul"}))
    file = project.write("a.json", json.dumps(dict(enumerate(["unsure", *PROBABILITIES[1:]]))))
    report = project.run("score", "p.yaml", file, "--by", "half").out
    assert "the 1 without a probability count as worst" in report
    assert report.count("on the 5 with probabilities") == 2


def test_auroc_without_probabilities_is_null_and_rejected_as_primary(write_policy):
    build_policy(write_policy("flag", head={"type": "noul"}))
    booleans, probabilities = (
        dict(zip("012345", answers, strict=True)) for answers in (FLAGS, PROBABILITIES)
    )
    result = goldspec.score("p.yaml", booleans, probabilities)
    assert (result["auroc"], result["compared"][0]["difference"]["auroc"]) == (None, None)
    assert "auroc needs probabilities" in get_error_message(
        goldspec.score, "p.yaml", booleans, metric="auroc"
    )
