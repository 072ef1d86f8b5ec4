"""What `auto` does with embeddings, whose single columns mean nothing.

A row scores by the worse of two signs, both measured against a bounded sample of distinct rows:

- Its Mahalanobis distance from the core of the sample. A text on another subject leans along
  directions that the corpus never uses, which shows more clearly than in any one distance.
- Its cosine distance to its k-th nearest row, which also finds a row between two subjects.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods.base import Learned, RowMethod
from aloof.methods.dataset import Context, Dataset, Scorer, State
from aloof.methods.neighbours.lof import k_distance
from aloof.methods.sampling import draw_sample
from aloof.runtime.arrays import Floats
from aloof.runtime.threads import serial_blas
from aloof.stats.ellipsoid import Ellipsoid
from aloof.stats.fence import cosine_odds

MOST_COLUMNS = 4096
_SAMPLE_ROWS, _NEIGHBOURS = 4096, 20
_RIDGE = 0.3  # of the mean variance, since a sample cannot show how thin the thinnest axes are
# A spread is the step from a sign's median to its 90th percentile.
_CUT_SPREADS, _CORE_SPREADS = np.array([2.55, 3.1]), 2.2
_LEAST_SPREAD = 0.01  # as a share of the median


@dataclass(frozen=True)
class Vectors(RowMethod):
    name = "vectors"
    finds = "embeddings that stray from the subjects of the rest"
    cost = "linear: each row meets a bounded sample"
    citation = "our own blend"

    takes_categories = False
    takes_gaps = False
    fewest_rows_to_flag = 11  # Fewer show nothing of the usual spread.

    def rows_to_learn(self, rows: float, width: int) -> float:
        return min(rows, _SAMPLE_ROWS)

    def row_seconds(self, width: int) -> float:
        return 5e-11 * width * (_SAMPLE_ROWS + 2 * width)

    def learn(self, data: Dataset[Any]) -> Learned:
        context = data.context
        if context.metric.family != "cosine":
            raise AloofError(
                "vectors-metric",
                "auto compares vectors by cosine distance. Leave `metric` out, or use knn.",
            )
        if len(context.columns) > MOST_COLUMNS:
            raise AloofError(
                "vectors-too-long",
                "auto takes vectors of at most {most:,} numbers, and these have {length:,}. Use "
                "knn.",
                most=MOST_COLUMNS,
                length=len(context.columns),
            )
        sample = Index(draw_sample(data, _SAMPLE_ROWS).rows, context.metric, context.search)
        directions = sample.distinct_rows
        n_neighbors = min(_NEIGHBOURS, max(len(directions) // 2, 1))
        remoteness = sample.nearest(n_neighbors).map(lambda batch: k_distance(batch, {}, {}))
        state: State = {"directions": directions, "n_neighbors": n_neighbors}
        # Like strays would vouch for each other, so the core begins without the remotest tenth.
        # It then takes back all that are not far from it, or a minor subject would stay odd.
        is_core = remoteness <= np.quantile(remoteness, 0.9, method="lower")
        for _ in range(2):
            centre, whitening = _ridged_ellipsoid(directions[is_core])
            state |= {"is_core": is_core, "centre": centre, "whitening": whitening}
            signs = _Signs(state, context).measure(directions, remoteness)
            medians, spreads = _medians_and_spreads(signs)
            is_core = signs[:, 0] <= medians[0] + _CORE_SPREADS * spreads[0]

        medians, spreads = _medians_and_spreads(signs[is_core])
        if len(directions) < self.fewest_rows_to_flag:
            spreads = np.maximum(spreads, signs.max(axis=0) - medians)
        state |= {"medians": medians, "spans": _CUT_SPREADS * spreads}
        return Learned(state, 1.0, {"reference_rows": len(directions)})

    def scorer(self, state: State, context: Context) -> Scorer:
        signs, medians, spans = _Signs(state, context), state["medians"], state["spans"]
        if not medians.shape == spans.shape == (2,):
            raise ValueError("its arrays do not fit together")

        def score(rows: Floats) -> Floats:
            return ((signs.measure(context.metric.place(rows)) - medians) / spans).max(axis=1)

        return score


def _medians_and_spreads(signs: Floats) -> tuple[Floats, Floats]:
    medians, highs = np.quantile(signs, [0.5, 0.9], axis=0)
    # The second sign is a logarithm, so its floor is a share already.
    return medians, np.maximum(highs - medians, _LEAST_SPREAD * np.array([medians[0] or 1, 1]))


def _ridged_ellipsoid(core: Floats) -> tuple[Floats, Floats]:
    """The centre, and the whitening by the rows' sums of squares, not their means."""
    centre, width = core.mean(axis=0), core.shape[1]
    with serial_blas():
        scatter = (core - centre).T @ (core - centre)
        scatter += np.eye(width) * (_RIDGE * np.trace(scatter) / width or 1.0)
        return centre, np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(scatter)).T)


class _Signs:
    def __init__(self, state: State, context: Context) -> None:
        directions, width = state["directions"], len(context.columns)
        self._is_core, self._n_neighbors = state["is_core"], int(state["n_neighbors"])
        self._ellipsoid = Ellipsoid(state["centre"], state["whitening"], width)
        if directions.shape != (len(self._is_core), width) or not self._ellipsoid.fits(width):
            raise ValueError("its arrays do not fit together")
        # They have length 1 already, and placing them again would change their last digits.
        self._index = Index(directions, Metric.minkowski(width), context.search)

    def measure(self, directions: Floats, remoteness: Floats | None = None) -> Floats:
        """The two signs of each row. One that is in the sample is measured as if it were not."""
        index = self._index
        if remoteness is None:
            graph = index.nearest(self._n_neighbors, index.new_queries(directions))
            remoteness = graph.map(lambda batch: k_distance(batch, {}, {})) ** 2 / 2
        squares = self._ellipsoid.distances(directions, index.workers) ** 2
        # Sherman and Morrison's formula takes a row out of the mean and the sums of squares.
        is_core = np.append(self._is_core, False)[index.find(directions)]
        count = int(self._is_core.sum())
        gain = count / max(count - 1, 1)
        squares[is_core] *= gain**2 / (1 - gain * squares[is_core])
        odds = cosine_odds(np.maximum(remoteness, math.ulp(1.0)))
        return np.column_stack([np.sqrt(squares), np.log(odds)])
