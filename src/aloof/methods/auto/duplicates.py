"""The `duplicate` check: further copies of a row, where copies cannot be chance.

It needs the whole table, so it is no `Check`, and it saves nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from aloof.methods.auto.roles import in_order_of_values, is_measurement
from aloof.methods.auto.rules.precision import Precision
from aloof.methods.dataset import Dataset
from aloof.methods.findings import ColumnInfo, Event
from aloof.methods.row_hashes import Hashes, hash_rows
from aloof.methods.sampling import draw_sample
from aloof.runtime.arrays import Floats, Integers

_SCORE = 2.0
_MOST_COLUMNS = 8  # Leaving a column out makes chance look likelier, so it errs towards silence.
_MOST_CHANCE = 1e-3  # that the table holds a copy of a given row by coincidence
_MOST_COPIES = 10  # A row that comes more often is a standing one, such as all zeros.
_MOST_UNNAMED = 0.02  # the share of copies in a table that has no ID and no date
_HABITUAL, _MOST_OCCASIONS = 0.2, 3
_TREE_ROWS = 4096


def find_duplicates(data: Dataset[Any], sample_size: int, derived: Collection[int]) -> Event | None:
    """`derived` columns follow from others, and so add no evidence."""
    columns = data.context.columns
    # Exports of dated rows may overlap. Without dates, files are snapshots of the same things.
    is_dated = any(column.role == "date" for column in columns)
    compared = [p for p, column in enumerate(columns) if not (column.names_files and is_dated)]
    # In memory it is quicker to see that there are no copies. On disk, that they may be chance.
    found = data.further_copies(compared) if data.is_in_memory else None
    if found and not len(found[0]):
        return None
    model = _RowModel.learn(
        draw_sample(data, sample_size).rows, data.context.columns, compared, derived
    )
    if model is None or np.mean(model.usual * len(data) < _MOST_CHANCE) <= 0.02:
        return None
    positions, firsts = found or data.further_copies(compared)
    if not len(positions):
        return None
    pieces = np.split(positions, range(data.chunk_rows, len(positions), data.chunk_rows))
    numbers = [place for place in compared if is_measurement(columns[place])] or compared
    parts = [(model.repeats(rows), _keys(rows, numbers)) for rows in map(data.take, pieces)]
    chances, amounts = map(np.concatenate, zip(*parts, strict=True))
    chances *= len(data)
    _, group, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
    chances[sizes[group] > _MOST_COPIES] = np.inf
    is_flagged = chances <= _highest_chance(chances, model.usual * len(data), len(data))
    # Pasting makes pairs. Where threes are common too, some things are really bought or booked
    # several at a time, and their numbers give them away by being repeated again and again.
    if np.mean(sizes > 1) >= _HABITUAL and not (sizes > 1).all():
        is_flagged &= _occasions(amounts, firsts) <= _MOST_OCCASIONS
    # Without an ID or a date, rows may be different things that measure the same. Then many copies,
    # or copies that are in part chance, are what the table is like, unless it was pasted twice.
    is_named = is_dated or any(c.role == "id" and not c.names_files for c in columns)
    is_doubled = len(sizes) > 0.9 * (len(data) - len(positions))
    is_rare = len(positions) <= max(_MOST_UNNAMED * len(data), 3) or is_doubled
    if not (is_flagged.any() if is_named else is_rare and is_flagged.mean() >= 0.8):
        return None
    return Event(
        kind="duplicate",
        text="a copy of an earlier row",
        score=_SCORE,
        rows=positions[is_flagged],
        originals=firsts[is_flagged],
    )


def _occasions(amounts: Hashes, firsts: Integers) -> Integers:
    """For each copy, how many different rows with its numbers have copies."""
    _, amount = np.unique(amounts, return_inverse=True)
    return np.bincount(amount[np.unique(firsts, return_index=True)[1]])[amount]


def _highest_chance(chances: Floats, usual: Floats, row_count: int) -> float:
    """That of the largest set of unlikely copies of which few are expected by coincidence."""
    limits = np.sort(chances[chances < _MOST_CHANCE])
    expected = np.append(0, np.cumsum(usual))[np.searchsorted(usual, limits, "right")]
    expected = (expected + limits) * row_count / len(usual) / 2
    flagged = np.arange(1, len(limits) + 1)
    allowed = limits[expected <= np.minimum(flagged / 10, 1 + flagged / 100)]
    return float(allowed.max(initial=-1.0))


def _keys(rows: Floats, columns: Sequence[int]) -> Hashes:
    return hash_rows(rows[:, columns], 1 + np.arange(len(columns)))


class _Counts(NamedTuple):
    """How often each combination of some columns occurs among the sample's distinct rows."""

    columns: Sequence[int]
    keys: Hashes
    counts: Integers

    @classmethod
    def of(cls, rows: Floats, columns: Sequence[int]) -> "_Counts":
        return cls(columns, *np.unique(_keys(rows, columns), return_counts=True))

    def find(self, rows: Floats) -> Integers:
        keys = _keys(rows, self.columns)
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


