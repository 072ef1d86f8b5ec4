"""Find the odd rows in a table, exactly and fast, and say why they are odd.

`detect` takes a file, a frame or an array; `load` reads a saved model; and the estimators (`KNN`,
`LOF` and so on) follow scikit-learn. Each is imported on first use, so `import aloof` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aloof.errors import AloofError, AloofWarning
from aloof.runtime.version import VERSION

__version__ = VERSION

__all__ = [
    "ABOD",
    "COF",
    "ESD",
    "INFLO",
    "KNN",
    "LDOF",
    "LOF",
    "AloofError",
    "AloofWarning",
    "AutoDetector",
    "DBOutlier",
    "DensityPeaks",
    "Deviation",
    "KNeighborsTransformer",
    "LoOP",
    "Mahalanobis",
    "Model",
    "NearestNeighbors",
    "Result",
    "SpatialOutlier",
    "ZScore",
    "detect",
    "load",
    "scorer",
    "top_outliers",
]

# The other names are in aloof.estimators.
_HOMES = {
    "detect": "aloof.api",
    "top_outliers": "aloof.api",
    "load": "aloof.model.public",
    "Model": "aloof.model.public",
    "Result": "aloof.model.public",
}

if TYPE_CHECKING:
    from aloof.api import detect, top_outliers
    from aloof.estimators import (
        ABOD,
        COF,
        ESD,
        INFLO,
        KNN,
        LDOF,
        LOF,
        AutoDetector,
        DBOutlier,
        DensityPeaks,
        Deviation,
        KNeighborsTransformer,
        LoOP,
        Mahalanobis,
        NearestNeighbors,
        SpatialOutlier,
        ZScore,
        scorer,
    )
    from aloof.model.public import Model, Result, load
else:  # A type checker that saw this function would take any name for a member.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'aloof' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_HOMES.get(name, "aloof.estimators")), name)
        return value


def __dir__() -> list[str]:
    return sorted(__all__)
