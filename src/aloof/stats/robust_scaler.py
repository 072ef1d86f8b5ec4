"""How the default detector puts columns of any unit and shape on one scale."""

import math
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers, as_rows
from aloof.runtime.jit import inline, kernel
from aloof.stats.weighted_sample import quantile

_UNIT_QUANTILE = 0.85
# The shares of one half of a normal curve that lie within z, and within 2 z, for z = 0.6, 0.8, 1.
_INNER_SHARES = 0.451, 0.576, 0.683
_OUTER_SHARES = 0.770, 0.890, 0.954
# Enough for a lognormal column with a sigma of about 1.1. More would flatten real errors.
_STRONGEST_BEND = 1.5
_SHORTEST_TAIL = 20  # Among fewer values, two errors would pass for a long tail.
# A column in which only one row differs has no spread to judge it by, so it is plainly far.
_LONE_DEPARTURE = 5.0
# Points lie on this grid, so that another unit's rounding errors cannot choose other neighbours.
_GRID = 2.0**-30
_FARTHEST = 2.0**40
_LARGEST = float(np.finfo(float).max)


class Ruler(NamedTuple):
    """Turns rows into *points*: numbers in units from the median, and categories as levels."""

    nominal: Flags
    centres: Floats
    bends: Floats  # for the values below and above the median; 0 leaves them as they are
    units: Floats  # 0 if the sample's values are all equal
    levels: Floats  # the common codes of each nominal column in turn, sorted
    level_counts: Integers

    @classmethod
    def learn(cls, sample: Floats, nominal: Flags, straighten: bool, rarest: float = 1) -> "Ruler":
        """Measure the columns of a sample. `straighten` lets long tails be drawn in.

        Categories of fewer than `rarest` rows become one level. Apart, they would give a row no
        neighbours of its own kind, and leave it tied with all the rest.
        """
        width = len(nominal)
        columns, level_counts = _sorted_columns(sample), np.zeros(np.count_nonzero(nominal), int)
        centres, bends, units = np.empty(width), np.zeros((2, width)), np.empty(width)
        _measure(columns, nominal, straighten, centres, bends, units)
        levels = np.empty(len(level_counts) * len(sample))
        if len(levels):
            levels = levels[: _list_levels(columns, nominal, rarest, levels, level_counts)].copy()
        return cls(nominal, centres, bends, units, levels, level_counts)

    def place(self, rows: Floats) -> Floats:
        """The points of these rows. Gaps stay gaps, and other categories share the last level."""
        points = np.empty(rows.shape)
        _place(*self, as_rows(rows), points)
        return points


def column_steps(points: Floats) -> tuple[Floats, Integers]:
    """The usual step between adjacent values of each column, and how many values it has."""
    steps, counts = np.empty(points.shape[1]), np.empty(points.shape[1], int)
    _measure_steps(_sorted_columns(points), steps, counts)
    return steps, counts


def _sorted_columns(rows: Floats) -> Floats:
    """Gaps go last."""
    columns = rows.T.copy()
    columns.sort()
    return columns


