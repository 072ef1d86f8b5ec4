"""A search of the tree for one block of queries, with all its memory set aside beforehand.

The steps are those of any search, joined in one kernel. For so few queries, starting each step from
Python would take many times as long as the step does.
"""

from typing import NamedTuple

import numpy as np

from aloof.engine.collectors.nearest import Nearest, finish_nearest, lasting_nearest, open_lists
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.projection import ProjectedRows, Projection, Transform, project_rows
from aloof.engine.search.blocks import Blocks, pack, pack_blocks
from aloof.engine.search.tree import Tree, Walk, walk_tree
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES, load
from aloof.runtime.threads import Workers

CAPACITY = 1024


class GroupWalk(NamedTuple):
    transform: Transform
    scratch: Floats
    projected_rows: ProjectedRows
    order: Integers
    bounds: Integers  # 0, and the number of queries
    group: Blocks
    estimate: Estimate
    walk: Walk
    nearest: Nearest

    @classmethod
    def through(cls, tree: Tree, projection: Projection) -> "GroupWalk":
        columns, (estimate, margins) = tree.leaves.values.shape[1], projection.direct
        projected_rows = projection.projected_rows(np.zeros((LANES, columns)), Workers(1))
        order, bounds = np.arange(LANES, dtype=np.int32), np.array([0, LANES])
        group = pack(projected_rows, order, bounds, Workers(1))
        scratch = np.empty((2, columns + LANES))
        walk, nearest = tree.prepare_walk(), lasting_nearest(group.lengths, margins, CAPACITY)
        return cls(
            projection.transform,
            scratch,
            projected_rows,
            order,
            bounds,
            group,
            estimate,
            walk,
            nearest,
        )


@kernel
def walk_group(self: GroupWalk, rows: Floats, wanted: int, radius: float) -> bool:
    """Fill the lists of `self.nearest` for at most `LANES` rows. False if any overflowed."""
    self.bounds[1] = len(rows)
    first, last = self.bounds[0], len(self.group.values)  # With literals, each would compile again.
    project_rows(self.transform, rows, first, len(rows), self.scratch, self.projected_rows)
    pack_blocks(self.projected_rows, self.order, self.bounds, first, last, self.group)
    nearest = Nearest(wanted, *self.nearest[1:])
    open_lists(nearest, self.group.members, self.transform.projected_row_distance(radius))
    walk_tree(self.estimate, self.walk, self.group, nearest)
    finish_nearest(nearest, first, last)
    return not load(nearest.counts, 0) < 0
