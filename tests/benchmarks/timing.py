"""Shared benchmark helpers: input data and process timing."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import goldspec

GOLDSPEC = [sys.executable, "-m", "goldspec"]
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float

    def __str__(self):
        return f"{self.seconds:.2f} s | {self.megabytes:,.0f} MB"


def get_data_directory():
    if "GOLDSPEC_DATA" not in os.environ:
        sys.exit("Set GOLDSPEC_DATA to the directory that holds go_emotions and go_emotions_hub.")
    return Path(os.environ["GOLDSPEC_DATA"]).resolve()


def compile_goldspec():
    """Precompile goldspec, as the installed libraries that it is compared with are."""
    compileall.compile_dir(Path(goldspec.__file__).parent, quiet=1)


def time_command(command, directory):
    """Time `command` in `directory`. The memory is the peak of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=directory, env=os.environ | OFFLINE, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return Timing(time.perf_counter() - start, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def time_interleaved(commands, directory, round_count):
    """Return median timings. Interleave `commands`, so that machine load affects them equally."""
    runs = {name: [] for name in commands}
    for _ in range(round_count):
        for name, command in commands.items():
            shutil.rmtree(directory / "out", ignore_errors=True)
            runs[name].append(time_command(command, directory))
    return {
        name: Timing(*map(statistics.median, zip(*timings, strict=True))) for name, timings in runs.items()
    }


def make_data(directory, *arguments):
    """Run make_data.py in a subprocess, because a child inherits its parent's peak memory."""
    time_command([sys.executable, Path(__file__).with_name("make_data.py"), *arguments], directory)


def print_comparison(title, commands, directory, round_count):
    timings = time_interleaved(commands, directory, round_count)
    first = next(iter(timings.values())).seconds
    print(f"\n| {title} | Time | Peak memory | Relative time |\n| --- | ---: | ---: | ---: |")
    for name, timing in timings.items():
        print(f"| {name} | {timing} | {timing.seconds / first:.1f} |", flush=True)
    return timings


def main(*benchmarks):
    """Run the `benchmarks` named on the command line, or all, each in a temporary directory."""
    compile_goldspec()
    by_name = {benchmark.__name__.removeprefix("measure_"): benchmark for benchmark in benchmarks}
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as temporary:
            by_name[name](Path(temporary))
