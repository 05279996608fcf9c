from html import unescape
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import goldspec
from goldspec.text.markdown import escape_markdown, format_code
from helpers import get_error_message, read_json_lines

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def build_page(project, policy):
    directory = goldspec.convert(policy).write()
    return (directory / "reference.md").read_text("utf-8")


def test_page_has_rules_examples_statistics_and_claims(project):
    keys = {
        "neutral": {"label": "n", "colabel": "remove"},
        "prune": ["c"],
        "enum": {"a": "The first", "b": None, "n": None},
    }
    text = build_page(
        project,
        project.write_labels(
            ["a", "a,n", "b", "c", "a,b"], {"names": list("abcn"), "license": "MIT"}, **keys
        ),
    )
    for line in (
        "- Licence: MIT",
        "Upstream has 4 labels: `a`, `b`, `c`, `n`.",
        "| 1 | `a` | The first | 2 |",
        "2. Remove `n` from a row that has other labels.",
        "| `a`, `n` | gold `a` |",
        "| `c` | dropped as `pruned` |",
        "| Keep rate | 60.0% |",
        "| Majority baseline | 66.7% `a` |",
        "| With one label upstream | 3 (60.0%) |",
        "| Agreement with strict gold on the 3-label enum | Yes |",
        "| Multi-label F1 on upstream's raw labels | No |",
    ):
        assert line in text


@pytest.mark.parametrize(
    ("keys", "example"),
    [
        ({"prune": ["mid"]}, "| `3` | dropped as `pruned` |"),
        ({"map": {"low": "mid"}}, "| `3` | gold `low` |"),
    ],
)
def test_page_shows_pruned_and_merged_bands(project, keys, example):
    bands = {"low": {"below": 3}, "mid": {"at_least": 3, "below": 4}, "high": {"at_least": 4}}
    policy = project.write_labels([1, 3, 5], mode={"name": "threshold", "bands": bands}, **keys)
    assert example in build_page(project, policy)


def test_unbuilt_page_omits_unknown_enum_size(project):
    assert "strict gold on the enum" in goldspec.docs(project.write_labels("ab")).read_text("utf-8")


def test_page_shows_merges_and_keep_rate_before_sampling(project):
    text = build_page(
        project,
        project.write_labels(
            ["a", "b", "b", "c"], map={"x": ["a", "b"]}, cap={"test": 9}, sample={"test": 2}
        ),
    )
    assert "| `x` | `a` |" in text
    assert "| Keep rate | 50.0% |\n| Keep rate before capping and sampling | 100.0% |" in text


def test_page_and_chart_omit_upstream_text(project):
    goldspec.convert("demo").write()
    content = project.read_files()["demo/reference.md"] + project.read_files()["demo/labels.svg"]
    assert not any(
        row["state"]["text"].encode() in content for row in read_json_lines("generated/demo/train.jsonl")
    )


def test_page_renders_empty_split(project):
    assert "| Majority baseline | n/a |" in build_page(project, project.write_labels(["a,b"]))


@given(
    st.text("a1 .)_*`|\\[]()<>&#;!~-+=$", min_size=1).map(lambda text: " ".join(text.split())).filter(bool)
)
def test_markdown_escaping_round_trips(text):
    assert unescape(MARKDOWN.render(escape_markdown(text))) == f"<p>{text}</p>\n"
    for cell in (escape_markdown(text), format_code(text)):
        rendered = MARKDOWN.render(f"| h |\n| - |\n| {cell} |").partition("<td>")[2].rpartition("</td>")[0]
        assert unescape(rendered.removeprefix("<code>").removesuffix("</code>")) == text


def test_page_and_chart_escape_labels(project):
    labels = ["<script>x</script>", "a|b `c`", "{{ 7*7 }} & \x07"]
    policy = project.write_labels(
        labels, enum=labels, about="<b>![x](y)", claims=[{"claim": "<i>|", "allowed": True}]
    )
    html = MARKDOWN.render(build_page(project, policy))
    assert not any(tag in html for tag in ("<script>", "<b>", "<i>", 'src="y"'))
    chart_texts = {element.text for element in ElementTree.parse("generated/p/labels.svg").iter()}
    assert {*labels[:2], "{{ 7*7 }} &"} <= chart_texts


def test_custom_template_replaces_page(project):
    template = project.write("t.j2", "{{ name }} {{ enum | codes }} {{ splits.test.kept }}\n")
    assert build_page(project, project.write_labels(["a", "b"], template=template)) == "p `a`, `b` 2\n"


@pytest.mark.parametrize(
    "source",
    [
        "{{ name.__class__.__mro__ }}",
        "{{ enum.append(1) }}",
        "{% include 'p.yaml' %}",
        "{{ absent }}",
        "{% if %}",
    ],
)
def test_template_is_sandboxed_and_errors_name_line(project, source):
    policy = project.write_labels(["a", "b"], template=project.write("t.j2", f"ok\n{source}"))
    assert get_error_message(goldspec.convert(policy).write).startswith("t.j2:2: template error")
