"""Match a sample against the presets for annotation tools' exports. preset_files/README.md lists the keys."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import yaml

from goldspec.config.field_types import as_list
from goldspec.errors import GoldspecError, quote_value
from goldspec.scaffold.init_options import Keys, format_flags
from goldspec.sources.formats.json_paths import find_matches, is_path
from goldspec.sources.formats.scalars import format_scalar
from goldspec.text.literals import parse_list, parse_literal

PRESET_DIRECTORY = Path(__file__).with_name("preset_files")
_RULES: dict[str, Callable[[list[Any]], bool]] = {
    "no_match": lambda matches: not matches,
    "equal_lengths": lambda lists: len({len(items) for items in lists if items}) <= 1,
    "distinct_leaves": lambda paths: len({path[-1] for path in paths}) == len(set(map(tuple, paths))),
}


class PresetMatch(NamedTuple):
    """Source keys, candidate state columns, each question's head keys and votes per row, and omissions."""

    name: str
    upstream: Keys
    state: list[str]
    heads: dict[str, Keys]
    votes: dict[str, list[list[str]]]
    skipped: list[str]


def match_preset(sample: pl.DataFrame, location: str, labels: Sequence[str] = ()) -> PresetMatch | None:
    """Return the policy fragment for `sample`, or None. `labels` selects questions by name or column."""
    rows = [{name: _parse_cell(cell) for name, cell in row.items()} for row in sample.iter_rows(named=True)]
    questions = {name: _adapt_preset(preset, rows) for name, preset in _find_questions(rows)}
    if labels:
        questions = {name: q for name, q in questions.items() if {name, q["head"]["labels"]} & {*labels}}
    elif causes := [question["ambiguity"] for question in questions.values() if "ambiguity" in question]:
        raise GoldspecError(*f"{location}: {causes[0]}".splitlines())
    elif not all(map(_is_free_text, questions.values())):
        for question in filter(_is_free_text, questions.values()):
            question["errors"].append("has free text, such as comments. Select it with --labels.")
    if not questions or len(questions) < len(set(labels)):
        return None
    errors = {name: f"{quote_value(name)} {q['errors'][0]}" for name, q in questions.items() if q["errors"]}
    if errors and (labels or len(errors) == len(questions)):
        raise GoldspecError(*(f"{location}: the question {error}" for error in errors.values()))
    questions = {name: question for name, question in questions.items() if name not in errors}
    sources = [question["source"] for question in questions.values()]
    if len({str(source["where"]) for source in sources if "where" in source}) > 1:
        options = ("  " + format_flags("--labels", [name]) for name in questions)
        raise GoldspecError(f"{location}: each question needs its own where filter. Choose one:", *options)
    first, upstream = next(iter(questions.values())), {k: v for source in sources for k, v in source.items()}
    heads, votes = ({name: q[key] for name, q in questions.items()} for key in ("head", "votes"))
    return PresetMatch(first["name"], upstream, first["state"], heads, votes, [*errors.values()])


def _is_free_text(question: Keys) -> bool:
    votes = [vote for row in question["votes"] for vote in row]
    phrases = {vote for vote in votes if vote.count(" ") > 1}
    return "type" not in question["head"] and len(phrases) >= len(votes) / 2


def _parse_cell(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        return items if (items := parse_list(cell)) is not None else parse_literal(cell) or cell
    return cell


def _select(path: str, value: object) -> list[Any]:
    return [match for _, match in find_matches(path, value, "init") if match is not None]


def _select_cells(column: str, rows: list[Keys]) -> list[list[Any]]:
    return [_select(column, row) if is_path(column) else as_list(row.get(column)) for row in rows]


def _find_questions(rows: list[Keys]) -> Iterator[tuple[str, Keys]]:
    """Yield each question's name, and its preset with that name in place of QUESTION."""
    nested = (f"{name}.{key}" for row in rows for name in row if type(row[name]) is dict for key in row[name])
    columns = list(dict.fromkeys([*(rows[0] if rows else ()), *nested]))
    has_lists = any(isinstance(cell, list) for row in rows for cell in row.values())
    for file in sorted(PRESET_DIRECTORY.glob("*.yaml")):
        preset = yaml.safe_load(file.read_text("utf-8"))
        has_columns = {*preset.get("required_columns", ())} <= {*columns}
        if not has_columns or (preset.get("requires_lists") and not has_lists):
            continue
        if pattern := preset.get("question_pattern"):
            names = [match[1] for column in columns if (match := re.fullmatch(pattern, column))]
        else:
            names = list(dict.fromkeys(_select(preset["question_path"], rows)))
        state = list(filter(re.compile(preset["state_pattern"]).fullmatch, columns))
        # If the label column does not depend on the question, all questions share one head.
        for name in names if "QUESTION" in preset["source"]["columns"]["labels"] else names[:1]:
            filled = _substitute(preset, name) | {"state": [key for key in state if key not in names]}
            if filled["state"] and ("required_path" not in filled or _select(filled["required_path"], rows)):
                yield name, filled


def _substitute(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {_substitute(key, name): _substitute(item, name) for key, item in value.items()}
    if isinstance(value, str):
        return value.replace("QUESTION", re.sub(r"['\\]", r"\\\g<0>", name) if is_path(value) else name)
    return [_substitute(item, name) for item in value] if isinstance(value, list) else value


def _adapt_preset(preset: Keys, rows: list[Keys]) -> Keys:
    """Adapt `preset` to `rows`, and add `votes` and `errors`."""
    source, head, roles = preset["source"], preset["head"], preset["source"]["columns"]
    source["columns"] = {role: roles[role] for role in ("id", "rater") if roles.get(role) in rows[0]}
    for column, accepted in source.pop("where", {}).items():
        # A build rejects a `where` value that no row has.
        if values := [value for cell in _select_cells(column, rows) for value in cell]:
            source["where"] = {column: [value for value in as_list(accepted) if value in values] or accepted}
    checks = preset.get("checks", ())
    errors = [check["error"] for check in checks if not _RULES[check["rule"]](_select(check["path"], rows))]
    cells = _select_cells(roles["labels"], rows)
    answers = _select_cells(preset["answer_path"], rows) if "answer_path" in preset else cells
    if "type" not in head and any(len(as_list(answer)) > 1 for row in answers for answer in row):
        head = {"type": "set"}
        if any(len(row) > 1 for row in answers):
            errors.append("has several label sets for one text, which cannot be merged. Keep one per text.")
    votes = [[format_scalar(vote) for item in cell for vote in as_list(item) if vote != ""] for cell in cells]
    errors += [] if any(votes) else ["has no answers in the sampled rows."]
    return preset | {"head": {"labels": roles["labels"], **head}, "votes": votes, "errors": errors}
