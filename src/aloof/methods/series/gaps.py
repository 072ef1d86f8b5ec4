"""Stretches with no readings, other than the nights and weekends on which there never are any."""

from typing import NamedTuple

import numpy as np

from aloof.methods.series import clock
from aloof.methods.series.layout import number_series
from aloof.methods.series.readings import Readings, group_quantile
from aloof.runtime.arrays import Flags, Floats, Integers

_MOST_LISTED = 3  # gaps of a series. If it has more, the ordinary ones are one finding.
_HABITUAL = 0.02  # With gaps after this share of its readings, a series is simply irregular.


class Gaps(NamedTuple):
    series: Integers
    starts: Floats  # the first and last times at which a reading was due
    ends: Floats
    is_open: Flags  # whether the series never came back
    is_ordinary: Flags  # whether it is one of many like it in its series


def find_gaps(readings: Readings, is_read: Flags, is_new: Flags, due_until: Floats) -> Gaps:
    """`is_read` says which readings count, and `due_until` when each series should end.

    A gap is reported only if the reading before it `is_new`.
    """
    count, steps = len(readings.steps), readings.steps
    series, times = readings.series[is_read], readings.times[is_read]
    is_last = np.diff(series, append=-1) != 0
    following = np.where(is_last, (due_until + steps)[series], np.roll(times, -1))
    before = np.flatnonzero(following - times > 1.75 * steps[series])
    counts = np.bincount(series, minlength=count)
    spans = np.bincount(series, np.where(is_last, 0, following - times), count)
    series, step = series[before], steps[series[before]]
    starts, ends = times[before] + step, following[before] - step
    ends = np.maximum(starts, ends)
    lengths = np.rint((ends - starts) / step) + 1

    is_kept = np.ones(len(before), bool)
    if readings.is_dated and len(before):
        for cycle in (clock.DAY, clock.WEEK):
            alike = number_series(
                np.column_stack([series, lengths, np.rint(starts % cycle / step)])
            )
            is_kept &= np.bincount(alike)[alike] < np.maximum(spans[series] / cycle / 2, 3)
        is_kept &= (lengths * step != clock.HOUR) | ~clock.may_change_clocks(starts)
    many = np.bincount(series[is_kept], minlength=count)
    usual = group_quantile(lengths[is_kept], series[is_kept], count, 0.75)[series]
    is_irregular = (many > np.maximum(_HABITUAL * counts, 2 * _MOST_LISTED))[series]
    long = group_quantile(lengths[is_kept], series[is_kept], count, 0.95)[series]
    is_ordinary = (many > _MOST_LISTED)[series] & (lengths <= 3 * usual) & ~is_last[before]
    is_kept &= ~is_irregular | (lengths > 3 * long + 2)
    is_kept &= is_new[is_read][before]
    gaps = Gaps(series, starts, ends, is_last[before], is_ordinary)
    return Gaps(*(array[is_kept] for array in gaps))  # type: ignore[arg-type]


def due_until(readings: Readings) -> Floats:
    """When each series should end: with those of its step if most end together, or when it does."""
    lasts, steps = readings.times[readings.bounds[1:] - 1], readings.steps
    order = np.argsort(classes := number_series(steps[:, None]), kind="stable")
    ends = group_quantile(lasts[order], classes[order], classes.max() + 1, 0.6)[classes]
    # A file that is cut off in the middle of a round leaves some series a reading short.
    is_on_time = np.abs(lasts - ends) <= 2.5 * steps
    agreeing = (np.bincount(classes, is_on_time) / np.bincount(classes))[classes]
    return np.where((lasts < ends) & ~is_on_time & (agreeing > 0.5), ends, lasts)


def stray_times(times: Floats, is_dated: bool) -> Flags:
    """The few times that lie far before or after all the others, as a mistyped year does."""
    ordered = np.sort(times)
    few = max(min(3, len(ordered) // 15), len(ordered) // 1000)
    if not few:
        return np.zeros(len(times), bool)
    intervals = np.diff(ordered)
    far = max(
        5 * intervals[few:-few].max(initial=0),
        180 * clock.DAY if is_dated else ordered[-few - 1] - ordered[few],
    )
    early, late = np.flatnonzero(intervals[:few] > far), np.flatnonzero(intervals[-few:] > far)
    first = ordered[early[-1] + 1] if len(early) else -np.inf
    last = ordered[late[0] - few - 1] if len(late) else np.inf
    return (times < first) | (times > last)


def meant_time(time: float, own: Floats) -> float:
    """The same day and time in the one year in which a series lacks that reading, or NaN."""
    if len(own) < 2:
        return np.nan
    date = clock.moment(time).date()
    years = np.arange(clock.moment(own[0]).year, clock.moment(own[-1]).year + 1)
    months = (12 * (years - 1970) + date.month - 1).astype("M8[M]")
    times = (months.astype("M8[D]").astype(float) + date.day - 1) * clock.DAY + time % clock.DAY
    step = own[1] - own[0]
    fitting = times[(times >= own[0] - step) & (times <= own[-1] + step) & ~np.isin(times, own)]
    return float(fitting[0]) if len(fitting) == 1 else np.nan
