"""Errors name keywords in Python, and flags on the command line."""

import ast
import inspect
import pickle
import re

import pytest

import goldspec
from goldspec.keywords import translate_flags
from goldspec.workflows import scoring
from helpers import ROOT, build_policy, get_error_message
from loopback import make_error, serve_endpoint

# These modules have the output of the command line, or the commands of other tools.
EXCLUDED_PATHS = ("cli/", "reporting/", "integrations/inspect_", "integrations/lm_eval.py", "keywords.py")
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


@pytest.mark.parametrize(
    ("function_name", "message", "expected"),
    [
        ("score", "Check --split and --id-column.", "Check split= and id_column=."),
        ("score", "a.csv: --by-position needs ids.", "a.csv: by_position=True needs ids."),
        ("score", "Pass --split dev or --split test.", 'Pass split="dev" or split="test".'),
        ("score", "Pass --head instead.", "Pass head= instead."),
        ("run", "Check --model, and --base-url, which", "Check model=, and base_url=, which"),
        ("run", "try --no-schema or --option top_p=", 'try schema=False or options={"top_p": None}'),
        ("run", "Use --api-key-env NAME.", "Use api_key_env=NAME."),
        ("run", '--name "a/--to b" must be', 'name="a/--to b" must be'),
        ("run", "Pass --shots 3, or none.", "Pass shots=3, or none."),
        ("review", "only with --run.", "only with runs=."),
        ("convert", "with --data SOURCE=PATH.", "with data={SOURCE: PATH}."),
        ("load", "Use --data to read a copy.", "Use convert(data=) to read a copy."),
        ("init", "use --quoting or --no-quoting.", "use quoting=True or quoting=False."),
        ("init", "pass --revision refs/convert/parquet.", 'pass revision="refs/convert/parquet".'),
        ("init", "  --id --id --state 'a b' --state c", '  id="--id", state=["a b", "c"]'),
        ("score", "my --split file.csv:3: Check --split.", "my --split file.csv:3: Check split=."),
    ],
)
def test_flags_become_keywords(function_name, message, expected):
    assert translate_flags(message, getattr(goldspec, function_name)) == expected


@pytest.mark.parametrize(
    "message",
    [
        r'has no label "say \" --split now".',
        "Run \"goldspec build --out x\", `goldspec score --head a` or 'a --by b'.",
        "read --split.csv, data/--split, --split/a, --split-b or a--split.",
        "Start it with --jinja.",
    ],
)
def test_quoted_text_file_names_and_unknown_flags_are_unchanged(message):
    assert translate_flags(message, goldspec.score) == message


def iter_engine_messages():
    """Yield the path and text of each string other than a docstring, with X for each f-string field."""
    package = ROOT / "engine/goldspec"
    for file in package.rglob("*.py"):
        path, source = file.relative_to(package).as_posix(), file.read_text("utf-8")
        nodes = [ast.parse(source)] if FLAG.search(source) and not path.startswith(EXCLUDED_PATHS) else []
        while nodes:
            node = nodes.pop()
            if isinstance(node, ast.JoinedStr):
                yield (
                    path,
                    "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values),
                )
                nodes += [part for part in node.values if not isinstance(part, ast.Constant)]
            elif isinstance(node, ast.Constant):
                yield path, str(node.value)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                nodes += ast.iter_child_nodes(node)


def test_every_flag_in_engine_messages_is_a_public_keyword():
    members = [goldspec.Conversion.write, *(getattr(goldspec, name) for name in goldspec.__all__)]
    messages = [(path, text) for path, text in iter_engine_messages() if FLAG.search(text)]
    assert len(messages) > 50
    untranslated = []
    for path, text in messages:
        # Without its indentation, a line of suggestions is also checked against the signatures.
        message = text.strip()
        for function in filter(inspect.isfunction, members):
            message = translate_flags(message, function)
        untranslated += [(path, flag) for flag in FLAG.findall(re.sub(r'"[^"]*"|`[^`]*`', "", message))]
    assert untranslated == []


def test_python_names_keyword_and_command_line_names_flag(project):
    policy, file = project.write_labels("ab"), project.write("a.csv", "label\na\n")
    assert "or check --out." in project.run("score", policy, file).err
    assert get_error_message(goldspec.score, policy, file).endswith('Run "goldspec build", or check out=.')


def test_path_argument_is_unchanged(project):
    message = get_error_message(goldspec.score, project.write_labels("ab"), {}, out="my --out dir")
    assert message.startswith("my --out dir")
    assert message.endswith("check out=.")


def test_write_names_keyword(project):
    project.write("generated/p/test.jsonl", "mine")
    assert get_error_message(goldspec.convert(project.write_labels("ab")).write).endswith("change out=.")


@pytest.mark.slow
def test_endpoint_message_is_unchanged(project):
    build_policy(policy := project.write_labels("ab"))
    with serve_endpoint(lambda prompt: make_error(404, "Start the server with --model X")) as server:
        message = get_error_message(goldspec.run, policy, "m", server.url)
    assert message.startswith("HTTP 404: Start the server with --model X. Check model=, and base_url=")


def test_public_function_keeps_signature_docstring_and_identity():
    assert inspect.signature(goldspec.score) == inspect.signature(scoring.score)
    assert goldspec.score.__doc__ == scoring.score.__doc__
    assert pickle.loads(pickle.dumps(goldspec.score)) is goldspec.score
