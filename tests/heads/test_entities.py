"""The entities head: reading tags and spans, scoring, and the other commands."""

import csv
import io
import json
import random

import datasets
import numpy as np
import polars as pl
import pytest
import yaml

import goldspec
from goldspec.heads.entity_scores import ENTITY_METRICS
from goldspec.heads.entity_spans import Mention, decode_tags, locate_mentions
from goldspec.sources.formats.table import DataError
from helpers import get_error_message
from loopback import make_completion, serve_endpoint

TAG_COLUMNS = {"id": "id", "tokens": "tokens", "labels": "tags"}
SPAN_COLUMNS = {"id": "id", "state": "text", "labels": "label"}
SENTENCES = [
    ("Ada Lovelace left London", "B-PER I-PER O B-LOC"),
    ("Paris met Paris", "B-PER O B-LOC"),
    ("no", "O"),
]
GOLD_TAGS = {f"s{index}": tags.split() for index, (_, tags) in enumerate(SENTENCES)}


def write_policy(project, rows, columns=TAG_COLUMNS, upstream=(), file="d.jsonl", **keys):
    rows = [{"id": f"s{index}", **row} for index, row in enumerate(rows)]
    return project.write_policy(
        project.write(file, rows), {"columns": columns, **dict(upstream)}, head={"type": "entities"}, **keys
    )


def write_tag_policy(project, sentences=SENTENCES, **keys):
    return write_policy(
        project, [{"tokens": text.split(), "tags": tags.split()} for text, tags in sentences], **keys
    )


def list_mentions(conversion):
    return [
        [tuple(entity.values()) for entity in row["expected"]["label"]] for row in conversion.fixtures("test")
    ]


def get_rates(result):
    return [result[key] for key in ("precision", "recall", "micro_f1")]


@pytest.fixture
def policy(project):
    path = write_tag_policy(project)
    goldspec.convert(path).write()
    return path


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-X I-X O B-Y", [("a é", "X"), ("d", "Y")]),
        ("I-X I-X B-X I-X", [("a é", "X"), ("c d", "X")]),
        ("I-X I-Y O I-Y", [("a", "X"), ("é", "Y"), ("d", "Y")]),
        ("S-X B-X I-X E-X", [("a", "X"), ("é c d", "X")]),
        ("E-X E-X I-X S-X", [("a", "X"), ("é", "X"), ("c", "X"), ("d", "X")]),
        ("O O O B-creative-work", [("d", "creative-work")]),
        ("O O O O", []),
    ],
)
def test_decode_tags_follows_conlleval(tags, expected):
    entities = decode_tags(pl.Series([tags.split()] * 2), pl.Series(["a é c d"] * 2))
    assert entities.select("text", "type").rows() == expected * 2


def test_fixture_has_mentions_and_offsets(policy):
    assert goldspec.convert(policy).fixtures("test")[0] == {
        "id": "s0",
        "state": {"text": "Ada Lovelace left London"},
        "expected": {"label": [{"text": "Ada Lovelace", "type": "PER"}, {"text": "London", "type": "LOC"}]},
        "spans": [{"type": "PER", "start": 0, "end": 12}, {"type": "LOC", "start": 18, "end": 24}],
    }
    assert goldspec.schema(policy)["properties"]["label"]["items"]["properties"]["type"]["enum"] == [
        "LOC",
        "PER",
    ]


def test_tag_indexes_use_names_or_class_label(project):
    rows, names = (
        [{"tokens": ["Al", "ran"], "tags": [1, 0]}, {"tokens": ["x"], "tags": [0]}],
        ["O", "B-PER", "I-LOC"],
    )
    path = write_policy(project, rows, upstream={"names": names})
    assert list_mentions(goldspec.convert(path)) == [[("Al", "PER")], []]
    data = datasets.Dataset.from_list([row | {"id": row["tokens"][0]} for row in rows])
    data = data.cast_column("tags", datasets.Sequence(datasets.ClassLabel(names=names)))
    conversion = goldspec.convert(write_policy(project, rows), data)
    assert list_mentions(conversion) == [[("Al", "PER")], []]
    assert conversion.manifest["splits"]["test"]["distribution"] == {"LOC": 0, "PER": 1}


