"""Normalization of names and of model answers."""

import re
import unicodedata
from collections.abc import Container, Mapping

_INTEGER_AS_FLOAT = re.compile(r"(-?[0-9]+)\.0*")
_REASONING = r".*?(?:</(?:think|thinking|thought|reasoning)>|\[/think\])"
_WRAPPER = re.compile(
    f"(?isx){_REASONING}"
    + r"""(.+)
    | ```(?:[\w+-]*[ \t]*\r?\n)?(.+)```
    | `([^`]+)` | \*{1,3}([^*]+)\*{1,3} | __(.+)__
    | "([^"]+)" | '([^']+)' | “([^”]+)” | ‘([^’]+)’ | «([^»]+)» | 「([^」]+)」
    | \${1,2}([^$]+)\${1,2} | \\(?:boxed|text|textbf)\{(.+)\}
    | (?:\*\*)?(?:final[ ])?answer(?::\*\*|\*\*:|[ ]?:)(.+)
    | (.*[^.。])[.。]
    """
)
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_MAX_WRAPPER_DEPTH = 8
_LETTERED_OPTION = re.compile(r"(?s)\(?([A-Za-z])(?:\)|[.:](?=\s)|$)\s*(.*)")
_LETTER_REFERENCE = re.compile(r"(?i)\[([a-z])\]|option ([a-z])")


def normalize_name(name: str) -> str:
    """Return the key by which labels and columns match: trimmed, case-folded, and `3.0` as `3`."""
    key = unicodedata.normalize("NFC", name).strip().casefold()
    return match[1] if (match := _INTEGER_AS_FLOAT.fullmatch(key)) else key


def remove_reasoning(answer: str) -> str:
    """Return the part of `answer` that follows a model's reasoning block."""
    return answer[match.end() :].strip() if (match := re.match(f"(?is){_REASONING}", answer)) else answer


def unwrap_answer(answer: str, label_keys: Container[str]) -> str:
    """Remove the markup that encloses the whole of `answer`, unless it is part of a key in `label_keys`."""
    for _ in range(_MAX_WRAPPER_DEPTH):
        if normalize_name(answer) in label_keys:
            break
        if match := _WRAPPER.fullmatch(answer):
            inner = match[match.lastindex or 0].strip()
        else:
            # The strings inside a JSON object, such as its attributes, must not change.
            inner = answer if answer.startswith("{") else answer.translate(_FULL_WIDTH_TO_ASCII)
        if inner in (answer, ""):
            break
        answer = inner
    return answer


def parse_option(answer: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of `options` that `answer` names: `B`, `(B)`, `Option B`, `B) text` or the text."""
    texts = {letter: unwrap_answer(text.strip(), ()) for letter, text in options.items()}
    if match := _LETTERED_OPTION.fullmatch(answer):
        letter, text = match[1].upper(), unwrap_answer(match[2], ())
        if letter in texts and (not text or normalize_name(text) == normalize_name(texts[letter])):
            return letter
    for normalize in (str, normalize_name):
        letters = [letter for letter, text in texts.items() if normalize(text) == normalize(answer)]
        if len({texts[letter] for letter in letters}) == 1:
            return letters[0]
    match = _LETTER_REFERENCE.fullmatch(answer)
    return letter if match and (letter := (match[1] or match[2]).upper()) in texts else None
