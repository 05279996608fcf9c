"""The LM Evaluation Harness export: the rows, a likelihood task and a chat task."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from goldspec.artifacts.fixtures import Chunk
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import to_json_bytes
from goldspec.artifacts.run_record import RunRecord
from goldspec.config.source import OPTIONS
from goldspec.heads.base import Head
from goldspec.heads.boolean import BooleanHead
from goldspec.heads.choice import ChoiceHead
from goldspec.heads.multiple_choice import MultipleChoiceHead
from goldspec.heads.ordinal import OrdinalHead
from goldspec.integrations.chat_samples import ChatSamples
from goldspec.integrations.exporter import (
    GOLD_INDEX,
    TASK_CONFIG,
    ExportContext,
    Exporter,
    dump_yaml,
    get_option_choices,
)
from goldspec.integrations.lm_eval_log import ANSWER_PREFIX, read_log
from goldspec.table.hashes import STATE_HASH, hash_states
from goldspec.text.file_names import get_split_file_name

# Identical for every policy: user input goes into task.json, never into code. The script loads the rows
# because lm-eval would resolve paths against the working directory, and parse date-like strings as dates.
_ROWS_SCRIPT = b'''"""The rows and prompts of task.yaml."""

import json
from pathlib import Path

from datasets import Dataset, DatasetDict

DIRECTORY = Path(__file__).parent
CONFIG = json.loads((DIRECTORY / "task.json").read_bytes())


def load_splits(**_):
    splits = {}
    for split, file in CONFIG["files"].items():
        record = {"goldspec": CONFIG["run"]} if split == "test" else {}
        lines = (DIRECTORY / file).read_bytes().splitlines()
        splits[split] = Dataset.from_list([json.loads(line) | record for line in lines])
    return DatasetDict(splits)


def format_prompt(doc):
    return CONFIG["prefix"] + doc["state"] + CONFIG["suffix"]


def get_choices(doc):
    return [label + CONFIG["choice_suffix"] for label in doc.get("choices") or CONFIG["run"]["labels"]]


def get_target(doc):
    return (doc.get("choices") or CONFIG["run"]["labels"])[doc["label"]]


def score_likelihoods(doc, results):
    """Accept the gold, or an option that has the same text."""
    likelihoods = [likelihood for likelihood, _ in results]
    texts = doc.get("texts") or get_choices(doc)
    return {"acc": float(texts[likelihoods.index(max(likelihoods))] == texts[doc["label"]])}
'''
# A separate file, so that only the chat task needs goldspec, and fails without it before any request.
_CHAT_SCRIPT = b'''"""Score the replies of task_chat.yaml with the parser of `goldspec score`."""

from goldspec.evaluation.grading import grade_reply


def score_reply(doc, replies):
    return {"exact_match": float(grade_reply(replies[0], doc))}
'''
# Replaces _CHAT_SCRIPT if the policy has a prompt.
_MESSAGES_SCRIPT = b'''"""Send each row's `messages`, and score replies as `goldspec score` does."""

import json
from pathlib import Path

from goldspec.evaluation.grading import grade_heads
from lm_eval.api.task import ConfigurableTask

CONFIG = json.loads(Path(__file__).with_name("task.json").read_bytes())


class MessagesTask(ConfigurableTask):
    def __init__(self, config):
        super().__init__(config={key: value for key, value in config.items() if key != "class"})
        if CONFIG["schema"]:
            schema = {"name": "answer", "strict": True, "schema": CONFIG["schema"]}
            self.config.generation_kwargs["response_format"] = {"type": "json_schema", "json_schema": schema}

    def fewshot_context(
        self, doc, num_fewshot, system_instruction=None, apply_chat_template=False,
        fewshot_as_multiturn=True, chat_template=None, gen_prefix=None,
    ):
        if num_fewshot or system_instruction or not apply_chat_template:
            raise ValueError(
                "This task sends the policy's prompt as chat messages. Pass --apply_chat_template, and set "
                "prompt.system and prompt.shots instead of --system_instruction and --num_fewshot."
            )
        return chat_template(doc["messages"], add_generation_prompt=True)


def score_reply(doc, replies):
    [is_correct] = grade_heads(replies[0], "stop", doc["fixture"], CONFIG["grading"]).values()
    return {"exact_match": float(is_correct)}
