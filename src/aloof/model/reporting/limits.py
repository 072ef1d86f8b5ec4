"""How much a page holds, so that neither its size nor its cost grows with the table."""

from typing import NamedTuple

MOST_BYTES = 9_900_000
MOST_COLUMNS = 500
LONGEST_CELL, LONGEST_TEXT, LONGEST_NAME = 1000, 600, 120


class PageLimits(NamedTuple):
    findings: int = 1000
    rows: int = 1500
    cells: int = 40_000  # of the listed rows
    compared_cells: int = 2000  # each of which brings those of its similar rows
    dots: int = 3000  # besides the listed rows
    curves: int = 100
    readings: int = 50_000  # of all the curves

    def halved(self) -> "PageLimits":
        return PageLimits._make((limit + 1) // 2 for limit in self)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
