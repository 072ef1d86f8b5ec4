"""Puts columns of any unit and shape on one scale, on which similar rows are found."""

from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers

_UNIT_QUANTILE = 0.85
# The shares of one half of a normal curve that lie within z, and within 2 z, for z = 0.6, 0.8, 1.
_INNER_SHARES = np.array([0.451, 0.576, 0.683])
_OUTER_SHARES = np.array([0.770, 0.890, 0.954])
# Enough for a lognormal column with a sigma of about 1.1. More would flatten real errors.
_STRONGEST_COMPRESSION = 1.5
_SHORTEST_TAIL = 20  # Among fewer values, two errors would pass for a long tail.
# A column in which only one row differs has no spread to judge it by, so it is plainly far.
_LONE_DEPARTURE = 5.0
# Points lie on this grid, so that another unit's rounding errors cannot choose other neighbours.
_GRID = 2.0**-30
_FARTHEST = 2.0**40
_LARGEST = float(np.finfo(float).max)


class RobustScaler(NamedTuple):
    """Turns rows into *points*: numbers in units from the median, and categories as levels."""

    centres: Floats
    compressions: Floats  # of the tails below and above the median; 0 leaves one as it is
    units: Floats  # 0 if the sample's values are all equal
    levels: dict[int, Floats]  # the sorted codes of each nominal column

    @classmethod
    @np.errstate(all="ignore")
    def learn(cls, sample: Floats, nominal: Flags, compress_tails: bool) -> "RobustScaler":
        """Every quantile is a value, rounded down, so that a wild one cannot pull it."""
        columns = np.sort(sample.T)  # Gaps go last.
        counts = np.count_nonzero(~np.isnan(columns), axis=1)[:, None]
        centres = _at(columns, (counts - 1) // 2)
        deviations = (columns - centres).clip(-_LARGEST, _LARGEST)
        below, above = ((side * deviations > 0).sum(axis=1, keepdims=True) for side in (-1, 1))
        lower = _compression(deviations, first=below - 1, size=below, direction=-1)
        upper = _compression(deviations, first=counts - above, size=above, direction=1)
        compressions = np.where(compress_tails & ~nominal, [lower, upper], 0.0)
        sizes, differing = np.sort(np.abs(_compressed(deviations.T, compressions)).T), below + above
        ranks = counts - differing + (_UNIT_QUANTILE * (differing - 1)).astype(np.int64)
        units = _at(sizes, ranks) / np.where(differing == 1, _LONE_DEPARTURE, 1)
        levels = {
            c: np.unique(columns[c, : counts[c, 0]]) for c in np.flatnonzero(nominal).tolist()
        }
        return cls(centres[:, 0], compressions, np.where(differing, units, 0.0)[:, 0], levels)

    @np.errstate(all="ignore")
    def place(self, rows: Floats) -> Floats:
        """The points of these rows. Gaps stay gaps, and other categories share the last level."""
        deviations = _compressed((rows - self.centres).clip(-_LARGEST, _LARGEST), self.compressions)
        points = (deviations / self.units).clip(-_FARTHEST, _FARTHEST)
        points = np.where(self.units > 0, points, np.sign(deviations) * _LONE_DEPARTURE)
        points = np.ascontiguousarray(np.rint(points / _GRID) * _GRID)
        for column, levels in self.levels.items():
            codes = rows[:, column]
            places = np.where(np.isin(codes, levels), np.searchsorted(levels, codes), len(levels))
            points[:, column] = np.where(np.isnan(codes), np.nan, places)
        return points


def column_steps(points: Floats) -> Floats:
    """The median step between adjacent values of each column, and at most 1."""
    steps = np.diff(np.sort(points.T), append=np.nan)
    steps = np.sort(np.where(steps > 0, steps, np.nan))
    counts = np.count_nonzero(~np.isnan(steps), axis=1)[:, None]
    return np.fmin(_at(steps, (counts - 1) // 2)[:, 0], 1.0)


def _at(lines: Floats, ranks: Integers) -> Floats:
    return np.take_along_axis(lines, ranks.clip(0, lines.shape[1] - 1), axis=1)


def _compression(deviations: Floats, first: Integers, size: Integers, direction: int) -> Floats:
    """The `b` for which `log(1 + b x) / b` makes one side of each column normal.

    In a normal tail the outer quantile is twice the inner one. Only an excess that shows at all
    three depths counts, because a second cluster or a batch of errors shows at one or two.
    """
    inner, outer = (
        np.abs(_at(deviations, first + direction * ((size - 1) * shares).astype(np.int64)))
        for shares in (_INNER_SHARES, _OUTER_SHARES)
    )
    excess = (outer / inner - 2 - 2 / np.sqrt(size)) / inner
    found = np.minimum(excess.min(axis=1), _STRONGEST_COMPRESSION / inner[:, 1])
    return np.where((size[:, 0] >= _SHORTEST_TAIL) & (found > 0) & (found < np.inf), found, 0.0)


def _compressed(deviations: Floats, compressions: Floats) -> Floats:
    if not compressions.any():
        return deviations
    signed = np.where(deviations < 0, -compressions[0], compressions[1])
    drawn_in = np.log1p(np.minimum(deviations * signed, _LARGEST)) / signed
    return np.where(signed != 0, drawn_in, deviations)
