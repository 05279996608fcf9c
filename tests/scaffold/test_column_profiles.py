"""`init` on invented tables that have the columns of common kinds of dataset."""

import shlex

import pytest
import yaml

import goldspec
from goldspec.config.field_types import as_list

TEXT = "this is text number {}"
QUESTION = "what is asked in question {}?"
REPLY = "here we give a longer reply about item {} and its parts"
OTHER_REPLY = "quite another remark concerning thing {} was made there"
HASH = "abcdef0123456789abcdef{:010}"
POLARITIES = ["positive", "neutral", "negative"]


def write_rows(project, columns, row_count=60):
    """A string in `columns` is formatted with the row index, a function is called, and a list is cycled."""

    def get_cell(values, index):
        if isinstance(values, str):
            return values.format(index)
        return values(index) if callable(values) else values[index % len(values)]

    rows = [{name: get_cell(values, index) for name, values in columns.items()} for index in range(row_count)]
    return project.write("d.jsonl", rows)


def infer_policy(project, columns, row_count=60):
    return yaml.safe_load(goldspec.init(write_rows(project, columns, row_count)))


def make_name(index):
    return f"Mc{chr(97 + index % 26)}{chr(97 + index // 26 % 2)}"


def make_proportions(modulus):
    return lambda index: index * 7 % modulus / modulus


