"""Raw files and frames in, typed columns out; and the same rows written back with their scores.

A reader in `read` finds the `Cells`: the rows as typed. `infer` then gives each column a
`ColumnSchema`, which is its role and how to parse one cell, or takes that from a saved `Schema`,
and parses the cells into a `Table` of `Column`s. A large input is cut into batches: `infer.excerpt`
settles their columns once, and `type_batch` parses each. `write` gives the rows back.

Polars and the other file libraries are imported only when the input needs them.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from aloof.runtime.arrays import Integers
from aloof.table.column import Column
from aloof.table.forks import require_working_polars
from aloof.table.infer.arrays import (
    array_columns,
    as_array,
    is_all_numbers,
    table_from_array,
)
from aloof.table.notes import arrange_notes
from aloof.table.options import TableOptions
from aloof.table.read.paths import about_file, paths_of, source_name
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.table import Table, table_without_rows
from aloof.table.write.destinations import check_destination

if TYPE_CHECKING:
    import polars as pl

__all__ = [
    "Column",
    "ColumnSchema",
    "Schema",
    "Table",
    "TableOptions",
    "about_file",
    "arrange_notes",
    "as_cells",
    "batches_to_frame",
    "check_destination",
    "paths_of",
    "read_frame",
    "read_table",
    "source_name",
    "to_frame",
    "type_batch",
    "type_cells",
    "write_batches",
    "write_frame",
    "write_rows",
    "write_table",
]

_MOST_COPIED_BYTES = 2**28  # A copy of a larger array might be what fills the memory.


def read_table(
    source: Any, options: TableOptions | None = None, schema: Schema | None = None
) -> Table:
    """Read a path or several, `-` for standard input, a frame of any library, or an array.

    With the `schema` of an earlier table, the roles, levels and conventions are that table's.
    """
    options = options or TableOptions()
    if (paths := paths_of(source)) is None:
        table = type_cells(snapshot := _snapshot(source, schema), options, schema, "array")
        table.is_copied = snapshot is not source
        return table

    from aloof.table.read.files import read_files

    if not all(path.endswith(".npy") for path in paths):
        require_working_polars()
    with about_file(paths):
        table = type_cells(read_files(paths, options, schema), options, schema, "npy")
    table.source = source_name(paths)
    return table


def _snapshot(source: Any, schema: Schema | None) -> Any:
    """The cells or the array, which stay as they are if the user sorts the source in place."""
    if schema and _is_pandas_row(source, schema):
        source = source.to_frame().T.infer_objects()
    if (
        type(source) is np.ndarray
        and source.flags.writeable
        and source.nbytes <= _MOST_COPIED_BYTES
    ):
        source = source.copy()
    if not is_frame(source):
        return source
    from aloof.table.read.frames import cells_from_frame, with_time_index, with_totals_set_aside

    return with_time_index(with_totals_set_aside(cells_from_frame(source)), schema)


def is_frame(source: Any) -> bool:
    """Whether the source has columns with names, where an array has only numbers."""
    if isinstance(source, list | tuple):
        return bool(source) and isinstance(source[0], Mapping)
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    marks = ("__arrow_c_stream__", "iloc", "collect_schema")
    return isinstance(source, Mapping) or any(hasattr(type(source), mark) for mark in marks)


def type_cells(source: Any, options: TableOptions, schema: Schema | None, format: str) -> Table:
    """Type `Cells`, a frame or an array. `format` is what an array's reading is called."""
    if schema and _is_empty(source):
        return table_without_rows(schema, {"format": format})
    cells = as_cells(source, options, schema, format)
    if isinstance(cells, np.ndarray):
        return table_from_array(cells, options, schema, {"format": format})
    from aloof.table.infer.table import table_from_cells

    return table_from_cells(cells, options, schema)


def type_batch(source: Any, outline: Table, options: TableOptions) -> Table:
    """Type some rows of the table that has this `outline`, deciding nothing."""
    cells = as_cells(source, options, outline.schema, outline.reading["format"])
    if isinstance(cells, np.ndarray):
        columns = array_columns(cells, (column.spec for column in outline.columns))
        return replace(outline, row_count=len(cells), columns=columns, notes=[], cells=cells)
    from aloof.table.infer.table import batch_from_cells

    return batch_from_cells(cells, outline)


