"""The `run` command."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import goldspec
from goldspec.cli import score_views
from goldspec.cli.options import (
    DEFAULT_OUT,
    JsonOption,
    OutOption,
    PoliciesArgument,
    SplitOption,
    load_policies,
)
from goldspec.cli.terminal import print_error, print_json, print_lines, show_status
from goldspec.errors import GoldspecError, quote_value

if TYPE_CHECKING:
    from goldspec.inference.runner import RunSummary

_VERDICT_TEXTS = {
    "passed": "every check passed",
    "failed": "a check failed",
    "skipped": "a check of another policy failed",
}


def run(
    policies: PoliciesArgument,
    model: Annotated[str, Option(metavar="NAME", help="The model's name at the endpoint.")],
    base_url: Annotated[
        str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint. Default: OPENAI_BASE_URL.")
    ] = None,
    api_key_env: Annotated[
        str | None, Option(metavar="NAME", help="The environment variable that holds the endpoint's key.")
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The run's name. Default: the model's.")
    ] = None,
    split: SplitOption = None,
    prompt: Annotated[
        Path | None, Option(metavar="FILE", help="A YAML file that replaces the policy's prompt.")
    ] = None,
    shots: Annotated[
        int | None, Option(metavar="N", min=0, help="The number of few-shot examples from train.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the first request and the request count, and send nothing.")
    ] = False,
    repeats: Annotated[int, Option(metavar="N", min=1, help="The number of requests for each row.")] = 1,
    logprobs: Annotated[
        bool, Option("--logprobs", help="Store each answer's confidence, from its tokens' probabilities.")
    ] = False,
    stop_early: Annotated[
        bool, Option("--stop-early", help="Stop once the gate against --reference is decided.")
    ] = False,
    reference: Annotated[
        Path | None, Option(metavar="RUN", help="With --stop-early: the complete run to compare with.")
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="LOSS", help="With --stop-early: pass once this loss is ruled out.")
    ] = None,
    concurrency: Annotated[
        int, Option(metavar="N", min=1, max=1024, help="Maximum concurrent requests.")
    ] = 8,
    option: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Set a field of each request. KEY= removes it.")
    ] = None,
    no_schema: Annotated[bool, Option("--no-schema", help="Do not request structured output.")] = False,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.01, help="The timeout of each request.")] = 300,
    price: Annotated[
        str | None, Option(metavar="INPUT,OUTPUT", help="The prices per million tokens, to report the cost.")
    ] = None,
    to: Annotated[Path, Option(metavar="DIRECTORY", help="The parent directory of the runs.")] = Path("runs"),
    out: OutOption = DEFAULT_OUT,
    as_json: JsonOption = False,
) -> None:
    """Request a model's answer to each fixture. A rerun requests only the missing answers."""
    from goldspec.inference.stopper import create_stoppers

    options, results = dict(map(_parse_request_option, option or ())), {}
    loaded_policies = load_policies(policies, partial(_load_current_policy, out=out))
    stoppers = create_stoppers(loaded_policies, stop_early, reference, margin, split, out)
    for policy in loaded_policies:
        with show_status("Requesting") as set_status:
            results[policy.name] = summary = goldspec.run(
                policy,
                model,
                base_url,
                name,
                split,
                shots,
                concurrency,
                options,
                False if no_schema else None,
                timeout,
                to,
                out,
                lambda progress: set_status(score_views.format_run_summary(progress)),
                api_key_env,
                prompt=prompt,
                dry_run=dry_run,
                repeats=repeats,
                logprobs=logprobs,
                price=price,
                stop_early=stoppers.get(policy.name, False),
            )
        if dry_run and not as_json:
            _print_dry_run(summary)
        elif not as_json:
            print_lines(f"{score_views.format_run_summary(summary)} -> {summary['path']}")
            if verdict := summary.get("verdict"):
                print_lines(f"  Stopped early: {_VERDICT_TEXTS[verdict]}. Run goldspec gate for the report.")
        if summary["schema_ignored"]:
            print_error(f"  The endpoint ignored the schema in {summary['schema_ignored']:,} replies.")
        if count := summary["logprobs_missing"]:
            print_error(f"  No confidence: the endpoint returned no logprobs in {count:,} replies.")
        if count := summary["logprobs_unmatched"]:
            print_error(f"  No confidence: the answer was not found in the logprobs of {count:,} replies.")
        for cause, row_count in list(summary["failures"].items())[:5]:
            print_error(f"  {row_count:,} failed. {cause}")
    if as_json:
        print_json(results)
    if not dry_run and any(summary["missing"] and not summary.get("verdict") for summary in results.values()):
        print_error("Some rows have no answer. Rerun the command to request only those.")
        raise typer.Exit(1)


def _print_dry_run(summary: "RunSummary") -> None:
    if summary["request"]:
        print_json(summary["request"])
    request_count = summary["missing"]
    print_lines(f"{summary['policy']}: {request_count:,} request{'s' * (request_count != 1)}, none sent.")


def _load_current_policy(name: str, out: Path) -> "goldspec.Policy":
    """Load the policy `name`, and raise before any request is sent if its build is missing or stale."""
    from goldspec.workflows.staleness import open_current_build

    return open_current_build(name, out)[0]


def _parse_request_option(option: str) -> tuple[str, object]:
    """Parse KEY=VALUE. The value is parsed as JSON if valid, and is otherwise a string."""
    key, separator, value = option.partition("=")
    if not (key and separator):
        raise GoldspecError(f"--option {quote_value(option)}: write KEY=VALUE, or KEY= to remove the field.")
    try:
        return key, json.loads(value or "null", parse_constant=str)
    except ValueError:
        return key, value
