"""Polars, pandas and Arrow tables in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.table.cells import Cells, as_text, cells_from_columns, distinct_names
from aloof.table.forks import require_working_polars
from aloof.table.infer.arrays import array_names, as_array
from aloof.table.read.records import cells_from_records
from aloof.table.read.totals import TotalFinder
from aloof.table.schema import Schema


def library_of(source: Any) -> str:
    """The package that an object's class, or a base class, comes from."""
    packages = [kind.__module__.partition(".")[0] for kind in type(source).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), "")


def cells_from_polars(frame: pl.DataFrame, format: str) -> Cells:
    """The frame, under usable names."""
    if any(isinstance(kind, pl.BaseExtension) for kind in frame.dtypes):
        from aloof.table.read.arrow import cells_from_arrow

        return replace(cells_from_arrow(frame.to_arrow(), format), original=frame, in_kind=True)
    header = frame.columns
    frame = frame.rename(dict(zip(header, distinct_names(header), strict=True)))
    return Cells(frame, {"format": format}, header=header)


def cells_from_array(array: np.ndarray, format: str) -> Cells:
    """Columns x0, x1 and so on."""
    array = as_array(array)
    frame = pl.DataFrame(array, schema=array_names(array), orient="row")
    return Cells(frame, {"format": format}, named=False)


def cells_from_frame(source: Any) -> Cells:
    """Take a frame or a series, a dict of columns, a list of dicts, or a structured array."""
    try:
        return _cells_of(source)
    except AloofError:
        raise
    except (TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        raise AloofError(
            "not-a-table",
            "This {kind} can't be read as a table ({detail}). "
            "Pass columns that have one length and different names.",
            kind=type(source).__name__,
            detail=str(error),
        ) from error


def with_time_index(cells: Cells, schema: Schema | None) -> Cells:
    """pandas keeps a series' times in its index, which is then read as a further column."""
    index = cells.index
    if index is None or index.width > 1 or not isinstance(index.dtypes[0], pl.Datetime):
        return cells
    name = index.columns[0]
    is_wanted = schema is None or any(column.name == name for column in schema.columns)
    if name in cells.frame.columns or not (is_wanted and cells.frame.width):
        return cells
    header = cells.header and [*cells.header, name]
    return replace(cells, frame=cells.frame.hstack(index), header=header, ends_with_index=True)


def with_totals_set_aside(cells: Cells) -> Cells:
    """For a whole frame, which may be a spreadsheet that another library has read."""
    kinds = cells.frame.dtypes
    numeric = [place for place, kind in enumerate(kinds) if kind.is_numeric()]
    if cells.frame.height > 3 and pl.String in kinds:
        require_working_polars()
        cells.set_aside = TotalFinder.of(numeric, len(kinds)).find(cells.frame)
    return cells


def _cells_of(source: Any) -> Cells:
    library = library_of(source)
    if library == "pandas":
        return _from_pandas(source.to_frame() if source.ndim == 1 else source)
    if isinstance(source, list | tuple):
        return cells_from_records(source, "records")
    if isinstance(source, Mapping) and all(map(_is_cell, source.values())):
        return cells_from_records([source], "records")  # One row.
    if isinstance(source, Mapping):
        columns = (list(v.tolist() if hasattr(v, "tolist") else v) for v in source.values())
        return cells_from_columns(list(map(str, source)), columns, {"format": "polars"})
    if library != "polars" and hasattr(source, "__arrow_c_stream__"):
        return _from_arrow(source, in_kind=library == "pyarrow")
    frame = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source)
    return cells_from_polars(frame, "polars")


def _from_arrow(source: Any, in_kind: bool) -> Cells:
    """An Arrow table or column, or whatever can pass for one, such as a DuckDB relation."""
    import pyarrow as pa

    from aloof.table.read.arrow import cells_from_arrow

    table = pa.table({"": source} if isinstance(source, pa.ChunkedArray) else source)
    in_kind = in_kind and hasattr(source, "append_column")
    return replace(cells_from_arrow(table, "arrow"), in_kind=in_kind)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def _from_pandas(source: Any) -> Cells:
    import pandas as pd

    # The user may sort or edit the frame later. From pandas 3 on, a copy is made only then.
    source = source.copy(deep=int(pd.__version__.partition(".")[0]) < 3)
    header = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in source.columns]
    columns = [column for _, column in source.items()]
    cells = cells_from_columns(header, map(_pandas_values, columns), {"format": "pandas"})
    for name, column in zip(cells.frame.columns, columns, strict=True):
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            cells.ordinal[name] = tuple(map(as_text, column.dtype.categories.tolist()))
    if not source.index.equals(pd.RangeIndex(len(source))) or source.index.name is not None:
        names = ["index" if name is None else str(name) for name in source.index.names]
        levels = (source.index.get_level_values(p).to_series() for p in range(len(names)))
        cells.index = cells_from_columns(names, map(_pandas_values, levels), {}).frame
    named = not source.columns.equals(pd.RangeIndex(len(header)))
    return replace(cells, named=named, original=source, in_kind=True)


def _pandas_values(column: Any) -> pl.Series | list[Any]:
    """Column by column, since Polars refuses a whole frame for one column of mixed types."""
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "fiub":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(kind, np.dtype) and kind.kind in "Mm":
        unit = np.datetime_data(kind)[0]
        return pl.Series(column.to_numpy().astype(f"{kind.kind}8[{'ms' if unit == 's' else unit}]"))
    if hasattr(kind, "tz") or getattr(kind, "storage", None) == "pyarrow":
        import pyarrow as pa

        from aloof.table.read.arrow import polars_column

        values = pa.table({"": pa.array(column)}).column(0)
        return polars_column(pa.field("", values.type), values)
    values = column.to_numpy(object, na_value=None).tolist()
    if str(kind) == "category":
        return pl.Series([v if v is None else as_text(v) for v in values], dtype=pl.Categorical)
    return list(values)
