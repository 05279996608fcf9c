"""Each head of a multi-head policy behaves as the one-head policy with the same keys does."""

import random

import pytest
import yaml

import goldspec

LABELS = ["a", "b", "c", "d", "e"]
ROW_COUNT = 60
SOURCE_KEYS = ("names", "separator", "missing", "unlabeled")
STAGE_KEYS = ("neutral", "mode", "map", "prune", "enum", "unknown")


def generate_head(generator):
    """Return the keys of a random head, and a function that generates one of its label cells."""
    head_type = generator.choice(["choice", "choice", "set", "noul", "score"])
    keys = {"type": head_type, "question": f"Which {head_type}?"}
    if head_type == "noul":
        labels, max_count = ["yes", "no"], 2
    elif head_type == "score":
        labels, max_count = ["1", "2", "3", "4"], 2
    else:
        labels, max_count = LABELS, 3
        keys |= generator.choice([{}, {"map": {"ab": ["a", "b"]}}])
        keys |= generator.choice([{}, {"prune": ["c"]}])
        keys |= generator.choice([{}, {"neutral": {"label": "e", "colabel": "keep"}}])
    if head_type != "set":
        modes = ["strict", "majority", *(["agree", "hierarchical"] if head_type == "choice" else [])]
        keys["mode"] = generator.choice(modes)
    if keys.get("mode") == "hierarchical":
        keys["mode"] = {"name": "hierarchical", "priority": generator.sample(labels, 3)}
    if "neutral" in keys and keys.get("mode") != "majority":
        keys["neutral"]["colabel"] = generator.choice(["keep", "remove"])
    keys |= {"separator": generator.choice([";", "|"]), "missing": [generator.choice(["-", "?"])]}

    def generate_cell(row_index):
        if row_index < 2 * len(labels):  # Every label occurs in both splits.
            return labels[row_index // 2]
        if generator.random() < 0.2:
            return generator.choice(["", *keys["missing"]])
        return keys["separator"].join(generator.choices(labels, k=generator.randint(1, max_count)))

    return keys, generate_cell


def write_one_head_policy(project, upstream, name, keys):
    """Move `keys` to where a one-head policy has them, without the engine's own projection."""
    source = upstream | {key: keys[key] for key in SOURCE_KEYS if key in keys}
    source["columns"] = upstream["columns"] | {"labels": name}
    policy = {"upstream": source, "head": {"name": name, "type": keys["type"], "question": keys["question"]}}
    return project.write(
        f"{name}.yaml", yaml.safe_dump(policy | {key: keys[key] for key in STAGE_KEYS if key in keys})
    )


def get_golds(conversion, split, name):
    return {row["id"]: row["expected"][name] for row in conversion.fixtures(split) if name in row["expected"]}


def select_keys(mapping, keys):
    return {key: mapping[key] for key in keys}


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 20))]
)
def test_each_head_matches_equivalent_one_head_policy(project, seed):
    generator = random.Random(seed)
    heads = {f"h{index}": generate_head(generator) for index in range(generator.randint(2, 4))}
    rows = [
        {"id": f"r{index}", "text": f"text {index}"}
        | {name: generate_cell(index) for name, (_, generate_cell) in heads.items()}
        for index in range(2 * ROW_COUNT)
    ]
    files = {
        "train": project.write("train.jsonl", rows[::2]),
        "test": project.write("test.jsonl", rows[1::2]),
    }
    upstream = {"files": files, "columns": {"id": "id", "state": "text"}}
    entries = {name: keys | {"labels": name} for name, (keys, _) in heads.items()}
    policy = project.write("all.yaml", yaml.safe_dump({"upstream": upstream, "heads": entries}))
    combined = goldspec.convert(policy)
    combined.write()

    # About 10% of the rows have no prediction. The others mix correct and incorrect answers.
    predictions = [{"id": row["id"]} for row in combined.fixtures("test") if generator.random() < 0.9]
    for name in heads:
        golds = get_golds(combined, "test", name)
        for row in predictions:
            other_gold = generator.choice(list(golds.values()))
            row[name] = generator.choice([golds.get(row["id"], other_gold), other_gold])
    result = goldspec.score(policy, predictions, split="test")

    for name, (keys, _) in heads.items():
        one_head_policy = write_one_head_policy(project, upstream, name, keys)
        single = goldspec.convert(one_head_policy)
        single.write()
        for split in files:
            assert get_golds(combined, split, name) == get_golds(single, split, name)
            statistics = ("kept", "dropped", "labels", "digest")
            actual = combined.manifest["splits"][split]["heads"][name]
            assert select_keys(actual, statistics) == select_keys(
                single.manifest["splits"][split], statistics
            )
        answers = [select_keys(row, ("id", name)) for row in predictions]
        expected = goldspec.score(one_head_policy, answers, split="test")
        # The errors per upstream label need `meta.upstream_labels`, which only one-head fixtures have.
        score_keys = expected.keys() - {"policy", "signature", "upstream_labels"}
        assert select_keys(result["heads"][name], score_keys) == select_keys(expected, score_keys)
