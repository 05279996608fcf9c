"""Read a task's sources into row tables, and resolve its heads from the rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from goldspec.config.errors import raise_policy_errors
from goldspec.config.labels import get_upstream_references
from goldspec.config.policy import Policy
from goldspec.errors import GoldspecError, format_list, format_suggestion, quote_value
from goldspec.heads.base import Head
from goldspec.pipeline.task import Task
from goldspec.sources.columns.roles import SourceTable, open_sources
from goldspec.sources.reader import Reader
from goldspec.sources.resolvers.parts import ResolvedSource
from goldspec.sources.targets import TargetContext
from goldspec.table.row_table import Progress, RowTable
from goldspec.text.names import STANDARD_SPLITS, index_by_key, sort_splits


def read_upstream(
    task: Task, sources: Sequence[ResolvedSource], progress: Progress
) -> tuple[Task, dict[str, RowTable]]:
    """Return the resolved task and each head's rows. Splits and declared labels are checked first."""
    policy, head_tasks = task.policy, task.head_tasks
    list_splits = partial(_list_splits, policy, sources)
    # The values of a split column are known only after reading.
    if all(source.columns.split is None for source in policy.sources):
        list_splits({split for source in sources for split in source.parts})
    files = open_sources(policy, sources, {name: head_task.policy for name, head_task in head_tasks.items()})
    contexts = {name: _create_contexts(head_task, files[name]) for name, head_task in head_tasks.items()}
    tables = Reader(policy, contexts, list_splits, progress).read_rows()
    heads = {
        name: _resolve_head(head_task, files[name], tables[name]) for name, head_task in head_tasks.items()
    }
    return replace(task, heads=heads), tables


def _create_contexts(task: Task, files: Sequence[SourceTable]) -> list[TargetContext]:
    """Validate the label names that `files` declare, and return a one-head `task`'s context for each."""
    policy = task.policy
    names = task.get_declared_names([file.names for file in files])
    if names != task.get_declared_names():
        raise_policy_errors(
            policy.document.locate_errors(task.resolve(names).validate_targets(has_data=False))
        )
    known_labels = index_by_key(
        [
            *_list_file_labels(files),
            *get_upstream_references(policy),
            *policy.get_references("gold"),
            *(policy.config.map or ()),
            *(label for source in policy.sources for label in source.unlabeled or ()),
        ]
    )
    return [
        TargetContext(task.head, policy, file, file.create_resolver(known_labels), task.cell_type)
        for file in files
    ]


def _resolve_head(task: Task, files: Sequence[SourceTable], rows: RowTable) -> Head:
    names = task.get_declared_names([file.names for file in files])
    if task.cell_type == "number":
        # The mode derives the labels from the numbers.
        return task.head.resolve(task.policy, names)
    return task.head.resolve_from_rows(task.policy, rows, names, _list_file_labels(files))


def _list_file_labels(files: Sequence[SourceTable]) -> list[str]:
    return list(index_by_key(name for file in files for name in file.names or ()).values())


def _list_splits(
    policy: Policy, sources: Sequence[ResolvedSource], upstream_splits: Collection[str]
) -> list[str]:
    """Return `upstream_splits` and those of `holdout`, and check the policy's references to them."""
    holdout_splits = policy.get("holdout", {})
    if holdout_splits and "train" not in upstream_splits:
        raise GoldspecError(
            f"{policy.get_location('holdout')}: holdout divides train, not "
            f"{format_list(sorted(upstream_splits))}. "
            "Read it as train: write files: {train: PATH}, or splits: {train: test}."
        )
    for split in holdout_splits:
        if split in upstream_splits:
            location = policy.get_location("holdout", split)
            raise GoldspecError(f"{location}: holdout makes new splits, but {quote_value(split)} exists.")
    splits = sort_splits({*upstream_splits, *holdout_splits})
    if len({split.casefold() for split in splits}) < len(splits):
        location = policy.get_location("upstream")
        raise GoldspecError(f"{location}: the splits {format_list(splits)} must differ in more than case.")
    # A local copy may lack some of the splits that the policy samples.
    optional_splits = STANDARD_SPLITS if any(source.origin == "copy" for source in sources) else ()
    raise_policy_errors(
        policy.document.locate_error(
            path,
            f"{path[0]} lists {quote_value(name)}, which is not a split.{format_suggestion(name, splits)}",
            "upstream",
            "holdout",
        )
        for name, namespace, path in policy.document.references
        if namespace == "split" and name not in (*splits, *optional_splits)
    )
    return splits
