"""The statistics of series, by their definitions."""

import numpy as np


def middle_neighbours(line, each_side, lag):
    low, high = np.full((2, len(line)), np.nan)
    for slot in np.flatnonzero(~np.isnan(line)):
        alike = [s for s in range(slot % lag, len(line), lag) if not np.isnan(line[s])]
        width = min(2 * each_side + 1, len(alike))
        first = min(max(alike.index(slot) - each_side, 0), len(alike) - width)
        if others := sorted(line[s] for s in alike[first : first + width] if s != slot):
            low[slot], high[slot] = others[(len(others) - 1) // 2], others[len(others) // 2]
    return low, high


def running_mean(line, width):
    firsts = np.clip(np.arange(len(line)) - width // 2, 0, len(line) - width)
    windows = [line[first : first + width] for first in firsts]
    return np.array([np.nan if np.isnan(w).all() else np.nanmean(w) for w in windows])


def running_maximum(line, each_side):
    windows = [line[max(s - each_side, 0) : s + each_side + 1] for s in range(len(line))]
    return np.array([np.fmax.reduce(window) for window in windows])


def window_distances(line, window=16, stride=2):
    """Windows of 16 slots, as the means of 8 pairs, against those in blocks of the other half."""
    low, high = np.quantile(line, [0.02, 0.98], method="nearest")

    def points(start):
        pairs = line[start : start + window].reshape(-1, 2).mean(axis=1) / (high - low)
        return pairs - pairs.mean()

    def half(slot):
        return bin(slot // (4 * window)).count("1") % 2

    starts = range(len(line) - window + 1)
    known = [s for s in starts if s // (4 * window) == (s + window - 1) // (4 * window)]
    others = [np.array([points(s) for s in known if half(s) != own]) for own in (0, 1)]
    return [
        np.linalg.norm(others[half(start + window // 2)] - points(start), axis=1).min()
        for start in starts[::stride]
    ]
