"""Helpers that write small policies and tables, and run goldspec on them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
import xxhash
import yaml

import goldspec
from goldspec.cli import main

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "goldspec"]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
COLUMNS = {"state": "text", "labels": "label"}
WITH_ID = {"id": "id", **COLUMNS}


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, directory, capsys):
        self.directory, self._capsys = directory, capsys

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def write_policy(self, files="test.jsonl", upstream=(), name="p", **keys):
        source = {"files": files, "columns": COLUMNS, **dict(upstream)}
        values = {
            "upstream": {key: value for key, value in source.items() if value is not None},
            "head": {},
            **keys,
        }
        if "heads" in keys:
            del values["head"]
        return self.write(f"{name}.yaml", yaml.safe_dump(values, sort_keys=False))

    def write_labels(self, cells, upstream=(), **keys):
        """Write a policy with a test split that has one row for each label cell in `cells`."""
        rows = [{"text": f"text {index}", "label": cell} for index, cell in enumerate(cells)]
        return self.write_policy(self.write("test.jsonl", rows), upstream, **keys)

    def write_splits(self, upstream=(), rows=(), **keys):
        """Write a policy and its data, where `rows` is `{split: [(text, label), ...]}`."""
        files = {
            split: self.write(f"{split}.jsonl", [{"text": text, "label": label} for text, label in pairs])
            for split, pairs in dict(rows).items()
        }
        return self.write_policy(files, upstream, **keys)

    def run(self, *arguments):
        """Run the command line in this process."""
        self._capsys.readouterr()
        with (
            patch.object(sys, "argv", ["goldspec", *map(str, arguments)]),
            pytest.raises(SystemExit) as exit_info,
        ):
            main()
        return CommandResult(exit_info.value.code, *self._capsys.readouterr())

    def spawn(self, *arguments, **options):
        process = subprocess.run(
            [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
        )
        return CommandResult(process.returncode, process.stdout, process.stderr)

    def read_files(self, directory="generated"):
        root = self.directory / directory
        return {
            path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
        }


def generate_id(text, split="test"):
    """Return the documented id of a row whose source has no id column."""
    return f"{split}-{xxhash.xxh3_64_hexdigest(text.encode())}"


def build_policy(policy):
    """Write the build of `policy`, and return its manifest."""
    conversion = goldspec.convert(policy)
    conversion.write()
    return conversion.manifest


def get_row_outcomes(policy, split="test", data=None):
    """Return each row's gold, or `!reason`, in upstream order."""
    conversion = goldspec.convert(policy, data)
    outcomes = {row["id"]: next(iter(row["expected"].values())) for row in conversion.fixtures(split)}
    outcomes |= {row["id"]: f"!{row['reason']}" for row in conversion.dropped() if row["split"] == split}
    rows = conversion.converted.rows
    return [outcomes[row_id] for row_id in rows.select(rows.table.filter(split=split), "id")["id"]]


def get_text_gold_pairs(policy, data=None):
    """Return the text and gold of each test fixture."""
    return [
        (row["state"]["text"], row["expected"]["label"])
        for row in goldspec.convert(policy, data).fixtures("test")
    ]


def get_error_message(function, *arguments, **options):
    with pytest.raises(goldspec.GoldspecError) as error_info:
        function(*arguments, **options)
    return str(error_info.value)


def read_json_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]
