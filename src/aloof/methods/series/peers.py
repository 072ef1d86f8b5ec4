"""What the other series of a fleet did at the same time."""

from typing import NamedTuple

import numpy as np

from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.search.neighbourhoods import Neighbourhoods
from aloof.methods.series.panels import FEWEST_IN_FLEET
from aloof.methods.series.robust import (
    count_readings,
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
_RIDGE = 0.02
_SHARED = 2.5  # standard deviations, by which the middle series must be off


def nearest_peers(standard: Floats, search: SearchSettings) -> Integers:
    """For each line, those whose residuals are most like its own."""
    points = np.nan_to_num(sampled(standard, _MOST_COMPARED)).clip(-3, 3)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    count = min(_PEERS, len(points) - 1)
    peers = np.empty((len(points), count), np.intp)
    for part in np.array_split(np.arange(len(points)), -(-len(points) // _MOST_CANDIDATES)):
        # A place of its own for each line keeps copies apart, so that each has `count` others.
        rows = np.column_stack([points[part], part * 1e-9])
        index = Index(rows, Metric.minkowski(rows.shape[1]), search)
        lines = part[index.first_rows]

        def record(batch: Neighbourhoods, lines: Integers = lines) -> None:
            entries = batch.offsets[: len(batch.queries), None] + np.arange(count)
            peers[lines[batch.queries]] = lines[batch.neighbours[entries]]

        index.nearest(count).visit(record)
    return peers


def follow_peers(
    values: Floats, times: Floats, own: Expectation, resolution: Floats, search: SearchSettings
) -> Flags:
    """Improves the expectation of the lines that move with their peers, and says which do."""
    unit = _noise(values, own.expected, resolution)
    standard = (values - own.expected) / unit
    # Among thousands of series some agree by chance, so peers are chosen on half of the slots
    # and must prove themselves on the others.
    is_choosing = np.arange(values.shape[1]) * 8 // values.shape[1] % 2 == 0
    peers = nearest_peers(standard[:, is_choosing], search)
    consensus = np.empty(values.shape)
    for part in slices(len(values), max(2**16 // values.shape[1], 1)):
        consensus[part] = np.nan_to_num(median(standard[peers[part]].transpose(0, 2, 1)))
    tested, told = standard[:, ~is_choosing], consensus[:, ~is_choosing]
    tamed = np.nan_to_num(tested).clip(-3, 3), told.clip(-3, 3) * (tested == tested)
    slope = (tamed[0] * tamed[1]).sum(axis=1) / ((tamed[1] ** 2).sum(axis=1) + 1e-12)
    gains = (typical_error(tested - slope[:, None] * told) / typical_error(tested))[:, 0]
    follows = gains < np.minimum(_LEAST_GAIN, 1 - 8 / count_readings(tested)[:, 0])
    if not follows.any():
        return follows
    expected = own.expected + np.where(follows, slope, 0)[:, None] * consensus * unit
    own.expected[follows] = expected[follows]
    own.errors[follows] = typical_error(values - expected)[follows, 0]
    if values.shape[1] >= _SLOTS_PER_PEER * _PEERS:
        # A peer's own faults must not be passed on.
        rest = (values - expected) / unit
        sound = np.where(np.abs(rest) <= _SOUND * spread(rest), values, expected)
        movements = np.nan_to_num(sound - own.level)
        for season, lines in by_season(own, follows):
            explained = _regress(movements, lines, peers[lines])
            fitted = fit_season(values[lines] - explained, times[lines], season)
            fitted.expected += explained
            own.improve(lines, fitted)
    return follows


def _units(values: Floats, expected: Floats) -> Floats:
    """Series that cannot be negative move together by proportions."""
    sizes = np.abs(expected)
    sizes = sizes + quantiles(sizes, [0.9])[0] / 20
    return np.where((quantiles(values, [0.01])[0] >= 0) & (sizes > 0), sizes, 1)


def _noise(values: Floats, expected: Floats, resolution: Floats) -> Floats:
    unit = _units(values, expected)
    return np.hypot(unit * spread((values - expected) / unit), resolution / 2)


def _regress(movements: Floats, lines: Integers, peers: Integers) -> Floats:
    """The part of each line's movement that a weighted sum of its peers' explains."""
    explained = np.empty((len(lines), movements.shape[1]))
    for part in slices(len(lines), max(2**16 // movements.shape[1], 1)):
        told = movements[peers[part]]
        products = told @ told.transpose(0, 2, 1)
        products += np.eye(peers.shape[1]) * (_RIDGE * products + 1e-200)
        weights = np.linalg.solve(products, told @ movements[lines[part], :, None])
        explained[part] = (weights * told).sum(axis=1)
    return explained


class Shared(NamedTuple):
    """The slots in which most of a fleet was off in the same direction."""

    slots: Integers
    sizes: Floats  # of the middle series' residual, with its sign; 1 at the cut
    low: Floats  # for each line and each of the slots, the range that goes with the fleet
    high: Floats
    values: Floats  # the median over the lines
    expected: Floats
    agreeing: Integers  # how many lines were plainly off that way
    present: Integers


def find_shared(values: Floats, expected: Floats, resolution: Floats, cut: float) -> Shared:
    standard = ((values - expected) / _noise(values, expected, resolution)).T
    middle, present = median(standard), count_readings(standard)[:, 0]
    middle[present < FEWEST_IN_FLEET] = np.nan
    # Series that always move together, as with the weather, must go further.
    middle /= np.fmax(_SHARED, cut * spread(middle[None])[0])
    slots = np.flatnonzero(np.abs(middle) > 1)
    unit = _units(values, expected)[:, slots]
    changes = ((values[:, slots] - expected[:, slots]) / unit).T
    centre = median(changes)
    reach = 4 * median(np.abs(changes - centre[:, None]))
    return Shared(
        slots=slots,
        sizes=middle[slots],
        low=expected[:, slots] + (centre - reach) * unit,
        high=expected[:, slots] + (centre + reach) * unit,
        values=median(values[:, slots].T),
        expected=median((expected + 0 * values)[:, slots].T),
        agreeing=(standard[slots] * np.sign(middle[slots, None]) > 2).sum(axis=1),
        present=present[slots],
    )
