"""Column statistics that are the same to the last bit in any row order and in any chunks.

A floating-point sum depends on its order. So each term is split into three whole numbers, which
together hold 90 bits below the column's largest term, and those are summed exactly.
"""

import math
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers, as_rows
from aloof.runtime.jit import inline, kernel
from aloof.runtime.threads import slices

Summary = TypeVar("Summary")

_LIMBS = 3
_LIMB = 2.0**30  # leaves room in an int64 for 2**33 rows
# A narrow table is read several rows at a time, as one stripe that fills the vector registers.
_STRIPE, _FEWEST_STRIPES = 256, 16
_CHUNK = 1 << 20  # values between two chances for Ctrl-C
_SHORT = 512  # Up to so many rows, one sort of all columns is faster than a selection in each.


class Term(IntEnum):
    """What to sum of each value's difference from a centre."""

    SIGNED = 0
    ABSOLUTE = 1
    SQUARED = 2


class ColumnStatistics:
    """The statistics of a table's columns, each computed on demand. NaN is a gap.

    A table that is not in memory overrides `over_chunks` and `values_at`.
    """

    _extent: tuple[Floats, Floats, Integers] | None = None
    _mean: Floats | None = None
    _median: Floats | None = None

    def __init__(self, rows: Floats) -> None:
        self.rows = rows
        self.width = rows.shape[1]

    def over_chunks(self, function: Callable[..., Summary], *given: Any) -> Iterable[Summary]:
        """`function(chunk, *given)` for C-contiguous runs of rows that make up the table."""
        if self.rows.size <= _CHUNK:
            return [function(as_rows(self.rows), *given)]
        parts = slices(len(self.rows), max(1, _CHUNK // self.width))
        return [function(as_rows(self.rows[part]), *given) for part in parts]

    def values_at(self, columns: Integers, ranks: Integers) -> Floats:
        """For each of these columns, its values at a lower and an upper rank. Gaps have no rank."""
        if len(self.rows) <= _SHORT:
            return np.sort(self.rows.T)[columns, ranks]
        found = np.empty(ranks.shape)
        for place, (column, lower, upper) in enumerate(zip(columns, *ranks, strict=True)):
            values = self.rows[:, column].copy()
            values.partition(upper)  # gaps go last
            found[:, place] = values[upper]
            if lower == upper - 1:
                found[0, place] = values[:upper].max()
            elif lower < upper:
                values[:upper].partition(lower)
                found[0, place] = values[lower]
        return found

    @property
    def extent(self) -> tuple[Floats, Floats, Integers]:
        """The lowest value, the highest and the number of values. An empty column spans 0 to 0."""
        if self._extent is None:
            self._extent = reduce(_join_extents, self.over_chunks(_extent_of))
        return self._extent

    @property
    def varies(self) -> Flags:
        """True for each column that is not constant."""
        low, high, _ = self.extent
        return low != high

    @property
    def mean(self) -> Floats:
        if self._mean is None:
            self._mean = self.average(Term.SIGNED, np.zeros(self.width))
        return self._mean

    @property
    def median(self) -> Floats:
        if self._median is None:
            self._median = np.zeros(self.width)
            if len(columns := self.extent[2].nonzero()[0]):
                self._median[columns] = self.median_of(columns)
        return self._median

    def median_of(self, columns: Integers) -> Floats:
        """The medians of some columns, none of which is empty."""
        counts = self.extent[2][columns]
        lower, upper = self.values_at(columns, np.array([(counts - 1) // 2, counts // 2]))
        return lower / 2 + upper / 2

    def count_beyond(self, low: Floats, high: Floats) -> Integers:
        """For each column, the number of values below `low`, and the number above `high`."""
        return reduce(np.add, self.over_chunks(_counts_of, low, high))

    def average(self, term: Term, centre: Floats) -> Floats:
        """The mean of `value - centre`, the mean of its size, or the root of its mean square."""
        low, high, count = self.extent
        sums = reduce(np.add, self.over_chunks(_sums_of, low, high, centre, int(term)))
        averages = np.empty(self.width)
        _divide(sums, low, high, count, centre, int(term), averages)
        return averages


def _stripe_length(chunk: Floats) -> int:
    rows, width = chunk.shape
    return width * (min(_STRIPE // width, rows // _FEWEST_STRIPES) or 1)


def _extent_of(chunk: Floats) -> tuple[Floats, Floats, Integers]:
    width = chunk.shape[1]
    extent = np.empty(width), np.empty(width), np.zeros(width, np.int64)
    _widen(chunk.ravel(), np.empty((3, _stripe_length(chunk))), *extent)
    return extent


def _join_extents(*pair: tuple[Floats, Floats, Integers]) -> tuple[Floats, Floats, Integers]:
    lows, highs, counts = map(np.array, zip(*pair, strict=True))
    is_present = counts > 0
    is_present[:, ~is_present.any(axis=0)] = True
    low = lows.min(axis=0, where=is_present, initial=np.inf)
    return low, highs.max(axis=0, where=is_present, initial=-np.inf), counts.sum(axis=0)


def _sums_of(chunk: Floats, low: Floats, high: Floats, centre: Floats, term: int) -> Integers:
    length = _stripe_length(chunk)
    sums = np.zeros((_LIMBS, length), np.int64)
    _add_terms(chunk.ravel(), low, high, centre, term, np.empty((2, length)), sums)
    return sums[:, : len(centre)].copy()


def _counts_of(chunk: Floats, low: Floats, high: Floats) -> Integers:
    counts = np.zeros((2, len(low)), np.int64)
    _count_beyond(chunk.ravel(), low, high, np.empty((4, _stripe_length(chunk))), counts)
    return counts


@kernel
def _count_beyond(
    values: Floats, low: Floats, high: Floats, lanes: Floats, counts: Integers
) -> None:
    lows, highs, below, above = lanes[0], lanes[1], lanes[2], lanes[3]
    for lane in range(lows.size):
        lows[lane], highs[lane] = low[lane % low.size], high[lane % low.size]
        below[lane] = above[lane] = 0
    for start in range(0, values.size, lows.size):
        stripe = values[start : start + lows.size]
        for lane in range(stripe.size):
            below[lane] += stripe[lane] < lows[lane]
            above[lane] += stripe[lane] > highs[lane]
    for lane in range(lows.size):
        counts[0, lane % low.size] += int(below[lane])
        counts[1, lane % low.size] += int(above[lane])


@kernel
def _widen(values: Floats, lanes: Floats, low: Floats, high: Floats, count: Integers) -> None:
    lows, highs, counts = lanes[0], lanes[1], lanes[2]
    for lane in range(lows.size):
        lows[lane], highs[lane], counts[lane] = math.inf, -math.inf, 0
    for start in range(0, values.size, lows.size):
        stripe = values[start : start + lows.size]
        for lane in range(stripe.size):
            value = stripe[lane]
            lows[lane] = value if value < lows[lane] else lows[lane]
            highs[lane] = value if value > highs[lane] else highs[lane]
            counts[lane] += value == value
    for column in range(low.size):
        lowest, highest = math.inf, -math.inf
        for lane in range(column, lows.size, low.size):
            lowest, highest = min(lowest, lows[lane]), max(highest, highs[lane])
            count[column] += int(counts[lane])
        low[column], high[column] = (lowest, highest) if count[column] else (0.0, 0.0)


@inline
def _exponent(low: float, high: float, centre: float) -> int:
    """Halves cannot overflow when subtracted, and this power of two is above all of them."""
    return max(math.frexp(max(high / 2 - centre / 2, centre / 2 - low / 2))[1], -1000)


@kernel
def _add_terms(
    values: Floats,
    low: Floats,
    high: Floats,
    centre: Floats,
    term: int,
    lanes: Floats,
    sums: Integers,
) -> None:
    """The sums of the columns end up in the first lanes of `sums`."""
    half_centres, units, width = lanes[0], lanes[1], centre.size
    uppers, middles, lowers = sums[0], sums[1], sums[2]
    for column in range(width):
        unit = math.ldexp(1.0, -_exponent(low[column], high[column], centre[column]))
        for lane in range(column, units.size, width):
            half_centres[lane], units[lane] = centre[column] / 2, unit
    for start in range(0, values.size, units.size):
        stripe = values[start : start + units.size]
        for lane in range(stripe.size):
            rest = (stripe[lane] * 0.5 - half_centres[lane]) * units[lane]
            rest = rest if rest == rest else 0.0
            rest = rest * rest if term == 2 else abs(rest) if term == 1 else rest
            upper = np.rint(rest * _LIMB)
            rest = (rest * _LIMB - upper) * _LIMB
            middle = np.rint(rest)
            uppers[lane] += np.int64(upper)
            middles[lane] += np.int64(middle)
            lowers[lane] += np.int64((rest - middle) * _LIMB)
    for lane in range(units.size - 1, width - 1, -1):
        for limb in range(_LIMBS):
            sums[limb, lane - width] += sums[limb, lane]


@kernel
def _divide(
    sums: Integers,
    low: Floats,
    high: Floats,
    count: Integers,
    centre: Floats,
    term: int,
    averages: Floats,
) -> None:
    for column in range(centre.size):
        total = sums[0, column] + sums[1, column] / _LIMB + sums[2, column] / _LIMB**2
        mean = total / (_LIMB * max(count[column], 1))
        exponent = _exponent(low[column], high[column], centre[column])
        average = math.ldexp(math.sqrt(mean) if term == 2 else mean, exponent + 1)
        if term == 0:  # Rounding must not take a mean outside its values.
            average = min(max(average, low[column] - centre[column]), high[column] - centre[column])
        averages[column] = average
