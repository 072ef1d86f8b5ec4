"""How far each cell of a row is from the values that its similar rows have."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aloof.reasons.scaler import column_steps
from aloof.runtime.arrays import Flags, Floats, Integers, as_rows
from aloof.runtime.jit import inline, kernel

# The range of the similar rows leaves out one in so many at each end, so a stray cannot widen it.
_STRAYS = 10
_RANGE_IN_SPREADS = 2.4  # of 12 normal values, from the second lowest to the second highest
# Similar rows can agree by chance, so their spread is taken as at least this much of the column's.
_LEAST_SPREAD = 0.05
# Where most rows have one value, its similar rows often agree, and another value is still no news.
_TIED_SPREAD = 0.4
# The strength of a category that no similar row has. That is to be expected of a rare category, so
# it gets the first, and any measurement that is clearly off comes before it.
_RARE_CATEGORY, _COMMON_CATEGORY = 2.5, 5.0
_NEARBY_SHARE = 20  # A value is as common as those within one in so many ranks of it.
_CELLS_AT_ONCE = 256


class CellScorer(NamedTuple):
    """The normal rows as points (see `RobustScaler`), and what each column's cells are held to."""

    points: Floats
    nominal: Flags
    floors: Floats  # the least spread of each column
    level_shares: list[Floats]  # for each nominal column; the last level is any unseen one

    @classmethod
    def learn(cls, points: Floats, nominal: Flags) -> "CellScorer":
        steps = column_steps(points)
        filled = np.maximum(np.count_nonzero(~np.isnan(points), axis=0), 1)
        tied = np.count_nonzero(points == 0, axis=0) / filled
        floors = np.maximum(np.maximum(steps / 2, _TIED_SPREAD * tied), _LEAST_SPREAD)
        codes = [column[~np.isnan(column)].astype(np.int64) for column in points.T[nominal]]
        shares = [np.append(np.bincount(levels) / max(len(levels), 1), 0) for levels in codes]
        return cls(points, nominal, floors, shares)

    def strengths(self, points: Floats, similar: Integers) -> tuple[Floats, Floats]:
        """For each cell, its distance from the similar rows' middle, in their spreads.

        It comes twice. The first is 0 for a value within their range, and both are 0 for a gap
        and for a category that they have.
        """
        strengths, offsets = np.empty(points.shape), np.empty(points.shape)
        _offsets(points, _usual_ranges(self.points, similar), self.floors, strengths, offsets)
        for column, shares in self._categories():
            found = _category(points[:, column], self.points[similar, column], shares)
            strengths[:, column] = offsets[:, column] = found
        return strengths, offsets

    def rarities(self, points: Floats) -> Floats:
        """For each cell, roughly how far it is from what most of the table has; 0 for a gap."""
        rarities = np.abs(points)
        for column, shares in self._categories():
            rarities[:, column] = _RARE_CATEGORY * (1 - _share(points[:, column], shares))
        return np.where(np.isnan(points), 0, rarities)

    def widths(self, points: Floats, similar: Integers, suspects: Integers) -> Floats:
        """For each cell, how much room some normal values around it take up. Less is likelier.

        Those are the similar rows' values. But a suspect, if wrong, has nothing to do with the
        rest of its row, so its are the nearest values of the whole column.
        """
        apart = np.abs(self.points[similar] - points[:, None])
        apart[:, :, self.nominal] = np.minimum(apart[:, :, self.nominal], 1)
        widths = np.nansum(apart, axis=1) / np.maximum((apart >= 0).sum(axis=1), 1)
        shares = dict(self._categories())
        for column in np.unique(suspects).tolist():
            rows = np.flatnonzero(suspects == column)
            values = points[rows, column]
            if column in shares:
                widths[rows, column] = 1 - _share(values, shares[column])
            else:
                widths[rows, column] = _nearby_width(self.points[:, column], values)
        return np.maximum(widths, self.floors)

    def _categories(self) -> Iterator[tuple[int, Floats]]:
        return zip(np.flatnonzero(self.nominal).tolist(), self.level_shares, strict=True)


