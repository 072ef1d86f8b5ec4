"""Arrow tables. Polars gets what it can hold, and text stands in for any other type.

The table itself is kept, so that Parquet and Arrow outputs have its own types and metadata.
"""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import types

from aloof.table.cells import Cells, as_text, cells_from_columns

# Marks the twelve bytes of Parquet's INTERVAL, a type that Arrow does not know.
INTERVAL = {b"parquet.type": b"interval"}

_PLAIN = (
    types.is_null,
    types.is_boolean,
    types.is_integer,
    types.is_floating,
    types.is_string,
    types.is_large_string,
    types.is_string_view,
    types.is_binary,
    types.is_large_binary,
    types.is_binary_view,
    types.is_decimal128,
    types.is_date32,
    types.is_time,
    types.is_duration,
)
_CONTAINERS = (types.is_list, types.is_large_list, types.is_fixed_size_list, types.is_struct)


def cells_from_arrow(table: pa.Table, format: str) -> Cells:
    columns = list(map(polars_column, table.schema, table.columns))
    cells = cells_from_columns(table.column_names, columns, {"format": format})
    decimals = zip(cells.frame.columns, table.schema.types, strict=True)
    cells.point_columns = frozenset(name for name, kind in decimals if types.is_decimal(kind))
    cells.original = table
    return cells


def is_plain(field: pa.Field) -> bool:
    """Whether Polars holds such a column so that a cast gives it back."""
    kind = field.type
    if _extension_name(field) or field.metadata == INTERVAL:
        return False
    if types.is_dictionary(kind):
        is_text = types.is_string(kind.value_type) or types.is_large_string(kind.value_type)
        return is_text and not kind.ordered
    if any(is_so(kind) for is_so in _CONTAINERS):
        parts = map(kind.field, range(kind.num_fields))
        return all(_is_described_in_text(part) and is_plain(part) for part in parts)
    if types.is_timestamp(kind):
        return _is_known_zone(kind.tz)
    return any(is_so(kind) for is_so in _PLAIN) and getattr(kind, "scale", 0) >= 0


def _is_described_in_text(field: pa.Field) -> bool:
    """Polars panics on a nested field whose name or metadata is not UTF-8."""
    with suppress(UnicodeDecodeError):
        texts = [part.decode() for pair in (field.metadata or {}).items() for part in pair]
        return "\0" not in "".join([field.name, *texts])
    return False


def _is_known_zone(zone: str | None) -> bool:
    """Polars has no zones that are mere offsets, such as +05:30."""
    if zone in (None, "UTC"):
        return True
    with suppress(pl.exceptions.PolarsError):
        return pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone).dtype.time_zone == zone  # type: ignore[attr-defined]
    return False


def _extension_name(field: pa.Field) -> str:
    unregistered = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return getattr(field.type, "extension_name", unregistered)


def polars_column(field: pa.Field, column: pa.ChunkedArray) -> pl.Series:
    """The column as Polars can hold it."""
    kind, extension = column.type, _extension_name(field)
    if is_plain(field):
        return pl.Series("", column)
    if extension.startswith("pandas."):  # Periods and intervals, which only pandas can spell.
        with suppress(ImportError):
            return _texts(_pandas_values(field, column))
    if field.metadata == INTERVAL:
        parts = (v and np.frombuffer(v, "<u4").tolist() for v in column.to_pylist())
        return _texts([p and pa.MonthDayNano([p[0], p[1], p[2] * 10**6]) for p in parts])
    if extension and extension != "arrow.uuid":
        storage = getattr(kind, "storage_type", kind)
        return polars_column(pa.field("", storage), column.cast(storage))
    if types.is_dictionary(kind):
        values = polars_column(pa.field("", kind.value_type), column.cast(kind.value_type))
        return values.cast(pl.Categorical) if values.dtype == pl.String else values
    if types.is_date64(kind):
        return pl.Series("", column.cast(pa.date32(), safe=False))
    if types.is_fixed_size_binary(kind):
        return pl.Series("", column)
    if types.is_timestamp(kind):
        with suppress(pa.ArrowInvalid):  # Arrow may not know the zone either.
            spelled = pl.Series("", column.cast(pa.string()))
            return spelled.str.replace(r"(?:\.0+)?([-+]\d\d)(\d\d)$", "$1:$2")
        return pl.Series("", column.cast(pa.timestamp(kind.unit, "UTC")))
    if types.is_run_end_encoded(kind):
        import pyarrow.compute as pc

        return polars_column(pa.field("", kind.value_type), pc.run_end_decode(column))
    return _texts([_python_value(cell) for cell in column])


def _pandas_values(field: pa.Field, column: pa.ChunkedArray) -> list[Any]:
    import pandas as pd

    pa.array(pd.period_range("2000", periods=0))  # This registers pandas' types with Arrow.
    known = pa.ipc.read_schema(pa.schema([field]).serialize())
    values = column.cast(known.types[0]).to_pandas()
    return list(values.to_numpy(object, na_value=None))


def _python_value(cell: pa.Scalar) -> Any:
    """A value that JSON can hold, or that has a text of its own."""
    if not cell.is_valid:
        return None
    if isinstance(cell, pa.MapScalar):
        pairs = [[_python_value(part) for part in pair.values()] for pair in cell.values]
        by_key = {as_text(key): value for key, value in pairs}
        return by_key if len(by_key) == len(pairs) else pairs
    if isinstance(cell, pa.StructScalar):
        return {name: _python_value(value) for name, value in cell.items()}
    if isinstance(cell, pa.ListScalar):
        return list(map(_python_value, cell.values))
    try:
        value = cell.as_py()
    except (OverflowError, ValueError):  # A moment beyond Python's calendar or precision.
        return cell.value
    return _spell_interval(value) if isinstance(value, pa.MonthDayNano) else value


def _texts(values: list[Any]) -> pl.Series:
    spelled = (_spell_interval(v) if isinstance(v, pa.MonthDayNano) else v for v in values)
    return pl.Series("", [None if v is None else as_text(v) for v in spelled], pl.String)


def _spell_interval(value: pa.MonthDayNano) -> str:
    """As ISO 8601 does."""
    whole, fraction = divmod(abs(value.nanoseconds), 10**9)
    seconds = "-" * (value.nanoseconds < 0) + f"{whole}.{fraction:09}".rstrip("0").rstrip(".")
    return f"P{value.months}M{value.days}DT{seconds}S"
