"""Published statistics of public datasets. Skipped unless GOLDSPEC_DATA names their directory."""

import csv
import json
import re

import polars as pl
import pytest
import yaml
from sklearn.feature_extraction.text import CountVectorizer

import goldspec
from helpers import ROOT, WITH_ID


@pytest.fixture(scope="module")
def vibe_data(real):
    return {"twitter": real / "dair_emotion", "reddit": real / "go_emotions"}


def write_variant(project, parent="go_emotions", **keys):
    return project.write("p.yaml", yaml.safe_dump({"extends": parent, **keys}))


def get_split_values(policy, data, key="kept"):
    return [split_stats[key] for split_stats in goldspec.convert(policy, data).manifest["splits"].values()]


def test_go_emotions_row_counts(real):
    manifest = goldspec.convert("go_emotions", real / "go_emotions").manifest
    assert [
        [split_stats["seen"], split_stats["kept"], *split_stats["dropped"].values()]
        for split_stats in manifest["splits"].values()
    ] == [
        [43_410, 37_357, 5_767, 286],
        [5_426, 4_681, 712, 33],
        [5_427, 4_729, 667, 31],
    ]
    assert manifest["splits"]["train"]["single_label"] == 36_308
    assert manifest["splits"]["train"]["found"] == {"conflicts": 135, "duplicates": 145, "leaks": 137}
    assert goldspec.convert("go_emotions", real / "go_emotions_hub").manifest["files"] == manifest["files"]


def test_go_emotions_variant_row_counts(project, real):
    data = real / "go_emotions"
    assert get_split_values("go_emotions_hierarchical", data) == [43_122, 5_393, 5_396]
    assert get_split_values("go_emotions_ekman", data) == [40_927, 5_119, 5_145]
    assert (
        get_split_values(write_variant(project, conflicts="drop", duplicates="drop", leaks="drop"), data)[0]
        == 37_054
    )
    assert get_split_values(write_variant(project, cap={"test": 10}), data)[2] == 240
    sample = goldspec.convert(write_variant(project, sample={"test": 5}), data).fixtures("test")
    assert {row["id"] for row in sample} == {"eems49s", "edrdib5", "edrjkoy", "eczm1a6", "ed7z5ry"}
    test = goldspec.diff("go_emotions", "go_emotions_hierarchical", data)["splits"]["test"]
    assert (test["gained"], test["lost"], test["relabelled"]) == (667, 0, 0)


def test_bundled_priority_and_ekman_map_match_upstream(real):
    counts = get_split_values("go_emotions", real / "go_emotions", "upstream_labels")[0]
    policy = goldspec.load("go_emotions_hierarchical")
    assert [*policy.get("mode")["priority"], "neutral"] == sorted(policy.get("enum"), key=counts.get)
    assert goldspec.load("go_emotions_ekman").get("map") == json.loads(
        (real / "go_emotions/ekman_mapping.json").read_bytes()
    )


@pytest.mark.parametrize(
    "name",
    [
        "go_emotions",
        "go_emotions_hierarchical",
        "go_emotions_ekman",
        "go_emotions_multilabel",
        "go_emotions_neutral_head",
        "vibe_check",
    ],
)
def test_committed_manifest_matches_real_data(real, vibe_data, name):
    conversion = goldspec.convert(name, vibe_data if name == "vibe_check" else real / "go_emotions")
    assert conversion.manifest == json.loads((ROOT / "generated" / name / "manifest.json").read_bytes())


@pytest.mark.parametrize("label_encoding", ["lists", "numpy_lists", "one_hot"])
def test_label_encodings_produce_identical_fixtures(project, real, label_encoding):
    file = real / "go_emotions_forms" / f"{label_encoding}.csv"
    names = goldspec.load("go_emotions").get("upstream")["names"]
    columns = WITH_ID | {"labels": names if label_encoding == "one_hot" else "labels"}
    policy = write_variant(project, upstream={"files": str(file), "columns": columns, "names": names})
    expected_digest = goldspec.convert("go_emotions", real / "go_emotions/test.tsv").manifest["files"][
        "test.jsonl"
    ]
    assert goldspec.convert(policy).manifest["files"]["test.jsonl"] == expected_digest
    manifest = goldspec.convert(project.write("p.yaml", goldspec.init(file))).manifest
    assert (
        manifest["splits"]["test"]["seen"],
        manifest["splits"]["test"]["kept"],
        len(manifest["enum"]),
    ) == (
        5_427,
        5_427,
        28,
    )


