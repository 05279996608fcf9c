"""The requests of `goldspec run` as harness samples, for a policy that has a `prompt`."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.build_files import UnwrittenFiles
from goldspec.artifacts.split_prompt import SplitPrompt
from goldspec.config.policy import Policy
from goldspec.digests import compute_digest
from goldspec.integrations.exporter import ExportContext
from goldspec.prompts.template import BATCH_ROWS
from goldspec.table.hashes import hash_states
from goldspec.table.row_table import ignore_progress


def compute_prompt_source_digest(policy: Policy) -> str | None:
    """Hash the keys that shape an exported prompt and are not in the policy digest. None without `prompt`."""
    if not policy.get("prompt"):
        return None
    config = policy.config
    return compute_digest(
        [config.prompt.model_dump(exclude_defaults=True), config.prompt.shots and config.seed]
    )


class ChatSamples:
    """Renders each row's messages at build time, so that a harness never treats text as a template.

    Attributes:
        prompts: The prompt of each split that a harness can run. Examples exclude train.
        config: The keys of task.json that every harness shares.
    """

    def __init__(self, context: ExportContext) -> None:
        converted, policy = context.converted, context.converted.policy
        self._context, template, config = context, context.template, policy.config.prompt
        # Reading the fixtures as `run` reads them gives the templates the same values.
        files = UnwrittenFiles(converted.iter_chunks(ignore_progress, Counter()))
        build = Build(files, context.manifest, context.heads)
        excluded = {"train"} - {context.get_evaluation_split()} if config.shot_count else set()
        self.prompts = {
            split: SplitPrompt(template, build, split, policy.config.seed)
            for split in context.splits
            if split not in excluded
        }
        heads = [
            {key: entry[key] for key in ("head", "enum")} for entry in context.manifest["heads"].values()
        ]
        self.config: dict[str, object] = {
            "prompt_source": compute_prompt_source_digest(policy),
            "schema": template.get_json_schema() if config.structured_output else None,
            "grading": {"heads": heads, "answer_pattern": config.answer_pattern},
        }

    def iter_batches(self, split: str) -> Iterator[pl.DataFrame]:
        """Yield the fixtures with `state_hash`, `messages`, and `fixture`: the JSON that grading needs."""
        names = {name for head in self._context.heads.values() for name in head.state_dtypes}
        state_fields = [pl.col("state").struct[name] for name in sorted(names)]
        fixture = pl.struct("expected", *self._context.fixture_keys, *state_fields).struct.json_encode()
        prompt = self.prompts[split]
        for batch in prompt.fixtures.iter_slices(BATCH_ROWS):
            messages = pl.Series(list(prompt.template.iter_messages(batch, prompt.examples)))
            yield batch.with_columns(hash_states(batch["state"]), messages=messages, fixture=fixture)
