"""Hypersphere search: the nearest rows, from the cells of a grid that a growing ball touches.

It is not enough that the cells examined hold k rows, since a nearer row may lie just outside them.
A query is answered only when its k-th best distance is within the ball.
"""

import math
from typing import NamedTuple

import numpy as np

from aloof.engine.distance.exact import Exact, distance
from aloof.engine.grid.grid import EDGE, CellRows, Grid
from aloof.engine.grid.sweep import Sweep, runs_around
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import LANES

# In place of the count of a query that is not answered:
TOO_SMALL = -1  # the ball is
CROWDED = -2  # the list of candidates is full of ties

_SLACK = 1e-6  # of a cell; far more than rounding can move a row


class Ball(NamedTuple):
    exact: Exact
    in_cells: Exact  # the same distance, between positions on the grid
    grid: Grid
    side: float
    coordinates: Floats  # of each cell
    rows: CellRows
    reach: int  # the radius, in cells


class Found(NamedTuple):
    candidates: Integers  # query, candidate
    counts: Integers
    distances: Floats  # of the current query's candidates
    best: Floats  # its smallest positive distances, in order
    points: Floats  # its position on the grid, and the nearest point of a cell


def search_ball(
    ball: Ball, sweep: Sweep, queries: Floats, cells: Integers, wanted: int, capacity: int
) -> tuple[Integers, Integers]:
    """The candidates of some queries that lie in these `cells`, and how many each one has."""
    found = Found(
        np.zeros((len(queries), capacity + LANES), np.int32),
        np.empty(len(queries), np.int32),
        np.empty(capacity),
        np.empty(wanted),
        np.empty((2, queries.shape[1])),
    )
    _search(ball, sweep, queries, cells, found)
    return found.candidates, found.counts


@kernel
def _search(ball: Ball, sweep: Sweep, queries: Floats, cells: Integers, found: Found) -> None:
    is_everything = ball.reach >= 2 * EDGE
    radius = math.inf if is_everything else (ball.reach - _SLACK) * ball.side * (1 - _SLACK)
    for query in range(len(queries)):
        for column in range(queries.shape[1]):
            offset = queries[query, column] - ball.grid.origin[column]
            found.points[0, column] = min(max(offset * ball.grid.factors[column], -EDGE), EDGE)
        for place in range(len(found.best)):
            found.best[place] = math.inf

        runs, count = runs_around(sweep, cells[query], ball.reach), 0
        for visit in range(runs):
            # From the middle outwards, so that the nearest rows tend to come first.
            run = runs // 2 + (-(visit + 1) // 2 if visit & 1 else visit // 2)
            for cell in range(sweep.starts[run], sweep.stops[run]):
                if count >= 0 and _shortest(ball, cell, found) <= min(radius, found.best[-1]):
                    count = _examine(ball, cell, radius, queries, query, count, found)
        if count >= 0 and (found.best[-1] <= radius):
            count = _drop_beaten(found, query, count)
        elif count >= 0:
            count = TOO_SMALL
        found.counts[query] = count


@inline
def _shortest(ball: Ball, cell: int, found: Found) -> float:
    """A distance from the query that no row of the cell is under."""
    for column in range(found.points.shape[1]):
        low, position = ball.coordinates[cell, column], found.points[0, column]
        found.points[1, column] = min(max(position, low - _SLACK), low + 1 + _SLACK)
    return distance(ball.in_cells, found.points, 0, found.points, 1) * ball.side * (1 - _SLACK)


@inline
def _examine(
    ball: Ball, cell: int, radius: float, queries: Floats, query: int, count: int, found: Found
) -> int:
    """Add a cell's rows to the `count` candidates, and return the new count."""
    best, last = found.best, len(found.best) - 1
    for row in range(ball.rows.offsets[cell], ball.rows.offsets[cell + 1]):
        length = distance(ball.exact, queries, query, ball.rows.rows, row)
        if length > min(radius, best[last]):
            continue
        if count == len(found.distances):
            count = _drop_beaten(found, query, count)
            if count > len(found.distances) * 3 // 4:
                return CROWDED
        found.candidates[query, count], found.distances[count] = ball.rows.numbers[row], length
        count += 1
        if length > 0:
            place = last
            while place > 0 and best[place - 1] > length:
                best[place] = best[place - 1]
                place -= 1
            best[place] = length
    return count


@inline
def _drop_beaten(found: Found, query: int, count: int) -> int:
    kept = 0
    for place in range(count):
        found.candidates[query, kept] = found.candidates[query, place]
        found.distances[kept] = found.distances[place]
        kept += found.distances[place] <= found.best[-1]
    return kept
