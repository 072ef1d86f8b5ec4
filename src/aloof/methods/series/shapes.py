"""Odd shapes: windows of a series that are like no other window of it."""

from typing import NamedTuple

import numpy as np

from aloof.engine import SearchSettings
from aloof.methods.series.nearest import nearest_rows
from aloof.methods.series.robust import filled, from_blocks, quantiles, running_mean, spread
from aloof.runtime.arrays import Floats, Integers

FEWEST_WINDOWS = 12  # that fit into a line end to end
_POINTS = 16  # A window is reduced to the means of so many pieces.
_QUERIES_PER_WINDOW, _REFERENCES_PER_WINDOW = 6, 16  # that start within the length of one
_WINDOWS_PER_BLOCK = 4
_WINDOWS_PER_PART = 256  # end to end. A long line is searched in parts, so the time stays linear.
_FLAT = 0.1  # of a line's range. A smaller wave is not blown up to full size, since it is noise.
_SLOTS_PER_INDEX = 2**16
_APART = 100.0  # ranges, which is over twice as far as any two windows can be


class _Windows(NamedTuple):
    rows: Floats
    lines: Integers
    starts: Integers
    batches: Integers  # whose lowest bit is the half


def window_distances(
    values: Floats, window: int, search: SearchSettings, is_waveform: bool = False
) -> tuple[Floats, int]:
    """From every few windows to the nearest other, and how many slots apart those windows start.

    A window must not be matched with itself, shifted a little. So blocks of the line are dealt to
    two halves, and each window is looked up among those that lie wholly in the other half. Windows
    are compared without their means, and those of a waveform also without their heights.
    """
    low, middle, high = quantiles(values, [0.02, 0.5, 0.98])
    standard = (values - middle) / np.where(high > low, high - low, np.inf)
    points = min(_POINTS if window >= 2 * _POINTS else window // 2, window)
    piece = window // points
    offsets = np.linspace(piece // 2, window - (piece + 1) // 2, points).round().astype(np.intp)
    smooth = running_mean(filled(standard.clip(-5, 5)), piece)
    # Windows that are largely empty are neither judged nor matched.
    coverage = running_mean((values == values).astype(float), window)[:, window // 2 :]
    stride = max(window // _QUERIES_PER_WINDOW, 1)
    queries = np.arange(0, values.shape[1] - window + 1, stride)
    references = np.arange(
        0, values.shape[1] - window + 1, max(window // _REFERENCES_PER_WINDOW, 1)
    )
    block = _WINDOWS_PER_BLOCK * window
    references = references[references % block <= block - window]
    parts = -(-values.shape[1] // (_WINDOWS_PER_PART * window))
    part = -(-values.shape[1] // parts)

    def windows(starts: Integers, blocks: Integers) -> _Windows:
        line, place = np.nonzero(coverage[:, starts] > 0.7)
        start = starts[place]
        rows = np.empty((len(line), points + 1))
        pieces = smooth.take((line * values.shape[1] + start)[:, None] + offsets)
        pieces -= pieces.mean(axis=1, keepdims=True)
        if is_waveform:
            pieces *= 0.3 / np.hypot(pieces.std(axis=1, keepdims=True), _FLAT)
        # One index serves many parts, which a further coordinate keeps apart.
        batch, within = np.divmod(line * parts + start // part, max(_SLOTS_PER_INDEX // part, 1))
        rows[:, 0], rows[:, 1:] = _APART * within, pieces
        return _Windows(rows, line, start, 2 * batch + _half(blocks[place]))

    asked = windows(queries, (queries + window // 2) // block)
    known = windows(references, references // block)
    distances = np.full((len(values), len(queries)), np.nan)
    for batch in np.unique(asked.batches).tolist():
        own, others = asked.batches == batch, known.rows[known.batches == batch ^ 1]
        if len(others) > 1:
            found = nearest_rows(others, asked.rows[own], 1, search)[1][:, 0]
            distances[asked.lines[own], asked.starts[own] // stride] = found
    distances[distances > _APART / 2] = np.nan
    return distances, stride


def _half(blocks: Integers) -> Integers:
    """The Thue-Morse sequence, which is in step with no period."""
    return np.bitwise_count(blocks) % 2


def odd_shapes(values: Floats, window: int, search: SearchSettings, is_waveform: bool) -> Floats:
    """For each slot, by how many standard deviations the window around it is odder than most."""
    distances, stride = window_distances(values, window, search, is_waveform)
    excess = distances - quantiles(distances, [0.5])[0]
    sizes = np.nan_to_num(np.maximum(excess, 0) / np.maximum(spread(excess), 0.01))
    oddness = np.zeros(values.shape)
    first = window // 2 - stride // 2
    along = from_blocks(sizes, stride, values.shape[1] - first)
    oddness[:, first : first + along.shape[1]] = along
    return oddness
