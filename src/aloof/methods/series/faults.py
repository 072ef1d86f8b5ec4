"""The tests for each kind of fault. Each gives a size for every slot, which is 1 at its cut."""

import numpy as np

from aloof.methods.series.noise import widened
from aloof.methods.series.readings import group_quantile, run_starts
from aloof.methods.series.robust import (
    count_readings,
    filled,
    in_blocks,
    middle_neighbours,
    quantiles,
    running_maximum,
    running_mean,
    running_median,
    shifted,
    spread,
    where_read,
)
from aloof.runtime.arrays import Flags, Floats

_NEIGHBOURS = 3  # on either side of a jump
_JUMP_MARGIN, _SHIFT_MARGIN = 1.1, 1.3  # Their spreads rest on less than the band's.
_HABIT = 1.5  # times the distance from the median of the days' worst to their upper quartile
_WELL_OFF = 3.0  # standard deviations
SHORTEST_DAY = 4  # readings. With fewer, what recurs may be a holiday, which is worth a flag.


def jumps(standard: Floats, floor: Floats) -> tuple[Floats, Floats, Floats]:
    """Readings that part from those on either side, which shows in a smooth series long before
    they leave its band. Gives the sizes in standard deviations, what the neighbours suggest, and
    that standard deviation."""
    low, high = middle_neighbours(standard, _NEIGHBOURS)
    suggested = (low + high) / 2
    unit = _JUMP_MARGIN * np.hypot(spread(standard - suggested), floor)
    # Of the two readings at an edge, the one nearer to what is expected is not to blame.
    is_nearer = np.abs(standard) < np.abs(suggested)
    suggested = np.where(is_nearer, np.clip(standard, low, high), suggested)
    return np.abs(standard - suggested) / unit, suggested, unit


def stretches(standard: Floats, width: int, cut: float, floor: Floats) -> Floats:
    """Stretches of about `width` readings that lie to one side of what is expected."""
    offsets = running_median(standard, width)
    # One long fault fills much of the tail of a wide median.
    unit = np.hypot(
        np.maximum(spread(offsets, heaviest=1.5 if width < 10 else 1.25), width**-0.5), floor
    )
    sizes = np.abs(offsets) / unit / widened(cut, 4 * count_readings(standard) / width)
    # A median reaches a little past the ends, to readings that are as expected.
    return np.where(standard / offsets > 1 / 3, sizes, np.minimum(sizes, 1))


def beyond_habit(sizes: Floats, block: int) -> Floats:
    """What a series does on most days is not odd in it, however far that is from its noise."""
    if block < SHORTEST_DAY:
        return sizes
    worst = np.fmax.reduce(in_blocks(sizes, block), axis=2)
    usual, often = quantiles(worst, [0.5, 0.75])
    return sizes / np.fmax(usual + _HABIT * (often - usual), 1)


