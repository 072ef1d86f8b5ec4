"""What one line of cells looks like: data, a remark, names or units.

`numeric` is always the places of the columns that hold numbers or dates.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest

from aloof.table.spellings import DASHES, is_gap, is_moment, is_value, read_number

Line = Sequence[str]

_REMARK = re.compile(
    r"(?i)[*©†]+ ?\w|#+ |```|\(?\d+ (rows?|records?)\b|end of\b|注"
    r"|[^\d:：]+[:：](\s|$|[^ -~])"  # noqa: RUF001
)
_MARKED = re.compile(r"[\[(]\D.*[\])]|[-=:+ ]{3,}")  # A unit in brackets, or an underline.
_UNIT = (
    r"[nµμumcdhkKMGT]?(?:g|m|s|[lL]|Pa|bar|Wh?|VAr?h?|V|Ah?|J|N|Hz|B|mol|S|t|cal|Ohm|Ω)|[KCFhd]"
    r"|(?i:deg(?:rees?)?[ _]?\w*|°\w?|%\w*|‰|percent|pp[mb]|psi|rpm|mph|kph|kn|knots|ft|in|mi|lbs?"
    r"|oz|gal|ha|min|mins|minutes|sec|seconds|hrs?|hours|days?|years?|yrs?|count|pcs|units?|db|ntu"
    r"|mmhg|bpm|cfs|lux|metres|meters|tonnes|tons|usd|eur|gbp|chf|[$€£¥]|utc|ts|[ymdhs:/. -]{5,})"
)
_UNITS = re.compile(rf"(?:(?:{_UNIT})(?:\^?-?[123²³])?(?:[/*·. ]|$))+")


def count_values(row: Line, numeric: Iterable[int]) -> tuple[int, int]:
    """How many values, and how many words, a row has where the table has values."""
    cells = [row[column] for column in numeric if column < len(row) and not is_gap(row[column])]
    values = sum(map(is_value, cells))
    return values, len(cells) - values


def is_remark(row: Line, width: int) -> bool:
    """Whether a row starts as a remark does: with a mark such as *, or a label such as Source:."""
    text = next((cell.strip() for cell in row if cell.strip()), "")
    if len(row) == width > 1 and all(row) and not (width == 2 and text.endswith(":")):
        return False  # A remark doesn't fill a row.
    return bool(_REMARK.match(text))


def is_like_data(row: Line, numeric: Sequence[int], body: Sequence[Line]) -> bool:
    """Whether a row with words in place of some values resembles the data in its other cells."""
    others = [other for other in body if other != row]
    if len(others) < 2 or len(row) != len(others[0]):
        return False
    words = {row[p] for p in numeric if not (is_gap(row[p]) or is_value(row[p]))}
    evidence = -len(words) / 2  # Names differ, where a fault often has one word for all its cells.
    for place, cell in enumerate(row):
        column = [other[place] for other in others]
        if is_gap(cell) or (place in numeric and cell in words):
            continue
        has_shape = _shape(cell) != cell and _shape(cell) in map(_shape, column)
        if place in numeric:
            evidence += 1 if has_shape and (is_moment(cell) or _is_among(cell, column)) else -1
        elif column.count(cell) > 1 or has_shape:  # A category recurs; a code keeps its shape.
            evidence += 1
        elif 2 * len(set(column)) <= len(column):
            evidence -= 1
    return evidence > 0


def is_surely_names(row: Line, numeric: Sequence[int]) -> bool:
    """Whether a row has different words in several columns that hold values, and no value."""
    words = {row[c] for c in numeric if c < len(row)}
    return count_values(row, numeric) == (0, len(numeric)) and len(words) > 2


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "\0", cell)


def _is_among(cell: str, column: Line) -> bool:
    """Whether a number is near the column's, and is no year, which may name a column."""
    own, *values = [number.value(".") for c in (cell, *column) if (number := read_number(c))] or [0]
    low, high = min(values, default=0), max(values, default=0)
    is_year = re.fullmatch(r"(19|20)\d\d", cell) and not 1800 < low <= high < 2100
    return 2 * low - high <= own <= 2 * high - low and not is_year


def units_in(row: Line, numeric: Sequence[int]) -> set[str]:
    """What tells names such as 1st and 5min from values."""
    numbers = (read_number(row[column]) for column in numeric if column < len(row))
    return {number.unit for number in numbers if number and number.unit.isalpha()}


def is_axis(table: Sequence[Line], numeric: Sequence[int]) -> bool:
    """Whether the first row names its columns with dates, years or evenly spaced numbers."""

    def pattern(row: Line) -> str | None:
        cells = [row[column] for column in numeric if column < len(row) and row[column]]
        numbers = [number for cell in cells if (number := read_number(cell))]
        if len(cells) > 1 and not numbers and all(map(is_moment, cells)):
            return "dates"
        if len(cells) == 1 and table[0][0] == "" and cells[0] == "0" and not row[0]:
            return "steps"  # A pandas Series.
        values = [number.value(".") for number in numbers]
        steps = {round(after - before, 6) for before, after in pairwise(values)}
        if len(values) < max(2, len(cells)) or not (min(steps) > 0 or max(steps) < 0):
            return None
        if all(1800 <= value <= 2100 and value.is_integer() for value in values):
            return "years"
        counts_from_0 = cells == list(map(str, range(len(cells)))) and has_fractions
        return "steps" if counts_from_0 or (len(steps) == 1 and len(values) > 4) else None

    has_fractions = any(re.search(r"\d[.,]\d", cell) for row in table[1:3] for cell in row)
    first = pattern(table[0])
    return first is not None and all(pattern(row) != first for row in table[1:3])


def is_units(row: Line, numeric: Sequence[int], body: Sequence[Line]) -> tuple[bool, bool]:
    """Whether the row below the header surely gives units or underlines it; and whether it may."""
    if not numeric or count_values(row, numeric)[0] or is_like_data(row, numeric, body):
        return False, False
    cells = [row[c] for c in numeric if c < len(row) and (not is_gap(row[c]) or len(row[c]) > 2)]
    known = sum(bool(_MARKED.fullmatch(cell) or _UNITS.fullmatch(cell[:40])) for cell in cells)
    labels = [cell for place, cell in enumerate(row) if place not in numeric]
    has_no_name = all(not cell or cell in DASHES or _MARKED.fullmatch(cell) for cell in labels)
    if cells and 2 * known >= len(cells) and (has_no_name or known > 1):
        return True, False
    words = [cell for cell in cells if not is_gap(cell)]
    return False, len(row) > 1 and ((has_no_name and len(set(words)) > 1) or known > 0)


def joined_names(above: Line, below: Line) -> list[str]:
    """The names in a header of two rows. One above stands for the blanks to its right too."""
    names, group = [], ""
    for upper, lower in zip_longest(above, below, fillvalue=""):
        group = (upper or group) if lower else ""
        names.append(" ".join(dict.fromkeys(filter(None, [upper or group, lower]))))
    return names


def names_all(header: Line, places: Sequence[int]) -> bool:
    """Whether each of these columns has a name of its own. The first may have none."""
    names = [header[place] if place < len(header) else "" for place in places]
    return all(names[1:]) and len(set(names)) == len(names)
