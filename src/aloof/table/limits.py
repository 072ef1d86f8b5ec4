"""The sizes past which a file is refused. Each is far above any real table."""

from aloof.errors import AloofError

MOST_COLUMNS = 50_000
LONGEST_CELL = 1_000_000  # Characters.
LARGEST_UNPACKED_TEXT = 4 * 2**30  # Bytes.
LARGEST_UNPACKED_WORKBOOK = 2**30
MOST_SHEET_CELLS = 50_000_000  # In the rectangle around a sheet's values.
_FEW_CELLS, _MOST_CELLS_PER_VALUE = 1_000_000, 100  # For records, which leave their gaps out.


def require_few_columns(count: int) -> None:
    """Refuse a table that is too wide to type column by column."""
    if count > MOST_COLUMNS:
        raise AloofError(
            "too-many-columns",
            "The table has {count:,} columns, and the limit is {limit:,}. "
            "Check the separator, or pass wide numeric data as an array or a .npy file.",
            count=count,
            limit=MOST_COLUMNS,
        )


def require_dense(rows: int, columns: int, filled: int, allowed: int = _FEW_CELLS) -> None:
    """Refuse records that would take far more memory as a table than as a file."""
    if rows * columns > max(allowed, _MOST_CELLS_PER_VALUE * filled):
        raise AloofError(
            "too-sparse",
            "Its {rows:,} records have {columns:,} different keys but only {filled:,} values, so "
            "they are no table. If the keys are IDs or dates, make them the values of one key.",
            rows=rows,
            columns=columns,
            filled=filled,
        )


def cell_too_long(line: int) -> AloofError:
    return AloofError(
        "cell-too-long",
        "A cell on line {line} is longer than the limit of {limit:,} characters. "
        "Look there for a quote that is never closed.",
        line=line,
        limit=LONGEST_CELL,
    )
