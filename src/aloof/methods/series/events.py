"""From flagged readings and gaps to events: one for each thing that happened."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock, sentences
from aloof.methods.series.baseline import Baseline
from aloof.methods.series.gaps import Gaps
from aloof.methods.series.panels import Panel
from aloof.methods.series.robust import median, quantiles
from aloof.methods.series.sentences import Reading, Timing
from aloof.methods.series.shared import Shared
from aloof.methods.series.verdicts import BAND_WIDTH, RowVerdicts, Test, score_of
from aloof.runtime.arrays import Floats, Integers

NEAR = 3  # slots. Flags that are no further apart are one event.
LONGEST_SPIKE = 7  # readings
_ONE_SIDED = 0.85


@dataclass(frozen=True)
class Episode:
    """An event with its series and times still as numbers."""

    kind: str
    text: str
    score: float
    series: int | None  # None if it is of the whole fleet
    start: float
    end: float
    step: float
    column: int | None = None
    rows: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    expected: Floats = field(default_factory=lambda: np.empty(0))
    among: tuple[int, int] = (0, 0)  # if it is shared: how many series had it, and of how many


def flagged_episodes(
    panel: Panel,
    baseline: Baseline,
    verdicts: RowVerdicts,
    place: int,
    column: ColumnInfo,
    timing: Timing,
) -> Iterator[Episode]:
    is_positive = quantiles(baseline.values, [0.01])[0][:, 0] >= 0
    for own in _runs(panel, verdicts):
        line = int(panel.cells[own[0]]) // panel.width
        name = f"The increase in {column.name}" if baseline.is_register[line] else column.name
        tests, offsets = verdicts.tests[own], verdicts.residuals[own]
        span = float(panel.row_times[own[0]]), float(panel.row_times[own[-1]])
        above = np.count_nonzero(offsets > 0) / len(own)
        side = int(above >= _ONE_SIDED) - int(above <= 1 - _ONE_SIDED)
        sizes = offsets / verdicts.noise[own]
        worst = own[(side * sizes if side else np.abs(sizes)).argmax()]
        reading = _reading(panel, baseline, verdicts, worst, timing, bool(is_positive[line]))
        if (test := tests.max()) == Test.STUCK:
            expected = verdicts.values[own] - offsets
            reading = reading._replace(low=expected.min(), high=expected.max())
            kind, text = "stuck", sentences.stuck(name, column, timing, span, reading)
        elif test == Test.SHIFT and np.count_nonzero(tests == test) == 1:
            time, change = float(panel.row_times[own[tests.argmax()]]), offsets[tests.argmax()]
            kind, text = "shift", sentences.shift(name, column, timing, time, change)
        else:
            is_short = len(own) <= LONGEST_SPIKE
            kind, how = "spike" if is_short else "shift", ("swings", "is high", "is low")[side]
            if test == Test.SHAPE or not (side or is_short):
                kind, how = "shape", "has an odd shape"
            text = sentences.excursion(name, column, timing, span, reading, how)
        yield Episode(
            kind=kind,
            text=text,
            score=float(verdicts.scores[own].max()),
            series=int(panel.series[line]),
            start=span[0],
            end=span[1],
            step=panel.step,
            column=place,
            rows=panel.rows[own],
            expected=verdicts.expected[own],
        )


def _runs(panel: Panel, verdicts: RowVerdicts) -> Iterator[Integers]:
    """For each event, the places of its flagged readings in the panel's rows."""
    is_stuck = verdicts.tests == Test.STUCK
    if len(stuck := np.flatnonzero(is_stuck)):
        readings = np.cumsum(~np.isnan(verdicts.values))[stuck]  # A run may go on across a gap.
        is_first = (np.diff(readings) > NEAR + 1) | (np.diff(verdicts.values[stuck]) != 0)
        is_first |= np.diff(panel.cells[stuck] // panel.width) != 0
        yield from np.split(stuck, np.flatnonzero(is_first) + 1)
    if len(others := np.flatnonzero((verdicts.tests > 0) & ~is_stuck)):
        near = max(NEAR, min(panel.slots_in(4 * clock.HOUR), panel.width // 100))
        cells = panel.cells[others]
        is_first = (np.diff(cells) > near + 1) | (np.diff(cells // panel.width) != 0)
        yield from _swings_joined(np.split(others, np.flatnonzero(is_first) + 1), panel, verdicts)


def _swings_joined(runs: list[Integers], panel: Panel, verdicts: RowVerdicts) -> list[Integers]:
    """Too low for some hours and then too high, or the reverse, is one day that ran late."""
    joined = runs[:1]
    for run in runs[1:]:
        last, first = joined[-1][-1], run[0]
        if (
            min(len(joined[-1]), len(run)) >= NEAR
            and panel.cells[first] - panel.cells[last] <= panel.slots_in(clock.DAY / 2)
            and panel.cells[first] // panel.width == panel.cells[last] // panel.width
            and verdicts.residuals[first] * verdicts.residuals[last] < 0
        ):
            joined[-1] = np.append(joined[-1], run)
        else:
            joined.append(run)
    return joined


def _reading(
    panel: Panel,
    baseline: Baseline,
    verdicts: RowVerdicts,
    place: int,
    timing: Timing,
    is_positive: bool,
) -> Reading:
    line, time = int(panel.cells[place]) // panel.width, float(panel.row_times[place])
    value, reach = float(verdicts.values[place]), BAND_WIDTH * float(verdicts.noise[place])
    expected = value - float(verdicts.residuals[place])
    if verdicts.tests[place] == Test.JUMP:
        basis = "the readings on either side suggest"
    elif baseline.follows_peers[line]:
        basis = "its own pattern and the most similar series suggest"
    else:
        basis = timing.alike(time, int(baseline.lags[line]), bool(baseline.weekends_apart[line]))
    low = max(expected - reach, 0) if is_positive and expected >= 0 else expected - reach
    return Reading(time, value, low, expected + reach, basis)


def shared_episodes(
    panel: Panel, shared: Shared, place: int, column: ColumnInfo, timing: Timing
) -> Iterator[Episode]:
    if not len(shared.slots):
        return
    times = median(panel.times[:, shared.slots].T)
    is_first = (np.diff(shared.slots) > NEAR + 1) | (np.diff(np.sign(shared.sizes)) != 0)
    for own in np.split(np.arange(len(times)), np.flatnonzero(is_first) + 1):
        worst = own[np.abs(shared.sizes[own]).argmax()]
        span = float(times[own[0]]), float(times[own[-1]])
        text = sentences.shared(column, timing, span, shared.values[worst], shared.expected[worst])
        score = float(score_of(max(abs(shared.sizes[worst]), 1.001)))
        among = int(shared.having[worst]), int(shared.present[worst])
        yield Episode("shared", text, score, None, *span, panel.step, place, among=among)


def missing_episodes(
    gaps: Sequence[tuple[Sequence[int], Gaps]],
    columns: Sequence[ColumnInfo],
    steps: Floats,
    plain: ColumnInfo | None,
) -> Iterator[Episode]:
    """Each item has the places of some columns and their gaps; together they are all measures."""
    places_by_gap: dict[tuple[int, float, float, bool], list[int]] = defaultdict(list)
    is_listed = set()
    for places, found in gaps:
        for series, start, end, is_open, is_ordinary in zip(
            *(a.tolist() for a in found), strict=True
        ):
            places_by_gap[series, start, end, is_open] += places
            if not is_ordinary:
                is_listed.add((series, start, end, is_open))
    everything = sum(len(places) for places, _ in gaps)

    def episode(series: int, places: Sequence[int], spans: Floats, is_open: bool) -> Episode:
        timing, span = Timing(float(steps[series]), plain), (spans.min(), spans.max())
        names = [columns[place].name for place in places] if len(places) < everything else []
        lost = round(np.diff(spans).sum() / timing.step) + len(spans)
        text = sentences.missing(names, timing, span, is_open)
        if len(spans) > 1:
            text = sentences.many_gaps(names, timing, span, len(spans), lost)
        score = 1 + float(np.log1p(lost / len(spans))) / 10
        column = places[0] if len(places) == 1 else None
        return Episode("missing", text, score, series, *span, timing.step, column)

    ordinary = defaultdict(list)
    for gap, own in places_by_gap.items():
        if gap in is_listed:
            yield episode(gap[0], sorted(own), np.array([gap[1:3]]), gap[3])
        else:
            ordinary[gap[0], tuple(sorted(own))].append(gap[1:3])
    for (series, shared), spans in ordinary.items():
        yield episode(series, shared, np.array(spans), is_open=False)
