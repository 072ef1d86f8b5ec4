"""Kernels that grow regression trees, walk them, and summarise the rows at their nodes."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel

Bytes = NDArray[np.uint8]
Singles = NDArray[np.float32]

BIN_COUNT = 256  # Bin 0 holds what no split can place: a gap, or a rare category.
STAY, LEFT, RIGHT = 0, 1, 2
GAP_CODE, RARE_CODE, FIRST_CODE = 0, 1, 2

# A node's entries. CHILD is the left one, which the right one follows, or 0 in a leaf. SPLIT is
# the last bin that goes left or, for a category, the number of its line in `routes`.
FEATURE, SPLIT, CHILD = range(3)
# A summary's entries. The codes of the MODES commonest values follow, and then their counts.
COUNT, CENTRE, BELOW, ABOVE, MODE_CODES = range(5)
MODES = 3
MODE_COUNTS = MODE_CODES + MODES
SUMMARY_WIDTH = MODE_COUNTS + MODES

_FEWEST_IN_LEAF = 8
_SIGNIFICANCE = 1.5  # A split's chi-square must exceed this times the logarithm of its rows.
_GAIN_PER_LEVEL = 2 / math.pi  # what a level adds by chance, when it is free to pick its side
_SIGMAS_TO_OCTILE = 1.15


class Workspace(NamedTuple):
    """Scratch arrays, one place for each row or for each bin."""

    ranks: Floats
    spare: Integers
    sums: Floats
    counts: Floats

    @classmethod
    def for_rows(cls, count: int) -> "Workspace":
        bins = np.zeros((2, BIN_COUNT))
        return cls(np.empty(count), np.empty(count, np.int64), bins[0], bins[1])


@kernel
def grow_tree(
    bins: Bytes,
    nominal: Flags,
    features: Integers,
    targets: Floats,
    codes: Integers,
    order: Integers,
    work: Workspace,
    nodes: Integers,
    bounds: Integers,
    routes: Bytes,
    summaries: Singles,
    gains: Floats,
) -> int:
    """Grow a tree breadth first on the rows `order`, which rise by target, and count its nodes.

    Each split best separates the targets' ranks within its node, so no wild value attracts one.
    `routes` gets a line for each node, and `gains` each feature's best gain at the root.
    """
    bounds[0, 0], bounds[0, 1] = 0, len(order)
    node, node_count = -1, 1
    while (node := node + 1) < node_count:
        rows = order[bounds[node, 0] : bounds[node, 1]]
        summarise(targets, codes, rows, summaries[node])
        nodes[node, FEATURE] = nodes[node, SPLIT] = nodes[node, CHILD] = 0
        if len(rows) < 2 * _FEWEST_IN_LEAF or node_count + 2 > len(nodes):
            continue
        variance = _centre_ranks(targets, rows, work.ranks)
        if variance == 0:
            continue
        best_gain, best = _SIGNIFICANCE * math.log(len(rows)), -1
        for place in range(len(features)):
            feature = features[place]
            first, last = _fill_histogram(bins[feature], rows, work)
            if nominal[feature]:
                gain, split = _gain_of_levels(work, first, last, len(rows), variance), 0
            else:
                gain, split = _gain_of_cut(work, first, last, len(rows), variance)
            if node == 0:
                gains[place] = gain
            if gain > best_gain:
                best_gain, best, nodes[node, SPLIT] = gain, feature, split
                if nominal[feature]:
                    for level in range(routes.shape[1]):
                        is_seen = level > 0 and work.counts[level] > 0
                        routes[node, level] = is_seen * (LEFT + (work.sums[level] > 0))
            for level in range(first, last + 1):
                work.sums[level] = work.counts[level] = 0
        if best < 0:
            continue
        left = right = 0
        for row in rows:  # Both sides keep their order, so they too rise by target.
            if nominal[best]:
                side = int(routes[node, bins[best, row]])
            else:
                side = _side_of_cut(bins[best, row], nodes[node, SPLIT])
            rows[left], work.spare[right] = row, row
            left, right = left + (side == LEFT), right + (side == RIGHT)
        for place in range(right):
            rows[left + place] = work.spare[place]
        nodes[node, FEATURE], nodes[node, CHILD], start = best, node_count, bounds[node, 0]
        bounds[node_count, 0], bounds[node_count, 1] = start, start + left
        bounds[node_count + 1, 0], bounds[node_count + 1, 1] = start + left, start + left + right
        node_count += 2
    return node_count


@inline
def _side_of_cut(own: int, split: int) -> int:
    return int(own > 0) + int(own > split)


@inline
def _centre_ranks(targets: Floats, rows: Integers, ranks: Floats) -> float:
    """Ranks from -1 to 1, which ties share, and their variance."""
    start, squares = 0, 0.0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or targets[rows[stop]] != targets[rows[start]]:
            rank = (start + stop - len(rows)) / len(rows)
            squares += rank * rank * (stop - start)
            for place in range(start, stop):
                ranks[place] = rank
            start = stop
    return squares / len(rows)


@inline
def _fill_histogram(bins: Bytes, rows: Integers, work: Workspace) -> tuple[int, int]:
    """Count and sum the ranks in each bin, about the mean of those outside bin 0."""
    first, last = BIN_COUNT, 0
    for place in range(len(rows)):
        own: Any = np.int64(bins[rows[place]])
        work.sums[own] += work.ranks[place]
        work.counts[own] += 1
        first, last = (own if own < first else first), (own if own > last else last)
    if 0 < work.counts[0] < len(rows):
        mean = -work.sums[0] / (len(rows) - work.counts[0])
        for level in range(1, last + 1):
            work.sums[level] -= mean * work.counts[level]
    return first, last


@inline
def _chi_square(total: float, count: float, placed: float, variance: float) -> float:
    if count < _FEWEST_IN_LEAF or placed - count < _FEWEST_IN_LEAF:
        return 0.0
    return total * total * placed / (count * (placed - count) * variance)


@inline
def _gain_of_cut(
    work: Workspace, first: int, last: int, size: int, variance: float
) -> tuple[float, int]:
    best, split, total, count, previous = 0.0, 0, 0.0, 0.0, 0
    for own in range(first + (first == 0), last + 1):
        if work.counts[own]:
            gain = _chi_square(total, count, size - work.counts[0], variance)
            if gain > best:
                best, split = gain, (previous + own - 1) // 2
            total, count, previous = total + work.sums[own], count + work.counts[own], own
    return best, split


@inline
def _gain_of_levels(work: Workspace, first: int, last: int, size: int, variance: float) -> float:
    """The gain of sending the levels above the mean to the right."""
    total, count, levels = 0.0, 0.0, 0
    for level in range(first + (first == 0), last + 1):
        levels += work.counts[level] > 0
        if work.sums[level] > 0:
            total, count = total + work.sums[level], count + work.counts[level]
    gain = _chi_square(total, count, size - work.counts[0], variance)
    return gain - _GAIN_PER_LEVEL * (levels - 2) * (1 - gain / size) if gain else 0.0


@kernel
def summarise(targets: Floats, codes: Integers, rows: Integers, summary: Singles) -> None:
    """The rows' midmean, its distances to their outer octiles, and their commonest values."""
    count, total = len(rows), 0.0
    for place in range(count // 4, count - count // 4):
        total += targets[rows[place]]
    centre = total / (count - 2 * (count // 4))
    strays = count // 8 + (5 <= count < 8)
    below, above = centre - targets[rows[strays]], targets[rows[count - 1 - strays]] - centre
    summary[COUNT], summary[CENTRE] = count, centre
    summary[BELOW], summary[ABOVE] = below / _SIGMAS_TO_OCTILE, above / _SIGMAS_TO_OCTILE
    for entry in range(MODE_CODES, SUMMARY_WIDTH):
        summary[entry] = 0
    start = 0
    for stop in range(1, count + 1):
        code = codes[rows[start]]
        if stop < count and codes[rows[stop]] == code:
            continue
        copies, start, rank = stop - start, stop, MODES
        while code >= FIRST_CODE and rank > 0 and summary[MODE_COUNTS + rank - 1] < copies:
            rank -= 1
            for entry in (MODE_CODES + rank, MODE_COUNTS + rank):
                if rank + 1 < MODES:
                    summary[entry + 1] = summary[entry]
            summary[MODE_CODES + rank], summary[MODE_COUNTS + rank] = code, copies


@kernel
def summarise_groups(
    targets: Floats, codes: Integers, order: Integers, ends: Integers, summaries: Singles
) -> None:
    for group in range(len(ends)):
        start = ends[group - 1] if group else 0
        if ends[group] > start:
            summarise(targets, codes, order[start : ends[group]], summaries[group])


@kernel
def descend(
    bins: Bytes,
    nominal: Flags,
    nodes: Integers,
    routes: Bytes,
    most_steps: int,
    reached: Integers,
    moving: Integers,
) -> None:
    """Move each row down from the node in `reached`, until a leaf or a split that can't place it.

    All rows take a step in turn, so that the processor overlaps their loads.
    """
    count, has_routes = len(reached), len(routes) > 1
    for place in range(count):
        moving[place] = place
    for _ in range(most_steps):
        kept = 0
        for place in range(count):
            row: Any = np.uint32(moving[place])  # Unsigned, an index needs no test for its sign.
            node = np.uint32(reached[row])
            feature, split = np.uint32(nodes[node, FEATURE]), nodes[node, SPLIT]
            side: Any = _side_of_cut(bins[feature, row], split)
            if has_routes and nominal[feature]:
                side = np.int64(routes[np.uint32(split), bins[feature, row]])
            is_placed = (nodes[node, CHILD] > 0) & (side != STAY)
            node = np.uint32(nodes[node, CHILD] + side - LEFT) if is_placed else node
            reached[row], moves = node, is_placed & (nodes[node, CHILD] > 0)
            moving[np.uint32(kept)] = row
            kept += moves
        if (count := kept) == 0:
            return
