"""Quick looks at a row's own leaf of the tree, which is enough to tell that most rows are usual."""

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.distance.estimates import Estimate
from aloof.engine.search.blocks import Blocks, offer_keys
from aloof.runtime.arrays import Approximate, aligned_empty
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES, count_lanes, load, minimum, repeat, store
from aloof.runtime.threads import Workers


def search_nearby(
    estimate: Estimate, leaves: Blocks, step: slice, reach: int, collector: Collector
) -> None:
    """Offer the queries of some leaves their own, then those up to `reach` before and after it."""
    keys = aligned_empty((LANES, LANES), leaves.values.dtype)
    _search_nearby(estimate, leaves, leaves.part(step), step.start, reach, collector, keys)


def mean_keys(estimate: Estimate, leaves: Blocks, workers: Workers) -> Approximate:
    """By leaf and lane, the mean key from a row to those of its leaf."""
    means = np.empty_like(leaves.lengths)

    def average(part: slice) -> None:
        keys = aligned_empty((LANES, LANES), means.dtype)
        _average_keys(estimate, leaves.part(part), keys, means[part])

    workers.map_slices(average, len(means), 4096 // leaves.values.shape[1])
    return means


@kernel
def _search_nearby(
    estimate: Estimate,
    leaves: Blocks,
    queries: Blocks,
    first_leaf: int,
    reach: int,
    collector: Collector,
    keys: Approximate,
) -> None:
    for group in range(len(queries.values)):
        for visit in range(2 * reach + 1):
            leaf = first_leaf + group + ((visit + 1) // 2 if visit & 1 else -(visit // 2))
            limits = collector.limits
            active = load(limits, (group, 0)) >= 0
            if active and 0 <= leaf < len(leaves.values):
                found = queries.estimate_keys(estimate, group, active, leaves, leaf, limits, keys)
                offer_keys(collector, group, found, leaves.members, leaf, keys)


@kernel
def _average_keys(
    estimate: Estimate, leaves: Blocks, keys: Approximate, means: Approximate
) -> None:
    for leaf in range(len(means)):
        members = load(leaves.members, (leaf, 0)) >= 0
        leaves.estimate_keys(estimate, leaf, members, leaves, leaf, leaves.lengths, keys)
        total = repeat(0, keys)
        for lane in range(count_lanes(members)):
            total = total + minimum(load(keys, (lane, 0)), 1e36)  # Gaps can make a key infinite.
        store(means, (leaf, 0), total / count_lanes(members))
