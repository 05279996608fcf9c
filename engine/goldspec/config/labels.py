"""The label space: upstream's labels, the gold that each maps to, and the enum."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from goldspec.config.field_types import as_list
from goldspec.config.policy import Policy
from goldspec.text.names import index_by_key
from goldspec.text.normalization import normalize_name

WILDCARD = "*"


@dataclass(frozen=True)
class LabelSpace:
    """The labels of one head.

    Attributes:
        names: Upstream's labels.
        is_declared: Whether `names` is declared by upstream, as opposed to inferred from rows and the policy.
        golds: The gold of each upstream label after `map`.
        descriptions: The description of each label of the `enum` that has one.
    """

    names: tuple[str, ...] = ()
    is_declared: bool = False
    golds: Mapping[str, str] = field(default_factory=dict)
    pruned: tuple[str, ...] = ()
    enum: tuple[str, ...] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return index_by_key(self.golds)

    def get_spelling(self, label: str) -> str:
        """Return upstream's spelling of a `label` that the policy names."""
        return self._names_by_key.get(normalize_name(label), label)

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The upstream labels that map to each label of the enum."""
        members: dict[str, list[str]] = {gold: [] for gold in self.enum}
        for name in self.names:
            members.get(self.golds[name], []).append(name)
        return members

    @property
    def merged(self) -> dict[str, list[str]]:
        """The `members` of each label that `map` creates or extends."""
        return {gold: names for gold, names in self.members.items() if names not in ([], [gold])}


def build_label_space(
    policy: Policy, names: Sequence[str] | None, observed: Iterable[str] = ()
) -> LabelSpace:
    """Return the labels under `policy`, given upstream's declared `names`, if any, and those `observed`."""
    explicit_enum, observed = policy.config.enum or {}, sorted(observed)
    upstream = tuple(names if names is not None else observed or _list_implied_names(policy))
    golds_by_key = index_by_key([*explicit_enum, *(policy.config.map or ()), *upstream, *observed])

    def get_gold_spelling(gold: str) -> str:
        return golds_by_key.get(normalize_name(gold), gold)

    renamings = get_renamings(policy)
    golds = {
        label: get_gold_spelling(renamings.get(key) or renamings.get(WILDCARD) or label)
        for key, label in index_by_key([*upstream, *observed, *get_upstream_references(policy)]).items()
    }
    pruned = [get_gold_spelling(label) for label in get_prune_reasons(policy) if label != WILDCARD]
    if has_prune_wildcard(policy) and explicit_enum:
        pruned = list(
            dict.fromkeys([*pruned, *(gold for gold in golds.values() if gold not in explicit_enum)])
        )
    default_enum = [gold for gold in dict.fromkeys(golds[name] for name in upstream) if gold not in pruned]
    enum = explicit_enum or (default_enum if names is not None else sorted(default_enum))
    descriptions = {label: text for label, text in enum.items() if text} if isinstance(enum, dict) else {}
    return LabelSpace(upstream, names is not None, golds, tuple(pruned), tuple(enum), descriptions)


def get_upstream_references(policy: Policy) -> list[str]:
    return [label for label in policy.get_references("upstream") if label != WILDCARD]


def get_prune_reasons(policy: Policy) -> dict[str, str | None]:
    """Return each entry of `prune` with its reason, which is None unless `prune` is a mapping."""
    prune = policy.config.prune
    return prune if isinstance(prune, dict) else dict.fromkeys(as_list(prune))


def has_prune_wildcard(policy: Policy) -> bool:
    return WILDCARD in get_prune_reasons(policy)


def get_renamings(policy: Policy) -> dict[str, str]:
    """Return `map` by normalized old label. A target maps to itself, so the wildcard skips it."""
    label_map = policy.config.map or {}
    return index_by_key(label_map) | {normalize_name(old): new for new in label_map for old in label_map[new]}


def _list_implied_names(policy: Policy) -> list[str]:
    """Return the upstream labels that the policy's references imply."""
    excluded_keys = {*index_by_key(policy.config.map or ()), WILDCARD}
    unmapped = [gold for gold in policy.get_references("gold") if normalize_name(gold) not in excluded_keys]
    return sorted(index_by_key([*get_upstream_references(policy), *unmapped]).values())
