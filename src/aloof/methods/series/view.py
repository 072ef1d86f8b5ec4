"""The series of a scored table, for naming and drawing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from aloof.methods.series.curves import Curve, Curves
from aloof.methods.series.layout import Layout
from aloof.runtime.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class SeriesView:
    """Series are numbered from 0, as in `Event.series`."""

    layout: Layout
    columns: Sequence[str]  # the names of the matrix's
    is_dated: bool
    steps: Floats  # of each series
    members: Integers  # the position in the table of one row of each series
    names: Sequence[str | None]  # as in `Event.group`; None for a lone series
    firsts: Integers  # the number of each cohort's first series
    curves_of: Callable[[int], Curves]  # of a cohort
    table_rows: Callable[[Integers], Integers]

    @property
    def time(self) -> list[str]:
        return [self.columns[place] for place in self.layout.time]

    @property
    def entity(self) -> list[str]:
        return [self.columns[place] for place in self.layout.entity]

    @property
    def measures(self) -> list[str]:
        return [self.columns[place] for place in self.layout.measures]

    def curve(self, series: int, measure: str) -> Curve:
        """If the table is not in memory, this judges the series' cohort again, so ask for series
        in the order of their numbers."""
        cohort = int(np.searchsorted(self.firsts, series, "right")) - 1
        own = series - int(self.firsts[cohort])
        curve = self.curves_of(cohort).curve(own, self.columns.index(measure))
        return curve._replace(rows=self.table_rows(curve.rows))
