"""The connectivity-based outlier factor: how loosely a row is chained to its neighbours."""

import math
from dataclasses import dataclass

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.engine.distance.exact import Exact, distance
from aloof.methods.dataset import (
    Stage,
    StageValues,
)
from aloof.methods.neighbours.base import NeighbourMethod, ratio_to_neighbours
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import LANES, first_lane, leading_lanes, load
from aloof.stats.fence import at_least_the_fence
from aloof.stats.ranking import Ranking


@dataclass(frozen=True)
class ConnectivityOutlierFactor(NeighbourMethod):
    name = "cof"
    finds = "rows beside a thin pattern, such as a line, that is no denser than they are"
    cost = "one neighbour search, and the distances among each row's neighbours"
    citation = "Tang, Chen, Fu and Cheung (2002)"

    def row_seconds(self, width: int) -> float:
        return super().row_seconds(width) + 1.5e-10 * self.n_neighbors**2 * (width + 8)

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        def chaining(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
            averages, longest = np.empty(len(batch.queries)), np.diff(batch.offsets).max(initial=0)
            scratch = np.empty(longest, np.int32), np.zeros(longest + LANES)
            _chain(batch, index.exact, index.distinct_rows, *scratch, averages)
            return averages

        return {"chaining": chaining, "score": ratio_to_neighbours("chaining")}

    def threshold(self, scores: Ranking) -> float:
        return at_least_the_fence(1.75, scores)


@kernel
def _chain(
    batch: Neighbourhoods,
    exact: Exact,
    distinct_rows: Floats,
    waiting: Integers,
    gaps: Floats,
    averages: Floats,
) -> None:
    """The average chaining distance: grow a spanning tree from the query, always by the shortest
    link, and average the links with weights that fall in equal steps."""
    for query in range(len(averages)):
        start, own, rows = batch.offsets[query], batch.own[query], 0
        left = batch.offsets[query + 1] - start
        for place in range(left):
            waiting[place] = batch.neighbours[start + place]
            gaps[place] = batch.distances[start + place]
            rows += batch.rows_at(query, start + place)
        total, weight, next_place = 0.0, rows, 0
        while left:
            joined = waiting[next_place]
            total += weight * gaps[next_place]
            weight -= batch.copies[joined] - (joined == own)  # Copies follow by links of length 0.
            left -= 1
            waiting[next_place], gaps[next_place] = waiting[left], gaps[left]
            shortest = math.inf
            for place in range(left):
                link = distance(exact, distinct_rows, joined, distinct_rows, waiting[place])
                gaps[place] = min(gaps[place], link)
                shortest = min(shortest, gaps[place])
            next_place = _earliest_at(shortest, gaps, waiting, left)
        averages[query] = 2 * total / max(rows * (rows + 1), 1)


@inline
def _earliest_at(gap: float, gaps: Floats, waiting: Integers, count: int) -> int:
    """The place of the first distinct row that has this gap.

    Tracking it while the gaps are updated would mispredict several branches at every step.
    """
    found = -1
    for first in range(0, count, LANES):
        tied = (load(gaps, first) <= gap) & leading_lanes(count - first)
        while tied:
            place = first + first_lane(tied)
            if found < 0 or waiting[place] < waiting[found]:
                found = place
            tied &= tied - 1
    return found