'''
_LIKELIHOOD_YAML = """\
output_type: multiple_choice
metric_list: [{metric: acc, aggregation: mean, higher_is_better: true}]
doc_to_text: !function rows.format_prompt
doc_to_choice: !function rows.get_choices
doc_to_target: label
process_results: !function rows.score_likelihoods
"""
# A chat API returns no likelihoods, so its task parses replies.
# lm-eval always sends max_gen_toks, 256 by default. Some chat APIs reject a value above 4,096.
_GENERATION_YAML = """\
output_type: generate_until
generation_kwargs: {until: [], do_sample: false, temperature: 0, max_gen_toks: 4096}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
process_results: !function chat.score_reply
"""
_CHAT_YAML = "doc_to_text: !function rows.format_prompt\ndoc_to_target: !function rows.get_target\n"
_MESSAGES_YAML = "class: !function chat.MessagesTask\ndoc_to_text: id\ndoc_to_target: fixture\n"


class _DocFormat(NamedTuple):
    answer_instruction: str = ""
    columns: Mapping[str, pl.Expr] = {"label": GOLD_INDEX}


def _get_boolean_format(head: BooleanHead) -> _DocFormat:
    """Request a label name, since lm-eval scores those and not the schema's boolean."""
    return _DocFormat(f"Answer with one of: {', '.join(head.labels)}.")


def _get_options_format(head: MultipleChoiceHead) -> _DocFormat:
    labels, texts, gold_index = get_option_choices(head)
    texts, options = texts.list.eval(pl.element().str.strip_chars()), pl.col("state").struct[OPTIONS]
    return _DocFormat(columns={"label": gold_index, "choices": labels, "texts": texts, OPTIONS: options})


_FORMATS: dict[type[Head], Callable[[Any], _DocFormat]] = {
    ChoiceHead: lambda head: _DocFormat(),
    BooleanHead: _get_boolean_format,
    OrdinalHead: lambda head: _DocFormat(),
    MultipleChoiceHead: _get_options_format,
}


def _render_files(context: ExportContext) -> Iterator[Chunk]:
    yield "rows.py", _ROWS_SCRIPT
    yield from (_render_messages_task if context.has_prompt else _render_default_tasks)(context)


def _render_task_yaml(context: ExportContext, run: RunRecord, name_suffix: str, task_yaml: str) -> Chunk:
    name = re.sub(r"[^\w-]", "_", context.converted.policy.name) + name_suffix
    metadata = {
        "version": 4,
        "signature": run.format_signature(context.manifest, context.get_evaluation_split()),
    }
    usage = f"# Run with: lm_eval --include_path THIS_DIRECTORY --tasks {name} --model MODEL\n"
    task_yaml = f"custom_dataset: !function rows.load_splits\ntest_split: test\n{task_yaml}"
    content = usage.encode() + dump_yaml({"task": name, "metadata": metadata}) + task_yaml.encode()
    return f"task{name_suffix}.yaml", content


def _render_messages_task(context: ExportContext) -> Iterator[Chunk]:
    samples, split = ChatSamples(context), context.get_evaluation_split()
    run, file_name = samples.prompts[split].create_run_record(), get_split_file_name(split)
    yield _render_task_yaml(context, run, "_chat", _GENERATION_YAML + _MESSAGES_YAML)
    yield TASK_CONFIG, to_json_bytes(samples.config | {"files": {"test": file_name}, "run": run.to_dict()})
    yield "chat.py", _MESSAGES_SCRIPT
    for batch in samples.iter_batches(split):
        yield file_name, to_json_lines(batch.select("id", "^group$", STATE_HASH, "messages", "fixture"))


def _render_default_tasks(context: ExportContext) -> Iterator[Chunk]:
    head, template, test_split = context.head, context.template, context.get_evaluation_split()
    doc_format = _FORMATS[type(head)](head)
    splits, train_yaml = {"test": test_split}, ""
    if "train" in context.splits and test_split != "train":
        splits["train"], train_yaml = "train", "training_split: train\n"
    run = context.create_run_record("lm-eval")._replace(split=test_split)
    yield _render_task_yaml(context, run, "", train_yaml + _LIKELIHOOD_YAML)
    yield _render_task_yaml(context, run, "_chat", train_yaml + _GENERATION_YAML + _CHAT_YAML)
    prefix, suffix = template.get_affixes(doc_format.answer_instruction)
    config = {
        "files": {role: get_split_file_name(split) for role, split in splits.items()},
        "prefix": prefix,
        "suffix": suffix + ANSWER_PREFIX,
        "choice_suffix": _get_choice_suffix(head.labels),
        "run": run.to_dict(),
    }

    def render_batch(split: str, rows: pl.DataFrame) -> list[Chunk]:
        if split not in splits.values():
            return []
        docs = rows.select(
            "id",
            *context.get_group_columns(rows),
            hash_states(rows["state"]),
            state=template.format_state(),
            **doc_format.columns,
        )
        return [(get_split_file_name(split), to_json_lines(docs))]

    yield TASK_CONFIG, to_json_bytes(config)
    yield "chat.py", _CHAT_SCRIPT
    yield from context.converted.render_batches(render_batch)


def _get_choice_suffix(choices: Sequence[str]) -> str:
    """Return a newline if one choice is a prefix of another, which could otherwise never be more likely."""
    return "\n" if any(longer.startswith(shorter) for shorter, longer in pairwise(sorted(choices))) else ""


EXPORTER = Exporter(
    "Rows and two tasks that `lm_eval --include_path` runs: one by likelihood, one for chat APIs.",
    _render_files,
    _FORMATS,
    sends_prompt=True,
    read_log=read_log,
)
