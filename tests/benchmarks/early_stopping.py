"""Count the requests that `run --stop-early` sends to a loopback endpoint, including those in flight.

GOLDSPEC_DATA=DIRECTORY python tests/benchmarks/early_stopping.py [loss] [equal]
"""

import json
import random
import re
import statistics
import sys
from collections import Counter
from pathlib import Path

from timing import get_data_directory, main

import goldspec

sys.path.append(str(Path(__file__).parents[1]))
from loopback import make_completion, serve_endpoint

SEEDS = range(20)


def run_replay(directory, rows, reference, answers, seed, margin=None):
    """Serve `answers` to the questions of `rows`, and return the request count and the gate's outcome."""
    lines = [
        {"id": f"r{index}", "question": f"[row {index}] {question}", "answer": gold}
        for index, (question, gold) in enumerate(rows)
    ]
    (directory / "test.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (directory / "p.yaml").write_text(
        "upstream: {files: test.jsonl, columns: {id: id, state: question, labels: answer}}\n"
        f"head: {{type: text, normalize: squad}}\nseed: {seed}\n"
    )
    build = goldspec.convert(directory / "p.yaml")
    reference = {f"r{index}": answer for index, answer in enumerate(reference)}

    def get_reply(prompt):
        return make_completion(answers[int(re.search(r"\[row (\d+)\]", prompt)[1])])

    with serve_endpoint(get_reply) as server:
        rule = {"reference": reference, "margin": margin}
        summary = goldspec.run(
            build, "m", server.url, f"seed{seed}", to=directory, schema=False, stop_early=True, **rule
        )
    return len(server.requests), "passed" if goldspec.gate(build, summary["path"], **rule) else "failed"


def print_counts(title, results):
    counts, outcomes = zip(*results, strict=True)
    print(
        f"{title}: median {statistics.median(counts):,.0f} requests, from {min(counts):,} to "
        f"{max(counts):,}; gate: {dict(Counter(outcomes))}",
        flush=True,
    )


def measure_loss(directory):
    paths = [get_data_directory() / f"nq_open/{system}.jsonl" for system in ("R2D2", "DPR")]
    r2d2, dpr = ([json.loads(line) for line in path.read_text("utf-8").splitlines()] for path in paths)
    rows, reference = [(row["question"], row["answer"]) for row in r2d2], [row["prediction"] for row in r2d2]
    dpr_answers = {row["question"]: row["prediction"] for row in dpr}
    answers = [dpr_answers[question] for question, _ in rows]
    results = [run_replay(directory, rows, reference, answers, seed) for seed in SEEDS]
    print_counts(f"DPR against R2D2, {len(rows):,} rows", results)


def measure_equal(directory, row_count=4729):
    """Both models have the same score, and each is the only correct one on 2.5% of the rows."""
    rows, count, results = [("Which?", ["right"])] * row_count, round(0.025 * row_count), []
    for seed in SEEDS:
        pairs = [("right", "wrong"), ("wrong", "right")] * count + [("wrong", "wrong")] * 900
        pairs += [("right", "right")] * (row_count - len(pairs))
        random.Random(seed).shuffle(pairs)
        results.append(run_replay(directory, rows, *zip(*pairs, strict=True), seed, margin=0.02))
    print_counts(f"An equal model with --margin 0.02, {row_count:,} rows", results)


if __name__ == "__main__":
    main(measure_loss, measure_equal)
