"""Datasets on the Hugging Face Hub, at one commit.

`load_dataset` may return another cached revision, so `datasets` is used only to list a commit's files.
"""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from goldspec.errors import GoldspecError, quote_value
from goldspec.sources.resolvers.card import Repository, ResolvedConfig, get_parts, resolve_config
from goldspec.sources.resolvers.hub_errors import create_hub_error, format_setting, translate_hub_errors
from goldspec.sources.resolvers.parts import Part

_COMMIT = re.compile(r"[0-9a-f]{40}")
_TIMEOUT_SECONDS = 10
_CACHE_VERSION = 4  # Increment it whenever the listing of a commit would change.


class Listing(NamedTuple):
    commit: str
    config: ResolvedConfig


def get_listing(repo: str, config: str | None, revision: str | None, location: str) -> Listing:
    """Resolve `config` of `repo` at `revision`. `location` starts each error message.

    Listings are cached by commit, so a cache hit sends no request and does not import `datasets`.
    """
    if "/" not in repo:
        remedy = format_setting("hub", f"OWNER/{repo}", location)
        raise GoldspecError(
            f"{location}: {quote_value(repo)} lacks the owner that its Hub URL shows: {remedy}."
        )
    with translate_hub_errors(repo, revision, location):
        from huggingface_hub import cached_assets_path

        def get_cache_path(commit: str) -> Path:
            name = hashlib.sha256(json.dumps([_CACHE_VERSION, repo, config, commit]).encode()).hexdigest()
            return cached_assets_path("goldspec") / f"{name}.json"

        if revision and _COMMIT.fullmatch(revision) and get_cache_path(revision).is_file():
            return Listing(revision, ResolvedConfig(**json.loads(get_cache_path(revision).read_bytes())))
        listing = _fetch_listing(repo, config, revision, location)
        with tempfile.NamedTemporaryFile(
            "w", dir=get_cache_path(listing.commit).parent, delete=False
        ) as file:
            json.dump(listing.config._asdict(), file)
        Path(file.name).replace(get_cache_path(listing.commit))
        return listing


def fetch_file(repo: str, commit: str, name: str, location: str) -> Path:
    with translate_hub_errors(repo, commit, location):
        from huggingface_hub import hf_hub_download

        return Path(
            hf_hub_download(repo, name, repo_type="dataset", revision=commit, etag_timeout=_TIMEOUT_SECONDS)
        )


def iter_parts(repo: str, listing: Listing, split: str, format: str | None, location: str) -> Iterator[Part]:
    """Yield the parts of `split`, downloading each file on demand."""
    fetch = partial(fetch_file, repo, listing.commit, location=location)
    for name in listing.config.files[split]:
        yield from get_parts(listing.config, name, fetch, format)


def _fetch_listing(repo: str, config: str | None, revision: str | None, location: str) -> Listing:
    from huggingface_hub import HfApi

    info = HfApi().dataset_info(repo, revision=revision, timeout=_TIMEOUT_SECONDS)
    commit, names = str(info.sha), sorted(file.rfilename for file in info.siblings or ())
    if revision and _COMMIT.fullmatch(revision) and commit != revision:
        raise GoldspecError(f"{location}: the Hub returned commit {commit}, not {revision}.")
    if f"{repo.partition('/')[2]}.py" in names:
        remedy = format_setting("revision", "refs/convert/parquet", location)
        cause = f"loading scripts are not supported. For the Hub's Parquet conversion, {remedy}"
        raise create_hub_error(repo, location, cause)
    fetch = partial(fetch_file, repo, commit, location=location)
    repository = Repository(repo, location, names, fetch, partial(_load_module, repo, commit))
    return Listing(commit, resolve_config(repository, config))


def _load_module(repo: str, commit: str) -> tuple[Any, str]:
    from datasets.load import HubDatasetModuleFactory

    return HubDatasetModuleFactory(repo, commit).get_module(), f"hf://datasets/{repo}@{commit}/"
