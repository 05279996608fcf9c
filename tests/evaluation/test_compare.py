import pytest
from markdown_it import MarkdownIt
from scipy.stats import binomtest

import goldspec
from helpers import WITH_ID, get_error_message

# Under `fine` the four labels are distinct. `coarse` merges a with b, and c with d.
GOLDS = "abcd" * 50
NEAR, FAR = dict(zip("abcd", "badc", strict=True)), dict(zip("abcd", "cdab", strict=True))


def make_predictions(substitutions, incorrect_indexes):
    return [
        {"id": f"r{index}", "label": substitutions[gold] if index in incorrect_indexes else gold}
        for index, gold in enumerate(GOLDS)
    ]


@pytest.fixture
def runs(project):
    project.write("test.jsonl", [row | {"text": row["id"]} for row in make_predictions({}, ())])
    for name, keys in {"fine": {}, "coarse": {"map": {"x": ["a", "b"], "y": ["c", "d"]}}}.items():
        goldspec.convert(project.write_policy(upstream={"columns": WITH_ID}, name=name, **keys)).write()
    predictions = {
        "near": make_predictions(NEAR, range(80)),
        "far": make_predictions(FAR, range(20)),
        "close": make_predictions(FAR, range(2, 26)),
    }
    return [
        part for name, rows in predictions.items() for part in ("--run", project.write(f"{name}.jsonl", rows))
    ]


def test_compare_prints_leaderboard_and_findings(project, runs):
    output = project.run("compare", "fine.yaml", "coarse.yaml", *runs, "--map-answers").out
    assert output.splitlines()[:6] == [
        "Run               fine                              coarse",
        "                  Accuracy, n=200         Unusable  Accuracy, n=200           Unusable",
        "far               90.0% (85.1 to 93.4) *  0         90.0% (85.1 to 93.4)      0",
        "close             88.0% (82.8 to 91.8) *  0         88.0% (82.8 to 91.8)      0",
        "near              60.0% (53.1 to 66.5)    0         100.0% (98.1 to 100.0) *  0",
        "Trivial baseline  25.0%                             50.0%",
    ]
    assert "fine: far is best, but not significantly different from close." in output
    assert "coarse: near is best, and significantly better than every other run." in output
    assert "far is better than near under fine, and worse under coarse." in output


def test_compare_matches_score_and_applies_holm_correction(project, runs):
    comparison = project.run("compare", "fine.yaml", *runs, "--json").json
    assert (
        comparison["results"]["fine"]["far"]
        == project.run("score", "fine.yaml", "far=far.jsonl", "--json").json
    )
    # Far and close differ on 6 rows against 2, far and near on 60 against 0, and close and near on 56.
    expected = [binomtest(2, 8).pvalue, 3 * binomtest(0, 60).pvalue, 2 * binomtest(0, 56).pvalue]
    assert [pair["p_value"] for pair in comparison["rankings"]["fine"]["pairs"]] == pytest.approx(
        expected, rel=1e-9, abs=0
    )


def test_markdown_and_html_escape_run_names_and_list_signatures(project, runs):
    runs[1] = "<b>a|*b*=near.jsonl"
    output = project.run("compare", "fine.yaml", *runs, "--markdown", "--html", "c.html").out
    signature = goldspec.score("fine.yaml", "far.jsonl")["signature"]
    for page in (MarkdownIt("js-default").render(output), (project.directory / "c.html").read_text("utf-8")):
        assert "&lt;b&gt;a|*b*</td>" in page
        assert page.index("<table") < page.index(signature)


def test_score_with_multiple_runs_starts_with_leaderboard(project, runs):
    table = project.run("compare", "fine.yaml", *runs).out
    assert project.run(
        "score", "fine.yaml", *(f"{name}={name}.jsonl" for name in ("near", "far", "close"))
    ).out.startswith(table)


def test_run_directory_needs_one_file_per_policy(project, runs):
    for policy, answer in (("fine.yaml", "a"), ("coarse.yaml", "x")):
        goldspec.run(policy, lambda state, answer=answer: answer, name="first")
    results = goldspec.compare(["fine.yaml", "generated/coarse"], ["runs/first"])["results"]
    assert [policy_results["first"]["accuracy"] for policy_results in results.values()] == [0.25, 0.5]
    (project.directory / "runs/first/fine.jsonl").unlink()
    assert "needs one file named after fine" in get_error_message(goldspec.compare, "fine.yaml", "runs/first")


def test_ranking_puts_lowest_error_first(project):
    goldspec.convert(project.write_labels("123" * 9, head={"type": "score"})).write()
    runs = {
        answer: goldspec.run("p.yaml", lambda state, answer=answer: answer, name=answer)["path"]
        for answer in "12"
    }
    assert goldspec.compare("p.yaml", runs)["rankings"]["p"]["order"] == ["2", "1"]
