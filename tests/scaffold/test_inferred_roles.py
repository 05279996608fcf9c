"""`init` assigns roles and head types from the profile of each column."""

import json

import pandas as pd
import pytest
import yaml

import goldspec

TEXT = "this is text number {}"
QUESTION = "what is asked in question {}?"
PASSAGE = "a much longer passage that mentions item {0} and the town Bay{0} in passing"
TOKENS = [["Ann", "left"], ["in", "New", "York"]]
TAGS = [["B-PER", "O"], ["O", "B-LOC", "I-LOC"]]


def make_rows(columns, row_count=60):
    """A string in `columns` is formatted with the row index, a function is called, and a list is cycled."""

    def get_cell(values, index):
        if isinstance(values, str):
            return values.format(index)
        return values(index) if callable(values) else values[index % len(values)]

    return [{name: get_cell(values, index) for name, values in columns.items()} for index in range(row_count)]


def get_first_fixture(project, file, **options):
    """Return the state fields, the head types and the golds of the first test fixture."""
    text = goldspec.init(file, **options)
    policy = yaml.safe_load(text)
    fixture = goldspec.convert(project.write("p.yaml", text)).fixtures("test")[0]
    types = [head["type"] for head in policy.get("heads", {}).values() or [policy["head"]]]
    return list(fixture["state"]), types, list(fixture["expected"].values())


