"""Write to a path in the format that its name stands for, whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.runtime.arrays import Integers
from aloof.runtime.atomic import atomic_path
from aloof.table.categories import column_text
from aloof.table.cell_text import text_of
from aloof.table.options import TableOptions
from aloof.table.read.files import read_file
from aloof.table.read.formats import COMPRESSIONS, output_format
from aloof.table.read.frames import cells_from_polars
from aloof.table.read.several import as_cells
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.table import Table
from aloof.table.write.batch import Added, OutputBatch
from aloof.table.write.text import unguarded, write_csv, write_json_lines

ROWS_SHEET, FINDINGS_SHEET = "Rows", "Findings"
_LIBRARIES = ("polars", "pyo3", "pyarrow")  # Their errors say what a format cannot hold.


def write(
    batches: Iterable[OutputBatch],
    path: str | os.PathLike[str],
    findings: pl.DataFrame | None = None,
    sheet: str = ROWS_SHEET,
) -> None:
    """Write batches that have the same columns as one file. Only a workbook takes `findings`."""
    format = output_format(path)
    if os.fspath(path) == "-":
        sys.stdout.flush()
        write_csv(batches, sys.stdout.buffer, "stdout")
        sys.stdout.buffer.flush()
        return
    compression = COMPRESSIONS.get(Path(path).suffix.lower())
    opener: Callable[..., IO[bytes]] = import_module(compression).open if compression else open
    with atomic_path(path) as temporary, opener(temporary, "wb") as file:
        try:
            if format == "excel":
                from aloof.table.write.workbook import write_workbook

                further = {} if findings is None else {FINDINGS_SHEET: [plain_batch(findings)]}
                write_workbook({sheet: batches, **further}, file)
            elif format in ("parquet", "arrow"):
                from aloof.table.write.columnar import write_columnar

                write_columnar(batches, file, format)
            else:
                (write_json_lines if format == "jsonl" else write_csv)(batches, file, format)
        except (Exception, pl.exceptions.PanicException) as error:
            if isinstance(error, OSError) or not type(error).__module__.startswith(_LIBRARIES):
                raise
            raise AloofError(
                "cannot-write",
                "Cannot write {path}: {detail}. Nothing there was changed. "
                "Check that the disk has room, or try another format.",
                path=os.fspath(path),
                detail=str(error).partition("\n")[0],
            ) from error


def plain_batch(frame: pl.DataFrame, beside: Table | None = None) -> OutputBatch:
    """A frame with nothing added, for the spreadsheet that saved the table which it is `beside`."""
    cells = cells_from_polars(frame, "plain")
    if beside and beside.reading["format"] == "csv":
        style = ("separator", "decimal", "encoding")
        cells.reading |= {key: value for key, value in beside.reading.items() if key in style}
    columns = [ColumnSchema(name, "ignored") for name in cells.frame.columns]
    return OutputBatch(cells, columns, pl.DataFrame())


def read_back(path: str) -> pl.DataFrame:
    """A plain frame as text, though a spreadsheet may have saved it since."""
    preferred = Schema((), sheet=FINDINGS_SHEET)
    options = TableOptions(header=True, skip_footer=0)
    cells = as_cells(read_file(path, options, preferred))
    texts = (column_text(c) if c.dtype.is_float() else text_of(c) for c in cells.frame)
    # A spreadsheet keeps the apostrophes of a CSV file, also when it saves it as a workbook.
    return pl.DataFrame([unguarded(text).replace("", None) for text in texts])


def chosen_rows(batches: Iterable[tuple[Table, Added]], order: Integers) -> OutputBatch:
    """The rows that have these positions in the input, in this order."""
    parts, positions, start = [], [], 0
    for table, added in batches:
        numbers = start + np.arange(table.row_count) if table.numbers is None else table.numbers
        rows = np.flatnonzero(np.isin(numbers, order))
        parts.append(OutputBatch.of(table, added).take(rows))
        positions.append(numbers[rows])
        start += table.row_count
    found = np.concatenate(positions)
    rising = np.argsort(found)
    chosen = OutputBatch.joined(parts).take(rising[np.searchsorted(found, order, sorter=rising)])
    return replace(chosen, numbers=pl.Series("row", order + 1))
