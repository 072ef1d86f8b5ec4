"""An index of distances that the user has worked out: a square matrix, or a neighbour graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.scanned.index import ScannedIndex
from aloof.engine.scanned.rows import Compressed, MatrixRows
from aloof.engine.search.neighbourhoods import Queries
from aloof.engine.search.retries import EVERY_ROW
from aloof.engine.search.shortlists import DistinctRows, Query, Shortlist
from aloof.errors import AloofError
from aloof.runtime.arrays import Integers, as_rows
from aloof.runtime.jit import compiled_methods, kernel
from aloof.runtime.simd import element

_NO_COLUMNS = np.empty(0, np.int32)


class PrecomputedIndex(ScannedIndex):
    """A row holds its distances to the fitted rows. In a graph, those not stored are unknown.

    The diagonal is ignored. `distinct_rows` holds the number of the first row of each.
    """

    _plan = "precomputed", "the distances were given"

    @property
    def is_graph(self) -> bool:
        return not isinstance(self.rows.matrix, np.ndarray)

    def _merge_copies(self) -> tuple[Integers, Integers]:
        """Rows are copies if their distances to all rows are equal, which a graph cannot show."""
        matrix, first = self.rows.matrix, np.arange(len(self.rows))
        if not self.is_graph:
            zeros = _first_zeros(_entries(matrix))
            for row in np.flatnonzero((zeros >= 0) & (zeros < first)):
                if np.array_equal(matrix[row], matrix[zeros[row]]):
                    first[row] = zeros[row]
        distinct_rows, inverse = np.unique(first, return_inverse=True)
        return distinct_rows, inverse.astype(np.int32)

    def find(self, rows: MatrixRows) -> Integers:
        """A row at distance 0 from a fitted row is taken to be that row."""
        return np.append(self.inverse, -1)[_first_zeros(_entries(rows.matrix))]

    def _sources(self, queries: Queries, wanted: int) -> Callable[[slice], "GivenDistances"]:
        rows: Any = queries.rows
        is_own = rows is self.distinct_rows
        matrix = (self.rows if is_own else rows).matrix
        if wanted < EVERY_ROW and not isinstance(matrix, np.ndarray):
            _require_neighbours(matrix, wanted, is_own)
        members = np.full(len(self.rows), -1, np.int32)
        members[self.distinct_rows] = np.arange(len(self.distinct_rows))
        lines = self.distinct_rows if is_own else np.arange(len(rows))
        source = GivenDistances(_entries(matrix), lines, members)
        return lambda step: source


@compiled_methods
class GivenDistances(NamedTuple):
    entries: Compressed  # without columns, each line has them all
    lines: Integers  # the line of each query
    members: Integers  # the distinct row of each column, or -1 if an earlier one stands for it

    def measure(
        self, table: DistinctRows, slot: int, query: Query, shortlist: Shortlist
    ) -> tuple[int, int]:
        starts, columns, distances = self.entries
        line, count = self.lines[query.number], 0
        for entry in range(starts[line], starts[line + 1]):
            column = element(columns, entry) if len(columns) else entry - starts[line]
            member, length = element(self.members, column), element(distances, entry)
            shortlist.distances[count], shortlist.members[count] = length, member
            count += (member >= 0) & (member != query.own) & (length <= query.radius)
        return count, 0


def _entries(matrix: Any) -> Compressed:
    if not isinstance(matrix, np.ndarray):
        return Compressed.of(matrix)
    starts = np.arange(len(matrix) + 1) * matrix.shape[1]
    return Compressed(starts, _NO_COLUMNS, as_rows(matrix).reshape(-1))


def _require_neighbours(graph: Any, wanted: int, is_own: bool) -> None:
    counts = np.diff(graph.indptr)
    if is_own:
        owners = np.repeat(np.arange(len(counts)), counts)
        counts = np.bincount(owners[owners != graph.indices], minlength=len(counts))
    if counts.min() < wanted:
        raise AloofError(
            "short-graph",
            "Row {row} (counting from 0) of the neighbour graph has {count} neighbours, and "
            "{wanted} are needed. Build the graph with more, or lower `n_neighbors`.",
            row=int(counts.argmin()),
            count=int(counts.min()),
            wanted=wanted,
        )


def _first_zeros(entries: Compressed) -> Integers:
    """The column of each line's first 0, or -1."""
    found = np.full(len(entries.starts) - 1, -1)
    _find_zeros(entries, found)
    return found


@kernel
def _find_zeros(entries: Compressed, found: Integers) -> None:
    starts, columns, distances = entries
    for line in range(len(found)):
        for entry in range(starts[line], starts[line + 1]):
            if distances[entry] == 0:
                found[line] = columns[entry] if len(columns) else entry - starts[line]
                break
