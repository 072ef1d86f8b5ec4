"""The slow level of a series, which must hold right up to its ends: the last days matter most."""

import numpy as np

from aloof.methods.series.robust import (
    filled,
    median,
    quantiles,
    running_mean,
    running_median,
    shifted,
    typical_error,
    where_read,
)
from aloof.runtime.arrays import Floats, Integers

_ORDINARY = 1.5  # times the line's typical error


def level_width(lag: int, slots: int) -> int:
    """Slow enough that a fault of a few cycles stands out from it."""
    if not lag:
        return max(slots // 4, 29)
    return max(3 * lag, 29, min(slots // 8, 21 * lag))


def first_and_last(values: Floats) -> tuple[Integers, Integers]:
    """The slots of each line's first and last readings."""
    is_read = values == values
    return is_read.argmax(axis=1), values.shape[1] - 1 - is_read[:, ::-1].argmax(axis=1)


def cycle_means(values: Floats, cycle: int) -> Floats:
    """The mean of one whole cycle around each reading, or of the nearest that has no long gap."""
    low, high = quantiles(values, [0.02, 0.98])
    means = running_mean(np.clip(values, 2 * low - high, 2 * high - low), cycle)
    if (is_read := values == values).all():
        return means
    coverage = where_read(running_mean(is_read.astype(float), cycle), values)
    is_whole = coverage >= 0.9 * quantiles(coverage, [0.5])[0]
    return where_read(filled(np.where(is_whole, means, np.nan)), values)


def slow_level(values: Floats, width: int) -> Floats:
    """A running median. That is flat near the ends, so it is made to follow any trend there."""
    lag = max(min(width, values.shape[1] // 8), 1)
    low, middle, high = quantiles((values - shifted(values, lag)) / lag, [0.2, 0.5, 0.8])
    trend = np.where(low * high > 0, middle, 0) * np.arange(values.shape[1])
    level = trend + running_median(values - trend, width)
    if width >= values.shape[1]:
        return level
    residuals, inwards = values - level, np.arange(width // 2)
    usual, lines = typical_error(residuals), np.arange(len(values))[:, None]
    ramp = 2 * (1 - inwards / len(inwards))
    for end, direction in zip(first_and_last(values), (1, -1), strict=True):
        slots = (end[:, None] + direction * inwards).clip(0, values.shape[1] - 1)
        own = residuals[lines, slots]
        bend = median(own)[:, None] * ramp
        # A trend leaves an end looking ordinary, or nearly straight. A fault there does not.
        left, before = typical_error(own - bend), typical_error(own)
        is_trend = (left < before) & (left < np.maximum(_ORDINARY * usual, before / 3))
        level[lines, slots] += np.where(is_trend, bend, 0)
    return level
