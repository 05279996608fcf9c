import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

import goldspec
from helpers import WITH_ID, generate_id, get_error_message, read_json_lines


def index_by_id(answers):
    return {f"test-{index}": answer for index, answer in enumerate(answers)}


def build_and_score(project, gold, *answers, enum="abcd", options=(), **keys):
    rows = [
        {"id": f"test-{index}", "text": f"text {index}", "label": label} for index, label in enumerate(gold)
    ]
    file = project.write("test.jsonl", rows)
    goldspec.convert(project.write_policy(file, {"columns": WITH_ID}, enum=list(enum), **keys)).write()
    return goldspec.score("p.yaml", *map(index_by_id, answers), **dict(options))


@given(
    st.lists(
        st.tuples(st.sampled_from("abcd"), st.sampled_from([*"abcd", "unknown", ""])), min_size=1, max_size=40
    )
)
def test_metrics_match_scikit_learn(project, rows):
    gold, predicted = map(list, zip(*rows, strict=True))
    result, enum = build_and_score(project, gold, predicted), list("abcd")
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(gold, predicted))
    assert result["macro_f1"] == pytest.approx(
        metrics.f1_score(gold, predicted, labels=sorted({*gold}), average="macro")
    )
    expected = metrics.precision_recall_fscore_support(gold, predicted, labels=enum, zero_division=np.nan)
    actual = [
        [result["labels"][label][name] for label in enum] for name in ("precision", "recall", "f1", "support")
    ]
    np.testing.assert_allclose(np.array(actual, dtype=float), expected)
    matrix = [[result["confusion"][label].get(prediction, 0) for prediction in enum] for label in enum]
    assert matrix == metrics.confusion_matrix(gold, predicted, labels=enum).tolist()
    wilson = binomtest(round(result["accuracy"] * len(gold)), len(gold)).proportion_ci(method="wilson")
    assert result["accuracy_interval"] == pytest.approx(list(wilson))


def test_macro_f1_is_mean_of_label_f1s(project):
    assert build_and_score(project, "aaab", "abbb")["macro_f1"] == 0.5


def test_macro_f1_excludes_labels_without_gold(project):
    result = build_and_score(project, "aabbb", "aabbc")
    assert result["macro_f1"] == pytest.approx(0.9)
    assert result["labels"]["d"] == {
        "precision": None,
        "recall": None,
        "f1": None,
        "support": 0,
        "predicted": 0,
    }
    file = project.write(
        "a.jsonl", [{"id": row_id, "label": label} for row_id, label in index_by_id("aabbc").items()]
    )
    assert "over the 2 of 4 labels that have gold" in project.run("score", "p.yaml", file).out


def test_missing_and_invalid_answers_are_incorrect_and_counted_separately(project):
    result = build_and_score(project, "aaabb", [" A", "", "maybe", "b"])
    assert [result[key] for key in ("n", "accuracy", "missing", "out_of_enum")] == [5, 0.4, 2, 1]
    assert (result["majority_baseline"], result["lift"]) == (0.6, pytest.approx(-0.2))


def test_predictions_join_by_id_in_any_table_format(project):
    build_and_score(project, "ab", "ab")
    frame = pd.DataFrame({"ID": ["test-1", "test-0"], "Prediction": ["b", "a"]})
    frame.to_parquet("a.parquet")
    for source in (frame, "a.parquet", project.write("a.csv", "Run 3\nlabel;id\nb;test-1\na;test-0\n")):
        assert goldspec.score("p.yaml", source)["accuracy"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\ntest-0,0\ntest-1,1\n", "bare indexes"),
        ("id,label\ntest-0,a\ntest-0,a\n", 'row 3: the id "test-0" is repeated'),
        ("id,label\ntest-9,a\n", 'row 2: the id "test-9" is not among'),
        ("id,guess\ntest-0,a\n", 'need the column "label" (or "prediction"). The table has "id", "guess"'),
        ("id,label,prediction\ntest-0,a,b\n", "could be the answers"),
        ("id,label,y_pred\ntest-0,a,b\n", 'both "label" and "y_pred" could be the answers'),
        ("id,label,gpt\ntest-0,a,I say b\ntest-1,b,It is b\n", 'the answers may be in "gpt"'),
        ("id,label\ntest-0,LABEL_0\ntest-1,LABEL_1\n", "bare indexes"),
        ("id,label\ntest-0,0\ntest-1,1\ntest-2,error\n", "bare indexes"),
        ("id,label\n", "no predictions"),
    ],
)
def test_ambiguous_predictions_are_rejected(project, content, message):
    build_and_score(project, "abb", "ab")
    assert message in get_error_message(goldspec.score, "p.yaml", project.write("a.csv", content))


