"""A table's distinct rows as the searches see them, in one precision."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.margins import Margins
from aloof.engine.distance.projection import ProjectedRows, Projection
from aloof.engine.search import dense
from aloof.engine.search.blocks import Blocks, full_bounds, pack
from aloof.engine.search.partition import partition
from aloof.engine.search.quantised import QuantisedBlocks, Quantiser
from aloof.engine.search.tree import Tree
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.simd import LANES
from aloof.runtime.threads import Workers
from aloof.stats.sampling import mixed_order, sample_of


class Space:
    def __init__(self, projection: Projection, distinct_rows: Floats, workers: Workers) -> None:
        self.projection, self._distinct_rows, self.workers = projection, distinct_rows, workers
        self.tree = Tree.build(
            projection.projected_rows(distinct_rows, workers), projection.has_gaps, workers
        )
        self._quantised: dict[Quantiser, QuantisedBlocks] = {}

    @cached_property
    def full_blocks(self) -> Blocks:
        """The rows in tree order, without the spare lanes that the tree's leaves may have."""
        bounds = full_bounds(len(self._distinct_rows))
        if np.array_equal(bounds, self.tree.shape.bounds):
            return self.tree.leaves
        projected_rows = self.projection.projected_rows(self._distinct_rows, self.workers)
        return pack(projected_rows, self.tree.shape.order, bounds, self.workers)

    def sample(self, size: int) -> ProjectedRows:
        return self.projection.projected_rows(sample_of(self._distinct_rows, size), self.workers)

    def quantised_blocks(self, quantiser: Quantiser) -> QuantisedBlocks:
        if quantiser not in self._quantised:
            self._quantised[quantiser] = quantiser.quantise(self.full_blocks, self.workers)
        return self._quantised[quantiser]

    def quantised_sample(self, quantiser: Quantiser, size: int) -> QuantisedBlocks:
        order = mixed_order(size).astype(np.int32)  # so that no lane keeps to a part of the table
        blocks = pack(self.sample(size), order, full_bounds(size), self.workers)
        return quantiser.quantise(blocks, self.workers)

    def arrange(self, rows: Floats, numbers: Integers | None = None) -> Blocks:
        """Put `rows`, or those with the given numbers, into blocks of nearby queries."""
        projected_rows = self.projection.projected_rows(
            rows if numbers is None else rows[numbers], self.workers
        )
        shape = partition(projected_rows.values, self.projection.has_gaps, self.workers)
        blocks = pack(projected_rows, shape.order, shape.bounds, self.workers)
        if numbers is not None:
            blocks.members[:] = np.where(blocks.members < 0, -1, numbers[blocks.members])
        return blocks


@dataclass(frozen=True)
class Route:
    """One way through a space: a traversal and an estimate."""

    space: Space
    algorithm: str  # "tree" or "dense"
    estimate: Estimate
    margins: Margins
    reason: str
    group_seconds: float  # roughly what one block of queries costs
    quantiser: Quantiser | None = None  # only if dense

    @property
    def rows(self) -> dense.DenseBlocks:
        if self.quantiser:
            return self.space.quantised_blocks(self.quantiser)
        return self.space.tree.leaves if self.algorithm == "tree" else self.space.full_blocks

    def prepare(self, queries: Blocks) -> dense.DenseBlocks:
        """Queries in the form that `search` takes."""
        return self.quantiser.quantise(queries, Workers(1)) if self.quantiser else queries

    def search(self, queries: dense.DenseBlocks, collector: Collector) -> None:
        if self.algorithm == "tree":
            assert isinstance(queries, Blocks)
            self.space.tree.search(self.estimate, queries, collector)
        else:
            dense.search_all(self.estimate, self.rows, queries, collector)

    def groups_per_step(self, groups: int, workers: Workers, most_queries: int) -> int:
        """Steps short enough for Ctrl-C and even loads, and long enough to hide Python's cost."""
        shortest, longest = 2e-3 / self.group_seconds, 0.1 / self.group_seconds
        even = groups / (16 * workers.count)
        return max(int(min(max(even, shortest), longest, most_queries // LANES)), 1)
