"""Validation of the labels that a policy references."""

from collections.abc import Iterator

from goldspec.config.document import ConfigErrors, KeyPath
from goldspec.config.labels import WILDCARD, LabelSpace, get_renamings, has_prune_wildcard
from goldspec.config.policy import Policy
from goldspec.errors import find_closest_name, format_list, format_suggestion, quote_value
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

LABEL_KEYS = ("upstream", "map", "prune", "enum")
"""The top-level keys that define the label space."""


def validate_label_references(policy: Policy, labels: LabelSpace, has_data: bool) -> ConfigErrors:
    """Yield the errors in the policy's labels. Without declared names, some checks need `has_data`."""
    suggested_labels: set[str | None] = set()
    if labels.is_declared or has_data:
        for label, path, choices in _find_unknown_references(policy, labels):
            suggested_labels.add(find_closest_name(label, choices))
            conflicting_keys: tuple[str, ...] = (
                LABEL_KEYS if labels.get_spelling(label) in labels.names else ("upstream", "map")
            )
            cause = _explain_unknown_reference(label, labels, choices)
            yield path, f"{path[0]} lists {quote_value(label)}, {cause}", *conflicting_keys
    for index, label in enumerate(labels.pruned):
        if label in labels.enum:
            path = ("prune", label if isinstance(policy.config.prune, dict) else index)
            yield path, f"{quote_value(label)} is in both enum and prune. Keep it in one.", "enum"
    assigned_golds = {*labels.enum, *labels.pruned, *suggested_labels}
    golds = dict.fromkeys(labels.golds[name] for name in labels.names if name not in suggested_labels)
    if labels.is_declared and (unassigned := [gold for gold in golds if gold not in assigned_golds]):
        remedy = f"Add {'it' if len(unassigned) == 1 else 'each'} to one of them."
        origin = "upstream" if set(unassigned) <= set(labels.names) else "after map, the data"
        yield (
            ("enum",),
            f"{origin} has {format_list(unassigned)}, in neither enum nor prune. {remedy}",
            *LABEL_KEYS,
        )


def _find_unknown_references(policy: Policy, labels: LabelSpace) -> Iterator[tuple[str, KeyPath, list[str]]]:
    """Yield each label that is not in its namespace, with its path and the namespace's labels."""
    names, golds = list(labels.names), [labels.golds[name] for name in labels.names]
    # Under prune "*", a misspelt label of the enum would be pruned silently, so it must occur in the data.
    if not labels.is_declared and policy.config.enum and not has_prune_wildcard(policy):
        implied_names, implied_golds = _list_implied_labels(policy, labels)
        names, golds = names + implied_names, golds + implied_golds
    namespaces = {
        "upstream": index_by_key(names),
        "gold": index_by_key(golds),
        "enum": index_by_key(labels.enum),
    }
    for label, namespace, path in policy.document.references:
        is_wildcard = label == WILDCARD and path[0] in ("map", "prune")
        if namespace in namespaces and normalize_name(label) not in namespaces[namespace] and not is_wildcard:
            yield label, path, list(namespaces[namespace].values())


def _list_implied_labels(policy: Policy, labels: LabelSpace) -> tuple[list[str], list[str]]:
    """Return the upstream labels and golds that a written enum implies, since the rows may lack some."""
    label_map, renamings = policy.config.map or {}, get_renamings(policy)
    mapped_names, map_targets = (
        [name for names in label_map.values() for name in names],
        index_by_key(label_map),
    )
    written_golds = [*labels.enum, *labels.pruned]
    if WILDCARD in renamings:
        # Exclude likely misspellings: the wildcard would silently match the intended label.
        unmapped_names = [name for name in labels.names if normalize_name(name) not in renamings]
        names = [name for name in mapped_names if not find_closest_name(name, unmapped_names)]
        return names, [gold for gold in written_golds if normalize_name(gold) in map_targets]
    renamed_keys = renamings.keys() - map_targets.keys()
    return [*mapped_names, *written_golds], [
        gold for gold in written_golds if normalize_name(gold) not in renamed_keys
    ]


def _explain_unknown_reference(label: str, labels: LabelSpace, choices: list[str]) -> str:
    name = labels.get_spelling(label)
    if name not in labels.names:
        return f"which upstream does not have.{format_suggestion(label, choices)}"
    if labels.golds[name] in labels.pruned and normalize_name(labels.golds[name]) == normalize_name(name):
        return "which is pruned."
    return f"which map renames to {quote_value(labels.golds[name])}. Use the new name."
