"""Conformal p-values for a later table, and the cut that holds the false discovery rate."""

import warnings
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from aloof.errors import AloofError, AloofWarning
from aloof.model.explaining import Explainer
from aloof.model.fitted import FittedModel
from aloof.model.held_rows import fit_rows, held_rows
from aloof.model.run import Run
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.conformal import Calibration, halves, lots
from aloof.stats.thresholds import Cut


class Calibrated(NamedTuple):
    model: FittedModel  # fitted to half of each group's rows
    calibration: Calibration  # its scores for the other half


def calibrated(model: FittedModel) -> Calibrated:
    if "calibrated" not in model.derived:
        model.derived["calibrated"] = _calibrate(model)
    found: Calibrated = model.derived["calibrated"]
    return found


def _calibrate(model: FittedModel) -> Calibrated:
    fitted, others, other_lots = {}, {}, []
    for key, held in held_rows(model).items():
        row_lots = lots(held.rows[:, : model.selection.judged.stop])
        first, second = halves(row_lots)
        fitted[key], others[key] = held.take(first), held.rows[second]
        other_lots.append(row_lots[second])
    with warnings.catch_warnings(action="ignore", category=AloofWarning):  # of a half being small
        half = fit_rows(model, fitted)
    scores = [np.empty(0)]
    for key, detector in half.detectors.items():
        if len(others[key]):
            as_later = replace(detector, context=replace(detector.context, is_later=True))
            scores.append(half.scale.apply(as_later.score(others[key]), detector.fit.threshold))
    return Calibrated(half, Calibration.of(np.concatenate(scores), np.concatenate(other_lots)))


def p_values(run: Run) -> Floats:
    if not run.rescore:
        raise AloofError(
            "p-values-of-fitted-rows",
            "P-values judge new rows against rows that are known to be clean. Fit those, and "
            "take the p-values of model.score(new_rows).",
        )
    half, calibration = calibrated(run.model)
    judged = run.rescore(half)
    ties = calibration.ties(judged.scores)
    tied_lots = judged.scored.visit(judged.view, ties, _lots_of) if len(ties) else []
    return calibration.p_values(judged.scores, np.array(tied_lots))


def _lots_of(explainer: Explainer, rows: Integers) -> list[float]:
    width = explainer.view.model.selection.judged.stop
    found: list[float] = lots(explainer.prepared.rows[rows, :width]).tolist()
    return found


def under_cut(run: Run, cut: Cut | None) -> Run:
    """`Run.with_cut` for any cut, or for None the model's.

    `fdr` gives the calibrated model's scores, since only those rise as the p-values fall.
    """
    if cut is None:
        cut = run.model.options.cut
        if cut.fdr is None or not run.rescore:
            return run
    if cut.fdr is None or not run.rescore:
        return run.with_cut(cut)
    half, calibration = calibrated(run.model)
    judged = run.rescore(half)
    threshold = calibration.threshold(judged.scores, cut.fdr)
    remarks = list(judged.remarks)
    if not (judged.scores > threshold).any():
        remarks += filter(None, [calibration.explain_silence(judged.scores, cut.fdr)])
    judged = replace(judged, threshold=threshold, cut=cut, remarks=remarks, known=run.known)
    if in_memory := run.in_memory:  # as a report may need it
        return replace(judged, in_memory=cache(lambda: under_cut(in_memory(), cut)))
    return judged
