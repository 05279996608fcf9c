"""Infer the options of multiple-choice questions, and how a label cell identifies the correct one."""

from collections.abc import Sequence

from goldspec.scaffold.init_options import Keys
from goldspec.scaffold.profile import Field
from goldspec.sources.columns.options import LETTERS


def find_options(fields: Sequence[Field]) -> tuple[list[Field], Field | None]:
    """Return one list field or a field per option, and the field with the options' keys, if any."""
    lists = [field for field in fields if sum(len(row) > 1 for row in field.rows) > 0.9 * len(field.rows)]
    if texts := [field for field in lists if field.is_named("options") and not field.is_named("gold")]:
        siblings = [field for field in lists if field.path[:-1] == texts[0].path[:-1] != ()]
        return texts[:1], next((field for field in siblings if field.name in ("label", "key", "id")), None)
    texts = sorted((field for field in fields if field.is_named("option")), key=lambda field: field.name)
    if len(fields) > 3 and not any(field.path for field in fields) and fields[-1].has_only("[a-j]"):
        texts = list(fields[-1 - max(len(fields[-1].vocabulary), len(fields) - 2) : -1])
    # Flags, votes and ratings can have such names too, so the names must also be consecutive.
    suffixes = "".join(field.name[-1:] for field in texts)
    is_sequence = any(sequence.startswith(suffixes) for sequence in ("abcdefghij", "0123456789", "123456789"))
    are_labels = all(field.is_boolean or (field.is_categorical and len(field.counts) < 6) for field in texts)
    is_filled = len(texts) > 1 and texts[1].fill_rate > 0.9
    return (texts if is_filled and is_sequence and not are_labels else []), None


def infer_label_encoding(options: Sequence[Field], keys: Field | None, labels: Field) -> Keys | None:
    """Return the source keys that map `labels` to `options`, or None unless exactly one mapping fits."""
    cells = zip(*(field.cells for field in options), strict=True)
    rows = options[0].rows if len(options) == 1 else list(cells)
    if sum(len(set(row)) > 1 for row in labels.rows) * 20 > len(labels.rows):
        return None
    letters = LETTERS[: max(map(len, rows))]
    if keys and _are_members(labels, keys.rows):
        return {"columns": {"option_keys": keys.column}}
    if labels.class_names or labels.vocabulary <= set(map(str.lower, letters)):
        return {}
    if _are_members(labels, rows):
        return {"columns": {"label_is": "text"}}
    indexes = labels.vocabulary - {"-1"}
    bases = [base for base in (0, 1) if indexes <= set(map(str, range(base, base + len(letters))))]
    return {"names": dict(enumerate(letters, bases[0]))} if len(bases) == 1 else None


def _are_members(labels: Field, rows: Sequence[Sequence[str]]) -> bool:
    pairs = zip(labels.cells, rows, strict=True)
    is_member = [cell in row for cell, row in pairs if cell.casefold() in labels.vocabulary]
    return sum(is_member) >= 0.9 * len(is_member) > 0
