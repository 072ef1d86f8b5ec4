"""Baselines: a first guess at a column, which a view's peers then correct."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from aloof.methods.base import State
from aloof.methods.expected.encoding import Coding, EncodedRows, require, saved_array
from aloof.methods.expected.growing import GAP_CODE
from aloof.runtime.arrays import Floats, Integers

_ROWS, _ROWS_PER_INPUT = 2048, 15
_MOST_INPUTS = 10
_MOST_GAPS = 0.1
_KEPT_SHARES = (0.97, 0.93, 0.9)  # of the rows, after each round of trimming
# A column with this share of zeros is a rare term if it mends this share of its other rows.
_SPARSE, _MENDED = 0.85, 0.8
_MOST_SPARSE, _FEWEST_TERMS = 20, 3
_LEAST_TERM = 0.1  # of the residuals' size


@dataclass(frozen=True)
class Trend:
    """A constant, a sum of other columns, or the centre of the row's group.

    With `is_log` all of them are on their logarithmic scales, where a sum is a product.
    """

    is_log: bool
    intercept: float
    unit: float  # of the residuals, which single precision can then hold
    inputs: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    coefficients: Floats = field(default_factory=lambda: np.empty(0))
    importances: Floats = field(default_factory=lambda: np.empty(0))  # which add up to 1
    is_by_group: bool = False

    @property
    def is_constant(self) -> bool:
        return not (len(self.inputs) or self.is_by_group)

    def guess(self, cells: EncodedRows, column: int) -> tuple[Any, Any]:
        """The guess and the unit for each row, or one for all. NaN if an input is empty."""
        if self.is_by_group:
            return cells.in_groups(column, self.is_log)
        guess: Any = self.intercept
        scaled = cells.logs if self.is_log else cells.values
        for other, coefficient in zip(self.inputs, self.coefficients, strict=True):
            guess = guess + coefficient * scaled[other]
        return guess, self.unit

    def to_state(self) -> State:
        return {
            "log": self.is_log,
            "intercept": self.intercept,
            "unit": self.unit,
            "inputs": self.inputs,
            "coefficients": self.coefficients,
            "importances": self.importances,
            "by_group": self.is_by_group,
        }

    @classmethod
    def from_state(cls, state: State, codings: list[Coding]) -> Self:
        inputs = saved_array(state["inputs"], np.int64, -1)
        require(all(0 <= other < len(codings) for other in inputs))
        return cls(
            is_log=bool(state["log"]),
            intercept=float(state["intercept"]),
            unit=float(state["unit"]),
            inputs=inputs,
            coefficients=saved_array(state["coefficients"], np.float64, len(inputs)),
            importances=saved_array(state["importances"], np.float64, len(inputs)),
            is_by_group=bool(state["by_group"]),
        )


class LinearFitter:
    """Fits each numeric column to the others, by trimmed least squares."""

    def __init__(self, cells: EncodedRows, can_be_input: Any) -> None:
        self._cells = cells
        is_filled = cells.codes[:, :_ROWS] != GAP_CODE
        self._is_input = can_be_input & ~cells.nominal & (is_filled.mean(axis=1) > 1 - _MOST_GAPS)
        is_sparse = (cells.values[:, :_ROWS] == 0).mean(axis=1) > _SPARSE
        self._sparse = np.flatnonzero(self._is_input & is_sparse)[:_MOST_SPARSE]
        # Bins are about ranks, which no wild value sways.
        ranks = cells.bins[:, :_ROWS].astype(np.float64)
        ranks -= ranks.sum(axis=1, keepdims=True) / is_filled.sum(axis=1, keepdims=True).clip(1)
        ranks *= is_filled
        ranks /= np.sqrt((ranks * ranks).sum(axis=1, keepdims=True)).clip(1e-9)
        self._correlations = ranks @ ranks.T

    def fit(self, column: int, step: float) -> Trend | None:
        """The better of a sum and a product, or None if no column is correlated with this one."""
        rows = self._cells.filled(column)[:_ROWS]
        if not len(inputs := self._choose_inputs(column, len(rows))):
            return None
        columns, knee = np.append(inputs, column), self._cells.codings[column].knee
        values, logs = (
            part[columns].take(rows, 1) for part in (self._cells.values, self._cells.logs)
        )
        is_whole = ~np.isnan(values).any(axis=0)
        if is_whole.sum() < _ROWS_PER_INPUT * len(inputs) / 2:
            return None
        values, logs = values.compress(is_whole, axis=1), logs.compress(is_whole, axis=1)
        fits = []
        for is_log, scaled in ((False, values), (True, logs)):
            if (fit := _trimmed_fit(scaled)) is not None:
                baseline, misfits = fit
                in_units = misfits * (np.abs(values[-1]) + knee) if is_log else misfits
                baseline = replace(baseline, is_log=is_log, inputs=inputs[baseline.inputs])
                fits.append((np.log(in_units + step / 2).mean(), is_log, baseline))
        if not fits or not len((best := min(fits)[2]).inputs):
            return None
        return best if best.is_log else self._with_rare_terms(best, column)

    def _with_rare_terms(self, baseline: Trend, column: int) -> Trend:
        """Add the terms that are nearly always 0, whose rows were trimmed as if they were wrong."""
        values = self._cells.values
        for other in np.setdiff1d(self._sparse, [column, *baseline.inputs]):
            misfits = values[column] - baseline.guess(self._cells, column)[0]
            rows = np.flatnonzero((np.abs(values[other]) > 0) & ~np.isnan(misfits))
            misfits, terms, tolerance = misfits[rows], values[other, rows], 2 * baseline.unit
            if np.count_nonzero(np.abs(misfits) > tolerance) < max(len(rows) / 2, _FEWEST_TERMS):
                continue
            coefficient = np.median(misfits / terms)
            if np.mean(np.abs(misfits - coefficient * terms) <= tolerance) > _MENDED:
                baseline = replace(
                    baseline,
                    inputs=np.append(baseline.inputs, other),
                    coefficients=np.append(baseline.coefficients, coefficient),
                    importances=np.append(baseline.importances, 0.0),
                )
        return baseline

    def _choose_inputs(self, column: int, row_count: int) -> Integers:
        """By forward selection. Once one is found, a narrow table gives all of its columns."""
        is_free = self._is_input.copy()
        is_free[column] = False
        candidates, most = np.flatnonzero(is_free), min(_MOST_INPUTS, row_count // _ROWS_PER_INPUT)
        threshold = 2 * math.log(max(row_count * len(candidates), 2))
        correlations = self._correlations
        # Gram-Schmidt: what the chosen columns leave of each variance, and of each covariance.
        variances, covariances = correlations.diagonal().copy(), correlations[column].copy()
        chosen: list[int] = []
        basis = np.empty((0, len(correlations)))
        while len(chosen) < most:
            gains = is_free * covariances**2 / variances.clip(1e-3)
            best = int(gains.argmax())
            if row_count * gains[best] <= threshold * max(variances[column], 1e-6):
                break
            if len(candidates) <= most:
                return candidates
            line = correlations[best] - basis[:, best] @ basis
            line /= math.sqrt(max(variances[best], 1e-3))
            variances, covariances = variances - line**2, covariances - line[column] * line
            basis, is_free[best] = np.vstack([basis, line]), False
            chosen.append(best)
        return np.array(chosen, np.int64)


def _trimmed_fit(lines: Floats) -> tuple[Trend, Floats] | None:
    """The last line from the others, and the size of each residual."""
    count = lines.shape[1]
    ordered, strays = np.sort(lines, axis=1), max(count // 100, 1)
    low, middle, high = (ordered[:, [place]] for place in (strays, count // 2, -1 - strays))
    margin = (high - low) / 2
    is_tame = ((lines >= low - margin) & (lines <= high + margin) | (margin == 0)).all(axis=0)
    if is_tame.sum() < 5 * len(lines):
        return None
    units = np.where(margin > 0, margin, np.abs(lines - middle).max(axis=1, keepdims=True))
    units[units == 0] = 1
    scaled = (lines - middle) / units
    design, targets = np.vstack([scaled[:-1], np.ones(count)]), scaled[-1]
    sizes, is_kept, is_used = np.abs(design).mean(axis=1), is_tame, np.ones(len(design), bool)
    for share in (*_KEPT_SHARES, None):
        kept = design * is_kept
        gram = kept @ design.T * np.outer(is_used, is_used) + 1e-7 * np.eye(len(design))
        solution = np.linalg.solve(gram, kept @ targets * is_used)
        misfits = np.abs(targets - solution @ design)
        if share is not None:
            tame = misfits[is_tame]
            limit = np.partition(tame, int(share * len(tame)))[int(share * len(tame))]
            is_kept = is_tame & (misfits <= limit + 1e-9)
            if share == _KEPT_SHARES[-1]:
                is_used[:-1] = (np.abs(solution) * sizes > _LEAST_TERM * limit / 2)[:-1]
    unit = units[-1, 0]
    coefficients = solution[:-1] * unit / units[:-1, 0]
    intercept = middle[-1, 0] + solution[-1] * unit - coefficients @ middle[:-1, 0]
    used = np.flatnonzero(is_used[:-1])
    terms = (np.abs(solution) * sizes)[used]
    baseline = Trend(
        is_log=False,
        intercept=float(intercept),
        unit=float(limit + 1e-9) * unit,
        inputs=used,
        coefficients=coefficients[used],
        importances=terms / (terms.sum() or 1.0),
    )
    return baseline, misfits * unit
