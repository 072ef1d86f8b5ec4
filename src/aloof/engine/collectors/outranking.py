"""Collects candidates for the nearest row of higher rank. Rank 0 is the highest."""

from typing import NamedTuple

from aloof.engine.collectors.nearest import Nearest
from aloof.engine.distance.boxes import Boxes
from aloof.engine.distance.estimates import Estimate
from aloof.runtime.arrays import Approximate, Integers
from aloof.runtime.jit import compiled_methods
from aloof.runtime.simd import Lanes, Mask, element, load


@compiled_methods
class Outranking(NamedTuple):
    limits: Approximate  # shared with `nearest`
    open_limit: float
    nearest: Nearest
    query_ranks: Integers  # group, lane
    row_ranks: Integers  # block, lane
    node_ranks: Integers  # the highest rank in each node of the tree

    def accept(
        self, group: int, lane: int, block: int, members: Lanes, keys: Lanes, hits: Mask
    ) -> None:
        hits &= load(self.row_ranks, (block, 0)) < self.query_ranks[group, lane]
        if hits:
            self.nearest.accept(group, lane, block, members, keys, hits)

    def accept_row(self, group: int, lane: int, place: int, member: int, key: float) -> None:
        if element(self.row_ranks, (0, place)) < self.query_ranks[group, lane]:
            self.nearest.accept_row(group, lane, place, member, key)

    def screen(
        self,
        estimate: Estimate,
        queries: Approximate,
        group: int,
        boxes: Boxes,
        node: int,
        active: Mask,
    ) -> Mask:
        return active & (load(self.query_ranks, (group, 0)) > self.node_ranks[node])
