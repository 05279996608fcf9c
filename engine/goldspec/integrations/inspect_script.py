"""The exported Inspect task. It is identical for every policy: user input goes into task.json."""

TASK_SCRIPT = b'''"""Run with: inspect eval task.py --model MODEL [-T split=NAME]"""

import json
import math
import re
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.model import GenerateConfig, ResponseSchema
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, choice, scorer, stderr
from inspect_ai.solver import generate, multiple_choice
from jsonschema import Draft202012Validator

DIRECTORY = Path(__file__).parent
CONFIG = json.loads((DIRECTORY / "task.json").read_bytes())

if CONFIG.get("open_ended_heads") or CONFIG["scorer"] == "replies":
    # Imported here, so that the task fails before any request if goldspec is not installed.
    from goldspec.evaluation.grading import grade_heads, grade_value


@scorer(metrics=[accuracy(), stderr()])
def choice_set():
    """Score as `choice` does, but accept only an explicit empty answer as the empty set."""
    score_choices = choice()

    async def score_reply(state, target):
        reply = state.output.completion
        is_complete = all(item.stop_reason not in CONFIG["finish_reasons"] for item in state.output.choices)
        if is_complete and re.search(CONFIG["empty_set_pattern"], reply):
            return Score(value=INCORRECT if target.text else CORRECT, answer="", explanation=reply)
        score = await score_choices(state, target)
        return score if score.answer else Score(value=INCORRECT, answer="", explanation=reply)

    return score_reply


@scorer(metrics=[accuracy(), stderr()])
def choice_text():
    """Score as `choice` does, but also accept an option that has the same text as the target."""
    score_choices = choice()

    async def score_reply(state, target):
        score = await score_choices(state, target)
        gold_option = state.choices[state.metadata["labels"].index(state.metadata["gold"])]
        selected = [option.value.strip() for option in state.choices if option.correct]
        if selected == [gold_option.value.strip()]:
            score.value = CORRECT
        return score

    return score_reply


def parse_answers(reply):
    """Return each head's answer in the JSON object of `reply`, or None where the schema rejects it."""
    text = reply.rpartition("</think>")[2]
    try:
        values = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        values = {}
    return {
        name: values.get(name) if Draft202012Validator(schema).is_valid(values.get(name)) else None
        for name, schema in CONFIG["schema"]["properties"].items()
    }


def is_correct(answer, gold, option_texts):
    if option_texts:
        return option_texts.get(answer) == option_texts[gold]
    return set(answer) == set(gold) if isinstance(answer, list) else answer == gold


@scorer(metrics={"*": [accuracy(), stderr()]})
def heads():
    """Score each head that has a gold, and `all_correct`. Inspect leaves a NaN unscored."""

    async def score_reply(state, target):
        answers, scores = parse_answers(state.output.completion), {}
        for name, gold in json.loads(target.text).items():
            if gold is None:
                continue
            if head := CONFIG["open_ended_heads"].get(name):
                answers[name], is_match = grade_value(answers[name], gold, state.metadata, head)
            else:
                is_match = is_correct(answers[name], gold, state.metadata.get("options", {}).get(name))
            scores[name] = float(is_match)
        values = {"all_correct": min(scores.values())} | dict.fromkeys(answers, math.nan) | scores
        return Score(value=values, answer=json.dumps(answers), explanation=state.output.completion)

    return score_reply


@scorer(metrics={"*": [accuracy(), stderr()]})
def replies():
    """Score as `heads` does, but parse the reply as `goldspec score` does."""

    async def score_reply(state, target):
        reasons = (CONFIG["finish_reasons"].get(item.stop_reason, "stop") for item in state.output.choices)
        scores = grade_heads(state.output.completion, next(reasons, "stop"), target.text, CONFIG["grading"])
        values = {name: math.nan if score is None else float(score) for name, score in scores.items()}
        values = {"all_correct": float(False not in scores.values())} | values
        return Score(value=values, explanation=state.output.completion)

    return score_reply


@task
def goldspec(split=CONFIG["split"]):
    name, schema = CONFIG["scorer"], CONFIG.get("schema")
    response_schema = schema and ResponseSchema(name="answer", json_schema=schema, strict=True)
    return Task(
        dataset=json_dataset(str(DIRECTORY / CONFIG["files"][split])),
        solver=multiple_choice(multiple_correct=name == "choice_set") if "choice" in name else generate(),
        scorer=globals()[name](),
        config=GenerateConfig(response_schema=response_schema),
        display_name=CONFIG["policy"],
        metadata=CONFIG["metadata"][split],
    )
'''
