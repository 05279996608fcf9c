"""Any combination of stages builds, including the reference page."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldspec
from helpers import COLUMNS, read_json_lines

NAMES = ["a", "b", "c", "d"]
BANDS = {name: {"at_least": index, "below": index + 1} for index, name in enumerate(NAMES)}
MODES = ["strict", "agree", "majority", "hierarchical", {"name": "threshold", "bands": BANDS}]
OTHER_KEYS = {
    "holdout": {"held": 0.4},
    "confidence": {"label": 0.5},
    "neutral": {"label": "a", "colabel": "keep"},
    "map": {"b": ["c"]},
    "prune": ["d"],
    "unknown": "drop",
    "conflicts": "drop",
    "duplicates": "drop",
    "leaks": "drop",
    "cap": {"train": "smallest"},
    "sample": {"test": 3},
}


@pytest.mark.slow
@given(st.sampled_from(MODES), st.sets(st.sampled_from(list(OTHER_KEYS))))
def test_every_stage_combination_writes_each_row_once(project, mode, keys):
    rows = [{"text": f"text {index % 17}", "label": index % 4, "sure": index % 5 / 4} for index in range(40)]
    files = {"train": project.write("a.jsonl", rows[:30]), "test": project.write("b.jsonl", rows[30:])}
    upstream = {"names": NAMES, "columns": COLUMNS | {"confidence": "sure"}}
    policy = project.write_policy(
        files, upstream, mode=mode, **{key: OTHER_KEYS[key] for key in sorted(keys)}
    )
    directory = goldspec.convert(policy).write()
    written = [row["id"] for file in directory.glob("*.jsonl") for row in read_json_lines(file)]
    assert len(set(written)) == len(written) == 40
    assert goldspec.check(policy) == []
