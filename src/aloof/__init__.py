"""Find the odd rows in a table, exactly and fast, and say why they are odd.

`detect` takes a file, a frame or an array; `load` reads a saved model; and the estimators (`KNN`,
`LOF` and so on) follow scikit-learn. Each is imported on first use, so `import aloof` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aloof.errors import AloofError, AloofWarning

if TYPE_CHECKING:
    from aloof.estimators import *  # noqa: F403
    from aloof.model.fit import detect as detect
    from aloof.model.model import Model as Model
    from aloof.model.model import load as load
    from aloof.model.result import Result as Result
    from aloof.model.top import top_outliers as top_outliers

__version__ = "0.2.0"

_ESTIMATORS = (
    "ABOD",
    "AutoDetector",
    "DBOutlier",
    "DensityPeaks",
    "KNN",
    "LOF",
    "COF",
    "LoOP",
    "INFLO",
    "LDOF",
    "ZScore",
    "ESD",
    "Mahalanobis",
    "Deviation",
    "SpatialOutlier",
)
_HOMES = {
    "detect": "aloof.model.fit",
    "load": "aloof.model.model",
    "top_outliers": "aloof.model.top",
    "Model": "aloof.model.model",
    "Result": "aloof.model.result",
    **dict.fromkeys(_ESTIMATORS, "aloof.estimators"),
}

__all__ = ["AloofError", "AloofWarning", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'aloof' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
