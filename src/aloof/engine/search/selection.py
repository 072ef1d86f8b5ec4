"""Finds the value of a given rank in a short list, without sorting the list."""

import math

from aloof.runtime.arrays import Approximate, Integers
from aloof.runtime.jit import inline
from aloof.runtime.simd import (
    LANES,
    count_lanes,
    element,
    largest_lane,
    leading_lanes,
    load,
    repeat,
    store_chosen,
    sum_lanes,
    where,
)


@inline
def select(values: Approximate, weights: Integers, count: int, rank: int) -> float:
    """The least value with a weight of `rank` at or below it; infinite if there is none.

    The first `count` values take part, and none may be NaN. Both arrays are spoilt.
    """
    while count > 2 * LANES:
        first, second, third = values[count // 5], values[count // 2], values[4 * count // 5]
        pivot = max(min(first, second), min(max(first, second), third))
        below = up_to = repeat(0, weights)
        for position in range(0, count, LANES):
            some = load(values, position)
            theirs = where(leading_lanes(count - position), load(weights, position), 0)
            below = where(some < pivot, below + theirs, below)
            up_to = where(some <= pivot, up_to + theirs, up_to)
        is_below = rank <= sum_lanes(below)
        if not is_below:
            rank -= sum_lanes(up_to)
            if rank <= 0:
                return pivot
        kept = 0
        for position in range(0, count, LANES):
            some, theirs = load(values, position), load(weights, position)
            side = leading_lanes(count - position) & (some < pivot if is_below else some > pivot)
            store_chosen(values, kept, some, side)
            store_chosen(weights, kept, theirs, side)
            kept += count_lanes(side)
        count = kept

    # Comparing all with all has no branch to mispredict, which wins on so few.
    least = math.inf
    for start in range(0, count, LANES):
        some, reached = load(values, start), repeat(0, weights)
        for position in range(count):
            is_above = some >= element(values, position)
            reached = where(is_above, reached + element(weights, position), reached)
        is_enough = leading_lanes(count - start) & (reached >= rank)
        least = min(least, -largest_lane(where(is_enough, some, math.inf) * -1))
    return least
