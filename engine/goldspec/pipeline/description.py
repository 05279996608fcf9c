"""The rules, drop reasons and worked examples that the reference page shows."""

from collections.abc import Sequence

import polars as pl

from goldspec.heads.base import Head
from goldspec.pipeline.executor import trace_cases
from goldspec.pipeline.task import Task
from goldspec.stages import REASONS, Plan
from goldspec.stages.modes import MODE
from goldspec.table.row_table import IS_KEPT, VOTES_SCHEMA, build_cases


def describe_plan(task: Task) -> dict[str, object]:
    """Return the page's template variables that come from the stages."""
    # If the mode reads numbers, the other stages' examples, which are labels, are not valid rows.
    example_steps = [step for stage, step in task.plan if task.cell_type != "number" or stage is MODE]
    examples = dict.fromkeys(
        tuple(example) for step in example_steps for example in step.examples if example and all(example)
    )
    # A step that needs all the data cannot run on examples, and no example can run without the mode.
    runnable_plan = [(stage, step) for stage, step in task.plan if not step.add_columns]
    can_run_examples = (
        examples
        and task.head.has_fixed_labels
        and task.head.get_label_space().enum
        and any(stage is MODE for stage, _ in runnable_plan)
    )
    return {
        "reads": task.cell_type,
        "rules": [step.description for _, step in task.plan if step.description],
        "reasons": {reason: REASONS[reason] for _, step in task.plan for reason in step.drops},
        "examples": _run_examples(list(examples), runnable_plan, task.head) if can_run_examples else [],
    }


def _run_examples(examples: Sequence[Sequence[str]], plan: Plan, head: Head) -> list[dict[str, object]]:
    votes = [(case, label, 1) for case, labels in enumerate(examples) for label in labels]
    *_, (_, cases) = trace_cases(
        build_cases(pl.DataFrame(votes, VOTES_SCHEMA, orient="row"), len(examples)), plan
    )
    results = cases.select(head.cast_gold(pl.when(IS_KEPT).then("gold")), "reason").to_dicts()
    return [{"labels": labels, **result} for labels, result in zip(examples, results, strict=True)]
