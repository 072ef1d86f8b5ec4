"""Typed dates, times and durations beyond Python's calendar, on which Polars panics.

Damage makes them, and so do databases that store "never" as the largest integer.
"""

import numpy as np
import polars as pl

_TICKS_A_DAY = {"D": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31, from 1970


def tamed(column: pl.Series) -> pl.Series:
    """The column itself or, if it holds any such value, a form that can be printed."""
    if not _holds_any(column):
        return column
    if column.dtype not in (pl.Date, pl.Datetime):
        return column.to_physical()
    wild = are_wild(column)
    spelled = np.datetime_as_string(column.filter(wild).to_numpy(), unit="auto")
    return column.set(wild, None).cast(pl.String).scatter(wild.arg_true(), spelled.tolist())


def _holds_any(column: pl.Series) -> bool:
    if column.dtype == pl.Struct:
        return any(map(_holds_any, column.struct.unnest()))
    if column.dtype == pl.Map:
        return _holds_any(column.map.entries())
    if column.dtype.is_nested():
        return _holds_any(column.explode())
    return column.dtype.is_temporal() and are_wild(column).any()


def are_wild(column: pl.Series) -> pl.Series:
    ticks = column.to_physical()
    if column.dtype == pl.Time:
        return ~ticks.is_between(0, _TICKS_A_DAY["ns"], "left").fill_null(True)
    days = ticks // _TICKS_A_DAY[getattr(column.dtype, "time_unit", "D")]
    # Local time may lie on the other side of either end.
    margin = getattr(column.dtype, "time_zone", None) not in (None, "UTC")
    return ~days.is_between(_FIRST_DAY + margin, _LAST_DAY - margin).fill_null(True)
