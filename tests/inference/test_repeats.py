import itertools
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

import goldspec
from helpers import COMMAND, get_error_message, read_json_lines
from loopback import make_completion, make_error, serve_endpoint

LOG_PATH = "runs/m/p.jsonl"


def run_function(function, **options):
    return goldspec.run("p.yaml", function, name="m", **options)


def make_sequence_model(answers):
    """Return a function that gives the next of `answers[text]` on each call."""
    iterators = {text: iter(values) for text, values in answers.items()}
    return lambda state: next(iterators[state["text"]])


def build_groups(project, seed=0):
    """Build 4 groups of 12 rows, whose texts begin with the group's number."""
    rows = "".join(f"{index % 4} row {index},{index % 4},{'ab'[index % 2]}\n" for index in range(48))
    project.write("test.csv", f"text,thread,label\n{rows}")
    upstream = "upstream: {files: test.csv, columns: {state: text, group: thread, labels: label}}"
    project.write("p.yaml", f"{upstream}\nhead: {{}}\nseed: {seed}\n")
    goldspec.convert("p.yaml").write()


def record_order(**options):
    texts = []
    run_function(lambda state: texts.append(state["text"]) or "a", **options)
    return texts


def test_agreement_is_proportion_of_equal_pairs(project):
    goldspec.convert(project.write_labels("ab")).write()
    model = make_sequence_model({"text 0": ["a", "**A**", "a"], "text 1": ["b", "b", "?"]})
    summary = run_function(model, repeats=3)
    assert (summary["rows"], summary["answered"], summary["missing"]) == (2, 6, 0)
    result = project.run("score", "p.yaml", LOG_PATH, "--json").json
    assert (result["n"], result["epochs"], result["accuracy"], result["agreement"]) == (2, 3, 5 / 6, 4 / 6)
    assert "66.7%" in next(
        line for line in project.run("score", "p.yaml", LOG_PATH).out.splitlines() if "Agreement" in line
    )


def test_agreement_per_head_with_heads_named_like_log_keys(project):
    project.write("test.csv", 'text,a,b\nx,p,"u,v"\ny,q,v\n')
    heads = "{epoch: {labels: a}, latency: {type: set, labels: b}}"
    project.write("p.yaml", f"upstream: {{files: test.csv, columns: {{state: text}}}}\nheads: {heads}\n")
    goldspec.convert("p.yaml").write()
    answers = {
        "x": [{"epoch": "p", "latency": ["u", "v"]}, {"epoch": "q", "latency": ["v", "u"]}],
        "y": [{"epoch": "q", "latency": ["v"]}] * 2,
    }
    run_function(make_sequence_model(answers), repeats=2)
    result = goldspec.score("p.yaml", LOG_PATH)
    agreements = [scores["agreement"] for scores in (result, *result["heads"].values())]
    assert agreements == [0.5, 0.5, 1]
    assert sorted(line["answer_epoch"] for line in read_json_lines(LOG_PATH)) == [1, 1, 2, 2]


def test_raising_repeats_requests_only_new_epochs(project):
    goldspec.convert(project.write_labels("ab")).write()
    run_function(lambda state: "a")
    # A log of an earlier release has no epochs.
    Path(LOG_PATH).write_text(Path(LOG_PATH).read_text().replace('"epoch": 1, ', ""))
    assert run_function(lambda state: "b", repeats=3, resume=True)["asked"] == 4
    result = goldspec.score("p.yaml", LOG_PATH)
    assert (result["epochs"], result["missing"], result["agreement"]) == (3, 0, 1 / 3)
    assert "has 3 repeats" in get_error_message(run_function, lambda state: "a", repeats=2, resume=True)
    assert "repeats" in get_error_message(run_function, str, repeats=0)


def test_unrequested_repeats_score_as_missing(project):
    goldspec.convert(project.write_labels("ab")).write()

    def interrupt(summary):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_function(lambda state: "a", repeats=3, progress=interrupt)
    result = goldspec.score("p.yaml", LOG_PATH)
    assert (result["epochs"], result["missing"], result["agreement"]) == (3, 5, None)


