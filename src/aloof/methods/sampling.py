"""Samples of a dataset that depend on the rows' values alone.

A row's hash gives it a number u between 0 and 1. At a rate p, a row that the table has c times is
drawn ceil(c p - u) times. So copies keep their share, the order of the rows and of the columns
changes nothing, and a table with one row fewer gives nearly the same sample.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from aloof.methods.dataset import Dataset, PerRow
from aloof.methods.row_hashes import Hashes, further_copies, hash_rows, salts_of
from aloof.runtime.arrays import Floats, Integers

_MOST_BUCKETS = 2**20


class Strata(NamedTuple):
    """Rows that agree in one of these sets of columns, and that a sample must not miss."""

    column_sets: Sequence[Sequence[int]]
    rows_each: int
    most_rows: int  # that all of them may add together


class Sample(NamedTuple):
    """In an order that depends on the values alone, and in which any first rows are fair."""

    rows: Floats
    positions: Integers


def draw_sample(
    data: Dataset[PerRow],
    size: int,
    scores: PerRow | None = None,
    at_most: float = math.inf,
    strata: Strata | None = None,
) -> Sample:
    """About `size` rows, or all if they are no more.

    With `scores`, only rows that score `at_most` so much are drawn.
    """
    total = len(data) if scores is None else _count_up_to(data, scores, at_most)
    plan = _Plan(_column_salts(data), min(size / max(total, 1), 1.0), at_most)
    counts = np.array([total])
    if total > size:
        if strata:
            plan = replace(plan, rare=_rare_strata(data, scores, plan, strata))
        buckets = 1 << min(data.chunk_rows, _MOST_BUCKETS).bit_length() - 1
        counts = reduce(np.add, data.over_chunks(_count_buckets, scores, plan, buckets))
    # The fuller the buckets, the more rows may have enough copies to be drawn.
    expected = (size + (strata.most_rows if strata else 0)) * (1 + total // len(counts))
    parts = data.over_hashes(
        partial(_candidates, plan, counts), scores, _drawn, min(expected, total)
    )
    hashes, positions, copy_numbers = map(np.concatenate, zip(*parts, strict=True))
    # Copies are spread out, so that the first rows are a sample too.
    order = np.argsort(hashes, kind="stable")
    shuffled = hash_rows(np.c_[_uniform(hashes), copy_numbers][order], np.array([1, 2]))
    positions = positions[order[np.argsort(shuffled, kind="stable")]]
    ascending = np.sort(positions)
    return Sample(data.take(ascending)[np.searchsorted(ascending, positions)], positions)


class _RareStrata(NamedTuple):
    salts: Integers
    hashes: Hashes  # ascending
    rates: Floats


@dataclass(frozen=True, eq=False)
class _Plan:
    salts: Integers
    rate: float
    at_most: float
    rare: Sequence[_RareStrata] = ()

    def eligible(self, rows: Floats, scores: Floats | None) -> tuple[Integers, Hashes]:
        hashes = hash_rows(rows, self.salts)
        if scores is None:
            return np.arange(len(rows)), hashes
        places = np.flatnonzero(scores <= self.at_most)
        return places, hashes[places]

    def rates(self, rows: Floats, places: Integers) -> Floats:
        rates = np.full(len(places), self.rate)
        for salts, rare_hashes, rare_rates in self.rare:
            hashes = hash_rows(rows, salts)[places]
            found = np.searchsorted(rare_hashes[:-1], hashes)
            np.maximum(rates, rare_rates[found] * (rare_hashes[found] == hashes), out=rates)
        return rates


def _count_up_to(data: Dataset[PerRow], scores: PerRow, at_most: float) -> int:
    standing = data.ranking(scores).around(at_most)
    return standing.below + standing.equal


def _column_salts(data: Dataset[PerRow]) -> Integers:
    """Columns are numbered by their extremes, which one ordinary row more or less leaves alone."""
    columns = data.statistics()
    keys = np.array(columns.extent[:2])
    if np.unique(keys, axis=1).shape[1] < columns.width:
        keys = np.vstack([columns.mean, keys])
    return salts_of(np.lexsort(keys), columns.width)


def _uniform(hashes: Hashes) -> Floats:
    # Coarse enough that subtracting it from a count is exact.
    return (hashes >> np.uint64(34)).astype(np.int32) / 2**30


def _rare_strata(
    data: Dataset[PerRow], scores: PerRow | None, plan: _Plan, strata: Strata
) -> list[_RareStrata]:
    salts = [salts_of(np.array(columns), len(plan.salts)) for columns in strata.column_sets]
    parts = data.over_chunks(_count_strata, scores, plan, salts)
    totals = reduce(lambda total, part: list(map(_add_counts, total, part)), parts)
    found = []
    for own_salts, (hashes, counts) in zip(salts, totals, strict=True):
        if (is_rare := counts * plan.rate < strata.rows_each).any():
            each = min(strata.rows_each, strata.most_rows / (len(salts) * is_rare.sum()))
            rates = np.minimum(each / counts[is_rare], 1.0)
            found.append(_RareStrata(own_salts, hashes[is_rare], rates))
    return found


def _count_strata(
    rows: Floats, _: int, scores: Floats | None, plan: _Plan, salts: Sequence[Integers]
) -> list[tuple[Hashes, Integers]]:
    eligible = slice(None) if scores is None else scores <= plan.at_most
    return [np.unique(hash_rows(rows, own)[eligible], return_counts=True) for own in salts]


def _add_counts(*parts: tuple[Hashes, Integers]) -> tuple[Hashes, Integers]:
    hashes, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, inverse = np.unique(hashes, return_inverse=True)
    return distinct, np.bincount(inverse, counts)


def _count_buckets(
    rows: Floats, _: int, scores: Floats | None, plan: _Plan, buckets: int
) -> Integers:
    """A bucket's count bounds that of each row in it, which no single chunk knows."""
    hashes = plan.eligible(rows, scores)[1]
    return np.bincount(hashes.view(np.int64) & buckets - 1, minlength=buckets)


