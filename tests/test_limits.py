"""Input that exceeds a limit is rejected within bounded memory and CPU time."""

import gzip
import sys
import zipfile

import pytest
import xlsxwriter

from goldspec import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


def set_resource_limits():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (1536 * limits.MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def write_nested_aliases(project):
    levels = "".join(
        f"a{index + 1}: &a{index + 1} [{', '.join([f'*a{index}'] * 9)}]\n" for index in range(12)
    )
    return project.write("p.yaml", "a0: &a0 [x]\n" + levels)


def write_extends_chain(project):
    for index in range(40):
        project.write(f"p{index}.yaml", f"extends: p{index + 1}.yaml")
    return "p0.yaml"


def write_sparse_sheet(project, cell="XFD1000001"):
    with xlsxwriter.Workbook("d.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "label"])
        sheet.write(cell, "far")
    return project.write_policy("d.xlsx")


def write_oversized_sheet(project):
    with zipfile.ZipFile("d.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 80 * limits.MIB)
    return project.write_policy("d.xlsx")


def write_oversized_zip(project):
    with zipfile.ZipFile("d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index in range(80):
            archive.writestr(f"part-{index}.csv", b" " * limits.MIB)
    return project.write_policy("d.zip")


def write_long_text(project):
    return project.write_policy(
        project.write("a/d.txt", "x" * OVERSIZED_BYTES), {"format": "text", "columns": BY_DIRECTORY}
    )


def make_file_writer(name, content):
    return lambda project: project.write_policy(project.write(name, content()))


OVERSIZED_BYTES = limits.ROW_BYTES + 9 * limits.MIB
BY_DIRECTORY = {"state": "text", "labels": "$folder"}
CASES = {
    "aliases": (write_nested_aliases, "too large"),
    "an alias of itself": (lambda project: project.write("p.yaml", "notes: &a [*a]"), "too deeply"),
    "nesting": (lambda project: project.write("p.yaml", "notes: " + "[" * 500_000), "nest"),
    "block nesting": (lambda project: project.write("p.yaml", "- " * 500_000), "nested more than 32"),
    "policy size": (lambda project: project.write("p.yaml", "#" * 3 * limits.MIB), "at most 2 MiB"),
    "extends": (write_extends_chain, "more than 16"),
    "line": (make_file_writer("d.jsonl", lambda: '{"text": "' + "x" * OVERSIZED_BYTES), "longer than"),
    "cell": (
        make_file_writer("d.csv", lambda: 'text,label\n"' + "some words\n" * (OVERSIZED_BYTES // 11)),
        "longer than",
    ),
    "gzip": (
        make_file_writer("d.json.gz", lambda: gzip.compress(b"[") + gzip.compress(b" " * limits.MIB) * 4000),
        "decompressed size exceeds",
    ),
    "zip": (write_oversized_zip, "expands to"),
    "tar.gz": (make_file_writer("d.tar.gz", lambda: gzip.compress(bytes(limits.MIB)) * 200), "expands to"),
    "text file": (write_long_text, "longer than"),
    "JSON nesting": (make_file_writer("d.json", lambda: "[" * 500_000), "invalid JSON array"),
    "XML nesting": (make_file_writer("d.xml", lambda: "<a><positive>" + "<b>" * 500_000), "nested more than"),
    "XML text": (make_file_writer("d.xml", lambda: "<a><positive>" + "x" * OVERSIZED_BYTES), "longer than"),
    "sparse sheet": (write_sparse_sheet, "spans 1,000,001 rows"),
    "stray cell": (
        lambda project: write_sparse_sheet(project, "XFD3001"),
        "3,001 rows and reaches column XFD",
    ),
    "packed sheet": (write_oversized_sheet, "uncompressed size exceeds"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("write_policy", "message"), CASES.values(), ids=CASES)
def test_input_exceeding_limit_is_rejected(project, write_policy, message):
    result = project.spawn("build", write_policy(project), preexec_fn=set_resource_limits)
    assert result.status == 2
    assert message in result.err
    assert len(result.err) < 1000
