"""Distance-based outliers: rows with too few rows within a radius."""

import math
import warnings
from dataclasses import dataclass

from aloof.engine import Index
from aloof.engine.settings import COUNT_ALGORITHMS, TRAVERSALS
from aloof.errors import AloofError, AloofWarning
from aloof.messages import Message
from aloof.methods.base import ONE_MACHINE, Fit, Method
from aloof.methods.dataset import (
    Dataset,
    PerRow,
    Spacing,
    State,
)
from aloof.methods.neighbours.knn import NearestNeighbours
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
    picture = "cells"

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
                raise AloofError(
                    "fraction-and-max-count",
                    "`fraction` and `max_count` say the same thing. Give only one.",
                )
            if self.max_count == 0:
                raise AloofError(
                    "max-count-zero",
                    "A `max_count` of 0 can flag nothing, because each row counts itself. Use 1 "
                    "for rows that are alone within the radius.",
                )
            require_count("max_count", self.max_count)
        if self.buffer is not None and self.buffer != 100:
            require_between(Message("buffer", "`buffer`, a percentage,"), self.buffer, 0, 100)

    def count_limit(self, rows: int) -> int:
        """The most rows that an outlier can have within the radius: the papers' M."""
        if self.fraction is None:
            most = int(self.max_count or max(min(_USUAL_MAX_COUNT, rows // 20), 1))
            if most >= rows:
                warnings.warn(
                    AloofWarning(
                        "max-count-flags-all",
                        "A `max_count` of {most:,} flags all {rows:,} rows, whatever they are.",
                        most=most,
                        rows=rows,
                    ),
                    stacklevel=2,
                )
            return most
        if most := rows - count_of_share(self.fraction, rows):
            return most
        raise AloofError(
            "fraction-allows-none",
            "With {rows:,} rows, a `fraction` of {fraction} allows 0 rows within the radius. That "
            "can flag nothing, because each row counts itself. Lower `fraction`, or use a "
            "`max_count` of 1 instead.",
            rows=rows,
            fraction=self.fraction,
        )

    def why_whole_table(self, on_cluster: bool) -> Message | None:
        return ONE_MACHINE if on_cluster and self.buffer else None

    def fit(self, data: Dataset[PerRow]) -> Fit[PerRow]:
        most = self.count_limit(len(data))
        radius = float(self.radius or self._derive_radius(data.spacing(), most))
        state = {"radius": radius, "max_count": most}
        return Fit(data.count_within(radius, most, self.buffer), 0.0, state, dict(state))

    def score(self, index: Index, state: State, rows: Floats) -> Floats:
        most = state["max_count"]
        others = index.count_within(state["radius"], index.new_queries(rows), most)
        return scores_of(others, most, counted=0)

    def _derive_radius(self, spacing: Spacing, most: int) -> float:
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


def scores_of(counts: Integers, most: int, counted: int = 1) -> Floats:
    """From 1 for a row that is alone to 0 for one with enough company.

    `counted` is 1 if a row's count includes itself. None passes `most + counted`.
    """
    return (most + counted - counts) / most
