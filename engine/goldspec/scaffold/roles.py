"""Assign each profiled field a role, and express the roles as the keys of a source and its heads."""

import re
from collections.abc import Iterator, Sequence

from goldspec.config.field_types import Column
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.scaffold.init_options import AmbiguousInputError, InitOptions, Keys, format_flags
from goldspec.scaffold.labels import (
    LabelSlotsError,
    find_labels,
    find_tokens,
    get_label_rank,
    infer_head,
    infer_heads,
)
from goldspec.scaffold.multiple_choice import find_options, infer_label_encoding
from goldspec.scaffold.presets import match_preset
from goldspec.scaffold.profile import Field, count_combinations, list_columns
from goldspec.scaffold.sample import Sample
from goldspec.scaffold.state import infer_state
from goldspec.sources.resolvers.split_names import SPLITS_BY_NAME, find_splits
from goldspec.text.normalization import normalize_name


def assign_roles(sample: Sample, options: InitOptions) -> tuple[Keys, dict[str, Keys]]:
    """Return the source keys, and each head's keys by name. Columns are given as lists of fields."""
    location, fields = sample.table.location, sample.fields
    state = [_find_field(column, sample) for column in options.state]
    columns: Keys = {} if options.id is None else {"id": [_find_field(options.id, sample)]}
    if preset := match_preset(sample.frame, location, list(map(str, options.labels))):
        heads = {}
        for name, head in preset.heads.items():
            votes = preset.votes.get(name) or [[]]
            values = Field(head["labels"], (name,), [[vote] for row in votes for vote in row] or [[]])
            inferred = {} if "type" in head else infer_head(values, [], location)
            heads[name] = inferred | head | {"labels": [values]}
            if heads[name]["type"] in ("text", "number"):
                heads[name].pop("mode", None)
        candidates = [field for field in fields if field.column in preset.state]
        state = state or infer_state(candidates, Field("", (), [[]] * len(fields[0].rows)), True, location)
        return preset.upstream | {
            "skipped": preset.skipped,
            "columns": preset.upstream.get("columns", {}) | columns | {"state": state},
        }, heads

    labels = [_find_field(column, sample) for column in options.labels]
    unassigned = [field for field in fields if field not in (*state, *labels, *columns.get("id", []))]
    keys = _infer_split(unassigned, columns, location)
    choices, choice_keys = find_options(unassigned if sample.has_header else fields)
    assigned = (*choices, choice_keys, *columns.get("split", []))
    unassigned = [field for field in unassigned if field not in assigned]
    if not labels and choices:
        encodings = {field: infer_label_encoding(choices, choice_keys, field) for field in unassigned}
        pointers = [field for field in unassigned if encodings[field] is not None and len(field.counts) > 1]
        pointers = [field for field in pointers if not field.has_word("prediction")]
        named = [field for field in pointers if field.is_named("gold", "label", "answer")]
        named.sort(key=lambda field: (not field.is_named("gold"), not field.is_categorical))
        labels = named[:1] or (pointers if len(pointers) == 1 else find_labels(unassigned, state)[:1])
    labels = labels or find_labels(unassigned, state)
    if not labels:
        raise _create_label_error(sample, options, unassigned, "cannot infer the label column")
    if not options.labels and any(field.is_named("distractor") for field in unassigned):
        cause = "the correct option has its own column, so only a text head fits"
        raise _create_label_error(sample, options, unassigned, cause)
    unassigned = [field for field in unassigned if field not in labels]

    try:
        heads = infer_heads(labels, fields, location)
    except LabelSlotsError as error:
        raise _create_label_error(sample, options, labels, str(error)) from error
    if not options.labels and any(_is_span_type(head, fields) for head in heads.values()):
        cause = "the labels have offsets, but an entities head needs {start, end, label} objects"
        raise _create_label_error(sample, options, labels, cause)
    encoding = infer_label_encoding(choices, choice_keys, labels[0]) if choices and len(labels) == 1 else None
    if encoding is not None:
        columns |= {"options": choices} | encoding.pop("columns", {})
        keys, heads = keys | encoding, {"answer": {"type": "choice", "labels": labels}}
    else:
        # Options that no label identifies are ordinary inputs.
        unassigned += [field for field in choices if field not in (*labels, *unassigned)]
    raters = [field for field in unassigned if field.is_named("rater") and not field.is_list][:1]
    if any(head["type"] == "entities" for head in heads.values()) and not labels[0].is_spans:
        tokens = find_tokens(labels[0], state or fields)
        state = [tokens] if tokens else state or infer_state(unassigned, labels[0], False, location)
        columns["tokens"] = state
    else:
        columns["state"] = state = state or infer_state(unassigned, labels[0], bool(raters), location)
    unassigned = [field for field in unassigned if field not in (*state, *raters)]

    ids = columns.get("id") or [field for field in unassigned if _is_id(field)]
    expects_votes = bool(raters) or options.id is not None
    if item_id := _find_item_id([*ids, *state[: len(raters)]], state, expects_votes):
        alternatives = [field for field in unassigned if field.vocabulary == labels[0].vocabulary]
        if alternatives and not options.labels and item_id.is_determinant_of(labels[0]):
            cause = "the gold could be the votes or a per-item label"
            raise _create_label_error(sample, options, [*alternatives, *labels], cause)
        if not expects_votes and count_combinations([item_id, *labels]) == len(item_id.cells):
            cause = "rows with the same id never agree, so they may be several labels of one item, not votes"
            raise AmbiguousInputError(location, cause, [format_flags("--id", [item_id.column])])
        columns |= {"id": [item_id]} | ({"rater": raters} if raters else {})
        for head in heads.values():
            head |= {"type": "choice", "mode": "majority"} if head["type"] in ("choice", "set") else {}
    elif unique_ids := [field for field in ids if field.is_unique and not _is_row_number(field)]:
        columns["id"] = [min(unique_ids, key=lambda field: field.name != "id")]
    passage = max(state, key=lambda field: field.word_count)
    has_question = any(field.is_named("question") for field in state if field is not passage)
    is_shared = passage.fill_rate == 1 and 1 < passage.distinct_count < 0.8 * len(passage.cells)
    if has_question and is_shared and "instruction" not in passage.name and not item_id:
        columns["group"] = [passage]
    return keys | {"columns": columns}, heads


