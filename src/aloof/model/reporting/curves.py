"""The series of the listed findings: whole, but thinned except around each finding."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from aloof.methods.series.curves import Curve
from aloof.methods.series.view import SeriesView
from aloof.model.findings import Finding
from aloof.model.reporting.limits import LONGEST_NAME, PageLimits, shorten
from aloof.model.run import Run
from aloof.report import data
from aloof.runtime.arrays import Floats, Integers

_FEWEST_OF_A_WINDOW, _MOST_OF_A_WINDOW, _MOST_OF_A_CURVE = 40, 240, 10_000  # readings
_GAP = 4.5  # steps, so that the line of a business goes on over a long weekend
_SHARE_OF_COHORTS = 8  # On disk a cohort is judged again to be drawn, so only one in so many is.
_EPOCH = datetime(1970, 1, 1)

_Span = tuple[float, float]


class _Key(NamedTuple):
    series: int
    measure: str


def series_of(
    run: Run,
    listed: Sequence[data.ListedFinding],
    rows: Sequence[data.ListedRow],
    findings: Sequence[Finding],
    limits: PageLimits,
) -> data.Series | None:
    """The findings that are `listed` first are the first to get a curve."""
    if not (view := run.series):
        return None
    spans = {
        own.number: (_time(own.start, view), _time(own.end, view))
        for own in listed
        if own.start and own.end
    }
    of_findings, of_rows = _keys(view, listed, rows)
    keys = [*of_findings.values(), *of_rows.values()] or [_Key(0, own) for own in view.measures[:1]]
    keys = _affordable(run, view, list(dict.fromkeys(keys)))[: limits.curves]
    places = {key: place for place, key in enumerate(keys)}

    # Around a finding that is one row or one event, every reading is kept.
    centres: dict[_Key, dict[int, _Span | int]] = defaultdict(dict)
    for own in listed:
        if (key := of_findings.get(own.number)) in places and (
            own.number in spans or own.rows == 1
        ):
            centres[key][own.number] = spans.get(own.number) or (own.row or 1) - 1
    budget = limits.readings // 2
    window = budget // max(sum(map(len, centres.values())), 1)
    window = min(max(window, _FEWEST_OF_A_WINDOW), _MOST_OF_A_WINDOW)

    flagged, kept = defaultdict(list), defaultdict(list)
    for finding in findings:
        flagged[finding.column].append(run.findings.rows_of(finding.finding - 1))
    for number, key in of_rows.items():
        kept[key].append(number - 1)
    by_measure = {
        name: np.sort(np.concatenate([np.empty(0, np.int64), *flagged[name]]))
        for name in {key.measure for key in keys}
    }
    named = {own.group for own in listed} | {row.group for row in rows}
    curves = {}
    for key in sorted(keys):  # so that each cohort is judged once
        name = (name := view.names[key.series]) and shorten(name, LONGEST_NAME)
        curves[key] = _thinned(
            view.curve(key.series, key.measure),
            name=name if name in named else None,
            measure=key.measure,
            step=float(view.steps[key.series]),
            centres=centres[key],
            kept=np.array(kept[key], np.int64),
            flagged=by_measure[key.measure],
            sizes=(min(budget // len(keys), _MOST_OF_A_CURVE), window),
        )
    return data.Series(
        time=" and ".join(view.time),
        is_dated=view.is_dated,
        size=len(view.names),
        curves=[curves[key] for key in keys],
        curve_of_finding={n: places[key] for n, key in of_findings.items() if key in places},
        curve_of_row={n: places[key] for n, key in of_rows.items() if key in places},
        spans=spans,
    )


def _time(text: str, view: SeriesView) -> float:
    if not view.is_dated:
        return float(text)
    return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH).total_seconds()


def _keys(
    view: SeriesView, listed: Sequence[data.ListedFinding], rows: Sequence[data.ListedRow]
) -> tuple[dict[int, _Key], dict[int, _Key]]:
    """The curve that shows each finding, and each flagged row, by their numbers."""
    numbers = {name and shorten(name, LONGEST_NAME): n for n, name in enumerate(view.names)}

    def key_of(group: str | None, column: str | None) -> _Key | None:
        series, measure = numbers.get(group, 0 if group is None else None), column
        if column is None and view.measures:
            measure = view.measures[0]
        return None if series is None or measure not in view.measures else _Key(series, measure)

    of_rows = {r.number: key for r in rows if r.finding and (key := key_of(r.group, r.column))}
    of_findings = {
        own.number: key
        for own in listed
        if own.kind != "drift"
        and (key := of_rows.get(own.row) if own.row else key_of(own.group, own.column))
    }
    return of_findings, of_rows


def _affordable(run: Run, view: SeriesView, keys: list[_Key]) -> list[_Key]:
    if run.scored.explainer(run.view):
        return keys
    cohorts = np.searchsorted(view.firsts, [key.series for key in keys], "right").tolist()
    judged = list(dict.fromkeys(cohorts))[: -(-len(view.firsts) // _SHARE_OF_COHORTS)]
    return [key for key, cohort in zip(keys, cohorts, strict=True) if cohort in judged]


def _thinned(
    curve: Curve,
    *,
    name: str | None,
    measure: str,
    step: float,
    centres: Mapping[int, _Span | int],
    kept: Integers,
    flagged: Integers,
    sizes: tuple[int, int],
) -> data.DrawnCurve:
    """`sizes` are the readings to draw of the whole, and around each centre: a span, or a row."""
    times, count = curve.times, len(curve.times)
    parts = [_extremes(curve.values, sizes[0]), np.flatnonzero(np.isin(curve.rows, kept))]
    windows, events = {}, {}
    for number, centre in centres.items():
        if isinstance(centre, tuple):
            start, end = centre
            events[number] = start - step / 2, end + step / 2
        elif len(at := np.flatnonzero(curve.rows == centre)):
            start = end = float(times[at[0]])
        else:
            continue
        reach = max(step * sizes[1] / 2, (end - start) / 2)
        if count and np.isfinite(reach):
            low, high = max(start - reach, times[0] - step), min(end + reach, times[-1] + step)
            windows[number] = float(min(low, start - step)), float(max(high, end + step))
            first, last = np.searchsorted(times, windows[number]).tolist()
            first = max(first - 1, 0)
            parts.append(first + _extremes(curve.values[first : last + 1], 2 * sizes[1]))
    shown = np.unique(np.concatenate(parts))

    # A stretch that is mostly without readings breaks the line, however far it was thinned.
    shown = shown[~np.isnan(curve.values[shown])]
    read = np.flatnonzero(~np.isnan(curve.values))
    pauses = np.diff(times[read], prepend=times[read[:1]])
    silence = np.cumsum(pauses * (pauses > _GAP * step))[np.searchsorted(read, shown)]
    breaks = 1 + np.flatnonzero(2 * np.diff(silence) > np.diff(times[shown]))

    def with_breaks(values: Floats) -> Floats:
        return np.insert(values[shown], breaks, np.nan)

    return data.DrawnCurve(
        series=name,
        measure=measure,
        times=np.insert(times[shown], breaks, times[shown[breaks - 1]]),
        values=with_breaks(curve.values),
        expected=with_breaks(curve.expected),
        low=with_breaks(curve.low),
        high=with_breaks(curve.high),
        numbers=np.insert(curve.rows[shown] + 1, breaks, 0),
        is_flagged=np.insert(np.isin(curve.rows[shown], flagged), breaks, False),
        readings=len(read),
        events=events,
        windows=windows,
    )


def _extremes(values: Floats, most: int) -> Integers:
    """Both ends, and the lowest and highest of each stretch, which keeps the outline of a line."""
    if len(values) <= max(most, 2):
        return np.arange(len(values))
    length = -(-len(values) // max(most // 2, 1))
    stretches = np.append(values, np.full(-len(values) % length, np.nan)).reshape(-1, length)
    starts, is_gap = np.arange(len(stretches)) * length, np.isnan(stretches)
    lowest = np.where(is_gap, np.inf, stretches).argmin(axis=1)
    highest = np.where(is_gap, -np.inf, stretches).argmax(axis=1)
    return np.concatenate([starts + lowest, starts + highest, [0, len(values) - 1]])
