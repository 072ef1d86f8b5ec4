"""Chooses between the GPU and the CPU's tree, without building the tree.

The GPU compares every pair, so the tree wins on a long table with few independent columns. Trees of
two small samples show how its work grows with the rows. The costs were measured on an H100 with 16
CPU cores. A wrong choice costs time, and never changes an answer.
"""

import math

from aloof.engine.collectors.nearest import start_nearest
from aloof.engine.distance.projection import Projection
from aloof.engine.gpu.bounds import suits_tensor_cores
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.planner import probe_seconds
from aloof.engine.search.neighbourhoods import Queries
from aloof.engine.space import Space
from aloof.runtime.arrays import Integers
from aloof.runtime.simd import LANES
from aloof.runtime.threads import Workers, available_cores
from aloof.stats.sampling import sample_of

# On the GPU:
_START_SECONDS = 9.5e-3  # launches, and waiting for small copies
_MOST_WAITING = 16  # searches that take their turns on the device before one
_UPLOAD_CELL_SECONDS = 7e-10
_QUERY_SECONDS = 1.6e-7  # selecting, deciding and handing on
_PAIR_SECONDS = 1.8e-13
_HALF_CELL_SECONDS, _PLAIN_CELL_SECONDS = 3.5e-15, 1.8e-13  # for each column of a pair
# In the tree, besides the walk that the samples measure:
_TREE_START_SECONDS = 3e-3
_BUILD_ROW_SECONDS, _BUILD_CELL_SECONDS = 1e-7, 1e-8  # on one core
_LISTING_SECONDS = 7e-7  # for each query, on one core
_UNSHARED_SECONDS = 2.5e-7  # for each query, however many cores there are
_SHORT_WALK_SECONDS = 0.02  # More cores hardly shorten a walk of up to this.

_PROBED_CELL_SECONDS = 2e-8
_SMALL_SAMPLE, _LARGE_SAMPLE = 512, 4096
_PROBED_NEIGHBOURS = 16


def takes_gpu(indexed: IndexedRows, queries: Queries, only: Integers | None = None) -> bool:
    """Whether the GPU is to serve these queries. The choice goes into `indexed.details`."""
    settings = indexed.settings
    if settings.device != "cuda":
        return False
    if settings.traversal == "tree":
        indexed.record_cpu("the tree was asked for, and it runs on the CPU")
        return False
    projection, count = indexed.unrotated(queries), len(queries.rows if only is None else only)
    if settings.traversal == "auto" and _is_tree_quicker(indexed, projection, count):
        indexed.record_cpu("a search on the CPU was estimated to be quicker than the GPU")
        return False
    if indexed.details.get("device") != "cuda":
        is_free = settings.traversal == "auto"
        unit = "tensor cores" if suits_tensor_cores(projection) else "ordinary cores"
        indexed.details.update(
            algorithm="dense",
            reason="the GPU was estimated to be quicker" if is_free else "it was asked for",
            distinct_rows=len(indexed.distinct_rows),
            device="cuda",
            device_reason=f"every pair is compared on the GPU's {unit}",
        )
    return True


def _is_tree_quicker(indexed: IndexedRows, projection: Projection, queries: int) -> bool:
    spare = _gpu_seconds(indexed, projection, queries) - _least_tree_seconds(indexed, queries)
    if indexed.tree_query_seconds is None:
        rows, columns = indexed.distinct_rows.shape
        if spare < min(rows, _LARGE_SAMPLE) * columns * _PROBED_CELL_SECONDS:
            return False  # The tree could not win back the time that it takes to find out.
        indexed.tree_query_seconds = _query_seconds(indexed, projection)
    walk = queries * indexed.tree_query_seconds
    return max(walk / indexed.workers.count, min(walk, _SHORT_WALK_SECONDS)) < spare


def _gpu_seconds(indexed: IndexedRows, projection: Projection, queries: int) -> float:
    rows, columns = indexed.distinct_rows.shape
    # A search on one thread is usually one of several side by side, which share the device.
    turns = min(available_cores(), _MOST_WAITING) if indexed.workers.count == 1 else 1
    uploaded = queries if indexed.device_tables else max(rows, queries)
    cell = _HALF_CELL_SECONDS if suits_tensor_cores(projection) else _PLAIN_CELL_SECONDS
    query = _QUERY_SECONDS + rows * (_PAIR_SECONDS + columns * cell)
    return turns * _START_SECONDS + uploaded * columns * _UPLOAD_CELL_SECONDS + queries * query


def _least_tree_seconds(indexed: IndexedRows, queries: int) -> float:
    """If walking it were free."""
    rows, columns = indexed.distinct_rows.shape
    # Queries are arranged in a tree of their own, unless they are the rows.
    arranged = queries if indexed.has_tree else max(rows, queries)
    build = arranged * (_BUILD_ROW_SECONDS + columns * _BUILD_CELL_SECONDS)
    shared = (build + queries * _LISTING_SECONDS) / indexed.workers.count
    return _TREE_START_SECONDS + queries * _UNSHARED_SECONDS + shared


def _query_seconds(indexed: IndexedRows, projection: Projection) -> float:
    """What one query would cost in the tree of the whole table."""

    def in_sample(size: int) -> float:
        space = Space(projection, sample_of(indexed.distinct_rows, size), Workers(1))
        leaves = space.tree.leaves
        groups = leaves.part([len(leaves.values) // 3, 2 * len(leaves.values) // 3])
        collector = start_nearest(
            groups.members, groups.lengths, projection.direct[1], _PROBED_NEIGHBOURS, size, math.inf
        )
        return probe_seconds(space, groups, collector) / LANES

    rows, large = len(indexed.distinct_rows), in_sample(_LARGE_SAMPLE)
    if rows <= _LARGE_SAMPLE:
        return large
    growth = math.log(large / in_sample(_SMALL_SAMPLE), _LARGE_SAMPLE / _SMALL_SAMPLE)
    return float(large * (rows / _LARGE_SAMPLE) ** min(max(growth, 0), 1))