def test_list_literals_and_tokens_with_spaces(project):
    project.write("d.csv", """id,tokens,tags\n1,"['New York' 'is' '' 'big']","['B-LOC', 'O', 'O', 'O']"\n""")
    path = project.write_policy("d.csv", {"columns": TAG_COLUMNS}, head={"type": "entities"})
    goldspec.convert(path).write()
    assert list_mentions(goldspec.convert(path)) == [[("New\xa0York", "LOC")]]
    for answer in (["B-LOC", "O", "O", "O"], [{"text": "New York", "type": "LOC"}]):
        assert goldspec.score(path, {"1": answer})["micro_f1"] == 1


@pytest.mark.parametrize(
    "label",
    [
        [[7, 11, "LOC"], [0, 1, "PER"], [0, 1, "PER"]],
        [{"start": 0, "end": 1, "label": "PER"}, {"start": 7, "end": 11, "label": "LOC"}],
        [
            {"id": 1, "start_offset": 0, "end_offset": 1, "label": "PER"},
            {"text": "Rome", "start": 7, "type": "LOC"},
        ],
        "[(0, 1, 'PER'), (7, 11, 'LOC')]",
    ],
)
def test_span_lists_become_ordered_mentions(project, label):
    rows = [
        {"text": "😀 left Rome", "label": label},
        {"text": "none", "label": []},
        {"text": "unread", "label": None},
    ]
    conversion = goldspec.convert(write_policy(project, rows, SPAN_COLUMNS))
    assert list_mentions(conversion) == [[("😀", "PER"), ("Rome", "LOC")], []]
    assert conversion.manifest["splits"]["test"]["dropped"] == {"unlabeled": 1}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"tokens": ["a"], "tags": ["PER"]}, 'the tag "PER" is not'),
        ({"tokens": ["a"], "tags": [1]}, '"names"'),
        ({"tokens": ["a"], "tags": [None]}, 'the tag "" is not'),
        ({"tokens": ["a"], "tags": "O"}, "are not a list"),
        ({"tokens": ["a", "b"], "tags": ["O"]}, "2 tokens, but 1 tags"),
        ({"text": "abc", "label": [[1, 4, "X"]]}, "from 1 to 4"),
        ({"text": "abc", "label": [[1, 1, "X"]]}, "from 1 to 1"),
        ({"text": "abc", "label": [{"text": "ab", "start": 1, "type": "X"}]}, 'the position of "ab"'),
        ({"text": "abc", "label": [[-1, 2, "X"]]}, "is not a list of"),
        ({"text": "abc", "label": ["O"]}, "columns.tokens"),
    ],
)
def test_invalid_label_is_rejected_or_dropped(project, row, cause):
    rows = [{"tokens": ["a"], "tags": ["B-X"], "text": "a", "label": [[0, 1, "X"]]}, row]
    columns = TAG_COLUMNS if "tokens" in row else SPAN_COLUMNS
    with pytest.raises(DataError) as error:
        goldspec.convert(write_policy(project, rows, columns))
    assert (error.value.location, error.value.row_number) == ("d.jsonl", 2)
    assert cause in error.value.cause
    conversion = goldspec.convert(write_policy(project, rows, columns, unknown="drop"))
    assert conversion.manifest["splits"]["test"]["dropped"] == {"unparsed": 1}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prune": ["PER"]}, "prune does not apply"),
        ({"columns": TAG_COLUMNS | {"state": "text"}}, '"state" or "tokens"'),
        ({"columns": SPAN_COLUMNS | {"state": ["a", "b"]}}, "a state of one field"),
        ({"columns": SPAN_COLUMNS, "upstream": {"names": ["O"]}}, "needs columns.tokens"),
    ],
)
def test_invalid_policy_is_rejected(project, keys, message):
    assert message in get_error_message(goldspec.load, write_tag_policy(project, **keys))


@pytest.mark.parametrize(
    ("text", "is_tokenized", "quotes", "starts"),
    [
        ("Al saw Alf and Al", False, ["Al", "Al", "Al"], [0, 15, None]),
        ("New York and York", False, ["New York", "York"], [0, 13]),
        ("Bank of China", False, ["Bank of China", "China"], [0, 8]),
        ("New-York York", False, ["York"], [4]),
        ("New-York York", True, ["York"], [9]),
        ("我在北京住", False, ["北京"], [2]),
        ("(C++)", False, ["C++", "c++"], [1, None]),
    ],
)
def test_locate_mentions_takes_leftmost_unused_occurrence(text, is_tokenized, quotes, starts):
    mentions = [Mention(quote, "X", None, None) for quote in quotes]
    assert [mention.start for mention in locate_mentions(mentions, text, is_tokenized)] == starts


