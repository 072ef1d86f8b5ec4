"""Ways to cut a table into parts, and the bounds that say which parts a query can reach."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from aloof.engine.distance import ColumnKind, Metric
from aloof.engine.distance.exact import Exact, distance
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import element
from aloof.runtime.threads import slices

# The distance to a box and to a row in it can round differently, where they take powers.
_MARGIN = 1 - 1e-9
_MOST_PAIRS = 2**20  # of a row and a part, at a time


class Router(Protocol):
    """Identical rows go to the same part."""

    @property
    def part_count(self) -> int: ...

    def parts_of(self, rows: Floats) -> Integers: ...


class Regions(NamedTuple):
    """A kd-tree whose leaves are the parts. A child of `~part` is that leaf.

    Rows with gaps would leave every region unbounded, so they have a tree of their own.
    """

    roots: Integers  # for whole rows, and for those with gaps
    columns: Integers
    pivots: Floats  # A row goes to the first child if it is at most this.
    children: Integers

    @classmethod
    def learn(cls, sample: Floats, metric: Metric, most: float) -> tuple["Regions", bool]:
        """Regions that hold at most `most` rows of the sample, and whether copies defeated that."""
        units = np.abs(metric.weights) / (1.0 if metric.ranges is None else metric.ranges)
        nominal = metric.columns_of(ColumnKind.NOMINAL)
        has_gaps = np.isnan(sample).any(axis=1)
        columns, pivots = list[int](), list[float]()
        links = [0, 0]  # The two roots, then each node's two children.
        waiting, leaves, is_crowded = [(1, sample[has_gaps]), (0, sample[~has_gaps])], 0, False
        while waiting:
            link, rows = waiting.pop()
            wanted = math.ceil(len(rows) / most)
            cut = _find_cut(rows, units, nominal, wanted // 2 / wanted) if wanted > 1 else None
            if cut is None:
                links[link], leaves, is_crowded = ~leaves, leaves + 1, is_crowded or wanted > 1
                continue
            links[link], goes_first = len(columns), rows[:, cut[0]] <= cut[1]
            waiting += [(len(links) + 1, rows[~goes_first]), (len(links), rows[goes_first])]
            columns.append(cut[0])
            pivots.append(cut[1])
            links += [0, 0]
        pairs = np.array(links).reshape(-1, 2)
        return cls(pairs[0], np.array(columns, np.int64), np.array(pivots), pairs[1:]), is_crowded

    @property
    def part_count(self) -> int:
        return len(self.columns) + 2

    def parts_of(self, rows: Floats) -> Integers:
        parts = np.empty(len(rows), np.int32)
        # Copies are writable, as kernels need, even if these came off the wire.
        tree = self.roots.copy(), self.columns.copy(), self.pivots.copy(), self.children.copy()
        _descend(*tree, rows, parts)
        return parts


def _find_cut(
    rows: Floats, units: Floats, nominal: Flags, share: float
) -> tuple[int, float] | None:
    """The column and pivot that put about `share` of the rows first. None if all are the same."""
    ordered = np.sort(np.nan_to_num(rows, nan=np.inf), axis=0)
    with np.errstate(all="ignore"):
        # Quantiles, so that a wild value does not choose the column.
        spreads = ordered[-1 - len(rows) // 10] - ordered[len(rows) // 10]
        spreads = np.nan_to_num(np.where(nominal, np.sign(spreads), spreads) * units)
    varies = ordered[0] < ordered[-1]
    if not varies.any():
        return None
    column = int(np.where(varies, spreads, -1).argmax())
    values = ordered[:, column]
    ends = np.flatnonzero(values[1:] > values[:-1])
    return column, float(values[ends[np.abs(ends + 1 - share * len(rows)).argmin()]])


@kernel
def _descend(
    roots: Integers,
    columns: Integers,
    pivots: Floats,
    children: Integers,
    rows: Floats,
    parts: Integers,
) -> None:
    for row in range(len(rows)):
        has_gaps = False
        for column in range(rows.shape[1]):
            has_gaps |= math.isnan(element(rows, (row, column)))
        parts[row] = roots[1] if has_gaps else roots[0]
    # A level at a time for a block of rows, so that no step waits for the one before it.
    for start in range(0, len(rows), 256):
        is_moving = True
        while is_moving:
            is_moving = False
            for row in range(start, min(start + 256, len(rows))):
                node = element(parts, row)
                if node >= 0:
                    value = element(rows, (row, element(columns, node)))
                    side = 0 if value <= element(pivots, node) else 1
                    parts[np.uint64(row)], is_moving = element(children, (node, side)), True
    for row in range(len(rows)):
        parts[row] = ~parts[row]


class PartBounds(NamedTuple):
    """The boxes around the rows of each part and each node; part `p` is at `~p`, from the end.

    A box is unbounded in a column where one of its rows has a gap, and inside out if it is empty.
    """

    regions: Regions
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, regions: Regions, lows: Floats, highs: Floats) -> "PartBounds":
        """From the boxes of the parts."""
        nodes = np.empty((len(regions.columns), lows.shape[1]))
        lows, highs = np.concatenate([nodes, lows[::-1]]), np.concatenate([nodes, highs[::-1]])
        for node, pair in reversed(list(enumerate(regions.children))):
            lows[node], highs[node] = lows[pair].min(axis=0), highs[pair].max(axis=0)
        return cls(regions, lows, highs)


class Surroundings:
    """The other parts, as the rows of part `home` see them."""

    def __init__(self, bounds: PartBounds, exact: Exact, home: int) -> None:
        regions, lows, highs = bounds
        children = np.concatenate([regions.children, [regions.roots]])
        others, node = [], ~home  # The branches beside the path from the home part to the root.
        while node != len(children) - 1:
            node, side = np.argwhere(children == node)[0]
            others.append(children[node, 1 - side])
        branches = [other for other in others[::-1] if lows[other, 0] <= highs[other, 0]]
        self._exact, self._step = exact, max(_MOST_PAIRS // regions.part_count, 1)
        self._boxes = lows.copy(), highs.copy(), children, np.array(branches, np.int64)

    def reach(self, rows: Floats, radii: Floats) -> Iterator[Integers]:
        """Pairs of a row and a part that may have rows within its radius, some at a time."""
        scratch = np.empty((1, rows.shape[1])), np.empty(len(self._boxes[0]) + 1, np.int64)
        for step in slices(len(rows), self._step):
            pairs, count = np.empty((0, 2), np.int32), 2 * (step.stop - step.start)
            while count > len(pairs):
                pairs = np.empty((count, 2), np.int32)
                count = _reach(self._exact, *self._boxes, rows[step], radii[step], *scratch, pairs)
            pairs[:count, 0] += step.start
            yield pairs[:count]


@kernel
def _reach(
    exact: Exact,
    lows: Floats,
    highs: Floats,
    children: Integers,
    branches: Integers,
    rows: Floats,
    radii: Floats,
    nearest: Floats,
    stack: Integers,
    pairs: Integers,
) -> int:
    """Returns the number of pairs, which may be more than there was room for."""
    count = 0
    for row in range(len(rows)):
        for depth in range(len(branches)):
            stack[depth] = branches[depth]
        depth = len(branches)
        while depth:
            depth -= 1
            node = stack[depth]
            box = node if node >= 0 else len(lows) + node
            if not _is_within(exact, rows, row, lows, highs, box, radii[row], nearest):
                continue
            if node >= 0:
                stack[depth], stack[depth + 1] = children[node, 0], children[node, 1]
                depth += 2
                continue
            if count < len(pairs):
                pairs[count, 0], pairs[count, 1] = row, ~node
            count += 1
    return count


def near_boxes(exact: Exact, rows: Floats, lows: Floats, highs: Floats, radii: Floats) -> Integers:
    """The rows that are within the radius of some box. A bound of NaN is no bound."""
    # The first box is around all the others, and so dismisses most rows by itself.
    lows = np.nan_to_num(np.vstack([lows.min(axis=0), lows]), nan=-np.inf, neginf=-np.inf)
    highs = np.nan_to_num(np.vstack([highs.max(axis=0), highs]), nan=np.inf, posinf=np.inf)
    is_near, nearest = np.zeros(len(rows), bool), np.empty((1, rows.shape[1]))
    _mark_near(exact, rows, lows, highs, np.append(radii.max(), radii), nearest, is_near)
    return np.flatnonzero(is_near)


@kernel
def _mark_near(
    exact: Exact,
    rows: Floats,
    lows: Floats,
    highs: Floats,
    radii: Floats,
    nearest: Floats,
    is_near: Flags,
) -> None:
    for row in range(len(rows)):
        for box in range(len(radii)):
            is_within = _is_within(exact, rows, row, lows, highs, box, radii[box], nearest)
            if is_within == (box > 0):
                is_near[row] = is_within
                break


@inline
def _is_within(
    exact: Exact,
    rows: Floats,
    row: int,
    lows: Floats,
    highs: Floats,
    box: int,
    radius: float,
    nearest: Floats,
) -> bool:
    """Whether the nearest point of a box is within the radius, by the deciding distance.

    That point has a value wherever the query has one. A row with more gaps is no nearer for them:
    they are in columns that add nothing here, and every metric scales up for what is missing.
    """
    for column in range(rows.shape[1]):
        value = element(rows, (row, column))
        low, high = element(lows, (box, column)), element(highs, (box, column))
        if low > high:
            return False
        nearest[0, column] = low if value < low else high if value > high else value
    return distance(exact, rows, row, nearest, 0) * _MARGIN <= radius
