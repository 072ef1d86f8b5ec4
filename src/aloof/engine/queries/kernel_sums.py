"""Sums a Gaussian kernel around every distinct row, by the tree or the dense search."""

import math

import numpy as np

from aloof.engine.collectors.kernel_sum import KERNEL_WIDTHS, KernelSum
from aloof.engine.collectors.nearest import start_nearest
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.planner import plan
from aloof.engine.search.blocks import Blocks
from aloof.engine.space import Route
from aloof.runtime.arrays import Floats
from aloof.runtime.simd import LANES
from aloof.runtime.threads import slices

_STEP_TERMS = 2**27  # the most that one step can add up, so that Ctrl-C need not wait


def kernel_sums(indexed: IndexedRows, width: float) -> Floats:
    space = indexed.space(indexed.own_queries)
    blocks = space.tree.leaves
    reach = float(space.projection.projected_row_distance(KERNEL_WIDTHS * width))
    units = 2.0 ** (52 - len(indexed.rows).bit_length())
    has_copies = len(indexed.distinct_rows) < len(indexed.rows)
    copies = indexed.copies.astype(np.float64)[:, None] if has_copies else np.empty((0, 1))

    def start(route: Route, groups: Blocks) -> KernelSum:
        # A search for rows within the radius has the same limits.
        limits = start_nearest(groups.members, groups.lengths, route.margins, 1, 0, reach).limits
        return KernelSum(
            limits=limits,
            open_limit=math.inf,
            sums=np.zeros(groups.members.shape),
            units=units,
            width=width,
            exact=indexed.exact,
            distinct_rows=indexed.distinct_rows,
            copies=copies,
            query_distinct_rows=groups.members,
            distances=np.empty(LANES),
        )

    route = plan(space, blocks, start, indexed.settings.traversal)
    indexed.record(route)
    sums = np.zeros(len(indexed.distinct_rows) + 1)  # Spare lanes write to the last place.

    def search(step: slice) -> None:
        groups = blocks.part(step)
        collector = start(route, groups)
        route.search(groups, collector)
        sums[groups.members] = collector.sums

    size = route.groups_per_step(len(blocks.values), indexed.workers, _STEP_TERMS // len(sums))
    indexed.workers.map(search, slices(len(blocks.values), size), "Summing densities")
    return sums[:-1] / units + (indexed.copies - 1)
