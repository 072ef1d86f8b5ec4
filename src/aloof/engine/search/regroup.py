"""Gathers the queries that are still in doubt into full blocks."""

import numpy as np

from aloof.engine.search.blocks import Blocks
from aloof.runtime.arrays import Integers, aligned_empty
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES, element
from aloof.runtime.threads import Workers


def regroup(groups: Blocks, lanes: Integers, workers: Workers) -> Blocks:
    """The queries at these places (`group * LANES + lane`), in the same order."""
    count, columns = -(-len(lanes) // LANES), groups.values.shape[1]
    # Spare lanes repeat the last query, as they do in `pack`.
    places = lanes[np.minimum(np.arange(count * LANES), len(lanes) - 1)].reshape(count, LANES)
    values = aligned_empty((count, columns, LANES), groups.values.dtype)
    lengths, own_terms = groups.lengths.take(places), groups.own_terms.take(places)
    kept = Blocks(values, lengths, own_terms, groups.members.take(places))
    kept.members.reshape(-1)[len(lanes) :] = -1
    workers.map_slices(
        lambda part: _copy_values(groups, places[part], kept.part(part)), count, 4096 // columns
    )
    return kept


@kernel
def _copy_values(groups: Blocks, places: Integers, kept: Blocks) -> None:
    for block in range(len(places)):
        for lane in range(LANES):
            group, source = divmod(np.uint64(places[block, lane]), np.uint64(LANES))
            for column in range(kept.values.shape[1]):
                kept.values[block, column, lane] = element(groups.values, (group, column, source))
