"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.messages import Listing, Message
from aloof.runtime.progress import tracked
from aloof.table.cells import READING, Cells, as_text, cells_from_columns, parsing
from aloof.table.limits import LARGEST_UNPACKED_WORKBOOK, MOST_SHEET_CELLS
from aloof.table.options import TableOptions
from aloof.table.read import subprocess_reader
from aloof.table.read.excel_worker import Sheet, read_sheet, too_far
from aloof.table.read.layout import HEAD_ROWS, find_layout
from aloof.table.read.rows import drop_padding, find_data_rows, with_totals
from aloof.table.read.totals import TotalFinder
from aloof.table.schema import Schema
from aloof.table.spellings import quote

_DAY_0 = datetime(1899, 12, 31)


def read_workbook(data: bytes, options: TableOptions, schema: Schema | None) -> Cells:
    """Read one sheet. A formula gives its saved value, and an error value gives its text."""
    with parsing("a workbook without a password"):
        sheet = _read_within_limits(data, options, schema.sheet if schema else "")
    lines = np.arange(len(sheet.rows)) + sheet.first_row + 1
    layout = find_layout(_head(sheet), options, schema, lines[:HEAD_ROWS].tolist())
    for top, bottom, left, _ in sheet.merges:  # A merged cell's value holds for all its rows.
        for row in sheet.rows[top + 1 : bottom + 1] if top >= layout.start else ():
            row[left] = sheet.rows[top][left]
    columns = list(zip(*sheet.rows[layout.start :], strict=True)) or [() for _ in layout.header]
    text = pl.DataFrame(
        [_text(c).alias(str(p)) for p, c in enumerate(tracked(columns, READING, len(columns)))]
    )
    rows = find_data_rows(text, layout, options, lines[layout.start :])
    text, keep = text.filter(pl.Series(rows.keep)), rows.keep.tolist()
    totals = TotalFinder.of(layout.numeric, text.width).find(text)
    text, header = drop_padding(text, layout.header)
    cells = cells_from_columns(
        header,
        (_values(list(compress(columns[int(place)], keep))) for place in text.columns),
        {"format": "excel", "sheet": sheet.name, "header": layout.named},
    )
    names = dict(zip(map(int, text.columns), cells.frame.columns, strict=True))
    formulas = _formula_notes([names[place] for place in sheet.uncalculated if place in names])
    if formulas and not layout.numeric:
        raise AloofError.of(formulas[0])
    return replace(
        cells,
        notes=[*sheet.notes, *formulas, *layout.notes, *rows.notes],
        named=layout.named,
        set_aside=with_totals(rows.set_aside, totals),
    )


def _head(sheet: Sheet) -> list[list[str]]:
    """The first rows as text, in which a name that is merged over some columns is above each."""
    head = [list(map(as_text, row)) for row in sheet.rows[:HEAD_ROWS]]
    for top, _, left, right in sheet.merges:
        if top < len(head) and 0 < left < right:  # From the first column, it is a title.
            head[top][left : right + 1] = [head[top][left]] * (right + 1 - left)
    return head


def _text(values: Sequence[Any]) -> pl.Series:
    """A column as a text file would have it, which is how its rows are sorted out."""
    types = set(map(type, values))
    if types == {float}:
        return pl.Series(values).cast(pl.String)
    texts = pl.Series(values if types == {str} else map(as_text, values), dtype=pl.String)
    return texts.replace("", None)


def _values(values: list[Any]) -> list[Any]:
    """Excel has one type for whole numbers and fractions, one for days and moments, and one for
    times of day and durations."""
    values = [None if value == "" else value for value in values]
    types = set(map(type, values)) - {type(None)}
    # In a cell that is formatted as a time, 36 hours are noon on 1 January 1900.
    is_temporal = types not in ({time}, {date}, set()) and types <= {
        time,
        timedelta,
        date,
        datetime,
    }
    if is_temporal and all((v.year, v.month) == (1900, 1) for v in values if isinstance(v, date)):
        return list(map(_as_duration, values))
    if types == {date, datetime}:
        return [datetime(v.year, v.month, v.day) if type(v) is date else v for v in values]
    if types == {float} and all(v is None or (v.is_integer() and abs(v) < 1e15) for v in values):
        return [None if value is None else int(value) for value in values]
    return values


def _as_duration(value: Any) -> timedelta | None:
    if isinstance(value, time):
        value = datetime.combine(_DAY_0, value)
    elif type(value) is date:
        value = datetime.combine(value, time())
    return value - _DAY_0 if isinstance(value, datetime) else value


def _formula_notes(columns: list[str]) -> list[Message]:
    note = Message(
        "formulas-not-calculated",
        "The formulas in {columns} were never calculated, so those cells count as empty. Open the "
        "workbook in a spreadsheet program and save it again.",
        columns=Listing(list(map(quote, columns)), len(columns)),
    )
    return [note] if columns else []


def _read_within_limits(data: bytes, options: TableOptions, saved: str) -> Sheet:
    """The parser fills the whole rectangle around a sheet's values, however few they are. One far
    cell, or one wrong byte, can so make it abort or run for hours."""
    size = len(data)
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_UNPACKED_WORKBOOK:
            raise AloofError(
                "unpacks-too-large",
                "It unpacks to more than the limit of {limit:,} MiB. Save the sheet as CSV.",
                limit=LARGEST_UNPACKED_WORKBOOK // 2**20,
            )
        if damaged := archive.testzip():  # The parser may stop before a part's checksum.
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
    # Room for the largest rectangle that is allowed, and many times what real cells take.
    limits = subprocess_reader.Limits(50 * (MOST_SHEET_CELLS + size), seconds=20 + size / 1e6)
    try:
        return subprocess_reader.call(partial(read_sheet, data, options, saved), limits)
    except subprocess_reader.Crash as error:
        raise too_far() from error
