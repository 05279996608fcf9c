"""The chat messages of a row: the user's templates and the few-shot examples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from goldspec.config.prompt import Prompt
from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.errors import GoldspecError, quote_value
from goldspec.prompts.answer_pattern import extract_last_match
from goldspec.prompts.default_prompt import DefaultPrompt, to_json
from goldspec.prompts.examples import EXAMPLE_KEY, get_example_key, select_examples
from goldspec.table.row_table import drop_null_options

if TYPE_CHECKING:
    from goldspec.prompts.message_template import MessageTemplate

Message = dict[str, str]
Examples = Mapping[str, Sequence[Message]]
"""The few-shot messages for each value of `shots_by`. Without it, the only key is the empty string."""

BATCH_ROWS = 1024


@dataclass(frozen=True)
class PromptTemplate(DefaultPrompt):
    """Renders chat messages. A role without a template has the default wording.

    Attributes:
        prompt: The user's templates and few-shot settings.
        meta_fields: The `meta` fields that `prompt` may read.
    """

    prompt: Prompt = field(default_factory=Prompt)
    meta_fields: Sequence[str] = ()

    @property
    def is_custom(self) -> bool:
        """Whether a template replaces or adds to the default wording."""
        return bool(self.prompt.config.templates)

    def validate(self) -> None:
        """Raise on the first error in the prompt that does not depend on the rows."""
        config, locate_key = self.prompt.config, self.prompt.locate_key
        if config.shots_by and "shots" not in config.model_fields_set:
            raise GoldspecError(f"{locate_key('shots_by')} needs prompt.shots.")
        if config.answer_pattern and len(self.heads) > 1:
            raise GoldspecError(f"{locate_key('answer_pattern')} extracts one answer, so it needs one head.")
        variables = [template.variables for role, template in self._templates.items() if role != "assistant"]
        if config.user and not any(names & {"state", "meta"} for names in variables):
            raise GoldspecError(
                f"{locate_key('user')} does not read state, so every request would be the same. "
                f"Add a field, such as {{{{ state.{next(iter(self.fields), 'text')} }}}}."
            )
        if config.assistant and not self._templates["assistant"].variables & {"answer", "state", "meta"}:
            raise GoldspecError(
                f"{locate_key('assistant')} does not read answer, so every example would have the same "
                "reply. Add {{ answer }}."
            )

    def build_examples(self, train: pl.DataFrame | None, scored: pl.DataFrame, seed: int) -> Examples:
        """Select and render the few-shot examples for the `scored` fixtures.

        Args:
            train: The train fixtures, or None if there are none, or they are the scored ones.
            scored: Every scored fixture's `state`, with any `group` and `meta`.
            seed: The policy's seed.
        """
        config = self.prompt.config
        if not config.shot_count:
            return {}
        if train is None:
            raise GoldspecError("Few-shot examples need a train split apart from the scored split.")
        rows = select_examples(self.prompt, train, scored, list(self.heads), self.meta_fields, seed)
        replies = self._render("assistant", rows)
        if config.answer_pattern and not config.structured_output:
            self._check_example_replies(rows, replies, config.answer_pattern)
        examples: dict[str, list[Message]] = {}
        turns = zip(rows[EXAMPLE_KEY], self._render("user", rows), replies, strict=True)
        for key, user, assistant in turns:
            examples.setdefault(key, []).extend(
                [{"role": "user", "content": user}, {"role": "assistant", "content": assistant}]
            )
        return examples

    def _check_example_replies(self, rows: pl.DataFrame, replies: pl.Series, pattern: str) -> None:
        """Reject examples that teach the model a reply from which `pattern` does not extract the answer."""
        answers = self.format_answers(rows, is_structured=False)
        matches = pl.select(extract_last_match(pl.lit(replies), pattern)).to_series()
        for answer, reply, match in zip(answers, replies, matches, strict=True):
            if match != answer.strip():
                raise GoldspecError(
                    f"{self.prompt.locate_key('answer_pattern')} does not extract {quote_value(answer)} from "
                    f"the example reply {quote_value(reply)}. Set prompt.assistant to a matching reply, "
                    'such as "Answer: {{ answer }}".'
                )

    def check_pattern_fits_schema(self, fixtures: pl.DataFrame) -> None:
        """Reject an `answer_pattern` that matches no gold of `fixtures` as the schema requires it."""
        config = self.prompt.config
        if config.answer_pattern and config.structured_output:
            answers = self.format_answers(fixtures.unique("expected"), is_structured=False)
            if not answers.str.contains(config.answer_pattern).any():
                raise GoldspecError(
                    f"{self.prompt.locate_key('answer_pattern')} matches no answer that follows the schema, "
                    f"such as {quote_value(answers.min())}. Set prompt.structured_output to false."
                )

    def render_rows(self, fixtures: pl.DataFrame) -> pl.DataFrame:
        """Return what varies by row: `user`, and `system` and `example_key` if the prompt has them."""
        config = self.prompt.config
        columns = [self._render(role, fixtures) for role in ["system"] * bool(config.system) + ["user"]]
        if config.shots and config.shots_by:
            columns.append(fixtures.select(get_example_key(self.prompt)).to_series())
        return pl.DataFrame(columns)

    def iter_messages(self, fixtures: pl.DataFrame, examples: Examples) -> Iterator[list[Message]]:
        """Yield each fixture's messages: any system message, its `examples`, and its user message."""
        for batch in fixtures.iter_slices(BATCH_ROWS):
            for row in self.render_rows(batch).iter_rows(named=True):
                system = [{"role": "system", "content": row["system"]}] if "system" in row else []
                shots = examples[row.get(EXAMPLE_KEY, "")] if examples else ()
                yield [*system, *shots, {"role": "user", "content": row["user"]}]

    def compute_request_digest(self, examples: Examples) -> str:
        """Return a run's `prompt=`: a digest of everything that shapes a request, except the row."""
        config = self.prompt.config
        parts: list[object] = [
            None if config.user else self.get_chat_affixes(config.structured_output),
            self.fields,
            [config.shots_by, sorted(examples.items())]
            if examples and config.shots_by
            else examples.get("", []),
            self.get_json_schema() if config.structured_output else None,
        ]
        if config.system or config.user:
            parts.append([config.system, config.user, self._constants])
        return compute_digest(parts)[:SHORT_DIGEST_LENGTH]

    def format_answers(self, fixtures: pl.DataFrame, is_structured: bool) -> pl.Series:
        """Return the gold of each of `fixtures` as a model should write it."""
        records = fixtures["expected"].to_list()
        if self.is_custom:
            # The default prompt keeps "18.0", so that its stored runs can be resumed.
            records = [{key: _to_integer_if_whole(value) for key, value in row.items()} for row in records]
        answers = [_format_answer(expected, is_structured) for expected in records]
        return pl.Series("answer", answers, pl.String)

    @cached_property
    def _templates(self) -> dict[str, "MessageTemplate"]:
        """The compiled templates by role. Raises on a syntax error or an unknown variable."""
        if not self.is_custom:
            return {}
        from goldspec.prompts.message_template import MessageTemplate

        return {role: MessageTemplate(self.prompt, role) for role in self.prompt.config.templates}

    @cached_property
    def _constants(self) -> dict[str, object]:
        """The variables that the templates read and that are the same for every row."""
        prefix, suffix = self.get_chat_affixes(self.prompt.config.structured_output)
        heads = {
            name: {
                "question": head.question,
                "labels": list(head.get_label_space().enum),
                "descriptions": dict(head.get_label_space().descriptions),
            }
            for name, head in self.heads.items()
        }
        constants = {"heads": heads, "instructions": prefix + suffix.lstrip()}
        names = {name for template in self._templates.values() for name in template.variables}
        return {name: value for name, value in constants.items() if name in names}

    def _render(self, role: str, fixtures: pl.DataFrame) -> pl.Series:
        """Render the message of `role` for each of `fixtures`. Only `assistant` receives their gold."""
        is_structured, template = self.prompt.config.structured_output, self._templates.get(role)
        answers = [self.format_answers(fixtures, is_structured)] if role == "assistant" else []
        if template is None:
            return (
                answers[0]
                if answers
                else fixtures.select(user=self.format_user_message(is_structured))["user"]
            )
        # An exporter's batch lacks the meta fields of other sources.
        names = [
            name for name in self.meta_fields if "meta" in fixtures and name in fixtures["meta"].struct.fields
        ]
        meta = pl.struct(pl.col("meta").struct[name] for name in names) if names else pl.lit(None)
        messages = []
        for row in fixtures.select("id", "state", *answers, meta=meta).iter_rows(named=True):
            row["state"] = drop_null_options(row["state"])
            row["meta"] = {name: value for name, value in (row["meta"] or {}).items() if value is not None}
            row_id = row.pop("id")
            messages.append(template.render(row | self._constants, row_id))
        return pl.Series(role, messages, pl.String)


def _format_answer(expected: Mapping[str, Any], is_structured: bool) -> str:
    answer = expected if is_structured or len(expected) > 1 else next(iter(expected.values()))
    return answer if isinstance(answer, str) else to_json(answer)


def _to_integer_if_whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
