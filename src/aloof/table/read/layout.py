"""Find where a table starts within a sheet or a text file: below titles, a header and units."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Listing, Message
from aloof.table.options import TableOptions
from aloof.table.read.lines import (
    Line,
    count_values,
    is_axis,
    is_like_data,
    is_remark,
    is_surely_names,
    is_units,
    is_value,
    joined_names,
    names_all,
    units_in,
)
from aloof.table.schema import Schema
from aloof.table.spellings import fold, is_gap, quote

HEAD_ROWS = 200  # The header is looked for in this many rows.


@dataclass(frozen=True)
class Layout:
    """Where a table's data starts, and what its columns are called."""

    start: int  # The first data row, among the rows that were looked at.
    header: tuple[str, ...]  # As typed; all blank if the table has none.
    numeric: tuple[int, ...]  # The columns that seem to hold numbers or dates.
    lengths: frozenset[int]  # How many cells the lines of data have.
    notes: tuple[Message, ...]
    may_have_units: bool = False  # Whether the first row of data may be units after all.
    is_whole: bool = True  # False if the rows come in batches.

    @property
    def named(self) -> bool:
        """Whether the table has a header."""
        return any(self.header)


class _Head(NamedTuple):
    """The first rows of a file, trimmed and without the blank ones."""

    table: list[list[str]]
    body: list[list[str]]  # Rows that are surely data: the later ones, of the usual length.
    numeric: list[int]
    set_apart: set[int]  # The rows that a blank one follows.

    @property
    def width(self) -> int:
        return len(self.body[0])


class _Top(NamedTuple):
    row: int  # The table's first row.
    header_rows: int  # 0, 1 or 2


