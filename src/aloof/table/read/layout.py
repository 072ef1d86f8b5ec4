"""Find the table within a sheet or a text file: titles, the header, blank rows and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Flags
from aloof.table.infer.numbers import parse_numbers
from aloof.table.options import TableOptions
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.spellings import DASHES, fold, is_gap, is_moment, listing, read_number

HEAD_ROWS = 200  # The header is looked for in this many rows.
_MOST_FOOTNOTES = 50
_FOOTNOTE = re.compile(
    r"(?i)[*©†]+ ?\w|#+ |```|\(?\d+ (rows?|records?)\b|(source|notes?|end of)\b|注|[^\d:：]+[:：](\s|$|[^ -~])"  # noqa: E501, RUF001
)
_TOTAL = re.compile(
    r"(?i)((grand |overall )?(totals?|sum)|totale|totaal|summe|gesamt|suma|[合总總][计計]|итого):?"
)

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Where a table's data starts, and what its columns are called."""

    start: int  # The first data row, among the rows that were looked at.
    header: tuple[str, ...]  # As typed; all blank if the table has none.
    numeric: tuple[int, ...]  # The columns that seem to hold numbers or dates.
    notes: tuple[str, ...]
    is_whole: bool = True  # False if the rows come in batches.

    @property
    def named(self) -> bool:
        """Whether the table has a header."""
        return any(self.header)