def test_answer_can_be_schema_object(project):
    result = build_and_score(project, "abab", [{"label": "a"}, '{"label": "b"}', {"other": "a"}, "{b"])
    assert (result["accuracy"], result["out_of_enum"]) == (0.5, 2)


def test_score_columns_are_not_answer_columns(project):
    build_and_score(project, "ab", "ab")
    assert goldspec.score("p.yaml", [{"id": "test-0", "label": "a", "confidence": 0.9}])["accuracy"] == 0.5
    rows = [{"id": f"test-{index}", "label": "a", "pred_score": 0.9} for index in range(2)]
    assert goldspec.score("p.yaml", rows)["accuracy"] == 0.5
    assert "have no ids" in get_error_message(goldspec.score, "p.yaml", ["a", "b"])


def test_column_option_selects_answers_next_to_gold(project):
    build_and_score(project, "01", "01", enum="01")
    file = project.write("a.csv", "id,label,gold,correct,,\ntest-0,0,0,1,,\ntest-1,1,1,1,,\n")
    assert "column=" in get_error_message(goldspec.score, "p.yaml", file)
    assert goldspec.score("p.yaml", file, column="label")["accuracy"] == 1


def test_bare_indexes_are_rejected_for_labels_with_numeric_suffix(project):
    enum = ["label_1", "label_2"]
    assert "bare indexes" in get_error_message(build_and_score, project, enum, "12", enum=enum)
    assert build_and_score(project, enum, enum, enum=enum)["accuracy"] == 1


def test_stale_or_edited_fixtures_are_rejected(project):
    build_and_score(project, "ab", "ab")
    project.write("generated/p/test.jsonl", read_json_lines("generated/p/test.jsonl")[:1])
    assert "edited since" in get_error_message(goldspec.score, "p.yaml", index_by_id("a"))
    assert "another version of the policy" in get_error_message(
        goldspec.score, project.write_labels("ab"), index_by_id("a")
    )


def test_boolean_head_accepts_booleans_labels_and_probabilities(project):
    result = build_and_score(
        project,
        "ssshhhs",
        [True, "S", 0.5, "false", "h", "0,49", 1.5],
        enum="hs",
        head={"type": "noul", "positive": "s"},
    )
    assert (result["accuracy"], result["out_of_enum"]) == (6 / 7, 1)


def test_score_reports_paired_difference(project):
    result = build_and_score(project, "a" * 20 + "b", "a" * 8 + "b" * 13, "b" * 2 + "a" * 17 + "bb")
    difference = result["compared"][0]["difference"]
    assert (difference["only_first_right"], difference["only_second_right"]) == (2, 11)
    assert difference["accuracy"] == pytest.approx(9 / 21)
    assert difference["macro_f1"] == pytest.approx(result["compared"][0]["macro_f1"] - result["macro_f1"])
    assert difference["p_value"] == pytest.approx(binomtest(2, 13).pvalue)
    assert build_and_score(project, "ab", "ab", "ab")["compared"][0]["difference"]["p_value"] == 1


