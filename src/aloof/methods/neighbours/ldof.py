"""The local distance-based outlier factor: how far a row lies outside its neighbours' cloud."""

import math
from dataclasses import dataclass

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.engine.distance.exact import Exact, distance
from aloof.methods.dataset import (
    Stage,
    StageValues,
)
from aloof.methods.neighbours.base import NeighbourMethod
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.options import require_count
from aloof.stats.fence import at_least_the_fence
from aloof.stats.ranking import Ranking


@dataclass(frozen=True)
class LocalDistanceOutlierFactor(NeighbourMethod):
    name = "ldof"
    finds = "rows outside the cloud of their own neighbours, in scattered data"
    cost = "one neighbour search, and the distances among each row's neighbours"
    citation = "Zhang, Hutter and Jin (2009)"

    def __post_init__(self) -> None:
        require_count("n_neighbors", self.n_neighbors, minimum=2)  # One neighbour has no extent.

    def row_seconds(self, width: int) -> float:
        return super().row_seconds(width) + 1.5e-10 * self.n_neighbors**2 * (width + 8)

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        def score(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
            factors = np.empty(len(batch.queries))
            _compare(batch, index.exact, index.distinct_rows, factors)
            return factors

        return {"score": score}

    def threshold(self, scores: Ranking) -> float:
        return at_least_the_fence(1.5, scores)


@kernel
def _compare(batch: Neighbourhoods, exact: Exact, distinct_rows: Floats, factors: Floats) -> None:
    """The mean distance to the neighbours, over the mean distance between two of them."""
    for query in range(len(factors)):
        start = batch.offsets[query]
        outer = inner = count = pairs = 0.0
        for entry in range(start, batch.offsets[query + 1]):
            rows, distinct_row = float(batch.rows_at(query, entry)), batch.neighbours[entry]
            outer += rows * batch.distances[entry]
            count += rows
            pairs += rows * (rows - 1) / 2
            for other in range(start, entry):
                length = distance(
                    exact, distinct_rows, distinct_row, distinct_rows, batch.neighbours[other]
                )
                if length < math.inf:  # With gaps, two neighbours may share no column.
                    between = rows * batch.rows_at(query, other)
                    inner += between * length
                    pairs += between
        # Neighbours at one distinct row give no scale.
        factors[query] = outer / count / (inner / pairs) if inner > 0 else 1.0
