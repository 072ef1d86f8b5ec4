"""How the default detector compares points: by distance, and by the *kinds* of their cells."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from aloof.engine import Index, SearchSettings
from aloof.engine.distance import ColumnKind, Metric
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import inline, kernel
from aloof.stats.robust_scaler import Ruler
from aloof.stats.weighted_sample import quantile

SMALLEST_KIND = 5  # Fewer rows than this say nothing of what is usual for their kind.


@dataclass(frozen=True, eq=False)
class Geometry:
    metric: Metric
    search: SearchSettings  # with one thread, since the threads each take a piece of the table
    usual_cells: int  # how many cells the median row has filled
    nominal: Flags
    has_nominal: bool
    kind_edges: Integers  # the number of each column's first kind, and lastly how many there are

    @staticmethod
    def of(
        ruler: Ruler, weights: Floats, order: float, usual_cells: int, search: SearchSettings
    ) -> "Geometry":
        columns = (tuple(part.tolist()) for part in (ruler.nominal, ruler.level_counts, weights))
        return _geometry(*columns, order, usual_cells, search)

    def index(self, points: Floats) -> Index:
        return Index(points, self.metric, self.search)

    def usual_by_kind(self, points: Floats, values: Floats, share: float) -> Floats:
        """A quantile of the values at the cells of each kind; NaN for a kind that has too few."""
        usual = np.empty(self.kind_edges[-1])
        scratch = np.zeros(len(usual), int), np.empty(len(points))
        _usual_by_kind(self.nominal, self.kind_edges, points, values, share, *scratch, usual)
        return usual


@lru_cache(16)  # Thousands of small groups share one, and the engine's work on its metric.
def _geometry(
    is_nominal: tuple[bool, ...],
    level_counts: tuple[int, ...],
    weights: tuple[float, ...],
    order: float,
    usual_cells: int,
    search: SearchSettings,
) -> Geometry:
    nominal, counts = np.array(is_nominal, bool), np.full(len(is_nominal), 3)
    counts[nominal] = np.array(level_counts, int) + 2  # with the rare levels, and the gaps
    kinds = np.where(nominal, ColumnKind.NOMINAL.value, ColumnKind.NUMERIC.value)
    metric = Metric("minkowski", np.array(weights, float), order, kinds)
    edges = np.concatenate([[0], np.cumsum(counts)])
    return Geometry(metric, replace(search, threads=1), usual_cells, nominal, any(nominal), edges)


def filled_cells(points: Floats) -> Floats:
    return points.shape[1] - np.isnan(points).sum(axis=1, dtype=float)


@inline
def kind_of(value: float, column: int, nominal: Flags, edges: Integers) -> int:
    """A cell's level, or whether it is below, at or above the median."""
    if not nominal[column]:
        return int(edges[column] + (value > 0) + (value >= 0))
    return int(edges[column + 1] - 1 if math.isnan(value) else edges[column] + int(value))


@kernel
def _usual_by_kind(
    nominal: Flags,
    edges: Integers,
    points: Floats,
    values: Floats,
    share: float,
    ends: Integers,
    by_kind: Floats,
    usual: Floats,
) -> None:
    for column in range(len(nominal)):
        # A counting sort. `ends` holds each kind's count, then its start, and at last its end.
        for row in range(len(points)):
            kind = kind_of(points[row, column], column, nominal, edges)
            ends[kind] += not math.isnan(values[row, column])
        start = 0
        for kind in range(edges[column], edges[column + 1]):
            ends[kind], start = start, start + ends[kind]
        for row in range(len(points)):
            if not math.isnan(values[row, column]):
                kind = kind_of(points[row, column], column, nominal, edges)
                by_kind[ends[kind]] = values[row, column]
                ends[kind] += 1
        start = 0
        for kind in range(edges[column], edges[column + 1]):
            own, start = by_kind[start : ends[kind]], ends[kind]
            usual[kind] = quantile(own, share) if len(own) >= SMALLEST_KIND else math.nan
