"""The chat messages that request an answer for each fixture."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from goldspec.artifacts.split_prompt import SplitPrompt
from goldspec.digests import compute_digest
from goldspec.prompts.template import BATCH_ROWS, Message
from goldspec.table.hashes import hash_requests, hash_states
from goldspec.table.row_table import State, drop_null_options


class ModelRequest(NamedTuple):
    id: str
    state_hash: str
    request_hash: str
    state: State
    messages: list[Message]
    cluster: int = 0
    epoch: int = 1


class RequestBuilder(SplitPrompt):
    """Builds the requests for one split. Only one batch of rendered messages is in memory at a time."""

    def hash_fixtures(self, run_identity: object) -> pl.DataFrame:
        """Return each fixture's prompt inputs, `state_hash`, and `request_hash` under `run_identity`.

        This renders every row, so a template error is raised before the first request.
        """
        request_hash = hash_requests(compute_digest(run_identity), pl.concat_str(pl.all(), separator="\x1f"))
        inputs = self.fixtures.select("id", "state", "^meta$")
        batches = map(self.template.render_rows, inputs.iter_slices(BATCH_ROWS))
        request_hashes = pl.concat(batch.select(request_hash) for batch in batches)
        return inputs.with_columns(hash_states(inputs["state"]), request_hashes.to_series())

    def iter_requests(self, hashed_fixtures: pl.DataFrame) -> Iterator[ModelRequest]:
        rows = hashed_fixtures.select("id", "state_hash", "request_hash", "state").iter_rows()
        conversations = self.template.iter_messages(hashed_fixtures, self.examples)
        for (row_id, state_hash, request_hash, state), messages in zip(rows, conversations, strict=True):
            yield ModelRequest(row_id, state_hash, request_hash, drop_null_options(state), messages)
