"""The `init` command: generate a starter policy for a file, directory, archive or Hub dataset."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from goldspec.config.errors import PolicyError
from goldspec.config.field_types import Column
from goldspec.errors import GoldspecError
from goldspec.scaffold.draft import infer_draft
from goldspec.scaffold.init_options import InitOptions
from goldspec.scaffold.layout import detect_layout
from goldspec.scaffold.rendering import describe_inferences, render_policy
from goldspec.sources.columns.ambiguity_checks import BlankFlagError
from goldspec.sources.formats.table import FileParseError
from goldspec.table.row_table import Progress, ignore_progress
from goldspec.workflows.loader import load

_FLAGS_BY_KEY = {
    "encoding": "--encoding NAME",
    "quoting": "--quoting or --no-quoting",
    "sheet": "--sheet NAME",
}


def init(
    source: str | os.PathLike[str],
    folder: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    config: str | None = None,
    quoting: bool | None = None,
    sheet: str | None = None,
    progress: Progress = ignore_progress,
    state: Column | Sequence[Column] = (),
    labels: Column | Sequence[Column] = (),
    id: Column | None = None,
    delimiter: str | None = None,
    revision: str | None = None,
    blank_flags: str | None = None,
    report: Callable[[list[str]], object] | None = None,
) -> str:
    """Infer a policy from `source` and return it as YAML.

    Args:
        source: A file, directory, archive or Hub dataset id.
        folder: The directory that the policy's paths are relative to. If None, they are absolute.
        encoding, quoting, sheet, delimiter, blank_flags: Values for the source keys of the same names.
        config, revision: The configuration and commit of a Hub dataset.
        progress: The progress callback.
        state, labels, id: The columns for these roles, by name or index. Inferred by default.
        report: Called with lines that describe each inference, and two example fixtures.
    """
    delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
    keys = {"encoding": encoding, "quoting": quoting, "sheet": sheet, "delimiter": delimiter}
    keys = {key: value for key, value in keys.items() if value is not None}
    source_keys = keys | ({"blank_flags": blank_flags} if blank_flags else {})
    options = InitOptions(_to_column_list(state), _to_column_list(labels), id, source_keys, config, revision)
    try:
        load({"upstream": {"files": os.fspath(source)} | keys, "head": {}}, "starter")
        draft, converted = infer_draft(detect_layout(os.fspath(source), options), options, progress)
    except PolicyError as error:
        # Omit the locations, which refer to a policy that the user has not seen.
        raise GoldspecError(*error.messages) from error
    except BlankFlagError as error:
        remedy = "With init, use --blank-flags absent or --blank-flags unlabeled."
        raise GoldspecError(*error.problems, remedy) from error
    except FileParseError as error:
        if error.key not in _FLAGS_BY_KEY:
            raise
        raise GoldspecError(*error.problems, f"With init, use {_FLAGS_BY_KEY[error.key]}.") from error
    if report:
        report(describe_inferences(draft, converted))
    return render_policy(draft, converted, Path(source), None if folder is None else Path(folder))


def _to_column_list(columns: Column | Sequence[Column]) -> list[Column]:
    return [columns] if isinstance(columns, str | int) else list(dict.fromkeys(columns))
