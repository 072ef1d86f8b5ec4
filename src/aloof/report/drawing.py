"""Colours, axes and marks that the figures share, as Plotly's plain dictionaries.

Plotly reads tags in any text, so all of the user's text goes through `as_text`.
"""

import html
import re
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aloof.report.data import Dots, Variable
from aloof.report.summary import spell_number
from aloof.runtime.arrays import Flags, Floats, Integers

Figure: TypeAlias = dict[str, Any]

INK, FAINT, GRID = "#1c2430", "#5d6878", "#e9ecf1"
NORMAL, FLAGGED, KNOWN = "#7f9cc0", "#d1451f", "#8b93a1"
# None of them is near the colour of the flagged rows.
GROUP_COLOURS = ("#4e79a7", "#59a14f", "#b07aa1", "#e0b030", "#4fb0b0", "#9c755f", "#2b2f77")
DASHED = {"color": INK, "width": 1.25, "dash": "dash"}
_OTHER_GROUPS = "#b9c0cb"
_NAMED_DOTS, _DOTS_TRIED = 8, 40
_LINE = re.compile(r"\S.{0,43}(?<=\S)(?!\S)|\S{1,44}")  # as `textwrap`, ten times faster
_NAME_WIDTH, _NAME_HEIGHT = 0.3, 0.07  # roughly, as shares of a plot
# An axis reaches at most so many times the normal rows' range beyond them.
_REACH = 3.0
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 and 9999


class Picture(NamedTuple):
    title: str
    caption: str
    figure: Figure


class Axis(NamedTuple):
    name: str
    layout: Figure
    values: Floats  # one for each dot
    is_date: bool = False

    def at(self, places: Integers | slice = slice(None)) -> list[Any]:
        values = self.values[places]
        return json_dates(values) if self.is_date else json_numbers(values)


def shorten(text: str, most: int = 80) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def short_name(name: str, most: int) -> str:
    """Cut in the middle, since groups often differ only in how they end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - (most + 1) // 2 :]}"


def as_text(text: str) -> str:
    return html.escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def as_lines(text: str) -> str:
    """For a hover label, which Plotly does not wrap."""
    return "<br>".join(map(as_text, _LINE.findall(shorten(text, 160))))


def json_numbers(values: Floats) -> list[float | None]:
    """JSON has no NaN, and no infinity."""
    return [None if value != value else value for value in np.clip(values, -1e308, 1e308).tolist()]


def json_dates(seconds: Floats) -> list[str | None]:
    """As text, since Plotly would move a number to the reader's time zone."""
    known = np.nan_to_num(seconds).clip(_FIRST_SECOND, _LAST_SECOND)
    moments = np.round(known * 1000).astype("int64").astype("datetime64[ms]")
    texts = np.datetime_as_string(moments, unit="auto").tolist()
    return [None if gap else text for text, gap in zip(texts, np.isnan(seconds), strict=True)]


def rounded(values: Floats, like: Floats | None = None, digits: int = 6) -> Floats:
    """To a small share of their range, which no screen shows, so that the page is smaller."""
    half = _half_range(values if like is None else like)
    return values.round(digits - int(np.log10(half))) if 1e-15 < half < 1e15 else values


def _half_range(values: Floats) -> float:
    halves = values / 2  # whose difference cannot overflow
    return float(np.fmax.reduce(halves, initial=-np.inf) - np.fmin.reduce(halves, initial=np.inf))


