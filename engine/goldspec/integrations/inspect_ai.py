"""The Inspect AI export: multiple-choice, structured or chat samples, and their task."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from goldspec.artifacts.fixtures import Chunk
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import to_json_bytes
from goldspec.heads.base import Head
from goldspec.heads.boolean import BooleanHead
from goldspec.heads.categorical import CategoricalHead
from goldspec.heads.choice import ChoiceHead
from goldspec.heads.multilabel import MultiLabelHead
from goldspec.heads.multiple_choice import MultipleChoiceHead
from goldspec.heads.number import NumberHead
from goldspec.heads.ordinal import OrdinalHead
from goldspec.heads.text import TextHead
from goldspec.integrations.chat_samples import ChatSamples
from goldspec.integrations.exporter import (
    GOLD_INDEX,
    TASK_CONFIG,
    ExportContext,
    Exporter,
    get_label_choices,
    get_option_choices,
)
from goldspec.integrations.inspect_log import EMPTY_SET_PATTERN, FINISH_REASONS, get_choice_letter, read_log
from goldspec.integrations.inspect_script import TASK_SCRIPT
from goldspec.table.hashes import RECORD, STATE_HASH, hash_states
from goldspec.text.file_names import get_split_file_name


class _SampleFormat(NamedTuple):
    choices: pl.Expr
    target: pl.Expr
    scorer: str = "choice"
    extra_instruction: str = ""
    metadata: Sequence[pl.Expr] = ()


def _to_letter(choice_index: pl.Expr, head: CategoricalHead) -> pl.Expr:
    return choice_index.replace_strict({index: get_choice_letter(index) for index in range(len(head.labels))})


def _get_label_format(head: CategoricalHead) -> _SampleFormat:
    return _SampleFormat(get_label_choices(head).texts, _to_letter(GOLD_INDEX, head))


def _get_set_format(head: MultiLabelHead) -> _SampleFormat:
    target = GOLD_INDEX.list.eval(_to_letter(pl.element(), head))
    instruction = '\nIf none applies, write "ANSWER: -".'
    return _SampleFormat(get_label_choices(head).texts, target, "choice_set", instruction)


def _get_options_format(head: MultipleChoiceHead) -> _SampleFormat:
    labels, texts, gold_index = get_option_choices(head)
    return _SampleFormat(
        texts, _to_letter(gold_index, head), "choice_text", metadata=[labels.alias("labels")]
    )


_FORMATS: dict[type[Head], Callable[[Any], _SampleFormat]] = {
    ChoiceHead: _get_label_format,
    BooleanHead: _get_label_format,
    OrdinalHead: _get_label_format,
    MultiLabelHead: _get_set_format,
    MultipleChoiceHead: _get_options_format,
}


def _render_files(context: ExportContext) -> Iterator[Chunk]:
    default_split = context.get_evaluation_split()
    if context.has_prompt:
        samples = ChatSamples(context)
        runs = {split: prompt.create_run_record() for split, prompt in samples.prompts.items()}
        config, chunks = samples.config | {"scorer": "replies"}, _render_chat_samples(samples)
    else:
        runs = dict.fromkeys(context.splits, context.create_run_record("inspect"))
        config, chunks = (_render_structured if context.is_structured else _render_choices)(context)
    config |= {
        "policy": context.converted.policy.name,
        "split": default_split,
        "files": {split: get_split_file_name(split) for split in runs},
        "metadata": {
            split: {"signature": run.format_signature(context.manifest, split), RECORD: run.to_dict()}
            for split, run in runs.items()
        },
        "finish_reasons": FINISH_REASONS,
    }
    yield "task.py", TASK_SCRIPT
    yield TASK_CONFIG, to_json_bytes(config)
    yield from chunks


def _render_chat_samples(samples: ChatSamples) -> Iterator[Chunk]:
    metadata = pl.struct(pl.col("^(group|meta)$"), STATE_HASH)
    for split in samples.prompts:
        for batch in samples.iter_batches(split):
            lines = to_json_lines(batch.select("id", input="messages", target="fixture", metadata=metadata))
            yield get_split_file_name(split), lines


def _render_samples(
    context: ExportContext,
    get_columns: Callable[[pl.DataFrame], tuple[dict[str, pl.Expr], Sequence[pl.Expr]]],
) -> Iterator[Chunk]:
    """Yield the samples. `get_columns` returns a batch's sample keys, and its own `metadata` fields."""

    def render_batch(split: str, rows: pl.DataFrame) -> list[Chunk]:
        columns, metadata = get_columns(rows)
        metadata = [*metadata, *context.get_group_columns(rows), *context.converted.get_meta_columns(rows)]
        samples = rows.select("id", **columns, metadata=pl.struct(*metadata, hash_states(rows["state"])))
        return [(get_split_file_name(split), to_json_lines(samples))]

    return context.converted.render_batches(render_batch)


def _render_choices(context: ExportContext) -> tuple[dict[str, object], Iterator[Chunk]]:
    """Return the keys of task.json and the samples, for one categorical head."""
    template = context.template
    choices, target, scorer, extra_instruction, metadata = _FORMATS[type(context.head)](context.head)
    # Inspect appends the lettered choices. The prompt is sample data, so it is never parsed as a template.
    prompt = f"{template.instructions}{extra_instruction}\n\n" + template.format_fields()
    columns = {"input": prompt, "choices": choices, "target": target}
    chunks = _render_samples(context, lambda rows: (columns, [pl.col("gold"), *metadata]))
    return {"scorer": scorer, "empty_set_pattern": EMPTY_SET_PATTERN}, chunks


def _render_structured(context: ExportContext) -> tuple[dict[str, object], Iterator[Chunk]]:
    """Return the keys of task.json and the samples, for a JSON reply that is scored field by field."""
    prompt = context.template.format_user_message(is_structured=True)
    option_texts = [
        pl.struct(
            text.str.strip_chars().alias(letter) for letter, text in head.get_option_texts().items()
        ).alias(name)
        for name, head in context.heads.items()
        if isinstance(head, MultipleChoiceHead)
    ]
    options = [pl.struct(option_texts).alias("options")] if option_texts else []

    def get_columns(rows: pl.DataFrame) -> tuple[dict[str, pl.Expr], Sequence[pl.Expr]]:
        fixtures = context.converted.to_fixtures(rows)
        columns = {"input": prompt, "target": pl.lit(fixtures["expected"].struct.json_encode())}
        return columns, [*options, *map(pl.lit, fixtures.select(context.fixture_keys))]

    config: dict[str, object] = {"scorer": "heads", "schema": context.converted.task.get_json_schema()}
    config["open_ended_heads"] = {
        name: head.record for name, head in context.heads.items() if not isinstance(head, CategoricalHead)
    }
    return config, _render_samples(context, get_columns)


EXPORTER = Exporter(
    "Samples, and a task that `inspect eval` runs.",
    _render_files,
    (*_FORMATS, TextHead, NumberHead),
    supports_multihead=True,
    sends_prompt=True,
    read_log=read_log,
)
