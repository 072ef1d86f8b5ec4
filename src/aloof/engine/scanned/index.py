"""Answers the questions of a `NeighbourIndex` from any source of shortlists."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distance.exact import Exact
from aloof.engine.queries.graph import Consumer, Graph
from aloof.engine.scanned.rows import MatrixRows
from aloof.engine.search.decider import LARGEST_BATCH, Decider
from aloof.engine.search.neighbourhoods import Queries
from aloof.engine.search.retries import EVERY_ROW
from aloof.engine.search.shortlists import DistinctRows, ShortlistSource
from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers, serial_blas, slices

_STEP_QUERIES = 32  # A source may hold a number for each of these and each row.
_NO_VALUES = np.zeros((1, 1))  # The decider leaves the rows' values to the source.


class ScannedIndex(ABC):
    """A subclass merges the copies, and makes the shortlists."""

    _plan: ClassVar[tuple[str, str]]  # the algorithm, and why

    distinct_rows: Any
    inverse: Integers

    def __init__(self, rows: MatrixRows, metric: Metric, settings: SearchSettings) -> None:
        if (settings.algorithm, settings.device) != ("auto", "cpu"):
            raise AloofError(
                "one-algorithm",
                "Sparse rows and precomputed distances have one search, which runs on the CPU. "
                "Leave `algorithm` and `device` out.",
            )
        self.rows, self.metric, self.settings = rows, metric, settings
        self.workers = Workers(settings.threads)
        self.distinct_rows, self.inverse = self._merge_copies()
        self.copies: Integers = np.bincount(self.inverse).astype(np.int32)
        algorithm, reason = self._plan
        self.details: dict[str, Any] = {
            "algorithm": algorithm,
            "reason": reason,
            "distinct_rows": len(self.copies),
        }

    @abstractmethod
    def _merge_copies(self) -> tuple[Any, Integers]:
        """The distinct rows, and the distinct row of each row."""

    @abstractmethod
    def _sources(self, queries: Queries, wanted: int) -> Callable[[slice], ShortlistSource]:
        """Makes a source for any step of these queries."""

    @abstractmethod
    def find(self, rows: MatrixRows) -> Integers:
        """The distinct row that equals each row, or -1."""

    def place(self, rows: MatrixRows) -> Any:
        return rows

    def new_queries(self, rows: MatrixRows) -> Queries:
        return Queries(self.place(rows), np.full(len(rows), -1, np.int32))

    @property
    def own_queries(self) -> Queries:
        return Queries(self.distinct_rows, np.arange(len(self.copies), dtype=np.int32))

    def nearest(self, count: int, queries: Queries | None = None, keep: bool = False) -> Graph:
        return self._graph(queries or self.own_queries, int(count), math.inf, keep)

    def within(self, radius: float, queries: Queries | None = None) -> Graph:
        return self._graph(queries or self.own_queries, EVERY_ROW, float(radius), keep=False)

    def kth_distances(self, count: int, queries: Queries | None = None) -> Floats:
        queries = queries or self.own_queries
        distances = np.empty(len(queries.own))

        def work(decider: Decider, bare: Queries, numbers: Integers) -> None:
            decider.kth_distances(bare, numbers, int(count), distances)

        self._scan(queries, int(count), work)
        return distances

    def _graph(self, queries: Queries, wanted: int, radius: float, keep: bool) -> Graph:
        def search(consume: Consumer, only: Integers | None) -> None:
            def work(decider: Decider, bare: Queries, numbers: Integers) -> None:
                if only is not None:
                    numbers = np.where(np.isin(numbers, only), numbers, -1)
                room = min(len(numbers) * (wanted + 2), LARGEST_BATCH)
                for batch in decider.neighbourhoods(bare, numbers, wanted, radius, room):
                    consume(batch)

            self._scan(queries, wanted, work)

        return Graph(search, len(queries.own), wanted, self.workers, keep)

    def _scan(
        self, queries: Queries, wanted: int, work: Callable[[Decider, Queries, Integers], None]
    ) -> None:
        count, make_source = len(self.copies), self._sources(queries, wanted)
        exact = Exact.of(Metric.minkowski(1))
        table = DistinctRows(exact, _NO_VALUES, self.copies, count < len(self.inverse))
        bare = Queries(np.empty((len(queries.own), 1)), queries.own)
        numbers = np.arange(len(queries.own), dtype=np.int32)
        with serial_blas():
            self.workers.map(
                lambda step: work(Decider(table, make_source(step), count), bare, numbers[step]),
                slices(len(numbers), _STEP_QUERIES),
                "Finding neighbours",
            )
