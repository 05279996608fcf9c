import goldspec
from helpers import generate_id, get_error_message

ROWS = {
    "train": [("same", "joy,neutral"), ("Same", "fear"), ("x", "joy,fear")],
    "test": [("same", "joy"), ("y", "fear")],
}
KEYS = {"neutral": {"label": "neutral", "colabel": "remove"}, "map": {"good": ["joy"]}}


def test_explain_reports_stages_and_related_rows(project):
    [row] = goldspec.explain(
        project.write_splits(rows=ROWS, **KEYS, leaks="drop"), generate_id("same", "train")
    )
    actions = {stage["stage"]: stage["did"] for stage in row["stages"]}
    assert (row["state"], row["labels"], row["reason"]) == ({"text": "same"}, ["joy", "neutral"], "leak")
    assert [actions[key] for key in ("neutral", "mode", "map", "conflicts", "duplicates")] == [
        "remaining labels: joy",
        "selected joy",
        "changed joy to good",
        "detected, not dropped",
        "passed",
    ]
    assert [(other["kind"], other["id"]) for other in row["same_text"]] == [
        ("conflict", generate_id("Same", "train")),
        ("leak", generate_id("same")),
    ]
    assert "dropped as leak" in project.run("explain", "p.yaml", row["id"]).out


def test_explain_stops_at_dropping_stage(project):
    [row] = project.run("explain", project.write_splits(rows=ROWS), generate_id("x", "train"), "--json").json
    assert row["stages"][-1]["stage"] == "mode"
    assert 'no row with the id "7"' in get_error_message(goldspec.explain, "p.yaml", "7")
