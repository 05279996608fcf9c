"""The names of the runs in a result."""

import goldspec
from helpers import build_policy, generate_id, get_error_message


def test_duplicate_run_name_never_replaces_another_run(project):
    policy = project.write_labels(["a", "b"])
    build_policy(policy)
    answers = {generate_id("text 0"): "a", generate_id("text 1"): "b"}
    result = goldspec.score(policy, answers, answers, answers, names=["x (3)", "x", "x"])
    assert [run["predictions"] for run in (result, *result["compared"])] == ["x (3)", "x", "x (3) (3)"]


def test_run_summary_error_names_path_key(project):
    conversion = goldspec.convert(project.write_labels(["a", "b"]))
    summary = goldspec.run(conversion, lambda state: "a", name="constant")
    assert 'Pass its ["path"]' in get_error_message(goldspec.score, conversion, summary)
    assert goldspec.score(conversion, summary["path"])["predictions"] == "constant"
