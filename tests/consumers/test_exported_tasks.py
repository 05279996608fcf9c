"""The exports in the real tools, with mock models and no network. Needs the `consumers` dependency group."""

import json
import re

import pytest

import goldspec
from harnesses import find_samples_file, get_inspect_accuracies, run_inspect, run_lm_eval
from helpers import ROOT, read_json_lines

SPECIAL_CHARACTERS = "{x} {{ 7*7 }} {% raw %} \"q\" 'q' \\n"
HEADS = {
    "choice": (["approval", "disapproval", "{{ odd }}"], {}),
    "noul": (["ham", "spam"], {"type": "noul", "positive": "spam"}),
    "yes, no and 1": (["yes", "no", "1"], {}),
    "prefix labels": (["order", "order_status"], {}),
    "dates": (["2020-01-01", "2020-01-02"], {}),
    "score": (["1", "2", "10"], {"type": "score"}),
    "over 26 labels": ([f"label {index}" for index in range(29)], {"max_choices": 29}),
}


@pytest.fixture(params=HEADS.values(), ids=HEADS)
def build(request, project):
    """Return the exports directory, each text's gold, and the majority label, which has three rows."""
    enum, head = request.param
    gold = {
        f"{SPECIAL_CHARACTERS} row {index}.": label for index, label in enumerate([*enum, enum[-1], enum[-1]])
    }
    keys = {
        "enum": dict.fromkeys(enum, f"means {SPECIAL_CHARACTERS}"),
        "head": head | {"question": f"Which {SPECIAL_CHARACTERS}?"},
    }
    exports = ["inspect", "lm-eval"] + ["typevet"] * (len(enum) <= 24)
    policy = project.write_splits(rows={"test": gold.items()}, exports=exports, **keys)
    return goldspec.convert(policy).write().resolve() / "exports", gold, enum[-1]


def run_choice_task(answers, *options, **keywords):
    """Run Inspect with a mock that selects `answers` by text, and return its accuracy and its log."""

    def get_reply(messages, _):
        prompt = messages[-1].text
        [label] = [label for text, label in answers.items() if text in prompt]
        labels = [label] if isinstance(label, str) else label
        letters = [re.search(rf"^(\w+)\) {re.escape(name)}$", prompt, re.MULTILINE)[1] for name in labels]
        return f"ANSWER: {','.join(letters) or '-'}"

    log = run_inspect(get_reply, *options, **keywords)
    [accuracy] = get_inspect_accuracies(log).values()
    return accuracy, log


def iter_mock_models(gold, majority_label):
    """Yield each mock model's name, answers by text and expected accuracy."""
    yield "gold", gold, 1
    yield "constant", dict.fromkeys(gold, majority_label), pytest.approx(3 / len(gold))


def test_inspect_accuracy_and_signature_match_goldspec(project, build):
    _, gold, majority_label = build
    for name, answers, accuracy in iter_mock_models(gold, majority_label):
        options = ["-T", "split=test"] if name == "constant" else []
        inspect_accuracy, log = run_choice_task(answers, "--log-format", "json", *options, log_directory=name)
        result = goldspec.score("p.yaml", log.location)
        assert inspect_accuracy == accuracy
        assert (result["accuracy"], result["missing"]) == (accuracy, 0)
        assert log.eval.metadata["signature"] == result["signature"]
        instructions = (
            f"Which {SPECIAL_CHARACTERS}?\n- {next(iter(gold.values()))}: means {SPECIAL_CHARACTERS}"
        )
        assert instructions in log.samples[0].messages[0].text


def test_lm_eval_accuracy_and_signature_match_goldspec(project, build):
    exports, gold, majority_label = build
    for name, answers, accuracy in iter_mock_models(gold, majority_label):
        report = run_lm_eval(answers, output_directory=name, working_directory=exports / "lm-eval")
        samples_path = find_samples_file(output_directory=name)
        result = goldspec.score("p.yaml", samples_path)
        assert report["results"]["p"]["acc,none"] == accuracy
        assert (result["accuracy"], result["missing"]) == (accuracy, 0)
        assert report["configs"]["p"]["metadata"]["signature"] == result["signature"]
        assert (
            f"Which {SPECIAL_CHARACTERS}?"
            in read_json_lines(samples_path)[0]["arguments"]["gen_args_0"]["arg_0"]
        )


@pytest.mark.parametrize(
    "build", [HEADS[name] for name in ("choice", "noul", "yes, no and 1", "score")], indirect=True
)
def test_typevet_compiles_exported_questions(build):
    from typevet.domain import compile_json_schema, question_records_to_json_schema

    record = read_json_lines(build[0] / "typevet/test.jsonl")[0]
    [decision] = compile_json_schema(question_records_to_json_schema(record["questions"]))
    [schema_decision] = compile_json_schema(goldspec.schema("p.yaml"))
    assert (decision.syntax, decision.choices) == (schema_decision.syntax, schema_decision.choices)
    assert record["expected"]["label"] in decision.choices
    assert f"means {SPECIAL_CHARACTERS}" in decision.question


