"""Limits for a table's own rows to start from, which the leaves around their own prove.

A list lowers its limit for one query at a time, and in few columns that is most of a search. Here
each lane is a query, so a whole leaf gets its limits at once, and few lists need lower them again.
"""

import math

from aloof.engine.collectors.nearest import Nearest, next_trigger
from aloof.engine.distance.estimates import Estimate
from aloof.engine.search.blocks import Blocks
from aloof.runtime.arrays import Approximate, aligned_empty
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import LANES, Lanes, element, load, maximum, repeat, store, where

_ROWS_PER_WANTED = 6
_MOST_LEAVES = 32  # The keys of more would not stay in the cache.
# A bisection of the key's logarithm, down to a step of 9%.
_FACTORS = tuple(2.0 ** -(2.0**power) for power in range(4, -4, -1))


def set_first_limits(estimate: Estimate, leaves: Blocks, first_leaf: int, nearest: Nearest) -> None:
    """The groups of `nearest`, whose lists are still empty, are the leaves from the first on."""
    around = -(-_ROWS_PER_WANTED * nearest.wanted // LANES)
    if around <= min(_MOST_LEAVES, len(leaves.values)):
        keys = aligned_empty((around * LANES + 1, LANES), leaves.values.dtype)
        _set_limits(estimate, leaves, first_leaf, around, keys, nearest)


@kernel
def _set_limits(
    estimate: Estimate,
    leaves: Blocks,
    first_leaf: int,
    around: int,
    keys: Approximate,
    nearest: Nearest,
) -> None:
    margins, last = nearest.margins, len(keys) - 1  # The last line is for passing single lanes.
    for group in range(len(nearest.limits)):
        own = first_leaf + group
        start = max(min(own - around // 2, len(leaves.values) - around), 0)
        count = _fill_keys(estimate, leaves, own, start, start + around, keys)
        # Rows that may be at distance 0 do not count.
        for lane in range(LANES):
            keys[last, lane] = margins.highest_key(0.0, nearest.lengths[group, lane]) * 1.001
        needed = _count_within(keys, count, load(keys, (last, 0))) + nearest.wanted
        store(keys, (last, 0), _bounds(keys, count, needed))
        for lane in range(LANES):
            length = nearest.lengths[group, lane]
            limit = margins.highest_key(margins.longest_distance(keys[last, lane], length), length)
            if limit < nearest.limits[group, lane]:
                nearest.limits[group, lane] = limit
                nearest.triggers[group * LANES + lane] = next_trigger(nearest, nearest.wanted)


@inline
def _fill_keys(
    estimate: Estimate, leaves: Blocks, own: int, start: int, stop: int, keys: Approximate
) -> int:
    """A line for each row of these leaves, with its key to each row of the own leaf.

    Returns an even number of those lines. A row that is left out can only raise a limit.
    """
    zero, count = repeat(0, keys), 0
    for leaf in range(start, stop):
        for lane in range(LANES):
            total = estimate.begin(zero)
            for column in range(leaves.values.shape[1]):
                row = repeat(element(leaves.values, (leaf, column, lane)), zero)
                total = estimate.include(total, load(leaves.values, (own, column, 0)), row, column)
            store(keys, (count, 0), estimate.finish(total, zero))
            count += element(leaves.members, (leaf, lane)) >= 0
    return count - count % 2


@inline
def _bounds(keys: Approximate, count: int, needed: Lanes) -> Lanes:
    """In each lane, a low key that has `needed` of the keys within it; or else infinity."""
    highest = repeat(0, keys)
    for line in range(count):
        some = load(keys, (line, 0))
        highest = maximum(where(some < math.inf, some, 0), highest)
    bounds = repeat(math.inf, keys)
    for factor in _FACTORS:
        lower = highest * factor
        is_enough = _count_within(keys, count, lower) >= needed
        highest, bounds = where(is_enough, lower, highest), where(is_enough, lower, bounds)
    return bounds


@inline
def _count_within(keys: Approximate, count: int, limits: Lanes) -> Lanes:
    """`count` is even. Two sums need not wait for each other."""
    one = two = repeat(0, keys)
    for line in range(0, count, 2):
        one = where(load(keys, (line, 0)) <= limits, one + 1, one)
        two = where(load(keys, (line + 1, 0)) <= limits, two + 1, two)
    return one + two
