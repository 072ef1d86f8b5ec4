"""The rows of a table in the order of time, and the step of each series.

Recognising a series needs only this, so it imports no kernel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aloof.methods.series import clock
from aloof.runtime.arrays import Flags, Floats, Integers

_ROUND_STEPS = np.array(
    [
        *(unit * count for unit in (1, 60) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)),
        *(clock.HOUR * count for count in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
    ]
)


@dataclass(frozen=True)
class Readings:
    """The rows that have a time, by series and then by time."""

    rows: Integers
    series: Integers  # numbered from 0
    times: Floats  # seconds on the wall clock, if `is_dated`
    is_dated: bool

    @classmethod
    def sort(cls, rows: Integers, series: Integers, times: Floats, is_dated: bool) -> "Readings":
        is_next = series[1:] > series[:-1]
        if not (is_next | (series[1:] == series[:-1]) & (times[1:] >= times[:-1])).all():
            order = np.lexsort((times, series))
            rows, series, times = rows[order], series[order], times[order]
        return cls(rows, series, times, is_dated)

    def take(self, kept: Flags) -> "Readings":
        return Readings(self.rows[kept], self.series[kept], self.times[kept], self.is_dated)

    @cached_property
    def bounds(self) -> Integers:
        """Where each series begins, and then where the last one ends."""
        return np.searchsorted(self.series, np.arange(self.series.max(initial=-1) + 2))

    @cached_property
    def intervals(self) -> Floats:
        """From the reading before. The first of a series has 0."""
        is_same = np.diff(self.series, prepend=-1) == 0
        return np.where(is_same, np.diff(self.times, prepend=0), 0)

    @cached_property
    def steps(self) -> Floats:
        """The usual interval of each series, made round if it nearly is; NaN if it has none."""
        later = np.flatnonzero(self.intervals > 0)
        count = len(self.bounds) - 1
        intervals, series = self.intervals[later], self.series[later]
        steps = group_quantile(intervals, series, count, 0.5)

        def share(holds: Flags) -> Floats:
            return np.bincount(series, holds, count) / np.bincount(series, minlength=count).clip(1)

        is_irregular = share(np.abs(intervals / steps[series] - 1) < 0.1) < 0.5
        if is_irregular.any():
            # Hourly readings of which most are absent are still hourly.
            short = group_quantile(intervals, series, count, 0.1)
            multiples = intervals / short[series]
            is_lattice = share(np.abs(multiples - np.rint(multiples)) < 0.01) > 0.95
            steps = np.where(is_irregular & is_lattice & (steps <= 6 * short), short, steps)
        unit = 10 ** (np.floor(np.log10(steps)) - 5)
        steps = np.rint(steps / unit) * unit
        if not self.is_dated:
            return steps
        nearest = _ROUND_STEPS[np.abs(np.log(steps[:, None] / _ROUND_STEPS)).argmin(axis=1)]
        steps = np.where(
            np.abs(steps / nearest - 1) < np.where(is_irregular, 0.35, 0.1), nearest, steps
        )
        return np.where(steps >= 28 * clock.DAY, np.rint(steps / clock.MONTH) * clock.MONTH, steps)

    @cached_property
    def ticks(self) -> Integers:
        """Each time as a whole number of its series' steps."""
        steps = self.steps[self.series]
        exact = np.nan_to_num(self.times / steps)
        if self.is_dated and (is_monthly := steps >= clock.MONTH).any():
            exact[is_monthly] = clock.months(self.times[is_monthly]) * clock.MONTH
            exact[is_monthly] /= steps[is_monthly]
        # Readings at half past must not be rounded now up and now down.
        phases = exact[np.minimum(self.bounds[:-1], len(exact) - 1)] % 1
        errors = exact - phases[self.series]
        errors -= np.rint(errors)
        phases += np.bincount(self.series, errors) / np.maximum(np.diff(self.bounds), 1)
        return np.rint(exact - (phases - np.rint(phases - 0.25))[self.series]).astype(np.int64)


def run_starts(*keys: Floats | Integers | Flags) -> Integers:
    """Where each run begins in which none of the keys changes."""
    is_first = np.zeros(len(keys[0]), bool)
    is_first[:1] = True
    for key in keys:
        is_first[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_first)


def group_quantile(values: Floats, groups: Integers, count: int, share: float) -> Floats:
    """For each of `count` groups, or NaN if it has no values. The groups must not fall."""
    if not len(values):
        return np.full(count, np.nan)
    ends = np.searchsorted(groups, np.arange(count + 1))
    sizes = np.diff(ends)
    distinct = np.unique(values)
    keys = np.sort(groups * len(distinct) + np.searchsorted(distinct, values))
    places = np.minimum(ends[:-1] + ((sizes - 1) * share).astype(np.intp), len(values) - 1)
    return np.where(sizes > 0, distinct[keys[places] % len(distinct)], np.nan)
