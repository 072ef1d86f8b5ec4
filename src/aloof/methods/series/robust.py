"""Robust statistics along the lines of a panel: one series a line, and NaN for no reading."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers, as_rows
from aloof.runtime.jit import kernel

_MOST_SAMPLED, _MOST_FOR_SPREAD = 2048, 16_384  # slots of a line that its quantiles rest on
_WIDEST_EXACT = 31  # A wider running median is taken over the medians of blocks.
_BLOCKS = 15
_GOLDEN = (5**0.5 - 1) / 2
_SHARES = (0.5, 0.9, 0.98)
_NORMAL_SIZES = tuple(NormalDist().inv_cdf((1 + share) / 2) for share in _SHARES)


def sampled(lines: Floats, most: int = _MOST_SAMPLED) -> Floats:
    """Some slots of long lines, spread evenly but in step with no period."""
    if (width := lines.shape[1]) <= most:
        return lines
    return lines.take(_spread_slots(width, most), axis=1)


@lru_cache(16)
def _spread_slots(width: int, count: int) -> Integers:
    return np.sort((np.arange(count) * _GOLDEN % 1 * width).astype(np.intp))


def quantiles(lines: Floats, shares: Sequence[float], most: int = _MOST_SAMPLED) -> list[Floats]:
    """A column of values for each share. An empty line gets NaN."""
    ordered = np.sort(sampled(lines, most), axis=1)
    last = np.maximum(count_readings(ordered) - 1, 0)
    firsts = np.arange(0, ordered.size, ordered.shape[1])[:, None]
    return [ordered.take(firsts + np.rint(last * share).astype(np.intp)) for share in shares]


def median(values: Floats) -> Floats:
    """Along the last axis, and many times quicker than `np.nanmedian`."""
    ordered = np.sort(values, axis=-1)
    count = count_readings(ordered)
    low, high = (np.take_along_axis(ordered, at, -1) for at in ((count - 1) // 2, count // 2))
    return (low[..., 0] + high[..., 0]) / 2


def count_readings(lines: Floats) -> Integers:
    return np.count_nonzero(lines == lines, axis=-1, keepdims=True)


def where_read(lines: Floats, values: Floats) -> Floats:
    """The lines, empty wherever the values are."""
    return lines + 0 * values


def mean(lines: Floats) -> Floats:
    return np.nansum(lines, axis=1, keepdims=True) / count_readings(lines)


def typical_error(residuals: Floats) -> Floats:
    """The mean size of each line's residuals, to which faults add little."""
    sizes = np.abs(sampled(residuals))
    return mean(np.minimum(sizes, quantiles(sizes, [0.95])[0]))


def spread(residuals: Floats, heaviest: float = 1.5) -> Floats:
    """The standard deviation of normal noise, and more for a line whose tail is heavy anyway.

    The last tenth of the tail may be faults, so it can raise that only `heaviest` times.
    """
    sizes = quantiles(np.abs(sampled(residuals, _MOST_FOR_SPREAD)), _SHARES, _MOST_FOR_SPREAD)
    middle, shoulder, tail = (size / unit for size, unit in zip(sizes, _NORMAL_SIZES, strict=True))
    tail = np.where(shoulder > 0, np.minimum(tail, heaviest * shoulder), tail)
    return np.maximum(np.maximum(middle, shoulder), tail)


