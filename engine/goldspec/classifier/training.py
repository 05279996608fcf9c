"""Train the baseline on a build, and predict with the saved model."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.json_lines import to_json_lines
from goldspec.artifacts.manifest import SCHEMA
from goldspec.artifacts.run_record import RunRecord
from goldspec.artifacts.writer import replace_files
from goldspec.classifier.model import LinearModel, train_model
from goldspec.config.field_types import as_list
from goldspec.digests import compute_digest, has_digest
from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.heads.base import PROBABILITIES
from goldspec.heads.categorical import CategoricalHead, require_categorical
from goldspec.heads.decoding import Array, get_decoder
from goldspec.metrics.classification import build_label_matrix
from goldspec.text.file_names import encode_match
from goldspec.text.normalization import normalize_name

_MIN_GROUP_PROBABILITY = 0.6


class LabelPrediction(TypedDict):
    """The prediction for one `text`, with its `words`, or for the mean of several, with their `group`."""

    text: NotRequired[str]
    label: str | list[str]
    confidence: float
    distribution: dict[str, float]
    words: NotRequired[list[str]]
    group: NotRequired[str]
    groups: NotRequired[dict[str, float]]


class PredictResult(TypedDict):
    predictions: list[LabelPrediction]
    tone: LabelPrediction | None


class MultiheadPredictResult(TypedDict):
    heads: dict[str, PredictResult]


def train_and_predict(build: Build, split: str, undo_cap: bool) -> Path:
    """Save a model per head and their predictions for `split`, and return the predictions' path.

    `undo_cap` restores the label priors that the train split had before it was capped.
    """
    head_builds = [build.select_head(name) for name in build.heads]
    heads = list(map(_require_fixed_labels, head_builds))
    if "train" not in build.manifest["splits"]:
        raise GoldspecError(f'{build.name} has no train split. Read the data as train, and add "holdout".')
    if split == "train":
        raise GoldspecError(
            "the baseline cannot be scored on train, its training data. Pass another --split."
        )
    fixtures, files, answers, probability_columns = build.read_fixtures(split), {}, [], []
    for head_build, head in zip(head_builds, heads, strict=True):
        model = _train_head(head_build, head, split, undo_cap)
        files[_get_file_name(head_build, "model", "npz")] = model.to_bytes()
        probabilities = model.predict_probabilities(fixtures["text"].to_list())
        labels = pl.select(gold=head.to_labels(pl.lit(head.predict_from_probabilities(probabilities))))
        answers.append(labels.select(head.expected_value.alias(head.name)).to_series())
        column = f"{PROBABILITIES}.{head.name}" if build.is_multihead else PROBABILITIES
        if column not in build.heads:
            frame = pl.DataFrame(probabilities.astype(np.float32), list(head.labels), orient="row")
            probability_columns.append(frame.to_struct(column))
    run = RunRecord.from_heads(build.heads, build.manifest["prompt"])._replace(split=split)
    rows = run.to_prediction_rows(fixtures, *answers).with_columns(probability_columns)
    predictions_name = _get_file_name(build, "predictions", "jsonl")
    has_model = any((build.directory / "baseline").glob("model*.npz"))
    replace_files(
        build.directory, [*files.items(), (predictions_name, to_json_lines(rows))], overwrite=has_model
    )
    return build.directory / predictions_name


def _train_head(build: Build, head: CategoricalHead, split: str, undo_cap: bool) -> LinearModel:
    rows = build.read_fixtures("train")
    # Under `leaks: keep`, train may contain texts of the scored split.
    if build.manifest["splits"][split]["kept"]:
        rows = rows.join(build.read_fixtures(split), on="text_hash", how="anti", maintain_order="left")
    if rows["gold"].n_unique() < 2:
        raise GoldspecError(
            f"train has fewer than two labels for {head.name} once the texts of {split} are excluded."
        )
    statistics = build.manifest["splits"]["train"]
    prior_ratios = [
        statistics["labels_before_sampling"][label] / kept_count if undo_cap and kept_count else 1.0
        for label, kept_count in statistics["labels"].items()
    ]
    texts, targets = rows["text"].to_list(), build_label_matrix(rows["gold"], len(head.labels))
    return train_model(texts, targets, get_decoder(head), np.array(prior_ratios), _hash_fixtures(build))


def _get_file_name(build: Build, stem: str, extension: str) -> str:
    """Return a baseline file's relative path. It includes the head name if `build` is a one-head view."""
    infix = "." + re.sub(r"[^\w-]", encode_match, build.head.name) if build.parent else ""
    return f"baseline/{stem}{infix}.{extension}"


