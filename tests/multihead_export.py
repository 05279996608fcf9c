"""A policy with four heads, groups and missing golds, for the tests of its exports."""

import yaml

_COLUMNS = ("id", "thread", "text", "intent", "urgency", "is_spam", "tags")
_ROWS = [
    ("1", "x", "one.", "billing", "1", "yes", "a,b"),
    ("2", "x", "two.", None, "2", "no", "[]"),
    ("3", "y", "three.", "shipping", None, "no", None),
]
_HEAD_TYPES = {"intent": "choice", "urgency": "score", "is_spam": "noul", "tags": "set"}


def write_multihead_policy(project, target, **head_overrides):
    """Write p.yaml, which exports to `target`. An override of None removes that head."""
    heads = {name: {"type": head_type, "labels": name} for name, head_type in _HEAD_TYPES.items()}
    file = project.write("test.jsonl", [dict(zip(_COLUMNS, row, strict=True)) for row in _ROWS])
    values = {
        "upstream": {"files": file, "columns": {"id": "id", "group": "thread", "state": "text"}},
        "heads": {name: head for name, head in (heads | head_overrides).items() if head},
        "exports": [target],
    }
    return project.write("p.yaml", yaml.safe_dump(values, sort_keys=False))
