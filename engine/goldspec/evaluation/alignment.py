"""Join answers to the fixtures that they were predicted for, and reject answers to other rows."""

import polars as pl

from goldspec.artifacts.build import Build
from goldspec.artifacts.json_lines import remove_null_fields
from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.evaluation.predictions import Predictions
from goldspec.sources.formats.table import reject_rows
from goldspec.table.hashes import STATE_HASH, hash_states, match_ids
from goldspec.table.text_normalization import normalize_texts

_ID = pl.col("id")
_STATE_COLUMNS = pl.col(r"^(state|column)\..*$")
_EXACT, _NORMALIZED = pl.col("exact_text"), pl.col("normalized_text")


def align_predictions(
    predictions: Predictions, fixtures: pl.DataFrame, build: Build, split: str
) -> tuple[pl.DataFrame, int]:
    """Join `predictions` to the `fixtures` of `split` by id, or by state if they have no ids.

    Returns:
        A row per fixture and `repeat`, with the columns of its answers; and the number of answers that were
        ignored because the policy dropped their rows.
    """
    location = predictions.location
    if "id" in predictions.answers:
        answers, dropped_row_count = _match_by_id(predictions, fixtures, build, split)
    else:
        answers, dropped_row_count = _match_by_state(predictions.answers, fixtures, build, split, location)
    if "epoch" in answers:
        # A run that began before the log had epochs has none on its first repeat.
        answers = answers.with_columns(pl.col("epoch").replace("", "1"))
        answers = answers.sort(pl.col("epoch").str.len_bytes(), "epoch", maintain_order=True)  # "2" < "10"
    repeats = answers.partition_by("epoch") if "epoch" in answers else [answers]
    if predictions.run:
        # An interrupted run may have no answer yet in some of its repeats.
        repeats += [answers.clear()] * (predictions.run.repeats - len(repeats))
    for repeat in repeats:
        _reject_ids(location, repeat.filter(~_ID.is_first_distinct()), "is repeated. Keep one answer per id.")
    rows = pl.concat(
        fixtures.select("id", "state")
        .join(repeat, on="id", how="left", maintain_order="left")
        .with_columns(repeat=index)
        for index, repeat in enumerate(repeats)
    )
    if STATE_HASH in rows:
        changed = rows.filter(pl.col(STATE_HASH) != "", pl.col(STATE_HASH) != hash_states(rows["state"]))
        _reject_ids(location, changed, "had a different text in this run. Run it again on these fixtures.")
    for column in answers.select(_STATE_COLUMNS).columns:
        _check_state_column(rows, column, location)
    return rows.drop("state"), dropped_row_count


def assign_ids_by_position(
    predictions: Predictions, fixtures: pl.DataFrame, build: Build, split: str
) -> Predictions:
    """Assign the ids of `fixtures` to `predictions` in row order, unless they already have ids."""
    answers, counts = predictions.answers, build.manifest["splits"][split]
    if "id" in answers:
        return predictions
    if dropped_count := counts["seen"] - counts["kept"]:
        raise GoldspecError(
            f"{predictions.location}: --by-position needs a split with no dropped rows, but {split} dropped "
            f"{dropped_count:,} of {counts['seen']:,}. Add an id column to the predictions."
        )
    if answers.height != fixtures.height:
        raise GoldspecError(
            f"{predictions.location}: --by-position needs equal row counts, but there are {answers.height:,} "
            f"predictions and {fixtures.height:,} fixtures in {split}."
        )
    return predictions._replace(answers=answers.with_columns(fixtures["id"]))


def check_split_coverage(predictions: Predictions, fixtures: pl.DataFrame, build: Build, split: str) -> None:
    """Reject id-only `predictions` that cover another split exactly, but `split` only partially."""
    answers = predictions.answers
    if "id" not in answers or answers.select(_STATE_COLUMNS).width:
        return

    def is_covered(ids: pl.Series) -> bool:
        return bool(ids.is_in(match_ids(answers["id"], ids).implode()).all())

    if is_covered(fixtures["id"]):
        return
    for other_split in build.available_splits:
        row_count = build.manifest["splits"][other_split]["kept"]
        if row_count > answers.height or not is_covered(ids := build.read_fixtures(other_split)["id"]):
            continue
        known_ids = pl.concat([ids, build.read_dropped_ids(other_split)])
        if match_ids(answers["id"], known_ids).is_in(known_ids.implode()).all():
            raise GoldspecError(
                f"{predictions.location}: the ids cover all of split {other_split}, but only part of "
                f"{split}. Pass --split {other_split} or --split {split}."
            )


def _match_by_id(
    predictions: Predictions, fixtures: pl.DataFrame, build: Build, split: str
) -> tuple[pl.DataFrame, int]:
    answers, location = predictions.answers, predictions.location
    is_fixture = _ID.is_in(fixtures["id"].implode())
    if answers.select(is_fixture.all()).item():
        return answers, 0
    known_ids = pl.concat([fixtures["id"], build.read_dropped_ids(split)])
    answers = answers.with_columns(match_ids(answers["id"], known_ids))
    matched = answers.filter(is_fixture)
    is_run_of_split = predictions.run is not None and predictions.split == split
    remedy = "Run it again on these fixtures." if is_run_of_split else "Check --split and --id-column."
    _reject_ids(
        location,
        answers.filter(~_ID.is_in(known_ids.implode())) if matched.height else answers,
        f"is not among this split's fixtures, such as {quote_value(fixtures['id'][0])}. {remedy}",
    )
    return matched, answers.height - matched.height


