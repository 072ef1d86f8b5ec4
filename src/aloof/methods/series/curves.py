"""A judged series as it is drawn: each reading with its expected value and band."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aloof.methods.series.layout import SeriesLayout
from aloof.methods.series.readings import Readings
from aloof.runtime.arrays import Floats, Integers


class Curve(NamedTuple):
    """One column of one series, in the order of time. NaN is not known."""

    rows: Integers
    times: Floats  # seconds since 1970 on the wall clock, or plain numbers
    values: Floats
    expected: Floats
    low: Floats  # About 95% of sound readings lie between these two.
    high: Floats


@dataclass(frozen=True, eq=False)
class Curves:
    """The series of a cohort, numbered from 0."""

    layout: SeriesLayout
    readings: Readings
    rows: Floats
    offsets: Floats  # for each measure and row, from the reading to what was expected
    reaches: Floats  # and from there to either end of the band
    periods: Integers  # for each measure and series, in steps; 0 for none
    history: int  # so many of the first rows are a model's, and not the table's
    positions: Integers  # of the others in their dataset

    def curve(self, series: int, place: int) -> Curve:
        """`place` is one of `layout.measures`."""
        own = slice(*self.readings.bounds[series : series + 2])
        is_new = self.readings.rows[own] >= self.history
        rows, number = self.readings.rows[own][is_new], self.layout.measures.index(place)
        values, reaches = self.rows[rows, place], self.reaches[number, rows]
        values[np.isinf(values)] = np.nan
        expected = values + self.offsets[number, rows]
        return Curve(
            rows=self.positions[rows - self.history],
            times=self.readings.times[own][is_new],
            values=values,
            expected=expected,
            low=expected - reaches,
            high=expected + reaches,
        )
