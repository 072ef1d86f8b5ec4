"""A model as plain data (JSON values and arrays), and back. The index is rebuilt, not saved."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.engine.settings import SearchSettings
from aloof.errors import AloofError
from aloof.methods import METHODS
from aloof.methods.base import Fit, Method
from aloof.model.detector import Detector
from aloof.model.distance import DistanceOptions
from aloof.model.groups import CommonScale
from aloof.model.options import Recipe, RowOptions
from aloof.stats.thresholds import Cut
from aloof.table import Schema

if TYPE_CHECKING:
    from aloof.model.model import Model


def to_plain(model: "Model") -> dict[str, Any]:
    recipe = model.recipe
    return {
        "method": recipe.method.name,
        "options": asdict(recipe.method),
        "distance": asdict(recipe.distance),
        "cut": asdict(recipe.cut),
        "row_options": asdict(model.row_options),
        "schema": model.schema.to_json(),
        "columns": model.columns,
        "scale": asdict(model.scale),
        "threshold": model.threshold,
        "flagged_share": model.flagged_share,
        "sampled_from": model.sampled_from,
        "groups": [
            {
                "key": key,
                "options": None if detector.method is recipe.method else asdict(detector.method),
                "rows": detector.index.rows,
                "members": model.members.get(key),
                "metric": _fields(detector.index.metric),
                "fit": _fields(detector.fit),
                "details": detector.details,
            }
            for key, detector in model.detectors.items()
        ],
    }


def from_plain(plain: dict[str, Any], search: SearchSettings) -> dict[str, Any]:
    """The fields of a `Model`."""
    if plain["method"] not in METHODS:
        raise AloofError(f"it uses the method {plain['method']!r}, which this aloof does not have")
    method = METHODS[plain["method"]](**plain["options"])
    columns = tuple(map(str, plain["columns"]))
    row_options = RowOptions(**plain["row_options"])
    detectors = {
        tuple(group["key"]): _detector(group, method, len(columns), search)
        for group in plain["groups"]
    }
    if {len(key) for key in detectors} != {len(row_options.by or ())}:
        raise ValueError("its groups do not match its by columns")
    return {
        "recipe": Recipe(method, DistanceOptions(**plain["distance"]), Cut(**plain["cut"]), search),
        "row_options": row_options,
        "schema": Schema.from_json(plain["schema"]),
        "columns": columns,
        "detectors": detectors,
        "members": {
            tuple(group["key"]): group["members"].reshape(len(group["rows"]))
            for group in plain["groups"]
            if group.get("members") is not None
        },
        "scale": CommonScale(float(plain["scale"]["threshold"]), plain["scale"]["change"]),
        "threshold": float(plain["threshold"]),
        "flagged_share": float(plain["flagged_share"]),
        "sampled_from": int(plain.get("sampled_from") or 0) or None,
    }


def _fields(instance: Any) -> dict[str, Any]:
    """Like `asdict`, but without copying the arrays."""
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def _detector(group: Any, method: Method, width: int, search: SearchSettings) -> Detector:
    rows, metric, fit = group["rows"], Metric(**group["metric"]), Fit(**group["fit"])
    # Kernels do not check bounds, so the shapes are checked here.
    per_column = [value for value in _fields(metric).values() if isinstance(value, np.ndarray)]
    if (
        rows.dtype != np.float64
        or rows.shape != (len(fit.scores), width)
        or fit.scores.ndim != 1
        or len(rows) < 2
        or any(array.shape != (width,) for array in (metric.weights, *per_column))
    ):
        raise ValueError("its arrays do not fit together")
    if group["options"] is not None:
        method = type(method)(**group["options"])
    index = Index(rows, metric, search)
    if not method.fits(index, fit.state):
        raise ValueError("its arrays do not fit together")
    return Detector(method, index, fit, dict(group["details"]))
