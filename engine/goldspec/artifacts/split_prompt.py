"""A prompt bound to one split of a build: its examples, its messages and its run record."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.run_record import RunRecord
from goldspec.prompts.template import Examples, PromptTemplate


@dataclass(frozen=True)
class SplitPrompt:
    """The prompt `template` for the fixtures of `split`. `seed` selects the examples."""

    template: PromptTemplate
    build: Build
    split: str
    seed: int

    @cached_property
    def fixtures(self) -> pl.DataFrame:
        return self.build.read_fixtures(self.split)

    @cached_property
    def examples(self) -> Examples:
        has_train = self.split != "train" and "train" in self.build.manifest["splits"]
        needs_train = has_train and self.template.prompt.config.shot_count
        train = self.build.read_fixtures("train") if needs_train else None
        return self.template.build_examples(train, self.fixtures, self.seed)

    def create_run_record(self) -> RunRecord:
        """Return the record of a run, or raise if its replies could not be parsed."""
        config = self.template.prompt.config
        self.template.check_pattern_fits_schema(self.fixtures)
        record = RunRecord.from_heads(self.build.heads, self.template.compute_request_digest(self.examples))
        return record._replace(
            shots=config.shot_count,
            split=self.split,
            answer_pattern=config.answer_pattern,
            is_custom_prompt=self.template.is_custom,
        )