@pytest.mark.parametrize(
    ("overrides", "rates", "invalid_count"),
    [
        ({}, [1, 1, 1], 0),
        ({"s0": ["B-PER", "O", "O", "B-LOC"]}, [3 / 4, 3 / 4, 3 / 4], 0),
        ({"s1": [{"text": "Paris", "type": "per"}, {"text": "Paris", "type": "LOC"}]}, [1, 1, 1], 0),
        ({"s1": [{"text": "Paris", "type": "LOC"}]}, [2 / 3, 2 / 4, 4 / 7], 0),
        ({"s1": [{"text": "Paris", "type": "LOC"}, {"start": 0, "end": 5, "type": "PER"}]}, [1, 1, 1], 0),
        ({"s1": [{"start": 0, "end": 5, "type": "PER"}] * 2}, [3 / 4, 3 / 4, 3 / 4], 0),
        ({"s2": [{"text": "Mars", "type": "PLANET"}]}, [4 / 5, 1, 8 / 9], 0),
        ({"s2": []}, [1, 1, 1], 0),
        ({"s2": "I cannot say"}, [4 / 5, 1, 8 / 9], 1),
        ({"s1": ["B-PER", "O"]}, [1, 2 / 4, 4 / 6], 1),
        ({"s1": '["B-\\ud800", "O", "O"]'}, [1, 2 / 4, 4 / 6], 1),
        ({"s1": [{"text": "Paris"}]}, [1, 2 / 4, 4 / 6], 1),
    ],
)
def test_score_matches_offsets_and_type(policy, overrides, rates, invalid_count):
    result = goldspec.score(policy, GOLD_TAGS | overrides)
    assert get_rates(result) == pytest.approx(rates)
    assert result["statuses"]["invalid"] == invalid_count


def test_score_reports_each_type_and_errors(project, policy):
    answers = GOLD_TAGS | {"s1": ["B-ORG", "O", "B-LOC"]}
    result = goldspec.score(policy, answers, errors=1)
    counts = {
        name: (scores["support"], scores["predicted"], scores["recall"])
        for name, scores in result["labels"].items()
    }
    assert counts == {"LOC": (2, 2, 1), "PER": (2, 1, 0.5), "(other)": (0, 1, None)}
    assert result["wrong_labels"][0]["predicted"] == ["Paris (ORG, 0-5)", "Paris (LOC, 10-15)"]
    first, second = (
        project.write(name, [{"id": row_id, "label": tags} for row_id, tags in run.items()])
        for name, run in (("a.jsonl", answers), ("b.jsonl", GOLD_TAGS))
    )
    assert "Per type" in project.run("score", policy, first, "--errors", "2", "--html", "r.html").out
    assert "75.0%" in (project.directory / "r.html").read_text("utf-8")
    assert "75.0%" in project.run("compare", policy, "--run", first, "--run", second).out


def test_score_rejects_tag_indexes(policy):
    assert "tag indexes" in get_error_message(goldspec.score, policy, {"s1": [1, 0, 3], "s2": [0]})


def test_predicted_tokens_are_counted_and_checked(policy):
    def score_sentence(tokens, tags):
        return goldspec.score(policy, [{"id": "s1", "tokens": tokens.split(), "label": tags.split()}])

    assert score_sentence("paris met paris", "B-PER O O")["differing_tokens"] == 2
    assert "2 tokens, but the fixture" in get_error_message(score_sentence, "Paris met", "O O")
    assert 'the tag "PER"' in get_error_message(score_sentence, "Paris met Paris", "PER O O")


@pytest.mark.parametrize("template", ["{}", '{{"label": {}}}', "<think>[x]</think>\n```json\n{}\n```"])
def test_run_with_endpoint_keeps_quoted_text(project, template):
    quote = "\N{FULLWIDTH LATIN CAPITAL LETTER A}, Inc."
    path = write_policy(
        project,
        [{"text": f"at {quote}", "label": [[3, 10, "ORG"]]}, {"text": "x", "label": []}],
        SPAN_COLUMNS,
    )
    goldspec.convert(path).write()

    def make_reply(prompt):
        assert "The types are: ORG." in prompt
        mentions = [{"text": quote, "type": "ORG"}] if quote in prompt else []
        return make_completion(template.format(json.dumps(mentions, ensure_ascii=False)))

    with serve_endpoint(make_reply) as server:
        summary = goldspec.run(path, "m", server.url)
    assert summary["statuses"]["ok"] == 2
    assert goldspec.score(path, summary["path"])["micro_f1"] == 1


