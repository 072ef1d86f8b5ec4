"""Whether other columns explain a group of rows, as `kind` does the large amounts of wholesale."""

from typing import Any

import numpy as np

from aloof.runtime.arrays import Flags, Floats

_ROWS = 256  # of the group, and four times as many from outside it
_AGREEMENT = 0.8


def is_explained(
    sample: Floats, in_group: Flags, outside: Flags, numbers: list[int], categories: list[int]
) -> bool:
    """Whether some levels of a category, or one side of a number, pick out about the same rows.

    The agreement is the harmonic mean of precision and recall.
    """
    members, others = np.flatnonzero(in_group)[:_ROWS], np.flatnonzero(outside)[: 4 * _ROWS]
    rows = sample[np.append(members, others)]
    is_member = np.arange(len(rows)) < len(members)
    weights = np.where(is_member, in_group.sum() / len(members), outside.sum() / len(others))
    own = weights * is_member

    def agreement(members_taken: Any, all_taken: Any) -> Floats:
        return 2 * members_taken / (all_taken + own.sum())

    for column in categories:
        _, codes, counts = np.unique(rows[:, column], return_inverse=True, return_counts=True)
        inside, total = np.bincount(codes, own), np.bincount(codes, weights)
        taken = (inside > total / 2) & (counts >= 3)  # A level of one row would explain anything.
        if agreement(inside[taken].sum(), total[taken].sum()) >= _AGREEMENT:
            return True
    # An empty cell is one more value: a house without a garage has no year for it either.
    values = np.nan_to_num(rows[:, numbers].T, nan=-np.finfo(float).max)
    order = np.argsort(values, axis=1)
    values = np.take_along_axis(values, order, axis=1)
    is_cut = values[:, 1:] > values[:, :-1]
    inside = np.cumsum(own[order], axis=1)[:, :-1][is_cut]
    total = np.cumsum(weights[order], axis=1)[:, :-1][is_cut]
    below, above = agreement(inside, total), agreement(own.sum() - inside, weights.sum() - total)
    return bool((np.maximum(below, above) >= _AGREEMENT).any())
