"""`Reference.learn` in one kernel, for a few dozen rows of numbers without gaps.

It takes the same steps with the same kernels, and gives the same bits. Called one by one from
Python, they cost several times their work, which shows in a table of thousands of groups.
"""

import math
from typing import NamedTuple

import numpy as np

from aloof.arrays import Flags, Floats, Integers
from aloof.engine import Index
from aloof.jit import inline, kernel
from aloof.methods.auto_core import CENTRAL_SHARE, LOOKS, manhattan_means, nearest_count
from aloof.methods.auto_geometry import quantiles_by_kind
from aloof.methods.auto_neighbours import list_neighbours, mean_differences, write_ratios
from aloof.methods.auto_peers import (
    SAVED_ARRAYS,
    USUAL_SHARE,
    neighbour_count,
    set_floors,
    settle_usual,
    take_logs,
)
from aloof.methods.auto_reference import combine_signs, relative_to_heaviest, set_cuts
from aloof.methods.auto_ruler import Ruler, measure_columns, measure_steps, place_rows
from aloof.methods.auto_sample import quantile
from aloof.methods.base import State
from aloof.simd import LANES

_MOST_ROWS, _MOST_CELLS = 100, 1000  # Beyond these, the engine's search makes up for its calls.


class _Learned(NamedTuple):
    """What the kernel works out. The names are those of `Reference` and its parts."""

    peers: Floats
    core: Floats  # room for all the peers
    categories: Flags
    floors: Floats
    log_cells: Floats
    log_spreads: Floats
    usual_cells: Floats
    medians: Floats
    margins: Floats
    scores: Floats


class _Room(NamedTuple):
    """Where it works."""

    columns: Floats  # a line for each column, with a place for each copy
    points: Floats
    cells: Floats
    signs: Floats  # four lines, with a place for each copy
    local: Floats
    lanes: Floats
    counts: Integers  # four lines, each long enough for the kinds and for the points
    neighbours: Integers
    nearest: Integers  # the lists of all the points end to end, each with the point itself
    distances: Floats  # likewise


def learn_small(index: Index) -> tuple[State, Floats] | None:
    """The reference's state and the score of each location, or None if the table is not such."""
    metric, search, total = index.metric, index.settings, len(index.rows)
    is_default = metric.family == "gower" and (search.algorithm, search.device) == ("auto", "cpu")
    if not is_default or total > _MOST_ROWS or index.rows.size > _MOST_CELLS:
        return None
    used = metric.weights.nonzero()[0]
    if not len(used) or metric.kinds is None or np.count_nonzero(metric.kinds.take(used)):
        return None
    rows, weights = index.locations.take(used, axis=1), metric.weights.take(used)
    (count, width), empty, wanted = rows.shape, np.empty, neighbour_count(total)
    nominal, bends = np.zeros(width, bool), np.zeros((2, width))
    ruler = Ruler(nominal, empty(width), bends, empty(width), empty(0), empty(0, int))
    learned = _Learned(
        peers=empty((total, width)),
        core=empty((total, width)),
        categories=empty(width, bool),
        floors=empty(width),
        log_cells=empty((count, width)),
        log_spreads=empty((count, 1)),
        usual_cells=empty(3 * width),
        medians=empty(3),
        margins=empty(3),
        scores=empty(count),
    )
    room = _Room(
        columns=empty((width, total)),
        points=empty((count, width)),
        cells=empty((count, width)),
        signs=empty((4, total)),
        local=empty((count, 2)),
        lanes=empty((2 * width + nearest_count(total, LOOKS[0]) + 1, LANES)),
        counts=np.zeros((4, 3 * width + count), int),
        neighbours=empty((count, wanted), np.int32),
        nearest=empty(count * (wanted + 1), np.int32),
        distances=empty(count * (wanted + 1)),
    )
    if not (central := _learn(rows, index.copies, weights, ruler, learned, room)):
        return None
    peers = {name: getattr(learned, name) for name in SAVED_ARRAYS}
    state = {
        "used": used,
        "ruler": ruler._asdict(),
        "weights": weights,
        "order": np.array([1.0]),
        "usual_cells": width,
        "core": {"points": learned.core[:central], "allowances": np.array([1.0] * (3 * width))},
        "peers": {"points": learned.peers, **peers},
        "medians": learned.medians,
        "margins": learned.margins,
    }
    return state, learned.scores


