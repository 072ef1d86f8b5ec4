"""An index of the rows of a sparse matrix. Its memory follows the stored values."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from aloof.engine.distance.placing import no_direction
from aloof.engine.scanned.index import ScannedIndex
from aloof.engine.scanned.products import Products, normalise_rows, sum_squares
from aloof.engine.scanned.rows import Compressed, MatrixRows
from aloof.engine.search.neighbourhoods import Queries
from aloof.errors import AloofError
from aloof.runtime.arrays import Approximate, Integers, aligned_empty
from aloof.runtime.simd import LANES

# Between these, the square of a value, or of a difference between two, is an ordinary float.
_SMALLEST, _LARGEST = 1e-130, 1e130
_COMMON_SHARE = 1 / 6  # of the rows; from here on, a column is quicker kept dense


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
    def _by_precision(self) -> dict[Any, "_Columns"]:
        return {}

    @cached_property
    def _suits_float32(self) -> bool:
        return _suits_float32(self.distinct_rows.matrix)

    def _sources(self, queries: Queries, wanted: int) -> Callable[[slice], Products]:
        placed: Any = queries.rows
        is_coarse = self._suits_float32 and _suits_float32(placed.matrix)
        precision = np.float32 if is_coarse else np.float64
        if precision not in self._by_precision:
            self._by_precision[precision] = _Columns.of(self.distinct_rows, precision)
        columns, sought = self._by_precision[precision], Compressed.of(placed.matrix)
        common_places = _places(columns.common, sought.columns)
        rare_places = _places(columns.rare, sought.columns)

        def make(step: slice) -> Products:
            starts = sought.starts[step.start : step.stop + 1]
            entries, owners = slice(starts[0], starts[-1]), np.arange(len(starts) - 1)
            factors = np.zeros((len(owners), len(columns.dense)), precision)
            places = common_places[entries]
            factors[owners.repeat(np.diff(starts)), places] = -2 * sought.values[entries]
            factors[:, -1] = 1  # for the squares, over what the rare columns wrote there
            keys, spare_keys = aligned_empty((2, columns.dense.shape[1]), precision)
            return Products(
                rows=columns.rows,
                by_column=columns.by_column,
                longest_row=columns.longest_row,
                queries=sought,
                query_places=rare_places,
                is_cosine=self.metric.family == "cosine",
                common_keys=factors @ columns.dense,
                keys=keys,
                spare_keys=spare_keys,
                rounding=4 * float(np.finfo(precision).eps),
                underflow=1e9 * float(np.finfo(precision).tiny),
            )

        return make


class _Columns(NamedTuple):
    """The distinct rows by column. The few that many rows use would be most of a query's work, so
    they are kept dense, and one matrix product serves many queries."""

    rows: Compressed
    longest_row: int
    common: Integers
    dense: Approximate  # a line for each of those, and one of the rows' |x|²; with `LANES` to spare
    rare: Integers  # the other columns in use, which may be few among very many
    by_column: Compressed  # a line for each of those

    @classmethod
    def of(cls, distinct_rows: MatrixRows, precision: Any) -> "_Columns":
        rows, count = Compressed.of(distinct_rows.matrix), len(distinct_rows)
        used, places, uses = np.unique(rows.columns, return_inverse=True, return_counts=True)
        transposed = sparse.csc_array(
            (rows.values, places, rows.starts), (len(used), count)
        ).tocsr()
        is_common = uses > _COMMON_SHARE * count
        dense = np.zeros((np.count_nonzero(is_common) + 1, (count // LANES + 2) * LANES), precision)
        dense[:-1, :count] = transposed[is_common].toarray()
        sum_squares(rows, dense[-1])
        return cls(
            rows=rows,
            longest_row=int(np.diff(rows.starts).max()),
            common=used[is_common],
            dense=dense,
            rare=used[~is_common],
            by_column=Compressed.of(transposed[~is_common], precision),
        )


def _suits_float32(matrix: Any) -> bool:
    """It halves the search. But a large value would blur small differences, and so let many rows
    through, and very many values would add up too much error."""
    longest = np.diff(matrix.indptr).max(initial=0)
    return bool(np.abs(matrix.data).max(initial=0) <= 100 and longest <= 10_000)


def _places(known: Integers, columns: Integers) -> Integers:
    """The place of each column among the sorted `known` ones, or -1."""
    places = np.searchsorted(known, columns).astype(np.int32)
    places[np.append(known, -1)[places] != columns] = -1
    return places


def _row_keys(rows: MatrixRows) -> list[bytes]:
    starts, columns, values = Compressed.of(rows.matrix)
    entries = np.rec.fromarrays([columns, values])
    packed = entries.tobytes()
    return [packed[start:stop] for start, stop in pairwise((starts * entries.itemsize).tolist())]
