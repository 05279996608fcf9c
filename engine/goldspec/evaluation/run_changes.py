"""List the rows that changed between the first run of a comparison and each other run."""

from collections.abc import Iterator, Mapping
from typing import TypedDict

from goldspec.evaluation.changed_rows import RowExample, describe_rows, find_changed_ids
from goldspec.evaluation.scored_rows import ScoredRows


class ChangedRows(TypedDict):
    count: int
    examples: list[RowExample]


class RunChanges(TypedDict):
    """The changes from `reference` to `run`. `head` is None unless several heads are scored."""

    policy: str
    head: str | None
    reference: str
    run: str
    regressed: ChangedRows
    improved: ChangedRows


def iter_run_changes(runs: Mapping[str, ScoredRows], max_count: int) -> Iterator[RunChanges]:
    """Yield the changes of each run and head, with up to `max_count` examples in each direction."""
    (reference_name, first_run), *other_runs = runs.items()
    for name, run in other_runs:
        for head in run.heads or [None]:
            scored, reference = (run.heads[head], first_run.heads[head]) if head else (run, first_run)
            regressed, improved = (
                ChangedRows(count=len(ids), examples=describe_rows(ids[:max_count], scored, reference))
                for ids in find_changed_ids(scored, reference)
            )
            yield RunChanges(
                policy=run.build.name,
                head=head,
                reference=reference_name,
                run=name,
                regressed=regressed,
                improved=improved,
            )
