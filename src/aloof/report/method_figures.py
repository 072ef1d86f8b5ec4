"""Each method's own picture, from the numbers that `methods.pictures` gives."""

import math
from collections.abc import Callable

import numpy as np

from aloof.report.data import PictureData, Variable
from aloof.report.drawing import (
    DASHED,
    FLAGGED,
    GROUP_COLOURS,
    INK,
    Axis,
    Figure,
    Picture,
    as_text,
    axis_of,
    dot_trace,
    dot_traces,
    figure,
    json_numbers,
    sample_note,
    shorten,
    titled,
)
from aloof.runtime.arrays import Floats

_CELL_COLOURS = {
    "red": ("#e79a94", "Red: enough rows in the cell"),
    "pink": ("#f8d9dc", "Pink: enough with the cells that touch it"),
    "white": ("#ffffff", "White: its rows must be measured"),
    "yellow": ("#f7dc5c", "Yellow: too few rows in reach"),
}


def method_figure(given: PictureData) -> Picture | None:
    if (picture := _DRAWINGS[given.name](given)) is None:
        return None
    title = f"{picture.title}, for {shorten(given.group)}" if given.group else picture.title
    return Picture(title, picture.caption + sample_note(given.dots), picture.figure)


def _decision_graph(given: PictureData) -> Picture:
    dots, values = given.dots, given.values
    x = Axis("its density", titled("Density (rho)"), values["rho"])
    up = titled("Distance to a denser row (delta, logarithmic)", type="log", dtick=1)
    y = Axis("its distance", up, values["delta"])
    colours = np.array(GROUP_COLOURS)[values["clusters"] % len(GROUP_COLOURS)]
    stars = {"symbol": "star", "size": 15, "line": {"color": INK, "width": 1}}
    stars["color"] = colours[values["is_centre"]].tolist()
    traces = dot_traces(dots, x, y, {"color": colours}, named=False)
    traces.append(dot_trace(dots, "Cluster centre", values["is_centre"], x, y) | {"marker": stars})
    caption = (
        "A cluster's centre is dense and far from any denser row (upper right). An outlier is "
        "far from denser rows, but not dense itself (left). Each cluster has a colour."
    )
    return Picture("Decision graph", caption, figure(traces, x.layout, y.layout))


def _sorted_factors(given: PictureData) -> Picture:
    caption = "From a row at the edge, all others lie in one direction, so its factor is small. "
    shapes = []
    if gap := given.values["gap"]:
        band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": gap[0], "y1": gap[1]}
        band |= {"fillcolor": f"{FLAGGED}1a", "line": {"width": 0}, "layer": "below"}
        shapes = [band | {"label": {"text": "the gap", "font": {"color": INK}}}]
        caption += "The method's own cut is at the gap."
    else:
        caption += "No gap is wide enough for the method's own cut."
    x = Axis("its rank", titled("Rank (logarithmic)", type="log", dtick=1), given.values["ranks"])
    up = titled("Angle factor (logarithmic)", type="log", exponentformat="power")
    y = Axis("its factor", up, given.values["factors"])
    drawn = figure(dot_traces(given.dots, x, y, named=False), x.layout, up, shapes=shapes)
    return Picture("Angle factors, in order", caption, drawn)


def _coloured_cells(given: PictureData) -> Picture | None:
    if len(variables := _variables(given)) != 2:
        return None
    x, y = (axis_of(given.dots, variable, reach=0.2) for variable in variables)
    if x.is_date or y.is_date:
        return None
    corners, heights = given.values["corners"], given.values["heights"]
    bars: list[Figure] = [
        {"type": "bar", "name": name, "width": given.values["width"], "offset": 0}
        | {"marker": {"color": fill, "line": {"color": "#c3cad4", "width": 0.5}}}
        | {"x": json_numbers(corners[own, 0]), "base": json_numbers(corners[own, 1])}
        | {"y": json_numbers(heights[own]), "hoverinfo": "skip"}
        for colour, (fill, name) in _CELL_COLOURS.items()
        if (own := given.values["colours"] == colour).any()
    ]
    # Cells of wild rows stay out of view, as their dots are drawn at the edge.
    across, up = x.layout | {"range": _padded(x.values)}, y.layout | {"range": _padded(y.values)}
    traces = bars + dot_traces(given.dots, x, y, {"color": INK, "size": 2, "opacity": 0.4})
    caption = (
        "Space is cut into cells so small that most are decided by counting alone. Rows in red "
        "and pink cells are normal, and rows in yellow cells are outliers."
    )
    drawn = figure(traces, across, up, barmode="overlay", plot_bgcolor="#eef1f5")
    return Picture("Coloured cells", caption, drawn)


def _surroundings(given: PictureData) -> Picture | None:
    """A map; or without two coordinates, each value against its neighbours' mean."""
    dots, is_map = given.dots, "means" not in given.values
    judged = given.columns[2 if is_map else 1 :]
    if (variable := next((v for v in dots.variables if v.name in judged), None)) is None:
        return None
    name, values = shorten(variable.name, 40), axis_of(dots, variable)
    if not is_map:
        means = given.values["means"][:, list(given.columns).index(variable.name)]
        around = axis_of(dots, Variable(f"Mean {name} of the neighbours", means))
        low, high = float(around.values.min()), float(around.values.max())
        line = {"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "line": DASHED}
        drawn = figure(
            dot_traces(dots, around, values), around.layout, values.layout, shapes=[line]
        )
        caption = "A row that agrees with its neighbours lies near the dashed line."
        return Picture("Each row against its neighbours", caption, drawn)

    by_name, degrees = {own.name: own for own in dots.variables}, given.values["degrees"]
    places = [by_name.get(given.columns[turn]) for turn in degrees or (0, 1)]
    if not all(places):
        return None
    x, y = (axis_of(dots, place) for place in filter(None, places))
    # A degree of longitude is shorter than one of latitude.
    stretch = 1 / max(math.cos(math.radians(np.median(y.values))), 0.1) if degrees else 1
    shades = {"color": values.values, "colorscale": [[0, "#c9e3ee"], [1, "#16306b"]], "opacity": 1}
    shades["colorbar"] = {"title": {"text": as_text(name), "side": "right"}, "thickness": 10}
    up = y.layout | {"scaleanchor": "x", "scaleratio": stretch}
    caption = (
        f"Each row at its place, shaded by {name}. A flagged row differs from those around it."
    )
    return Picture("Map", caption, figure(dot_traces(dots, x, y, shades), x.layout, up))


def _variables(given: PictureData) -> list[Variable]:
    """Those of the method's columns that may be drawn, in its order."""
    by_name = {variable.name: variable for variable in given.dots.variables}
    return [by_name[name] for name in given.columns if name in by_name]


def _padded(values: Floats) -> list[float | None]:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = high / 12 - low / 12 or 1.0
    return json_numbers(np.array([low - margin, high + margin]))


_DRAWINGS: dict[str, Callable[[PictureData], Picture | None]] = {
    "decision_graph": _decision_graph,
    "angle_factors": _sorted_factors,
    "cells": _coloured_cells,
    "surroundings": _surroundings,
}
