"""With `by`: each group's centres and spreads, which put all the groups on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from aloof.engine.distance import ColumnKind
from aloof.methods.dataset import Context
from aloof.methods.row_hashes import Hashes, hash_rows
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.stats.spread import Spread, measure_spread

ROWS_PER_GROUP = 256  # `Groups.learn` has no use for more.
_PRIOR_ROWS = 4  # What the other groups suggest of a group's spread counts as this many rows.
_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True, eq=False)
class Groups:
    """The last line of `centres` and `spreads` is the whole table's, for small and unseen groups.

    A column that is not a compared number has centres of 0 and spreads of 1.
    """

    by: tuple[int, ...]  # the places of the columns that name a row's group
    count: int  # of the groups that were seen, small ones included
    keys: Floats  # their values in each group that is large enough, in the order of their hashes
    centres: Floats
    spreads: Floats  # as in `stats.spread`, and always above 0

    @classmethod
    def learn(cls, stratified: Floats, sample: Floats, context: Context) -> Self:
        """From some rows of every group, and a uniform sample of the table."""
        by, fewest = context.by, min(context.min_group_size, ROWS_PER_GROUP)
        hashes = _hash_keys(stratified[:, by])
        members = _members(hashes, fewest)
        centres = np.zeros((len(members) + 1, sample.shape[1]))
        spreads = np.ones_like(centres)
        for column in np.flatnonzero(context.metric.columns_of(ColumnKind.NUMERIC)):
            if column not in by:
                lines = np.where(members < 0, np.nan, _finite(stratified[:, column])[members])
                whole = measure_spread(_finite(sample[None, :, column]))
                centres[:, column], spreads[:, column] = _measure_groups(lines, whole, fewest)
        return cls(by, len(np.unique(hashes)), stratified[members[:, 0]][:, by], centres, spreads)

    def locate(self, rows: Floats) -> Integers:
        """Each row's line of `centres` and `spreads`."""
        hashes = _hash_keys(rows[:, self.by])
        places = np.searchsorted(self._hashes[:-1], hashes)
        return np.where(self._hashes[places] == hashes, places, len(self.keys))

    def standardise(self, rows: Floats) -> Floats:
        """The rows with each compared number in spreads from its group's centre."""
        places = self.locate(rows)
        with np.errstate(over="ignore"):
            deviations = (rows - self.centres[places]) / self.spreads[places]
        return np.where(np.isinf(rows), rows, deviations.clip(-_LARGEST, _LARGEST))

    @cached_property
    def _hashes(self) -> Hashes:
        """With a spare one at the end, where a search may land."""
        return np.append(_hash_keys(self.keys), np.uint64(0))

    def to_state(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "keys": self.keys,
            "centres": self.centres,
            "spreads": self.spreads,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], by: Sequence[int], width: int) -> Self:
        keys, centres, spreads = state["keys"], state["centres"], state["spreads"]
        if keys.shape[1:] != (len(by),) or {centres.shape, spreads.shape} != {
            (len(keys) + 1, width)
        }:
            raise ValueError("the arrays of the groups do not fit each other")
        return cls(tuple(by), int(state["count"]), keys, centres, spreads)


def _members(hashes: Hashes, fewest: int) -> Integers:
    """A line of row numbers for each group that is large enough, padded with -1."""
    order = np.argsort(hashes, kind="stable")
    _, starts, sizes = np.unique(hashes[order], return_index=True, return_counts=True)
    starts, sizes = starts[sizes >= fewest], sizes[sizes >= fewest]
    # A few large groups among very many small ones must not set the length of every line.
    longest = min(sizes.max(initial=1), ROWS_PER_GROUP, 8 * len(hashes) // max(len(sizes), 1))
    ranks = np.arange(longest)
    return np.where(ranks < sizes[:, None], order.take(starts[:, None] + ranks, mode="clip"), -1)


def _measure_groups(lines: Floats, whole: Spread, fewest: int) -> tuple[Floats, Floats]:
    """Of one column, for each line of values and then for the whole table."""
    table_centre, table_spread = np.nan_to_num(whole.centres[0]), whole.spreads[0] or 1.0
    own = measure_spread(lines)
    is_known = np.count_nonzero(~np.isnan(lines), axis=1) >= fewest
    # The one value that departs from a constant group must not become its measure.
    evidence = np.maximum(own.departures - 1, 0) * is_known
    own_share = evidence / (evidence + _PRIOR_ROWS)
    pooled = _pooled_spreads(own, evidence > 0) if evidence.any() else table_spread
    spreads = np.where(is_known, own_share * own.spreads + (1 - own_share) * pooled, table_spread)
    centres = np.where(is_known, own.centres, table_centre)
    return np.append(centres, table_centre), np.append(spreads, table_spread)


def _pooled_spreads(own: Spread, varies: Flags) -> Floats:
    """What the groups that vary suggest for each: one spread, or one share of its centre."""
    spreads, sizes = own.spreads[varies], np.abs(own.centres)
    common = np.full(len(sizes), np.median(spreads))
    if not sizes[varies].all():
        return common
    shares = spreads / sizes[varies]
    if np.log(shares).std() >= np.log(spreads).std():
        return common
    return np.where(sizes > 0, np.median(shares) * sizes, common)


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def _hash_keys(keys: Floats) -> Hashes:
    return hash_rows(keys, 1 + np.arange(keys.shape[1]))
