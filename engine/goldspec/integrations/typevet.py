"""Task records for typevet."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from goldspec.artifacts.fixtures import Chunk
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import format_signature
from goldspec.config.policy import Policy
from goldspec.heads.base import Head
from goldspec.heads.boolean import BooleanHead
from goldspec.heads.categorical import CategoricalHead
from goldspec.heads.choice import ChoiceHead
from goldspec.heads.multiple_choice import MultipleChoiceHead
from goldspec.heads.ordinal import OrdinalHead
from goldspec.integrations.exporter import (
    Choices,
    ExportContext,
    Exporter,
    get_label_choices,
    get_option_choices,
)
from goldspec.prompts.default_prompt import DefaultPrompt
from goldspec.text.file_names import get_split_file_name

_MAX_CHOICES = 24
# Each head type's question syntax and choices. Only a Noul without labels has a boolean answer.
_FORMATS: dict[type[Head], tuple[str, Callable[[Any], Choices] | None]] = {
    ChoiceHead: ("Choice", get_label_choices),
    BooleanHead: ("Noul", None),
    OrdinalHead: ("Score", get_label_choices),
    MultipleChoiceHead: ("Choice", get_option_choices),
}


def _render_files(context: ExportContext) -> Iterator[Chunk]:
    converted = context.converted

    def render_batch(split: str, rows: pl.DataFrame) -> list[Chunk]:
        signature = pl.lit(format_signature(context.manifest, split))
        records = rows.select(
            "id",
            family=pl.lit(converted.policy.name),
            split="split",
            provenance=pl.struct("source", *context.get_group_columns(rows), signature=signature),
            expected=converted.to_fixtures(rows)["expected"],
            state="state",
        )
        # Questions are serialized separately, because a Polars list cannot mix their `labels` types.
        frames = [records, *(_select_questions(rows, head) for head in context.heads.values())]
        lines = zip(*(to_json_lines(frame).splitlines() for frame in frames), strict=True)
        content = b"".join(
            b'%s,"questions":[%s]}\n' % (record[:-1], b",".join(questions)) for record, *questions in lines
        )
        return [(get_split_file_name(split), content)]

    return converted.render_batches(render_batch)


def _select_questions(rows: pl.DataFrame, head: Head) -> pl.DataFrame:
    syntax, get_choices = _FORMATS[type(head)]
    labels = [get_choices(head).labels.cast(pl.List(head.dtype)).alias("labels")] if get_choices else []
    return rows.select(
        pl.repeat(head.name, pl.len()).alias("name"),
        pl.lit(syntax).alias("syntax"),
        *labels,
        instructions=pl.lit(DefaultPrompt({head.name: head}).instructions),
    )


def _check_limits(policy: Policy, head: CategoricalHead) -> Iterator[str]:
    if len(head.labels) > _MAX_CHOICES:
        yield f"it accepts at most {_MAX_CHOICES} choices, and the enum has {len(head.labels)}"
    if isinstance(head, OrdinalHead) and head.dtype == pl.String and all(map(str.isdigit, head.labels)):
        yield "it would parse levels such as 01 as integers. Rename them with map"


EXPORTER = Exporter(
    "Task records with their questions.",
    _render_files,
    _FORMATS,
    supports_multihead=True,
    check_limits=_check_limits,
)
