"""The reference page and its chart. Both are rendered from the task and the manifest, never from rows."""

from pathlib import Path
from typing import Any

from goldspec.artifacts.manifest import (
    PAGE_FILENAME,
    Manifest,
    SplitStatistics,
    format_signature,
    get_chart_name,
    select_head,
)
from goldspec.artifacts.writer import UNBUILT_PAGE_MARKER
from goldspec.config.claim import Claim
from goldspec.config.labels import WILDCARD, LabelSpace, get_prune_reasons
from goldspec.config.policy import Policy
from goldspec.heads import require_categorical
from goldspec.heads.base import Head
from goldspec.pipeline.description import describe_plan
from goldspec.pipeline.task import Task
from goldspec.stages import REASONS, Plan
from goldspec.text.markdown import escape_markdown
from goldspec.text.names import get_default_split
from goldspec.text.normalization import normalize_name
from goldspec.text.rendering import render_template

_TEMPLATES = Path(__file__).with_name("templates")
_SOURCE_KEYS = ("name", "hub", "config", "revision", "license", "citation", "splits")


def render_page_files(task: Task, manifest: Manifest | None) -> dict[str, bytes]:
    """Return the page and each head's label chart by file name. A chart needs `manifest` and labels."""
    policy, context = task.policy, _build_context(task, manifest)
    template = _TEMPLATES / "reference.md.j2"
    if policy.config.template:
        template = policy.resolve_path("template", policy.config.template)
    page = render_template(template, context).encode(errors="replace")
    if manifest is None:
        return {PAGE_FILENAME: page + b"\n" + UNBUILT_PAGE_MARKER}
    charts = {
        head["chart"]: render_template(_TEMPLATES / "labels.svg.j2", context | head, markup=True).encode()
        for head in context["heads"].values()
        if head["enum"]
    }
    return {PAGE_FILENAME: page, **charts}


def _build_context(task: Task, manifest: Manifest | None) -> dict[str, Any]:
    """Return the template variables, which docs/outputs.md defines."""
    policy, splits = task.policy, manifest["splits"] if manifest else {}
    provenances = manifest["sources"] if manifest else [None] * len(policy.sources)
    policy_claims = [
        Claim(escape_markdown(claim.claim), claim.allowed, escape_markdown(claim.note))
        for claim in policy.config.claims
    ]
    heads = {}
    for index, (name, head_task) in enumerate(task.head_tasks.items()):
        plan = [entry for entry in head_task.plan if not (task.is_multihead and entry[0].is_record_level)]
        claims = [*head_task.head.claims, *([] if task.is_multihead else policy_claims)]
        heads[name] = {
            **_build_head_context(head_task, manifest and select_head(manifest, name)),
            **_describe_steps(plan, claims),
            **({"reasons": REASONS} if task.is_multihead else {}),
            "chart": get_chart_name(index if task.is_multihead else None),
        }
    if task.is_multihead:
        record = _describe_steps(task.plan, policy_claims) | {"splits": splits, "reasons": REASONS}
        record |= {"label_section": None, "examples": [], "alternatives": {}}
    else:
        [record] = heads.values()
    return {
        "name": policy.name,
        "about": policy.config.about,
        "notes": policy.config.notes,
        "sources": [
            {key: getattr(source, key) for key in _SOURCE_KEYS} | {"read": provenance}
            for source, provenance in zip(policy.sources, provenances, strict=True)
        ],
        "fields": manifest["state"] if manifest else [str(field) for field, _ in policy.sources[0].state],
        **record,
        "record": record,
        "heads": heads,
        "is_multihead": task.is_multihead,
        "required": policy.required_heads,
        "measured": manifest is not None,
        "scored_split": get_default_split(splits) if splits else None,
        "signatures": {split: format_signature(manifest, split) for split in splits if manifest},
        "corpus": manifest.get("corpus") if manifest else None,
    }


def _describe_steps(plan: Plan, other_claims: list[Claim]) -> dict[str, Any]:
    claims = [*(claim for _, step in plan for claim in step.claims), *other_claims]
    return {
        "rules": [step.description for _, step in plan if step.description],
        "claims": [claim._asdict() for claim in sorted(claims, key=lambda claim: not claim.allowed)],
    }


def _build_head_context(task: Task, manifest: Manifest | None) -> dict[str, Any]:
    head, labels = task.head, task.head.get_label_space()
    splits = manifest["splits"] if manifest else {}
    return {
        "head": dict(task.policy.config.head or ()) | {"question": head.config.question},
        **head.get_page_context(),
        "mode": task.mode_name,
        "upstream_labels": labels.names,
        "names_known": labels.is_declared,
        "enum": labels.enum,
        "descriptions": labels.descriptions,
        "members": labels.merged,
        "pruned": {
            gold: [name for name in labels.names if labels.golds[name] == gold] for gold in labels.pruned
        },
        "prune_reasons": _group_by_prune_reason(task.policy, labels),
        **describe_plan(task),
        "splits": {split: {**splits[split], **_compute_baselines(head, splits[split])} for split in splits},
        "signatures": {split: format_signature(manifest, split) for split in splits if manifest},
        "alternatives": manifest["alternatives"] if manifest else {},
    }


def _group_by_prune_reason(policy: Policy, labels: LabelSpace) -> dict[str, list[str]]:
    """Map each reason in `prune` to the pruned labels that it covers."""
    reasons = {normalize_name(label): reason for label, reason in get_prune_reasons(policy).items()}
    groups: dict[str, list[str]] = {}
    for label in labels.pruned:
        if reason := reasons.get(normalize_name(label), reasons.get(WILDCARD)):
            groups.setdefault(reason, []).append(label)
    return groups


def _compute_baselines(head: Head, statistics: SplitStatistics) -> dict[str, object]:
    """Return a split's `majority` and `trivial` variables, which are None without kept rows or labels."""
    label_counts, row_count = statistics["labels"], statistics["kept"]
    if not (row_count and label_counts):
        return {"majority": None, "trivial": None}
    label = max(label_counts, key=label_counts.__getitem__)
    baseline = require_categorical(head, "a baseline").compute_trivial_baseline(
        label_counts, row_count, statistics.get("chance")
    )
    metric = head.get_metric(baseline["metric"])
    return {
        "majority": {"label": label, "share": label_counts[label] / row_count},
        "trivial": {
            **baseline,
            "shown": metric.format_value(baseline["value"]),
            "of": "" if metric.key == "accuracy" else metric.title,
        },
    }
