"""How finely each column was written down."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Flags, Floats

_DECIMAL_STEPS = (1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
_DATE_STEPS = (1.0, 1 / 24, 1 / 1440, 1 / 86_400)
# Relative errors: of arithmetic in float64, and of numbers kept as float32 or to six digits.
ARITHMETIC_ERROR, _SHORTENED_ERROR = 1e-14, 5e-6
_ROWS = 256


class Precision(NamedTuple):
    """Arrays with a place for each column of the matrix."""

    step: Floats  # the unit of the last digit, or 0 if the digits go on
    relative_error: Floats
    size: Floats  # of a typical value other than 0
    # Whether the values may be exact counts, whose last digit is then not in doubt.
    is_count: Flags

    @classmethod
    def of(cls, sample: Floats, columns: Sequence[ColumnInfo], places: list[int]) -> "Precision":
        width = sample.shape[1]
        (step, error, size), is_count = np.zeros((3, width)), np.zeros(width, bool)
        for place in places:
            values = np.abs(sample[:_ROWS, place])
            if np.count_nonzero(values > 0) < _ROWS / 4:
                values = np.abs(sample[:, place])
            values = values[values > 0][:_ROWS]
            if not len(values):
                continue
            is_number = columns[place].kind != "date"
            step[place], error[place] = _step(values, _DECIMAL_STEPS if is_number else _DATE_STEPS)
            size[place] = np.sort(values)[len(values) // 2]
            # Amounts in the thousands may well have been rounded, and forgiving it hides little.
            is_small = not is_number or size[place] < 500
            is_count[place] = step[place] == 1 and is_small
        return cls(step, error, size, is_count)


def _step(values: Floats, steps: tuple[float, ...]) -> tuple[float, float]:
    """The coarsest step of which nearly all values are multiples, and their relative error."""
    with np.errstate(over="ignore", invalid="ignore"):
        multiples = values / np.array(steps)[:, None]
        off = np.abs(multiples - np.rint(multiples))
    for slack, error in ((1e-13, ARITHMETIC_ERROR), (1.2e-7, _SHORTENED_ERROR)):
        fits = (off <= np.minimum(slack * multiples, 0.02)).mean(axis=1) >= 0.99
        if fits.any():
            step = steps[fits.argmax()]
            # So many decimals more likely come from a limit on the significant digits.
            return step, _SHORTENED_ERROR if step in _DECIMAL_STEPS[5:] else error
    return 0.0, _SHORTENED_ERROR if steps is _DECIMAL_STEPS else 100 * ARITHMETIC_ERROR
