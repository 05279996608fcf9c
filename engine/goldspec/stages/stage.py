"""`Stage`, a conversion rule, and `Step`, a stage configured by one policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import polars as pl

from goldspec.config.claim import Claim
from goldspec.config.document import ConfigErrors
from goldspec.config.policy import Policy
from goldspec.heads.base import Head
from goldspec.table.row_table import RowTable

Config = TypeVar("Config")

Scope = Literal["rows", "cases", "repeats", "texts", "hashed", "ranked"]
"""The table on which a stage's expressions are evaluated:

rows     the row table, with `gold` once it is selected
cases    each distinct label list: `upstream`, `votes`, the remaining `labels`, and `gold`
repeats  the rows whose text occurs more than once
texts    every row, with the columns that the step computes from the texts
hashed   rows with `text_fraction`, a seeded hash of the group or text, from 0 to 1
ranked   rows with a seeded `rank`
"""


@dataclass(frozen=True)
class Step:
    """A configured stage. Its expressions apply only to rows that no earlier step dropped.

    Attributes:
        description: The rule as the reference page states it, in Markdown.
        drops: The condition for each drop reason. The first true condition applies.
        assignments: New values for columns.
        detects: The rows to count, whether or not they are dropped.
        select_related: Given a detected row, returns the condition for the rows that it matches.
        format_error: If set, a drop raises an error. Returns the message for the row's gold labels.
        splits: The splits whose rows need a seeded hash.
        examples: Label lists that illustrate the rule.
        claims: The reference page's supported and unsupported claims.
        alternatives: Other configs of the stage, whose kept row counts the page shows.
        add_columns: Adds the columns that the expressions need, if they depend on all the data.
        overrides: The dropped rows that the step restores.
        explanation: The step's effect on a case, as `explain` prints it. Default: the label change.
        compute_statistics: Returns each split's extra manifest keys, given the final rows and cases.
    """

    description: str = ""
    drops: Mapping[str, pl.Expr] = field(default_factory=dict)
    assignments: Mapping[str, pl.Expr] = field(default_factory=dict)
    detects: pl.Expr | None = None
    select_related: Callable[[pl.DataFrame], pl.Expr] | None = None
    format_error: Callable[[list[str]], str] | None = None
    splits: Sequence[str] = ()
    examples: Sequence[Sequence[str]] = ()
    claims: Sequence[Claim] = ()
    alternatives: Mapping[str, object] = field(default_factory=dict)
    add_columns: Callable[[RowTable], RowTable] | None = None
    overrides: pl.Expr | None = None
    explanation: pl.Expr | None = None
    compute_statistics: Callable[[RowTable, pl.DataFrame], Mapping[str, Mapping[str, object]]] | None = None


@dataclass(frozen=True)
class Stage(Generic[Config]):
    """One rule of the conversion, with the policy key that configures it.

    Attributes:
        description: The entry in the policy reference.
        config_type: The annotation of its key, or None if it has no key.
        build_step: Returns the step for a config, a policy and its head.
        reasons: The description of each drop reason.
        default: The config if the policy omits `key`. If None, the stage is then skipped.
        is_head_specific: Whether it runs only for heads whose `get_stages` lists it.
        validate: Yields the errors of a config, with paths relative to its key.
        normalize: Expands the shorthand forms of its key.
        list_files: Returns the files that it reads, which `check` then tracks.
    """

    key: str
    description: str
    config_type: Any
    scope: Scope
    build_step: Callable[[Config, Policy, Any], Step]
    reasons: Mapping[str, str] = field(default_factory=dict)
    default: object = None
    is_head_specific: bool = False
    validate: Callable[[Config, Policy, Any], ConfigErrors] = lambda config, policy, head: ()
    normalize: Callable[[Any], Config] = lambda config: config
    list_files: Callable[[Config], Sequence[str]] = lambda config: ()

    @property
    def is_seeded(self) -> bool:
        return self.scope in ("hashed", "ranked")

    @property
    def is_record_level(self) -> bool:
        """Whether it runs once on whole records, and not once for each head."""
        return self.scope not in ("rows", "cases")

    @property
    def is_subsampling(self) -> bool:
        """Whether it drops valid rows only to make a split smaller."""
        return self.scope == "ranked"

    def supports(self, head: Head) -> bool:
        return not self.is_head_specific or self.key in head.get_stages()

    def get_default(self, head: Head) -> object:
        return head.get_stages().get(self.key) or self.default

    def get_config(self, policy: Policy, head: Head) -> Config | None:
        """Return the stage's config under `policy`, or None if it does not run."""
        config = getattr(policy.config, self.key, None)
        config = self.get_default(head) if config is None else config
        return self.normalize(config) if config is not None and self.supports(head) else None