def as_cells(source: Any, options: TableOptions, schema: Schema | None, format: str) -> Any:
    """`Cells`, or else an array whose numbers can be used as they are."""
    if hasattr(type(source), "point_columns"):  # Importing Cells would import Polars.
        return source
    if not is_frame(source):
        source = as_array(source)
        if is_all_numbers(options, schema):
            return source
    from aloof.table.read.frames import cells_from_array, cells_from_frame

    return cells_from_frame(source) if is_frame(source) else cells_from_array(source, format)


def _is_empty(source: Any) -> bool:
    if isinstance(source, np.ndarray):
        return source.shape[:1] == (0,)
    return isinstance(source, list | tuple) and not source


def _is_pandas_row(source: Any, schema: Schema) -> bool:
    """As `frame.iloc[7]` gives it: a series that has the columns' names as its index."""
    is_series = hasattr(source, "iloc") and source.ndim == 1
    names = [column.name for column in schema.columns if column.used]
    return is_series and bool(names) and {*names} <= set(map(str, source.index))


def to_frame(table: Table, added: Mapping[str, Any]) -> Any:
    """The input with the `added` columns: a pandas or Arrow table as such, all else as Polars."""
    from aloof.table.write.batch import OutputBatch
    from aloof.table.write.frames import frame_of

    return frame_of(OutputBatch.of(table, added))


def batches_to_frame(batches: Iterable[tuple[Table, Mapping[str, Any]]]) -> Any:
    """As `to_frame`, for the batches of a file. Only all of them together settle the types."""
    from aloof.table.write.batch import OutputBatch
    from aloof.table.write.frames import frame_of

    whole = OutputBatch.joined([OutputBatch.of(table, added) for table, added in batches])
    return frame_of(replace(whole, cells=whole.cells.for_typing()))


def write_table(
    table: Table,
    added: Mapping[str, Any],
    path: str | os.PathLike[str],
    findings: "pl.DataFrame | None" = None,
) -> None:
    """Write every row and cell, then the `added` columns. The extension picks the format.

    A workbook marks the cells that `outlier_column` names, and has a sheet of any `findings`.
    """
    write_batches([(table, added)], path, "Writing rows", findings)


def write_batches(
    batches: Iterable[tuple[Table, Mapping[str, Any]]],
    path: str | os.PathLike[str],
    task: str | None = None,
    findings: "pl.DataFrame | None" = None,
) -> None:
    """As `write_table`, for tables with the same columns that arrive one after another."""
    from aloof.table.write.batch import OutputBatch
    from aloof.table.write.writers import write

    require_working_polars()
    write((OutputBatch.of(table, added, task) for table, added in batches), path, findings)


def write_rows(
    batches: Iterable[tuple[Table, Mapping[str, Any]]],
    path: str | os.PathLike[str],
    order: Integers,
    findings: "pl.DataFrame | None" = None,
) -> None:
    """As `write_batches`, but only the rows at the positions `order`, each after its number.

    A batch may be whole, or cut down by `Table.take`. There must be one, even for no rows.
    """
    from aloof.table.write.writers import chosen_rows, write

    require_working_polars()
    write([chosen_rows(batches, np.asarray(order, np.int64))], path, findings)


def write_frame(
    frame: "pl.DataFrame", path: str | os.PathLike[str], beside: Table | None = None
) -> None:
    """Write the findings, or any other frame, safely and in the style of the table `beside`."""
    from aloof.table.write.writers import FINDINGS_SHEET, plain_batch, write

    require_working_polars()
    write([plain_batch(frame, beside)], path, sheet=FINDINGS_SHEET)


def read_frame(path: str | os.PathLike[str]) -> "pl.DataFrame":
    """Read back what `write_frame` wrote, or a workbook's findings, with every column as text."""
    from aloof.table.write.writers import read_back

    require_working_polars()
    with about_file(path):
        return read_back(os.fspath(path))
