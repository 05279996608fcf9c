"""Reading a zip or tar.gz as a directory."""

import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pytest

import goldspec
from goldspec import limits
from goldspec.sources.resolvers import hub
from helpers import get_error_message, get_text_gold_pairs

TABLE = "text,label\nwarm soup,good\ncold tea,bad\n"
OTHER_TABLE = "text,label\nhot pie,good\n"
PAIRS = [("warm soup", "good"), ("cold tea", "bad")]
IGNORED_MEMBERS = {"__MACOSX/inner/test.csv": b"\xff", "inner/._test.csv": b"\xff", "README.txt": "About."}
parametrize_archive = pytest.mark.parametrize("archive", ["data.zip", "data.tar.gz", "data.TGZ"])


def write_archive(archive, members):
    members = {name: data.encode() if isinstance(data, str) else data for name, data in members.items()}
    Path(archive).parent.mkdir(exist_ok=True)
    if archive.endswith(".zip"):
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
            for name, content in members.items():
                writer.writestr(name, content)
    else:
        with tarfile.open(archive, "w:gz") as writer:
            for name, content in members.items():
                member = tarfile.TarInfo(f"./{name}")
                member.size = len(content)
                writer.addfile(member, io.BytesIO(content))
    return archive


@parametrize_archive
@pytest.mark.parametrize(
    "path", ["{}/inner/test.csv", "{}/*/te*.csv", "{}/**/test.csv", "d*{}/inner/test.csv"]
)
def test_path_resolves_into_archive(project, archive, path):
    write_archive(archive, {"inner/test.csv": TABLE, "inner/train.csv": OTHER_TABLE} | IGNORED_MEMBERS)
    assert (
        get_text_gold_pairs(project.write_policy(path.format(archive[1:] if path[0] == "d" else archive)))
        == PAIRS
    )
    for data in (archive, f"{archive}/inner", f"{archive}/inner/test.csv"):
        assert get_text_gold_pairs(project.write_policy(None), data) == PAIRS


@parametrize_archive
def test_archive_resolves_to_single_data_file(project, archive):
    write_archive(archive, {"inner/rows.csv": TABLE} | IGNORED_MEMBERS)
    assert (
        get_text_gold_pairs(project.write_policy(archive))
        == get_text_gold_pairs(project.write_policy("data.*"))
        == PAIRS
    )
    assert get_text_gold_pairs(project.write_policy(None), archive) == PAIRS


def test_member_without_extension_requires_format(project):
    write_archive("data.zip", {"Collection": TABLE, "readme": "About."})
    assert 'set "format"' in get_error_message(goldspec.convert, project.write_policy("data.zip"))
    assert get_text_gold_pairs(project.write_policy("data.zip", {"format": "csv"})) == PAIRS


def test_copy_accepts_one_archive_per_split(project):
    write_archive("copy/test.csv.zip", {"rows.csv": TABLE})
    write_archive("copy/train.tar.gz", {"rows.csv": OTHER_TABLE})
    assert get_text_gold_pairs(project.write_policy(None), "copy") == PAIRS


@parametrize_archive
@pytest.mark.parametrize(
    ("name", "format"), [("t.parquet", "parquet"), ("t.arrow", "ipc"), ("t.xlsx", "excel")]
)
def test_archive_supports_binary_formats(project, archive, name, format):
    getattr(pl.read_csv(TABLE.encode()), f"write_{format}")(name)
    assert (
        get_text_gold_pairs(
            project.write_policy(write_archive(archive, {f"inner/{name}": Path(name).read_bytes()}))
        )
        == PAIRS
    )


@parametrize_archive
def test_archive_supports_file_sets(project, archive):
    members = {"r/test/good/1.txt": "warm soup", "r/test/bad/1.txt": "cold tea"}
    write_archive(archive, members | {"r/x.txt": "warm soup\ncold tea\n", "r/y.txt": "good\nbad\n"})
    text_options = {"format": "text", "columns": {"state": "text", "labels": "$folder"}}
    for files, data in [(f"{archive}/r/test", None), (f"{archive}/r/test/*/*.txt", None), (None, archive)]:
        assert get_text_gold_pairs(project.write_policy(files, text_options), data) == PAIRS[::-1]
    assert (
        get_text_gold_pairs(
            project.write_policy({"test": {"text": f"{archive}/r/x.txt", "label": f"{archive}/r/y.txt"}})
        )
        == PAIRS
    )


def test_hub_file_can_be_archive(project, monkeypatch):
    write_archive("data.zip", {"rows.csv": TABLE})
    monkeypatch.setattr(
        hub,
        "get_listing",
        lambda *_: hub.Listing("a" * 40, hub.ResolvedConfig("all", {"test": ["data.zip"]}, {})),
    )
    monkeypatch.setattr(hub, "fetch_file", lambda *_, **__: Path("data.zip"))
    assert get_text_gold_pairs(project.write_policy(None, {"hub": "some/data"})) == PAIRS


