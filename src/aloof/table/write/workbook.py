"""Workbooks. A value that a sheet would change is written as text, and text is never a formula."""

import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl
import xlsxwriter

from aloof.errors import AloofError
from aloof.runtime.progress import tracked
from aloof.table.cell_text import json_values, text_of
from aloof.table.cells import as_text
from aloof.table.date_overflow import tamed
from aloof.table.write.as_numbers import sheet_numbers
from aloof.table.write.batch import OutputBatch

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_FIRST_DAY = date(1900, 3, 1)  # Excel counts a 29 February before it, and has no earlier year.
_NARROWEST, _WIDEST, _ROWS_TO_MEASURE = 8, 80, 200
_HEADER = (("bold", True), ("bottom", 1))
_BLAMED = (("bg_color", "#FFC7CE"), ("font_color", "#9C0006"))
_BLAME = "outlier_column"


class _Column(NamedTuple):
    values: list[Any]
    number_format: str = "General"


class _Exact(float):
    """The library spells 16 digits of a number, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


def write_workbook(sheets: dict[str, Iterable[OutputBatch]], file: IO[bytes]) -> None:
    """Each sheet has a frozen header and filters, and the cells that were blamed are marked."""
    with tempfile.TemporaryDirectory() as folder:
        # Packed beside the spooled rows: on a full disk the library would leave its zip unclosed.
        packed = Path(folder, "packed.xlsx")
        settings = {"constant_memory": True, "use_zip64": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(packed, settings)
        try:
            for name, batches in sheets.items():
                _SheetWriter(book, name).write(batches)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error
        finally:
            for sheet in book.worksheets():
                sheet.row_data_fh.close()  # After Ctrl-C, closing the book would pack all its rows.
        with packed.open("rb") as whole:
            shutil.copyfileobj(whole, file)


class _SheetWriter:
    def __init__(self, book: Any, name: str) -> None:
        self._sheet, self._row = book.add_worksheet(name), 0
        self._style = cache(
            lambda code, marks: book.add_format({"num_format": code, **dict(marks)})
        )

    def write(self, batches: Iterable[OutputBatch]) -> None:
        for batch in batches:
            header, height = batch.header(), batch.cells.frame.height
            if max(self._row, 1) + height > _MOST_ROWS or len(header) > _MOST_COLUMNS:
                raise AloofError(
                    "too-large-for-sheet",
                    "A sheet holds {rows:,} rows and {columns:,} columns, which is too few for "
                    "this table. Write .csv or .parquet.",
                    rows=_MOST_ROWS - 1,
                    columns=_MOST_COLUMNS,
                )
            columns = _columns(batch)
            if not self._row:
                self._write_header(header, columns)
            formats = [column.number_format for column in columns]
            rows = zip(*(column.values for column in columns), strict=True)
            for values, blamed in tracked(
                zip(rows, _blamed(batch), strict=True), batch.task, height
            ):
                for place, value in enumerate(values):
                    marks = _BLAMED if place == blamed else ()
                    if value is not None or marks:
                        self._write_cell(place, value, formats[place], marks)
                self._row += 1
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, self._row - 1, len(header) - 1)

    def _write_header(self, header: list[str], columns: list[_Column]) -> None:
        for place, (name, column) in enumerate(zip(header, columns, strict=True)):
            self._write_cell(place, name, "General", _HEADER)
            values = column.values[:_ROWS_TO_MEASURE]
            widths = (min(len(str(v)), 11) if isinstance(v, float) else len(str(v)) for v in values)
            # A filter's button covers the end of the name.
            width = max(_NARROWEST, len(name) + 3, *widths) + 2
            self._sheet.set_column(place, place, min(width, _WIDEST))
        self._row = 1

    def _write_cell(self, place: int, value: Any, number_format: str, marks: Any) -> None:
        sheet, row = self._sheet, self._row
        if (isinstance(value, float) and math.isfinite(value)) or _is_short_number(value):
            style = (
                self._style(number_format, marks) if marks or number_format != "General" else None
            )
            sheet.write_number(row, place, _Exact(value), style)
            return
        style = self._style("General", marks) if marks else None
        if value is None or (isinstance(value, str) and not value):
            sheet.write_blank(row, place, None, style)
        elif isinstance(value, bool):
            sheet.write_boolean(row, place, value, style)
        elif moment := _as_days(value):
            sheet.write_number(row, place, _Exact(moment[0]), self._style(moment[1], marks))
        elif len(text := as_text(value)) > _MOST_CHARACTERS:
            raise AloofError(
                "too-large-for-sheet",
                "Row {row}, column {place} has more than the {limit:,} characters that a sheet's "
                "cell holds. Write .csv or .parquet.",
                row=row,
                place=place + 1,
                limit=_MOST_CHARACTERS,
            )
        elif text.startswith("<r>") and text.endswith("</r>"):
            # The library would take this for its own markup, and write it unescaped.
            sheet.write_rich_string(
                row, place, text[:1], text[1:2], text[2:], *filter(None, [style])
            )
        else:
            sheet.write_string(row, place, text, style)


def _is_short_number(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < 10**_MOST_DIGITS
    is_decimal = isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 300
    return is_decimal and len(value.as_tuple().digits) <= _MOST_DIGITS


def _as_days(value: Any) -> tuple[float, str] | None:
    """A moment or a duration as a sheet's number and format, if a sheet can hold it."""
    if not isinstance(value, date | time | timedelta) or getattr(value, "tzinfo", None):
        return None
    if isinstance(value, timedelta):
        span, code = value, "[h]:mm:ss"
    elif isinstance(value, time):
        span, code = datetime.combine(date.min, value) - datetime.min, "hh:mm:ss"
    elif value.toordinal() < _FIRST_DAY.toordinal():
        return None
    elif isinstance(value, datetime):
        span, code = value - datetime(1899, 12, 30), "yyyy-mm-dd hh:mm:ss"
    else:
        span, code = value - date(1899, 12, 30), "yyyy-mm-dd"
    if span.microseconds % 1000 or not 0 <= span.days < 3_000_000:
        return None
    return span / timedelta(days=1), code + ".000" * bool(span.microseconds)


