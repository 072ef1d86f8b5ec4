"""The detection methods, by the names that `detect` and the command line know them by."""

from aloof.methods.angle.method import AngleBased
from aloof.methods.auto.method import Auto
from aloof.methods.base import Fit, Method
from aloof.methods.dataset import State
from aloof.methods.db import DistanceBased
from aloof.methods.neighbours.cof import ConnectivityOutlierFactor
from aloof.methods.neighbours.inflo import InfluencedOutlierness
from aloof.methods.neighbours.knn import NearestNeighbours
from aloof.methods.neighbours.ldof import LocalDistanceOutlierFactor
from aloof.methods.neighbours.lof import LocalOutlierFactor
from aloof.methods.neighbours.loop import LocalOutlierProbability
from aloof.methods.neighbours.top import Farthest
from aloof.methods.peaks.method import DensityPeaksMethod
from aloof.methods.spatial.method import Spatial
from aloof.methods.statistical.deviation import Deviation
from aloof.methods.statistical.esd import ExtremeStudentisedDeviate
from aloof.methods.statistical.mahalanobis import Mahalanobis
from aloof.methods.statistical.zscore import ZScore
from aloof.methods.vectors import Vectors

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Auto,
        NearestNeighbours,
        LocalOutlierFactor,
        ConnectivityOutlierFactor,
        LocalOutlierProbability,
        InfluencedOutlierness,
        LocalDistanceOutlierFactor,
        DistanceBased,
        ZScore,
        ExtremeStudentisedDeviate,
        Mahalanobis,
        Deviation,
        Spatial,
        DensityPeaksMethod,
        AngleBased,
    )
}
# `auto` turns into the last for embeddings, so a saved model may name it.
SAVED_METHODS = METHODS | {Vectors.name: Vectors}

TOP = Farthest  # It has a command of its own, since it leaves most rows unmeasured.

__all__ = ["METHODS", "SAVED_METHODS", "TOP", "Fit", "Method", "State"]
