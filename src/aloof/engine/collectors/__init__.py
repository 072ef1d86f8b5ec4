"""What a search does with the rows that it finds.

A collector keeps a *limit* for each query: the largest key that it still wants. A search must
offer it every row within that limit, and may skip the rest. A limit of minus infinity closes a
query. Queries are addressed by their group (a block of queries) and lane.
"""

from typing import Protocol

from aloof.engine.distance.boxes import Boxes
from aloof.engine.distance.estimates import Estimate
from aloof.runtime.arrays import Approximate
from aloof.runtime.simd import Lanes, Mask


class Collector(Protocol):
    @property
    def limits(self) -> Approximate:
        """By group and lane."""

    @property
    def open_limit(self) -> float:
        """A query with a limit of at least this should be led to its nearest rows first."""

    def accept(
        self, group: int, lane: int, block: int, members: Lanes, keys: Lanes, hits: Mask
    ) -> None:
        """Take the rows `hits` of a block, whose numbers are `members`, for one query."""

    def screen(
        self,
        estimate: Estimate,
        queries: Approximate,
        group: int,
        boxes: Boxes,
        node: int,
        active: Mask,
    ) -> Mask:
        """Return the active queries that must look inside a node of the tree."""


class RowCollector(Collector, Protocol):
    """One that a search in integers can serve."""

    def accept_row(self, group: int, lane: int, place: int, member: int, key: float) -> None:
        """Take one row, whose `place` is its block times `LANES` plus its lane."""
