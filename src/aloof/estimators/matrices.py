"""Sparse rows and precomputed distances: checking them, and choosing the index for any `X`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.interface import NeighbourIndex
from aloof.engine.scanned.precomputed import PrecomputedIndex
from aloof.engine.scanned.rows import MatrixRows
from aloof.engine.scanned.sparse import SparseIndex
from aloof.errors import AloofError
from aloof.model.distance import ColumnTraits, DistanceOptions, build_metric
from aloof.runtime.arrays import Flags, Floats

Rows = Floats | MatrixRows

# Up to so many cells for each stored value, an array is quicker to search and of a like size.
_DENSE_CELLS = 16


def as_compressed(X: Any, keep_zeros: bool) -> Any:
    """A copy with sorted columns, each at most once. In a graph, a stored 0 is a distance."""
    matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
    matrix.check_format()  # Kernels do not check bounds.
    matrix.sum_duplicates()
    if not keep_zeros:
        matrix.eliminate_zeros()
    return matrix


def first_entry(matrix: Any, is_right: Callable[[Floats], Flags]) -> tuple[int, int, float] | None:
    """The row, column and value of the first entry that is not right."""
    is_array = isinstance(matrix, np.ndarray)
    values = matrix.reshape(-1) if is_array else matrix.data
    if (right := is_right(values)).all():
        return None
    entry = int(right.argmin())
    if is_array:
        return entry // matrix.shape[1], entry % matrix.shape[1], float(values[entry])
    row = int(np.searchsorted(matrix.indptr, entry, "right")) - 1
    return row, int(matrix.indices[entry]), float(values[entry])


def require_distances(matrix: Any, fitting: bool) -> None:
    if fitting and matrix.shape[0] != matrix.shape[1]:
        raise AloofError(
            "not-square",
            "With metric='precomputed', X holds the distance from each row to each row, so it "
            "must be square, and it is {rows:,} x {columns:,}. For rows of values, choose another "
            "`metric`.",
            rows=matrix.shape[0],
            columns=matrix.shape[1],
        )
    if entry := first_entry(matrix, lambda values: values >= 0):
        raise AloofError(
            "negative-distance",
            "Negative values in data cannot be distances: row {row}, column {place} (counting "
            "from 0) is {value:g}. If that is rounding, clip X at 0.",
            row=entry[0],
            place=entry[1],
            value=entry[2],
        )


def index_for(
    rows: Rows, distance: DistanceOptions, names: Sequence[Any], search: SearchSettings
) -> NeighbourIndex:
    """`distance` has its defaults filled in."""
    if isinstance(rows, MatrixRows):
        width = rows.shape[1]
        if distance.metric == "precomputed":
            return PrecomputedIndex(rows, Metric.minkowski(1), search)
        is_served = distance.metric in ("euclidean", "minkowski", "cosine") and distance.p in (
            None,
            2,
        )
        if not is_served or distance.scale != "none":
            raise AloofError(
                "sparse-distance",
                "Sparse rows are compared by euclidean or cosine distance, unscaled. Choose one "
                "as `metric`, and leave `scale` out; or give X.toarray().",
            )
        if len(rows) * width > _DENSE_CELLS * rows.matrix.nnz:
            # A weight for each of millions of hashed columns would take memory, and say nothing.
            family: Any = "cosine" if distance.metric == "cosine" else "minkowski"
            return SparseIndex(rows, Metric(family, np.ones(1)), search)
        rows = rows.matrix.toarray()
    layout = ColumnTraits(list(map(str, names)), in_radians=True)
    return Index(rows, build_metric(rows, distance, layout), search)


def suited_to(index: NeighbourIndex, rows: Rows) -> Rows:
    """New rows in the form that the fitted ones have, sparse or not."""
    if isinstance(index, Index):
        return rows.matrix.toarray() if isinstance(rows, MatrixRows) else rows
    return rows if isinstance(rows, MatrixRows) else MatrixRows(sparse.csr_array(rows))
