"""Load a policy, and report all of its errors together."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from goldspec.artifacts.manifest import Manifest
from goldspec.config.document import Document, read_document
from goldspec.config.errors import LocatedError, raise_policy_errors
from goldspec.config.head_policies import project_document, validate_head_selection
from goldspec.config.label_checks import LABEL_KEYS
from goldspec.config.policy import Policy
from goldspec.config.validation_errors import format_validation_errors
from goldspec.config.yaml_loader import compose_file, compose_mapping, find_policy, list_bundled_files
from goldspec.heads import list_types_by_key
from goldspec.integrations import EXPORTS
from goldspec.pipeline.task import Task
from goldspec.workflows.policy_model import build_policy_model

PolicyLike = Policy | str | os.PathLike[str]


def bundled() -> list[Policy]:
    """Return the policies that ship with goldspec."""
    return [load(name) for name in list_bundled_files()]


def load(policy: PolicyLike | Mapping[str, object], name: str = "policy") -> Policy:
    """Load and validate a policy.

    Args:
        policy: A path, a bundled policy's name, a loaded policy, or a dict of a policy's keys.
        name: The name of a policy that is given as a dict.

    Raises:
        GoldspecError: With every error in the policy.
    """
    if isinstance(policy, Policy):
        return policy
    root = (
        compose_mapping(policy, Path(f"{name}.yaml"))
        if isinstance(policy, Mapping)
        else compose_file(find_policy_file(policy))
    )
    type_specific_keys = [key for key, types in list_types_by_key().items() if len(types) == 1]
    return validate_document(read_document(root, build_policy_model(), {"head": type_specific_keys}))


def find_policy_file(policy: PolicyLike) -> Path:
    if isinstance(policy, Policy):
        return policy.document.file
    return find_policy(policy if isinstance(policy, str) else Path(policy))


def validate_document(document: Document) -> Policy:
    """Validate `document`. Cross-key checks run on the valid keys even if other keys are invalid."""
    model, invalid_keys = build_policy_model(), set[str]()
    errors = list(document.errors)
    try:
        config = model.model_validate(document.values)
    except ValidationError as error:
        for key, located_error in format_validation_errors(document, error):
            invalid_keys.add(key)
            errors.append(located_error)
        if invalid_keys & {"upstream", "heads"}:
            raise_policy_errors(errors)
        values = {key: value for key, value in document.values.items() if key not in invalid_keys}
        values |= {"head": {}} if "head" in invalid_keys else {}
        references = [reference for reference in document.references if reference.path[0] in values]
        document = replace(document, values=values, references=references)
        config = model.model_validate(values)
    if selection_errors := document.locate_errors(validate_head_selection(document.values)):
        raise_policy_errors(errors + selection_errors)
    head_documents = {name: project_document(document, name) for name in document.values.get("heads", ())}
    head_policies = {
        name: Policy(head, model.model_validate(head.values)) for name, head in head_documents.items()
    }
    task = Task.from_policy(Policy(document, config, head_policies))
    errors += task.validate_config()
    if invalid_keys.isdisjoint(LABEL_KEYS):
        errors += _validate_resolved_task(task, has_data=False)
    raise_policy_errors(errors)
    return task.policy


def check_resolved_task(task: Task) -> None:
    """Raise if the labels resolved from the data are invalid for the heads or exports of `task`."""
    raise_policy_errors(_validate_resolved_task(task, has_data=True))


def _validate_resolved_task(task: Task, has_data: bool) -> Iterator[LocatedError]:
    document = task.policy.document
    for head_task in task.head_tasks.values():
        yield from head_task.policy.document.locate_errors(head_task.validate_targets(has_data))
    for index, name in enumerate(task.policy.config.exports):
        for cause in EXPORTS[name].validate(task):
            yield document.locate_error(
                ("exports", index), f"cannot export {name}: {cause}.", "head", *LABEL_KEYS
            )


def restore_task(policy: Policy, manifest: Manifest | None) -> Task:
    """Resolve `policy` with the labels in `manifest`. Without one, a data-dependent enum is empty."""
    task, heads = Task.from_policy(policy), {}
    for name, head_task in task.head_tasks.items():
        if manifest is None:
            is_known = head_task.get_declared_names() is not None or head_task.policy.config.enum
            heads[name] = head_task.head if is_known else head_task.head.clear_targets()
        else:
            entry = manifest["heads"][name]
            names = entry["upstream_labels"]
            heads[name] = (
                head_task.resolve(names) if entry["names_known"] else head_task.resolve(None, names)
            ).head
    return replace(task, heads=heads)