def find_layout(
    rows: Sequence[Line],
    options: TableOptions,
    schema: Schema | None,
    lines: Sequence[int],
    is_aligned: bool = False,
) -> Layout:
    """Decide from the first rows, which are on these `lines`, below any that `skip_rows` names.

    In a table that `is_aligned` by spaces, a title splits into cells like any other line.
    """
    places = [place for place, row in enumerate(rows) if _filled(row)]
    if not places:
        raise AloofError(
            "no-table", "It holds no table. Check the export, and `skip_rows` if you set it."
        )
    table = [[cell.strip() for cell in rows[place]] for place in places]
    later = table[min(len(table) // 2, 100) :]
    lengths = Counter(map(len, later))
    width = max(lengths, key=lambda length: lengths[length] * min(length, 2 * lengths[length]))
    body = [row for row in later if len(row) == width]
    sample = body[:: len(body) // 7 + 1]
    numeric = [column for column in range(width) if _holds_values([r[column] for r in sample])]
    set_apart = {row for row, (this, after) in enumerate(pairwise(places)) if after > this + 1}
    head = _Head(table, body, numeric, set_apart)

    top, header_rows = _known_top(head, options, schema) or _find_top(head, options, schema)
    header = list(rows[places[top]]) if header_rows else [""] * width
    if header_rows == 2:
        header = joined_names(table[top], table[top + 1])
    start = top + header_rows
    if header_rows == 1 and _has_row_names(header, table[start:], is_aligned):
        header = ["", *header]
    elif header_rows and is_aligned and len(header) != width and not options.header:
        top, header_rows, header = start, 0, [""] * width
    if _holds_a_table(table[:top]):
        raise several_tables(lines[places[top]])

    skipped, may_have_units = table[:top], False
    while header_rows and start + 1 < len(table):
        is_so, may_have_units = is_units(table[start], numeric, body)
        if not is_so:
            break
        skipped, start = [*skipped, table[start]], start + 1
    others = (row for row in table[start:] if len(row) != width)
    usual = Counter(len(row) for row in others if count_values(row, numeric)[0])
    return Layout(
        start=places[start] if start < len(places) else len(rows),
        header=tuple(header),
        numeric=tuple(column for column in numeric if column < len(header)),
        lengths=frozenset({width, len(header), *(n for n in usual if usual[n] > 1)}),
        notes=tuple(_notes(skipped, lacks_header=not header_rows and options.header is None)),
        may_have_units=may_have_units,
    )


def _notes(skipped: list[list[str]], lacks_header: bool) -> Iterable[Message]:
    if texts := [quote(" ".join(row).strip()) for row in skipped]:
        template = "Skipped above the data: {lines}. `skip_rows` overrides this."
        yield Message("titles-skipped", template, lines=Listing(texts, len(texts), most=3))
    if lacks_header:
        template = "The first row looks like data, not column names. `header` overrides this."
        yield Message("no-header", template)


def several_tables(line: int) -> AloofError:
    return AloofError(
        "several-tables",
        "It holds several tables: another begins on line {line}. Save each on its own, or choose "
        "one with `skip_rows` and `skip_footer`.",
        line=line,
    )


def _holds_a_table(rows: list[list[str]]) -> bool:
    """Whether these rows have a header and three rows of values. Mere settings have no header."""
    values = [count_values(row, range(len(row)))[0] for row in rows]
    return any(
        not values[top]
        and min(values[top + 1 : top + 4]) > 1
        and names_all(row, range(len(rows[top + 1])))
        for top, row in enumerate(rows[:-3])
    )


def _filled(row: Line) -> int:
    """How many different things a row says."""
    return len({cell.strip() for cell in row} - {""})


def _holds_values(cells: Line) -> bool:
    present = [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(map(is_value, present)) > len(present)


def _known_top(head: _Head, options: TableOptions, schema: Schema | None) -> _Top | None:
    """Where the names stand that a model knows."""
    if not (schema and schema.named) or options.header is False or options.skip_rows is not None:
        return None
    known = {fold(column.name) for column in schema.columns if column.used}
    for place, (row, below) in enumerate(pairwise([*head.table, []])):
        alone, joined = (len(known & {*map(fold, r)}) for r in (row, joined_names(row, below)))
        if joined > max(alone, len(known & {*map(fold, below)}), len(known) / 2):
            return _Top(place, 2)
        if 2 * alone > len(known):
            return _Top(place, 1)
    return None


def _find_top(head: _Head, options: TableOptions, schema: Schema | None) -> _Top:
    table, body, numeric, width = head.table, head.body, head.numeric, head.width
    usual = float(np.median([sum(map(bool, row)) for row in body]))

    def is_data(row: Line) -> bool:
        values, words = count_values(row, numeric)
        full = 2 * len(row) > width and 2 * sum(map(bool, row)) > usual
        return full and (values > words or not numeric) and not is_remark(row, width)

    def claim_to_be_header(place: int) -> tuple[float, bool, bool, bool]:
        row = table[place]
        corner = not row[0] and all(row[1:])  # An index has no name.
        says = min(_filled(row) + corner, width) / (2 if row[0].startswith(("# ", "```")) else 1)
        return (
            says,
            len(row) >= width,
            not count_values(row, numeric)[0],
            place not in head.set_apart,
        )

    first = 0
    if options.skip_rows is None:
        floor = _below_settings(head, is_data)
        first = next((place for place in range(floor, len(table)) if is_data(table[place])), 0)
        # Of the rows of words above the data, the one that says most is the header.
        worded = [place for place in range(floor, first) if count_values(table[place], numeric)[1]]
        unlike = [place for place in worded if not is_like_data(table[place], numeric, body)]
        top = max(unlike, key=claim_to_be_header, default=None)
        if top is not None:
            row = table[top]
            if _filled(row) >= min(2, usual - (not row[0])) and (
                2 * _filled(row) > usual or not is_axis(table[first:], numeric)
            ):
                return _Top(top, 0) if options.header is False else _header_at(top, head)
        # A sparse row just above the data is data too, if it has a value or nothing but gaps.
        while first and len(table[first - 1]) == width and _may_be_data(table[first - 1], head):
            first -= 1
    if _has_header(first, head, options, schema):
        return _header_at(first, head, may_look_up=options.skip_rows is None)
    return _Top(first, 0)


def _below_settings(head: _Head, is_data: Callable[[Line], bool]) -> int:
    """An instrument may put settings above the header: one full row of values, or shorter ones."""
    table, full_rows = head.table, 0
    for place, (above, row) in enumerate(pairwise(table[:-1]), start=1):
        if is_data(above):
            full_rows += len(above) == head.width
            if full_rows > (place == 2):
                break
            if is_surely_names(row, head.numeric) and row not in table[:place]:
                return place
    return 0


def _has_header(first: int, head: _Head, options: TableOptions, schema: Schema | None) -> bool:
    """Whether the table's first row names the columns."""
    table, body, numeric, row = head.table, head.body, head.numeric, head.table[first]
    if options.header is not None:
        return options.header
    if schema and not schema.named and len(table) == 1:
        return False
    if not numeric:  # Names don't come back as values, but categories do.
        below = [other for other in body if other != row]
        again = [any(b[c] == cell for b in below) for c, cell in enumerate(row[: head.width])]
        return 2 * sum(again) <= len(again)
    if count_values(row, numeric)[1] and not is_like_data(row, numeric, body):
        return True
    if not schema and (len(table) == 1 or units_in(row, numeric) - units_in(body[-1], numeric)):
        return True
    return is_axis(table[first:], numeric)


def _may_be_data(row: Line, head: _Head) -> bool:
    values, words = count_values(row, head.numeric)
    if words:
        return is_like_data(row, head.numeric, head.body)
    is_title = not values and _filled(row) == 1 and not all(map(is_gap, row))
    return not (is_title or is_remark(row, len(row)))


def _header_at(top: int, head: _Head, may_look_up: bool = True) -> _Top:
    """With the row below or above, if that is what it takes to name every column."""
    table, numeric = head.table, head.numeric
    used = [place for place in range(head.width) if any(row[place] for row in head.body)]
    for upper in (top, top - 1)[: 1 + may_look_up] if numeric else ():
        if not 0 <= upper < len(table) - 2 or upper in head.set_apart:
            continue
        above, below, data = table[upper : upper + 3]
        years = [c for c in numeric if c < len(below) and re.fullmatch(r"(19|20)\d\d", below[c])]
        values, words = count_values(below, [c for c in numeric if c not in years])
        has_years = len(years) > 1 and any(len(data[c]) != 4 for c in years if c < len(data))
        if values or not (words > 1 or has_years) or is_like_data(below, numeric, head.body):
            continue
        # A title stands above the first column's name, and the names of groups do not.
        has_groups = upper < top and not (above[0] and below[0]) and sum(map(bool, above)) > 1
        is_needed = has_groups or not names_all(table[top], used)
        is_remarked = any(cell.endswith(":") for cell in above)
        if is_needed and not is_remarked and names_all(joined_names(above, below), used):
            return _Top(upper, 2)
    return _Top(top, 1)


def _has_row_names(header: Line, rows: list[list[str]], is_aligned: bool) -> bool:
    """R gives each row a name of its own, and leaves that column out of the header."""
    if len(rows) < 2 or any(len(row) != len(header) + 1 for row in rows[: HEAD_ROWS // 2]):
        return False
    names = [row[0] for row in rows]
    if len(set(names)) < len(names) or not any(row[-1] for row in rows):
        return False  # A separator ends each line.
    # Where commas separate, one more cell may also come from decimal commas.
    if not is_aligned and any(
        all(a.lstrip("-").isdigit() and b.isdigit() for a, b in (row[c : c + 2] for row in rows))
        for c in range(len(header))
    ):
        return names == [str(number) for number in range(1, len(names) + 1)] and len(names) > 3
    return all(name.isdecimal() or not is_value(name) for name in names)