def _columns(batch: OutputBatch) -> list[_Column]:
    own = []
    for cells, column in zip(batch.cells.frame, batch.columns, strict=True):
        if cells.name in batch.cells.mixed:
            own.append(_Column(batch.cells.mixed[cells.name].tolist()))
        elif batch.is_text and (found := sheet_numbers(cells, column)):
            pairs = zip(cells, found[0], strict=True)
            own.append(_Column([n if _is_held(n) else text for text, n in pairs], found[1]))
        else:
            own.append(_typed_column(cells))
    return [*map(_typed_column, batch.leading()), *own, *map(_typed_column, batch.added)]


def _is_held(number: Any) -> bool:
    return math.isfinite(number) if isinstance(number, float) else _is_short_number(number)


def _typed_column(column: pl.Series) -> _Column:
    if isinstance(column.dtype, pl.Decimal):
        return _Column(column.to_list(), f"0.{'0' * column.dtype.scale}".rstrip("."))
    if column.dtype.is_temporal() and tamed(column) is column:
        # Python's moments would lose nanoseconds, and a sheet's stop at milliseconds.
        pairs = zip(column, text_of(column), strict=True)
        return _Column([v if _as_days(v) and "." not in t[-10:-4] else t for v, t in pairs])
    return _Column(json_values(column))


def _blamed(batch: OutputBatch) -> Iterator[int | None]:
    """For each row, the place of the cell that was blamed."""
    first = len(batch.leading())
    places = {column.name: first + place for place, column in enumerate(batch.columns)}
    names = batch.added.get_column(_BLAME, default=[None] * batch.cells.frame.height)
    return map(places.get, names)
