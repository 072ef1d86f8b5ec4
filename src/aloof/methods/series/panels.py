"""Lays readings out on regular grids: one line of slots for each series."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aloof.methods.series import clock
from aloof.methods.series.readings import Readings, group_quantile, run_starts
from aloof.runtime.arrays import Flags, Floats, Integers

FEWEST_READINGS = 30  # in a series that can be judged in time
FEWEST_IN_FLEET = 5
_MOST_FLEETS = 8  # with the same step, but at different times
_MOST_SLOTS_PER_READING = 8
_SPAN_SLOTS = 2**17
_SHORT_GAP = 32  # slots


@dataclass(frozen=True)
class Panel:
    """Series with the same step. Those of a fleet also have the same time in each slot."""

    series: Integers  # of each line
    width: int
    step: float
    is_dated: bool
    is_fleet: bool
    rows: Integers  # of the table, by line and then by time
    cells: Integers  # of each of those rows: line * width + slot. Several may share one.
    row_times: Floats

    @cached_property
    def times(self) -> Floats:
        return self.arrange(self.row_times)

    def arrange(self, values: Floats) -> Floats:
        """One value for each of `rows`, as lines. A slot with several gets their lower median."""
        lines = np.full(len(self.series) * self.width, np.nan)
        lines[self.cells] = values
        if len(shared := self.sharing[~np.isnan(values[self.sharing])]):
            cells, groups = np.unique(self.cells[shared], return_inverse=True)
            lines[cells] = group_quantile(values[shared], groups, len(cells), 0.5)
        return lines.reshape(-1, self.width)

    @cached_property
    def sharing(self) -> Integers:
        """The places in `rows` of those that share a slot."""
        repeats = np.flatnonzero(self.cells[1:] == self.cells[:-1])
        return np.union1d(repeats, repeats + 1)

    def slots_in(self, seconds: float) -> int:
        """0 if times are plain numbers."""
        return round(seconds / self.step) if self.is_dated else 0


def lay_out(readings: Readings) -> Iterator[Panel]:
    """Every series that is long enough, in one panel or another."""
    counts = np.bincount(readings.series[readings.intervals > 0], minlength=len(readings.steps)) + 1
    judged = np.flatnonzero(counts >= FEWEST_READINGS)
    judged = judged[np.argsort(readings.steps[judged], kind="stable")]
    if not len(judged):
        return
    for series in np.split(judged, run_starts(readings.steps[judged])[1:]):
        for _ in range(_MOST_FLEETS):
            is_member = _contemporaries(readings, series)
            if is_member.sum() < FEWEST_IN_FLEET:
                break
            yield from _in_spans(_panel(readings, series[is_member], is_fleet=True))
            series = series[~is_member]
        # Lines of a panel are padded to the longest.
        sizes = np.rint(2 * np.log2(counts[series]))
        for size in np.unique(sizes):
            yield from _in_spans(_panel(readings, series[sizes == size], is_fleet=False))


def _in_spans(panel: Panel) -> Iterator[Panel]:
    """Very long series are judged a span at a time, which keeps the arrays small."""
    shortest = min(max(panel.slots_in(8 * clock.WEEK), _SPAN_SLOTS), 4 * _SPAN_SLOTS)
    if (count := panel.width // shortest) < 2:
        yield panel
        return
    width, lines = -(-panel.width // count), np.arange(len(panel.series))
    for start in range(0, panel.width, width):
        bounds = lines[:, None] * panel.width + [start, min(start + width, panel.width)]
        firsts, ends = np.searchsorted(panel.cells, bounds).T
        line = np.repeat(lines, ends - firsts)
        places = np.arange(len(line)) + (ends - np.cumsum(ends - firsts))[line]
        if len(places):
            cells = panel.cells[places] - line * (panel.width - width) - start
            rows, times = panel.rows[places], panel.row_times[places]
            yield replace(panel, width=width, rows=rows, cells=cells, row_times=times)


def _contemporaries(readings: Readings, series: Integers) -> Flags:
    """Those that run at about the same time as the series in the middle."""
    if not len(series):
        return np.zeros(0, bool)
    starts = readings.ticks[readings.bounds[series]]
    ends = readings.ticks[readings.bounds[series + 1] - 1]
    middle = np.argsort(starts + ends, kind="stable")[len(series) // 2]
    length = max(np.median(ends - starts), ends[middle] - starts[middle])
    overlaps = np.minimum(ends, ends[middle]) - np.maximum(starts, starts[middle])
    is_near = (starts >= starts[middle] - length) & (ends <= ends[middle] + length)
    return is_near & (overlaps >= length / _MOST_SLOTS_PER_READING)


def _panel(readings: Readings, series: Integers, is_fleet: bool) -> Panel:
    counts = np.diff(readings.bounds)[series]
    firsts = np.cumsum(counts) - counts
    lines = np.repeat(np.arange(len(series)), counts)
    places = np.arange(len(lines)) + (readings.bounds[series] - firsts)[lines]
    ticks, step = readings.ticks[places], float(readings.steps[series[0]])
    cycles = [round(span / step) for span in (clock.YEAR, clock.WEEK, clock.DAY)]
    if not readings.is_dated:
        cycles = []
    elif step < clock.WEEK:
        cycles = cycles[1:]
    room = _MOST_SLOTS_PER_READING * len(ticks) // len(series)
    if is_fleet:
        distinct = np.unique(ticks)
        slots = _slots(np.diff(distinct, prepend=distinct[0]), np.zeros(1, np.intp), cycles, room)
        slots = slots[np.searchsorted(distinct, ticks)]
        if slots.max() > room:  # They are seldom read at the same times.
            return _panel(readings, series, is_fleet=False)
    else:
        slots = _slots(np.diff(ticks, prepend=0), firsts, cycles, room)
    width = int(slots.max()) + 1
    return Panel(
        series=series,
        width=width,
        step=step,
        is_dated=readings.is_dated,
        is_fleet=is_fleet,
        rows=readings.rows[places],
        cells=lines * width + slots,
        row_times=readings.times[places],
    )


def _slots(advances: Integers, firsts: Integers, cycles: list[int], room: int) -> Integers:
    """Shortens long gaps until the lines fit: by whole weeks if possible, which keeps the phase."""
    advances[firsts] = 0
    counts = np.diff(firsts, append=len(advances))
    choices = [(room // 16, cycle) for cycle in cycles if cycle] + [(_SHORT_GAP, 1), (1, 1)]
    for kept, cycle in choices:
        slots = np.cumsum(np.where(advances > kept, kept + (advances - kept) % cycle, advances))
        slots -= np.repeat(slots[firsts], counts)
        if slots.max() <= room:
            break
    return slots
