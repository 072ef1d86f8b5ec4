"""Makes a rough equation exact: its simplest factors, its subject and its rounding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aloof.methods.auto.rules.equation import Equation, Product
from aloof.methods.auto.rules.precision import Precision
from aloof.methods.auto.rules.wording import significant_digits
from aloof.runtime.arrays import Floats

SHORT = 3  # the significant digits of a factor that somebody chose, and that is therefore exact
_STANDARD_ERRORS = 4  # how far a factor may be moved to make it simpler


def digits(factor: float) -> int:
    """The length of a factor, as a multiplier or as a divisor."""
    return min(significant_digits(factor), significant_digits(1 / factor))


def median(values: Floats) -> float:
    """One of the middle values that are not NaN, several times quicker than NumPy's."""
    values = values[~np.isnan(values)]
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 0.0


def with_all_rounding(equation: Equation, precision: Precision) -> Equation:
    """As if every column had been rounded, counts too."""
    errors = {c: (precision.step[c] / 2, precision.relative_error[c]) for c in equation.columns}
    return replace(equation, errors=errors)


def simplified(equation: Equation, rows: Floats, precision: Precision) -> Equation | None:
    """Refitted to the rows that keep it, with each factor as short as they allow.

    The errors of the result hold only the doubt that remains in its long factors.
    """
    lead, *terms = equation.terms
    design = np.array([equation.product(rows, term.columns) for term in equation.terms]).T
    tolerance = with_all_rounding(equation, precision).tolerance(rows)
    is_usable = np.isfinite(design.sum(axis=1)) & (tolerance > 1e-200)
    design = design[is_usable] / tolerance[is_usable, None]
    # Copies share one rounding error, and would make the factors look surer than they are.
    design = design[np.unique(design @ np.sqrt(np.arange(2, len(terms) + 3)), return_index=True)[1]]
    target, design = -design[:, 0], design[:, 1:]
    factors = np.array([term.factor / lead.factor for term in terms])
    for _ in range(3):
        misfit = np.abs(target - design @ factors)
        keeps = misfit <= 5 * median(misfit) + 1e-6
        if keeps.sum() < len(terms) + 3:
            return None
        norms = np.linalg.norm(design[keeps], axis=0) + 1e-300
        inverse = np.linalg.pinv(design[keeps] / norms, rcond=1e-11) / norms[:, None]
        factors = inverse @ target[keeps]
    # Cutting digits off, or rounding halves up, biases a lone factor by more than its error.
    lone = [t for t, term in enumerate(terms) if term.columns]
    if len(lone) == 1 and (short := float(f"{factors[lone[0]]:.2g}")):
        misfit = np.abs(target - design[:, lone[0]] * short)[keeps]
        if misfit.max() <= min(2, 10 * np.abs(target - design @ factors)[keeps].max()):
            only = Product(short, terms[lone[0]].columns)
            return replace(equation, terms=(Product(1.0, lead.columns), only), errors={})
    variance = np.square(target - design @ factors)[keeps].sum() / (keeps.sum() - len(terms))
    covariance = inverse @ inverse.T * (variance + np.square(1e-12 * target[keeps]).mean())

    # Terms that add nothing go first, since that makes the rest surer. The constant goes last: it
    # absorbs the bias of a program that cuts digits off.
    errors, doubts = np.sqrt(covariance.diagonal()), {}
    is_needed = np.abs(factors) > _STANDARD_ERRORS * errors
    order = sorted(range(len(terms)), key=lambda t: (not terms[t].columns, is_needed[t], errors[t]))
    for done, t in enumerate(order):
        margin = _STANDARD_ERRORS * np.sqrt(max(covariance[t, t], 0)) + 1e-11 * abs(factors[t])
        if not terms[t].columns and len(lead.columns) == 1:
            margin += 0.6 * precision.step[equation.subject] * (variance > 1e-6)
            margin += (precision.relative_error * precision.size)[equation.subject]
        options = _simple_numbers(factors[t], like=factors[order[:done]])
        simple = next((x for x in options if abs(x - factors[t]) <= margin), factors[t])
        if simple and terms[t].columns and digits(simple) >= SHORT:
            doubts[terms[t].columns[-1]] = (0.0, float(2 * margin / abs(simple)))
        if covariance[t, t] > 0:
            influence = covariance[t] / covariance[t, t]
            influence[order[:done]] = 0
            factors = factors + influence * (simple - factors[t])
            covariance = covariance - np.outer(influence, covariance[t])
        factors[t] = simple
    terms = [Product(float(f), term.columns) for f, term in zip(factors, terms, strict=True) if f]
    return replace(equation, terms=(Product(1.0, lead.columns), *terms), errors=doubts)


