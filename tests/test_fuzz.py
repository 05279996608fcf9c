"""On random input, each parser either accounts for every row or raises `GoldspecError`.

GOLDSPEC_FUZZ=thorough runs many more examples.
"""

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import goldspec
from goldspec.sources.columns.cells import LabelCellParser
from goldspec.sources.columns.label_resolver import InvalidLabelCellError, LabelResolver
from helpers import COLUMNS, ROOT

more_examples = settings(max_examples=settings().max_examples * 4)


def generate_text(*fragments, size=10):
    return st.lists(st.sampled_from(fragments), max_size=size).map("".join)


def is_built_or_rejected(policy):
    try:
        splits = goldspec.convert(policy).manifest["splits"].values()
    except goldspec.GoldspecError as error:
        return all(error.problems)
    return all(counts["seen"] == counts["kept"] + sum(counts["dropped"].values()) for counts in splits)


@more_examples
@given(
    generate_text(*"[]{}()'\",:\\ ab01-.\n\0", "np.str_(", "\\u", "d83d", "\\N{", "null", "9" * 30),
    st.booleans(),
)
def test_label_cell_parser_returns_votes_or_raises(cell, has_names):
    try:
        votes = LabelCellParser(
            LabelResolver(("a", "1", "a, b") if has_names else None, {"a, b": "a, b"})
        ).parse_votes(cell)
    except InvalidLabelCellError:
        return
    assert all(label.encode() and count > 0 for label, count in votes)


@given(
    st.lists(
        st.tuples(generate_text(*"ab:01 \n\r-", "Food", ":1:Food", "9" * 12), generate_text(*"01,.\n e")),
        min_size=1,
        max_size=3,
    )
)
def test_span_cells_build_or_raise(project, cells):
    rows = [{"text": "ab a", "label": "a", "spans": spans, "sure": confidence} for spans, confidence in cells]
    columns = COLUMNS | {"spans": "spans", "span_confidence": "sure"}
    keys = {
        "head": {"attributes": ["Food"]},
        "enum": ["a", "b"],
        "confidence": {"span": 0.5},
        "exports": ["frameit"],
    }
    assert is_built_or_rejected(
        project.write_policy(project.write("d.jsonl", rows), {"columns": columns}, **keys)
    )


SOURCES = [{}, {"header": ["text", "label"]}, {"quoting": False}, {"header": False}]
SOURCES += [{"columns": {"state": 0, "labels": 1}, "header": header} for header in (True, False)]


@more_examples
@given(
    generate_text(*',,;\t"\n\n\r ab\0\ufeff', "text", "label", "text,label\n", "x,a\n", size=14),
    st.sampled_from(SOURCES),
)
def test_header_detection_builds_or_raises(project, content, source):
    assert is_built_or_rejected(
        project.write_policy(project.write("d.csv", content), source, enum=["a", "b"], unknown="drop")
    )


@given(generate_text(*',;\t"\n\n ab01', "id", "text", "label", "text,label\n", "x,a\n", "y,b\n", size=14))
def test_init_returns_buildable_policy_or_raises(project, content):
    try:
        policy = goldspec.init(project.write("d.csv", content))
    except goldspec.GoldspecError:
        return
    assert goldspec.convert(project.write("p.yaml", policy)).manifest["splits"]["test"]["seen"] > 0


@more_examples
@given(
    generate_text(
        *"[]{}:,-?&*!|>'\"#\n\t\0a ",
        ": ",
        "\n  ",
        "extends: demo\n",
        "mode",
        "enum",
        "<<",
        "---\n",
        "\\ud800",
        size=14,
    )
)
def test_policy_text_builds_or_raises(project, text):
    assert is_built_or_rejected(project.write("p.yaml", text))


WORDS = [
    "joy",
    "neutral",
    "grief",
    "train",
    "test",
    "*",
    "",
    " ",
    "drop",
    "smallest",
    "name",
    "majority",
    "threshold",
]
WORDS += [
    "hierarchical",
    "agree",
    "bands",
    "below",
    "label",
    "colabel",
    "keep",
    "type",
    "noul",
    "inspect",
    "\0",
    "x" * 300,
]
VALUES = st.recursive(
    st.sampled_from([*WORDS, None, True, 0, 1, -1, 0.5, 10**30]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=2),
    max_leaves=4,
)
SCHEMA = goldspec.policy_schema()["properties"]
SOURCE = yaml.safe_load((ROOT / "specs/demo.yaml").read_bytes())["upstream"] | {
    "files": str(ROOT / "specs/samples/comments/test.tsv")
}
SOURCE_KEYS = list(goldspec.policy_schema()["$defs"]["Source"]["properties"].keys() - {"hub"})


@more_examples
@given(st.sampled_from(list(SCHEMA)), st.sampled_from([None, *sorted(SOURCE_KEYS)]), VALUES)
def test_policy_values_build_or_raise(project, key, source_key, value):
    keys = {"upstream": SOURCE | {source_key: value}} if source_key else {key: value}
    assert is_built_or_rejected(project.write("p.yaml", yaml.safe_dump({"extends": "demo", **keys})))
