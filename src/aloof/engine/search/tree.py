"""A kd-tree that a block of nearby queries walks together, so that one walk serves them all."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.distance.boxes import Boxes, nearest_keys
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.projection import ProjectedRows
from aloof.engine.search.blocks import Blocks, offer_keys, pack
from aloof.engine.search.partition import Partition, partition
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    ALL_LANES,
    LANES,
    Lanes,
    Mask,
    count_lanes,
    element,
    largest_lane,
    load,
    prefetch,
    store,
)
from aloof.runtime.threads import Workers


class Walk(NamedTuple):
    """A tree, and the memory in which one thread walks it."""

    children: Integers
    boxes: Boxes
    leaves: Blocks
    keys: Approximate
    pending_keys: Approximate
    pending: Integers  # a stack of nodes, each with the queries that are waiting for it


@dataclass(frozen=True)
class Tree:
    shape: Partition
    leaves: Blocks
    boxes: Boxes

    @classmethod
    def build(cls, projected_rows: ProjectedRows, has_gaps: bool, workers: Workers) -> "Tree":
        shape = partition(projected_rows.values, has_gaps, workers)
        leaves = pack(projected_rows, shape.order, shape.bounds, workers)
        size = (2, len(shape.children), projected_rows.values.shape[1])
        boxes = Boxes(*np.empty(size, projected_rows.values.dtype))
        _fit_boxes(shape.children, leaves.values, boxes)
        return cls(shape, leaves, boxes)

    def combine(self, operation: np.ufunc, leaf_values: Any) -> Any:
        """A value for each node, from one for each leaf: a sum or a minimum, say."""
        children = self.shape.children
        combined = leaf_values[np.where(children < 0, ~children, 0)]
        for level in reversed(self.shape.levels):
            is_inner = children[level] >= 0
            first = children[level][is_inner]
            combined[level][is_inner] = operation(combined[first], combined[first + 1])
        return combined

    def search(self, estimate: Estimate, queries: Blocks, collector: Collector) -> tuple[int, int]:
        """Offer the collector every row within its limits.

        Returns the work done: the nodes opened, and the sets of four queries that met a leaf.
        """
        return walk_tree(estimate, self.prepare_walk(), queries, collector)

    def prepare_walk(self) -> Walk:
        depth = 2 * len(self.shape.levels) + 1
        keys = aligned_empty((LANES + depth, LANES), self.leaves.values.dtype)
        stack = np.empty((depth, 2), np.int64)
        return Walk(self.shape.children, self.boxes, self.leaves, keys[:LANES], keys[LANES:], stack)


@kernel
def _fit_boxes(children: Integers, leaves: Approximate, boxes: Boxes) -> None:
    for node in range(len(children) - 1, -1, -1):
        first = children[node]
        for column in range(leaves.shape[1]):
            if first < 0:
                values = load(leaves, (~first, column, 0))
                present = values <= math.inf
                all_gaps, some_gaps = present == 0, present != ALL_LANES
                low, high = -largest_lane(values * -1), largest_lane(values)
            else:
                one, other = boxes.lows[first, column], boxes.lows[first + 1, column]
                all_gaps = math.isnan(one) and math.isnan(other)
                some_gaps = math.isnan(one) or math.isnan(other)
                low = min(one, other)
                high = max(boxes.highs[first, column], boxes.highs[first + 1, column])
            boxes.lows[node, column] = math.nan if all_gaps else -math.inf if some_gaps else low
            boxes.highs[node, column] = math.nan if all_gaps else math.inf if some_gaps else high


@inline
def _push(
    pending: Integers, pending_keys: Approximate, top: int, node: int, active: Mask, keys: Lanes
) -> int:
    pending[np.uint64(top), 0], pending[np.uint64(top), 1] = node, active
    store(pending_keys, (top, 0), keys)
    return top + (active != 0)


@inline
def _fetch_ahead(walk: Walk, below: int) -> None:
    """What a node's visit would first wait for: its leaf's rows, or its children's boxes."""
    leaf, box = max(~below, 0), max(below, 0)
    prefetch(walk.leaves.values, (leaf, 0, 0))
    prefetch(walk.leaves.values, (leaf, 0, LANES // 2))
    prefetch(walk.boxes.lows, (box, 0))
    prefetch(walk.boxes.highs, (box, 0))


@kernel
def walk_tree(
    estimate: Estimate, walk: Walk, queries: Blocks, collector: Collector
) -> tuple[int, int]:
    children, boxes, leaves, keys, pending_keys, pending = walk
    nodes_opened = scans = 0
    for group in range(len(queries.values)):
        limits = load(collector.limits, (group, 0))
        top: Any = np.int64(0)  # Not a literal, for which `_push` would compile again.
        node, active = top, limits >= 0
        while active or top:
            limits = load(collector.limits, (group, 0))
            if not active:
                top -= 1
                node = element(pending, (top, 0))
                active = element(pending, (top, 1)) & (load(pending_keys, (top, 0)) <= limits)
            if active:
                active = collector.screen(estimate, queries.values, group, boxes, node, active)
            if not active:
                continue
            near = element(children, node)
            if near < 0:
                scans += (count_lanes(active) + 3) >> 2
                found = queries.estimate_keys(
                    estimate, group, active, leaves, ~near, collector.limits, keys
                )
                offer_keys(collector, group, found, leaves.members, ~near, keys)
                active = 0
                continue

            nodes_opened += 1
            far = near + 1
            _fetch_ahead(walk, element(children, near))
            _fetch_ahead(walk, element(children, far))
            near_keys, far_keys = nearest_keys(estimate, queries.values, group, boxes, near)
            for_near, for_far = active & (near_keys < far_keys), active & (far_keys < near_keys)
            if count_lanes(for_far) > count_lanes(for_near):
                near, far, near_keys, far_keys, for_far = far, near, far_keys, near_keys, for_near
            # A query that has found nothing yet must start on its own side, even if outvoted.
            # With a limit taken from the wrong side, it would open most of that side.
            late = for_far & (limits >= collector.open_limit)
            in_near = active & (near_keys <= limits)
            if late:
                top = _push(pending, pending_keys, top, near, in_near & late, near_keys)
            top = _push(pending, pending_keys, top, far, active & (far_keys <= limits), far_keys)
            node, active = near, in_near & ~late
    return nodes_opened, scans
