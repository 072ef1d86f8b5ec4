"""A model as plain data (JSON values and arrays), and back. The index is rebuilt, not saved.

The keys here are the file format, so each is spelled out and no rename can change it. Options go
by their public names.
"""

from typing import Any

import numpy as np

from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.errors import AloofError
from aloof.methods import SAVED_METHODS, Fit, Method
from aloof.methods.dataset import Context
from aloof.methods.drift import Profile
from aloof.methods.sampling import Sample
from aloof.model.detector import Detector
from aloof.model.distance import DistanceOptions
from aloof.model.drift import DriftBaseline, profile_positions
from aloof.model.fitted import FittedModel
from aloof.model.groups import CommonScale
from aloof.model.migrations import fit_again, from_version_1
from aloof.model.options import Options, RowOptions
from aloof.model.prepare import Selection
from aloof.runtime.options import declared_options
from aloof.stats.thresholds import Cut
from aloof.table import Column, Schema


def to_plain(model: FittedModel) -> dict[str, Any]:
    selection, options = model.selection, model.options
    return {
        "method": model.method.name,
        "options": model.method.saved_options(),
        "distance": _by_public_name(options.distance),
        "cut": _by_public_name(options.cut),
        "given": sorted(options.given),
        "row_options": _by_public_name(selection.row_options),
        "schema": model.schema.to_json(),
        "columns": selection.names,
        "context_columns": selection.context_count,
        "scale": {"threshold": model.scale.threshold, "change": model.scale.change},
        "threshold": model.threshold,
        "flagged_share": model.flagged_share,
        "sample": model.sample and {"rows": model.sample.rows, "members": model.sample.positions},
        "profile": model.baseline.profile.to_state(),
        "groups": [
            {"key": key, "members": model.members.get(key), **_plain_detector(own, model.method)}
            for key, own in model.detectors.items()
        ],
    }


def _by_public_name(options: Any) -> dict[str, Any]:
    return {name: getattr(options, name) for name in declared_options(options)}


def _plain_detector(detector: Detector, common: Method) -> dict[str, Any]:
    metric, fit = detector.index.metric, detector.fit
    return {
        "options": None if detector.method is common else detector.method.saved_options(),
        "rows": detector.index.rows,
        "fitted_rows": detector.context.row_count,
        "is_sample": detector.is_sample,
        "metric": {
            "family": metric.family,
            "weights": metric.weights,
            "order": metric.order,
            "kinds": metric.kinds,
            "ranges": metric.ranges,
            "centre": metric.centre,
            "whitening": metric.whitening,
            "sphere_radius": metric.sphere_radius,
        },
        "fit": {
            "scores": fit.scores,
            "threshold": fit.threshold,
            "state": fit.state,
            "details": fit.details,
            "columns": fit.columns,
        },
        "details": detector.details,
    }


def from_plain(plain: dict[str, Any], version: int, search: SearchSettings) -> FittedModel:
    plain = from_version_1(plain) if version == 1 else plain
    if plain["method"] not in SAVED_METHODS:
        raise AloofError(
            "unknown-method",
            "it uses the method {method!r}, which this aloof does not have.",
            method=plain["method"],
        )
    method = SAVED_METHODS[plain["method"]].from_saved(plain["options"])
    distance, cut = DistanceOptions(**plain["distance"]), Cut(**plain["cut"])
    selection = Selection(
        options=Options(method, distance, cut, search, frozenset(plain["given"])),
        row_options=RowOptions(**plain["row_options"]),
        names=tuple(map(str, plain["columns"])),
        context_count=int(plain["context_columns"]),
    )
    schema, groups = Schema.from_json(plain["schema"]), plain["groups"]
    if version < method.oldest_format:
        return fit_again(selection, schema, groups)
    specs = {spec.name: spec for spec in schema.columns}
    columns = [Column.empty(specs[name]) for name in selection.names]
    detectors = {tuple(group["key"]): _detector(group, selection, columns) for group in groups}
    if {len(key) for key in detectors} != {len(selection.split_by)}:
        raise ValueError("its groups do not match its by columns")
    return FittedModel(
        selection=selection,
        schema=schema,
        detectors=detectors,
        scale=CommonScale(float(plain["scale"]["threshold"]), plain["scale"]["change"]),
        threshold=float(plain["threshold"]),
        flagged_share=float(plain["flagged_share"]),
        sample=_sample(plain.get("sample"), len(columns)),
        baseline=_baseline(plain, columns),
        members={
            tuple(group["key"]): group["members"].reshape(len(group["rows"]))
            for group in groups
            if group["members"] is not None
        },
    )


def _sample(saved: Any, width: int) -> Sample | None:
    if saved is None:
        return None
    rows, members = saved["rows"], saved["members"]
    if rows.dtype != np.float64 or members.ndim != 1 or rows.shape != (len(members), width):
        raise ValueError("its arrays do not fit together")
    return Sample(rows, members)


def _baseline(plain: dict[str, Any], columns: list[Column]) -> DriftBaseline:
    if plain["profile"] is not None:
        return DriftBaseline.of(Profile.from_state(plain["profile"], len(columns)))
    rows = np.concatenate([group["rows"] for group in plain["groups"]])
    return DriftBaseline(rows[profile_positions(*rows.shape)], len(rows), columns)


def _detector(group: Any, selection: Selection, columns: list[Column]) -> Detector:
    rows, saved, found = group["rows"], group["metric"], group["fit"]
    metric = Metric(
        family=saved["family"],
        weights=saved["weights"],
        order=saved["order"],
        kinds=saved["kinds"],
        ranges=saved["ranges"],
        centre=saved["centre"],
        whitening=saved["whitening"],
        sphere_radius=float(saved["sphere_radius"]),
    )
    fit = Fit(
        found["scores"], found["threshold"], found["state"], found["details"], found["columns"]
    )
    # Kernels do not check bounds, so the shapes are checked here.
    per_column = [saved[name] for name in ("kinds", "ranges", "centre") if saved[name] is not None]
    if (
        rows.dtype != np.float64
        or rows.shape != (len(fit.scores), len(columns))
        or (metric.whitening is not None and metric.whitening.shape != (len(columns),) * 2)
        or fit.scores.ndim != 1
        or len(rows) < 2 - group["is_sample"]
        or any(array.shape != (len(columns),) for array in (metric.weights, *per_column))
    ):
        raise ValueError("its arrays do not fit together")
    method, search = selection.options.method, selection.options.search
    if group["options"] is not None:
        method = method.from_saved(group["options"])
    detector = Detector(
        method=method,
        context=Context(columns, int(group["fitted_rows"]), metric, search, selection.by_places),
        index=Index(rows, metric, search),
        fit=fit,
        details=dict(group["details"]),
        is_sample=bool(group["is_sample"]),
    )
    if method.row_wise:
        detector.learned.scorer(method.row_wise, detector.context)  # which checks its state
    elif not method.fits(detector.index, fit.state):
        raise ValueError("its arrays do not fit together")
    return detector
