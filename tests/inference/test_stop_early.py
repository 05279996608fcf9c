import random
from itertools import islice
from pathlib import Path

import pytest

import goldspec
from helpers import get_error_message, read_json_lines
from loopback import make_completion, serve_endpoint

LOG_PATH = "runs/m/p.jsonl"


def write_policy(project, row_count=200, name="p", heads=("label",), group_size=1, keys=""):
    """Build a policy whose gold is `a` on every row, and return a reference that is always correct."""
    rows = [
        {"id": f"r{index}", "text": f"row {index}", "thread": index // group_size} | dict.fromkeys(heads, "a")
        for index in range(row_count)
    ]
    project.write("test.jsonl", rows)
    columns = "id: id, state: text" + ", group: thread" * (group_size > 1)
    head_keys = ", ".join(f"{head}: {{labels: {head}, enum: [a, b]}}" for head in heads)
    body = f"}}}}\nheads: {{{head_keys}}}" if len(heads) > 1 else ", labels: label}}\nhead: {}\nenum: [a, b]"
    project.write(f"{name}.yaml", f"upstream: {{files: test.jsonl, columns: {{{columns}{body}\n{keys}")
    goldspec.convert(f"{name}.yaml").write()
    return [{"id": row["id"], **dict.fromkeys(heads, "a")} for row in rows]


def run_early(function, reference, **options):
    return goldspec.run("p.yaml", function, name="m", stop_early=True, reference=reference, **options)


def test_loss_stops_run_and_fails_gate(project):
    reference = write_policy(project)
    summary = run_early(lambda state: "b", reference)
    assert (summary["asked"], summary["verdict"]) == (11, "failed")
    result = goldspec.gate("p.yaml", LOG_PATH, reference[::-1])
    [check] = result["checks"]
    assert (check["failures"], check["decided_rows"], check["difference"]) == (["significant_loss"], 8, -1)
    assert len(check["regressed"]) == 11
    assert check["interval"][1] < 0
    assert "stopped early" in str(result)
    assert run_early(lambda state: "b", reference, resume=True)["asked"] == 0


def test_partial_run_is_scored_on_answered_rows_until_completed(project):
    reference = write_policy(project)
    summary = run_early(lambda state: "a", reference, margin=0.2)
    assert (summary["asked"], summary["verdict"]) == (41, "passed")
    assert goldspec.gate("p.yaml", LOG_PATH, reference, margin=0.2)
    result = goldspec.score("p.yaml", LOG_PATH)
    assert (result["value"], result["n"], result["unanswered"]) == (1, 41, 159)
    assert "partial=41/200" in result["signature"]
    compared = goldspec.compare("p.yaml", {"new": LOG_PATH, "old": reference})["results"]["p"]
    assert [(result["value"], result["n"]) for result in compared.values()] == [(1, 41), (1, 41)]
    assert goldspec.run("p.yaml", lambda state: "a", name="m", resume=True)["asked"] == 159
    assert goldspec.gate("p.yaml", LOG_PATH, min_score=0.9)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"margin": 0.3}, "margin=0.2"),
        ({"margin": None}, "margin=0.2"),
        ({"min_score": 0.5}, "needs every row"),
        ({"metric": "macro_f1"}, "do not include the macro_f1"),
        ({"reference": {f"r{index}": "ab"[index == 199] for index in range(200)}}, "another reference"),
    ],
)
def test_gate_rejects_another_rule(project, changes, expected):
    rule = {"reference": write_policy(project), "margin": 0.2}
    run_early(lambda state: "a", **rule)
    assert expected in get_error_message(lambda: goldspec.gate("p.yaml", LOG_PATH, **rule | changes))


@pytest.mark.parametrize(
    ("keys", "changes", "expected"),
    [
        ("score: {metric: macro_f1}", {}, "macro_f1 of head label is not"),
        ("", {"reference": {"r0": "a"}}, "lacks answers to 199 rows"),
        ("", {"reference": None}, "needs a complete run"),
        ("", {"margin": 2}, "out of range"),
        ("", {"stop_early": False}, "apply only with"),
    ],
)
def test_invalid_arguments_send_no_request(project, keys, changes, expected):
    options, calls = {"stop_early": True, "reference": write_policy(project, keys=keys)} | changes, []
    assert expected in get_error_message(lambda: goldspec.run("p.yaml", calls.append, **options))
    assert not calls


def test_failed_request_blocks_verdict_until_resumed(project):
    reference, texts = write_policy(project), []

    def fail_third_request(state):
        texts.append(state["text"])
        return None if len(texts) == 3 else "b"

    summary = run_early(fail_third_request, reference)
    assert (summary["asked"], summary["verdict"]) == (12, None)
    assert goldspec.gate("p.yaml", LOG_PATH, reference)["checks"][0]["failures"] == ["undecided"]
    assert run_early(fail_third_request, reference, resume=True)["verdict"] == "failed"
    assert texts[12] == texts[2]


