"""The neighbourhoods of many queries, which a method reduces batch by batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.queries.nearest import NearestSearch
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.runtime.arrays import Floats

_SMALL_GRAPH = 2**23  # entries that are always worth keeping: 100 MB


class Graph:
    """Searches on the first pass, and keeps the batches for later passes if asked to.

    Ties can make neighbourhoods as large as the table. Then the batches are not kept and each
    pass searches again, so memory stays linear.
    """

    def __init__(
        self, indexed: IndexedRows, queries: Queries, wanted: int, radius: float, keep: bool
    ) -> None:
        self._catalogue, self._queries = indexed, queries
        self._wanted, self._radius = wanted, radius
        self._room = max(_SMALL_GRAPH, len(queries.rows) * (4 * min(wanted, 1024) + 32)) * keep
        self._batches: list[Neighbourhoods] | None = None

    def visit(self, consume: Callable[[Neighbourhoods], Any]) -> None:
        """Call `consume` on each batch, from several threads and in no fixed order."""
        if self._batches is not None:
            self._catalogue.workers.map(consume, self._batches)
            return
        batches: list[Neighbourhoods] = []

        def keep_and_consume(batch: Neighbourhoods) -> None:
            self._room -= len(batch.neighbours)
            if self._room > 0:
                batches.append(batch)
            consume(batch)

        NearestSearch(
            self._catalogue, self._queries, keep_and_consume, self._wanted, self._radius
        ).run()
        # Counted again, because threads can lose each other's updates of the room.
        if sum(len(batch.queries) for batch in batches) == len(self._queries.rows):
            self._batches = batches

    def map(self, reduce: Callable[[Neighbourhoods], Floats]) -> Floats:
        """One number for each query; `reduce` gives them for the queries of a batch."""
        values = np.empty(len(self._queries.rows))

        def consume(batch: Neighbourhoods) -> None:
            values[batch.queries] = reduce(batch)

        self.visit(consume)
        return values
