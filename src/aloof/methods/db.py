"""Distance-based outliers: rows with too few rows within a radius."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from aloof.engine import Index
from aloof.engine.settings import COUNT_ALGORITHMS, TRAVERSALS
from aloof.errors import AloofError, AloofWarning
from aloof.methods.base import Fit, Method, State
from aloof.methods.neighbours.knn import NearestNeighbours
from aloof.methods.neighbours.lof import k_distance
from aloof.methods.neighbours.top import PrunedSearch
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import option, require_between, require_count
from aloof.stats.ranking import Ranking
from aloof.stats.sampling import sample_positions
from aloof.stats.thresholds import Cut, count_of_share

_USUAL_MAX_COUNT = 20
_SAMPLE_ROWS = 1000
_MOST_NEIGHBOURS = 256  # For more, a radius is derived from every so-manyth row.


@dataclass(frozen=True)
class DistanceBased(Method):
    name = "db"
    finds = "rows with too few others within a radius"
    cost = "close to one pass over the rows; only the outliers meet every row"
    citation = "Knorr and Ng (1998)"
    algorithms = (*TRAVERSALS, *COUNT_ALGORITHMS)

    radius: float | None = option(
        None, "Count the rows within this distance, after scaling. By default, from the data."
    )
    fraction: float | None = option(
        None, "Flag a row if at least this share of the rows is beyond the radius."
    )
    max_count: int | None = option(
        None,
        "Instead of fraction: flag a row if at most this many rows, itself included, are within "
        f"the radius. By default {_USUAL_MAX_COUNT}, or a twentieth of a small table.",
    )
    buffer: float | None = option(
        None, "The percentage of the rows that the nested loop holds at a time. By default all."
    )
    # Most scores are 0, so a cut by rank can only be met by choosing the radius to suit it.
    top: int | None = option(None, "Flag this many rows. A radius left out is chosen to suit.")
    contamination: float | None = option(
        None, "Flag this share of the rows. A radius left out is chosen to suit."
    )

    def __post_init__(self) -> None:
        if self.radius is not None:
            require_between("radius", self.radius, 0)
        if self.fraction is not None:
            require_between("fraction", self.fraction, 0, 1)
        if self.max_count is not None:
            if self.fraction is not None:
                raise AloofError("fraction and max_count say the same thing. Give only one.")
            if self.max_count == 0:
                raise AloofError(
                    "A max_count of 0 can flag nothing, because each row counts itself. Use 1 for "
                    "rows that are alone within the radius."
                )
            require_count("max_count", self.max_count)
        if self.buffer is not None and self.buffer != 100:
            require_between("buffer, a percentage,", self.buffer, 0, 100)

    def count_limit(self, rows: int) -> int:
        """The most rows that an outlier can have within the radius: the papers' M."""
        if self.fraction is None:
            most = int(self.max_count or max(min(_USUAL_MAX_COUNT, rows // 20), 1))
            if most >= rows:
                message = f"A max_count of {most:,} flags all {rows:,} rows, whatever they are."
                warnings.warn(message, AloofWarning, stacklevel=2)
            return most
        if most := rows - count_of_share(self.fraction, rows):
            return most
        raise AloofError(
            f"With {rows:,} rows, a fraction of {self.fraction} allows 0 rows within the radius. "
            "That can flag nothing, because each row counts itself. Lower fraction, or use a "
            "max_count of 1 instead."
        )

    def settle(self, spacing: "Spacing") -> dict[str, Any]:
        """The radius and the papers' M, for a table."""
        most = self.count_limit(spacing.row_count)
        radius = self._derive_radius(spacing, most) if self.radius is None else float(self.radius)
        return {"radius": radius, "max_count": most}

    def fit(self, index: Index) -> Fit:
        settled = self.settle(_IndexSpacing(index))
        counts = index.count_rows(settled["radius"], settled["max_count"] + 1, self.buffer)
        return Fit(scores_of(counts, settled["max_count"]), 0.0, settled, dict(settled))

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        most = state["max_count"]
        others = index.count_within(state["radius"], index.new_queries(rows), most)
        return scores_of(others, most, counted=0)

    def _derive_radius(self, spacing: "Spacing", most: int) -> float:
        """A row is flagged just when its `most`-th neighbour is beyond the radius."""
        asked = self.top or Cut(contamination=self.contamination).count(spacing.row_count)
        step = -(-most // _MOST_NEIGHBOURS)
        spacing = spacing.thinned(step) if step > 1 else spacing
        rows = spacing.row_count
        neighbour = max(min(most // step, rows - 1), 1)
        if asked:
            radius = spacing.largest(neighbour, min(asked // step + 1, rows))
        else:
            distances = spacing.at(neighbour, sample_positions(rows, _SAMPLE_ROWS))
            radius = NearestNeighbours().threshold(Ranking(distances))
        # Where nearly every row has enough copies, a radius that only copies meet.
        return radius if 0 < radius < math.inf else spacing.smallest() / 2 or 1.0


class Spacing(Protocol):
    """What it takes to derive a radius from a table, in memory or not.

    A row's *distance* is that to its `neighbour`-th nearest row. Rows are in order of their values.
    """

    @property
    def row_count(self) -> int: ...

    def thinned(self, step: int) -> "Spacing":
        """Every `step`-th row, as a table of its own."""

    def largest(self, neighbour: int, place: int) -> float:
        """The `place`-th largest distance."""

    def at(self, neighbour: int, positions: Integers) -> Floats:
        """The distances of these rows."""

    def smallest(self) -> float:
        """The least distance above 0 between any two rows, or 0 if there is none."""


class _IndexSpacing:
    def __init__(self, index: Index) -> None:
        self._index, self.row_count = index, len(index.rows)

    def thinned(self, step: int) -> Spacing:
        index = self._index
        rows = index.rows[np.argsort(index.inverse)[::step]]
        return _IndexSpacing(Index(rows, index.metric, index.settings))

    def largest(self, neighbour: int, place: int) -> float:
        return float(PrunedSearch(self._index, neighbour).farthest(place)[1][-1])

    def at(self, neighbour: int, positions: Integers) -> Floats:
        distinct_rows = np.searchsorted(np.cumsum(self._index.copies), positions, "right")
        return PrunedSearch(self._index, neighbour).measure(distinct_rows)

    def smallest(self) -> float:
        distances = self._index.nearest(1).map(lambda batch: k_distance(batch, {}, {}))
        return float(distances[distances > 0].min()) if distances.any() else 0.0


def scores_of(counts: Integers, most: int, counted: int = 1) -> Floats:
    """From 1 for a row that is alone to 0 for one with enough company.

    `counted` is 1 if a row's count includes itself. None passes `most + counted`.
    """
    return (most + counted - counts) / most
