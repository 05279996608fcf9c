"""The base of the built-in heads that have no list of labels."""

from collections.abc import Sequence
from typing import ClassVar

import polars as pl

from goldspec.config.document import ConfigErrors
from goldspec.config.field_types import Text
from goldspec.config.policy import Policy
from goldspec.heads.base import Head, HeadConfig
from goldspec.table.row_table import IS_KEPT, RowTable


class OpenEndedConfig(HeadConfig):
    question: Text = "What is the answer?"


class OpenEndedHead(Head):
    """A head whose page shows a distribution of its golds instead of labels.

    Attributes:
        distribution_title: What the bins of `assign_bins` measure.
        unsupported_source_keys: The source keys that `validate_config` rejects.
    """

    distribution_title: ClassVar[str]
    unsupported_source_keys: ClassVar[Sequence[str]] = ("names", "separator", "blank_flags")

    def validate_config(self, policy: Policy) -> ConfigErrors:
        yield from super().validate_config(policy)
        for source in policy.sources:
            for key in sorted(source.model_fields_set.intersection(self.unsupported_source_keys)):
                yield (*source.key_path, key), f"{key} does not apply to {self.stage_restriction}.", "head"

    def get_page_context(self) -> dict[str, object]:
        return super().get_page_context() | {"distribution_title": self.distribution_title}

    def compute_split_statistics(self, rows: RowTable) -> dict[str, dict[str, object]]:
        kept = rows.table.filter(IS_KEPT).select("split", "gold")
        bins, names = self.assign_bins(kept["gold"])
        counts = {(split, index): count for split, index, count in _count_pairs(kept["split"], bins)}
        indexes = sorted({index for _, index in counts})
        return {
            split: {"distribution": {names[index]: counts.get((split, index), 0) for index in indexes}}
            for split in rows.splits
        }

    def assign_bins(self, golds: pl.Series) -> tuple[pl.Series, list[str]]:
        """Return the bin index of each of `golds`, and the name of each bin."""
        raise NotImplementedError


def _count_pairs(splits: pl.Series, bins: pl.Series) -> list[tuple[str, int, int]]:
    return pl.DataFrame({"split": splits, "bin": bins}).group_by("split", "bin").len().rows()
