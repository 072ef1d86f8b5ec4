"""The numbers behind the figure that a method declares as its `picture`. `report` draws them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Index
from aloof.engine.grid.colouring import Colour
from aloof.engine.queries.count_by_cells import CellMap, why_no_cells
from aloof.engine.search.counter import CountQuestion
from aloof.methods.base import Fit, Method
from aloof.runtime.arrays import Floats, Integers

_HIGHEST_DELTAS, _LOWEST_FACTORS = 300, 500
_MOST_BARS = 6000
_NEIGHBOURS = 32


@dataclass(frozen=True, eq=False)
class Fitted:
    method: Method
    index: Index
    fit: Fit[Floats]


class MethodPicture(NamedTuple):
    # For the rows that are drawn, and their positions among the fitted ones (None in a later
    # table): arrays with a value for each row, and whatever else is drawn. None if it can't be.
    values: Callable[[Fitted, Floats, Integers | None], dict[str, Any] | None]
    # The fitted rows that the picture is read for, which a sample would miss.
    landmarks: Callable[[Fitted], Integers] = lambda _: np.empty(0, np.int64)


def _decision_graph(fitted: Fitted, rows: Floats, own: Integers | None) -> dict[str, Any] | None:
    if own is None:
        return None
    state, distinct = fitted.fit.state, fitted.index.inverse[own]
    return {
        "rho": state["rho"][distinct].astype(float),
        "delta": state["delta"][distinct],
        "clusters": state["clusters"][distinct],
        "is_centre": np.isin(own, fitted.index.first_rows[state["centres"]]),
    }


def _centres_and_far_rows(fitted: Fitted) -> Integers:
    state = fitted.fit.state
    distinct = np.append(
        state["centres"][:_HIGHEST_DELTAS], _highest(state["delta"], _HIGHEST_DELTAS)
    )
    return fitted.index.first_rows[distinct]


def _angle_factors(fitted: Fitted, rows: Floats, own: Integers | None) -> dict[str, Any] | None:
    if own is None:
        return None
    scores = fitted.fit.scores
    ranks = np.empty(len(scores))
    ranks[np.argsort(-scores, kind="stable")] = np.arange(1, len(scores) + 1)
    factors = np.exp(-np.maximum(scores, -700))  # The score is minus their logarithm.
    is_beyond, gap = scores > fitted.fit.threshold, None
    if is_beyond.any() and not is_beyond.all():
        gap = float(factors[is_beyond].max()), float(factors[~is_beyond].min())
    return {"ranks": ranks[own], "factors": factors[own], "gap": gap}


def _lowest_factors(fitted: Fitted) -> Integers:
    return _highest(fitted.fit.scores, _LOWEST_FACTORS)


def _cells(fitted: Fitted, rows: Floats, own: Integers | None) -> dict[str, Any] | None:
    """The cells as upright bars. Where they are many, a run of one colour is one bar."""
    index, state = fitted.index, fitted.fit.state
    if index.rows.shape[1] != 2 or not index.metric.weights.all():
        return None
    placed = index.place(index.rows)
    if why_no_cells(index.exact, placed, state["radius"]):
        return None
    question = CountQuestion(index.exact, state["radius"], state["max_count"] + 1, index.workers)
    cell_map = CellMap.of(question, placed)
    cells, colours = cell_map.colouring.cells.coordinates, cell_map.colouring.colours
    joins = (np.diff(cells, axis=0) == (0, 1)).all(axis=1) & (np.diff(colours) == 0)
    starts = np.flatnonzero(np.append(True, ~joins | (len(cells) <= _MOST_BARS)))
    if len(starts) > _MOST_BARS:
        return None
    sides = 1 / cell_map.grid.factors
    return {
        "corners": cell_map.grid.origin + cells[starts] * sides,
        "heights": np.diff(starts, append=len(cells)) * sides[1],
        "width": float(sides[0]),
        "colours": np.array([Colour(colour).name.lower() for colour in colours[starts].tolist()]),
    }


def _surroundings(fitted: Fitted, rows: Floats, own: Integers | None) -> dict[str, Any] | None:
    """A map; or without two coordinates, the neighbours' mean in each column."""
    method, index = fitted.method, fitted.index
    assert method.places
    if len(method.places.columns) > 1:
        return {"degrees": method.places.degrees}
    itself = np.full(len(rows), -1) if own is None else own
    neighbours = method.held_to(index, fitted.fit.state, rows, itself, _NEIGHBOURS)
    assert neighbours is not None
    totals = np.zeros(rows.shape)
    for turn in neighbours.T:
        totals += np.where(turn[:, None] < 0, 0, index.rows[turn])
    return {"means": totals / np.maximum((neighbours >= 0).sum(axis=1, keepdims=True), 1)}


def _highest(values: Floats, count: int) -> Integers:
    return np.argpartition(values, max(len(values) - count, 0))[-count:]


PICTURES = {
    "decision_graph": MethodPicture(_decision_graph, _centres_and_far_rows),
    "angle_factors": MethodPicture(_angle_factors, _lowest_factors),
    "cells": MethodPicture(_cells),
    "surroundings": MethodPicture(_surroundings),
}