class _Density(NamedTuple):
    """Numbers that lie close together will repeat, though the sample's happen not to."""

    ordered: Floats
    step: float

    def chance(self, values: Floats) -> Floats:
        places = np.searchsorted(self.ordered, values)
        low, high = np.maximum(places - 4, 0), np.minimum(places + 4, len(self.ordered) - 1)
        with np.errstate(all="ignore"):
            steps = (self.ordered[high] - self.ordered[low]) / self.step + 1
        return np.nan_to_num((high - low) / steps) / len(self.ordered)


@dataclass(frozen=True)
class _RowModel:
    """The chance of a row is a product over columns, each given the one that best predicts it."""

    distinct: Floats  # the sample without its copies, which must not vouch for themselves
    whole_rows: _Counts
    alone: dict[int, _Counts]
    with_predictor: dict[int, _Counts]
    numbers: dict[int, _Density]
    floors: dict[int, float]

    @classmethod
    def learn(
        cls,
        sample: Floats,
        columns: Sequence[ColumnInfo],
        compared: list[int],
        derived: Collection[int],
    ) -> Self | None:
        distinct = sample[np.sort(np.unique(_keys(sample, compared), return_index=True)[1])]
        places = [place for place in compared if place not in derived]
        if len(distinct) < 10 or len(places) < 2:
            return None
        links = _tree(distinct[:_TREE_ROWS], places)
        chosen = [column for column, _ in links]
        numbers = [column for column in chosen if is_measurement(columns[column])]
        steps = Precision.of(distinct, columns, numbers).step
        return cls(
            distinct=distinct,
            whole_rows=_Counts.of(distinct, compared),
            alone={column: _Counts.of(distinct, [column]) for column, _ in links},
            with_predictor={c: _Counts.of(distinct, [c, p]) for c, p in links if p is not None},
            numbers={c: _Density(np.sort(distinct[:, c]), steps[c]) for c in numbers},
            floors=_agreement_of_neighbours(distinct, chosen, numbers),
        )

    @cached_property
    def usual(self) -> Floats:
        """`repeats` for ordinary rows, in order."""
        return np.sort(self.repeats(self.distinct[:_TREE_ROWS]))

    def repeats(self, rows: Floats) -> Floats:
        """For each row, the chance that some other given row equals it."""
        own = self.whole_rows.find(rows)
        others = {column: counts.find(rows) - own for column, counts in self.alone.items()}
        chances = np.ones(len(rows))
        for column, alone in self.alone.items():
            chance = alone.smoothed(others[column]) / len(self.distinct)
            if density := self.numbers.get(column):
                chance = np.maximum(chance, density.chance(rows[:, column]))
            if both := self.with_predictor.get(column):
                predictor = both.columns[1]
                # With no rows to go by, the column agrees as often as it does for other values,
                # of which one common value may be nearly all.
                given = self.alone[predictor]
                rare = (np.sum(both.counts == 2) + 1) / (np.sum(given.counts == 2) + 1)
                guess = np.maximum(chance, min(both.pairs / given.pairs, rare))
                chance = (both.find(rows) - own + guess) / (others[predictor] + 1)
            chances *= np.maximum(chance, self.floors[column])
        return chances


def _tree(rows: Floats, places: list[int]) -> list[tuple[int, int | None]]:
    """The most varied columns, each with the earlier one that makes it likeliest to agree."""
    places = in_order_of_values(rows, places)
    ordered = np.sort(np.nan_to_num(rows[:, places].T), axis=1)
    varied = np.argsort((ordered[:, 1:] == ordered[:, :-1]).sum(axis=1), kind="stable")
    chosen = [places[i] for i in varied[:_MOST_COLUMNS]]
    alone = {column: _Counts.of(rows, [column]).pairs for column in chosen}
    links: list[tuple[int, int | None]] = []
    for i, column in enumerate(chosen):
        by_chance = alone[column] / (len(rows) * (len(rows) - 1) / 2)
        best, highest = None, 0.0
        for earlier in (earlier for earlier in chosen[:i] if alone[earlier]):
            both = _Counts.of(rows, [column, earlier]).pairs
            if both > 1.5 * by_chance * alone[earlier] + 2 and both / alone[earlier] > highest:
                best, highest = earlier, both / alone[earlier]
        links.append((column, best))
    return links


def _agreement_of_neighbours(
    rows: Floats, chosen: list[int], numbers: list[int]
) -> dict[int, float]:
    """How often each column agrees between rows that are next in an earlier number, if unusually.

    An amount that never repeats may still tell the vendor.
    """
    floors = dict.fromkeys(chosen, 0.0)
    for number in numbers:
        later = chosen[chosen.index(number) + 1 :]
        ordered = rows[:, later][np.unique(rows[:, number], return_index=True)[1]]
        agreeing = (ordered[1:] == ordered[:-1]).sum(axis=0)
        by_chance = (rows[1:, later] == rows[:-1, later]).mean(axis=0) * len(ordered)
        for column, count, usual in zip(later, agreeing, by_chance, strict=True):
            if count > 1.5 * usual + 5:
                floors[column] = max(floors[column], count / len(ordered))
    return floors
