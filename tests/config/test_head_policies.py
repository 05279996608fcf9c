"""`heads`: the one-head policy of each entry, and errors in the keys that name a head."""

import pytest

import goldspec
from helpers import get_error_message

UPSTREAM = "upstream: {files: d.csv, missing: NA, columns: {state: text}}\n"
HEADS = "heads:\n  intent: {labels: intent, names: [a, b, c]}\n  spam: {type: noul, labels: spam}\n"


def test_entry_overrides_source_and_top_level_defaults(project):
    heads = "  x: {labels: one, prune: [c]}\n  y: {votes: [p, q], mode: majority, missing: '-'}"
    text = f"{UPSTREAM}mode: agree\nheads:\n{heads}"
    first, second = goldspec.load(project.write("p.yaml", text)).head_policies.values()
    assert [policy.get("head") for policy in (first, second)] == [{"name": "x"}, {"name": "y"}]
    assert [(policy.get("mode"), policy.get("prune")) for policy in (first, second)] == [
        ("agree", ["c"]),
        ("majority", None),
    ]
    assert [(policy.sources[0].label_columns, policy.sources[0].missing) for policy in (first, second)] == [
        (["one"], ["NA"]),
        (["p", "q"], ["-"]),
    ]


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (HEADS + "head: {}", "p.yaml:5:7: head and heads are mutually exclusive."),
        ("", 'p.yaml:1:1: a policy needs the key "head", or "heads".'),
        (HEADS + "cap: {test: 5}", 'p.yaml:5:6: cap must name one of "intent", "spam" under its key head.'),
        (
            HEADS + "cap: {head: intnet, test: 5}",
            'p.yaml:5:13: cap names the head "intnet", which is not in heads. Did you mean "intent"?',
        ),
        (HEADS + "cap: {head: intent}", "p.yaml:5:6: cap needs a split"),
        (
            HEADS + "  tags: {type: set, labels: tags}\ncap: {head: tags, test: 5}",
            "p.yaml:6:6: cap does not apply to a set head",
        ),
        (HEADS + "corrections: c.csv", "p.yaml:5:14: corrections must name one of"),
        (HEADS + "  tone: {}", 'p.yaml:5:9: heads.tone needs the key "labels", or "votes".'),
        (HEADS + "  Spam: {labels: x}", 'p.yaml:5:9: heads lists "Spam" twice.'),
        (HEADS + "  id: {labels: x}", 'p.yaml:5:7: head.name cannot be "id"'),
        (HEADS + "  tone: {labels: text}", 'p.yaml:1:56: state includes "text"'),
        (
            HEADS + "  tone: {lables: x}",
            'p.yaml:5:10: heads.tone has no key "lables". Did you mean "labels"?',
        ),
        (HEADS + "  tone: {labels: x, positive: y}", "p.yaml:5:31: only a noul head has positive."),
        (
            HEADS + "  tone: {labels: x, names: [p, q, r], prune: [z]}",
            'p.yaml:5:47: prune lists "z", which upstream does not have.',
        ),
        (HEADS + "score: {keywords: {a: word}}", "p.yaml:5:19: score.keywords names labels"),
    ],
)
def test_invalid_heads_are_rejected_with_location(project, text, expected_error):
    assert get_error_message(goldspec.load, project.write("p.yaml", UPSTREAM + text)).startswith(
        expected_error
    )
