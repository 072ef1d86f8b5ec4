"""The one estimator whose columns are of two kinds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.estimators.base import OutlierEstimator
from aloof.methods.spatial.globe import degree_columns, require_degrees
from aloof.runtime.arrays import Floats, as_rows


class SpatialOutlier(OutlierEstimator, method="spatial"):
    """Scores a row's values against those at the nearest places.

    `coordinates` is a list of column numbers or names. For a graph, use `aloof.detect`.

    >>> places_and_values = [[x, 0, x] for x in range(20)] + [[2, 1, 15]]
    >>> SpatialOutlier(4, coordinates=[0, 1]).fit(places_and_values).is_outlier_.nonzero()[0]
    array([20])
    """

    coordinates: Sequence[Any] | None
    geographic: bool | None

    def _validate(self, X: Any, fitting: bool) -> Floats:
        """The rows with their coordinates first, as the method takes them."""
        rows = super()._validate(X, fitting)
        numbers = list(range(rows.shape[1]))
        known = dict(zip(getattr(self, "feature_names_in_", ()), numbers, strict=False))
        known |= {number: number for number in numbers}
        given = list(self.coordinates) if np.ndim(self.coordinates) == 1 else [None]  # type: ignore[arg-type]
        if not known.keys() >= set(given):
            raise AloofError(
                "coordinates must be a list of column numbers or names, such as [0, 1], not "
                f"{self.coordinates!r}. For edges, use aloof.detect."
            )
        places = [known[column] for column in given]
        values = [number for number in numbers if number not in places]
        if not values:
            raise AloofError(
                f"With n_features={len(numbers)}, every column is a coordinate. Add one to judge."
            )
        rows, names = as_rows(rows[:, places + values]), list(map(str, given))
        if degrees := degree_columns(names, self.geographic):
            require_degrees(rows, degrees, names, lambda row: f"row {row} (counting from 0)")
        return rows
