"""The questions that a method can ask about a table."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar, cast

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distinct import find_rows
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.queries.count import count_within
from aloof.engine.queries.count_plans import count_rows
from aloof.engine.queries.graph import Consumer, Graph
from aloof.engine.queries.kernel_sums import kernel_sums
from aloof.engine.queries.nearest import KthSearch, NearestSearch
from aloof.engine.queries.outranking import nearest_outranking
from aloof.engine.search.counter import CountQuestion
from aloof.engine.search.nearby import mean_keys
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.engine.search.retries import EVERY_ROW
from aloof.engine.settings import SearchSettings
from aloof.runtime.arrays import Floats, Integers

Origin = TypeVar("Origin")
Made = TypeVar("Made")

_DEFAULT_SETTINGS = SearchSettings()
_NO_DISTINCT_ROWS = np.full(64, -1, np.int32)  # A slice of this is quicker than a new array.


class Index(IndexedRows):
    """Answers as float64 brute force would, whichever structure it uses.

    Identical rows are merged into one distinct row, and answers name distinct rows. Without
    `queries`, a question is asked of every distinct row; `values[index.inverse]` then gives one for
    each row. Rows are float64 with NaN for a gap, and must not be infinite.
    """

    def __init__(
        self, rows: Floats, metric: Metric, settings: SearchSettings = _DEFAULT_SETTINGS
    ) -> None:
        super().__init__(rows, metric, settings)

    def remember(self, source: Origin, make: Callable[["Index", Origin], Made]) -> Made:
        """`make(self, source)`, kept for as long as the same object is given as `source`.

        It is for what a method builds to score new rows, and need not save.
        """
        kept = self.remembered
        if kept is None or kept[0] is not source:
            kept = self.remembered = source, make(self, source)
        return cast(Made, kept[1])

    @cached_property
    def first_rows(self) -> Integers:
        """The number of the first row at each distinct row."""
        first = np.full(len(self.distinct_rows), len(self.rows))
        np.minimum.at(first, self.inverse, np.arange(len(self.rows)))
        return first

    def subset(self, distinct_rows: Integers) -> "Index":
        """An index of one row from each of these distinct rows. If they rise, it keeps their
        order."""
        return Index(self.rows[self.first_rows[distinct_rows]], self.metric, self.settings)

    def find(self, rows: Floats) -> Integers:
        """The distinct row that equals each row, or -1."""
        return find_rows(self.distinct_rows, self.place(rows), self.workers)

    def new_queries(self, rows: Floats) -> Queries:
        """Rows that are not part of the table."""
        own = _NO_DISTINCT_ROWS[: len(rows)]
        return Queries(
            self.place(rows), own if len(own) == len(rows) else own[:1].repeat(len(rows))
        )

    def distinct_row_queries(self, distinct_rows: Integers) -> Queries:
        """Some of the table's own distinct rows."""
        return Queries(self.distinct_rows[distinct_rows], distinct_rows.astype(np.int32))

    def nearest(self, count: int, queries: Queries | None = None, keep: bool = False) -> Graph:
        """Every row out to the `count`-th distinct row at a positive distance, ties included.

        Set `keep` if the graph will be passed over more than once.
        """
        return self._graph(queries or self.own_queries, int(count), math.inf, keep)

    def kth_distances(self, count: int, queries: Queries | None = None) -> Floats:
        """The distance to the `count`-th nearest other row, copies included.

        Where gaps leave a query fewer neighbours than that, it is the farthest that it has.
        """
        search = KthSearch(self, queries or self.own_queries, int(count))
        search.run()
        return search.distances

    def within(self, radius: float, queries: Queries | None = None) -> Graph:
        """Every row at a distance of at most `radius`."""
        return self._graph(queries or self.own_queries, EVERY_ROW, float(radius), keep=False)

    def _graph(self, queries: Queries, wanted: int, radius: float, keep: bool) -> Graph:
        def search(consume: Consumer, only: Integers | None) -> None:
            if only is None:
                NearestSearch(self, queries, consume, wanted, radius).run()
                return

            def renumber(batch: Neighbourhoods) -> None:
                consume(batch._replace(queries=only[batch.queries]))

            some = Queries(queries.rows[only], queries.own[only])
            NearestSearch(self, some, renumber, wanted, radius).run()

        return Graph(search, len(queries.rows), wanted, self.workers, keep)

    def count_within(
        self, radius: float, queries: Queries | None = None, enough: int | None = None
    ) -> Integers:
        """How many of the table's rows are within `radius`, counting no further than `enough`.

        A distinct row counts itself and its copies.
        """
        if queries is not None and not len(queries.rows):
            return np.empty(0, np.int64)
        return count_within(self, queries or self.own_queries, self._question(radius, enough))

    def count_rows(self, radius: float, enough: int, buffer: float | None = None) -> Integers:
        """The same for each row of the table, in its order, often without merging copies at all.

        `buffer` is the percentage of the rows that a nested loop may hold at a time.
        """
        counts = count_rows(self, self._question(radius, enough), buffer)
        self.record_cpu()
        return counts

    def _question(self, radius: float, enough: int | None) -> CountQuestion:
        most = self.row_count if enough is None else min(int(enough), self.row_count)
        return CountQuestion(self.exact, float(radius), most, self.workers)

    def kernel_sums(self, width: float) -> Floats:
        """For each distinct row, the sum of `exp(-(distance / width) ** 2)` over the other rows
        within three times `width`, its copies included."""
        return kernel_sums(self, float(width))

    def guess_remoteness(self) -> Floats:
        """For each distinct row, a quick guess that tends to be higher if its neighbours are
        far."""
        space = self.space(self.own_queries)
        leaves, guesses = space.tree.leaves, np.empty(len(self.distinct_rows) + 1)
        guesses[leaves.members] = mean_keys(space.projection.direct[0], leaves, self.workers)
        return guesses[:-1]  # Spare lanes wrote to the last place.

    def nearest_outranking(
        self, ranks: Integers, only: Integers | None = None
    ) -> tuple[Integers, Floats]:
        """For each distinct row, the nearest one of a lower rank number, and its distance.

        The lowest rank number wins a tie. A distinct row that has none gets -1 and infinity, as
        does one that is not among `only`, if that is given.
        """
        return nearest_outranking(self, ranks.astype(np.int32), only)
