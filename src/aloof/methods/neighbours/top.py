"""The rows farthest from their k-th neighbour, without finding most rows' neighbours.

A row is at least `cutoff` from its k-th neighbour just when at most k rows are nearer than that,
itself included. A count settles this for most rows after a few comparisons. So the search measures
some likely rows, takes a cutoff from them, and keeps the rows that a count cannot dismiss. While
those are many, it takes a higher cutoff from a sample of them, and counts again.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from aloof.engine import Index
from aloof.errors import AloofWarning
from aloof.methods.base import Fit
from aloof.methods.dataset import (
    Dataset,
    PerRow,
)
from aloof.methods.neighbours.knn import NearestNeighbours
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.options import option, require_choice, require_count
from aloof.stats.sampling import sample_of

_SAMPLE = 128


@dataclass(frozen=True)
class Farthest(NearestNeighbours):
    """`knn` for the `n` highest rows alone. Every other row scores 0 and has rank 0."""

    name = "top"
    scales_arrays = False
    searches_every_row = False

    aggregate: str = option("kth", "Score by the kth distance, or by the mean of the k.")
    n: int = option(10, "The number of rows to find.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("aggregate", self.aggregate, ("kth", "mean"))
        require_count("n", self.n)

    def usable_count(self, rows: int) -> int:
        if rows < self.n:
            warnings.warn(
                AloofWarning(
                    "all-rows-listed",
                    "There are only {rows:,} rows, so all of them are listed.",
                    rows=rows,
                ),
                stacklevel=2,
            )
        return min(self.n, rows)

    def row_seconds(self, width: int) -> float:
        return 6e-7

    def fit(self, data: Dataset[PerRow]) -> Fit[PerRow]:
        details = {"n_neighbors": self.usable_neighbors(len(data))}
        rows, distances = data.farthest(
            self.usable_count(len(data)), details["n_neighbors"], mean=self.aggregate == "mean"
        )
        scores = data.raise_scores(None, np.sort(rows), distances[np.argsort(rows)])
        return Fit(scores, 0.0, dict(details), details, ranked=rows)


class PrunedSearch:
    """With `mean`, rows are ranked by the mean of the k distances, which the k-th bounds."""

    def __init__(self, index: Index, n_neighbors: int, mean: bool = False) -> None:
        self._index, self._n_neighbors, self._mean = index, n_neighbors, mean
        self._distances = np.zeros(len(index.distinct_rows))
        self._is_known = index.copies > n_neighbors  # Their nearest rows are all copies.
        self.measured_count = 0

    def farthest(self, wanted: int) -> tuple[Integers, Floats]:
        """The rows and their distances, farthest first. Ties go by values, then by row."""
        index, cutoff = self._index, self._measure_all_above_a_cutoff(wanted)
        rows = np.flatnonzero((self._distances >= cutoff)[index.inverse])
        distinct_rows = index.inverse[rows]
        order = np.lexsort((distinct_rows, -self._distances[distinct_rows]))[:wanted]
        return rows[order], self._distances[distinct_rows[order]]

    def measure(self, distinct_rows: Integers) -> Floats:
        new = distinct_rows[~self._is_known[distinct_rows]]
        method = NearestNeighbours(aggregate="mean" if self._mean else "kth")
        queries = self._index.distinct_row_queries(new)
        self._distances[new] = method.run_stages(self._index, self._n_neighbors, queries, None)[
            "score"
        ]
        self._is_known[new] = True
        self.measured_count += len(new)
        return self._distances[distinct_rows]

    def _measure_all_above_a_cutoff(self, wanted: int) -> float:
        """Returns the cutoff, which at least `wanted` rows reach."""
        copies = self._index.copies
        # Each entry is a cutoff, and some distinct rows among which are all that reach it.
        narrowed = [(0.0, np.arange(len(copies)))]
        if len(copies) > _SAMPLE + 8 * wanted and (cutoff := self._sure_cutoff(wanted)):
            narrowed.append((cutoff, self._not_dismissed(narrowed[0][1], cutoff)))
        caution = 1
        while (cutoff := self._guess_cutoff(narrowed[-1][1], wanted, caution)) > narrowed[-1][0]:
            suspects = self._not_dismissed(narrowed[-1][1], cutoff)
            if copies[suspects].sum() >= wanted:
                narrowed.append((cutoff, suspects))
            else:
                caution *= 2
        # A mean, or a row that gaps leave without k neighbours, can pass the count and fall short.
        for cutoff, suspects in reversed(narrowed):
            if copies[suspects[self.measure(suspects) >= cutoff]].sum() >= wanted:
                break
        return cutoff

    def _sure_cutoff(self, wanted: int) -> float:
        """A distance that enough rows do reach, from those that look the most remote."""
        guesses = np.where(self._is_known, -1, self._index.guess_remoteness())
        count = _SAMPLE // 2 + 2 * wanted
        likely = np.sort(np.argpartition(guesses, -count)[-count:])
        return float(np.sort(self.measure(likely))[-wanted])

    def _guess_cutoff(self, suspects: Integers, wanted: int, caution: int) -> float:
        """A distance that enough of the suspects very likely reach; 0 if it would not pay."""
        expected = wanted * _SAMPLE / len(suspects)
        rank = int(caution * (expected + 2 * math.sqrt(expected) + 2))
        if len(suspects) <= 4 * _SAMPLE or rank > _SAMPLE // 6:
            return 0.0
        sample = np.sort(self.measure(sample_of(suspects, _SAMPLE)))[::-1]
        return max(float(sample[rank]), math.ulp(0))

    def _not_dismissed(self, suspects: Integers, cutoff: float) -> Integers:
        index = self._index
        queries = (
            None if len(suspects) == len(index.copies) else index.distinct_row_queries(suspects)
        )
        # Rounding can lift a mean a little above the largest of its terms.
        radius = math.nextafter(cutoff * (1 - 1e-9 * self._mean), 0)
        counts = index.count_within(radius, queries, self._n_neighbors + 1)
        return suspects[counts <= self._n_neighbors]
