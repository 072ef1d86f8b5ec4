"""A matrix as the engine takes it, whether SciPy's or NumPy's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aloof.runtime.arrays import Approximate, Integers


class Compressed(NamedTuple):
    """Row i has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Integers
    columns: Integers
    values: Approximate

    @classmethod
    def of(cls, matrix: Any, precision: Any = np.float64) -> "Compressed":
        """From a matrix in SciPy's CSR format."""
        return cls(
            np.require(matrix.indptr, np.int64, ("C", "W")),
            np.require(matrix.indices, np.int32, ("C", "W")),
            np.require(matrix.data, precision, ("C", "W")),
        )


@dataclass(frozen=True, eq=False)
class MatrixRows:
    """Some rows of a matrix. It has a length, which SciPy's matrices refuse to have."""

    matrix: Any  # a `csr_array`; or an array, if it holds distances

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: Any) -> "MatrixRows":
        return MatrixRows(self.matrix[rows])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), int(self.matrix.shape[1])
