import random
import re

import polars as pl
import pytest

import goldspec
from goldspec.table.minhash import NO_MATCH, find_similar
from helpers import generate_id, get_row_outcomes

TEXT = "My card has not arrived yet, and it has been two weeks"


def get_shingles(text):
    return {text[index : index + 5] for index in range(max(len(text) - 4, 1))} if text else set()


def is_similar(first, other, min_similarity=0.8):
    return bool(first and other) and len(first & other) / len(first | other) >= min_similarity


def write_policy(project, train, test, **keys):
    rows = {"train": [(text, "a") for text in train], "test": [(text, "b") for text in test]}
    return project.write_splits(rows=rows, **keys)


@pytest.mark.parametrize(
    ("train", "test", "is_near"),
    [
        (TEXT + " now", TEXT, True),
        ("MY CARD - has not_arrived yet... and it has been two weeks!!", TEXT, True),
        ("My card has not come yet, and it has been ten days", TEXT, False),
        ("abcdefghi", "abcdefgh", True),  # 4 shingles of 5
        ("abcdefgh", "abcdefg", False),  # 3 of 4
        ("Hi!", "hi?", True),
        ("Hi", "Hit", False),
        ("!!!", "???", False),
        ("カードがまだ届いていません。", "カードがまだ届いていませんね", True),
        ("कि", "की", False),
    ],
)
def test_near_leak_similarity_threshold(project, train, test, is_near):
    assert get_row_outcomes(write_policy(project, [train], [test], near_leaks="drop"), "train") == [
        "!near_leak" if is_near else "a"
    ]
    assert get_row_outcomes("p.yaml") == ["b"]


def test_near_leaks_is_opt_in_and_runs_after_leaks(project):
    train = [TEXT, TEXT + " now", "My card has not arrived yet, and it has been ten days"]
    assert get_row_outcomes(write_policy(project, train, [TEXT]), "train") == ["!leak", "a", "a"]
    assert get_row_outcomes(write_policy(project, train, [TEXT], near_leaks="keep"), "train") == [
        "!leak",
        "a",
        "a",
    ]
    assert "| Near leaks | 1 | 0 |" in (goldspec.convert("p.yaml").write() / "reference.md").read_text(
        "utf-8"
    )
    low_threshold = {"rule": "drop", "similarity": 0.6}
    assert get_row_outcomes(write_policy(project, train, [TEXT], near_leaks=low_threshold), "train") == [
        "!leak",
        "!near_leak",
        "!near_leak",
    ]


def test_near_leaks_uses_same_split_precedence_as_leaks(project):
    other = "The parcel was left in the rain on my doorstep"
    rows = {
        "train": [(TEXT + " a", "a")],
        "validation": [(TEXT + " b", "a")],
        "test": [(TEXT, "b"), (other, "b")],
        "extra": [(other + " c", "b")],
    }
    splits = goldspec.convert(project.write_splits(rows=rows, near_leaks="drop")).manifest["splits"]
    assert {split: (entry["found"]["near_leaks"], entry["kept"]) for split, entry in splits.items()} == {
        "train": (1, 0),
        "validation": (1, 0),
        "test": (1, 2),
        "extra": (1, 1),
    }


def test_explain_lists_similar_row(project):
    write_policy(project, [TEXT + " now"], ["Something else", TEXT], near_leaks="drop")
    [row] = goldspec.explain("p.yaml", generate_id(TEXT + " now", "train"))
    assert [(entry["kind"], entry["id"]) for entry in row["same_text"]] == [("near_leak", generate_id(TEXT))]


@pytest.mark.parametrize("min_similarity", [0.5, 0.8, 0.95])
@pytest.mark.parametrize(
    "template", ["{}", "dear team my order is late and i would like to know why it says {} thank you"]
)
def test_find_similar_matches_brute_force(min_similarity, template):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=rng.randint(1, 7))) for _ in range(300)]
    references = [template.format(" ".join(rng.choices(words, k=rng.randint(3, 12)))) for _ in range(400)]
    queries = [re.sub(rng.choice(text.split()), rng.choice(words), text, count=1) for text in references]
    reference_shingles = list(map(get_shingles, references))
    expected = [
        any(is_similar(shingles, other, min_similarity) for other in reference_shingles)
        for shingles in map(get_shingles, queries)
    ]
    matches = find_similar(pl.Series(queries), pl.Series(references), min_similarity)
    assert all(
        is_similar(get_shingles(text), reference_shingles[index], min_similarity)
        for text, index in zip(queries, matches, strict=True)
        if index != NO_MATCH
    )
    assert (matches != NO_MATCH).sum() >= 0.99 * sum(expected) > 5
    reversed_matches = find_similar(pl.Series(queries[::-1]), pl.Series(references[::-1]), min_similarity)
    assert (reversed_matches[::-1] != NO_MATCH).tolist() == (matches != NO_MATCH).tolist()
