"""The default detector's first sign: a point's *remoteness* from the most central points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.methods.auto.geometry import Geometry, filled_cells, kind_of
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    absolute,
    element,
    load,
    maximum,
    minimum,
    repeat,
    store,
)
from aloof.runtime.threads import scratch_memory
from aloof.stats.weighted_sample import Sample, quantile

_POOL, _SHARE = 512, 0.7
# Remoteness looks at the nearest one in so many. The first look is wide, so that a tight group
# of outliers cannot vouch for itself.
_FIRST_LOOK, _LOOK = 10, 32


@dataclass(eq=False)
class Core:
    """Outliers that resemble each other find no company here."""

    geometry: Geometry
    points: Floats  # without gaps, and once for each copy
    allowances: Floats  # for each kind: how many times more remote its rows are than the rest

    @classmethod
    def learn(cls, geometry: Geometry, drawn: Sample) -> "Core":
        drawn = drawn.thin(_POOL)
        pool, allowances = drawn.repeat(drawn.rows), np.ones(geometry.kind_edges[-1])
        core = cls(geometry, pool, allowances)
        for look in (_FIRST_LOOK, _LOOK):
            distances = core.distances(pool, look)
            is_central = distances <= quantile(distances.copy(), _SHARE)
            core = cls(geometry, pool.compress(is_central, axis=0), allowances)
        return core

    def allowing(self, sample: Sample, distances: Floats) -> "Core":
        """Rows that are remote because of their category are ordinary for that category."""
        if not self.geometry.has_nominal:
            return self
        distances = sample.repeat(distances)
        at_levels = np.where(self.geometry.nominal, distances[:, None], np.nan)
        usual = self.geometry.usual_by_kind(sample.repeat(sample.rows), at_levels, 0.5)
        return replace(self, allowances=np.fmax((1 + usual) / (1 + quantile(distances, 0.5)), 1))

    def remoteness(self, points: Floats, distances: Floats) -> Floats:
        remoteness, geometry = 1 + distances, self.geometry
        if geometry.has_nominal:
            _allow(geometry.nominal, geometry.kind_edges, self.allowances, points, remoteness)
        return remoteness

    def distances(self, points: Floats, look: int = _LOOK) -> Floats:
        """The mean distance to the nearest of the core. One exact match is the point itself.

        A distance is scaled up for gaps, which would magnify the noise of a few cells. So a point
        with fewer cells than is usual has its mean scaled down again.
        """
        geometry, width = self.geometry, points.shape[1]
        count, metric = max(len(self.points) // look, 2), geometry.metric
        if metric.order != 1:
            graph = self._index.nearest(count, self._index.new_queries(points))
            shares = np.minimum(filled_cells(points), geometry.usual_cells) / width
            means = graph.map(lambda batch: _means_of(batch, count))
            return np.multiply(means, shares ** (1 / metric.order), out=means)
        means, lines = np.empty(len(points)), 2 * width + count + 1
        lanes = scratch_memory(8 * lines * LANES).view(np.float64).reshape(lines, LANES)
        columns = geometry.nominal, metric.weights, geometry.usual_cells
        _manhattan_means(self.points, *columns, points, lanes, means)
        return means

    @cached_property
    def _index(self) -> Index:
        return self.geometry.index(self.points)


@kernel
def _allow(
    nominal: Flags, edges: Integers, allowances: Floats, points: Floats, remoteness: Floats
) -> None:
    for row in range(len(points)):
        most = 1.0
        for column in range(len(nominal)):
            if nominal[column]:
                most = max(most, allowances[kind_of(points[row, column], column, nominal, edges)])
        remoteness[row] /= most


def _means_of(batch: Neighbourhoods, count: int) -> Floats:
    means = np.empty(len(batch.queries))
    _average(batch, count, means)
    return means


@kernel
def _average(batch: Neighbourhoods, count: int, means: Floats) -> None:
    for query in range(len(means)):
        first, total, taken = batch.offsets[query], 0.0, 0
        for entry in range(first, batch.offsets[query + 1]):
            distance = element(batch.distances, entry)
            rows = element(batch.copies, element(batch.neighbours, entry))
            rows = min(rows - (entry == first and distance == 0), count - taken)
            total += rows * distance
            taken += rows
        means[query] = total / max(taken, 1)


@kernel
def _manhattan_means(
    core: Floats,
    nominal: Flags,
    weights: Floats,
    usual_cells: int,
    points: Floats,
    lanes: Floats,
    means: Floats,
) -> None:
    """The same for the default distance, with a point in each lane.

    The core is small, and which of its points are nearest does not matter. So measuring them all
    is several times faster than a search.
    """
    width = len(nominal)
    values, shares, nearest = lanes[:width], lanes[width : 2 * width], lanes[2 * width :]
    for first in range(0, len(points), LANES):
        for lane in range(LANES):
            row = min(first + lane, len(points) - 1)
            for column in range(width):
                is_gap = math.isnan(points[row, column])
                values[column, lane] = 0.0 if is_gap else points[row, column]
                shares[column, lane] = 0.0 if is_gap else weights[column]
        _keep_nearest(core, nominal, values, shares, nearest)
        for lane in range(min(LANES, len(points) - first)):
            filled, total, start = 0, 0.0, int(nearest[0, lane] == 0)
            for column in range(width):
                filled += shares[column, lane] > 0
            scale, stop = width / max(filled, 1), min(start + len(nearest) - 1, len(core))
            for rank in range(start, stop):
                total += nearest[rank, lane] * scale
            means[first + lane] = total / max(stop - start, 1) * (min(filled, usual_cells) / width)


@inline
def _keep_nearest(
    core: Floats, nominal: Flags, values: Floats, weights: Floats, nearest: Floats
) -> None:
    """Fill each lane of `nearest` with its smallest distances, in order and without a branch."""
    for rank in range(len(nearest)):
        store(nearest, (rank, 0), repeat(math.inf, nearest))
    zero, last = repeat(0, values), len(core) - 1
    for row in range(0, len(core), 4):  # Four at a time share the loads and the stores.
        rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
        first = zero
        second, third = zero + _past(row + 1, last), zero + _past(row + 2, last)
        fourth = zero + _past(row + 3, last)
        for column in range(len(nominal)):
            value, weight = load(values, (column, 0)), load(weights, (column, 0))
            if nominal[column]:
                first = first + minimum(_apart(value, core, rows[0], column), 1.0) * weight
                second = second + minimum(_apart(value, core, rows[1], column), 1.0) * weight
                third = third + minimum(_apart(value, core, rows[2], column), 1.0) * weight
                fourth = fourth + minimum(_apart(value, core, rows[3], column), 1.0) * weight
            else:
                first = first + _apart(value, core, rows[0], column) * weight
                second = second + _apart(value, core, rows[1], column) * weight
                third = third + _apart(value, core, rows[2], column) * weight
                fourth = fourth + _apart(value, core, rows[3], column) * weight
        for rank in range(len(nearest)):
            held = load(nearest, (rank, 0))
            held, first = minimum(held, first), maximum(held, first)
            held, second = minimum(held, second), maximum(held, second)
            held, third = minimum(held, third), maximum(held, third)
            held, fourth = minimum(held, fourth), maximum(held, fourth)
            store(nearest, (rank, 0), held)


@inline
def _past(row: int, last: int) -> float:
    """A row past the last one starts out infinitely far away."""
    return math.inf if row > last else 0.0


@inline
def _apart(values: Lanes, core: Floats, row: int, column: int) -> Lanes:
    difference: Lanes = absolute(values - element(core, (row, column)))
    return difference
