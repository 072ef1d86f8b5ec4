"""The `duplicate` check: further copies of a row, where copies cannot be chance.

It needs the whole table, so it is no `Check`. `row_keys` lets the caller find the copies, wherever
the table lies, and `DuplicateCheck` says which of them are too unlikely to be a coincidence.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aloof.methods.auto.check import Context
from aloof.methods.auto.roles import in_order_of_values
from aloof.methods.findings import Event
from aloof.runtime.arrays import Floats, Integers

_SCORE = 2.0
_MOST_COLUMNS = 8  # Leaving a column out makes chance look likelier, so it errs towards silence.
_MOST_CHANCE = 1e-3  # that the table holds a copy of a given row by coincidence
_MOST_COPIES = 10  # A row that comes more often is a standing one, such as all zeros.
_MOST_UNNAMED = 0.02  # the share of copies in a table that has no ID and no date
_TREE_ROWS = 4096
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_keys(rows: Floats) -> NDArray[np.uint64]:
    """Equal for equal rows. Two others share a key about once in 2**64."""
    bits = (rows + 0.0).view(np.uint64)
    bits[np.isnan(rows)] = 1
    bits += np.arange(rows.shape[1], dtype=np.uint64) * _MIXER
    for shift in (32, 29):
        bits ^= bits >> np.uint64(shift)
        bits *= _MIXER
    bits ^= bits >> np.uint64(32)
    return bits @ np.ones(rows.shape[1], np.uint64)


class _Counts(NamedTuple):
    """How often each combination of some columns occurs among the sample's distinct rows."""

    keys: NDArray[np.uint64]
    counts: Integers

    @classmethod
    def of(cls, cells: Floats) -> "_Counts":
        return cls(*np.unique(row_keys(cells), return_counts=True))

    def find(self, cells: Floats) -> Integers:
        keys = row_keys(cells)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return self.counts[places] * (self.keys[places] == keys)

    def smoothed(self, seen: Integers) -> Floats:
        """How often values that were seen so often should be expected, erring on the high side."""
        # Good and Turing: a value that was not seen is as common as single ones tend to be.
        once, twice = (np.count_nonzero(self.counts == times) for times in (1, 2))
        expected = np.maximum(seen, min((2 * twice + 1) / (once + 1), 1.0))
        if 2 * once > len(self.counts):
            return expected
        # Where counts vary no more than chance would have them, a low one is only bad luck.
        mean = self.counts.mean()
        luck = mean / max(self.counts.var(), mean)
        return np.maximum(expected, luck * mean + (1 - luck) * seen)

    @property
    def pairs(self) -> int:
        """Of rows that agree."""
        return int(self.counts @ (self.counts - 1)) // 2


@dataclass(frozen=True)
class DuplicateCheck:
    """The chance of a row is a product over columns, each given the one that best predicts it."""

    kind = "duplicate"

    distinct: Floats  # the sample without its copies, which must not vouch for themselves
    links: list[tuple[int, int | None]]  # a column and its predictor
    row_count: int
    is_named: bool  # whether an ID or a date says which thing or event each row is about

    @classmethod
    def learn(cls, sample: Floats, context: Context, derived: Collection[int] = ()) -> Self | None:
        """None if any copy may be chance. `derived` columns follow from others, by a rule."""
        distinct = sample[np.sort(np.unique(row_keys(sample), return_index=True)[1])]
        places = [place for place in range(sample.shape[1]) if place not in derived]
        if len(distinct) < 10 or len(places) < 2:
            return None
        is_named = any(column.role in ("id", "date") for column in context.columns)
        check = cls(distinct, _tree(distinct[:_TREE_ROWS], places), context.row_count, is_named)
        return check if np.mean(check._chances(distinct[:256]) < _MOST_CHANCE) > 0.02 else None

    def find(self, copies: Floats, positions: Integers, firsts: Integers) -> Event | None:
        """Given every row that repeats an earlier one, where it is, and where the first one is."""
        _, group, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
        chances = np.where(sizes[group] <= _MOST_COPIES, self._chances(copies), np.inf)
        # The largest set of the least likely copies of which few are expected by coincidence.
        limits = np.sort(chances[chances < _MOST_CHANCE])
        usual = np.sort(self._chances(self.distinct[:4096]))
        expected = np.append(0, np.cumsum(usual))[np.searchsorted(usual, limits, "right")]
        expected = (expected + limits) * self.row_count / len(usual) / 2
        flagged = np.arange(1, len(limits) + 1)
        allowed = np.flatnonzero(expected <= np.minimum(flagged / 10, 1 + flagged / 100))
        if not len(allowed):
            return None
        rows = np.sort(positions[chances <= limits[allowed[-1]]])
        # Without a name, rows may be different things that measure the same. Then many copies, or
        # copies that are in part chance, are what the table is like, unless it was pasted twice.
        is_doubled = len(sizes) > 0.9 * (self.row_count - len(positions))
        is_rare = len(positions) <= max(_MOST_UNNAMED * self.row_count, 3) or is_doubled
        if not (self.is_named or (is_rare and len(rows) >= 0.8 * len(positions))):
            return None
        return Event(self.kind, "a copy of an earlier row, in every column", _SCORE, rows=rows)

    def _chances(self, rows: Floats) -> Floats:
        """For each row, the number of other rows of the table expected to equal it."""
        own = _Counts.of(self.distinct).find(rows)
        chances = np.full(len(rows), float(self.row_count))
        others: dict[int, Integers] = {}
        for column, predictor in self.links:
            alone = _Counts.of(self.distinct[:, [column]])
            others[column] = alone.find(rows[:, [column]]) - own
            chance = alone.smoothed(others[column]) / len(self.distinct)
            if predictor is not None:
                pair = [column, predictor]
                both = _Counts.of(self.distinct[:, pair])
                # With no rows to go by, the column agrees as often as it does for other values.
                typical = both.pairs / _Counts.of(self.distinct[:, [predictor]]).pairs
                guess = np.maximum(chance, typical)
                chance = (both.find(rows[:, pair]) - own + guess) / (others[predictor] + 1)
            chances *= chance
        return chances


def _tree(rows: Floats, places: list[int]) -> list[tuple[int, int | None]]:
    """The most varied columns, each with the earlier one that makes it likeliest to agree."""
    places = in_order_of_values(rows, places)
    ordered = np.sort(np.nan_to_num(rows[:, places].T), axis=1)
    varied = np.argsort((ordered[:, 1:] == ordered[:, :-1]).sum(axis=1), kind="stable")
    chosen = [places[i] for i in varied[:_MOST_COLUMNS]]
    alone = {column: _Counts.of(rows[:, [column]]).pairs for column in chosen}
    links: list[tuple[int, int | None]] = []
    for i, column in enumerate(chosen):
        by_chance = alone[column] / (len(rows) * (len(rows) - 1) / 2)
        best, highest = None, 0.0
        for earlier in (earlier for earlier in chosen[:i] if alone[earlier]):
            both = _Counts.of(rows[:, [column, earlier]]).pairs
            if both > 1.5 * by_chance * alone[earlier] + 2 and both / alone[earlier] > highest:
                best, highest = earlier, both / alone[earlier]
        links.append((column, best))
    return links
