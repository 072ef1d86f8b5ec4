"""Polars, pandas and Arrow tables in memory."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.table.cells import Cells, as_text, column_from_values, distinct_names
from aloof.table.read.records import cells_from_records


def library_of(source: Any) -> str:
    """The package that an object's class, or a base class, comes from."""
    packages = [kind.__module__.partition(".")[0] for kind in type(source).__mro__]
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow")), "")


def cells_from_polars(frame: pl.DataFrame, format: str, original: Any = None) -> Cells:
    """The frame, under usable names."""
    header = frame.columns
    frame = frame.rename(dict(zip(header, distinct_names(header), strict=True)))
    return Cells(frame, {"format": format}, header=header, original=original)


def cells_from_frame(source: Any) -> Cells:
    """Take a frame or a series, a dict of columns, a list of dicts, or a structured array."""
    library = library_of(source)
    try:
        if library == "pandas":
            return _from_pandas(source.to_frame() if source.ndim == 1 else source)
        if isinstance(source, list | tuple):
            return cells_from_records(source, "records")
        if isinstance(source, Mapping) and all(map(_is_cell, source.values())):
            return cells_from_records([source], "records")  # One row.
        if isinstance(source, Mapping):
            lists = {str(k): v.tolist() if hasattr(v, "tolist") else v for k, v in source.items()}
            source = [column_from_values(name, list(values)) for name, values in lists.items()]
        frame = source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source)
    except AloofError:
        raise
    except (TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        raise AloofError(
            f"This {type(source).__name__} can't be read as a table ({error}). "
            "Pass columns that have one length and different names."
        ) from error
    is_arrow = library == "pyarrow" and hasattr(source, "append_column")
    return cells_from_polars(frame, "arrow" if is_arrow else "polars", source if is_arrow else None)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def _from_pandas(source: Any) -> Cells:
    import pandas as pd

    header = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in source.columns]
    columns, ordinal = [], {}
    for name, (_, column) in zip(distinct_names(header), source.items(), strict=True):
        columns.append(_from_pandas_column(name, column))
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
            ordinal[name] = tuple(map(as_text, column.dtype.categories.tolist()))
    index = None
    if not source.index.equals(pd.RangeIndex(len(source))) or source.index.name is not None:
        names = distinct_names("index" if n is None else str(n) for n in source.index.names)
        levels = (source.index.get_level_values(p).to_series() for p in range(len(names)))
        index = pl.DataFrame(list(map(_from_pandas_column, names, levels)))
    return Cells(
        pl.DataFrame(columns),
        {"format": "pandas"},
        header=header,
        named=not source.columns.equals(pd.RangeIndex(len(header))),
        ordinal=ordinal,
        original=source,
        index=index,
    )


def _from_pandas_column(name: str, column: Any) -> pl.Series:
    """Column by column, since Polars would need PyArrow and refuses a column of mixed types."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return pl.Series(name, column.to_numpy().astype(f"{column.dtype.kind}8[us]"))
    values = column.to_numpy(object, na_value=None).tolist()
    if str(column.dtype) == "category":
        return pl.Series(name, [v if v is None else as_text(v) for v in values], pl.Categorical)
    return column_from_values(name, values)


def frame_in_kind(original: Any, renamed: Mapping[str, str], added: pl.DataFrame) -> Any:
    """A copy of a pandas or Arrow table, with its own types and index, and more columns."""
    if library_of(original) == "pandas":
        frame = original.rename(columns=renamed)
        for column in added:
            lower_levels = ("",) * (frame.columns.nlevels - 1)
            frame[(column.name, *lower_levels) if lower_levels else column.name] = column.to_numpy()
        return frame
    table = original.rename_columns([renamed.get(name, name) for name in original.column_names])
    for column in added:
        table = table.append_column(column.name, column.rechunk().to_arrow())
    return table.replace_schema_metadata(original.schema.metadata)
