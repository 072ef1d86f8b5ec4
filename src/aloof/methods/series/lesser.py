"""Events for readings that no test speaks against, but that a user's lower cut flags."""

from collections.abc import Iterator, Sequence

import numpy as np

from aloof.methods.findings import ColumnInfo
from aloof.methods.series import sentences
from aloof.methods.series.curves import Curves
from aloof.methods.series.events import LONGEST_SPIKE, NEAR, Episode
from aloof.runtime.arrays import Floats


def lesser_episodes(
    curves: Curves, scores: Floats, columns: Sequence[ColumnInfo]
) -> Iterator[Episode]:
    """`scores` has one for each of the cohort's new rows, and NaN for those that are not wanted."""
    readings, layout = curves.readings, curves.layout
    scores = np.append(np.full(curves.history, np.nan), scores)
    is_judged = ~np.isnan(curves.offsets).all(axis=0)
    if not len(places := np.flatnonzero((is_judged & (scores == scores))[readings.rows])):
        return
    is_first = (np.diff(places) > NEAR + 1) | (np.diff(readings.series[places]) != 0)
    plain = None if readings.is_dated else columns[layout.time[0]]
    for run in np.split(places, np.flatnonzero(is_first) + 1):
        rows, times, series = readings.rows[run], readings.times[run], readings.series[run[0]]
        sizes = np.nan_to_num(np.abs(curves.offsets[:, rows]) / curves.reaches[:, rows], nan=-1)
        number, worst = np.unravel_index(sizes.argmax(), sizes.shape)
        column = columns[place := layout.measures[number]]
        values, reach = curves.rows[rows, place], curves.reaches[number, rows[worst]]
        expected = values + curves.offsets[number, rows]
        timing = sentences.Timing(float(readings.steps[series]), plain)
        reading = sentences.Reading(
            times[worst], values[worst], expected[worst] - reach, expected[worst] + reach, ""
        )
        yield Episode(
            kind="spike" if len(run) <= LONGEST_SPIKE else "shape",
            text=sentences.lesser(column, timing, (times[0], times[-1]), reading),
            score=float(scores[rows].max()),
            series=int(series),
            start=times[0],
            end=times[-1],
            step=timing.step,
            column=place,
            rows=rows - curves.history,
            expected=expected,
        )
