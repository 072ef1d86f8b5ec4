"""Proposes equations: robust forward selection, for many target columns at once.

Each target takes, one at a time, the column that most reduces its weighted squared error, and rows
that fit badly lose their weight. An exact relation holds under any weights, so wrong rows and heavy
tails can only hide one, and never bend it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers

_MOST_TERMS = 60
_WORK = 40_000  # targets x terms x columns at each step; only the most promising targets go on
_FAR = 5.0  # in units of a column's spread; a row that is further out loses weight
_MAJORITY = 0.7  # the share of the rows whose residuals set the scale
_EXACT = 1e-7


class Proposal(NamedTuple):
    """target = constant + the sum of factors x inputs, in the units of the columns."""

    target: int
    inputs: list[int]
    factors: Floats
    constant: float
    error: float  # that most rows stay within
    spread: float  # of the target itself


@dataclass(frozen=True)
class _Fits:
    """Arrays with a line for each target."""

    chosen: Integers  # the target, then its inputs
    design: Floats  # the values of the constant and the inputs
    values: Floats  # of the target
    trust: Floats  # each row's weight before its residual counts: 0 with a gap, less if far out
    weights: Floats

    def where(self, kept: Flags | Integers) -> "_Fits":
        return _Fits(**{name: array[kept] for name, array in vars(self).items()})

    def solve(self) -> tuple[Floats, Floats, Floats]:
        """The coefficients, the residuals and the Gram matrices of weighted least squares."""
        weighted = self.design * self.weights[:, None]
        gram = weighted @ self.design.transpose(0, 2, 1)
        diagonal = np.einsum("tkk->tk", gram)
        diagonal += 1e-12 * diagonal + 1e-30
        solution = np.linalg.solve(gram, weighted @ self.values[:, :, None]).transpose(0, 2, 1)
        return solution[:, 0].astype(float), self.values - (solution @ self.design)[:, 0], gram

    def error(self, residuals: Floats) -> Floats:
        """Among rows off the target's median: a mostly-zero column is not explained by 0."""
        return _quantiles(np.abs(residuals), (self.values != 0) & (self.trust > 0), _MAJORITY)

    def reweighted(self) -> "_Fits":
        _, residuals, _ = self.solve()
        relative = residuals / (2.5 * self.error(residuals)[:, None] + _EXACT)
        return replace(self, weights=self.trust / np.square(1 + relative * relative))


def propose(columns: Floats, targets: Integers) -> Iterator[Proposal]:
    """The best sparse fit of each target to the other columns, which are given one to a line."""
    is_present = np.isfinite(columns)
    centres = np.nan_to_num(_quantiles(columns, is_present, 0.5), posinf=0.0)
    centred = np.where(is_present, columns - centres[:, None], 0.0)
    spreads = _quantiles(np.abs(centred), centred != 0, _MAJORITY)
    scaled = np.clip(centred / spreads[:, None], -1e100, 1e100)
    trust = is_present / np.maximum(np.square(scaled / _FAR), 1)
    clipped = np.clip(scaled, -_FAR, _FAR)
    gaps = None if is_present.all() else 1.0 - is_present

    targets = targets[np.count_nonzero(scaled[targets], axis=1) >= 4]
    fits = _Fits(
        chosen=targets[:, None],
        design=np.ones((len(targets), 1, columns.shape[1])),
        values=scaled[targets],
        trust=trust[targets],
        weights=trust[targets],
    )
    most_terms = min(_MOST_TERMS, columns.shape[1] // 3)
    for terms in range(most_terms + 1):
        if not len(fits.chosen):
            return
        fits = fits.reweighted()
        best, error_after = _best_inputs(fits, clipped, gaps)
        goes_on = np.isfinite(error_after) & (terms < most_terms)
        if terms and not goes_on.all():
            yield from _finish(fits.where(~goes_on), centres, spreads)
        room = max(_WORK // ((terms + 2) * (len(columns) + 4 * terms)), 4)
        kept = np.argsort(error_after, kind="stable")[: min(room, goes_on.sum())]
        fits, best = fits.where(kept), best[kept]
        new_trust = np.minimum(fits.trust, trust[best])
        fits = _Fits(
            chosen=np.column_stack([fits.chosen, best]),
            design=np.concatenate([fits.design, scaled[best, None]], axis=1),
            values=fits.values,
            trust=new_trust,
            weights=np.minimum(fits.weights, new_trust),
        )


def _best_inputs(fits: _Fits, columns: Floats, gaps: Floats | None) -> tuple[Integers, Floats]:
    """Each target's next input and the error expected with it, or infinity if none helps."""
    _, residuals, gram = fits.solve()
    count, terms, rows = fits.design.shape
    weighted = (fits.design * fits.weights[:, None]).reshape(-1, rows)
    overlap = (weighted @ columns.T).reshape(count, terms, -1)
    norms = fits.weights @ np.square(columns).T
    unexplained = norms - (overlap * (np.linalg.inv(gram) @ overlap)).sum(axis=1)
    pull = fits.weights * residuals
    gains = np.square(pull @ columns.T) / (np.abs(unexplained) + 1e-9 * norms + 1e-300)
    np.put_along_axis(gains, fits.chosen, 0.0, axis=1)
    if gaps is not None:  # An input that is mostly empty would leave too few rows to go on with.
        gains[fits.weights @ gaps.T > 0.7 * fits.weights.sum(axis=1, keepdims=True)] = 0.0
    share = np.minimum(gains.max(axis=1) / ((pull * residuals).sum(axis=1) + 1e-300), 1)
    error = fits.error(residuals)
    by_chance = min((2 * np.log(len(columns)) + 5) / rows, 0.25)
    helps = (share > by_chance) & (error > _EXACT)
    return gains.argmax(axis=1), np.where(helps, error * np.sqrt(1 - share + 1e-9), np.inf)


def _finish(fits: _Fits, centres: Floats, spreads: Floats) -> Iterator[Proposal]:
    fits = fits.where(fits.error(fits.solve()[1]) < 0.3)
    if not len(fits.chosen):
        return
    for _ in range(3):
        fits = fits.reweighted()
    solutions, residuals, _ = fits.solve()
    for (target, *inputs), solution, error in zip(
        fits.chosen.tolist(), solutions, fits.error(residuals), strict=True
    ):
        spread = spreads[target]
        factors = solution[1:] * spread / spreads[inputs]
        constant = centres[target] + solution[0] * spread - factors @ centres[inputs]
        yield Proposal(target, inputs, factors, constant, error=error * spread, spread=spread)


def _quantiles(lines: Floats, is_counted: Flags, share: float) -> Floats:
    """For each line, among the values that count. Infinity if none does."""
    ordered = np.sort(np.where(is_counted, lines, np.inf), axis=1)
    return ordered[np.arange(len(lines)), (share * is_counted.sum(axis=1)).astype(int)]
