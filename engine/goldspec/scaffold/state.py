"""Choose the fields that a model sees."""

import re
from collections.abc import Sequence

from goldspec.errors import GoldspecError
from goldspec.scaffold.init_options import AmbiguousInputError, format_flags
from goldspec.scaffold.profile import Field, count_combinations


def infer_state(fields: Sequence[Field], label: Field, has_votes: bool, location: str) -> list[Field]:
    """Return the input fields among `fields`. Raise if a text could be an input or derived from `label`."""
    # Beside a class or a rating, an answer may be the text that is judged. Beside an answer, it is a leak.
    is_answer = re.search("answer|decision" if label.is_boolean else "answer|decision|correct", label.name)
    is_judgment = (label.is_categorical or label.is_numeric) and not is_answer
    strings = [field for field in fields if _is_string(field)]
    judged = [field for field in strings if field.is_named("judged") and is_judgment]
    strings = [field for field in strings if field in judged or not _is_derived(field)]
    strings = [field for field in strings if not _is_leak(field, label)] or strings
    if not strings:
        raise GoldspecError(f"{location}: no column has text. Select the input with --state.")
    inputs = [field for field in strings if _is_input(field, strings, label)]
    unknown = [field for field in strings if _is_input_candidate(field, inputs or strings)]
    unknown = [field for field in unknown if field not in inputs]
    if not inputs and len({field.stem for field in unknown or strings}) == 1:
        inputs, unknown = unknown or strings, []
    # Rationales and reference outputs follow the inputs, or the label.
    indexes = [field.index for field in inputs] or [0]
    inputs += [field for field in unknown if min(indexes) < field.index < max(indexes) < label.index]
    if question := next((field for field in inputs if field.is_named("question")), None):
        inputs += [field for field in unknown if _is_context(field, question, label)]
    # A JSONPath with several matches cannot be in the state.
    state = [field for field in fields if field in inputs and max(map(len, field.matches)) == 1]
    unknown = [field for field in (*inputs, *unknown, *judged) if field not in state]
    state = [field for field in state if not any(_is_variant(field, other) for other in state)]
    copies = [field for field in unknown if any(_get_overlap(field, other) > 0.9 for other in state)]
    unknown = [field for field in unknown if field in judged or field not in copies]
    # If equal inputs have different labels, another field that separates those rows may be an input too.
    threshold = 1.1 * count_combinations(state)
    if state and not has_votes and count_combinations([*state, label]) > threshold:
        unused = [field for field in strings if not field.has_word("metadata")]
        unknown += [field for field in unused if count_combinations([*state, field]) > threshold]
    if state and not unknown:
        return state
    choices = [state, [*state, *unknown], *([*state, field] for field in unknown or strings)]
    lists = {field.index for field in unknown if max(map(len, field.matches)) > 1}
    names = {field: re.split(r"\[[*?]", str(field.column))[0] for field in fields if field.index in lists}
    columns = (dict.fromkeys(names.get(field, field.column) for field in choice) for choice in choices)
    suggestions = (format_flags("--state", choice) for choice in columns if choice)
    raise AmbiguousInputError(location, "cannot infer which columns a model may see", suggestions)


def _is_context(field: Field, question: Field, label: Field) -> bool:
    """Return whether `field` is a passage. A rationale follows its question, and is unique to it."""
    is_shared = field.distinct_count < 0.8 * count_combinations([field, question]) * field.fill_rate
    is_passage = field.index < label.index and (field.index < question.index or is_shared)
    is_documents = field.is_list and field.word_count > 200
    return field.word_count > 2 * question.word_count and (is_passage or is_documents)


def _is_string(field: Field) -> bool:
    is_timestamp = field.word_count < 8 and field.has_only(r".*\d:\d\d.*")
    is_typed = field.is_numeric or field.is_boolean or field.is_spans or is_timestamp
    return not (is_typed or field.is_named("id", "rater") or field.has_only(r"https?://\S+|[\da-f-]{16,}"))


def _is_derived(field: Field) -> bool:
    words = ("derived", "prediction")
    return field.is_named("judged", "vote") or field.has_word(*words) or field.has_ancestor_word(*words)


def _is_input(field: Field, fields: Sequence[Field], label: Field) -> bool:
    """Return whether the name of `field`, or a sibling such as `x_b` for `x_a`, identifies an input."""
    if field.is_named("subject", "detail"):
        has_question = any(other.is_named("question") for other in fields)
        is_informative = field.is_named("subject") or field.word_count > 1.2 or label.name == "stance"
        is_topic = field.name == "topic" and label.name != "stance"
        return is_informative and not (has_question or field.is_list or is_topic)
    if not field.path:
        return field.word_count >= 3 or (field.word_count > 1.5 and not field.is_categorical)
    is_qualified = field.name != field.stem or "_" in field.name
    is_attribute = field.has_word("metadata") or (field.is_categorical and is_qualified)
    if field.word_count < 4 and is_attribute:
        return False
    # In a name such as `summary_text`, the other words say what the text is.
    name = Field("", (re.sub("(?<=.)_text$", "", field.name),), [[]])
    has_sibling = any(other.stem == field.stem and other.name != field.name for other in fields)
    is_evidence = field.name == "evidence" and "claim" in {other.name for other in fields}
    has_name = name.has_word("input") or "context" in field.path or field.is_named("option", "options")
    return has_name or (has_sibling and field.word_count >= 3) or (is_evidence and not field.is_list)


def _is_input_candidate(field: Field, texts: Sequence[Field]) -> bool:
    """Return whether `field` is prose, or is varied and comparable in length to the longest of `texts`."""
    is_ignored = field.has_word("metadata") or field.is_named("subject", "detail")
    if field not in texts and (field.has_ancestor_word("metadata") or (is_ignored and field.word_count < 12)):
        return False
    is_comparable = field.mean_length * 2 > max(text.mean_length for text in texts)
    is_prose = field.word_count > 4 and not (field.has_word("metadata") and field.word_count < 12)
    return is_prose or field.name.endswith("_text") or (is_comparable and not field.is_categorical)


def _is_leak(field: Field, label: Field) -> bool:
    """Return whether `field` is a function of the label, or ends with it in nearly every row."""
    pairs = zip(field.cells, label.cells, strict=True)
    match_count = sum(bool(gold) and cell.rstrip(".").endswith(f" {gold}") for cell, gold in pairs)
    return match_count > 0.9 * len(field.cells) or (label.is_categorical and label.is_determinant_of(field))


def _is_variant(field: Field, original: Field) -> bool:
    """Return whether `field` is a copy or an excerpt of `original`, such as `text_clean` or `ctx_a`."""
    has_name = original.name and f"_{original.name}_" in f"_{field.name}_" and field.name != original.name
    return bool(has_name) and _get_overlap(field, original) > 0.4


def _get_overlap(field: Field, other: Field) -> float:
    """Return the proportion of the words of `field` that occur in the same row of `other`."""
    pairs = zip(field.cells[:200], other.cells[:200], strict=True)
    matches = [word in text.lower() for cell, text in pairs for word in re.findall(r"\w+", cell.lower())]
    return sum(matches) / max(len(matches), 1)
