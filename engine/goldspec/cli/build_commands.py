"""The commands that build and inspect fixtures."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer
from typer import Argument, Option

import goldspec
from goldspec.artifacts.manifest import VERSION, read_manifest
from goldspec.cli import build_views
from goldspec.cli.options import (
    DEFAULT_OUT,
    POLICY_HELP,
    DataOption,
    HeadOption,
    JsonOption,
    OutOption,
    PoliciesArgument,
    PolicyArgument,
    load_built_policy,
    load_policies,
    parse_data_options,
    print_result,
)
from goldspec.cli.terminal import print_error, print_json, print_lines, print_table, print_text, show_progress
from goldspec.errors import GoldspecError


def build(
    policies: PoliciesArgument,
    data: DataOption = None,
    out: OutOption = DEFAULT_OUT,
    accept_renumbering: Annotated[
        bool, Option("--accept-renumbering", help="Rebuild even if ids now identify other texts.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write the fixtures, schema, manifest and reference page."""
    loaded, manifests = load_policies(policies, goldspec.load), {}
    for policy, policy_data in zip(loaded, parse_data_options(loaded, data), strict=True):
        with show_progress() as on_progress:
            conversion = goldspec.convert(policy, policy_data, on_progress)
            directory = conversion.write(out, accept_renumbering)
        manifests[policy.name] = conversion.manifest
        if not as_json:
            build_views.print_build(conversion.manifest, directory)
    if as_json:
        print_json(manifests)


def schema(
    policy: Annotated[str | None, Argument(metavar="POLICY", help=POLICY_HELP)] = None,
    out: OutOption = DEFAULT_OUT,
    bare: Annotated[
        bool, Option("--bare", help="Omit keywords that Gemini's response_schema and similar APIs reject.")
    ] = False,
    of_policies: Annotated[
        bool, Option("--of-policies", help="Print the schema of policy files instead.")
    ] = False,
) -> None:
    """Print the JSON Schema of the answer."""
    if (policy is None) != of_policies:
        raise GoldspecError("schema takes either a POLICY or --of-policies.")
    if bare and of_policies:
        raise GoldspecError("--bare applies only to an answer schema, not to --of-policies.")
    print_json(goldspec.policy_schema() if policy is None else goldspec.schema(policy, out, bare))


def docs(policies: PoliciesArgument, out: OutOption = DEFAULT_OUT) -> None:
    """Regenerate the reference page without reading any data."""
    for policy in load_policies(policies, partial(load_built_policy, out=out)):
        print_lines(goldspec.docs(policy, out))


def check(policies: PoliciesArgument, out: OutOption = DEFAULT_OUT, as_json: JsonOption = False) -> None:
    """Exit with status 1 if a build is stale or was edited."""
    problems = {
        policy.name: goldspec.check(policy, out)
        for policy in load_policies(policies, partial(load_built_policy, out=out))
    }
    print_result(problems, as_json, build_views.print_check)
    for name in problems:
        if (manifest := read_manifest(out / name)) and manifest.get("goldspec") != VERSION:
            (print_error if as_json else print_lines)(
                f"{name}: built by another release, so its page was not compared. A rebuild updates it."
            )
    if any(problems.values()):
        print_error('Run "goldspec build" to update it, or "goldspec docs" if only the page is stale.')
        raise typer.Exit(1)


def list_bundled(as_json: JsonOption = False) -> None:
    """List the bundled policies."""
    policies = [{"name": policy.name, "about": policy.config.about or ""} for policy in goldspec.bundled()]
    print_result(
        policies, as_json, lambda rows: print_table("", ["", ""], [list(row.values()) for row in rows], 2)
    )


def init(
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, a directory, or a Hub dataset's id.")],
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, if not UTF-8.")] = None,
    config: Annotated[str | None, Option(metavar="NAME", help="The Hub dataset's configuration.")] = None,
    quoting: Annotated[
        bool | None, Option("--quoting/--no-quoting", help="Whether quotes enclose fields.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet, if not the first.")] = None,
    state: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="An input column. Repeat for several.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The label column. Repeat for several heads, 0/1 flags or raters."),
    ] = None,
    row_id: Annotated[str | None, Option("--id", metavar="COLUMN", help="The id column.")] = None,
    delimiter: Annotated[
        str | None, Option(metavar="CHARACTER", help="The field delimiter. A tab is \\t.")
    ] = None,
    revision: Annotated[str | None, Option(metavar="COMMIT", help="The Hub commit to read.")] = None,
    blank_flags: Annotated[
        str | None, Option(metavar="MEANING", help="A blank among 0/1 label columns: absent or unlabeled.")
    ] = None,
) -> None:
    """Print a starter policy for your data."""
    report: list[str] = []
    # If stdout is redirected to a file, the policy's paths are relative to that file.
    stdout_path = Path(os.path.realpath("/dev/stdout"))
    directory = stdout_path.parent if stdout_path.is_file() else None
    with show_progress() as on_progress:
        text = goldspec.init(
            source,
            directory,
            encoding,
            config,
            quoting,
            sheet,
            on_progress,
            state or (),
            labels or (),
            row_id,
            delimiter,
            revision,
            blank_flags,
            report.extend,
        )
    print_text(text.removesuffix("\n"))
    print_error(*report)


def explain(
    policy: PolicyArgument,
    row_id: Annotated[str, Argument(metavar="ID", help="The row's id, kept or dropped.")],
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Trace one row through the stages."""
    loaded = goldspec.load(policy)
    with show_progress() as on_progress:
        rows = goldspec.explain(loaded, row_id, parse_data_options([loaded], data)[0], on_progress)
    print_result(rows, as_json, build_views.print_explanations)


def diff(
    before: Annotated[str, Argument(metavar="A", help=POLICY_HELP)],
    after: Annotated[str, Argument(metavar="B", help="The policy to compare it with.")],
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the rows that B gains, loses and relabels."""
    policy_a, policy_b = goldspec.load(before), goldspec.load(after)
    data_a, data_b = parse_data_options([policy_a, policy_b], data)
    with show_progress() as on_progress:
        result = goldspec.diff(
            goldspec.convert(policy_a, data_a, on_progress), goldspec.convert(policy_b, data_b, on_progress)
        )
    print_result(result, as_json, build_views.print_diff)


def review(
    policy: PolicyArgument,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="The split to list. Default: all, or with --run the scored one."),
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many rows to list.")] = 100,
    run: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Predictions. Rows where they agree on another answer rank higher."),
    ] = None,
    to: Annotated[
        Path | None, Option(metavar="FILE", help="The output file. Default: POLICY[-HEAD]-review.xlsx.")
    ] = None,
    data: DataOption = None,
    out: OutOption = DEFAULT_OUT,
    head: HeadOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a review sheet of the golds most likely to be wrong."""
    loaded = goldspec.load(policy)
    stem = f"{loaded.name}-{quote(head, safe='')}" if head else loaded.name
    sheet = None if as_json else to or Path(f"{stem}-review.xlsx")
    with show_progress() as on_progress:
        items = goldspec.review(
            loaded,
            split,
            top,
            run or (),
            sheet,
            parse_data_options([loaded], data)[0],
            out,
            on_progress,
            head,
        )
    print_result(
        items,
        as_json,
        partial(build_views.print_review, sheet=sheet, head=head if loaded.head_policies else None),
    )