@pytest.mark.parametrize(
    ("path", "row_counts", "label_count"),
    [
        ("banking77", [10_003, 3_080], 77),
        ("dair_emotion", [16_000, 2_000, 2_000], 6),
        ("go_emotions", [43_410, 5_426, 5_427], 28),
        ("crowd/airline_sentiment.csv", [14_640], 3),
        ("clinc150/data_full.json", [15_100, 3_100, 5_500], 151),
        ("sst5", [8_544, 1_101, 2_210], 5),
        ("aqua", [254, 254], 5),
    ],
)
def test_inferred_policy_builds(project, real, path, row_counts, label_count):
    manifest = project.run("build", project.write("p.yaml", goldspec.init(real / path)), "--json").json["p"]
    assert ([split_stats["seen"] for split_stats in manifest["splits"].values()], len(manifest["enum"])) == (
        row_counts,
        label_count,
    )


def test_vibe_check_row_counts(project, vibe_data):
    train, test = goldspec.convert("vibe_check", vibe_data).manifest["splits"].values()
    assert (train["kept"], test["kept"], test["labels"]["joy"], test["labels"]["surprise"]) == (
        35_102,
        6_590,
        1_996,
        242,
    )
    assert get_split_values(write_variant(project, "vibe_check", leaks="keep"), vibe_data)[0] == 35_126


def test_constant_prediction_scores_majority_proportion(project, real, vibe_data):
    for policy, data, label, proportion in (
        ("vibe_check", vibe_data, "joy", 0.303),
        ("go_emotions", real / "go_emotions", "neutral", 0.340),
    ):
        conversion = goldspec.convert(policy, data)
        conversion.write()
        result = goldspec.score(policy, {row["id"]: label for row in conversion.fixtures("test")})
        assert (round(result["accuracy"], 3), result["lift"]) == (proportion, 0)


def test_baseline_exceeds_published_scores(project, vibe_data):
    goldspec.convert("vibe_check", vibe_data).write()
    result = goldspec.baseline("vibe_check")
    assert result["accuracy"] > 0.707
    assert result["macro_f1"] > 0.682


def test_confidence_threshold_drops_airline_rows(project, real):
    columns = {"state": "text", "labels": "airline_sentiment", "confidence": "airline_sentiment:confidence"}
    policy = project.write_policy(
        str(real / "crowd/airline_sentiment.csv"), {"columns": columns}, confidence={"label": 0.6}
    )
    assert (get_split_values(policy, None, "seen"), get_split_values(policy, None)) == ([14_640], [14_402])


def test_majority_mode_on_rte_votes(project, real):
    columns = {"id": "item", "state": ["text", "hypothesis"], "labels": "response", "meta": ["gold"]}
    conversion = goldspec.convert(
        project.write_policy(str(real / "crowd/rte_votes.csv"), {"columns": columns}, mode="majority")
    )
    split_stats = conversion.manifest["splits"]["test"]
    assert (split_stats["seen"], split_stats["dropped"], split_stats["kept"]) == (800, {"tie": 65}, 735)
    assert sum(row["expected"]["label"] == row["meta"]["gold"] for row in conversion.fixtures("test")) == 685


@pytest.mark.parametrize(("ids", "corpus_row_count"), [({"id": "Index"}, 1_989), ({}, 1_994)])
def test_frameit_spans_and_corpus_row_count(project, real, ids, corpus_row_count):
    corpus = {"file": str(real / "frameit/happy_moment_corpus_small.csv"), "text": "text", **ids}
    head = {"type": "noul", "attributes": ["Food", "Person"]}
    conversion = goldspec.convert(
        project.write_policy(
            str(real / "frameit/meal_gold_set.xml"), {"columns": None}, head=head, corpus=corpus
        )
    )
    fixtures = conversion.fixtures("test")
    assert (len(fixtures), sum(len(row["spans"]) for row in fixtures)) == (12, 11)
    with (conversion.write() / "corpus.csv").open(newline="", encoding="utf-8") as file:
        assert (conversion.manifest["corpus"]["seen"], len(list(csv.DictReader(file)))) == (
            2_001,
            corpus_row_count,
        )


