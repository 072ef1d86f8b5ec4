"""The series of a scored table, for naming and drawing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aloof.methods.findings import ColumnInfo, Event
from aloof.methods.series.cohorts import events_of
from aloof.methods.series.curves import Curve, Curves
from aloof.methods.series.layout import SeriesLayout
from aloof.methods.series.lesser import lesser_episodes
from aloof.runtime.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class SeriesView:
    """Series are numbered from 0, as in `Event.series`."""

    layout: SeriesLayout
    infos: Sequence[ColumnInfo]  # the matrix's columns
    timezone: str | None
    is_dated: bool
    steps: Floats  # of each series
    members: Integers  # the position in the table of one row of each series
    names: Sequence[str | None]  # as in `Event.group`; None for a lone series
    firsts: Integers  # the number of each cohort's first series
    curves_of: Callable[[int], Curves]  # of a cohort
    table_rows: Callable[[Integers], Integers]

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.infos]

    @property
    def time(self) -> list[str]:
        return [self.columns[place] for place in self.layout.time]

    @property
    def entity(self) -> list[str]:
        return [self.columns[place] for place in self.layout.entity]

    @property
    def measures(self) -> list[str]:
        return [self.columns[place] for place in self.layout.measures]

    def lesser_events(self, rows: Integers, scores: Floats) -> Iterator[Event]:
        """For ascending rows that only a lower cut flags: an event for each run of them."""
        for cohort, first in enumerate(self.firsts.tolist() if len(rows) else ()):
            curves = self.curves_of(cohort)
            own = self.table_rows(curves.positions)
            places = np.searchsorted(rows, own).clip(max=len(rows) - 1)
            own_scores = np.where(rows[places] == own, scores[places], np.nan)
            episodes = [
                replace(episode, series=first + (episode.series or 0), rows=own[episode.rows])
                for episode in lesser_episodes(curves, own_scores, self.infos)
            ]
            for event in events_of(episodes, self.infos, self.layout, self.timezone):
                yield replace(event, group=self.names[event.series or 0])

    def curve(self, series: int, measure: str) -> Curve:
        """If the table is not in memory, this judges the series' cohort again, so ask for series
        in the order of their numbers."""
        cohort = int(np.searchsorted(self.firsts, series, "right")) - 1
        own = series - int(self.firsts[cohort])
        curve = self.curves_of(cohort).curve(own, self.columns.index(measure))
        return curve._replace(rows=self.table_rows(curve.rows))