# fmt: off
TABLES = {
    "one-word texts": ({"habitat": ["sea", "dry land"], "animal": "beast{}"}, "animal", "habitat:choice"),
    "a short answer to a long text": (
        {"hero": make_name, "excerpt": REPLY}, "excerpt", "hero:text",
    ),
    "independent classes of two texts": (
        {"subject": TEXT, "description": REPLY, "user": "u{}@example.org", "type": [*"abc"],
         "urgent": [True, False]},
        "subject description", "type:choice urgent:noul",
    ),
    "a flag and two ratings": (
        {"text": TEXT, "is_humor": [0, 1], "humor_rating": make_proportions(13),
         "offense_rating": make_proportions(17)},
        "text", "is_humor:choice humor_rating:number offense_rating:number",
    ),
    "a list of distinct annotations": (
        {"text": TEXT, "annotations": lambda index: [f"a{index}", f"b{index}"], "party": [*"ab"]},
        "text", "party:choice",
    ),
    "a plural label name": (
        {"text": TEXT, "intents": [["buy"], ["ask", "quit"], ["ask"]], "channel": [*"ab"]},
        "text", "intents:set",
    ),
    "Hungarian names and a list of one solution": (
        {"iIndex": lambda index: index, "lEquations": lambda index: [f"X={index}+2"],
         "lSolutions": lambda index: [index + 2.0], "sQuestion": QUESTION},
        "sQuestion", "$.lSolutions[0]:number",
    ),
    "a target and its task": (
        {"question": QUESTION, "target": "Bay{}", "task": [*"ab"]}, "question", "target:text",
    ),
    "plural instructions": (
        {"question": QUESTION, "answer": "Bay{}", "instructions": ["Name a town:", "Name a bay:"]},
        "question instructions", "answer:text",
    ),
    "a hash and short metadata": (
        {"question": QUESTION, "sha256": HASH, "family": ["red fox", "owl", "bee"], "answer": ["yes", "no"]},
        "question", "answer:choice",
    ),
    "sibling texts": (
        {"claim": TEXT, "ruling_a": REPLY, "ruling_b": OTHER_REPLY, "correct_choice": [*"ab"]},
        "claim ruling_a ruling_b", "correct_choice:choice",
    ),
    "a repeated prompt and a model's response": (
        {"prompt": [QUESTION.format(index) for index in range(5)], "model": ["m1", "m2", "m3"],
         "model_response": REPLY, "human_score": [0, 1]},
        "prompt model_response", "human_score:choice",
    ),
    "a preference between responses": (
        {"prompt": QUESTION, "model_a": ["m1", "m2", "m3"], "model_b": ["m2", "m3", "m1"],
         "response_a": REPLY,
         "response_b": OTHER_REPLY, "winner": ["model_a", "model_b", "tie", "tie"]},
        "prompt response_a response_b", "winner:choice",
    ),
    "a preference between answers": (
        {"question": QUESTION, "answer_a": REPLY, "answer_b": OTHER_REPLY,
         "label": ["first", "second", "tie"]},
        "question answer_a answer_b", "label:choice",
    ),
    "several ratings of a response": (
        {"prompt": QUESTION, "response": REPLY, "helpfulness": [0, 1, 2, 3, 4],
         "coherence": [4, 4, 3, 2, 1, 0],
         "verbosity": [0, 1, 2, 3, 4, 2, 2], "complexity": [0, 1, 2, 3]},
        "prompt response", "helpfulness:choice coherence:choice verbosity:choice complexity:choice",
    ),
    "aspect columns": (
        {"sentence": TEXT, "food": POLARITIES, "price": POLARITIES[:2], "room": [*POLARITIES, "neutral"],
         "staff": [*POLARITIES, "neutral", "neutral"]},
        "sentence", "food:choice price:choice room:choice staff:choice",
    ),
    "several proportions": (
        {"text": TEXT, "insult": make_proportions(17), "threat": make_proportions(19),
         "toxicity": make_proportions(23)},
        "text", "insult:number threat:number toxicity:number",
    ),
    "a tweet with metadata": (
        {"tweet_id": "9{:012}", "sentiment": POLARITIES, "name": "user{}", "retweet_count": [0, 1, 2, 0],
         "text": TEXT, "tweet_created": "2020-01-01 10:{:02}", "tweet_location": "Port Town {}",
         "user_timezone": ["Eastern Time (US and Canada)", "Lima"], "url": "https://example.org/{}"},
        "text", "sentiment:choice",
    ),
    "a review with a title": (
        {"reviewerID": "R{}", "asin": "B00{}", "reviewerName": "Al Bo{}", "verified": [True, False],
         "reviewText": REPLY, "overall": [1, 2, 3, 4, 5], "summary": "nice buy {}"},
        "reviewText summary", "overall:score",
    ),
    "a rating beside vote counts": (
        {"text": REPLY, "stars": [1, 2, 3, 4, 5], "useful": [0, 1, 2, 3, 4, 5], "funny": [0, 1, 2, 3]},
        "text", "stars:score",
    ),
    "a text and its language": ({"text": TEXT, "language": ["en", "fr"]}, "text", "language:choice"),
    "a pair with metadata": (
        {"uid": HASH, "premise": REPLY, "hypothesis": TEXT, "genre": ["news", "fiction"], "label": [*"enc"],
         "reason": OTHER_REPLY},
        "premise hypothesis", "label:choice",
    ),
    "a paraphrase pair": (
        {"Quality": [0, 1], "#1 ID": "7{}", "#2 ID": "8{}", "#1 String": TEXT, "#2 String": REPLY},
        "#1 String #2 String", "Quality:choice",
    ),
    "options for a question without a conventional name": (
        {"stimulus": TEXT, "choices": lambda index: [f"a{index}", f"b{index}"], "answer": [0, 1]},
        "stimulus", "answer:choice",
    ),
    "several correct options": (
        {"question": QUESTION, "options": lambda index: [f"A. a{index}", "B. b", "C. c"],
         "correct_options": [["A"], ["A", "C"], ["B"]]},
        "question options", "correct_options:set",
    ),
    "numbered accepted answers": (
        {"question": QUESTION, "hops": ["one", "two"], "answer_0": "Bay{}",
         "answer_1": ["the bay", None, None]},
        "question", "answer_0,answer_1:text",
    ),
    "scores of fixed targets": (
        {"input": TEXT, "target_scores": [{"Yes": 1, "No": 0}, {"Yes": 0, "No": 1}]},
        "input", "target_scores:choice",
    ),
    "nested entities beside an intent": (
        {"text": TEXT, "intent": ["go", "ask"],
         "entities": [[{"entity": "A", "stop": 1}, {"entity": "B", "stop": 2}]]},
        "text", "intent:choice",
    ),
}
AMBIGUOUS_TABLES = {
    "dependent classes of two texts": (
        {"title": TEXT, "body": REPLY, "team": [*"abcd"], "league": [*"xy"]}, "--labels league",
    ),
    "comments after the label": ({"text": TEXT, "label": [*"ab"], "comments": REPLY}, "--state text"),
    "a second text that may be a reference": (
        {"label": [*"ab"], "section_text": REPLY, "dialogue": TEXT}, "--state dialogue",
    ),
    "two short texts": (
        {"fr": "mot{}", "en": "term{}", "check": [True, False]}, "--state fr --state en",
    ),
    "an answer that is judged": (
        {"question": QUESTION, "answer": "Bay{}", "is_correct": [True, False]},
        "--state question --state answer",
    ),
    "a category beside a response": (
        {"instruction": QUESTION, "response": REPLY, "category": ["open", "closed"]}, "--labels response",
    ),
    "a list of turns": (
        {"dialogue": lambda index: [{"text": TEXT.format(index)}, {"text": "and so it goes"}],
         "label": [*"ab"]},
        "--state '$.dialogue'",
    ),
}
# fmt: on


@pytest.mark.parametrize("name", TABLES)
def test_init_infers_state_and_heads(project, name):
    columns, expected_state, expected_heads = TABLES[name]
    policy = infer_policy(project, columns)
    roles = policy["upstream"]["columns"]
    heads = policy.get("heads", {}).values() or [policy["head"] | roles]
    assert " ".join(as_list(roles["state"])) == expected_state
    assert " ".join(f"{','.join(as_list(head['labels']))}:{head['type']}" for head in heads) == expected_heads


