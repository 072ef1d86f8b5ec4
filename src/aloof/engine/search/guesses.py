"""Guesses, from a sample of the rows, how far each query of a dense search will have to look.

With no limit to start from, a query collects ten times the rows that it keeps. A guess needs no
proof: a query whose list does not bear it out is searched again without one.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aloof.engine.collectors.nearest import MISGUESSED
from aloof.engine.search.quantised import QuantisedBlocks
from aloof.runtime.arrays import Approximate, Integers
from aloof.runtime.jit import inline, kernel
from aloof.runtime.simd import (
    LANES,
    Lanes,
    element,
    first_lane,
    largest_lane,
    load,
    minimum,
    multiply_add,
    repeat,
    to_single,
    where,
)
from aloof.runtime.threads import Workers

# The sample is expected to hold 1.25 of a query's neighbours. It holds 6 for one query in 500.
_EXPECTED_NEIGHBOURS, _RANK = 1.25, 6
_LARGEST_SHARE = 1 / 16


def sample_size(rows: int, wanted: int) -> int:
    """In whole blocks; 0 if there are too few rows for a guess to help."""
    return int(rows * min(_EXPECTED_NEIGHBOURS / wanted, _LARGEST_SHARE)) // LANES * LANES


@dataclass
class Guesser:
    sample: QuantisedBlocks | None  # Without one, nothing is guessed.
    misguessed: list[Integers] = field(default_factory=list)  # the queries' numbers

    @contextmanager
    def limiting(self, nearest: Any, queries: Any, workers: Workers) -> Iterator[None]:
        """Around the search that fills the lists of `Nearest` for some `QuantisedBlocks`."""
        if self.sample is None:
            yield
            return
        guesses = _guess_limits(queries, self.sample, workers)
        is_guessed = guesses < nearest.limits
        np.copyto(nearest.limits, guesses, where=is_guessed)
        yield
        # A list lowers its limit only to a key that is proven to be enough.
        is_misguessed = is_guessed & (nearest.limits == guesses)
        nearest.counts[is_misguessed.reshape(-1)] = MISGUESSED
        self.misguessed.append(queries.members[is_misguessed])


def _guess_limits(
    queries: QuantisedBlocks, sample: QuantisedBlocks, workers: Workers
) -> Approximate:
    guesses = np.empty_like(queries.steps)
    workers.map_slices(
        lambda part: _guess(queries, part.start, part.stop, sample, guesses),
        len(guesses),
        2**20 // sample.values.size + 1,
    )
    # The last term keeps rounding from putting a guess just under a distance at which rows tie.
    return guesses + queries.squares + queries.doubts / 4


@kernel
def _guess(
    queries: QuantisedBlocks,
    first_group: int,
    last_group: int,
    sample: QuantisedBlocks,
    guesses: Approximate,
) -> None:
    """Leaves out the query's own square. Only the least key of each lane is ranked."""
    for group in range(first_group, last_group):
        for first in range(0, LANES, 4):
            one = two = three = four = repeat(math.inf, guesses)
            for block in range(len(sample.values)):
                totals = queries.products(group, first, sample.values, block)
                squares, steps = load(sample.squares, (block, 0)), load(sample.steps, (block, 0))
                own = queries.steps[group, first:]
                one = minimum(_keys(totals[0], steps, element(own, 0), squares), one)
                two = minimum(_keys(totals[1], steps, element(own, 1), squares), two)
                three = minimum(_keys(totals[2], steps, element(own, 2), squares), three)
                four = minimum(_keys(totals[3], steps, element(own, 3), squares), four)
            for lane, least in enumerate((one, two, three, four), first):
                guesses[group, lane] = _ranked(least)


@inline
def _keys(products: Lanes, steps: Lanes, step: float, squares: Lanes) -> Lanes:
    return multiply_add(to_single(products) * (steps * -2), step, squares)


@inline
def _ranked(keys: Lanes) -> float:
    """The one that comes `_RANK`-th, from the least."""
    negated = keys * -1
    for _ in range(_RANK - 1):
        negated = where(~(1 << first_lane(negated >= largest_lane(negated))), negated, -math.inf)
    return -largest_lane(negated)
