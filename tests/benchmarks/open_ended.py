"""Benchmark scoring a text head against a plain SQuAD-style script, and scoring a number head.

python tests/benchmarks/open_ended.py [text] [number]
"""

import sys
from pathlib import Path

from timing import GOLDSPEC, main, make_data, print_comparison, time_command

SCORE = [*GOLDSPEC, "score", "p.yaml", "predictions.jsonl", "--json"]


def build_policy(directory, labels, head):
    upstream = f"{{files: questions.jsonl, columns: {{id: id, state: question, labels: {labels}}}}}"
    (directory / "p.yaml").write_text(f"upstream: {upstream}\nhead: {head}\n")
    print(f"\nbuild | {time_command([*GOLDSPEC, 'build', 'p.yaml'], directory)}")


def measure_text(directory):
    make_data(directory, "short_answers", 500_000)
    build_policy(directory, "answers", "{type: text, normalize: squad}")
    script = [
        sys.executable,
        Path(__file__).with_name("peer_squad.py"),
        "questions.jsonl",
        "predictions.jsonl",
    ]
    print_comparison("500,000 short answers", {"goldspec": SCORE, "Plain script": script}, directory, 3)


def measure_number(directory):
    make_data(directory, "numbers", 100_000)
    build_policy(directory, "answer", "{type: number}")
    print_comparison("100,000 numbers", {"goldspec": SCORE}, directory, 3)


if __name__ == "__main__":
    main(measure_text, measure_number)
