"""Which cell of a row that breaks a rule is the wrong one.

Each suspect is repaired in turn. It is likelier if that leaves no rule broken, if the repaired
value is a usual one that suits the rest of the row, and if a common slip turns the repaired
value into the one that is there.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aloof.methods.auto.rules.rule import Repair, Rule
from aloof.runtime.arrays import Floats

# What it does to a suspect's odds if its repair leaves a rule broken, and if a rule that the row
# keeps would have to be kept by luck.
_STILL_BROKEN, _KEPT_BY_LUCK = 1e-4, 0.1
# Slips as factors: a sign, a decimal point, or another unit.
_SLIPS = {-1.0: 0.1, 10.0: 0.05, 0.1: 0.05, 100.0: 0.02, 0.01: 0.02, 1000.0: 0.02, 0.001: 0.02}
_QUANTILES = 128


@dataclass(frozen=True)
class Commonness:
    """How usual each value of a column is."""

    quantiles: Floats
    step: float  # of the last digit; 0 for codes

    @classmethod
    def of(cls, values: Floats, step: float) -> "Commonness":
        values = np.sort(values[~np.isnan(values)])
        places = (np.arange(_QUANTILES) + 0.5) * len(values) / _QUANTILES
        return cls(values[places.astype(int)], step)

    def chance(self, values: Floats) -> Floats:
        """Of exactly these values."""
        quantiles = self.quantiles
        copies = np.searchsorted(quantiles, values, "right") - np.searchsorted(quantiles, values)
        if not self.step:
            return (copies + 0.2) / len(quantiles)
        padded = np.pad(quantiles, 3, mode="edge")
        widths = np.maximum((padded[6:] - padded[:-6]) / 2, 0.4 * self.step)
        kernel = (
            0.375 / widths * (1 + np.square((values[:, None] - quantiles) / widths) / 4) ** -2.5
        )
        smooth = (
            kernel.mean(axis=1) * self.step * np.where((values < 0) & (quantiles[0] >= 0), 1e-3, 1)
        )
        return (smooth + np.maximum(copies - 1, 0) / len(quantiles)) / 2 + 1e-30

    def chance_as_error(self, values: Floats, repair: Repair) -> Floats:
        """That a cell which should hold the repaired value is given this one."""
        chance = 0.3 * self.chance(values) + 1e-20
        if not self.step:
            return chance
        # A wild value is of any magnitude, and now and then 0 or all nines.
        sizes = np.abs(values) + self.step
        distance = np.log(sizes / (np.abs(self.quantiles).mean() + self.step)) / 2.5
        chance += 0.02 * self.step / sizes * (1 + np.square(distance) / 4) ** -2.5
        chance += 0.05 * (values == 0) + 0.02 * np.isin(np.abs(values), (99, 999, 9999, 99_999))
        margin = np.nan_to_num(repair.high - repair.value)
        for factor, share in _SLIPS.items():
            reach = abs(factor) * margin + self.step / 2
            is_slip = np.abs(values - factor * repair.value) <= reach
            chance += share * is_slip * self.step / (2 * reach)
        return chance + 0.05 * _are_transposed(values / self.step, repair.value / self.step)


def _are_transposed(first: Floats, second: Floats) -> Floats:
    """1 where two neighbouring digits have changed places."""
    first, second = np.rint(np.abs(first)), np.rint(np.abs(second))
    unit = 10 ** np.floor(np.log10(np.abs(first - second) / 9))
    low, high = first // unit % 10, first // (10 * unit) % 10
    return ((first != second) & (first + 9 * unit * (low - high) == second)).astype(float)


class Suspect(NamedTuple):
    """One column, with a value for each row."""

    column: int
    log_odds: Floats
    repair: Repair


def weigh(
    rows: Floats,
    broken: Sequence[Rule],
    rules: Sequence[Rule],
    marginals: Mapping[int, Commonness],
    misfit: Callable[[Floats], Floats],
) -> list[Suspect]:
    """The suspects of rows that all break the same rules."""
    suspects = []
    for column in dict.fromkeys(column for rule in broken for column in rule.columns):
        marginal, cells = marginals[column], rows[:, column]
        involved = [rule for rule in rules if column in rule.columns]
        repair = _narrowest([rule.repair(rows, column) for rule in broken if rule in involved])
        odds = marginal.chance_as_error(np.nan_to_num(cells), repair)
        repaired, fitting = _on_grid(repair, marginal.step)
        # A value that follows from the others is as usual as they are.
        if repair.share is not None:
            odds *= (repair.share + 1e-15) / marginal.chance(cells)
        elif not any(rule.subject == column for rule in broken):
            usual = np.nan_to_num(marginal.chance(repaired), nan=1e-30)
            odds *= fitting * usual / marginal.chance(np.nan_to_num(cells))
        trial = rows.copy()
        trial[:, column] = repaired
        odds *= _STILL_BROKEN ** sum(rule not in involved for rule in broken)
        for rule in involved:
            odds[rule.score(trial) > 0] *= _STILL_BROKEN
            if rule not in broken:
                odds[rule.applies(rows) & ~rule.applies(trial)] *= _KEPT_BY_LUCK
        log_odds = np.log(np.nan_to_num(odds) + 1e-300) - misfit(trial)
        suspects.append(Suspect(column, log_odds, repair._replace(value=repaired)))
    return suspects


def _narrowest(repairs: Sequence[Repair]) -> Repair:
    """For each row, the repair that leaves the least doubt."""
    widths = [
        np.nan_to_num(r.high - r.low) + np.where(np.isnan(r.value), np.inf, 0) for r in repairs
    ]
    best, every = np.argmin(widths, axis=0), np.arange(len(repairs[0].value))
    value, low, high = np.array([repair[:3] for repair in repairs])[best, :, every].T
    shares = [repair.share for repair in repairs if repair.share is not None]
    return Repair(value, low, high, np.min(shares, axis=0) if shares else None)


def _on_grid(repair: Repair, step: float) -> tuple[Floats, Floats]:
    """The value as the column would hold it, and about how many such values would do."""
    if not step or np.isnan(repair.high - repair.low).all():
        return repair.value, np.ones(len(repair.value))
    nearest = np.rint(repair.value / step) * step
    fits = (repair.low <= nearest) & (nearest <= repair.high)
    # Where none would, the rule stays broken whatever is typed there.
    count = np.where(fits, np.clip((repair.high - repair.low) / step / 2, 1, 1e6), _STILL_BROKEN**2)
    return np.where(fits, nearest, repair.value), count
