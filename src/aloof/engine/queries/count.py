"""Counts the rows within a radius of some queries, by the tree or the dense search."""

import numpy as np

from aloof.engine.collectors.count import Count
from aloof.engine.gpu.plan import takes_gpu
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.planner import plan
from aloof.engine.queries.small import run_directly
from aloof.engine.search.blocks import Blocks
from aloof.engine.search.counter import TASK, Counter, CountQuestion
from aloof.engine.search.decider import Decider
from aloof.engine.search.nearby import search_nearby
from aloof.engine.search.neighbourhoods import Queries
from aloof.engine.space import Route, Space
from aloof.runtime.arrays import Integers
from aloof.runtime.simd import LANES
from aloof.stats.sampling import mixed_order, sample_of

_STEP_QUERIES = 2**14
_PROBED_GROUPS = 4
# A direct count measures every row that it counts, where a search takes them by the block.
_SHORT_LIST, _LONG_LIST = 64, 512  # for any number of queries, and for a few hundred


def count_within(indexed: IndexedRows, queries: Queries, question: CountQuestion) -> Integers:
    """The rows within the radius of each query, or `enough` if there are more."""
    found, radius, enough = np.empty(len(queries.rows), np.int32), question.radius, question.enough

    def count(decider: Decider, numbers: Integers) -> None:
        decider.counts(queries, numbers, radius, enough, found)

    listed = min(enough, len(indexed.distinct_rows))
    is_listable = listed <= _SHORT_LIST or (listed <= _LONG_LIST and listed * len(found) <= 2**17)
    if is_listable and run_directly(indexed, queries, enough, radius, count, TASK):
        return found
    if takes_gpu(indexed, queries):
        from aloof.engine.gpu import search as gpu_search  # which imports PyTorch

        counts = gpu_search.count_within(indexed, queries, question.radius, question.enough)
        is_partial = indexed.unrotated(queries).is_partial
    else:
        counts, is_partial = _count_on_cpu(indexed, queries, question)
    if is_partial and len(fitted := np.flatnonzero(queries.own >= 0)):
        is_missed = question.missed_copies(indexed.distinct_rows, queries.rows[fitted])
        counts[fitted] += is_missed * indexed.copies[queries.own[fitted]]
    return np.minimum(counts, question.enough)


def _count_on_cpu(
    indexed: IndexedRows, queries: Queries, question: CountQuestion
) -> tuple[Integers, bool]:
    """Also says whether some pairs are compared on only a part of the columns."""
    space = indexed.space(queries)
    if question.is_too_coarse(space.projection, space.tree.leaves.lengths[:, 0]):
        space = indexed.space(queries, precise=True)
    counts = np.zeros(len(queries.rows) + 1, np.int32)
    copies = indexed.copies if len(indexed.distinct_rows) < indexed.row_count else None
    counter = Counter(
        question, space.projection, indexed.distinct_rows, queries.rows, counts, copies
    )
    leaf_copies = counter.copies_in(space.tree.leaves)

    if queries.rows is not indexed.distinct_rows:
        groups = space.arrange(queries.rows)
    elif question.enough <= 2 * LANES < len(indexed.distinct_rows) // 16:
        groups = _suspects(counter, space, leaf_copies)
    else:
        groups = space.tree.leaves
    if len(groups.values):
        _search(indexed, counter, space, groups, leaf_copies)
    else:
        name = "dense" if indexed.settings.algorithm == "dense" else "tree"
        indexed.record_search(name, "every row has enough neighbours in the blocks around it")
    return counts[:-1], space.projection.is_partial


def _suspects(counter: Counter, space: Space, leaf_copies: Integers) -> Blocks:
    """The rows that the leaves around them cannot dismiss. Their counts start again from 0."""
    (estimate, margins), leaves = space.projection.direct, space.tree.leaves
    reach = 1 + counter.question.enough // LANES

    def search(step: slice, part: Blocks, collector: Count) -> None:
        search_nearby(estimate, leaves, step, reach, collector)
        collector.counts[:] *= collector.counts >= collector.enough

    counter.run(leaves, counter.step_size(leaves, 2 * reach + 1), search, margins, leaf_copies)
    return counter.undecided(leaves)


def _search(
    indexed: IndexedRows, counter: Counter, space: Space, groups: Blocks, leaf_copies: Integers
) -> None:
    tree = space.tree
    in_leaves = leaf_copies.sum(axis=1) if len(leaf_copies) else np.diff(tree.shape.bounds)
    node_copies = tree.combine(np.add, in_leaves.astype(np.int32))

    def start(route: Route, part: Blocks) -> Count:
        return counter.collector(route.margins, part, leaf_copies, node_copies)

    def dense_share() -> float:
        if counter.question.enough >= indexed.row_count:
            return 1.0
        leaves = len(tree.leaves.values)
        sample = sample_of(np.arange(leaves), min(max(leaves // 16, 8), 256))
        probed = groups.part(sample_of(np.arange(len(groups.values)), _PROBED_GROUPS))
        shares = counter.rows_to_meet(probed, tree.leaves.part(sample), len(sample) / leaves)
        return float(shares.mean())

    route = plan(space, groups, start, indexed.settings.traversal, dense_share=dense_share)
    indexed.record(route)
    if route.algorithm == "dense":
        rows = space.full_blocks
        counter.compare_in_stages(groups, rows, TASK, mixed_order(len(rows.values)))
        return

    def search(step: slice, part: Blocks, collector: Count) -> None:
        route.search(part, collector)

    size = route.groups_per_step(len(groups.values), indexed.workers, _STEP_QUERIES)
    counter.run(groups, size, search, route.margins, leaf_copies, node_copies, task=TASK)
