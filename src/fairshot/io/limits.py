"""The stated limits on input. Each is checked before the work that it would make too large."""

LONGEST_CELL = 2**20  # Bytes.
LONGEST_LINE = 2**24  # Bytes.
MOST_COLUMNS = 2**14
WIDEST_VECTOR = 2**13
LONGEST_LIST = 10_000
# Tables shrink about 5 to 20 times when packed. Small ones are let through whatever their ratio.
MOST_EXPANSION = 200
ALWAYS_UNPACKED = 2**27


def most_unpacked(packed_bytes: int) -> int:
    """The most bytes that a compressed file may hold."""
    return max(ALWAYS_UNPACKED, MOST_EXPANSION * packed_bytes)
