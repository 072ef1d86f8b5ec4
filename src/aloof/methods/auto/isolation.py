"""The default detector's loops over the neighbours that the engine finds among the peers."""

import math
from typing import NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods
from aloof.methods.auto.geometry import kind_of
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element


class Columns(NamedTuple):
    """How the columns of points are compared with their neighbours'; see `Peers`."""

    nominal: Flags
    categories: Flags
    floors: Floats
    weights: Floats


class Differences(NamedTuple):
    """How each point of a batch differs from its neighbours."""

    numbers: Integers  # of the points
    cells: Floats  # the mean difference in each column; NaN where there is nothing to compare
    spreads: Floats  # the weighted mean of those, without the categories; NaN likewise
    novelty: Floats  # 1, less the share of the neighbourhood that its own copies would fill
    neighbours: Integers  # -1 beyond the last

    @classmethod
    def join(cls, batches: list["Differences"]) -> "Differences":
        """As one batch, in the order of the points."""
        whole = batches[0]
        if len(batches) > 1:
            whole = cls._make(map(np.concatenate, zip(*batches, strict=True)))
        order = whole.numbers.argsort()
        return cls._make([part.take(order, axis=0) for part in whole])


def differences(
    batch: Neighbourhoods, points: Floats, peers: Floats, columns: Columns, count: int
) -> Differences:
    """Compare the batch's `points` with their `count` nearest distinct peers."""
    size = len(batch.queries)
    cells, neighbours = np.empty((size, points.shape[1])), np.empty((size, count), np.int32)
    found = Differences(batch.queries, cells, np.empty(size), np.empty(size), neighbours)
    lists = batch.offsets, batch.neighbours, batch.distances, batch.copies
    _list_neighbours(*lists, found.novelty, neighbours)
    _differences(*columns, points, peers, batch.queries, neighbours, cells, found.spreads)
    return found


@kernel
def _list_neighbours(
    offsets: Integers,
    distinct_rows: Integers,
    distances: Floats,
    copies: Integers,
    novelty: Floats,
    neighbours: Integers,
) -> None:
    count = neighbours.shape[1]
    for query in range(len(novelty)):
        first, stop = offsets[query], offsets[query + 1]
        novelty[query] = 1.0
        if first < stop and distances[first] == 0:
            novelty[query] = max(1 - (copies[distinct_rows[first]] - 1) / count, 0)
            first += 1
        for rank in range(count):
            neighbours[query, rank] = (
                element(distinct_rows, first + rank) if first + rank < stop else -1
            )


@kernel
def _differences(
    nominal: Flags,
    categories: Flags,
    floors: Floats,
    weights: Floats,
    points: Floats,
    peers: Floats,
    numbers: Integers,
    neighbours: Integers,
    cells: Floats,
    spreads: Floats,
) -> None:
    measured = 0
    for is_category in categories:
        measured += not is_category
    for query in range(len(numbers)):
        rows = neighbours[query, : _count_listed(neighbours[query])]
        spread = weight = 0.0
        for column in range(len(nominal)):
            value, total = element(points, (numbers[query], column)), 0.0
            if nominal[column] and not math.isnan(value):
                for row in rows:
                    total += value != element(peers, (row, column))
            else:
                for row in rows:
                    total += abs(value - element(peers, (row, column)))  # A gap makes it NaN.
            mean = total / len(rows)
            if categories[column] and mean < 1:
                mean *= mean  # Differing from half of the neighbours is ordinary.
            if mean < floors[column]:
                mean = floors[column]
            cells[query, column] = mean
            if not (categories[column] or math.isnan(mean)):
                spread += weights[column] * mean
                weight += weights[column]
        # With one numeric column, isolation would only repeat the worst cell, less cautiously.
        spreads[query] = spread / weight if measured > 1 else math.nan


@inline
def _count_listed(neighbours: Integers) -> int:
    count = len(neighbours)
    while count and neighbours[count - 1] < 0:
        count -= 1
    return count


@kernel
def write_ratios(
    numbers: Integers,
    cells: Floats,
    spreads: Floats,
    novelty: Floats,
    neighbours: Integers,
    points: Floats,
    nominal: Flags,
    kind_edges: Integers,
    usual: Floats,
    log_cells: Floats,
    log_spreads: Floats,
    signs: Floats,
) -> None:
    """For each point, its spread and its worst cell as multiples of what its neighbours have.

    The logs are the peers' own differences. No cell is expected to be less than its kind's `usual`.
    """
    for query in range(len(numbers)):
        point, worst = points[numbers[query]], 0.0
        rows = neighbours[query, : _count_listed(neighbours[query])]
        # No ratio exceeds its bound, so the column with the highest bound rules out most others.
        first, highest = 0, 0.0
        for column in range(len(point)):
            least = element(usual, kind_of(point[column], column, nominal, kind_edges))
            bound = cells[query, column] / least
            first, highest = (column, bound) if bound > highest else (first, highest)
        for turn in range(-1, len(point)):
            column = first if turn < 0 else turn
            least = element(usual, kind_of(point[column], column, nominal, kind_edges))
            if turn != first and cells[query, column] > worst * least:
                theirs = _geometric_mean(log_cells, rows, column)
                worst = max(worst, cells[query, column] / (theirs if theirs > least else least))
        spread = spreads[query] / _geometric_mean(log_spreads, rows, 0)
        signs[numbers[query], 0] = novelty[query] * (spread if spread > 0 else 0.0)
        signs[numbers[query], 1] = novelty[query] * worst


@inline
def _geometric_mean(logs: Floats, rows: Integers, column: int) -> float:
    total = 0.0
    for row in rows:
        total += element(logs, (row, column))
    return math.exp(total / len(rows))
