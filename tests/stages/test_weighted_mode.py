import random

import pytest

import goldspec
from helpers import get_error_message, get_row_outcomes

BY_ROW = {"columns": {"id": "item", "state": "item", "labels": "label", "rater": "rater"}}


def generate_votes(item_count=60):
    """Return true labels and votes from two accurate raters and three biased towards a."""
    rng = random.Random(1)
    truths = ["ab"[index % 2] for index in range(item_count)]
    votes = [
        {"item": f"i{index}", "rater": rater, "label": truth if is_accurate or rng.random() < 0.4 else "a"}
        for index, truth in enumerate(truths)
        for rater, is_accurate in {"Ann": 1, "Bo": 1, "Cy": 0, "Di": 0, "Ed": 0}.items()
    ]
    return truths, votes


def write_votes_policy(project, votes, mode="weighted", **keys):
    return project.write_policy(project.write("votes.jsonl", votes), BY_ROW, mode=mode, **keys)


def test_accurate_raters_outweigh_inaccurate_majority(project):
    truths, votes = generate_votes()
    error_count = sum(
        map(str.__ne__, get_row_outcomes(write_votes_policy(project, votes, "majority")), truths)
    )
    assert error_count > 3
    assert get_row_outcomes(write_votes_policy(project, votes)) == truths
    directory = goldspec.convert("p.yaml").write()
    page = (directory / "reference.md").read_text("utf-8")
    assert f"| Kept golds that differ from the majority vote | {error_count} |" in page
    assert "| Raters | 5 |" in page
    assert not any(b"Ann" in content for content in project.read_files().values())
    assert goldspec.check("p.yaml") == []


def test_weighted_mode_is_independent_of_vote_order_and_layout(project):
    def get_probabilities():
        return [goldspec.explain("p.yaml", f"i{index}")[0]["stages"][1]["did"] for index in range(4)]

    _, votes = generate_votes()
    mode = {"name": "weighted", "min_probability": 0.99}
    first = goldspec.convert(write_votes_policy(project, votes, mode)).manifest
    expected = get_probabilities()
    shuffled = goldspec.convert(
        write_votes_policy(project, random.Random(0).sample(votes, len(votes)), mode)
    ).manifest
    wide = {}
    for vote in votes:
        wide.setdefault(vote["item"], {"item": vote["item"]})[vote["rater"]] = vote["label"]
    columns = {"id": "item", "state": "item", "votes": ["Ann", "Bo", "Cy", "Di", "Ed"]}
    policy = project.write_policy(
        project.write("wide.jsonl", list(wide.values())), {"columns": columns}, mode=mode
    )
    assert first["splits"] == shuffled["splits"] == goldspec.convert(policy).manifest["splits"]
    assert expected == get_probabilities()


def test_indistinguishable_raters_tie(project):
    votes = [("x", "Ann", "a"), ("x", "Bo", "b"), ("y", "Cy", "a"), ("z", "Di", "b")]
    rows = [dict(zip(("item", "rater", "label"), vote, strict=True)) for vote in votes]
    assert get_row_outcomes(write_votes_policy(project, rows)) == ["!tie", "a", "b"]
    strict = {"name": "weighted", "min_probability": 0.9}
    assert get_row_outcomes(write_votes_policy(project, rows, strict)) == ["!tie", "!ambiguous", "!ambiguous"]
    assert get_row_outcomes(write_votes_policy(project, [*rows, rows[1]]))[0] == "b"


def test_weighted_mode_requires_rater_column(project):
    assert "Set columns.rater or columns.votes" in get_error_message(
        goldspec.load, project.write_labels(["a"], mode="weighted")
    )


def test_alpha_matches_krippendorff_worked_example(project):
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    manifest = goldspec.convert(
        project.write_labels([",".join(unit) for unit in units], mode="majority")
    ).manifest
    assert manifest["splits"]["test"]["agreement"] == {"alpha": pytest.approx(0.743, abs=5e-4), "votes": 41}


def test_alpha_is_undefined_with_one_vote_per_row(project):
    conversion = goldspec.convert(project.write_labels(["a", "b"], mode="majority"))
    assert conversion.manifest["splits"]["test"]["agreement"]["alpha"] is None
    assert "| Krippendorff's alpha | n/a |" in (conversion.write() / "reference.md").read_text("utf-8")
