"""The series of a scored table, for drawing."""

from collections.abc import Callable, Sequence

from aloof.methods.findings import ColumnInfo
from aloof.methods.series.curves import Curve, Curves
from aloof.methods.series.description import Census
from aloof.methods.series.layout import Layout, is_dated
from aloof.runtime.arrays import Integers


class SeriesView:
    """Series are numbered by their places in `names`, which are the events' `group`."""

    def __init__(
        self,
        layout: Layout,
        columns: Sequence[ColumnInfo],
        censuses: Sequence[Census],
        curves: Sequence[Curves | None],
        curves_again: Callable[[int], Curves],
        table_rows: Callable[[Integers], Integers],
    ) -> None:
        """A cohort whose curves were not kept is judged again when one is asked for."""
        self.names = [name for census in censuses for name in census.names]
        self.steps = [step for census in censuses for step in census.steps.tolist()]
        self.measures = [columns[place].name for place in layout.measures]
        self.time = [columns[place].name for place in layout.time]
        self.is_dated = is_dated(layout.time, columns)
        self._homes = [
            (cohort, series)
            for cohort, census in enumerate(censuses)
            for series in range(len(census.names))
        ]
        self._layout, self._curves, self._curves_again = layout, curves, curves_again
        self._table_rows = table_rows
        self._last: tuple[int, Curves] | None = None

    def curve(self, series: int, measure: str) -> Curve:
        """Its `rows` are positions in the table."""
        cohort, own = self._homes[series]
        if (curves := self._curves[cohort]) is None:
            if self._last is None or self._last[0] != cohort:
                self._last = cohort, self._curves_again(cohort)
            curves = self._last[1]
        curve = curves.curve(own, self._layout.measures[self.measures.index(measure)])
        return curve._replace(rows=self._table_rows(curve.rows))