def predict_texts(build: Build, texts: Sequence[str], groups: Mapping[str, str | list[str]]) -> PredictResult:
    """Classify `texts` with the saved model. `groups` maps each tone to its labels."""
    head = _require_fixed_labels(build)
    model = _load_model(build, head)
    distributions = model.predict_probabilities(texts)
    predictions: list[LabelPrediction] = [
        {
            "text": text,
            **_decode_distribution(head, distribution),
            "words": model.get_top_words(text, int(distribution.argmax())),
        }
        for text, distribution in zip(texts, distributions, strict=True)
    ]
    tone = _decode_distribution(head, distributions.mean(axis=0))
    probabilities = {normalize_name(label): value for label, value in tone["distribution"].items()}
    # With several heads, a group applies to those that have all of its labels.
    if groups := {
        group: labels
        for group, labels in groups.items()
        if probabilities.keys() >= set(map(normalize_name, as_list(labels)))
    }:
        totals = {
            group: sum(probabilities[normalize_name(label)] for label in as_list(labels))
            for group, labels in groups.items()
        }
        top_group = max(totals, key=totals.__getitem__)
        tone["group"] = top_group if totals[top_group] >= _MIN_GROUP_PROBABILITY else "mixed"
        tone["groups"] = totals
    return {"predictions": predictions, "tone": tone if len(texts) > 1 else None}


def _require_fixed_labels(build: Build) -> CategoricalHead:
    head, heads = build.head, (build.parent or build).heads
    if head.has_fixed_labels:
        return require_categorical(head, "the baseline")
    if supported := [name for name in heads if heads[name].has_fixed_labels]:
        cause = f"the baseline needs fixed labels, which {quote_value(head.name)} does not have."
        raise GoldspecError(f"{cause} Select one of {format_list(supported)} with --head.")
    require_categorical(head, "the baseline")
    raise GoldspecError(
        f"the baseline cannot learn {head.name}: its option letters are positions, not fixed labels. "
        "Compare with the chance accuracy on the reference page."
    )


def _load_model(build: Build, head: CategoricalHead) -> LinearModel:
    path, train_path = (
        build.directory / _get_file_name(build, "model", "npz"),
        build.directory / "train.jsonl",
    )
    try:
        model = LinearModel.from_bytes(path.read_bytes(), get_decoder(head))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise GoldspecError(f'{path}: missing or corrupt. Run "goldspec baseline".') from error
    train_digest = build.manifest["files"].get(train_path.name, "")
    is_edited = train_path.is_file() and not has_digest(train_path, train_digest)
    if is_edited or model.fixtures_digest != _hash_fixtures(build):
        raise GoldspecError(f'{path}: the fixtures have changed since training. Run "goldspec baseline".')
    return model


def _hash_fixtures(build: Build) -> str:
    names = [SCHEMA, *map(build.get_fixture_file_name, build.manifest["splits"])]
    return compute_digest([build.manifest["files"][name] for name in names])


def _decode_distribution(head: CategoricalHead, distribution: Array) -> LabelPrediction:
    prediction = head.predict_from_probabilities(distribution[None])
    return {
        "label": pl.select(head.to_labels(pl.lit(prediction))).row(0)[0],
        "confidence": get_decoder(head).get_confidence(distribution, prediction[0]),
        "distribution": dict(zip(head.labels, distribution.tolist(), strict=True)),
    }
