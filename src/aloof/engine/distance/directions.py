"""Brings rows to length 1, for cosine distance."""

import math

from aloof.runtime.arrays import Floats
from aloof.runtime.jit import kernel


@kernel
def normalise(rows: Floats) -> int:
    """In place. Stops at a row that has a gap or is all zeros, and returns its number; else -1."""
    for row in range(len(rows)):
        largest, has_gap = 0.0, False
        for value in rows[row]:
            largest = max(largest, abs(value))
            has_gap |= math.isnan(value)
        if has_gap or largest == 0:
            return row
        # A power of two keeps the squares in range and changes no digit. For the smallest rows it
        # is itself out of range, so it is applied in two steps.
        exponent = -math.frexp(largest)[1]
        first, second = (
            math.ldexp(1.0, min(exponent, 1000)),
            math.ldexp(1.0, max(exponent - 1000, 0)),
        )
        total = 0.0
        for column in range(rows.shape[1]):
            value = rows[row, column] = rows[row, column] * first * second
            total += value * value
        length = math.sqrt(total)
        for column in range(rows.shape[1]):
            rows[row, column] /= length
    return -1
