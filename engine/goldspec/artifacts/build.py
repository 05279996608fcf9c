"""Reader of a build."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from goldspec.artifacts.build_files import UnwrittenFiles, WrittenFiles
from goldspec.artifacts.json_lines import parse_json_lines
from goldspec.artifacts.manifest import (
    DROPPED_FILENAME,
    Manifest,
    is_multihead,
    read_verified_manifest,
    select_head,
)
from goldspec.artifacts.migrations import get_stored_split_file_name, migrate_manifest
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.heads import create_head_from_record
from goldspec.heads.base import Head
from goldspec.table.hashes import get_texts_for_dtype
from goldspec.table.text_normalization import normalize_texts
from goldspec.text.names import get_default_split

_EXPECTED = pl.col("expected").struct


@dataclass(frozen=True)
class Build:
    """A build's files, with its manifest in the current format and its heads by name."""

    files: WrittenFiles | UnwrittenFiles
    manifest: Manifest
    heads: Mapping[str, Head]
    # The multi-head build, if this is a view that `select_head` returned.
    parent: "Build | None" = None

    @staticmethod
    def open(directory: Path) -> "Build":
        """Open the build in `directory` without its policy."""
        manifest = migrate_manifest(directory, read_verified_manifest(directory))
        entries = manifest["heads"].items()
        heads = {name: create_head_from_record(entry["head"], entry["enum"]) for name, entry in entries}
        return Build(WrittenFiles(directory, manifest), manifest, heads)

    def select_head(self, name: str | None) -> "Build":
        """Return a one-head view that drops the rows without a gold for `name`, or `self` for None."""
        if name is not None and name not in self.heads:
            raise GoldspecError(
                f"{self.name} has no head {quote_value(name)}.{format_suggestion(name, self.heads)}"
            )
        if name is None or not self.is_multihead:
            return self
        return Build(self.files, select_head(self.manifest, name), {name: self.heads[name]}, self)

    @property
    def directory(self) -> Path:
        return self.files.directory

    @property
    def is_multihead(self) -> bool:
        """Whether the policy has `heads`, even with one entry."""
        return is_multihead(self.manifest)

    @property
    def head(self) -> Head:
        """The only head."""
        if len(self.heads) > 1:
            raise GoldspecError(
                f"{self.name} has the heads {format_list(self.heads)}. Select one with --head."
            )
        return next(iter(self.heads.values()))

    @property
    def name(self) -> str:
        return self.manifest["policy"]

    @property
    def available_splits(self) -> list[str]:
        """The non-empty splits whose fixture file exists."""
        splits = self.manifest["splits"]
        return [
            split
            for split in splits
            if splits[split]["kept"] and self.files.has_file(self.get_fixture_file_name(split))
        ]

    @property
    def state_dtype(self) -> pl.Struct:
        fields: dict[str, pl.DataType] = dict.fromkeys(self.manifest["state"], pl.String())
        for head in (self.parent or self).heads.values():
            fields |= head.state_dtypes
        return pl.Struct(fields)

    @property
    def state_texts(self) -> list[pl.Expr]:
        """Every text of a fixture's `state`."""
        return get_texts_for_dtype(self.state_dtype)

    def get_fixture_file_name(self, split: str) -> str:
        return get_stored_split_file_name(self.manifest, split)

    def resolve_split(self, split: str | None) -> str:
        """Return `split`, or else the default split, which must be `test` or the only held-out split."""
        if split:
            return split
        splits = self.manifest["splits"]
        default = get_default_split(splits)
        if default == "test" or splits.keys() - {"train"} == {default}:
            return default
        raise GoldspecError(f"{self.name} has no test split. Choose from {format_list(splits)} with --split.")

    def read_dropped_ids(self, split: str) -> pl.Series:
        """Return the ids dropped from `split`. A missing file contributes no ids."""
        if self.parent:
            ids = self.parent.read_dropped_ids(split)
            if split not in self.parent.available_splits:
                return ids
            return pl.concat([ids, self._read_split(split).filter(~self._has_gold)["id"]])
        lines = self.files.read_file(DROPPED_FILENAME) if self.files.has_file(DROPPED_FILENAME) else b""
        if not lines:
            return pl.Series("id", [], pl.String)
        return pl.read_ndjson(lines, schema={"id": pl.String, "split": pl.String}).filter(split=split)["id"]

    def read_fixtures(self, split: str) -> pl.DataFrame:
        """Return the fixtures of `split`, with derived columns.

        `text` joins the state's texts, and `text_hash` is a hash of their normalized form. `cluster`
        identifies the rows of this split that a `group` or a `text_hash` links. `gold` is the expected answer
        in the head's encoding; a multi-head build has a nullable `gold.<name>` per head instead.
        """
        splits = self.manifest["splits"]
        if split not in splits:
            raise GoldspecError(
                f"{self.name} has no split {quote_value(split)}.{format_suggestion(split, splits)}"
            )
        if not splits[split]["kept"]:
            raise GoldspecError(f"{self.name} keeps no rows in {split}.")
        fixtures = self._read_split(split)
        golds = {
            f"gold.{name}" if self.is_multihead else "gold": head.encode_expected(_EXPECTED[index])
            for index, (name, head) in enumerate(self.heads.items())
        }
        fixtures = (fixtures.filter(self._has_gold) if self.parent else fixtures).with_columns(
            text=pl.concat_str(self.state_texts, separator="\n"),
            text_hash=normalize_texts(self.state_texts).hash(),
            **golds,
        )
        return fixtures.with_columns(cluster=_find_clusters(fixtures) if "group" in fixtures else "text_hash")

    @property
    def _has_gold(self) -> pl.Expr:
        return _EXPECTED[0].is_not_null()

    def _read_split(self, split: str) -> pl.DataFrame:
        lines = self.files.read_file(self.get_fixture_file_name(split))
        return parse_json_lines(lines, self._get_fixture_schema(json.loads(lines[: lines.index(b"\n")])))

    def _get_fixture_schema(self, first_fixture: Mapping[str, Any]) -> dict[str, pl.DataType]:
        # The heads' answers come first, so that they can be selected by index.
        expected = {name: head.dtype for name, head in self.heads.items()}
        for head in self.heads.values():
            expected |= head.expected_dtypes
        schema: dict[str, pl.DataType] = {
            "id": pl.String(),
            "state": self.state_dtype,
            "expected": pl.Struct(expected),
        }
        for key in dict.fromkeys(key for head in self.heads.values() for key in head.fixture_dtypes):
            schema[key] = pl.Struct(
                {
                    name: head.fixture_dtypes[key]
                    for name, head in self.heads.items()
                    if key in head.fixture_dtypes
                }
            )
        for head in self.heads.values():
            schema |= head.fixture_column_dtypes
        if "group" in first_fixture:
            schema["group"] = pl.String()
        # The first fixture has the generated meta fields, but may lack the columns of another source.
        if meta := first_fixture.get("meta", {}) | dict.fromkeys(self.manifest["meta"]):
            schema["meta"] = pl.Struct(
                {
                    key: pl.List(pl.String) if isinstance(value, list) else pl.String
                    for key, value in meta.items()
                }
            )
        return schema


def _find_clusters(fixtures: pl.DataFrame) -> pl.Expr:
    """Return the smallest `text_hash` of each row's connected component in the graph of texts and groups."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    text = pl.col("text_hash").rank("dense")
    nodes = fixtures.select(text=text, group=pl.coalesce(pl.col("group").rank("dense") + text.max(), text))
    texts, groups = nodes["text"].to_numpy(), nodes["group"].to_numpy()
    size = 2 * fixtures.height + 1
    _, components = connected_components(
        coo_array((texts > 0, (texts, groups)), (size, size)), directed=False
    )
    return pl.col("text_hash").min().over(pl.lit(pl.Series(components[texts])))


def get_meta_schema(fixtures: pl.DataFrame) -> pl.Schema:
    return fixtures["meta"].struct.schema if "meta" in fixtures.columns else pl.Schema()