# fmt: off
TABLES = {
    "two labels beside a speaker": (
        {"Sr No.": lambda index: index + 1, "Utterance": TEXT, "Speaker": ["Al", "Bo", "Cy", "Di", "Ed"],
         "Emotion": ["joy", "anger", "fear"], "Sentiment": ["positive", "negative"],
         "Dialogue_ID": lambda index: index // 6},
        (["text"], ["choice", "choice"], ["joy", "positive"]),
    ),
    "real-valued dimensions": (
        {"id": "r{}", "split": ["test", "train"], "V": [2.9, 3.1, 3.44], "A": [3.2, 2.75, 3.0, 2.1],
         "D": [3.3, 2.8, 3.0, 3.1, 2.6], "text": TEXT},
        (["text"], ["number"] * 3, [2.9, 3.2, 3.3]),
    ),
    "a label column named after its value": (
        {"message": TEXT, "intent": ["buy", "ask", "quit"], "tone": [*"abcde"], "spam": ["spam", "ham"]},
        (["text"], ["choice"] * 3, ["buy", "a", "spam"]),
    ),
    "word problems": (
        {"ID": "chal-{}", "Body": PASSAGE, "Question": QUESTION, "Equation": "( {}.0 + 51.0 )",
         "Answer": lambda index: index + 51.0, "Type": ["Sum", "Difference"]},
        (["Body", "Question"], ["number"], [51]),
    ),
    "a boolean answer with supporting fields": (
        {"qid": "q{}", "term": "Bay{}", "description": "a town in region number {}", "question": QUESTION,
         "answer": [True, False], "facts": lambda index: [f"it is a fact that {index} holds"],
         "decomposition": lambda index: [f"is {index} a step?", "is it the last?"]},
        (["text"], ["noul"], [True]),
    ),
    "a worked solution": (
        {"question": QUESTION, "answer": "add them all up\n#### 1{}"}, (["text"], ["number"], [10]),
    ),
    "a boxed answer": (
        {"problem": QUESTION, "level": ["Level 1", "Level 2"], "type": ["Algebra", "Geometry", "Counting"],
         "solution": r"so it is $\boxed{{\frac{{1}}{{{}}}}}$."},
        (["text"], ["text"], [r"\frac{1}{0}"]),
    ),
    "short answers beside predictions": (
        {"question": QUESTION, "answer": "Bay{}", "prediction": "the town of Bay{}"},
        (["text"], ["text"], ["Bay0"]),
    ),
    "sparse numeric labels": ({"text": TEXT, "label": lambda index: index * 7}, (["text"], ["number"], [0])),
    "sentence similarity": (
        { "sentence1": TEXT, "sentence2": PASSAGE, "score": lambda index: index / 12},
        (["sentence1", "sentence2"], ["number"], [0]),
    ),
    "duplicate questions": (
        {"id": lambda index: index, "qid1": "1{}", "qid2": "2{}", "question1": QUESTION, "question2": TEXT,
         "is_duplicate": [0, 1]},
        (["question1", "question2"], ["choice"], ["0"]),
    ),
    "stance towards a target": (
        {"Tweet": TEXT, "Target": ["Wind power", "Taxes", "Pets"], "Stance": ["FAVOR", "AGAINST"]},
        (["Tweet", "Target"], ["choice"], ["FAVOR"]),
    ),
    "a rating beside product attributes": (
        {"review": TEXT, "date": "2020-01-{}", "product": [*"abcdefghijklmno"], "rating": [5, 1, 2, 3, 4]},
        (["text"], ["score"], [5]),
    ),
    "an excerpt that supports the label": (
        {"textID": "t{}", "text": TEXT, "selected_text": "text number {}", "sentiment": ["good", "bad"]},
        (["text"], ["choice"], ["good"]),
    ),
    "a label and its name": (
        {"text": TEXT, "label": [0, 1], "label_text": ["ham", "spam"]}, (["text"], ["choice"], ["ham"]),
    ),
    "coarse and fine labels": (
        {"text": TEXT, "coarse_label": [*"ab"], "fine_label": [*"wxyz"]},
        (["text"], ["choice"] * 2, ["a", "w"]),
    ),
    "two solutions": (
        {"goal": TEXT, "sol1": "use a tool {}", "sol2": "use a hand {}", "label": [1, 0]},
        (["goal", "options"], ["choice"], ["B"]),
    ),
    "lettered options": (
        {"question": QUESTION, "A": "a{}", "B": "b{}", "C": "c{}", "answer": [*"CAB"], "subject": [*"xy"]},
        (["question", "options"], ["choice"], ["C"]),
    ),
    "tokens and tags": (
        {"tokens": TOKENS, "tags": TAGS}, (["text"], ["entities"], [[{"text": "Ann", "type": "PER"}]]),
    ),
    "spans": (
        {"text": TEXT, "spans": [[{"start": 0, "end": 4, "label": "X"}], []]},
        (["text"], ["entities"], [[{"text": "this", "type": "X"}]]),
    ),
}
NESTED_TABLES = {
    "flat extractive answers": (
        {"id": "q{}", "title": ["Towns", "Bays"], "context": PASSAGE, "question": QUESTION,
         "answers": lambda index: {"text": [f"Bay{index}"], "answer_start": [50]}},
        (["context", "question"], ["text"], ["Bay0"]),
    ),
    "parallel lists of questions": (
        {"article": PASSAGE, "questions": lambda index: [f"why {index} now?", f"how {index} then?"],
         "options": lambda index: [[f"a{index}", "b"], ["c", f"d{index}"]], "answers": [["B", "A"]]},
        (["article", "questions", "options"], ["choice"], ["B"]),
    ),
    "an object of options": (
        {"question": QUESTION, "answer": "b{}", "options": lambda index: {"A": f"a{index}", "B": f"b{index}"},
         "answer_idx": ["B", "A"]},
        (["question", "options"], ["choice"], ["B"]),
    ),
}
# fmt: on


@pytest.mark.parametrize("extension", ["csv", "json"])
@pytest.mark.parametrize("name", TABLES)
def test_init_assigns_roles_and_heads(project, name, extension):
    columns, expected = TABLES[name]
    rows = make_rows(columns)
    content = json.dumps(rows) if extension == "json" else pd.DataFrame(rows).to_csv(index=False)
    state, types, golds = get_first_fixture(project, project.write(f"d.{extension}", content))
    assert (state, types, golds) == expected


@pytest.mark.parametrize("name", NESTED_TABLES)
def test_init_assigns_nested_roles(project, name):
    columns, expected = NESTED_TABLES[name]
    assert get_first_fixture(project, project.write("d.jsonl", make_rows(columns))) == expected


def test_init_explodes_squad_document_and_keeps_unanswerable_questions(project):
    def make_paragraph(index):
        answers = [[{"text": f"Bay{index}", "answer_start": 50}], []]
        questions = [
            {"id": f"q{index}{number}", "question": QUESTION.format(index * 2 + number), "answers": answer}
            for number, answer in enumerate(answers)
        ]
        return {"context": PASSAGE.format(index), "qas": questions}

    document = {
        "version": "2",
        "data": [{"title": "Bays", "paragraphs": list(map(make_paragraph, range(9)))}],
    }
    policy = project.write("p.yaml", goldspec.init(project.write("d.json", json.dumps(document))))
    fixtures = goldspec.convert(policy).fixtures("test")
    assert [(row["id"], list(row["state"]), row["expected"]["answer"]) for row in fixtures[:2]] == [
        ("q00", ["context", "question"], "Bay0"),
        ("q01", ["context", "question"], ""),
    ]
    assert len({row["group"] for row in fixtures}) == 9


@pytest.mark.parametrize("file", ["d.conll", "d.txt"])
def test_init_detects_conll(project, file):
    project.write(file, "Ann NNP B-NP B-PER\nleft VBD B-VP O\n\nOslo NNP B-NP B-LOC\nwon VBD B-VP O\n\n")
    assert get_first_fixture(project, file) == (["text"], ["entities"], [[{"text": "Ann", "type": "PER"}]])


def test_repeated_labels_option_selects_multiple_heads(project):
    file = project.write("d.jsonl", make_rows(TABLES["real-valued dimensions"][0]))
    assert get_first_fixture(project, file, labels="V") == (["text"], ["number"], [2.9])
    assert get_first_fixture(project, file, labels=["V", "D"]) == (["text"], ["number"] * 2, [2.9, 3.3])


@pytest.mark.parametrize(("first_id", "expected"), [(0, None), (1, None), (500, "id")])
def test_row_number_is_not_the_id(project, first_id, expected):
    rows = make_rows({"id": lambda index: first_id + index, "text": TEXT, "label": [*"ab"]})
    policy = yaml.safe_load(goldspec.init(project.write("d.jsonl", rows)))
    assert policy["upstream"]["columns"].get("id") == expected


def test_entities_and_intent_become_two_heads(project):
    rows = make_rows({"tokens": TOKENS, "tags": TAGS, "intent": ["leave", "locate"]})
    assert get_first_fixture(project, project.write("d.jsonl", rows)) == (
        ["text"],
        ["entities", "choice"],
        [[{"text": "Ann", "type": "PER"}], "leave"],
    )


def test_rejected_suggestions_are_filtered(project):
    rows = make_rows({"text": TEXT, "label": [*"ab"], "answer": ["reject", "accept", "accept"]})
    assert get_first_fixture(project, project.write("d.jsonl", rows), labels="label")[2] == ["b"]
