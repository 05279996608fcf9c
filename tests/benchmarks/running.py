"""Benchmark `run` against Inspect on a zero-latency loopback endpoint, and `compare` on many large runs.

python tests/benchmarks/running.py [run] [memory] [compare]
"""

import os
import shutil
import sys
from pathlib import Path

from timing import GOLDSPEC, main, make_data, print_comparison, time_command

sys.path.append(str(Path(__file__).parents[1]))
from loopback import make_completion, serve_endpoint

POLICY = "upstream: {files: test.parquet, columns: {id: id, state: text, labels: label}}\nhead: {}\n"


def measure_run(directory):
    make_data(directory, "synthetic", 10_000)
    (directory / "p.yaml").write_text(POLICY + "exports: [inspect]")
    time_command([*GOLDSPEC, "build", "p.yaml"], directory)
    with serve_endpoint(lambda prompt: make_completion("ANSWER: A")) as server:
        os.environ |= {"LOCAL_BASE_URL": server.url, "LOCAL_API_KEY": "none", "OPENAI_API_KEY": "none"}
        task = (
            "eval generated/p/exports/inspect/task.py --model openai-api/local/m --display none --log-dir out"
        )
        commands = {
            "goldspec": [*GOLDSPEC, "run", "p.yaml", "--model", "m", "--base-url", server.url, "--to", "out"],
            "Inspect": [shutil.which("inspect"), *task.split()],
        }
        timings = print_comparison("2,000 rows", commands, directory, 1)
    print("\nCPU time:", ", ".join(f"{name} {timing.cpu_seconds:.2f} s" for name, timing in timings.items()))


def measure_memory(directory):
    print("\n| Rows | Time | Peak memory | CPU time |\n| --- | ---: | ---: | ---: |")
    for row_count in (10_000, 100_000):
        make_data(directory, "synthetic", 5 * row_count)
        (directory / "p.yaml").write_text(POLICY)
        time_command([*GOLDSPEC, "build", "p.yaml"], directory)
        with serve_endpoint(lambda prompt: make_completion("ANSWER: A")) as server:
            options = ["--model", "m", "--base-url", server.url, "--name", row_count]
            timing = time_command([*GOLDSPEC, "run", "p.yaml", *options], directory)
        print(f"| {row_count:,} | {timing} | {timing.cpu_seconds:.2f} s |", flush=True)


def measure_compare(directory):
    make_data(directory, "synthetic", 500_000)
    make_data(directory, "runs", 20)
    (directory / "p.yaml").write_text(POLICY)
    time_command([*GOLDSPEC, "build", "p.yaml"], directory)
    runs = [argument for index in range(20) for argument in ("--run", f"run{index}.jsonl")]
    print_comparison(
        "20 runs of 100,000 rows", {"goldspec": [*GOLDSPEC, "compare", "p.yaml", *runs]}, directory, 1
    )


if __name__ == "__main__":
    main(measure_run, measure_memory, measure_compare)
