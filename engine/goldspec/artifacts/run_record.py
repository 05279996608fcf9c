"""The record that a run stores with its predictions, which is used to match them to a build."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from goldspec.artifacts.manifest import Manifest, format_signature
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.heads.base import Head
from goldspec.table.hashes import RECORD, hash_states

_OPTIONAL_KEYS = ("answer_pattern", "is_custom_prompt")
_LOG_KEYS = ("status", "epoch", "input_tokens", "output_tokens", "latency")


class EarlyStopRecord(NamedTuple):
    """The sequential test of a run with `--stop-early`.

    Attributes:
        reference: A digest of the reference's answers, by head.
        checks: The metric's key, by head.
        check_count: The number of checks over all policies of the command.
        seed: The seed of the request order.
    """

    reference: Mapping[str, str]
    margin: float | None
    checks: Mapping[str, str]
    check_count: int
    seed: int


class RunRecord(NamedTuple):
    """A run's prompt digest, its head (`type`, `name`, `positive`, `labels`), shot count and split.

    A run of several heads has their one-head records in `heads`, and no head of its own. `price` is per
    million input and output tokens. `is_custom_prompt` is whether the user's templates shaped the messages.
    """

    prompt: str | None
    type: str = ""
    name: str = ""
    positive: str | None = None
    labels: Sequence[str] = ()
    shots: int = 0
    split: str | None = None
    answer_pattern: str | None = None
    is_custom_prompt: bool = False
    heads: Sequence["RunRecord"] = ()
    price: tuple[float, float] | None = None
    repeats: int = 1
    stop_early: EarlyStopRecord | None = None

    @staticmethod
    def from_head(head: Head, prompt: str | None) -> "RunRecord":
        return RunRecord(prompt, head.type, head.name, head.positive, head.get_label_space().enum)

    @staticmethod
    def from_heads(heads: Mapping[str, Head], prompt: str | None) -> "RunRecord":
        records = [RunRecord.from_head(head, prompt) for head in heads.values()]
        return records[0] if len(records) == 1 else RunRecord(prompt, heads=records)

    @staticmethod
    def from_dict(record: Mapping[str, Any]) -> "RunRecord":
        run = RunRecord(record["prompt"], shots=record.get("shots", 0), split=record.get("split"))
        run = run._replace(repeats=int(record.get("repeats", 1)))
        run = run._replace(**{key: record[key] for key in _OPTIONAL_KEYS if record.get(key)})
        if record.get("stop_early"):
            run = run._replace(stop_early=EarlyStopRecord(**record["stop_early"]))
        if record.get("price"):
            input_price, output_price = map(float, record["price"])
            run = run._replace(price=(input_price, output_price))

        def add_head(head: Mapping[str, Any], labels: Sequence[str] | None) -> RunRecord:
            return run._replace(
                type=head["type"], name=head["name"], positive=head["positive"], labels=labels or ()
            )

        if not (heads := record.get("heads")):
            return add_head(record, record["labels"])
        return run._replace(heads=list(map(add_head, heads, record["labels"] or [None] * len(heads))))

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, without the keys that a rerun may change. Each head has its `labels`."""
        optional = {key: value for key in _OPTIONAL_KEYS if (value := getattr(self, key))}
        if not self.heads:
            omitted_keys = ("heads", "price", "repeats", "stop_early", *_OPTIONAL_KEYS)
            return {key: value for key, value in self._asdict().items() if key not in omitted_keys} | optional
        return {
            "prompt": self.prompt,
            "heads": [
                {"name": head.name, "type": head.type, "positive": head.positive} for head in self.heads
            ],
            "labels": [list(head.labels) for head in self.heads],
            "shots": self.shots,
            "split": self.split,
            **optional,
        }

    def format_signature(self, manifest: Manifest, split: str, *score_fields: str) -> str:
        """Return the signature of this run on `split`. `score_fields` describe how it was scored."""
        pattern = self.answer_pattern
        parts = [
            format_signature(manifest | {"prompt": self.prompt}, split),
            *([f"shots={self.shots}"] if self.shots else []),
            *score_fields,
            *([f"pattern={compute_digest(pattern)[:SHORT_DIGEST_LENGTH]}"] if pattern else []),
        ]
        return " ".join(parts)

    def get_log_keys(self) -> dict[str, str]:
        """Map each detail of a log line to its key: `answer_<detail>` if a head has the detail's name."""
        names = {head.name.casefold() for head in self.heads or [self]}
        return {key: f"answer_{key}" if key in names else key for key in _LOG_KEYS}

    def to_prediction_rows(self, fixtures: pl.DataFrame, *answers: pl.Series) -> pl.DataFrame:
        """Return each head's `answers` as rows with this record. Only the first row has `labels`."""
        record = self.to_dict()
        labels = record.pop("labels")
        records = pl.Series(RECORD, [record | {"labels": list(labels)}, record | {"labels": None}])
        return fixtures.select(
            "id",
            *(column.alias(head.name) for head, column in zip(self.heads or [self], answers, strict=True)),
            hash_states(fixtures["state"]),
            records.gather(pl.int_range(fixtures.height, eager=True).clip(0, 1)),
        )