def test_run_with_function_accepts_tags(policy):
    tags_by_text = {text: tags.split() for text, tags in SENTENCES}
    summary = goldspec.run(policy, lambda state: tags_by_text[state["text"]], name="function")
    assert goldspec.score(policy, summary["path"])["micro_f1"] == 1


def test_page_counts_types_and_quotes_no_gold(project, policy):
    page = goldspec.docs(policy).read_text("utf-8")
    assert "| LOC | 2 |" in page
    assert "Lovelace" not in page
    assert goldspec.check(policy) == []
    assert "Ada Lovelace" in project.run("explain", policy, "s0").out


def write_corrections(project, decision):
    table = io.StringIO()
    csv.writer(table).writerows([["id", "decision"], ["s1", json.dumps(decision)]])
    return write_tag_policy(project, name="corrected", corrections=project.write("c.csv", table.getvalue()))


def test_corrections_replace_entities(project, policy):
    corrected = write_corrections(project, [{"text": "met", "type": "LOC", "start": 6}])
    assert list_mentions(goldspec.convert(corrected))[1] == [("met", "LOC")]
    assert goldspec.diff(policy, corrected)["splits"]["test"]["relabelled"] == 1
    assert project.run("diff", policy, corrected).status == 0
    assert list_mentions(goldspec.convert(write_corrections(project, [])))[1] == []


@pytest.mark.parametrize(
    ("mention", "message"),
    [
        ({"type": "LOC", "start": 5}, "at those offsets"),
        ({"type": "ORG", "start": 6}, "types that the data has"),
    ],
)
def test_invalid_correction_is_rejected(project, mention, message):
    assert message in get_error_message(
        goldspec.convert, write_corrections(project, [{"text": "met", **mention}])
    )


def test_entities_combine_with_other_heads(project):
    rows = [
        {"id": "a", "tokens": ["fly", "Rome"], "tags": ["O", "B-LOC"], "intent": "fly"},
        {"id": "b", "tokens": ["stay"], "tags": None, "intent": "stay"},
    ]
    heads = {"intent": {"labels": "intent"}, "slots": {"type": "entities", "labels": "tags"}}
    upstream = {"files": project.write("d.jsonl", rows), "columns": {"id": "id", "tokens": "tokens"}}
    path = project.write("p.yaml", yaml.safe_dump({"upstream": upstream, "heads": heads}))
    goldspec.convert(path).write()
    answer = {"intent": "fly", "slots": [{"text": "Rome", "type": "LOC"}]}
    result = goldspec.score(path, [{"id": "a", **answer}, {"id": "b", **answer}])
    assert (result["all_correct"], result["heads"]["slots"]["micro_f1"], result["heads"]["slots"]["n"]) == (
        0.5,
        1,
        1,
    )
    assert (
        goldspec.score(path, goldspec.run(path, lambda state: answer, name="f")["path"])["all_correct"] == 0.5
    )
    project.write(
        "p.yaml", yaml.safe_dump({"upstream": upstream, "heads": heads | {"more": {**heads["slots"]}}})
    )
    assert "only one head can have entities" in get_error_message(goldspec.load, path)


@pytest.mark.parametrize("prefixes", ["BI", "I", "BIES"])
def test_scores_equal_seqeval(project, prefixes):
    from seqeval.metrics import classification_report

    generator = random.Random(prefixes)
    tag_names = ["O", "O", *(f"{prefix}-{name}" for prefix in prefixes for name in ("A", "B", "c-d"))]
    expected = [generator.choices(tag_names, k=generator.randint(1, 9)) for _ in range(300)]
    predicted = [
        [generator.choice([tag, tag, generator.choice(tag_names)]) for tag in tags] for tags in expected
    ]
    path = write_policy(project, [{"tokens": ["w"] * len(tags), "tags": tags} for tags in expected])
    goldspec.convert(path).write()
    result = goldspec.score(path, {f"s{index}": tags for index, tags in enumerate(predicted)})
    report = classification_report(expected, predicted, output_dict=True)
    assert get_rates(result) == pytest.approx(
        [report["micro avg"][key] for key in ("precision", "recall", "f1-score")]
    )
    for name in ("A", "B", "c-d"):
        actual = [result["labels"][name][key] for key in ("precision", "recall", "f1", "support")]
        assert actual == pytest.approx(list(report[name].values()))


