"""Cells of which a single one can settle how a column is read, though a sample may miss it."""

from enum import StrEnum

import polars as pl

MOST_CLUES = 100
MOST_SPELLINGS = 5000  # A column with more different cells is never a category unasked.
_FIRST_LOOK = 10_000
_OVER_12 = "(?:1[3-9]|2[0-9]|3[01])"


class Clue(StrEnum):
    """Each is a pattern."""

    DECIMAL_MARK = "[0-9][.,][0-9]"
    PERCENT_SIGN = "%"
    NO_PERCENT_SIGN = "^[^%]*[1-9][^%]*$"
    DAY_OVER_12 = (
        f"^[A-Za-z, ]*(?:{_OVER_12}[-/.] ?[0-9]{{1,2}}|[0-9]{{1,2}}[-/.] ?{_OVER_12})[-/.]"
    )
    HOURS_OVER_24 = "^ *(?:2[5-9]|[3-9][0-9]|[1-9][0-9]{2,}):[0-5][0-9]"

    def first_rows(self, text: pl.Series) -> pl.Series:
        """The positions of the first cells that match."""
        rows = text.head(_FIRST_LOOK).str.contains(self.value).arg_true()
        if len(rows) < MOST_CLUES and len(text) > _FIRST_LOOK:
            rows = text.str.contains(self.value).arg_true()
        return rows.head(MOST_CLUES)

    def first_cells(self, text: pl.Series) -> pl.Series:
        return text.gather(self.first_rows(text))


def first_different_rows(cells: pl.Series, most: int) -> pl.Series:
    """Where each of the first so many different cells first stands."""
    # Hashing a whole column is slow, and needless if its first rows have enough.
    rows = cells.head(4 * most).arg_unique()
    return (rows if len(rows) >= most or len(cells) <= 4 * most else cells.arg_unique()).head(most)
