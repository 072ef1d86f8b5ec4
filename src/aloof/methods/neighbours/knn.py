"""The distance to the k-th nearest row, or the mean distance to the k nearest."""

from collections.abc import Callable
from dataclasses import dataclass

from aloof.engine import Index, Neighbourhoods, Queries, neighbour_distances
from aloof.methods.dataset import (
    Stage,
    StageNeeds,
    StageValues,
)
from aloof.methods.neighbours.base import NeighbourMethod
from aloof.runtime.arrays import Floats
from aloof.runtime.options import option, require_choice
from aloof.stats.fence import cosine_odds, fence, from_cosine_odds, quantiles
from aloof.stats.ranking import Ranking


@dataclass(frozen=True)
class NearestNeighbours(NeighbourMethod):
    name = "knn"
    finds = "rows far from all others"
    cost = "one neighbour search"
    citation = "Ramaswamy, Rastogi and Shim (2000); the mean: Angiulli and Pizzuti (2002)"

    aggregate: str = option("kth", "Score by the kth distance, or by the mean or median of the k.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("aggregate", self.aggregate, ("kth", "mean", "median"))

    @property
    def stage_needs(self) -> StageNeeds:
        return StageNeeds(
            neighbour_rows=False, ties=False, only_kth_distance=self.aggregate == "kth"
        )

    def row_bytes(self) -> int:
        return 0  # Its one stage needs no neighbours kept.

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        def score(batch: Neighbourhoods, own: StageValues, fitted: StageValues) -> Floats:
            if self.aggregate == "median":
                lower = neighbour_distances(batch, (n_neighbors + 1) // 2)
                return lower / 2 + neighbour_distances(batch, n_neighbors // 2 + 1) / 2
            return neighbour_distances(batch, n_neighbors, mean=self.aggregate == "mean")

        return {"score": score}

    def run_stages(
        self, index: Index, n_neighbors: int, queries: Queries | None, fitted: StageValues | None
    ) -> dict[str, Floats]:
        if self.aggregate == "kth":  # The engine finds this without listing the neighbours.
            return {"score": index.kth_distances(n_neighbors, queries)}
        return super().run_stages(index, n_neighbors, queries, fitted)

    def threshold(self, scores: Ranking) -> float:
        return self._fence(scores, float)

    def bounded_threshold(self, scores: Ranking) -> float:
        return from_cosine_odds(float(self._fence(scores, cosine_odds)))

    def _fence(self, scores: Ranking, stretch: Callable[[float], float]) -> float:
        """Far above the median on a log scale, by a spread that outliers do not widen."""
        positive, count = scores.around(0.0).above, len(scores)
        if positive <= max(1, count // 100):
            return 0.0  # Nearly every row has k copies, so the few that don't are odd.
        first = 0 if 2 * positive > count + 1 else count - positive
        median, next_up, high = map(stretch, quantiles(scores, 0.5, 0.55, 0.9, first=first))
        # On a grid many distances are equal, and the edges reach twice as far.
        on_grid = positive < count or next_up <= median * (1 + 1e-6)
        return max(fence(median, high), median * (2 + 1e-6) * on_grid)
