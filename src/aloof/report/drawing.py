"""Colours, axes and marks that the figures share, as Plotly's plain dictionaries.

Plotly reads tags in any text, so all of the user's text goes through `as_text`.
"""

import html
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aloof.report.listing import Listing, json_numbers, shorten
from aloof.report.summary import spell_number
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.table import Column

Result = Any

Figure: TypeAlias = dict[str, Any]

INK, FAINT, GRID = "#1c2430", "#5d6878", "#e9ecf1"
NORMAL, FLAGGED = "#7f9cc0", "#d1451f"
DASHED = {"color": INK, "width": 1.25, "dash": "dash"}
_NORMAL_DOTS, _FURTHER_FLAGGED_DOTS = 3000, 500
_NAMED_DOTS, _DOTS_TRIED = 8, 40
_LINE = re.compile(r"\S.{0,43}(?<=\S)(?!\S)|\S{1,44}")  # as `textwrap`, ten times faster
_NAME_WIDTH, _NAME_HEIGHT = 0.14, 0.07  # roughly, as shares of a plot
# An axis reaches at most so many times the normal rows' range beyond them.
_REACH = 6.0


class Picture(NamedTuple):
    title: str
    caption: str
    figure: Figure


def as_text(text: str) -> str:
    return html.escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def figure(traces: list[Figure], x: Figure, y: Figure, **layout: Any) -> Figure:
    axis = {"gridcolor": GRID, "linecolor": GRID, "zeroline": False, "automargin": True}
    common = {
        "template": {"layout": {"xaxis": axis, "yaxis": axis}},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": FAINT},
        "margin": {"l": 8, "r": 12, "t": 30, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
    }
    return {"data": traces, "layout": common | {"xaxis": x, "yaxis": y} | layout}


def titled(title: str, **settings: Any) -> Figure:
    """An axis."""
    return {"title": {"text": as_text(shorten(title)), "standoff": 8}, **settings}


class Axis(NamedTuple):
    layout: Figure
    values: Floats  # one for each dot


@dataclass(frozen=True, eq=False)
class Dots:
    """The rows that a plot shows: the listed ones, oddest first, then a sample of the others."""

    result: "Result"
    listing: Listing
    rows: Integers
    out_of: int

    @classmethod
    def of(cls, result: "Result", listing: Listing, among: Integers | None = None) -> "Dots":
        random, is_eligible = np.random.default_rng(0), ~np.isnan(result.scores)
        if among is not None:
            is_eligible &= np.bincount(among, minlength=len(is_eligible)) > 0

        def some(is_chosen: Flags, most: int) -> Integers:
            rows = np.flatnonzero(is_chosen & is_eligible)
            return rows if len(rows) <= most else random.choice(rows, most, replace=False)

        listed = np.array([row["number"] - 1 for row in listing.rows], np.int64)
        dots = cls(result, listing, listed[is_eligible[listed]], int(is_eligible.sum()))
        flagged = some(result.is_outlier, _FURTHER_FLAGGED_DOTS)
        return dots.including(np.append(some(~result.is_outlier, _NORMAL_DOTS), flagged))

    def including(self, rows: Integers) -> "Dots":
        return replace(self, rows=np.append(self.rows, np.setdiff1d(rows, self.rows)))

    @cached_property
    def is_flagged(self) -> Flags:
        return self.result.is_outlier[self.rows]

    @property
    def sample_note(self) -> str:
        shown = f" It shows {len(self.rows):,} of the {self.out_of:,} rows, the oddest among them."
        return shown if len(self.rows) < self.out_of else ""

    @cached_property
    def _labels(self) -> list[str]:
        return [shorten(label, 40) for label in self.result.table.labels(self.rows)]

    @cached_property
    def hover_texts(self) -> list[str]:
        reasons = {row["number"] - 1: row["reason"] for row in self.listing.rows}
        texts, scores = [], self.result.scores[self.rows].tolist()
        for row, label, score in zip(self.rows.tolist(), self._labels, scores, strict=True):
            number = "" if label == f"row {row + 1}" else f"row {row + 1}, "
            texts.append(f"<b>{as_text(label)}</b><br>{number}score {spell_number(score, 3)}")
            if row in reasons:
                lines = _LINE.findall(reasons[row].partition(". Also ")[0])
                texts[-1] += "".join(f"<br>{as_text(line)}" for line in lines)
        return texts

    def axis(self, title: str, values: Floats, reach: float = _REACH) -> Axis:
        """One wild value would squeeze all the others into a line, so it is drawn at the edge."""
        usual = values[~self.is_flagged & np.isfinite(values)]
        if len(usual) and (room := reach * (float(usual.max()) - float(usual.min()))):
            tamed = np.clip(values, float(usual.min()) - room, float(usual.max()) + room)
            if not np.array_equal(tamed, values, equal_nan=True):
                return Axis(titled(f"{shorten(title, 40)} (far values at the edge)"), tamed)
        return Axis(titled(title), values)

    def column_axis(self, column: Column, reach: float = _REACH) -> Axis:
        values = column.values[self.rows]
        if column.kind == "number" and not column.levels:
            return self.axis(column.name, values, reach)
        ticks = np.unique(values[~np.isnan(values)])
        ticks = ticks[:: -(-len(ticks) // (20 if column.levels else 5)) or 1].tolist()
        texts = [as_text(shorten(column.show(tick), 20)) for tick in ticks]
        return Axis(titled(column.name, tickvals=ticks, ticktext=texts), values)

    def traces(
        self, x: Floats, y: Floats, style: Figure | None = None, named: bool = True
    ) -> list[Figure]:
        """The normal dots in a marker's `style`, which may give each dot a colour; then the
        flagged ones, a few of them `named`."""
        normal, flagged = np.flatnonzero(~self.is_flagged), np.flatnonzero(self.is_flagged)
        plain = {"color": NORMAL, "size": 8 if len(normal) < 400 else 5, "opacity": 0.6}
        plain |= style or {}
        if not isinstance(plain["color"], str):
            plain["color"] = np.asarray(plain["color"])[normal].tolist()
        odd = {"color": FLAGGED, "symbol": "diamond", "size": 11 if len(flagged) < 100 else 7}
        clear = self._clear_dots(x, y) if named else []
        names = [
            as_text(shorten(self._labels[dot], 24)) if dot in clear else ""
            for dot in flagged.tolist()
        ]
        return [
            self.trace("Normal", normal, x, y) | {"marker": plain},
            self.trace("Flagged", flagged, x, y)
            | {"marker": odd | {"line": {"color": "white", "width": 1}}}
            | {"mode": "markers+text", "text": names, "textposition": "top center"}
            | {"textfont": {"color": INK, "size": 11}, "cliponaxis": False},
        ]

    def _clear_dots(self, x: Floats, y: Floats) -> list[int]:
        """The oddest dots whose names would cover neither each other nor a crowd of dots."""
        named: list[int] = []
        across, up = (
            np.fmax.reduce(v / 2, initial=-np.inf) - np.fmin.reduce(v / 2, initial=np.inf)
            for v in (x, y)
        )
        for dot in np.flatnonzero(self.is_flagged[:_DOTS_TRIED]).tolist():
            rises = (y / 2 - y[dot] / 2) / (up or 1)
            beside = np.abs(x / 2 - x[dot] / 2) / (across or 1)
            is_free = not (
                (beside[named] < _NAME_WIDTH) & (np.abs(rises[named]) < _NAME_HEIGHT)
            ).any()
            covered = (beside < _NAME_WIDTH / 2) & (rises > 0) & (rises < _NAME_HEIGHT)
            if is_free and np.count_nonzero(covered) < 4:
                named.append(dot)
        return named[:_NAMED_DOTS]

    def trace(self, name: str, places: Integers, x: Floats, y: Floats) -> Figure:
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": json_numbers(x[places]),
            "y": json_numbers(y[places]),
            "customdata": (self.rows[places] + 1).tolist(),
            "hovertext": [self.hover_texts[place] for place in places.tolist()],
            "hoverinfo": "text",
        }
