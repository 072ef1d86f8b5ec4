"""Judges some series that are in memory together: a score for each row, events, and curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aloof.engine import SearchSettings
from aloof.errors import AloofError
from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock, events, gaps, merging
from aloof.methods.series.baseline import find_baseline, in_parts, lines_of
from aloof.methods.series.curves import Curves
from aloof.methods.series.events import Episode
from aloof.methods.series.layout import (
    SeriesLayout,
    is_dated,
    number_series,
    times_of,
    written_zone,
)
from aloof.methods.series.noise import cut_for
from aloof.methods.series.panels import Panel, lay_out
from aloof.methods.series.readings import Readings
from aloof.methods.series.sentences import Timing
from aloof.methods.series.verdicts import BAND_WIDTH, JUST_UNFLAGGED, for_rows, judge
from aloof.runtime.arrays import Flags, Floats

_STRAY_SCORE = 3.0
_AS_EXPECTED = 4.0  # standard deviations
_LARGEST = 1e100  # whose square, and a sum of such, is still a number


@dataclass(frozen=True)
class Settings:
    kinds: frozenset[str]
    row_count: int  # of the table, since a longer one needs a higher cut
    period: str | int | None = None
    timezone: str | None = None


class Analysis(NamedTuple):
    """Of the rows that are not history, by their positions among those."""

    scores: Floats  # NaN for a row that could not be judged in time
    is_as_expected: Flags  # whether each of a row's measures is within its band
    episodes: list[Episode]
    curves: Curves


def analyse(
    rows: Floats,
    sound: Floats,
    columns: Sequence[ColumnInfo],
    layout: SeriesLayout,
    settings: Settings,
    search: SearchSettings,
    history: int = 0,
) -> Analysis:
    """`sound` is `rows` with the cells made empty that are infinite or known to be wrong.

    The first `history` rows are earlier readings, which inform the rest and are not reported.
    """
    with np.errstate(all="ignore"):  # An empty slot is NaN, and so is all that follows from it.
        return _Analyser(rows, sound, columns, layout, settings, search, history).run()


class _Analyser:
    def __init__(
        self,
        rows: Floats,
        sound: Floats,
        columns: Sequence[ColumnInfo],
        layout: SeriesLayout,
        settings: Settings,
        search: SearchSettings,
        history: int,
    ) -> None:
        self.rows, self.sound, self.columns = rows, sound, columns
        self.layout, self.settings, self.search, self.history = layout, settings, search, history
        dated = is_dated(layout.time, columns)
        self.plain = None if dated else columns[layout.time[0]]
        times = times_of(sound, layout.time, columns)
        timed = np.flatnonzero(times == times)
        new = timed[timed >= history]
        self.strays = new[gaps.stray_times(times[new], dated)]
        timed = np.delete(timed, np.searchsorted(timed, self.strays))
        local = times[timed]
        if dated and settings.timezone:
            local = clock.in_zone(local, written_zone(layout, columns), settings.timezone)
        series = number_series(rows[:, list(layout.entity)][timed])
        self.readings = Readings.sort(timed, series, local, dated)
        self.keys = rows[self.readings.rows[self.readings.bounds[:-1]]][:, list(layout.entity)]
        self.scores = np.full(len(rows), np.nan)
        self.offsets = np.full((len(layout.measures), len(rows)), np.nan)
        self.reaches = self.offsets.copy()
        self.periods = np.zeros((len(layout.measures), len(self.keys)), np.intp)
        self.is_as_expected = np.zeros(len(rows), bool)

    def run(self) -> Analysis:
        is_judged = np.zeros(len(self.keys), bool)
        measures, episodes = self.layout.measures, list[Episode]()
        for panel in lay_out(self.readings):
            is_judged[panel.series] = self.is_as_expected[panel.rows] = True
            for number in range(len(measures)):
                episodes += self._judge(panel, number)
        if len(measures) > 1:
            episodes = merging.across_columns(episodes, self.columns)
        if is_judged.any() and "missing" in self.settings.kinds:
            episodes += self._missing(is_judged[self.readings.series])
        if len(self.keys) > 2 and "shared" in self.settings.kinds:
            bounds = self.readings.bounds
            spans = self.readings.times[np.column_stack([bounds[:-1], bounds[1:] - 1])]
            episodes = merging.across_series(episodes, spans)
        curves = Curves(
            layout=self.layout,
            readings=self.readings,
            rows=self.rows,
            offsets=self.offsets,
            reaches=self.reaches,
            periods=self.periods,
            history=self.history,
            positions=np.arange(len(self.rows) - self.history),
        )
        found = [replace(e, rows=e.rows - self.history) for e in (*episodes, *self._stray_times())]
        new = slice(self.history, None)
        return Analysis(self.scores[new], self.is_as_expected[new], found, curves)

    def _judge(self, panel: Panel, number: int) -> Iterator[Episode]:
        place, search, kinds = self.layout.measures[number], self.search, self.settings.kinds
        values = self.sound[panel.rows, place].clip(-_LARGEST, _LARGEST)
        cut = cut_for(max(self.settings.row_count, len(self.rows)) * len(self.layout.measures))
        baseline, shared = find_baseline(
            panel, panel.arrange(values), self._period(panel), cut, search
        )
        slots = in_parts(
            lambda part: judge(lines_of(baseline, part), panel, cut, search), panel, search
        )
        verdicts = for_rows(panel, values, baseline, slots)
        verdicts.tests[panel.rows < self.history] = 0
        self.offsets[number, panel.rows] = -verdicts.residuals
        self.reaches[number, panel.rows] = BAND_WIDTH * verdicts.noise
        self.periods[number, panel.series] = baseline.lags
        is_within = np.abs(verdicts.residuals) <= _AS_EXPECTED * verdicts.noise
        self.is_as_expected[panel.rows[~is_within & (values == values)]] = False
        # Only an event raises a row's score past the cut, so every flag has its sentence.
        unflagged = np.minimum(verdicts.scores, JUST_UNFLAGGED)
        self.scores[panel.rows] = np.fmax(self.scores[panel.rows], unflagged)
        column, timing = self.columns[place], Timing(panel.step, self.plain)
        is_wanted = np.zeros(len(self.rows), bool)
        for episode in events.flagged_episodes(panel, baseline, verdicts, place, column, timing):
            if episode.kind in kinds:
                is_wanted[episode.rows] = True
                yield episode
        raised = np.flatnonzero(is_wanted[panel.rows])
        flagged = panel.rows[raised]
        self.scores[flagged] = np.fmax(self.scores[flagged], verdicts.scores[raised])
        if shared and "shared" in kinds:
            since = panel.row_times[panel.rows >= self.history].min(initial=np.inf)
            found = events.shared_episodes(panel, shared, place, column, timing)
            yield from (episode for episode in found if episode.end >= since)

    def _period(self, panel: Panel) -> int | None:
        if self.settings.period is None:
            return None
        length, is_time = clock.parse_period(self.settings.period)
        if is_time and self.plain:
            raise AloofError(
                "bad-period",
                "Column {column!r} holds no dates, so give `period` as a number of readings.",
                column=self.plain.name,
            )
        if (lag := round(length / panel.step if is_time else length)) < 2:
            raise AloofError(
                "bad-period",
                "A `period` of {period} is too short for readings that come every {step}.",
                period=clock.spell_duration(length),
                step=clock.spell_duration(panel.step).removeprefix("1 "),
            )
        return lag if 2 * lag < panel.width else None

    def _missing(self, is_judged: Flags) -> Iterator[Episode]:
        readings = self.readings
        alike: dict[bytes, tuple[list[int], Flags]] = {}
        for place in self.layout.measures:
            is_read = ~np.isnan(self.rows[readings.rows, place]) & is_judged
            alike.setdefault(np.packbits(is_read).tobytes(), ([], is_read))[0].append(place)
        is_new, until = readings.rows >= self.history, gaps.due_until(readings)
        found = [
            (places, gaps.find_gaps(readings, is_read, is_new, until))
            for places, is_read in alike.values()
        ]
        return events.missing_episodes(found, self.columns, readings.steps, self.plain)

    def _stray_times(self) -> Iterator[Episode]:
        if "unreadable" not in self.settings.kinds or not len(self.strays):
            return
        time, entity, readings = self.layout.time, list(self.layout.entity), self.readings
        column, values = self.columns[time[0]], self.rows[readings.rows, time[0]]
        first, last = column.show(values.min()), column.show(values.max())
        for row in self.strays.tolist():
            value, meant = self.rows[row, time[0]], np.nan
            series = np.flatnonzero((self.keys == self.rows[row, entity]).all(axis=1))
            if column.kind == "date" and len(series):
                own = readings.rows[slice(*readings.bounds[series[0] : series[0] + 2])]
                written = times_of(self.rows[np.append(own, row)], time, self.columns)
                meant = (
                    value + (gaps.meant_time(written[-1], written[:-1]) - written[-1]) / clock.DAY
                )
            text = (
                f"{column.name} {column.show(value)} is far from the other times, {first} to {last}"
            )
            self.scores[row] = _STRAY_SCORE
            yield Episode(
                kind="unreadable",
                text=text if np.isnan(meant) else f"{text}; perhaps {column.show(meant)}",
                score=_STRAY_SCORE,
                series=None,
                start=np.nan,
                end=np.nan,
                step=np.nan,
                column=time[0],
                rows=np.array([row]),
                expected=np.array([meant]),
            )
