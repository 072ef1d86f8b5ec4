"""Haversine and Mahalanobis distance, which take no scaling and no weights."""

import math

import numpy as np

from aloof.engine.distance import Metric
from aloof.engine.distinct import merge_copies
from aloof.errors import AloofError
from aloof.runtime.arrays import Floats
from aloof.runtime.threads import Workers
from aloof.stats.ellipsoid import Ellipsoid

EARTH_RADIUS = 6371.0088  # the mean, in kilometres


def haversine(columns: int, in_radians: bool) -> Metric:
    """In radians on the unit sphere, or from degrees to kilometres on the Earth."""
    if columns != 2:
        raise AloofError(
            "haversine-columns",
            "Haversine distance takes two columns, a latitude and then a longitude, and there "
            "are {count}.",
            count=columns,
        )
    if in_radians:
        return Metric("haversine", np.ones(2), sphere_radius=1.0)
    return Metric("haversine", np.full(2, math.pi / 180), sphere_radius=EARTH_RADIUS)


def mahalanobis(rows: Floats) -> Metric:
    """By the rows' sample covariance, as in SciPy."""
    count, columns = rows.shape
    if count <= columns + 1:
        raise AloofError(
            "mahalanobis-rows",
            "With {count:,} rows in {columns:,} columns, Mahalanobis distance is the same between "
            "any two. It takes at least {least:,} rows: use fewer columns, or another `metric`.",
            count=count,
            columns=columns,
            least=columns + 2,
        )
    # In the order of their values, so that the table's order cannot change a digit.
    distinct_rows, copies, _ = merge_copies(rows, Workers(1))
    centre, whitening, _ = Ellipsoid.around(np.repeat(distinct_rows, copies, axis=0))
    whitening *= math.sqrt((count - 1) / count)
    return Metric("mahalanobis", np.ones(columns), centre=centre, whitening=whitening)
