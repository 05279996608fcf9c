"""The text head: accepted answers, normalization, exact match and token F1."""

import json
import random
import re
import string
from collections import Counter

import pytest

import goldspec
from helpers import WITH_ID, build_policy, get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint


def write_policy(project, golds, upstream=(), head=(), **keys):
    rows = [
        {"id": f"q{index}", "text": f"question {index}", "label": gold} for index, gold in enumerate(golds)
    ]
    upstream = {"columns": WITH_ID, **dict(upstream)}
    return project.write_policy(
        project.write("test.jsonl", rows), upstream, head={"type": "text", **dict(head)}, **keys
    )


def build_fixtures(project, policy):
    build_policy(policy)
    return read_json_lines(project.directory / "generated/p/test.jsonl")


def score_answers(policy, answers, **options):
    build_policy(policy)
    return goldspec.score(policy, {f"q{index}": answer for index, answer in enumerate(answers)}, **options)


@pytest.mark.parametrize("serialize", [list, repr])
def test_fixtures_hold_first_and_all_accepted_answers(project, serialize):
    golds = [["Paris, France", " Paris "], ["US"], ["it's", 'say "é"', ""], []]
    fixtures = build_fixtures(project, write_policy(project, map(serialize, golds)))
    assert [fixture["expected"]["label"] for fixture in fixtures] == ["Paris, France", "US", "it's"]
    assert [fixture["accepted"]["label"] for fixture in fixtures] == [
        ["Paris, France", "Paris"],
        ["US"],
        ["it's", 'say "é"'],
    ]


def test_strings_and_json_lists_can_be_mixed(project):
    fixtures = build_fixtures(project, write_policy(project, ["a, b", ["c", "d"], "[sic] e"]))
    assert [fixture["accepted"]["label"] for fixture in fixtures] == [["a, b"], ["c", "d"], ["[sic] e"]]


def test_list_shaped_text_among_plain_texts_requires_lists_key(project):
    message = get_error_message(build_policy, write_policy(project, ["3", "[1, 2]"]))
    assert "row 2" in message
    assert "lists: false" in message
    for lists, expected in ((False, ["[1, 2]"]), (True, ["1", "2"])):
        fixtures = build_fixtures(project, write_policy(project, ["3", "[1, 2]"], head={"lists": lists}))
        assert fixtures[1]["accepted"]["label"] == expected


def test_object_cell_is_rejected_with_row_number(project):
    message = get_error_message(build_policy, write_policy(project, [["a"], [{"text": "b"}]]))
    assert "row 2" in message
    assert "not a text or a list of texts" in message


@pytest.mark.parametrize(
    ("normalize", "answer", "exact_match", "token_f1"),
    [
        ("default", "the  EIFFEL tower", 1, 1),
        ("default", "Eiffel Tower.", 0, 0.4),
        ("squad", "Eiffel Tower.", 1, 1),
        ("squad", "tower tower", 0, 0.5),
        ("none", "the Eiffel Tower", 0, 2 / 3),
    ],
)
def test_normalize_determines_scores(project, normalize, answer, exact_match, token_f1):
    policy = write_policy(project, [["x y z", "The Eiffel Tower"]], head={"normalize": normalize})
    result = score_answers(policy, [answer])
    assert (result["exact_match"], result["token_f1"]) == pytest.approx((exact_match, token_f1))


def test_answers_that_normalize_to_nothing_match_with_zero_f1(project):
    result = score_answers(write_policy(project, ["The"], head={"normalize": "squad"}), [""])
    assert (result["exact_match"], result["token_f1"]) == (1, 0)


def test_empty_answer_is_correct_on_unanswerable_row_but_missing_answer_is_not(project):
    policy = write_policy(project, [[], [], [], ["a"]], {"unlabeled": ""})
    build_policy(policy)
    result = goldspec.score(policy, {"q0": "", "q1": "guess", "q3": ""})
    assert (result["exact_match"], result["token_f1"], result["missing"]) == (0.25, 0.25, 1)


@pytest.mark.parametrize(
    ("completion", "exact_match"),
    [
        (make_completion('{"label": ""}'), 1),
        (make_completion('<think>None.</think>```json\n{"label": ""}\n```'), 1),
        (make_completion("", finish_reason="length"), 0),
        (make_completion("", finish_reason="content_filter"), 0),
    ],
)
def test_refused_or_truncated_reply_is_not_an_empty_answer(project, completion, exact_match):
    policy = write_policy(project, [[], []], {"unlabeled": ""})
    build_policy(policy)
    with serve_endpoint(lambda prompt: completion) as server:
        summary = goldspec.run(policy, "m", server.url)
    assert goldspec.score(policy, summary["path"])["exact_match"] == exact_match


@pytest.mark.parametrize("reply", ["no object", {"a": None}, {"b": "x"}])
def test_reply_without_value_for_head_is_not_an_empty_answer(project, reply):
    heads = {name: {"type": "text", "labels": "label", "unlabeled": ""} for name in "ab"}
    policy = project.write_labels(["", ""], heads=heads)
    build_policy(policy)
    summary = goldspec.run(policy, lambda state: reply, name="function")
    assert summary["statuses"]["invalid"] == 2
    result = goldspec.score(policy, summary["path"])["heads"]["a"]
    assert (result["exact_match"], result["statuses"]["invalid"]) == (0, 2)


