"""Input size limits that prevent resource exhaustion. Each is far above realistic use."""

MIB = 1 << 20

POLICY_BYTES = 2 * MIB
POLICY_DEPTH = 32
POLICY_VALUES = 100_000
EXTENDS_CHAIN = 16

ROW_BYTES = 16 * MIB
PATH_CHARACTERS = 1000
PATH_DESCENTS = 2
PATTERN_CHARACTERS = 1000
ARCHIVE_MEMBERS = 250_000
ARCHIVE_DEPTH = 32
SPLIT_COUNT = 100
XML_DEPTH = 32
SHEET_CELLS = 50_000_000
SHEET_FLOOR = 1_000_000
SHEET_RATIO = 50
SHEET_BYTES = 2048 * MIB
EXPANSION_RATIO = 250
EXPANSION_FLOOR = 64 * MIB


def get_max_unpacked_bytes(packed_bytes: int) -> int:
    """Return the maximum decompressed size of a file of `packed_bytes`."""
    return max(EXPANSION_FLOOR, EXPANSION_RATIO * packed_bytes)


def get_max_sheet_cells(filled_count: int) -> int:
    """Return the maximum area, measured from A1, of a sheet with `filled_count` non-empty cells."""
    return min(SHEET_CELLS, max(SHEET_FLOOR, SHEET_RATIO * filled_count))
