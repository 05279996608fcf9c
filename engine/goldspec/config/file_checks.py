"""Validation of the keys that control file parsing."""

import io

from goldspec.config.document import ConfigErrors
from goldspec.config.file_options import FileOptions
from goldspec.config.policy import Policy
from goldspec.config.source import Source
from goldspec.errors import format_list, quote_value
from goldspec.text.normalization import normalize_name
from goldspec.text.patterns import get_pattern_columns, get_syntax_error


def validate_file_keys(policy: Policy) -> ConfigErrors:
    for source in policy.sources:
        for path, message, *_ in (*validate_file_options(source), *_validate_source_files(source)):
            yield (*source.key_path, *path), message
    if not (corpus := policy.config.corpus):
        return
    yield from ((("corpus", *path), message) for path, message, *_ in validate_file_options(corpus))
    if corpus.format == "text":
        yield (
            ("corpus", "format"),
            "a corpus in the text format cannot be written back. Use lines or a table.",
        )


def get_encoding_error(encoding: str) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        return f"{quote_value(encoding)} is not a text encoding. Try utf-8 or cp1252."
    return None


def validate_file_options(options: FileOptions) -> ConfigErrors:
    if message := get_encoding_error(options.encoding):
        yield ("encoding",), message
    if options.pattern and options.format != "lines":
        yield ("pattern",), 'pattern needs "format: lines".'
    elif options.pattern and (message := get_syntax_error(options.pattern, is_anchored=True)):
        yield ("pattern",), f"pattern {message}"
    elif options.pattern and not get_pattern_columns(options.pattern):
        yield ("pattern",), "pattern has no named group. Write each column as in (?P<text>.*)."
    if options.ragged and options.format not in (None, "csv"):
        yield ("ragged",), f"ragged is for delimited text, not for the format {options.format}."


def _validate_source_files(source: Source) -> ConfigErrors:
    if any(str(column).startswith("$") for column in source.explode):
        yield ("explode",), "explode takes column names or dotted paths, not JSONPaths."
    if len({normalize_name(str(column)) for column in source.explode}) < len(source.explode):
        yield ("explode",), "explode lists a column twice."
    if source.parallel_files and (source.format not in (None, "lines") or source.pattern or source.rows):
        yield ("files",), "parallel files contain one value per line. Remove format, pattern and rows."
    if (
        source.rows_by_split
        and source.files_by_split
        and set(source.rows_by_split) != set(source.files_by_split)
    ):
        row_splits, file_splits = format_list(source.rows_by_split), format_list(source.files_by_split)
        mismatch = f"rows has the splits {row_splits}, and files has {file_splits}"
        yield ("rows",), f"{mismatch}. Set files to one path, or to the same splits."
