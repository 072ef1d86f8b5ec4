"""Keys between a group of queries and a box that holds some rows.

In a column where all of its rows have a gap, a box is NaN. Where only some do, it is unbounded.
"""

import math
from typing import NamedTuple

from aloof.engine.distance.estimates import Estimate
from aloof.runtime.arrays import Approximate
from aloof.runtime.jit import inline
from aloof.runtime.simd import Lanes, element, load, maximum, minimum, repeat, where


class Boxes(NamedTuple):
    lows: Approximate  # box, column
    highs: Approximate


@inline
def nearest_keys(
    estimate: Estimate, queries: Approximate, group: int, boxes: Boxes, first: int
) -> tuple[Lanes, Lanes]:
    """The keys to the nearest points of box `first` and of the next, which no row inside beats."""
    zero = repeat(0, queries)
    one = two = estimate.begin(zero)
    for column in range(queries.shape[1]):
        query = load(queries, (group, column, 0))
        one = estimate.include(one, query, _clamp(query, boxes, first, column), column)
        two = estimate.include(two, query, _clamp(query, boxes, first + 1, column), column)
    return (
        minimum(estimate.finish(one, zero), estimate.ceiling),
        minimum(estimate.finish(two, zero), estimate.ceiling),
    )


@inline
def _clamp(query: Lanes, boxes: Boxes, box: int, column: int) -> Lanes:
    raised = maximum(query, element(boxes.lows, (box, column)))
    return minimum(raised, element(boxes.highs, (box, column)))


@inline
def farthest_keys(
    estimate: Estimate, queries: Approximate, group: int, boxes: Boxes, box: int
) -> Lanes:
    """The keys to the farthest corner of a box, which no row inside exceeds."""
    zero = repeat(0, queries)
    total = estimate.begin(zero)
    for column in range(queries.shape[1]):
        query = load(queries, (group, column, 0))
        low = repeat(element(boxes.lows, (box, column)), zero)
        high = repeat(element(boxes.highs, (box, column)), zero)
        total = estimate.include(total, query, where(query - low > high - query, low, high), column)
    keys = estimate.finish(total, zero)
    return where(keys < estimate.ceiling, keys, math.inf)
