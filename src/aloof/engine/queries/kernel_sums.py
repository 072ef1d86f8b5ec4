"""Sums a Gaussian kernel around every location, by the tree or the dense search."""

import math

import numpy as np

from aloof.engine.collectors.kernel_sum import KERNEL_WIDTHS, KernelSum
from aloof.engine.collectors.nearest import start_nearest
from aloof.engine.indexed_rows import Catalogue
from aloof.engine.planner import plan
from aloof.engine.search.blocks import Blocks
from aloof.engine.space import Route
from aloof.runtime.arrays import Floats
from aloof.runtime.simd import LANES
from aloof.runtime.threads import slices

_STEP_TERMS = 2**27  # the most that one step can add up, so that Ctrl-C need not wait


def kernel_sums(catalogue: Catalogue, width: float) -> Floats:
    space = catalogue.space(catalogue.own_queries)
    blocks = space.tree.leaves
    reach = float(space.projection.image_distance(KERNEL_WIDTHS * width))
    units = 2.0 ** (52 - len(catalogue.rows).bit_length())
    has_copies = len(catalogue.locations) < len(catalogue.rows)
    copies = catalogue.copies.astype(np.float64)[:, None] if has_copies else np.empty((0, 1))

    def start(route: Route, groups: Blocks) -> KernelSum:
        # A search for rows within the radius has the same limits.
        limits = start_nearest(groups.members, groups.lengths, route.margins, 1, 0, reach).limits
        return KernelSum(
            limits=limits,
            open_limit=math.inf,
            sums=np.zeros(groups.members.shape),
            units=units,
            width=width,
            exact=catalogue.exact,
            locations=catalogue.locations,
            copies=copies,
            query_locations=groups.members,
            distances=np.empty(LANES),
        )

    route = plan(space, blocks, start, catalogue.settings.traversal)
    catalogue.record(route)
    sums = np.zeros(len(catalogue.locations) + 1)  # Spare lanes write to the last place.

    def search(step: slice) -> None:
        groups = blocks.part(step)
        collector = start(route, groups)
        route.search(groups, collector)
        sums[groups.members] = collector.sums

    size = route.groups_per_step(len(blocks.values), catalogue.workers, _STEP_TERMS // len(sums))
    catalogue.workers.map(search, slices(len(blocks.values), size), "Summing densities")
    return sums[:-1] / units + (catalogue.copies - 1)
