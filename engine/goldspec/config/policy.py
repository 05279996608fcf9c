"""A validated policy, and the top-level keys that no head, stage or export defines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from goldspec.config.document import Document
from goldspec.config.field_types import (
    NON_EMPTY,
    Column,
    ConfigModel,
    EnumLabel,
    GoldLabel,
    Name,
    OneOrMore,
    Text,
    UpstreamLabel,
)
from goldspec.config.file_options import FileOptions
from goldspec.config.prompt import Prompt, PromptConfig
from goldspec.config.score_options import AverageConfig
from goldspec.config.source import Source

# The keys that define the label space. Their stages describe them.
MapConfig = Annotated[dict[Name, OneOrMore[UpstreamLabel]], NON_EMPTY]
PruneConfig = list[GoldLabel] | Annotated[dict[GoldLabel, str | None], NON_EMPTY] | Literal["*"]
EnumConfig = Annotated[list[GoldLabel] | dict[GoldLabel, str | None], NON_EMPTY]

MatchRule = Literal["exact", "fuzzy", "generous"]


class ClaimConfig(ConfigModel):
    claim: Text = Field(description="A statement that a result might make.")
    allowed: bool = Field(description="Whether the evaluation supports it.")
    note: Text = Field("", description="The reason or condition.")


class CorpusConfig(FileOptions):
    file: Text = Field(description="The file.")
    id: Column | None = Field(None, description="Its id column, if it shares ids with upstream.")
    text: Column = Field(description="Its text column.")


class HeadScoreConfig(ConfigModel):
    """The keys of `score` that `score.heads` may set per head. Each is a field of `ScoreOptions`."""

    metric: Text | None = Field(None, description="The primary metric. Default: the head's first.")
    labels: Annotated[list[EnumLabel], NON_EMPTY] = Field(
        [], description="The labels that macro metrics average over. Default: all."
    )
    average: AverageConfig | None = Field(
        None, description="Report the primary metric as an unweighted mean over subjects or tasks."
    )


class ScoreConfig(HeadScoreConfig):
    by: OneOrMore[Text] = Field([], description="Fields of `meta` to break the score down by.")
    keywords: Annotated[dict[EnumLabel, OneOrMore[Name]], NON_EMPTY] = Field(
        {}, description="`{label: [words]}` for the keyword probe."
    )
    match: MatchRule = Field("exact", description="How a partial attribute match counts. Default: `exact`.")
    skip: OneOrMore[Name] = Field([], description="Attribute types to ignore.")
    heads: Annotated[dict[Text, HeadScoreConfig], NON_EMPTY] = Field(
        {}, description="`{head: {...}}`: `metric`, `labels` and `average`, per head."
    )


class BaselineConfig(ConfigModel):
    groups: Annotated[dict[Name, OneOrMore[EnumLabel]], NON_EMPTY] = Field(
        {}, description="`{group: [labels]}`, for the tone of a conversation."
    )


class PolicyConfig(ConfigModel):
    """The top-level keys. `build_policy_model` adds the keys of heads and stages, and the export names."""

    extends: Text | None = Field(None, description="A bundled policy's name, or a path, to inherit from.")
    about: Text | None = Field(None, description="One sentence for the top of the page. Not inherited.")
    notes: list[Text] = Field([], description="Paragraphs for the page. Not inherited.")
    upstream: OneOrMore[Source] = Field(
        description="The labelled data: one source, or a list of named sources."
    )
    head: ConfigModel | None = None
    seed: int = Field(0, description="Seeds `holdout`, `cap` and `sample`. Default: 0.")
    map: MapConfig | None = None
    prune: PruneConfig | None = None
    enum: EnumConfig | None = None
    exports: list[str] = Field([])
    claims: list[ClaimConfig] = Field(
        [], description="What a result may or may not claim, in addition to what the page derives."
    )
    template: Text | None = Field(None, description="A Jinja file that replaces the page's template.")
    corpus: CorpusConfig | None = Field(
        None, description="An unlabelled training file to write back without the fixtures' rows."
    )
    prompt: PromptConfig = Field(
        PromptConfig.model_construct(), description="The messages that `run` and the exported tasks send."
    )
    score: ScoreConfig = Field(ScoreConfig.model_construct(), description="Defaults for scoring.")
    baseline: BaselineConfig = Field(BaselineConfig.model_construct(), description="Settings for `predict`.")


@dataclass(frozen=True)
class Policy:
    """A loaded policy: its typed `config`, and the `document` that locates each value."""

    document: Document = field(repr=False)
    config: PolicyConfig = field(repr=False)
    # Under `heads`, the one-head policy that each head is equivalent to.
    head_policies: Mapping[str, "Policy"] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return self.document.file.stem

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.config.prompt, self.document)

    @property
    def score_defaults(self) -> dict[str, Any]:
        """The `score` key as fields of `ScoreOptions`, with the effective values of each head."""
        heads = {
            name: {key: getattr(policy.config.score, key) for key in HeadScoreConfig.model_fields}
            for name, policy in self.head_policies.items()
        }
        return dict(self.config.score) | {"heads": heads}

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value of a top-level `key` as it is written, here or in a parent, or else `default`."""
        return self.document.values.get(key, default)

    def get_location(self, *path: str | int) -> str:
        """Return the `file:line:column` of the value at `path`."""
        return self.document.get_location(*path)

    def resolve_path(self, key: str, relative_path: str) -> Path:
        """Resolve `relative_path` against the file that defines the top-level `key`."""
        return self.document.directories[key] / Path(relative_path).expanduser()

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        if isinstance(self.get("upstream"), list):
            for index, source in enumerate(self.config.upstream):
                source.bind_index(index)
        return tuple(self.config.upstream)

    @property
    def generated_meta_fields(self) -> list[str]:
        """The fields that the engine adds to a fixture's `meta`, before those of `columns.meta`."""
        conditions = {
            "source": len(self.sources) > 1,
            "upstream_labels": self.config.map and not self.head_policies,
        }
        return [name for name, is_added in conditions.items() if is_added]

    @property
    def required_heads(self) -> list[str]:
        return [name for name, entry in self.get("heads", {}).items() if entry.get("required")]

    def get_references(self, namespace: str) -> list[str]:
        """Return the names in `namespace` that the policy refers to."""
        references = self.document.references
        return [reference.name for reference in references if reference.namespace == namespace]
