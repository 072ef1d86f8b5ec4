"""Numbers that stand for "no value": -200 or 9999, a 0 where there can be none, or any far spike.

Each is a value that repeats, and that stands apart from the column's other values.
"""

import re
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Floats, Integers

_CONVENTIONAL = re.compile(
    r"-9+(\.9+)?|99+(\.9+)?|-999\.25|-?9+[78]|-?888+|-?777+|-1|-[1-9]00+"
    r"|-3276[78]|32767|65535|-2147483648|2147483647|4294967295"
)
_FEWEST_ROWS, _FEWEST_ZEROS = 3, 4
_FEWEST_OTHERS = 10
_MOST_SPIKES = 8


class MissingCode(NamedTuple):
    value: float
    rows: int
    # Whether it can hardly be a real value. A 0 or a -1 can, if the rest of its rows say so.
    is_certain: bool


def is_conventional(value: float) -> bool:
    """Whether programs and people are known to write it for a missing value."""
    return bool(_CONVENTIONAL.fullmatch(f"{value:.10g}"))


@np.errstate(over="ignore")
def find_missing_codes(ordered: Floats) -> list[MissingCode]:
    """From one column's values, sorted and without gaps."""
    if len(ordered) < _FEWEST_ROWS + _FEWEST_OTHERS:
        return []
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    values, counts = ordered[starts], np.diff(starts, append=len(ordered))
    # Only the few repeated values nearest to either end can stand apart.
    repeated = np.flatnonzero(counts >= _FEWEST_ROWS).tolist()
    spikes = dict.fromkeys(repeated[:_MOST_SPIKES] + repeated[-_MOST_SPIKES:])
    codes = [
        place for place in spikes if abs(values[place]) >= 0.9 and is_conventional(values[place])
    ]
    found = []
    for place in spikes:
        value, count = float(values[place]), int(counts[place])
        is_far_spike = place in (0, len(values) - 1) and count >= max(len(ordered) / 100, 5)
        is_lowest = starts[place] <= count + sum(counts[codes])
        if not (place in codes or (is_lowest if value == 0 else is_far_spike)):
            continue
        # One code must not hide another, as 998 would 999.
        others = counts.copy()
        others[[place, *codes]] = 0
        verdict = _judge(value, count, place in codes, values[others > 0], others[others > 0])
        if verdict is not None:
            found.append(MissingCode(value, count, is_certain=verdict))
    return found


def _judge(
    value: float, count: int, is_code: bool, others: Floats, counts: Integers
) -> bool | None:
    """Whether the value is certain to be a code, or None if it does not stand apart."""
    total = int(counts.sum())
    if total < _FEWEST_OTHERS or len(others) < 3:
        return None
    # A few stray values do not close a gap.
    strays = min(count // 5, total // 200)
    ranks = [
        strays,
        total // 100,
        total // 6,
        total // 2,
        total - 1 - total // 100,
        total - 1 - strays,
    ]
    low, first, lower, median, last, high = others[
        np.searchsorted(np.cumsum(counts), ranks, "right")
    ]
    gap, extent = max(low - value, value - high), high - low
    if value == 0:
        # Many things can be nil, and their other values then come close to 0 or vary widely.
        is_narrow = 0.72 * median < lower < median and 0.4 * median < first <= last < 4 * median
        is_apart = low > 0 and is_narrow
        return False if is_apart and len(others) >= 15 and count >= _FEWEST_ZEROS else None
    if not is_code:
        return False if gap > 5 * extent and len(others) >= 20 else None
    if value < 0 and value < low:
        if value < -9:
            is_apart = gap > extent / 2 or (low >= 0 and len(others) >= 5)
            return True if is_apart else None
        # On a scale of small whole numbers, -1 is just the next one.
        is_next = value == -1 and median < 10 and not (others % 1).any()
        return False if (low >= 0 and not is_next) or gap > max(extent, 2) else None
    # A long tail reaches far, so a high code must stand apart on a scale of ratios too.
    typical = np.median(np.repeat(others, counts * (others > 0))) if high > 0 else 0.0
    if gap > extent / 2 and (not typical or value / high > (high / typical) ** 1.25):
        return bool(value >= 999 or gap > 3 * extent)
    # A spike out in a tail that has no other. One at its very end is a cap.
    is_lone = count > 6 * counts[others != 0].max() and abs(value) >= 999
    is_cap = others[0] >= value > 1.5 * others[0] or others[-1] <= value < 1.5 * others[-1]
    return False if is_lone and not first <= value <= last and not is_cap else None