def find_layout(rows: Sequence[Row], options: TableOptions, schema: Schema | None) -> Layout:
    """Decide from the first rows, which start below any that `skip_rows` names."""
    places = [place for place, row in enumerate(rows) if _filled(row)]
    if not places:
        raise AloofError("It holds no table. Check the export, and skip_rows if you set it.")
    table = [[cell.strip() for cell in rows[place]] for place in places]
    body = table[min(len(table) // 2, 100) :]
    lengths = Counter(map(len, body))
    width = max(lengths, key=lambda length: lengths[length] * min(length, 2 * lengths[length]))
    body = [row for row in body if len(row) == width]
    sample = body[:: len(body) // 7 + 1]
    numeric = [column for column in range(width) if _holds_values([r[column] for r in sample])]

    set_apart = {row for row, (this, after) in enumerate(pairwise(places)) if after > this + 1}
    top, has_header = _find_top(table, body, numeric, set_apart, options, schema)
    start = top + has_header
    skipped = [" ".join(row).strip() for row in table[:top]]
    if has_header and start + 1 < len(table) and _is_units(table[start], numeric):
        skipped.append(" ".join(table[start]).strip())
        start += 1
    notes = []
    if skipped:
        notes.append(f"Skipped above the data: {listing(skipped, 3)}. --skip-rows overrides this.")
    if not has_header and options.header is None:
        notes.append("The first row looks like data, not column names. --header overrides this.")
    header = tuple(rows[places[top]]) if has_header else ("",) * width
    first = places[start] if start < len(places) else len(rows)
    return Layout(first, header, tuple(c for c in numeric if c < len(header)), tuple(notes))


def _filled(row: Row) -> int:
    """How many different things a row says."""
    return len({cell.strip() for cell in row} - {""})


def _is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, which a column name seldom is."""
    return read_number(cell) is not None or is_moment(cell)


def _holds_values(cells: Row) -> bool:
    present = [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(map(_is_value, present)) > len(present)


def _count_values(row: Row, numeric: Sequence[int]) -> tuple[int, int]:
    """How many values, and how many words, a row has where the table has values."""
    cells = [row[column] for column in numeric if column < len(row) and not is_gap(row[column])]
    values = sum(map(_is_value, cells))
    return values, len(cells) - values


def _find_top(
    table: list[list[str]],
    body: list[list[str]],
    numeric: list[int],
    set_apart: set[int],
    options: TableOptions,
    schema: Schema | None,
) -> tuple[int, bool]:
    """The table's first row, and whether it is a header. Rows in `set_apart` precede a blank."""
    if schema and schema.named and options.header is not False and options.skip_rows is None:
        known = {fold(column.name) for column in schema.columns if column.used}
        for place, row in enumerate(table):
            if 2 * len(known.intersection(map(fold, row))) > len(known):
                return place, True
    width = len(body[0])
    usual = float(np.median([sum(map(bool, row)) for row in body]))

    def is_data(row: Row) -> bool:
        values, words = _count_values(row, numeric)
        full = 2 * len(row) > width and 2 * sum(map(bool, row)) > usual
        return full and (values > words or not numeric) and not _is_remark(row, width, words=0)

    def claim_to_be_header(place: int) -> tuple[float, bool, bool]:
        row = table[place]
        says = min(_filled(row), width) / (2 if row[0].startswith(("# ", "```")) else 1)
        return says, len(row) == width, place not in set_apart

    first = 0
    if options.skip_rows is None:
        first = next((place for place, row in enumerate(table) if is_data(row)), 0)
        # Of the rows of words above the data, the one that says most is the header.
        worded = [p for p in range(first) if _count_values(table[p], numeric)[1]]
        top = max(worded, key=claim_to_be_header, default=None)
        if top is not None:
            row = table[top]
            if _filled(row) >= min(2, usual - (not row[0])) and (
                2 * _filled(row) > usual or not _is_axis(table[first:], numeric)
            ):
                return top, options.header is not False
        # A sparse row just above the data is data too, if it has a value or nothing but gaps.
        while first and len(table[first - 1]) == width and _is_sparse(table[first - 1], numeric):
            first -= 1
    if options.header is not None:
        return first, options.header
    if schema and not schema.named and len(table) == 1:
        return first, False
    if not numeric:  # Names don't come back as values, but categories do.
        below = [row for row in body if row != table[first]]
        again = [
            any(row[c] == cell for row in below) for c, cell in enumerate(table[first][:width])
        ]
        return first, 2 * sum(again) <= len(again)
    words = _count_values(table[first], numeric)[1]
    words += bool(_units(table[first], numeric) - _units(body[-1], numeric)) and not schema
    return first, words > 0 or (len(table) == 1 and not schema) or _is_axis(table[first:], numeric)


def _units(row: Row, numeric: Sequence[int]) -> set[str]:
    """What tells names such as 1st and 5min from values."""
    numbers = (read_number(row[column]) for column in numeric if column < len(row))
    return {number.unit for number in numbers if number and number.unit.isalpha()}


def _is_sparse(row: Row, numeric: Sequence[int]) -> bool:
    values, words = _count_values(row, numeric)
    is_title = not values and _filled(row) == 1 and not all(map(is_gap, row))
    return not (words or is_title or _is_remark(row, len(row), words=0))


def _is_remark(row: Row, width: int, words: int) -> bool:
    """Whether a row starts as a remark does: with a mark, a label or at least `words` words."""
    text = next(cell.strip() for cell in row if cell.strip())
    if len(row) == width > 1 and all(row) and not (width == 2 and text.endswith(":")):
        return False  # A remark doesn't fill a row.
    return bool(_FOOTNOTE.match(text)) or 0 < words <= len(text.split())


def _is_axis(table: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Whether the first row names its columns with dates, years or evenly spaced numbers."""

    def pattern(row: Row) -> str | None:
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


def _is_units(row: Row, numeric: Sequence[int]) -> bool:
    """Whether the row below the header gives units, or only underlines it."""
    marked = [
        cell in DASHES or bool(re.fullmatch(r"[\[(]\D.*[\])]|[-=: ]{3,}", cell)) for cell in row
    ]
    values, words = _count_values(row, numeric)
    others = [not cell or marked[c] for c, cell in enumerate(row) if c not in numeric]
    if values or not numeric or not all(others) or any(cell[:1].isdigit() for cell in row):
        return False
    only_marks = all(mark or not cell for mark, cell in zip(marked, row, strict=True))
    return only_marks or (len(row) > 1 and words > 0)


def find_data_rows(
    frame: pl.DataFrame, layout: Layout, options: TableOptions, is_short: Flags | None = None
) -> tuple[Flags, list[str]]:
    """Which rows of a frame of text are data, and notes on the others.

    `is_short` marks the lines that had too few cells. Pass `skip_footer=0` for any batch but the
    last.
    """
    blank = _rows_equal_to(frame, [""] * frame.width)
    keep, notes = ~blank, []
    if layout.named:
        repeated = _rows_equal_to(frame, layout.header) & keep
        if repeated.any() and (layout.numeric or 2 * repeated.sum() < keep.sum() > frame.width > 1):
            keep &= ~repeated
            notes.append(f"Skipped the header where it is repeated ({repeated.sum():,} times).")
    places = np.flatnonzero(keep)
    if len(places) and (within := int(blank[places[0] : places[-1]].sum())):
        notes.append(f"Skipped blank rows ({within:,}), which row numbers don't count.")
    if options.skip_footer is not None:
        keep[places[max(0, len(places) - options.skip_footer) :]] = False
        return keep, notes

    footer: list[str] = []
    for place in places[:0:-1][:_MOST_FOOTNOTES].tolist():
        row = [cell or "" for cell in frame.row(place)]
        keep[place] = False
        short = is_short is not None and bool(is_short[place])
        apart = bool(blank[max(0, place - 10) : place].any())
        # A row that starts as others do is data, though it may have been cut short.
        is_footnote = _is_footnote(row, layout, short, apart) and not (
            row[0] and frame.to_series().head(place).str.starts_with(row[0]).any()
        )
        if not (is_footnote or _is_total(row, frame, keep, layout)):
            keep[place] = True
            break
        footer.insert(0, " ".join(row).strip())
    if footer:
        notes.append(f"Skipped below the data: {listing(footer, 3)}. --skip-footer overrides this.")
    return keep, notes


def _rows_equal_to(frame: pl.DataFrame, cells: Row) -> Flags:
    """Which rows hold these cells. Most are ruled out by their first cell alone."""
    first, wanted = frame.to_series(), cells[0].strip()
    may_equal = (first < "!") | (first > "~")  # Empty, or starting with some kind of space.
    if wanted:
        may_equal |= first.str.starts_with(wanted)
    places = may_equal.fill_null(True).arg_true().to_numpy()
    for column, cell in zip(frame, cells, strict=False):
        if not len(places):
            break
        text = column.gather(places).str.strip_chars(" \t\r\xa0\ufeff\x1a")
        places = places[(text == cell.strip()).fill_null(not cell.strip()).to_numpy()]
    found = np.zeros(frame.height, dtype=bool)
    found[places] = True
    return found


def _is_footnote(row: Row, layout: Layout, short: bool, apart: bool) -> bool:
    """Whether a last row is a remark. It takes less if it is short or stands apart."""
    width = len(layout.header)
    values, words = _count_values(row, layout.numeric)
    if values:
        return bool(re.match(r"[^\d:]+:\s*$", row[0])) and (short or apart)
    if short:
        return _is_remark(row, len(row) + 1, words=1 if apart else 3)
    if all(map(is_gap, row)):
        return False
    alone = _filled(row) == 1 and width > 1
    if alone and (apart or words):
        return _is_remark(row, width, words=1 if apart else 2)
    # Otherwise this may be a row whose values are missing, or text in a table of text.
    return bool(layout.numeric) and _is_remark(row, width, words=6 if alone else 0)


def _is_total(row: Row, frame: pl.DataFrame, above: Flags, layout: Layout) -> bool:
    """Whether a last row is called a total, and some column adds up to it."""
    if not any(_TOTAL.fullmatch(cell.strip()) for cell in row) or above.sum() < 2:
        return False
    if not layout.is_whole:  # The other batches are not at hand, so its name must do.
        return any(read_number(row[column]) for column in layout.numeric)
    for column in layout.numeric:
        if number := read_number(row[column]):
            cells = frame.to_series(column).filter(pl.Series(above))
            for mark, total in number.by_decimal.items():
                spec = ColumnSchema("", "numeric", decimal=mark, unit=number.unit)
                values = parse_numbers(cells, spec)[0]
                if total and abs(values[np.isfinite(values)].sum() / total - 1) < 0.01:
                    return True
    return False


def drop_padding(frame: pl.DataFrame, header: Row) -> tuple[pl.DataFrame, list[str]]:
    """Leave out the columns that have neither a name nor a value."""
    kept = {
        column.name: name
        for column, name in zip(frame, header, strict=False)
        if name.strip() or (column.str.strip_chars() != "").any()
    }
    return frame[list(kept)], list(kept.values())
