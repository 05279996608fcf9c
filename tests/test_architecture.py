"""Structural rules of the package. import-linter checks the layers, as configured in pyproject.toml."""

import ast
import re
import sys
import tomllib
from itertools import chain

import pytest

import goldspec
from goldspec.heads import HEADS
from goldspec.heads.multiple_choice import MultipleChoiceHead
from helpers import ROOT

PACKAGE = ROOT / "engine/goldspec"
SOURCES = {
    file.relative_to(PACKAGE).as_posix(): file.read_text("utf-8")
    for file in PACKAGE.rglob("*")
    if file.suffix in (".py", ".j2")
}
# Migrations infer the head type of builds whose manifest did not record it.
HEAD_AWARE_PATHS = ("heads/", "integrations/", "scaffold/", "artifacts/migrations.py")
HEAD_CLASSES = [*HEADS.values(), MultipleChoiceHead]
HEAD_CLASS_NAMES = {head_class.__name__ for head_class in HEAD_CLASSES}
HEAD_TYPES = {head_class.type for head_class in HEAD_CLASSES}
HEAD_TYPE_PROXIES = {"is_multilabel", "is_ordered", "attributes", "letters", "state_dtypes"}
HEAD_TYPE_VARIABLES = {"is_multilabel", "is_ordered", "state_dtypes", "CategoricalHead"}


def is_head_type_dependency(node):
    """Return whether `node` imports a concrete head, or branches on a head's type or on a proxy for it."""
    if isinstance(node, ast.alias):
        return node.name in HEAD_CLASS_NAMES
    if isinstance(node, ast.Compare):
        literals = {child.value for child in ast.walk(node) if isinstance(child, ast.Constant)}
        return (
            "type" in ast.unparse(node.left) and "head" in ast.unparse(node) and bool(literals & HEAD_TYPES)
        )
    if isinstance(node, ast.If | ast.IfExp | ast.While):
        conditions = [node.test]
    elif isinstance(node, ast.comprehension):
        conditions = node.ifs
    elif isinstance(node, ast.BoolOp):
        conditions = node.values[:-1]
    else:
        return False
    return any(
        getattr(child, "attr", None) in HEAD_TYPE_PROXIES or getattr(child, "id", None) in HEAD_TYPE_VARIABLES
        for child in chain.from_iterable(map(ast.walk, conditions))
    )


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from goldspec.heads.boolean import BooleanHead", True),
        ("head.type == 'set'", True),
        ("if head.is_multilabel: pass", True),
        ("a if rows.letters else b", True),
        ("head.state_dtypes and a", True),
        ("if isinstance(head, CategoricalHead): pass", True),
        ("[*fields, *head.state_dtypes]", False),
        ("old.head.type == new.head.type", False),
    ],
)
def test_head_type_dependency_detection(code, expected):
    assert any(map(is_head_type_dependency, ast.walk(ast.parse(code)))) == expected


def test_generic_code_does_not_depend_on_head_type():
    sources = {path: text for path, text in SOURCES.items() if not path.startswith(HEAD_AWARE_PATHS)}
    violations = [path for path, text in sources.items() if "noul" in text.lower()]
    violations += [
        f"{path}: {ast.unparse(node).strip().splitlines()[0]}"
        for path, text in sources.items()
        if path.endswith(".py")
        for node in filter(is_head_type_dependency, ast.walk(ast.parse(text)))
    ]
    assert violations == []


def test_engine_names_no_dataset():
    assert [path for path, text in SOURCES.items() if re.search("(?i)go_?emotions|vibe|ekman", text)] == []


def test_public_names_resolve():
    assert all(callable(getattr(goldspec, name)) for name in goldspec.__all__)


def test_imported_libraries_are_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *chain(*project["optional-dependencies"].values())]
    declared = {re.match(r"[\w-]+", requirement)[0].replace("-", "_") for requirement in requirements}
    declared |= {"yaml", "sklearn", "pydantic_core"}
    trees = [ast.parse(text) for path, text in SOURCES.items() if path.endswith(".py")]
    nodes = list(chain.from_iterable(map(ast.walk, trees)))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names - declared == {"goldspec"}
