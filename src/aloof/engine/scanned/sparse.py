"""An index of the rows of a sparse matrix. Its memory follows the stored values."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from aloof.engine.distance.placing import no_direction
from aloof.engine.scanned.index import ScannedIndex
from aloof.engine.scanned.products import Products, normalise_rows, sum_squares
from aloof.engine.scanned.rows import Compressed, MatrixRows
from aloof.engine.search.neighbourhoods import Queries
from aloof.errors import AloofError
from aloof.runtime.arrays import Floats, Integers, aligned_empty
from aloof.runtime.simd import LANES

# Between these, the square of a value, or of a difference between two, is an ordinary float.
_SMALLEST, _LARGEST = 1e-130, 1e130


class SparseIndex(ScannedIndex):
    """Each distance is the one that `Index` gives for the same rows as an array, to the last bit.

    The metric is Euclidean or cosine, unscaled. Rows have sorted columns and no stored zeros.
    """

    _plan = "sparse", "the rows are a sparse matrix"

    def place(self, rows: MatrixRows) -> MatrixRows:
        matrix = rows.matrix
        if self.metric.family == "cosine":
            matrix = matrix.copy()
            if (row := normalise_rows(Compressed.of(matrix).starts, matrix.data)) >= 0:
                raise no_direction(row, "is all zeros")
            return MatrixRows(matrix)
        sizes = np.abs(matrix.data)
        if sizes.max(initial=0) > _LARGEST or sizes.min(initial=1) < _SMALLEST:
            raise AloofError(
                "sparse-range",
                "A sparse matrix's values must be 0, or between {low:g} and {high:g} in size. "
                "Scale or round them.",
                low=_SMALLEST,
                high=_LARGEST,
            )
        return rows

    def _merge_copies(self) -> tuple[MatrixRows, Integers]:
        placed = self.place(self.rows)
        keys = _row_keys(placed)
        # Sorted, so that the table's order cannot change the order of a sum.
        self._numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        inverse = np.array([self._numbers[key] for key in keys], np.int32)
        return placed[np.unique(inverse, return_index=True)[1]], inverse

    def find(self, rows: MatrixRows) -> Integers:
        return np.array([self._numbers.get(key, -1) for key in _row_keys(self.place(rows))])

    @cached_property
    def _prepared(self) -> tuple[Integers, Compressed, Compressed, Floats]:
        """The columns in use; the distinct rows by row, and by those columns; and their squares."""
        matrix = self.distinct_rows.matrix
        rows = Compressed.of(matrix)
        used, places = np.unique(rows.columns, return_inverse=True)  # Hashed columns are many.
        shape = len(self.copies), max(len(used), 1)
        by_column = Compressed.of(type(matrix)((rows.values, places, rows.starts), shape).tocsc())
        squares = np.full(len(self.copies) + LANES, np.inf)
        sum_squares(rows, squares)
        return used, rows, by_column, squares

    def _sources(self, queries: Queries, wanted: int) -> Callable[[], Products]:
        used, rows, by_column, squares = self._prepared
        placed: Any = queries.rows
        sought = rows if placed is self.distinct_rows else Compressed.of(placed.matrix)
        places = np.searchsorted(used, sought.columns)
        places[np.append(used, -1)[places] != sought.columns] = -1
        longest = int(np.diff(rows.starts).max())

        def make() -> Products:
            keys = aligned_empty(squares.shape, np.float64)
            keys[:] = squares
            return Products(
                rows=rows,
                by_column=by_column,
                squares=squares,
                longest_row=longest,
                queries=sought,
                query_places=places,
                is_cosine=self.metric.family == "cosine",
                keys=keys,
            )

        return make


def _row_keys(rows: MatrixRows) -> list[bytes]:
    starts, columns, values = Compressed.of(rows.matrix)
    entries = np.rec.fromarrays([columns, values])
    packed = entries.tobytes()
    return [packed[start:stop] for start, stop in pairwise((starts * entries.itemsize).tolist())]
