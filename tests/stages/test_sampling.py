import hashlib

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import validate

import goldspec
from helpers import WITH_ID, get_error_message, get_row_outcomes

SORTED = [(f"text {index}", "a" if index < 30 else "b") for index in range(40)]


def compute_sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def get_texts(policy, split):
    return [row["state"]["text"] for row in goldspec.convert(policy).fixtures(split)]


@pytest.mark.parametrize("seed", [0, 7])
def test_sample_keeps_lowest_ranks_in_upstream_order(project, seed):
    lowest = sorted((text for text, _ in SORTED), key=lambda text: compute_sha256(f"{seed}:{text}"))[:8]
    policy = project.write_splits(rows={"test": SORTED}, sample={"test": 8}, seed=seed)
    assert get_texts(policy, "test") == [text for text, _ in SORTED if text in lowest]


@pytest.mark.parametrize(("cap", "kept"), [(12, {"a": 12, "b": 10}), ("smallest", {"a": 10, "b": 10})])
def test_cap_limits_rows_per_label(project, cap, kept):
    splits = goldspec.convert(
        project.write_splits(rows={"train": SORTED, "test": SORTED}, cap={"train": cap}, leaks="keep")
    ).manifest["splits"]
    assert splits["train"]["labels"] == kept
    assert (splits["train"]["keep_rate_before_sampling"], splits["test"]["kept"]) == (1, 40)


def test_sample_breaks_rank_ties_by_upstream_order(project):
    policy = project.write_splits(
        rows={"test": [("same", "a"), ("same", "b"), ("same", "a")]}, sample={"test": 2}
    )
    assert get_row_outcomes(policy) == ["a", "b", "!not_sampled"]


def test_holdout_assigns_rows_by_text_hash(project):
    rows = [*SORTED, *((text.upper(), label) for text, label in SORTED)]
    policy = project.write_splits(rows={"train": rows}, holdout={"test": 0.2, "validation": 0.3}, seed=3)
    for split, low, high in (("test", 0, 0.2), ("validation", 0.2, 0.5), ("train", 0.5, 1)):
        assert get_texts(policy, split) == [
            text for text, _ in rows if low <= int(compute_sha256(f"3:{text.lower()}"), 16) / 2**256 < high
        ]


@pytest.mark.parametrize(
    ("split", "keys", "message"),
    [
        ("test", {"holdout": {"dev": 0.5}}, "holdout divides train"),
        ("train", {"holdout": {"train": 0.5}}, "exists"),
        ("train", {"holdout": {"test": 0.00001}}, 'no rows in "test"'),
        ("train", {"cap": {"trian": 5}}, 'Did you mean "train"?'),
    ],
)
def test_invalid_split_reference_is_rejected(project, split, keys, message):
    assert message in get_error_message(goldspec.convert, project.write_splits(rows={split: SORTED}, **keys))


LABELS = st.lists(st.sampled_from("abcn"), max_size=3)
SPLIT = st.lists(st.tuples(st.text("xyX ", max_size=3), LABELS), max_size=25).map(
    lambda rows: [("z", ["a"]), *rows]
)
RULE = st.sampled_from(["keep", "drop"])
KEYS = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(["strict", "hierarchical", "agree", "majority"]),
        "conflicts": RULE,
        "duplicates": RULE,
    },
    optional={"prune": st.just(["c"]), "map": st.just({"a": ["b"]}), "seed": st.integers(0, 9)},
)


def convert_splits(project, splits, order=list, **keys):
    frames = {
        split: pl.DataFrame(
            order([(str(index), *row) for index, row in enumerate(rows)]),
            ["id", "text", "label"],
            orient="row",
            infer_schema_length=None,
        )
        for split, rows in splits.items()
    }
    return goldspec.convert(
        project.write_policy(None, {"columns": WITH_ID, "names": list("abcn")}, **keys), frames
    )


def get_ids(conversion, split="train"):
    return {row["id"] for row in conversion.fixtures(split)}


@given(SPLIT, SPLIT, KEYS)
def test_every_row_is_accounted_for_valid_and_free_of_leaks(project, train, test, keys):
    splits = {"train": train, "test": test}
    conversion = convert_splits(project, splits, leaks="drop", cap={"train": 4}, **keys)
    for split, rows in splits.items():
        counts = conversion.manifest["splits"][split]
        dropped = [row["id"] for row in conversion.dropped() if row["split"] == split]
        assert sorted(map(int, [*get_ids(conversion, split), *dropped])) == list(range(len(rows)))
        assert (counts["seen"], counts["kept"]) == (len(rows), len(rows) - len(dropped))
        assert sum(counts["dropped"].values()) == len(dropped)
        for fixture in conversion.fixtures(split):
            validate(fixture["expected"], goldspec.schema("p.yaml"))
    train_texts, test_texts = (
        {" ".join(row["state"]["text"].lower().split()) for row in conversion.fixtures(split)}
        for split in splits
    )
    assert not train_texts & test_texts


@given(SPLIT, KEYS, st.sampled_from(["cap", "sample"]), st.integers(1, 5))
def test_smaller_cap_or_sample_is_subset_of_larger(project, rows, keys, stage, size):
    smaller, larger = (
        convert_splits(project, {"train": rows}, **keys, **{stage: {"train": limit}})
        for limit in (size, size + 2)
    )
    assert get_ids(smaller) <= get_ids(larger)


@given(SPLIT, st.randoms(use_true_random=False))
def test_sample_is_independent_of_row_order(project, rows, random):
    keys = {"mode": "hierarchical", "cap": {"train": 3}, "sample": {"train": 5}}
    shuffled = convert_splits(project, {"train": rows}, lambda rows: random.sample(rows, len(rows)), **keys)
    assert get_ids(shuffled) == get_ids(convert_splits(project, {"train": rows}, **keys))


@given(SPLIT)
def test_hierarchical_keeps_every_gold_of_strict(project, rows):
    keys = {"prune": ["c"], "neutral": {"label": "n", "colabel": "remove"}}
    strict, ranked = (
        convert_splits(project, {"train": rows}, mode=mode, **keys).fixtures("train")
        for mode in ("strict", "hierarchical")
    )
    assert all(fixture in ranked for fixture in strict)