@parametrize_archive
def test_digest_covers_only_member_content(project, archive):
    project.run("build", project.write_policy(write_archive(archive, {"inner/rows.csv": TABLE})))
    [source] = json.loads(Path("generated/p/manifest.json").read_bytes())["sources"]
    digest = hashlib.sha256(TABLE.encode()).hexdigest()
    assert source["files"] == [{"split": "test", "name": f"{archive}/inner/rows.csv", "sha256": digest}]
    write_archive(archive, {"inner/rows.csv": TABLE} | IGNORED_MEMBERS)
    assert project.run("check", "p.yaml").status == 0
    write_archive(archive, {"inner/rows.csv": OTHER_TABLE})
    assert project.run("check", "p.yaml").status == 1


@parametrize_archive
def test_archive_modified_during_read_is_rejected(project, archive):
    policy = project.write_policy(write_archive(archive, {"rows.csv": TABLE}))
    message = get_error_message(
        goldspec.convert, policy, progress=lambda *_: write_archive(archive, {"rows.csv": TABLE * 2})
    )
    assert f"{archive}/rows.csv: the file changed while it was being read" in message


@parametrize_archive
def test_score_reads_predictions_from_archive(project, archive):
    project.write("t.csv", "id,text,label\na,warm soup,good\nb,cold tea,bad\n")
    project.run(
        "build", project.write_policy("t.csv", {"columns": {"id": "id", "state": "text", "labels": "label"}})
    )
    write_archive(
        archive, {"run/answers.json": '[{"id": "a", "label": "good"}, {"id": "b", "label": "good"}]'}
    )
    for path in (archive, f"{archive}/run/answers.json"):
        assert goldspec.score("p.yaml", path)["accuracy"] == 0.5


@parametrize_archive
@pytest.mark.parametrize(
    ("members", "suffix", "message"),
    [
        ({"in/test.csv": TABLE + "a,b,c\n"}, "", "{}/in/test.csv, row 4: the header has 2 fields"),
        (
            {"a.csv": TABLE, "b.csv": TABLE},
            "",
            '{0}: the archive contains "a.csv", "b.csv". Select one, as in {0}/a.csv',
        ),
        ({"a.csv": TABLE}, "/b.csv", 'no file matches "{}/b.csv"'),
        ({"../../a.csv": TABLE}, "", "{}: the archive is empty"),
        ({"a.csv": TABLE, "./a.csv": OTHER_TABLE}, "", "{}/a.csv: two members have this name"),
        ({"in.zip": "PK"}, "", "{}/in.zip: nested archives"),
        ({"in.zip": "PK"}, "/in.zip", "{}/in.zip: nested archives"),
        ({"in.zip": "PK"}, "/in.zip/a.csv", "{}/in.zip: nested archives"),
        ({"a/" * 40 + "a.csv": TABLE}, "", "{}: the archive has more than 32 directory levels"),
    ],
)
def test_error_names_member_path(project, archive, members, suffix, message):
    assert message.format(archive) in get_error_message(
        goldspec.convert, project.write_policy(write_archive(archive, members) + suffix)
    )
    assert set(project.read_files(".")) == {archive, "p.yaml"}


@parametrize_archive
def test_truncated_archive_is_rejected(project, archive):
    project.write(archive, Path(write_archive(archive, {"a.csv": TABLE})).read_bytes()[:-30])
    assert f"{archive}: the archive is truncated" in get_error_message(
        goldspec.convert, project.write_policy(archive)
    )


@parametrize_archive
def test_member_count_is_limited(project, archive, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 2)
    policy = project.write_policy(write_archive(archive, dict.fromkeys("abc", "")))
    assert "has more than 2 members" in get_error_message(goldspec.convert, policy)


def test_links_and_encrypted_members_are_rejected(project):
    link = tarfile.TarInfo("a.csv")
    link.type, link.linkname = tarfile.SYMTYPE, project.write("other.csv", TABLE)
    with tarfile.open("data.tgz", "w:gz") as writer:
        writer.addfile(link)
    with zipfile.ZipFile("data.zip", "w") as writer:
        writer.writestr("a.csv", TABLE)
        writer.getinfo("a.csv").flag_bits |= 1
    assert "data.tgz/a.csv: the member is a link" in get_error_message(
        goldspec.convert, project.write_policy("data.tgz")
    )
    assert "data.zip/a.csv: the member is encrypted" in get_error_message(
        goldspec.convert, project.write_policy("data.zip")
    )


def test_corpus_in_archive_is_rejected(project):
    corpus = {"file": write_archive("data.zip", {"c.csv": TABLE}), "text": "text"}
    policy = project.write_policy(project.write("t.csv", TABLE), corpus=corpus)
    assert "cannot be inside an archive" in project.run("build", policy).err
