"""A series against time with its expected band, and the events of a fleet at a glance."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aloof.report.data import DrawnCurve, ListedFinding, Series
from aloof.report.drawing import (
    FLAGGED,
    Figure,
    Picture,
    as_lines,
    as_text,
    figure,
    json_dates,
    json_numbers,
    rounded,
    short_name,
    shorten,
    tamed,
    titled,
)
from aloof.report.summary import spell_number
from aloof.report.words import KINDS
from aloof.runtime.arrays import Floats

_LINE, _BAND = "#2f5d94", "rgba(110, 150, 205, 0.4)"
_MOST_LANES, _LANE_HEIGHT = 30, 20
_MARKS = {
    "spike": ("#d1451f", "diamond"),
    "shift": ("#7a3fa0", "square"),
    "stuck": ("#b07d00", "circle"),
    "shape": ("#1f8a70", "triangle-up"),
    "missing": ("#4a5565", "x"),
    "shared": ("#2f5d94", "star"),
}
_LINES = {"missing": {"width": 1.5, "dash": "dot"}}  # One such finding may be many short gaps.


class Chart(NamedTuple):
    picture: Picture
    windows: dict[int, list[list[Any]]]  # by finding, the ranges of both axes that show it


def curve_chart(series: Series, curve: DrawnCurve) -> Chart:
    band = np.append(curve.low, curve.high)
    usual = np.append(curve.expected, curve.values[~curve.is_flagged & ~np.isnan(curve.expected)])
    # A few wild readings may go unflagged, as those of a known finding do.
    usual = usual[np.isfinite(usual)]
    usual = np.quantile(usual, [0.01, 0.99], method="nearest") if len(usual) else usual
    inside = tamed(np.append(curve.values, band), usual, reach=1.5)
    values, low, high = np.split(inside, 3)
    times = _times(series, curve.times)

    def line(name: str, heights: list[float | None], **more: Any) -> Figure:
        return {"type": "scatter", "mode": "lines", "name": name, "x": times, "y": heights} | more

    edge = {"line": {"width": 0}, "hoverinfo": "skip", "connectgaps": True}
    marked = np.flatnonzero(curve.is_flagged)
    numbers, true_values = curve.numbers[marked].tolist(), curve.values[marked].tolist()
    beyond = np.sign(curve.values[marked] / 2 - values[marked] / 2).astype(int)
    symbols = np.array(["diamond", "triangle-up", "triangle-down"])[beyond].tolist()
    marker = {"color": FLAGGED, "symbol": symbols if beyond.any() else "diamond", "size": 8}
    traces = [
        line("", json_numbers(rounded(low, usual, 3)), showlegend=False, **edge),
        line("Expected", json_numbers(rounded(high, usual, 3)), fill="tonexty", **edge)
        | {"fillcolor": _BAND},
        line("Readings", json_numbers(rounded(values, usual, 5)), hoverinfo="x+y")
        | {"line": {"color": _LINE, "width": 1.25}},
        line("Flagged", json_numbers(rounded(values[marked], usual, 5)), hoverinfo="x+text")
        | {"x": [times[place] for place in marked], "mode": "markers", "meta": "row"}
        | {"marker": marker | {"line": {"width": 0}}, "customdata": numbers}
        | {"hovertext": [spell_number(value, 6) for value in true_values]},
    ]
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    shade |= {"fillcolor": f"{FLAGGED}17", "line": {"width": 1, "color": f"{FLAGGED}55"}}
    shapes = []
    for number, span in curve.events.items():
        start, end = _times(series, np.array(span))
        shapes.append(shade | {"x0": start, "x1": end, "name": str(number)})
    drawn = figure(traces, _time_axis(series), titled(shorten(curve.measure, 28)), shapes=shapes)
    drawn["layout"]["legend"] |= {"traceorder": "normal"}

    windows = {}
    for number, (start, end) in curve.windows.items():
        is_shown = np.tile((start <= curve.times) & (curve.times <= end), 3) & ~np.isnan(inside)
        if is_shown.any():
            bottom, top = inside[is_shown].min(), inside[is_shown].max()
            margin = top / 12 - bottom / 12 or 1.0
            heights = json_numbers(np.array([bottom - margin, top + margin]))
            windows[number] = [_times(series, np.array([start, end])), heights]
    caption = "About 95% of sound readings lie in the band." if np.isfinite(band).any() else ""
    if not np.array_equal(values, curve.values, equal_nan=True):
        caption += " Far values are drawn at the edge."
    if np.count_nonzero(curve.numbers) < curve.readings:
        caption += " Away from the findings, only the highs and lows are drawn."
    whose = curve.series or ("one of the series" if series.size > 1 else None)
    name = shorten(curve.measure) + (f", in {whose}" if whose else "")
    return Chart(Picture(name, caption.strip(), drawn), windows)


def events_overview(
    series: Series, listed: Sequence[ListedFinding], is_cut: bool
) -> Picture | None:
    """A lane for each series of a fleet, or else for each column."""
    events = [own for own in listed if own.number in series.spans and own.kind in _MARKS]
    is_fleet = series.size > 1
    owners = [own.group if is_fleet else own.column for own in events]
    if not events or not (is_fleet or len(set(owners)) > 1):
        return None
    counts = Counter(owners)
    named = [owner for owner, _ in counts.most_common() if owner is not None]
    lanes = [None] * (None in counts) + named[:_MOST_LANES]
    everyone = "Many series" if is_fleet else "Several columns"
    titles = [f"{short_name(owner or everyone, 22)} ({counts[owner]:,})" for owner in lanes]
    if rest := named[_MOST_LANES:]:
        titles.append(f"{len(rest):,} more ({sum(counts[owner] for owner in rest):,})")
    heights = {owner: lane for lane, owner in enumerate(lanes)}

    traces = []
    for kind, (colour, symbol) in _MARKS.items():
        places = [place for place, event in enumerate(events) if event.kind == kind]
        if not places:
            continue
        own = [events[place] for place in places]
        lane = [heights.get(owners[place], len(lanes)) for place in places]
        spans = np.array([(*series.spans[event.number], np.nan) for event in own])
        common = {"type": "scatter", "legendgroup": kind, "name": KINDS[kind].name.capitalize()}
        traces += [
            common
            | {
                "mode": "lines",
                "x": _times(series, spans.ravel()),
                "y": np.repeat(lane, 3).tolist(),
            }
            | {
                "line": {"color": colour} | _LINES.get(kind, {"width": 3}),
                "showlegend": False,
                "hoverinfo": "skip",
            },
            common
            | {"mode": "markers", "x": _times(series, spans[:, 0]), "y": lane, "meta": "finding"}
            | {"marker": {"color": colour, "symbol": symbol, "size": 7 if len(events) > 50 else 10}}
            | {"customdata": [event.number for event in own], "hoverinfo": "text"}
            | {"hovertext": [as_lines(event.text) for event in own], "cliponaxis": False},
        ]
    up = {"tickvals": list(range(len(titles))), "ticktext": list(map(as_text, titles))}
    up |= {"range": [len(titles) - 0.4, -0.6], "fixedrange": True, "ticklabelstandoff": 6}
    across = _time_axis(series)
    if len(
        times := np.concatenate(
            [np.ravel(list(series.spans.values()))] + [c.times for c in series.curves]
        )
    ):
        margin = (times.max() - times.min()) / 50 or 1.0
        across["range"] = _times(series, np.array([times.min() - margin, times.max() + margin]))
    drawn = figure(traces, across, up, height=110 + _LANE_HEIGHT * max(len(titles), 4))
    drawn["layout"]["legend"] |= {"y": 1}
    caption = "Each mark is the start of an event, and its line shows how long that lasted."
    if any(event.kind == "missing" for event in events):
        caption += " A dotted line spans one gap, or several."
    if is_fleet and (quiet := series.size - len(named)):
        caption += (
            f" Series without events of their own are left out: {quiet:,} of {series.size:,}."
        )
    if is_cut:
        caption += " Only the events that this page lists are drawn."
    return Picture("Events in each series" if is_fleet else "Events in each column", caption, drawn)


def _times(series: Series, times: Floats) -> list[Any]:
    return json_dates(times) if series.is_dated else json_numbers(times)


def _time_axis(series: Series) -> Figure:
    return {"type": "date"} if series.is_dated else titled(series.time, type="linear")
