"""The categories of the `row` check: how rare each is, and how much oddness it explains."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from aloof.methods.auto.row.marginals import rarity_of
from aloof.runtime.arrays import Floats, Integers

_GAP = -1.0  # An empty cell is a level like any other.
_ORDINARY = 0.75  # A level is excused for whatever its median has over this quantile of the table.


@dataclass(frozen=True, eq=False)
class Levels:
    """The levels of all the columns, numbered in one sequence."""

    codes: Floats  # sorted within each column. Its last is infinity, for all that the sample lacks.
    edges: Integers  # where each column's levels start, and lastly how many there are
    counts: Integers

    @classmethod
    def learn(cls, cells: Floats) -> Self:
        codes, counts, edges = [np.empty(0)], [np.empty(0, int)], [0]
        for column in np.nan_to_num(cells, nan=_GAP).T:
            seen, times = np.unique(column, return_counts=True)
            codes.append(np.append(seen, np.inf))
            counts.append(np.append(times, 0))
            edges.append(edges[-1] + len(seen) + 1)
        return cls(np.concatenate(codes), np.array(edges), np.concatenate(counts))

    def number(self, cells: Floats) -> Integers:
        cells, levels = np.where(np.isnan(cells), _GAP, cells), np.empty(cells.shape, int)
        for column, (start, stop) in enumerate(pairwise(self.edges)):
            places = start + self.codes[start : stop - 1].searchsorted(cells[:, column])
            levels[:, column] = np.where(self.codes[places] == cells[:, column], places, stop - 1)
        return levels

    @property
    def rarities(self) -> Floats:
        return rarity_of(self.counts / self.counts[: self.edges[1]].sum())

    def allowances(self, levels: Integers, signs: Floats, fewest: int) -> Floats:
        """By sign and level: how far its rows exceed ordinary ones, if it has `fewest` or more."""
        allowances = np.zeros((len(signs), len(self.codes)))
        if not levels.size:
            return allowances
        common = np.flatnonzero(self.counts >= fewest)
        middles = (np.cumsum(self.counts) - self.counts + (self.counts - 1) // 2)[common]
        for allowance, values in zip(allowances, signs, strict=True):
            rising = np.argsort(values)
            by_level = np.argsort(levels[rising].ravel(), kind="stable") // levels.shape[1]
            medians = values[rising[by_level[middles]]]
            allowance[common] = np.maximum(medians - np.quantile(values, _ORDINARY), 0)
        return allowances