@kernel
def _measure(
    columns: Floats, nominal: Flags, straighten: bool, centres: Floats, bends: Floats, units: Floats
) -> None:
    """Every quantile is a value, rounded down, so that a wild one cannot pull it."""
    for column in range(len(columns)):
        values, count, below, above = columns[column], 0, 0, 0
        for value in values:
            count += value == value
        centre = centres[column] = values[max(count - 1, 0) // 2]
        for value in values:
            below, above = below + (value < centre), above + (value > centre)
        # Each side of the median, from there outward.
        lower, upper = values[:below][::-1], values[count - above : count]
        if straighten and not nominal[column]:
            bends[0, column] = _tail_bend(lower, centre)
            bends[1, column] = _tail_bend(upper, centre)
        # The sizes of both sides together, from the largest down to the quantile.
        sizes, unit = below + above, 0.0
        for _ in range(sizes - int(_UNIT_QUANTILE * max(sizes - 1, 0))):
            low = -_bent(lower[below - 1], centre, bends, column) if below else -1.0
            high = _bent(upper[above - 1], centre, bends, column) if above else -1.0
            unit, below, above = (low, below - 1, above) if low > high else (high, below, above - 1)
        units[column] = unit / _LONE_DEPARTURE if sizes == 1 else unit


@inline
def _tail_bend(side: Floats, centre: float) -> float:
    """The `b` for which `log(1 + b x) / b` makes one side of a column normal.

    In a normal tail the outer quantile is twice the inner one. Only an excess that shows at all
    three depths counts, because a second cluster or a batch of errors shows at one or two.
    """
    if len(side) < _SHORTEST_TAIL:
        return 0.0
    bend, chance, last = math.inf, 2 / math.sqrt(len(side)), len(side) - 1
    for depth in range(3):
        inner = min(abs(side[int(last * _INNER_SHARES[depth])] - centre), _LARGEST)
        outer = min(abs(side[int(last * _OUTER_SHARES[depth])] - centre), _LARGEST)
        bend = min(bend, (outer / inner - 2 - chance) / inner)
        if depth == 1:
            bend = min(bend, _STRONGEST_BEND / inner)
    return bend if 0 < bend < math.inf else 0.0


@inline
def _bent(value: float, centre: float, bends: Floats, column: int) -> float:
    """The deviation from the median, drawn in if its tail is long."""
    deviation = _clip(value - centre, _LARGEST)
    if bends[0, column] + bends[1, column] == 0:  # Most columns; it spares a branch on the sign.
        return deviation
    bend = -bends[0, column] if deviation < 0 else bends[1, column]
    return math.log1p(_clip(deviation * bend, _LARGEST)) / bend if bend else deviation


@inline
def _clip(value: float, limit: float) -> float:
    """A gap stays a gap."""
    value = limit if value > limit else value
    return -limit if value < -limit else value


@kernel
def _list_levels(
    columns: Floats, nominal: Flags, rarest: float, levels: Floats, level_counts: Integers
) -> int:
    listed = turn = 0
    for column in range(len(columns)):
        if nominal[column]:
            codes, start = columns[column], 0
            for stop in range(1, len(codes) + 1):
                if stop == len(codes) or codes[stop] != codes[start]:
                    if stop - start >= rarest and not math.isnan(codes[start]):
                        levels[listed] = codes[start]
                        listed += 1
                        level_counts[turn] += 1
                    start = stop
            turn += 1
    return listed


@kernel
def _place(
    nominal: Flags,
    centres: Floats,
    bends: Floats,
    units: Floats,
    levels: Floats,
    level_counts: Integers,
    rows: Floats,
    points: Floats,
) -> None:
    for row in range(len(rows)):
        first = turn = 0
        for column in range(len(nominal)):
            if nominal[column]:
                stop = first + level_counts[turn]
                points[row, column] = _level(rows[row, column], levels[first:stop])
                first, turn = stop, turn + 1
                continue
            point = _bent(rows[row, column], centres[column], bends, column)
            if units[column]:
                point = _clip(point / units[column], _FARTHEST)
            elif abs(point) > 0:
                point = math.copysign(_LONE_DEPARTURE, point)
            points[row, column] = np.rint(point / _GRID) * _GRID


@inline
def _level(code: float, levels: Floats) -> float:
    low, high = 0, len(levels)
    while low < high:
        middle = (low + high) >> 1
        if levels[middle] == code:
            return float(middle)
        low, high = (middle + 1, high) if levels[middle] < code else (low, middle)
    return code if math.isnan(code) else float(len(levels))


@kernel
def _measure_steps(columns: Floats, steps: Floats, counts: Integers) -> None:
    """Overwrites the sorted columns."""
    for column in range(len(columns)):
        values, found = columns[column], 0
        for place in range(1, len(values)):
            step = values[found] = values[place] - values[place - 1]
            found += step > 0
        steps[column] = min(quantile(values[:found], 0.5), 1.0) if found else 1.0
        counts[column] = found + 1