def test_go_emotions_multilabel_counts_and_baseline(project, real):
    conversion = goldspec.convert("go_emotions_multilabel", real / "go_emotions")
    page = (conversion.write() / "reference.md").read_text("utf-8")
    totals = [
        (split_stats["kept"], sum(split_stats["labels"].values()))
        for split_stats in conversion.manifest["splits"].values()
    ]
    assert totals == [(43_410, 51_103), (5_426, 6_380), (5_427, 6_329)]
    assert "| Multi-label F1 on upstream's raw labels | Yes |" in page
    assert goldspec.baseline("go_emotions_multilabel")["macro_f1"] >= 0.48


def test_sst5_and_aqua_label_counts(project, real):
    levels = {"header": ["label", "text"], "names": {f"__label__{level}": level for level in range(1, 6)}}
    policy = project.write_policy(
        str(real / "sst5/sst_test.txt"), levels | {"delimiter": "\t"}, head={"type": "score"}
    )
    assert get_split_values(policy, None, "labels") == [{"1": 279, "2": 633, "3": 389, "4": 510, "5": 399}]
    options = {"columns": {"state": "question", "options": "options", "labels": "correct"}}
    policy = project.write_policy(str(real / "aqua/test.json"), options)
    assert get_split_values(policy, None, "labels") == [{"A": 63, "B": 58, "C": 46, "D": 53, "E": 34}]


def test_init_infers_ordinal_head_and_excludes_rationale(real, project):
    assert goldspec.load(project.write("p.yaml", goldspec.init(real / "sst5"))).get("head")["type"] == "score"
    question = goldspec.convert(project.write("p.yaml", goldspec.init(real / "aqua"))).fixtures("test")[0]
    assert list(question["state"]) == ["question", "options"]


@pytest.mark.parametrize("labels", ["response", "gold"])
def test_init_suggests_label_columns_and_groups_votes(real, project, labels):
    file = real / "crowd/rte_votes.csv"
    assert f"--labels {labels}" in project.run("init", file).err
    conversion = goldspec.convert(project.write("p.yaml", goldspec.init(file, labels=labels)))
    assert conversion.manifest["splits"]["test"]["seen"] == 800
    assert conversion.manifest["state"] == ["text", "hypothesis"]


def test_prune_wildcard_selects_one_clinc150_domain(real, project):
    banking = json.loads((real / "clinc150/domains.json").read_bytes())["banking"]
    source = {"rows": {"test": "$.test"}, "columns": {"state": 0, "labels": 1}}
    policy = project.write_policy(str(real / "clinc150/data_full.json"), source, enum=banking, prune="*")
    manifest = goldspec.convert(policy).manifest
    assert (len(manifest["enum"]), manifest["splits"]["test"]["kept"]) == (15, 450)


@pytest.mark.parametrize(
    ("votes", "truth_file", "min_accuracy", "alpha"),
    [
        ("rte_votes.csv", "rte_votes.csv", 0.925, 0.2415),
        ("votes_cf/label.csv", "votes_cf/truth.csv", 0.88, 0.5768),
        ("votes_ms/label.csv", "votes_ms/truth.csv", 0.78, 0.3010),
    ],
)
def test_weighted_mode_recovers_true_labels(real, project, votes, truth_file, min_accuracy, alpha):
    rows = pl.read_csv(real / "crowd" / truth_file, infer_schema=False)
    truth = dict(rows.select("item", pl.col("^(gold|truth)$")).iter_rows())
    columns = {"id": "item", "state": "item", "rater": "worker", "labels": 2}
    source = {"columns": columns}
    conversion = goldspec.convert(project.write_policy(str(real / "crowd" / votes), source, mode="weighted"))
    correct_count = sum(truth[row["id"]] == row["expected"]["label"] for row in conversion.fixtures("test"))
    assert correct_count / len(truth) >= min_accuracy
    assert conversion.manifest["splits"]["test"]["agreement"]["alpha"] == pytest.approx(alpha, abs=5e-5)


