"""The `row` check's loops: distances to a few reference points, and a table look-up.

Measuring all the references, with a point in each lane, is quicker here than the engine's search,
and compiles in a fraction of its time. In a kernel an `order` of None is 1, and leaves the code for
powers uncompiled.
"""

import math

import numpy as np

from aloof.runtime.arrays import Approximate, Floats, Integers, aligned_empty
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    absolute,
    count_lanes,
    element,
    load,
    maximum,
    minimum,
    multiply_add,
    repeat,
    square_root,
    store,
    where,
)
from aloof.runtime.simd.power import power

_BLOCK = 16  # Every processor's lanes hold this many knots.
KNOTS = _BLOCK * _BLOCK


def nearest(
    points: Approximate,
    references: Approximate,
    count: int,
    order: float,
    weights: Floats | float = 1.0,
    least: Floats | float = 0.0,
) -> tuple[Floats, Integers]:
    """Each point's `count` smallest Minkowski distances, rising, and which references give them.

    `weights` multiply the differences, for each reference and column. No distance from a reference
    is under its `least`. A NaN differs from nothing.
    """
    distances, numbers = np.empty((2, len(points), count), np.float32)
    _nearest(
        points=_single(points),
        references=_single(references),
        weights=np.full(references.shape, weights, np.float32),
        least=np.full(len(references), least, np.float32),
        order=None if order == 1 else float(order),
        lanes=aligned_empty((points.shape[1] + 2 * count, LANES), np.float32),
        distances=distances,
        numbers=numbers,
    )
    return distances.astype(np.float64), numbers.astype(np.int64)


@kernel
def _nearest(
    points: Approximate,
    references: Approximate,
    weights: Approximate,
    least: Approximate,
    order: float | None,
    lanes: Approximate,
    distances: Approximate,
    numbers: Approximate,
) -> None:
    """`lanes` holds the points' columns, then their distances so far, then their references."""
    width, count = points.shape[1], distances.shape[1]
    zero = repeat(0, lanes)
    for first in range(0, len(points), LANES):
        used = _spread_over_lanes(points, first, lanes)
        for rank in range(width, width + count):
            store(lanes, (rank, 0), zero + math.inf)
            store(lanes, (rank + count, 0), zero)
        for row in range(len(references)):
            distance = zero
            for column in range(width):
                apart = absolute(load(lanes, (column, 0)) - element(references, (row, column)))
                apart = maximum(apart * element(weights, (row, column)), zero)
                distance = _extended(distance, apart, order)
            distance = maximum(distance, element(least, row))
            if distance < load(lanes, (width + count - 1, 0)):
                number = zero + row
                for rank in range(width, width + count):
                    held, its_number = load(lanes, (rank, 0)), load(lanes, (rank + count, 0))
                    is_nearer = distance < held
                    store(lanes, (rank, 0), minimum(distance, held))
                    store(lanes, (rank + count, 0), where(is_nearer, number, its_number))
                    distance, number = maximum(distance, held), where(is_nearer, its_number, number)
        for lane in range(used):
            for rank in range(count):
                distances[first + lane, rank] = element(lanes, (width + rank, lane))
                numbers[first + lane, rank] = element(lanes, (width + count + rank, lane))


def mean_nearest(
    points: Approximate, references: Approximate, subsets: int, order: float, most: Floats
) -> Floats:
    """The mean, over subsets of the references, of a point's distance to the nearest in each.

    That ranks as well as the mean of its nearest few, and needs no sorting. The references are
    dealt out in turn. One exact match is the point itself, and its subset is left out. No
    difference in a column is over its `most`. There are no gaps.
    """
    totals, lowest = np.empty((2, len(points) + LANES), np.float32)
    _sum_nearest(
        points=_single(points),
        references=_single(references),
        subsets=subsets,
        most=_single(most),
        order=None if order == 1 else float(order),
        lanes=aligned_empty((points.shape[1], LANES), np.float32),
        totals=totals,
        lowest=lowest,
    )
    means: Floats = totals[:-LANES] / np.where(lowest[:-LANES] > 0, subsets, max(subsets - 1, 1))
    return means


