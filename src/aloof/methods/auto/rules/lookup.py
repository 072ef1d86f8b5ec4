"""Lookups: one column fixes another, as a postcode fixes the town."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from aloof.methods.auto.check import THRESHOLD
from aloof.methods.auto.roles import in_order_of_values, is_date, is_label, is_measurement
from aloof.methods.auto.rules.rule import Repair, Rule
from aloof.methods.base import State
from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Flags, Floats, Integers

_SCREEN_ROWS, _SCREEN_PAIRS = 2048, 192
_MOST_KEYS, _MOST_TRIALS = 64, 400
_FEWEST_AGREEING = 30
_MOST_BROKEN = 0.015  # of the rows that would break it if the key said nothing
_SMALL_CODES = 2**16
_KEY_ODDS = 0.4  # A wrong key often goes unseen, being new or having the same value.


@dataclass(frozen=True, eq=False)
class Lookup(Rule):
    form = "lookup"

    key: int
    subject: int
    keys: Floats  # sorted; only those on whose value several rows agree
    values: Floats
    counts: Floats  # of the rows that agree
    is_mutual: bool  # whether the subject fixes the key too

    @property
    def columns(self) -> tuple[int, ...]:
        return self.subject, self.key

    @cached_property
    def _places_of_codes(self) -> Integers | None:
        """A direct table, where keys are small whole numbers: ten times quicker than a search."""
        if self.keys[0] < 0 or self.keys[-1] >= _SMALL_CODES or (self.keys % 1).any():
            return None
        places = np.zeros(int(self.keys[-1]) + 2, np.intp)
        places[self.keys.astype(np.intp)] = np.arange(len(self.keys))
        return places

    def _find(self, rows: Floats) -> tuple[Integers, Flags]:
        """Each row's place among the keys, and whether its key is there."""
        keys = np.ascontiguousarray(rows[:, self.key])
        if self._places_of_codes is None:
            places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        else:
            places = self._places_of_codes.take(keys.astype(np.intp), mode="clip")
        return places, self.keys[places] == keys

    def applies(self, rows: Floats) -> Flags:
        return self._find(rows)[1] & ~np.isnan(rows[:, self.subject])

    def score(self, rows: Floats) -> Floats:
        places, is_known = self._find(rows)
        broken = np.flatnonzero(
            is_known & (np.abs(self.values[places] - rows[:, self.subject]) > 0)
        )
        scores = np.zeros(len(rows))
        scores[broken] = THRESHOLD + np.minimum(1.5 * np.log10(self.counts[places[broken]]), 3)
        return scores

    def repair(self, rows: Floats, column: int) -> Repair:
        unknown = np.full(len(rows), np.nan)
        if column == self.subject:
            places, is_known = self._find(rows)
            return Repair(np.where(is_known, self.values[places], np.nan), unknown, unknown)
        values, first, owner, keys_each = np.unique(
            self.values, return_index=True, return_inverse=True, return_counts=True
        )
        places = np.minimum(np.searchsorted(values, rows[:, self.subject]), len(values) - 1)
        is_known = values[places] == rows[:, self.subject]
        shares = np.bincount(owner, self.counts) / self.counts.sum()
        key = np.where(is_known & (keys_each[places] == 1), self.keys[first[places]], np.nan)
        return Repair(key, unknown, unknown, share=_KEY_ODDS * shares[places] * is_known)

    def statement(self, columns: Sequence[ColumnInfo]) -> str:
        if self.is_mutual:
            first, second = (columns[place].name for place in sorted(self.columns))
            return f"{first} and {second} fix each other"
        return f"{columns[self.key].name} fixes {columns[self.subject].name}"

    def reasons(self, rows: Floats, columns: Sequence[ColumnInfo]) -> list[str]:
        key, subject = columns[self.key], columns[self.subject]
        return [
            f"{subject.name} {subject.show(row[self.subject])}; "
            f"{key.name} {key.show(row[self.key])} goes with {subject.show(expected)}"
            for row, expected in zip(rows, self.values[self._find(rows)[0]], strict=True)
        ]

    def to_state(self) -> State:
        return {
            "key": self.key,
            "subject": self.subject,
            "table": np.array([self.keys, self.values, self.counts]),
            "is_mutual": self.is_mutual,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        keys, values, counts = state["table"]
        if not len(keys):
            raise ValueError("a lookup has no keys")
        return cls(state["key"], state["subject"], keys, values, counts, state["is_mutual"])


class _Coded(NamedTuple):
    levels: Floats
    codes: Integers  # -1 for a gap

    @classmethod
    def of(cls, values: Floats) -> "_Coded":
        levels, codes = np.unique(values, return_inverse=True)
        return cls(levels[~np.isnan(levels)], np.where(np.isnan(values), -1, codes))


def find_lookups(sample: Floats, columns: Sequence[ColumnInfo], is_whole: bool) -> list[Lookup]:
    """Those from which all others follow: town fixes county and county state, not town state."""
    keys = [
        place
        for place, column in enumerate(columns)
        if (is_label(column) or is_date(column)) and not column.names_files
    ]
    subjects = keys + [place for place, column in enumerate(columns) if is_measurement(column)]
    if not keys or len(subjects) < 2 or len(sample) < _FEWEST_AGREEING:
        return []
    keys, subjects = in_order_of_values(sample, keys), in_order_of_values(sample, subjects)
    pairs = _promising_pairs(sample[:_SCREEN_ROWS], keys, subjects)
    coded = {place: _Coded.of(sample[:, place]) for place in {p for pair in pairs for p in pair}}
    # Short steps first: keys with few levels, and for each the subjects with the most.
    pairs.sort(key=lambda pair: (len(coded[pair[0]].levels), -len(coded[pair[1]].levels)))
    # In a part of the table, a few rows that agree may be the key's only wrong ones.
    fewest = 3 if is_whole else 5
    found: list[Lookup] = []
    fixes: dict[int, set[int]] = {place: set() for place in coded}
    for key, subject in pairs[:_MOST_TRIALS]:
        if subject in _reachable(key, fixes):
            continue
        if (table := _table(coded[key], coded[subject], fewest)) is None:
            continue
        is_mutual = (subject, key) in pairs and _table(
            coded[subject], coded[key], fewest
        ) is not None
        found.append(Lookup(key, subject, *table, is_mutual=is_mutual))
        fixes[key].add(subject)
        if is_mutual:
            fixes[subject].add(key)
    return found


def _reachable(start: int, fixes: dict[int, set[int]]) -> set[int]:
    reached, frontier = {start}, {start}
    while frontier := {later for place in frontier for later in fixes[place]} - reached:
        reached |= frontier
    return reached


def _promising_pairs(rows: Floats, keys: list[int], subjects: list[int]) -> list[tuple[int, int]]:
    """Compares rows that share a key, in all other columns at once."""
    values = rows[:, subjects]
    by_chance = (np.abs(values[1:] - values[:-1]) > 0).mean(axis=0)
    # Nothing can be seen to fix a column that hardly varies, nor can such a column fix another.
    keys = sorted(keys, key=lambda key: -by_chance[subjects.index(key)])[:_MOST_KEYS]
    pairs = []
    for key in keys:
        order = np.argsort(rows[:, key], kind="stable")
        shared = np.flatnonzero(np.diff(rows[order, key]) == 0)
        if len(shared) < _FEWEST_AGREEING / 2:
            continue
        is_grouping = len(shared) > 0.7 * len(rows)
        shared = shared[:: len(shared) // _SCREEN_PAIRS + 1]
        differs = np.abs(values[order[shared]] - values[order[shared + 1]]) > 0
        # An ID that repeats only in copies of its row would seem to fix everything.
        differs = differs[differs.any(axis=1) | is_grouping]
        if len(differs):
            is_fixed = (differs.mean(axis=0) <= 0.15 * by_chance) & (by_chance > 0.02)
            pairs += [(key, subjects[s]) for s in np.flatnonzero(is_fixed) if subjects[s] != key]
    return pairs


def _table(key: _Coded, subject: _Coded, fewest: int) -> tuple[Floats, Floats, Floats] | None:
    """The keys, their values and the rows that agree, if nearly all do."""
    is_filled = (key.codes >= 0) & (subject.codes >= 0)
    width = len(subject.levels)
    pairs, counts = np.unique((key.codes * width + subject.codes)[is_filled], return_counts=True)
    if not len(pairs):
        return None
    order = np.lexsort((-counts, pairs // width))
    (keys, values), counts = np.divmod(pairs[order], width), counts[order]
    first = np.flatnonzero(np.diff(keys, prepend=-1))  # each key's commonest value
    totals, agreeing = np.add.reduceat(counts, first), counts[first]
    # A key's first row agrees with itself, and the commonest value of all needs no key.
    evidence = np.bincount(values[first], totals - 1)
    informative = evidence.sum() - evidence.max()
    broken = (totals - agreeing).sum()
    allowed = max(_MOST_BROKEN * informative, min(0.05 * informative, 3))
    if informative < _FEWEST_AGREEING or broken > allowed:
        return None
    # Where several rows give one other value, the key has two, as when a price has changed.
    runner_up = np.where(totals > agreeing, counts[np.minimum(first + 1, len(counts) - 1)], 0)
    is_split = (runner_up >= 2) & (runner_up > 0.1 * agreeing)
    is_sure = (agreeing >= 2 * (totals - agreeing)) & (agreeing >= fewest) & ~is_split
    if is_split.sum() > 0.01 * is_sure.sum() or not is_sure.any():
        return None
    sure = first[is_sure]
    return key.levels[keys[sure]], subject.levels[values[sure]], counts[sure].astype(float)
