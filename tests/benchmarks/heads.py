"""Benchmark a build with three heads, with and without missing golds, against the same build with one.

python tests/benchmarks/heads.py
"""

import yaml
from timing import GOLDSPEC, main, make_data, print_comparison

HEADS = {
    "intent": {"labels": "intent"},
    "urgency": {"type": "score", "labels": "urgency"},
    "is_spam": {"type": "noul", "labels": "is_spam"},
}
SPARSE_HEADS = HEADS | {name: HEADS[name] | {"labels": f"sparse_{name}"} for name in ("urgency", "is_spam")}


def measure_heads(directory):
    make_data(directory, "tickets", 1_000_000)
    columns = {"id": "id", "state": "text", "split": "split"}
    policies = {
        "one": {"upstream": {"files": "tickets.csv", "columns": columns | HEADS["intent"]}, "head": {}},
        "three": {"upstream": {"files": "tickets.csv", "columns": columns}, "heads": HEADS},
        "three_sparse": {"upstream": {"files": "tickets.csv", "columns": columns}, "heads": SPARSE_HEADS},
    }
    for name, policy in policies.items():
        (directory / f"{name}.yaml").write_text(yaml.safe_dump(policy, sort_keys=False))
    commands = {name: [*GOLDSPEC, "build", f"{name}.yaml", "--out", "out"] for name in policies}
    print_comparison("Heads on 1,000,000 rows", commands, directory, 5)


if __name__ == "__main__":
    main(measure_heads)
