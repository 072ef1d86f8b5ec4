"""What explains the rows that break an equation: empty cells, a rare term, or a kind of row."""

from dataclasses import replace

import numpy as np

from aloof.methods.auto.rules.equation import Equation, Exemption, Product
from aloof.methods.auto.rules.fitting import SHORT, median, with_needed_rounding
from aloof.methods.auto.rules.precision import Precision
from aloof.runtime.arrays import Flags, Floats

_FEWEST_EXEMPT, _MOST_EXEMPTIONS = 5, 3


def keeps_and_breaks(equation: Equation, rows: Floats) -> tuple[Flags, Flags]:
    excess = np.abs(equation.residual(rows)) - equation.tolerance(rows)
    excess[equation.is_exempt(rows)] = np.nan
    return excess <= 0, excess > 0


def with_empty_cells_settled(equation: Equation, rows: Floats) -> Equation:
    """An empty term counts as 0 if that makes its rows add up. If not, they are not judged."""
    added = [term.columns[0] for term in equation.terms[1:] if len(term.columns) == 1]
    is_empty = {column: np.isnan(rows[:, column]) for column in added}
    gappy = tuple(column for column in added if is_empty[column].any())
    if not gappy or len(equation.terms) < 3:
        return replace(equation, zero_if_empty=())
    keeps, breaks = keeps_and_breaks(replace(equation, zero_if_empty=gappy), rows)
    zeros = [c for c in gappy if keeps[is_empty[c]].sum() > 3 * breaks[is_empty[c]].sum()]
    return replace(equation, zero_if_empty=tuple(zeros))


def with_rare_terms(
    equation: Equation, rows: Floats, precision: Precision, measurements: list[int]
) -> Equation:
    """Adds each column that leaves its usual value just where, and as far as, rows are off."""
    while True:
        keeps, breaks = keeps_and_breaks(equation, rows)
        if not (breaks.any() and keeps.any()):
            return equation
        broken, best, most_mended = rows[breaks][:512], None, 0
        for column, usual in _steady_columns(equation, rows, keeps, measurements):
            for longer, fewest in _extensions(equation, broken, column, usual):
                own = precision.step[column] / 2 * (not precision.is_count[column])
                errors = {**longer.errors, column: (own, precision.relative_error[column])}
                longer = replace(longer, errors=errors)
                mended = keeps_and_breaks(longer, broken)[0].sum()
                if mended > max(most_mended, fewest - 1) and (
                    keeps_and_breaks(longer, rows)[0].sum() > keeps.sum()
                ):
                    best, most_mended = longer, mended
        if best is None:
            return equation
        best = with_needed_rounding(best, rows, precision)
        equation = with_empty_cells_settled(best, rows)


def _steady_columns(
    equation: Equation, rows: Floats, keeps: Flags, columns: list[int]
) -> list[tuple[int, float]]:
    """Other columns that have one value, or are empty, wherever the equation is kept."""
    columns = [column for column in columns if column not in equation.columns]
    values = np.nan_to_num(rows[np.flatnonzero(keeps)[:128]][:, columns])
    usual = np.sort(values, axis=0)[len(values) // 2]
    steady = np.flatnonzero((values == usual).mean(axis=0) >= 0.95)
    return [(columns[i], float(usual[i])) for i in steady]


def _extensions(
    equation: Equation, broken: Floats, column: int, usual: float
) -> list[tuple[Equation, int]]:
    """The equation with a term in the column, and how many rows that must mend to be believed."""
    change = np.nan_to_num(broken[:, column]) - usual
    if not change.any():
        return []
    varying = [term.columns for term in equation.terms[1:] if term.columns]
    # It is added, as a fee is, or it is a rate on the only other term, as a discount is.
    multipliers = [(), *varying] if len(varying) == 1 else [()]
    found = []
    for multiplier in multipliers:
        ratios = -equation.residual(broken) / (change * equation.product(broken, multiplier))
        fitted = float(f"{median(ratios[np.isfinite(ratios)]):.{SHORT - 1}g}")
        for factor in dict.fromkeys(filter(None, (1.0, -1.0, fitted))):
            factors = {term.columns: term.factor for term in equation.terms}
            factors[multiplier] = round(factors.get(multiplier, 0.0) - factor * usual, 12)
            factors[(*multiplier, column)] = factor
            terms = tuple(Product(f, columns) for columns, f in factors.items() if f)
            longer = replace(equation, terms=terms, zero_if_empty=(*equation.zero_if_empty, column))
            found.append((longer, 1 if abs(factor) == 1 else 3))
    return found


def with_exemptions(
    equation: Equation, rows: Floats, categories: list[int], measurements: list[int]
) -> Equation:
    """Leaves out kinds of row that seldom keep the equation, such as refunds."""
    for _ in range(_MOST_EXEMPTIONS):
        keeps, breaks = keeps_and_breaks(equation, rows)
        if breaks.sum() < _FEWEST_EXEMPT or not keeps.any():
            break
        steady = _steady_columns(equation, rows, keeps, measurements)
        options = [Exemption(column, usual, is_equal=False) for column, usual in steady]
        for column in categories:
            levels, counts = np.unique(rows[breaks, column], return_counts=True)
            often = levels[np.argsort(-counts, kind="stable")[:_MOST_EXEMPTIONS]]
            options += [Exemption(column, level, is_equal=True) for level in often.tolist()]
        best, most = None, _FEWEST_EXEMPT - 1
        for option in options:
            covered = option.covers(rows)
            explained, spoiled = int(breaks[covered].sum()), int(keeps[covered].sum())
            if explained > max(most, 3 * spoiled):
                best, most = option, explained
        if best is None:
            break
        equation = replace(equation, exemptions=(*equation.exemptions, best))
    return equation


def count_in_other_unit(equation: Equation, broken: Floats) -> int:
    """The most rows that one column in cents or in thousands explains. They are still wrong."""
    if len(broken) < _FEWEST_EXEMPT:
        return 0
    most = 0
    for column in equation.columns:
        powers = np.log10(broken[:, column] / equation.repair(broken, column).value)
        for power in (-3, -2, 2, 3):
            most = max(most, int(np.count_nonzero(np.abs(powers - power) < 0.01)))
    return most
