"""The points nearest to a query, as a table of the same length for every query."""

from dataclasses import replace

import numpy as np

from aloof.arrays import Floats, Integers
from aloof.engine import Index, Neighbourhoods, SearchSettings
from aloof.jit import kernel
from aloof.metrics import Metric


class Lookup:
    """Points without gaps. A gap in a query leaves that column out of its search."""

    def __init__(self, points: Floats, metric: Metric, search: SearchSettings) -> None:
        # The caller's threads each take a piece of the queries, so a search has only one.
        self._index = Index(points, metric, replace(search, threads=1))
        self._by_location = np.argsort(self._index.inverse, kind="stable")
        self._starts = np.cumsum(self._index.copies) - self._index.copies

    def nearest(self, queries: Floats, count: int, itself: Integers) -> Integers:
        """The numbers of the `count` nearest points, leaving out the one that a query is, if any.

        Each query needs a filled cell.
        """
        index, found = self._index, np.empty((len(queries), count), np.int64)
        members = index.inverse, index.copies, self._starts, self._by_location

        def keep(batch: Neighbourhoods) -> None:
            lists = batch.queries, batch.offsets, batch.neighbours, batch.distances
            _choose(*lists, *members, itself, found)

        index.nearest(count + 1, index.new_queries(queries)).visit(keep)
        return found


@kernel
def _choose(
    queries: Integers,
    offsets: Integers,
    locations: Integers,
    distances: Floats,
    inverse: Integers,
    copies: Integers,
    starts: Integers,
    by_location: Integers,
    itself: Integers,
    found: Integers,
) -> None:
    """From each query's list of locations, nearest first, to a fixed number of points.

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
            tied += copies[locations[entry]] - (locations[entry] == home)
        # The list's points are numbered through, and `passed` of them come before `entry`.
        entry, passed = first, 0
        for rank in range(count):
            wanted = rank
            if rank >= nearer:
                wanted = nearer + (2 * (rank - nearer) + 1) * tied // (2 * (count - nearer))
            while entry < stop - 1:
                size = copies[locations[entry]] - (locations[entry] == home)
                if wanted < passed + size:
                    break
                entry, passed = entry + 1, passed + size
            place = starts[locations[entry]] + wanted - passed
            place += locations[entry] == home and by_location[place] >= own
            found[query, rank] = by_location[place]
