"""Measures of a numeric column's shape, from its sorted values. Tame ones are not 0, nor far."""

import math

import numpy as np

from aloof.methods.expected.encoding import Coding, to_logs, typical_size
from aloof.methods.expected.growing import FIRST_CODE
from aloof.runtime.arrays import Floats

PRIOR_ROWS = 0.2  # that count for a sign, or for a component, which no row shows
_SHARP_EDGE = 30  # times as many values just beside zero as at it
_CENTRES = 24
_OUTERMOST_SHARE, _OUTERMOST_RANK = 0.004, 2
_TOO_FEW_FOR_SKEW = 100
_COMMON_SIGN = 0.01  # With this share of negative values, a minus sign is no news.


def usual_step(coding: Coding, ordered: Floats, distinct: Floats) -> float:
    """The median distance between neighbouring values; between common ones, if most are common."""
    is_common = coding.counts[FIRST_CODE:] > 2
    if coding.counts[FIRST_CODE:][is_common].sum() > 0.9 * len(ordered):
        common = coding.repeated[is_common]
        distinct = common if len(common) > 2 else distinct
    if len(distinct) > 1:
        return float(np.sort(np.diff(distinct))[(len(distinct) - 2) // 2])
    size = typical_size(ordered)
    return 1.0 if size % 1 == 0 and size < 1000 else size / 1000


def negative_reach(ordered: Floats) -> float:
    negative, common = ordered[ordered < 0], _COMMON_SIGN * len(ordered)
    peers = max(len(negative) - 1, PRIOR_ROWS)
    reach = max((peers / common) ** 2, PRIOR_ROWS / common)
    if len(negative):
        # A tail that crosses zero has about as many values just above it as just below.
        mirrored = np.count_nonzero((ordered > 0) & (ordered <= -negative[len(negative) // 2]))
        reach = max(reach, 3 * peers / (mirrored + 1))
    return min(reach, 1.0)


def usual_range(tame: Floats, ordered: Floats) -> Floats:
    tame = tame if len(tame) else ordered
    strays = max(len(tame) // 20, min(len(tame) // 5, 1))
    return tame[[strays, (len(tame) - 1) // 2, -1 - strays]]


def is_zero_apart(tame: Floats, step: float, zeros: int) -> bool:
    """Whether 0 is a likely error. Not if the values surround it, or run down to it."""
    if len(tame) and tame[len(tame) // 20] < 0 < tame[-1 - len(tame) // 20]:
        return False
    sizes = np.sort(np.abs(tame))
    is_sharp_edge = np.count_nonzero(sizes <= step) >= _SHARP_EDGE * max(zeros, 1)
    # If they run evenly down to 0, the 12th smallest is about 4 times the third.
    is_even = len(sizes) >= _TOO_FEW_FOR_SKEW and sizes[11] > 2.2 * sizes[2]
    return bool(len(sizes) and ((sizes[0] > 2 * step and not is_even) or is_sharp_edge))


def is_log_shaped(bulk: Floats, knee: float, count: int) -> bool:
    """Whether logarithms are more symmetric. A few values can't show that, so their ratio does."""
    if count < _TOO_FEW_FOR_SKEW and 0 < 1.5 * bulk[0] < bulk[2]:
        return True
    return _skewness(to_logs(bulk, knee)) < _skewness(bulk) - 0.05


def _skewness(bulk: Floats) -> float:
    low, middle, high = bulk
    return float(abs(low + high - 2 * middle) / (high - low)) if high > low else 0.0


def kernel_centres(distinct: Floats) -> tuple[Floats, Floats]:
    """Some of the distinct values, more of them in the tails, and the share that each stands for.

    A novel value is like the distinct ones, however often each recurs. The outermost are left out,
    so that they don't vouch for themselves.
    """
    if not (count := len(distinct)):
        return distinct, distinct
    strays = max(int(_OUTERMOST_SHARE * count), min(_OUTERMOST_RANK, count // 5))
    outermost = (strays + 0.5) / count
    logits = np.linspace(1, -1, _CENTRES) * math.log((1 - outermost) / outermost)
    ranks = np.unique((count / (1 + np.exp(logits))).astype(np.int64))
    borders = np.concatenate([[0], (ranks[1:] + ranks[:-1] + 1) / 2, [count]])
    return distinct[ranks], np.diff(borders) / count