def _candidates(
    plan: _Plan, counts: Integers, rows: Floats, start: int, scores: Floats | None
) -> tuple[Hashes, Integers, Floats, Integers]:
    """The rows that may be drawn, with their rates. The first of some copies has their number."""
    places, hashes = plan.eligible(rows, scores)
    rates = plan.rates(rows, places)
    most = rates * counts[hashes.view(np.int64) & len(counts) - 1] - _uniform(hashes)
    kept = np.flatnonzero(most > 0)
    firsts, copy_numbers = _number_copies(hashes[kept])
    copies = np.bincount(firsts, minlength=len(kept))
    is_needed = copy_numbers < most[kept]
    kept = kept[is_needed]
    return hashes[kept], start + places[kept], rates[kept], copies[is_needed]


def _drawn(
    hashes: Hashes, positions: Integers, rates: Floats, copies: Integers
) -> tuple[Hashes, Integers, Integers]:
    """Those candidates that are drawn, now that all their copies are known."""
    firsts, copy_numbers = _number_copies(hashes)
    is_drawn = copy_numbers < rates * np.bincount(firsts, copies)[firsts] - _uniform(hashes)
    return hashes[is_drawn], positions[is_drawn], copy_numbers[is_drawn]


def _number_copies(hashes: Hashes) -> tuple[Integers, Integers]:
    """For each hash, the place of the first that equals it, and how many such come before it."""
    firsts, numbers = np.arange(len(hashes)), np.zeros(len(hashes), np.int64)
    copies, originals = further_copies(hashes, firsts)
    firsts[copies] = originals
    order = np.argsort(originals, kind="stable")
    originals = originals[order]
    numbers[copies[order]] = 1 + np.arange(len(order)) - np.searchsorted(originals, originals)
    return firsts, numbers
