"""Choose the label fields, and infer the head that each one needs."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from operator import eq
from statistics import fmean

from goldspec.errors import GoldspecError, format_list, quote_value
from goldspec.scaffold.init_options import Keys
from goldspec.scaffold.profile import (
    CONVENTIONS,
    MISSING_MARKERS,
    NUMBER,
    Field,
    find_outliers,
    format_path_segment,
    split_words,
)

_TAG = r"o|[biesul]-\S+"
_MAX_UNNAMED_HEAD_COUNT = 3
_MAX_LABEL_WORD_COUNT = 7
_GOLD_PATTERNS = ("#### (.+)", r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}", r"^\(?([A-J])[.)] .*$")


class LabelSlotsError(GoldspecError):
    """Numbered columns hold the first, second and later labels of each row."""


def find_labels(fields: Sequence[Field], state: Sequence[Field]) -> list[Field]:
    """Return the label fields among `fields`, or none if the evidence is inconclusive."""
    if entities := [field for field in fields if field.is_spans or (field.is_list and _is_tags(field))]:
        scalars = [field for field in fields if not field.is_list and field.is_categorical]
        intents = [field for field in scalars if field.has_word("task") or field.is_named("label")]
        return ([field for field in entities if "ner" in field.name][:1] or entities[-1:]) + intents
    statistics = [field for field in fields if field.is_numeric and field.is_named("statistic")]
    statistics = [field for field in statistics if not field.is_list and not field.is_named("vote")]
    fields = [field for field in fields if not field.has_word("prediction") and field not in statistics]
    if len(answers := [field for field in fields if field.is_named("answer")]) > 1 and _are_synonyms(answers):
        return answers
    fields = [field for field in fields if field.fill_rate > 0.05]
    longest = max([*state, *fields], key=_get_text_rank, default=None)
    candidates = [field for field in fields if field is not longest and _is_label_candidate(field)]
    metadata = [field for field in candidates if len([*state, *fields]) > 2 and _is_metadata(field)]
    candidates = [field for field in candidates if field not in metadata]
    flags = [field for field in candidates if field.is_boolean]
    candidates = [field for field in candidates if len(field.vocabulary) > 1]
    named = [field for field in fields if field.is_named("label") or field.class_names]
    likely = [field for field in candidates if field.has_word("task", "scale")]
    has_question = any(field.is_named("question") for field in (*state, *fields))
    for group in (
        [field for field in fields if "class" in field.header_cells],
        [field for field in fields if field.is_named("gold") and field.fill_rate > 0.5],
        [field for field in named if field.name in ("label", "labels")],
        named,
        [field for field in answers if field in fields and field.name == field.stem],
        [field for field in fields if _find_gold_pattern(field, _GOLD_PATTERNS[:2])],
        _find_solutions(fields, candidates) if has_question else [],
    ):
        if group:
            aliases = [field for field in (*named, *candidates) if _is_alias(field, group[0])]
            # A qualified name, such as `entailment_label`, implies that the table can have other labels.
            is_qualified = group is named and all(field.name.endswith("_label") for field in named)
            others = [field for field in likely if is_qualified and field.has_word("scale")]
            group = _drop_aliases([*group, *aliases, *others])
            return group if len(group) == 1 or all(map(_is_label_candidate, group)) else []
    if len(votes := [field for field in fields if field.is_named("vote") and field.word_count < 4]) > 1:
        summaries = {*likely, *(field for field in candidates if field.vocabulary <= votes[0].vocabulary)}
        return [] if summaries - set(votes) else votes
    if len(flags) > 4:
        flags = [field for field in flags if field.is_numeric == flags[len(flags) // 2].is_numeric]
    if len(flags) > 2:
        return [] if set(likely if len(flags) > 4 else candidates) - set(flags) else flags
    # A category beside a free-text output may describe the task instead of being its label.
    outputs = [field for field in fields if field.is_named("output") and field not in candidates]
    are_ratings = len(candidates) > 1 and all(_is_similar(field, candidates[0]) for field in candidates)
    if outputs and not are_ratings and all(field.is_named("facet") for field in likely):
        return outputs if len(outputs) == 1 and not candidates else []
    others = [field for field in fields if field not in (*candidates, longest) and not field.is_named("id")]
    if longest and len(others) == 1 and not candidates:
        return others if _is_short_answer(others[0], longest) else []
    numeric = [field for field in candidates if field.is_numeric and not field.is_boolean]
    is_compact = all(field.path and not field.is_list for field in candidates)
    is_compact = is_compact and len(set(map(_is_continuous, numeric))) < 2
    if others:
        is_dependent = any(first.is_determinant_of(second) for first, second in permutations(candidates, 2))
        are_texts = all(not field.is_numeric or _is_metadata(field) for field in others)
        is_compact = is_compact and are_texts and not (likely or numeric or is_dependent)
    labels = _select_by_profile(candidates, likely, is_compact)
    # If no name indicates a label, a column such as `author` fits as well as any other.
    alternatives = [field for field in metadata if 1 < len(field.vocabulary) < 11 and not field.is_numeric]
    is_ambiguous = any(not field.is_determinant_of(label) for field in alternatives for label in labels)
    is_ambiguous |= bool(metadata) and any(label.is_named("detail") for label in labels)
    return [] if is_ambiguous and not likely and (len(labels) == 1 or is_compact) else labels


def _get_text_rank(field: Field) -> tuple[bool, float]:
    """Return a sort key whose maximum is the main text: the longest field that is not a class or an id."""
    is_text = field.has_word("input") or not (_is_label_candidate(field) or field.is_named("id"))
    return is_text and not field.is_numeric, field.word_count


def _find_solutions(fields: Sequence[Field], candidates: Sequence[Field]) -> list[Field]:
    """Return the fields that answer a question, unless one of `candidates` could be a judgment of them."""
    solutions = [field for field in fields if field.is_named("solution") and max(map(len, field.rows)) == 1]
    scalars = [field for field in candidates if field not in solutions and not field.is_list]
    return solutions if all(field.is_named("facet") or field.name == "task" for field in scalars) else []


def _is_short_answer(field: Field, text: Field) -> bool:
    """Return whether `field` has a few words for each long `text`, and is not its id, title or metadata."""
    has_role = _is_metadata(field) or field.has_word("input") or field.is_named("detail", "subject")
    is_excluded = has_role or field.is_list or field.is_unique
    has_words = fmean(bool(re.fullmatch(r"[^\d_@/]+", cell)) for cell in field.cells) > 0.9
    return has_words and field.word_count < 4 and text.word_count > 8 and not is_excluded


def get_label_rank(field: Field) -> tuple[bool, bool, bool]:
    """Return a sort key that is lowest for plausible labels, and highest for prose, counts and spans."""
    has_name = field.has_word("task", "scale", "derived") or field.is_named("output")
    has_many_integers = field.has_only(r"\d+") and len(field.counts) > 11 and not has_name
    is_count_or_span = has_many_integers or field.is_named("statistic") or field.name == "span"
    is_implausible = is_count_or_span or field.fill_rate < 0.5 or _is_prose(field)
    return is_implausible, not has_name, not field.is_categorical


def _is_label_candidate(field: Field) -> bool:
    has_name = field.has_word("task") and not field.is_named("output")
    has_repeats = len(field.counts) < 0.8 * field.counts.total()
    is_tag_list = field.is_list and (field.is_named("facet") or (has_name and has_repeats))
    return (field.is_categorical or is_tag_list or _is_continuous(field)) and not _is_prose(field)


def _is_prose(field: Field) -> bool:
    """Return whether the distinct values of `field` are sentences, which are never classes."""
    separator = _infer_separator(field.vocabulary)
    return _are_sentences([label for value in field.counts for label in value.split(separator)])


def _are_sentences(labels: Collection[str]) -> bool:
    return sum(len(label.split()) for label in labels) > _MAX_LABEL_WORD_COUNT * len(labels)


def check_enum(name: str, counts: dict[str, int], field: Field | None) -> None:
    """Raise unless the labels of a head, given with their row counts, are plausible as classes."""
    # A short file may have only one row for most classes.
    is_declared = not field or field.class_names or field.is_named("label") or field.has_word("task")
    are_singletons = list(counts.values()).count(1) > max(6, sum(counts.values()) / 2)
    if len(counts) < 2 or _are_sentences(counts) or (are_singletons and not is_declared):
        cause = "fewer than 2 distinct labels" if len(counts) < 2 else "free text, not classes"
        raise GoldspecError(f"{quote_value(name)} has {cause}. Select another column with --labels.")


def _select_by_profile(candidates: Sequence[Field], likely: Sequence[Field], is_compact: bool) -> list[Field]:
    """Select among `candidates`, of which `likely` have label names. `is_compact`: all can be heads."""
    # A target or an aspect is an input if another column says what holds for it.
    subjects = [field for field in candidates if field.is_named("subject") and not field.is_numeric]
    likely = [field for field in likely if field not in subjects] or likely
    candidates = [field for field in candidates if field.fill_rate > 0.5 and field.word_count < 6]
    unnamed = [field for field in _drop_aliases([*likely, *candidates]) if field not in likely]
    if likely:
        is_small = is_compact and len(unnamed) < 3 and len(likely) > 1
        # Small counts resemble any rating, so integers are not compared.
        comparable = [field for field in likely if not field.is_numeric or _is_continuous(field)]
        similar = [field for field in unnamed if any(_is_similar(field, other) for other in comparable)]
        labels = _drop_aliases([*likely, *(unnamed if is_small else similar)])
        return sorted(labels, key=lambda field: field.index)
    are_similar = all(_is_similar(field, unnamed[0]) for field in unnamed)
    return unnamed if are_similar or (is_compact and len(unnamed) <= _MAX_UNNAMED_HEAD_COUNT) else []


def _is_similar(first: Field, second: Field) -> bool:
    """Return whether the fields share most values, or are real and are proportions or share a word."""
    are_proportions = all(field.has_only(r"0\.\d+|[01](\.0)?|.*e-\d+") for field in (first, second))
    are_siblings = are_proportions or set(first.name.split("_")) & set(second.name.split("_"))
    if are_siblings and _is_continuous(first) and _is_continuous(second):
        return True
    return len(first.vocabulary & second.vocabulary) >= 0.6 * len(first.vocabulary | second.vocabulary)


def _are_synonyms(fields: Sequence[Field]) -> bool:
    """Return whether `fields` are numbered columns of accepted answers, the later ones optional."""
    are_answers = all(field.is_named("answer") and field.stem == fields[0].stem for field in fields)
    return are_answers and not fields[0].is_categorical and fields[-1].fill_rate < 0.9


def _is_metadata(field: Field) -> bool:
    is_date = field.has_only(r"\d{1,4}[-/]\d\d?[-/]\d.*")
    has_name = field.has_word("metadata") or field.has_ancestor_word("metadata")
    return is_date or field.is_named("id", "rater") or (has_name and not field.has_word("task"))


def _is_alias(first: Field, second: Field) -> bool:
    is_informative = (first.is_categorical or first.is_named("label")) and first.word_count < 5
    return is_informative and first.is_determinant_of(second) and second.is_determinant_of(first)


def _drop_aliases(fields: Sequence[Field]) -> list[Field]:
    """Keep one of the fields that encode the same label, preferring label names to their indexes."""
    kept: list[Field] = []
    for field in sorted(dict.fromkeys(fields), key=lambda field: field.is_numeric and not field.class_names):
        if not any(_is_alias(field, other) for other in kept):
            kept.append(field)
    return sorted(kept, key=fields.index)


def _is_tags(field: Field) -> bool:
    tags = {tag.lower() for value in field.class_names or field.counts for tag in value.split()}
    return "o" in tags and len(tags) > 1 and all(re.fullmatch(_TAG, tag) for tag in tags)


def _is_continuous(field: Field) -> bool:
    if not field.is_numeric or field.is_list or field.class_names:
        return False
    fractions = [value for value in field.vocabulary if re.search(r"\.\d*[1-9]", value)]
    has_many_values = len(field.counts) > 11 and (field.has_word("scale") or bool(fractions))
    return has_many_values or any(not re.search(r"\.50*$", value) for value in fractions)


def _find_gold_pattern(field: Field, patterns: Sequence[str]) -> str | None:
    cells = [cell for cell in field.cells[:200] if cell]
    matches = (pattern for pattern in patterns if cells and all(re.search(pattern, cell) for cell in cells))
    return next(matches, None)


def infer_heads(labels: Sequence[Field], fields: Sequence[Field], location: str) -> dict[str, Keys]:
    """Return the keys of each head by name. Under `labels` or `votes` are its fields."""
    rows = list(zip(*(field.cells for field in labels), strict=True))
    if len(labels) > 1 and _are_synonyms(labels):
        return {"answer": {"type": "text", "normalize": "squad", "labels": labels}}
    if len(labels) > 1 and all(field.is_named("vote") for field in labels):
        # Raters sometimes agree, whereas a row's first and second labels are equal only as padding.
        pairs = (pair for row in rows for pair in combinations(row, 2))
        if any(first == second and first in labels[0].counts for first, second in pairs):
            return {"label": {"type": "choice", "votes": labels, "mode": "majority"}}
        columns = format_list([field.column for field in labels])
        raise LabelSlotsError(f"{columns} are several labels of one row, not votes. Join them into a column")
    if len(labels) > 1 and all(field.is_boolean for field in labels):
        label_counts = [sum(cell.lower().startswith(("1", "t")) for cell in row) for row in rows]
        return {"label": {"labels": labels} | _infer_cardinality(label_counts)}
    names = [field.name if re.fullmatch(r"[a-z]\w*", field.name) else "label" for field in labels]
    heads = {}
    for number, (name, field) in enumerate(zip(names, labels, strict=True), 1):
        head = {"labels": [field]} | infer_head(field, fields, location)
        if field.vocabulary == {"true", "false"} and not field.is_list:
            head["type"] = "noul"
        if head["type"] == "number" and field.is_list and field.column == ".".join(field.path):
            head["labels"] = [replace(field, column=f"${''.join(map(format_path_segment, field.path))}[0]")]
        if field.vocabulary & set(field.header_cells):
            raise GoldspecError(f"{location}: a label equals a column type. Delete the rows of column types.")
        is_typed = head["type"] in ("noul", "number")
        markers = find_missing_markers(field.counts, field) if is_typed else list(field.header_cells)
        if markers := [marker for marker in markers if marker != "-1"]:
            head["missing"] = markers
        heads[name if names.count(name) == 1 else f"{name}_{number}"] = head
    return heads


def infer_head(field: Field, fields: Sequence[Field], location: str) -> Keys:
    """Return the type of the head whose golds are in `field`, and the keys that parse them."""
    if field.is_spans or (field.is_list and _is_tags(field)):
        return {"type": "entities"}
    is_ragged = len(set(map(len, field.rows))) > 1 and field.is_categorical
    tokens = find_tokens(field, fields) if is_ragged else None
    if tokens and field.is_numeric:
        columns = f"tokens: {quote_value(tokens.column)}, labels: {quote_value(field.column)}"
        raise GoldspecError(
            f"{location}: {quote_value(field.column)} has a tag per token, as indexes without names. "
            "Write a policy with these keys, and list your tags in index order:",
            f"  upstream.columns: {{{columns}}}",
            "  upstream.names: [O, B-PER, I-PER]",
            "  head.type: entities",
        )
    if tokens or _is_tags(field):
        raise GoldspecError(
            f"{location}: {quote_value(field.column)} has a tag per token. An entities head needs a list of "
            "BIO tags per sentence."
        )
    if "[?@" in str(field.column) and field.is_named("answer") and max(map(len, field.matches)) > 1:
        raise GoldspecError(
            f"{location}: a chat has several replies. Save the last reply as the label column, "
            "and the earlier messages as another column."
        )
    if field.has_word("scale") and not field.is_numeric and field.has_only(r"-?\d+(,\d+)?"):
        return {"type": "number", "decimal": ","}
    if not field.is_categorical and (pattern := _find_gold_pattern(field, _GOLD_PATTERNS)):
        golds = (match[1].strip() for cell in field.cells if (match := re.search(pattern, cell)))
        is_number = all(re.fullmatch(NUMBER, gold) for gold in golds)
        return {"type": "number" if is_number else "text", "gold_pattern": pattern}
    if _is_open_ended(field):
        if field.is_counts:
            raise GoldspecError(
                f"{location}: the keys of {quote_value(field.column)} vary by row. If they are options, "
                "save them as a list column, and the correct one as another column."
            )
        if field.is_numeric and all(len(set(row)) < 2 for row in field.rows):
            return {"type": "number"}
        has_unanswerable = field.fill_rate < 1 and any(other.name == "answer_start" for other in fields)
        return {"type": "text", "normalize": "squad"} | ({"unlabeled": ""} if has_unanswerable else {})
    has_rater_name = re.search("annotat|rater|worker|vote|responses|judg", str(field.column).lower())
    counts = (count for row in field.matches for value in row for count in value.values())
    if (field.is_list and has_rater_name) or (field.is_counts and any(count > 1 for count in counts)):
        return {"type": "choice", "mode": "majority"}
    if sum(len(set(row)) < len(row) for row in field.rows) * 2 > len(field.rows):
        raise GoldspecError(
            f"{location}: {quote_value(field.column)} repeats labels within a row. If they are votes, write "
            'a policy with "mode: majority". If each labels one element of a list, "explode" that list.'
        )
    if field.is_list or field.is_counts:
        rows = (row for row, matches in zip(field.rows, field.matches, strict=True) if matches)
        return _infer_cardinality([len(set(row)) for row in rows])
    separator = _infer_separator(field.vocabulary)
    label_counts = [len(cell.strip(separator).split(separator)) for cell in field.cells if cell]
    if separator == "__label__":
        label_counts = [cell.count(separator) for cell in field.cells]
    return _infer_cardinality(label_counts) | ({} if separator == "," else {"separator": separator})


def _is_open_ended(field: Field) -> bool:
    """Return whether the golds in `field` are numbers or texts, as opposed to a fixed set of labels."""
    value_count = len(field.counts)
    is_repetitive = value_count * 2 <= field.counts.total()
    if field.class_names or _is_continuous(field) or _is_prose(field):
        return not field.class_names
    if field.is_named("answer", "output", "gold") or "answer" in field.name:
        is_class_name = bool(re.search("label|class|^target$", field.name))
        max_count = 1000 if is_class_name else 10 if field.is_numeric else 200
        is_small = field.is_categorical and field.word_count < 2 and not field.is_list
        return value_count > max_count or not (is_repetitive or is_small)
    if field.is_numeric and not field.is_list:
        index_count = sum(str(index) in field.counts for index in range(value_count))
        is_sparse = index_count * 2 < value_count or field.is_unique
        return is_sparse and value_count > (50 if is_repetitive else 10)
    is_class_name = (field.is_named("label") or field.has_word("task")) and not field.is_counts
    is_short = (field.word_count <= 4 or field.is_list) and value_count <= 1000
    has_compounds = _infer_separator(field.vocabulary) in ("__label__", ";", "#")
    return not (field.is_categorical or has_compounds or (is_short and (is_class_name or value_count < 3)))


def find_tokens(tags: Field, fields: Sequence[Field]) -> Field | None:
    """Return the list field with the most distinct words among those that have an item per tag."""
    lists = [field for field in fields if field.is_list and field is not tags and not field.is_numeric]
    lists = [field for field in lists if fmean(map(eq, map(len, field.rows), map(len, tags.rows))) > 0.9]
    return max(lists, key=lambda field: (field.has_word("input"), len(field.counts)), default=None)


def _infer_cardinality(label_counts: Sequence[int]) -> Keys:
    """A choice head drops the rows that lack exactly one label, which is acceptable for up to 5% of them."""
    is_multilabel = sum(count != 1 for count in label_counts) * 20 > len(label_counts)
    return {"type": "set", "mode": "all"} if is_multilabel else {"type": "choice"}


def _infer_separator(cells: Collection[str]) -> str:
    """Return a separator whose tokens repeat or occur as whole cells, unlike the comma in "Yes, often"."""
    if cells and all(cell.startswith("__label__") for cell in cells):
        return "__label__"
    for separator in ";|#,":
        compound_cells = [cell for cell in cells if separator in cell.strip(separator)]
        tokens = [token for cell in compound_cells for token in cell.split(separator)]
        is_prose = separator == "," and any(token.startswith(" ") for token in tokens)
        is_in_names = is_prose or (separator == "#" and len(compound_cells) == len(cells))
        counts = Counter(map(str.strip, tokens)).items()
        matches = [count for token, count in counts if token in cells or (count > 1 and not is_in_names)]
        if sum(matches) * 2 >= len(tokens) > 0:
            return separator
    return "|" if any("," in cell for cell in cells) else ","


def find_missing_markers(counts: Counter[str], field: Field) -> list[str]:
    """Return the labels in `counts` that mean no label, as opposed to a sign, a region or a language."""
    markers = {label for label in counts if label.casefold() in MISSING_MARKERS}
    labels = counts.keys() - markers
    if "+" in labels:
        markers -= {"-", "--"}
    if all(re.fullmatch("[A-Z]{2,5}", label) for label in labels) and 2 in map(len, labels):
        markers -= {"NA"}
    codes = {label for label in labels if re.fullmatch(r"[a-z]{2,3}([-_]\w+)?", label)}
    if len(codes) * 2 > len(labels) and ("lang" in field.name or len(codes) > 10 or codes & {"en", "eng"}):
        markers -= {"nan", "na"}
    if {"-1", "0", "1", "2"} <= labels and "-2" not in labels and counts["-1"] * 20 < counts.total():
        markers.add("-1")
    return sorted(markers | find_outliers(counts, field.cells) | set(field.header_cells))


def infer_level_order(labels: Sequence[str], field: Field) -> list[str] | None:
    """Return `labels` in ascending order if they are ordinal, or None if they are nominal."""
    labels_by_key = {" ".join(split_words(label)): label for label in labels}
    # Three-way sentiment is conventionally scored as nominal classes.
    if len(labels) < 3 or labels_by_key.keys() == {"negative", "neutral", "positive"}:
        return None
    if all(re.fullmatch(r"-?\d+(\.\d+)?([ _]stars?)?", label) for label in labels):
        levels = sorted(labels, key=lambda label: float(re.split("[ _]", label)[0]))
        is_likert = levels in (list("12345"), ["-2", "-1", "0", "1", "2"]) and not field.has_word("task")
        is_graded = "star" in levels[0] or ("sentiment" in field.name and len(levels) > 3)
        return levels if is_likert or is_graded or field.has_word("scale") else None
    scale = next((scale for scale in CONVENTIONS["ordinal_scales"] if labels_by_key.keys() <= set(scale)), ())
    levels = [labels_by_key[key] for key in scale if key in labels_by_key]
    return levels if len(levels) == len(labels) else None