def grown(is_flagged: Flags, standard: Floats) -> Flags:
    """The runs of readings that are well off to one side and hold a flag: each fault in full."""
    sides = (np.sign(standard) * (np.abs(standard) > _WELL_OFF)).ravel()
    cells = np.flatnonzero(np.abs(sides) == 1)
    is_grown = np.zeros(standard.size, bool)
    if len(cells):
        starts = run_starts(cells - np.arange(len(cells)), sides[cells], cells // standard.shape[1])
        holds_flag = np.logical_or.reduceat(is_flagged.ravel()[cells], starts)
        is_grown[cells] = np.repeat(holds_flag, np.diff(starts, append=len(cells)))
    return is_grown.reshape(standard.shape)


def shifts(
    adjusted: Floats, levels: Floats, window: int, cut: float, floor: Floats
) -> tuple[Floats, Floats]:
    """Lasting changes in the level of lines without their seasons: sizes, and the changes.

    `levels` are running medians over `window`. Only the first slot after a change has a size.
    """
    medians = where_read(levels, running_mean(adjusted, window // 2))  # not across a long gap
    changes = _across(medians, window)
    changes -= quantiles(changes, [0.5])[0]
    # The change itself takes up a good part of a short line, so the spread is the median's.
    unit = _SHIFT_MARGIN * 1.48 * quantiles(np.abs(changes), [0.5])[0]
    noise = spread(adjusted - shifted(adjusted, 1))
    unit = np.fmax(np.fmax(unit, floor), 1.25 * noise / window**0.5)
    sizes = np.abs(changes) / unit / widened(cut, 4 * count_readings(adjusted) / window)
    if not (sizes > 1).any():
        return np.zeros(adjusted.shape), changes
    # A median changes as much anywhere near a step. A mean changes most at the step itself.
    reach = np.abs(changes) + 3 * noise
    tamed = np.clip(adjusted, medians - reach, medians + reach)
    sharpness = np.where(
        sizes > 1, _across(running_mean(tamed, window), window) * np.sign(changes), 0
    )
    is_step = (sharpness > 0) & (sharpness >= running_maximum(sharpness, window // 2))
    lasting = _across(running_median(adjusted, 3 * window), 3 * window)
    is_step &= ~(lasting / changes < 0.5) & (adjusted == adjusted)
    return np.where(is_step, sizes, 0), changes


def join_undone(sizes: Floats, changes: Floats) -> None:
    """Where a shift is soon undone, marks the slots between as shifted, and not the way back."""
    cells = np.flatnonzero(sizes > 1)
    steps, width, end = changes.flat[cells], sizes.shape[1], -1
    is_undone = (np.abs(steps[1:] / steps[:-1] + 1) < 0.4) & (np.diff(cells) <= width // 6)
    for first in np.flatnonzero(is_undone & (np.diff(cells // width) == 0)).tolist():
        if cells[first] > end:
            start, end = cells[first : first + 2]
            sizes.flat[start:end], changes.flat[start:end] = sizes.flat[start], steps[first]
            sizes.flat[end] = 0


def beside_shifts(residuals: Floats, changes: Floats, is_shift: Flags, reach: int) -> Flags:
    """Slots that are off only because the slow level rounds the corners of a nearby shift."""
    slots = np.arange(residuals.shape[1])
    since = slots - filled(np.where(is_shift, slots, np.nan))
    share = residuals * np.sign(since) / filled(np.where(is_shift, changes, np.nan))
    return (np.abs(since) <= reach) & (share > 0) & (share < 1.3)


def _across(levels: Floats, window: int) -> Floats:
    """The level of the window that starts at each slot, less that of the one before."""
    return shifted(levels, -(window // 2)) - shifted(levels, (window + 1) // 2)


def stuck_runs(values: Floats, standard: Floats, cut: float) -> Floats:
    """Runs of one value that are far longer than chance, and the line's habits, would give."""
    sizes = np.zeros(values.size)
    cells = np.flatnonzero(values == values)
    lines, read = cells // values.shape[1], values.ravel()[cells]
    starts = run_starts(lines, read)
    lengths = np.diff(starts, append=len(cells))
    if not (lengths > 2).any():
        return sizes.reshape(values.shape)
    line, value, count = lines[starts], read[starts], len(values)
    runs = np.bincount(line, minlength=count)
    repeats = (np.bincount(line, lengths > 1, count) + 1) / (runs + 2)
    by_chance = 1 + (cut**2 / 2 + 2) / -np.log(repeats)
    usual = group_quantile(lengths.astype(float), line, count, 0.98)
    limits = np.maximum(np.maximum(by_chance, 2 * usual), 3.5)[line]

    # A value at which a line often rests, such as 0 at night, is a state and not a fault.
    resting = np.flatnonzero(lengths > 1)
    resting = resting[np.lexsort((lengths[resting], value[resting], line[resting]))]
    firsts = run_starts(line[resting], value[resting])
    rests = np.diff(firsts, append=len(resting))
    long_rest = lengths[resting[np.maximum(firsts + rests - np.maximum(4, rests // 20), 0)]]
    habits = np.repeat(np.where(rests >= 4, long_rest, 0), rests)
    is_state = np.zeros(len(starts), bool)
    is_state[resting] = 3 * habits > limits[resting]
    limits[resting] = np.maximum(limits[resting], 3 * habits)
    surprise = np.add.reduceat(np.abs(np.nan_to_num(standard.ravel()[cells])), starts) / lengths
    ratios = np.where(is_state & (surprise < 1), 0, lengths / limits)
    # With few runs, a line is a setting that seldom changes.
    ratios[(lengths < 3) | (runs[line] < 10)] = 0
    ratios[(np.diff(line, prepend=-1) != 0) & (value == 0)] = 0  # not yet in service
    sizes[cells] = np.repeat(ratios, lengths)
    sizes[cells[starts[value != 0]]] = 0  # The first of a run was a true reading.
    return sizes.reshape(values.shape)