def test_request_order_is_seeded_shuffle_of_clusters(project):
    build_groups(project)
    texts = record_order(repeats=2)
    assert [len(list(rows)) for _, rows in itertools.groupby(text[0] for text in texts)] == [24] * 4
    assert texts[::2] == texts[1::2] == record_order()
    Path(LOG_PATH).write_text("".join(Path(LOG_PATH).read_text().splitlines(keepends=True)[:17]))
    assert record_order(resume=True) == texts[::2][17:]
    build_groups(project, seed=1)
    assert record_order() != texts[::2]


def test_failing_first_cluster_does_not_block_the_run(project):
    build_groups(project)
    first_group = record_order()[0][0]
    summary = run_function(lambda state: None if state["text"][0] == first_group else "a", repeats=2)
    assert (summary["answered"], summary["missing"]) == (72, 24)


def test_resume_continues_past_rows_that_always_fail(project, monkeypatch):
    monkeypatch.setattr("goldspec.inference.client._MAX_RETRIES", 0)
    build_groups(project)
    failing_texts = []

    def get_reply(prompt):
        return (
            make_error(500, "?")
            if any(f"{text}\n" in prompt for text in failing_texts)
            else make_completion("a")
        )

    texts = record_order()
    Path(LOG_PATH).unlink()
    with serve_endpoint(get_reply) as server:
        failing_texts = texts[1:7] + texts[8:14] + texts[24:]
        assert goldspec.run("p.yaml", "m", server.url, concurrency=1)["answered"] == 12
        failing_texts = failing_texts[:12]
        assert goldspec.run("p.yaml", "m", server.url, concurrency=1)["answered"] == 36


@pytest.mark.slow
def test_resume_after_sigkill_repeats_only_requests_in_flight(project):
    goldspec.convert(project.write_labels("ab" * 5)).write()
    release_event, reply_numbers = threading.Event(), itertools.count()

    def get_reply(prompt):
        if (number := next(reply_numbers)) >= 14:
            release_event.wait()
        return make_completion("a", reply_number=number)

    with serve_endpoint(get_reply) as server:
        arguments = ["run", "p.yaml", "--model", "m", "--base-url", server.url, "--repeats", "3"]
        with subprocess.Popen([*COMMAND, *arguments, "--concurrency", "4"]) as process:
            while process.poll() is None and len(server.requests) < 14 + 4:
                time.sleep(0.02)
            process.kill()
        release_event.set()
        assert goldspec.score("p.yaml", LOG_PATH)["missing"] == 16
        assert "30 of 10 x 3 answered, 14 reused" in project.run(*arguments).out
    lines = read_json_lines(LOG_PATH)
    numbers = sorted(line["raw_reply"]["message"]["reply_number"] for line in lines)
    assert numbers == [*range(14), *range(18, 34)]
    assert list(Counter((line["id"], line["epoch"]) for line in lines).values()) == [1] * 30


def test_state_field_named_epoch_is_not_read_from_the_log(project):
    project.write("test.csv", "epoch,label\n1,a\n2,b\n")
    project.write(
        "p.yaml", "upstream: {files: test.csv, columns: {state: {epoch: epoch}, labels: label}}\nhead: {}\n"
    )
    goldspec.convert("p.yaml").write()
    run_function(lambda state: "a", repeats=2)
    assert goldspec.score("p.yaml", LOG_PATH)["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("head_type", "cells", "answers"),
    [("number", ["1", "2"], [1, "1.0", 2]), ("text", ["x", "y"], ["x", "x", "y"])],
)
def test_agreement_of_open_ended_heads(project, head_type, cells, answers):
    goldspec.convert(project.write_labels(cells, head={"type": head_type})).write()
    run_function(make_sequence_model({"text 0": answers, "text 1": answers}), repeats=3)
    assert goldspec.score("p.yaml", LOG_PATH)["agreement"] == 1 / 3
