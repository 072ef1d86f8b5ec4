"""Finds each distinct row's nearest one among those that are ranked before it."""

import math

import numpy as np

from aloof.engine.distance.exact import distance_table
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.queries.nearest import NearestSearch
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.runtime.arrays import Floats, Integers

_FEW_DIFFERENCES = 2**17  # Up to here, measuring every pair is quicker than starting a search.


def nearest_outranking(
    indexed: IndexedRows, ranks: Integers, only: Integers | None
) -> tuple[Integers, Floats]:
    distinct_rows, by_rank = indexed.distinct_rows, np.empty(len(ranks), np.int32)
    by_rank[ranks] = np.arange(len(ranks))
    parents, distances = np.full(len(ranks), -1), np.full(len(ranks), math.inf)

    asked = by_rank if only is None else only
    if indexed.settings.algorithm == "auto" and len(asked) * distinct_rows.size <= _FEW_DIFFERENCES:
        table = distance_table(indexed.exact, distinct_rows[asked], distinct_rows[by_rank])
        np.copyto(
            table, math.inf, where=ranks[asked, None] <= np.arange(len(ranks), dtype=np.int32)
        )
        nearest = table.argmin(axis=1)
        distances[asked] = lengths = table[np.arange(len(asked)), nearest]
        parents[asked] = np.where(lengths < math.inf, by_rank[nearest], -1)
        return parents, distances

    def consume(batch: Neighbourhoods) -> None:
        sizes = np.diff(batch.offsets)
        starts, queries = batch.offsets[:-1][sizes > 0], batch.queries[sizes > 0]
        distances[queries] = nearest = batch.distances[starts]
        is_tied = batch.distances == np.repeat(nearest, sizes[sizes > 0])
        tied_ranks = np.where(is_tied, ranks[batch.neighbours], len(ranks))
        parents[queries] = by_rank[np.minimum.reduceat(tied_ranks, starts)]

    # As new rows, so that their own copies are left out.
    queries = Queries(distinct_rows, np.full(len(ranks), -1, np.int32))
    NearestSearch(indexed, queries, consume, wanted=1, ranks=ranks).run(only)
    return parents, distances
