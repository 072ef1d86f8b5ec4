"""The points nearest to a query, as a table of the same length for every query."""

from dataclasses import replace

import numpy as np

from aloof.engine import Index, Neighbourhoods, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.distance.exact import distance_table
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel

# Up to here, measuring every pair is quick, and spares a first run seconds of compiling.
_FEW_CELL_PAIRS = 2**20
# A search with a gap takes twice as long. So a long, narrow table is indexed without each column.
_LONG, _NARROW = 1024, 32


class NearestRows:
    """Points without gaps. A gap in a query leaves that column out of its search."""

    def __init__(self, points: Floats, metric: Metric, search: SearchSettings) -> None:
        # The caller's threads each take a piece of the queries, so a search has only one.
        self._index = Index(points, metric, replace(search, threads=1))
        self._by_distinct_row = np.argsort(self._index.inverse, kind="stable")
        self._starts = np.cumsum(self._index.copies) - self._index.copies
        self._without: dict[int, NearestRows] = {}

    def nearest(self, queries: Floats, count: int, itself: Integers, asked: int = 0) -> Integers:
        """The numbers of the `count` nearest points, leaving out the one that a query is, if any.

        Each query needs a filled cell. If they are part of a larger question, `asked` is its size.
        """
        index, found = self._index, np.empty((len(queries), count), np.int64)
        members = index.inverse, index.copies, self._starts, self._by_distinct_row
        if (asked or len(queries)) * index.distinct_rows.size <= _FEW_CELL_PAIRS:
            table = distance_table(index.exact, index.place(queries), index.distinct_rows)
            last = min(count, table.shape[1] - 1)
            numbers, distinct_rows = np.nonzero(table <= np.partition(table, last)[:, [last]])
            order = np.lexsort((distances := table[numbers, distinct_rows], numbers))
            offsets = np.searchsorted(numbers, np.arange(len(queries) + 1))
            lists = offsets, distinct_rows[order].astype(np.int32), distances[order]
            _choose(np.arange(len(queries), dtype=np.int32), *lists, *members, itself, found)
            return found

        def keep(batch: Neighbourhoods) -> None:
            lists = batch.queries, batch.offsets, batch.neighbours, batch.distances
            _choose(*lists, *members, itself, found)

        index.nearest(count + 1, index.new_queries(queries)).visit(keep)
        return found

    def nearest_without(
        self, queries: Floats, columns: Integers, count: int, itself: Integers
    ) -> Integers:
        """The same, with one column of each query left out of its search."""
        points, metric = self._index.rows, self._index.metric
        if len(points) < _LONG or points.shape[1] > _NARROW:
            is_left_out = np.arange(points.shape[1]) == columns[:, None]
            return self.nearest(np.where(is_left_out, np.nan, queries), count, itself)
        found = np.empty((len(queries), count), np.int64)
        for column in np.unique(columns).tolist():
            rows, kept = np.flatnonzero(columns == column), np.arange(points.shape[1]) != column
            if column not in self._without:
                kinds = None if metric.kinds is None else metric.kinds[kept]
                narrower = replace(metric, weights=metric.weights[kept], kinds=kinds)
                rest = points.compress(kept, axis=1)
                self._without[column] = NearestRows(rest, narrower, self._index.settings)
            rest = queries.take(rows, axis=0).compress(kept, axis=1)
            found[rows] = self._without[column].nearest(rest, count, itself[rows], len(queries))
        return found


@kernel
def _choose(
    queries: Integers,
    offsets: Integers,
    distinct_rows: Integers,
    distances: Floats,
    inverse: Integers,
    copies: Integers,
    starts: Integers,
    by_distinct_row: Integers,
    itself: Integers,
    found: Integers,
) -> None:
    """From each query's list of distinct rows, nearest first, to a fixed number of points.

    The points that tie for the last places are drawn evenly from the whole tie. A whole
    category can tie, and its first points by value would say that it has only low values.
    """
    count = found.shape[1]
    for number, query in enumerate(queries):
        own, first, stop = itself[query], offsets[number], offsets[number + 1]
        home = inverse[own] if own >= 0 else -1
        nearer = tied = 0
        for entry in range(first, stop):
            if entry > first and distances[entry] > distances[entry - 1]:
                if nearer + tied >= count:
                    break
                nearer, tied = nearer + tied, 0
            tied += copies[distinct_rows[entry]] - (distinct_rows[entry] == home)
        # The list's points are numbered through, and `passed` of them come before `entry`.
        entry, passed = first, 0
        for rank in range(count):
            wanted = rank
            if rank >= nearer:
                wanted = nearer + (2 * (rank - nearer) + 1) * tied // (2 * (count - nearer))
            while entry < stop - 1:
                size = copies[distinct_rows[entry]] - (distinct_rows[entry] == home)
                if wanted < passed + size:
                    break
                entry, passed = entry + 1, passed + size
            place = starts[distinct_rows[entry]] + wanted - passed
            place += distinct_rows[entry] == home and by_distinct_row[place] >= own
            found[query, rank] = by_distinct_row[place]