@kernel
def _learn(
    rows: Floats, copies: Integers, weights: Floats, ruler: Ruler, learned: _Learned, room: _Room
) -> int:
    """Returns the size of the core; 0 if there is a gap, or if two rows fall on one point."""
    points, peers, nominal = room.points, learned.peers, ruler.nominal
    _repeat(rows, copies, peers)
    if not _sort_columns(peers, room.columns):
        return 0
    # Numba would compile a kernel again for a literal, such as True or LOOKS[-1].
    straighten = bool(np.bool_(True))
    measure_columns(room.columns, nominal, straighten, ruler.centres, ruler.bends, ruler.units)
    place_rows(rows, points, *ruler[:])
    if not _is_ascending(points):
        return 0
    _repeat(points, copies, peers)
    relative_to_heaviest(weights)

    central = len(peers)
    _repeat(points, copies, learned.core)
    distances, reordered = room.signs[0], room.signs[1]
    for look in LOOKS:
        _to_core(learned.core[:central], look, nominal, weights, peers, room.lanes, distances)
        for row in range(len(peers)):
            reordered[row] = distances[row]
        limit, central = quantile(reordered, CENTRAL_SHARE), 0
        for row in range(len(peers)):
            _copy_row(peers, row, learned.core, central)
            central += distances[row] <= limit

    _learn_peers(copies, nominal, weights, learned, room)
    remoteness = learned.scores
    look = LOOKS[len(LOOKS) - 1]
    _to_core(learned.core[:central], look, nominal, weights, points, room.lanes, remoteness)
    for row in range(len(points)):
        remoteness[row] += 1
    cuts = learned.medians, learned.margins
    set_cuts(points, copies, remoteness, room.local, nominal, weights, 1.0, room.signs, *cuts)
    combine_signs(remoteness, room.local, learned.medians, learned.margins, learned.scores)
    return central


@inline
def _to_core(
    core: Floats,
    look: int,
    nominal: Flags,
    weights: Floats,
    points: Floats,
    lanes: Floats,
    means: Floats,
) -> None:
    lines = 2 * len(nominal) + nearest_count(len(core), look) + 1
    manhattan_means(core, nominal, weights, len(nominal), points, lanes[:lines], means)


@inline
def _learn_peers(
    copies: Integers, nominal: Flags, weights: Floats, learned: _Learned, room: _Room
) -> None:
    """As `Peers.learn`. The signs of the points go to `room.local`."""
    points, neighbours = room.points, room.neighbours
    count, width = points.shape
    edges, offsets = room.counts[0, : width + 1], room.counts[1, : count + 1]
    numbers, novelty, spreads = room.nearest[:count], room.signs[0, :count], room.signs[1, :count]
    _sort_columns(learned.peers, room.columns)
    measure_steps(room.columns, learned.floors, room.counts[2])
    set_floors(nominal, room.counts[2], learned.categories, learned.floors)
    _search(points, weights, neighbours.shape[1] + 1, offsets, room.nearest, room.distances)
    list_neighbours(offsets, room.nearest, room.distances, copies, novelty, neighbours)
    for row in range(count):
        numbers[row] = row
    for column in range(width + 1):
        edges[column] = 3 * column

    cells, usual = room.cells, learned.usual_cells
    categories, floors = learned.categories, learned.floors
    mean_differences(
        nominal, categories, floors, weights, points, points, numbers, neighbours, cells, spreads
    )
    ends, by_kind = room.counts[3], room.signs[2]
    quantiles_by_kind(nominal, edges, points, cells, USUAL_SHARE, ends, by_kind, usual)
    settle_usual(nominal, edges, usual)
    logs = learned.log_cells, learned.log_spreads
    take_logs(cells, spreads, *logs)
    against = points, nominal, edges, usual, logs[0], logs[1], room.local
    write_ratios(numbers, cells, spreads, novelty, neighbours, *against)


@inline
def _search(
    points: Floats,
    weights: Floats,
    wanted: int,
    offsets: Integers,
    nearest: Integers,
    distances: Floats,
) -> None:
    """List the `wanted` nearest points as the engine would: the earlier wins a tie."""
    wanted = min(wanted, len(points))
    for row in range(len(points)):
        first = offsets[row]
        offsets[row + 1] = stop = first + wanted
        for other in range(len(points)):
            distance, place = 0.0, min(first + other, stop)
            for column in range(len(weights)):
                distance += abs((points[other, column] - points[row, column]) * weights[column])
            while place > first and distances[place - 1] > distance:
                if place < stop:
                    distances[place], nearest[place] = distances[place - 1], nearest[place - 1]
                place -= 1
            if place < stop:
                distances[place], nearest[place] = distance, other


@inline
def _sort_columns(rows: Floats, columns: Floats) -> bool:
    """By insertion. Returns whether there was no gap."""
    for column in range(len(columns)):
        values = columns[column]
        for row in range(len(rows)):
            value, place = rows[row, column], row
            if math.isnan(value):
                return False
            while place and values[place - 1] > value:
                values[place] = values[place - 1]
                place -= 1
            values[place] = value
    return True


@inline
def _is_ascending(points: Floats) -> bool:
    """Whether the points are as an index would have them: distinct, in lexicographic order."""
    for row in range(1, len(points)):
        column = 0
        while column < points.shape[1] - 1 and points[row - 1, column] == points[row, column]:
            column += 1
        if not points[row - 1, column] < points[row, column]:
            return False
    return True


@inline
def _repeat(rows: Floats, copies: Integers, repeated: Floats) -> None:
    place = 0
    for row in range(len(rows)):
        for _ in range(copies[row]):
            _copy_row(rows, row, repeated, place)
            place += 1


@inline
def _copy_row(source: Floats, row: int, target: Floats, place: int) -> None:
    for column in range(source.shape[1]):
        target[place, column] = source[row, column]
