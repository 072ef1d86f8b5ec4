"""Write the input's rows back, with more columns, in any format and in batches."""

import io
import json
import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.atomic import atomic_path
from aloof.runtime.progress import tracked
from aloof.table.cells import Cells, as_text, distinct_names
from aloof.table.infer.categories import column_text
from aloof.table.infer.date_overflow import tamed
from aloof.table.infer.numbers import parse_numbers
from aloof.table.read.arrays import array_names
from aloof.table.read.formats import COMPRESSIONS, output_format
from aloof.table.read.frames import frame_in_kind, library_of
from aloof.table.table import Column, Table
from aloof.table.write.sinks import sink

Added = Mapping[str, Any]

_TYPED = ("polars", "pandas", "parquet", "arrow", "npy", "array")  # The others hold text.
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_STEP_CELLS = 2**20


@dataclass
class _Batch:
    """Rows to write: the input's own columns, under names that leave room for the added ones."""

    table: Table
    cells: Cells
    added: pl.DataFrame
    renamed: dict[str, str]  # The new names of the input's columns that the added ones displace.
    task: str | None  # What its progress is called. The batches of a stream report their own.

    @classmethod
    def of(cls, table: Table, added: Added, task: str | None = None) -> "_Batch":
        cells = table.cells
        if isinstance(cells, np.ndarray):
            frame = pl.DataFrame(cells, schema=array_names(cells), orient="row")
            cells = Cells(frame, table.reading)
        new = pl.DataFrame([pl.Series(name, values) for name, values in added.items()])
        new = new.with_columns(pl.selectors.float().fill_nan(None))
        taken, renamed = {*cells.frame.columns, *added}, {}
        for name in (name for name in added if name in cells.frame.columns):
            renamed[name] = f"{name}_previous"
            while renamed[name] in taken:
                renamed[name] += "_previous"
        return cls(table, cells, new, renamed, task)

    def frame(self, typed: bool, with_index: bool = True) -> pl.DataFrame:
        """All the columns. With `typed`, text becomes numbers wherever that loses nothing."""
        own = self.cells.frame.rename(self.renamed).get_columns()
        if typed and self.cells.reading["format"] not in _TYPED:
            own = [_as_numbers(*pair) for pair in zip(own, self.table.columns, strict=True)]
        columns = own + self.added.get_columns()
        if with_index and self.cells.index is not None:
            names = distinct_names(
                [*(column.name for column in columns), *self.cells.index.columns]
            )
            index = map(pl.Series.alias, self.cells.index, names[len(columns) :])
            columns = [*index, *columns]
        return pl.DataFrame(columns)

    def in_steps(self, frame: pl.DataFrame, file: IO[bytes]) -> Iterator[pl.DataFrame]:
        """Slices that take a moment to write. A plain file is far quicker, and slower if cut up."""
        size = _STEP_CELLS * (32 if isinstance(file, io.BufferedWriter) else 1) // frame.width + 1
        return tracked(frame.iter_slices(size), self.task, -(-frame.height // size))

    def header(self, frame: pl.DataFrame) -> list[str]:
        """The names as typed, for the formats that allow blank and repeated ones."""
        if self.cells.header is None or not self.cells.named or self.cells.index is not None:
            return frame.columns
        own = zip(self.cells.frame.columns, self.cells.header, strict=True)
        return [self.renamed.get(name, typed) for name, typed in own] + self.added.columns


def _numbers_in(cells: pl.Series, column: Column) -> pl.Series | None:
    """A text column's numbers, sentinels too, with null for gaps and NaN for other cells."""
    if cells.dtype != pl.String or column.kind != "number" or column.unit:
        return None
    values, bad = parse_numbers(cells, replace(column, na_values=()))
    whole = cells.cast(pl.Int64, strict=False)
    numbers = pl.Series(cells.name, values, nan_to_null=True)
    if whole.null_count() == numbers.null_count() and not len(bad):
        return whole
    return numbers.scatter(bad, np.nan)


def _as_numbers(cells: pl.Series, column: Column) -> pl.Series:
    numbers = _numbers_in(cells, column)
    return cells if numbers is None or numbers.is_nan().any() else numbers


def to_frame(table: Table, added: Added) -> Any:
    """The input with the `added` columns: a pandas or Arrow table as such, all else as Polars."""
    batch = _Batch.of(table, added)
    if library_of(batch.cells.original):
        return frame_in_kind(batch.cells.original, batch.renamed, batch.added)
    frame = batch.frame(typed=True, with_index=False)
    if table.reading["format"] == "polars":
        frame.columns = batch.header(frame)
    return frame


def write_batches(
    batches: Iterable[tuple[Table, Added]], path: str | os.PathLike[str], task: str | None
) -> None:
    """Write tables that have the same columns, one after another, as one file."""
    format = output_format(path)
    prepared = (_Batch.of(table, added, task) for table, added in batches)
    if os.fspath(path) == "-":
        sys.stdout.flush()
        _write_csv(prepared, sys.stdout.buffer, "stdout")
        sys.stdout.buffer.flush()
        return
    with atomic_path(path) as temporary, ExitStack() as stack:
        compression = COMPRESSIONS.get(Path(path).suffix.lower())
        opener: Callable[..., IO[bytes]] = import_module(compression).open if compression else open
        file = stack.enter_context(opener(temporary, "wb"))
        try:
            _WRITERS[format](prepared, file, format)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise AloofError(
                f"Cannot write {path}: {str(error).splitlines()[0]}. Nothing there was changed. "
                "Check that the disk has room, or try another format."
            ) from error


def _flat(column: pl.Series) -> pl.Series:
    """A column that a grid of cells can hold: lists and records become JSON."""
    column = tamed(column)
    if column.dtype.is_nested():
        texts = [None if value is None else as_text(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    is_plain = column.dtype not in (pl.Binary, pl.Object, pl.Duration, pl.Categorical, pl.Enum)
    return column if is_plain else column_text(column)


def _guard(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype != pl.String:
        return column
    rows = ((column > "") & (column < "A")).arg_true()  # Quickly rules out nearly all text.
    text = column.gather(rows)
    is_number = text.str.contains(r"^\s*[-+]?[0-9.,]*(?:[eE][-+]?[0-9]+)?%?\s*$")
    risky = text.str.contains(r"^(?:\s*[-=+@]|[\t\r])") & ~is_number
    if not risky.any():
        return column
    return column.clone().scatter(rows.filter(risky), "'" + text.filter(risky))


def _write_csv(batches: Iterable[_Batch], file: IO[bytes], format: str) -> None:
    for number, batch in enumerate(batches):
        reading, frame = batch.table.reading, batch.frame(typed=False)
        as_typed = reading["format"] in ("csv", "tsv")
        if number == 0:
            renames_format = reading["format"] == "tsv" and format == "csv"
            separator = "," if renames_format else reading.get("separator", ",")
            separator = "\t" if format == "tsv" else separator
            style: dict[str, Any] = {"separator": separator, "line_terminator": batch.cells.newline}
            decimal_comma = as_typed and reading.get("decimal") == ","
            header = pl.Series(batch.header(frame))
            names = [name or None for name in (header if as_typed else _guard(header))]
            pl.DataFrame([names], orient="row").write_csv(
                file,
                include_header=False,
                # Without the mark, Excel would open the UTF-8 in its local encoding.
                include_bom=format != "stdout" and reading.get("encoding", "utf-8") != "utf-8",
                **style,
            )
        kept = batch.cells.frame.width if as_typed else 0
        columns = frame.get_columns()
        columns[kept:] = map(_as_csv, columns[kept:])
        for place, errors in batch.cells.errors.items():
            columns[place] = column_text(columns[place]).scatter(
                list(errors), list(errors.values())
            )
        for part in batch.in_steps(pl.DataFrame(columns), file):
            part.write_csv(file, include_header=False, decimal_comma=decimal_comma, **style)


def _as_csv(column: pl.Series) -> pl.Series:
    """A column that aloof composed, or that came from another format, ready for a spreadsheet."""
    column = _guard(_flat(column))
    if column.dtype == pl.Time:
        return column.dt.to_string("%T%.f")
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%F %T%.f" + ("%:z" if column.dtype.time_zone else ""))
    # Polars would write an empty text as "".
    return column.set(column == "", None) if column.dtype == pl.String else column


def _write_json_lines(batches: Iterable[_Batch], file: IO[bytes], format: str) -> None:
    for batch in batches:
        if not isinstance(batch.cells.original, list):
            frame = batch.frame(typed=True)
            columns = (_flat(c) if c.dtype in (pl.Binary, pl.Object) else tamed(c) for c in frame)
            for part in batch.in_steps(pl.DataFrame(list(columns)), file):
                part.write_ndjson(file)
            continue
        # The records themselves keep their nesting, their mixed types and their absent keys.
        new = batch.added.with_columns(pl.selectors.float().replace([np.inf, -np.inf], None))
        for row, record in enumerate(
            tracked(batch.cells.original, batch.task, batch.table.row_count)
        ):
            own = {batch.renamed.get(key, key): value for key, value in record.items()}
            line = json.dumps(
                own | (new.row(row, named=True) if new.width else {}), ensure_ascii=False
            )
            file.write(line.encode(errors="backslashreplace") + b"\n")


def _write_columnar(batches: Iterable[_Batch], file: IO[bytes], format: str) -> None:
    batches = iter(batches)
    ahead = deque(islice(batches, 2))
    is_settled = len(ahead) == 1 or ahead[0].table.reading["format"] in _TYPED
    batches = chain((ahead.popleft() for _ in range(len(ahead))), batches)
    if is_settled:
        return sink((batch.frame(typed=True) for batch in batches), file, format)
    # Text waits on disk as it was typed, because a later batch may keep a column from numbers.
    with tempfile.TemporaryDirectory(prefix="aloof-") as folder:
        paths, empties = [], []
        for number, batch in enumerate(batches):
            paths.append(Path(folder, f"{number}.arrow"))
            batch.frame(typed=False).write_ipc(paths[-1], compression="lz4")
            empties.append(batch.frame(typed=True).clear())
        schema = pl.concat(empties, how="vertical_relaxed").schema

        def read_back(path: Path) -> pl.DataFrame:
            columns = pl.read_ipc(path.read_bytes()).get_columns()
            for place, column in enumerate(batch.table.columns):
                if schema[columns[place].name] != pl.String:
                    columns[place] = _as_numbers(columns[place], column)
            return pl.DataFrame(columns).cast(schema)

        return sink(map(read_back, paths), file, format)


def _write_excel(batches: Iterable[_Batch], file: IO[bytes], format: str) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        settings = {"constant_memory": True, "remove_timezone": True, "use_zip64": True}
        # Packed beside the spooled rows: on a full disk the library would leave its zip unclosed.
        packed = Path(folder, "packed.xlsx")
        book = xlsxwriter.Workbook(packed, settings | {"tmpdir": folder})
        sheet, row = book.add_worksheet(), 0
        patterns = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": code}) for kind, code in patterns.items()}
        try:
            for batch in batches:
                for values in _excel_rows(batch, row):
                    for place, value in enumerate(values):
                        _write_excel_cell(sheet, row, place, value, styles)
                    row += 1
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, max(sheet.dim_colmax or 0, 0), 18)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error
        finally:
            sheet.row_data_fh.close()  # After Ctrl-C, closing the book would pack all its rows.
        file.write(packed.read_bytes())


def _excel_rows(batch: _Batch, rows_above: int) -> Iterator[Iterable[Any]]:
    frame = batch.frame(typed=False)
    if rows_above + frame.height + (not rows_above) > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
        raise AloofError(
            f"A sheet holds {_EXCEL_ROWS - 1:,} rows and {_EXCEL_COLUMNS:,} columns, which is "
            "too few for this table. Write .csv or .parquet."
        )
    if not rows_above:
        yield batch.header(frame)
    columns = [_flat(column).to_list() for column in frame]
    if batch.cells.index is None:
        # A sheet can mix types, so numbers become numbers and the other cells stay as typed.
        for values, cells, column in zip(columns, frame, batch.table.columns, strict=False):
            if (numbers := _numbers_in(cells, column)) is not None:
                pairs = zip(values, numbers, strict=True)
                values[:] = [v if n is None or np.isnan(n) else n for v, n in pairs]
    for place, errors in batch.cells.errors.items():
        columns[place] = [errors.get(row, value) for row, value in enumerate(columns[place])]
    yield from tracked(zip(*columns, strict=True), batch.task, frame.height)


def _write_excel_cell(sheet: Any, row: int, place: int, value: Any, styles: dict[str, Any]) -> None:
    """Text is always written as a string, so it never becomes a formula or a link."""
    if value is None or value == "" or value != value:
        return
    kind = type(value).__name__
    if kind == "bool":
        sheet.write_boolean(row, place, value)
    elif kind in styles and getattr(value, "year", 1900) >= 1900:
        sheet.write_datetime(row, place, value, styles[kind])
    elif (kind == "float" and abs(value) < np.inf) or (
        kind in ("int", "Decimal") and abs(value) < 1e15
    ):
        sheet.write_number(row, place, value)
    elif len(text := str(value)) > _EXCEL_CHARACTERS:
        raise AloofError(
            f"Row {row}, column {place + 1} has more than the {_EXCEL_CHARACTERS:,} characters "
            "that a sheet's cell holds. Write .csv or .parquet."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):
        # The library would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, place, text)


_WRITERS = {
    "csv": _write_csv,
    "tsv": _write_csv,
    "jsonl": _write_json_lines,
    "parquet": _write_columnar,
    "arrow": _write_columnar,
    "excel": _write_excel,
}
