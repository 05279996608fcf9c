"""Benchmark `goldspec build` against equivalent scripts, and on growing inputs.

GOLDSPEC_DATA=DIRECTORY python tests/benchmarks/peers.py [small] [large] [formats] [scale]
"""

import sys
from pathlib import Path

from timing import GOLDSPEC, get_data_directory, main, make_data, print_comparison, time_command

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
DATA = get_data_directory()
TRAIN = next((DATA / "go_emotions_hub").rglob("train*.parquet"))
NAMES = ",".join((DATA / "go_emotions/emotions.txt").read_text().split())


def make_build_command(data):
    return [*GOLDSPEC, "build", "go_emotions", "--data", data, "--out", "out"]


def make_commands(data, *processes):
    def make_script_command(style, count):
        return [sys.executable, SCRIPT_DIRECTORY / "peer_datasets.py", data, "out", NAMES, style, count]

    return {
        "goldspec": make_build_command(data),
        **{f"datasets on lists, {count} proc.": make_script_command("lists", count) for count in processes},
        f"datasets on Arrow, {processes[-1]} proc.": make_script_command("arrow", processes[-1]),
        "I/O lower bound": [sys.executable, SCRIPT_DIRECTORY / "peer_floor.py", data, "out"],
        "DuckDB": [sys.executable, SCRIPT_DIRECTORY / "peer_duckdb.py", data, "out", NAMES],
    }


def measure_small(directory):
    (directory / "all").mkdir()
    for file in TRAIN.parent.iterdir():
        (directory / "all" / f"{file.name.partition('-')[0]}.parquet").symlink_to(file)
    print_comparison("GoEmotions, 54,263 rows", make_commands("all", 2, 1), directory, 9)
    make_data(directory, "repeated", TRAIN, 1, 1, "once/train.parquet")
    print_comparison("43,410 rows", make_commands("once", 2, 1), directory, 9)

    sources = ["--data", f"twitter={DATA / 'dair_emotion'}", "--data", f"reddit={DATA / 'go_emotions'}"]
    time_command([*GOLDSPEC, "build", "vibe_check", *sources], directory)
    commands = {
        "build go_emotions": make_build_command(DATA / "go_emotions"),
        "score 6,590 predictions": [
            *GOLDSPEC,
            "score",
            "vibe_check",
            "generated/vibe_check/baseline/predictions.jsonl",
        ],
    }
    print(f"\nbaseline vibe_check | {time_command([*GOLDSPEC, 'baseline', 'vibe_check'], directory)}")
    print_comparison("Scoring", commands, directory, 9)


def measure_large(directory):
    make_data(directory, "repeated", TRAIN, 100, 1, "data/train.parquet")
    print_comparison("4,341,000 rows", make_commands("data", 2), directory, 3)


def measure_formats(directory):
    files = {extension: f"data/train.{extension}" for extension in ("parquet", "tsv", "csv", "jsonl")}
    make_data(directory, "repeated", TRAIN, 100, 1, *files.values())
    print_comparison(
        "4,341,000 rows from",
        {extension: make_build_command(file) for extension, file in files.items()},
        directory,
        3,
    )


def measure_scale(directory):
    sizes = {
        "4,341,000 rows": (100, 1),
        "43,410,000 rows": (1000, 1),
        "1,041,840 rows, texts 20 times as long": (24, 20),
    }
    for copies, text_repeats in sizes.values():
        make_data(directory, "repeated", TRAIN, copies, text_repeats, f"{copies}/train.parquet")
    print_comparison(
        "Scale", {name: make_build_command(copies) for name, (copies, _) in sizes.items()}, directory, 1
    )


if __name__ == "__main__":
    main(measure_small, measure_large, measure_formats, measure_scale)