def figure(traces: list[Figure], x: Figure, y: Figure, **layout: Any) -> Figure:
    axis = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True}
    common = {
        "template": {"layout": {"xaxis": axis, "yaxis": axis}},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": FAINT},
        "margin": {"l": 8, "r": 12, "t": 30, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.04, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
    }
    return {"data": traces, "layout": common | {"xaxis": x, "yaxis": y} | layout}


def titled(title: str, **settings: Any) -> Figure:
    """An axis."""
    return {"title": {"text": as_text(shorten(title)), "standoff": 8}, **settings}


def tamed(values: Floats, usual: Floats, reach: float) -> Floats:
    """One wild value would squeeze all the others into a line, so it is drawn at the edge."""
    usual = usual[np.isfinite(usual)]
    if len(usual) and (room := reach * (float(usual.max()) - float(usual.min()))):
        return np.clip(values, float(usual.min()) - room, float(usual.max()) + room)
    return values


def axis_of(dots: Dots, variable: Variable, reach: float = _REACH) -> Axis:
    name, values, kind, ticks = variable
    if ticks is not None:
        texts = [as_text(short_name(text, 20)) for text in ticks.values()]
        layout = titled(name, type="linear", tickvals=list(ticks), ticktext=texts)
        return Axis(name, layout, values)
    if kind == "category":
        return Axis(name, titled(name, type="linear"), values)
    title, values = name, tamed(values, values[~dots.is_flagged], reach)
    if not np.array_equal(values, variable.values, equal_nan=True):
        title = f"{shorten(name, 20)} (far values at the edge)"
    if kind == "date":
        return Axis(name, titled(title, type="date"), values, is_date=True)
    return Axis(name, titled(title, type="linear"), values)


def sample_note(dots: Dots) -> str:
    shown = len(dots.numbers)
    return f" It shows {shown:,} of the {dots.out_of:,} rows." if shown < dots.out_of else ""


def dot_traces(
    dots: Dots, x: Axis, y: Axis, colours: Figure | None = None, named: bool = True
) -> list[Figure]:
    """The normal dots, by group or in the given `colours`; then the flagged ones, a few `named`."""
    is_normal, is_new = ~dots.is_flagged, dots.is_flagged & ~dots.is_known
    plain = {"color": NORMAL, "size": 8 if is_normal.sum() < 400 else 5, "opacity": 0.6}
    traces = []
    if colours is None and dots.groups:
        for name, colour, is_member in _coloured_groups(dots.groups):
            if (is_own := is_member & is_normal).any():
                marker = plain | {"color": colour}
                traces.append(dot_trace(dots, name, is_own, x, y) | {"marker": marker})
    else:
        plain |= colours or {}
        if not isinstance(plain["color"], str):
            plain["color"] = np.asarray(plain["color"])[is_normal].tolist()
        traces.append(dot_trace(dots, "Normal", is_normal, x, y) | {"marker": plain})

    are_few = dots.is_flagged.sum() < 100
    odd: Figure = {"symbol": "diamond", "size": 11 if are_few else 6}
    odd |= {"line": {"color": "white", "width": int(are_few)}}
    if dots.is_known.any():
        traces.append(
            dot_trace(dots, "Known", dots.is_known, x, y) | {"marker": odd | {"color": KNOWN}}
        )
    names = _clear_names(dots, x.values, y.values) if named else {}
    flagged = dot_trace(dots, "Flagged", is_new, x, y) | {
        "marker": odd | {"color": FLAGGED},
        "meta": "row",  # The page lets a reader choose these.
        "mode": "markers+text",
        "text": [names.get(dot, "") for dot in np.flatnonzero(is_new).tolist()],
        "textposition": "top center",
        "textfont": {"color": INK, "size": 11},
        "cliponaxis": False,
    }
    return [*traces, flagged]


def _coloured_groups(groups: Variable) -> list[tuple[str, str, Flags]]:
    named = list(zip((groups.ticks or {}).items(), GROUP_COLOURS, strict=False))
    return [
        ("Other groups" if named else "Normal", _OTHER_GROUPS, groups.values >= len(named)),
        *(
            (as_text(short_name(name, 28)), colour, groups.values == n)
            for (n, name), colour in named
        ),
    ]


def dot_trace(dots: Dots, name: str, is_shown: Flags, x: Axis, y: Axis) -> Figure:
    places = np.flatnonzero(is_shown)
    numbers, texts = dots.numbers[places].tolist(), []
    for number, score in zip(numbers, dots.scores[places].tolist(), strict=True):
        texts.append(f"Row {number:,}, score {spell_number(score, 3)}")
        if (row := dots.listed.get(number)) and row.finding:
            heading = ", ".join(short_name(part, 40) for part in (row.label, row.group) if part)
            heading = heading and f"<b>{as_text(heading)}</b><br>"
            texts[-1] = f"{heading}{texts[-1]}<br>{as_lines(row.reason)}"
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": x.at(places),
        "y": y.at(places),
        "customdata": numbers,
        "hovertext": texts,
        "hoverinfo": "text",
    }


def _clear_names(dots: Dots, x: Floats, y: Floats) -> dict[int, str]:
    """The oddest dots whose names would cover neither each other nor a crowd of dots."""
    names: dict[int, str] = {}
    across, up = _half_range(x) or 1, _half_range(y) or 1
    for dot, number in enumerate(dots.numbers[:_DOTS_TRIED].tolist()):
        row = dots.listed.get(number)
        if not (row and row.finding) or len(names) == _NAMED_DOTS:
            continue
        rises, beside = (y / 2 - y[dot] / 2) / up, np.abs(x / 2 - x[dot] / 2) / across
        is_near = (beside < _NAME_WIDTH) & (np.abs(rises) < _NAME_HEIGHT)
        covered = is_near & (beside < _NAME_WIDTH / 2) & (rises > 0)
        if not is_near[list(names)].any() and np.count_nonzero(covered) < 2:
            # A long name at the edge of a plot would be cut off.
            is_short = row.label and len(row.label) <= 12
            names[dot] = as_text(row.label if row.label and is_short else f"row {number:,}")
    return names
