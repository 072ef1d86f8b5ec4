"""Local outlier probabilities: a local density ratio, brought to a scale from 0 to 1."""

import math
from dataclasses import dataclass

import numpy as np

from aloof.engine import Index, Neighbourhoods
from aloof.methods.dataset import (
    Stage,
    StageNeeds,
    StageValues,
    State,
)
from aloof.methods.neighbours.base import NeighbourMethod, ratio_to_neighbours
from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel
from aloof.runtime.options import option, require_between
from aloof.stats.columns import ColumnStatistics, Term
from aloof.stats.ranking import Ranking

_CUT_SIGMAS = 5  # The ratios have a long tail: at 3, up to 2.5% of clean rows pass.


@dataclass(frozen=True)
class LocalOutlierProbability(NeighbourMethod):
    name = "loop"
    finds = "what lof finds, with a score from 0 to 1"
    cost = "one neighbour search"
    citation = "Kriegel, Kröger, Schubert and Zimek (2009)"

    fewest_rows_to_flag = _CUT_SIGMAS**2 + 1  # None of n values is over root n times their RMS.

    extent: float = option(3.0, "The paper's lambda. A larger one lowers every score.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("extent", self.extent, 0)

    @property
    def stage_needs(self) -> StageNeeds:
        return StageNeeds(neighbour_rows=False)

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        return {"spread": _standard_distance, "score": ratio_to_neighbours("spread")}

    def calibrate(self, scores: ColumnStatistics) -> State:
        excess = scores.average(Term.SQUARED, np.ones(1))[0]
        # Where all rows are spaced alike, rounding must not pass for a difference.
        return {"usual_excess": max(float(excess), 1e-9)}

    def finish(self, scores: Floats, state: State) -> Floats:
        probabilities = (scores - 1) / (self.extent * state["usual_excess"] * math.sqrt(2))
        _error_function(probabilities)
        return probabilities

    def threshold(self, scores: Ranking) -> float:
        return math.erf(_CUT_SIGMAS / (self.extent * math.sqrt(2)))

    def bounded_threshold(self, scores: Ranking) -> float:
        return self.threshold(scores)  # which follows the table's own spread already


def _standard_distance(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
    spreads = np.zeros(len(batch.queries))
    _root_mean_square(batch, spreads)
    return spreads


@kernel
def _root_mean_square(batch: Neighbourhoods, spreads: Floats) -> None:
    for query in range(len(spreads)):
        start, stop = batch.offsets[query], batch.offsets[query + 1]
        if stop == start or batch.distances[stop - 1] == 0:
            continue
        total, count, farthest = 0.0, 0, batch.distances[stop - 1]
        for entry in range(start, stop):
            rows, share = batch.rows_at(query, entry), batch.distances[entry] / farthest
            total += rows * share * share  # A square of the distance itself could overflow.
            count += rows
        spreads[query] = farthest * math.sqrt(total / count)


@kernel
def _error_function(values: Floats) -> None:
    for place in range(len(values)):
        values[place] = math.erf(values[place]) if values[place] > 0 else 0.0
