"""How far from what is expected a sound reading lies."""

from statistics import NormalDist

import numpy as np

from aloof.methods.series.robust import (
    mean,
    quantiles,
    running_mean,
    sampled,
    spread,
)
from aloof.runtime.arrays import Floats, Integers

_LEVEL_BINS = 8
_MOST_PHASES = 48
_PRIOR_READINGS = 20  # A bin's spread is drawn towards the line's as if by so many readings.
_FALSE_ALARMS = 0.001  # expected of one test, on a whole table of normal noise


def cut_for(table_readings: int) -> float:
    """The number of standard deviations beyond which a reading is flagged."""
    return -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / max(table_readings, 1))


def widened(cut: float, independent: Floats | Integers) -> Floats:
    """The cut for a spread that is itself estimated, from so many independent values."""
    return cut * (1 + cut**2 / 4 / np.maximum(independent, 4))  # as Student's t


def resolutions(values: Floats) -> Floats:
    """The step to which each line is rounded, or a very small number."""
    ordered = np.sort(sampled(values, 16_384), axis=1)
    size = np.maximum(np.abs(quantiles(ordered, [0.5])[0]), 1e-100)
    gaps = np.diff(ordered, axis=1)
    gaps[~(gaps > 1e-9 * size)] = np.nan
    gap = quantiles(gaps, [0.25])[0]
    low, high = quantiles(ordered, [0.02, 0.98])
    # The only gaps of a constant line are its faults.
    return np.fmax(
        np.where(high > low, gap, np.minimum(gap, np.maximum(size / 100, 1))), size / 1e9
    )


def noise_of(values: Floats, expected: Floats, lags: Integers, resolution: Floats) -> Floats:
    """The standard deviation at each slot. It follows the level, the phase and the season.

    Each is measured by the mean root of the residuals' sizes, which faults move little. Squaring
    that follows it in full, and a lower power draws it towards the line's own.
    """
    residuals = values - expected
    sizes = np.abs(residuals)
    ceiling = quantiles(sizes, [0.9])[0]
    roots = np.sqrt(np.minimum(sizes, ceiling) + resolution / 2 + ceiling / 100)
    roots /= mean(roots)

    low, high = quantiles(expected, [0.01, 0.99])
    per_bin = (_LEVEL_BINS - 1) / np.maximum(high - low, 4 * ceiling + resolution)
    places = np.nan_to_num((expected - low) * per_bin).clip(0, _LEVEL_BINS - 1)
    table = _bin_means(roots, np.rint(places).astype(np.intp), _LEVEL_BINS)
    at_expected = _interpolate(table, places)
    shape = at_expected**1.6
    roots /= at_expected

    if lags.any():
        lag = np.maximum(lags, 1)[:, None]
        phases = np.arange(values.shape[1]) % lag * np.minimum(lag, _MOST_PHASES) // lag
        by_phase = np.take_along_axis(_bin_means(roots, phases, _MOST_PHASES), phases, axis=1)
        shape *= np.maximum(by_phase, 1) ** 2
    shape *= np.fmax(running_mean(roots, max(values.shape[1] // 8, 60)), 1)
    return np.hypot(shape * spread(residuals / shape), resolution / 2)


def _bin_means(roots: Floats, bins: Integers, count: int) -> Floats:
    is_read = roots == roots
    keys = (bins + count * np.arange(len(roots))[:, None])[is_read]
    totals = np.bincount(keys, roots[is_read], count * len(roots))
    sizes = np.bincount(keys, minlength=len(totals))
    return ((totals + _PRIOR_READINGS) / (sizes + _PRIOR_READINGS)).reshape(-1, count)


def _interpolate(table: Floats, places: Floats) -> Floats:
    below = np.minimum(places.astype(np.intp), table.shape[1] - 2)
    fractions = places - below
    below += table.shape[1] * np.arange(len(table))[:, None]
    flat = table.ravel()
    return flat[below] + fractions * np.diff(flat)[below]