def test_near_leaks_match_brute_force(real, project):
    files = {split: str(real / f"banking77/{split}.csv") for split in ("train", "test")}
    keys = {"upstream": {"columns": {"state": "text", "labels": "category"}}, "head": {"max_choices": 77}}
    unfiltered = goldspec.convert(project.write_policy(files, **keys))
    train, test = unfiltered.fixtures("train"), unfiltered.fixtures("test")
    texts = [re.sub(r"[\W_]+", " ", row["state"]["text"].lower()).strip() for row in train + test]
    ngrams = CountVectorizer(analyzer="char", ngram_range=(5, 5), binary=True).fit_transform(texts)
    intersections, sizes = (ngrams[: len(train)] @ ngrams[len(train) :].T).tocoo(), ngrams.getnnz(axis=1)
    is_similar = (
        intersections.data
        / (sizes[intersections.row] + sizes[intersections.col + len(train)] - intersections.data)
        >= 0.8
    )
    expected = {train[index]["id"] for index in intersections.row[is_similar]}
    dropped = goldspec.convert(project.write_policy(files, near_leaks="drop", **keys)).dropped()
    actual = {row["id"] for row in dropped if row["reason"] == "near_leak"}
    assert actual <= expected
    assert len(actual) >= 0.99 * len(expected) > 100


def test_compare_maps_predictions_to_three_policies(real, project):
    policies, names = (
        ["go_emotions", "go_emotions_hierarchical", "go_emotions_ekman"],
        real / "go_emotions/emotions.txt",
    )
    project.run("build", *policies, "--data", real / "go_emotions")
    rows = pl.read_parquet(real / "go_emotions_hub/simplified/test-*")
    first = pl.col("labels").list.first().replace_strict(dict(enumerate(names.read_text().split())))
    rows.select("id", prediction=first).write_csv("first.csv")
    results = project.run("compare", *policies, "--run", "first.csv", "--map-answers", "--json").json[
        "results"
    ]
    strict, hierarchical, ekman = (results[policy]["first"] for policy in policies)
    assert [result["n"] + result["left_out"] for result in (strict, hierarchical, ekman)] == [5_427] * 3
    assert (strict["accuracy"], ekman["accuracy"]) == (1, 1)
    assert 0.85 < hierarchical["accuracy"] < 1


def test_neutral_head_golds_match_go_emotions(real):
    data = real / "go_emotions"
    one_head, two_heads = (
        goldspec.convert(name, data) for name in ("go_emotions", "go_emotions_neutral_head")
    )
    for split, file_name in (("train", "train.tsv"), ("validation", "dev.tsv"), ("test", "test.tsv")):
        golds = {row["id"]: row["expected"]["emotion"] for row in one_head.fixtures(split)}
        records = {row["id"]: row["expected"] for row in two_heads.fixtures(split)}
        emotions = {row_id: record["emotion"] for row_id, record in records.items() if "emotion" in record}
        assert emotions == {row_id: gold for row_id, gold in golds.items() if gold != "neutral"}
        rows = [line.split("\t") for line in (data / file_name).read_text("utf-8").rstrip("\n").split("\n")]
        is_neutral = {row_id: labels == "27" for _, labels, row_id in rows}
        assert {row_id: record["is_neutral"] for row_id, record in records.items()} == is_neutral


def test_clinc150_out_of_scope_rows_are_scored_on_in_scope_only(real, project):
    upstream = {
        "files": str(real / "clinc150/data_full.json"),
        "rows": {"test": ["$.test", "$.oos_test"]},
        "columns": {"state": 0, "labels": 1},
    }
    heads = {
        "intent": {"prune": ["oos"], "max_choices": 150},
        "in_scope": {"type": "noul", "map": {"supported": "*", "oos": ["oos"]}, "positive": "supported"},
    }
    conversion = goldspec.convert(goldspec.load({"upstream": upstream, "heads": heads}))
    directory, fixtures = conversion.write(), conversion.fixtures("test")
    out_of_scope = [(row["expected"], row["excluded"]) for row in fixtures if "excluded" in row]
    assert out_of_scope == [({"in_scope": False}, {"intent": "pruned"})] * 1_000
    predictions = [
        {"id": row["id"], "intent": row["expected"].get("intent", "translate"), "in_scope": True}
        for row in fixtures
    ]
    results = goldspec.score(directory, predictions)["heads"]
    assert (results["intent"]["n"], results["intent"]["accuracy"]) == (4_500, 1)
    assert (results["in_scope"]["n"], results["in_scope"]["accuracy"]) == (5_500, 4_500 / 5_500)