def test_repeats_and_groups_count_as_one_observation(project):
    reference = write_policy(project, group_size=2)
    assert run_early(lambda state: "b", reference, repeats=2)["asked"] == 41
    assert goldspec.gate("p.yaml", LOG_PATH, reference)["checks"][0]["decided_rows"] == 16
    assert run_early(lambda state: "b", reference, repeats=3, resume=True)["verdict"] == "failed"
    assert goldspec.gate("p.yaml", LOG_PATH, reference)["checks"][0]["decided_rows"] == 16


def test_undecided_run_reaches_fixed_test(project):
    reference = write_policy(project, 30)
    summary = run_early(lambda state: "a", reference)
    assert (summary["missing"], summary["verdict"]) == (0, None)
    [check] = goldspec.gate("p.yaml", LOG_PATH, reference)["checks"]
    assert (check["passed"], check["p_value"], check["decided_rows"]) == (True, 1, None)


def test_one_failed_head_stops_run(project):
    reference = write_policy(project, heads=("x", "y"))
    assert run_early(lambda state: {"x": "a", "y": "b"}, reference)["verdict"] == "failed"
    checks = goldspec.gate("p.yaml", LOG_PATH, reference)["checks"]
    assert [(check["failures"], check["decided_rows"]) for check in checks] == [
        (["undecided"], None),
        (["significant_loss"], 10),
    ]


def test_failed_policy_stops_command(project):
    write_policy(project, name="q")
    project.write("old.jsonl", write_policy(project))
    with serve_endpoint(lambda prompt: make_completion("b")) as server:
        endpoint = ["--model", "m", "--base-url", server.url, "--concurrency", "1"]
        output = project.run("run", "p.yaml", "q.yaml", *endpoint, "--stop-early", "--reference", "old.jsonl")
    assert (output.status, len(server.requests)) == (0, 12)
    assert "Stopped early: a check of another policy failed" in output.out
    assert "missing" not in output.out
    assert read_json_lines(Path(LOG_PATH))[0]["goldspec"]["stop_early"]["check_count"] == 2
    assert project.run("gate", "p.yaml", "q.yaml", "--run", "runs/m", "--reference", "old.jsonl").status == 1


def send_wrong_answers_last(send, requests, concurrency, has_answers):
    """Replace `send_requests`: a wrong answer arrives only once no correct one is in flight."""
    in_flight = []
    while in_flight := in_flight + [
        (item, send(item)) for item in islice(requests, concurrency - len(in_flight))
    ]:
        in_flight.sort(key=lambda result: result[1].answer)
        yield in_flight.pop(0)


@pytest.mark.slow
@pytest.mark.parametrize("margin", [None, 0.3])
def test_error_rate_when_wrong_answers_arrive_later(project, monkeypatch, margin):
    # In order of completion, the model that is worse by `margin` would pass almost always.
    monkeypatch.setattr("goldspec.inference.runner.send_requests", send_wrong_answers_last)
    write_policy(project, 60)
    build, error_count = goldspec.convert("p.yaml"), 0
    for seed in range(40):
        generator, loss = random.Random(seed), margin or 0
        reference = {f"r{index}": generator.choices("ab", [0.8, 0.2])[0] for index in range(60)}
        answers = {
            f"row {index}": generator.choices("ab", [0.8 - loss, 0.2 + loss])[0] for index in range(60)
        }
        rule = {"reference": reference, "margin": margin}
        goldspec.run(
            build,
            lambda state, answers=answers: answers[state["text"]],
            name="m",
            concurrency=40,
            stop_early=True,
            **rule,
        )
        error_count += goldspec.gate(build, LOG_PATH, **rule)["passed"] == bool(margin)
    assert error_count <= 2


def test_average_is_rejected(project):
    policy = project.write_policy(
        project.write("test.jsonl", [{"text": label, "label": label, "topic": label} for label in "ab"]),
        {"columns": {"id": "text", "state": "text", "labels": "label", "meta": ["topic"]}},
        score={"average": {"by": "topic"}},
    )
    build, options = goldspec.convert(policy), {"stop_early": True, "reference": {"a": "a", "b": "b"}}
    assert "score.average" in get_error_message(lambda: goldspec.run(build, str, **options))


def test_early_correct_answers_do_not_stop_run(project, monkeypatch):
    monkeypatch.setattr("goldspec.inference.runner.send_requests", send_wrong_answers_last)
    reference = write_policy(project, 100)
    summary = run_early(lambda state: "ab"[state["text"][-1] in "012"], reference, margin=0.3, concurrency=30)
    assert summary["missing"] == 0