@kernel
def _sum_nearest(
    points: Approximate,
    references: Approximate,
    subsets: int,
    most: Approximate,
    order: float | None,
    lanes: Approximate,
    totals: Approximate,
    lowest: Approximate,
) -> None:
    zero, size = repeat(0, lanes), len(references)
    for first in range(0, len(points), LANES):
        _spread_over_lanes(points, first, lanes)
        total, overall = zero, zero + math.inf
        for subset in range(subsets):
            best = zero + math.inf
            for row in range(subset, size, 2 * subsets):  # Two at a time share the loads.
                other = row + subsets if row + subsets < size else row
                distance = other_distance = zero
                for column in range(len(most)):
                    values = load(lanes, (column, 0))
                    apart = absolute(values - element(references, (row, column)))
                    other_apart = absolute(values - element(references, (other, column)))
                    limit = element(most, column)
                    distance = _extended(distance, minimum(apart, limit), order)
                    other_distance = _extended(other_distance, minimum(other_apart, limit), order)
                best = minimum(best, minimum(distance, other_distance))
            total, overall = total + best, minimum(overall, best)
        store(totals, first, total)
        store(lowest, first, overall)


def _single(values: Approximate) -> Approximate:
    return np.ascontiguousarray(values, np.float32)


@inline
def _spread_over_lanes(points: Approximate, first: int, lanes: Approximate) -> int:
    """Returns how many points there were. The last one fills the spare lanes."""
    used = min(LANES, len(points) - first)
    for lane in range(LANES):
        for column in range(points.shape[1]):
            lanes[column, lane] = element(points, (first + min(lane, used - 1), column))
    return used


@inline
def _extended(distance: Lanes, difference: Lanes, order: float | None) -> Lanes:
    """A Minkowski distance with one more column. As a ratio, no power of it can overflow."""
    if order is None:
        return distance + difference
    larger, smaller = maximum(distance, difference), minimum(distance, difference)
    if order == math.inf:
        return larger
    ratio = smaller / maximum(larger, 1e-37)
    if order == 2:
        return larger * square_root(multiply_add(ratio, ratio, 1.0))
    return larger * power(power(ratio, order) + 1.0, 1 / order)


def interpolate(values: Approximate, knots: Floats, heights: Floats) -> Approximate:
    """`np.interp` for each column and each of two curves, several times as quick.

    `knots` has a sorted line of `KNOTS` for each column, and `heights` is by column, knot and
    curve. The result is by curve, row and column.
    """
    found, padding = np.empty((2, *values.shape), np.float32), np.full((len(knots), LANES), np.nan)
    _interpolate(
        values=_single(values),
        block_starts=_single(np.hstack([knots[:, ::_BLOCK], padding])),
        knots=_single(np.hstack([knots, padding])),
        heights=_single(heights),
        found=found,
    )
    return found


@kernel
def _interpolate(
    values: Approximate,
    block_starts: Approximate,
    knots: Approximate,
    heights: Approximate,
    found: Approximate,
) -> None:
    """Counting the knots below a value takes no branch, where a binary search mispredicts."""
    for row in range(len(values)):
        for column in range(len(knots)):
            value = element(values, (row, column))
            start = _BLOCK * count_lanes(load(block_starts, (column, 1)) <= value)
            below = start + count_lanes(load(knots, (column, start + 1)) <= value)
            above = min(below + 1, KNOTS - 1)
            low, high = element(knots, (column, below)), element(knots, (column, above))
            share = minimum(maximum((value - low) / (high - low), np.float32(0)), np.float32(1))
            for curve in range(2):
                height = element(heights, (column, below, curve))
                rise = element(heights, (column, above, curve)) - height
                found[curve, row, column] = height + share * rise
