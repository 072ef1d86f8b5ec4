"""Estimates of a distance, for many pairs at once, which a search uses to discard pairs.

An estimate gives a *key*: the distance between two projected rows (see `projection`), or its square
if Euclidean. It is built column by column: `begin`, then `include` for each column, then `finish`.
`Margins` says how far a key can be from the truth.
"""

import math
from typing import Any, NamedTuple, Protocol

from aloof.runtime.arrays import Approximate
from aloof.runtime.jit import compiled_methods
from aloof.runtime.simd import Lanes, absolute, maximum, minimum, multiply_add, repeat, where
from aloof.runtime.simd.power import power


class Estimate(Protocol):
    @property
    def ceiling(self) -> float:
        """Below this key, the nearest and farthest points of a box bound the rows inside it."""

    def begin(self, zero: Lanes) -> Any: ...

    def include(self, total: Any, left: Lanes, right: Lanes, column: int) -> Any: ...

    def finish(self, total: Any, own_terms: Lanes) -> Lanes:
        """`own_terms` is the sum of both rows' `ProjectedRows.own_terms`; only `Expanded` needs
        it."""


@compiled_methods
class Euclidean(NamedTuple):
    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> Lanes:
        return zero

    def include(self, total: Lanes, left: Lanes, right: Lanes, column: int) -> Lanes:
        difference = left - right
        return multiply_add(difference, difference, total)

    def finish(self, total: Lanes, own_terms: Lanes) -> Lanes:
        return total


@compiled_methods
class Manhattan(NamedTuple):
    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> Lanes:
        return zero

    def include(self, total: Lanes, left: Lanes, right: Lanes, column: int) -> Lanes:
        return total + absolute(left - right)

    def finish(self, total: Lanes, own_terms: Lanes) -> Lanes:
        return total


@compiled_methods
class Chebyshev(NamedTuple):
    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> Lanes:
        return zero

    def include(self, total: Lanes, left: Lanes, right: Lanes, column: int) -> Lanes:
        return maximum(total, absolute(left - right))

    def finish(self, total: Lanes, own_terms: Lanes) -> Lanes:
        return total


@compiled_methods
class AnyOrder(NamedTuple):
    """Keeps the largest difference, and the sum of powers in that unit, which cannot overflow."""

    order: float
    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> tuple[Lanes, Lanes]:
        return zero + 1e-30, zero  # Not 0, since it is a divisor; `Margins` covers this much.

    def include(
        self, total: tuple[Lanes, Lanes], left: Lanes, right: Lanes, column: int
    ) -> tuple[Lanes, Lanes]:
        unit, powers = total
        difference = absolute(left - right)
        larger = maximum(difference, unit)
        ratio = power(minimum(difference, unit) / larger, self.order)
        return larger, where(difference > unit, multiply_add(powers, ratio, 1.0), powers + ratio)

    def finish(self, total: tuple[Lanes, Lanes], own_terms: Lanes) -> Lanes:
        return total[0] * power(total[1], 1 / self.order)


@compiled_methods
class ExpandedEuclidean(NamedTuple):
    """`(a - b)^2 = a^2 + b^2 - 2ab`: half the work, with an error that grows with the lengths."""

    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> Lanes:
        return zero

    def include(self, total: Lanes, left: Lanes, right: Lanes, column: int) -> Lanes:
        return multiply_add(left, right, total)

    def finish(self, total: Lanes, own_terms: Lanes) -> Lanes:
        return multiply_add(total, -2.0, own_terms)


@compiled_methods
class ExpandedManhattan(NamedTuple):
    """`|a - b| = a + b - 2 min(a, b)`, with the same gain and the same kind of error."""

    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> Lanes:
        return zero

    def include(self, total: Lanes, left: Lanes, right: Lanes, column: int) -> Lanes:
        return total + minimum(left, right)

    def finish(self, total: Lanes, own_terms: Lanes) -> Lanes:
        return multiply_add(total, -2.0, own_terms)


@compiled_methods
class WithCategories(NamedTuple):
    """Caps each column's difference, so that any two categories are equally far apart."""

    inner: Estimate
    caps: Approximate
    ceiling: float = math.inf

    def begin(self, zero: Lanes) -> Any:
        return self.inner.begin(zero)

    def include(self, total: Any, left: Lanes, right: Lanes, column: int) -> Any:
        capped = minimum(absolute(left - right), self.caps[column])
        return self.inner.include(total, capped, repeat(0, left), column)

    def finish(self, total: Any, own_terms: Lanes) -> Lanes:
        return self.inner.finish(total, own_terms)


@compiled_methods
class WithGaps(NamedTuple):
    """Leaves out the columns that a pair cannot compare, and scales up the rest."""

    inner: Estimate
    shares: Approximate  # each column's part of the whole; they add up to 1
    absent: Approximate  # a column is left out if neither value is above this
    exponent: float  # a key is divided by the shared part to this power
    ceiling: float  # also the key of a pair that shares no column

    def begin(self, zero: Lanes) -> tuple[Any, Lanes]:
        return self.inner.begin(zero), zero

    def include(
        self, total: tuple[Any, Lanes], left: Lanes, right: Lanes, column: int
    ) -> tuple[Any, Lanes]:
        difference = left - right
        is_number = difference <= math.inf
        comparable = is_number & (maximum(left, right) > self.absent[column])
        inner = self.inner.include(
            total[0], where(is_number, difference, 0), repeat(0, left), column
        )
        return inner, where(comparable, total[1] + self.shares[column], total[1])

    def finish(self, total: tuple[Any, Lanes], own_terms: Lanes) -> Lanes:
        shared = total[1]
        divisor = shared if self.exponent == 1 else power(shared, self.exponent)
        return where(shared > 0, self.inner.finish(total[0], own_terms) / divisor, self.ceiling)
