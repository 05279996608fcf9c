"""Benchmark weighted votes, near leaks and review against specialized libraries.

GOLDSPEC_DATA=DIRECTORY python tests/benchmarks/gold.py [votes] [near_leaks] [review]
"""

import sys
from pathlib import Path

from timing import GOLDSPEC, get_data_directory, main, make_data, print_comparison

PEER = [sys.executable, Path(__file__).with_name("peer_gold.py")]


def write_policy(directory, text):
    (directory / "p.yaml").write_text(text + "\nhead: {max_choices: 100}")


def measure_votes(directory):
    make_data(directory, "votes", 1_000_000)
    columns = "{id: task, state: task, labels: label, rater: worker}"
    write_policy(directory, f"upstream: {{files: votes.csv, columns: {columns}}}\nmode: weighted")
    commands = {"goldspec": [*GOLDSPEC, "build", "p.yaml", "--out", "out"], "crowd-kit": [*PEER, "votes"]}
    print_comparison("1,000,000 votes", commands, directory, 3)


def measure_near_leaks(directory):
    write_policy(directory, "upstream: {columns: {id: id, state: text, labels: label}}\nnear_leaks: drop")
    sizes = {"varied": 100_000, "template": 100_000, "similar": 100_000, "million": 1_000_000}
    for name, rows in sizes.items():
        make_data(directory, "texts", name.replace("million", "varied"), rows, name)
    commands = {
        f"goldspec, {name}": [*GOLDSPEC, "build", "p.yaml", "--data", name, "--out", "out"] for name in sizes
    }
    print_comparison(
        "Near leaks", commands | {"datasketch, varied": [*PEER, "near_leaks", "varied"]}, directory, 1
    )


def measure_review(directory):
    file = get_data_directory() / "banking77/train.csv"
    write_policy(directory, f"upstream: {{files: {file}, columns: {{state: text, labels: category}}}}")
    commands = {"goldspec": [*GOLDSPEC, "review", "p.yaml", "--json"], "cleanlab": [*PEER, "review", file]}
    print_comparison("Review of 10,003 rows and 77 labels", commands, directory, 1)


if __name__ == "__main__":
    main(measure_votes, measure_near_leaks, measure_review)
