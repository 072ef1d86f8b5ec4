"""Sums, products, ratios and multiples, all as terms that add up to zero."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.auto.rules import wording
from aloof.methods.auto.rules.rule import Repair, Rule
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Flags, Floats

_LOWEST_SCORE, _HIGHEST_SCORE = 3.0, 10.0


class Product(NamedTuple):
    factor: float
    columns: tuple[int, ...]  # multiplied together; none for a constant, and twice for a square


class Exemption(NamedTuple):
    """The rows in which a column has some value, or those in which it has any other."""

    column: int
    value: float
    is_equal: bool

    def covers(self, rows: Floats) -> Flags:
        values = rows[:, self.column]
        return values == self.value if self.is_equal else np.abs(values - self.value) > 0


@dataclass(frozen=True, eq=False)
class Equation(Rule):
    """`total = quantity x price` has the terms `total` and `-1 x quantity x price`."""

    form = "equation"

    subject: int  # in the first term and in no other
    terms: tuple[Product, ...]
    # For each column, how far rounding may have moved a value: by so much, and by such a share.
    errors: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    zero_if_empty: tuple[int, ...] = ()
    exemptions: tuple[Exemption, ...] = ()
    # Columns that were 0 throughout the sample. One may be a term too rare to have been seen.
    unseen_terms: tuple[int, ...] = ()
    typical: float = 1.0  # the size of the first term in a typical row
    rounded: tuple[int, ...] = ()  # the columns whose rounding shows in the rows that keep it

    @cached_property
    def columns(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(column for term in self.terms for column in term.columns))

    @property
    def is_sum(self) -> bool:
        return all(len(term.columns) <= 1 for term in self.terms)

    def cells(self, rows: Floats, column: int) -> Floats:
        values = rows[:, column]
        return np.where(np.isnan(values), 0.0, values) if column in self.zero_if_empty else values

    def product(self, rows: Floats, columns: Sequence[int], factor: float = 1.0) -> Floats:
        if not columns:
            return np.full(len(rows), factor)
        product = self.cells(rows, columns[0]) * factor
        for column in columns[1:]:
            product *= self.cells(rows, column)
        return product

    def residual(self, rows: Floats) -> Floats:
        total = np.zeros(len(rows))
        for term in self.terms:
            total += self.product(rows, term.columns, term.factor)
        return total

    def slope(self, rows: Floats, column: int) -> Floats:
        """How fast the residual changes with the column."""
        slope = np.zeros(len(rows))
        for factor, columns in self.terms:
            if column in columns:
                others = list(columns)
                others.remove(column)
                slope += self.product(rows, others, factor * columns.count(column))
        return slope

    def tolerance(self, rows: Floats) -> Floats:
        """The largest residual that rounding can explain."""
        total = np.full(len(rows), np.finfo(float).tiny)
        for column, (absolute, relative) in self.errors.items():
            error = absolute + relative * np.abs(self.cells(rows, column))
            total += np.abs(self.slope(rows, column)) * error
        return total

    def with_rounding_of(self, columns: Sequence[int]) -> Self:
        """As if the other columns were exact."""
        errors = {c: (a * (c in columns), max(r, 1e-10)) for c, (a, r) in self.errors.items()}
        return replace(self, errors=errors)

    def is_exempt(self, rows: Floats) -> Flags:
        is_exempt = np.zeros(len(rows), bool)
        for exemption in self.exemptions:
            is_exempt |= exemption.covers(rows)
        return is_exempt

    def applies(self, rows: Floats) -> Flags:
        return np.isfinite(self.residual(rows)) & ~self.is_exempt(rows)

    def score(self, rows: Floats) -> Floats:
        scores, residual = np.zeros(len(rows)), np.abs(self.residual(rows))
        # The subject's own rounding clears most rows, at a fraction of the cost.
        own = self.product(rows, self.terms[0].columns[1:], self.errors[self.subject][0])
        suspects = np.flatnonzero(residual > np.abs(own) + 1e-15 * self.typical)
        rows, residual = rows[suspects], residual[suspects]
        tolerance = self.tolerance(rows)
        is_broken = (residual > tolerance) & ~self.is_exempt(rows)
        for column in self.unseen_terms:
            is_broken &= ~(np.abs(residual - np.abs(rows[:, column])) <= tolerance)
        size = np.log10(1 + 100 * residual[is_broken] / self.typical)
        scores[suspects[is_broken]] = np.minimum(_LOWEST_SCORE + size, _HIGHEST_SCORE)
        return scores

    def repair(self, rows: Floats, column: int) -> Repair:
        # The residual is a + b x ** power. Rounding is judged in the repaired row, since a wild
        # value would stretch it.
        power = max(term.columns.count(column) for term in self.terms)
        trial = rows.copy()
        trial[:, column] = 0.0
        rest = self.residual(trial)
        trial[:, column] = 1.0
        value = (-rest * power / self.slope(trial, column)) ** (1 / power) + 0.0
        trial[:, column] = value = np.where(np.isfinite(value), value, np.nan)
        margin = self.with_rounding_of(self.rounded).tolerance(trial)
        margin /= np.abs(self.slope(trial, column))
        return Repair(value, value - margin, value + margin)

    def expression(self, columns: Sequence[ColumnInfo]) -> str:
        """What the subject equals, in words."""
        return wording.expression(self.terms, columns)

    def statement(self, columns: Sequence[ColumnInfo]) -> str:
        statement = f"{self.expression(columns)} = {columns[self.subject].name}"
        conditions = [
            f"{columns[column].name} is {'' if is_equal else 'not '}{columns[column].show(value)}"
            for column, value, is_equal in self.exemptions
        ]
        return f"{statement}, unless {' or '.join(conditions)}" if conditions else statement

    def reasons(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[str]:
        subject, expression = columns[self.subject], self.expression(columns)
        repair = self.repair(rows, self.subject)
        return [
            f"{subject.name} {subject.show(value)}; {expression} "
            + ("divides by 0" if np.isnan(expected) else f"= {subject.show(expected)}")
            for value, expected in zip(rows[:, self.subject], repair.value, strict=True)
        ]

    def to_state(self) -> State:
        return {
            "terms": [[factor, list(columns)] for factor, columns in self.terms],
            "errors": [[column, *error] for column, error in self.errors.items()],
            "zero_if_empty": list(self.zero_if_empty),
            "exemptions": [list(exemption) for exemption in self.exemptions],
            "unseen_terms": list(self.unseen_terms),
            "typical": self.typical,
            "rounded": list(self.rounded),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        terms = tuple(Product(factor, tuple(columns)) for factor, columns in state["terms"])
        return cls(
            subject=terms[0].columns[0],
            terms=terms,
            errors={column: (absolute, relative) for column, absolute, relative in state["errors"]},
            zero_if_empty=tuple(state["zero_if_empty"]),
            exemptions=tuple(Exemption(*exemption) for exemption in state["exemptions"]),
            unseen_terms=tuple(state["unseen_terms"]),
            typical=state["typical"],
            rounded=tuple(state["rounded"]),
        )
