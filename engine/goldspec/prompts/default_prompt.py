"""The default wording of a request for the heads' answers."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from goldspec.digests import SHORT_DIGEST_LENGTH, compute_digest
from goldspec.heads.base import Head
from goldspec.heads.json_schema import build_answer_schema
from goldspec.text.markdown import collapse_whitespace


@dataclass(frozen=True)
class DefaultPrompt:
    """One message: the instructions, a row's state, then the answer instruction.

    Attributes:
        heads: The heads to answer, by name.
        fields: The names of the state's text fields.
    """

    heads: Mapping[str, Head]
    fields: Sequence[str] = ()

    @property
    def instructions(self) -> str:
        """Each head's question, followed by its label descriptions."""
        return self._join_heads(_format_question, "\n\n")

    @property
    def digest(self) -> str:
        """The manifest's `prompt`: a digest of the questions and the label descriptions."""
        parts = [
            part
            for head in self.heads.values()
            for part in (head.question, sorted(head.get_label_space().descriptions.items()))
        ]
        return compute_digest(parts)[:SHORT_DIGEST_LENGTH]

    def get_json_schema(self, title: str = "") -> dict[str, object]:
        return build_answer_schema((head.get_json_schema() for head in self.heads.values()), title)

    def format_fields(self) -> pl.Expr:
        """Format the text fields of the `state` column, one per line."""
        lines = [f"{name}: " + pl.col("state").struct[name] for name in self.fields]
        return pl.concat_str(lines, separator="\n")

    def format_state(self) -> pl.Expr:
        """Format the whole `state` column: the text fields, then any fields that the heads add."""
        text = self.format_fields()
        for head in self.heads.values():
            text = head.append_state_fields(text)
        return text

    def get_affixes(self, answer_instruction: str = "") -> tuple[str, str]:
        """Return the text before and after the state. `answer_instruction` replaces the heads'."""
        answer_instruction = answer_instruction or self._join_heads(
            lambda head: head.answer_instruction, "\n"
        )
        return f"{self.instructions}\n\n", f"\n\n{answer_instruction}"

    def format_user_message(self, is_structured: bool) -> pl.Expr:
        """Format each row's chat message. `is_structured` is whether the request includes the schema."""
        prefix, suffix = self.get_chat_affixes(is_structured)
        return (prefix + self.format_state() + suffix).alias("content")

    def get_chat_affixes(self, is_structured: bool) -> tuple[str, str]:
        """Return `get_affixes`, followed by the format of the reply."""
        prefix, suffix = self.get_affixes()
        head, *other_heads = self.heads.values()
        if other_heads:
            reply_format = self._describe_reply_object()
        elif head.reply_format:
            reply_format = head.reply_format
        elif is_structured:
            reply_format = (
                f" Reply with only a JSON object that has the answer under the key {to_json(head.name)}."
            )
        else:
            reply_format = " Reply with only the answer, and no explanation."
        return prefix, suffix + reply_format

    def _describe_reply_object(self) -> str:
        schemas = {
            key: schema for head in self.heads.values() for key, schema in head.get_json_schema().items()
        }
        lines = [
            f"{key}: Quote the text's spans, in this JSON Schema: {to_json(schema)}"
            for key, schema in schemas.items()
            if key not in self.heads
        ]
        keys = ", ".join(map(to_json, schemas))
        return "\n".join(["", *lines, f"Reply with only a JSON object that has the keys {keys}."])

    def _join_heads(self, format_head: Callable[[Head], str], separator: str) -> str:
        """Join a text for each head, prefixed with the head's name if there are several."""
        has_names = len(self.heads) > 1
        return separator.join(
            (f"{name}: " if has_names else "") + format_head(head) for name, head in self.heads.items()
        )


def _format_question(head: Head) -> str:
    descriptions = head.get_label_space().descriptions
    lines = [f"- {label}: {collapse_whitespace(text)}" for label, text in descriptions.items()]
    return "\n".join([head.question, *lines])


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
