"""Tokens, cost and latency in results, reports and run summaries."""

import json

import pytest

import goldspec
from helpers import WITH_ID, get_error_message
from loopback import make_completion, serve_endpoint

UNKNOWN = dict.fromkeys(["input_tokens", "output_tokens", "cost", "latency_p50", "latency_p95"])
FIXTURES = [{"id": f"r{index}", "text": f"text {index}", "label": gold} for index, gold in enumerate("abab")]
TABLE = [
    {"id": row["id"], "label": row["label"], "input_tokens": 1000, "output_tokens": 5, "latency": latency}
    for row, latency in zip(FIXTURES, [0.1, 0.2, 0.3, 1.3], strict=True)
]
HEAD_NAMES = ["intent", "urgency", "topic"]


@pytest.fixture(autouse=True)
def built_policy(project):
    write_build(project, FIXTURES)


@pytest.fixture
def server():
    with serve_endpoint(lambda prompt: make_completion('{"label": "a"}')) as server:
        yield server


def write_build(project, rows, columns=WITH_ID, **keys):
    policy = project.write_policy(project.write("test.jsonl", rows), {"columns": columns}, **keys)
    goldspec.convert(policy).write()


def write_multihead_build(project):
    rows = [row | dict.fromkeys(HEAD_NAMES, row["label"]) for row in FIXTURES]
    heads = {name: {"labels": name, "question": f"{name}?"} for name in HEAD_NAMES}
    write_build(project, rows, {"id": "id", "state": "text"}, heads=heads)
    return [row | dict.fromkeys(HEAD_NAMES, row["label"]) for row in TABLE]


def score_usage(predictions, **options):
    return goldspec.score("p.yaml", predictions, **options)["usage"]


def test_table_usage_has_totals_and_percentiles():
    expected = {"input_tokens": 4000, "output_tokens": 20, "latency_p50": 0.25, "latency_p95": 1.15}
    assert score_usage(TABLE) == pytest.approx(expected | {"cost": None})
    assert score_usage({"r0": "a"}) == UNKNOWN


@pytest.mark.parametrize("cell", [None, "", "many", -1, 1.5, "inf", "nan"])
def test_one_unknown_count_makes_total_null(cell):
    usage = score_usage([TABLE[0] | {"input_tokens": cell}, *TABLE[1:]])
    assert (usage["input_tokens"], usage["output_tokens"]) == (None, 20)


def test_usage_covers_only_scored_answers(project):
    files = [project.write("all.jsonl", TABLE), project.write("some.jsonl", TABLE[:3])]
    assert goldspec.score("p.yaml", *files, answered=True)["usage"]["input_tokens"] == 3000
    assert "some.jsonl (excludes 1 missing)" in project.run("score", "p.yaml", *files).out


def test_answer_shared_by_equal_texts_counts_once(project):
    write_build(project, [*FIXTURES, FIXTURES[0] | {"id": "r4"}])
    result = goldspec.score("p.yaml", [{"text": "text 0", "prediction": "a", "input_tokens": 7}])
    assert (result["statuses"]["ok"], result["usage"]["input_tokens"]) == (2, 7)


def test_meta_field_is_not_usage(project):
    write_build(project, [row | {"latency": 9} for row in FIXTURES], WITH_ID | {"meta": "latency"})
    assert score_usage(TABLE)["latency_p50"] is None


def test_multihead_comparison_counts_requests_once_and_fits_100_columns(project):
    rows = [{key: row[key] for key in row if key != "label"} for row in write_multihead_build(project)]
    runs = ["--run", project.write("first.jsonl", rows), "--run", project.write("second.jsonl", rows)]
    lines = project.run("compare", "p.yaml", *runs).out.splitlines()
    assert max(map(len, lines)) <= 100
    assert [line.split() for line in lines if line.startswith("Run")] == [
        ["Run", "p", "p/intent"],
        ["Run", "p/urgency", "p/topic"],
    ]
    assert "first          4,000             20       250 ms     1,150 ms" in lines
    assert project.run("score", "p.yaml", "first.jsonl").out.count("Input tokens") == 1


def test_markdown_and_html_show_usage(project):
    run = project.write("first.jsonl", TABLE)
    output = project.run("compare", "p.yaml", "--run", run, "--markdown", "--html", "page.html").out
    assert "| first | 4,000 | 20 | 250 ms | 1,150 ms |" in output
    assert (project.directory / "page.html").read_text("utf-8").count(">1,150 ms<") == 2


def test_leaderboard_shows_differing_prompts(project, server):
    expected = {}
    for name in ("terse", "polite"):
        prompt = project.write(f"{name}.yaml", f"system: Be {name}.")
        goldspec.run("p.yaml", "m", server.url, name=name, prompt=prompt)
        expected[name] = goldspec.score("p.yaml", f"runs/{name}")["signature"].split()[-1]
    output = project.run("compare", "p.yaml", "--run", "runs/terse", "--run", "runs/polite").out
    assert {line.split()[0]: line.split()[-1] for line in output.splitlines()[2:4]} == expected
    assert expected["terse"] != expected["polite"]


def test_price_applies_to_whole_run_without_requests(project, server):
    prices = [None, (1000, 500), None, (0, 0)]
    for price, expected in zip(prices, [None, 0.044, 0.044, 0], strict=True):
        usage = goldspec.run("p.yaml", "m", server.url, price=price)["usage"]
        assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (40, 8, expected)
        assert score_usage("runs/m") == usage
    output = project.run("run", "p.yaml", "--model", "m", "--base-url", server.url, "--price", "2,10").out
    assert "(input tokens 40, output tokens 8, cost 0.000160, latency p50 " in output
    assert len(server.requests) == 4


def test_multihead_run_has_cost_of_each_request_once(project, server):
    write_multihead_build(project)
    goldspec.run("p.yaml", "m", server.url, price=(1000, 500))
    assert score_usage("runs/m")["cost"] == score_usage("runs/m", head="topic")["cost"] == 0.044


def test_function_run_has_latency_but_no_tokens():
    usage = goldspec.run("p.yaml", lambda state: "a", name="f", price=(1, 1))["usage"]
    assert [key for key, value in usage.items() if value is not None] == ["latency_p50", "latency_p95"]


@pytest.mark.parametrize(
    "price", ["1", "1,2,3", "", "$1,$2", "-1,2", (1, float("nan")), "inf,1", 3, (True, 1)]
)
def test_invalid_price_is_rejected(price):
    message = get_error_message(goldspec.run, "p.yaml", lambda state: "a", name="f", price=price)
    assert "two finite, non-negative numbers" in message


def test_inspect_log_usage_includes_cached_tokens(project):
    output = {"usage": {"input_tokens": 3, "input_tokens_cache_read": 100, "output_tokens": 2}, "time": 0.5}
    sample = {"epoch": 1, "scores": {"choice": {"answer": "A"}}, "choices": ["a", "b"], "output": output}
    log = {"version": 2, "eval": {}, "samples": [sample | {"id": row["id"]} for row in FIXTURES]}
    assert list(score_usage(project.write("log.json", json.dumps(log))).values()) == [412, 8, None, 0.5, 0.5]