def _share(levels: Floats, shares: Floats) -> Floats:
    return shares[np.fmin(levels, len(shares) - 1).astype(np.int64)]


def _nearby_width(column: Floats, values: Floats) -> Floats:
    """Half the width of a stretch around each value that holds a tenth of the column."""
    ordered = np.sort(column[~np.isnan(column)])
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) // 2
    reach = len(ordered) // _NEARBY_SHARE + 1
    first = np.clip(ranks - reach, 0, max(len(ordered) - 1 - 2 * reach, 0))
    low, high = ordered[first], ordered.take(first + 2 * reach, mode="clip")
    return np.subtract(np.maximum(high, values), np.minimum(low, values)) / 2


def _category(levels: Floats, others: Floats, shares: Floats) -> Floats:
    counts = np.count_nonzero(~np.isnan(others), axis=1)
    same = np.count_nonzero(others == levels[:, None], axis=1)
    # How likely it was that some similar row would have this level, by its share alone.
    expected = 1 - (1 - _share(levels, shares)) ** counts
    strengths = _RARE_CATEGORY + (_COMMON_CATEGORY - _RARE_CATEGORY) * expected
    is_apart = (same <= counts // _STRAYS) & (counts > 0) & ~np.isnan(levels)
    return np.where(is_apart, strengths / (1 + same), 0)


def usual_range(lists: Floats) -> Floats:
    """The low end, middle and high end of each list, in three rows. Each is one of its values."""
    numbers = np.arange(lists.size).reshape(lists.shape)
    return _usual_ranges(as_rows(lists).reshape(-1, 1), numbers)[:, :, 0]


def _usual_ranges(pool: Floats, similar: Integers) -> Floats:
    """The same for each column of the pool, among the rows that each line of `similar` names."""
    (rows, count), width = similar.shape, pool.shape[1]
    ranges, cells = np.empty((3, rows * width)), max(_CELLS_AT_ONCE // width, 1) * width
    _find_ranges(pool, np.ascontiguousarray(similar, np.int64), np.empty((count, cells)), ranges)
    return ranges.reshape(3, rows, width)


@kernel
def _find_ranges(pool: Floats, similar: Integers, lists: Floats, ranges: Floats) -> None:
    """Each column of `lists` holds a cell's values, so that many cells are sorted together."""
    width, count = pool.shape[1], len(lists)
    for first in range(0, len(similar), lists.shape[1] // width):
        rows = min(lists.shape[1] // width, len(similar) - first)
        for rank in range(count):
            for row in range(rows):
                source, target = pool[similar[first + row, rank]], lists[rank, row * width :]
                for column in range(width):
                    value = source[column]
                    target[column] = value if value == value else math.inf  # Gaps go last.
            for place in range(rank, 0, -1):
                _order_pairs(lists[place - 1, : rows * width], lists[place])
        for cell in range(rows * width):
            filled, place = count, first * width + cell
            while filled and lists[filled - 1, cell] == math.inf:
                filled -= 1
            strays = filled // _STRAYS
            ranges[0, place] = lists[strays, cell] if filled else math.nan
            ranges[1, place] = lists[(filled - 1) // 2, cell] if filled else math.nan
            ranges[2, place] = lists[filled - 1 - strays, cell] if filled else math.nan


@inline
def _order_pairs(lower: Floats, upper: Floats) -> None:
    for cell in range(len(lower)):
        one, other = lower[cell], upper[cell]
        lower[cell], upper[cell] = (one if one < other else other), (other if one < other else one)


@kernel
def _offsets(
    points: Floats, ranges: Floats, floors: Floats, strengths: Floats, offsets: Floats
) -> None:
    for row in range(len(points)):
        for column in range(len(floors)):
            value, low, high = points[row, column], ranges[0, row, column], ranges[2, row, column]
            spread = math.sqrt(((high - low) / _RANGE_IN_SPREADS) ** 2 + floors[column] ** 2)
            offset = abs(value - ranges[1, row, column]) / spread
            offsets[row, column] = offset if offset > 0 else 0.0
            strengths[row, column] = offset if (value < low) | (value > high) else 0.0
