"""What the other series of a fleet did at the same time."""

import numpy as np

from aloof.engine import SearchSettings
from aloof.methods.series.nearest import nearest_rows
from aloof.methods.series.robust import (
    count_readings,
    mean,
    median,
    quantiles,
    sampled,
    spread,
    typical_error,
)
from aloof.methods.series.seasons import Expectation, by_season, fit_season
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.threads import slices

_PEERS = 8
_MOST_CANDIDATES = 2048  # A larger fleet is searched in parts, so that the time stays linear.
_MOST_COMPARED = 512  # slots
_LEAST_GAIN = 0.92
_SLOTS_PER_PEER = 40  # With fewer, a weight for each peer would be fitted to noise.
_SOUND = 4.0  # standard deviations, within which a peer's reading is passed on
_RIDGE = 0.005
_CELLS_AT_ONCE = 2**16


def nearest_peers(standard: Floats, search: SearchSettings) -> Integers:
    """For each line, those whose residuals are most like its own."""
    points = np.nan_to_num(sampled(standard, _MOST_COMPARED)).clip(-3, 3)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    count = min(_PEERS, len(points) - 1)
    peers = np.empty((len(points), count), np.intp)
    for part in np.array_split(np.arange(len(points)), -(-len(points) // _MOST_CANDIDATES)):
        # A place of its own keeps each line apart from its copies, so it is its own nearest.
        rows = np.column_stack([points[part], part * 1e-9])
        peers[part] = part[nearest_rows(rows, rows, count + 1, search)[0][:, 1:]]
    return peers


def follow_peers(
    values: Floats, times: Floats, own: Expectation, resolution: Floats, search: SearchSettings
) -> tuple[Flags, Floats]:
    """Improves the expectation of the lines that move with their peers.

    Says which do, and how much less sure each slot is for the peers that have no reading in it.
    """
    unit = rough_noise(values, own.expected, resolution)
    standard = (values - own.expected) / unit
    # Among thousands of series some agree by chance, so peers are chosen on half of the slots
    # and must prove themselves on the others.
    is_choosing = np.arange(values.shape[1]) * 8 // values.shape[1] % 2 == 0
    peers = nearest_peers(standard[:, is_choosing], search)
    consensus = np.empty(values.shape)
    for part in slices(len(values), max(_CELLS_AT_ONCE // values.shape[1], 1)):
        consensus[part] = median(standard[peers[part]].transpose(0, 2, 1))
    absent, consensus = np.isnan(consensus).astype(float), np.nan_to_num(consensus)
    tested, told = standard[:, ~is_choosing], consensus[:, ~is_choosing]
    tamed = np.nan_to_num(tested).clip(-3, 3), told.clip(-3, 3) * (tested == tested)
    slope = (tamed[0] * tamed[1]).sum(axis=1) / ((tamed[1] ** 2).sum(axis=1) + 1e-12)
    gains = (typical_error(tested - slope[:, None] * told) / typical_error(tested))[:, 0]
    follows = gains < np.minimum(_LEAST_GAIN, 1 - 8 / count_readings(tested)[:, 0])
    expected = own.expected + np.where(follows, slope, 0)[:, None] * consensus * unit
    own.expected[follows] = expected[follows]
    # Raised, since unlike the errors that it is compared with, this one has seen its reading.
    own.errors[follows] = 1.2 * typical_error(values - expected)[follows, 0]
    if follows.any() and values.shape[1] >= _SLOTS_PER_PEER * _PEERS:
        # A peer's own faults must not be passed on.
        rest = (values - expected) / unit
        sound = np.where(np.abs(rest) <= _SOUND * spread(rest), values, expected)
        movements = sound - quantiles(sound, [0.5])[0]
        sizes = np.sqrt(mean(movements**2)) + 1e-100
        movements /= sizes
        for season, lines in by_season(own, follows):
            explained, unknown = _regress(movements, lines, peers[lines])
            explained *= sizes[lines]
            fitted = fit_season(values[lines] - explained, times[lines], season)
            fitted.expected += explained
            is_better = own.improve(lines, fitted)
            absent[lines[is_better]] = unknown[is_better]
    return follows, np.nan_to_num(absent * unit * follows[:, None])


def units(values: Floats, expected: Floats) -> Floats:
    """Series that cannot be negative move together by proportions."""
    sizes = np.abs(expected)
    sizes = sizes + quantiles(sizes, [0.9])[0] / 20
    return np.where((quantiles(values, [0.01])[0] >= 0) & (sizes > 0), sizes, 1)


def rough_noise(values: Floats, expected: Floats, resolution: Floats) -> Floats:
    unit = units(values, expected)
    return np.hypot(unit * spread((values - expected) / unit), resolution / 2)


def _regress(movements: Floats, lines: Integers, peers: Integers) -> tuple[Floats, Floats]:
    """The part of each line's movement that a weighted sum of its peers' explains, and in each
    slot the share of the weight that is with absent peers. Those are taken to move as the rest."""
    explained, absent = np.empty((2, len(lines), movements.shape[1]))
    for part in slices(len(lines), max(_CELLS_AT_ONCE // movements.shape[1], 1)):
        told, own = movements[peers[part]], movements[lines[part], :, None]
        if (is_absent := np.isnan(told)).any():
            others = np.nansum(told, axis=1) / np.maximum((~is_absent).sum(axis=1), 1)
            told = np.where(is_absent, others[:, None], told)
        seen = told * (own == own).transpose(0, 2, 1)
        products = seen @ seen.transpose(0, 2, 1)
        products += np.eye(peers.shape[1]) * (_RIDGE * products + 1e-9)
        weights = np.linalg.solve(products, seen @ np.nan_to_num(own)).transpose(0, 2, 1)
        explained[part] = (weights @ told)[:, 0]
        absent[part] = (np.abs(weights) @ is_absent)[:, 0] / np.abs(weights).sum(axis=2)
    return explained, absent
