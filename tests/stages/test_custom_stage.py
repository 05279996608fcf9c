"""A new stage needs only a `Stage` and a registry entry."""

import polars as pl
import pytest

import goldspec
from goldspec.config.field_types import Text
from goldspec.stages import STAGES
from goldspec.stages.stage import Stage, Step
from helpers import generate_id, get_error_message, get_row_outcomes


def build_ban_step(file, policy, head):
    banned = policy.resolve_path("ban", file).read_text().split()
    return Step("Drop a banned label.", {"pruned": pl.col("gold").is_in(banned)})


@pytest.fixture
def register_ban_stage():
    STAGES.append(Stage("ban", "Bans labels.", Text, "rows", build_ban_step, list_files=lambda file: [file]))
    yield
    STAGES.pop()


@pytest.mark.usefixtures("register_ban_stage")
def test_custom_stage_is_supported_by_check_score_and_explain(project):
    policy = project.write_labels("abc", ban=project.write("ban.txt", "c"))
    goldspec.convert(policy).write()
    assert (get_row_outcomes(policy), goldspec.check(policy)) == (["a", "b", "!pruned"], [])
    assert goldspec.explain(policy, generate_id("text 2"))[0]["stages"][-1]["stage"] == "ban"
    project.write("ban.txt", "b")
    assert goldspec.check(policy) == ["ban.txt: changed since the build."]
    assert "ban.txt" in get_error_message(goldspec.score, policy, {generate_id("text 0"): "a"})