def test_unlabeled_empty_text_is_rejected_for_label_head(project):
    assert "only for a text head" in get_error_message(
        build_policy, project.write_labels(["a", "b"], {"unlabeled": ""})
    )


@pytest.mark.parametrize("keys", [{"prune": ["a"]}, {"mode": "strict"}, {"upstream": {"names": ["a"]}}])
def test_label_keys_are_rejected(project, keys):
    assert "does not apply to a text head" in get_error_message(
        build_policy, write_policy(project, ["a"], **keys)
    )


def test_alternative_answers_change_digest_and_can_be_corrected(project):
    before = build_policy(write_policy(project, [["a", "b"], ["c"]]))["splits"]["test"]["digest"]
    project.write("fixes.csv", 'id,decision\nq0,"[""a"", ""z""]"\n')
    policy = write_policy(project, [["a", "b"], ["c"]], corrections="fixes.csv")
    assert build_policy(policy)["splits"]["test"]["digest"] != before
    assert score_answers(policy, ["z", "c"])["exact_match"] == 1


def test_page_shows_answer_lengths_and_no_gold(project):
    policy = write_policy(project, ["zebra", "okapi", "one small grey zebra"])
    build_policy(policy)
    page = goldspec.docs(policy).read_text("utf-8")
    assert "| 1 | 2 |\n| 3 to 5 | 1 |" in page
    assert "zebra" not in page


def test_accepted_answers_are_per_text_head(project):
    rows = [
        {"id": "r0", "text": "x", "a": ["1", "2"], "b": "3"},
        {"id": "r1", "text": "y", "a": [], "b": "4"},
    ]
    heads = {name: {"type": "text", "labels": name} for name in "ab"}
    columns = {"columns": {"id": "id", "state": "text"}}
    policy = project.write_policy(project.write("test.jsonl", rows), columns, heads=heads)
    fixtures = build_fixtures(project, policy)
    assert [fixture["accepted"] for fixture in fixtures] == [{"a": ["1", "2"], "b": ["3"]}, {"b": ["4"]}]
    answers = project.write("run.jsonl", [{"id": "r0", "a": "2", "b": "no"}, {"id": "r1", "a": "", "b": "4"}])
    result = goldspec.score(policy, answers)
    assert [head["exact_match"] for head in result["heads"].values()] == [1, 0.5]
    assert result["all_correct"] == 0.5


def test_reports_show_both_metrics(project):
    policy = write_policy(project, ["a b", "c"])
    build_policy(policy)
    first = project.write("first.jsonl", [{"id": "q0", "label": "a"}, {"id": "q1", "label": "c"}])
    second = project.write("second.jsonl", [{"id": "q0", "label": "a b"}, {"id": "q1", "label": "c"}])
    output = project.run("score", policy, first, second, "--errors", "2", "--html", "report.html").out
    assert re.search(r"Token F1 +\+16.7 pts", output)
    assert "83.3%" in (project.directory / "report.html").read_text("utf-8")
    assert "50.0%" in project.run("compare", policy, "--run", first, "--run", second).out


def split_squad_tokens(text):
    text = "".join(character for character in text.lower() if character not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", text).split()


def compute_reference_f1(answer, gold):
    overlap = (Counter(answer) & Counter(gold)).total()
    return overlap and 2 * overlap / (len(answer) + len(gold))


def test_scores_equal_plain_reference_on_random_answers(project, monkeypatch):
    monkeypatch.setattr("goldspec.heads.text._SLICE_ROW_COUNT", 64)
    generator = random.Random(0)
    words = ["a", "The", "an-", "cat", "Cat,", "é", "Éa", "the’s", "1,0", "!", "x\ty", "x\xa0"]

    def generate_text():
        return " ".join(generator.choices(words, k=generator.randint(1, 4)))

    golds = [[generate_text() for _ in range(generator.randint(1, 3))] for _ in range(500)]
    answers = [generate_text() for _ in golds]
    result = score_answers(write_policy(project, golds, head={"normalize": "squad"}), answers)
    rows = [
        (split_squad_tokens(answer), list(map(split_squad_tokens, gold)))
        for answer, gold in zip(answers, golds, strict=True)
    ]
    assert result["exact_match"] == sum(answer in accepted for answer, accepted in rows) / 500
    scores = [max(compute_reference_f1(answer, gold) for gold in accepted) for answer, accepted in rows]
    assert result["token_f1"] == pytest.approx(sum(scores) / 500)


@pytest.mark.parametrize(
    ("system", "expected"), [("DPR", [40.91, 47.78]), ("FiD", [46.48, 53.69]), ("R2D2", [52.35, 59.03])]
)
def test_nq_open_scores_equal_published_results(project, real, system, expected):
    path = f"{real}/nq_open/{system}.jsonl"
    columns = {"columns": {"state": "question", "labels": "answer"}}
    policy = project.write_policy(path, columns, head={"type": "text", "normalize": "squad"})
    assert project.run("build", policy).status == 0
    output = project.run("score", policy, path, "--column", "prediction", "--json")
    result = json.loads(output.out or pytest.fail(output.err))
    assert [round(100 * result[key], 2) for key in ("exact_match", "token_f1")] == expected