@pytest.mark.parametrize("name", AMBIGUOUS_TABLES)
def test_init_rejects_ambiguous_table_with_working_suggestions(project, name):
    columns, expected = AMBIGUOUS_TABLES[name]
    file = write_rows(project, columns)
    suggestions = [line.strip() for line in project.run("init", file).err.splitlines()[1:]]
    assert expected in suggestions
    for flags in suggestions:
        result = project.run("init", file, *shlex.split(flags))
        assert result.status == 0, result.err


@pytest.mark.parametrize(
    ("name", "values", "row_count", "expected"),
    [
        ("target", lambda index: index * 13 - 40, 25, "number"),
        ("target", "Bay{}", 25, "text"),
        ("answers", lambda index: [f"Bay{index}"] * 3, 5, "text"),
        ("ground_truth", "Bay{}", 25, "text"),
    ],
)
def test_distinct_answers_are_not_classes(project, name, values, row_count, expected):
    assert infer_policy(project, {"input": QUESTION, name: values}, row_count)["head"]["type"] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["string", *["a", "b"] * 150], ["string"]),
        ([*"01" * 40, "oops", *"01"], ["oops"]),
        ([*["true", "false"] * 40, "oops"], ["oops"]),
        ([*"ab" * 150, "rare"], None),
        ([*"01" * 40, "2"], None),
    ],
)
def test_outlier_is_missing_but_rare_class_is_not(project, cells, expected):
    assert (
        infer_policy(project, {"text": TEXT, "label": cells}, len(cells))["upstream"].get("missing")
        == expected
    )


def test_init_uses_flag_object_keys_as_labels(project):
    flags = [{"soup": 1.0, "bread": 0.0}, {"soup": 1.0, "bread": 1.0}]
    assert sorted(infer_policy(project, {"text": TEXT, "cats": flags})["enum"]) == ["bread", "soup"]


def test_init_extracts_gold_letter_from_answer(project):
    columns = {"question": QUESTION, "options": "A. cup{0}\nB. jar{0}", "answer": "B. jar{}"}
    policy = project.write("p.yaml", goldspec.init(write_rows(project, columns)))
    fixture = goldspec.convert(policy).fixtures("test")[0]
    assert (list(fixture["state"]), fixture["expected"]) == (["question", "options"], {"answer": "B"})


@pytest.mark.parametrize(
    "columns", [{"slug": lambda index: "x" * (index + 1)}, {"title": make_name}, {"author": make_name}]
)
def test_init_rejects_identifier_as_short_answer(project, columns):
    with pytest.raises(goldspec.GoldspecError, match="cannot infer the label column"):
        infer_policy(project, columns | {"excerpt": REPLY})


def test_init_does_not_group_by_instructions(project):
    columns = {"question": "why {}?", "answer": "Bay{}", "instructions": ["Name a town:", "Name a bay:"]}
    assert "group" not in infer_policy(project, columns)["upstream"]["columns"]


def test_init_suggests_classes_before_counts_and_prose(project):
    columns = {"text": REPLY, "num_steps": [1, 2, 3], "notes": OTHER_REPLY}
    file = write_rows(project, columns | {"team": [*"abcd"], "league": [*"xy"], "source": [*"pqrst"]})
    labels = [line.split()[1] for line in project.run("init", file).err.splitlines()[1:]]
    assert list(dict.fromkeys(labels)) == ["team", "league", "source", "num_steps", "notes"]


def test_tag_index_error_lists_policy_keys(project):
    columns = {"tokens": [["Ann", "left"], ["in", "New", "York"]], "ner_tags": [[1, 0], [0, 3, 4]]}
    lines = project.run("init", write_rows(project, columns)).err.splitlines()
    assert [line.strip() for line in lines[1:]] == [
        'upstream.columns: {tokens: "tokens", labels: "ner_tags"}',
        "upstream.names: [O, B-PER, I-PER]",
        "head.type: entities",
    ]


def test_repeated_title_is_not_inferred_as_label(project):
    columns = {"title": ["First Part", "Second Part", "Third Part"], "author": make_name, "quote": REPLY}
    with pytest.raises(goldspec.GoldspecError, match="cannot infer the label column"):
        infer_policy(project, columns, 120)


def test_span_types_are_a_set_only_on_request(project):
    spans = [{"slot": slot, "span": {"startIndex": 0, "endIndex": 4}} for slot in ("day", "hour")]
    columns = {"text": TEXT, "labels": [spans, spans[:1], spans[1:]]}
    with pytest.raises(goldspec.GoldspecError, match="the labels have offsets"):
        infer_policy(project, columns)
    policy = yaml.safe_load(goldspec.init("d.jsonl", labels="$.labels[*].slot"))
    assert (policy["head"]["type"], policy["enum"]) == ("set", ["day", "hour"])