def test_data_without_entities_is_rejected(project):
    assert "no row has an entity" in get_error_message(
        goldspec.convert, write_tag_policy(project, [("a", "O"), ("b", "O")])
    )


def test_huggingface_export_loads_as_fixtures(project):
    conversion = goldspec.convert(write_tag_policy(project, exports=["huggingface"]))
    directory = conversion.write() / "exports/huggingface"
    dataset = datasets.load_dataset(str(directory), split="test", cache_dir=str(project.directory / "cache"))
    assert [(row["label"], row["spans"]) for row in dataset] == [
        (row["expected"]["label"], row["spans"]) for row in conversion.fixtures("test")
    ]


@pytest.mark.parametrize("exporter", ["inspect", "lm-eval", "frameit"])
def test_other_exporters_reject_entities(project, exporter):
    assert 'head type "entities"' in get_error_message(
        goldspec.load, write_tag_policy(project, exports=[exporter])
    )


def simulate_counts(generator, cluster_count, cluster_size, miss_rate):
    """Draw two equally good runs. A cluster's rows share its difficulty, which has the mean `miss_rate`."""
    clusters = np.repeat(np.arange(cluster_count), generator.integers(1, cluster_size + 1, cluster_count))
    difficulty = generator.beta(2 * miss_rate, 2 * (1 - miss_rate), cluster_count)[clusters]
    support = generator.poisson(1.5, len(clusters))
    for _ in range(2):
        true_positives = generator.binomial(support, 1 - difficulty)
        predicted = true_positives + generator.poisson(difficulty)
        yield pl.DataFrame(
            {
                "cluster": clusters,
                "true_positives": true_positives,
                "support": support,
                "predicted": predicted,
            }
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cluster_count", "cluster_size", "miss_rate"), [(50, 1, 0.3), (30, 20, 0.3), (100, 1, 0.05)]
)
def test_intervals_and_paired_differences_cover(cluster_count, cluster_size, miss_rate):
    generator, trial_count = np.random.default_rng(0), 300
    true_positives, predicted = 1.5 * (1 - miss_rate), 1.5 * (1 - miss_rate) + miss_rate
    true_values = [2 * true_positives / (1.5 + predicted), true_positives / predicted, 1 - miss_rate]
    covered = np.zeros((3, 2))
    for _ in range(trial_count):
        runs = list(simulate_counts(generator, cluster_count, cluster_size, miss_rate))
        for index, (metric, true_value) in enumerate(zip(ENTITY_METRICS, true_values, strict=True)):
            first, second = map(metric.compute, runs)
            (low, high), difference = first.compute_interval(), second.compute_paired_difference(first)
            covered[index] += low <= true_value <= high, difference.interval[0] <= 0 <= difference.interval[1]
    assert covered.min() >= 0.9 * trial_count


@pytest.mark.parametrize(
    ("system", "f1"), [("uh_ritual", 41.86), ("spinningbytes", 40.78), ("arcada", 39.98)]
)
def test_wnut17_published_scores(project, real, system, f1):
    upstream = {"format": "conll", "columns": {"tokens": "tokens", "labels": "tags"}}
    path = project.write_policy(str(real / "wnut17/test.conll"), upstream, head={"type": "entities"})
    goldspec.convert(path).write()
    predictions = str(real / f"wnut17/predictions/{system}.conll")
    result = json.loads(
        project.run("score", path, predictions, "--format", "conll", "--by-position", "--json").out
    )
    assert round(100 * result["micro_f1"], 2) == f1
    assert (result["n"], sum(scores["support"] for scores in result["labels"].values())) == (1287, 1079)


@pytest.mark.parametrize("word_count", [1, 1_000_000])
def test_score_reads_dates_and_long_texts(project, word_count):
    rows = [
        {"text": "2020-01-01" + " ab" * word_count, "label": [[0, 10, "DATE"]]},
        {"text": "x", "label": []},
    ]
    path = write_policy(project, rows, SPAN_COLUMNS)
    goldspec.convert(path).write()
    assert goldspec.score(path, {"s0": [{"text": "2020-01-01", "type": "DATE"}], "s1": []})["micro_f1"] == 1
