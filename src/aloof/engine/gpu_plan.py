"""Chooses between the GPU and the CPU's tree, without building the tree.

The GPU compares every pair, so the tree wins on a long table with few independent columns. Trees of
two small samples show how its work grows with the rows. The GPU's costs are rough estimates for an
H100, from its rates of arithmetic. A wrong choice costs time, and never changes an answer.
"""

import math

from aloof.arrays import Integers
from aloof.collectors.nearest import start_nearest
from aloof.engine.catalogue import Catalogue
from aloof.engine.planner import probe_seconds
from aloof.engine.space import Space
from aloof.gpu.bounds import suits_tensor_cores
from aloof.metrics.projection import Projection
from aloof.search.neighbourhoods import Queries
from aloof.search.sampling import sample_of
from aloof.simd import LANES
from aloof.threads import Workers

_START_SECONDS = 1e-3  # launches, and waiting for small copies
_PAIR_SECONDS = 5e-13
_HALF_CELL_SECONDS, _PLAIN_CELL_SECONDS = 1e-14, 2e-13  # for each column of a pair
_BUILD_ROW_SECONDS, _BUILD_CELL_SECONDS = 1e-7, 1e-8  # of a tree, on one core
_SMALL_SAMPLE, _LARGE_SAMPLE = 512, 4096
_PROBED_NEIGHBOURS = 16


def takes_gpu(catalogue: Catalogue, queries: Queries, only: Integers | None = None) -> bool:
    """Whether the GPU is to serve these queries. The choice goes into `catalogue.details`."""
    settings = catalogue.settings
    if settings.device != "cuda":
        return False
    if settings.traversal == "tree":
        catalogue.record_cpu("the tree was asked for, and it runs on the CPU")
        return False
    projection, count = catalogue.unrotated(queries), len(queries.rows if only is None else only)
    if settings.traversal == "auto" and _is_tree_quicker(catalogue, projection, count):
        catalogue.record_cpu("a search on the CPU was estimated to be quicker than the GPU")
        return False
    if catalogue.details.get("device") != "cuda":
        is_free = settings.traversal == "auto"
        unit = "tensor cores" if suits_tensor_cores(projection) else "ordinary cores"
        catalogue.details.update(
            algorithm="dense",
            reason="the GPU was estimated to be quicker" if is_free else "it was asked for",
            distinct_rows=len(catalogue.locations),
            device="cuda",
            device_reason=f"every pair is compared on the GPU's {unit}",
        )
    return True


def _is_tree_quicker(catalogue: Catalogue, projection: Projection, queries: int) -> bool:
    (rows, columns), threads = catalogue.locations.shape, catalogue.workers.count
    cell = _HALF_CELL_SECONDS if suits_tensor_cores(projection) else _PLAIN_CELL_SECONDS
    gpu = _START_SECONDS + queries * rows * (_PAIR_SECONDS + columns * cell)
    # Queries are arranged in a tree of their own, unless they are the rows.
    build = max(rows, queries) * (_BUILD_ROW_SECONDS + columns * _BUILD_CELL_SECONDS) / threads
    if gpu < build:
        return False
    if catalogue.tree_query_seconds is None:
        catalogue.tree_query_seconds = _query_seconds(catalogue, projection)
    return build + queries * catalogue.tree_query_seconds / threads < gpu


def _query_seconds(catalogue: Catalogue, projection: Projection) -> float:
    """What one query would cost in the tree of the whole table."""

    def in_sample(size: int) -> float:
        space = Space(projection, sample_of(catalogue.locations, size), Workers(1))
        leaves = space.tree.leaves
        groups = leaves.part([len(leaves.values) // 3, 2 * len(leaves.values) // 3])
        collector = start_nearest(
            groups.members, groups.lengths, projection.direct[1], _PROBED_NEIGHBOURS, size, math.inf
        )
        return probe_seconds(space, groups, collector) / LANES

    rows, large = len(catalogue.locations), in_sample(_LARGE_SAMPLE)
    if rows <= _LARGE_SAMPLE:
        return large
    growth = math.log(large / in_sample(_SMALL_SAMPLE), _LARGE_SAMPLE / _SMALL_SAMPLE)
    return float(large * (rows / _LARGE_SAMPLE) ** min(max(growth, 0), 1))
