"""Benchmark every feature on synthetic tables, by command and from Python. Print a Markdown table.

python tests/benchmarks/features.py [ROWS...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from timing import GOLDSPEC, compile_goldspec, make_data, time_command

FILES = {"train": "train.parquet", "test": "test.parquet"}


def make_policy(files=FILES, columns=(), head=(), read_options=(), **keys):
    columns = {"id": "id", "state": "text", "labels": "label", **dict(columns)}
    return {
        "upstream": {"files": files, "columns": columns, **dict(read_options)},
        "head": {"max_choices": 1000, **dict(head)},
        **keys,
    }


VOTES = {"labels": "votes"}
SPANS = {"columns": {"spans": "spans"}, "head": {"attributes": ["Food", "Gap"]}}
LINE = r"(?P<id>\S+) (?P<label>\S+) (?P<text>.*)"
BANDS = {"low": {"below": 0.4}, "high": {"at_least": 0.6}}
POLICIES = {
    "strict": make_policy(),
    "hierarchical": make_policy(columns=VOTES, mode="hierarchical"),
    "agree": make_policy(columns=VOTES, mode="agree", map={"x": ["a", "b", "c"], "y": "*"}),
    "majority": make_policy(columns=VOTES, mode="majority"),
    "majority-by-id": make_policy("votes.parquet", VOTES, mode="majority"),
    "threshold": make_policy(columns={"labels": "value"}, mode={"name": "threshold", "bands": BANDS}),
    "weighted": make_policy("votes.parquet", {**VOTES, "rater": "rater"}, mode="weighted"),
    "near_leaks": make_policy(near_leaks="drop"),
    "corrections": make_policy(corrections="decisions.csv"),
    "set": make_policy(columns=VOTES, head={"type": "set"}),
    "score-head": make_policy(head={"type": "score"}, enum=list("abcdefg")),
    "options": make_policy(columns={"options": ["label", "votes", "many"], "labels": "letter"}),
    "JSONPath": make_policy("rows.json", {"labels": "$.label"}),
    "confidence": make_policy(columns={"confidence": "value"}, confidence={"label": 0.6}),
    "cap": make_policy(cap={"train": 100}),
    "holdout": make_policy(holdout={"validation": 0.1}),
    "leaks": make_policy(leaks="drop", duplicates="drop", conflicts="drop"),
    "1000-labels": make_policy(columns={"labels": "many"}, mode="hierarchical"),
    "non-Latin": make_policy(columns={"state": "other"}),
    "spans": make_policy(**SPANS),
    "corpus": make_policy("test.parquet", corpus={"file": "rows.csv", "id": "id", "text": "text"}),
    "small": make_policy("first.parquet"),
    "json-array": make_policy("rows.json"),
    "xlsx": make_policy("rows.xlsx"),
    "lines": make_policy("lines.txt", read_options={"format": "lines", "pattern": LINE}),
    "parallel": make_policy({"test": {column: f"{column}.txt" for column in ("id", "text", "label")}}),
    "ragged": make_policy("rows.csv", read_options={"ragged": True}),
    "zip": make_policy("rows.zip"),
    "tar.gz": make_policy("rows.tar.gz"),
    "text-files": make_policy("texts", {"id": "$file", "labels": "$folder"}, read_options={"format": "text"}),
    **{target: make_policy(exports=[target]) for target in ("huggingface", "inspect", "lm-eval", "typevet")},
    "frameit": make_policy(**SPANS, exports=["frameit"]),
}

# Each value is a command line and the equivalent Python call.
WORKLOADS = {
    f"build {name}": (f"build {name}.yaml", f"convert('{name}.yaml').write()")
    for name in POLICIES
    if name != "small"
} | {
    "check": ("check strict.yaml", "check('strict.yaml')"),
    "check text-files": ("check text-files.yaml", "check('text-files.yaml')"),
    "init": ("init rows.csv", "init('rows.csv')"),
    "explain": ("explain strict.yaml r7", "explain('strict.yaml', 'r7')"),
    "diff": ("diff strict.yaml majority.yaml", "diff('strict.yaml', 'majority.yaml')"),
    "score": ("score strict.yaml answers.csv", "score('strict.yaml', 'answers.csv')"),
    "score 1000-labels": ("score 1000-labels.yaml many.csv", "score('1000-labels.yaml', 'many.csv')"),
    "score set": ("score set.yaml answers.csv", "score('set.yaml', 'answers.csv')"),
    "compare": (
        "compare strict.yaml majority.yaml --run answers.csv --run run0.jsonl",
        "compare(['strict.yaml', 'majority.yaml'], ['answers.csv', 'run0.jsonl'])",
    ),
    "review": ("review small.yaml --json", "review('small.yaml')"),
    "score spans": (
        "score spans.yaml spans.jsonl --match fuzzy",
        "score('spans.yaml', 'spans.jsonl', match='fuzzy')",
    ),
}
WARM_CALL_SCRIPT = """import time, goldspec
goldspec.{call}
start = time.perf_counter()
goldspec.{call}
print(time.perf_counter() - start)"""


def measure_workloads(row_count, directory):
    make_data(directory, "synthetic", row_count)
    make_data(directory, "runs", 1)
    for name, keys in POLICIES.items():
        (directory / f"{name}.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    for command, call in WORKLOADS.values():
        cold = time_command([*GOLDSPEC, *command.split()], directory)
        warm = subprocess.check_output(
            [sys.executable, "-c", WARM_CALL_SCRIPT.format(call=call)], cwd=directory
        )
        yield f"{cold.seconds:.2f} | {float(warm):.2f} | {cold.megabytes:,.0f}"


if __name__ == "__main__":
    compile_goldspec()
    sizes, columns = list(map(int, sys.argv[1:])) or [10_000, 1_000_000], []
    for size in sizes:
        with tempfile.TemporaryDirectory() as temporary:
            columns.append(list(measure_workloads(size, Path(temporary))))
    print("| Workload |", " | ".join(f"{size:,} rows: command, s | Python, s | MB" for size in sizes), "|")
    print("| --- |" + " ---: |" * 3 * len(sizes))
    for name, *cells in zip(WORKLOADS, *columns, strict=True):
        print(f"| {name} |", " | ".join(cells), "|")
