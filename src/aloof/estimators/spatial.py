"""The one estimator whose columns are of two kinds."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from aloof.errors import AloofError
from aloof.estimators.base import OutlierEstimator, documented
from aloof.methods.spatial.globe import degree_columns, require_degrees
from aloof.runtime.arrays import Floats, as_rows


@documented
@dataclass(eq=False, repr=False)
class SpatialOutlier(OutlierEstimator):
    """Scores a row's values against those at the nearest places.

    Parameters
    ----------
    n_neighbors : int, default=8
        The number of nearest places.
    coordinates : list of int or str
        The numbers or names of the columns that say where a row is.
    geographic : bool or None, default=None
        Whether they are longitude and latitude in degrees. By default, if their names say so.
    edges : None
        For a graph of neighbours, use `aloof.detect`.
    node : None
        The same.
    aggregate : {'mean', 'median'}, default='mean'
        Compare a value with its neighbours' mean, or their median.

    References
    ----------
    Shekhar, Lu and Zhang (2001), Detecting graph-based spatial outliers: algorithms and
    applications. Medians and several columns: Lu, Chen and Kou (2003).

    Examples
    --------
    >>> places_and_values = [[x, 0, x] for x in range(20)] + [[2, 1, 15]]
    >>> SpatialOutlier(4, coordinates=[0, 1]).fit(places_and_values).is_outlier_.nonzero()[0]
    array([20])
    """

    _method = "spatial"

    n_neighbors: int = 8
    _: KW_ONLY
    coordinates: Sequence[int | str] | None = None
    geographic: bool | None = None
    edges: None = None
    node: None = None
    aggregate: Literal["mean", "median"] = "mean"

    def _validate(self, X: Any, fitting: bool) -> Floats:
        """The rows with their coordinates first, as the method takes them."""
        rows = as_rows(super()._validate(X, fitting))
        numbers = list(range(rows.shape[1]))
        known = dict(zip(getattr(self, "feature_names_in_", ()), numbers, strict=False))
        known |= {number: number for number in numbers}
        given = list(self.coordinates) if np.ndim(self.coordinates) == 1 else [None]  # type: ignore[arg-type]
        if not known.keys() >= set(given):
            raise AloofError(
                "bad-coordinates",
                "`coordinates` must be a list of column numbers or names, such as [0, 1], not "
                "{given!r}. For edges, use aloof.detect.",
                given=self.coordinates,
            )
        places = [known[column] for column in given]
        values = [number for number in numbers if number not in places]
        if not values:
            raise AloofError(
                "only-coordinates",
                "With n_features={count}, every column is a coordinate. Add one to judge.",
                count=len(numbers),
            )
        self._order = places + values
        rows, names = as_rows(rows[:, self._order]), list(map(str, given))
        if degrees := degree_columns(names, self.geographic):
            require_degrees(rows, degrees, names, lambda row: f"row {row} (counting from 0)")
        return rows

    def _names_in_order(self) -> list[str]:
        names = super()._names_in_order()
        return [names[place] for place in self._order]
