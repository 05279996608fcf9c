"""File names that are valid on Linux, macOS and Windows."""

import re

# Windows reserves device names in any case and with any extension, and strips a trailing dot.
_RESERVED_CHARACTER = re.compile(r"(?i)^(?=(?:con|prn|aux|nul|(?:com|lpt)[0-9¹²³])(?:\.|$)).|\.$")


def encode_match(match: re.Match[str]) -> str:
    """Percent-encode every UTF-8 byte of `match`."""
    return "".join(f"%{byte:02X}" for byte in match[0].encode())


def escape_reserved_name(file_name: str) -> str:
    """Percent-encode the first letter of a Windows device name, and a trailing dot: con.xml -> %63on.xml."""
    return _RESERVED_CHARACTER.sub(encode_match, file_name)


def get_split_file_name(split: str, extension: str = "jsonl") -> str:
    """Return the name of the file that holds the rows of `split`."""
    return escape_reserved_name(f"{split}.{extension}")
