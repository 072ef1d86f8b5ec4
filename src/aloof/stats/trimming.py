"""Column statistics that leave wild values out, so that one of them cannot flatten its column.

A column's *core* is what is left without the outer tenth of the values on each side of its median.
A value is *wild* if it lies more than three widths of the core beyond the core. Counting each side
for itself keeps a mostly-zero column's other values, which a fixed quantile would take for wild.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import kernel
from aloof.stats.columns import ColumnStatistics, Summary

_TAIL = 10  # one in so many of each side's values is outside the core
_WIDTHS = 3
_FEWEST_VALUES = 8  # Among fewer, the core is often narrow by chance.
_ROUNDING = 1e-9  # A core this narrow beside its values, such as 0.3 to 0.1 + 0.2, has no width.


def without_wild_values(columns: ColumnStatistics, among: Flags | bool = True) -> ColumnStatistics:
    """The same statistics with the wild values of these columns as gaps."""
    suspects = (_may_be_wild(columns) & among).nonzero()[0]
    if not len(suspects):
        return columns
    low, high, count = columns.extent
    with np.errstate(over="ignore", invalid="ignore"):
        median = np.zeros(columns.width)
        median[suspects] = columns.median_of(suspects)
        below, above = -(-columns.count_beyond(median, median) // _TAIL)
        ranks = np.array([below, count - 1 - above])[:, suspects]
        first, last = columns.values_at(suspects, ranks)
        has_width = last - first > _ROUNDING * np.abs(median[suspects])
        reach = np.where(has_width, _WIDTHS * (last - first), np.inf)
        lowest, highest = low.copy(), high.copy()
        lowest[suspects], highest[suspects] = first - reach, last + reach
    if ((lowest <= low) & (high <= highest)).all():
        return columns
    return _Within(columns, lowest, highest)


def _may_be_wild(columns: ColumnStatistics) -> Flags:
    """One pass clears most columns, where finding a rank on disk takes several.

    No value is wild if the core reaches from the mean a quarter of the way to both extremes.
    The steps are kernels, since with `by` they run once for each group.
    """
    low, high, count = columns.extent
    inner, may_be = np.empty((2, columns.width)), np.empty(columns.width, bool)
    _quarter_way(low, high, columns.mean, inner)
    _is_core_short(low, high, count, columns.count_beyond(inner[0], inner[1]), may_be)
    return may_be


@kernel
def _quarter_way(low: Floats, high: Floats, mean: Floats, inner: Floats) -> None:
    for column, centre in enumerate(mean):
        inner[0, column] = centre + (low[column] - centre) / (1 + _WIDTHS)
        inner[1, column] = centre + (high[column] - centre) / (1 + _WIDTHS)


@kernel
def _is_core_short(
    low: Floats, high: Floats, count: Integers, beyond: Integers, is_short: Flags
) -> None:
    for column, values in enumerate(count):
        is_judged = low[column] != high[column] and values >= _FEWEST_VALUES
        fewest = min(beyond[0, column], beyond[1, column])
        is_short[column] = is_judged and fewest <= -(-values // (2 * _TAIL))


class _Within(ColumnStatistics):
    """The values of each column between two bounds. It has extents and averages, but no ranks."""

    def __init__(self, columns: ColumnStatistics, lowest: Floats, highest: Floats) -> None:
        self._columns, self._bounds, self.width = columns, (lowest, highest), columns.width

    def over_chunks(self, function: Callable[..., Summary], *given: Any) -> Iterable[Summary]:
        return self._columns.over_chunks(_call_within, *self._bounds, function, *given)


def _call_within(
    chunk: Floats, lowest: Floats, highest: Floats, function: Callable[..., Summary], *given: Any
) -> Summary:
    tame = np.empty_like(chunk)
    _keep_within(chunk, lowest, highest, tame)
    return function(tame, *given)


@kernel
def _keep_within(chunk: Floats, lowest: Floats, highest: Floats, tame: Floats) -> None:
    for row in range(len(chunk)):
        for column in range(len(lowest)):
            value = chunk[row, column]
            is_wild = value < lowest[column] or value > highest[column]
            tame[row, column] = np.nan if is_wild else value
