"""The neighbourhoods of many queries, which a method reduces batch by batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aloof.engine.search.neighbourhoods import Neighbourhoods
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers

Consumer = Callable[[Neighbourhoods], Any]

_SMALL_GRAPH = 2**23  # entries that are always worth keeping: 100 MB


class Graph:
    """Searches on the first pass, and keeps the batches for later passes if asked to.

    Ties can make neighbourhoods as large as the table. Then each pass searches again for the
    queries whose batches found no room, so memory stays linear.
    """

    def __init__(
        self,
        search: Callable[[Consumer, Integers | None], None],
        queries: int,
        wanted: int,
        workers: Workers,
        keep: bool,
    ) -> None:
        """`search` hands the neighbourhoods of so many `queries` to a consumer: of all, or of
        those whose numbers it is given."""
        self._search, self._query_count, self._workers = search, queries, workers
        self._room = max(_SMALL_GRAPH, queries * (4 * min(wanted, 1024) + 32)) * keep
        self._kept: list[Neighbourhoods] = []
        self._unkept: Integers = np.empty(0, np.int32)

    def visit(self, consume: Consumer) -> None:
        """Call `consume` on each batch, from several threads and in no fixed order."""
        if self._kept:
            self._workers.map(consume, self._kept)
            if len(self._unkept):
                self._search(consume, self._unkept)
            return
        batches: list[Neighbourhoods] = []

        def keep_and_consume(batch: Neighbourhoods) -> None:
            self._room -= len(batch.neighbours)
            if self._room > 0:
                batches.append(batch)
            consume(batch)

        self._search(keep_and_consume, None)
        unkept_count = self._query_count - sum(len(batch.queries) for batch in batches)
        # A search for the whole table can take half as long for each query.
        if unkept_count <= self._query_count // 2:
            self._kept = batches
            if unkept_count:
                is_unkept = np.ones(self._query_count, bool)
                for batch in batches:
                    is_unkept[batch.queries] = False
                self._unkept = np.flatnonzero(is_unkept).astype(np.int32)

    def map(self, reduce: Callable[[Neighbourhoods], Floats]) -> Floats:
        """One number for each query; `reduce` gives them for the queries of a batch."""
        values = np.empty(self._query_count)

        def consume(batch: Neighbourhoods) -> None:
            values[batch.queries] = reduce(batch)

        self.visit(consume)
        return values
