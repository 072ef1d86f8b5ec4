"""The local outlier factor: how much sparser a row's surroundings are than its neighbours'."""

from dataclasses import dataclass

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.methods.dataset import (
    Stage,
    StageNeeds,
    StageValues,
)
from aloof.methods.neighbours.base import NeighbourMethod
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.simd import element
from aloof.stats.fence import at_least_the_fence
from aloof.stats.ranking import Ranking


@dataclass(frozen=True)
class LocalOutlierFactor(NeighbourMethod):
    name = "lof"
    finds = "rows in a sparser place than their neighbours, however dense the cluster"
    cost = "one neighbour search"
    citation = "Breunig, Kriegel, Ng and Sander (2000)"

    @property
    def stage_needs(self) -> StageNeeds:
        return StageNeeds(neighbour_rows=False)

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        return {"k_distance": k_distance, "mean_reach": _mean_reach, "score": _factor}

    def threshold(self, scores: Ranking) -> float:
        return 2.0

    def threshold_among_gaps(self, scores: Ranking) -> float:
        """Rows with few cells lie far closer together, which raises the scores of all near them."""
        return at_least_the_fence(self.threshold(scores), scores)


def k_distance(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
    """The distance to the farthest neighbour; 0 for a query that has none."""
    distances = np.zeros(len(batch.queries))
    ends = batch.offsets[1:]
    has_neighbours = ends > batch.offsets[:-1]
    distances[has_neighbours] = batch.distances[ends[has_neighbours] - 1]
    return distances


def _mean_reach(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
    """The inverse of the local reachability density."""
    means = np.empty(len(batch.queries))
    _average_reach(batch, fitted["k_distance"], means)
    return means


def _factor(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
    factors = np.empty(len(batch.queries))
    _average_ratio(batch, own["mean_reach"], fitted["mean_reach"], factors)
    return factors


@kernel
def _average_reach(batch: Neighbourhoods, k_distances: Floats, means: Floats) -> None:
    for query in range(len(means)):
        total, count = 0.0, 0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            rows, floor = batch.rows_at(query, entry), element(k_distances, batch.neighbours[entry])
            total += rows * max(floor, batch.distances[entry])
            count += rows
        means[query] = total / max(count, 1)


@kernel
def _average_ratio(
    batch: Neighbourhoods, own_reach: Floats, fitted_reach: Floats, factors: Floats
) -> None:
    for query in range(len(factors)):
        total, count, reach = 0.0, 0, own_reach[batch.queries[query]]
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            rows, theirs = (
                batch.rows_at(query, entry),
                element(fitted_reach, batch.neighbours[entry]),
            )
            # A reach is 0 only where there is no second distinct row to give a scale.
            total += rows * (reach / theirs if theirs > 0 else 1.0)
            count += rows
        factors[query] = total / count if count else 1.0
