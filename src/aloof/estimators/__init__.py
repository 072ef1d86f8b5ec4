"""The methods as scikit-learn estimators.

- `base`     all that a detector does, written once
- `inputs`   checking `X`, and the parameters that people bring from other libraries
- `matrices`   sparse rows and precomputed distances
- `calibrated`   p-values
- `search`   the neighbour search itself
- `labels`   `scorer`, for searching parameters
- `sklearn_bases`   the base classes, in a form that mypy can check
- `auto`, `neighbours`, `statistical`, `peaks`, `angle`, `spatial`   each detector's own parameters
"""

from aloof.estimators.angle import ABOD
from aloof.estimators.auto import AutoDetector
from aloof.estimators.labels import scorer
from aloof.estimators.neighbours import COF, INFLO, KNN, LDOF, LOF, DBOutlier, LoOP
from aloof.estimators.peaks import DensityPeaks
from aloof.estimators.search import KNeighborsTransformer, NearestNeighbors
from aloof.estimators.spatial import SpatialOutlier
from aloof.estimators.statistical import ESD, Deviation, Mahalanobis, ZScore

__all__ = [
    "ABOD",
    "COF",
    "ESD",
    "INFLO",
    "KNN",
    "LDOF",
    "LOF",
    "AutoDetector",
    "DBOutlier",
    "DensityPeaks",
    "Deviation",
    "KNeighborsTransformer",
    "LoOP",
    "Mahalanobis",
    "NearestNeighbors",
    "SpatialOutlier",
    "ZScore",
    "scorer",
]
