"""A distance as plain data."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np

from aloof.errors import AloofError
from aloof.runtime.arrays import Flags, Floats, Integers


class ColumnKind(IntEnum):
    """How two values of a column are compared."""

    NUMERIC = 0  # by their difference; dates and ordinal ranks too
    NOMINAL = 1  # whole-number codes that are equal or not; the difference is 0 or 1
    ASYMMETRIC = 2  # 0 or 1, where two zeros say nothing and leave the column out


@dataclass(frozen=True, eq=False)
class Metric:
    """The distance between two rows of raw values, in which NaN is a gap.

    Scaling is a weight on the raw difference, so rows that tie in the file stay tied.

    - `minkowski`: `(sum of |difference * weight| ** order) ** (1 / order)`. With gaps, the sum
      runs over the shared columns and is scaled up by columns / shared columns.
    - `cosine`: half the squared Euclidean distance between rows that `place` has scaled and
      brought to length 1.
    - `gower`: the mean of `|difference| / range` over the comparable columns, weighted by
      `weights`.

    A column of weight 0 is left out altogether.
    """

    family: Literal["minkowski", "cosine", "gower"]
    weights: Floats
    order: float = 2.0
    kinds: Integers | None = None  # a ColumnKind for each column; None if all are numeric
    ranges: Floats | None = None  # Gower only; 1 for categories
    centre: Floats | None = None  # cosine only, as no other distance depends on the origin

    @classmethod
    def minkowski(cls, columns: int, order: float = 2.0) -> "Metric":
        """The unscaled distance of the given order."""
        return cls("minkowski", np.ones(columns), order)

    def columns_of(self, kind: ColumnKind) -> Flags:
        """Which of the columns in use are of this kind."""
        kinds = ColumnKind.NUMERIC if self.kinds is None else self.kinds
        return (self.weights != 0) & (kinds == int(kind))  # NumPy is slow to unwrap an enum.

    @cached_property
    def changes_rows(self) -> bool:
        """Whether `place` does anything."""
        return self.family == "cosine" or not self.weights.all()

    def place(self, rows: Floats) -> Floats:
        """The rows as the engine compares them: unused columns are 0, and cosine's length is 1."""
        if not self.changes_rows:
            return rows
        if not self.weights.all():
            rows = np.where(self.weights != 0, rows, 0.0)
        if self.family != "cosine":
            return rows
        from aloof.engine.distance.directions import normalise  # which imports Numba

        centred = rows if self.centre is None else rows - self.centre
        scaled = np.multiply(centred, self.weights, dtype=np.float64, order="C")
        if (row := normalise(scaled)) >= 0:
            fault = "has a gap" if np.isnan(scaled[row]).any() else "is all zeros"
            raise AloofError(
                f"Row {row} (counting from 0) {fault}, so it has no direction for cosine "
                "distance. Remove the row, or choose another metric."
            )
        return scaled
