"""States each equation once: the shortest ones from which all the others follow."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from aloof.methods.auto.rules.equation import Equation, Product
from aloof.methods.auto.rules.fitting import digits
from aloof.runtime.arrays import Floats

# An equation as a vector: each column's factor in a sum or its power in a product. The constant
# of a sum, or the logarithm of a product's, has a place of its own.
_Vector = dict[int, float]
_CONSTANT = -1


def _length(equation: Equation) -> tuple[int, int]:
    return len(equation.columns), sum(digits(term.factor) for term in equation.terms)


def shorter_combinations(equations: list[Equation]) -> Iterator[Equation]:
    """Drafts from putting one equation into another, since the search may go a long way round."""
    for as_vector, as_equation in ((_factors, _sum), (_powers, _product)):
        vectors = [(e, vector) for e in equations if (vector := as_vector(e))]
        for (first, a), (second, b) in combinations(vectors, 2):
            for shared in (column for column in first.columns if column in second.columns):
                ratio = a[shared] / b[shared]
                joined = {c: a.get(c, 0.0) - ratio * b.get(c, 0.0) for c in a | b}
                constant = joined.pop(_CONSTANT)
                joined = {c: x for c, x in joined.items() if abs(x) > 1e-9 * abs(a.get(c, 0))}
                draft = as_equation(joined, constant) if len(joined) > 1 else None
                longest = max(_length(first), _length(second))
                # With as many columns, it may yet be rid of a long factor.
                if draft and (len(joined), 1) < longest:
                    yield draft


def _factors(equation: Equation) -> _Vector | None:
    if not equation.is_sum:
        return None
    places = ((columns[0] if columns else _CONSTANT, factor) for factor, columns in equation.terms)
    return {_CONSTANT: 0.0} | dict(places)


def _sum(factors: _Vector, constant: float) -> Equation:
    terms = [Product(factor, (column,)) for column, factor in factors.items()]
    return Equation(terms[0].columns[0], (*terms, Product(constant, ())))


def _powers(equation: Equation) -> _Vector | None:
    if len(equation.terms) != 2 or equation.terms[1].factor >= 0:
        return None
    (_, below), (factor, above) = equation.terms
    powers = {c: float(above.count(c) - below.count(c)) for c in equation.columns}
    return powers | {_CONSTANT: float(np.log(-factor))}


def _product(powers: _Vector, constant: float) -> Equation | None:
    above = tuple(column for column, power in powers.items() if power == 1)
    below = tuple(column for column, power in powers.items() if power == -1)
    if not (above and below and len(above + below) == len(powers) > 2):
        return None
    return Equation(below[0], (Product(1.0, below), Product(-float(np.exp(constant)), above)))


def independent(equations: list[Equation], rows: Floats) -> list[Equation]:
    """The shortest equations from which all follow.

    One follows from others if its gradient lies in the span of theirs, which holds for sums and
    products alike, and for one put into the other. A few rows are tried, since a wrong one may lie.
    """
    if len(equations) < 2:
        return equations
    equations = sorted(equations, key=_length)
    used = list(dict.fromkeys(column for equation in equations for column in equation.columns))
    filled = np.count_nonzero(np.abs(rows[:, used]) > 0, axis=1)
    rows = np.nan_to_num(rows[np.argsort(-filled, kind="stable")[:7]])
    sizes = np.abs(rows[:, used]).mean(axis=0)
    sizes = np.where(sizes > 0, sizes, 1.0)
    kept: list[Equation] = []
    basis: list[Floats] = []
    for equation in equations:
        gradient = np.zeros((len(rows), len(used)))
        for column in equation.columns:
            gradient[:, used.index(column)] = equation.slope(rows, column)
        gradient = _unit(gradient * sizes)
        for earlier in basis:
            gradient -= earlier * (gradient * earlier).sum(axis=1, keepdims=True)
        # Rounding keeps a product from following exactly.
        is_new = not {c for e in kept for c in e.columns}.issuperset(equation.columns)
        if is_new or np.median(np.linalg.norm(gradient, axis=1)) > 0.05:
            kept.append(equation)
            basis.append(_unit(gradient))
    return kept


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300)
