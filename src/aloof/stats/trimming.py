"""Column statistics that leave wild values out, so that one of them cannot flatten its column.

A column's *core* is what is left without the outer tenth of the values on each side of its median.
A value is *wild* if it lies more than three widths of the core beyond the core. Counting each side
for itself keeps a mostly-zero column's other values, which a fixed quantile would take for wild.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.stats.columns import ColumnStatistics, Summary

_TAIL = 10  # one in so many of each side's values is outside the core
_WIDTHS = 3
_FEWEST_VALUES = 8  # Among fewer, the core is often narrow by chance.
_ROUNDING = 1e-9  # A core this narrow beside its values, such as 0.3 to 0.1 + 0.2, has no width.


def without_wild_values(columns: ColumnStatistics, among: Flags | bool = True) -> ColumnStatistics:
    """The same statistics with the wild values of these columns as gaps."""
    low, high, count = columns.extent
    with np.errstate(over="ignore", invalid="ignore"):
        is_judged = among & columns.varies & (count >= _FEWEST_VALUES)
        suspects = np.flatnonzero(is_judged & ~_is_surely_tame(columns))
        if not len(suspects):
            return columns
        median = np.zeros(columns.width)
        median[suspects] = columns.median_of(suspects)
        below, above = -(-_count_beyond(columns, median, median) // _TAIL)
        ranks = np.array([below, count - 1 - above])[:, suspects]
        first, last = columns.values_at(suspects, ranks)
        has_width = last - first > _ROUNDING * np.abs(median[suspects])
        reach = np.where(has_width, _WIDTHS * (last - first), np.inf)
        lowest, highest = low.copy(), high.copy()
        lowest[suspects], highest[suspects] = first - reach, last + reach
    if ((lowest <= low) & (high <= highest)).all():
        return columns
    return _Within(columns, lowest, highest)


def _is_surely_tame(columns: ColumnStatistics) -> Flags:
    """One pass clears most columns, where finding a rank on disk takes several.

    No value is wild if the core reaches from the mean a quarter of the way to both extremes.
    """
    low, high, count = columns.extent
    inner = [columns.mean + (extreme - columns.mean) / (1 + _WIDTHS) for extreme in (low, high)]
    return _count_beyond(columns, *inner).min(axis=0) > -(-count // (2 * _TAIL))


def _count_beyond(columns: ColumnStatistics, low: Floats, high: Floats) -> Integers:
    """For each column, the number of values below `low`, and the number above `high`."""
    return np.sum(list(columns.over_chunks(_count_in_chunk, low, high)), axis=0)


def _count_in_chunk(chunk: Floats, low: Floats, high: Floats) -> Integers:
    return np.add.reduce(_beyond(chunk, low, high), axis=2, dtype=np.int32)


def _beyond(chunk: Floats, low: Floats, high: Floats) -> Flags:
    """By side, column and row, as NumPy is several times faster along a long axis."""
    beyond = np.empty((2, *chunk.T.shape), bool)
    np.less(chunk.T, low[:, None], out=beyond[0])
    np.greater(chunk.T, high[:, None], out=beyond[1])
    return beyond


class _Within(ColumnStatistics):
    """The values of each column between two bounds. It has extents and averages, but no ranks."""

    def __init__(self, columns: ColumnStatistics, lowest: Floats, highest: Floats) -> None:
        self._columns, self._bounds, self.width = columns, (lowest, highest), columns.width

    def over_chunks(self, function: Callable[..., Summary], *given: Any) -> Iterable[Summary]:
        return self._columns.over_chunks(_call_within, *self._bounds, function, *given)


def _call_within(
    chunk: Floats, lowest: Floats, highest: Floats, function: Callable[..., Summary], *given: Any
) -> Summary:
    tame = chunk.copy()
    tame.T[np.logical_or(*_beyond(chunk, lowest, highest))] = np.nan
    return function(tame, *given)
