"""Whether a table is a series or a fleet, judged from a few of its rows' times and entities."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from aloof.errors import AloofError
from aloof.methods.dataset import Dataset
from aloof.methods.findings import ColumnInfo
from aloof.methods.series import clock
from aloof.methods.series.layout import (
    SeriesLayout,
    find_time,
    holds_whole_numbers,
    is_dated,
    times_of,
)
from aloof.methods.series.options import TimeOptions
from aloof.runtime.arrays import Floats, Integers

_PROBES = 256  # rows from all over the table
_PROBED_TIMES, _PROBED_SERIES = 16, 6
_TESTED_ROWS = 2048  # about so many readings show whether steps are regular
_LEAST_DISTINCT = 0.9  # the share of readings whose time is new to their series
_FEWEST_READINGS = 8  # in a series. Fewer can be regular by chance.
_MOST_PAIRED, _MOST_TRIED = 8, 16  # columns to try two at a time as the entity, and entities
_HOUR_NAME = re.compile(r"(hour|hr|he\b|stunde|heure|hora)", re.IGNORECASE)
_TIME_NAMES = ("time", "year", "date", "timestamp")
_GOLDEN = (5**0.5 - 1) / 2

_Places = tuple[int, ...]


class _Excerpt(NamedTuple):
    """The rows of a few series in a span of time."""

    entity: _Places
    keys: Floats
    first: float
    last: float


class _Rhythm(NamedTuple):
    step: float
    regular: float  # the share of intervals that are about one step


def recognise(data: Dataset[Any], options: TimeOptions) -> SeriesLayout | None:
    """None if the table is no series, and the options do not say that it should be."""
    layout = _recognise(data, options.time or None)
    if not layout and options.time:
        raise AloofError(
            "no-measures",
            "Besides `time` and `by`, no column holds numbers to follow in time. Leave `time` out.",
        )
    if not layout and (options.period or options.timezone):
        raise AloofError(
            "not-a-series",
            "`period` and `timezone` are for a series, and this table was not recognised as one. "
            "Name its column of `time`.",
        )
    return layout


def _recognise(data: Dataset[Any], time: Sequence[str] | None) -> SeriesLayout | None:
    """A table is a series if few times repeat within an entity, and most steps are about equal.

    With `time` given it is one in any case, if it has anything to measure.
    """
    columns, by = data.context.columns, data.context.by
    if not time and not any(map(_may_be_time, columns)):
        return None
    weights = data.context.metric.weights
    numeric = [p for p, column in enumerate(columns) if column.role == "numeric" and weights[p]]
    probes = data.take(np.unique((np.arange(_PROBES) * _GOLDEN % 1 * len(data)).astype(np.int64)))
    for places in [find_time(time, probes, columns)] if time else _likely_times(probes, columns):
        times = times_of(probes, places, columns)
        timed, times = probes[times == times], times[times == times]
        measures = [place for place in numeric if place not in places]
        if not measures:
            continue
        entity = by if time and by else _find_entity(data, places, timed, times)
        if entity is None and not time:
            continue
        entity = entity or by
        measures = [place for place in measures if place not in entity]
        calendar = []
        if is_dated(places, columns) and len(times):
            calendar = _calendar_parts(measures, timed, times)
        measures = [place for place in measures if place not in calendar]
        return SeriesLayout(places, entity, tuple(measures), tuple(calendar)) if measures else None
    return None


def _may_be_time(column: ColumnInfo) -> bool:
    return column.kind == "date" or (column.kind == "number" and column.name.lower() in _TIME_NAMES)


def _likely_times(probes: Floats, columns: Sequence[ColumnInfo]) -> Iterator[_Places]:
    for date in (place for place, column in enumerate(columns) if column.kind == "date"):
        if holds_whole_numbers(probes[:, date]):
            for place, column in enumerate(columns):
                is_hour = column.kind == "number" and _HOUR_NAME.match(column.name)
                if column.kind == "time" or (
                    is_hour and holds_whole_numbers(probes[:, place], 0, 24)
                ):
                    yield date, place
        yield (date,)
    yield from ((p,) for p, c in enumerate(columns) if c.kind == "number" and _may_be_time(c))


def _find_entity(
    data: Dataset[Any], time: _Places, probes: Floats, times: Floats
) -> _Places | None:
    """The fewest columns that, with `by`, split the rows into regular series."""
    if not len(times):
        return None
    columns, by = data.context.columns, data.context.by
    dated, kinds = is_dated(time, columns), _kinds(time, columns)
    moments = np.unique(times[:: -(-len(times) // _PROBED_TIMES)])
    together = np.concatenate([*data.over_chunks(_rows_at, None, time, kinds, moments)])
    together = together[:_TESTED_ROWS]
    keys = [
        place
        for place, column in enumerate(columns)
        if place not in (*time, *by) and _may_be_key(column, probes[:, place])
    ]
    keys *= dated  # A year beside a name is more often a table of cases than a fleet.
    do_times_repeat = len(together) > 1.5 * len(moments)
    numbers = [place for place in keys if columns[place].role == "numeric"]
    keys = [place for place in keys if place not in numbers] + numbers * do_times_repeat
    pairs = combinations(keys[:_MOST_PAIRED] * do_times_repeat, 2)
    entities = [(*by, *more) for more in ((), *combinations(keys, 1), *pairs)]
    if do_times_repeat:
        # Rows of the same time must differ in their entity, which rules out most at a glance.
        stamps = _ranks(times_of(together, time, kinds))
        codes = {place: _ranks(together[:, place]) for place in (*by, *keys)}
        entities = [e for e in entities if _are_distinct(stamps, [codes[place] for place in e])]
    excerpts = [_excerpt(entity, probes, times, len(data)) for entity in entities[:_MOST_TRIED]]
    if not excerpts:
        return None
    found = zip(*data.over_chunks(_readings_of, None, time, kinds, excerpts), strict=True)
    alone = None
    for entity, parts in zip(entities, found, strict=False):
        rhythm = _rhythm(np.concatenate(parts))
        if entity == by:
            alone = rhythm
        elif rhythm and (not alone or _is_plainer(rhythm, alone, dated)):
            return entity
    return by if alone else None


def _is_plainer(split: _Rhythm, whole: _Rhythm, dated: bool) -> bool:
    """Meters that are read in turn look like one series. The days of the week are no meters."""
    take_turns = dated and 1.5 * whole.step < split.step < clock.DAY
    return take_turns or split.regular > whole.regular + 0.1


class _Kind(NamedTuple):
    kind: str


def _kinds(time: _Places, columns: Sequence[ColumnInfo]) -> Any:
    """All that `times_of` asks of the columns, in a form that is light to send to a task."""
    return {place: _Kind(columns[place].kind) for place in time}


def _may_be_key(column: ColumnInfo, values: Floats) -> bool:
    if column.kind == "number" and column.role == "numeric":
        return holds_whole_numbers(values)
    is_code = column.role in ("categorical", "binary", "ordinal", "id")
    return is_code and column.kind in ("text", "number")


def _ranks(values: Floats) -> Integers:
    return np.searchsorted(np.sort(values), values)


def _are_distinct(stamps: Integers, codes: Sequence[Integers]) -> bool:
    for code in codes:
        stamps = stamps * len(code) + code
    distinct = np.count_nonzero(np.diff(np.sort(stamps))) + 1
    return bool(distinct >= _LEAST_DISTINCT * len(stamps))


def _excerpt(entity: _Places, probes: Floats, times: Floats, row_count: int) -> _Excerpt:
    keys = probes[:: -(-len(probes) // _PROBED_SERIES), entity]
    own = np.sort(times[_which_key(probes[:, entity], keys) >= 0])
    wanted = max(_TESTED_ROWS * _PROBES // row_count, _PROBED_SERIES + 2)
    if len(own) <= wanted:
        return _Excerpt(entity, keys, -np.inf, np.inf)
    start = (len(own) - wanted) // 2
    return _Excerpt(entity, keys, own[start], own[start + wanted])


def _which_key(rows: Floats, keys: Floats) -> Integers:
    """The place of each row among the keys, or -1."""
    found = np.full(len(rows), -1)
    for place, key in enumerate(keys):
        is_same = np.ones(len(rows), bool)
        for values, value in zip(rows.T, key, strict=True):
            is_same &= values == value
        found[is_same] = place
    return found


def _rows_at(
    rows: Floats, start: int, _: None, time: _Places, kinds: Any, moments: Floats
) -> Floats:
    times = times_of(rows, time, kinds)
    return rows[np.flatnonzero(np.isin(times, moments))[:_TESTED_ROWS]]


def _readings_of(
    rows: Floats, start: int, _: None, time: _Places, kinds: Any, excerpts: Sequence[_Excerpt]
) -> list[Floats]:
    """For each excerpt, pairs of a time and a series."""
    times, found = times_of(rows, time, kinds), []
    for entity, keys, first, last in excerpts:
        is_near = (times >= first) & (times <= last)
        if entity:
            is_near &= np.isin(np.ascontiguousarray(rows[:, entity[0]]), keys[:, 0])
        near = np.flatnonzero(is_near)
        series = _which_key(rows[near[:, None], entity] if entity else rows[near, :0], keys)
        found.append(np.column_stack([times[near], series])[series >= 0])
    return found


def _rhythm(readings: Floats) -> _Rhythm | None:
    """None unless these series are regular."""
    times, series = readings.T
    if len(times) < _FEWEST_READINGS:
        return None
    own = [np.diff(np.sort(times[series == number])) for number in np.unique(series)]
    later = [intervals[intervals > 0] for intervals in own]
    count = sum(map(len, later))
    if count + len(own) < max(_LEAST_DISTINCT * len(times), _FEWEST_READINGS * len(own), 1):
        return None
    steps = [np.sort(intervals)[len(intervals) // 2] for intervals in later if len(intervals)]
    ratios = np.concatenate(later) / np.repeat(steps, [len(each) for each in later if len(each)])
    # Events at random moments give about 0.35.
    regular = float(np.mean(np.abs(ratios - 1) < 0.5))
    return _Rhythm(float(np.median(steps)), regular) if regular >= 0.5 + count**-0.5 else None


def _calendar_parts(places: list[int], probes: Floats, times: Floats) -> list[int]:
    """A column that gives the month, say, is no measure: it would drop by 11 each January."""
    months, days, weekday = clock.months(times), clock.dates(times), clock.weekdays(times)
    parts = [months // 12 + 1970, months % 12, months % 12 // 3, weekday, (weekday + 1) % 7]
    parts += [(days - days.astype(unit)).astype(int) for unit in ("M8[M]", "M8[Y]")]
    parts += [times % clock.DAY // clock.HOUR, times % clock.HOUR // 60]
    parts += [np.array([clock.moment(time).isocalendar().week for time in times.tolist()])]
    values = probes[:, places].T
    offsets = values[:, None] - np.array(parts, float)
    agreement = np.maximum((offsets == 0).mean(axis=2), (offsets == 1).mean(axis=2)).max(axis=1)
    is_part = (agreement > 0.98) & ((values != values[:, :1]).mean(axis=1) > 0.02)
    return np.array(places, int)[is_part].tolist()
