"""Counts the rows within a radius, taking whole nodes of the tree where it can."""

import math
from typing import NamedTuple

from aloof.engine.distance.boxes import Boxes, farthest_keys
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.exact import Exact, distance
from aloof.engine.distance.margins import Margins
from aloof.runtime.arrays import Approximate, Floats, Integers
from aloof.runtime.jit import compiled_methods, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    Mask,
    count_lanes,
    element,
    first_lane,
    load,
    store,
    sum_lanes,
    where,
)
from aloof.runtime.simd import lane as in_lane


@compiled_methods
class Count(NamedTuple):
    limits: Approximate
    open_limit: float
    sure_keys: Approximate  # group, lane: rows up to this key need no measuring
    counts: Integers  # group, lane
    enough: int  # a query closes at this count
    has_copies: bool
    row_copies: Integers  # block, lane
    node_copies: Integers  # the number of rows in each node of the tree
    # What it takes to measure the few rows that are too near the radius to tell:
    radius: float
    exact: Exact
    distinct_rows: Floats
    query_rows: Floats
    query_numbers: Integers  # group, lane

    def accept(
        self, group: int, lane: int, block: int, members: Lanes, keys: Lanes, hits: Mask
    ) -> None:
        unsure = hits & (keys > element(self.sure_keys, (group, lane)))
        while unsure:
            number = first_lane(unsure)
            unsure &= unsure - 1
            query, row = self.query_numbers[group, lane], in_lane(members, number)
            if (
                not distance(self.exact, self.query_rows, query, self.distinct_rows, row)
                <= self.radius
            ):
                hits ^= 1 << number
        if self.has_copies:
            self.counts[group, lane] += sum_lanes(where(hits, load(self.row_copies, (block, 0)), 0))
        else:
            self.counts[group, lane] += count_lanes(hits)
        if self.counts[group, lane] >= self.enough:
            self.limits[group, lane] = -math.inf

    def screen(
        self,
        estimate: Estimate,
        queries: Approximate,
        group: int,
        boxes: Boxes,
        node: int,
        active: Mask,
    ) -> Mask:
        farthest = farthest_keys(estimate, queries, group, boxes, node)
        whole = active & (farthest <= load(self.sure_keys, (group, 0)))
        if whole:
            counts = load(self.counts, (group, 0))
            counts = where(whole, counts + self.node_copies[node], counts)
            store(self.counts, (group, 0), counts)
            limits = load(self.limits, (group, 0))
            store(self.limits, (group, 0), where(counts < self.enough, limits, -math.inf))
        return active & ~whole


@kernel
def start_count(
    self: Count, lengths: Approximate, margins: Margins, reach: float, largest_key: float
) -> None:
    """Fill in the limits for a radius of `reach` in projected row units."""
    for group in range(len(lengths)):
        for lane in range(LANES):
            limit = min(margins.highest_key(reach, lengths[group, lane]), largest_key)
            is_open = (
                self.query_numbers[group, lane] >= 0 and self.counts[group, lane] < self.enough
            )
            self.limits[group, lane] = limit if is_open else -math.inf
            sure_key = margins.sure_key(reach, lengths[group, lane])
            self.sure_keys[group, lane] = min(sure_key, largest_key)