def _is_span_type(head: Keys, fields: Sequence[Field]) -> bool:
    """Return whether `head` would take the types of spans as classes, and ignore their offsets."""
    if head["type"] not in ("choice", "set") or not (label := head.get("labels", [None])[0]):
        return False
    siblings = (field for field in fields if field is not label and field.index == label.index)
    return "[*]" in str(label.column) and any(re.match("start|begin", field.name) for field in siblings)


def _find_field(column: Column, sample: Sample) -> Field:
    """Look up `column` by exact name, then case-insensitively, then by index."""
    name, fields = str(column), sample.fields
    matches = (
        [field for field in fields if str(field.column) == name]
        or [field for field in fields if normalize_name(str(field.column)) == normalize_name(name)]
        or [field for field in fields if str(field.index) == name]
    )
    if len(matches) != 1:
        suggestion = format_suggestion(name, map(str, list_columns(fields)))
        cause = f"column {quote_value(column)} is missing or empty"
        raise GoldspecError(f"{sample.table.location}: {cause}.{suggestion}")
    return matches[0]


def _create_label_error(
    sample: Sample, options: InitOptions, fields: Sequence[Field], cause: str
) -> GoldspecError:
    """Return an error that suggests only those label columns for which the other roles can be assigned."""

    def iter_suggestions(group: Sequence[Field]) -> Iterator[str]:
        flags = format_flags("--labels", list_columns(group))
        try:
            assign_roles(sample, options._replace(labels=list_columns(group)))
            yield flags
        except AmbiguousInputError as error:
            yield from (f"{flags} {suggestion}" for suggestion in error.suggestions[:2])
        except GoldspecError:
            return

    fields = [field for field in fields if len(field.counts) > 1 and not field.is_named("id", "rater")]
    fields = [field for field in fields if not field.is_named("distractor")]
    fields = [field for field in fields if field.is_named("output") or not field.has_word("input")]
    fields.sort(key=get_label_rank)
    flags = [field for field in fields if field.is_boolean]
    groups = [flags] if len(flags) > 2 else []
    groups += [[field] for field in fields if len(flags) < 3 or field not in flags][:7]
    if suggestions := [suggestion for group in groups for suggestion in iter_suggestions(group)]:
        return AmbiguousInputError(sample.table.location, cause, suggestions)
    sheets = sample.table.other_sheets
    return GoldspecError(
        f"{sample.table.location}: {cause}. Non-empty columns: {format_list(list_columns(sample.fields))}."
        + (f" --sheet can select {format_list(sheets)}." if sheets else "")
    )


def _infer_split(fields: Sequence[Field], columns: Keys, location: str) -> Keys:
    """Add the field that assigns splits to `columns`. Return the key `splits` if that field is a flag."""
    candidates: dict[Field, dict[str, list[str]]] = {}
    for field in fields:
        splits = find_splits(field.vocabulary)
        has_split_name = re.search("split|subset|partition|fold|(^|_)set$", field.name)
        match = re.fullmatch(r"i[sn]_(train|test|val|validation|dev)(ing|_set)?", field.name)
        if field.is_boolean and match:
            cells = candidates[field] = {}
            other_split = "test" if match[1] == "train" else "train"
            for cell in sorted(field.vocabulary):
                name = SPLITS_BY_NAME[match[1]] if cell[0] in "1t" else other_split
                cells.setdefault(name, []).append(cell)
        elif (splits and has_split_name) or 1 < len(splits) >= len(field.vocabulary) / 2:
            candidates[field] = {}
    varying = [field for field in candidates if len(field.vocabulary) > 1]
    if len(varying) > 1:
        names = format_list(list_columns(varying))
        raise GoldspecError(f"{location}: {names} each assign splits. Set columns.split to one in a policy.")
    if not candidates:
        return {}
    [split] = columns["split"] = (varying or list(candidates))[:1]
    return {"splits": candidates[split]} if candidates[split] else {}


def _is_id(field: Field) -> bool:
    has_id_values = not field.path and field.is_unique and field.has_only(r"[\w:/-]+")
    is_scalar = field.fill_rate == 1 and not (field.is_list or field.header_cells) and field.word_count < 2
    return is_scalar and (field.is_named("id") or has_id_values) and not field.has_word("derived", "task")


def _is_row_number(field: Field) -> bool:
    if not field.has_only(r"\d{1,18}"):
        return False
    numbers = [int(cell) for cell in field.cells[:1000] if cell.isdecimal()]
    is_position = not field.path or field.name in ("index", "idx", "unnamed_0")
    is_sequence = numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_sequence or (is_position and max(numbers) < 10**6)


def _find_item_id(ids: Sequence[Field], state: Sequence[Field], expects_votes: bool) -> Field | None:
    """Return the id that groups votes. Unless `expects_votes`, a few repeats count as duplicates."""
    for field in ids:
        repeated_count = sum(count > 1 for count in field.counts.values())
        threshold = 0 if expects_votes else max(1, len(field.counts) / 5)
        if repeated_count > threshold and all(map(field.is_determinant_of, state)):
            return field
    return None
