"""The mean of a metric over the values of a `meta` field, which `score.average` configures."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from goldspec.artifacts.build import get_meta_schema
from goldspec.config.score_options import AverageConfig
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.evaluation.results import AverageDetails, Scores, summarize_estimate
from goldspec.heads.metric import Estimate, Metric
from goldspec.metrics.average import AverageEstimate, Stratum, compute_average
from goldspec.text.names import match_choices


class _Subset(NamedTuple):
    estimate: Estimate
    rows: pl.DataFrame


@dataclass(frozen=True)
class FieldAverage:
    """The unweighted mean of `metric` over the values of `meta.<config.by>`. A group counts as one value.

    `location` names the run and the policy in error messages.
    """

    metric: Metric
    config: AverageConfig
    location: str

    def to_metric(self) -> Metric:
        """Return the average as a metric. It keeps the key, and is not a mean of row scores."""
        return self.metric.rename_as_average(self.config.by)._replace(compute=self.compute, row_score=None)

    def compute(self, rows: pl.DataFrame) -> AverageEstimate:
        return _average_subsets(self._score_values(rows), self.config.groups)

    def summarize(self, rows: pl.DataFrame) -> AverageDetails:
        """Return the score of each value and of each group."""
        subsets, groups = self._score_values(rows), dict[str, Scores]()
        values = {
            value: {"n": subset.rows["id"].n_unique(), **summarize_estimate(subset.estimate)}
            for value, subset in subsets.items()
        }
        for name, members in self.config.groups.items():
            estimate = _average_subsets({value: subsets[value] for value in members}, {})
            row_count = sum(values[value]["n"] for value in members)
            groups[name] = {"n": row_count, **summarize_estimate(estimate), "values": list(members)}
        return {"by": self._get_field(rows), "values": values, "groups": groups}

    def format_signature(self, rows: pl.DataFrame) -> str:
        """Return the signature's field. Its digest covers which values are grouped, not the groups' names."""
        groups = sorted(sorted(values) for values in self.config.groups.values() if len(values) > 1)
        digest = f":{compute_digest(groups)[:SHORT_DIGEST_LENGTH]}" if groups else ""
        return f"average={self._get_field(rows)}{digest}"

    def _get_field(self, rows: pl.DataFrame) -> str:
        fields = get_meta_schema(rows).names()
        return match_choices(f"{self.location}: average.by", [self.config.by], fields)[0]

    def _score_values(self, rows: pl.DataFrame) -> dict[str, _Subset]:
        values = self._read_values(rows)
        partitions = rows.with_columns(slice=values).partition_by("slice", as_dict=True)
        subsets = {
            str(value): _Subset(self.metric.compute(partition), partition)
            for (value,), partition in sorted(partitions.items())
        }
        for name, members in self.config.groups.items():
            if value := next((value for value in members if value not in subsets), None):
                raise GoldspecError(
                    f"{self.location}: average.groups.{name} lists {quote_value(value)}, but no scored row "
                    f"has that {values.name}.{format_suggestion(value, subsets)}"
                )
        if undefined := [value for value, subset in subsets.items() if math.isnan(subset.estimate.value)]:
            raise GoldspecError(
                f"{self.location}: cannot average {self.metric.key} by {values.name}: it is undefined for "
                f"{format_list(undefined, 10)}. Set another metric, or exclude them in upstream.where."
            )
        return subsets

    def _read_values(self, rows: pl.DataFrame) -> pl.Series:
        field = self._get_field(rows)
        values, prefix = rows["meta"].struct[field], f"{self.location}: cannot average by {field}"
        # A build stores a list in a `meta` column as its JSON text.
        if values.dtype.is_nested() or any(map(_is_json_list, values.unique().cast(pl.String).drop_nulls())):
            raise GoldspecError(
                f"{prefix}: it holds lists. Set average.by to a field with one value per row."
            )
        values = values.cast(pl.String).fill_null("")
        if len(blank_ids := rows["id"].filter(values.str.strip_chars() == "").unique(maintain_order=True)):
            raise GoldspecError(
                f"{prefix}: it is blank on {len(blank_ids):,} of {rows['id'].n_unique():,} rows, such as "
                f"{quote_value(blank_ids[0])}. Fill it in, or exclude those rows in upstream.where."
            )
        return values


def _is_json_list(text: str) -> bool:
    try:
        return text.startswith("[") and isinstance(json.loads(text), list)
    except (ValueError, RecursionError):
        return False


def _average_subsets(subsets: Mapping[str, _Subset], groups: Mapping[str, Sequence[str]]) -> AverageEstimate:
    group_sizes = {value: len(members) for members in groups.values() for value in members}
    term_count = len(subsets) - len(group_sizes) + len(groups)
    return compute_average(
        [
            Stratum(estimate, rows["cluster"].to_numpy(), 1 / (term_count * group_sizes.get(value, 1)))
            for value, (estimate, rows) in subsets.items()
        ]
    )
