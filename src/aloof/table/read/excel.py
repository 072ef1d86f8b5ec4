"""Excel and OpenDocument workbooks."""

import io
import zipfile
from datetime import date, datetime
from functools import partial
from typing import Any

import polars as pl

from aloof.errors import AloofError
from aloof.runtime.progress import tracked
from aloof.table.cells import READING, Cells, as_text, column_from_values, distinct_names, parsing
from aloof.table.options import TableOptions
from aloof.table.read import subprocess_reader
from aloof.table.read.excel_worker import TOO_FAR, ErrorValue, read_sheet
from aloof.table.read.layout import HEAD_ROWS, drop_padding, find_data_rows, find_layout
from aloof.table.read.limits import LARGEST_UNPACKED_WORKBOOK, MOST_SHEET_CELLS
from aloof.table.schema import Schema


def read_workbook(data: bytes, options: TableOptions, schema: Schema | None) -> Cells:
    """Read one sheet. A formula gives its saved value, and an error value gives a gap."""
    with parsing("a workbook without a password"):
        name, rows, notes = _read_within_limits(data, options, schema.sheet if schema else "")
    layout = find_layout([list(map(as_text, row)) for row in rows[:HEAD_ROWS]], options, schema)
    columns = list(zip(*rows[layout.start :], strict=True)) or [() for _ in layout.header]
    text = pl.DataFrame(
        [
            pl.Series(str(p), map(as_text, column), pl.String)
            for p, column in enumerate(tracked(columns, READING, len(columns)))
        ]
    )
    keep, skipped = find_data_rows(text, layout, options)
    text, header = drop_padding(text.filter(pl.Series(keep)), layout.header)
    typed, with_numbers, errors = list[pl.Series](), set(), {}
    for place, column_name in zip(text.columns, distinct_names(header), strict=True):
        values = [v for v, kept in zip(columns[int(place)], keep.tolist(), strict=True) if kept]
        if found := {row: v.text for row, v in enumerate(values) if isinstance(v, ErrorValue)}:
            errors[len(typed)] = found
        typed.append(_column(column_name, values))
        if any(isinstance(value, float) and not value.is_integer() for value in values):
            with_numbers.add(column_name)
    reading = {"format": "excel", "sheet": name, "header": layout.named}
    notes += [*layout.notes, *skipped]
    frame = pl.DataFrame(typed)
    return Cells(
        frame, reading, notes, header, layout.named, frozenset(with_numbers), errors=errors
    )


def _column(name: str, values: list[Any]) -> pl.Series:
    """Excel has one type for whole numbers and fractions, and one for days and moments."""
    values = [None if isinstance(value, ErrorValue) or value == "" else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if types == {date, datetime}:
        values = [datetime(v.year, v.month, v.day) if type(v) is date else v for v in values]
    elif types == {float} and all(v is None or (v.is_integer() and abs(v) < 1e15) for v in values):
        values = [None if value is None else int(value) for value in values]
    return column_from_values(name, values)


def _read_within_limits(
    data: bytes, options: TableOptions, saved: str
) -> tuple[str, list[list[Any]], list[str]]:
    """The parser fills the whole rectangle around a sheet's values, however few they are. One far
    cell, or one wrong byte, can so make it abort or run for hours."""
    size = len(data)
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_UNPACKED_WORKBOOK:
            raise AloofError(
                f"It unpacks to more than the limit of {LARGEST_UNPACKED_WORKBOOK // 2**20:,} MiB. "
                "Save the sheet as CSV."
            )
        if damaged := archive.testzip():  # The parser may stop before a part's checksum.
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
    # Room for the largest rectangle that is allowed, and many times what real cells take.
    limits = subprocess_reader.Limits(50 * (MOST_SHEET_CELLS + size), seconds=20 + size / 1e6)
    try:
        return subprocess_reader.call(partial(read_sheet, data, options, saved), limits)
    except subprocess_reader.Crash as error:
        raise AloofError(TOO_FAR) from error
