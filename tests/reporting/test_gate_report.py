"""The text and Markdown reports of `gate`."""

import pytest
from markdown_it import MarkdownIt

import goldspec
from helpers import WITH_ID


def run_gate(project, golds, answers, ids=None, names=("new", "old"), **keys):
    """Gate `answers` against a reference that is always correct."""
    ids = ids or [f"r{index}" for index in range(len(golds))]
    rows = [
        {"id": row_id, "text": f"private input {index}", "label": gold}
        for index, (row_id, gold) in enumerate(zip(ids, golds, strict=True))
    ]
    policy = project.write_policy(project.write("test.jsonl", rows), {"columns": WITH_ID}, **keys)
    run, reference = (dict(zip(ids, values, strict=True)) for values in (answers, golds))
    return goldspec.gate(goldspec.convert(policy), run, reference, errors=2, names=names)


def test_text_report_explains_failure(project):
    result = run_gate(project, "aaaaaaaabb", ["no idea", *"bbbbbbabb"])
    *lines, signature, verdict = str(result).splitlines()
    assert lines[0].startswith("FAIL p/label: Accuracy 100.0% to 30.0%, -70.0 pts (95% interval -")
    assert lines[1:3] == [
        "  Significantly worse than the reference (p = 0.016).",
        "  Of 10 rows, 7 regressed and 0 improved.",
    ]
    assert lines[3].startswith("  The smallest detectable loss is about ")
    assert lines[4:] == [
        "  Unusable answers: 0 in old; 1 invalid in new.",
        "",
        "  Most frequent answers on regressed rows",
        "    Rows  Expected  New",
        "    6     a         b",
        "",
        "  Regressed rows (2 of 7)",
        "    Id  Expected  Reference  New                Text",
        "    r0  a         a          no idea (invalid)  private input 0",
        "    r1  a         a          b                  private input 1",
        "",
    ]
    assert (signature.split()[0], verdict) == ("policy=p", "Gate failed.")


def test_failed_assertion_shows_loss(project):
    result = run_gate(project, "aaaaaaaabb", "bbbbbbbabb")
    with pytest.raises(AssertionError, match=r"Gate failed\. p/label: Accuracy 100\.0% to 30\.0%"):
        assert result


@pytest.mark.parametrize(
    ("head", "golds", "answers", "expected_row"),
    [
        ("choice", "aab", ["private reply", "private reply", "b"], "| `r0` | `a` | `a` | (invalid) |"),
        ("text", ["private gold"] * 2, ["private reply"] * 2, "| `r0` | (correct) | (incorrect) |"),
    ],
)
def test_markdown_has_row_text_only_on_request(project, head, golds, answers, expected_row):
    result = run_gate(project, golds, answers, head={"type": head})
    assert "private" not in result.to_markdown()
    assert expected_row in result.to_markdown()
    assert "`private reply`" in result.to_markdown(show_text=True)
    assert "`private input 0`" in result.to_markdown(show_text=True)


@pytest.mark.parametrize(
    "text",
    ["@octocat", "<img src=x>", "a|b", "a\\|b", "`@a`", "a``b|`", "[a](http://b.invalid)", "**a** #1", "a\\"],
)
def test_markdown_keeps_user_text_in_code_spans(project, text):
    golds, answers = [text, "other"], ["reply", text]
    result = run_gate(project, golds, answers, [text, "r1"], [text, "old"], head={"type": "text"})
    tokens = MarkdownIt("commonmark").enable("table").parse(result.to_markdown(show_text=True))
    inline_tokens = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline_tokens} == {"text", "code_inline"}
    # The run's name, one id, one gold, and two answers.
    assert [token.content for token in inline_tokens if token.type == "code_inline"].count(text) == 5
    assert not any(text in token.content for token in inline_tokens if token.type == "text")
