"""The sizes past which a file is refused. Each is far above any real table."""

from aloof.errors import AloofError

MOST_COLUMNS = 50_000
LONGEST_CELL = 1_000_000  # Characters.
LARGEST_UNPACKED_TEXT = 4 * 2**30  # Bytes.
LARGEST_UNPACKED_WORKBOOK = 2**30
MOST_SHEET_CELLS = 50_000_000  # In the rectangle around a sheet's values.


def require_few_columns(count: int) -> None:
    """Refuse a table that is too wide to type column by column."""
    if count > MOST_COLUMNS:
        raise AloofError(
            f"The table has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check the separator, or pass wide numeric data as an array or a .npy file."
        )
