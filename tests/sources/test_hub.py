"""The real Hub clients, against a server on loopback."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import CommandResult, read_json_lines

OLD, NEW, PARQUET = "a" * 40, "b" * 40, "c" * 40
BRANCHES = {None: NEW, "refs/convert/parquet": PARQUET}
CARD = (
    b"---\nlicense: mit\nconfigs:\n- config_name: small\n"
    b"  data_files:\n  - {split: test, path: small/test-*}\n---\n"
)
# The clients read HF_ENDPOINT at import, which is slow, so all tests share one worker process.
WORKER_SCRIPT = """
import contextlib, io, json, os, sys
from goldspec.cli import main

for line in sys.stdin:
    directory, *sys.argv[1:] = json.loads(line)
    os.chdir(directory)
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            main()
        except SystemExit as error:
            status = error.code
    print(json.dumps([status, out.getvalue(), err.getvalue()]), flush=True)
"""


def make_parquet(text):
    features = {
        "text": {"dtype": "string", "_type": "Value"},
        "label": {"names": ["a", "b"], "_type": "ClassLabel"},
    }
    metadata, buffer = {"huggingface": json.dumps({"info": {"features": features}})}, io.BytesIO()
    pq.write_table(pa.table({"text": [text, "other"], "label": [0, 1]}, metadata=metadata), buffer)
    return buffer.getvalue()


def make_commit(text):
    return {"README.md": CARD, "small/test-00000-of-00001.parquet": make_parquet(text)}


def make_zip(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, f"text,label\nfirst of {name},a\nsecond of {name},b\n")
    return buffer.getvalue()


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.request_count += 1
        match = re.fullmatch(
            rf"(?:/api)?/datasets/{hub.repo}(?:/(revision|tree|resolve|paths-info)/([^/]+)/?(.*))?",
            urlparse(self.path).path,
        )
        if hub.status != 200 or not match:
            return self.send_body(b"{}", hub.status if match else 401)
        kind, revision, path = (group and unquote(group) for group in match.groups())
        if (sha := BRANCHES.get(revision, revision)) not in hub.commits:
            return self.send_error_code(404, "RevisionNotFound")
        files = hub.commits[sha]
        if kind == "tree":
            return self.send_tree(files, path, "recursive=true" in self.path.lower())
        if kind != "resolve":
            siblings = [{"rfilename": name} for name in files]
            return self.send_body(json.dumps({"id": hub.repo, "sha": sha, "siblings": siblings}).encode())
        if hub.gated_status and path != "README.md":
            return self.send_error_code(hub.gated_status, "GatedRepo")
        if path not in files:
            return self.send_error_code(404, "EntryNotFound")
        headers = {"X-Repo-Commit": sha, "ETag": hashlib.sha1(files[path]).hexdigest()}
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.send_body(files[path][int(part[1]) : int(part[2]) + 1], 206, headers)
        return self.send_body(files[path], headers=headers)

    do_HEAD = do_GET

    def send_tree(self, files, directory, recursive):
        prefix = f"{directory}/" if directory else ""
        names = {name[: end.start()] for name in files for end in re.finditer("/|$", name)}
        tree = [
            {"type": "file" if name in files else "directory", "path": name, "oid": "0"}
            | {"size": len(files.get(name, ""))}
            for name in sorted(names)
            if name.startswith(prefix) and (recursive or "/" not in name.removeprefix(prefix))
        ]
        return (
            self.send_body(json.dumps(tree).encode()) if tree else self.send_error_code(404, "EntryNotFound")
        )

    def send_error_code(self, status, code):
        self.send_body(b"{}", status, {"X-Error-Code": code})

    def send_body(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.home = tmp_path_factory.mktemp("hf")
        server.env = {
            **{key: value for key, value in os.environ.items() if not re.search("(?i)^HF_|proxy", key)},
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(server.home),
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-c", WORKER_SCRIPT], env=server.env, **pipes
        ) as server.worker:
            yield server
            server.worker.kill()
        server.shutdown()


@pytest.fixture
def hub(project, server):
    """Give each test its own dataset name, so that it starts with an empty cache."""

    def run_command(*arguments, offline=False):
        if offline:
            return project.spawn(*arguments, env=server.env | {"HF_HUB_OFFLINE": "1"})
        print(json.dumps([str(project.directory), *arguments]), file=server.worker.stdin, flush=True)
        return CommandResult(*json.loads(server.worker.stdout.readline()))

    def build_policy(revision, config="small", offline=False, **keys):
        source = {"hub": server.repo, "config": config, "revision": revision, **keys}
        return run_command("build", project.write_policy(None, source), offline=offline)

    server.repo, server.commits = (
        f"{project.directory.name}/moods",
        {OLD: make_commit("old"), NEW: make_commit("new")},
    )
    server.status, server.gated_status, server.request_count, server.run, server.build = (
        200,
        None,
        0,
        run_command,
        build_policy,
    )
    return server


def read_first_fixture(split="test"):
    fixture = read_json_lines(f"generated/p/{split}.jsonl")[0]
    return fixture["state"]["text"], fixture["expected"]["label"]


def get_rejection_message(result):
    assert result.status == 2
    assert not re.search(r"Client Error|Server Error|Request ID|http://", result.err)
    return result.err


@pytest.mark.slow
def test_pinned_revision_is_read_from_cache_offline(project, hub):
    project.write(f"{hub.repo}/test.csv", "text,label\nshadow,a\n")
    for revision, text in ((OLD, "old"), (NEW, "new")):
        assert hub.build(revision).err == ""
        assert read_first_fixture() == (text, "a")
    request_count = hub.request_count
    for offline in (True, False):
        assert hub.build(OLD, offline=offline).status == 0
        assert read_first_fixture() == ("old", "a")
    assert hub.request_count == request_count
    assert f"Read at revision `{OLD}`" in project.read_files()["p/reference.md"].decode()


def test_unavailable_revision_does_not_fall_back_to_cache(hub):
    assert hub.build(NEW).status == 0
    for hub.status, message in (
        (200, "HF_HUB_OFFLINE is set"),
        (503, "Try again later"),
        (403, "access is denied"),
    ):
        error = get_rejection_message(hub.build(OLD, offline=hub.status == 200))
        assert message in error
        assert "--data" in error
        assert read_first_fixture() == ("new", "a")


def test_init_pins_commit_and_copies_card_license(project, hub):
    policy = hub.run("init", hub.repo).out
    assert f"revision: {NEW}\n  license: mit\n" in policy
    assert f"revision: {OLD}" in hub.run("init", hub.repo, "--revision", OLD).out
    hub.status = 503
    assert hub.run("build", project.write("p.yaml", policy)).status == 0
    assert read_first_fixture() == ("new", "a")


def test_loading_script_is_rejected_and_conversion_is_read(project, hub):
    hub.commits[NEW] = {"moods.py": b"open('executed', 'w')"}
    hub.commits[PARQUET] = {".gitattributes": b"#", "plain/test/0000.parquet": make_parquet("converted")}
    assert 'set "revision: refs/convert/parquet"' in get_rejection_message(hub.build(None, None))
    assert "pass --revision refs/convert/parquet" in get_rejection_message(hub.run("init", hub.repo))
    assert not (project.directory / "executed").exists()
    for config in (None, "plain", "default"):
        assert hub.build("refs/convert/parquet", config).err == ""
        assert read_first_fixture() == ("converted", "a")
    assert f"revision: {PARQUET}" in hub.run("init", hub.repo, "--revision", "refs/convert/parquet").out


@pytest.mark.parametrize("has_card", [True, False])
def test_multiple_configs_require_config_key(hub, has_card):
    names = ("large", "small")
    hub.commits[NEW] = {f"{name}/test/0000.parquet": make_parquet(name) for name in names}
    configs = [
        {"config_name": name, "data_files": [{"split": "test", "path": f"{name}/test/*"}]} for name in names
    ]
    if has_card:
        hub.commits[NEW]["README.md"] = f"---\nconfigs: {json.dumps(configs)}\n---\n".encode()
    prefix = 'has the configs "large", "small". To choose one, '
    assert f'{prefix}set "config: large".' in get_rejection_message(hub.build(NEW, None))
    assert f"{prefix}pass --config large." in get_rejection_message(hub.run("init", hub.repo))
    assert 'has no config "smal". Did you mean "small"?' in get_rejection_message(hub.build(NEW, "smal"))
    assert 'Choose from "large", "small".' in get_rejection_message(
        hub.run("init", hub.repo, "--config", "x")
    )
    assert hub.build(NEW, "small").err == ""
    assert [row["state"]["text"] for row in read_json_lines("generated/p/test.jsonl")] == ["small", "other"]


@pytest.mark.parametrize(
    ("repo", "revision", "gated_status", "message"),
    [
        ("us/absent", NEW, None, "the dataset does not exist or is private. Check the spelling"),
        (None, "v9", None, 'revision "v9" does not exist'),
        (None, NEW, 401, "is gated. Accept its terms"),
        (None, NEW, 403, "is gated. Accept its terms"),
        ("imdb", NEW, None, "OWNER/imdb"),
    ],
)
def test_hub_errors_are_translated(hub, repo, revision, gated_status, message):
    repo, hub.gated_status = repo or hub.repo, gated_status
    assert message in get_rejection_message(hub.build(revision, hub=repo))
    error = get_rejection_message(hub.run("init", repo, "--revision", revision))
    assert message in error
    assert "--data" not in error


@pytest.mark.parametrize(
    ("archives", "first_members"),
    [
        ({"train.zip": ["a.csv"], "test.csv.zip": ["b.csv"]}, {"train": "a.csv", "test": "b.csv"}),
        ({"test.zip": ["in/part-1.csv", "in/part-2.csv"]}, {"test": "in/part-1.csv"}),
        ({"data.zip": ["rows.csv"]}, {"train": "rows.csv"}),
        ({"data.zip": ["in/train.csv", "in/test.csv"]}, {"train": "in/train.csv", "test": "in/test.csv"}),
    ],
)
def test_hub_archives_are_read(project, hub, archives, first_members):
    hub.commits[NEW] = {name: make_zip(*members) for name, members in archives.items()}
    result = hub.run("init", hub.repo)
    assert result.status == 0, result.err
    assert hub.run("build", project.write("p.yaml", result.out)).err == ""
    assert {split: read_first_fixture(split)[0] for split in first_members} == {
        split: f"first of {name}" for split, name in first_members.items()
    }


@pytest.mark.parametrize(
    ("option", "files"),
    [
        ("filters: [[label, '==', 1]]", {}),
        ("field: rows", {"small/test-0.json": b'{"rows": [{"text": "x", "label": "a"}], "text": "y"}'}),
        ("skiprows: [1]", {"small/test-0.csv": b"text,label\nx,a\ny,b\nz,a\n"}),
    ],
)
def test_card_row_options_are_rejected_despite_old_cache_entry(project, hub, option, files):
    card = CARD.replace(b"  data_files", f"  {option}\n  data_files".encode())
    hub.commits[OLD] = (files or make_commit("old")) | {"README.md": card}
    name = hashlib.sha256(json.dumps([hub.repo, "small", OLD]).encode()).hexdigest()
    names = [file for file in hub.commits[OLD] if file != "README.md"]
    cache_entry = {"commit": OLD, "config": "small", "files": {"test": names}, "features": {}}
    project.write(hub.home / f"assets/goldspec/default/default/{name}.json", json.dumps(cache_entry))
    result = hub.build(OLD)
    assert result.status == 2
    assert f'sets "{option.partition(":")[0]}"' in result.err


def test_hub_tsv_is_read(hub):
    hub.commits[OLD] = {"README.md": CARD, "small/test-0.tsv": b"text\tlabel\nx\ta\ny\tb\n"}
    assert hub.build(OLD).err == ""
    assert read_first_fixture() == ("x", "a")


def test_converted_config_named_train_is_not_merged(hub):
    hub.commits[PARQUET] = {f"{name}/test/0000.parquet": make_parquet(name) for name in ("other", "train")}
    assert 'has the configs "other", "train"' in get_rejection_message(
        hub.build("refs/convert/parquet", None)
    )
    assert hub.build("refs/convert/parquet", "train").err == ""
    assert [row["state"]["text"] for row in read_json_lines("generated/p/test.jsonl")] == ["train", "other"]


def test_partial_split_requires_splits_key(hub):
    hub.commits[PARQUET] = {
        f"x/{split}/0000.parquet": make_parquet(split) for split in ("partial-train", "test")
    }
    assert '"splits: {train: partial-train, test: test}"' in get_rejection_message(hub.build(PARQUET, None))
    assert hub.build(PARQUET, None, splits={"test": "test"}).status == 0
    assert hub.build(PARQUET, None, splits={"train": "partial-train", "test": "test"}).status == 0
    assert read_first_fixture("train") == ("partial-train", "a")


def test_local_copy_matches_hub(project, hub):
    card = (
        b"---\nconfigs:\n- config_name: default\n  data_files: [{split: test, path: dev.parquet}]\n"
        b"dataset_info:\n  features: [{name: label, dtype: {class_label: {names: [b, a]}}}]\n---\n"
    )
    hub.commits[OLD] = {
        "README.md": card,
        "dev.parquet": make_parquet("dev"),
        "test.parquet": make_parquet("test"),
    }
    for name, content in hub.commits[OLD].items():
        project.write(f"copy/{name}", content)
    assert hub.build(OLD, None).err == ""
    assert read_first_fixture() == ("dev", "b")
    expected = project.read_files()["p/test.jsonl"]
    assert project.run("build", "p.yaml", "--data", "copy").status == 0
    assert project.read_files()["p/test.jsonl"] == expected
