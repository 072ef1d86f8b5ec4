"""Typed columns for the formats that lack their type. No digit, zone or byte is lost."""

from itertools import islice
from typing import Any

import polars as pl

from aloof.table.cells import as_text
from aloof.table.date_overflow import tamed

_TICKS = {"ms": 3, "us": 6, "ns": 9}  # The digits of a second.


def text_of(column: pl.Series) -> pl.Series:
    """Moments as ISO 8601, durations as 130:21:00, bytes in hexadecimal and lists as JSON."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        values = column.to_list() if column.dtype == pl.Object else json_values(column)
        return pl.Series(column.name, [v if v is None else as_text(v) for v in values], pl.String)
    if isinstance(column.dtype, pl.Duration):
        return _durations(column, _TICKS[column.dtype.time_unit])
    column = tamed(column)
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%F %T%.f" + ("%:z" if column.dtype.time_zone else ""))
    if column.dtype == pl.Time:
        return column.dt.to_string("%T%.f")
    return column.bin.encode("hex") if column.dtype == pl.Binary else column.cast(pl.String)


def _durations(column: pl.Series, digits: int) -> pl.Series:
    ticks = column.to_physical()
    size = ticks.abs().cast(pl.UInt64, wrap_numerical=True)
    seconds, fraction = size // 10**digits, size % 10**digits

    def padded(numbers: pl.Series, width: int) -> pl.Series:
        return numbers.cast(pl.String).str.zfill(width)

    parts = padded(seconds // 3600, 1), padded(seconds // 60 % 60, 2), padded(seconds % 60, 2)
    clock = parts[0] + ":" + parts[1] + ":" + parts[2] + "." + padded(fraction, digits)
    clock = clock.str.replace(r"\.?0*$", "")
    return clock.zip_with((ticks >= 0).fill_null(True), "-" + clock).alias(column.name)


def json_values(column: pl.Series) -> list[Any]:
    """Each cell as a value that JSON holds: numbers where they are exact, and else text."""
    kind = column.dtype
    if kind == pl.Struct:
        fields = {field.name: json_values(field) for field in column.struct.unnest()}
        filled = enumerate(column.is_not_null())
        return [{n: v[row] for n, v in fields.items()} if is_so else None for row, is_so in filled]
    if kind == pl.Map:
        entries = json_values(column.map.entries())
        return [e if e is None else {as_text(p["key"]): p["value"] for p in e} for e in entries]
    if kind.is_nested():
        lists = column.arr.to_list() if kind == pl.Array else column
        items = iter(json_values(lists.explode(empty_as_null=False, keep_nulls=False)))
        return [None if n is None else list(islice(items, n)) for n in lists.list.len()]
    if kind.is_float():
        spelled = column.cast(pl.String)  # A float32 0.1 must not become 0.10000000149.
        pairs = zip(spelled.cast(pl.Float64), spelled, column.is_finite(), strict=True)
        return [number if is_finite else text for number, text, is_finite in pairs]
    return (column if kind.is_integer() or kind == pl.Boolean else text_of(column)).to_list()
