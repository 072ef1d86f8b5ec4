"""FastMCD (Rousseeuw and Van Driessen, 1999) on a few hundred rows, with all its trials at once."""

from functools import lru_cache

import numpy as np

from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.stats.ellipsoid import FLAT

# Every trial takes the first steps, and the best of them go on until they stop shrinking.
_TRIALS, _FIRST_STEPS = 30, 2
_BEST_TRIALS, _MOST_STEPS = 10, 30


def tightest(rows: Floats, size: int) -> Flags:
    """The `size` rows with the smallest covariance determinant that the search can find."""
    if rows.shape[1] == 1:
        members = _shortest_stretch(rows[:, 0], size)
    else:
        trials = _concentrate(rows, _shuffles(len(rows))[:, :size], _FIRST_STEPS)
        members = _concentrate(rows, trials[:_BEST_TRIALS], _MOST_STEPS)[0]
    return np.bincount(members, minlength=len(rows)).astype(bool)


def _shortest_stretch(values: Floats, size: int) -> Integers:
    """One column needs no search: its tightest rows lie side by side once it is sorted."""
    ordered = np.sort(values)
    lengths = ordered[size:] - ordered[:-size]
    starts = np.flatnonzero(lengths == lengths.min())
    middle = (ordered[starts + size] + ordered[starts]).mean() / 2
    return np.argsort(np.abs(values - middle))[:size]


@lru_cache(8)
def _shuffles(count: int) -> Integers:
    """NumPy promises that `RandomState` never changes. scikit-learn draws the same trials."""
    random = np.random.RandomState(0)
    return np.array([random.permutation(count) for _ in range(_TRIALS)])


def _concentrate(rows: Floats, trials: Integers, steps: int) -> Integers:
    """Replace each trial's rows by those nearest to their ellipsoid, while that shrinks it.

    Returns the trials in the order of their determinants.
    """
    columns, size = np.ascontiguousarray(rows.T), trials.shape[1]
    best, lowest = trials.copy(), np.full(len(trials), np.inf)
    moving = np.arange(len(trials))
    for step in range(steps + 1):
        members = columns.take(trials, axis=1).swapaxes(0, 1)
        centres = members.mean(axis=2, keepdims=True)
        members = members - centres
        variances, axes = np.linalg.eigh(members @ members.mT / size)
        is_flat = variances[:, 0] <= FLAT * variances[:, -1]
        variances[is_flat] = 1
        logs = np.where(is_flat, -np.inf, np.log(variances).sum(axis=1))
        shrank = logs < lowest[moving]
        best[moving[shrank]], lowest[moving[shrank]] = trials[shrank], logs[shrank]
        goes_on = shrank & ~is_flat  # Nothing is tighter than a flat ellipsoid.
        if step == steps or not goes_on.any():
            break
        moving = moving[goes_on]
        whitening = (axes / np.sqrt(variances)[:, None])[goes_on].mT
        projected_rows = whitening @ (columns - centres[goes_on])
        nearest = np.einsum("tcr,tcr->tr", projected_rows, projected_rows).argpartition(size - 1)[
            :, :size
        ]
        trials = np.sort(nearest)  # so that the same rows give the same determinant again
    return best[np.argsort(lowest, kind="stable")]