def test_result_has_slices_upstream_errors_and_keyword_rates(project):
    table = (
        "id,text,label,lang\ntest-0,so Sad!,grief,en\ntest-1,saddle,joy,en\n"
        "test-2,sad but glad,joy,fr\ntest-3,x,sad,fr\n"
    )
    keys = {"map": {"sad": ["grief"]}, "score": {"by": "lang", "keywords": {"sad": ["sad", "c++"]}}}
    goldspec.convert(
        project.write_policy(project.write("d.csv", table), {"columns": WITH_ID | {"meta": "lang"}}, **keys)
    ).write()
    result = goldspec.score("p.yaml", index_by_id(["joy", "joy", "joy", "sad"]))
    assert {lang: scores["accuracy"] for lang, scores in result["by"]["lang"].items()} == {
        "en": 0.5,
        "fr": 1,
    }
    assert result["upstream_labels"][0] == {
        "upstream": "grief", "gold": "sad", "rows": 1, "errors": 1, "error_rate": 1, "most_often": "joy",
    }  # fmt: skip
    assert [list(probe.values()) for probe in result["keywords"]] == [
        ["sad", "sad", 2, 0, 0.5],
        ["sad", "c++", 0, None, None],
    ]
    assert 'Did you mean "lang"?' in get_error_message(
        goldspec.score, "p.yaml", index_by_id(["joy"]), by="lnag"
    )


def test_signature_changes_with_fixtures(project):
    first = build_and_score(project, "abc", "ab", enum="ab", prune=["c"])["signature"]
    assert first.startswith("policy=p split=test mode=strict enum=2 prune=c kept=66.7% n=2 digest=")
    assert build_and_score(project, "bac", "ab", enum="ab", prune=["c"])["signature"] != first


def test_html_and_terminal_output_escape_text(project):
    rows = [("<img src=x> \x1b[31m [bold]", "<b>"), ("y", "b")]
    goldspec.convert(project.write_splits(rows={"test": rows})).write()
    file = project.write("a.jsonl", [{"id": generate_id(rows[0][0]), "label": "<script>"}])
    output = project.run("score", "p.yaml", file, file, "--html", "r.html", "--errors", 1)
    html = (project.directory / "r.html").read_text()
    assert not any(tag in html for tag in ("<img", "<b>", "<script", "http://", "https://"))
    assert "&lt;img src=x&gt;" in html
    assert "<img src=x> \\u001b[31m [bold]" in output.out
    assert (
        len(json.loads(project.run("score", "p.yaml", file, "--json", "--errors", 5).out)["wrong_labels"])
        == 2
    )


def test_boolean_head_parses_one_as_probability_among_probabilities(project):
    assert (
        build_and_score(
            project, "1221", [0.1, 1.0, 0.9, 0], enum="12", head={"type": "noul", "positive": "2"}
        )["accuracy"]
        == 1
    )
    assert goldspec.score("p.yaml", pd.Series(index_by_id("1221")))["accuracy"] == 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"eval": {"metadata": {"signature": "older"}}}, "on other fixtures"),
        ({"status": "error", "samples": []}, "no sample of this run was scored"),
    ],
)
def test_inspect_log_of_other_fixtures_or_failed_run_is_rejected(project, edit, message):
    signature = build_and_score(project, "ab", "ab")["signature"]
    sample = {"id": "test-1", "epoch": 1, "choices": list("abcd"), "scores": {"choice": {"answer": "B"}}}
    log = {
        "version": 2,
        "status": "success",
        "eval": {"metadata": {"signature": signature}},
        "samples": [sample],
    }
    assert goldspec.score("p.yaml", project.write("log.json", json.dumps(log)))["accuracy"] == 0.5
    stopped = log | {
        "status": "cancelled",
        "samples": [sample, sample | {"epoch": 2, "scores": {"choice": {"answer": "A"}}}],
    }
    result = goldspec.score(
        "p.yaml", project.write("log.json", json.dumps(stopped)), {"test-1": "b"}, answered=True
    )
    assert (result["n"], result["accuracy"], result["compared"][0]["difference"]["accuracy"]) == (1, 0.5, 0.5)
    assert message in get_error_message(
        goldspec.score, "p.yaml", project.write("log.json", json.dumps(log | edit))
    )
