"""The options of `score` and `compare`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import Field, field_validator

from goldspec.config.field_types import NON_EMPTY, ConfigModel, Name, OneOrMore, Text
from goldspec.errors import quote_value
from goldspec.text.normalization import normalize_name


class AverageConfig(ConfigModel):
    by: Text = Field(description="The field of `meta`. Each of its values has the same weight.")
    groups: Annotated[dict[Name, OneOrMore[Name]], NON_EMPTY] = Field(
        {}, description="`{name: [value, ...]}`. A group's values are averaged first, and count as one."
    )

    @field_validator("groups")
    @classmethod
    def _check_disjoint(cls, groups: dict[str, list[str]]) -> dict[str, list[str]]:
        for value, count in Counter(value for values in groups.values() for value in values).items():
            if count > 1:
                raise ValueError(f"lists {quote_value(value)} {count} times. List each value in one group")
        return groups


@dataclass(frozen=True)
class ScoreOptions:
    """The keyword arguments of `goldspec.score`, which documents them, and the policy's `score`."""

    split: str | None = None
    head: str | None = None
    column: str | None = None
    id_column: str | None = None
    encoding: str = "utf-8"
    format: str | None = None
    by_position: bool = False
    answer_pattern: str | None = None
    map_answers: bool = False
    answered: bool = False
    metric: str | None = None
    average: AverageConfig | None = None
    average_by: str | None = None
    labels: Sequence[str] = ()
    by: Sequence[str] = ()
    match: str = "exact"
    skip: Sequence[str] = ()
    errors: int = 0
    keywords: Mapping[str, str | list[str]] = field(default_factory=dict)
    heads: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def override(self, values: Mapping[str, Any]) -> Self:
        """Return the options with `values`, which also take precedence over those of each head."""
        heads = {
            name: {key: value for key, value in keys.items() if key not in values}
            for name, keys in self.heads.items()
        }
        return replace(self, **values, heads=heads)

    def get_average(self) -> AverageConfig | None:
        """Return `average`, unless `average_by` names another field, to which its groups do not apply."""
        if self.average and normalize_name(self.average.by) == normalize_name(self.average_by or ""):
            return self.average
        return AverageConfig.model_validate({"by": self.average_by}) if self.average_by else self.average

    def select_head(self, name: str) -> Self:
        """Return the options that apply to the head `name`."""
        return replace(self, **self.heads.get(name, {}))


OPTION_NAMES = [
    name for name in ScoreOptions.__annotations__ if name not in ("average", "keywords", "labels", "heads")
]
"""The options that a caller may pass. Only the policy sets the others."""
