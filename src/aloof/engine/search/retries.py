"""Runs a search again, with longer lists or a finer estimate, for the queries that it left open."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aloof.runtime.arrays import Integers

EVERY_ROW = 2**30  # as `wanted`, for a search that only a radius ends

_FEW_QUERIES = 128  # Up to here, measuring more candidates is cheaper than a finer space.


class Round(NamedTuple):
    numbers: Integers | None  # the queries; None for all
    capacity: int  # their room for candidates
    fineness: int  # of the estimate: 0 for any, 1 for none that is expanded, 2 for float64


class Unfinished(NamedTuple):
    """The queries whose lists overflowed, by cause."""

    crowded: Integers
    blurred: Integers
    was_expanded: bool

    @classmethod
    def of(cls, steps: list[tuple[Integers, Integers]], was_expanded: bool) -> "Unfinished":
        crowded, blurred = (np.concatenate(parts) for parts in zip(*steps, strict=True))
        return cls(crowded, blurred, was_expanded)


def run_rounds(
    run_round: Callable[[Round], Unfinished], wanted: int, only: Integers | None
) -> None:
    expected = 32 if wanted == EVERY_ROW else wanted
    rounds = [Round(only, 3 * expected + 36, 0)]
    while rounds:
        _, capacity, fineness = current = rounds.pop()
        crowded, blurred, was_expanded = run_round(current)
        if len(blurred) > _FEW_QUERIES and fineness < 2:
            rounds.append(Round(blurred, capacity, 1 if was_expanded else 2))
        else:
            crowded = np.concatenate([crowded, blurred])
        if len(crowded):
            rounds.append(Round(crowded, 8 * capacity, max(fineness, 1)))
