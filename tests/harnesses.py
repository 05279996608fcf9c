"""Run the command lines of Inspect and lm-eval in this process, since each takes seconds to import."""

import json
import os
import sys
from contextlib import chdir
from functools import partialmethod
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

import lm_eval.models  # noqa: F401  (lm-eval registers its own models only if the registry is empty)
from inspect_ai.log import read_eval_log
from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, modelapi
from lm_eval.__main__ import cli_evaluate
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model
from lm_eval.tasks import TaskManager


class InspectModel(ModelAPI):
    get_reply = None

    async def generate(self, input, tools, tool_choice, config):
        reply = InspectModel.get_reply(input, config)
        content, stop_reason = reply if isinstance(reply, tuple) else (reply, "stop")
        output = ModelOutput.from_content(self.model_name, content, stop_reason)
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output


modelapi(name="mock")(InspectModel)


@register_model("mock")
class LmEvalModel(LM):
    """Looks up its answer by the text in the prompt."""

    answers = None
    loglikelihood_rolling = None

    def __init__(self, **_):
        super().__init__()

    def get_answer(self, prompt):
        [answer] = [answer for text, answer in self.answers.items() if text in prompt]
        return f" {answer}"

    def loglikelihood(self, requests):
        # For a confident model, every prefix of its reply is as likely as the whole reply.
        return [
            (-1.0 if f"{self.get_answer(prompt)}\n".startswith(continuation) else -5.0, False)
            for prompt, continuation in (request.args for request in requests)
        ]

    def generate_until(self, requests):
        return [self.get_answer(request.args[0]) for request in requests]


def run_inspect(get_reply, *options, model="mock/model", log_directory="logs"):
    """Run the exported task, and return its log.

    `get_reply(messages, config)` returns a reply, or a reply and its stop reason.
    """
    arguments = ["eval", "generated/p/exports/inspect/task.py", "--model", model, "--display", "none"]
    with (
        patch.object(InspectModel, "get_reply", get_reply),
        patch.object(sys, "argv", ["inspect", *arguments, "--log-dir", log_directory, *options]),
        patch.dict(os.environ),
    ):
        try:
            entry_points(group="console_scripts")["inspect"].load()()
        except SystemExit as error:
            assert not error.code
    [log_path] = Path(log_directory).glob("2*")
    log = read_eval_log(log_path.resolve())
    assert log.status == "success", log.error
    return log


def get_inspect_accuracies(log):
    return {score.name: score.metrics["accuracy"].value for score in log.results.scores}


def run_lm_eval(answers, tasks="p", *options, model="mock", output_directory="logs", working_directory="."):
    """Run the exported `tasks` with a mock that gives `answers` by text, and return lm-eval's report."""
    output = ["--log_samples", "--output_path", str(Path(output_directory).resolve())]
    include_path = os.path.relpath("generated", working_directory)
    arguments = ["lm_eval", "--include_path", include_path, "--tasks", tasks, "--model", model]
    with (
        patch.object(LmEvalModel, "answers", answers),
        # Indexing lm-eval's thousands of bundled tasks would dominate the time of every run.
        patch.object(TaskManager, "__init__", partialmethod(TaskManager.__init__, include_defaults=False)),
        patch.object(sys, "argv", [*arguments, *output, *options]),
        patch.dict(os.environ),
        chdir(working_directory),
    ):
        cli_evaluate()
    [report_path] = Path(output_directory).rglob("results*.json")
    return json.loads(report_path.read_bytes())


def find_samples_file(task="p", output_directory="logs"):
    [samples_path] = Path(output_directory).rglob(f"samples_{task}_*.jsonl")
    return samples_path