def _simple_numbers(number: float, like: Floats) -> Iterator[float]:
    """Numbers ever closer to this one, from the shortest."""
    yield 0.0
    yield float(np.sign(number))
    yield from np.copysign(like, number)
    for decimals in range(10 if 1e-300 < abs(number) < 1e300 else 0):
        yield float(f"{number:.{decimals}e}")
        yield 1 / float(f"{1 / number:.{decimals}e}")


def with_natural_subject(
    equation: Equation, rows: Floats, precision: Precision, dates: list[int]
) -> Equation | None:
    """Solved for the column that was most likely worked out from the others."""
    residual = np.abs(equation.residual(rows))
    mentions = [column for term in equation.terms for column in term.columns]
    sides = [
        np.sign(median(np.where(values == 0, np.nan, values)))
        for values in (equation.product(rows, t.columns, t.factor) for t in equation.terms)
    ]
    rounded = with_all_rounding(equation, precision).tolerance(rows)
    has_steps = all(precision.step[column] for column in equation.columns)
    is_exact = not has_steps or np.mean(residual > 1e-3 * rounded) < 0.1
    ranks = {}
    for term, side in zip(equation.terms, sides, strict=True):
        for column in (c for c in term.columns if mentions.count(c) == 1):
            size = np.abs(equation.cells(rows, column))
            error = precision.step[column] + precision.relative_error[column] * size
            slack = np.abs(equation.slope(rows, column)) * error
            is_alone = len(term.columns) == 1 and sides.count(side) == 1
            if column in dates:
                ranks[column] = (-1, -median(size), 0.0, False, 0.0)
                continue
            # A result that was rounded explains the residuals alone, and with little to spare.
            is_beyond = residual > slack
            is_too_fine = (
                is_beyond.mean() > 0.2 or np.mean(is_beyond & (residual < 2 * slack)) > 0.01
            )
            ranks[column] = (
                int(not is_exact and is_too_fine),
                not (is_alone and len(sides) > 2),
                0.0 if is_exact else float(f"{median(slack):.2g}"),
                not is_alone,
                -median(size),
            )
    if not ranks:
        return None
    subject = min(ranks, key=lambda column: ranks[column])
    lead = next(term for term in equation.terms if subject in term.columns)
    first = Product(1.0, (subject, *(column for column in lead.columns if column != subject)))
    others = [Product(t.factor / lead.factor, t.columns) for t in equation.terms if t is not lead]
    return replace(equation, subject=subject, terms=(first, *others), errors={})


def with_needed_rounding(equation: Equation, rows: Floats, precision: Precision) -> Equation:
    """Half a step for each column and a whole one for the subject, which may have been cut off.

    Counts are exact unless many rows say otherwise: half a bottle would excuse most wrong totals.
    """
    steps, errors = {}, {}
    for column in equation.columns:
        steps[column] = float(precision.step[column]) / (1 if column == equation.subject else 2)
        doubt = equation.errors.get(column, (0.0, 0.0))[1]
        relative = max(float(precision.relative_error[column]), doubt)
        errors[column] = (0.0 if precision.is_count[column] else steps[column], relative)
    excess = np.abs(equation.residual(rows)) - replace(equation, errors=errors).tolerance(rows)
    counts = [column for column in equation.columns if precision.is_count[column]]
    slack = {column: np.abs(equation.slope(rows, column)) * steps[column] for column in counts}
    many = max(0.03 * np.isfinite(excess).sum(), 2)
    if equation.is_sum:  # Its terms are rounded all together or not at all.
        groups = [[equation.subject], counts]
    else:
        groups = [[column] for column in sorted(counts, key=lambda c: median(slack[c]))]
    for group in groups:
        group = [column for column in group if column in counts and not errors[column][0]]
        more = sum(slack[column] for column in group)
        if np.count_nonzero((excess > 0) & (excess <= more)) > many:
            excess = excess - more
            errors |= {column: (steps[column], errors[column][1]) for column in group}
    return replace(equation, errors=errors)


def rounded_columns(equation: Equation, kept: Floats) -> tuple[int, ...]:
    """No column, the subject alone, or all: the least rounding that explains the residuals."""
    residual = np.abs(equation.residual(kept))
    for columns in ((), (equation.subject,)):
        if np.mean(residual > equation.with_rounding_of(columns).tolerance(kept)) < 0.03:
            return columns
    return equation.columns
