"""Finds a sample's equations, and keeps those that are neither chance nor implied by the others."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aloof.methods.auto.roles import in_order_of_values, is_category, is_date, is_measurement
from aloof.methods.auto.rules import basis, exceptions, fitting
from aloof.methods.auto.rules.equation import Equation, Product
from aloof.methods.auto.rules.precision import Precision
from aloof.methods.auto.rules.regression import Proposal, propose
from aloof.methods.auto.rules.wording import significant_digits
from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Flags, Floats

_SEARCH_ROWS, _FITTING_ROWS = 512, 2048
_MOST_TRIALS, _MOST_MIXED_TRIALS = 48, 3
_FEWEST_DISTINCT_ROWS = 8
_MOST_DIGITS_IN_SUM = 8  # of its different factors together


def find_equations(sample: Floats, columns: Sequence[ColumnInfo]) -> list[Equation]:
    def places(is_wanted: Callable[[ColumnInfo], bool]) -> list[int]:
        return in_order_of_values(sample, [p for p, c in enumerate(columns) if is_wanted(c)])

    measurements, dates = places(is_measurement), places(is_date)
    if len(measurements) + len(dates) < 2 or len(sample) < _FEWEST_DISTINCT_ROWS:
        return []
    constants = places(lambda column: column.role == "constant" and column.kind == "number")
    search = _Search(
        sample=sample,
        precision=Precision.of(sample, columns, measurements + dates),
        measurements=measurements,
        dates=dates,
        categories=places(is_category),
        constants=constants,
    )
    tried: set[frozenset[tuple[int, ...]]] = set()

    def confirmed(drafts: Iterable[Equation]) -> list[Equation]:
        new = {}
        for draft in drafts:
            shape = frozenset(tuple(sorted(term.columns)) for term in draft.terms if term.columns)
            if shape not in tried:
                new[shape] = draft
                tried.add(shape)
        shortest = sorted(new.values(), key=lambda draft: len(draft.columns))[:_MOST_TRIALS]
        return [equation for draft in shortest if (equation := search.confirmed(draft))]

    found = confirmed(search.drafts())
    found += confirmed(basis.shorter_combinations(found))
    return basis.independent(found, sample[:_SEARCH_ROWS])


@dataclass(frozen=True)
class _Search:
    sample: Floats
    precision: Precision
    measurements: list[int]
    dates: list[int]
    categories: list[int]
    constants: list[int]

    def drafts(self) -> Iterator[Equation]:
        rows = self.sample[:_SEARCH_ROWS]
        singles: list[tuple[int, ...]] = [(place,) for place in self.measurements + self.dates]
        yield from self._sums(rows, singles, targets=range(len(singles)))
        if len(self.measurements) < 3:
            return
        logarithms = np.log(np.abs(rows[:, self.measurements].T))
        proposals = list(propose(logarithms, np.arange(len(logarithms))))
        mixed: list[list[tuple[int, ...]]] = []
        for proposal in sorted(proposals, key=lambda p: p.error / p.spread):
            inputs = [self.measurements[place] for place in proposal.inputs]
            powers = dict(zip(inputs, proposal.factors.tolist(), strict=True))
            powers[self.measurements[proposal.target]] = -1.0
            if draft := _product(powers, rows):
                yield draft
            if not draft or proposal.error > 2e-3:
                mixed += _products_with_sums(powers, self.measurements)
        for monomials in mixed[:_MOST_MIXED_TRIALS]:
            yield from self._sums(rows, monomials, targets=[0])

    def _sums(
        self, rows: Floats, monomials: list[tuple[int, ...]], targets: Sequence[int]
    ) -> Iterator[Equation]:
        values = np.array([rows[:, columns].prod(axis=1) for columns in monomials])
        # Ledgers leave a cell empty for 0.
        is_blank = (np.isnan(values).mean(axis=1) > 0.3) & ~(values == 0).any(axis=1)
        is_blank &= [len(columns) == 1 and columns[0] not in self.dates for columns in monomials]
        values[is_blank] = np.nan_to_num(values[is_blank])
        blank = {monomials[m][0] for m in np.flatnonzero(is_blank)}
        for proposal in propose(values, np.array(targets)):
            inputs = [monomials[m] for m in proposal.inputs]
            terms = (
                Product(1.0, monomials[proposal.target]),
                *(Product(-f, c) for f, c in zip(proposal.factors.tolist(), inputs, strict=True)),
                Product(-proposal.constant, ()),
            )
            if self._is_close(proposal, terms):
                draft = Equation(terms[0].columns[0], terms)
                yield replace(draft, zero_if_empty=tuple(c for c in draft.columns if c in blank))

    def _is_close(self, proposal: Proposal, terms: Sequence[Product]) -> bool:
        """Whether rounding might be all that keeps the fit from being exact."""
        if proposal.error > 0.1 * proposal.spread:
            return False
        step, size = self.precision.step, self.precision.size
        rounding = sum(
            abs(factor) * step[column] * math.prod(size[c] for c in columns if c != column)
            for factor, columns in terms
            for column in columns
        )
        return bool(proposal.error <= rounding + 1e-5 * proposal.spread)

    def confirmed(self, draft: Equation) -> Equation | None:
        """The exact equation behind a draft, if it is a rule."""
        precision = self.precision
        rows = self.sample[_departs(draft, self.sample)][:_FITTING_ROWS]
        equation = fitting.simplified(draft, rows, precision)
        if equation is None or not self._is_plain(equation):
            return None
        natural = fitting.with_natural_subject(equation, rows, precision, self.dates)
        if natural is None:
            return None
        if natural.subject != equation.subject or len(natural.columns) < len(draft.columns):
            equation = fitting.simplified(natural, rows, precision)
        if equation is None or not self._is_plain(equation):
            return None
        equation = fitting.with_needed_rounding(equation, rows, precision)
        equation = exceptions.with_empty_cells_settled(equation, rows)
        keeps, breaks = exceptions.keeps_and_breaks(equation, rows)
        if keeps.sum() <= breaks.sum():
            return None
        equation = exceptions.with_rare_terms(equation, self.sample, precision, self.measurements)
        equation = exceptions.with_exemptions(
            equation, self.sample, categories=self.categories, measurements=self.measurements
        )
        return self._if_rule(equation)

    def _is_plain(self, equation: Equation) -> bool:
        """Whether somebody could have meant it. Free factors can fit nearly anything."""
        if len(equation.columns) < 2:
            return False
        if len(equation.columns) > 2 and len(equation.terms) > 2:
            sizes = {float(f"{abs(t.factor):.12g}") for t in equation.terms if t.columns}
            lengths = [length for length in map(fitting.digits, sizes) if length]
            most_digits = _MOST_DIGITS_IN_SUM if equation.is_sum else fitting.SHORT
            constant = sum(term.factor for term in equation.terms if not term.columns)
            if constant and (not equation.is_sum or significant_digits(constant) > 4):
                return False
            if sum(lengths) > most_digits:
                return False
        # One date may be taken from another, but not scaled.
        dated = [term for term in equation.terms if set(term.columns).intersection(self.dates)]
        return not dated or (
            equation.is_sum
            and len(dated) == 2
            and abs(dated[0].factor + dated[1].factor) < 1e-9 * abs(dated[0].factor)
        )

    def _if_rule(self, equation: Equation) -> Equation | None:
        # Rows of zeros keep every sum, and say nothing.
        rows = self.sample[_departs(equation, self.sample) & equation.applies(self.sample)]
        misfit = np.abs(equation.residual(rows)) / equation.tolerance(rows)
        # Rounding ends at the tolerance. Noise, as between two gauges, thins out beyond it.
        near_misses = np.count_nonzero((misfit > 1) & (misfit <= 2))
        if near_misses > max(0.01 * len(rows), 2):
            return None
        if near_misses > 2:
            wider = {c: (2.5 * a, 2.5 * r) for c, (a, r) in equation.errors.items()}
            equation, misfit = replace(equation, errors=wider), misfit / 2.5
        kept = rows[misfit <= 1][:_SEARCH_ROWS]
        # Two columns often agree without having to. Three do not add up by habit.
        if len(equation.columns) == 2:
            most_breaks = max(0.02 * len(rows), min(0.1 * len(rows), 2))
        else:
            most_breaks = max(0.05 * len(rows), min(0.25 * len(rows), 15))
        broken = rows[misfit > 1]
        if len(broken) > most_breaks + exceptions.count_in_other_unit(equation, broken):
            return None
        if self._may_be_chance(equation, kept):
            return None
        sizes = np.abs(equation.product(kept, equation.terms[0].columns))
        if equation.subject in self.dates:
            sizes = np.abs(sizes - fitting.median(sizes))
        others = self.measurements + self.constants
        unseen = [c for c in others if not (np.abs(self.sample[:, c]) > 0).any()]
        return replace(
            equation,
            unseen_terms=tuple(unseen),
            typical=fitting.median(sizes[sizes > 0]) or 1.0,
            rounded=fitting.rounded_columns(equation, kept),
        )

    def _may_be_chance(self, equation: Equation, kept: Floats) -> bool:
        """Whether the rows that keep it say less than it takes to write the equation down."""
        keys = sum(equation.cells(kept, c) * np.sqrt(i + 2) for i, c in enumerate(equation.columns))
        distinct = len(np.unique(keys))
        if distinct < _FEWEST_DISTINCT_ROWS:
            return True
        shuffled = kept.copy()
        shuffled[:, equation.subject] = np.roll(kept[:, equation.subject], len(kept) // 2)
        luck = (exceptions.keeps_and_breaks(equation, shuffled)[0].sum() + 0.2) / len(kept)
        choices = np.log(2 * len(self.measurements + self.dates))
        length = sum(choices + np.log(10) * fitting.digits(t.factor) for t in equation.terms)
        return bool(luck > 0.4 or -distinct * np.log(luck) < length + 12)


def _product(powers: dict[int, float], rows: Floats) -> Equation | None:
    """If the powers that make a product constant are whole numbers, with one square at most."""
    sizes = sorted(abs(round(power)) for power in powers.values() if abs(power) > 0.5)
    if not 3 <= len(sizes) <= 5 or sum(sizes) > len(sizes) + 1:
        return None
    if any(abs(power - round(power)) > 0.05 for power in powers.values()):
        return None
    above, below = _sides(powers)
    ratios = rows[:, below].prod(axis=1) / rows[:, above].prod(axis=1)
    factor = fitting.median(ratios[np.isfinite(ratios) & (ratios != 0)])
    return Equation(below[0], (Product(1.0, below), Product(-factor, above)))


def _products_with_sums(
    powers: dict[int, float], measurements: list[int]
) -> Iterator[list[tuple[int, ...]]]:
    """Where a product nearly fits, terms of which the first may be a sum of some others."""
    whole = {c: power for c, power in powers.items() if abs(abs(power) - 1) < 0.1}
    shared = [c for c, power in powers.items() if c not in whole and abs(power) > 0.1]
    above, below = _sides(whole)
    # In a x (b + c), the power of 1 is shared between b and c.
    if (
        above
        and 2 <= len(shared) <= 3
        and abs(abs(total := sum(powers[c] for c in shared)) - 1) < 0.1
    ):
        alone, beside = (below, above) if total > 0 else (above, below)
        yield [alone, *((*beside, column) for column in shared)]
        return
    # A product and more: a fee, a discount or a rate of tax.
    above, below = _sides({c: power for c, power in powers.items() if 0.6 < abs(power) < 1.4})
    if len(above) == 2 and len(below) == 1:
        others = [column for column in measurements if column not in above + below]
        yield [below, above, *((c,) for c in others), *((*above, c) for c in others)]


def _sides(powers: dict[int, float]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The columns above the line of a fraction, and those below it with the last one first."""
    above = tuple(c for c, power in powers.items() for _ in range(round(power)))
    return above, tuple(c for c, power in reversed(powers.items()) for _ in range(-round(power)))


def _departs(equation: Equation, rows: Floats) -> Flags:
    """The rows in which some column of the equation is off its median."""
    departs = np.zeros(len(rows), bool)
    for column in equation.columns:
        cells = equation.cells(rows, column)
        departs |= np.abs(cells - fitting.median(cells[:_SEARCH_ROWS])) > 0
    return departs