SCHEMA = json.loads((ROOT / "generated/go_emotions/schema.json").read_bytes())


def test_typevet_compiles_schema_to_choice():
    from typevet.domain import compile_json_schema

    [decision] = compile_json_schema(SCHEMA)
    assert (decision.syntax, list(decision.choices)) == ("Choice", goldspec.load("go_emotions").get("enum"))
    assert len(decision.choices) == 24


@pytest.mark.parametrize(("label", "is_accepted"), [("joy", True), ("grief", False)])
def test_llguidance_enforces_enum(label, is_accepted):
    from llguidance import LLMatcher, LLTokenizer

    tokenizer = LLTokenizer("byte")
    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_json_schema(SCHEMA), log_level=0)
    assert not matcher.is_error()
    consumed = matcher.consume_tokens(tokenizer.tokenize_str(json.dumps({"emotion": label})))
    assert (consumed and matcher.is_accepting()) == is_accepted


def test_lm_eval_tasks_in_one_run_load_separate_rows(project):
    gold = {"p": {"one.": "a", "two.": "b"}, "q": {"three.": "b", "four.": "a", "five.": "b"}}
    for name, rows in gold.items():
        file = project.write(f"{name}.jsonl", [{"text": text, "label": rows[text]} for text in rows])
        goldspec.convert(project.write_policy(file, name=name, exports=["lm-eval"])).write()
    run_lm_eval(gold["p"] | gold["q"], "p,q")
    for name, rows in gold.items():
        result = goldspec.score(f"{name}.yaml", find_samples_file(name))
        assert (result["n"], result["accuracy"]) == (len(rows), 1)


def test_inspect_scores_set_head(project):
    enum = [f"label {index}" for index in range(28)]
    gold = {"one.": enum[:1], "several.": [enum[1], *enum[-2:]], "nothing.": []}
    goldspec.convert(
        project.write_splits(
            rows={"test": gold.items()}, head={"type": "set"}, enum=enum, exports=["inspect"]
        )
    ).write()
    accuracy, log = run_choice_task(gold, "--log-format", "json")
    assert accuracy == goldspec.score("p.yaml", log.location)["accuracy"] == 1


def test_harnesses_score_options_head(project):
    from typevet.domain import compile_json_schema, question_records_to_json_schema

    rows = [("one.", ["A) red", "B) blue"], "B"), ("two.", ["tall", "", "short", "wide"], "C")]
    # The mocks select the first "same", which is correct because it has the gold's text.
    rows += [("three.", ["other", "same", "", "same"], "D"), ("four.", ["up", "down"], "A")]
    file = project.write(
        "d.jsonl", [dict(zip(("text", "options", "label"), row, strict=True)) for row in rows]
    )
    columns = {"state": "text", "options": "options", "labels": "label"}
    goldspec.convert(
        project.write_policy(file, {"columns": columns}, exports=["inspect", "lm-eval", "typevet"])
    ).write()
    texts = {"one.": "blue", "two.": "short", "three.": "same", "four.": "down"}
    accuracy, log = run_choice_task(texts, "--log-format", "json", log_directory="inspect")
    assert accuracy == goldspec.score("p.yaml", log.location)["accuracy"] == 0.75
    report = run_lm_eval(dict(zip(texts, "BCBB", strict=True)))
    assert (
        report["results"]["p"]["acc,none"]
        == goldspec.score("p.yaml", find_samples_file())["accuracy"]
        == 0.75
    )
    record = read_json_lines("generated/p/exports/typevet/test.jsonl")[1]
    [decision] = compile_json_schema(question_records_to_json_schema(record["questions"]))
    assert (list(decision.choices), record["expected"]["label"]) == (["A", "C", "D"], "C")


@pytest.fixture
def answers(project):
    """Build for both harnesses, and return answers that are correct on two of three rows."""
    rows = {"test": [("one.", "a"), ("two.", "b"), ("three.", "b")]}
    goldspec.convert(project.write_splits(rows=rows, exports=["inspect", "lm-eval"])).write()
    return {"one.": "a", "two.": "b", "three.": "a"}


def test_inspect_eval_log_with_epochs_is_scored(project, answers):
    _, log = run_choice_task(answers, "--epochs", "3")
    result = goldspec.score("p.yaml", log.location)
    assert log.location.endswith(".eval")
    assert (result["accuracy"], result["n"], result["epochs"]) == (2 / 3, 3, 3)


def test_lm_eval_chat_accuracy_matches_goldspec(project, answers):
    report = run_lm_eval(answers, "p_chat")
    result = goldspec.score("p.yaml", find_samples_file("p_chat"))
    assert report["results"]["p_chat"]["exact_match,none"] == result["accuracy"] == 2 / 3
