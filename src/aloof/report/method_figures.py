"""Each method's own picture. With `by`, it shows the group of the oddest row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from aloof.engine.grid.colouring import Colour
from aloof.engine.queries.count_by_cells import CellMap, why_no_cells
from aloof.engine.search.counter import CountQuestion
from aloof.report.drawing import (
    DASHED,
    FLAGGED,
    INK,
    Dots,
    Figure,
    Picture,
    as_text,
    figure,
    titled,
)
from aloof.report.listing import json_numbers, shorten
from aloof.runtime.arrays import Floats, Integers

Group = Any

_CLUSTER_COLOURS = ("#4e79a7", "#59a14f", "#b07aa1", "#e0b030", "#4fb0b0", "#9c755f", "#7b8794")
_HIGHEST_DELTAS, _LOWEST_FACTORS = 300, 500
_MOST_BARS = 6000
_CELL_COLOURS = {
    Colour.RED: ("#e79a94", "Red: enough rows in the cell"),
    Colour.PINK: ("#f8d9dc", "Pink: enough with the cells that touch it"),
    Colour.WHITE: ("#ffffff", "White: its rows must be measured"),
    Colour.YELLOW: ("#f7dc5c", "Yellow: too few rows in reach"),
}


def method_picture(dots: Dots) -> Picture | None:
    result = dots.result
    draw = _PICTURES.get(result.model.method.picture)
    group = result.group_of(dots.rows[0]) if len(dots.rows) else None
    if draw is None or group is None:
        return None
    if len(result.groups) == 1:
        return draw(dots, group)
    picture = draw(Dots.of(result, dots.listing, group.members), group)
    return picture and picture._replace(title=f"{picture.title}, for {shorten(group.name)}")


def _decision_graph(dots: Dots, group: "Group") -> Picture | None:
    if not dots.result.fitted:
        return None
    state, distinct_rows = group.detector.fit.state, group.detector.index.inverse
    row_at = np.empty(len(state["rho"]), np.int64)
    row_at[distinct_rows[::-1]] = group.members[::-1]
    # A sample would miss the few rows that the graph is read for.
    centres = row_at[state["centres"][:_HIGHEST_DELTAS]]
    dots = dots.including(np.append(centres, row_at[_highest(state["delta"], _HIGHEST_DELTAS)]))
    at = distinct_rows[np.searchsorted(group.members, dots.rows)]
    rho, delta = state["rho"][at].astype(float), state["delta"][at]
    colours = [
        _CLUSTER_COLOURS[cluster % len(_CLUSTER_COLOURS)] for cluster in state["clusters"][at]
    ]
    x = titled("Density (rho)")
    y = titled("Distance to a denser row (delta, logarithmic)", type="log", dtick=1)
    marked = np.flatnonzero(np.isin(dots.rows, centres))
    stars = {"symbol": "star", "size": 15, "line": {"color": INK, "width": 1}}
    stars["color"] = [colours[place] for place in marked]
    traces = dots.traces(rho, delta, {"color": colours}, named=False)
    traces.append(dots.trace("Cluster centre", marked, rho, delta) | {"marker": stars})
    caption = (
        "A cluster's centre is dense and far from any denser row (upper right). An outlier is "
        "far from denser rows, but not dense itself (left). Each cluster has a colour."
    )
    return Picture("Decision graph", caption + dots.sample_note, figure(traces, x, y))


def _sorted_factors(dots: Dots, group: "Group") -> Picture | None:
    if not dots.result.fitted:
        return None
    scores, cut = group.detector.fit.scores, group.detector.fit.threshold
    order = np.argsort(-scores, kind="stable")
    dots = dots.including(group.members[order[:_LOWEST_FACTORS]])
    ranks = np.empty(len(order))
    ranks[order] = np.arange(1, len(order) + 1)
    places = np.searchsorted(group.members, dots.rows)
    factors = np.exp(-np.maximum(scores[places], -700))  # The score is minus their logarithm.
    caption = "From a row at the edge, all others lie in one direction, so its factor is small. "
    shapes = []
    if (is_beyond := scores > cut).any() and not is_beyond.all():
        low, high = math.exp(-scores[is_beyond].min()), math.exp(-scores[~is_beyond].max())
        band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": low, "y1": high}
        band |= {"fillcolor": f"{FLAGGED}1a", "line": {"width": 0}, "layer": "below"}
        shapes = [band | {"label": {"text": "the gap", "font": {"color": INK}}}]
        caption += "The method's own cut is at the gap."
    else:
        caption += "No gap is wide enough for the method's own cut."
    x = titled("Rank (logarithmic)", type="log", dtick=1)
    y = titled("Angle factor (logarithmic)", type="log", exponentformat="power")
    drawn = figure(dots.traces(ranks[places], factors, named=False), x, y, shapes=shapes)
    return Picture("Angle factors, in order", caption + dots.sample_note, drawn)


def _coloured_cells(dots: Dots, group: "Group") -> Picture | None:
    index, state = group.detector.index, group.detector.fit.state
    if index.rows.shape[1] != 2 or not index.metric.weights.all():
        return None
    rows = index.place(index.rows)
    if why_no_cells(index.exact, rows, state["radius"]):
        return None
    question = CountQuestion(index.exact, state["radius"], state["max_count"] + 1, index.workers)
    bars = _cell_bars(CellMap.of(question, rows))
    if bars is None:
        return None
    x, y = (dots.column_axis(column, reach=0.2) for column in dots.result.explainer.columns)
    # Cells of wild rows stay out of view, as their dots are drawn at the edge.
    across, up = x.layout | {"range": _padded(x.values)}, y.layout | {"range": _padded(y.values)}
    traces = bars + dots.traces(x.values, y.values, {"color": INK, "size": 2, "opacity": 0.4})
    caption = (
        "Space is cut into cells so small that most are decided by counting alone. Rows in red "
        "and pink cells are normal, and rows in yellow cells are outliers."
    )
    drawn = figure(traces, across, up, barmode="overlay", plot_bgcolor="#eef1f5")
    return Picture("Coloured cells", caption + dots.sample_note, drawn)


def _cell_bars(cell_map: CellMap) -> list[Figure] | None:
    """The cells as upright bars. Where they are many, a run of one colour is one bar."""
    cells, colours = cell_map.colouring.cells.coordinates, cell_map.colouring.colours
    joins = (np.diff(cells, axis=0) == (0, 1)).all(axis=1) & (np.diff(colours) == 0)
    starts = np.flatnonzero(np.append(True, ~joins | (len(cells) <= _MOST_BARS)))
    if len(starts) > _MOST_BARS:
        return None
    sides = 1 / cell_map.grid.factors
    corners = cell_map.grid.origin + cells[starts] * sides
    heights = np.diff(starts, append=len(cells)) * sides[1]
    return [
        {"type": "bar", "name": name, "width": float(sides[0]), "offset": 0, "hoverinfo": "skip"}
        | {"marker": {"color": fill, "line": {"color": "#c3cad4", "width": 0.5}}}
        | {"x": json_numbers(corners[own, 0]), "base": json_numbers(corners[own, 1])}
        | {"y": json_numbers(heights[own])}
        for colour, (fill, name) in _CELL_COLOURS.items()
        if (own := colours[starts] == colour).any()
    ]


def _surroundings(dots: Dots, group: "Group") -> Picture:
    """A map; or without two coordinates, each value against its neighbours' mean."""
    result, method = dots.result, group.detector.method
    place = next(iter(dots.listing.rows[0]["blamed"]), 0)
    column = result.explainer.columns[place]
    name, values = shorten(column.name, 40), dots.column_axis(column)
    if len(method.place_columns) < 2:
        ((_, comparison, _),) = result.explainer.comparisons(dots.rows)
        means = np.nanmean(comparison.similar_values(np.arange(len(dots.rows)), place), axis=1)
        around = dots.axis(f"Mean {name} of the neighbours", means)
        caption = "A row that agrees with its neighbours lies near the dashed line."
        low, high = float(around.values.min()), float(around.values.max())
        line = {"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "line": DASHED}
        drawn = figure(
            dots.traces(around.values, values.values), around.layout, values.layout, shapes=[line]
        )
        return Picture("Each row against its neighbours", caption + dots.sample_note, drawn)

    names = [method.place_columns[turn] for turn in method.degrees or (0, 1)]
    x, y = (dots.column_axis(result.table.column(name)) for name in names)
    # A degree of longitude is shorter than one of latitude.
    stretch = 1 / max(math.cos(math.radians(np.median(y.values))), 0.1) if method.degrees else 1
    shades = {"color": values.values, "colorscale": [[0, "#c9e3ee"], [1, "#16306b"]], "opacity": 1}
    shades["colorbar"] = {"title": {"text": as_text(name), "side": "right"}, "thickness": 10}
    up = y.layout | {"scaleanchor": "x", "scaleratio": stretch}
    drawn = figure(dots.traces(x.values, y.values, shades), x.layout, up)
    caption = (
        f"Each row at its place, shaded by {name}. A flagged row differs from those around it."
    )
    return Picture("Map", caption + dots.sample_note, drawn)


def _highest(values: Floats, count: int) -> Integers:
    return np.argpartition(values, max(len(values) - count, 0))[-count:]


def _padded(values: Floats) -> list[float | None]:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = high / 12 - low / 12 or 1.0
    return json_numbers(np.array([low - margin, high + margin]))


_PICTURES: dict[str, Callable[[Dots, "Group"], Picture | None]] = {
    "decision_graph": _decision_graph,
    "angle_factors": _sorted_factors,
    "cells": _coloured_cells,
    "surroundings": _surroundings,
}
