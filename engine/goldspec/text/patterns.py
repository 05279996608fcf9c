"""Validation of user-supplied regular expressions. They run in Polars, which matches in linear time."""

from goldspec import limits
from goldspec.errors import quote_value


def get_syntax_error(pattern: str, is_anchored: bool = False) -> str | None:
    """Return an error message if `pattern` is too long or does not compile, else None."""
    import polars as pl

    if len(pattern) > limits.PATTERN_CHARACTERS:
        return f"may have at most {limits.PATTERN_CHARACTERS:,} characters."
    try:
        pl.Series([""]).str.contains(pattern)
        if is_anchored:
            pl.Series([""]).str.contains(anchor_pattern(pattern))
    except pl.exceptions.PolarsError as error:
        lines = str(error).partition("\n\nThis error occurred")[0].strip().splitlines()
        cause = lines[-1].split("error: ")[-1].rstrip(".")
        return f"{quote_value(pattern)} is not a supported regular expression: {cause}."
    return None


def get_group_names(pattern: str) -> list[str]:
    """Return the name of each capture group of `pattern`. An unnamed group has its number."""
    import polars as pl

    groups = pl.Series([""]).str.extract_groups(pattern)
    return groups.struct.fields if groups.dtype == pl.Struct else []


def get_pattern_error(pattern: str, allow_extra_groups: bool = False) -> str | None:
    """Return an error message if `pattern` is invalid or has the wrong capture group count, else None."""
    if error := get_syntax_error(pattern):
        return error
    group_count = len(get_group_names(pattern))
    if not group_count or (group_count > 1 and not allow_extra_groups):
        return f"{quote_value(pattern)} must have one capture group, not {group_count}."
    return None


def anchor_pattern(pattern: str) -> str:
    """Make `pattern` match only a whole line, as group 1, so that no text is silently discarded."""
    return f"^({pattern})$"


def get_pattern_columns(pattern: str) -> list[str]:
    """Return the named groups of `pattern`."""
    return [name for name in get_group_names(pattern) if not name.isdecimal()]