def middle_neighbours(lines: Floats, each_side: int, lag: int = 1) -> tuple[Floats, Floats]:
    """The two middle values of the nearest other readings that are whole lags away.

    Their mean predicts a reading without seeing it. The reading clipped to them is a running
    median, which keeps edges. Near the end of a line, more of the neighbours lie on one side.
    """
    low, high = np.full((2, *lines.shape), np.nan)
    slots = np.empty(lines.shape[1] // lag + 1, np.int64)
    windows = np.empty((2, 2 * each_side + 3))
    _middle_neighbours(as_rows(lines), int(each_side), int(lag), slots, windows, low, high)
    return low, high


@kernel
def _middle_neighbours(
    lines: Floats,
    each_side: int,
    lag: int,
    slots: Integers,
    windows: Floats,
    low: Floats,
    high: Floats,
) -> None:
    window, rest = windows[0], windows[1]
    for line in range(len(lines)):
        values = lines[line]
        for phase in range(lag):
            count = 0
            for slot in range(phase, len(values), lag):
                slots[count] = slot
                count += values[slot] == values[slot]
            if count < 2:
                continue
            width, entered = min(2 * each_side + 1, count), 0
            rest[0] = -np.inf
            for place in range(width + 1):
                window[place] = np.inf
            for reading in range(count):
                while entered < min(max(reading + each_side + 1, width), count):
                    # One value leaves the sorted window and one enters, with no branch to miss.
                    old = values[slots[entered - width]] if entered >= width else np.inf
                    new = values[slots[entered]]
                    for place in range(width):
                        kept, following = window[place], window[place + 1]
                        rest[place + 1] = kept if kept < old else following
                    for place in range(width):
                        below, above = rest[place], rest[place + 1]
                        raised = below if below > new else new
                        window[place] = raised if raised < above else above
                    entered += 1
                slot = slots[reading]
                first, second = (width - 2) // 2, (width - 1) // 2
                low[line, slot] = window[first + (window[first] >= values[slot])]
                high[line, slot] = window[second + (window[second] >= values[slot])]


def running_median(lines: Floats, width: int) -> Floats:
    """Of about `width` readings around each."""
    if width <= _WIDEST_EXACT:
        low, high = middle_neighbours(lines, width // 2)
        return np.fmin(np.fmax(lines, low), high)
    size = -(-width // _BLOCKS)
    # Filled, so that the two sides of a long gap do not count as each other's neighbours.
    medians = filled(median(in_blocks(lines, size)))
    medians = np.where(count_readings(medians) > 1, running_median(medians, _BLOCKS), medians)
    return from_blocks(medians, size, lines.shape[1])


def in_blocks(lines: Floats, size: int) -> Floats:
    """With a third axis, along each block of `size` slots."""
    padded = np.full((len(lines), -(-lines.shape[1] // size) * size), np.nan)
    padded[:, : lines.shape[1]] = lines
    return padded.reshape(len(lines), -1, size)


def from_blocks(blocks: Floats, size: int, width: int) -> Floats:
    """A value for each slot, on straight lines between the middles of the blocks."""
    padded = np.concatenate([blocks[:, :1], blocks, blocks[:, -1:]], axis=1)
    lines = np.diff(padded)[:, :, None] * (np.arange(size) / size)
    lines += padded[:, :-1, None]
    return lines.reshape(len(blocks), -1)[:, size - size // 2 :][:, :width]


def running_mean(lines: Floats, width: int) -> Floats:
    """Of the readings in `width` slots around each. Near an end, of the first or last `width`."""
    width = min(width, lines.shape[1])
    is_read = lines == lines
    if is_read.all():
        means = _window_sums(lines, width) / width
    else:
        means = _window_sums(np.where(is_read, lines, 0), width) / _window_sums(is_read, width)
    return np.pad(means, ((0, 0), (width // 2, (width - 1) // 2)), mode="edge")


def _window_sums(lines: Floats | Flags, width: int) -> Floats:
    totals = np.zeros((len(lines), lines.shape[1] + 1))
    np.cumsum(lines, axis=1, out=totals[:, 1:])
    return totals[:, width:] - totals[:, :-width]


def running_maximum(lines: Floats, each_side: int) -> Floats:
    reach = 0
    while reach < each_side:
        step, wider = min(reach + 1, each_side - reach), lines.copy()
        np.fmax(wider[:, step:], lines[:, :-step], out=wider[:, step:])
        np.fmax(wider[:, :-step], lines[:, step:], out=wider[:, :-step])
        lines, reach = wider, reach + step
    return lines


def filled(lines: Floats) -> Floats:
    """With the nearest reading in each empty slot."""
    if not (is_empty := np.isnan(lines)).any():
        return lines
    width = lines.shape[1]
    slots = np.arange(width)
    before = np.maximum.accumulate(np.where(is_empty, -2 * width, slots), axis=1)
    after = np.minimum.accumulate(np.where(is_empty, 3 * width, slots)[:, ::-1], axis=1)[:, ::-1]
    nearest = np.where(slots - before <= after - slots, before, after)
    return np.take_along_axis(lines, nearest.clip(0, width - 1), axis=1)


def shifted(lines: Floats, slots: int) -> Floats:
    """What each line held so many slots earlier, or later if that is negative."""
    moved = np.full(lines.shape, np.nan)
    if slots > 0:
        moved[:, slots:] = lines[:, :-slots]
    else:
        moved[:, : max(lines.shape[1] + slots, 0)] = lines[:, -slots:]
    return moved
