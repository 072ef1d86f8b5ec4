"""Powers of `Lanes`, for Minkowski orders that have no instruction of their own."""

import math

from aloof.runtime.jit import inline
from aloof.runtime.simd.lanes import Lanes
from aloof.runtime.simd.operations import (
    binary_exponent,
    maximum,
    multiply_add,
    power_of_two,
    repeat,
    round_lanes,
)

# What `power` can add to the relative error of a distance, for each column. The series below
# stop at terms under 2e-7; float32 rounding of a logarithm adds a little more.
POWER_ERROR = 2e-6

_SMALLEST = -60.0  # Smaller powers of two vanish beside the 1 that they are added to.
_LOG_TWO = math.log(2)
_ROOT_TWO = math.sqrt(2)


@inline
def power(base: Lanes, exponent: float) -> Lanes:
    """`base ** exponent`, for a base of at least 0 and an exponent above 0."""
    base = maximum(base, 2.0**_SMALLEST)
    whole = binary_exponent(base * _ROOT_TWO)
    fraction = base * power_of_two(whole * -1.0)  # between 0.707 and 1.415
    ratio = (fraction - 1.0) / (fraction + 1.0)
    square = ratio * ratio
    series = repeat(1 / 7, base)  # log(fraction) = 2 atanh(ratio)
    for coefficient in (1 / 5, 1 / 3, 1.0):
        series = multiply_add(series, square, coefficient)
    logarithm = maximum(multiply_add(series * ratio, 2 / _LOG_TWO, whole) * exponent, _SMALLEST)

    whole = round_lanes(logarithm)
    rest = (logarithm - whole) * _LOG_TWO
    series = repeat(1 / 720, base)  # exp(rest)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = multiply_add(series, rest, coefficient)
    return series * power_of_two(whole)
