"""Raw files and frames in, typed columns out; and the same rows written back with their scores.

A reader in `read` finds the `Cells`: the rows as typed. `infer` then gives each column a
`ColumnSchema`, which is its role and how to parse one cell, or takes that from a saved `Schema`,
and parses the cells into a `Table` of `Column`s. A large input is cut into batches: `infer.excerpt`
settles their columns once, and `type_batch` parses each. `write` gives the rows back.

Polars and the other file libraries are imported only when the input needs them.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from aloof.errors import AloofError, ScratchError
from aloof.runtime.atomic import as_path
from aloof.table.column import Column
from aloof.table.notes import arrange_notes
from aloof.table.options import TableOptions
from aloof.table.read.arrays import (
    array_columns,
    array_names,
    as_array,
    is_all_numbers,
    table_from_array,
)
from aloof.table.read.forks import require_working_polars
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.table import Table, table_without_rows
from aloof.table.write.destinations import check_destination

__all__ = [
    "Column",
    "ColumnSchema",
    "Schema",
    "Table",
    "TableOptions",
    "about_file",
    "arrange_notes",
    "as_cells",
    "check_destination",
    "read_table",
    "source_name",
    "to_frame",
    "type_batch",
    "type_cells",
    "write_batches",
    "write_table",
]


def read_table(
    source: Any, options: TableOptions | None = None, schema: Schema | None = None
) -> Table:
    """Read a path, `-` for standard input, a Polars, pandas or Arrow table, or an array.

    With the `schema` of an earlier table, the roles, levels and conventions are that table's.
    """
    options = options or TableOptions()
    if not isinstance(source, str | os.PathLike):
        return type_cells(source, options, schema, "array")

    from aloof.table.read.files import read_file

    path = os.fspath(source)
    if not path.endswith(".npy"):
        require_working_polars()
    with about_file(path):
        table = type_cells(read_file(path, options, schema), options, schema, "npy")
    table.source = source_name(path)
    return table


@contextmanager
def about_file(path: str | None) -> Iterator[None]:
    """Begin any error with the file's name."""
    try:
        yield
    except AloofError as error:
        if not path or isinstance(error, ScratchError):
            raise
        raise AloofError(f"{'Standard input' if path == '-' else path}: {error}") from error


def source_name(path: str | os.PathLike[str] | None) -> str | None:
    """A name for an input that still holds after a change of folder."""
    if path is None:
        return None
    return "-" if path == "-" else str(as_path(path).absolute())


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
    if schema and _is_pandas_row(source, schema):
        source = source.to_frame().T.infer_objects()
    if not is_frame(source):
        source = as_array(source)
        if is_all_numbers(options, schema):
            return source
    from aloof.table.read.frames import cells_from_frame

    if is_frame(source):
        return cells_from_frame(source)
    cells = cells_from_frame(source.astype(np.float64))
    cells.frame.columns = array_names(source)
    cells.header, cells.named, cells.reading = None, False, {"format": format}
    return cells


def _is_empty(source: Any) -> bool:
    if isinstance(source, np.ndarray):
        return source.shape[:1] == (0,)
    return isinstance(source, list | tuple) and not source


def _is_pandas_row(source: Any, schema: Schema) -> bool:
    """As `frame.iloc[7]` gives it: a series that has the columns' names as its index."""
    is_series = hasattr(source, "iloc") and source.ndim == 1
    names = [column.name for column in schema.columns if column.used]
    return is_series and bool(names) and all(name in source.index for name in names)


def to_frame(table: Table, added: Mapping[str, Any]) -> Any:
    """The input with the `added` columns: a pandas or Arrow table as such, all else as Polars."""
    from aloof.table.write import writers

    return writers.to_frame(table, added)


def write_table(table: Table, added: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write every row and cell, then the `added` columns. The extension picks the format."""
    write_batches([(table, added)], path, "Writing rows")


def write_batches(
    batches: Iterable[tuple[Table, Mapping[str, Any]]],
    path: str | os.PathLike[str],
    task: str | None = None,
) -> None:
    """As `write_table`, for tables with the same columns that arrive one after another."""
    from aloof.table.write import writers

    require_working_polars()
    writers.write_batches(batches, path, task)
