import sys

import pytest

import goldspec
from helpers import get_error_message

KEYWORDS = {"glad": "lovely", "sad": "awful", "calm": "平静"}


def make_rows(numbers):
    return [
        (f"day {number} was {keyword}", label) for number in numbers for label, keyword in KEYWORDS.items()
    ]


@pytest.fixture
def baseline_result(project):
    groups = {"groups": {"good": ["glad"], "bad": ["sad"]}}
    goldspec.convert(
        project.write_splits(
            rows={"train": make_rows(range(30)), "test": make_rows(range(30, 35))}, baseline=groups
        )
    ).write()
    return project.run("baseline", "p.yaml", "--json").json


def test_baseline_is_accurate_and_reproducible(project, baseline_result):
    assert baseline_result["accuracy"] == 1
    assert goldspec.score("p.yaml", "generated/p/baseline/predictions.jsonl") == baseline_result
    first_tree = project.read_files()
    goldspec.baseline("p.yaml")
    assert project.read_files() == first_tree


def test_predict_returns_distribution_and_top_words(project, baseline_result):
    result = goldspec.predict("p.yaml", "what an awful day")
    [prediction] = result["predictions"]
    assert (prediction["label"], prediction["words"][0], result["tone"]) == ("sad", "awful", None)
    assert sum(prediction["distribution"].values()) == pytest.approx(1)
    assert prediction["confidence"] == prediction["distribution"]["sad"]


@pytest.mark.parametrize(
    ("keywords", "group"), [(["awful", "awful", "lovely"], "bad"), (KEYWORDS.values(), "mixed")]
)
def test_predict_aggregates_tone_by_group(project, baseline_result, keywords, group):
    texts = [f"day 1 was {keyword}" for keyword in keywords]
    assert goldspec.predict("p.yaml", *texts)["tone"]["group"] == group
    assert group in project.run("predict", "p.yaml", *texts).out


def test_predict_rejects_stale_or_corrupt_model(project, baseline_result):
    project.write("train.jsonl", [{"text": text, "label": label} for text, label in make_rows(range(9))])
    goldspec.convert("p.yaml").write()
    assert "the fixtures have changed" in get_error_message(goldspec.predict, "p.yaml", "x")
    project.write("generated/p/baseline/model.npz", "not a model")
    assert "missing or corrupt" in get_error_message(goldspec.predict, "p.yaml", "x")


def test_baseline_requires_train_split_and_extra(project, monkeypatch):
    goldspec.convert(project.write_labels("ab")).write()
    assert "no train split" in get_error_message(goldspec.baseline, "p.yaml")
    monkeypatch.setitem(sys.modules, "sklearn", None)
    for command in (["baseline", "p.yaml"], ["predict", "p.yaml", "x"]):
        assert 'the extra "baseline"' in project.run(*command).err


def test_baseline_excludes_scored_texts_from_training(project):
    unlearnable = [(f"word{index}", ["glad", "sad"][index % 2]) for index in range(40)]
    splits = {
        "train": [*make_rows(range(30)), *((text.upper(), label) for text, label in unlearnable)],
        "test": unlearnable,
    }
    goldspec.convert(project.write_splits(rows=splits, leaks="keep")).write()
    assert goldspec.baseline("p.yaml")["accuracy"] <= 0.5
