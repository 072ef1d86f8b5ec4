"""Splits projected rows in two, again and again, until each part fits a block."""

import math
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Approximate, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    LANES,
    count_lanes,
    element,
    lane,
    leading_lanes,
    load,
    multiply_add,
    repeat,
    store,
    store_chosen,
    sum_lanes,
    where,
)
from aloof.runtime.threads import Workers

_SAMPLE_ROWS = 32
_SUBTREE_ROWS = 2**16
_MOST_UNEVEN = 16  # A part has at least about one in this many rows, which bounds the depth.
_SMALLEST_PART = LANES // 4  # A cleaner split does not pay for a block emptier than this.


class Partition(NamedTuple):
    """A binary tree whose nodes are numbered level by level."""

    order: Integers  # the row numbers, leaf after leaf
    bounds: Integers  # leaf `i` holds `order[bounds[i]:bounds[i + 1]]`
    children: Integers  # a node's first child, beside the second; or `~i` for leaf `i`
    levels: list[slice]


def partition(values: Approximate, has_gaps: bool, workers: Workers) -> Partition:
    order = np.arange(len(values) + LANES, dtype=np.int32)[: len(values)]

    def grow(root: Integers) -> Integers:
        """The two halves of a large node; or the whole subtree, which stays in one core's cache."""
        size = int(root[1] - root[0])
        # Leaves hold several rows on average, however the rows tie.
        largest, room = (size - 1, 3) if size > _SUBTREE_ROWS else (LANES, size // 2 + 4)
        nodes, shape = np.empty((room, 3), np.int64), (3, size + 2 * LANES)
        nodes[0] = root
        scratch = _Scratch(np.empty(shape, values.dtype), np.empty(shape, np.int32))
        return nodes[1 : _split_nodes(values, has_gaps, largest, order, scratch, nodes)]

    # A node is its first and last position in `order`, and its depth.
    found = [np.array([[0, len(values), 0]])]
    waiting = [found[0][0]]
    while waiting:
        found += (grown := workers.map(grow, waiting))
        waiting = [node for nodes in grown if len(nodes) == 2 for node in nodes]
        waiting = [node for node in waiting if node[1] - node[0] > LANES]

    nodes = np.concatenate(found)
    starts, stops, depths = nodes[np.argsort(nodes[:, 2] * len(values) + nodes[:, 0])].T
    is_leaf = stops - starts <= LANES
    bounds = np.append(np.sort(starts[is_leaf]), len(values))
    children = np.where(is_leaf, ~bounds.searchsorted(starts), 2 * (~is_leaf).cumsum() - 1)
    ends = np.bincount(depths).cumsum().tolist()
    return Partition(order, bounds, children, list(map(slice, [0, *ends], ends)))


class _Scratch(NamedTuple):
    """Row 0 holds the node being split; rows 1 and 2 the two sides of a pivot."""

    values: Approximate
    rows: Integers


@kernel
def _split_nodes(
    values: Approximate,
    has_gaps: bool,
    largest: int,
    order: Integers,
    scratch: _Scratch,
    nodes: Integers,
) -> int:
    """Split the first node until no part has more than `largest` rows. Returns the node count."""
    node, count = -1, 1
    while (node := node + 1) < count:
        start, stop, depth = nodes[node, 0], nodes[node, 1], nodes[node, 2] + 1
        if stop - start <= largest:
            continue
        # Rows with a gap go their own way first. Among the others they would spoil every box.
        gap_column = _most_gaps(values, order, start, stop) if has_gaps else -1
        column = gap_column if gap_column >= 0 else _widest(values, order, start, stop)
        for position in range(stop - start):
            row = element(order, start + position)
            value = element(values, (row, column))
            scratch.rows[0, position] = row
            scratch.values[0, position] = (
                math.inf if math.isnan(value) else 0 if gap_column >= 0 else value
            )
        middle = start + _divide(scratch, stop - start)
        for position in range(stop - start):
            order[np.uint64(start + position)] = scratch.rows[0, position]
        for first, last in ((start, middle), (middle, stop)):
            nodes[count, 0], nodes[count, 1], nodes[count, 2] = first, last, depth
            count += 1
    return count


@inline
def _widest(values: Approximate, order: Integers, start: int, stop: int) -> int:
    """The column with the largest variance in a sample of the rows."""
    widest, largest = 0, -1.0
    for first in range(0, values.shape[1], LANES):
        used = leading_lanes(values.shape[1] - first)
        origin = load(values, (order[start], first))
        origin = where(used & (origin <= math.inf), origin, 0)
        sums = squares = repeat(0, values)
        for sample in range(_SAMPLE_ROWS):
            row = element(order, start + (stop - start) * (2 * sample + 1) // (2 * _SAMPLE_ROWS))
            offset = where(used, load(values, (row, first)), 0) - origin
            offset = where(offset <= math.inf, offset, 0)
            sums, squares = sums + offset, multiply_add(offset, offset, squares)
        spread = squares - sums * sums / _SAMPLE_ROWS
        for number in range(count_lanes(used)):
            if lane(spread, number) > largest:
                widest, largest = first + number, lane(spread, number)
    return widest


@inline
def _most_gaps(values: Approximate, order: Integers, start: int, stop: int) -> int:
    """The column that divides the rows most evenly into gaps and values, or -1."""
    best, largest = -1, _SMALLEST_PART - 1
    for first in range(0, values.shape[1], LANES):
        present = repeat(0, order)
        for position in range(start, stop):
            row = load(values, (element(order, position), first))
            present = where(row <= math.inf, present + 1, present)
        for number in range(min(LANES, values.shape[1] - first)):
            smaller = min(lane(present, number), stop - start - lane(present, number))
            if smaller > largest:
                best, largest = first + number, smaller
    return best


@inline
def _divide(scratch: _Scratch, size: int) -> int:
    """Put the low values first, and return where the high ones begin.

    Cutting at the mean sets a long tail apart early, which on skewed tables halves the search.
    """
    cut = _move_smaller_first(scratch, 0, size, _mean(scratch.values, size), False)
    least = size // _MOST_UNEVEN
    target = min(max(cut, least), size - least) if 0 < cut < size else size // 2
    # The nearest multiple of LANES, so that blocks come out full.
    target = min(max((target + LANES // 2) // LANES, 1), (size - 1) // LANES) * LANES
    # Quickselect: the values before `low` are smaller, and those from `high` on are larger, than
    # the values between.
    low, high = (cut, size) if cut <= target else (0, cut)
    while low < target:
        first = scratch.values[0, low + (high - low) // 5]
        second = scratch.values[0, (low + high) // 2]
        third = scratch.values[0, high - 1 - (high - low) // 5]
        pivot = max(min(first, second), min(max(first, second), third))
        cut, takes_equal = low, False
        while cut == low:
            cut = _move_smaller_first(scratch, low, high, pivot, takes_equal)
            takes_equal = True
        if cut == high:
            # Equal values straddle the target. Boxes are tighter if they stay on one side.
            nearer, farther = (low, high) if target - low < high - target else (high, low)
            for edge in (nearer, farther):
                if _SMALLEST_PART <= edge <= size - _SMALLEST_PART:
                    return edge
            break
        low, high = (cut, high) if cut <= target else (low, cut)
    return target


@inline
def _mean(values: Approximate, size: int) -> float:
    """Of the first `size` values of row 0, counting a gap as 0."""
    totals = repeat(0, values)
    for position in range(0, size, LANES):
        part = load(values, (0, position))
        totals = totals + where(leading_lanes(size - position) & (part < math.inf), part, 0)
    return sum_lanes(totals * (1 / size))


@inline
def _move_smaller_first(
    scratch: _Scratch, low: int, high: int, pivot: float, takes_equal: bool
) -> int:
    smaller = larger = 0
    for position in range(low, high, LANES):
        values, rows = load(scratch.values, (0, position)), load(scratch.rows, (0, position))
        used = leading_lanes(high - position)
        below = used & (values <= pivot if takes_equal else values < pivot)
        store_chosen(scratch.values, (1, smaller), values, below)
        store_chosen(scratch.rows, (1, smaller), rows, below)
        store_chosen(scratch.values, (2, larger), values, used & ~below)
        store_chosen(scratch.rows, (2, larger), rows, used & ~below)
        smaller += count_lanes(below)
        larger += count_lanes(used & ~below)
    # Copying back goes in whole vectors, so it overruns what follows.
    next_values, next_rows = load(scratch.values, (0, high)), load(scratch.rows, (0, high))
    for side, start, count in ((np.int64(1), low, smaller), (np.int64(2), low + smaller, larger)):
        for offset in range(0, count, LANES):
            store(scratch.values, (0, start + offset), load(scratch.values, (side, offset)))
            store(scratch.rows, (0, start + offset), load(scratch.rows, (side, offset)))
    store(scratch.values, (0, high), next_values)
    store(scratch.rows, (0, high), next_rows)
    return low + smaller