def _match_by_state(
    answers: pl.DataFrame, fixtures: pl.DataFrame, build: Build, split: str, location: str
) -> tuple[pl.DataFrame, int]:
    """Match each fixture to the answers with its exact text, or else with the same normalized text."""
    columns = {column.partition(".")[2]: column for column in answers.select(_STATE_COLUMNS).columns}
    if missing_fields := [field for field in build.manifest["state"] if field not in columns]:
        raise GoldspecError(
            f"{location}: without ids or --by-position, each state needs {format_list(missing_fields)}."
        )
    fixtures = _add_text_keys(fixtures, [_get_state_text(fixtures, field) for field in columns])
    fixtures = fixtures.select(
        "id", "text_hash", _EXACT, _NORMALIZED, pl.col("expected").struct.json_encode()
    )
    ambiguous = fixtures.filter(pl.col("text_hash").n_unique().over(_NORMALIZED) > 1).with_columns(row=1)
    _reject_ids(location, ambiguous, "differs from another fixture only in its options. Add an id column.")
    keyed_answers = _add_text_keys(answers, [pl.col(column) for column in columns.values()])
    head_answers = [
        pl.col(name).struct["answer"].fill_null("") for name in answers.columns if name.startswith("answer.")
    ]
    keyed_answers = keyed_answers.with_columns(answer=pl.concat_str(head_answers, separator="\x1f"))
    exact_key, normalized_key = "=" + _EXACT, "~" + _NORMALIZED
    candidates = pl.concat(keyed_answers.with_columns(key=key) for key in (exact_key, normalized_key))
    groups = candidates.group_by("key").agg(
        pl.min("row"), answer_count=pl.len(), distinct_count=pl.col("answer").n_unique()
    )
    has_exact_match = _EXACT.is_in(keyed_answers["exact_text"].implode())
    matched = fixtures.with_columns(key=pl.when(has_exact_match).then(exact_key).otherwise(normalized_key))
    matched = matched.join(groups, on="key")
    ambiguous = matched.filter(
        pl.col("distinct_count") > 1,
        (pl.col("expected").n_unique().over(_EXACT) > 1) | (pl.col("answer_count") != pl.len().over(_EXACT)),
    )
    _reject_ids(location, ambiguous, "has a text with several different answers. Add an id column.")
    unmatched = keyed_answers.filter(~_NORMALIZED.is_in(fixtures["normalized_text"].implode()))
    counts = build.manifest["splits"][split]
    # Unless every fixture is answered, an unmatched text may be an altered fixture and not a dropped row.
    if unmatched.height > counts["seen"] - counts["kept"] or matched.height < fixtures.height:
        cause = "no fixture has this text. Check --split, or pass --id-column or --by-position."
        reject_rows(location, unmatched, cause)
    # Assign the answers round-robin to fixtures with equal texts.
    answer_index = ((_ID.rank("dense").over(_EXACT) - 1) % pl.col("answer_count")).cast(pl.Int64)
    candidates = candidates.sort("answer", "row").with_columns(index=pl.int_range(pl.len()).over("key"))
    assigned = matched.select("id", "key", index=answer_index).join(candidates, on=["key", "index"])
    return assigned.select("id", *answers.drop(columns.values()).columns), unmatched.height


def _add_text_keys(frame: pl.DataFrame, texts: list[pl.Expr]) -> pl.DataFrame:
    exact_text = pl.concat_str([text.str.strip_chars() for text in texts], separator="\x1f")
    return frame.with_columns(exact_text=exact_text, normalized_text=normalize_texts(texts))


def _get_state_text(fixtures: pl.DataFrame, field: str) -> pl.Expr:
    value = pl.col("state").struct[field]
    if fixtures["state"].struct.schema[field] == pl.String:
        return value
    return remove_null_fields(value.struct.json_encode())


def _check_state_column(rows: pl.DataFrame, column: str, location: str) -> None:
    """Reject the `rows` whose text in `column` is neither their fixture's nor a prefix of it."""
    field = column.partition(".")[2]
    expected_text = normalize_texts([_get_state_text(rows, field)]).alias("expected")
    expected, actual = pl.col("expected"), pl.col("actual")
    texts = rows.select("row", "id", expected_text, actual=normalize_texts([pl.col(column)]))
    mismatches = texts.filter(actual != "", expected != actual)
    _reject_ids(
        location,
        mismatches.filter(actual.is_in(texts["expected"].implode())),
        f"has the {quote_value(field)} of another fixture, so the ids have changed. "
        "If columns.id is only a row number, remove it from the policy, and predict again.",
    )
    full_text, prefix = (text.str.replace_all(r"[^\p{L}\p{N}]+", "") for text in (expected, actual))
    _reject_ids(
        location,
        mismatches.filter(~full_text.str.starts_with(prefix)),
        f"has a {quote_value(field)} that is not its fixture's. Check --split, or predict again on these "
        "fixtures. If the column has other data, rename it.",
    )


def _reject_ids(location: str, rows: pl.DataFrame, cause: str) -> None:
    reject_rows(location, rows.select("row", cell="id").sort("row"), f"the id {{}} {cause}", show_count=True)
