"""A distance as plain data."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers

WHOLE_ROW_METRICS = ("cosine", "haversine", "mahalanobis")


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
    - `haversine`: the great-circle distance between rows of a latitude and a longitude, which
      `weights` turn into radians. `place` puts them on the unit sphere, in three columns.
    - `mahalanobis`: the Euclidean distance between rows that `place` has centred and whitened.

    A column of weight 0 is left out altogether.
    """

    family: Literal["minkowski", "cosine", "gower", "haversine", "mahalanobis"]
    weights: Floats
    order: float = 2.0
    kinds: Integers | None = None  # a ColumnKind for each column; None if all are numeric
    ranges: Floats | None = None  # Gower only; 1 for categories
    centre: Floats | None = None  # cosine and Mahalanobis only
    whitening: Floats | None = None  # Mahalanobis only; square
    sphere_radius: float = 0.0  # haversine only

    @classmethod
    def minkowski(cls, columns: int, order: float = 2.0) -> "Metric":
        """The unscaled distance of the given order."""
        return cls("minkowski", np.ones(columns), order)

    def columns_of(self, kind: ColumnKind) -> Flags:
        """Which of the columns in use are of this kind."""
        kinds = ColumnKind.NUMERIC if self.kinds is None else self.kinds
        return (self.weights != 0) & (kinds == int(kind))  # NumPy is slow to unwrap an enum.

    @property
    def needs_whole_rows(self) -> bool:
        """Whether `place` mixes a row's values, so that none can be missing."""
        return self.family in WHOLE_ROW_METRICS

    @cached_property
    def changes_rows(self) -> bool:
        """Whether `place` does anything."""
        return self.needs_whole_rows or not self.weights.all()

    def place(self, rows: Floats) -> Floats:
        """The rows as the engine compares them: unused columns are 0, and cosine's length is 1."""
        if not self.changes_rows:
            return rows
        if not self.weights.all():
            rows = np.where(self.weights != 0, rows, 0.0)
        if not self.needs_whole_rows:
            return rows
        from aloof.engine.distance import placing  # which imports Numba

        if self.family == "haversine":
            return placing.on_sphere(rows, self.weights)
        centred = rows if self.centre is None else rows - self.centre
        scaled = np.multiply(centred, self.weights, dtype=np.float64, order="C")
        if self.whitening is not None:
            return placing.whitened(scaled, self.whitening)
        return placing.as_directions(scaled)
