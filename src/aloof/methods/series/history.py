"""The last readings of each series, which a model keeps in order to judge the next ones."""

from collections.abc import Sequence

import numpy as np

from aloof.methods.dataset import State
from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock
from aloof.methods.series.layout import SeriesLayout, is_dated, number_series, times_of
from aloof.methods.series.readings import Readings
from aloof.runtime.arrays import Floats

_READINGS = 1024  # of each series, or else
_SPAN = 6 * clock.WEEK  # if that is more, so that the week's profile is known
_MOST_READINGS = 65_536
_MOST_CELLS = 2**23  # of all series together


def last_readings(sound: Floats, layout: SeriesLayout, readings: Readings, cohorts: int) -> Floats:
    """Their values in the layout's columns. Each of the fleet's `cohorts` has equal room."""
    wanted = np.full(len(readings.steps), _READINGS)
    if readings.is_dated:
        wanted = np.fmax(wanted, np.minimum(_SPAN / readings.steps, _MOST_READINGS))
    share = _MOST_CELLS // max(len(layout.places) * len(wanted) * cohorts, 1)
    wanted = np.minimum(wanted, share)
    is_kept = np.arange(len(readings.rows)) >= (readings.bounds[1:] - wanted)[readings.series]
    return sound[readings.rows[is_kept]][:, layout.places]


def history_for(
    rows: Floats, kept: Floats, layout: SeriesLayout, columns: Sequence[ColumnInfo]
) -> Floats:
    """As whole rows, the kept readings of the series in `rows`, from times that those leave out."""
    earlier, times, firsts, lasts = _beside(rows, kept, layout, columns)
    return earlier[(times < firsts) | (times > lasts)]


def with_later_readings(
    state: State, rows: Floats, columns: Sequence[ColumnInfo], keep_last: int | None
) -> State:
    """The state of a series whose history runs on into these rows."""
    layout = SeriesLayout.from_state(state, len(columns))
    kept = state.get("history", np.empty((0, len(layout.places))))
    rows = np.where(np.isinf(rows), np.nan, rows)
    earlier, times, firsts, lasts = _beside(rows, kept, layout, columns)
    rows = np.vstack([earlier[~((times >= firsts) & (times <= lasts))], rows])
    times = times_of(rows, layout.time, columns)
    timed = np.argsort(times, kind="stable")[: np.count_nonzero(times == times)]
    timed = timed[-(keep_last or 0) :]
    series = number_series(rows[timed][:, list(layout.entity)])
    readings = Readings.sort(timed, series, times[timed], is_dated(layout.time, columns))
    return state | {"history": last_readings(rows, layout, readings, cohorts=1)}


def _beside(
    rows: Floats, kept: Floats, layout: SeriesLayout, columns: Sequence[ColumnInfo]
) -> tuple[Floats, Floats, Floats, Floats]:
    """The kept readings as whole rows; their times; and when their series start and end in `rows`,
    or NaN if they are not there."""
    earlier = np.full((len(kept), rows.shape[1]), np.nan)
    earlier[:, layout.places] = kept
    entity = list(layout.entity)
    series = number_series(np.vstack([earlier[:, entity], rows[:, entity]]))
    old, new = series[: len(kept)], series[len(kept) :]
    firsts, lasts = np.full((2, series.max(initial=0) + 1), np.nan)
    times = times_of(rows, layout.time, columns)
    np.fmin.at(firsts, new, times)
    np.fmax.at(lasts, new, times)
    return earlier, times_of(earlier, layout.time, columns), firsts[old], lasts[old]
