"""The policy digest, which is used to detect a stale build.

Existing manifests store it, so its input must not change: the policy's raw values, normalized as below.
"""

from typing import Any

from goldspec.artifacts.manifest import FORMAT
from goldspec.artifacts.migrations import select_digest_head_keys
from goldspec.config.field_types import as_list
from goldspec.digests import compute_digest
from goldspec.integrations import EXPORTS
from goldspec.pipeline.task import Task
from goldspec.text.rendering import read_template

_HEAD_KEYS: dict[str, object] = {
    "type": None,
    "name": None,
    "question": None,
    "positive": None,
    "max_choices": None,
    "attributes": [],
}
_SHORTHAND_KEYS = {"mode": "name", "near_leaks": "rule", "corrections": "file"}
_KEYS_WITH_PROSE = ("enum", "prune")


def compute_policy_digest(task: Task, manifest_format: int = FORMAT) -> str:
    """Hash every key that can change a file that the manifest lists, except `prompt`.

    No fixture depends on `prompt`, so an exported task records its own digest of it.
    """
    policy, exports = task.policy, sorted(set(task.policy.config.exports))
    digests = [
        _compute_head_digest(head_task, exports, manifest_format) for head_task in task.head_tasks.values()
    ]
    if not task.is_multihead:
        return digests[0]
    cap = policy.get("cap") and [policy.get("cap"), policy.config.seed]
    return compute_digest([digests, policy.required_heads, cap])


def _compute_head_digest(task: Task, exports: list[str], manifest_format: int) -> str:
    policy = task.policy
    exported_prose = {EXPORTS[name].included_prose for name in exports} - {"nothing"}
    values: dict[str, object] = {}
    for stage, _ in task.stage_configs:
        if value := policy.get(stage.key, stage.get_default(task.head)):
            has_unused_prose = (
                stage.key in _KEYS_WITH_PROSE and isinstance(value, dict) and not exported_prose
            )
            values[stage.key] = list(value) if has_unused_prose else _expand_shorthand(stage.key, value)
    if any(stage.is_seeded for stage, _ in task.stage_configs):
        values["seed"] = policy.config.seed
    ignored_source_keys = () if "page" in exported_prose else ("license", "citation")
    if "page" in exported_prose:
        values |= {key: policy.get(key) for key in ("about", "notes", "claims")}
        if policy.config.template:
            values["template"] = read_template(policy.resolve_path("template", policy.config.template))
    upstream = [
        {key: value for key, value in source.items() if key not in ignored_source_keys}
        for source in as_list(policy.get("upstream"))
    ]
    # An unset key is omitted, so that adding a key to the policy model makes no stored build stale.
    head_values = {key: value for key, value in task.head.config if value is not None}
    head = select_digest_head_keys(_HEAD_KEYS | head_values | {"max_choices": None}, manifest_format)
    return compute_digest([policy.name, upstream, head, values, policy.get("corpus"), exports])


def _expand_shorthand(key: str, value: Any) -> object:
    if key not in _SHORTHAND_KEYS:
        return value
    items = [{_SHORTHAND_KEYS[key]: item} if isinstance(item, str) else item for item in as_list(value)]
    return items if key == "corrections" else items[0]
