"""The exporter interface, and helpers that exporters share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl
import yaml

from goldspec.artifacts.fixtures import Chunk, ConvertedRows
from goldspec.artifacts.manifest import Manifest
from goldspec.artifacts.run_record import RunRecord
from goldspec.config.policy import Policy
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.errors import GoldspecError, quote_value
from goldspec.evaluation.harness_log import LogReader
from goldspec.heads.base import Head
from goldspec.heads.categorical import CategoricalHead, require_categorical
from goldspec.heads.multiple_choice import MultipleChoiceHead
from goldspec.pipeline.task import Task
from goldspec.prompts.template import PromptTemplate
from goldspec.text.names import get_default_split

GOLD_INDEX = pl.col("gold").to_physical()
TASK_CONFIG = "task.json"


@dataclass(frozen=True)
class ExportContext:
    """A build in progress. `manifest` lists the fixtures and the schema; `pages` are rendered from it."""

    converted: ConvertedRows
    manifest: Manifest
    pages: dict[str, bytes]

    @property
    def head(self) -> CategoricalHead:
        return require_categorical(self.converted.head, "exporting")

    @property
    def heads(self) -> Mapping[str, Head]:
        return self.converted.task.heads

    @property
    def is_structured(self) -> bool:
        """Whether the answer is requested as a JSON object, because it is not one choice among labels."""
        return self.converted.task.is_multihead or not isinstance(self.converted.head, CategoricalHead)

    @property
    def has_groups(self) -> bool:
        return "group_hash" in self.converted.rows.table.columns

    def get_group_columns(self, rows: pl.DataFrame) -> list[pl.Expr]:
        """Return the `group` column of a batch in a list, which is empty if no source has groups."""
        group = pl.col("group") if "group" in rows.columns else pl.lit(None, pl.String).alias("group")
        return [group] if self.has_groups else []

    @property
    def template(self) -> PromptTemplate:
        return self.converted.task.get_prompt_template(self.manifest["state"], self.manifest["meta"])

    @property
    def has_prompt(self) -> bool:
        return bool(self.converted.policy.get("prompt"))

    @property
    def fixture_keys(self) -> list[str]:
        """The keys that the heads add to a fixture, such as `accepted`."""
        return sorted({key for head in self.heads.values() for key in head.fixture_fields})

    @property
    def splits(self) -> list[str]:
        """The non-empty splits. Consumers fail on an empty file."""
        return [split for split, statistics in self.manifest["splits"].items() if statistics["kept"]]

    def create_run_record(self, harness: str) -> RunRecord:
        """Return the record of a run in `harness` with the harness's own wording of the prompt."""
        if self.is_structured:
            parts: list[object] = [harness, self.template.compute_request_digest({})]
        else:
            parts = [harness, self.template.instructions, self.head.labels, self.manifest["state"]]
        return RunRecord.from_heads(self.heads, compute_digest(parts)[:SHORT_DIGEST_LENGTH])

    def get_evaluation_split(self) -> str:
        """Return the split that a harness runs by default."""
        if (split := get_default_split(self.manifest["splits"])) not in self.splits:
            location = self.converted.policy.get_location("exports")
            raise GoldspecError(f"{location}: every row of {split} is dropped, so a harness cannot run it.")
        return split


@dataclass(frozen=True)
class Exporter:
    """An export target.

    Attributes:
        description: Its entry in the policy reference.
        render_files: Yields the exported files in chunks.
        head_types: The exact head classes that it can express.
        included_prose: Which of the policy's prose reaches its files, and therefore the policy digest.
        supports_multihead: Whether it can express more than one head.
        supports_attributes: Whether it can express `head.attributes`.
        sends_prompt: Whether its task sends the policy's `prompt`, and records its digest in task.json.
        check_limits: Yields any other reason why it cannot express a supported categorical head.
        read_log: Reads the target's logs.
    """

    description: str
    render_files: Callable[[ExportContext], Iterator[Chunk]]
    head_types: Collection[type[Head]]
    included_prose: Literal["page", "descriptions", "nothing"] = "descriptions"
    supports_multihead: bool = False
    supports_attributes: bool = False
    sends_prompt: bool = False
    check_limits: Callable[[Policy, CategoricalHead], Iterable[str]] = lambda policy, head: ()
    read_log: LogReader = lambda path, read_options: None

    def validate(self, task: Task) -> Iterator[str]:
        """Yield each reason why `task` cannot be exported to this target."""
        if task.is_multihead and not self.supports_multihead:
            yield 'it has one answer per row, and cannot express "heads". Export a policy with one "head"'
            return
        for name, head in task.heads.items():
            prefix = f"heads.{name}: " if task.is_multihead else ""
            yield from (prefix + cause for cause in self._validate_head(task.policy, head))

    def _validate_head(self, policy: Policy, head: Head) -> Iterator[str]:
        if type(head) not in self.head_types:
            supported = ", ".join(head_type.type for head_type in self.head_types)
            yield f"it cannot express head type {quote_value(head.type)}, only {supported}"
        elif isinstance(head, CategoricalHead):
            if head.attributes.types and not self.supports_attributes:
                yield "it cannot express head.attributes"
            yield from self.check_limits(policy, head)


class Choices(NamedTuple):
    """A row's valid `labels`, the `texts` that they stand for, and the gold's index in both lists."""

    labels: pl.Expr
    texts: pl.Expr
    gold_index: pl.Expr


def get_label_choices(head: CategoricalHead) -> Choices:
    labels = pl.lit(list(head.labels), pl.List(pl.String))
    return Choices(labels, labels, GOLD_INDEX)


def get_option_choices(head: MultipleChoiceHead) -> Choices:
    """Return each row's options, omitting blank ones."""
    texts = head.get_option_texts()
    letters = [pl.when(text.is_not_null()).then(pl.lit(letter)) for letter, text in texts.items()]
    precedes_gold = [text.is_not_null() & GOLD_INDEX.gt(index) for index, text in enumerate(texts.values())]
    return Choices(
        pl.concat_list(letters).list.drop_nulls(),
        pl.concat_list(texts.values()).list.drop_nulls(),
        pl.sum_horizontal(precedes_gold),
    )


def dump_yaml(value: object) -> bytes:
    return yaml.safe_dump(value, sort_keys=False, width=1 << 20).encode()
